#include "files/writer.h"

#include "formats/codecs.h"
#include "formats/fits.h"
#include "formats/npy.h"
#include "formats/tiff.h"

#include <math.h>

typedef enum family { CODEC, TIFF, FITS, NPY } family;

/* A codec's format holds grey or RGB integers. The other families hold any type and any channels. */
typedef struct cli_format {
    const char *name, *suffixes;
    const char *codec;
    family family;
    bool deep, alpha;    /* It has 16 bits; it has opacity. */
    size_t longest_side; /* 0: no limit within ours. */
    double pixel_bytes;  /* What its encoder takes for each pixel, as measured, beyond the file itself. */
} format;

/* On a restored photograph, PNG's usual effort takes several times as long to save a tenth of the bytes. */
static const format formats[] = {
    {"PNG", " png ", ".png[compression=1,filter=paeth]", CODEC, true, true, 1000000, 0},
    {"JPEG", " jpg jpeg jpe jfif ", ".jpg[Q=95,subsample_mode=off]", CODEC, false, false, 65500, 8},
    {"WebP", " webp ", ".webp[lossless,effort=0]", CODEC, false, true, 16383, 24},
    {"HEIC", " heic heif ", ".heic[Q=90,bitdepth=8]", CODEC, false, true, 16384, 70},
    {"AVIF", " avif ", ".avif[Q=90,bitdepth=8,compression=av1,effort=0]", CODEC, false, true, 16384, 70},
    {"TIFF", " tif tiff ", NULL, TIFF, true, true, 0, 0},
    {"FITS", " fits fit fts ", NULL, FITS, true, true, 0, 0},
    {".npy", " npy ", NULL, NPY, true, true, 0, 0},
};

static const format *const jpeg = &formats[1];
static const char camera_codec[] = ".jpg[Q=90,subsample_mode=on]";

static const format *format_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    if (!dot || strchr(dot, ' '))
        return NULL;
    g_autofree char *lower = g_ascii_strdown(dot + 1, -1), *word = g_strdup_printf(" %s ", lower);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (strstr(formats[i].suffixes, word))
            return &formats[i];
    return NULL;
}

bool cli_writer_knows(const char *path)
{
    return format_of(path) != NULL;
}

static cli_type type_in(const format *f, const cli_metadata *origin)
{
    const cli_type type = cli_types[origin->type].written_as;
    if (f->family == CODEC)
        return f->deep && type != CLI_U8 ? CLI_U16 : CLI_U8;
    if (f->family == NPY && !origin->array && cli_types[type].depth != PEL_DEPTH_FLOAT)
        return CLI_F32; /* A picture becomes what arrays usually are: floats on 0..1. */
    return type;
}

bool cli_writer_wants_unrounded(const char *path, const cli_metadata *origin)
{
    const format *f = format_of(path);
    return f && type_in(f, origin) == CLI_F32 && cli_types[origin->type].depth != PEL_DEPTH_FLOAT;
}

/* The values as they are stored, and the file: a codec's have up to 16 bits, in a buffer that grows. */
double cli_writer_bytes(const char *path, const pel_image *image)
{
    const format *f = format_of(path);
    const double stored = f && f->family == CODEC ? 3 * 2 : 2 * sizeof(double);
    return (double)image->height * (double)image->width *
           (stored * (double)image->channels + (f ? f->pixel_bytes : 0));
}

static pel_status check_room(const format *f, const cli_picture *like, pel_error *err)
{
    const size_t colours = like->image.channels - like->image.alpha;
    if (like->metadata.pages > 1 && f->family != TIFF)
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "%s cannot hold the input's %zu pages; save as .tif",
                        f->name, like->metadata.pages);
    if (f->family == CODEC && colours != 1 && colours != 3)
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "%s cannot hold %zu channels; save as .tif or .npy",
                        f->name, colours);
    if (f->longest_side && MAX(like->image.width, like->image.height) > f->longest_side)
        return pel_fail(err, PEL_ERR_LIMIT, "%s cannot hold a side of more than %zu pixels; save as .tif",
                        f->name, f->longest_side);
    if (like->image.alpha && !f->alpha)
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "%s cannot hold the input's transparency; save as .png",
                        f->name);
    return PEL_OK;
}

pel_status cli_writer_open(cli_writer *writer, const char *path, const cli_picture *like, pel_error *err)
{
    *writer = (cli_writer){.path = path, .format = format_of(path)};
    if (!writer->format) {
        pel_fail(err, PEL_ERR_ARGUMENT, "%s: the name must end in " CLI_WRITTEN_SUFFIXES, path);
        return PEL_ERR_ARGUMENT;
    }
    if (check_room(writer->format, like, err) || cli_output_open(&writer->output, path, err))
        return cli_blame(err, err->status, path);
    return PEL_OK;
}

/* Between integers, and to floats, full scale stays full scale. Only floats need to be told what that is. */
static cli_mapping mapping_to(cli_type type, const cli_page *page)
{
    const pel_depth from = cli_types[page->origin->type].depth, to = cli_types[type].depth;
    const double ratio = cli_full_scale(to) / cli_full_scale(from);
    if (from != PEL_DEPTH_FLOAT || to == PEL_DEPTH_FLOAT)
        return (cli_mapping){ratio, 0, ratio};
    const double gain = cli_full_scale(to) / (page->white - page->black);
    return (cli_mapping){gain, -gain * page->black, ratio};
}

