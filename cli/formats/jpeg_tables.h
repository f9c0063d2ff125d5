/* How a JPEG file was compressed, from its header, through libjpeg. */
#ifndef CLI_FORMATS_JPEG_TABLES_H
#define CLI_FORMATS_JPEG_TABLES_H

#include "formats/picture.h"

/* Leaves `facts` alone unless the file is a grey or YCbCr JPEG. `turned`: its rows are shown as columns. */
void cli_jpeg_tables_read(pel_file_facts *facts, GBytes *file, bool turned);

#endif
