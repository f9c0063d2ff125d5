#include "formats/tiff.h"

#include "formats/codecs.h"
#include "messages.h"

#include <errno.h>
#include <stdlib.h>
#include <tiffio.h>

static const double largest_classic_file = 4e9; /* The classic format ends at 4 GiB. */
static const double mm_per_inch = 25.4;

bool cli_tiff_recognise(const void *bytes, size_t size)
{
    static const char magics[][4] = {
        {'I', 'I', 42, 0}, {'I', 'I', 43, 0}, {'M', 'M', 0, 42}, {'M', 'M', 0, 43}};
    for (size_t i = 0; size >= 4 && i < G_N_ELEMENTS(magics); i++)
        if (memcmp(bytes, magics[i], 4) == 0)
            return true;
    return false;
}

/* libtiff would print its messages. */
static void silence(void)
{
    TIFFSetErrorHandler(NULL);
    TIFFSetWarningHandler(NULL);
}

static int sample_format_of(cli_type type)
{
    const char kind = cli_types[type].kind;
    return kind == 'f' ? SAMPLEFORMAT_IEEEFP : kind == 'i' ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
}

/* ---- Reading ---- */

static pel_status damaged(pel_error *err)
{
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

static bool is_preview(TIFF *tiff)
{
    return wide_field(tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE;
}

/* Previews at the end do not count. Files whose pages are not all that they hold are refused. */
static pel_status count_pages(size_t *pages, TIFF *tiff, pel_error *err)
{
    uint16_t hidden_images = 0;
    uint64_t *offsets;
    const char *text = "";
    TIFFGetField(tiff, TIFFTAG_SUBIFD, &hidden_images, &offsets);
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    if (is_preview(tiff) && hidden_images)
        return pel_fail(err, PEL_ERR_UNSUPPORTED,
                        "is a camera's raw file; develop it to a 16-bit TIFF first");

    *pages = TIFFNumberOfDirectories(tiff);
    const char *claim = g_str_has_prefix(text, "ImageJ=") ? strstr(text, "\nimages=") : NULL;
    if (*pages == 1 && claim && strtol(claim + strlen("\nimages="), NULL, 10) > 1)
        return pel_fail(err, PEL_ERR_UNSUPPORTED,
                        "is cut short, or an ImageJ stack above 4 GB; save that as BigTIFF");
    if (!*pages || !TIFFSetDirectory(tiff, (tdir_t)*pages - 1) || !TIFFLastDirectory(tiff))
        return damaged(err);
    while (*pages > 1 && is_preview(tiff) && TIFFSetDirectory(tiff, (tdir_t)*pages - 2))
        --*pages;
    return PEL_OK;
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

/* Whether the page is numbers that need no interpreting, and if so their type. */
static bool is_plain(cli_type *type, TIFF *tiff)
{
    const int photometric = field(tiff, TIFFTAG_PHOTOMETRIC);
    if ((photometric != PHOTOMETRIC_MINISBLACK && photometric != PHOTOMETRIC_RGB) ||
        field(tiff, TIFFTAG_ORIENTATION) != ORIENTATION_TOPLEFT ||
        extra_channel(tiff) == EXTRASAMPLE_ASSOCALPHA)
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

static pel_status read_plain(pel_image *image, TIFF *tiff, cli_type type, pel_error *err)
{
    const uint32_t width = wide_field(tiff, TIFFTAG_IMAGEWIDTH),
                   height = wide_field(tiff, TIFFTAG_IMAGELENGTH);
    const size_t channels = field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    const bool tiled = TIFFIsTiled(tiff), planar = field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    blocks b = {.width = tiled ? wide_field(tiff, TIFFTAG_TILEWIDTH) : width,
                .height = MIN(height, wide_field(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP)),
                .channels = planar ? 1 : channels};
    b.row_size = b.width * b.channels * cli_types[type].size;
    if (!width || !channels || !b.width || !b.height)
        return damaged(err);
    *image = (pel_image){NULL, height, width, channels, cli_types[type].depth, false};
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
    return PEL_OK;
}

static pel_status read_page(pel_image *image, cli_metadata *metadata, TIFF *tiff, GBytes *file, size_t page,
                            pel_error *err)
{
    if (count_pages(&metadata->pages, tiff, err))
        return err->status;
    if (!TIFFSetDirectory(tiff, (tdir_t)page))
        return damaged(err);
    const bool plain = is_plain(&metadata->type, tiff);
    if (plain)
        read_metadata(metadata, tiff);
    if (plain ? read_plain(image, tiff, metadata->type, err)
              : cli_codec_decode(image, metadata, file, page, err))
        return err->status;
    image->alpha =
        (image->channels == 2 || image->channels == 4) && extra_channel(tiff) != EXTRASAMPLE_UNSPECIFIED;
    return PEL_OK;
}

pel_status cli_tiff_decode(pel_image *image, cli_metadata *metadata, const char *path, GBytes *file,
                           size_t page, pel_error *err)
{
    silence();
    TIFF *tiff = TIFFOpen(path, "r");
    if (!tiff)
        return damaged(err);
    const pel_status status = read_page(image, metadata, tiff, file, page, err);
    TIFFClose(tiff);
    return status;
}

/* ---- Writing ---- */

static void describe_layout(TIFF *tiff, const cli_raster *raster)
{
    const bool rgb = raster->channels - raster->alpha == 3;
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)raster->width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)raster->height);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, (int)raster->channels);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * (int)cli_types[raster->type].size);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, sample_format_of(raster->type));
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, 64);

    uint16_t extras[PEL_MAX_CHANNELS] = {EXTRASAMPLE_UNSPECIFIED};
    const int extra_count = (int)raster->channels - (rgb ? 3 : 1);
    if (raster->alpha)
        extras[extra_count - 1] = EXTRASAMPLE_UNASSALPHA;
    if (extra_count)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, extra_count, extras);
}

static void describe_origin(TIFF *tiff, const cli_metadata *metadata, const char *record)
{
    if (record)
        TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, record);
    if (metadata->profile)
        TIFFSetField(tiff, TIFFTAG_ICCPROFILE, (uint32_t)g_bytes_get_size(metadata->profile),
                     g_bytes_get_data(metadata->profile, NULL));
    if (metadata->pixels_per_mm[0] > 0 && metadata->pixels_per_mm[1] > 0) {
        TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, mm_per_inch * metadata->pixels_per_mm[0]);
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, mm_per_inch * metadata->pixels_per_mm[1]);
    }
}

static bool write_page(TIFF *tiff, const cli_raster *raster)
{
    const size_t row_size = raster->size / raster->height;
    for (uint32_t y = 0; y < raster->height; y++)
        if (TIFFWriteScanline(tiff, (char *)raster->bytes + y * row_size, y, 0) < 0)
            return false;
    return TIFFWriteDirectory(tiff);
}

pel_status cli_tiff_add(cli_tiff **tiff, int fd, const cli_raster *raster, const cli_metadata *metadata,
                        const char *record, pel_error *err)
{
    silence();
    errno = 0;
    if (!*tiff)
        *tiff = TIFFFdOpen(
            fd, "", (double)raster->size * (double)metadata->pages > largest_classic_file ? "w8" : "w");
    if (*tiff) {
        describe_layout(*tiff, raster);
        describe_origin(*tiff, metadata, record);
    }
    const bool written = *tiff && write_page(*tiff, raster);
    return written ? PEL_OK
                   : pel_fail(err, PEL_ERR_FILE, "cannot be written: %s", g_strerror(errno ? errno : EFBIG));
}

void cli_tiff_free(cli_tiff *tiff)
{
    TIFFCleanup(tiff);
}
