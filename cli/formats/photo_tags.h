/* A photograph's EXIF, XMP and IPTC, through Exiv2, which also keeps the offsets in makers' notes right. */
#ifndef CLI_FORMATS_PHOTO_TAGS_H
#define CLI_FORMATS_PHOTO_TAGS_H

#include "formats/picture.h"

typedef struct cli_photo_tags cli_photo_tags;

/* Sets metadata->photo, unless the file's tags tell only how its pixels are stored. */
void cli_photo_tags_read(cli_metadata *metadata, GBytes *file);
void cli_photo_tags_free(cli_photo_tags *tags);

typedef enum cli_tag_family { CLI_EXIF, CLI_XMP, CLI_IPTC } cli_tag_family;

bool cli_photo_tags_have(const cli_photo_tags *tags, cli_tag_family family);

/* Makes origin->photo true of the upright result, and adds the record, which may be NULL. */
void cli_photo_tags_update(const cli_metadata *origin, const cli_raster *result, const char *record);

/* Replaces a JPEG or TIFF file by one with the tags. If they do not fit, returns false and leaves it. */
bool cli_photo_tags_embed(GBytes **file, const cli_photo_tags *tags);

/* All but the record. */
void cli_photo_tags_drop_xmp(cli_photo_tags *tags);

/* For other formats. EXIF is NULL if there is none. It starts with its TIFF header, or with the label that
 * JPEG puts before that. */
GBytes *cli_photo_tags_exif(const cli_photo_tags *tags, bool labelled);

/* If `tags` is NULL, a packet with the record as its description. */
char *cli_photo_tags_xmp(const cli_photo_tags *tags, const char *record);

#endif
