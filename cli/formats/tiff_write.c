#include "formats/stack.h"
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

    uint16_t extras[PEL_MAX_CHANNELS] = {EXTRASAMPLE_UNSPECIFIED};
    const int extra_count = (int)raster->channels - (rgb ? 3 : 1);
    if (raster->alpha)
        extras[extra_count - 1] = EXTRASAMPLE_UNASSALPHA;
    if (extra_count)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, extra_count, extras);
}

static void describe_origin(TIFF *tiff, const cli_metadata *origin)
{
    if (origin->profile)
        TIFFSetField(tiff, TIFFTAG_ICCPROFILE, (uint32_t)g_bytes_get_size(origin->profile),
                     g_bytes_get_data(origin->profile, NULL));
    const cli_resolution *r = &origin->resolution;
    const bool metric = r->unit_mm == 10;
    const double gain =
        cli_zoom(&origin->move) * (metric || r->unit_mm == 0 ? 1 : CLI_MM_PER_INCH / r->unit_mm);
    if (r->across > 0 && r->down > 0) {
        TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT,
                     r->unit_mm == 0 ? RESUNIT_NONE
                     : metric        ? RESUNIT_CENTIMETER
                                     : RESUNIT_INCH);
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, gain * r->across);
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, gain * r->down);
    }
}

/* The record is the description, unless the page has one. */
static void add_record(GArray *tags, const char *record, bool description_is_free)
{
    const char *software = cli_tiff_text(tags, TIFFTAG_SOFTWARE);
    g_autofree char *both = g_strjoin("\n", software ? software : record, software ? record : NULL, NULL);
    if (description_is_free && !cli_tiff_text(tags, TIFFTAG_IMAGEDESCRIPTION))
        cli_tiff_text_set(tags, TIFFTAG_IMAGEDESCRIPTION, record);
    else
        cli_tiff_text_set(tags, TIFFTAG_SOFTWARE, both);
}

static GArray *tags_for(const cli_tiff_writer *writer, const cli_raster *raster, const cli_metadata *origin,
                        const char *record, cli_notes *notes)
{
    GArray *tags = cli_tiff_tags_copy(origin->tiff_tags);
    const char *description = cli_tiff_text(tags, TIFFTAG_IMAGEDESCRIPTION);
    if (origin->page == 0)
        cli_stack_describe(tags, origin, raster, writer->ome, notes);
    else if (description &&
             g_str_has_prefix(description, "{\"shape\"")) /* Of a further series, and may be stale. */
        cli_tiff_text_set(tags, TIFFTAG_IMAGEDESCRIPTION, NULL);
    cli_geotiff_move(tags, &origin->move);
    if (raster->no_data.declared &&
        (raster->no_data.value != origin->no_data.value || !cli_tiff_text(tags, CLI_TAG_NO_DATA))) {
        g_autofree char *text = g_strdup_printf("%.17g", raster->no_data.value);
        cli_tiff_text_set(tags, CLI_TAG_NO_DATA, text);
    }
    if (record)
        add_record(tags, record,
                   origin->page == 0 || !(writer->ome || (origin->stack && origin->stack->dialect)));
    return tags;
}

static bool write_page(TIFF *tiff, const cli_raster *raster, const cli_metadata *origin, const GArray *tags)
{
    describe_layout(tiff, raster);
    describe_origin(tiff, origin);
    cli_tiff_tags_write(tiff, tags);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, 64);
    const size_t row_size = raster->size / raster->height;
    for (uint32_t y = 0; y < raster->height; y++)
        if (TIFFWriteScanline(tiff, (char *)raster->bytes + y * row_size, y, 0) < 0)
            return false;
    return TIFFWriteDirectory(tiff);
}

/* ---- ImageJ and tifffile read the first directory alone, and take all pages' values to follow one another
 * ---- */

static void describe_display(TIFF *tiff, const cli_raster *raster, const cli_stack *stack, GArray *first_tags)
{
    if (raster->channels > 1)
        return;
    if (stack->has_lut && raster->type == CLI_U8 && !stack->inverted) {
        TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_PALETTE);
        TIFFSetField(tiff, TIFFTAG_COLORMAP, stack->lut, stack->lut + 256, stack->lut + 512);
    } else if (stack->has_lut && first_tags) {
        cli_tiff_tag_set(first_tags, CLI_TAG_LUT_STAND_IN, TIFF_SHORT, CLI_LUT_SIZE, stack->lut);
    }
    if (stack->inverted)
        TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE);
}

static bool write_all_directories(TIFF *tiff, const cli_raster *raster, const cli_metadata *origin,
                                  GArray *tags)
{
    for (size_t page = 0; page < origin->pages; page++) {
        describe_layout(tiff, raster);
        describe_origin(tiff, origin);
        describe_display(tiff, raster, origin->stack, page == 0 ? tags : NULL);
        if (page == 0)
            cli_tiff_tags_write(tiff, tags);
        TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)raster->height);
        if (!TIFFDeferStrileArrayWriting(tiff) || !TIFFWriteCheck(tiff, false, "") ||
            !TIFFWriteDirectory(tiff))
            return false;
    }
    return TIFFSetDirectory(tiff, 0) && cli_tiff_rename_lut(tiff);
}

static bool write_adjoining_page(TIFF *tiff, const cli_raster *raster, const cli_metadata *origin,
                                 GArray *tags)
{
    return (origin->page == 0 ? write_all_directories(tiff, raster, origin, tags)
                              : TIFFReadDirectory(tiff)) &&
           TIFFWriteEncodedStrip(tiff, 0, raster->bytes, (tmsize_t)raster->size) >= 0 &&
           TIFFForceStrileArrayWriting(tiff);
}

static bool is_like(const cli_raster *a, const cli_raster *b)
{
    return a->height == b->height && a->width == b->width && a->channels == b->channels && a->type == b->type;
}

pel_status cli_tiff_add(cli_tiff_writer *writer, const cli_raster *raster, const cli_metadata *origin,
                        const char *record, cli_notes *notes, pel_error *err)
{
    const cli_dialect dialect = origin->stack ? origin->stack->dialect : CLI_UNDESCRIBED;
    const bool imagej = dialect == CLI_IMAGEJ && !writer->ome;
    const bool adjoining =
        imagej || (dialect == CLI_TIFFFILE && !writer->ome && origin->stack->unnamed[0].size);
    g_autoptr(GArray) tags = tags_for(writer, raster, origin, record, notes);
    silence();
    errno = 0;
    if (!writer->tiff) {
        /* ImageJ's extras are in the byte order of their file. "c" keeps a large strip whole. */
        g_autofree char *mode =
            g_strconcat("wc",
                        !imagej                     ? ""
                        : origin->stack->big_endian ? "b"
                                                    : "l",
                        (double)raster->size * (double)origin->pages > largest_classic_file ? "8" : "", NULL);
        writer->tiff = TIFFFdOpen(writer->fd, "", mode);
        writer->first = *raster;
        writer->first.bytes = NULL;
    }
    if ((adjoining || (writer->ome && dialect != CLI_OME)) && !is_like(raster, &writer->first))
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "one stack cannot hold pages of different sizes or types");

    const bool written = writer->tiff && (adjoining ? write_adjoining_page(writer->tiff, raster, origin, tags)
                                                    : write_page(writer->tiff, raster, origin, tags));
    return written ? PEL_OK
                   : pel_fail(err, PEL_ERR_FILE, "cannot be written: %s", g_strerror(errno ? errno : EFBIG));
}

void cli_tiff_finish(cli_tiff_writer *writer)
{
    g_clear_pointer(&writer->tiff, TIFFCleanup);
}
