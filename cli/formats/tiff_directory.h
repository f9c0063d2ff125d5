/* What libtiff cannot do with a page's directory of tags. Each acts on the current page. */
#ifndef CLI_FORMATS_TIFF_DIRECTORY_H
#define CLI_FORMATS_TIFF_DIRECTORY_H

#include <glib.h>
#include <stdbool.h>
#include <tiffio.h>

/* A lookup table as ImageJ stores it for values of any depth: 256 reds, then greens, then blues. libtiff
 * drops such a colour map unless the values have 8 bits. So it is written under an id that TIFF leaves
 * unused, which sorts as the right one does among the tags that we write, and then renamed. */
enum { CLI_LUT_SIZE = 3 * 256, CLI_TAG_LUT_STAND_IN = 331 };

bool cli_tiff_read_lut(uint16_t lut[CLI_LUT_SIZE], TIFF *tiff);
bool cli_tiff_rename_lut(TIFF *tiff);

/* The file as it would be with this page alone, or NULL. libvips would walk over all pages to decode each. */
GBytes *cli_tiff_isolate_page(TIFF *tiff);

#endif
