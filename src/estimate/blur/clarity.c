#include "estimate/blur/clarity.h"

#include "base/cpu.h"
#include "base/filter.h"
#include "estimate/blur/canvas.h"
#include "operators/operators.h"

/* A share of the mean variance below which no place counts as quieter. */
static const double QUIET = 0.02;

/* JPEG and a camera's tone curve leave marks beside each edge that were never blurred, and which any phase
 * would scatter. They are taken for noise of this level. */
static const double ARTEFACTS = 0.02;

/* Of gradients that are Gaussian with their neighbours' variance, less what it would be with one variance for
 * all: half the logarithm of the variances' geometric mean over their arithmetic mean. */
static double entropy(pel_vec spectrum, pel_vec counted)
{
    const pel_mark mark = pel_run_mark(spectrum.run);
    const pel_vec picture = pel_vec_like(counted), g = pel_gradient_for(picture);
    pel_vec_ifft(picture, spectrum);
    pel_gradient(g, picture);
    pel_vec_multiply(g, g, g);
    pel_vec_box_mean(g, g, 1);
    const double count = pel_vec_mean(counted) * (double)pel_vec_size(counted) + 1e-9;
    double sum = 0;
    for (size_t i = 0; i < 2; i++) {
        const pel_vec variance = pel_vec_plane(g, i);
        const double mean = pel_vec_dot(variance, counted) / count + 1e-20;
        PEL_MAP(variance, LOGARITHM, .a = variance, .p = QUIET * mean);
        sum += pel_vec_dot(variance, counted) / count - log(mean);
    }
    pel_run_release(spectrum.run, mark);
    return sum / 4;
}

/* With S the smoothed power of the gradients and N the noise's, multiplies by sqrt(S) / (S + 3 N). */
static void whiten(pel_vec spectrum, const pel_blur_view *view)
{
    const pel_mark mark = pel_run_mark(spectrum.run);
    const pel_vec roughness = view->roughness;
    const pel_vec power = pel_vec_resized(spectrum, spectrum.shape.h, spectrum.shape.w / 2);
    const size_t count = pel_run_ok(spectrum.run) ? pel_vec_size(power) : 0;
    const float noise = (float)(3 * pow(fmax(view->noise, ARTEFACTS), 2));
    for (size_t i = 0; i < count; i++) {
        const float *pair = spectrum.data + 2 * i;
        power.data[i] = roughness.data[2 * i] * (pair[0] * pair[0] + pair[1] * pair[1]) / 2;
    }
    pel_vec_box_mean(power, power, 3);
    for (size_t i = 0; i < 2 * count; i++)
        spectrum.data[i] *=
            sqrtf(fabsf(power.data[i / 2])) / (fabsf(power.data[i / 2]) + noise * roughness.data[i] + 1e-12F);
    pel_run_release(spectrum.run, mark);
}

pel_judge pel_judge_of(const pel_blur_view *view)
{
    pel_judge judge = {pel_spectrum_for(view->seen), pel_vec_like(view->seen), 0};
    const pel_mark mark = pel_run_mark(view->seen.run);
    pel_vec_fft(judge.spectrum, view->seen);
    whiten(judge.spectrum, view);
    pel_vec_box_mean(judge.counted, view->known, 4);
    PEL_MAP(judge.counted, ABOVE, .a = judge.counted, .p = 0.9);
    judge.as_given = entropy(pel_vec_clone(judge.spectrum), judge.counted);
    pel_run_release(view->seen.run, mark);
    return judge;
}

PEL_VECTORISED static void keep_phase(pel_vec transfer)
{
    const size_t size = pel_run_ok(transfer.run) ? pel_vec_size(transfer) : 0;
    for (size_t i = 0; i < size; i += 2) {
        const float re = transfer.data[i] + 1e-6F, im = transfer.data[i + 1];
        const float length = sqrtf(re * re + im * im) + 1e-12F;
        transfer.data[i] = re / length;
        transfer.data[i + 1] = im / length;
    }
}

double pel_clarity(const pel_judge *judge, pel_vec kernel)
{
    const pel_mark mark = pel_run_mark(kernel.run);
    const pel_vec turned = pel_transfer_function(kernel, judge->counted.shape.h, judge->counted.shape.w);
    keep_phase(turned);
    const pel_vec spectrum = pel_vec_like(turned);
    pel_vec_complex_multiply(spectrum, judge->spectrum, turned, true);
    const double clarity = judge->as_given - entropy(spectrum, judge->counted);
    pel_run_release(kernel.run, mark);
    return clarity;
}
