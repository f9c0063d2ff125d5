#include "job/field.h"

#include "base/memory.h"
#include "job/kernel.h"
#include "operators/turn.h"

/* Below this cover the input takes over from the result, whose noise is gone too. So little blur is unseen.
 */
static const double SPARED_BELOW = 0.25;

void pel_job_check_field(pel_job *job)
{
    const pel_problem *p = job->problem;
    const pel_grid grid = p->blur_grid;
    if ((grid.columns || grid.rows) &&
        (!grid.columns || !grid.rows || pel_max(grid.columns, grid.rows) > PEL_MAX_GRID_SIDE))
        pel_run_blame(&job->run, "blur-grid", PEL_ERR_ARGUMENT,
                      "blur-grid must have from 1 to %d columns and rows", PEL_MAX_GRID_SIDE);
    if (grid.columns && p->blur.kind != PEL_BLUR_KERNEL && p->blur.kind != PEL_BLUR_TURN)
        pel_run_blame(&job->run, "blur-grid", PEL_ERR_ARGUMENT,
                      "blur-grid describes a mosaic of kernels, so the blur must be given as one");
    if (p->only.data && p->blur.kind == PEL_BLUR_NONE)
        pel_run_blame(&job->run, "only", PEL_ERR_ARGUMENT, "only says where a blur acts, so it needs a blur");
}

/* ---- A grid. ---- */

static pel_image tile_of(pel_run *run, const pel_image *mosaic, pel_grid grid, size_t index)
{
    pel_image tile = *mosaic;
    tile.height /= grid.rows;
    tile.width /= grid.columns;
    const size_t length = tile.width * tile.channels;
    tile.data = pel_run_alloc(run, tile.height * length, sizeof(float));
    for (size_t y = 0; y < tile.height && tile.data; y++) {
        const size_t row = index / grid.columns * tile.height + y;
        memcpy(tile.data + y * length, mosaic->data + (row * grid.columns + index % grid.columns) * length,
               length * sizeof(float));
    }
    return tile;
}

/* Each tile is cleaned as a single kernel is. The first one's notes speak for all. */
static pel_vec clean_tiles(pel_job *job)
{
    const pel_image *mosaic = &job->problem->blur.kernel;
    const pel_grid grid = job->problem->blur_grid;
    if (mosaic->width % grid.columns || mosaic->height % grid.rows)
        pel_run_blame(&job->run, "blur", PEL_ERR_SHAPE,
                      "a mosaic of %zux%zu pixels does not divide into %zux%zu equal kernels", mosaic->width,
                      mosaic->height, grid.columns, grid.rows);
    pel_shape all = {grid.columns * grid.rows, 1, 1, 1};
    pel_vec *tiles = pel_run_alloc(&job->run, all.n, sizeof *tiles);
    for (size_t k = 0, noted = 0; k < all.n && pel_run_poll(&job->run); k++) {
        const pel_image tile = mosaic->data ? tile_of(&job->run, mosaic, grid, k) : *mosaic;
        tiles[k] = pel_clean_kernel(job, &tile, job->input->channels - job->input->alpha);
        noted = k == 0 ? strlen(job->result->notes) : noted;
        job->result->notes[noted] = '\0';
        const pel_shape own = tiles[k].shape;
        all = (pel_shape){all.n, pel_max(all.c, own.c), pel_max(all.h, own.h), pel_max(all.w, own.w)};
    }
    const pel_vec kernels = pel_vec_host(&job->run, all);
    for (size_t i = 0; i < all.n * all.c && pel_run_ok(&job->run); i++) {
        const pel_vec own = tiles[i / all.c];
        pel_vec_window(pel_vec_plane(kernels, i), pel_vec_plane(own, i % own.shape.c),
                       -(ptrdiff_t)(all.h - own.shape.h) / 2, -(ptrdiff_t)(all.w - own.shape.w) / 2,
                       PEL_EDGE_ZERO);
    }
    return kernels;
}

