/* A posterior mean shrinks a faint star, and rings around a bright one. So the scene is split into points,
 * whose flux and place are fitted by maximum likelihood, and the rest, which the prior restores. */
#include "estimate/points/points.h"

#include "base/filter.h"
#include "base/quantile.h"
#include "estimate/clipping.h"
#include "likelihood/fill.h"
#include "operators/operators.h"
#include "samplers/methods.h"

/* A wider kernel does not fit in a stamp, and a smaller frame has no background to compare with. */
static const double MOST_WIDTH = 6.5;
enum { LEAST_SIDE = 16, PIXELS_PER_POINT = 12 };

/* A kernel that was averaged from the stars themselves misses them by about a third. */
static const double UNLIKE_FROM = 0.6;

/* Astronomers call a field confused when it has a source for every so many areas of the blur. */
static const double CONFUSED_BELOW = 30;

/* Resampling alone does not take more than this from the finest noise. */
static const double LEAST_TRUE_SHARE = 0.1;

/* Taking a point out leaves nothing darker than this many deviations of the noise. */
static const float DEEPEST = 2.5F;

static double width_of(pel_vec kernel)
{
    return 1 / (2 * sqrt(M_PI) * pel_vec_norm(kernel)); /* A Gaussian has sum(k^2) = 1 / (4 pi width^2). */
}

static void load_plane(pel_field *f, const pel_plan *plan, size_t channel)
{
    const pel_mark mark = pel_run_mark(plan->y.run);
    const pel_vec y = pel_vec_clone(pel_vec_plane(plan->y, channel)), trust = pel_vec_like(y);
    if (plan->known.data)
        pel_fill_holes(y, plan->known);
    f->clipped_at = pel_clipping_level(y);
    pel_field_widen(f->values, y, f, PEL_EDGE_SYMMETRIC);

    pel_vec_scale(trust, -1, y);
    PEL_MAP(trust, ABOVE, .a = trust, .p = -f->clipped_at);
    if (plan->known.data)
        pel_vec_multiply(trust, trust, plan->known);
    for (int twice = 0; twice < 2 && plan->weights.data; twice++)
        pel_vec_multiply(trust, trust, pel_vec_plane(plan->weights, channel % plan->weights.shape.c));
    pel_field_widen(f->trust, trust, f, PEL_EDGE_ZERO);
    pel_run_release(plan->y.run, mark);
}

static pel_field field_of(const pel_plan *plan, size_t channel, pel_vec kernel, pel_variance_line noise)
{
    const pel_shape frame = pel_vec_plane(plan->y, 0).shape;
    pel_field f = {
        .margin = pel_max(PEL_MOST_RADIUS + 2, pel_max(kernel.shape.h, kernel.shape.w) / 4 + PEL_POINT_REACH),
        .frame = frame,
        .noise = noise,
        .core = pel_kernel_core(kernel),
        .width = width_of(kernel),
        .capacity = frame.h * frame.w / PIXELS_PER_POINT};
    f.radius = (size_t)(2.5 * f.width + 1.5);
    f.values = pel_vec_resized(kernel, pel_fft_good_size(frame.h + 2 * f.margin),
                               pel_fft_good_size(frame.w + 2 * f.margin));
    f.trust = pel_vec_like(f.values);
    f.model = pel_vec_like(f.values);
    f.blur = pel_convolution(kernel.run, f.values.shape, kernel, PEL_BOUNDARY_PERIODIC);
    f.points = pel_run_alloc(kernel.run, f.capacity, sizeof *f.points);
    load_plane(&f, plan, channel);
    return f;
}

/* ---- Taking the points out. ---- */

/* The mean of `rest` nearby, with these weights. Where they are all small, a wider mean takes over. */
static void find_background(pel_vec out, pel_vec rest, pel_vec weights, size_t radius)
{
    const double wide_share = 0.02;
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec total = pel_vec_like(out), wide = pel_vec_like(out);
    pel_vec_multiply(out, rest, weights);
    pel_vec_copy(total, weights);
    const pel_vec sums[] = {out, total};
    for (size_t i = 0; i < PEL_COUNT(sums); i++) {
        pel_vec_box_mean(wide, sums[i], 4 * radius);
        pel_vec_box_mean(sums[i], sums[i], radius);
        pel_vec_combine(sums[i], 1, sums[i], wide_share, wide);
    }
    PEL_MAP(out, QUOTIENT, .a = out, .b = total, .p = 1, .q = 1e-20);
    pel_run_release(out.run, mark);
}

