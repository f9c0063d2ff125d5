"""The compact denoiser, as a function of named tensors, and the file that holds it.

src/models/compact.c builds the same network from the same names.
"""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

Weights = dict[str, Tensor]

TAU_MIN, TAU_MAX = 0.002, 160.0
SIGMA_DATA = 0.5
HARMONICS = 8
HEADER = {
    "format": "pellucid-prior",
    "version": "1",
    "architecture": "compact",
    "tau_min": f"{TAU_MIN:g}",
    "tau_max": f"{TAU_MAX:g}",
}

# Width, and residual blocks on the way down and on the way up, at 1/2, 1/4 and 1/8 of the picture's side.
LEVELS = ((64, 1, 2), (128, 1, 1), (128, 3, 0))


def initial_weights() -> Weights:
    def filters(outputs: int, inputs: int, size: int, gain: float = 1) -> Tensor:
        return torch.randn(outputs, inputs, size, size) * gain / math.sqrt(inputs * size * size)

    weights = {"head": filters(LEVELS[0][0], 12, 3), "tail": filters(12, LEVELS[0][0], 3, 0.05)}
    for level, (width, *counts) in enumerate(LEVELS):
        for way, count in zip(("encode", "decode"), counts, strict=True):
            for block in (f"{way}.{level}.{i}" for i in range(count)):
                weights[f"{block}.first"] = filters(width, width, 3)
                weights[f"{block}.second"] = filters(width, width, 3, 0.3)
                weights[f"{block}.noise"] = torch.zeros(2 * width, HARMONICS)
        if level + 1 < len(LEVELS):
            below = LEVELS[level + 1][0]
            weights[f"down.{level}"] = filters(below, width, 2)
            weights[f"up.{level}"] = filters(below, width, 2, 0.5)  # As ConvTranspose2d: inputs first.
    return weights


def for_inference(weights: Weights, dtype: torch.dtype) -> Weights:
    """The filters in the type and layout of the convolutions. Gradients flow back to `weights`."""
    return {n: w.to(dtype, memory_format=torch.channels_last) if w.ndim == 4 else w for n, w in weights.items()}


def _blocks(weights: Weights, prefix: str, x: Tensor, harmonics: Tensor) -> Tensor:
    i = 0
    while f"{prefix}.{i}.first" in weights:
        first, second, noise = (weights[f"{prefix}.{i}.{part}"] for part in ("first", "second", "noise"))
        log_scale, shift = (harmonics @ noise.T)[..., None, None].chunk(2, dim=1)
        hidden = torch.addcmul(shift.to(x.dtype), F.conv2d(x, first, padding=1), log_scale.exp().to(x.dtype))
        x = x + F.conv2d(hidden.relu_(), second, padding=1)
        i += 1
    return x


def _level(weights: Weights, level: int, x: Tensor, harmonics: Tensor) -> Tensor:
    x = _blocks(weights, f"encode.{level}", x, harmonics)
    if f"down.{level}" in weights:
        below = _level(weights, level + 1, F.conv2d(x, weights[f"down.{level}"], stride=2), harmonics)
        x = x + F.conv_transpose2d(below, weights[f"up.{level}"], stride=2)
    return _blocks(weights, f"decode.{level}", x, harmonics)


def output_scale(tau: Tensor) -> Tensor:
    """The error of the best linear denoiser, which is also the factor on the network's output."""
    return tau * SIGMA_DATA * (tau**2 + SIGMA_DATA**2).rsqrt()


def harmonics_of(tau: Tensor) -> Tensor:
    """How the blocks see the noise level: cosines over the range of ln tau."""
    position = (tau / TAU_MIN).log() / math.log(TAU_MAX / TAU_MIN)
    return (math.pi * position[:, None] * torch.arange(HARMONICS, device=tau.device)).cos()


def u_net(weights: Weights, x: Tensor, harmonics: Tensor) -> Tensor:
    x = F.pixel_unshuffle(x, 2).to(weights["head"].dtype, memory_format=torch.channels_last)
    x = _level(weights, 0, F.conv2d(x, weights["head"], padding=1), harmonics)
    return F.pixel_shuffle(F.conv2d(x, weights["tail"], padding=1), 2)


def denoise(weights: Weights, z: Tensor, tau: Tensor) -> Tensor:
    """D(z, tau) for a batch on [-1, 1] with sides that are multiples of 8, and one tau for each picture.

    The scaling is that of Karras et al. 2022: D = c_skip z + c_out F(c_in z, tau).
    """
    harmonics, tau = harmonics_of(tau), tau[:, None, None, None]
    variance = tau**2 + SIGMA_DATA**2
    return SIGMA_DATA**2 / variance * z + output_scale(tau) * u_net(weights, z * variance.rsqrt(), harmonics)


def read_prior(path: Path) -> tuple[Weights, str]:
    """The weights, in float32, and the text of the schedule."""
    with torch.device("cpu"), safe_open(path, "pt") as file:
        metadata = file.metadata() or {}
        for key, wanted in HEADER.items():
            if metadata.get(key) != wanted:
                raise ValueError(f"{path}: its {key} is {metadata.get(key)}, and this script needs {wanted}")
        weights = {name: file.get_tensor(name).float() for name in file.keys()}  # noqa: SIM118
        return weights, metadata.get("schedule", "{}")


def prior_bytes(weights: Weights, schedule: str) -> bytes:
    tensors = {name: w.detach().half().cpu().contiguous() for name, w in weights.items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("the training diverged: try a lower --rate")
    return save(tensors, HEADER | {"schedule": schedule})
