#include "files/writer.h"

#include "formats/codecs.h"
#include "formats/fits.h"
#include "formats/npy.h"
#include "formats/photo_tags.h"
#include "formats/png_chunks.h"
#include "formats/stack.h"

#include <errno.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

/* Up to HEIF they are libvips' codecs, which hold grey or RGB integers. The others hold any type and
 * channels. */
typedef enum family { PNG, JPEG, WEBP, HEIF, TIFF_FILE, FITS, NPY } family;

typedef struct cli_format {
    const char *name, *suffixes;
    family family;
    int quality;         /* The usual one. */
    const char *codec;   /* With libvips' options, but for the quality. */
    size_t longest_side; /* 0: no limit within ours. */
    double pixel_bytes;  /* What its encoder takes for each pixel, as measured, beyond the file itself. */
    bool variant;        /* OME-TIFF, or compressed FITS. */
} format;

/* On a restored photograph, PNG's usual effort takes several times as long to save a tenth of the bytes. */
static const format formats[] = {
    {"PNG", " png ", PNG, 0, ".png[compression=1,filter=paeth", .longest_side = 1000000},
    {"JPEG", " jpg jpeg jpe jfif ", JPEG, 95, ".jpg[subsample_mode=off", 65500, .pixel_bytes = 8},
    {"WebP", " webp ", WEBP, 0, ".webp[effort=0", 16383, .pixel_bytes = 24},
    {"HEIC", " heic heif ", HEIF, 90, ".heic[bitdepth=8", 16384, .pixel_bytes = 70},
    {"AVIF", " avif ", HEIF, 90, ".avif[bitdepth=8,compression=av1,effort=0", 16384, .pixel_bytes = 70},
    {"OME-TIFF", " ome.tif ome.tiff ome.btf ome.tf2 ome.tf8 ", TIFF_FILE, .variant = true},
    {"TIFF", " tif tiff ", .family = TIFF_FILE},
    {"FITS", " fits.fz fit.fz fts.fz fz ", FITS, .variant = true},
    {"FITS", " fits fit fts ", .family = FITS},
    {".npy", " npy ", .family = NPY},
};

static const char camera_codec[] = ".jpg[Q=90,subsample_mode=on]";

/* The first format with a suffix that ends the name. */
static const format *format_of(const char *path, const char **suffix)
{
    for (const format *f = formats; f < formats + G_N_ELEMENTS(formats); f++) {
        for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.')) {
            g_autofree char *lower = g_ascii_strdown(dot + 1, -1), *word = g_strconcat(" ", lower, " ", NULL);
            if (strchr(lower, ' ') || !strstr(f->suffixes, word))
                continue;
            if (suffix)
                *suffix = dot;
            return f;
        }
    }
    return NULL;
}

const char *cli_writer_suffix(const char *path)
{
    const char *suffix = NULL;
    format_of(path, &suffix);
    return suffix;
}

static bool is_codec(const format *f)
{
    return f->family <= HEIF;
}

bool cli_writer_is_lossy(const char *path)
{
    const format *f = format_of(path, NULL);
    return f && is_codec(f) && f->family != PNG;
}

bool cli_writer_has_floats(const char *path)
{
    const format *f = format_of(path, NULL);
    return f && !is_codec(f);
}

/* ---- Types and units ---- */

static cli_type type_in(const format *f, cli_depth depth, const cli_metadata *origin)
{
    const cli_type type = cli_types[origin->type].written_as;
    const bool whole = cli_types[type].kind != 'f';
    if (is_codec(f))
        return depth == CLI_DEPTH_16 || (f->family == PNG && depth != CLI_DEPTH_8 && type != CLI_U8) ? CLI_U16
                                                                                                     : CLI_U8;
    if (depth == CLI_DEPTH_8)
        return type == CLI_I8 ? CLI_I8 : CLI_U8;
    if (depth == CLI_DEPTH_16)
        return type == CLI_I16 || type == CLI_I8 ? CLI_I16 : CLI_U16;
    if (depth != CLI_DEPTH_OF_INPUT)
        return cli_is_finer_than_float(type) ? CLI_F64 : CLI_F32;
    /* A picture becomes what arrays usually are: floats on 0..1. */
    return f->family == NPY && !origin->array && whole && cli_types[type].depth != PEL_DEPTH_FLOAT ? CLI_F32
                                                                                                   : type;
}

