"""Pictures that cost nothing to license. Each function returns a batch on [0, 1]."""

import math

import torch
import torch.nn.functional as F
from chance import chance, log_uniform, uniform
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


def points(n: int, side: int, width: Tensor) -> Tensor:
    """Stars or beads with a peak of at most 1, most of them faint, anywhere within their pixels."""
    one, fine = (n, 1, 1, 1), (n, 1, 2 * side, 2 * side)
    spikes = (torch.rand(fine) < log_uniform(5e-5, 6e-3, *one)) * torch.rand(fine) ** uniform(2, 10, *one)
    stars = F.avg_pool2d(smooth(spikes, 2 * width).relu(), 2)
    return stars / (stars.amax((2, 3), keepdim=True) + 1e-9)


def shown(light: Tensor) -> Tensor:
    """Above a dark level, with a peak of 1, and perhaps as the root that the library takes of photon counts."""
    one = (len(light), 1, 1, 1)
    dark = log_uniform(2e-3, 0.25, *one)
    light = dark + (1 - dark) * light.relu() / (light.amax((1, 2, 3), keepdim=True) + 1e-9)
    return torch.where(chance(0.5, *one), light.sqrt(), light)


def fluorescence(n: int, side: int) -> Tensor:
    """Cells, filaments and beads on a dark ground."""
    one = (n, 1, 1, 1)

    def field(narrowest: float, widest: float) -> Tensor:
        return random_field(log_uniform(narrowest, widest, *one), side)

    def filaments() -> Tensor:
        """The zero line of a smooth field, at an even width."""
        f = field(5, 24)
        slope = (f.roll(1, 2) - f.roll(-1, 2)).hypot(f.roll(1, 3) - f.roll(-1, 3)) / 2
        return (-((f / (slope + 1e-3) / uniform(0.6, 2, *one)) ** 2)).exp() * (2 * field(8, 24)).sigmoid()

    cells = ((field(3, 20) - uniform(0, 1.2, *one)) * log_uniform(2, 30, *one)).sigmoid()
    cells = cells * (uniform(0, 0.6, *one) ** 2 * field(1, 6)).exp()
    fibres = filaments() + sum(filaments() * chance(0.5, *one) for _ in range(3))
    layers = cells, fibres, 2 * points(n, side, log_uniform(0.4, 2, *one))
    light = sum(layer * torch.rand(n, 3, 1, 1) * chance(0.65, *one) for layer in layers) + 1e-3 * cells
    return shown(smooth(light, log_uniform(0.3, 2, *one)))


def sky(n: int, side: int) -> Tensor:
    """Stars down to a single pixel, before nebulae and galaxies or on nothing."""
    one = (n, 1, 1, 1)
    y, x = torch.arange(side)[:, None], torch.arange(side)
    clouds = sum(
        random_field(torch.full(one, width), side) * (width / 16) ** 0.8 for width in (1.0, 2.0, 4.0, 8.0, 16.0)
    )
    light = chance(0.5, *one) * log_uniform(0.003, 0.2, *one) * (uniform(0.2, 0.9, *one) * clouds).exp()
    for _ in range(5):
        dx, dy, angle = x - uniform(0, side, *one), y - uniform(0, side, *one), uniform(0, math.pi, *one)
        u, v = dx * angle.cos() + dy * angle.sin(), (dy * angle.cos() - dx * angle.sin()) * uniform(1, 3, *one)
        radius = (u.hypot(v) + 0.3) / log_uniform(1, 20, *one)
        arms = 1 + uniform(-0.5, 0.8, *one).relu() * radius.tanh() * (2 * v.atan2(u) + 5 * radius.log()).sin()
        light = light + chance(0.3, *one) * torch.rand(one) ** 2 * arms * (-(radius ** uniform(0.6, 1.3, *one))).exp()
    tint = (0.3 * random_field(torch.full((3 * n, 1, 1, 1), 5.0), side).view(n, 3, side, side)).exp()
    return shown(tint * (light + chance(0.9, *one) * points(n, side, log_uniform(0.15, 1.6, *one))))


def drawings(n: int, side: int) -> Tensor:
    """What programs draw: gradients, plain shapes, rules and codes."""
    one = (n, 1, 1, 1)
    i = torch.arange(side)

    def colours() -> Tensor:
        return torch.where(chance(0.5, *one), torch.rand(n, 3, 1, 1), chance(0.5, *one).float())

    angle = torch.where(chance(0.4, *one), 0, uniform(0, math.pi, *one))
    ramp = (i * angle.cos() + i[:, None] * angle.sin()) / side + chance(0.4, *one) * random_field(
        torch.full(one, 30.0), side
    )
    canvas = torch.lerp(torch.rand(n, 3, 1, 1), torch.rand(n, 3, 1, 1), ramp * log_uniform(0.02, 1, *one)).clamp(0, 1)
    canvas = torch.where(chance(0.4, *one), colours(), canvas)
    busy = chance(0.8, *one)
    for _ in range(14):
        dx, dy, radius = i - uniform(0, side, *one), i[:, None] - uniform(0, side, *one), log_uniform(3, 70, *one)
        box = dx.round().abs().maximum((dy * log_uniform(0.1, 10, *one)).round().abs()) - radius.round() - 0.5
        outside = torch.where(chance(0.6, *one), box, dx.hypot(dy) - radius)
        outside = torch.where(chance(0.5, *one), outside, (outside + 0.5).abs() - uniform(0.4, 2, *one))
        canvas = torch.lerp(canvas, colours(), (0.5 - outside).clamp(0, 1) * (busy & chance(0.6, *one)))
    cell = i // torch.randint(1, 9, [n, 1])
    code = chance(0.5, n, side, side)[
        torch.arange(n)[:, None, None], cell[:, :, None] * chance(0.7, n, 1, 1), cell[:, None]
    ]
    return torch.where(chance(0.15, *one), torch.where(code[:, None], colours(), colours()), canvas)