static void say_what_is_lost(const cli_writer *writer, cli_type type, const cli_page *page)
{
    const pel_depth from = cli_types[page->origin->type].depth, to = cli_types[type].depth;
    if (from == PEL_DEPTH_FLOAT && to != PEL_DEPTH_FLOAT)
        cli_say("%s: %s cannot hold the input's values, so %g to %g became 0 to %g; .tif and .npy keep them",
                writer->path, writer->format->name, page->black, page->white, cli_full_scale(to));
    else if (from == PEL_DEPTH_16 && to == PEL_DEPTH_8)
        cli_say("%s: saved with 8 bits of the input's 16; .png and .tif keep them all", writer->path);
}

/* Compresses the colours as a camera would, and puts what comes back in their place. */
static pel_status pass_through_jpeg(const cli_page *page, pel_error *err)
{
    const pel_image *image = page->image;
    const size_t pixels = image->height * image->width, channels = image->channels;
    const size_t colours = channels - image->alpha;
    const cli_mapping mapping = mapping_to(CLI_U8, page);
    cli_raster raster;
    if (colours != 1 && colours != 3)
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "a camera's JPEG cannot hold %zu channels", colours);
    if (cli_pack(&raster, image, CLI_U8, mapping, err))
        return err->status;
    g_autofree uint8_t *bytes = raster.bytes;
    for (size_t i = 0; i < pixels * colours; i++)
        bytes[i] = bytes[i / colours * channels + i % colours];
    raster.channels = colours;

    g_autoptr(GBytes) file = NULL;
    cli_picture back = {0};
    const bool failed = cli_codec_encode(&file, &raster, camera_codec, &back.metadata, NULL, err) ||
                        cli_codec_decode(&back.image, &back.metadata, file, 0, CLI_VALUES, err);
    for (size_t i = 0; !failed && i < pixels * colours; i++)
        image->data[i / colours * channels + i % colours] =
            (float)((back.image.data[i] - mapping.offset) / mapping.gain);
    cli_picture_free(&back);
    return failed ? err->status : PEL_OK;
}

static pel_status write_raster(cli_writer *writer, const cli_raster *raster, const cli_page *page,
                               pel_error *err)
{
    const format *f = writer->format;
    if (f->family == TIFF)
        return cli_tiff_add(&writer->tiff, writer->output.fd, raster, page->origin, page->record, err);
    if (f->family == NPY) {
        g_autoptr(GString) header = cli_npy_header(raster, page->origin->channel_axis, page->record);
        if (cli_output_write(&writer->output, header->str, header->len, err))
            return err->status;
        return cli_output_write(&writer->output, raster->bytes, raster->size, err);
    }
    g_autoptr(GBytes) file = NULL;
    const char *codec = writer->camera && f == jpeg ? camera_codec : f->codec;
    if (f->family == FITS ? cli_fits_encode(&file, raster, page->origin, page->record, err)
                          : cli_codec_encode(&file, raster, codec, page->origin, page->record, err))
        return err->status;
    return cli_output_write(&writer->output, g_bytes_get_data(file, NULL), g_bytes_get_size(file), err);
}

pel_status cli_writer_add(cli_writer *writer, const cli_page *page, pel_error *err)
{
    const cli_type type = type_in(writer->format, page->origin);
    cli_raster raster = {0};
    const bool failed = (writer->camera && writer->format != jpeg && pass_through_jpeg(page, err)) ||
                        cli_pack(&raster, page->image, type, mapping_to(type, page), err) ||
                        write_raster(writer, &raster, page, err);
    g_free(raster.bytes);
    if (failed)
        return cli_blame(err, err->status, writer->path);
    if (!page->quiet)
        say_what_is_lost(writer, type, page);
    return PEL_OK;
}

pel_status cli_writer_commit(cli_writer *writer, pel_error *err)
{
    g_clear_pointer(&writer->tiff, cli_tiff_free);
    return cli_blame(err, cli_output_commit(&writer->output, err), writer->path);
}

void cli_writer_close(cli_writer *writer)
{
    g_clear_pointer(&writer->tiff, cli_tiff_free);
    cli_output_close(&writer->output);
}

pel_status cli_image_write(const char *path, const pel_image *image, const char *record, pel_error *err)
{
    static const cli_type types[] = {
        [PEL_DEPTH_FLOAT] = CLI_F32, [PEL_DEPTH_8] = CLI_U8, [PEL_DEPTH_16] = CLI_U16};
    const cli_picture like = {*image, {.type = types[image->depth], .pages = 1}};
    const cli_page page = {image, &like.metadata, 0, 1, record, true};
    cli_writer writer;
    const bool failed = cli_writer_open(&writer, path, &like, err) || cli_writer_add(&writer, &page, err) ||
                        cli_writer_commit(&writer, err);
    cli_writer_close(&writer);
    return failed ? err->status : PEL_OK;
}