bool cli_writer_wants_unrounded(const char *path, cli_depth depth, const cli_metadata *origin)
{
    const format *f = format_of(path, NULL);
    return f && cli_types[origin->type].depth != PEL_DEPTH_FLOAT &&
           cli_types[type_in(f, depth, origin)].size > cli_types[origin->type].size;
}

/* Whether only the range can tell what is to become black and white. */
static bool needs_range(cli_type from, cli_type to)
{
    return cli_types[from].depth == PEL_DEPTH_FLOAT && cli_types[to].depth != PEL_DEPTH_FLOAT;
}

/* Counts stay counts in a type that holds them. Otherwise full scale stays full scale. */
static cli_mapping mapping_to(cli_type type, const format *f, const cli_page *page)
{
    const cli_metadata *origin = page->origin;
    const double top = cli_full_scale(cli_types[type].depth),
                 ratio = top / cli_full_scale(cli_types[origin->type].depth);
    const cli_no_data no_data = f->family == TIFF_FILE || (f->family == FITS && cli_types[type].kind != 'f')
                                    ? origin->no_data
                                    : (cli_no_data){0};
    if (needs_range(origin->type, type)) {
        const double gain = top / (page->white - page->black);
        return (cli_mapping){gain, -gain * page->black, ratio, no_data};
    }
    const bool counts = origin->counts && !is_codec(f) && (f->family != NPY || origin->array) &&
                        cli_types[type].size >= cli_types[origin->type].size;
    return (cli_mapping){counts ? 1 : ratio, 0, ratio, no_data};
}

/* Floats cannot carry every value of a finer type through the library. */
static void put_back_exact_values(cli_raster *raster, const pel_image *image, const cli_picture *input)
{
    const pel_rect crop = input->metadata.move.crop;
    const size_t row_size = image->width * image->channels;
    for (size_t y = 0; y < image->height; y++) {
        const size_t first = ((crop.y + y) * input->image.width + crop.x) * image->channels;
        for (size_t i = 0; i < row_size; i++)
            if (image->data[y * row_size + i] == input->image.data[first + i])
                cli_repack(raster, y * row_size + i, input->exact[first + i]);
    }
}

/* ---- What a format cannot hold ---- */

/* The values as they are stored, and the file: a codec's have up to 16 bits, in a buffer that grows. */
double cli_writer_bytes(const char *path, const pel_image *image)
{
    const format *f = format_of(path, NULL);
    const double stored = f && is_codec(f) ? 3 * 2 : 2 * sizeof(double);
    return (double)image->height * (double)image->width *
           (stored * (double)image->channels + (f ? f->pixel_bytes : 0));
}

static pel_status check_room(const format *f, const cli_picture *like, cli_depth depth, pel_error *err)
{
    const size_t colours = like->image.channels - like->image.alpha;
    const bool extensions = like->metadata.extensions;
    if (like->metadata.pages > 1 && f->family != TIFF_FILE && !(extensions && f->family == FITS) &&
        !(like->metadata.array && f->family == NPY))
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "%s cannot hold the input's %zu %s", f->name,
                        like->metadata.pages,
                        extensions ? "image extensions; save as .fits" : "pages; save as .tif");
    if (is_codec(f) && colours != 1 && colours != 3)
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "%s cannot hold %zu channels; save as .tif or .npy",
                        f->name, colours);
    if (f->longest_side && MAX(like->image.width, like->image.height) > f->longest_side)
        return pel_fail(err, PEL_ERR_LIMIT, "%s cannot hold a side of more than %zu pixels; save as .tif",
                        f->name, f->longest_side);
    if (like->image.alpha && f->family == JPEG)
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "%s cannot hold the input's transparency; save as .png",
                        f->name);
    if (is_codec(f) && (depth == CLI_DEPTH_FLOAT || (depth == CLI_DEPTH_16 && f->family != PNG)))
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "%s is not written with --depth %s; save as .tif", f->name,
                        depth == CLI_DEPTH_16 ? "16" : "float");
    return PEL_OK;
}

