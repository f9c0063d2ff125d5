/* Saving images, in the format that a file's suffix names and as faithfully as that allows. Every message
 * names the file. */
#ifndef CLI_FILES_WRITER_H
#define CLI_FILES_WRITER_H

#include "files/output.h"
#include "files/reader.h"
#include "formats/tiff.h"

#define CLI_WRITTEN_SUFFIXES "png, jpg, tif, ome.tif, webp, heic, avif, fits, fits.fz or npy"

typedef enum cli_depth {
    CLI_DEPTH_OF_INPUT,
    CLI_DEPTH_8,
    CLI_DEPTH_16,
    CLI_DEPTH_FLOAT,
    CLI_DEPTH_ROOMY, /* Floats if the format has them, and otherwise the input's. */
} cli_depth;

/* All zeros are the defaults. */
typedef struct cli_saving {
    cli_depth depth;
    int quality; /* From 1 to 100, for lossy formats. */
    bool camera; /* The values pass through a camera's JPEG compression. */
} cli_saving;

typedef struct cli_writer {
    const char *path;
    const struct cli_format *format;
    cli_saving how;
    cli_output output;
    cli_tiff_writer tiff;
    cli_mapping mapping; /* A stack's pages share the first one's. */
    size_t clipped;
    cli_notes notes; /* They are said once the file exists. */
} cli_writer;

/* Where the suffix of a format starts in this name, such as ".ome.tif"; NULL if it has none. */
const char *cli_writer_suffix(const char *path);

/* Whether the format of this name has a quality to choose; whether it has floats. */
bool cli_writer_is_lossy(const char *path);
bool cli_writer_has_floats(const char *path);

/* Whether values of this origin are saved more finely than as the integers that they came as. */
bool cli_writer_wants_unrounded(const char *path, cli_depth depth, const cli_metadata *origin);

/* About the most memory that saving an image of these sizes takes. */
double cli_writer_bytes(const char *path, const pel_image *image);

/* Refuses a format that could not hold the size, pages and channels of `like`, so call it before the work.
 * `path` is borrowed. cli_writer_close is needed even after a failure. */
pel_status cli_writer_open(cli_writer *writer, const char *path, const cli_picture *like, cli_saving how,
                           pel_error *err);

typedef struct cli_page {
    const pel_image *image; /* In the units of its origin. */
    const cli_metadata *origin;
    double black, white;      /* Used only if floats must become integers. */
    const char *record;       /* The settings that made it, in printable ASCII; or NULL. */
    bool quiet;               /* Do not say what is lost. */
    bool peaks_matter;        /* Say how many values are clipped. */
    const cli_picture *input; /* If not NULL, values that equal its own are written with its exact ones. */
} cli_page;

pel_status cli_writer_add(cli_writer *writer, const cli_page *page, pel_error *err);
pel_status cli_writer_commit(cli_writer *writer, pel_error *err);
void cli_writer_close(cli_writer *writer);

/* All at once and quietly, for an image without metadata. Floats have full scale 1. */
pel_status cli_image_write(const char *path, const pel_image *image, const char *record, pel_error *err);

#endif
