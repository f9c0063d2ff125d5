#include "priors/device.h"

#include "base/backend.h"

enum { CPU_ACTIVATION_BYTES = 400 << 20 };

pel_status pel_place_model(pel_placement *out, const pel_model *model, const pel_prior_options *options,
                           pel_run *run)
{
    *out = (pel_placement){.backend = &pel_cpu_backend, .activation_bytes = CPU_ACTIVATION_BYTES};
    if (options->device == PEL_DEVICE_CUDA)
        return pel_run_fail(run, PEL_ERR_UNSUPPORTED, "this build has no CUDA support");
    return pel_net_create(&out->net, model->graph, options->precision, run);
}
