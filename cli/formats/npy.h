/* NumPy's .npy arrays, of shape (H, W) or (H, W, C). One of shape (W,) is read as a single row. */
#ifndef CLI_FORMATS_NPY_H
#define CLI_FORMATS_NPY_H

#include "formats/picture.h"

/* With what comes before it. So many of a file's bytes are enough for CLI_HEADER. */
enum { CLI_NPY_LONGEST_HEADER = 12 + 65535 };

bool cli_npy_recognise(const void *bytes, size_t size);

pel_status cli_npy_decode(cli_picture *picture, const void *bytes, size_t size, cli_extent extent,
                          pel_error *err);

/* What comes before the raster's bytes. `comment` is printable ASCII. A single channel gets an axis only with
 * `channel_axis`. */
GString *cli_npy_header(const cli_raster *raster, bool channel_axis, const char *comment);

#endif
