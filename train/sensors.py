"""Simulated noise of cameras, scanners, microscopes and files, with the model that describes it."""

from functools import cache

import jpeg
import torch
import torch.nn.functional as F
from batch import mean_square
from chance import chance, log_uniform, uniform
from hints import FREQUENCIES, KNOTS, LEVEL, Noise, along_curve
from pictures import noise_like, soften
from synthetic import random_field, smooth
from torch import Tensor
from torch.fft import irfft2, rfft2

LEAST_NOISE = 1e-4


def decode(x: Tensor) -> Tensor:
    """From sRGB on [-1, 1] to light on [0, 1]."""
    v = x / 2 + 0.5
    return torch.where(v <= 0.04045, v / 12.92, ((v.clamp(min=0) + 0.055) / 1.055) ** 2.4)


def encode(light: Tensor) -> Tensor:
    return 2 * torch.where(light <= 0.0031308, 12.92 * light, 1.055 * light.clamp(min=1e-6) ** (1 / 2.4) - 0.055) - 1


def decode_slope(x: Tensor) -> Tensor:
    return 25 * (decode(x + 0.02) - decode(x - 0.02))


@cache
def constants() -> tuple[Tensor, Tensor]:
    """The spectrum's frequencies, and the matrix from orthonormal opponent colours to RGB."""
    opponent = torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]])
    return torch.tensor(FREQUENCIES)[:, None], F.normalize(opponent).T


def random_curves(grey: Tensor, even: Tensor, counted: Tensor) -> Tensor:
    """Up to a factor: the same everywhere, that of photons, that of a camera's photons in sRGB, or any smooth one."""
    n, one = len(grey), grey.shape
    root = torch.linspace(0, 1, KNOTS)[:, None]
    x = 2 * root**2 - 1
    camera = (decode(x) + log_uniform(1e-4, 0.05, *one)).sqrt() / decode_slope(x)
    camera = camera ** uniform(0.5, 1.3, *one) * (1 - uniform(0, 0.8, *one) * (1 - root) ** 3)  # Crushed blacks.
    wander = (uniform(0, 0.3, *one) * torch.randn(n, 1, KNOTS, 1)).cumsum(2).exp()
    gains = torch.where(grey, 1, (uniform(0, 0.35, *one) * torch.randn(n, 3, 1, 1)).exp())
    other = gains * wander * torch.where(chance(0.65, *one), camera, 1)
    return torch.where(even, 1, torch.where(counted, root.hypot(log_uniform(0.02, 0.5, *one)), other))


def correlate(white: Tensor, grey: Tensor, correlated: Tensor) -> tuple[Tensor, Tensor]:
    """As demosaicing, noise reduction, sharpening and resampling leave it: noise of variance 1, and its spectrum."""
    n, one, side = len(white), grey.shape, white.shape[-1]
    colour = (torch.arange(2) == 1).view(2, 1, 1) & ~grey

    def pair(of_brightness: Tensor, of_colour: Tensor) -> Tensor:
        return torch.where(colour, of_colour, of_brightness)

    corner = log_uniform(0.12, 0.6, *one)
    corner = pair(corner, corner * log_uniform(0.12, 1, *one))
    steepness = pair(uniform(0.3, 2.5, *one), uniform(0.8, 3, *one))
    drift = uniform(0, 0.65, *one) ** 2 * pair(torch.ones(one), uniform(0, 1.3, *one))
    floor = pair(log_uniform(0.01, 0.3, *one), log_uniform(0.005, 0.1, *one))
    peak = pair(uniform(0, 1, *one) ** 3, torch.zeros(one))
    gain = pair(torch.ones(one), torch.where(chance(0.1, *one), 0.03, log_uniform(0.3, 3, *one)))

    def amplitude(f: Tensor) -> Tensor:
        passed = (1 + (f / corner) ** (2 * steepness)).rsqrt() * (f.clamp(min=0.012) / 0.1) ** -drift
        sharpened = 1 + peak * (torch.pi * f.clamp(max=0.5)).sin() ** 2
        return torch.where(correlated, gain * (passed * sharpened).hypot(floor), 1)

    stretch = (torch.where(chance(0.15, *one), 0.5, 0.06) * torch.randn(one)).exp()  # A scanner smears along rows.
    shape = amplitude((torch.fft.fftfreq(side)[:, None] * stretch).hypot(torch.fft.rfftfreq(side) / stretch))
    balance = torch.where(correlated, uniform(0.7, 1.3, n, 1, 1, 1), 1)
    shape3 = torch.cat([shape[:, :1], shape[:, 1:] * balance, shape[:, 1:] * (2 - balance**2).sqrt()], 1)
    deviation = mean_square(shape3).sqrt()
    frequencies, to_rgb = constants()
    filtered = irfft2(rfft2(white) * (shape3 / deviation))
    noise = torch.where(grey, filtered[:, :1], jpeg.mix_channels(to_rgb, filtered))
    return noise, (amplitude(frequencies) / deviation).log().clamp(min=-4)


