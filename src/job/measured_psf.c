#include "job/measured_psf.h"

#include "base/filter.h"
#include "base/memory.h"
#include "operators/convolution.h"

#include <stdlib.h>

/* Voxels whose sizes are this near are the same. */
static const double SAME_SIZE = 0.005;
/* Beyond this ratio, one of the two sizes is in the wrong unit. */
static const double MOST_RATIO = 16;

pel_corner pel_brightest_voxel(pel_vec channel)
{
    size_t peak = 0;
    for (size_t i = 0; i < pel_vec_size(channel) && pel_run_ok(channel.run); i++)
        peak = channel.data[i] > channel.data[peak] ? i : peak;
    const size_t h = channel.shape.h, w = channel.shape.w;
    return (pel_corner){(ptrdiff_t)(peak / w / h), (ptrdiff_t)(peak / w % h), (ptrdiff_t)(peak % w)};
}

pel_vec pel_cut_kernel(pel_vec kernel, pel_corner shift, pel_corner reach)
{
    const pel_corner centre = pel_kernel_centre(kernel.shape);
    const pel_vec part = pel_vec_shaped(kernel, (pel_shape){1, kernel.shape.c, 2 * (size_t)reach.top + 1,
                                                            2 * (size_t)reach.left + 1,
                                                            reach.front ? 2 * (size_t)reach.front + 1 : 0});
    pel_vec_box(part, kernel,
                (pel_corner){centre.front + shift.front - reach.front, centre.top + shift.top - reach.top,
                             centre.left + shift.left - reach.left},
                PEL_EDGE_ZERO);
    return part;
}

pel_corner pel_reach_within(pel_corner reach, pel_shape frame)
{
    return (pel_corner){(ptrdiff_t)pel_min((size_t)reach.front, pel_shape_slices(frame) - 1),
                        (ptrdiff_t)pel_min((size_t)reach.top, frame.h - 1),
                        (ptrdiff_t)pel_min((size_t)reach.left, frame.w - 1)};
}

void pel_scale_to_unit_sums(pel_vec kernel)
{
    for (size_t c = 0; c < kernel.shape.c; c++) {
        const pel_vec channel = pel_vec_channel(kernel, c);
        const double sum = pel_vec_mean(channel) * (double)pel_vec_size(channel);
        if (!(sum > 0))
            pel_run_blame(kernel.run, "blur", PEL_ERR_ARGUMENT, "the PSF has no light near its centre");
        pel_vec_scale(channel, 1 / sum, channel);
    }
}

/* From the brightest light to the faintest, each part is taken out of the rest and smoothed, which keeps its
 * sum. */
void pel_quieten_psf(pel_vec channel, double noise)
{
    static const struct {
        size_t judged_over, smoothed_over; /* Radii of squares within a slice. */
        double least;                      /* The square's mean, over one voxel's noise. */
    } parts[] = {{1, 0, 2}, {2, 1, 0.6}, {4, 2, 0.25}};
    const pel_mark mark = pel_run_mark(channel.run);
    const pel_vec part = pel_vec_like(channel), rest = pel_vec_clone(channel);
    pel_vec_fill(channel, 0);
    for (size_t i = 0; i < PEL_COUNT(parts); i++) {
        pel_vec_box_mean(part, rest, parts[i].judged_over);
        PEL_MAP(part, ABOVE, .a = part, .p = parts[i].least * noise);
        pel_vec_multiply(part, part, rest);
        pel_vec_combine(rest, 1, rest, -1, part);
        if (parts[i].smoothed_over)
            pel_vec_box_mean(part, part, parts[i].smoothed_over);
        pel_vec_combine(channel, 1, channel, 1, part);
    }
    PEL_MAP(channel, CLAMP, .a = channel, .p = 0, .q = INFINITY);
    pel_run_release(channel.run, mark);
}

/* A PSF that is dim at its centre was cut out carelessly, and would move the volume. Any other stays where it
 * is, since aberrations and the shift between colours are part of the measurement. */
static pel_vec centred(pel_job *job, pel_vec psf)
{
    const pel_corner centre = pel_kernel_centre(psf.shape);
    const pel_vec sum = pel_vec_clone(pel_vec_channel(psf, 0));
    for (size_t c = 1; c < psf.shape.c; c++)
        pel_vec_combine(sum, 1, sum, 1, pel_vec_channel(psf, c));
    const pel_corner peak = pel_brightest_voxel(sum);
    if (!pel_run_ok(&job->run))
        return psf;
    const ptrdiff_t h = (ptrdiff_t)psf.shape.h, w = (ptrdiff_t)psf.shape.w;
    const pel_corner shift = {peak.front - centre.front, peak.top - centre.top, peak.left - centre.left};
    const bool near = labs(shift.front) <= 1 && labs(shift.top) <= 1 && labs(shift.left) <= 1;
    if (job->input->slices <= 1 && near)
        return pel_cut_kernel(psf, (pel_corner){shift.front, 0, 0}, centre);
    if (near || sum.data[(centre.front * h + centre.top) * w + centre.left] >
                    0.9F * sum.data[(peak.front * h + peak.top) * w + peak.left])
        return psf;
    pel_note(job,
             "kernel: was off centre by %td columns, %td rows and %td slices; centred it, so that the result "
             "is not shifted",
             shift.left, shift.top, shift.front);
    return pel_cut_kernel(psf, shift,
                          (pel_corner){centre.front + labs(shift.front), centre.top + labs(shift.top),
                                       centre.left + labs(shift.left)});
}