/* Between TIFF files libtiff passes on plain tags. In OME-TIFF, Exiv2 would replace the description. */
static bool takes_photo_tags(const format *f, const cli_metadata *origin)
{
    return is_codec(f) || (f->family == TIFF_FILE && !f->variant &&
                           (origin->exif_directory || !origin->tiff_tags ||
                            cli_tiff_tag_find(origin->tiff_tags, TIFFTAG_XMLPACKET)));
}

/* tifffile's note of the shape, and the software's name, are no loss. */
static bool has_tiff_tags_of_note(const cli_metadata *origin)
{
    const GArray *tags = origin->tiff_tags;
    const char *description = cli_tiff_text(tags, TIFFTAG_IMAGEDESCRIPTION);
    const size_t trivial =
        (cli_tiff_text(tags, TIFFTAG_SOFTWARE) != NULL) +
        (description && g_regex_match_simple("^{\"shape\": [^\"]*$", description, G_REGEX_RAW, 0));
    return tags && tags->len > trivial;
}

static void note_lost_metadata(cli_writer *writer, const cli_metadata *origin)
{
    const format *f = writer->format;
    const cli_dialect dialect = origin->stack ? origin->stack->dialect : CLI_UNDESCRIBED;
    const bool tiff = f->family == TIFF_FILE,
               same_tags = tiff && origin->tiff_tags && !origin->exif_directory;
    const bool photo = takes_photo_tags(f, origin) || same_tags ||
                       (origin->tiff_tags && !has_tiff_tags_of_note(origin) && !origin->exif_directory);
    const struct {
        const char *name;
        bool lost;
    } kinds[] = {
        {"EXIF", !photo && cli_photo_tags_have(origin->photo, CLI_EXIF)},
        {"XMP", !photo && cli_photo_tags_have(origin->photo, CLI_XMP)},
        {"IPTC", !(photo && (tiff || f->family == JPEG)) && cli_photo_tags_have(origin->photo, CLI_IPTC)},
        {"colour profile", f->family > TIFF_FILE && origin->profile},
        {"gamma and primaries",
         f->family != PNG && !origin->profile && cli_png_has_own_colours(origin->png_chunks)},
        {"PNG text", f->family != PNG && cli_png_has_text(origin->png_chunks)},
        {"ImageJ calibration and LUTs", !tiff && dialect == CLI_IMAGEJ},
        {"OME metadata", !tiff && dialect == CLI_OME},
        {"GeoTIFF coordinates", !tiff && cli_is_geotiff(origin->tiff_tags)},
        {"TIFF tags", !tiff && !origin->instrument && !origin->photo && has_tiff_tags_of_note(origin)},
        {"FITS header", f->family != FITS && origin->fits},
        {"other extensions", f->family != FITS && origin->fits && cli_fits_has_companions(origin->fits)},
    };
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i].lost)
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", kinds[i].name);
    if (list->len)
        cli_note(&writer->notes, "%s cannot hold the input's %s", f->name, list->str);
}

static void note_lost_depth(cli_writer *writer, cli_type type, const cli_page *page)
{
    const bool asked = writer->how.depth == CLI_DEPTH_8 || writer->how.depth == CLI_DEPTH_16;
    const double top = cli_full_scale(cli_types[type].depth);
    if (needs_range(page->origin->type, type) && asked)
        cli_note(&writer->notes, "%g to %g became 0 to %g", page->black, page->white, top);
    else if (needs_range(page->origin->type, type))
        cli_note(&writer->notes,
                 "%s cannot hold the input's values, so %g to %g became 0 to %g; .tif and .npy keep them",
                 writer->format->name, page->black, page->white, top);
    else if (page->origin->type == CLI_U16 && type == CLI_U8 && !asked)
        cli_note(&writer->notes, "saved with 8 bits of the input's 16; .png and .tif keep them all");
}

/* ---- Encoding ---- */

/* Compresses the colours as a camera would, and puts what comes back in their place. */
static pel_status pass_through_jpeg(const cli_page *page, pel_error *err)
{
    const pel_image *image = page->image;
    const size_t pixels = image->height * image->width, channels = image->channels;
    const size_t colours = channels - image->alpha;
    const cli_mapping mapping = mapping_to(CLI_U8, format_of(".jpg", NULL), page);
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
    const bool failed = cli_codec_encode(&file, &raster, camera_codec, &(cli_codec_extras){0}, err) ||
                        cli_codec_decode(&back, file, CLI_VALUES, err);
    for (size_t i = 0; !failed && i < pixels * colours; i++)
        image->data[i / colours * channels + i % colours] =
            (float)((back.image.data[i] - mapping.offset) / mapping.gain);
    cli_picture_free(&back);
    return failed ? err->status : PEL_OK;
}

