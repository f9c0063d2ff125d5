#include "files/reader.h"

#include "files/memory_check.h"
#include "formats/codecs.h"
#include "formats/exr.h"
#include "formats/fits.h"
#include "formats/npy.h"
#include "formats/photo_tags.h"
#include "formats/png_chunks.h"
#include "formats/stack.h"
#include "formats/tiff.h"
#include "frontend/table.h"
#include "terminal/messages.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static pel_status cannot_read(pel_error *err)
{
    return pel_fail(err, PEL_ERR_FILE, "cannot be read: %s", g_strerror(errno));
}

static pel_status check_file(struct stat *file, const char *path, pel_error *err)
{
    if (stat(path, file) != 0 || access(path, R_OK) != 0)
        return cannot_read(err);
    if (!S_ISREG(file->st_mode))
        return pel_fail(err, PEL_ERR_FILE, "is %s",
                        S_ISDIR(file->st_mode) ? "a folder, where a file is needed" : "not a regular file");
    return file->st_size ? PEL_OK : pel_fail(err, PEL_ERR_FORMAT, "is empty");
}

pel_status cli_map_file(GBytes **bytes, const char *path, pel_error *err)
{
    struct stat file;
    if (check_file(&file, path, err))
        return err->status;
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, FALSE, &failure);
    if (!mapped && failure->code == G_FILE_ERROR_NOMEM)
        return pel_fail(err, PEL_ERR_MEMORY, "has %.2f GB, and only a file under %.2f GB would fit in memory",
                        1e-9 * (double)file.st_size, 1e-9 * pel_memory_available());
    if (!mapped)
        return pel_fail(err, PEL_ERR_FILE, "cannot be read: %s", failure->message);
    *bytes = g_mapped_file_get_bytes(mapped);
    return PEL_OK;
}

/* Not mapped, since under a limit on addresses a large file would not fit even for a look at its header. */
static pel_status read_head(GBytes **head, const char *path, pel_error *err)
{
    if (check_file(&(struct stat){0}, path, err))
        return err->status;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return cannot_read(err);
    char *bytes = g_malloc(CLI_NPY_LONGEST_HEADER);
    *head = g_bytes_new_take(bytes, fread(bytes, 1, CLI_NPY_LONGEST_HEADER, file));
    const pel_status status = ferror(file) ? cannot_read(err) : PEL_OK;
    fclose(file);
    return status;
}

static bool begins_as(const cli_reader *reader, bool (*recognise)(const void *bytes, size_t size))
{
    return recognise(g_bytes_get_data(reader->head, NULL), g_bytes_get_size(reader->head));
}

pel_status cli_reader_open(cli_reader *reader, const char *path, pel_error *err)
{
    *reader = (cli_reader){.path = path};
    pel_status status = read_head(&reader->head, path, err);
    if (status == PEL_OK && begins_as(reader, cli_tiff_recognise))
        status = cli_tiff_open(&reader->tiff, path, err);
    else if (status == PEL_OK && begins_as(reader, cli_fits_recognise))
        status = cli_fits_open(&reader->fits, path, err);
    return cli_blame(err, status, path);
}

pel_status cli_reader_take_as_pages(cli_reader *reader, bool samples, pel_error *err)
{
    if (!begins_as(reader, cli_npy_recognise))
        return PEL_OK;
    g_clear_pointer(&reader->array, g_free);
    return cli_blame(err,
                     cli_npy_describe(&reader->array, g_bytes_get_data(reader->head, NULL),
                                      g_bytes_get_size(reader->head), samples, err),
                     reader->path);
}

void cli_reader_close(cli_reader *reader)
{
    g_clear_pointer(&reader->array, g_free);
    g_clear_pointer(&reader->head, g_bytes_unref);
    g_clear_pointer(&reader->tiff, cli_tiff_close);
    g_clear_pointer(&reader->fits, cli_fits_close);
}

static pel_status decode_array(cli_picture *picture, GBytes *file, cli_extent extent, pel_error *err)
{
    return cli_npy_decode(picture, g_bytes_get_data(file, NULL), g_bytes_get_size(file), extent, err);
}

static pel_status decode_through_codec(cli_picture *picture, GBytes *file, cli_extent extent, pel_error *err)
{
    if (cli_codec_decode(picture, file, extent, err))
        return err->status;
    if (extent >= CLI_TAGS) {
        cli_photo_tags_read(&picture->metadata, file);
        cli_png_chunks_read(&picture->metadata, file);
    }
    return PEL_OK;
}

static pel_status decode(cli_picture *picture, const cli_reader *reader, cli_extent extent, pel_error *err)
{
    const bool array = begins_as(reader, cli_npy_recognise);
    if (reader->tiff)
        return cli_tiff_turn_to(reader->tiff, picture->metadata.page, err)
                   ? err->status
                   : cli_tiff_decode(picture, reader->tiff, extent, err);
    if (reader->fits)
        return cli_fits_decode(picture, reader->fits, extent, err);
    if (begins_as(reader, cli_exr_recognise))
        return cli_exr_decode(picture, reader->path, extent, err);
    if (array && extent == CLI_HEADER)
        return decode_array(picture, reader->head, extent, err);

    g_autoptr(GBytes) file = NULL;
    if (cli_map_file(&file, reader->path, err))
        return err->status;
    if (array)
        return decode_array(picture, file, extent, err);
    if (cli_codec_recognise(file))
        return decode_through_codec(picture, file, extent, err);
    if (reader->tables && begins_as(reader, table_recognise)) /* It has no header. */
        return extent == CLI_HEADER
                   ? PEL_OK
                   : table_decode(&picture->image, g_bytes_get_data(file, NULL), g_bytes_get_size(file), err);
    return pel_fail(
        err, PEL_ERR_FORMAT,
        "is not an image in a known format (PNG, JPEG, TIFF, WebP, HEIC, OpenEXR, FITS, .npy and others%s)",
        reader->tables ? ", or a table of numbers" : "");
}

