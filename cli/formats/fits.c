#include "formats/fits.h"

#include "terminal/messages.h"

#include <fitsio.h>
#include <math.h>

/* CFITSIO's functions do nothing once `status` is set, so a run of them needs one check at its end. */

static const struct {
    int in_file, in_memory;
} codes[] = {
    [CLI_F32] = {FLOAT_IMG, TFLOAT},   [CLI_F64] = {DOUBLE_IMG, TDOUBLE}, [CLI_U8] = {BYTE_IMG, TBYTE},
    [CLI_U16] = {USHORT_IMG, TUSHORT}, [CLI_U32] = {ULONG_IMG, TUINT},    [CLI_I8] = {SBYTE_IMG, TSBYTE},
    [CLI_I16] = {SHORT_IMG, TSHORT},   [CLI_I32] = {LONG_IMG, TINT},
};

bool cli_fits_recognise(const void *bytes, size_t size)
{
    return size >= 9 && memcmp(bytes, "SIMPLE  =", 9) == 0;
}

static pel_status fail(pel_error *err, pel_status status, const char *what, int fits_status)
{
    char cause[FLEN_STATUS];
    fits_get_errstatus(fits_status, cause);
    if (fits_status == MEMORY_ALLOCATION)
        return pel_fail(err, PEL_ERR_MEMORY, "the image does not fit in memory");
    return pel_fail(err, status, "%s: %s", what, cause);
}

static GPtrArray *read_cards(fitsfile *fits, int *status)
{
    GPtrArray *cards = g_ptr_array_new_with_free_func(g_free);
    int count = 0;
    fits_get_hdrspace(fits, &count, NULL, status);
    char card[FLEN_CARD];
    for (int i = 1; i <= count && !fits_read_record(fits, i, card, status); i++) {
        const int class = fits_get_keyclass(card);
        if (class == TYP_UNIT_KEY ||
            class > TYP_CKSUM_KEY) /* The others tell how the old values were stored. */
            g_ptr_array_add(cards, g_strdup(card));
    }
    return cards;
}

static void read_values(pel_image *image, fitsfile *fits, int *status)
{
    const size_t width = image->width, channels = image->channels;
    g_autofree float *row = g_try_new(float, width);
    if (!row)
        *status = MEMORY_ALLOCATION;
    for (size_t i = 0; i < channels * image->height && !*status; i++) {
        float blank = NAN;
        int any_blank;
        if (fits_read_img(fits, TFLOAT, 1 + (LONGLONG)i * (LONGLONG)width, (LONGLONG)width, &blank, row,
                          &any_blank, status))
            return;
        float *out =
            image->data + (image->height - 1 - i % image->height) * width * channels + i / image->height;
        for (size_t x = 0; x < width; x++)
            out[x * channels] = row[x];
    }
}

/* Failures of CFITSIO are left in *status. */
static pel_status read_first_image(pel_image *image, cli_metadata *metadata, fitsfile *fits,
                                   cli_extent extent, int *status, pel_error *err)
{
    enum { MAX_AXES = 8 };
    int axes = 0, kind = IMAGE_HDU, code = 0;
    while (!*status && (kind != IMAGE_HDU || fits_get_img_dim(fits, &axes, status) || axes == 0))
        fits_movrel_hdu(fits, 1, &kind, status);
    if (*status == END_OF_FILE)
        return pel_fail(err, PEL_ERR_FORMAT, "this FITS file holds no image");

    long sides[MAX_AXES] = {1, 1, 1, 1, 1, 1, 1, 1};
    fits_get_img_size(fits, MAX_AXES, sides, status);
    if (fits_get_img_equivtype(fits, &code, status))
        return PEL_OK;
    for (int i = 0; i < MAX_AXES; i++)
        if (axes > MAX_AXES || sides[i] < 1 || (i > 2 && sides[i] > 1))
            return pel_fail(err, PEL_ERR_SHAPE, "the image is empty, or has more than three axes");
    metadata->type = CLI_F64;
    for (cli_type type = 0; type < G_N_ELEMENTS(codes); type++)
        if (codes[type].in_file == code)
            metadata->type = type;

    *image = (pel_image){NULL, sides[1], sides[0], sides[2], cli_types[metadata->type].depth, false};
    if (extent == CLI_HEADER)
        return PEL_OK;
    if (pel_image_allocate(image, err))
        return err->status;
    metadata->cards = read_cards(fits, status);
    read_values(image, fits, status);
    return PEL_OK;
}

