"""The compact networks, as functions of named tensors, and the file that holds a prior.

src/models/compact.c and own_denoiser.c build the same networks from the same names.
"""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from hints import TRAITS, Hint, along_curve
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

Weights = dict[str, Tensor]
Levels = tuple[tuple[int, int, int], ...]

TAU_MIN, TAU_MAX = 0.002, 160.0
SIGMA_DATA = 0.5
HARMONICS, EMBEDDING = 8, 56
HEADER = {
    "format": "pellucid-prior",
    "architecture": "compact",
    "tau_min": f"{TAU_MIN:g}",
    "tau_max": f"{TAU_MAX:g}",
}
VERSION = 2

# Width, and residual blocks on the way down and on the way up, at 1/2, 1/4 and 1/8 of the picture's side.
LEVELS = ((64, 1, 2), (128, 2, 2), (128, 4, 0))
DRAFT_LEVELS = ((32, 0, 0), (96, 1, 1), (128, 2, 0))  # For the early calls, which need no fine detail.


def filters(outputs: int, inputs: int, size: int, gain: float = 1) -> Tensor:
    return torch.randn(outputs, inputs, size, size) * gain / math.sqrt(inputs * size * size)


def random_body(planes: int, levels: Levels, conditions: int) -> Weights:
    """The head, the blocks and the way down."""
    weights = {"head": filters(levels[0][0], 4 * planes, 3)}
    for level, (width, *counts) in enumerate(levels):
        for way, count in zip(("encode", "decode"), counts, strict=True):
            for block in (f"{way}.{level}.{i}" for i in range(count)):
                weights[f"{block}.first"] = filters(width, width, 3)
                weights[f"{block}.second"] = filters(width, width, 3, 0.3)
                weights[f"{block}.noise"] = torch.zeros(2 * width, conditions)
        if level + 1 < len(levels):
            weights[f"down.{level}"] = filters(levels[level + 1][0], width, 2)
    return weights


def random_embedding() -> Tensor:
    return torch.randn(EMBEDDING, HARMONICS + TRAITS) * 0.15


def random_denoiser(levels: Levels) -> Weights:
    weights = random_body(6, levels, HARMONICS + EMBEDDING)
    weights["head"][:, 12:] *= 0.3
    for level in range(len(levels) - 1):  # As ConvTranspose2d: inputs first.
        weights[f"up.{level}"] = filters(levels[level + 1][0], levels[level][0], 2, 0.5)
    return weights | {"tail": filters(12, levels[0][0], 3, 0.05), "embed": random_embedding()}


def named(prefix: str, weights: Weights) -> Weights:
    return {f"{prefix}.{name}": w for name, w in weights.items()}


def part(weights: Weights, prefix: str) -> Weights:
    return {name.removeprefix(f"{prefix}."): w for name, w in weights.items() if name.startswith(f"{prefix}.")}


def initial_weights() -> Weights:
    return random_denoiser(LEVELS) | named("draft", random_denoiser(DRAFT_LEVELS))


def for_inference(weights: Weights, dtype: torch.dtype) -> Weights:
    """The filters in the type and layout of the convolutions. Gradients flow back to `weights`."""
    return {n: w.to(dtype, memory_format=torch.channels_last) if w.ndim == 4 else w for n, w in weights.items()}


def blocks(weights: Weights, prefix: str, x: Tensor, conditions: Tensor) -> Tensor:
    i = 0
    while f"{prefix}.{i}.first" in weights:
        first, second, noise = (weights[f"{prefix}.{i}.{name}"] for name in ("first", "second", "noise"))
        log_scale, shift = (conditions @ noise.T)[..., None, None].chunk(2, dim=1)
        hidden = torch.addcmul(shift.to(x.dtype), F.conv2d(x, first, padding=1), log_scale.exp().to(x.dtype))
        x = x + F.conv2d(hidden.relu_(), second, padding=1)
        i += 1
    return x


