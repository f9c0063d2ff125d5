/* What reading and writing FITS share. CFITSIO's functions do nothing once `status` is set, so a run of them
 * needs one check at its end. */
#ifndef CLI_FORMATS_FITS_COMMON_H
#define CLI_FORMATS_FITS_COMMON_H

#include "formats/fits.h"

#include <fitsio.h>

struct cli_fits_file {
    fitsfile *fits;
    int units;           /* Headers with their data, which count from 1. */
    GArray *surveyed;    /* A cli_fits_unit for each. */
    GArray *pages;       /* The numbers of the units that are science images. */
    GString *companions; /* The names of the other extensions. */
};

typedef struct cli_fits_codes {
    int in_file, in_memory;
} cli_fits_codes;

cli_fits_codes cli_fits_codes_of(cli_type type);

pel_status cli_fits_fail(pel_error *err, pel_status status, const char *what, int fits_status);

enum { CLI_FITS_MOST_AXES = 7 };

/* Of the current unit. Axes that it lacks have 1, and a unit that is no image has a count of 0. */
typedef struct cli_fits_axes {
    int count;
    long sides[CLI_FITS_MOST_AXES];
} cli_fits_axes;

cli_fits_axes cli_fits_axes_of(fitsfile *fits, int *status);

/* A row of a plane, by its first and last pixel. Only so does CFITSIO reach into any compressed image. */
typedef struct cli_fits_row {
    long first[CLI_FITS_MOST_AXES], last[CLI_FITS_MOST_AXES], steps[CLI_FITS_MOST_AXES];
} cli_fits_row;

/* Rows count from 0, through all planes. */
static inline cli_fits_row cli_fits_row_at(size_t index, size_t width, size_t height)
{
    const long y = 1 + (long)(index % height), plane = 1 + (long)(index / height);
    return (cli_fits_row){
        {1, y, plane, 1, 1, 1, 1}, {(long)width, y, plane, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1, 1}};
}

/* A keyword's value in the current unit. One that is absent has an empty text, and the number `otherwise`. */
typedef struct cli_fits_text {
    char text[FLEN_VALUE];
} cli_fits_text;

cli_fits_text cli_fits_text_of(fitsfile *fits, const char *key);
double cli_fits_number_of(fitsfile *fits, const char *key, double otherwise);

typedef struct cli_fits_unit {
    enum { CLI_NO_IMAGE, CLI_COMPANION, CLI_LINE, CLI_IMAGE_OF_ANY_NAME, CLI_NAMED_SCIENCE } rank;
    bool whole_numbers;
    cli_fits_axes axes;
    double version; /* NaN if it has none. */
    cli_fits_text name;
    cli_fits_text kind; /* What its values are: its name, unless another keyword tells. */
} cli_fits_unit;

/* The current unit, into a picture that has its sizes and room for it. */
void cli_fits_read_values(cli_picture *picture, fitsfile *fits, int *status);

/* ---- fits_tiles.c ---- */

/* Call it before reading the values of the current unit. */
void cli_fits_check_tiles(fitsfile *fits, int *status);

/* ---- fits_coordinates.c ---- */

/* A pixel coordinate p becomes (p - 1/2 - cut) zoom + 1/2, since the first pixel spans 1/2 to 3/2. */
typedef struct cli_fits_move {
    double cut[2], zoom;
} cli_fits_move;

/* Rewrites the keywords of the current unit that depend on where its pixels are. */
void cli_fits_move_coordinates(fitsfile *fits, const cli_fits_move *move, int *status);

/* The same for a table of distortions, whose world is the image's pixels. */
void cli_fits_move_lookup_table(fitsfile *fits, const cli_fits_move *move, int *status);

#endif
