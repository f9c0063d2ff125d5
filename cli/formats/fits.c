#include "formats/fits_common.h"

#include <math.h>
#include <sys/stat.h>

enum { MOST_UNITS = 10000, LONGEST_LIST = 120 };

static const char damaged[] = "is damaged or cut short";

/* What observatories call the images that describe another: errors, weights, flags, models and tables. */
static const char companion_names[] =
    "(^|[^A-Z])(ERR(OR|S)?|I?VAR(IANCE)?|INVVAR|STAT|SIG(MA)?|STD(DEV)?|RMS|UNC(ERT(AINTY)?)?|NOISE|"
    "WHT|WGT|WT|WEIGHTS?|WMAP|(GROUP|PIXEL)?DQ|QUAL(ITY)?|[A-Z]*MASK|MSK|BPM|FLAGS?|CTX|CON(TEXT)?|"
    "COV(ERAGE)?|SAMP|TIME|EXP(MAP|OSURE|TIME)?|AREA|PSF|KERNEL|BKG|BACKGROUND|SKY|SEG(MAP|MENTATION)?|"
    "CONF(IDENCE)?|WAVE(LENGTH)?|THUMB(NAIL)?|PREVIEW|WCSDVARR|D2IMARR)([^A-Z]|$)";

cli_fits_codes cli_fits_codes_of(cli_type type)
{
    static const cli_fits_codes codes[] = {
        [CLI_F32] = {FLOAT_IMG, TFLOAT},   [CLI_F64] = {DOUBLE_IMG, TDOUBLE}, [CLI_U8] = {BYTE_IMG, TBYTE},
        [CLI_U16] = {USHORT_IMG, TUSHORT}, [CLI_U32] = {ULONG_IMG, TUINT},    [CLI_I8] = {SBYTE_IMG, TSBYTE},
        [CLI_I16] = {SHORT_IMG, TSHORT},   [CLI_I32] = {LONG_IMG, TINT},
    };
    return codes[type];
}

bool cli_fits_recognise(const void *bytes, size_t size)
{
    return size >= 9 && memcmp(bytes, "SIMPLE  =", 9) == 0;
}

pel_status cli_fits_fail(pel_error *err, pel_status status, const char *what, int fits_status)
{
    char cause[FLEN_STATUS];
    fits_get_errstatus(fits_status, cause);
    if (fits_status == MEMORY_ALLOCATION)
        return pel_fail(err, PEL_ERR_MEMORY, "the image does not fit in memory");
    return pel_fail(err, status, "%s: %s", what, cause);
}

cli_fits_axes cli_fits_axes_of(fitsfile *fits, int *status)
{
    cli_fits_axes axes = {0, {1, 1, 1, 1, 1, 1, 1}};
    int kind = ANY_HDU;
    if (!fits_get_hdu_type(fits, &kind, status) && kind == IMAGE_HDU)
        fits_get_img_param(fits, G_N_ELEMENTS(axes.sides), &(int){0}, &axes.count, axes.sides, status);
    return axes;
}

cli_fits_text cli_fits_text_of(fitsfile *fits, const char *key)
{
    cli_fits_text value;
    return fits_read_key_str(fits, key, value.text, NULL, &(int){0}) ? (cli_fits_text){""} : value;
}

double cli_fits_number_of(fitsfile *fits, const char *key, double otherwise)
{
    double value;
    return fits_read_key_dbl(fits, key, &value, NULL, &(int){0}) ? otherwise : value;
}

/* ---- Which units are science images ---- */

/* astropy and ESO say so in other keywords. */
static cli_fits_text kind_of(fitsfile *fits)
{
    const bool error = g_str_equal(cli_fits_text_of(fits, "HDUCLAS2").text, "ERROR");
    const cli_fits_text stated = cli_fits_text_of(fits, error ? "HDUCLAS3" : "UTYPE");
    return *stated.text ? stated : cli_fits_text_of(fits, "EXTNAME");
}