def unevenness(clean: Tensor, processed: Tensor) -> Tensor:
    """What the model leaves out: noise reduction spares edges, vivid colours are noisier, and grain comes in clumps."""
    one, side = processed.shape, clean.shape[-1]
    brightness = clean.mean(1, keepdim=True)
    edges = F.avg_pool2d((brightness - F.avg_pool2d(brightness, 5, 1, 2, count_include_pad=False)).abs(), 3, 1, 1)
    at_edges = uniform(-0.7, 1.2, *one).relu() * (edges / 0.04).tanh()
    in_colours = uniform(-0.5, 1, *one).relu() * (clean.amax(1, keepdim=True) - clean).clamp(max=1.2)
    clumping = uniform(-0.3, 0.35, *one).relu()
    clumps = (clumping * random_field(log_uniform(1, 20, *one), side) - clumping**2).exp()
    return torch.where(processed, (1 + at_edges + in_colours) * clumps, 1)


def record(clean: Tensor, grey: Tensor, least: float, most: float, silence: float = 0.17) -> tuple[Tensor, Noise]:
    """What a file holds of `clean`. White noise is from `least` to `most`, and correlated noise in its usual range.

    The share `silence` of the files has no noise but that of rounding and JPEG.
    """
    one = grey.shape
    kind = torch.where(chance(silence, *one), 0, uniform(0.17, 1, *one))
    silent, even, counted, correlated = kind < 0.17, kind < 0.33, (kind > 0.33) & (kind < 0.48), kind > 0.44
    sigma = torch.where(chance(0.6, *one), log_uniform(0.012, 0.1, *one), log_uniform(least, most, *one))
    sigma = torch.where(correlated, sigma.clamp(min=0.003, max=0.25), sigma) * ~silent
    curve = random_curves(grey, even | (chance(0.15, *one) & ~counted), counted)
    deviation = along_curve(curve, clean)
    factor = sigma / mean_square(deviation).sqrt()
    curve, deviation = factor * curve, factor * deviation

    white = torch.randn_like(clean)
    noise, spectrum = correlate(white, grey, correlated)
    photon = ((curve[:, :1, -1:] ** 2 - curve[:, :1, :1] ** 2) / 2).clamp(min=1e-7)  # The step that one makes.
    light = (clean + 1).clamp(min=0)
    shot = photon * torch.poisson((light / photon).nan_to_num().clamp(max=1e6)) - light
    shot = torch.where(grey, shot[:, :1], shot) + curve[:, :1, :1] * noise_like(clean, grey)
    discrete = counted & ~correlated & (photon > 1e-4)
    y = clean + torch.where(discrete, shot, deviation * noise * unevenness(clean, correlated & ~counted))

    tables = jpeg.random_tables(len(clean))
    compressed = chance(0.3, *one) | (chance(0.6, *one) & silent) | (chance(0.3, *one) & correlated)
    compressed = compressed & ~counted
    subsampled = chance(0.7, *one) & ~grey
    rounded = compressed | chance(0.7, *one)
    y = torch.where(rounded, y.clamp(-1, 1), y)
    y = torch.where(compressed, jpeg.compress_anywhere(y, tables, subsampled).clamp(-1, 1), y)
    step = LEVEL * torch.where(chance(0.07, *one), log_uniform(1, 10, *one), 1)  # Dim data, stretched.
    y = torch.where(rounded, ((y + 1) / step).round() * step - 1, y)

    # The rounding counts as noise, and is white.
    floor = (rounded * step / 12**0.5).clamp(min=LEAST_NOISE)
    typical = sigma.hypot(floor)
    spectrum = ((sigma * spectrum.exp()).hypot(floor) / typical).log()
    steps = jpeg.typical_steps(tables)
    stated = torch.cat([steps[:, :1], steps[:, 1:] * ~grey, subsampled], 1) * compressed
    return torch.where(grey, y[:, :1], y), Noise(curve.hypot(floor), typical, spectrum, stated)


