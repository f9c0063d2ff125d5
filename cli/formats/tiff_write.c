#include "formats/tiff.h"
#include "formats/tiff_common.h"

#include <errno.h>

static const double largest_classic_file = 4e9; /* The classic format ends at 4 GiB. */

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