static char *codec_for(const cli_writer *writer)
{
    const format *f = writer->format;
    const int quality = writer->how.quality ? writer->how.quality : f->quality;
    if (writer->how.camera && f->family == JPEG)
        return g_strdup(camera_codec);
    if (f->family == PNG || !quality)
        return g_strconcat(f->codec, f->family == WEBP ? ",lossless]" : "]", NULL);
    return g_strdup_printf("%s,Q=%d]", f->codec, quality);
}

/* A JPEG holds only 64 kB of XMP, which a long history of edits can exceed. */
static void embed_photo_tags(GBytes **file, cli_writer *writer, const cli_metadata *origin)
{
    if (cli_photo_tags_embed(file, origin->photo))
        return;
    cli_photo_tags_drop_xmp(origin->photo);
    cli_note(&writer->notes, "the input's %s not fit in this file",
             cli_photo_tags_embed(file, origin->photo) ? "XMP does" : "EXIF, XMP and IPTC tags do");
}

static pel_status encode_through_codec(GBytes **file, cli_writer *writer, const cli_raster *raster,
                                       const cli_page *page, pel_error *err)
{
    const cli_metadata *origin = page->origin;
    const family kind = writer->format->family;
    const bool by_libvips = kind == WEBP || kind == HEIF;
    g_autoptr(GBytes) exif = by_libvips ? cli_photo_tags_exif(origin->photo, true) : NULL;
    g_autofree char *xmp =
        kind == PNG ? NULL : cli_photo_tags_xmp(by_libvips ? origin->photo : NULL, page->record);
    g_autofree char *codec = codec_for(writer);
    cli_codec_extras extras = {origin->profile, exif, xmp, origin->resolution};
    extras.resolution.across *= cli_zoom(&origin->move);
    extras.resolution.down *= cli_zoom(&origin->move);
    if (cli_codec_encode(file, raster, codec, &extras, err))
        return err->status;
    if (kind == PNG)
        cli_png_chunks_embed(file, origin, page->record);
    else if (kind == JPEG && origin->photo)
        embed_photo_tags(file, writer, origin);
    return PEL_OK;
}

/* Exiv2 adds the tags to a finished file, so that is made in memory. */
static pel_status encode_tagged_tiff(GBytes **file, cli_writer *writer, const cli_raster *raster,
                                     const cli_page *page, pel_error *err)
{
    cli_tiff_writer tiff = {.fd = memfd_create("tiff", MFD_CLOEXEC)};
    if (tiff.fd < 0)
        return pel_fail(err, PEL_ERR_FILE, "cannot be written: %s", g_strerror(errno));
    const pel_status status = cli_tiff_add(&tiff, raster, page->origin, page->record, &writer->notes, err);
    cli_tiff_finish(&tiff);
    g_autoptr(GMappedFile) plain = status ? NULL : g_mapped_file_new_from_fd(tiff.fd, FALSE, NULL);
    close(tiff.fd);
    if (!plain)
        return status ? status : pel_fail(err, PEL_ERR_MEMORY, "the image does not fit in memory");
    *file = g_mapped_file_get_bytes(plain);
    g_clear_pointer(&plain, g_mapped_file_unref);
    embed_photo_tags(file, writer, page->origin);
    return PEL_OK;
}

