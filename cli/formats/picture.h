/* One page of a file: its values, and what it passes on to the files made from it. */
#ifndef CLI_FORMATS_PICTURE_H
#define CLI_FORMATS_PICTURE_H

#include "formats/numbers.h"
#include "pellucid/options.h"

#include <glib.h>

/* How a result's pixels lie on the input's: a crop, then a change of size by up / down. */
typedef struct cli_move {
    pel_rect crop;   /* No width: all of the input. */
    size_t up, down; /* 0 counts as 1. */
} cli_move;

double cli_zoom(const cli_move *move);
bool cli_moves(const cli_move *move);

/* The size of the result, for an input of this size. */
pel_rect cli_moved_size(const cli_move *move, size_t width, size_t height);

/* What reading or writing had to change or leave out, one line each. */
typedef struct cli_notes {
    char lines[512];
} cli_notes;

void cli_note(cli_notes *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef struct cli_resolution {
    double across, down; /* Pixels per unit; 0 if not known. */
    double unit_mm;      /* 0 if the unit is named elsewhere, as ImageJ's is. */
} cli_resolution;

#define CLI_MM_PER_INCH 25.4

typedef struct cli_metadata {
    cli_type type;
    size_t page, pages;
    bool array;          /* It came from a .npy file, */
    bool channel_axis;   /* which had three dimensions. */
    bool extensions;     /* Its pages are the images of a FITS file. */
    bool instrument;     /* Its format is one for measurements: FITS, ImageJ, OME or GeoTIFF. */
    bool counts;         /* The values have units of their own, rather than being shades up to white. */
    bool linear;         /* It says that its values are proportional to light. */
    bool bayer;          /* Each pixel saw one colour. */
    bool exif_directory; /* It is a TIFF with tags that only `photo` can pass on. */
    cli_no_data no_data;
    pel_file_facts facts; /* Those of a JPEG. */
    cli_move move; /* Set by the caller. All below describes the input, and writers apply this to it. */

    cli_resolution resolution;
    GBytes *profile;               /* ICC. This and the other pointers may be NULL. */
    struct cli_photo_tags *photo;  /* EXIF, XMP and IPTC. */
    GByteArray *png_chunks;        /* Colour and text. */
    GArray *tiff_tags;             /* Of cli_tiff_tag. */
    const struct cli_stack *stack; /* What the pages are. It belongs to the reader, */
    struct cli_fits_file *fits;    /* and so does this. */
    cli_notes notes;
} cli_metadata;

/* Releases what it owns. */
void cli_metadata_clear(cli_metadata *metadata);

/* Whether a text is the record that this program leaves in its results, rather than a user's. */
bool cli_is_record(const char *text);

/* How much of a page to decode. Each includes those before it. */
typedef enum cli_extent {
    CLI_HEADER, /* The image gets its sizes but no data, which is quick. */
    CLI_VALUES,
    CLI_TAGS,
    CLI_EXACT_VALUES,
} cli_extent;

typedef struct cli_picture {
    pel_image image; /* As a viewer would show it. */
    cli_metadata metadata;
    double *exact; /* With CLI_EXACT_VALUES, the values again if their type is finer than float. */
} cli_picture;

/* Makes room for the values, once the image has its sizes and the metadata its type. */
pel_status cli_picture_allocate(cli_picture *picture, cli_extent extent, pel_error *err);
void cli_picture_free(cli_picture *picture);

/* Converts `count` values of the picture's type, which need not be aligned, to every stride-th value from
 * `first` on. `swapped`: their bytes are in the opposite order to this machine's. */
void cli_picture_fill(cli_picture *picture, size_t first, size_t stride, const void *bytes, size_t count,
                      bool swapped);

/* Turns the values that the file marks as no data into NaN. */
void cli_picture_blank_out(cli_picture *page);

/* For formats that store colours multiplied by their opacity. */
void cli_divide_by_opacity(pel_image *image);

#endif
