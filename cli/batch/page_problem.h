/* The problem of one page: the command line's, and what the file adds to it. */
#ifndef CLI_BATCH_PAGE_PROBLEM_H
#define CLI_BATCH_PAGE_PROBLEM_H

#include "commands/arguments.h"
#include "files/reader.h"

/* The images that a page's problem borrows. All zeros: none. */
typedef struct cli_page_images {
    pel_image kernel, variance, reference;
} cli_page_images;

void cli_page_images_free(cli_page_images *images);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cli_page_images, cli_page_images_free)

/* Gives the page its own of several kernels, which were pages or perhaps the colours of one. The message does
 * not name the file. */
pel_status cli_pick_kernel(pel_problem *problem, cli_page_images *images, bool from_pages, cli_picture *page,
                           pel_error *err);

/* For restoring: turns what is no data into NaN, and tells the problem what the file says of its values,
 * their variance, and the frame whose range and noise they share. `variances` is not open if none were named.
 */
pel_status cli_take_evidence(pel_problem *problem, cli_page_images *images, cli_picture *page,
                             const cli_reader *reader, const cli_reader *variances, pel_error *err);

/* How many images as large as the page that may hold, from the page's header. */
size_t cli_count_evidence(const cli_picture *page, const cli_reader *variances);

#endif
