/* Gradient ascent on Whittle's likelihood of the power I of the picture's gradients, under the model
 *     P = |K|^2 S + N roughness,
 * where the scene's S is only known to be smooth along each ray. It takes Student's tails, for the peaks that
 * periodic textures add. The phase is not seen, so the steps are few. */
#include "estimate/blur/balance.h"

#include "base/cpu.h"
#include "base/filter.h"
#include "estimate/blur/canvas.h"
#include "estimate/blur/support.h"
#include "operators/operators.h"

/* So many steps are taken if there are this many frequencies for each tap, and fewer in proportion. */
static const double ASCENTS = 25;
static const double MODES_PER_TAP = 300;
static const double STRIDE = 0.05;
static const double INERTIA = 0.8;
static const double TAILS = 6;

/* S and N are fitted so often at first, and then once in so many steps. */
enum { FIRST_FITS = 6, FIT_EVERY = 3 };

/* S and N compete for the same frequencies, so N takes only this share of its step. */
static const double NOISE_STEP = 0.5;

/* See pel_smooth_rays. S must be too stiff to follow the first zero. */
static const double SCENE_KEPT = 0.95;

typedef struct model {
    const pel_ripples *seen;
    pel_vec scene; /* S in each cell. */
    double noise;
} model;

/* One frequency's P, and (I / P - 1) with its tail bent down. */
typedef struct mode {
    float scene, power, excess;
} mode;

PEL_INLINE mode mode_at(const model *m, size_t i, float gain)
{
    const float tails = (float)TAILS, scene = m->scene.data[m->seen->cell[i]];
    const float power = gain * scene + (float)m->noise * m->seen->roughness.data[2 * i] + 1e-20F;
    const float seen = m->seen->power.data[2 * i];
    return (mode){scene, power, (tails + 1) * seen / (tails * power + seen) - 1};
}

PEL_INLINE float gain_at(pel_vec transfer, size_t i)
{
    return transfer.data[2 * i] * transfer.data[2 * i] + transfer.data[2 * i + 1] * transfer.data[2 * i + 1];
}

/* One step of Fisher scoring, in ln S and ln N. */
static void fit_model(model *m, pel_vec transfer)
{
    const pel_vec score = pel_vec_like(m->scene), information = pel_vec_like(m->scene);
    double noise_score = 0, noise_information = 1;
    pel_vec_fill(score, 0);
    pel_vec_fill(information, 0);
    for (size_t i = 0; i < pel_vec_size(transfer) / 2 && pel_run_ok(score.run); i++) {
        const int cell = m->seen->cell[i];
        if (cell < 0)
            continue;
        const mode f = mode_at(m, i, gain_at(transfer, i));
        const float share = gain_at(transfer, i) * f.scene / f.power;
        const float weight = m->seen->weight.data[cell] / m->seen->modes.data[cell];
        score.data[cell] += weight * share * f.excess;
        information.data[cell] += weight * share * share;
        noise_score += weight * (1 - share) * f.excess;
        noise_information += weight * (1 - share) * (1 - share);
    }
    pel_smooth_rays(score, (float)SCENE_KEPT);
    pel_smooth_rays(information, (float)SCENE_KEPT);
    PEL_MAP(score, QUOTIENT, .a = score, .b = information, .p = 1, .q = 10);
    PEL_MAP(score, CLAMP, .a = score, .p = -1, .q = 1);
    PEL_MAP(m->scene, TIMES_EXP, .a = m->scene, .b = score, .p = 1);
    m->noise *= exp(NOISE_STEP * fmin(fmax(noise_score / noise_information, -1), 1));
}

/* Turns the transfer function into the likelihood's slope, as a spectrum, and returns its mean curvature. */
static double slope_of(pel_vec transfer, const model *m)
{
    const size_t count = pel_run_ok(transfer.run) ? pel_vec_size(transfer) / 2 : 0;
    double curvature = 1e-20;
    for (size_t i = 0; i < count; i++) {
        const float gain = gain_at(transfer, i);
        const mode f = m->seen->cell[i] < 0 ? (mode){.power = 1} : mode_at(m, i, gain);
        const float sensitivity = f.scene / f.power;
        curvature += 2 * gain * sensitivity * sensitivity;
        transfer.data[2 * i] *= f.excess * sensitivity;
        transfer.data[2 * i + 1] *= f.excess * sensitivity;
    }
    return curvature / (double)(count + !count);
}

pel_vec pel_balance_kernel(const pel_ripples *ripples, pel_vec start)
{
    pel_run *run = start.run;
    const size_t h = start.shape.h + 2, w = start.shape.w + 2;
    const pel_vec kernel = pel_vec_resized(start, h, w);
    pel_vec_window(kernel, start, -1, -1, PEL_EDGE_ZERO);
    const pel_mark mark = pel_run_mark(run);
    const pel_vec path = pel_vec_like(kernel), ahead = pel_vec_clone(kernel), next = pel_vec_like(kernel);
    const pel_vec canvas = pel_vec_shaped(kernel, ripples->canvas);
    pel_vec_box_mean(path, kernel, 1);
    PEL_MAP(path, ABOVE, .a = path, .p = 1e-6);
    model m = {ripples, pel_vec_like(ripples->seen), ripples->noise};
    pel_vec_fill(m.scene, pel_vec_mean(ripples->power) / pel_vec_dot(kernel, kernel));

    const double ascents = ASCENTS * fmin(pel_vec_mean(ripples->modes) * PEL_RINGS * PEL_RAYS /
                                              pel_vec_dot(path, path) / MODES_PER_TAP,
                                          1);
    const pel_mark each_step = pel_run_mark(run);
    for (int step = 0; step < ascents && pel_run_poll(run); step++) {
        const pel_vec transfer = pel_transfer_function(ahead, canvas.shape.h, canvas.shape.w);
        for (int fit = 0; fit < (step ? step % FIT_EVERY == 0 : FIRST_FITS); fit++)
            fit_model(&m, transfer);
        /* Nearly all columns of a spectrum are scaled by sqrt(2 / area). */
        const double stride = STRIDE / slope_of(transfer, &m) * sqrt(2 / (double)pel_vec_size(canvas));
        pel_vec_ifft(canvas, transfer);
        pel_vec_window(next, canvas, -(ptrdiff_t)(h / 2), -(ptrdiff_t)(w / 2), PEL_EDGE_PERIODIC);
        pel_vec_multiply(next, next, path);
        pel_vec_combine(next, 1, ahead, stride, next);
        pel_prune_kernel(next, 0, 0);
        pel_vec_combine(ahead, 1 + INERTIA, next, -INERTIA, kernel);
        pel_vec_copy(kernel, next);
        pel_run_release(run, each_step);
    }
    pel_run_release(run, mark);
    return kernel;
}
