#include "uncertainty/bounds_features.h"

#include "base/cpu.h"
#include "base/filter.h"
#include "base/memory.h"

/* About the size of the detail that restorations lose. */
static const double TAU = 0.1;

/* Added to a magnitude before its logarithm is taken: far below the step of an 8-bit file. */
static const float FLOOR = 2e-4F;

/* Draws of their own make the probes independent of how many the sampler took. */
static const uint64_t VISIBILITY_DRAW = 1ULL << 41, NUDGE_DRAW = VISIBILITY_DRAW + 1;

static double nudge_size(const pel_posterior *p)
{
    return TAU * exp(p->log_contrast);
}

static void random_signs(pel_vec out, double size, uint64_t draw)
{
    const uint64_t next = out.run->draws;
    out.run->draws = draw;
    pel_vec_noise(out, 1);
    out.run->draws = next;
    PEL_MAP(out, SIGN, .a = out, .p = size);
}

/* Splits noise into octaves, and sees how much of each gets through A. A ratio to the noise does not depend
 * on the operator's units. */
pel_visibility pel_measure_visibility(const pel_posterior *p)
{
    pel_run *run = p->run;
    const pel_likelihood *l = p->likelihood;
    const pel_mark mark = pel_run_mark(run);
    pel_shape shape = l->a->domain;
    shape.c = l->a->planewise ? 1 : shape.c;
    const pel_vec rest = pel_vec_new(run, shape), octave = pel_vec_like(rest);
    const pel_vec seen = pel_linop_vec(l->a, l->a->range, octave);
    const double framed = (double)(l->frame.h * l->frame.w) / (double)(shape.h * shape.w);
    const double snr = pow(fmin(nudge_size(p) / l->plan.sigma, 200), 2);

    pel_visibility visibility;
    random_signs(rest, 1, VISIBILITY_DRAW);
    for (size_t k = 0; k < PEL_OCTAVES; k++) {
        pel_vec_copy(octave, rest);
        if (k + 1 < PEL_OCTAVES) {
            pel_vec_box_mean(rest, octave, (size_t)1 << k);
            pel_vec_combine(octave, 1, octave, -1, rest);
        }
        pel_linop_forward(l->a, seen, octave);
        const double gain = pel_vec_dot(seen, seen) / (framed * pel_vec_dot(octave, octave) + 1e-20);
        visibility.octaves[k] = (float)log(snr * gain + 1e-2);
    }
    pel_run_release(run, mark);
    return visibility;
}

static void solve_from(pel_solver *solver, pel_vec z, double tau)
{
    pel_solver_suggest(solver, z);
    pel_solve(solver, z, z, tau * tau);
}

pel_probes pel_probe(pel_posterior *p, pel_vec x)
{

    const double tau = nudge_size(p);
    const pel_probes probes = {x, pel_vec_clone(x), pel_vec_like(x), pel_vec_like(x), pel_vec_like(x)};
    solve_from(&p->solver, probes.misfit, tau);
    random_signs(probes.nudge, tau, NUDGE_DRAW);
    pel_vec_combine(probes.blind, 1, x, 1, probes.nudge);
    solve_from(&p->solver, probes.blind, tau);
    pel_vec_combine(probes.misfit, 1, probes.misfit, -1, x);

    /* This call's result is no estimate, so nobody is to observe it. */
    pel_posterior unobserved = {p->run, p->prior, .observe = NULL};
    pel_vec_combine(probes.blind, 1, probes.blind, -1, probes.misfit);
    pel_denoise(&unobserved, probes.unresolved, probes.blind,
                fmin(fmax(tau, p->prior->tau_min), p->prior->tau_max));
    p->calls++;
    p->planned_calls++;
    pel_vec_combine(probes.blind, 1, probes.blind, -1, x);
    pel_vec_combine(probes.unresolved, 1, probes.unresolved, -1, x);
    return probes;
}

enum { FINE, MEDIUM, COARSE, SMOOTH_MISFIT, MISFIT, BLIND, SEEN, UNRESOLVED };

/* indicators[which] += share |a - b|, or share |a| where b has no data. The first few are also summed with
 * their signs, in the planes after the last. */
static void add_indicator(pel_vec indicators, size_t which, double share, pel_vec a, pel_vec b)
{
    const pel_vec indicator = pel_vec_plane(indicators, which);
    PEL_MAP(indicator, ADD_DISTANCE, .a = indicator, .b = a, .c = b.data ? b : a, .p = share,
            .q = b.data != NULL);
    if (which < PEL_LEANINGS) {
        const pel_vec leaning = pel_vec_plane(indicators, PEL_INDICATORS + which);
        pel_vec_combine3(leaning, 1, leaning, share, a, b.data ? -share : 0, b.data ? b : a);
    }
}

static pel_vec framed(pel_vec out, const pel_likelihood *l, pel_vec v, size_t channel)
{
    pel_vec_window(out, pel_vec_plane(v, channel), (ptrdiff_t)l->top, (ptrdiff_t)l->left, PEL_EDGE_ZERO);
    return out;
}