/* ---- Resampling ---- */

/* Keys' cubic. */
static double cubic(double t)
{
    t = fabs(t);
    return t < 1 ? (1.5 * t - 2.5) * t * t + 1 : t < 2 ? ((2.5 - 0.5 * t) * t - 4) * t + 2 : 0;
}

/* The share of an old voxel in a new one that is `distance` old ones away. The old have summed the light over
 * their own width already, so wider ones add a box that makes up the variance. */
static double share_of(double distance, double ratio)
{
    enum { PARTS = 32 };
    const double box = sqrt(fmax(ratio * ratio - 1, 0));
    double sum = 0;
    for (int i = 0; i < PARTS && fabs(distance) < 2 + box / 2; i++)
        sum += cubic(distance + box * ((i + 0.5) / PARTS - 0.5));
    return sum / PARTS;
}

/* Along the axis whose side is `*side` in `shape`, and whose neighbours are `stride` apart. */
static pel_vec resample_axis(pel_vec in, pel_shape *shape, size_t *side, size_t stride, double ratio,
                             size_t frame_side)
{
    if (fabs(ratio - 1) < SAME_SIZE)
        return in;
    const size_t from = *side, centre = from / 2;
    const size_t reach =
        pel_min((size_t)((double)centre / ratio), pel_min(frame_side - 1, PEL_MAX_KERNEL_SIDE / 2));
    const size_t lines = pel_vec_size(in) / from / stride, to = *side = 2 * reach + 1;
    const pel_vec out = pel_vec_shaped(in, *shape);
    pel_vec_fill(out, 0);
    for (size_t pair = 0; pair < to * from && pel_run_poll(in.run); pair++) {
        const size_t i = pair / from, j = pair % from;
        const float share =
            (float)share_of(((double)i - (double)reach) * ratio - ((double)j - (double)centre), ratio);
        for (size_t line = 0; line < lines && share != 0; line++)
            for (size_t k = 0; k < stride; k++)
                out.data[(line * to + i) * stride + k] += share * in.data[(line * from + j) * stride + k];
    }
    return out;
}

static double ratio_of(pel_job *job, double wanted, double own)
{
    const double ratio = wanted > 0 && own > 0 ? wanted / own : 1;
    if (ratio <= MOST_RATIO && ratio >= 1 / MOST_RATIO)
        return ratio;
    pel_run_blame(
        &job->run, "blur", PEL_ERR_ARGUMENT,
        "the PSF's voxels of %g micrometres are too unlike the image's of %g; one is in the wrong unit", own,
        wanted);
    return 1;
}

static pel_vec resampled(pel_job *job, pel_vec psf)
{
    const pel_voxel own = job->problem->blur.voxel, wanted = job->problem->voxel;
    const pel_shape frame = pel_job_shape(job);
    const double across = ratio_of(job, wanted.xy / (double)job->problem->scale, own.xy);
    const double deep = frame.slices > 1 ? ratio_of(job, wanted.z, own.z) : 1;
    if (fabs(across - 1) < SAME_SIZE && fabs(deep - 1) < SAME_SIZE)
        return psf;
    pel_shape s = psf.shape;
    psf = resample_axis(psf, &s, &s.slices, s.h * s.w, deep, pel_shape_slices(frame));
    psf = resample_axis(psf, &s, &s.h, s.w, across, frame.h);
    psf = resample_axis(psf, &s, &s.w, 1, across, frame.w);
    pel_note(job, "kernel: resampled from its voxels of %.4g by %.4g micrometres to the image's", own.xy,
             own.z);
    return psf;
}

pel_vec pel_fit_measured_psf(pel_job *job, pel_vec psf)
{
    psf = centred(job, psf);
    if (job->input->slices <= 1) {
        const pel_corner centre = pel_kernel_centre(psf.shape);
        psf = pel_cut_kernel(psf, (pel_corner){0}, (pel_corner){0, centre.top, centre.left});
        pel_note(job, "kernel: has slices, and the image has none; took the one that is in focus");
    }
    psf = resampled(job, psf);
    PEL_MAP(psf, CLAMP, .a = psf, .p = 0, .q = INFINITY);
    pel_scale_to_unit_sums(psf);
    return psf;
}
