/* The frame is cut into tiles that stay in the cache. Each is transformed once with its surroundings, and
 * back once for every kernel that has weight in it. The tiles of a grid lie between its kernels, so however
 * many those are, a pixel pays for four. */
#include "operators/varying.h"

#include "base/memory.h"
#include "operators/operators.h"

/* The side of a tile's transform: at least this, if the cells allow, and this many times the kernel's. */
enum { USUAL_SIDE = 256, SIDE_IN_KERNELS = 4 };

/* One kernel's part in one tile. Its weights have the transform's size, and are 0 outside the tile. */
typedef struct term {
    size_t kernel;
    pel_vec weights;
} term;

typedef struct tile {
    size_t top, left, h, w, count;
    term *terms;
} tile;

typedef struct varying {
    pel_linop base;
    pel_vec transfers; /* An item for each kernel. */
    pel_vec sharp;     /* 1 - cover. No data: 0. */
    tile *tiles;
    size_t count;
    size_t h, w;                /* Of a transform, */
    ptrdiff_t reach_y, reach_x; /* in which a tile starts here. */
    ptrdiff_t top, left;        /* Of the frame in the domain. */
    pel_edge edge;
} varying;

/* ---- Applying it. ---- */

static pel_vec new_patch(const varying *op, pel_vec like)
{
    return pel_vec_resized(like, op->h, op->w);
}

static pel_vec new_spectrum(pel_vec patch)
{
    return pel_vec_shaped(patch, pel_spectrum_shape(patch.shape));
}

static void forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    const varying *op = (const varying *)a;
    const pel_mark mark = pel_run_mark(y.run);
    const pel_vec patch = new_patch(op, y), sum = pel_vec_like(patch);
    const pel_vec spectrum = new_spectrum(patch), product = pel_vec_like(spectrum);
    if (op->sharp.data) {
        pel_vec_window(y, x, op->top, op->left, PEL_EDGE_ZERO);
        pel_vec_multiply(y, y, op->sharp);
    } else {
        pel_vec_fill(y, 0);
    }
    for (const tile *t = op->tiles; t < op->tiles + op->count && pel_run_poll(y.run); t++) {
        const ptrdiff_t top = (ptrdiff_t)t->top - op->reach_y, left = (ptrdiff_t)t->left - op->reach_x;
        pel_vec_window(patch, x, op->top + top, op->left + left, op->edge);
        pel_vec_fft(spectrum, patch);
        for (const term *k = t->terms; k < t->terms + t->count; k++) {
            pel_vec_complex_multiply(product, spectrum, pel_vec_item(op->transfers, k->kernel), false);
            pel_vec_ifft(patch, product);
            if (k == t->terms)
                pel_vec_multiply(sum, patch, k->weights);
            else
                PEL_MAP(sum, ADD_PRODUCT, .a = sum, .b = patch, .c = k->weights);
        }
        pel_vec_fold(y, sum, top, left, PEL_EDGE_ZERO);
    }
    pel_run_release(y.run, mark);
}

static void adjoint_of_sharp(const varying *op, pel_vec x, pel_vec y)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec kept = pel_vec_shaped(x, y.shape);
    pel_vec_multiply(kept, y, op->sharp);
    pel_vec_window(x, kept, -op->top, -op->left, PEL_EDGE_ZERO);
    pel_run_release(x.run, mark);
}

static void adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    const varying *op = (const varying *)a;
    if (op->sharp.data)
        adjoint_of_sharp(op, x, y);
    else
        pel_vec_fill(x, 0);
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec patch = new_patch(op, x), weighted = pel_vec_like(patch);
    const pel_vec sum = new_spectrum(patch), other = pel_vec_like(sum);
    for (const tile *t = op->tiles; t < op->tiles + op->count && pel_run_poll(x.run); t++) {
        const ptrdiff_t top = (ptrdiff_t)t->top - op->reach_y, left = (ptrdiff_t)t->left - op->reach_x;
        pel_vec_window(patch, y, top, left, PEL_EDGE_ZERO);
        for (const term *k = t->terms; k < t->terms + t->count; k++) {
            const pel_vec spectrum = k == t->terms ? sum : other;
            pel_vec_multiply(weighted, patch, k->weights);
            pel_vec_fft(spectrum, weighted);
            pel_vec_complex_multiply(spectrum, spectrum, pel_vec_item(op->transfers, k->kernel), true);
            if (k > t->terms)
                pel_vec_combine(sum, 1, sum, 1, other);
        }
        pel_vec_ifft(patch, sum);
        pel_vec_fold(x, patch, op->top + top, op->left + left, op->edge);
    }
    pel_run_release(x.run, mark);
}