def as_estimated(noise: Noise, grey: Tensor) -> Noise:
    """An estimate is worse for correlated noise, and under JPEG. It is also of a whole picture, not of one crop."""
    one, n = grey.shape, len(grey)
    correlated = noise.spectrum.abs().amax((1, 2), keepdim=True).clamp(max=1)
    uneven = (noise.curve.amax((1, 2), keepdim=True) / noise.curve.amin((1, 2), keepdim=True)).log().clamp(max=1)
    hidden = (noise.of_jpeg() / noise.total()) ** 2
    error = ((0.02 + 0.18 * correlated + 0.4 * hidden) * torch.randn(one)).exp()
    wobble = 0.12 * uneven * torch.randn(n, 3, KNOTS, 1)
    curve = noise.curve * error * torch.where(grey, wobble[:, :1], wobble).exp()
    typical = noise.typical * error * (0.25 * uneven * torch.randn(one)).exp()
    ripple = 0.15 * (correlated + hidden) * torch.randn_like(noise.spectrum)
    spectrum = noise.spectrum * uniform(0.8, 1.1, *one) + torch.where(grey, ripple[:, :1], ripple)
    return Noise(curve, typical, spectrum, noise.jpeg)


def through_a_lens(x: Tensor) -> Tensor:
    """At full size a camera's picture is softer than the shrunk ones that we train on, and sharpened to hide it."""
    one = (len(x), 1, 1, 1)
    padded = F.pad(x, [8] * 4, "reflect")
    width = uniform(0.4, 1.5, *one)
    soft = torch.lerp(smooth(padded, width), smooth(padded, 1.6 * width), -uniform(-0.6, 0.9, *one).relu())
    return torch.where(chance(0.45, *one), soft[..., 8:-8, 8:-8].clamp(min=-1), x)


def made_crisp(x: Tensor) -> Tensor:
    """What passes for noise and is none: foliage and gravel, with the contrast and sharpening of a small camera."""
    one, side = (len(x), 1, 1, 1), x.shape[-1]
    mean = x.mean((2, 3), keepdim=True)
    patches = (uniform(0.4, 0.9, *one) * random_field(log_uniform(2, 10, *one), side)).exp()
    leaves = (random_field(log_uniform(0.3, 1.5, *one), side) * patches * log_uniform(0.03, 0.3, *one)).tanh()
    x = mean + (x - mean) * uniform(1, 1.8, *one) + chance(0.25, *one) * (x + 1) * leaves
    detail = x - soften(x)
    detail = torch.where(chance(0.7, *one), detail.mean(1, keepdim=True), detail)
    return (x + log_uniform(0.3, 3, *one) * detail).clamp(-1, 1)
