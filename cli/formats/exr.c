#include "formats/exr.h"

bool cli_exr_recognise(const void *bytes, size_t size)
{
    return size >= 4 && memcmp(bytes, "\x76\x2f\x31\x01", 4) == 0;
}

#if __has_include(<openexr.h>)
#include <ImfCRgbaFile.h>
#include <openexr.h>

typedef struct reading {
    exr_context_t file;
    const exr_attr_chlist_t *stored;
    int sources[PEL_MAX_CHANNELS]; /* The stored channel behind each of the image's. */
    exr_attr_box2i_t window;
    exr_storage_t storage;
    pel_image *image;
} reading;

static void stay_silent(exr_const_context_t file, exr_result_t code, const char *message)
{
    (void)file, (void)code, (void)message;
}

static pel_status damaged(pel_error *err, exr_result_t code)
{
    return code == EXR_ERR_OUT_OF_MEMORY ? pel_fail(err, PEL_ERR_MEMORY, "the image does not fit in memory")
                                         : pel_fail(err, PEL_ERR_FORMAT, "is damaged or cut short: %s",
                                                    exr_get_default_error_message(code));
}

/* Takes the channels of a layer such as "" or "View.Combined.", by their letters, if it has them all. */
static bool take(reading *r, const char *layer, const char *letters)
{
    size_t count = r->image->channels;
    for (; *letters; letters++) {
        g_autofree char *name = g_strdup_printf("%s%c", layer, *letters);
        int c = 0;
        while (c < r->stored->num_channels && g_ascii_strcasecmp(r->stored->entries[c].name.str, name))
            c++;
        if (c == r->stored->num_channels)
            return false;
        r->sources[count++] = c;
    }
    r->image->channels = count;
    return true;
}

/* A renderer's finished picture is the layer without a name, or one that is named for it. */
static char *main_layer(const exr_attr_chlist_t *stored)
{
    for (const char *const *pattern =
             (const char *const[]){"^[RY]$", "(^|\\.)(combined|beauty|rgba?|image|color)\\.R$", "\\.R$",
                                   NULL};
         *pattern; pattern++)
        for (int c = 0; c < stored->num_channels; c++)
            if (g_regex_match_simple(*pattern, stored->entries[c].name.str, G_REGEX_RAW | G_REGEX_CASELESS,
                                     0))
                return g_strndup(stored->entries[c].name.str, strlen(stored->entries[c].name.str) - 1);
    return NULL;
}

static pel_status choose_channels(reading *r, cli_metadata *metadata, pel_error *err)
{
    const int count = r->stored->num_channels;
    g_autofree char *layer = main_layer(r->stored);
    if (layer && (take(r, layer, "RGB") || (count <= 2 && take(r, layer, "Y"))))
        r->image->alpha = take(r, layer, "A");
    else if (count > PEL_MAX_CHANNELS)
        return pel_fail(err, PEL_ERR_LIMIT, "has %d channels, and at most %d are read", count,
                        PEL_MAX_CHANNELS);
    else
        for (; r->image->channels < (size_t)count; r->image->channels++)
            r->sources[r->image->channels] = (int)r->image->channels;
    for (int c = 0; c < count; c++)
        if (r->stored->entries[c].x_sampling != 1 || r->stored->entries[c].y_sampling != 1 ||
            !strcmp(r->stored->entries[c].name.str, "RY"))
            return pel_fail(err, PEL_ERR_UNSUPPORTED, "holds luminance and chroma; save it as RGB");
    int parts = 1;
    exr_get_count(r->file, &parts);
    if (parts > 1 || r->image->channels < (size_t)count)
        cli_note(&metadata->notes, "holds other layers or parts, which are not read, beside that of '%.60s'",
                 r->stored->entries[r->sources[0]].name.str);
    return PEL_OK;
}

/* Into planes of the stored types: version 3.1 mixes up four channels if it is left to interleave them. */
static exr_result_t read_chunk(const reading *r, const exr_chunk_info_t *chunk, size_t x, size_t y)
{
    static const cli_type types[] = {
        [EXR_PIXEL_UINT] = CLI_U32, [EXR_PIXEL_HALF] = CLI_F16, [EXR_PIXEL_FLOAT] = CLI_F32};
    const pel_image *image = r->image;
    const size_t width = chunk->width, height = chunk->height, plane_size = width * height * sizeof(float);
    if (width > image->width - x || height > image->height - y)
        return EXR_ERR_BAD_CHUNK_LEADER;
    g_autofree uint8_t *planes = g_try_malloc_n(image->channels, plane_size);
    exr_decode_pipeline_t decoder = EXR_DECODE_PIPELINE_INITIALIZER;
    exr_result_t code = planes ? exr_decoding_initialize(r->file, 0, chunk, &decoder) : EXR_ERR_OUT_OF_MEMORY;
    for (size_t c = 0; !code && c < image->channels; c++) {
        exr_coding_channel_info_t *channel = &decoder.channels[r->sources[c]];
        channel->decode_to_ptr = planes + c * plane_size;
        channel->user_pixel_stride = (uint8_t)channel->bytes_per_element;
        channel->user_line_stride = (int32_t)width * channel->bytes_per_element;
    }
    if (!code && !(code = exr_decoding_choose_default_routines(r->file, 0, &decoder)))
        code = exr_decoding_run(r->file, 0, &decoder);
    for (size_t i = 0; !code && i < image->channels * height; i++) {
        const size_t c = i / height, row = i % height;
        const cli_type type = types[r->stored->entries[r->sources[c]].pixel_type];
        cli_unpack(image->data + ((y + row) * image->width + x) * image->channels + c, NULL, image->channels,
                   planes + c * plane_size + row * width * cli_types[type].size, width, type, false);
    }
    exr_decoding_destroy(r->file, &decoder);
    return code;
}

