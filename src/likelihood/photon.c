#include "likelihood/photon.h"

#include "base/filter.h"
#include "base/memory.h"

#include "base/quantile.h"
#include "operators/operators.h"

/* Added to every count, so that the root of a count of 0 still has noise like any other (Anscombe 1948). */
static const double ANSCOMBE = 0.375;

/* The prior learned from photographs, which have texture where a cell has none. Overstating the noise by this
 * factor keeps it from finding any. */
static const double CAUTION = 1.3;

bool pel_photons_stated(const pel_problem *problem)
{
    return !isnan(problem->photons.gain) || !isnan(problem->photons.offset) ||
           !isnan(problem->photons.read_noise);
}

/* The variance is gain (value - offset) + read_noise^2. A picture shows only the slope of that line and where
 * it meets zero, so with neither offset nor read noise given, one of them is taken to be 0. */
static void complete_settings(pel_job *job, const pel_noise *noise)
{
    pel_photons *p = &job->problem->photons;
    const double half = (job->problem->white - job->problem->black) / 2, middle = job->problem->black + half;
    const bool complete = !isnan(p->gain + p->offset + p->read_noise);
    if (isnan(p->gain) && noise->slope == 0)
        pel_run_blame(&job->run, "gain", PEL_ERR_ARGUMENT,
                      "the picture's noise does not show its gain; please state that too");
    p->gain = isnan(p->gain) ? noise->slope * half : p->gain;

    /* The line of that slope through the darkest parts. A picture too small or too riddled to show them is
     * taken to have no offset. */
    double silent = middle + half * noise->dark_value - half * half * noise->dark_variance / p->gain;
    if (isnan(silent))
        silent = !isnan(p->offset)      ? p->offset
                 : isnan(p->read_noise) ? 0
                                        : -p->read_noise * p->read_noise / p->gain;
    if (isnan(p->offset))
        p->offset = isnan(p->read_noise) ? fmax(silent, 0) : silent + p->read_noise * p->read_noise / p->gain;
    if (isnan(p->read_noise))
        p->read_noise = sqrt(fmax(p->offset - silent, 0) * p->gain);
    if (!complete)
        pel_note(job, "noise: of photons, with gain %.3g, offset %.4g and read noise %.3g", p->gain,
                 p->offset, p->read_noise);
}

typedef struct hot_job {
    pel_vec padded, counts;
    size_t *found; /* In each row. */
} hot_job;

/* No optics can light one pixel without its neighbours. */
static void repair_row(void *context, size_t row, __attribute__((unused)) size_t worker)
{
    const hot_job *job = context;
    const size_t h = job->counts.shape.h, w = job->counts.shape.w;
    const float *above = job->padded.data + (row / h * (h + 2) + row % h) * (w + 2), *level = above + w + 2,
                *below = level + w + 2;
    for (size_t x = 0; x < w; x++) {
        float around[] = {above[x],     above[x + 1], above[x + 2], level[x],
                          level[x + 2], below[x],     below[x + 1], below[x + 2]};
        if (level[x + 1] < 1.3F * fminf(around[1], around[6]) + 8)
            continue;
        /* The second brightest, since two hot pixels may touch. */
        const float bright = fmaxf(pel_quantile(around, PEL_COUNT(around), 6. / 7), 1);
        if (sqrtf(level[x + 1]) > 1.2F * sqrtf(bright) + 2.2F) {
            job->counts.data[row * w + x] = pel_quantile(around, PEL_COUNT(around), 0.5);
            job->found[row]++;
        }
    }
}

static void repair_hot_pixels(pel_job *job, pel_vec counts)
{
    const pel_mark mark = pel_run_mark(&job->run);
    const size_t rows = counts.shape.c * counts.shape.h;
    hot_job hot = {pel_vec_resized(counts, counts.shape.h + 2, counts.shape.w + 2), counts,
                   pel_run_alloc(&job->run, rows, sizeof(size_t))};
    pel_vec_window(hot.padded, counts, -1, -1, PEL_EDGE_MIRROR);
    size_t found = 0;
    pel_run_parallel(&job->run, rows, 64, repair_row, &hot);
    for (size_t row = 0; row < rows && hot.found; row++)
        found += hot.found[row];
    if (found)
        pel_note(job, "noise: repaired %zu hot pixels", found);
    pel_run_release(&job->run, mark);
}

