#include "picture.h"

#include "common/table.h"
#include "formats/codecs.h"
#include "formats/fits.h"
#include "formats/npy.h"
#include "formats/tiff.h"
#include "messages.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

pel_status cli_map_file(GBytes **bytes, const char *path, pel_error *err)
{
    struct stat file;
    if (stat(path, &file) != 0 || access(path, R_OK) != 0)
        return pel_fail(err, PEL_ERR_FILE, "cannot be read: %s", g_strerror(errno));
    if (!S_ISREG(file.st_mode))
        return pel_fail(err, PEL_ERR_FILE, "is %s",
                        S_ISDIR(file.st_mode) ? "a folder; name the files in it" : "not a regular file");
    if (file.st_size == 0)
        return pel_fail(err, PEL_ERR_FORMAT, "is empty");

    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, FALSE, &failure);
    if (!mapped && failure->code == G_FILE_ERROR_NOMEM)
        return pel_fail(err, PEL_ERR_MEMORY, "its %jd MB do not fit in memory", (intmax_t)file.st_size >> 20);
    if (!mapped)
        return pel_fail(err, PEL_ERR_FILE, "cannot be read: %s", failure->message);
    *bytes = g_mapped_file_get_bytes(mapped);
    return PEL_OK;
}

static pel_status decode(cli_picture *picture, const char *path, size_t page, bool tables, pel_error *err)
{
    pel_image *image = &picture->image;
    cli_metadata *metadata = &picture->metadata;
    g_autoptr(GBytes) file = NULL;
    if (cli_map_file(&file, path, err))
        return err->status;
    size_t size;
    const void *bytes = g_bytes_get_data(file, &size);

    if (cli_npy_recognise(bytes, size)) {
        cli_npy_layout layout = {0};
        const pel_status status = cli_npy_decode(image, &layout, bytes, size, err);
        metadata->type = layout.type;
        metadata->array = true;
        metadata->channel_axis = layout.dimensions == 3;
        return status;
    }
    if (cli_fits_recognise(bytes, size))
        return cli_fits_decode(image, metadata, path, err);
    if (cli_tiff_recognise(bytes, size))
        return cli_tiff_decode(image, metadata, path, file, page, err);
    if (cli_codec_recognise(file))
        return cli_codec_decode(image, metadata, file, page, err);
    if (tables && table_recognise(bytes, size))
        return table_decode(image, bytes, size, err);
    return pel_fail(
        err, PEL_ERR_FORMAT,
        "is not an image in a known format (PNG, JPEG, TIFF, WebP, HEIC, FITS, .npy and others%s)",
        tables ? ", or a table of numbers" : "");
}

static pel_status read_page(cli_picture *picture, const char *path, size_t page, bool tables, pel_error *err)
{
    *picture = (cli_picture){.metadata.pages = 1};
    const pel_status status = decode(picture, path, page, tables, err);
    if (status)
        cli_picture_free(picture);
    return cli_blame(err, status, path);
}

pel_status cli_picture_read(cli_picture *picture, const char *path, size_t page, pel_error *err)
{
    return read_page(picture, path, page, false, err);
}

void cli_picture_free(cli_picture *picture)
{
    pel_image_free(&picture->image);
    g_clear_pointer(&picture->metadata.profile, g_bytes_unref);
    g_clear_pointer(&picture->metadata.cards, g_ptr_array_unref);
}

static pel_status read_values(pel_image *image, size_t *pages, const char *path, size_t page, bool tables,
                              pel_error *err)
{
    cli_picture picture;
    const pel_status status = read_page(&picture, path, page, tables, err);
    *image = picture.image;
    *pages = picture.metadata.pages;
    picture.image.data = NULL;
    cli_picture_free(&picture);
    return status;
}

static pel_status read_only_page(pel_image *image, const char *path, bool tables, pel_error *err)
{
    size_t pages;
    const pel_status status = read_values(image, &pages, path, 0, tables, err);
    if (status || pages == 1)
        return status;
    pel_image_free(image);
    return cli_blame(err, pel_fail(err, PEL_ERR_SHAPE, "has %zu pages, where one is needed", pages), path);
}

pel_status cli_image_read(pel_image *image, const char *path, pel_error *err)
{
    return read_only_page(image, path, false, err);
}

pel_status cli_mask_read(pel_image *image, const char *path, pel_error *err)
{
    return read_only_page(image, path, true, err);
}

static pel_status stack_pages(pel_image *stack, const char *path, pel_error *err)
{
    if (pel_image_allocate(stack, err))
        return cli_blame(err, err->status, path);
    for (size_t c = 0; c < stack->channels; c++) {
        pel_image page;
        if (read_values(&page, &(size_t){0}, path, c, false, err))
            return err->status;
        const bool fits = page.height == stack->height && page.width == stack->width && page.channels == 1;
        for (size_t i = 0; fits && i < page.height * page.width; i++)
            stack->data[i * stack->channels + c] = page.data[i];
        pel_image_free(&page);
        if (!fits)
            return cli_blame(
                err, pel_fail(err, PEL_ERR_SHAPE, "a kernel's pages must be grey and of one size"), path);
    }
    return PEL_OK;
}

pel_status cli_kernel_read(pel_image *image, const char *path, pel_error *err)
{
    size_t pages;
    pel_status status = read_values(image, &pages, path, 0, true, err);
    if (status || pages == 1)
        return status;
    const pel_image stack = {NULL, image->height, image->width, pages, image->depth, false};
    pel_image_free(image);
    *image = stack;
    if ((status = stack_pages(image, path, err)))
        pel_image_free(image);
    return status;
}
