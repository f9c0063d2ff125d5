/* An input is a TIFF, FITS, OpenEXR or PNG file. Libraries parse it, but the walk over its pages, blocks,
 * chunks and cards is ours, and so is rewriting its metadata. What only libvips or Exiv2 decodes is left out.
 */
#include "files/reader.h"
#include "formats/exr.h"
#include "formats/fits.h"
#include "formats/png_chunks.h"
#include "formats/tiff.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_VALUES = 100 * 1000, MAX_PAGES = 4 };

/* As the result of a crop and a halving, so that coordinates are rewritten. */
static void write_back(cli_picture *picture, bool ome)
{
    pel_error error;
    cli_metadata *origin = &picture->metadata;
    pel_image part = picture->image;
    origin->move = (cli_move){{1, 1, part.width - 1, part.height - 1}, 1, 2};
    part.width = (part.width - 1) / 2;
    part.height = (part.height - 1) / 2;
    cli_raster raster;
    if (!part.width || !part.height ||
        cli_pack(&raster, &part, cli_types[origin->type].written_as, (cli_mapping){1, 0, 1, origin->no_data},
                 &error))
        return;
    g_autoptr(GBytes) bytes = NULL;
    cli_tiff_writer tiff = {.fd = memfd_create("result", 0), .ome = ome};
    if (origin->fits)
        cli_fits_encode(&bytes, &raster, origin, "record", false, &error);
    else
        cli_tiff_add(&tiff, &raster, origin, "record", &(cli_notes){0}, &error);
    cli_tiff_finish(&tiff);
    close(tiff.fd);
    g_free(raster.bytes);
}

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
    for (int ome = 0; ome < 2 && page == 0; ome++)
        write_back(&picture, ome);
    cli_picture_free(&picture);
    return pages;
}

static void read_chunks(const uint8_t *bytes, size_t size)
{
    g_autoptr(GBytes) file = g_bytes_new_static(bytes, size);
    cli_metadata metadata = {0};
    cli_png_chunks_read(&metadata, file);
    g_assert(metadata.png_chunks || (!cli_png_has_text(metadata.png_chunks) && !metadata.linear));
    cli_png_has_own_colours(metadata.png_chunks);
    cli_metadata_clear(&metadata);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_chunks(bytes, size);
    if (memmem(bytes, size, "ZIMAGE",
               strlen("ZIMAGE"))) /* CFITSIO's own decoder of Rice codes reads too far. */
        return -1;
    if (!cli_tiff_recognise(bytes, size) && !cli_fits_recognise(bytes, size) &&
        !cli_exr_recognise(bytes, size))
        return 0;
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