static exr_result_t read_values(const reading *r)
{
    const bool tiled = r->storage == EXR_STORAGE_TILED;
    int32_t width = (int32_t)r->image->width, height = 1;
    exr_result_t code = tiled ? exr_get_tile_sizes(r->file, 0, 0, 0, &width, &height)
                              : exr_get_scanlines_per_chunk(r->file, 0, &height);
    for (size_t y = 0; !code && y < r->image->height; y += height) {
        for (size_t x = 0; !code && x < r->image->width; x += width) {
            exr_chunk_info_t chunk;
            code = tiled ? exr_read_tile_chunk_info(r->file, 0, (int)(x / width), (int)(y / height), 0, 0,
                                                    &chunk)
                         : exr_read_scanline_chunk_info(r->file, 0, r->window.min.y + (int)y, &chunk);
            if (!code)
                code = read_chunk(r, &chunk, x, y);
        }
    }
    return code;
}

/* In version 3.1 only the older interface decodes the lossy kinds rightly. It gives half precision, as they
 * do, and knows no layers. */
static pel_status read_lossy(const reading *r, const char *path, pel_error *err)
{
    const pel_image *image = r->image;
    const size_t colours = image->channels - image->alpha;
    if (strcmp(r->stored->entries[r->sources[0]].name.str, colours == 3 ? "R" : "Y") != 0)
        return pel_fail(err, PEL_ERR_UNSUPPORTED,
                        "has layers with DWA or B44 compression; save it with ZIP or PIZ");
    g_autofree ImfRgba *row = g_try_new(ImfRgba, image->width);
    ImfInputFile *file = row ? ImfOpenInputFile(path) : NULL;
    bool read = file && ImfInputSetFrameBuffer(file, row - r->window.min.x, 1, 0);
    for (size_t y = 0; read && y < image->height; y++) {
        read = ImfInputReadPixels(file, r->window.min.y + (int)y, r->window.min.y + (int)y);
        for (size_t x = 0; read && x < image->width; x++) {
            const ImfHalf values[] = {row[x].r, colours == 3 ? row[x].g : row[x].a, row[x].b, row[x].a};
            cli_unpack(image->data + (y * image->width + x) * image->channels, NULL, 1, values,
                       image->channels, CLI_F16, false);
        }
    }
    if (file)
        ImfCloseInputFile(file);
    return read ? PEL_OK : damaged(err, row ? EXR_ERR_CORRUPT_CHUNK : EXR_ERR_OUT_OF_MEMORY);
}

static pel_status decode(cli_picture *picture, reading *r, const char *path, cli_extent extent,
                         pel_error *err)
{
    exr_compression_t compression;
    exr_result_t code;
    if ((code = exr_get_channels(r->file, 0, &r->stored)) ||
        (code = exr_get_storage(r->file, 0, &r->storage)) ||
        (code = exr_get_data_window(r->file, 0, &r->window)) ||
        (code = exr_get_compression(r->file, 0, &compression)))
        return damaged(err, code);
    if (r->storage != EXR_STORAGE_SCANLINE && r->storage != EXR_STORAGE_TILED)
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "is a deep image; flatten it first");
    picture->image = (pel_image){.height = (int64_t)r->window.max.y - r->window.min.y + 1,
                                 .width = (int64_t)r->window.max.x - r->window.min.x + 1};
    picture->metadata.linear = true;
    if (choose_channels(r, &picture->metadata, err))
        return err->status;
    if (extent == CLI_HEADER)
        return PEL_OK;
    if ((double)r->image->width * (double)r->image->channels * sizeof(float) > INT32_MAX)
        return pel_fail(err, PEL_ERR_LIMIT, "has rows of more than 2 GB");
    if (cli_picture_allocate(picture, extent, err))
        return err->status;
    if (compression >= EXR_COMPRESSION_B44 && compression <= EXR_COMPRESSION_DWAB) {
        if (read_lossy(r, path, err))
            return err->status;
    } else if ((code = read_values(r))) {
        return damaged(err, code);
    }
    if (r->image->alpha)
        cli_divide_by_opacity(r->image);
    return PEL_OK;
}

pel_status cli_exr_decode(cli_picture *picture, const char *path, cli_extent extent, pel_error *err)
{
    exr_context_initializer_t settings = EXR_DEFAULT_CONTEXT_INITIALIZER;
    settings.error_handler_fn = stay_silent;
    reading r = {.image = &picture->image};
    const exr_result_t code = exr_start_read(&r.file, path, &settings);
    const pel_status status = code ? damaged(err, code) : decode(picture, &r, path, extent, err);
    exr_finish(&r.file);
    return status;
}

#else

pel_status cli_exr_decode(cli_picture *picture, const char *path, cli_extent extent, pel_error *err)
{
    (void)picture, (void)path, (void)extent;
    return pel_fail(err, PEL_ERR_UNSUPPORTED,
                    "is OpenEXR, and this program was built without OpenEXR 3.1 or later");
}

#endif
