/* Where the weights that have a short name are published. */
#include "base/error.h"
#include "pellucid/metrics.h"

const pel_hub_file *pel_hub_file_at(size_t index)
{
    static const pel_hub_file priors[] = {
        {"ffhq", "deepinv/diffunet", "diffusion_ffhq_10m.pt"},
        {"imagenet", "deepinv/diffunet", "diffusion_openai.pt"},
    };
    return index < PEL_COUNT(priors) ? &priors[index] : NULL;
}

const pel_hub_file *pel_lpips_hub_file(void)
{
    static const pel_hub_file backbone = {"vgg", "timm/vgg16.tv_in1k", "model.safetensors"};
    return &backbone;
}
