#include "formats/tiff.h"

#include "formats/codecs.h"
#include "formats/tiff_common.h"
#include "terminal/messages.h"

#include <errno.h>
#include <stdlib.h>

/* Where a page lies in the file, and which of its images it is. */
typedef struct place {
    uint64_t offset;
    size_t index;
} place;

struct cli_tiff_pages {
    TIFF *tiff;
    GArray *places;
    size_t index; /* Of the image that libtiff is at. */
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

    const place first = {TIFFCurrentDirOffset(tiff), 0};
    for (size_t index = 0;; index++) {
        if (!is_accessory(tiff))
            g_array_append_vals(places, &(place){TIFFCurrentDirOffset(tiff), index}, 1);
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
    *pages = g_memdup2(&(cli_tiff_pages){tiff, g_array_new(FALSE, FALSE, sizeof(place)), 0}, sizeof **pages);
    return list_pages((*pages)->places, tiff, err);
}

void cli_tiff_close(cli_tiff_pages *pages)
{
    TIFFClose(pages->tiff);
    g_array_unref(pages->places);
    g_free(pages);
}

pel_status cli_tiff_turn_to(cli_tiff_pages *pages, size_t page, pel_error *err)
{
    const place p = g_array_index(pages->places, place, page);
    pages->index = p.index;
    errno = 0;
    silence(); /* libvips installs its own handlers. */
    return TIFFSetSubDirectory(pages->tiff, p.offset) ? PEL_OK : damaged(err);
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

/* Whether the page is numbers that need no interpreting, and if so their type. */
static bool is_plain(cli_type *type, TIFF *tiff)
{
    const int photometric = field(tiff, TIFFTAG_PHOTOMETRIC);
    if ((photometric != PHOTOMETRIC_MINISBLACK && photometric != PHOTOMETRIC_RGB) ||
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
    return !is_plain(&(cli_type){0}, pages->tiff);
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

static void read_metadata(cli_metadata *metadata, TIFF *tiff)
{
    uint32_t size;
    void *profile;
    if (TIFFGetField(tiff, TIFFTAG_ICCPROFILE, &size, &profile))
        metadata->profile = g_bytes_new(profile, size);
    const int unit = field(tiff, TIFFTAG_RESOLUTIONUNIT);
    float across, down;
    if (unit != RESUNIT_NONE && TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &across) &&
        TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &down)) {
        metadata->pixels_per_mm[0] = across / (unit == RESUNIT_INCH ? mm_per_inch : 10);
        metadata->pixels_per_mm[1] = down / (unit == RESUNIT_INCH ? mm_per_inch : 10);
    }
}

enum { LARGEST_TILE_BYTES = 256 << 20 };

/* A page is stored in blocks, which are tiles or strips of rows, with all its channels or one. */
typedef struct blocks {
    uint32_t width, height;
    size_t channels, row_size;
    char *bytes;
} blocks;

static bool read_block(pel_image *image, TIFF *tiff, cli_type type, const blocks *b, uint32_t x, uint32_t y,
                       uint16_t plane)
{
    const size_t rows = MIN(b->height, image->height - y), columns = MIN(b->width, image->width - x);
    const tmsize_t size = (tmsize_t)rows * (tmsize_t)b->row_size;
    if (size != (TIFFIsTiled(tiff)
                     ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, plane), b->bytes, size)
                     : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, plane), b->bytes, size)))
        return false;
    for (size_t i = 0; i < rows; i++)
        cli_unpack(image->data + ((y + i) * image->width + x) * image->channels + plane,
                   image->channels / b->channels, b->bytes + i * b->row_size, columns * b->channels, type,
                   false);
    return true;
}

/* libvips would take the opacity of floats to run up to 255. */
static void divide_by_opacity(pel_image *image)
{
    const size_t channels = image->channels;
    for (float *pixel = image->data; pixel < image->data + image->height * image->width * channels;
         pixel += channels)
        for (size_t c = 0; c + 1 < channels && pixel[channels - 1] > 0; c++)
            pixel[c] /= pixel[channels - 1];
}

static pel_status read_plain(pel_image *image, TIFF *tiff, cli_type type, cli_extent extent, pel_error *err)
{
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
    if (pel_image_allocate(image, err))
        return err->status;
    g_autofree char *bytes = g_try_malloc_n(b.height, b.row_size);
    if (!(b.bytes = bytes))
        return pel_fail(err, PEL_ERR_MEMORY, "the image does not fit in memory");

    for (size_t plane = 0; plane < channels; plane += b.channels)
        for (size_t y = 0; y < height; y += b.height)
            for (size_t x = 0; x < width; x += b.width)
                if (!read_block(image, tiff, type, &b, x, y, plane))
                    return damaged(err);
    if (is_premultiplied(tiff))
        divide_by_opacity(image);
    return PEL_OK;
}

pel_status cli_tiff_decode(pel_image *image, cli_metadata *metadata, const cli_tiff_pages *pages,
                           GBytes *file, cli_extent extent, pel_error *err)
{
    TIFF *tiff = pages->tiff;
    metadata->pages = pages->places->len;
    const bool plain = is_plain(&metadata->type, tiff);
    if (check_kind(tiff, plain, err))
        return err->status;
    if (plain)
        read_metadata(metadata, tiff);
    if (plain ? read_plain(image, tiff, metadata->type, extent, err)
              : cli_codec_decode(image, metadata, file, pages->index, extent, err))
        return err->status;
    image->alpha =
        (image->channels == 2 || image->channels == 4) && extra_channel(tiff) != EXTRASAMPLE_UNSPECIFIED;
    return PEL_OK;
}
