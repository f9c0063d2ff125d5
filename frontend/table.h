/* Tables of numbers as text, a row to a line, as NumPy, MATLAB, ImageJ and spreadsheets save them. */
#ifndef FRONTEND_TABLE_H
#define FRONTEND_TABLE_H

#include "pellucid/types.h"

enum { TABLE_MAX_BYTES = 32 << 20 };

/* Whether the bytes begin like text. */
bool table_recognise(const void *bytes, size_t size);

/* Whatever could be read in two ways is refused. */
pel_status table_decode(pel_image *image, const void *bytes, size_t size, pel_error *err);

#endif
