/* What a file holds beside its values, and passes on to the files made from it. */
#ifndef CLI_FORMATS_METADATA_H
#define CLI_FORMATS_METADATA_H

#include "formats/numbers.h"

#include <glib.h>

typedef struct cli_metadata {
    cli_type type;
    size_t pages;
    bool array;              /* It came from a .npy file, */
    bool channel_axis;       /* which had three dimensions. */
    GBytes *profile;         /* ICC, or NULL. */
    double pixels_per_mm[2]; /* Across and down; 0 if not known. */
    GPtrArray *cards;        /* The lines of a FITS header that describe the observation, or NULL. */
    const char *note;        /* What reading had to change, or NULL. */
} cli_metadata;

#endif
