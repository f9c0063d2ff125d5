#include "formats/tiff.h"

#include "formats/codecs.h"
#include "formats/photo_tags.h"
#include "formats/stack.h"
#include "formats/tiff_common.h"
#include "terminal/messages.h"

#include <errno.h>
#include <stdlib.h>

struct cli_tiff_pages {
    TIFF *tiff;
    GArray *places; /* Where each page's directory lies. */
    cli_stack *stack;
};

bool cli_tiff_recognise(const void *bytes, size_t size)
{
    static const char magics[][4] = {
        {'I', 'I', 42, 0}, {'I', 'I', 43, 0}, {'M', 'M', 0, 42}, {'M', 'M', 0, 43}};
    for (size_t i = 0; size >= 4 && i < G_N_ELEMENTS(magics); i++)
        if (memcmp(bytes, magics[i], 4) == 0)
            return true;
    return false;
}

/* libtiff fails in the same way whatever the cause, which only errno can tell. */
static pel_status damaged(pel_error *err)
{
    if (errno == ENOMEM || errno == EIO)
        return pel_fail(err, errno == ENOMEM ? PEL_ERR_MEMORY : PEL_ERR_FILE, "cannot be read: %s",
                        g_strerror(errno));
    return pel_fail(err, PEL_ERR_FORMAT, "is damaged or cut short");
}

