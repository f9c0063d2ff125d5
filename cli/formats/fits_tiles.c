/* CFITSIO takes a gzip tile that ends early for one that needs more room, and grows its buffer without end.
 */
#include "formats/fits_common.h"

#include <zlib.h>

static bool inflates_to_its_end(uint8_t *bytes, size_t size)
{
    enum { WITH_GZIP_HEADER = MAX_WBITS + 16 };
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};
    uint8_t discarded[1 << 14];
    int outcome = inflateInit2(&stream, WITH_GZIP_HEADER);
    while (outcome == Z_OK) {
        stream.next_out = discarded;
        stream.avail_out = sizeof discarded;
        outcome = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return outcome == Z_STREAM_END;
}

static void check_column(fitsfile *fits, char *name, int *status)
{
    int column;
    long tiles = 0;
    if (fits_get_colnum(fits, CASEINSEN, name, &column, &(int){0}))
        return;
    fits_get_num_rows(fits, &tiles, status);
    for (long tile = 1, size = 0;
         tile <= tiles && !fits_read_descript(fits, column, tile, &size, NULL, status); tile++) {
        if (size == 0)
            continue;
        g_autofree uint8_t *bytes = size > 0 && size < INT_MAX ? g_try_malloc(size) : NULL;
        if (!bytes || fits_read_col(fits, TBYTE, column, tile, 1, size, NULL, bytes, NULL, status) ||
            !inflates_to_its_end(bytes, size))
            *status = DATA_DECOMPRESSION_ERR;
    }
}

void cli_fits_check_tiles(fitsfile *fits, int *status)
{
    if (!fits_is_compressed_image(fits, status))
        return;
    if (g_str_has_prefix(cli_fits_text_of(fits, "ZCMPTYPE").text, "GZIP"))
        check_column(fits, "COMPRESSED_DATA", status);
    check_column(fits, "GZIP_COMPRESSED_DATA", status);
}
