/* PNG, JPEG, TIFF, WebP, HEIC and their like, through libvips. */
#ifndef CLI_FORMATS_CODECS_H
#define CLI_FORMATS_CODECS_H

#include "formats/picture.h"

/* Starts libvips, once. It takes 10 ms, so the functions below put it off until a file needs it. */
void cli_codec_start(void);

/* The memory that libvips has yet to take for its threads and buffers, and will then keep. */
double cli_codec_start_up_bytes(void);

bool cli_codec_recognise(GBytes *file);

/* The first page, turned as a viewer would show it. */
pel_status cli_codec_decode(cli_picture *picture, GBytes *file, cli_extent extent, pel_error *err);

/* What a file gets beside its values. Each may be NULL. */
typedef struct cli_codec_extras {
    GBytes *profile, *exif;
    const char *xmp;
    cli_resolution resolution;
} cli_codec_extras;

/* `format` is a suffix with libvips' options, as in ".jpg[Q=90]". */
pel_status cli_codec_encode(GBytes **file, const cli_raster *raster, const char *format,
                            const cli_codec_extras *extras, pel_error *err);

const char *cli_codec_version(void);

#endif
