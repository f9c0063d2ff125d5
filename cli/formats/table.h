/* Tables of numbers as text, a row to a line, as NumPy, MATLAB, ImageJ and spreadsheets save them. */
#ifndef CLI_FORMATS_TABLE_H
#define CLI_FORMATS_TABLE_H

#include "pellucid/types.h"

enum { CLI_MAX_TABLE_BYTES = 32 << 20 };

/* Whether the bytes begin like text. */
bool cli_table_recognise(const void *bytes, size_t size);

/* Whatever could be read in two ways is refused. */
pel_status cli_table_decode(pel_image *image, const void *bytes, size_t size, pel_error *err);

#endif
