/* What a TIFF file's pages are, as ImageJ, OME or tifffile describe them on the first. */
#ifndef CLI_FORMATS_STACK_H
#define CLI_FORMATS_STACK_H

#include "formats/tiff_directory.h"
#include "formats/tiff_tags.h"

typedef enum cli_dialect { CLI_UNDESCRIBED, CLI_IMAGEJ, CLI_OME, CLI_TIFFFILE } cli_dialect;

/* Page p has the index p / stride % size. */
typedef struct cli_axis {
    size_t size, stride;
} cli_axis;

typedef struct cli_channel {
    char *name;      /* May be NULL. */
    uint32_t colour; /* 0xRRGGBBAA, or 0. */
    double emission; /* Its wavelength in nanometres, or 0. */
} cli_channel;

typedef struct cli_stack {
    cli_dialect dialect;
    size_t pages, width, height; /* The sides are those of the first page. */
    bool planar;                 /* It stores a pixel's samples apart. */
    bool array_has_samples;      /* Of an array that is read as pages: its last axis is their channels. */
    bool named_axes;             /* Otherwise all pages count as slices. */
    cli_axis channel, slice, frame;
    cli_axis unnamed[4]; /* Those that only a shape tells, the fastest first. Any others have the size 0. */
    double voxel[3];     /* Across, down and between slices, in micrometres; 0 if not known. */
    double interval;     /* Between frames, in seconds; likewise. */
    double aperture, index; /* Of the objective and its immersion; likewise. */
    GArray *channels;       /* Of cli_channel. It may be shorter than their axis. */
    char *file_name;        /* Without its folder. */
    char *remarks;          /* ImageJ's "Info", or NULL. */

    /* How ImageJ shows the values. */
    bool big_endian, inverted, has_lut;
    uint16_t lut[CLI_LUT_SIZE];
} cli_stack;

/* From the page that libtiff is at, which is the first of so many. */
cli_stack *cli_stack_read(TIFF *tiff, size_t pages);
void cli_stack_free(cli_stack *stack);

static inline size_t cli_index_along(cli_axis axis, size_t page)
{
    return page / axis.stride % axis.size;
}

/* Where axes have no names: the fastest one of this size, or one of the size 0. With no shape either, the
 * pages are taken to cycle as ImageJ's channels do. */
cli_axis cli_stack_axis_of_size(const cli_stack *stack, size_t size);

/* Makes the first page's tags, which are the origin's, true of the result. With `ome` they describe it in
 * OME-XML whatever the origin did. What is lost on the way is noted in `notes`. */
void cli_stack_describe(GArray *tags, const cli_metadata *origin, const cli_raster *result, bool ome,
                        cli_notes *notes);

/* ---- For the dialects ---- */

/* Takes the axes in this order, the fastest first, if they account for all pages. */
void cli_stack_set_axes(cli_stack *stack, const char *order, double channels, double slices, double frames);

/* 0 for a unit that is not known. */
double cli_micrometres_in(const char *unit);
double cli_seconds_in(const char *unit);

/* These return whether the description is in their dialect. */
bool cli_imagej_read(cli_stack *stack, const GArray *tags, TIFF *tiff);
bool cli_ome_read(cli_stack *stack, const char *description);

void cli_imagej_update(GArray *tags, const cli_metadata *origin, cli_notes *notes);

/* The origin's own XML, or NULL if that is about other files too. */
char *cli_ome_update(const char *description, const cli_metadata *origin, const cli_raster *result,
                     cli_notes *notes);
char *cli_ome_compose(const cli_stack *stack, const char *remarks, const cli_metadata *origin,
                      const cli_raster *result);

#endif
