/* Microscopes save channels as grey pages, so a kernel file of several pages is shared out among a stack's.
 */
#ifndef CLI_BATCH_PAGE_KERNEL_H
#define CLI_BATCH_PAGE_KERNEL_H

#include "formats/picture.h"

/* If this page takes just one of the kernel's channels, copies that to `own`, which the caller frees.
 * `from_pages`: they were the pages of a file, rather than perhaps the colours of one kernel. */
pel_status cli_pick_kernel(pel_image *own, const pel_image *all, bool from_pages, cli_picture *page,
                           pel_error *err);

#endif
