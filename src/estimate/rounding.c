#include "estimate/rounding.h"

#include "base/quantile.h"
#include "base/sample.h"

/* Fewer levels than this may be a drawing's palette. */
enum { LEAST_GAPS = 8 };

/* So many of the gaps between levels must be the same, to within so much. */
static const double REGULAR_SHARE = 0.3, SAME_WITHIN = 0.02;

/* Of the gaps between the sample's distinct values, which it uses up. 0 if they have no common step. */
static double common_gap(pel_sample s)
{
    size_t gaps = 0, regular = 0;
    for (size_t i = 1; i < s.count; i++)
        if (s.values[i] > s.values[i - 1])
            s.values[gaps++] = s.values[i] - s.values[i - 1];
    if (gaps < LEAST_GAPS)
        return 0;
    const double gap = pel_quantile(s.values, gaps, REGULAR_SHARE);
    for (size_t i = 0; i < gaps; i++)
        regular += fabs(s.values[i] - gap) < SAME_WITHIN * gap;
    return (double)regular >= REGULAR_SHARE * (double)gaps ? gap : 0;
}

/* Whether every value is one of 8 bits that fill the range. */
static bool has_8_bits(pel_sample s)
{
    for (size_t i = 0; i < s.count; i++)
        if (fabs(remainder(127.5 * (s.values[i] + 1), 1)) > SAME_WITHIN)
            return false;
    return true;
}

double pel_rounding_noise(pel_job *job)
{
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_sample sample = pel_sample_of(job->plan.y, job->plan.known);
    const double of_type = job->input->depth == PEL_DEPTH_FLOAT ? 0 : 1 / job->plan.unit;
    const double of_range = has_8_bits(sample) ? 2. / 255 : 0;
    const double step = fmax(fmax(of_type, of_range), common_gap(sample));
    pel_run_release(&job->run, mark);
    return fmax(step / sqrt(12), 2 * PEL_LEAST_NOISE);
}