static pel_status write_raster(cli_writer *writer, const cli_raster *raster, const cli_page *page,
                               pel_error *err)
{
    const format *f = writer->format;
    const cli_metadata *origin = page->origin;
    const bool tagged = origin->photo && takes_photo_tags(f, origin);
    if (tagged)
        cli_photo_tags_update(origin, raster, f->family == PNG ? NULL : page->record);
    if (f->family == TIFF_FILE && !tagged)
        return cli_tiff_add(&writer->tiff, raster, origin, page->record, &writer->notes, err);
    if (f->family == NPY) {
        g_autoptr(GString) header = cli_npy_header(raster, origin, page->record);
        if (origin->page == 0 && cli_output_write(&writer->output, header->str, header->len, err))
            return err->status;
        return cli_output_write(&writer->output, raster->bytes, raster->size, err);
    }
    g_autoptr(GBytes) file = NULL;
    if (f->family == FITS
            ? cli_fits_encode(&file, raster, origin, page->record, f->variant, err)
            : (is_codec(f) ? encode_through_codec : encode_tagged_tiff)(&file, writer, raster, page, err))
        return err->status;
    return cli_output_write(&writer->output, g_bytes_get_data(file, NULL), g_bytes_get_size(file), err);
}

/* ---- A file from its opening to its closing ---- */

pel_status cli_writer_open(cli_writer *writer, const char *path, const cli_picture *like, cli_saving how,
                           pel_error *err)
{
    *writer = (cli_writer){.path = path, .format = format_of(path, NULL), .how = how};
    if (!writer->format) {
        pel_fail(err, PEL_ERR_ARGUMENT, "%s: the name must end in " CLI_WRITTEN_SUFFIXES, path);
        return PEL_ERR_ARGUMENT;
    }
    if (check_room(writer->format, like, how.depth, err) || cli_output_open(&writer->output, path, err))
        return cli_blame(err, err->status, path);
    writer->tiff = (cli_tiff_writer){.fd = writer->output.fd, .ome = writer->format->variant};
    return PEL_OK;
}

static pel_status pack(cli_raster *raster, cli_writer *writer, cli_type type, const cli_page *page,
                       pel_error *err)
{
    if (page->origin->page == 0 || !needs_range(page->origin->type, type))
        writer->mapping = mapping_to(type, writer->format, page);
    if (cli_pack(raster, page->image, type, writer->mapping, err))
        return err->status;
    if (page->input && page->input->exact && cli_is_finer_than_float(type))
        put_back_exact_values(raster, page->image, page->input);
    writer->clipped += page->peaks_matter ? raster->clipped : 0;
    return PEL_OK;
}

pel_status cli_writer_add(cli_writer *writer, const cli_page *page, pel_error *err)
{
    const cli_type type = type_in(writer->format, writer->how.depth, page->origin);
    cli_raster raster = {0};
    const bool failed =
        (writer->how.camera && writer->format->family != JPEG && pass_through_jpeg(page, err)) ||
        pack(&raster, writer, type, page, err) || write_raster(writer, &raster, page, err);
    g_free(raster.bytes);
    if (failed)
        return cli_blame(err, err->status, writer->path);
    if (page->quiet) {
        writer->notes = (cli_notes){0};
    } else if (page->origin->page == 0) {
        note_lost_depth(writer, type, page);
        note_lost_metadata(writer, page->origin);
    }
    return PEL_OK;
}

pel_status cli_writer_commit(cli_writer *writer, pel_error *err)
{
    cli_tiff_finish(&writer->tiff);
    if (cli_output_commit(&writer->output, err))
        return cli_blame(err, err->status, writer->path);
    cli_say_lines(writer->path, writer->notes.lines);
    if (writer->clipped)
        cli_say("%s: %zu values were clipped; %s keeps them", writer->path, writer->clipped,
                is_codec(writer->format) ? ".tif or .fits" : "--depth float");
    return PEL_OK;
}

void cli_writer_close(cli_writer *writer)
{
    cli_tiff_finish(&writer->tiff);
    cli_output_close(&writer->output);
}

pel_status cli_image_write(const char *path, const pel_image *image, const char *record, pel_error *err)
{
    static const cli_type types[] = {
        [PEL_DEPTH_FLOAT] = CLI_F32, [PEL_DEPTH_8] = CLI_U8, [PEL_DEPTH_16] = CLI_U16};
    const cli_picture like = {.image = *image, .metadata = {.type = types[image->depth], .pages = 1}};
    const cli_page page = {image, &like.metadata, 0, 1, record, .quiet = true};
    cli_writer writer;
    const bool failed = cli_writer_open(&writer, path, &like, (cli_saving){0}, err) ||
                        cli_writer_add(&writer, &page, err) || cli_writer_commit(&writer, err);
    cli_writer_close(&writer);
    return failed ? err->status : PEL_OK;
}