/* The share of a point's light by which the fit misses, where that light is far above the noise. */
static float kernel_error(const pel_field *f, pel_vec rest, pel_vec background)
{
    enum { MOST = 1 << 12 };
    const float far_above = 30;
    float shares[MOST];
    size_t count = 0;
    for (size_t i = 0; i < pel_vec_size(rest) && count < MOST && pel_run_ok(rest.run); i++) {
        const float light = f->model.data[i], variance = pel_variance_at(&f->noise, f->values.data[i]);
        if (f->trust.data[i] > 0 && light > 0 && light * light > far_above * far_above * variance)
            shares[count++] = fabsf(rest.data[i] - background.data[i]) / light;
    }
    return count ? fmaxf(pel_quantile(shares, count, 0.9), PEL_KERNEL_ERROR) : PEL_KERNEL_ERROR;
}

/* The background's share of the variance. Under a point, the rest is that of the point's photons and of the
 * kernel's error. In a crowd, that error only counts as it rises above the faint stars, which are to stay. */
static void find_shares(pel_vec shares, const pel_field *f, pel_vec background, float error)
{
    error /= (float)fmax(f->crowding, 1);
    for (size_t i = 0; i < pel_vec_size(shares) && pel_run_ok(shares.run); i++) {
        const float light = fmaxf(f->model.data[i], 0), own = pel_variance_at(&f->noise, background.data[i]);
        const bool hidden =
            f->values.data[i] >= f->clipped_at && light > f->clipped_at - background.data[i] - light;
        shares.data[i] = hidden ? 0
                                : own / (pel_variance_at(&f->noise, background.data[i] + light) +
                                         error * light * error * light);
    }
}

/* Scales what is left under the points until it is as noisy as the background, so that the prior sees even
 * noise and no scars. `removed` gets what that takes away. Returns the kernel's error. */
static float even_out(pel_vec rest, pel_vec removed, pel_field *f)
{
    const pel_mark mark = pel_run_mark(rest.run);
    const pel_vec shares = pel_vec_like(rest), background = pel_vec_like(rest);
    pel_vec_fill(background, f->noise.dark);
    float error = PEL_KERNEL_ERROR;
    for (int pass = 0; pass < 2; pass++) {
        find_shares(shares, f, background, error);
        pel_vec_multiply(shares, shares, f->trust);
        find_background(background, rest, shares, f->radius);
        error = kernel_error(f, rest, background);
    }
    find_shares(shares, f, background, error);
    for (size_t i = 0; i < pel_vec_size(rest) && pel_run_ok(rest.run); i++) {
        const float ground = background.data[i],
                    deepest = DEEPEST * sqrtf(pel_variance_at(&f->noise, ground));
        const float evened = fmaxf(ground + sqrtf(shares.data[i]) * (rest.data[i] - ground),
                                   fminf(ground - deepest, f->values.data[i]));
        removed.data[i] = f->trust.data[i] > 0 ? rest.data[i] - evened : 0;
        rest.data[i] = evened;
    }
    pel_run_release(rest.run, mark);
    return error;
}

/* Each point takes its share of the light that was removed around it, so none is lost, even if the kernel is
 * inexact. */
static void return_light(pel_field *f, pel_vec removed)
{
    const pel_mark mark = pel_run_mark(removed.run);
    const pel_vec gains = pel_vec_like(removed);
    for (size_t i = 0; i < pel_vec_size(removed) && pel_run_ok(removed.run); i++)
        removed.data[i] =
            f->model.data[i] > fabsf(removed.data[i]) / 2 ? removed.data[i] / f->model.data[i] : 0;
    pel_linop_adjoint(f->blur, gains, removed);
    for (pel_point *p = f->points; p < f->points + f->count && pel_run_ok(removed.run); p++) {
        const double change = p->value[PEL_FLUX] * fmaxf(gains.data[p->row * gains.shape.w + p->column], -1);
        p->value[PEL_FLUX] += change;
        p->error[PEL_FLUX] = hypot(p->error[PEL_FLUX], change);
    }
    pel_run_release(removed.run, mark);
}

/* Where stars are so dense that they blend, they pass for coarse noise. What differs between neighbouring
 * pixels is then the better measure. Returns that, as a share of the noise that was assumed, up to 1. */
static double true_share_of_noise(const pel_field *f, pel_vec rest)
{
    const double beams = (double)(f->frame.h * f->frame.w) / (4 * M_PI * f->width * f->width);
    if ((double)f->count * CONFUSED_BELOW < beams || f->noise.slope > 0)
        return 1;
    const pel_mark mark = pel_run_mark(rest.run);
    const pel_vec detail = pel_vec_like(rest), framed = pel_vec_shaped(rest, f->frame);
    pel_vec_filter(detail, rest, pel_vec_taps(rest, (const float[]){1, -2, 1}, 3), 1); /* Its norm is 6. */
    pel_field_narrow(framed, detail, f);
    pel_vec_multiply(framed, framed, framed);
    const double median = pel_run_ok(rest.run) ? pel_quantile(framed.data, pel_vec_size(framed), 0.5) : 0;
    pel_run_release(rest.run, mark);
    return fmin(fmax(sqrt(median / f->noise.least) / (6 * 0.6745), LEAST_TRUE_SHARE), 1);
}

