"""Random blur kernels, resampling filters and masks, each on the periodic grid of one crop."""

import math

import torch
import torch.nn.functional as F
from chance import chance, log_uniform, uniform
from pictures import CROP
from synthetic import random_field, smooth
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
    return trails(path, log_uniform(7, 60, n, 1, 1), log_uniform(1, 2, n, 1, 1))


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


def reach_of(kernels: Tensor) -> Tensor:
    lit = kernels > 0.001 * kernels.amax((1, 2), keepdim=True)
    return (lit * offsets().abs()[:, None].maximum(offsets().abs())).amax((1, 2)).view(-1, 1, 1, 1)


def centroid_of(kernels: Tensor) -> tuple[Tensor, Tensor]:
    share = kernels / kernels.sum((1, 2), keepdim=True)
    return (share * offsets()[:, None]).sum((1, 2), keepdim=True), (share * offsets()).sum((1, 2), keepdim=True)


def inexact(kernels: Tensor, severity: Tensor) -> Tensor:
    """The transfer functions of kernels as a measurement or a blind method gives them, with the same centroids.

    At a severity of 1 the path is a pixel off, and too thick or too thin, with uneven light and stray specks.
    """
    n = len(kernels)
    one = (n, 1, 1, 1)

    def some(most: float) -> Tensor:
        return severity * uniform(-most / 2, most, *one).relu()

    zoom, angle = (severity * torch.randn(2, *one) * 0.06).unbind()
    y, x = (torch.fft.fftshift(offsets()).view(shape) for shape in ((CROP, 1), (1, CROP)))
    bend, wave = some(0.7), log_uniform(2, 8, *one)
    columns = zoom.exp() * (x * angle.cos() + y * angle.sin()) + bend * random_field(wave, CROP)
    rows = zoom.exp() * (y * angle.cos() - x * angle.sin()) + bend * random_field(wave, CROP)
    grid = (torch.stack([columns, rows], -1)[:, 0] + CROP // 2) * 2 / (CROP - 1) - 1
    k = F.grid_sample(torch.fft.fftshift(kernels, (1, 2))[:, None], grid, "bicubic", align_corners=True).relu()
    k = smooth(k * (some(0.5) * random_field(log_uniform(0.6, 3, *one), CROP)).exp(), some(0.8)).relu()
    k = (k / (k.amax((2, 3), keepdim=True) + 1e-12)) ** (0.35 * severity * torch.randn(one)).exp().clamp(0.6, 2.5)
    k = k * (k > some(0.2).clamp(1e-4, 0.5))
    specks = (torch.rand_like(k) < 0.05) * torch.rand_like(k) * (smooth(k, torch.full(one, 3.0)) > 2e-3)
    k = k + some(0.08) * specks * k.sum((2, 3), keepdim=True) / (specks.sum((2, 3), keepdim=True) + 1e-6)
    k = torch.fft.ifftshift(k, (2, 3))[:, 0] + 1e-9 * kernels

    down, right = (ours - theirs for ours, theirs in zip(centroid_of(kernels), centroid_of(k), strict=True))
    phase = down * torch.fft.fftfreq(CROP)[:, None] + right * torch.fft.rfftfreq(CROP)
    return transfer_of(k) * (-2j * math.pi * phase[:, None]).exp()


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