static double smoothed_peak(pel_vec counts)
{
    const pel_mark mark = pel_run_mark(counts.run);
    const pel_vec smooth = pel_vec_like(counts);
    pel_vec_box_mean(smooth, counts, 1);
    float peak = 1;
    for (size_t i = 0; i < pel_vec_size(smooth) && pel_run_ok(counts.run); i++)
        peak = smooth.data[i] > peak ? smooth.data[i] : peak;
    pel_run_release(counts.run, mark);
    return peak;
}

/* How many times the measured peak is to be white, so that the sharpened picture stays in the prior's range.
 * If blurring once more leaves the share d of the peak, a Gaussian spot was d / (2 d - 1) times as high
 * before the first blur. The square of that also allows for brighter spots that were narrower. */
static double headroom(pel_job *job, pel_vec counts, double peak)
{
    const double most = 30;
    if (!job->kernel.data || job->known.data)
        return 1;
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec blurred = pel_vec_like(counts);
    pel_convolve(blurred, counts, job->kernel, PEL_BOUNDARY_MIRROR);
    const double d = smoothed_peak(blurred) / peak;
    pel_run_release(&job->run, mark);
    return d > 0.5 ? fmin(pow(d / (2 * d - 1), 2), most) : most;
}

pel_counts pel_count_photons(pel_job *job, const pel_noise *noise)
{
    complete_settings(job, noise);
    const pel_problem *p = job->problem;
    const double half = (p->white - p->black) / 2, photon = p->photons.gain / half;
    const double dark = ANSCOMBE + pow(p->photons.read_noise / p->photons.gain, 2);
    const double zero = (p->photons.offset - p->black) / half - 1 - dark * photon;

    const pel_vec counts = job->image;
    PEL_MAP(counts, RESCALE, .a = counts, .p = zero, .q = 1 / photon);
    if (!job->known.data)
        repair_hot_pixels(job, counts);
    const double peak = smoothed_peak(counts), top = peak * headroom(job, counts, peak);
    PEL_MAP(job->image, COUNT_TO_ROOT, .a = counts, .p = 1 / top);
    if (job->known.data)
        pel_vec_multiply(job->image, job->image, job->known);
    return (pel_counts){
        zero, top * photon, dark / top, .sigma = CAUTION / sqrt(top), .flux = 1, .pointed = top > 5 * peak};
}

void pel_counts_encode(pel_vec x, pel_vec values, const pel_counts *c)
{
    PEL_MAP(x, AFFINE, .a = values, .p = 1, .q = -c->zero - c->span * c->dark * (1 - c->flux));
    PEL_MAP(x, COUNT_TO_ROOT, .a = x, .p = 1 / (c->span * c->flux));
}

void pel_counts_decode(pel_vec out, pel_vec x, const pel_counts *c)
{
    PEL_MAP(out, ROOT_TO_COUNT, .a = x, .p = c->dark);
    PEL_MAP(out, AFFINE, .a = out, .p = c->span * c->flux, .q = c->zero + c->span * c->dark * (1 - c->flux));
}

/* predicted = optics U(x) */
static void predict(pel_vec predicted, const pel_linop *optics, pel_vec x, const pel_counts *counts)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec scene = pel_vec_like(x);
    PEL_MAP(scene, ROOT_TO_COUNT, .a = x, .p = counts->dark);
    pel_linop_forward(optics, predicted, scene);
    PEL_MAP(predicted, CLAMP, .a = predicted, .p = counts->dark,
            .q = INFINITY); /* Bicubic taps can go below. */
    pel_run_release(x.run, mark);
}

void pel_counts_residual(pel_vec out, const pel_linop *optics, pel_vec y, pel_vec x, const pel_counts *counts)
{
    predict(out, optics, x, counts);
    PEL_MAP(out, COUNT_MISFIT, .a = y, .b = out);
}

/* The mean of U - dark over the known values. It uses up `counts`. */
static double mean_light(pel_vec counts, double dark, pel_vec known)
{
    PEL_MAP(counts, AFFINE, .a = counts, .p = 1, .q = -dark);
    if (known.data)
        pel_vec_multiply(counts, counts, known);
    return pel_vec_mean(counts);
}

