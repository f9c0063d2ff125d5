/* Operations on each voxel of a volume and its neighbours, which both back ends compile. Opposite faces of
 * the volume meet. A symmetric 3 x 3 matrix is six channels: xx, yy, zz, xy, xz and yz. */
#ifndef PEL_BASE_STENCILS_H
#define PEL_BASE_STENCILS_H

#include "base/scalar.h"

#include <stddef.h>

enum { PEL_TENSOR_CHANNELS = 6 };

typedef struct pel_stencil_args {
    float *out;
    const float *a, *b;
    ptrdiff_t voxels; /* From one channel to the next. */
    float p, q;
} pel_stencil_args;

/* The steps from a voxel to its two neighbours along x, y and z. */
typedef struct pel_neighbours {
    ptrdiff_t back[3], on[3];
} pel_neighbours;

PEL_INLINE ptrdiff_t pel_step_back(ptrdiff_t at, ptrdiff_t side)
{
    return at == 0 ? side - 1 : -1;
}

PEL_INLINE ptrdiff_t pel_step_on(ptrdiff_t at, ptrdiff_t side)
{
    return at == side - 1 ? 1 - side : 1;
}

PEL_INLINE pel_neighbours pel_neighbours_of(const ptrdiff_t place[3], const ptrdiff_t sides[3])
{
    const ptrdiff_t w = sides[0], area = w * sides[1];
    const pel_neighbours n = {{pel_step_back(place[0], w), w * pel_step_back(place[1], sides[1]),
                               area * pel_step_back(place[2], sides[2])},
                              {pel_step_on(place[0], w), w * pel_step_on(place[1], sides[1]),
                               area * pel_step_on(place[2], sides[2])}};
    return n;
}

PEL_INLINE float pel_laplacian_at(const float *a, pel_neighbours n)
{
    return a[n.back[0]] + a[n.on[0]] + a[n.back[1]] + a[n.on[1]] + a[n.back[2]] + a[n.on[2]] - 6 * a[0];
}

/* out = p a + q (the Laplacian of a) */
PEL_INLINE void pel_stencil_laplacian(pel_stencil_args s, ptrdiff_t i, pel_neighbours n)
{
    s.out[i] = s.p * s.a[i] + s.q * pel_laplacian_at(s.a + i, n);
}

/* out = b (the Laplacian of a) */
PEL_INLINE void pel_stencil_weighted_laplacian(pel_stencil_args s, ptrdiff_t i, pel_neighbours n)
{
    s.out[i] = s.b[i] * pel_laplacian_at(s.a + i, n);
}

/* out = g g^T, averaged over the eight one-sided gradients g of a. */
PEL_INLINE void pel_stencil_structure(pel_stencil_args s, ptrdiff_t i, pel_neighbours n)
{
    const float *a = s.a + i;
    const float x0 = a[0] - a[n.back[0]], y0 = a[0] - a[n.back[1]], z0 = a[0] - a[n.back[2]];
    const float x1 = a[n.on[0]] - a[0], y1 = a[n.on[1]] - a[0], z1 = a[n.on[2]] - a[0];
    s.out[i] = 0.5F * (x0 * x0 + x1 * x1);
    s.out[i + s.voxels] = 0.5F * (y0 * y0 + y1 * y1);
    s.out[i + 2 * s.voxels] = 0.5F * (z0 * z0 + z1 * z1);
    s.out[i + 3 * s.voxels] = 0.25F * (x0 + x1) * (y0 + y1);
    s.out[i + 4 * s.voxels] = 0.25F * (x0 + x1) * (z0 + z1);
    s.out[i + 5 * s.voxels] = 0.25F * (y0 + y1) * (z0 + z1);
}

/* out = b (a + (p + q trace a) I)^-1, for matrices a without negative eigenvalues. `out` may be a. */
PEL_INLINE void pel_stencil_inverse(pel_stencil_args s, ptrdiff_t i, __attribute__((unused)) pel_neighbours n)
{
    const float *a = s.a + i;
    const float trace = a[0] + a[s.voxels] + a[2 * s.voxels], ridge = s.p + s.q * trace;
    const float unit = 1 / (trace + ridge); /* Keeps the determinant within the range of floats. */
    const float xx = (a[0] + ridge) * unit, yy = (a[s.voxels] + ridge) * unit;
    const float zz = (a[2 * s.voxels] + ridge) * unit;
    const float xy = a[3 * s.voxels] * unit, xz = a[4 * s.voxels] * unit, yz = a[5 * s.voxels] * unit;
    const float first = yy * zz - yz * yz, second = xz * yz - xy * zz, third = xy * yz - xz * yy;
    const float scale = s.b[i] * unit / (xx * first + xy * second + xz * third);
    s.out[i] = scale * first;
    s.out[i + s.voxels] = scale * (xx * zz - xz * xz);
    s.out[i + 2 * s.voxels] = scale * (xx * yy - xy * xy);
    s.out[i + 3 * s.voxels] = scale * second;
    s.out[i + 4 * s.voxels] = scale * third;
    s.out[i + 5 * s.voxels] = scale * (xy * xz - xx * yz);
}

/* Twice d/du (d da/du), where `back` and `on` are the steps along u. */
PEL_INLINE float pel_flow_along(const float *a, const float *d, ptrdiff_t back, ptrdiff_t on)
{
    return (d[0] + d[on]) * (a[on] - a[0]) + (d[0] + d[back]) * (a[back] - a[0]);
}

/* Four times d/du (d da/dv) + d/dv (d da/du). */
PEL_INLINE float pel_flow_across(const float *a, const float *d, pel_neighbours n, int u, int v)
{
    return a[n.on[u] + n.on[v]] * (d[n.on[u]] + d[n.on[v]]) +
           a[n.back[u] + n.back[v]] * (d[n.back[u]] + d[n.back[v]]) -
           a[n.on[u] + n.back[v]] * (d[n.on[u]] + d[n.back[v]]) -
           a[n.back[u] + n.on[v]] * (d[n.back[u]] + d[n.on[v]]);
}

/* out += div (b grad a), for matrices b: minus half the gradient of the sum of trace (b structure(a)). */
PEL_INLINE void pel_stencil_diffusion(pel_stencil_args s, ptrdiff_t i, pel_neighbours n)
{
    const float *a = s.a + i, *d = s.b + i;
    const float along = pel_flow_along(a, d, n.back[0], n.on[0]) +
                        pel_flow_along(a, d + s.voxels, n.back[1], n.on[1]) +
                        pel_flow_along(a, d + 2 * s.voxels, n.back[2], n.on[2]);
    const float across = pel_flow_across(a, d + 3 * s.voxels, n, 0, 1) +
                         pel_flow_across(a, d + 4 * s.voxels, n, 0, 2) +
                         pel_flow_across(a, d + 5 * s.voxels, n, 1, 2);
    s.out[i] += 0.5F * along + 0.25F * across;
}

/* clang-format off */
#define PEL_STENCILS(X) \
    X(LAPLACIAN, laplacian) \
    X(WEIGHTED_LAPLACIAN, weighted_laplacian) \
    X(STRUCTURE, structure) \
    X(INVERSE, inverse) \
    X(DIFFUSION, diffusion)
/* clang-format on */

#define PEL_STENCIL_NAME(NAME, name) PEL_STENCIL_##NAME,
typedef enum pel_stencil { PEL_STENCILS(PEL_STENCIL_NAME) } pel_stencil;

#endif
