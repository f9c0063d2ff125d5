/* A PSF for each cell of a grid, from the stars that lie in it. */
#include "base/memory.h"
#include "operators/field.h"
#include "pellucid/psf.h"

/* A star is cut out with its surroundings, so a cell is read with a rim of so many pixels. One that has no
 * good star looks further, up to its neighbours' far sides. */
enum { RIM = 24, TRIES = 3 };

typedef struct span {
    size_t first, length;
} span;

static span span_of(size_t index, size_t count, size_t side, size_t attempt)
{
    const size_t rim = RIM + attempt * side / count / (TRIES - 1);
    const size_t first = index * side / count, end = pel_min((index + 1) * side / count + rim, side);
    return (span){first - pel_min(first, rim), end - first + pel_min(first, rim)};
}

static pel_image part_of(pel_run *run, const pel_image *picture, span rows, span columns)
{
    pel_image part = *picture;
    part.height = rows.length;
    part.width = columns.length;
    const size_t length = part.width * part.channels;
    part.data = pel_run_alloc(run, part.height * length, sizeof(float));
    for (size_t y = 0; y < part.height && part.data; y++)
        memcpy(part.data + y * length,
               picture->data + ((rows.first + y) * picture->width + columns.first) * part.channels,
               length * sizeof(float));
    return part;
}

static void add_report(pel_psf_report *all, const pel_psf_report *one)
{
    all->used += one->used;
    all->saturated += one->saturated;
    all->crowded += one->crowded;
    all->misshapen += one->misshapen;
    all->cut_off += one->cut_off;
    all->width = fmax(all->width, one->width);
}

/* In the run's scratch memory. */
static pel_vec measure_cell(pel_run *run, pel_psf_report *reports, const pel_image *picture, size_t side,
                            pel_grid grid, size_t cell)
{
    const size_t row = cell / grid.columns, column = cell % grid.columns;
    pel_psf_report own[PEL_MAX_CHANNELS];
    pel_image psf = {0};
    pel_error err = {PEL_ERR_ARGUMENT};
    for (size_t attempt = 0; attempt < TRIES && !psf.data && err.status == PEL_ERR_ARGUMENT; attempt++) {
        const pel_mark mark = pel_run_mark(run);
        const pel_image part = part_of(run, picture, span_of(row, grid.rows, picture->height, attempt),
                                       span_of(column, grid.columns, picture->width, attempt));
        pel_measure_psf(&psf, own, &part, side, &err);
        pel_run_release(run, mark);
    }
    if (!psf.data && !strcmp(err.subject ? err.subject : "", "image") && err.status == PEL_ERR_ARGUMENT)
        pel_run_blame(run, "image", err.status, "around column %zu and row %zu of the grid, %.400s",
                      column + 1, row + 1, err.message);
    else if (!psf.data)
        pel_run_blame(run, err.subject, err.status, "%s", err.message);
    const pel_vec kernel = pel_vec_host(run, (pel_shape){1, psf.channels, psf.height, psf.width});
    pel_vec_from_pixels(kernel, psf.data, psf.channels);
    for (size_t c = 0; c < psf.channels && reports; c++)
        add_report(&reports[c], &own[c]);
    pel_image_free(&psf);
    return kernel;
}

static pel_vec measure_cells(pel_run *run, pel_psf_report *reports, const pel_image *picture, size_t side,
                             pel_grid grid)
{
    pel_shape all = {grid.columns * grid.rows, picture->channels - picture->alpha, 1, 1};
    pel_vec *cells = pel_run_alloc(run, all.n, sizeof *cells);
    if (reports)
        memset(reports, 0, all.c * sizeof *reports);
    for (size_t k = 0; k < all.n && pel_run_ok(run); k++) {
        cells[k] = measure_cell(run, reports, picture, side, grid, k);
        all.h = all.w = pel_max(all.w, cells[k].shape.w);
    }
    const pel_vec kernels = pel_vec_host(run, all);
    for (size_t k = 0; k < all.n && pel_run_ok(run); k++) {
        const ptrdiff_t border = (ptrdiff_t)(all.w - cells[k].shape.w) / 2;
        pel_vec_window(pel_vec_item(kernels, k), cells[k], -border, -border, PEL_EDGE_ZERO);
    }
    return kernels;
}

pel_status pel_measure_psf_grid(pel_image *mosaic, pel_psf_report *reports, const pel_image *picture,
                                size_t side, pel_grid grid, pel_error *err)
{
    *mosaic = (pel_image){0};
    if (pel_max(grid.columns, grid.rows) > PEL_MAX_GRID_SIDE || !grid.columns != !grid.rows)
        return pel_blame(err, "blur-grid", PEL_ERR_ARGUMENT,
                         "blur-grid must have from 1 to %d columns and rows", PEL_MAX_GRID_SIDE);
    const bool flat = picture->data && picture->slices <= 1 && picture->channels > picture->alpha;
    if (grid.columns * grid.rows <= 1 || (!flat && picture->slices <= 1) || pel_image_check(picture, NULL))
        return pel_measure_psf(mosaic, reports, picture, side, err); /* It also says what is wrong. */
    if (!flat)
        return pel_blame(err, "blur-grid", PEL_ERR_UNSUPPORTED, "a volume cannot have a grid of kernels");
    pel_run run = pel_run_begin(1);
    const pel_blur_field field =
        pel_field_of_grid(measure_cells(&run, reports, picture, side, grid), grid.rows, grid.columns, 1, 1);
    const pel_vec planes = pel_field_mosaic(&field);
    pel_image out = {NULL, planes.shape.h, planes.shape.w, planes.shape.c, PEL_DEPTH_FLOAT};
    if (pel_run_ok(&run) && pel_image_allocate(&out, &run.error) == PEL_OK) {
        pel_vec_to_pixels(out.data, out.channels, planes);
        *mosaic = out;
    }
    return pel_run_end(&run, err);
}