/* The one whose spread is nearest to the mean stands for all, where only a rough idea of the blur is needed.
 */
static pel_vec typical_kernel(pel_vec kernels)
{
    double mean = 0, least = INFINITY;
    size_t best = 0;
    for (size_t k = 0; k < kernels.shape.n; k++)
        mean += pel_kernel_spread(pel_vec_item(kernels, k)) / (double)kernels.shape.n;
    for (size_t k = 0; k < kernels.shape.n; k++) {
        const double off = fabs(pel_kernel_spread(pel_vec_item(kernels, k)) - mean);
        best = off < least ? k : best;
        least = fmin(off, least);
    }
    return pel_vec_item(kernels, best);
}

void pel_job_use_grid(pel_job *job, pel_blur_field field)
{
    if (!pel_run_ok(&job->run))
        return;
    job->plan.field = field.kernels.shape.n > 1 ? field : (pel_blur_field){0};
    job->plan.kernel = typical_kernel(field.kernels);
    job->problem->blur_grid = (pel_grid){field.columns.count, field.rows.count};
    const pel_mark mark = pel_run_mark(&job->run);
    pel_image_free(&job->result->kernel);
    pel_job_export_floats(job, &job->result->kernel, pel_field_mosaic(&field));
    pel_run_release(&job->run, mark);
}

/* A grid lies over the whole input, whatever part of it the job is about. */
static void take_grid(pel_job *job, size_t scale)
{
    const pel_grid grid = job->problem->blur_grid;
    const pel_rect part = pel_job_frame(job);
    const double h = (double)(scale * job->input->height), w = (double)(scale * job->input->width);
    const pel_blur_field whole =
        job->problem->blur.kind == PEL_BLUR_TURN
            ? pel_random_turn(&job->run, job->run.seed, grid.rows, grid.columns, h, w)
            : pel_field_of_grid(clean_tiles(job), grid.rows, grid.columns, h, w);
    pel_job_use_grid(job, pel_field_part(&whole, pel_rect_scaled(part, scale)));
    if (job->problem->blur.kind == PEL_BLUR_TURN)
        pel_note(job, "blur: drawn as a grid of %zux%zu kernels", whole.columns.count, whole.rows.count);
}

void pel_job_take_kernels(pel_job *job, size_t scale)
{
    if (!pel_run_ok(&job->run))
        return;
    if (job->problem->blur_grid.columns || job->problem->blur.kind == PEL_BLUR_TURN)
        take_grid(job, scale);
    else
        pel_job_take_kernel(job);
}

/* ---- A mask. ---- */

void pel_job_confine_blur(pel_job *job, pel_vec cover)
{
    pel_blur_field *field = &job->plan.field;
    if (!cover.data || !job->plan.kernel.data)
        return;
    if (!pel_field_varies(field))
        *field = pel_field_of_grid(job->plan.kernel, 1, 1, (double)cover.shape.h, (double)cover.shape.w);
    if (field->cover.data)
        pel_vec_multiply(field->cover, field->cover, cover);
    else
        field->cover = cover;
}

/* The brightest of the colours. But a layer that is partly clear marks by its opacity. */
static pel_vec read_marks(pel_run *run, const pel_image *mask)
{
    const pel_vec marks = pel_vec_host(run, (pel_shape){1, 1, mask->height, mask->width});
    const size_t pixels = marks.data ? pel_vec_size(marks) : 0, last = mask->channels - 1;
    bool layer = false;
    for (size_t i = 0; i < pixels && mask->alpha; i++)
        layer |= mask->data[i * mask->channels + last] != mask->data[last];
    float highest = 0;
    for (size_t i = 0; i < pixels; i++) {
        const float *pixel = mask->data + i * mask->channels;
        marks.data[i] = 0;
        for (size_t c = layer ? last : 0; c < (layer ? mask->channels : mask->channels - mask->alpha); c++)
            marks.data[i] = fmaxf(marks.data[i], pixel[c]);
        highest = fmaxf(highest, marks.data[i]);
    }
    /* Masks of 0 and 1 come in every depth, and those of 0 and 255 too. */
    const double white = highest <= 1 ? 1 : highest <= 255 ? 255 : fmax(highest, pel_depth_top(mask->depth));
    PEL_MAP(marks, QUOTIENT, .a = marks, .b = marks, .p = 0, .q = white);
    return marks;
}

