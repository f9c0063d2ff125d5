/* The size of the residual alone misses nearly every wrong kernel, because the sampler fits whatever
 * frequencies the kernel passes. What it cannot fit stands out in the residual's spectrum, where the kernel
 * is weak. */
#include "restore/verdict.h"

#include "base/filter.h"
#include "base/quantile.h"
#include "restore/periodogram.h"

#include <stdio.h>

const char *pel_verdict_name(pel_verdict verdict)
{
    static const char *const names[] = {"ok", "wrong-kernel", "noisier", "cleaner"};
    return (size_t)verdict < PEL_COUNT(names) ? names[verdict] : "";
}

/* A quantile of the spectrum's means over squares of side 2 radius + 1. */
static double local_power(pel_vec power, size_t radius, double share)
{
    const pel_mark mark = pel_run_mark(power.run);
    const pel_vec wrapped = pel_vec_resized(power, power.shape.h + 2 * radius, power.shape.w + 2 * radius);
    pel_vec_window(wrapped, power, -(ptrdiff_t)radius, -(ptrdiff_t)radius, PEL_EDGE_PERIODIC);
    const pel_vec taps = pel_vec_resized(power, 1, 2 * radius + 1), means = pel_vec_like(power);
    pel_vec_fill(taps, 1 / (double)taps.shape.w);
    pel_vec_decimate(means, wrapped, taps, 1);
    const double value = pel_run_ok(power.run) ? pel_quantile(means.data, pel_vec_size(means), share) : 0;
    pel_run_release(power.run, mark);
    return value;
}

/* The most that pure noise reaches, relative to its variance, in the mean over such a square. */
static double chance_limit(size_t radius, double count)
{
    const double values = count * pow(2 * (double)radius + 1, 2) / 2;
    return pow(1 + 4.2 / (3 * sqrt(values)), 3); /* Wilson and Hilferty's form of the chi-squared tail. */
}

void pel_job_judge(pel_job *job, pel_vec residual, double sigma, double measured)
{
    pel_result *result = job->result;
    snprintf(result->advice, sizeof result->advice,
             "What the result leaves unexplained looks like noise of the assumed level.");
    if (sigma == 0 || residual.shape.h < 16 || residual.shape.w < 16) {
        snprintf(result->advice, sizeof result->advice,
                 "Not checked: there is no noise, or too little of a picture, to check against.");
        return;
    }
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_periodogram spectrum = pel_periodogram_of(residual, 256, 4, 0.1);
    const double variance = sigma * sigma * measured;
    const double typical = local_power(spectrum.power, 5, 0.5) / variance;
    const double broad = local_power(spectrum.power, 5, 1) / variance / chance_limit(5, spectrum.count);
    const double narrow = local_power(spectrum.power, 2, 1) / variance / chance_limit(2, spectrum.count);
    pel_run_release(&job->run, mark);

    const bool blurred = job->kernel.data != NULL, stated = !isnan(job->options->problem.noise);
    const double seen = sqrt(typical) * sigma / 2;
    if (typical > 1.3 && (stated || !blurred)) {
        result->verdict = PEL_VERDICT_NOISIER;
        snprintf(result->advice, sizeof result->advice,
                 "The picture is noisier than assumed, so noise may have been sharpened. Try a noise of %.2g "
                 "or more, "
                 "or leave it to be estimated.",
                 seen);
    } else if (blurred && fmax(broad, narrow) > 1.1) {
        result->verdict = PEL_VERDICT_KERNEL;
        snprintf(result->advice, sizeof result->advice,
                 "The picture has detail that this blur would have erased, so the kernel is probably too "
                 "wide or turned. "
                 "Try a smaller or rotated one, or let its size be fitted with auto.");
    } else if (stated && typical < 0.25 && blurred) {
        result->verdict = PEL_VERDICT_CLEANER;
        snprintf(result->advice, sizeof result->advice,
                 "The picture is cleaner than stated, so the result may be softer than it need be. Leave the "
                 "noise to be estimated.");
    }
}
