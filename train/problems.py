"""Random measurements y = A x + sigma n of training crops: blur, enlargement and missing pixels.

Every A is a periodic convolution followed by a choice of pixels, so one solve serves a whole mixed batch.
"""

import math
from dataclasses import dataclass, fields

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fft import irfft2, rfft2

from chance import chance, log_uniform, uniform
from pictures import CROP, noise_like
from synthetic import random_field

SIGMA_MIN, SIGMA_MAX = 0.002, 0.25  # On [-1, 1]: twice the command's --noise.
FACTORS = (1,) * 14 + (2, 2, 3, 4, 4, 4, 6, 8)  # Enlargement factors, repeated by their odds.


def offsets() -> Tensor:
    """The signed distance of each index from index 0, where a kernel has its centre."""
    return torch.fft.fftfreq(CROP) * CROP


def gaussians(n: int) -> Tensor:
    y, x, angle = offsets()[:, None], offsets(), uniform(0, math.pi, n, 1, 1)
    wide = uniform(0.6, 2.3, n, 1, 1) ** 2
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


def smooth_fill(x: Tensor, known: Tensor) -> Tensor:
    """Fill the gaps from the same problem at half the size, then relax them towards a smooth surface."""
    if x.shape[-1] == 1:
        return x
    weight = F.avg_pool2d(known, 2, ceil_mode=True)
    coarse = smooth_fill(F.avg_pool2d(x * known, 2, ceil_mode=True) / weight.clamp(min=1e-6), weight.sign())
    fill = F.interpolate(coarse, x.shape[-2:], mode="bilinear")
    for _ in range(2):
        fill = F.avg_pool2d(torch.lerp(fill, x, known), 3, 1, 1, count_include_pad=False)
    return torch.lerp(fill, x, known)


@dataclass
class Problems:
    """A batch. Each tensor has four dimensions, and y lies on the scene's grid with zeros between its pixels."""

    truth: Tensor
    grey: Tensor
    masked: Tensor  # Whether A is only a mask.
    transfer: Tensor  # Of the convolution.
    kept: Tensor  # 1 at the pixels that are measured.
    gram: Tensor  # The spectrum of A A^T.
    sigma: Tensor
    y: Tensor
    start: Tensor

    def __getitem__(self, rows: slice | Tensor) -> "Problems":
        return Problems(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: "Problems") -> "Problems":
        return Problems(*(torch.cat([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    def pull(self, r: Tensor, omega: Tensor | float) -> Tensor:
        """r + omega A^T (sigma^2 + omega A A^T)^-1 (y - A r)"""
        residual = self.kept * (self.y - irfft2(self.transfer * rfft2(r)))
        return r + irfft2(self.transfer.conj() / (self.sigma**2 / omega + self.gram) * rfft2(residual))

    def strength(self) -> Tensor:
        """E |A xi|^2 / |xi|^2 for white xi: 1 for the identity, and less the more A loses."""
        return irfft2(self.transfer.abs() ** 2)[..., :1, :1] * self.kept.mean((2, 3), keepdim=True)


def blurred(truth: Tensor, grey: Tensor, transfer: Tensor, kept: Tensor, sigma: Tensor, y: Tensor) -> Problems:
    gram = rfft2(kept * irfft2(transfer.abs() ** 2)).real.clamp(min=0)  # Subsampling folds the spectrum.
    problems = Problems(truth, grey, torch.zeros_like(grey), transfer, kept, gram, sigma, y, torch.zeros_like(truth))
    problems.start = problems.pull(problems.start, 0.3)
    return problems


class Instruments:
    """A stock of random operators, from which problems are drawn."""

    def __init__(self, count: int) -> None:
        n = count // 8
        blur = transfer_of(torch.cat([gaussians(3 * n), disks(n), lines(n), shakes(3 * n)]))
        factor = torch.tensor(FACTORS)[torch.randint(len(FACTORS), [8 * n])]
        only_enlarged = ((factor > 1) & chance(0.8, 8 * n))[:, None, None, None]
        self.transfers = torch.where(only_enlarged, 1, blur) * transfer_of(bicubics(factor))
        on_grid = offsets().round() % factor[:, None] == 0
        self.grids = (on_grid[:, :, None] & on_grid[:, None])[:, None]
        self.masks = random_masks(count)

    def blur(self, truth: Tensor, grey: Tensor) -> Problems:
        """Real kernels and noise levels are never exact, so these are slightly wrong too."""
        one = (len(truth), 1, 1, 1)
        pick, stray = torch.randint(len(self.transfers), [2, len(truth)])
        sigma = torch.where(
            chance(0.5, *one), log_uniform(SIGMA_MIN, SIGMA_MAX, *one), log_uniform(0.015, 0.12, *one)
        )
        rough = chance(0.2, *one)
        error = rough * torch.rand(one) * (4 * sigma).clamp(max=0.15)
        actual_sigma = sigma * torch.where(rough, uniform(0.4, 1.1, *one), uniform(0.92, 1.08, *one))
        transfer, kept = self.transfers[pick], self.grids[pick].float()
        actual = transfer + error * (self.transfers[stray] - transfer)
        y = irfft2(actual * rfft2(truth)) + actual_sigma * noise_like(truth, grey)
        return blurred(truth, grey, transfer, kept, sigma, kept * y)

    def mask(self, truth: Tensor, grey: Tensor) -> Problems:
        one = (len(truth), 1, 1, 1)
        kept = self.masks[torch.randint(len(self.masks), [len(truth)])].float()
        sigma = chance(0.4, *one) * log_uniform(SIGMA_MIN, SIGMA_MAX, *one)
        y = kept * (truth + sigma * noise_like(truth, grey))
        flat = torch.ones(len(truth), 1, CROP, CROP // 2 + 1)
        return Problems(truth, grey, torch.ones_like(grey), flat + 0j, kept, flat, sigma, y, smooth_fill(y, kept))
