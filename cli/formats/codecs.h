/* PNG, JPEG, TIFF, WebP, HEIC and their like, through libvips. */
#ifndef CLI_FORMATS_CODECS_H
#define CLI_FORMATS_CODECS_H

#include "formats/metadata.h"

/* Starts libvips, once. It takes 10 ms, so the functions below put it off until a file needs it. */
void cli_codec_start(void);

/* The memory that libvips has yet to take for its threads and buffers, and will then keep. */
double cli_codec_start_up_bytes(void);

bool cli_codec_recognise(GBytes *file);

/* One page, turned as a viewer would show it. */
pel_status cli_codec_decode(pel_image *image, cli_metadata *metadata, GBytes *file, size_t page,
                            cli_extent extent, pel_error *err);

/* `format` is a suffix with libvips' options, as in ".jpg[Q=90]". `record`, which may be NULL, is stored as
 * the file's description. */
pel_status cli_codec_encode(GBytes **file, const cli_raster *raster, const char *format,
                            const cli_metadata *metadata, const char *record, pel_error *err);

const char *cli_codec_version(void);

#endif
