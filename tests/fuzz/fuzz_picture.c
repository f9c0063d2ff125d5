/* An input is a TIFF or FITS file. libtiff and CFITSIO parse it, but the walk over its pages, blocks and
 * cards is ours. What only libvips decodes is left out. */
#include "files/reader.h"
#include "formats/fits.h"
#include "formats/tiff.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_VALUES = 100 * 1000, MAX_PAGES = 4 };

/* Returns the number of pages. */
static size_t read_page(const cli_reader *reader, size_t page)
{
    pel_error error;
    cli_picture header, picture;
    if (reader->tiff && (cli_tiff_turn_to(reader->tiff, page, &error) || cli_tiff_needs_codec(reader->tiff)))
        return 0;
    if (cli_reader_get(&header, reader, page, CLI_HEADER, &error))
        return 0;
    const pel_image size = header.image;
    const size_t count = size.height * size.width * size.channels, pages = header.metadata.pages;
    cli_picture_free(&header);
    if (count > MAX_VALUES || cli_reader_get(&picture, reader, page, CLI_VALUES, &error))
        return pages;
    g_assert(count && picture.image.height == size.height && picture.image.width == size.width &&
             picture.image.channels == size.channels);
    cli_fits_forget_coordinates(&picture.metadata);
    cli_picture_free(&picture);
    return pages;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!cli_tiff_recognise(bytes, size) && !cli_fits_recognise(bytes, size))
        return -1;
    const int file = memfd_create("picture", 0);
    const ssize_t written = write(file, bytes, size);
    g_assert(written == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);

    cli_reader reader;
    size_t pages = cli_reader_open(&reader, path, &(pel_error){0}) == PEL_OK;
    for (size_t page = 0; page < MIN(pages, MAX_PAGES); page++)
        pages = read_page(&reader, page);
    cli_reader_close(&reader);
    close(file);
    return 0;
}
