#include "operators/zoo.h"

#include "operators/varying.h"
#include "support/check.h"

static const struct {
    const char *name;
    pel_boundary boundary; /* AUTO: no blur. */
    unsigned kernel_h, kernel_w, scale;
    bool mask, per_channel, varying;
} measurements[] = {
    {"identity", .scale = 1},
    {"mask", .scale = 1, .mask = true},
    {"mask per channel", .scale = 1, .mask = true, .per_channel = true},
    {"periodic blur", PEL_BOUNDARY_PERIODIC, 3, 4, .scale = 1},
    {"periodic blur wider than the image", PEL_BOUNDARY_PERIODIC, 9, 12, .scale = 1},
    {"periodic blur per channel", PEL_BOUNDARY_PERIODIC, 3, 3, 1, .per_channel = true},
    {"mirror blur", PEL_BOUNDARY_MIRROR, 4, 5, .scale = 1},
    {"blur with an unknown boundary", PEL_BOUNDARY_UNKNOWN, 3, 2, .scale = 1},
    {"reduction by 2", .scale = 2},
    {"reduction by 3", .scale = 3},
    {"reduction and mask", .scale = 2, .mask = true},
    {"mirror blur and mask", PEL_BOUNDARY_MIRROR, 3, 3, 1, .mask = true},
    {"blur, reduction and mask", PEL_BOUNDARY_UNKNOWN, 3, 3, 2, true, true},
    {"varying blur", PEL_BOUNDARY_UNKNOWN, 3, 5, 1, .varying = true},
    {"varying mirror blur and mask", PEL_BOUNDARY_MIRROR, 3, 3, 1, true, true, true},
};

const size_t zoo_size = PEL_COUNT(measurements) + 3;

pel_vec random_kernel(pel_run *run, pel_shape shape)
{
    const pel_vec kernel = random_vec(run, shape);
    pel_vec_multiply(kernel, kernel, kernel);
    for (size_t i = 0; i < pel_vec_planes(kernel); i++) {
        const pel_vec plane = pel_vec_plane(kernel, i);
        pel_vec_scale(plane, 1 / (pel_vec_mean(plane) * (double)pel_vec_size(plane)), plane);
    }
    return kernel;
}

/* Differences of neighbouring values; `context` holds how many values there are. */
static int differences(void *context, float *y, const float *x)
{
    const size_t count = *(size_t *)context;
    for (size_t i = 0; i < count; i++)
        y[i] = (i + 1 < count ? x[i + 1] : 0) - 2 * x[i];
    return 0;
}

static int differences_adjoint(void *context, float *x, const float *y)
{
    const size_t count = *(size_t *)context;
    for (size_t i = 0; i < count; i++)
        x[i] = (i > 0 ? y[i - 1] : 0) - 2 * y[i];
    return 0;
}

const pel_linop *zoo_operator(const char **name, pel_run *run, size_t index, pel_shape measured)
{
    const size_t count = pel_shape_size(measured);
    if (index == zoo_size - 1) {
        *name = "callbacks";
        size_t *kept = pel_run_alloc(run, 1, sizeof *kept);
        *kept = count;
        const pel_operator functions = {differences, differences_adjoint, kept,      NULL,
                                        measured.h,  measured.w,          measured.c};
        return pel_custom_operator(run, &functions, count);
    }
    if (index >= PEL_COUNT(measurements)) {
        const bool wide = index == PEL_COUNT(measurements);
        *name = wide ? "wide matrix" : "tall matrix";
        const pel_vec matrix = random_vec(run, (pel_shape){1, 1, wide ? (count + 1) / 2 : 2 * count, count});
        pel_vec_scale(matrix, 1 / sqrt((double)count), matrix);
        return pel_matrix(run, measured, matrix);
    }
    *name = measurements[index].name;
    const size_t planes = measurements[index].per_channel ? measured.c : 1;
    pel_vec kernel = {0}, mask = {0};
    if (measurements[index].boundary)
        kernel = random_kernel(
            run, (pel_shape){1, planes, measurements[index].kernel_h, measurements[index].kernel_w});
    if (measurements[index].mask) {
        mask = random_vec(run, (pel_shape){1, planes, measured.h, measured.w});
        PEL_MAP(mask, ABOVE, .a = mask, .p = -0.5);
    }
    if (measurements[index].varying) {
        pel_blur_field field =
            pel_field_of_grid(random_kernel(run, (pel_shape){6, planes, kernel.shape.h, kernel.shape.w}), 2,
                              3, (double)measured.h, (double)measured.w);
        field.cover = random_vec(run, (pel_shape){1, 1, measured.h, measured.w});
        PEL_MAP(field.cover, CLAMP, .a = field.cover, .p = 0, .q = 1);
        const pel_linop *blur = pel_varying_blur(run, measured, &field, measurements[index].boundary);
        return mask.data ? pel_weighted(run, blur, mask) : blur;
    }
    return pel_imaging(run, measured, kernel, measurements[index].boundary, measurements[index].scale, mask);
}
