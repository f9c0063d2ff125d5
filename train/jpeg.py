"""Baseline JPEG on a batch, with tables as varied as those of cameras and editors."""

import math
from functools import cache

import torch
import torch.nn.functional as F
from chance import chance, log_uniform, uniform
from hints import LEVEL
from torch import Tensor


@cache
def dct(side: int) -> Tensor:
    """The orthonormal transform of each run of 8 values."""
    u = torch.arange(8.0)
    block = (math.pi * u[:, None] * (u + 0.5) / 8).cos() * torch.where(u == 0, 1 / 8, 2 / 8).sqrt()[:, None]
    return torch.kron(torch.eye(side // 8), block)


@cache
def colour_matrices() -> tuple[Tensor, Tensor]:
    """From RGB to YCbCr (ITU-T T.871), and back."""
    forward = torch.tensor([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
    return forward, forward.inverse()


def mix_channels(matrix: Tensor, x: Tensor) -> Tensor:
    return (matrix @ x.flatten(2)).view_as(x)


def random_tables(n: int) -> Tensor:
    """[n, 2, 8, 8], for brightness and colour. They follow the standard's examples from quality 98 down to 8."""
    u = torch.arange(8.0)
    radius = u[:, None].hypot(u)
    brightness = 11 + 100 * ((radius - 5.2) / 1.0).sigmoid() + 4 * (radius == 0)
    colour = 15 + 84 * ((radius - 3.3) / 0.55).sigmoid()
    tilt = torch.where(chance(0.7, n, 1, 1, 1), 1, uniform(0.3, 1.1, n, 1, 1, 1))
    scale = log_uniform(0.04, 6.5, n, 1, 1, 1) * (0.1 * torch.randn(n, 2, 8, 8)).exp()
    return (scale * 15 * (torch.stack([brightness, colour]) / 15) ** tilt).round().clamp(1, 255) * LEVEL


def typical_steps(tables: Tensor) -> Tensor:
    """The geometric mean over the coefficients that pictures use: those with 1 <= u + v <= 7."""
    order = torch.arange(8)[:, None] + torch.arange(8)
    used = (order >= 1) & (order <= 7)
    return ((tables.log() * used).sum((2, 3), keepdim=True) / used.sum()).exp()


def quantise(x: Tensor, table: Tensor) -> Tensor:
    basis, steps = dct(x.shape[-1]), table.repeat(1, 1, x.shape[-1] // 8, x.shape[-1] // 8)
    return basis.T @ ((basis @ x @ basis.T / steps).round() * steps) @ basis


def compress(x: Tensor, tables: Tensor, subsampled: Tensor) -> Tensor:
    """Square pictures on [-1, 1], whose side is a multiple of 16."""
    forward, backward = colour_matrices()
    brightness, colour = mix_channels(forward, x).split([1, 2], 1)
    small = F.interpolate(quantise(F.avg_pool2d(colour, 2), tables[:, 1:]), scale_factor=2.0, mode="bilinear")
    colour = torch.where(subsampled, small, quantise(colour, tables[:, 1:]))
    return mix_channels(backward, torch.cat([quantise(brightness, tables[:, :1]), colour], 1))


def compress_anywhere(x: Tensor, tables: Tensor, subsampled: Tensor) -> Tensor:
    """Half the time the grid of blocks starts elsewhere, as after a crop or a turn."""
    side = x.shape[-1]
    steps, offset = torch.arange(side), torch.randint(16, [2, 1]) * chance(0.5, 1)
    (rows, columns), (rows_back, columns_back) = (steps + offset) % side, (steps - offset) % side
    compressed = compress(x.index_select(2, rows).index_select(3, columns), tables, subsampled)
    return compressed.index_select(2, rows_back).index_select(3, columns_back)
