/* NumPy's .npy arrays, of shape (H, W) or (H, W, C). One of shape (W,) is read as a single row. With
 * names for its axes, an array of up to five is read as pages. */
#ifndef CLI_FORMATS_NPY_H
#define CLI_FORMATS_NPY_H

#include "formats/stack.h"

/* With what comes before it. So many of a file's bytes are enough for CLI_HEADER. */
enum { CLI_NPY_LONGEST_HEADER = 12 + 65535 };

bool cli_npy_recognise(const void *bytes, size_t size);

/* Takes the axes before the last two, or with `samples` the last three, for those of pages. *out is NULL if
 * there are none. Free it with g_free. */
pel_status cli_npy_describe(cli_stack **out, const void *bytes, size_t size, bool samples, pel_error *err);

/* If the picture's metadata has such a stack, this decodes its page. */
pel_status cli_npy_decode(cli_picture *picture, const void *bytes, size_t size, cli_extent extent,
                          pel_error *err);

/* What comes before the raster's bytes. `comment` is printable ASCII. The axes are the origin's. */
GString *cli_npy_header(const cli_raster *raster, const cli_metadata *origin, const char *comment);

#endif
