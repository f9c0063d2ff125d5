#include "priors/adapters/contrast.h"

/* An amplitude as below. Photographs have about 0.7. */
static const double LEAST_USUAL = 0.3, LEAST_CONTRAST = 1e-3;

/* Pictures centre + contrast * (those of the inner prior). */
typedef struct faint_prior {
    pel_prior base;
    const pel_prior *inner;
    double centre, contrast;
} faint_prior;

static void faint_denoise(const pel_prior *prior, pel_vec x, pel_vec z, double tau, unsigned keep)
{
    const faint_prior *f = (const faint_prior *)prior;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec stretched = pel_vec_like(z);
    PEL_MAP(stretched, RESCALE, .a = z, .p = f->centre, .q = 1 / f->contrast);
    f->inner->ops->denoise(f->inner, x, stretched, tau / f->contrast, keep);
    PEL_MAP(x, AFFINE, .a = x, .p = f->contrast, .q = f->centre);
    pel_run_release(x.run, mark);
}

/* The square root of E d^4 / E d^2, for deviations d from the centre. For a photograph it is near twice the
 * standard deviation, but unlike that it stays large for a few bright things on a dark ground, which need no
 * stretching. */
static double amplitude_of(double *centre, pel_vec y, pel_vec known)
{
    const pel_mark mark = pel_run_mark(y.run);
    *centre = pel_vec_mean(y) / (known.data ? pel_vec_mean(known) : 1); /* What is not known is 0. */
    const pel_vec squares = pel_vec_like(pel_vec_plane(y, 0));
    double second = 0, fourth = 0;
    for (size_t i = 0; i < pel_vec_planes(y); i++) {
        PEL_MAP(squares, AFFINE, .a = pel_vec_plane(y, i), .p = 1, .q = -*centre);
        if (known.data)
            pel_vec_multiply(squares, squares, known);
        second += pel_vec_dot(squares, squares);
        pel_vec_multiply(squares, squares, squares);
        fourth += pel_vec_dot(squares, squares);
    }
    pel_run_release(y.run, mark);
    return second > 0 ? sqrt(fourth / second) : 0;
}

const pel_prior *pel_faint_prior(double *log_contrast, const pel_prior *inner, pel_vec y, pel_vec known)
{
    static const pel_prior_ops ops = {.denoise = faint_denoise};
    double centre;
    const double contrast = fmax(amplitude_of(&centre, y, known) / LEAST_USUAL, LEAST_CONTRAST);
    faint_prior *f = contrast < 1 ? pel_run_alloc(y.run, 1, sizeof *f) : NULL;
    *log_contrast = f ? log(contrast) : 0;
    if (!f)
        return inner;
    *f = (faint_prior){*inner, inner, centre, contrast};
    f->base.ops = &ops;
    f->base.tau_min *= contrast;
    f->base.tau_max *= contrast;
    return &f->base;
}