/* ---- Cutting the frame. ---- */

typedef struct axis {
    pel_cells cells;
    size_t length, kernel;
    size_t longest; /* Of a tile. */
} axis;

static axis axis_of(const pel_blur_field *field, pel_cells cells, size_t length, size_t kernel)
{
    cells.count = field->level.data ? 1 : cells.count;
    const double stretch = cells.count > 1 ? fmin(ceil(cells.side), (double)length) : (double)length;
    const double most = (double)(pel_max(USUAL_SIDE, SIDE_IN_KERNELS * kernel) - kernel + 1);
    return (axis){cells, length, kernel, (size_t)ceil(stretch / ceil(stretch / most))};
}

static size_t transform_side(axis a)
{
    return pel_fft_good_size(a.longest + a.kernel - 1);
}

/* A tile ends before the next kernel's centre. */
static size_t end_of_tile(axis a, size_t first)
{
    const double next = fmax(floor(((double)first + 0.5 - a.cells.start) / a.cells.side + 0.5), 0);
    const double centre = ceil(a.cells.start + (next + 0.5) * a.cells.side - 0.5);
    const size_t end = pel_min(first + a.longest, a.length);
    if (a.cells.count == 1 || next >= (double)a.cells.count)
        return end;
    return pel_min(end, (size_t)fmax(centre, (double)first + 1));
}

static size_t count_tiles(axis a)
{
    size_t count = 0;
    for (size_t first = 0; first < a.length; first = end_of_tile(a, first))
        count++;
    return count;
}

/* Rounding leaves a kernel this much weight just past its neighbour's centre. */
static const float NO_WEIGHT = 1e-6F;

/* `slots` has room for each kernel's weights, and is left empty as it was found. */
static void weigh_tile(tile *t, const varying *op, const pel_blur_field *field, pel_vec *slots)
{
    pel_run *run = op->transfers.run;
    for (size_t y = 0; y < t->h; y++) {
        for (size_t x = 0; x < t->w; x++) {
            const pel_mix mix = pel_field_mix(field, t->top + y, t->left + x);
            for (size_t i = 0; i < PEL_MIXED; i++) {
                if (mix.weight[i] < NO_WEIGHT)
                    continue;
                pel_vec *weights = &slots[mix.kernel[i]];
                if (!weights->data) {
                    *weights = pel_vec_host(run, (pel_shape){1, 1, op->h, op->w});
                    if (!weights->data)
                        return;
                    pel_vec_fill(*weights, 0);
                    t->count++;
                }
                weights->data[(y + (size_t)op->reach_y) * op->w + x + (size_t)op->reach_x] += mix.weight[i];
            }
        }
    }
    t->terms = t->count ? pel_run_alloc(run, t->count, sizeof *t->terms) : NULL;
    for (size_t k = 0, i = 0; i < t->count && t->terms; k++) {
        if (slots[k].data)
            t->terms[i++] = (term){k, pel_vec_on_device(slots[k])};
        slots[k] = (pel_vec){0};
    }
}

/* Those without any blur are left out. */
static void cut_tiles(varying *op, const pel_blur_field *field, axis rows, axis columns)
{
    pel_run *run = op->transfers.run;
    op->tiles = pel_run_alloc(run, count_tiles(rows) * count_tiles(columns), sizeof *op->tiles);
    pel_vec *slots = pel_run_alloc(run, field->kernels.shape.n, sizeof *slots);
    for (size_t top = 0; top < rows.length; top = end_of_tile(rows, top)) {
        for (size_t left = 0; left < columns.length && pel_run_poll(run); left = end_of_tile(columns, left)) {
            tile *t = &op->tiles[op->count];
            *t = (tile){top, left, end_of_tile(rows, top) - top, end_of_tile(columns, left) - left};
            weigh_tile(t, op, field, slots);
            op->count += t->count > 0;
        }
    }
}

