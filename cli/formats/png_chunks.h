/* The chunks of a PNG file that libvips does not pass on. They are copied whole, never decoded. */
#ifndef CLI_FORMATS_PNG_CHUNKS_H
#define CLI_FORMATS_PNG_CHUNKS_H

#include "formats/picture.h"

/* Sets metadata->png_chunks and metadata->linear, if the file is a PNG. */
void cli_png_chunks_read(cli_metadata *metadata, GBytes *file);

/* Whether the chunks, which may be NULL, have text; whether they give colours other than sRGB's. */
bool cli_png_has_text(const GByteArray *chunks);
bool cli_png_has_own_colours(const GByteArray *chunks);

/* Replaces a PNG file by one with the origin's chunks, EXIF and XMP, and the record if that is not NULL. */
void cli_png_chunks_embed(GBytes **file, const cli_metadata *origin, const char *record);

#endif