/* The mask has the input's pixels, or the scene's. */
static void check_only(pel_job *job, size_t scale)
{
    const pel_image *only = &job->problem->only, *input = job->input;
    const size_t fineness = only->width == input->width ? 1 : scale;
    if (only->width != fineness * input->width || only->height != fineness * input->height ||
        only->channels <= only->alpha || only->slices > 1)
        pel_run_blame(&job->run, "only", PEL_ERR_SHAPE, "the mask is %zux%zu but the image is %zux%zu",
                      only->width, only->height, input->width, input->height);
    const pel_shape all = {1, only->channels, only->height, only->width};
    if (!isfinite(pel_vec_norm(pel_vec_wrap(&job->run, only->data, all))))
        pel_run_blame(&job->run, "only", PEL_ERR_ARGUMENT, "the mask has values that are NaN or infinite");
}

pel_vec pel_job_read_only(pel_job *job, size_t scale)
{
    const pel_image *only = &job->problem->only;
    if (!only->data || !pel_run_ok(&job->run))
        return (pel_vec){0};
    check_only(job, scale);
    const pel_rect part = pel_job_frame(job);
    const pel_vec cover = pel_vec_host(&job->run, (pel_shape){1, 1, scale * part.height, scale * part.width});
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec marks = read_marks(&job->run, only);
    const size_t step = only->width == job->input->width ? scale : 1;
    for (size_t y = 0; y < cover.shape.h && pel_run_ok(&job->run); y++)
        for (size_t x = 0; x < cover.shape.w; x++)
            cover.data[y * cover.shape.w + x] =
                marks.data[(scale * part.y + y) / step * only->width + (scale * part.x + x) / step];
    pel_run_release(&job->run, mark);

    const double share = pel_vec_mean(cover);
    if (share == 0)
        pel_note(job, "warning: only: the mask is black here, so the blur acts nowhere");
    else
        pel_note(job, "only: the blur acts on %.3g%% of the picture", 100 * share);
    return share < 1 ? cover : (pel_vec){0};
}

/* ---- The result. ---- */

void pel_job_export_blur_map(pel_job *job)
{
    if (!pel_field_varies(&job->plan.field))
        return;
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_shape frame = pel_plan_frame(&job->plan);
    const pel_vec radii = pel_vec_host(&job->run, (pel_shape){1, 1, frame.h, frame.w});
    pel_field_radii(radii, &job->plan.field);
    pel_job_export_floats(job, &job->result->blur_map, radii);
    pel_run_release(&job->run, mark);
}

/* An enlargement is wanted everywhere. */
bool pel_job_spares_a_part(const pel_job *job)
{
    return job->plan.field.cover.data && job->plan.scale == 1;
}

void pel_job_spare(pel_job *job, pel_vec frame, pel_vec input)
{
    const pel_plan *plan = &job->plan;
    const pel_vec spared = pel_vec_like(plan->field.cover);
    PEL_MAP(spared, AFFINE, .a = plan->field.cover, .p = -1 / SPARED_BELOW, .q = 1);
    PEL_MAP(spared, CLAMP, .a = spared, .p = 0, .q = 1);
    if (plan->known.data) /* Holes are filled wherever they lie. */
        pel_vec_multiply(spared, spared, plan->known);
    const bool on_host = frame.backend == input.backend;
    PEL_MAP(frame, MIX, .a = frame, .b = on_host ? input : pel_vec_on_device(input),
            .c = on_host ? spared : pel_vec_on_device(spared));
}
