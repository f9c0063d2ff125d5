#include "estimate/empty_faces.h"

/* A face is empty, and is not, at these shares of the detail in the sharpest slice. */
static const double EMPTY_BELOW = 0.1, FULL_ABOVE = 0.2;
/* Of the second differences, in pixels. It suits a PSF that is sampled as it should be. */
enum { STEP = 2 };

typedef struct detail {
    double energy, error;
} detail;

/* The products of the second differences in neighbouring lines, to which noise adds nothing on average. */
static detail detail_of(pel_vec slice, const float *known)
{
    const ptrdiff_t h = (ptrdiff_t)slice.shape.h, w = (ptrdiff_t)slice.shape.w;
    double sum = 0, squares = 0;
    for (ptrdiff_t y = STEP; y < h - STEP; y++)
        for (ptrdiff_t x = STEP; x < w - STEP; x++)
            for (int axis = 0; axis < 2; axis++) {
                const ptrdiff_t i = y * w + x, along = STEP * (axis ? w : 1), j = i + (axis ? 1 : w);
                const float *v = slice.data;
                if (known && known[i - along] * known[i] * known[i + along] * known[j - along] * known[j] *
                                     known[j + along] ==
                                 0)
                    continue;
                const double product = (double)(v[i - along] - 2 * v[i] + v[i + along]) *
                                       (v[j - along] - 2 * v[j] + v[j + along]);
                sum += product;
                squares += product * product;
            }
    return (detail){sum, squares > 0 || !known ? sqrt(squares) : INFINITY};
}

void pel_find_empty_faces(double emptiness[2], pel_vec y, pel_vec known)
{
    const size_t slices = pel_vec_planes(y);
    double sharpest = 0, faces[2] = {0};
    for (size_t z = 0; z < slices && pel_run_poll(y.run); z++) {
        const detail d = detail_of(pel_vec_plane(y, z), known.data ? pel_vec_plane(known, z).data : NULL);
        sharpest = fmax(sharpest, d.energy - 2 * d.error);
        if (z == 0 || z == slices - 1)
            faces[z > 0] = fmax(d.energy, 0) + 2 * d.error;
    }
    for (int i = 0; i < 2; i++)
        emptiness[i] = sharpest > 0
                           ? fmin(fmax((FULL_ABOVE - faces[i] / sharpest) / (FULL_ABOVE - EMPTY_BELOW), 0), 1)
                           : 0;
}
