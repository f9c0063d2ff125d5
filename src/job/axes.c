#include "pellucid/axes.h"

#include <string.h>

/* PEL_AXES for any other letter. */
static pel_axis axis_of(char letter)
{
    const char upper[] = {(char)('a' <= letter && letter <= 'z' ? letter - 'a' + 'A' : letter), '\0'};
    return (pel_axis)strcspn(PEL_AXIS_LETTERS, upper);
}

pel_status pel_axes_check(const char *axes, pel_error *err)
{
    size_t counts[PEL_AXES + 1] = {0};
    bool repeated = false;
    for (const char *letter = axes; *letter; letter++)
        repeated |= counts[axis_of(*letter)]++ > 0;
    if (repeated || counts[PEL_AXES] || !counts[PEL_AXIS_Y] || !counts[PEL_AXIS_X])
        return pel_blame(
            err, "axes", PEL_ERR_ARGUMENT,
            "axes must be Y, X and any of T, Z and C, once each, such as ZYX or TZCYX, not '%.20s'", axes);
    return PEL_OK;
}

pel_status pel_layout_of(pel_layout *layout, const char *axes, const size_t *shape, size_t count,
                         pel_error *err)
{
    if (pel_axes_check(axes, err))
        return PEL_ERR_ARGUMENT;
    if (strlen(axes) != count)
        return pel_blame(err, "axes", PEL_ERR_SHAPE, "axes %s names %zu axes, but there are %zu", axes,
                         strlen(axes), count);
    *layout = (pel_layout){{1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}, axis_of(axes[count - 1])};
    for (size_t stride = 1; count-- > 0;) {
        layout->sizes[axis_of(axes[count])] = shape[count];
        layout->strides[axis_of(axes[count])] = stride;
        if (!shape[count] || __builtin_mul_overflow(stride, shape[count], &stride))
            return pel_blame(err, "image", shape[count] ? PEL_ERR_LIMIT : PEL_ERR_SHAPE, "the array is %s",
                             shape[count] ? "too large" : "empty");
    }
    return PEL_OK;
}

pel_image pel_layout_volume(const pel_layout *layout)
{
    return (pel_image){NULL, layout->sizes[PEL_AXIS_Y], layout->sizes[PEL_AXIS_X], 1,
                       .slices = layout->sizes[PEL_AXIS_Z]};
}

static void copy(pel_stretch part, const pel_layout *layout, float *volume, size_t time, size_t channel,
                 bool to_volume)
{
    const size_t *sizes = layout->sizes, last = layout->last;
    const size_t steps[PEL_AXES] = {0, sizes[PEL_AXIS_Y] * sizes[PEL_AXIS_X], 0, sizes[PEL_AXIS_X], 1};
    const size_t wanted[PEL_AXES] = {[PEL_AXIS_T] = time, [PEL_AXIS_C] = channel};
    for (size_t start = 0; start < part.count; start += sizes[last]) {
        size_t place = 0;
        bool held = true;
        for (size_t axis = 0; axis < PEL_AXES; axis++) {
            const size_t index = (part.first + start) / layout->strides[axis] % sizes[axis];
            held &= steps[axis] || axis == last || index == wanted[axis];
            place += index * steps[axis];
        }
        float *run = part.values + start + wanted[last];
        for (size_t i = 0; held && i < (steps[last] ? sizes[last] : 1); i++) {
            if (to_volume)
                volume[place + i * steps[last]] = run[i];
            else
                run[i] = volume[place + i * steps[last]];
        }
    }
}

void pel_layout_gather(pel_image *volume, const pel_layout *layout, pel_stretch from, size_t time,
                       size_t channel)
{
    copy(from, layout, volume->data, time, channel, true);
}

void pel_layout_scatter(pel_stretch to, const pel_layout *layout, const pel_image *volume, size_t time,
                        size_t channel)
{
    copy(to, layout, volume->data, time, channel, false);
}
