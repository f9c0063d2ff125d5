#include "formats/codecs.h"

#include "formats/jpeg_tables.h"
#include "terminal/messages.h"

#include <math.h>
#include <vips/vips.h>

/* Only these see a user's bytes. libvips would also try PDF, SVG and all of ImageMagick, which are a large
 * surface for a hostile file and no use here. */
static const char *const loaders[] = {
    "pngload_source", "jpegload_source", "tiffload_source", "webpload_source", "heifload_source",
    "gifload_source", "ppmload_source",  "jp2kload_source", "jxlload_source",  "radload_source",
};

static const char bmp_loader[] = "magickload_buffer";

static const char damaged[] = "is damaged or cut short";

static bool has_worked; /* On the values of some image. */

double cli_codec_start_up_bytes(void)
{
    return has_worked ? 0 : 30e6;
}

static void release(void *pointer_to_object)
{
    g_clear_object((GObject **)pointer_to_object);
}

#define SCOPED __attribute__((cleanup(release)))

static void ignore_warning(const char *domain, GLogLevelFlags level, const char *message, void *context)
{
    (void)domain, (void)level, (void)message, (void)context;
}

/* libjpeg fills in for damaged data and only leaves a message, as it does of harmless oddities. */
static bool jpeg_was_damaged(void)
{
    return strstr(vips_error_buffer(), "Corrupt JPEG data") &&
           !strstr(vips_error_buffer(), "extraneous bytes");
}

void cli_codec_start(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, ignore_warning, NULL);
    if (VIPS_INIT("pellucid"))
        vips_error_exit(NULL);
    vips_cache_set_max(0);   /* It would hold on to buffers that are ours to free. */
    vips_concurrency_set(1); /* The codecs are serial. */
}

const char *cli_codec_version(void)
{
    return vips_version_string();
}

static pel_status fail(pel_error *err, pel_status status, const char *what)
{
    g_autofree char *log = vips_error_buffer_copy();
    log[strcspn(log, "\n")] = '\0';
    const char *after_domain = strstr(log, ": ");
    if (strstr(log, "out of memory"))
        return pel_fail(err, PEL_ERR_MEMORY, "the image does not fit in memory");
    return pel_fail(err, status, "%s%s%s", what, *log ? ": " : "", after_domain ? after_domain + 2 : log);
}

static VipsSource *source_of(GBytes *file)
{
    return vips_source_new_from_memory(g_bytes_get_data(file, NULL), g_bytes_get_size(file));
}

static const char *loader_of(GBytes *file)
{
    cli_codec_start();
    size_t size;
    const char *bytes = g_bytes_get_data(file, &size);
    if (size > 26 && memcmp(bytes, "BM", 2) == 0 && bytes[17] == 0)
        return bmp_loader;
    SCOPED VipsSource *source = source_of(file);
    for (size_t i = 0; i < G_N_ELEMENTS(loaders); i++)
        if (vips_type_find("VipsOperation", loaders[i]) && vips_foreign_is_a_source(loaders[i], source))
            return loaders[i];
    vips_error_clear();
    return NULL;
}

bool cli_codec_recognise(GBytes *file)
{
    return loader_of(file) != NULL;
}

/* Reads the header alone. Without `fail_on`, a file that is cut short would load as a success. */
static int load(VipsImage **out, const char *loader, GBytes *file)
{
    if (loader == bmp_loader)
        return vips_magickload_buffer((void *)g_bytes_get_data(file, NULL), g_bytes_get_size(file), out,
                                      NULL);
    SCOPED VipsSource *source = source_of(file);
    return vips_call(loader, source, out, "fail_on", VIPS_FAIL_ON_ERROR, "memory", TRUE, NULL);
}

/* Without a profile, as browsers do it: red = (1 - cyan) (1 - black), and so on. A fifth band is opacity. */
static int plain_inks_to_rgb(VipsImage *in, VipsImage **out, VipsObject *scope)
{
    VipsImage **t = (VipsImage **)vips_object_local_array(scope, 8);
    const bool opacity = in->Bands > 4;
    return vips_invert(in, &t[0], NULL) || vips_extract_band(t[0], &t[1], 0, "n", 3, NULL) ||
           vips_extract_band(t[0], &t[2], 3, NULL) || vips_multiply(t[1], t[2], &t[3], NULL) ||
           vips_linear1(t[3], &t[4], 1 / vips_image_get_format_max(in->BandFmt), 0.5, NULL) ||
           vips_cast(t[4], &t[5], in->BandFmt, NULL) ||
           (opacity && (vips_extract_band(in, &t[6], 4, NULL) || vips_bandjoin2(t[5], t[6], &t[7], NULL))) ||
           vips_copy(t[opacity ? 7 : 5], out, "interpretation", VIPS_INTERPRETATION_sRGB, NULL);
}