void pel_counts_balance(pel_counts *counts, const pel_linop *optics, pel_vec y, pel_vec x, pel_vec known)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec values = pel_vec_like(y);
    PEL_MAP(values, ROOT_TO_COUNT, .a = y, .p = -INFINITY);
    const double measured = mean_light(values, counts->dark, known);
    predict(values, optics, x, counts);
    const double predicted = mean_light(values, counts->dark, known);
    counts->flux = measured > 0 && predicted > 0 ? measured / predicted : 1;
    pel_run_release(x.run, mark);
}

/* diag(after) optics diag(before), with before = sqrt(U) and after = known / sqrt(optics U). Where the scene
 * is smooth the two cancel, so the modes of the optics still precondition it. */
typedef struct derivative {
    pel_linop base;
    const pel_linop *optics;
    pel_vec before, after, known;
} derivative;

/* out = last * apply(optics, first * in) */
static void apply_between(pel_vec out, pel_vec last, pel_linop_fn *apply, const pel_linop *optics,
                          pel_vec first, pel_vec in)
{
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec weighted = pel_vec_shaped(out, in.shape);
    pel_vec_multiply(weighted, in, first);
    apply(optics, out, weighted);
    pel_vec_multiply(out, out, last);
    pel_run_release(out.run, mark);
}

static void derivative_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    const derivative *op = (const derivative *)a;
    apply_between(y, op->after, pel_linop_forward, op->optics, op->before, x);
}

static void derivative_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    const derivative *op = (const derivative *)a;
    apply_between(x, op->before, pel_linop_adjoint, op->optics, op->after, y);
}

static void derivative_analyse(const pel_linop *a, pel_vec m, pel_vec x)
{
    pel_linop_analyse(((const derivative *)a)->optics, m, x);
}

static void derivative_synthesise(const pel_linop *a, pel_vec x, pel_vec m)
{
    pel_linop_synthesise(((const derivative *)a)->optics, x, m);
}

const pel_linop *pel_counts_operator(pel_run *run, const pel_linop *optics, pel_vec known)
{
    static const pel_linop_ops plain = {.forward = derivative_forward, .adjoint = derivative_adjoint};
    static const pel_linop_ops modal = {.forward = derivative_forward,
                                        .adjoint = derivative_adjoint,
                                        .analyse = derivative_analyse,
                                        .synthesise = derivative_synthesise};
    derivative *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    *op = (derivative){{&plain, optics->domain, optics->range, .modes = optics->domain},
                       optics,
                       pel_vec_new(run, optics->domain),
                       pel_vec_new(run, optics->range),
                       known};
    if (optics->complete)
        op->base = (pel_linop){&modal, optics->domain, optics->range, optics->modes, .gain = optics->gain};
    pel_vec_fill(op->before, 1);
    pel_vec_fill(op->after, 1);
    if (known.data)
        pel_vec_multiply(op->after, op->after, known);
    return pel_run_ok(run) ? &op->base : NULL;
}

void pel_counts_linearise(pel_solver *solver, pel_vec y, pel_vec x, const pel_counts *counts)
{
    const derivative *op = (const derivative *)solver->a;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec at = pel_vec_like(x), residual = pel_vec_like(solver->y);
    PEL_MAP(at, CLAMP, .a = x, .p = 2 * sqrt(counts->dark) - 1, .q = INFINITY);

    PEL_MAP(op->before, AFFINE, .a = pel_vec_item(at, 0), .p = 0.5, .q = 0.5);
    predict(op->after, op->optics, pel_vec_item(at, 0), counts);
    PEL_MAP(residual, COUNT_MISFIT, .a = y, .b = op->after);
    PEL_MAP(op->after, INVERSE_ROOT, .a = op->after);

    /* y' = (the derivative) x + residual */
    if (op->known.data) {
        pel_vec_multiply(op->after, op->after, op->known);
        pel_vec_multiply(residual, residual, op->known);
    }
    pel_linop_forward(&op->base, solver->y, at);
    pel_vec_combine(solver->y, 1, solver->y, 1, residual);
    pel_run_release(x.run, mark);
}
