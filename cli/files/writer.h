/* Saving images, in the format that a file's suffix names and as faithfully as that allows. Every message
 * names the file. */
#ifndef CLI_FILES_WRITER_H
#define CLI_FILES_WRITER_H

#include "files/output.h"
#include "files/reader.h"

#define CLI_WRITTEN_SUFFIXES "png, jpg, tif, webp, heic, avif, fits or npy"

typedef struct cli_writer {
    const char *path;
    const struct cli_format *format;
    cli_output output;
    struct tiff *tiff;
    bool camera; /* Set it to have the values pass through a camera's JPEG compression. */
} cli_writer;

/* Whether there is a format for this name's suffix. */
bool cli_writer_knows(const char *path);

/* Whether values of this origin are saved to `path` as floats, although they came as integers. */
bool cli_writer_wants_unrounded(const char *path, const cli_metadata *origin);

/* About the most memory that saving an image of these sizes takes. */
double cli_writer_bytes(const char *path, const pel_image *image);

/* Refuses a format that could not hold the size, pages and channels of `like`, so call it before the work.
 * `path` is borrowed. cli_writer_close is needed even after a failure. */
pel_status cli_writer_open(cli_writer *writer, const char *path, const cli_picture *like, pel_error *err);

typedef struct cli_page {
    const pel_image *image; /* In the units of its origin. */
    const cli_metadata *origin;
    double black, white; /* Used only if floats must become integers. */
    const char *record;  /* The settings that made it, in printable ASCII; or NULL. */
    bool quiet;          /* Do not say if depth is lost. */
} cli_page;

pel_status cli_writer_add(cli_writer *writer, const cli_page *page, pel_error *err);
pel_status cli_writer_commit(cli_writer *writer, pel_error *err);
void cli_writer_close(cli_writer *writer);

/* All at once and quietly, for an image without metadata. Floats have full scale 1. */
pel_status cli_image_write(const char *path, const pel_image *image, const char *record, pel_error *err);

#endif