/* A field of 16 bits, or its default, or 0. */
static int field(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

/* The same for 32 bits. */
static uint32_t wide_field(TIFF *tiff, uint32_t tag)
{
    uint32_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

/* Such as a thumbnail, a level of a pyramid, or the mask of a map. */
static bool is_accessory(TIFF *tiff)
{
    return wide_field(tiff, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
}

static pel_status raw_file(pel_error *err)
{
    return pel_fail(err, PEL_ERR_UNSUPPORTED, "is a camera's raw file; develop it to a 16-bit TIFF first");
}

/* In one pass, since libtiff would find each page by walking from the first. Files whose pages are not all
 * that they hold are refused. */
static pel_status list_pages(GArray *places, TIFF *tiff, pel_error *err)
{
    uint16_t hidden_images = 0;
    uint64_t *offsets;
    const char *text = "";
    TIFFGetField(tiff, TIFFTAG_SUBIFD, &hidden_images, &offsets);
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    if (is_accessory(tiff) && hidden_images)
        return raw_file(err);
    const char *claim = g_str_has_prefix(text, "ImageJ=") ? strstr(text, "\nimages=") : NULL;
    if (TIFFLastDirectory(tiff) && claim && strtol(claim + strlen("\nimages="), NULL, 10) > 1)
        return pel_fail(err, PEL_ERR_UNSUPPORTED,
                        "is cut short, or an ImageJ stack above 4 GB; save that as BigTIFF");

    if (g_str_has_prefix(text, "{") && strstr(text, "\"truncated\": true"))
        return pel_fail(err, PEL_ERR_UNSUPPORTED,
                        "lists only the first of its pages; save it without tifffile's truncate");

    const uint64_t first = TIFFCurrentDirOffset(tiff);
    for (;;) {
        if (!is_accessory(tiff))
            g_array_append_vals(places, &(uint64_t){TIFFCurrentDirOffset(tiff)}, 1);
        if (TIFFLastDirectory(tiff))
            break;
        if (!TIFFReadDirectory(tiff))
            return damaged(err);
    }
    if (places->len == 0)
        g_array_append_val(places, first);
    return PEL_OK;
}

pel_status cli_tiff_open(cli_tiff_pages **pages, const char *path, pel_error *err)
{
    silence();
    errno = 0;
    TIFF *tiff = TIFFOpen(path, "rm"); /* Unmapped: a stack may be larger than the memory. */
    if (!tiff)
        return damaged(err);
    cli_tiff_pages *p = *pages = g_new(cli_tiff_pages, 1);
    *p = (cli_tiff_pages){.tiff = tiff, .places = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    if (list_pages(p->places, tiff, err) || cli_tiff_turn_to(p, 0, err))
        return err->status;
    p->stack = cli_stack_read(tiff, p->places->len);
    return PEL_OK;
}

void cli_tiff_close(cli_tiff_pages *pages)
{
    TIFFClose(pages->tiff);
    g_array_unref(pages->places);
    g_clear_pointer(&pages->stack, cli_stack_free);
    g_free(pages);
}

pel_status cli_tiff_turn_to(cli_tiff_pages *pages, size_t page, pel_error *err)
{

    errno = 0;
    silence(); /* libvips installs its own handlers. */
    return TIFFSetSubDirectory(pages->tiff, g_array_index(pages->places, uint64_t, page)) ? PEL_OK
                                                                                          : damaged(err);
}

/* What the one channel beyond grey or RGB is. Older programs write RGBA without saying so. */
static int extra_channel(TIFF *tiff)
{
    uint16_t count = 0, *kinds = NULL;
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
    if (count == 1 && kinds[0] != EXTRASAMPLE_UNSPECIFIED)
        return kinds[0];
    const bool rgba =
        field(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_RGB && field(tiff, TIFFTAG_SAMPLESPERPIXEL) == 4;
    return rgba ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_UNSPECIFIED;
}

static bool is_premultiplied(TIFF *tiff)
{
    return extra_channel(tiff) == EXTRASAMPLE_ASSOCALPHA;
}

static bool holds_floats(TIFF *tiff)
{
    return field(tiff, TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP;
}

static bool is_microscopy(const cli_stack *stack)
{
    return stack->dialect == CLI_IMAGEJ || stack->dialect == CLI_OME;
}

/* Whether the page is numbers that need no interpreting, and if so their type. In microscopy a palette or an
 * inversion only says how to show them. */
static bool is_plain(cli_type *type, const cli_tiff_pages *pages)
{
    TIFF *tiff = pages->tiff;
    const int photometric = field(tiff, TIFFTAG_PHOTOMETRIC);
    const bool has_lut = is_microscopy(pages->stack) &&
                         (photometric == PHOTOMETRIC_PALETTE || photometric == PHOTOMETRIC_MINISWHITE);
    if ((photometric != PHOTOMETRIC_MINISBLACK && photometric != PHOTOMETRIC_RGB && !has_lut) ||
        field(tiff, TIFFTAG_ORIENTATION) != ORIENTATION_TOPLEFT ||
        (is_premultiplied(tiff) && !holds_floats(tiff)))
        return false;
    for (cli_type t = 0; t < CLI_TYPE_COUNT; t++) {
        if (sample_format_of(t) == field(tiff, TIFFTAG_SAMPLEFORMAT) &&
            8 * (int)cli_types[t].size == field(tiff, TIFFTAG_BITSPERSAMPLE)) {
            *type = t;
            return true;
        }
    }
    return false;
}

bool cli_tiff_needs_codec(const cli_tiff_pages *pages)
{
    return !is_plain(&(cli_type){0}, pages);
}

/* Kinds that would otherwise be read wrongly, or taken for damage. */
static pel_status check_kind(TIFF *tiff, bool plain, pel_error *err)
{
    const int photometric = field(tiff, TIFFTAG_PHOTOMETRIC), compression = field(tiff, TIFFTAG_COMPRESSION);
    const bool jpeg = compression == COMPRESSION_JPEG || compression == COMPRESSION_OJPEG;
    if (photometric == PHOTOMETRIC_CFA)
        return raw_file(err);
    const char *trouble = wide_field(tiff, TIFFTAG_IMAGEDEPTH) > 1
                              ? "holds a volume in one page; save it as a stack of pages"
                          : photometric == PHOTOMETRIC_YCBCR && !jpeg ? "holds YCbCr values; save it as RGB"
                          : !plain && is_premultiplied(tiff) && holds_floats(tiff)
                              ? "has turned floats with premultiplied opacity; save it upright"
                          : !TIFFIsCODECConfigured((uint16_t)compression)
                              ? "has a compression that libtiff does not know; save it with LZW or none"
                              : NULL;
    return trouble ? pel_fail(err, PEL_ERR_UNSUPPORTED, "%s", trouble) : PEL_OK;
}

static cli_resolution resolution_of(TIFF *tiff)
{
    const int unit = field(tiff, TIFFTAG_RESOLUTIONUNIT);
    float across, down;
    if (!TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &across) || !TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &down))
        return (cli_resolution){0};
    const bool turned = field(tiff, TIFFTAG_ORIENTATION) >= ORIENTATION_LEFTTOP;
    return (cli_resolution){turned ? down : across, turned ? across : down,
                            unit == RESUNIT_INCH         ? CLI_MM_PER_INCH
                            : unit == RESUNIT_CENTIMETER ? 10
                                                         : 0};
}

static void read_profile(cli_metadata *metadata, TIFF *tiff)
{
    uint32_t size;
    void *profile;
    if (TIFFGetField(tiff, TIFFTAG_ICCPROFILE, &size, &profile))
        metadata->profile = g_bytes_new(profile, size);
}

/* Exiv2 reads the tags of a photograph, so that other formats can have them. It would not keep a dataset's.
 */
static void read_photo_tags(cli_metadata *metadata, TIFF *tiff)
{
    uint64_t offset;
    const bool exif =
        TIFFGetField(tiff, TIFFTAG_EXIFIFD, &offset) || TIFFGetField(tiff, TIFFTAG_GPSIFD, &offset);
    const bool photograph =
        metadata->pages == 1 && !metadata->instrument && metadata->stack->dialect == CLI_UNDESCRIBED;
    g_autoptr(GBytes) file =
        photograph && (exif || metadata->tiff_tags->len) ? cli_tiff_isolate_page(tiff) : NULL;
    if (file)
        cli_photo_tags_read(metadata, file);
    metadata->exif_directory = exif;
    if (exif && !metadata->photo && metadata->page == 0)
        cli_note(&metadata->notes, "its EXIF directory is not kept");
}

/* Older results have the record as their description, and others at the end of their software's name. */
static void drop_old_record(GArray *tags)
{
    const char *description = cli_tiff_text(tags, TIFFTAG_IMAGEDESCRIPTION),
               *software = cli_tiff_text(tags, TIFFTAG_SOFTWARE);
    const char *line = software && strrchr(software, '\n') ? strrchr(software, '\n') + 1 : software;
    if (line && cli_is_record(line)) {
        g_autofree char *before = line > software ? g_strndup(software, line - software - 1) : NULL;
        cli_tiff_text_set(tags, TIFFTAG_SOFTWARE, before);
    }
    if (description && cli_is_record(description))
        cli_tiff_text_set(tags, TIFFTAG_IMAGEDESCRIPTION, NULL);
}

static void read_tags(cli_metadata *metadata, const cli_tiff_pages *pages, cli_extent extent)
{
    metadata->stack = pages->stack;
    metadata->resolution = resolution_of(pages->tiff);
    metadata->tiff_tags = cli_tiff_tags_read(pages->tiff, metadata->page == 0 ? &metadata->notes : NULL);
    drop_old_record(metadata->tiff_tags);
    const char *no_data = cli_tiff_text(metadata->tiff_tags, CLI_TAG_NO_DATA);
    char *end;
    if (no_data) {
        metadata->no_data.value = g_ascii_strtod(no_data, &end);
        metadata->no_data.declared = end != no_data;
    }
    metadata->instrument = is_microscopy(pages->stack) || cli_is_geotiff(metadata->tiff_tags) || no_data;
    if (extent >= CLI_TAGS)
        read_photo_tags(metadata, pages->tiff);
}

enum { LARGEST_TILE_BYTES = 256 << 20 };

/* A page is stored in blocks, which are tiles or strips of rows, with all its channels or one. */
typedef struct blocks {
    uint32_t width, height;
    size_t channels, row_size;
    char *bytes;
} blocks;

static bool read_block(cli_picture *picture, TIFF *tiff, const blocks *b, uint32_t x, uint32_t y,
                       uint16_t plane)
{
    const pel_image *image = &picture->image;
    const size_t rows = MIN(b->height, image->height - y), columns = MIN(b->width, image->width - x);
    const tmsize_t size = (tmsize_t)rows * (tmsize_t)b->row_size;
    if (size != (TIFFIsTiled(tiff)
                     ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, plane), b->bytes, size)
                     : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, plane), b->bytes, size)))
        return false;
    for (size_t i = 0; i < rows; i++)
        cli_picture_fill(picture, ((y + i) * image->width + x) * image->channels + plane,
                         image->channels / b->channels, b->bytes + i * b->row_size, columns * b->channels,
                         false);
    return true;
}

