/* A prior, as samplers see it: the denoiser D(z, tau) for z = x + tau * (standard Gaussian), x on [-1, 1].
 *
 * It takes batches of any size of image, with one channel or three, on the back end that it names. Scratch
 * memory, and what a call leaves for `gradient` and `variance`, belong to the run of the output. */
#ifndef PEL_PRIORS_PRIOR_H
#define PEL_PRIORS_PRIOR_H

#include "base/vec.h"
#include "models/hint.h"
#include "pellucid/prior.h"

/* What a call must keep for later. */
typedef enum pel_keep { PEL_KEEP_NOTHING = 0, PEL_KEEP_GRADIENT = 1, PEL_KEEP_VARIANCE = 2 } pel_keep;

/* The rest of a call. A prior may ignore all but `keep`. */
typedef struct pel_request {
    unsigned keep;        /* A sum of pel_keep. */
    bool draft;           /* A rough answer will do. Nothing is kept then. */
    const pel_hint *hint; /* NULL: the noise is white. */
} pel_request;

typedef struct pel_prior_ops {
    /* x = D(z, tau). The two are distinct. */
    void (*denoise)(const pel_prior *prior, pel_vec x, pel_vec z, double tau, pel_request request);
    /* out = (dD/dz)^T w at the run's last call. NULL if there is no gradient. */
    void (*gradient)(const pel_prior *prior, pel_vec out, pel_vec w);
    /* ADM's variance code v of the run's last call. NULL if there is none. */
    void (*variance)(const pel_prior *prior, pel_vec v);
    void (*destroy)(pel_prior *prior);
} pel_prior_ops;

/* First member of every concrete prior. */
struct pel_prior {
    const pel_prior_ops *ops;
    const pel_backend *backend;
    const char *device; /* For pel_prior_device. NULL: the CPU. */
    double tau_min, tau_max;

    /* The bytes of host memory that calls on a batch of this shape would take. NULL: none to speak of. */
    double (*memory)(const pel_prior *prior, pel_shape shape, bool gradient, size_t threads);

    bool knows_photographs; /* It expects their contrast. A denoiser of the caller's is taken at its word. */
    bool takes_hints;

    /* JSON that was fitted to these weights and stored with them, or NULL. */
    const char *schedule, *calibration;

    uint64_t fingerprint; /* Tells sets of weights apart, for what users store about one. 0: not known. */
};

#endif
