#include "formats/picture.h"

#include "formats/photo_tags.h"

double cli_zoom(const cli_move *move)
{
    return (double)MAX(move->up, 1) / (double)MAX(move->down, 1);
}

bool cli_moves(const cli_move *move)
{
    return move->crop.width || cli_zoom(move) != 1;
}

pel_rect cli_moved_size(const cli_move *move, size_t width, size_t height)
{
    if (move->crop.width) {
        width = MIN(move->crop.width, width);
        height = MIN(move->crop.height, height);
    }
    const size_t up = MAX(move->up, 1), down = MAX(move->down, 1);
    return (pel_rect){.width = width * up / down, .height = height * up / down};
}

void cli_note(cli_notes *notes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strlcat(notes->lines, line, sizeof notes->lines);
    g_strlcat(notes->lines, "\n", sizeof notes->lines);
}

void cli_metadata_clear(cli_metadata *metadata)
{
    g_clear_pointer(&metadata->profile, g_bytes_unref);
    g_clear_pointer(&metadata->photo, cli_photo_tags_free);
    g_clear_pointer(&metadata->png_chunks, g_byte_array_unref);
    g_clear_pointer(&metadata->tiff_tags, g_array_unref);
}

bool cli_is_record(const char *text)
{
    return g_regex_match_simple("^pellucid [0-9.]+: ", text, G_REGEX_RAW, 0);
}

pel_status cli_picture_allocate(cli_picture *picture, cli_extent extent, pel_error *err)
{
    pel_image *image = &picture->image;
    if (pel_image_allocate(image, err))
        return err->status;
    if (extent < CLI_EXACT_VALUES || !cli_is_finer_than_float(picture->metadata.type))
        return PEL_OK;
    picture->exact = g_try_new(double, image->height * image->width * image->channels);
    return picture->exact ? PEL_OK : pel_fail(err, PEL_ERR_MEMORY, "the image does not fit in memory");
}

void cli_picture_free(cli_picture *picture)
{
    pel_image_free(&picture->image);
    g_clear_pointer(&picture->exact, g_free);
    cli_metadata_clear(&picture->metadata);
}

void cli_picture_fill(cli_picture *picture, size_t first, size_t stride, const void *bytes, size_t count,
                      bool swapped)
{
    cli_unpack(picture->image.data + first, picture->exact ? picture->exact + first : NULL, stride, bytes,
               count, picture->metadata.type, swapped);
}

void cli_divide_by_opacity(pel_image *image)
{
    const size_t channels = image->channels;
    for (float *pixel = image->data; pixel < image->data + image->height * image->width * channels;
         pixel += channels)
        for (size_t c = 0; c + 1 < channels && pixel[channels - 1] > 0; c++)
            pixel[c] /= pixel[channels - 1];
}

void cli_picture_blank_out(cli_picture *page)
{
    const pel_image *image = &page->image;
    const cli_no_data no_data = page->metadata.no_data;
    for (size_t i = 0; no_data.declared && i < image->height * image->width * image->channels; i++)
        if (image->data[i] == (float)no_data.value && !(image->alpha && (i + 1) % image->channels == 0))
            image->data[i] = NAN;
}