/* Photographs have colours or 8 bits. Scans of black and white film have neither, but they have a profile. */
static bool holds_counts(const cli_picture *picture)
{
    const cli_metadata *m = &picture->metadata;
    const bool colour = picture->image.channels - picture->image.alpha == 3,
               bytes = picture->image.depth == PEL_DEPTH_8;
    if (m->instrument)
        return !(colour && bytes);
    return !bytes && (m->array || cli_types[m->type].kind == 'i' || (!colour && !m->profile));
}

pel_status cli_reader_get(cli_picture *picture, const cli_reader *reader, size_t page, cli_extent extent,
                          pel_error *err)
{
    *picture = (cli_picture){.metadata = {.page = page, .pages = 1, .stack = reader->array}};
    pel_status status = decode(picture, reader, extent, err);
    if (status == PEL_OK)
        status = pel_image_check(&picture->image, err);
    picture->metadata.counts = holds_counts(picture);
    if (status != PEL_OK)
        cli_picture_free(picture);
    return cli_blame(err, status, reader->path);
}

/* Without what would have to be freed beside the values. */
static pel_status get_bare(cli_picture *picture, const cli_reader *reader, size_t page, cli_extent extent,
                           pel_error *err)
{
    const pel_status status = cli_reader_get(picture, reader, page, extent, err);
    cli_metadata_clear(&picture->metadata);
    return status;
}

static pel_status get_only_page(cli_picture *picture, const cli_reader *reader, pel_error *err)
{
    if (get_bare(picture, reader, 0, CLI_HEADER, err))
        return err->status;
    const size_t pages = picture->metadata.pages;
    return pages == 1
               ? PEL_OK
               : pel_fail(err, PEL_ERR_SHAPE, "%s: has %zu pages, where one is needed", reader->path, pages);
}

static pel_status get_values(pel_image *image, const cli_reader *reader, size_t page, pel_error *err)
{
    cli_picture picture;
    const pel_status status = get_bare(&picture, reader, page, CLI_VALUES, err);
    *image = picture.image;
    return status;
}

pel_status cli_header_read(cli_picture *header, const char *path, pel_error *err)
{
    g_auto(cli_reader) reader = {0};
    return cli_reader_open(&reader, path, err) ? err->status : get_only_page(header, &reader, err);
}

static pel_status read_only_page(pel_image *image, const char *path, bool tables, pel_error *err)
{
    *image = (pel_image){0};
    g_auto(cli_reader) reader = {0};
    cli_picture header;
    if (cli_reader_open(&reader, path, err))
        return err->status;
    reader.tables = tables;
    if (get_only_page(&header, &reader, err) ||
        cli_blame(err, cli_check_memory(&header, NULL, NULL, err), path))
        return err->status;
    return get_values(image, &reader, 0, err);
}

pel_status cli_image_read(pel_image *image, const char *path, pel_error *err)
{
    return read_only_page(image, path, false, err);
}

pel_status cli_mask_read(pel_image *image, const char *path, pel_error *err)
{
    return read_only_page(image, path, true, err);
}

static pel_status stack_pages(pel_image *stack, const cli_reader *reader, pel_error *err)
{
    if (pel_image_allocate(stack, err))
        return cli_blame(err, err->status, reader->path);
    for (size_t c = 0; c < stack->channels; c++) {
        pel_image page;
        if (get_values(&page, reader, c, err))
            return err->status;
        const bool fits = page.height == stack->height && page.width == stack->width && page.channels == 1;
        for (size_t i = 0; fits && i < page.height * page.width; i++)
            stack->data[i * stack->channels + c] = page.data[i];
        pel_image_free(&page);
        if (!fits)
            return cli_blame(err,
                             pel_fail(err, PEL_ERR_SHAPE, "a kernel's pages must be grey and of one size"),
                             reader->path);
    }
    return PEL_OK;
}

pel_status cli_kernel_read(pel_image *image, bool *from_pages, const char *path, pel_error *err)
{
    *image = (pel_image){0};
    g_auto(cli_reader) reader = {0};
    cli_picture header;
    if (cli_reader_open(&reader, path, err))
        return err->status;
    reader.tables = true;
    if (get_bare(&header, &reader, 0, CLI_HEADER, err))
        return err->status;
    const pel_image size = header.image;
    if (cli_blame(err, cli_check_memory(&header, NULL, NULL, err), path))
        return err->status;
    *from_pages = header.metadata.pages > 1;
    if (!*from_pages)
        return get_values(image, &reader, 0, err);
    *image = (pel_image){NULL, size.height, size.width, header.metadata.pages, size.depth, false};
    const pel_status status = stack_pages(image, &reader, err);
    if (status != PEL_OK)
        pel_image_free(image);
    return status;
}