static cli_fits_unit survey(fitsfile *fits, const GRegex *companions, int *status)
{
    const cli_fits_axes axes = cli_fits_axes_of(fits, status);
    cli_fits_unit u = {.axes = axes,
                       .version = cli_fits_number_of(fits, "EXTVER", NAN),
                       .name = cli_fits_text_of(fits, "EXTNAME"),
                       .kind = kind_of(fits)};
    int code = 0;
    if (axes.count == 0 || axes.sides[0] == 0 || fits_get_img_equivtype(fits, &code, status))
        return u;
    g_autofree char *names = g_strjoin(" ", u.name.text, cli_fits_text_of(fits, "EXTTYPE").text,
                                       cli_fits_text_of(fits, "HDUCLAS2").text, NULL);
    u.whole_numbers = code > 0;
    u.rank = g_regex_match(companions, names, 0, NULL) ? CLI_COMPANION
             : axes.count == 1                         ? CLI_LINE
             : !g_ascii_strcasecmp(u.name.text, "SCI") ? CLI_NAMED_SCIENCE
                                                       : CLI_IMAGE_OF_ANY_NAME;
    return u;
}

/* The pages are the units of the highest rank. Whole numbers beside a first page of floats are flags. */
static void choose_pages(cli_fits_file *file, const cli_fits_unit *units)
{
    const cli_fits_unit *best = units;
    for (const cli_fits_unit *u = units; u < units + file->units; u++)
        best = u->rank > best->rank ? u : best;
    for (int number = 1; best->rank != CLI_NO_IMAGE && number <= file->units; number++) {
        const cli_fits_unit *u = &units[number - 1];
        if (u == best || (u->rank == best->rank && u->rank >= CLI_IMAGE_OF_ANY_NAME &&
                          (u->rank == CLI_NAMED_SCIENCE || best->whole_numbers || !u->whole_numbers)))
            g_array_append_val(file->pages, number);
        else if ((number > 1 || u->rank != CLI_NO_IMAGE) && file->companions->len < LONGEST_LIST)
            g_string_append_printf(file->companions, *u->name.text ? "%s%d (%s)" : "%s%d%s",
                                   file->companions->len ? ", " : "", number - 1, u->name.text);
    }
    if (file->companions->len >= LONGEST_LIST)
        g_string_append(file->companions, ", ...");
}

/* Whether the last unit's data are all there. A page's are checked as they are read, after its size has been.
 */
static bool ends_whole(const cli_fits_file *file, const char *path)
{
    LONGLONG end = 0;
    int status = 0;
    struct stat stored;
    fits_movabs_hdu(file->fits, file->units, NULL, &status);
    return g_array_index(file->pages, int, file->pages->len - 1) == file->units ||
           (!fits_get_hduaddrll(file->fits, NULL, NULL, &end, &status) && stat(path, &stored) == 0 &&
            end <= stored.st_size);
}