/* Adds one channel's share to every indicator, and copies its values to `plane`. */
static void add_channel(pel_vec indicators, pel_vec plane, const pel_likelihood *l, const pel_probes *probes,
                        size_t channel, double share)
{
    const pel_mark mark = pel_run_mark(indicators.run);
    const pel_vec a = pel_vec_like(pel_vec_plane(indicators, 0)), b = pel_vec_like(a), none = {0};
    pel_vec_copy(plane, framed(a, l, probes->x, channel));
    pel_vec_filter(b, a, pel_vec_taps(a, (const float[]){0.25F, 0.5F, 0.25F}, 3), 1);
    add_indicator(indicators, FINE, share, a, b);
    pel_vec_box_mean(a, b, 2);
    add_indicator(indicators, MEDIUM, share, a, b);
    pel_vec_box_mean(b, a, 4);
    add_indicator(indicators, COARSE, share, a, b);

    pel_vec_box_mean(b, framed(a, l, probes->misfit, channel), 1);
    add_indicator(indicators, MISFIT, share, a, none);
    add_indicator(indicators, SMOOTH_MISFIT, share, b, none);
    add_indicator(indicators, BLIND, share, framed(a, l, probes->blind, channel), none);
    /* Its local mean fades with the depth into a hole. */
    add_indicator(indicators, SEEN, share, a, framed(b, l, probes->nudge, channel));
    add_indicator(indicators, UNRESOLVED, share, framed(a, l, probes->unresolved, channel), none);
    pel_run_release(indicators.run, mark);
}

/* Binomial means at half the size, a plane at a time to spare memory. */
static pel_vec halved(pel_vec v)
{
    static const float taps[] = {1.F / 32, 5.F / 32, 10.F / 32, 10.F / 32, 5.F / 32, 1.F / 32};
    const pel_vec half = pel_vec_resized(v, pel_ceil_div(v.shape.h, 2), pel_ceil_div(v.shape.w, 2));
    const pel_vec row = pel_vec_taps(v, taps, PEL_COUNT(taps));
    for (size_t i = 0; i < pel_vec_planes(v); i++)
        pel_vec_filter(pel_vec_plane(half, i), pel_vec_plane(v, i), row, 2);
    return half;
}

pel_evidence pel_gather_evidence(const pel_posterior *p, const pel_probes *probes, pel_visibility visibility,
                                 size_t first_channel)
{
    const pel_likelihood *l = p->likelihood;
    const size_t colours = l->frame.c == 3 ? 3 : 1, h = l->frame.h, w = l->frame.w;
    const double log_contrast = p->log_contrast;
    pel_evidence e = {visibility,
                      {colours == 1, l->plan.light == PEL_LIGHT_LINEAR, l->plan.inexact,
                       l->plan.kind == PEL_LIKELIHOOD_PHOTON, l->plan.points.data != NULL,
                       (float)log_contrast},
                      first_channel,
                      .picture = pel_vec_host(probes->x.run, (pel_shape){1, colours, h, w})};
    pel_vec indicators = pel_vec_shaped(probes->x, (pel_shape){1, PEL_INDICATORS + PEL_LEANINGS, h, w});
    pel_vec_fill(indicators, 0);
    for (size_t c = 0; c < colours; c++)
        add_channel(indicators, pel_vec_plane(e.picture, c), l, probes, first_channel + c,
                    exp(-log_contrast) / (double)colours);
    e.indicators = pel_vec_on_host(indicators);

    indicators.shape.c = PEL_INDICATORS;
    for (size_t k = 0; k < PEL_SUMMARIES; k++)
        e.summaries[k] = k == 0 ? halved(indicators) : halved(halved(e.summaries[k - 1]));
    for (size_t k = 0; k < PEL_SUMMARIES; k++) {
        PEL_MAP(e.summaries[k], LOGARITHM, .a = e.summaries[k], .p = FLOOR);
        e.summaries[k] = pel_vec_on_host(e.summaries[k]);
    }
    return e;
}

/* ---- The features of a strip. ---- */

PEL_INLINE size_t within(ptrdiff_t i, size_t count)
{
    return i < 0 ? 0 : pel_min((size_t)i, count - 1);
}

/* `count` values of a plane's row y from column `left`, with the plane's edges repeated. */
PEL_INLINE void read_row(float *out, pel_vec planes, size_t plane, ptrdiff_t y, ptrdiff_t left, size_t count)
{
    const size_t h = planes.shape.h, w = planes.shape.w;
    const float *row = planes.data + (plane * h + within(y, h)) * w;
    if (left >= 0 && (size_t)left + count <= w)
        memcpy(out, row + left, count * sizeof *out);
    else
        for (size_t i = 0; i < count; i++)
            out[i] = row[within(left + (ptrdiff_t)i, w)];
}