def descend(weights: Weights, level: int, x: Tensor, conditions: Tensor) -> Tensor:
    """A U-Net from this level on. Without a way up, its result has the lowest level's size."""
    x = blocks(weights, f"encode.{level}", x, conditions)
    if f"down.{level}" in weights:
        below = descend(weights, level + 1, F.conv2d(x, weights[f"down.{level}"], stride=2), conditions)
        if f"up.{level}" not in weights:
            return below
        x = x + F.conv_transpose2d(below, weights[f"up.{level}"], stride=2)
    return blocks(weights, f"decode.{level}", x, conditions)


def run(weights: Weights, x: Tensor, conditions: Tensor) -> Tensor:
    x = F.pixel_unshuffle(x.to(weights["head"].dtype), 2).contiguous(memory_format=torch.channels_last)
    x = descend(weights, 0, F.conv2d(x, weights["head"], padding=1), conditions)
    return F.conv2d(x, weights["tail"], padding=1)


def output_scale(tau: Tensor) -> Tensor:
    """The error of the best linear denoiser, which is also the factor on the network's output."""
    return tau * SIGMA_DATA * (tau**2 + SIGMA_DATA**2).rsqrt()


def conditions_of(weights: Weights, tau: Tensor, hint: Hint) -> Tensor:
    """How the blocks see the noise: cosines over the range of ln tau, and one hidden layer on those and the traits."""
    position = (tau / TAU_MIN).log() / math.log(TAU_MAX / TAU_MIN)
    harmonics = (math.pi * position[:, None] * torch.arange(HARMONICS, device=tau.device)).cos()
    hidden = (torch.cat([harmonics, hint.traits.flatten(1).to(tau.dtype)], 1) @ weights["embed"].T).relu()
    return torch.cat([harmonics, hidden], 1)


def denoise(weights: Weights, z: Tensor, tau: Tensor, hint: Hint | None = None) -> Tensor:
    """D(z, tau) for a batch on [-1, 1] with sides that are multiples of 8, and one tau for each picture.

    The scaling is that of Karras et al. 2022: D = c_skip z + c_out F(c_in z, tau). F also gets a map of the noise.
    """
    hint = hint or Hint.none(len(z))
    conditions, tau = conditions_of(weights, tau, hint), tau[:, None, None, None]
    variance = tau**2 + SIGMA_DATA**2
    planes = torch.cat([z * variance.rsqrt(), along_curve(hint.curve.to(z.dtype), z.detach())], 1)
    return SIGMA_DATA**2 / variance * z + output_scale(tau) * F.pixel_shuffle(run(weights, planes, conditions), 2)


def hearing_hints(weights: Weights) -> Weights:
    """A network of version 1 as the same function in version 2, in which it can learn to use hints."""
    wider = {name: F.pad(w, [0, EMBEDDING]) for name, w in weights.items() if name.endswith(".noise")}
    return weights | wider | {"head": F.pad(weights["head"], [0, 0, 0, 0, 0, 12]), "embed": random_embedding()}


def read_tensors(path: Path) -> tuple[Weights, dict[str, str]]:
    """In float32, with the file's metadata."""
    with torch.device("cpu"), safe_open(path, "pt") as file:
        return {name: file.get_tensor(name).float() for name in file.keys()}, file.metadata() or {}  # noqa: SIM118


def read_prior(path: Path) -> tuple[Weights, str]:
    """The weights, and the text of the schedule."""
    weights, metadata = read_tensors(path)
    for key, wanted in HEADER.items():
        if metadata.get(key) != wanted:
            raise ValueError(f"{path}: its {key} is {metadata.get(key)}, and this script needs {wanted}")
    if metadata.get("version") not in ("1", str(VERSION)):
        raise ValueError(f"{path}: its version is {metadata.get('version')}, and this script reads up to {VERSION}")
    return weights if "embed" in weights else hearing_hints(weights), metadata.get("schedule", "{}")


def file_bytes(weights: Weights, metadata: dict[str, str]) -> bytes:
    tensors = {name: w.detach().half().cpu().contiguous() for name, w in weights.items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("the training diverged: try a lower --rate")
    return save(tensors, metadata)


def prior_bytes(weights: Weights, schedule: str | None) -> bytes:
    return file_bytes(weights, HEADER | {"version": str(VERSION)} | ({"schedule": schedule} if schedule else {}))