/* ---- Building it. ---- */

static pel_vec transfers_of(pel_run *run, pel_vec kernels, size_t h, size_t w)
{
    const pel_vec transfers =
        pel_vec_new(run, pel_spectrum_shape((pel_shape){kernels.shape.n, kernels.shape.c, h, w}));
    const pel_mark mark = pel_run_mark(run);
    kernels.run = run;
    for (size_t k = 0; k < kernels.shape.n && pel_run_poll(run); k++) {
        pel_vec_copy(pel_vec_item(transfers, k), pel_transfer_function(pel_vec_item(kernels, k), h, w));
        pel_run_release(run, mark);
    }
    return transfers;
}

/* All but the preconditioner. */
static varying *build(pel_run *run, pel_shape frame, const pel_blur_field *field, pel_boundary boundary)
{
    static const pel_linop_ops ops = {.forward = forward, .adjoint = adjoint};
    varying *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    const pel_shape kernel = field->kernels.shape;
    const axis rows = axis_of(field, field->rows, frame.h, kernel.h),
               columns = axis_of(field, field->columns, frame.w, kernel.w);
    *op = (varying){{&ops, frame, frame, frame, .planewise = kernel.c == 1},
                    .h = transform_side(rows),
                    .w = transform_side(columns),
                    .reach_y = (ptrdiff_t)pel_blur_margin(kernel.h),
                    .reach_x = (ptrdiff_t)pel_blur_margin(kernel.w),
                    .edge = boundary == PEL_BOUNDARY_PERIODIC ? PEL_EDGE_PERIODIC : PEL_EDGE_MIRROR};
    if (boundary == PEL_BOUNDARY_UNKNOWN) {
        op->base.domain.h = op->base.modes.h = pel_blur_scene_side(frame.h, kernel.h);
        op->base.domain.w = op->base.modes.w = pel_blur_scene_side(frame.w, kernel.w);
        op->top = op->reach_y;
        op->left = op->reach_x;
        op->edge = PEL_EDGE_ZERO;
    }
    op->transfers = transfers_of(run, field->kernels, op->h, op->w);
    if (field->cover.data) {
        op->sharp = pel_vec_new(run, field->cover.shape);
        pel_vec_copy(op->sharp, field->cover);
        PEL_MAP(op->sharp, AFFINE, .a = op->sharp, .p = -1, .q = 1);
    }
    cut_tiles(op, field, rows, columns);
    return pel_run_ok(run) ? op : NULL;
}

const pel_linop *pel_varying_blur(pel_run *run, pel_shape frame, const pel_blur_field *field,
                                  pel_boundary boundary)
{
    varying *op = build(run, frame, field, boundary);
    if (op)
        op->base.local =
            pel_local_gain_of(run, field, op->base.domain, frame, (size_t)op->top, (size_t)op->left);
    return op && pel_run_ok(run) ? &op->base : NULL;
}

void pel_vary(pel_vec out, pel_vec in, const pel_blur_field *field, pel_boundary boundary)
{
    pel_run *run = out.run;
    const pel_mark mark = pel_run_mark(run);
    const pel_backend *usual = run->backend;
    run->backend = &pel_cpu_backend;
    const varying *op = build(run, pel_vec_item(in, 0).shape, field,
                              boundary == PEL_BOUNDARY_PERIODIC ? boundary : PEL_BOUNDARY_MIRROR);
    if (op)
        forward(&op->base, out, out.data == in.data ? pel_vec_clone(in) : in);
    run->backend = usual;
    pel_run_release(run, mark);
}

double pel_varying_floats(const pel_blur_field *field, pel_shape frame)
{
    const pel_shape kernel = field->kernels.shape;
    const axis rows = axis_of(field, field->rows, frame.h, kernel.h),
               columns = axis_of(field, field->columns, frame.w, kernel.w);
    const size_t terms = count_tiles(rows) * count_tiles(columns) * pel_min(kernel.n, PEL_MIXED);
    return (double)(terms + kernel.n * kernel.c) * (double)(transform_side(rows) * transform_side(columns));
}