static bool is_foreign_colour(const VipsImage *in)
{
    return in->Type == VIPS_INTERPRETATION_CMYK || in->Type == VIPS_INTERPRETATION_LABQ ||
           in->Type == VIPS_INTERPRETATION_LABS || in->Type == VIPS_INTERPRETATION_LAB;
}

/* Only inks and Lab are converted. libvips would take float RGB for linear light, and change its values. */
static int to_rgb_or_grey(VipsImage *in, VipsImage **out, VipsObject *scope)
{
    if (!is_foreign_colour(in))
        return vips_image_decode(in, out);
    if (in->Type != VIPS_INTERPRETATION_CMYK)
        return vips_colourspace(in, out, VIPS_INTERPRETATION_sRGB, NULL);
    if (vips_image_get_typeof(in, VIPS_META_ICC_NAME))
        return vips_icc_transform(in, out, "srgb", "embedded", TRUE, "depth",
                                  in->BandFmt == VIPS_FORMAT_USHORT ? 16 : 8, NULL);
    return plain_inks_to_rgb(in, out, scope);
}

static const VipsBandFormat band_formats[] = {
    [CLI_F32] = VIPS_FORMAT_FLOAT,  [CLI_F64] = VIPS_FORMAT_DOUBLE, [CLI_U8] = VIPS_FORMAT_UCHAR,
    [CLI_U16] = VIPS_FORMAT_USHORT, [CLI_U32] = VIPS_FORMAT_UINT,   [CLI_I8] = VIPS_FORMAT_CHAR,
    [CLI_I16] = VIPS_FORMAT_SHORT,  [CLI_I32] = VIPS_FORMAT_INT,
};

static pel_status describe(cli_metadata *metadata, VipsImage *in, const char *loader, bool converted,
                           pel_error *err)
{
    while (band_formats[metadata->type] != in->BandFmt)
        if (++metadata->type == G_N_ELEMENTS(band_formats))
            return pel_fail(err, PEL_ERR_UNSUPPORTED, "holds complex numbers");

    const void *profile;
    size_t size;
    if (converted)
        cli_note(&metadata->notes, "converted from CMYK or Lab to sRGB");
    else if (vips_image_get_typeof(in, VIPS_META_ICC_NAME) &&
             !vips_image_get_blob(in, VIPS_META_ICC_NAME, &profile, &size))
        metadata->profile = g_bytes_new(profile, size);

    /* What JPEG 2000 calls pages are sizes of one image. */
    if (vips_image_get_n_pages(in) > 1 && !g_str_has_prefix(loader, "tiff") &&
        !g_str_has_prefix(loader, "jp2k"))
        cli_note(&metadata->notes, "holds several images, of which only the main one is read");
    const bool turned = vips_image_get_orientation_swap(in);
    metadata->resolution =
        (cli_resolution){turned ? in->Yres : in->Xres, turned ? in->Xres : in->Yres, .unit_mm = 1};
    return PEL_OK;
}

/* BMP has no grey, only a palette of greys, which arrives as three equal channels. */
static void keep_grey(pel_image *image)
{
    const size_t pixels = image->height * image->width;
    for (const float *rgb = image->data; rgb < image->data + 3 * pixels; rgb += 3)
        if (rgb[0] != rgb[1] || rgb[1] != rgb[2])
            return;
    for (size_t i = 0; i < pixels; i++)
        image->data[i] = image->data[3 * i];
    image->channels = 1;
}

static size_t count_words(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += !g_ascii_isspace(text[i]) && (i == 0 || g_ascii_isspace(text[i - 1]));
    return count;
}

/* libvips fills a text PNM that ends early with black, and leaves a white below 255 as grey. */
static pel_status finish_pnm(pel_image *image, VipsImage *header, GBytes *file, pel_error *err)
{
    size_t size;
    const char *text = g_bytes_get_data(file, &size);
    const size_t count = image->height * image->width * image->channels;
    if ((text[1] == '2' || text[1] == '3') && count_words(text, size) < 4 + count)
        return pel_fail(err, PEL_ERR_FORMAT, "is cut short");
    double white = UINT8_MAX;
    if (vips_image_get_typeof(header, "ppm-max-value"))
        vips_image_get_double(header, "ppm-max-value", &white);
    for (size_t i = 0; 1 <= white && white < UINT8_MAX && i < count; i++)
        image->data[i] = (float)fmin(round(image->data[i] * UINT8_MAX / white), UINT8_MAX);
    return PEL_OK;
}

