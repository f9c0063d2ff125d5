/* One method on one measurement, and the summary of many such trials. */
#include "base/scalar.h"
#include "pellucid/experiment.h"

pel_status pel_trial_run(pel_trial *out, const pel_measurement *measurement, const pel_prior *prior,
                         const pel_options *options, const pel_lpips *lpips, pel_error *err)
{
    /* With the measurement's own seed, a sampler's first draw could be the very noise that it is
     * to remove. */
    *out = (pel_trial){.seed = measurement->seed + (options->sampling.seed + 1) * 0x100000001U};
    pel_options job = *options;
    job.problem = measurement->problem;
    job.sampling.seed = out->seed;
    pel_status status = pel_restore(&out->result, &measurement->y, prior, &job, err);
    if (status != PEL_OK)
        return status;

    const pel_compare_options scoring = {job.problem.black, job.problem.white, measurement->hole, lpips,
                                         job.threads};
    const pel_image *image = &out->result.image;
    for (size_t i = 0; i < image->height * image->width * image->channels; i++)
        image->data[i] = pel_clampf(image->data[i], (float)scoring.black, (float)scoring.white);
    status = pel_compare(&out->scores, image, &measurement->truth, &scoring, err);
    if (status != PEL_OK)
        pel_result_free(&out->result);
    return status;
}

pel_summary pel_summarise(const double *values, size_t count)
{
    const double n = (double)count;
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    for (size_t i = 0; i < count; i++)
        squares += pow(values[i] - sum / n, 2);
    return (pel_summary){sum / n, count > 1 ? sqrt(squares / (n - 1) / n) : NAN};
}
