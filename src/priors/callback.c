/* A denoiser of the caller's as a prior. */
#include "base/memory.h"
#include "base/vec.h"
#include "priors/prior.h"

typedef struct callback_prior {
    pel_prior base;
    pel_denoiser denoiser;
} callback_prior;

static void denoise(const pel_prior *prior, pel_vec x, pel_vec z, double tau,
                    __attribute__((unused)) pel_request request)
{
    const pel_denoiser *denoiser = &((const callback_prior *)prior)->denoiser;
    for (size_t i = 0; i < z.shape.n && pel_run_poll(x.run); i++)
        if (denoiser->denoise(denoiser->context, pel_vec_item(x, i).data, pel_vec_item(z, i).data, z.shape.c,
                              z.shape.h, z.shape.w, tau))
            pel_run_blame(x.run, "prior", PEL_ERR_CALLBACK, "the denoiser failed at tau = %g", tau);
    if (!isfinite(pel_vec_norm(x)))
        pel_run_blame(x.run, "prior", PEL_ERR_NUMERIC, "the denoiser returned NaN or infinity at tau = %g",
                      tau);
}

static void destroy(pel_prior *prior)
{
    pel_free(prior);
}

pel_status pel_prior_from_denoiser(pel_prior **out, const pel_denoiser *denoiser, pel_error *err)
{
    static const pel_prior_ops ops = {.denoise = denoise, .destroy = destroy};
    *out = NULL;
    if (!denoiser->denoise)
        return pel_blame(err, "prior", PEL_ERR_ARGUMENT, "the denoiser has no function");
    if (!(0 < denoiser->tau_min && denoiser->tau_min < denoiser->tau_max && isfinite(denoiser->tau_max)))
        return pel_blame(err, "prior", PEL_ERR_ARGUMENT,
                         "a denoiser needs 0 < tau_min < tau_max < infinity, not %g and %g",
                         denoiser->tau_min, denoiser->tau_max);
    callback_prior *prior = pel_alloc(1, sizeof *prior);
    if (!prior)
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for the prior");
    *prior = (callback_prior){{.ops = &ops,
                               .backend = &pel_cpu_backend,
                               .tau_min = denoiser->tau_min,
                               .tau_max = denoiser->tau_max},
                              *denoiser};
    *out = &prior->base;
    return PEL_OK;
}
