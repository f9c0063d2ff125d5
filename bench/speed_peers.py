"""What a user would otherwise run, for speed.py.

Each function prepares, and returns the work that is timed. That returns an image on 0..1, if there is one to score.
"""

import subprocess
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import baselines
import deepinv
import lpips as lpips_package
import networks
import numpy as np
import torch
from PIL import Image
from scipy import signal
from scipy.sparse import linalg
from skimage import metrics, restoration, transform

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "train"))
import network  # noqa: E402

Work = Callable[[], Any]


@dataclass
class Problem:
    y: np.ndarray  # Floats on 0..1, with an axis of channels.
    truth: np.ndarray
    file: Path  # That holds y.
    arrays: dict[str, np.ndarray]  # The kernel, mask or matrix.
    settings: dict[str, str]  # How y was made, and is to be restored.
    weights: Path


def _by_channel(y: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> Work:
    return lambda: np.dstack([function(y[..., c]) for c in range(y.shape[2])])


def richardson_lucy(p: Problem) -> Work:
    return _by_channel(p.y, lambda y: restoration.richardson_lucy(y, p.arrays["kernel"], num_iter=30))


def wiener(p: Problem) -> Work:
    """With the frame continued by reflection, and a balance that suits the true noise."""
    kernel, balance = p.arrays["kernel"], 60 * float(p.settings.get("noise", 0.005)) ** 2
    pad = 0 if p.settings.get("boundary") == "periodic" else len(kernel)
    inside = slice(pad, -pad or None)
    return _by_channel(p.y, lambda y: restoration.wiener(np.pad(y, pad, "reflect"), kernel, balance)[inside, inside])


def non_local_means(p: Problem) -> Work:
    sigma = float(p.settings["noise"])
    return lambda: restoration.denoise_nl_means(p.y, 5, 6, 0.6 * sigma, sigma=sigma, channel_axis=-1)


def total_variation(p: Problem) -> Work:
    return lambda: restoration.denoise_tv_chambolle(p.y, 0.7 * float(p.settings["noise"]), channel_axis=-1)


def bicubic(p: Problem) -> Work:
    return lambda: transform.rescale(p.y, int(p.settings["scale"]), 3, channel_axis=-1)


def biharmonic(p: Problem) -> Work:
    return lambda: restoration.inpaint_biharmonic(p.y, p.arrays["mask"], channel_axis=-1)


def lsqr(p: Problem) -> Work:
    return lambda: (
        0.5 + linalg.lsqr(a := p.arrays["matrix"], p.y.ravel() - a.sum(1) / 2, 0.05)[0].reshape(p.truth.shape)
    )


def _tensor(image: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.atleast_3d(image)).permute(2, 0, 1)[None].contiguous()


class BuiltIn(torch.nn.Module):
    """Pellucid's own prior in PyTorch, in deepinv's terms: images and noise levels on 0..1."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = network.for_inference(network.read_prior(ROOT / "assets/builtin.safetensors")[0], torch.float32)

    def forward(self, x: torch.Tensor, sigma: torch.Tensor | float) -> torch.Tensor:
        height, width = x.shape[2:]
        z = torch.nn.functional.pad(2 * x.float() - 1, (0, -width % 8, 0, -height % 8), "reflect")
        tau = torch.tensor([max(2 * float(sigma), network.TAU_MIN)])
        return (network.denoise(self.weights, z, tau)[..., :height, :width] + 1) / 2


def _sample(p: Problem, sampler: torch.nn.Module) -> Work:
    y, noise = _tensor(p.y), deepinv.physics.GaussianNoise(float(p.settings["noise"]))
    physics = deepinv.physics.BlurFFT(y.shape[1:], _tensor(p.arrays["kernel"]), noise_model=noise)
    return lambda: sampler(y, physics)[0].detach().permute(1, 2, 0).numpy()


def _diffpir(p: Problem, denoiser: torch.nn.Module) -> Work:
    noise, calls = float(p.settings["noise"]), int(p.settings["calls"])
    return _sample(p, deepinv.sampling.DiffPIR(denoiser, deepinv.optim.L2(), noise, calls))


def deepinv_diffpir(p: Problem) -> Work:
    return _diffpir(p, BuiltIn())


def deepinv_dps(p: Problem) -> Work:
    return _sample(p, deepinv.sampling.DPS(BuiltIn(), num_steps=int(p.settings["calls"]) + 1))


def deepinv_ddrm(p: Problem) -> Work:
    return _sample(p, deepinv.sampling.DDRM(BuiltIn(), np.linspace(1, 0, int(p.settings["calls"]))))


def deepinv_prior(p: Problem) -> Work:
    """As many calls of the same network. Most have random weights, so there is no image to score."""
    name = p.settings["prior"]
    module = networks.load(name, p.weights).module
    work = _diffpir(p, baselines.Denoiser(module) if name == "cifar" else module.network)
    return lambda: work().shape


def convolve(p: Problem) -> Work:
    kernel = p.arrays["kernel"]
    work = _by_channel(p.y, lambda x: signal.oaconvolve(np.pad(x, len(kernel) // 2, "reflect"), kernel, "valid"))
    return lambda: work().shape


def reduce(p: Problem) -> Work:
    size = [n // int(p.settings["scale"]) for n in p.y.shape[1::-1]]
    work = _by_channel(p.y, lambda x: np.asarray(Image.fromarray(x).resize((*size,), Image.Resampling.BICUBIC)))
    return lambda: work().shape


def add_noise(p: Problem) -> Work:
    return lambda: (p.y + 0.05 * np.random.default_rng(0).standard_normal(p.y.shape, np.float32)).shape


def count_photons(p: Problem) -> Work:
    return lambda: np.random.default_rng(0).poisson(255 * p.y).shape


def scores(p: Problem) -> Work:
    common = {"data_range": 1, "channel_axis": 2}
    return lambda: (
        metrics.peak_signal_noise_ratio(p.truth, p.y, data_range=1),
        metrics.structural_similarity(p.truth, p.y, **common),
        metrics.structural_similarity(p.truth, p.y, gaussian_weights=True, **common),
    )


def lpips(p: Problem) -> Work:
    warnings.simplefilter("ignore", UserWarning)  # Of the way that it calls torchvision.
    model = lpips_package.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False).requires_grad_(False)
    return lambda: model(_tensor(p.y), _tensor(p.truth)).item()


def copy(p: Problem) -> Work:
    """A whole process, as the command is, that reads the file and writes it with the same quality."""
    pillow = "from PIL import Image; Image.open(a).save(b, {})"
    program = {
        ".npy": "import numpy; numpy.save(b, numpy.load(a))",
        ".tif": "import tifffile; tifffile.imwrite(b, tifffile.imread(a))",
        ".fits": "from astropy.io import fits; fits.writeto(b, fits.getdata(a), overwrite=True)",
        ".png": pillow.format(""),
        ".jpg": pillow.format("quality=95, subsampling='4:4:4'"),
        ".avif": pillow.format("quality=90, subsampling='4:4:4'"),
        ".webp": pillow.format("lossless=True"),
    }[p.file.suffix]
    words = [sys.executable, "-c", f"import sys; a, b = sys.argv[1:]; {program}", p.file, p.file.with_stem("peer")]
    return lambda: subprocess.check_call([str(word) for word in words])
