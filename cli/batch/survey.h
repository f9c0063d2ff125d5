/* Before any work on an input: what its axes are, what a PSF of many pages means for it, and so whether it is
 * restored page by page or as volumes. */
#ifndef CLI_BATCH_SURVEY_H
#define CLI_BATCH_SURVEY_H

#include "commands/arguments.h"
#include "files/hyperstack.h"

typedef struct cli_survey {
    cli_hyperstack input;
    bool as_volumes;
    pel_image kernels; /* Flat ones, as its channels, if the kernel's file was left to this. */
    bool from_pages;   /* Those were pages, rather than perhaps the colours of one kernel. */
    pel_image *psfs;   /* Or these, with slices: one, or one for each channel. */
    size_t psf_count;
    pel_voxel psf_voxel;
    cli_notes notes;
} cli_survey;

/* Whether a kernel's file has pages or more than two axes, so that its meaning depends on the input. */
bool cli_kernel_is_deep(const char *path);

/* `axes` is the value of --axes, or NULL. cli_survey_free is needed even after a failure. */
pel_status cli_survey_input(cli_survey *s, cli_reader *reader, const cli_arguments *args, const char *axes,
                            pel_error *err);
void cli_survey_free(cli_survey *s);

/* Gives the problem of a channel its kernel, and what the file says of its voxels and optics. */
void cli_survey_complete(pel_problem *problem, const cli_survey *s, size_t channel);

#endif
