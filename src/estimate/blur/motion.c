#include "estimate/blur/motion.h"

#include "base/filter.h"
#include "base/memory.h"
#include "estimate/blur/resample.h"

/* The share of its time that a loosened motion lends to each neighbouring roll, and to the shifts around. */
static const double LENT = 0.1;

enum { ROLL, DOWN, RIGHT, AXES };

typedef struct extent {
    double mean;  /* From index 0. */
    double reach; /* From the mean to the furthest pose. */
} extent;

static extent extent_of(pel_vec motion, int axis)
{
    const size_t strides[] = {motion.shape.h * motion.shape.w, motion.shape.w, 1};
    const size_t lengths[] = {motion.shape.c, motion.shape.h, motion.shape.w};
    double sum = 0, first = 0, low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < pel_vec_size(motion) && pel_run_ok(motion.run); i++) {
        if (!(motion.data[i] > 0))
            continue;
        const double place = (double)(i / strides[axis] % lengths[axis]);
        sum += motion.data[i];
        first += motion.data[i] * place;
        low = fmin(low, place);
        high = fmax(high, place);
    }
    if (!(sum > 0))
        return (extent){0};
    const double mean = first / sum;
    return (extent){mean, fmax(mean - low, high - mean)};
}

/* A motion of which nothing is left becomes none. */
void pel_prune_motion(pel_vec motion, double faint)
{
    const size_t size = pel_run_ok(motion.run) ? pel_vec_size(motion) : 0;
    float longest = 0;
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        longest = fmaxf(longest, motion.data[i]);
    for (size_t i = 0; i < size; i++)
        sum += motion.data[i] = motion.data[i] > faint * longest ? motion.data[i] : 0;
    if (sum > 0)
        pel_vec_scale(motion, 1 / sum, motion);
    else if (size)
        motion.data[size / 2] = 1;
}

pel_vec pel_resize_motion(pel_vec motion, double factor, size_t shifts, size_t rolls, size_t most)
{
    double mean[AXES];
    size_t reach[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        const extent e = extent_of(motion, axis);
        /* Whole steps where the size stays, since interpolating would spread the poses. */
        mean[axis] = factor < 1 || factor > 1 ? e.mean : round(e.mean);
        reach[axis] = pel_min((size_t)ceil(factor * e.reach) + (axis == ROLL ? rolls : shifts), most);
    }
    const pel_vec out = pel_vec_shaped(
        motion, (pel_shape){1, 2 * reach[ROLL] + 1, 2 * reach[DOWN] + 1, 2 * reach[RIGHT] + 1});
    const pel_mark mark = pel_run_mark(motion.run);
    const pel_vec shifted = pel_vec_like(pel_vec_plane(out, 0));
    pel_vec_fill(out, 0);
    for (size_t i = 0; i < motion.shape.c; i++) {
        pel_resample(shifted, pel_vec_plane(motion, i), mean[DOWN] - (double)reach[DOWN] / factor,
                     mean[RIGHT] - (double)reach[RIGHT] / factor, 1 / factor, PEL_EDGE_ZERO);
        const double place = (double)reach[ROLL] + factor * ((double)i - mean[ROLL]);
        for (size_t j = 0; j < out.shape.c; j++) {
            const double share = 1 - fabs((double)j - place) / fmax(factor, 1);
            if (share > 0)
                pel_vec_combine(pel_vec_plane(out, j), 1, pel_vec_plane(out, j), share, shifted);
        }
    }
    pel_prune_motion(out, 1e-3);
    pel_run_release(motion.run, mark);
    return out;
}

pel_vec pel_loosened_motion(pel_vec motion)
{
    const pel_vec loose = pel_resize_motion(motion, 1, 1, 1, SIZE_MAX), soft = pel_vec_like(loose);
    pel_vec_box_mean(soft, loose, 1);
    for (size_t i = 0; i < loose.shape.c; i++)
        for (size_t j = i - pel_min(i, 1); j < pel_min(i + 2, loose.shape.c); j++)
            pel_vec_combine(pel_vec_plane(loose, i), 1, pel_vec_plane(loose, i), LENT,
                            pel_vec_plane(soft, j));
    pel_prune_motion(loose, 0);
    return loose;
}
