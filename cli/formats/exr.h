/* OpenEXR, through its C library: libvips would round every value to half precision, and knows no layers. */
#ifndef CLI_FORMATS_EXR_H
#define CLI_FORMATS_EXR_H

#include "formats/picture.h"

bool cli_exr_recognise(const void *bytes, size_t size);

/* The data window of the first part: its colours and opacity, or all its channels if it has no colours. */
pel_status cli_exr_decode(cli_picture *picture, const char *path, cli_extent extent, pel_error *err);

#endif
