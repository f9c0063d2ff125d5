#include "formats/fits_common.h"

#include <math.h>

/* A page on its way from one file to another. */
typedef struct copying {
    fitsfile *in, *out;   /* `in` is NULL if the page did not come from FITS. */
    cli_fits_axes before; /* The page's sides in the input. */
    const cli_raster *raster;
    const cli_move *move;
    int status;
} copying;

/* A crop is counted from the top, and FITS from the bottom. */
static cli_fits_move fits_move_of(const copying *c)
{
    const double zoom = cli_zoom(c->move), rows = (double)c->raster->height / zoom;
    return (cli_fits_move){
        {(double)c->move->crop.x, (double)c->before.sides[1] - (double)c->move->crop.y - rows}, zoom};
}

/* All but those that tell how the old values were stored. */
static void copy_cards(copying *c)
{
    int count = 0;
    fits_get_hdrspace(c->in, &count, NULL, &c->status);
    char card[FLEN_CARD];
    for (int i = 1; i <= count && !fits_read_record(c->in, i, card, &c->status); i++) {
        const int class = fits_get_keyclass(card);
        if (class == TYP_UNIT_KEY || class == TYP_HDUID_KEY || class > TYP_CKSUM_KEY)
            fits_write_record(c->out, card, &(int){0}); /* A malformed card is no great loss. */
    }
}

static void copy_moved_cards(copying *c)
{
    copy_cards(c);
    const cli_fits_move move = fits_move_of(c);
    if (cli_moves(c->move))
        cli_fits_move_coordinates(c->out, &move, &c->status);
}

/* ---- The units that are not pages ---- */

static LONGLONG nearest_input(const cli_fits_move *move, int axis, size_t index)
{
    return (LONGLONG)(move->cut[axis] + ((double)index + 0.5) / move->zoom);
}

/* Flags cannot be interpolated, so each pixel takes the stored value of the nearest. */
static void resample_values(copying *c, LONGLONG planes, int code)
{
    const cli_fits_move move = fits_move_of(c);
    const LONGLONG old_width = c->before.sides[0], width = (LONGLONG)c->raster->width,
                   height = (LONGLONG)c->raster->height;
    const int type = code == LONGLONG_IMG ? TLONGLONG : TDOUBLE; /* Either has eight bytes. */
    double blank = code < 0 && fits_is_compressed_image(c->in, &c->status) ? NAN : 0; /* 0: unchecked. */
    g_autofree uint64_t *old = g_try_new(uint64_t, old_width), *new = g_try_new(uint64_t, width);
    if (!old || !new)
        c->status = MEMORY_ALLOCATION;
    for (LONGLONG i = 0; i < planes * height && !c->status; i++) {
        const LONGLONG row = i / height * c->before.sides[1] + nearest_input(&move, 1, i % height);
        if (fits_read_img(c->in, type, 1 + row * old_width, old_width, &blank, old, &(int){0}, &c->status))
            return;
        for (LONGLONG x = 0; x < width; x++)
            new[x] = old[nearest_input(&move, 0, x)];
        fits_write_img(c->out, type, 1 + i * width, width, new, &c->status);
    }
}

/* An image that describes the page pixel by pixel follows it. */
static void move_companion(copying *c, cli_fits_axes axes)
{
    int code = 0;
    fits_get_img_type(c->in, &code, &c->status);
    axes.sides[0] = (long)c->raster->width;
    axes.sides[1] = (long)c->raster->height;
    fits_create_img(c->out, code, axes.count, axes.sides, &c->status);
    copy_moved_cards(c);
    char card[FLEN_CARD];
    for (const char *const *key = (const char *const[]){"BSCALE", "BZERO", "BLANK", NULL}; *key; key++)
        if (!fits_read_card(c->in, *key, card, &(int){0}))
            fits_write_record(c->out, card, &c->status);
    cli_fits_check_tiles(c->in, &c->status);
    fits_set_hdustruc(c->out, &c->status);
    fits_set_bscale(c->in, 1, 0, &c->status);
    fits_set_bscale(c->out, 1, 0, &c->status);
    resample_values(c, axes.sides[2], code);
}

/* Its values are offsets in pixels. */
static void move_lookup_table(copying *c, cli_fits_axes axes)
{
    const cli_fits_move move = fits_move_of(c);
    fits_create_img(c->out, FLOAT_IMG, axes.count, axes.sides, &c->status);
    copy_cards(c);
    cli_fits_move_lookup_table(c->out, &move, &c->status);
    cli_fits_check_tiles(c->in, &c->status);
    for (LONGLONG i = 1; i <= (LONGLONG)axes.sides[0] * axes.sides[1] && !c->status; i++) {
        double offset = 0;
        fits_read_img(c->in, TDOUBLE, i, 1, NULL, &offset, NULL, &c->status);
        fits_write_img(c->out, TDOUBLE, i, 1, &(double){offset * move.zoom}, &c->status);
    }
}

