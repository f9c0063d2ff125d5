/* A file as one array with named axes, and the volumes in it. Every message names the file. */
#ifndef CLI_FILES_HYPERSTACK_H
#define CLI_FILES_HYPERSTACK_H

#include "files/reader.h"
#include "files/writer.h"
#include "formats/stack.h"
#include "pellucid/axes.h"

typedef struct cli_hyperstack {
    const cli_reader *reader;
    cli_picture first; /* The first page's header, with nothing to free. */
    bool named;        /* By the file or the user. Otherwise all pages count as slices. */
    char axes[PEL_AXES + 1];
    size_t shape[PEL_AXES];
    pel_layout layout;
    size_t series; /* OME may repeat the layout. */
} cli_hyperstack;

/* `axes` overrides the file's own, unless it is NULL. An array is from then on read as pages. */
pel_status cli_hyperstack_open(cli_hyperstack *h, cli_reader *reader, const char *axes, pel_error *err);

/* Whether its pages are pictures, with rows, columns and perhaps channels. */
bool cli_hyperstack_is_upright(const cli_hyperstack *h);

/* The same, once its rows and columns have been cropped. */
cli_hyperstack cli_hyperstack_cropped(const cli_hyperstack *h, pel_rect size);

/* What the user stated, and otherwise what the file says. The message does not name the file. */
pel_status cli_voxel_of(pel_voxel *voxel, const cli_hyperstack *h, pel_voxel stated, pel_error *err);

/* Volumes are numbered with the channel fastest, then the time, then the series. */
size_t cli_volume_count(const cli_hyperstack *h);
size_t cli_volume_channel(const cli_hyperstack *h, size_t volume);
bool cli_page_holds(const cli_hyperstack *h, size_t page, size_t volume);

/* Release it with pel_image_free, even after a failure. Values that the file marks as no data become NaN. */
pel_status cli_volume_read(pel_image *out, const cli_hyperstack *h, size_t volume, pel_error *err);

/* Copies to a page's values what it holds of the volume. */
void cli_volume_to_page(pel_image *values, const cli_hyperstack *h, size_t page, const pel_image *image,
                        size_t volume);

/* Adds a volume of floats, with any channels, as the pages of an ImageJ or OME hyperstack, or as an array
 * ZCYX without the axes of the size 1. This opens the writer; the caller commits and closes it. */
pel_status cli_volume_write(cli_writer *writer, const char *path, const pel_image *image, pel_voxel voxel,
                            const char *record, pel_error *err);

#endif