/* The logarithms of a indicator, and of its 3x3 binomial mean. */
PEL_INLINE void describe_indicator(pel_strip out[2], pel_vec indicators, size_t indicator, ptrdiff_t y,
                                   ptrdiff_t left)
{
    float rows[3][PEL_STRIP + 2], sums[PEL_STRIP + 2];
    for (ptrdiff_t k = 0; k < 3; k++)
        read_row(rows[k], indicators, indicator, y + k - 1, left - 1, PEL_STRIP + 2);
    for (size_t i = 0; i < PEL_STRIP + 2; i++)
        sums[i] = rows[0][i] + 2 * rows[1][i] + rows[2][i];
    for (size_t i = 0; i < PEL_STRIP; i++) {
        out[0].at[i] = pel_logf(rows[1][i + 1] + FLOOR);
        out[1].at[i] = pel_logf((sums[i] + 2 * sums[i + 1] + sums[i + 2]) / 16 + FLOOR);
    }
}

/* Bilinear interpolation in a plane that is `factor` times smaller, an even divisor of PEL_STRIP. */
PEL_INLINE void interpolate(pel_strip *out, pel_vec planes, size_t plane, size_t factor, size_t y,
                            size_t left)
{
    const size_t count = PEL_STRIP / factor + 2, from_above = y + factor / 2;
    const float down = ((float)(from_above % factor) + 0.5F) / (float)factor;
    float above[PEL_STRIP / 2 + 2], below[PEL_STRIP / 2 + 2], wide[2 * PEL_STRIP];
    read_row(above, planes, plane, (ptrdiff_t)(from_above / factor) - 1, (ptrdiff_t)(left / factor) - 1,
             count);
    read_row(below, planes, plane, (ptrdiff_t)(from_above / factor), (ptrdiff_t)(left / factor) - 1, count);
    for (size_t k = 0; k < count; k++)
        above[k] += down * (below[k] - above[k]);
    for (size_t k = 0; k + 1 < count; k++)
        for (int i = 0; i < (int)factor; i++)
            wide[k * factor + (size_t)i] =
                above[k] + ((float)i + 0.5F) / (float)factor * (above[k + 1] - above[k]);
    memcpy(out, wide + factor / 2, sizeof *out);
}

/* The brightness, and how far the values are from the ends of the range, where the truth is often clipped. */
PEL_INLINE void describe_values(pel_strip out[2], pel_vec picture, ptrdiff_t y, ptrdiff_t left)
{
    const float share = 1 / (float)picture.shape.c;
    out[0] = out[1] = (pel_strip){0};
    for (size_t c = 0; c < picture.shape.c; c++) {
        pel_strip values;
        read_row(values.at, picture, c, y, left, PEL_STRIP);
        for (size_t i = 0; i < PEL_STRIP; i++) {
            const float value = pel_clampf(values.at[i], -1, 1);
            out[0].at[i] += share * value;
            out[1].at[i] += share * pel_logf(1.02F - fabsf(value));
        }
    }
}

/* Linear for small values, and logarithmic for large ones. */
PEL_INLINE void describe_leaning(pel_strip *out, pel_vec indicators, size_t leaning, ptrdiff_t y,
                                 ptrdiff_t left)
{
    read_row(out->at, indicators, PEL_INDICATORS + leaning, y, left, PEL_STRIP);
    for (size_t i = 0; i < PEL_STRIP; i++)
        out->at[i] = copysignf(pel_logf(1 + fabsf(out->at[i]) / (10 * FLOOR)), out->at[i]);
}

PEL_VECTORISED void pel_evidence_features(pel_strip features[PEL_FEATURES], const pel_evidence *evidence,
                                          size_t y, size_t left)
{
    for (size_t i = 0; i < PEL_STRIP; i++) {
        for (size_t k = 0; k < PEL_OCTAVES; k++)
            features[k].at[i] = evidence->visibility.octaves[k];
        for (size_t k = 0; k < PEL_CONDITIONS; k++)
            features[PEL_OCTAVES + k].at[i] = evidence->conditions[k];
    }
    describe_values(features + PEL_OCTAVES + PEL_CONDITIONS, evidence->picture, (ptrdiff_t)y,
                    (ptrdiff_t)left);
    pel_strip *out = features + PEL_OCTAVES + PEL_CONDITIONS + 2;
    for (size_t leaning = 0; leaning < PEL_LEANINGS; leaning++)
        describe_leaning(out++, evidence->indicators, leaning, (ptrdiff_t)y, (ptrdiff_t)left);
    for (size_t indicator = 0; indicator < PEL_INDICATORS; indicator++, out += 2 + PEL_SUMMARIES) {
        describe_indicator(out, evidence->indicators, indicator, (ptrdiff_t)y, (ptrdiff_t)left);
        interpolate(out + 2, evidence->summaries[0], indicator, 2, y, left);
        interpolate(out + 3, evidence->summaries[1], indicator, 8, y, left);
        interpolate(out + 4, evidence->summaries[2], indicator, 32, y, left);
    }
}
