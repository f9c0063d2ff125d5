/* A prior on volumes that needs no network: structures are smooth along themselves, whichever way they run.
 *
 * With J the local mean of grad u grad u^T, t its trace, and L the local mean of (Laplacian u)^2, the penalty
 * on a volume u whose noise is 1 is half the sum of
 *
 *     relief (edges sqrt(t + flat) grad u^T (J + flat I)^-1 grad u  +  curvature (Laplacian u)^2 / sqrt(t +
 * gentle))
 *
 * The first term is a total variation that follows the structure tensor: it smooths along filaments and
 * membranes and spares their edges. The second keeps spots round, which the first would flatten. Both grow
 * where there is no more structure than noise would make, and give way where a spot is clearly as small as a
 * voxel:
 *
 *     relief = (1 + plain / (1 + t / 0.3)) / (1 + points (L / (t + 1))^3)
 *
 * J and L are held fixed between renewals, so the penalty is quadratic. */
#ifndef PEL_PRIORS_ROUGHNESS_H
#define PEL_PRIORS_ROUGHNESS_H

#include "base/vec.h"

typedef struct pel_roughness_weights {
    double edges, curvature, points, plain;
    double flat, gentle;
} pel_roughness_weights;

typedef struct pel_roughness {
    pel_vec diffusivity; /* The matrix of the first term. */
    pel_vec stiffness;   /* The factor of the second. */
    pel_vec bound;       /* A diagonal that is no less than the penalty's Hessian. */
} pel_roughness;

/* For volumes like u. It has to be renewed before it is used. */
pel_roughness pel_roughness_for(pel_vec u);

/* For a volume whose noise is `noise`: the penalty is that of u / noise. */
void pel_roughness_renew(const pel_roughness *r, pel_vec u, double noise, pel_roughness_weights weights);

/* Minus the gradient of the penalty. */
void pel_roughness_pull(const pel_roughness *r, pel_vec out, pel_vec u);

#endif