/* The kernel is as wrong for the stars that are left as for those that were fitted, and that acts as noise. A
 * stated level is taken at its word. */
static void allow_for_crowd(pel_job *job, const pel_field *f, pel_vec rest, double kernel_error)
{
    pel_plan *plan = &job->plan;
    if (kernel_error > UNLIKE_FROM)
        pel_note(job, "the kernel is unlike the picture's own stars; 'pellucid psf' measures one from them");
    if (plan->starry || !isnan(job->options->problem.noise)) /* The first channel with stars decides. */
        return;
    const double share = job->problem->variance.data ? 1 : true_share_of_noise(f, rest);
    plan->misfit = log(hypot(1, kernel_error * f->crowding / share));
    plan->sigma *= share * exp(plan->misfit);
    plan->noise = share < 1 ? (pel_noise_model){0} : plan->noise;
}

static void take_out(pel_job *job, size_t channel, pel_field *f)
{
    pel_plan *plan = &job->plan;
    const pel_vec rest = pel_vec_like(f->values), removed = pel_vec_like(rest);
    pel_vec_combine(rest, 1, f->values, -1, f->model);
    const double error = even_out(rest, removed, f);
    if (f->starry)
        allow_for_crowd(job, f, rest, error);
    plan->starry |= f->count >= PEL_FEW_POINTS;
    return_light(f, removed);
    const pel_vec y = pel_vec_plane(plan->y, channel);
    pel_field_narrow(y, rest, f);
    if (plan->known.data)
        pel_vec_multiply(y, y, plan->known);

    const pel_vec light = rest, variance = removed;
    pel_vec_fill(light, 0);
    pel_vec_fill(variance, 0);
    for (size_t i = 0; i < f->count && pel_run_ok(y.run); i++)
        pel_point_draw(light, variance, &f->points[i]);
    PEL_MAP(variance, ROOT, .a = variance);
    pel_field_narrow(pel_vec_plane(plan->points, channel), light, f);
    pel_field_narrow(pel_vec_plane(plan->points_error, channel), variance, f);
}

bool pel_is_measurement(const pel_job *job)
{
    const bool counts = job->plan.kind == PEL_LIKELIHOOD_PHOTON || job->input->depth == PEL_DEPTH_16 ||
                        job->range_from_values;
    return job->problem->file.measurement || (job->plan.y.shape.c != 3 && counts);
}

/* A photograph's values are not in proportion to light, and the prior knows its glints. */
bool pel_deblurs_measurement(const pel_job *job)
{
    const pel_plan *plan = &job->plan;
    return pel_is_measurement(job) && pel_is_fast(&job->options->sampling) && plan->kernel.data &&
           plan->scale == 1 && plan->light != PEL_LIGHT_LINEAR && plan->kind != PEL_LIKELIHOOD_CLIPPED &&
           pel_run_ok(&job->run);
}

void pel_separate_points(pel_job *job, pel_variance_line noise)
{
    pel_plan *plan = &job->plan;
    if (!pel_deblurs_measurement(job) || pel_field_varies(&plan->field) ||
        pel_min(plan->y.shape.h, plan->y.shape.w) < LEAST_SIDE)
        return;
    const pel_mark start = pel_run_mark(&job->run);
    plan->points = pel_vec_like(plan->y);
    plan->points_error = pel_vec_like(plan->y);
    pel_vec_fill(plan->points, 0);
    pel_vec_fill(plan->points_error, 0);
    size_t count = 0;
    const pel_mark mark = pel_run_mark(&job->run);
    for (size_t c = 0; c < plan->y.shape.c; c++) {
        const pel_vec kernel = pel_vec_plane(plan->kernel, c % plan->kernel.shape.c);
        if (width_of(kernel) > MOST_WIDTH)
            continue;
        pel_field field = field_of(plan, c, kernel, noise);
        pel_search_points(&field);
        if (field.count)
            take_out(job, c, &field);
        count += field.count;
        pel_run_release(&job->run, mark);
    }
    if (count) {
        pel_note(job, "%zu point sources were fitted separately", count);
    } else {
        pel_run_release(&job->run, start);
        plan->points = plan->points_error = (pel_vec){0};
    }
    pel_run_trim(&job->run);
}