pel_status cli_fits_decode(pel_image *image, cli_metadata *metadata, const char *path, cli_extent extent,
                           pel_error *err)
{
    static const char damaged[] = "is damaged or cut short";
    fitsfile *fits;
    int status = 0;
    /* CFITSIO would drop a leading space and expand a leading tilde. */
    g_autofree char *name = g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
    if (fits_open_diskfile(&fits, name, READONLY, &status))
        return fail(err, PEL_ERR_FORMAT, damaged, status);
    const pel_status outcome = read_first_image(image, metadata, fits, extent, &status, err);
    fits_close_file(fits, &(int){0});
    return outcome || !status ? outcome : fail(err, PEL_ERR_FORMAT, damaged, status);
}

static void write_values(fitsfile *fits, const cli_raster *raster, int *status)
{
    const size_t width = raster->width, height = raster->height, size = cli_types[raster->type].size;
    const size_t pixel_size = raster->channels * size;
    g_autofree char *row = g_try_malloc(width * size);
    if (!row)
        *status = MEMORY_ALLOCATION;
    for (size_t i = 0; i < raster->channels * height && !*status; i++) {
        const char *in =
            (char *)raster->bytes + (height - 1 - i % height) * width * pixel_size + i / height * size;
        for (size_t x = 0; x < width; x++)
            memcpy(row + x * size, in + x * pixel_size, size);
        fits_write_img(fits, codes[raster->type].in_memory, 1 + (LONGLONG)i * (LONGLONG)width,
                       (LONGLONG)width, row, status);
    }
}

pel_status cli_fits_encode(GBytes **file, const cli_raster *raster, const cli_metadata *metadata,
                           const char *record, pel_error *err)
{
    fitsfile *fits;
    void *bytes = NULL;
    size_t capacity = 0;
    int status = 0;
    /* g_realloc does not return if it fails. CFITSIO would miss a failure as it closes, and give a short
     * file. */
    if (fits_create_memfile(&fits, &bytes, &capacity, raster->size, g_realloc, &status))
        return fail(err, PEL_ERR_FILE, "cannot be encoded", status);

    long sides[] = {(long)raster->width, (long)raster->height, (long)raster->channels};
    fits_create_img(fits, codes[raster->type].in_file, raster->channels > 1 ? 3 : 2, sides, &status);
    for (size_t i = 0; metadata->cards && i < metadata->cards->len; i++)
        fits_write_record(fits, metadata->cards->pdata[i],
                          &(int){0}); /* A malformed card is no great loss. */
    if (record)
        fits_write_history(fits, record, &status);
    write_values(fits, raster, &status);

    LONGLONG end = 0;
    fits_get_hduaddrll(fits, NULL, NULL, &end, &status);
    if (fits_close_file(fits, &status)) {
        g_free(bytes);
        return fail(err, PEL_ERR_FILE, "cannot be encoded", status);
    }
    *file = g_bytes_new_take(bytes, end);
    return PEL_OK;
}

void cli_fits_forget_coordinates(cli_metadata *metadata)
{
    for (size_t i = metadata->cards ? metadata->cards->len : 0; i-- > 0;) {
        if (fits_get_keyclass(metadata->cards->pdata[i]) == TYP_WCS_KEY) {
            g_ptr_array_remove_index(metadata->cards, i);
            metadata->note = "the result's FITS header will have no world coordinates, since its pixels move";
        }
    }
}
