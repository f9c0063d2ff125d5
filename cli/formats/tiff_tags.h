/* The tags of a TIFF page that do not tell how its values are stored, and so can be passed on. */
#ifndef CLI_FORMATS_TIFF_TAGS_H
#define CLI_FORMATS_TIFF_TAGS_H

#include "formats/picture.h"

#include <tiffio.h>

enum {
    CLI_TAG_PIXEL_SCALE = 33550,
    CLI_TAG_TIE_POINTS = 33922,
    CLI_TAG_TRANSFORMATION = 34264,
    CLI_TAG_GEO_KEYS = 34735,
    CLI_TAG_GEO_DOUBLES = 34736,
    CLI_TAG_NO_DATA = 42113,
    CLI_TAG_IMAGEJ_SIZES = 50838,
    CLI_TAG_IMAGEJ_BYTES = 50839,
    CLI_TAG_RPC = 50844,
};

typedef struct cli_tiff_tag {
    uint32_t id;
    TIFFDataType type;
    uint32_t count;
    void *values; /* Text ends in a zero byte, which counts. */
} cli_tiff_tag;

/* Of the current page. Makers' binary tags may hold offsets, so they are only named in a note. */
GArray *cli_tiff_tags_read(TIFF *tiff, cli_notes *notes);

/* `tags` may be NULL. */
GArray *cli_tiff_tags_copy(const GArray *tags);
cli_tiff_tag *cli_tiff_tag_find(const GArray *tags, uint32_t id);
const char *cli_tiff_text(const GArray *tags, uint32_t id); /* NULL if it is absent. */

/* These copy the values, and replace a tag of the same id. A text that is NULL removes it. */
void cli_tiff_tag_set(GArray *tags, uint32_t id, TIFFDataType type, size_t count, const void *values);
void cli_tiff_text_set(GArray *tags, uint32_t id, const char *text);

void cli_tiff_tags_write(TIFF *tiff, const GArray *tags);

/* ---- geotiff.c ---- */

bool cli_is_geotiff(const GArray *tags);

/* Makes the map coordinates those of the moved pixels. */
void cli_geotiff_move(GArray *tags, const cli_move *move);

#endif
