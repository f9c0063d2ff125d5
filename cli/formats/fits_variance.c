/* The noise of a science image, from the images that observatories and astropy store beside it. */
#include "formats/fits_common.h"

#include <math.h>

/* The variance is a plane's values to this power. In order of preference. */
static const struct {
    const char *names;
    double power;
    bool relative; /* A weight may be an exposure time. */
} noise_planes[] = {
    {"(^|[^A-Z])(VAR|VARIANCE|VarianceUncertainty|MSE)( |$)", 1},
    {"(^|[^A-Z])(IVAR|INVVAR|InverseVariance|INVMSE)( |$)", -1},
    {"(^|[^A-Z])(ERR|ERROR|SIGMA|UNCERT|StdDevUncertainty|RMSE)( |$)", 2},
    {"(^|[^A-Z])(WHT|WGT|WEIGHTS?)( |$)", -1, .relative = true},
};

static const char flag_names[] = "(^|[^A-Z])(DQ|MASK|QUALITY|FLAGS?)( |$)";

static const cli_fits_unit *unit_at(const cli_fits_file *file, int number)
{
    return &g_array_index(file->surveyed, cli_fits_unit, number - 1);
}

/* It has the page's size, and shares its version or else lies between it and the next page. */
static bool describes(const cli_fits_file *file, int number, size_t page)
{
    const int *pages = &g_array_index(file->pages, int, page);
    const cli_fits_unit *own = unit_at(file, pages[0]), *other = unit_at(file, number);
    const bool follows = number > pages[0] && (page + 1 == file->pages->len || number < pages[1]);
    return other != own &&
           (isnan(own->version) || isnan(other->version) ? follows : own->version == other->version) &&
           other->axes.count > 0 && memcmp(own->axes.sides, other->axes.sides, sizeof own->axes.sides) == 0;
}

/* Moves to the first image that describes the page and is of one of the kinds. */
static bool find(cli_fits_file *file, const cli_picture *page, const char *kinds, int *status)
{
    for (int number = 1; number <= file->units; number++)
        if (describes(file, number, page->metadata.page) &&
            g_regex_match_simple(kinds, unit_at(file, number)->kind.text, G_REGEX_RAW | G_REGEX_CASELESS, 0))
            return !fits_movabs_hdu(file->fits, number, NULL, status);
    return false;
}

static bool read_plane(cli_picture *plane, cli_fits_file *file, const cli_picture *page, int *status)
{
    *plane = (cli_picture){.image = {NULL, page->image.height, page->image.width, page->image.channels}};
    if (cli_picture_allocate(plane, CLI_VALUES, &(pel_error){0}))
        *status = MEMORY_ALLOCATION;
    else
        cli_fits_read_values(plane, file->fits, status);
    return !*status;
}

/* Of Webb's flags only the lowest bit means a bad value. */
static size_t apply_flags(pel_image *variance, cli_fits_file *file, const cli_picture *page, int *status)
{
    fits_movabs_hdu(file->fits, 1, NULL, status);
    const bool lowest_bit = g_str_equal(cli_fits_text_of(file->fits, "TELESCOP").text, "JWST");
    const size_t count = variance->height * variance->width * variance->channels;
    cli_picture flags = {0};
    size_t flagged = 0;
    if (find(file, page, flag_names, status) && read_plane(&flags, file, page, status))
        for (size_t i = 0; i < count; i++)
            flagged +=
                (flags.image.data[i] = lowest_bit ? fmodf(flags.image.data[i], 2) : flags.image.data[i]) != 0;
    if (2 * flagged > count) /* Then they mark the good values, or tell something else. */
        flagged = 0;
    for (size_t i = 0; flagged && i < count; i++)
        if (flags.image.data[i] != 0)
            variance->data[i] = NAN;
    cli_picture_free(&flags);
    return flagged;
}

/* Raw frames carry planes that are yet to be filled. */
static bool is_mostly_positive(const pel_image *image)
{
    const size_t count = image->height * image->width * image->channels;
    size_t positive = 0, stated = 0;
    for (size_t i = 0; i < count; i++) {
        positive += image->data[i] > 0;
        stated += image->data[i] != 0 && !isnan(image->data[i]);
    }
    return positive > 0 && 2 * positive > stated;
}

pel_status cli_fits_read_variance(pel_image *variance, bool *relative, cli_picture *page, pel_error *err)
{
    cli_fits_file *file = page->metadata.fits;
    cli_picture plane = {0};
    int status = 0;
    size_t kind = 0;
    while (kind < G_N_ELEMENTS(noise_planes) && !find(file, page, noise_planes[kind].names, &status))
        kind++;
    if (kind < G_N_ELEMENTS(noise_planes) && read_plane(&plane, file, page, &status) &&
        is_mostly_positive(&plane.image)) {
        const cli_fits_text name = cli_fits_text_of(file->fits, "EXTNAME");
        pel_image *values = &plane.image;
        for (size_t i = 0; i < values->height * values->width * values->channels; i++)
            values->data[i] =
                values->data[i] > 0 ? (float)pow(values->data[i], noise_planes[kind].power) : NAN;
        const size_t flagged = apply_flags(values, file, page, &status);
        cli_note(&page->metadata.notes,
                 flagged ? "took the noise from %s, and %zu flagged values as missing"
                         : "took the noise from %s%.0zu",
                 name.text, flagged);
        *relative = noise_planes[kind].relative;
        *variance = *values;
        values->data = NULL;
    }
    cli_picture_free(&plane);
    return status ? cli_fits_fail(err, PEL_ERR_FORMAT, "is damaged or cut short", status) : PEL_OK;
}
