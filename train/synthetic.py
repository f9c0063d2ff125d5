"""Pictures that cost nothing to license. Each function returns a batch on [0, 1]."""

import math

import torch
import torch.nn.functional as F
from chance import log_uniform, uniform
from torch import Tensor


def smooth(x: Tensor, deviation: Tensor) -> Tensor:
    """Periodic Gaussian blur of square pictures."""
    f = torch.fft.fftfreq(x.shape[-1]) * 2 * math.pi
    return torch.fft.ifft2(torch.fft.fft2(x) * (-(f[:, None] ** 2 + f**2) * deviation**2 / 2).exp()).real


def random_field(deviation: Tensor, side: int) -> Tensor:
    """Noise of unit variance, with features as wide as `deviation`, which has the shape [n, 1, 1, 1]."""
    field = smooth(torch.randn(len(deviation), 1, side, side), deviation)
    return field / field.std(dim=(2, 3), keepdim=True)


def dead_leaves(textures: Tensor, leaves: int = 120) -> Tensor:
    """Shapes of all sizes that hide each other, coloured and textured from the photographs given."""
    n, _, side, _ = textures.shape
    one = (n, 1, 1, 1)
    y, x = torch.arange(side)[:, None], torch.arange(side)
    canvas, softness = textures.clone(), log_uniform(0.9, 2.5, *one)
    for leaf in range(leaves):
        radius = side * uniform(0.1, 0.8, *one) / (leaf + 1) ** 0.5
        dx, dy = x - uniform(0, side, *one), y - uniform(0, side, *one)
        angle, length = uniform(0, math.pi, *one), log_uniform(1, 5, *one)
        u = (dx * angle.cos() + dy * angle.sin()).abs() - radius * (length - 1)
        v = (dy * angle.cos() - dx * angle.sin()).abs()
        rounded, square = u.clamp(min=0).hypot(v), u.maximum(v)
        outside = (rounded if leaf % 2 else square) - radius / length.sqrt()
        colour = textures[:, :, leaf * 37 % side, leaf * 101 % side, None, None]
        texture = textures.roll(leaf + 1, 0)
        paint = colour + uniform(0, 1, *one) ** 2 * (texture - texture.mean(dim=(2, 3), keepdim=True))
        canvas.lerp_(paint, (0.5 - outside / softness).clamp(0, 1))
    return canvas.clamp(0, 1)


def fluorescence(n: int, side: int) -> Tensor:
    """Cells, fibres and points of light on a dark ground, as a microscope or a telescope sees them."""
    one = (n, 1, 1, 1)

    def field(narrowest: float, widest: float) -> Tensor:
        return random_field(log_uniform(narrowest, widest, *one), side)

    cells = ((field(4, 20) - uniform(0.3, 1.2, *one)) * log_uniform(2, 30, *one)).sigmoid()
    cells = cells * (1 + uniform(0, 0.2, *one) * field(1, 6))
    fibres = (-((field(6, 24) * uniform(6, 20, *one)) ** 2)).exp() * (2 * field(8, 24)).sigmoid()
    points = (torch.rand(n, 1, side, side) < log_uniform(2e-4, 1e-2, *one)) * torch.rand(n, 1, side, side) ** 3
    light = sum(layer * torch.rand(n, 3, 1, 1) * (torch.rand(one) < 0.7) for layer in (cells, fibres, 12 * points))
    return F.hardtanh(smooth(light + uniform(0, 0.15, *one), log_uniform(0.7, 2.5, *one)), 0, 1)