static void copy_units(copying *c, int first, int last)
{
    for (int number = first; number <= last && !fits_movabs_hdu(c->in, number, NULL, &c->status); number++) {

        const cli_fits_axes axes = cli_fits_axes_of(c->in, &c->status);
        const cli_fits_text name = cli_fits_text_of(c->in, "EXTNAME");
        const bool moves = cli_moves(c->move) && axes.count >= 2 && axes.count <= 3;
        if (moves && (g_str_equal(name.text, "WCSDVARR") || g_str_equal(name.text, "D2IMARR")) &&
            axes.count == 2)
            move_lookup_table(c, axes);
        else if (moves && axes.sides[0] == c->before.sides[0] && axes.sides[1] == c->before.sides[1])
            move_companion(c, axes);
        else
            fits_copy_hdu(c->in, c->out, 0, &c->status);
        if (number == 1 && axes.count == 0 && cli_moves(c->move)) { /* Extensions inherit from this header. */
            const cli_fits_move move = fits_move_of(c);
            cli_fits_move_coordinates(c->out, &move, &c->status);
            fits_delete_key(c->out, "CHECKSUM", &(int){0});
        }
    }
}

/* ---- The page ---- */

static void write_values(copying *c)
{
    const cli_raster *raster = c->raster;
    const size_t width = raster->width, height = raster->height, size = cli_types[raster->type].size;
    const size_t pixel_size = raster->channels * size;
    g_autofree char *row = g_try_malloc(width * size);
    if (!row)
        c->status = MEMORY_ALLOCATION;
    for (size_t i = 0; i < raster->channels * height && !c->status; i++) {
        const char *in =
            (char *)raster->bytes + (height - 1 - i % height) * width * pixel_size + i / height * size;
        for (size_t x = 0; x < width; x++)
            memcpy(row + x * size, in + x * pixel_size, size);
        cli_fits_row at = cli_fits_row_at(i, width, height);
        fits_write_subset(c->out, cli_fits_codes_of(raster->type).in_memory, at.first, at.last, row,
                          &c->status);
    }
}

static void write_page(copying *c, const char *record, bool compress)
{
    const cli_raster *raster = c->raster;
    const bool whole_numbers = cli_types[raster->type].kind != 'f';
    if (compress) {
        fits_set_compression_type(c->out, whole_numbers ? RICE_1 : GZIP_2, &c->status);
        if (!whole_numbers)
            fits_set_quantize_level(c->out, 0, &c->status); /* Floats keep every bit. */
    }
    /* Axes of length 1 stay, since the header may give them coordinates. */
    cli_fits_axes axes = {MAX(c->before.count, raster->channels > 1 ? 3 : 2),
                          {(long)raster->width, (long)raster->height, (long)raster->channels, 1, 1, 1, 1}};
    fits_create_img(c->out, cli_fits_codes_of(raster->type).in_file, axes.count, axes.sides, &c->status);
    if (c->in && *cli_fits_text_of(c->in, "EXTNAME").text &&
        !g_str_equal(cli_fits_text_of(c->in, "EXTNAME").text, "COMPRESSED_IMAGE"))
        fits_delete_key(c->out, "EXTNAME", &(int){0}); /* Compression has given it one. */
    if (whole_numbers && raster->no_data.declared)
        fits_write_key_lng(c->out, "BLANK",
                           llrint(raster->no_data.value - cli_fits_number_of(c->out, "BZERO", 0)), NULL,
                           &c->status);
    if (c->in)
        copy_moved_cards(c);
    if (record)
        fits_write_history(c->out, record, &c->status);
    write_values(c);
    fits_set_compression_type(c->out, 0, &c->status);
}

static void write_units(copying *c, const cli_metadata *origin, const char *record, bool compress)
{
    const cli_fits_file *source = origin->fits;
    if (!source) {
        write_page(c, record, compress);
        return;
    }
    const int *numbers = &g_array_index(source->pages, int, 0), own = numbers[origin->page];
    const bool last = origin->page + 1 == origin->pages;
    c->in = source->fits;
    fits_movabs_hdu(c->in, own, NULL, &c->status);
    c->before = cli_fits_axes_of(c->in, &c->status);
    if (origin->page == 0)
        copy_units(c, 1, own - 1);
    fits_movabs_hdu(c->in, own, NULL, &c->status);
    write_page(c, record, compress);
    copy_units(c, own + 1, last ? source->units : numbers[origin->page + 1] - 1);
}

pel_status cli_fits_encode(GBytes **bytes, const cli_raster *raster, const cli_metadata *origin,
                           const char *record, bool compress, pel_error *err)
{
    copying c = {.raster = raster, .move = &origin->move};
    void *memory = NULL;
    size_t capacity = 0;
    /* g_realloc does not return if it fails. CFITSIO would miss a failure as it closes, and give a short
     * file. */
    if (fits_create_memfile(&c.out, &memory, &capacity, raster->size, g_realloc, &c.status))
        return cli_fits_fail(err, PEL_ERR_FILE, "cannot be encoded", c.status);

    LONGLONG start = 0, end = 0;
    if (origin->page > 0) { /* An empty first unit, which is left out, makes the rest extensions. */
        fits_create_img(c.out, BYTE_IMG, 0, NULL, &c.status);
        fits_get_hduaddrll(c.out, NULL, NULL, &start, &c.status);
    }
    write_units(&c, origin, record, compress);
    fits_flush_file(c.out, &c.status);
    fits_get_hduaddrll(c.out, NULL, NULL, &end, &c.status);
    if (fits_close_file(c.out, &c.status)) {
        g_free(memory);
        return cli_fits_fail(err, PEL_ERR_FILE, "cannot be encoded", c.status);
    }
    *bytes = g_bytes_new_with_free_func((char *)memory + start, end - start, g_free, memory);
    return PEL_OK;
}
