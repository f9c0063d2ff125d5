/* Blur, scale and weights in any combination. After a blur, the chain keeps the blur's Fourier modes, and
 * their gain is adjusted for each later part so that it stays a good preconditioner. */
#include "operators/operators.h"

/* On average over its phases, a reduction by f has the gain |transfer function of its filter|^2 / f^2. */
static pel_vec gain_after_reduction(const pel_linop *blur, size_t factor)
{
    pel_run *run = blur->gain.run;
    const pel_vec gain = pel_vec_like(blur->gain);
    const pel_mark mark = pel_run_mark(run);
    const pel_vec taps = pel_bicubic_taps(run, factor), centre = pel_vec_resized(taps, 1, 1);
    const pel_vec filter = pel_vec_resized(taps, taps.shape.w, taps.shape.w);
    pel_vec_fill(centre, 1.0 / (double)factor);
    pel_vec_interpolate(filter, centre, taps, 1);
    const pel_vec response = pel_transfer_function(filter, blur->domain.h, blur->domain.w);
    pel_squared_magnitude(response, response);
    pel_vec_multiply(gain, blur->gain, pel_vec_on_device(response));
    pel_run_release(run, mark);
    return gain;
}

const pel_linop *pel_weighted(pel_run *run, const pel_linop *a, pel_vec weights)
{
    if (!pel_run_ok(run))
        return NULL;
    pel_vec gain = {0};
    if (a->complete) {
        gain = pel_vec_like(a->gain);
        pel_vec_scale(gain, pel_vec_dot(weights, weights) / (double)pel_vec_size(weights), a->gain);
    }
    return pel_chain(run, pel_weighting(run, a->range, weights), a, gain);
}

const pel_linop *pel_reduced(pel_run *run, const pel_linop *blur, pel_shape measured, size_t scale)
{
    if (!blur || scale == 1)
        return blur;
    const pel_linop *reduce = pel_downsampling(run, measured, scale);
    pel_linop *a =
        pel_chain(run, reduce, blur, blur->gain.data ? gain_after_reduction(blur, scale) : blur->gain);
    if (a)
        a->local.factor /= (double)(scale * scale);
    return a;
}

const pel_linop *pel_imaging(pel_run *run, pel_shape measured, pel_vec kernel, pel_boundary boundary,
                             size_t scale, pel_vec weights)
{
    const pel_shape frame = {1, measured.c, scale * measured.h, scale * measured.w, measured.slices};
    const pel_linop *a = kernel.data ? pel_convolution(run, frame, kernel, boundary) : NULL;
    if (scale > 1)
        a = a ? pel_reduced(run, a, measured, scale) : pel_downsampling(run, measured, scale);
    if (weights.data)
        return a ? pel_weighted(run, a, weights) : pel_weighting(run, measured, weights);
    return a ? a : pel_identity(run, measured);
}
