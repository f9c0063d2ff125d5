"""A deepinv operator, first with a deepinv denoiser as the prior, then with the built-in one."""

import deepinv
import pellucid
import torch
from panels import show
from skimage import data

torch.manual_seed(0)
picture = data.chelsea()[40:168, 130:258] / 255
truth = torch.from_numpy(picture).float().permute(2, 0, 1)[None]
physics = deepinv.physics.Inpainting((3, 128, 128), mask=0.3, pixelwise=False)
physics.set_noise_model(deepinv.physics.GaussianNoise(0.02))
y = physics(truth)

# Total variation needs no weights. With them, deepinv.models.DRUNet() goes in the same place.
denoiser = deepinv.models.TVDenoiser(n_it_max=30)
by_denoiser = pellucid.restore(y, operator=physics, noise=0.02, prior=denoiser).image
by_builtin = pellucid.restore(y, operator=physics, noise=0.02).image

tensors = {"30% of the values": y, "deepinv's TV": by_denoiser, "built-in prior": by_builtin}
show(picture, {name: x[0].permute(1, 2, 0).numpy() for name, x in tensors.items()})