static pel_status list_pages(cli_fits_file *file, pel_error *err)
{
    g_autoptr(GRegex) companions = g_regex_new(companion_names, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    GArray *units = file->surveyed;
    int status = 0;
    do {
        const cli_fits_unit u = survey(file->fits, companions, &status);
        g_array_append_val(units, u);
        if (units->len > MOST_UNITS)
            return pel_fail(err, PEL_ERR_LIMIT, "has more than %d extensions", MOST_UNITS);
    } while (!fits_movrel_hdu(file->fits, 1, NULL, &status));
    /* Cameras leave bytes after the last unit.  */
    if (status != END_OF_FILE && status != UNKNOWN_REC && status != NO_XTENSION && status != READ_ERROR)
        return cli_fits_fail(err, PEL_ERR_FORMAT, damaged, status);
    file->units = (int)units->len;
    choose_pages(file, &g_array_index(units, cli_fits_unit, 0));
    return file->pages->len ? PEL_OK : pel_fail(err, PEL_ERR_FORMAT, "this FITS file holds no image");
}

pel_status cli_fits_open(cli_fits_file **file, const char *path, pel_error *err)
{
    fitsfile *fits;
    int status = 0;
    /* CFITSIO would drop a leading space and expand a leading tilde. */
    g_autofree char *name = g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
    if (fits_open_diskfile(&fits, name, READONLY, &status))
        return cli_fits_fail(err, PEL_ERR_FORMAT, damaged, status);
    *file = g_new(cli_fits_file, 1);
    **file = (cli_fits_file){fits, 0, g_array_new(FALSE, FALSE, sizeof(cli_fits_unit)),
                             g_array_new(FALSE, FALSE, sizeof(int)), g_string_new(NULL)};
    if (list_pages(*file, err))
        return err->status;
    return ends_whole(*file, path) ? PEL_OK : pel_fail(err, PEL_ERR_FORMAT, "%s", damaged);
}

void cli_fits_close(cli_fits_file *file)
{
    fits_close_file(file->fits, &(int){0});
    g_array_unref(file->surveyed);
    g_array_unref(file->pages);
    g_string_free(file->companions, TRUE);
    g_free(file);
}

bool cli_fits_has_companions(const cli_fits_file *file)
{
    return file->companions->len > 0;
}

/* ---- Reading a page ---- */

void cli_fits_read_values(cli_picture *picture, fitsfile *fits, int *status)
{
    const pel_image *image = &picture->image;
    const size_t width = image->width, channels = image->channels;
    g_autofree double *row = g_try_new(double, width);
    if (!row)
        *status = MEMORY_ALLOCATION;
    cli_fits_check_tiles(fits, status);
    /* Only where NaN is stored as a number: CFITSIO would also take infinities for blank, and flush tiny
     * values. */

    int stored = 0;
    fits_get_img_type(fits, &stored, status);
    double blank = stored > 0 || fits_is_compressed_image(fits, status) ? NAN : 0;
    for (size_t i = 0; i < channels * image->height && !*status; i++) {
        cli_fits_row at = cli_fits_row_at(i, width, image->height);
        if (fits_read_subset(fits, TDOUBLE, at.first, at.last, at.steps, &blank, row, &(int){0}, status))
            return;
        const size_t first = (image->height - 1 - i % image->height) * width * channels + i / image->height;
        cli_unpack(image->data + first, picture->exact ? picture->exact + first : NULL, channels, row, width,
                   CLI_F64, false);
    }
}

static bool names_a_mosaic(fitsfile *fits)
{
    return g_regex_match_simple("^ *[RGBCMY]{4}", cli_fits_text_of(fits, "BAYERPAT").text,
                                G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static void describe(cli_metadata *metadata, fitsfile *fits, int *status)
{
    int code = 0;
    fits_get_img_equivtype(fits, &code, status);
    metadata->type = CLI_F64;
    for (cli_type type = 0; type < CLI_BOOL; type++)
        if (cli_fits_codes_of(type).in_file == code)
            metadata->type = type;
    const double blank = cli_fits_number_of(fits, "BLANK", cli_fits_number_of(fits, "ZBLANK", NAN));
    if (code > 0 && !isnan(blank))
        metadata->no_data = (cli_no_data){true, blank * cli_fits_number_of(fits, "BSCALE", 1) +
                                                    cli_fits_number_of(fits, "BZERO", 0)};
}

pel_status cli_fits_decode(cli_picture *picture, cli_fits_file *file, cli_extent extent, pel_error *err)
{
    cli_metadata *metadata = &picture->metadata;
    int status = 0;
    fits_movabs_hdu(file->fits, 1, NULL, &status);
    const bool inherits_mosaic = names_a_mosaic(file->fits);
    fits_movabs_hdu(file->fits, g_array_index(file->pages, int, metadata->page), NULL, &status);
    const cli_fits_axes axes = cli_fits_axes_of(file->fits, &status);
    describe(metadata, file->fits, &status);
    if (status)
        return cli_fits_fail(err, PEL_ERR_FORMAT, damaged, status);
    for (size_t i = 0; i < G_N_ELEMENTS(axes.sides); i++)
        if (axes.count > (int)G_N_ELEMENTS(axes.sides) || axes.sides[i] < 1 || (i > 2 && axes.sides[i] > 1))
            return pel_fail(err, PEL_ERR_SHAPE, "the image is empty, or has more than three axes");

    metadata->fits = file;
    metadata->pages = file->pages->len;
    metadata->extensions = metadata->instrument = true;
    /* Programs that demosaic to three planes often leave the keyword. */
    metadata->bayer = axes.sides[2] != 3 && (inherits_mosaic || names_a_mosaic(file->fits));
    if (metadata->page == 0 && file->companions->len)
        cli_note(&metadata->notes, "these extensions are not science images, and are not restored: %s",
                 file->companions->str);
    picture->image = (pel_image){
        NULL, axes.sides[1], axes.sides[0], axes.sides[2], cli_types[metadata->type].depth, false};
    if (extent == CLI_HEADER)
        return PEL_OK;
    if (cli_picture_allocate(picture, extent, err))
        return err->status;
    cli_fits_read_values(picture, file->fits, &status);
    return status ? cli_fits_fail(err, PEL_ERR_FORMAT, damaged, status) : PEL_OK;
}