static pel_status read_plain(cli_picture *picture, TIFF *tiff, cli_extent extent, pel_error *err)
{
    pel_image *image = &picture->image;
    const cli_type type = picture->metadata.type;
    const uint32_t width = wide_field(tiff, TIFFTAG_IMAGEWIDTH),
                   height = wide_field(tiff, TIFFTAG_IMAGELENGTH);
    const size_t channels = field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    const bool tiled = TIFFIsTiled(tiff), planar = field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    blocks b = {.width = tiled ? wide_field(tiff, TIFFTAG_TILEWIDTH) : width,
                .height = MIN(height, wide_field(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP)),
                .channels = planar ? 1 : channels};
    b.row_size = b.width * b.channels * cli_types[type].size;
    /* A tile may reach past the page, but not by more than any writer's tile is large. */
    const double overhang =
        ((double)b.width - width) * b.height * (double)(b.channels * cli_types[type].size);
    if (!width || !channels || !b.width || !b.height || overhang > LARGEST_TILE_BYTES)
        return damaged(err);
    *image = (pel_image){NULL, height, width, channels, cli_types[type].depth, false};
    if (extent == CLI_HEADER)
        return PEL_OK;
    if (cli_picture_allocate(picture, extent, err))
        return err->status;
    g_autofree char *bytes = g_try_malloc_n(b.height, b.row_size);
    if (!(b.bytes = bytes))
        return pel_fail(err, PEL_ERR_MEMORY, "the image does not fit in memory");

    for (size_t plane = 0; plane < channels; plane += b.channels)
        for (size_t y = 0; y < height; y += b.height)
            for (size_t x = 0; x < width; x += b.width)
                if (!read_block(picture, tiff, &b, x, y, plane))
                    return damaged(err);
    if (is_premultiplied(tiff)) { /* libvips would take the opacity of floats to run up to 255. */
        cli_divide_by_opacity(image);
        g_clear_pointer(&picture->exact, g_free);
    }
    return PEL_OK;
}

static pel_status read_through_codec(cli_picture *picture, TIFF *tiff, cli_extent extent, pel_error *err)
{
    g_autoptr(GBytes) file = cli_tiff_isolate_page(tiff);
    return file ? cli_codec_decode(picture, file, extent, err) : damaged(err);
}

pel_status cli_tiff_decode(cli_picture *picture, const cli_tiff_pages *pages, cli_extent extent,
                           pel_error *err)
{
    TIFF *tiff = pages->tiff;
    pel_image *image = &picture->image;
    cli_metadata *metadata = &picture->metadata;
    metadata->pages = pages->places->len;
    const bool plain = is_plain(&metadata->type, pages);
    if (check_kind(tiff, plain, err) || (plain ? read_plain : read_through_codec)(picture, tiff, extent, err))
        return err->status;
    image->alpha =
        (image->channels == 2 || image->channels == 4) && extra_channel(tiff) != EXTRASAMPLE_UNSPECIFIED;
    if (plain)
        read_profile(metadata, tiff);
    read_tags(metadata, pages, extent);

    return PEL_OK;
}
