"""Random blur kernels, resampling filters and masks, each on the periodic grid of one crop."""

import math

import torch
from chance import chance, log_uniform, uniform
from pictures import CROP
from synthetic import random_field
from torch import Tensor
from torch.fft import rfft2


def offsets() -> Tensor:
    """The signed distance of each index from index 0, where a kernel has its centre."""
    return torch.fft.fftfreq(CROP) * CROP


def gaussians(n: int) -> Tensor:
    y, x, angle = offsets()[:, None], offsets(), uniform(0, math.pi, n, 1, 1)
    wide = uniform(0.5, 2.3, n, 1, 1) ** 2
    narrow = wide * torch.where(chance(0.7, n, 1, 1), 1, uniform(0.4, 1, n, 1, 1))
    u, v = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    return (-((u / wide) ** 2 + (v / narrow) ** 2) / 2).exp()


def disks(n: int) -> Tensor:
    return (log_uniform(1.2, 12, n, 1, 1) + 0.5 - offsets()[:, None].hypot(offsets())).clamp(0, 1)


def trails(path: Tensor, extent: Tensor, thickness: Tensor) -> Tensor:
    """The light left by a point that moves along `path`, [n, 2, time], scaled to span `extent` pixels."""
    path = path - path.mean(2, keepdim=True)
    path = path * extent / (path.amax(2) - path.amin(2)).norm(dim=1)[:, None, None]
    rows, columns = (1 - (path[..., None] - offsets()).abs() / thickness[..., None]).clamp(min=0).unbind(1)
    return rows.mT @ columns


def lines(n: int) -> Tensor:
    angle = torch.where(chance(0.2, n, 1), math.pi / 2 * chance(0.5, n, 1), uniform(0, math.pi, n, 1))
    path = torch.stack([angle.sin(), angle.cos()], 1) * torch.linspace(0, 1, 128)
    return trails(path, log_uniform(4, 40, n, 1, 1), torch.ones(n, 1, 1))


def shakes(n: int) -> Tensor:
    """A hand's motion as a few sine waves, the slower ones larger."""
    waves = torch.arange(1, 9)[:, None]
    size = torch.randn(n, 2, 8, 1) / waves ** uniform(1, 2.2, n, 1, 1, 1)
    path = (size * (waves * torch.linspace(0, math.pi, 128) + uniform(0, 2 * math.pi, n, 2, 8, 1)).sin()).sum(2)
    return trails(path, log_uniform(8, 55, n, 1, 1), log_uniform(1, 2, n, 1, 1))


def bicubics(factor: Tensor) -> Tensor:
    """Keys' cubic, widened by the factor and centred on the first block. A factor of 1 gives the identity."""
    t = ((offsets() + (factor[:, None] - 1) / 2) / factor[:, None]).abs()
    row = torch.where(t < 1, (1.5 * t - 2.5) * t**2 + 1, ((-0.5 * t + 2.5) * t - 4) * t + 2) * (t < 2)
    return row[:, :, None] * row[:, None]


def transfer_of(kernels: Tensor) -> Tensor:
    return rfft2(kernels / kernels.sum((1, 2), keepdim=True))[:, None]


def grids(factor: Tensor) -> Tensor:
    """True at one pixel of each block."""
    on_grid = torch.arange(CROP) % factor[:, None] == 0
    return (on_grid[:, :, None] & on_grid[:, None])[:, None]


def frames(kernels: Tensor) -> Tensor:
    """True in a frame that leaves room around it for each kernel, and for the padding of its file."""
    lit = kernels > 0.003 * kernels.amax((1, 2), keepdim=True)
    reach = (torch.stack([lit.any(2), lit.any(1)], 1) * offsets().abs()).amax(2, keepdim=True)
    first, last = reach + 10 * torch.rand(2, len(kernels), 2, 1) ** 2
    rows, columns = ((torch.arange(CROP) >= first.floor()) & (torch.arange(CROP) < CROP - last)).unbind(1)
    return (rows[:, :, None] & columns[:, None])[:, None]


def random_masks(n: int) -> Tensor:
    """True where a pixel is known. A quarter each: random loss, scratches, ragged holes and boxes."""
    one = (n // 4, 1, 1, 1)
    loss = torch.rand(n // 4, 1, CROP, CROP) > uniform(0.1, 1, *one).sqrt() * 0.93
    scratches = random_field(uniform(10, 25, *one), CROP).abs() > log_uniform(0.03, 0.3, *one)
    ragged = random_field(log_uniform(2, 14, *one), CROP) < uniform(0.7, 1.5, *one)

    side = log_uniform(5, 110, *one)
    period = side + log_uniform(20, 70, *one)
    rows, columns = ((torch.arange(CROP) - torch.rand(one) * (CROP - side)) % period > side for _ in range(2))
    return torch.cat([loss, scratches, ragged, rows.mT | columns])