pel_status cli_codec_decode(cli_picture *picture, GBytes *file, cli_extent extent, pel_error *err)
{
    pel_image *image = &picture->image;
    cli_metadata *metadata = &picture->metadata;
    const char *loader = loader_of(file);
    SCOPED VipsImage *scope = vips_image_new();
    VipsImage **t = (VipsImage **)vips_object_local_array(VIPS_OBJECT(scope), 5);
    vips_error_clear();
    if (!loader || load(&t[0], loader, file) || to_rgb_or_grey(t[0], &t[1], VIPS_OBJECT(scope)))
        /* libtiff has found nothing wrong with a TIFF's header by now. */
        return loader && g_str_has_prefix(loader, "tiff")
                   ? fail(err, PEL_ERR_UNSUPPORTED,
                          "is a kind of TIFF that is not read; save it with 8, 16 or 32 bits")
                   : fail(err, PEL_ERR_FORMAT, damaged);
    const bool pnm = g_str_has_prefix(loader, "ppm");
    if (pnm && t[0]->BandFmt == VIPS_FORMAT_FLOAT) /* libvips would read it upside down. */
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "is a PFM file; save it as TIFF or .npy");
    if (describe(metadata, t[1], loader, is_foreign_colour(t[0]), err))
        return err->status;

    const bool turned = vips_image_get_orientation_swap(t[1]);
    const int width = turned ? t[1]->Ysize : t[1]->Xsize, height = turned ? t[1]->Xsize : t[1]->Ysize;
    const int bands = t[1]->Bands;
    *image =
        (pel_image){NULL, height, width, bands, cli_types[metadata->type].depth, bands == 2 || bands == 4};
    if (extent == CLI_HEADER)
        return PEL_OK;
    if (pel_image_allocate(image, err))
        return err->status;

    has_worked = true;
    t[4] = vips_image_new_from_memory(image->data, image->height * width * bands * sizeof(float), width,
                                      height, bands, VIPS_FORMAT_FLOAT);
    if (!t[4] || vips_autorot(t[1], &t[2], NULL) || vips_cast_float(t[2], &t[3], NULL) ||
        vips_image_write(t[3], t[4]) || jpeg_was_damaged())
        return fail(err, PEL_ERR_FORMAT, damaged);
    if (g_str_has_prefix(loader, "jpeg"))
        cli_jpeg_tables_read(&metadata->facts, file, turned);
    if (loader == bmp_loader && bands == 3)
        keep_grey(image);
    return pnm ? finish_pnm(image, t[0], file, err) : PEL_OK;
}

static void set_blob(VipsImage *image, const char *name, GBytes *blob)
{
    if (blob)
        vips_image_set_blob_copy(image, name, g_bytes_get_data(blob, NULL), g_bytes_get_size(blob));
}

static void set_extras(VipsImage *image, const cli_codec_extras *extras)
{
    set_blob(image, VIPS_META_ICC_NAME, extras->profile);
    set_blob(image, VIPS_META_EXIF_NAME, extras->exif);
    if (extras->xmp)
        vips_image_set_blob_copy(image, VIPS_META_XMP_NAME, extras->xmp, strlen(extras->xmp));
    const cli_resolution *r = &extras->resolution;
    if (r->across > 0 && r->down > 0 && r->unit_mm > 0) {
        image->Xres = r->across / r->unit_mm;
        image->Yres = r->down / r->unit_mm;
    }
}

pel_status cli_codec_encode(GBytes **file, const cli_raster *raster, const char *format,
                            const cli_codec_extras *extras, pel_error *err)
{
    cli_codec_start();
    SCOPED VipsImage *image =
        vips_image_new_from_memory(raster->bytes, raster->size, (int)raster->width, (int)raster->height,
                                   (int)raster->channels, band_formats[raster->type]);
    if (!image)
        return fail(err, PEL_ERR_FILE, "cannot be encoded");
    const bool deep = raster->type == CLI_U16;
    if (raster->channels < 3)
        image->Type = deep ? VIPS_INTERPRETATION_GREY16 : VIPS_INTERPRETATION_B_W;
    else
        image->Type = deep ? VIPS_INTERPRETATION_RGB16 : VIPS_INTERPRETATION_sRGB;
    set_extras(image, extras);

    has_worked = true;
    void *bytes;
    size_t size;
    if (vips_image_write_to_buffer(image, format, &bytes, &size, NULL))
        return fail(
            err, PEL_ERR_FILE,
            strstr(vips_error_buffer(), "Unsupported compression")
                ? "cannot be encoded without libheif's plug-in for it (libheif-plugin-x265 or -aomenc)"
                : "cannot be encoded");
    *file = g_bytes_new_take(bytes, size);
    return PEL_OK;
}
