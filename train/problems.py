"""Random measurements of training crops: blur, enlargement and missing pixels, as instruments and files give them.

Every A is a periodic convolution followed by a choice of pixels, so one batch can mix them all.
"""

from dataclasses import dataclass

import margin
import sensors
import torch
import torch.nn.functional as F
from batch import Batch, mean_square
from chance import chance, log_uniform, uniform
from hints import Hint, Noise
from pictures import CROP, noise_like
from synthetic import random_field
from torch import Tensor
from torch.fft import irfft2, rfft2

import operators

SIGMA_MIN, SIGMA_MAX = 0.002, 0.25  # On [-1, 1]: twice the command's --noise.
FACTORS = (1,) * 22 + (2, 2, 2, 3, 4, 4, 4, 6, 8)  # Enlargement factors, repeated by their odds.
BOLD, TIMID = 0.03, 0.001  # Prior variances. Between the two solves lies the detail that a misfit spoils.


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


def filtered(x: Tensor, transfer: Tensor) -> Tensor:
    return irfft2(transfer * rfft2(x))


def sharpening(transfer: Tensor, sigma: Tensor, variance: float) -> Tensor:
    """The filter from y to the solve that starts at y itself."""
    return 1 + transfer.conj() * (1 - transfer) / (transfer.abs() ** 2 + sigma**2 / variance)


def fragile_band(transfer: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
    """The filter that keeps what the two solves disagree on, and its gain for white noise."""
    band = sharpening(transfer, sigma, BOLD) - sharpening(transfer, sigma, TIMID)
    return band, mean_square(band.abs()).sqrt().clamp(min=1e-6)


@dataclass
class Problems(Batch):
    """Each tensor has four dimensions, and y lies on the scene's grid, with zeros between its pixels."""

    truth: Tensor
    grey: Tensor
    masked: Tensor  # Whether A is only a mask.
    framed: Tensor  # Whether the scene goes on beyond the measurement.
    linear: Tensor  # Whether the blur is taken to have acted on light.
    transfer: Tensor  # Of the convolution.
    kept: Tensor  # 1 at the pixels that are measured.
    scored: Tensor  # 1 at the pixels that the user gets from the network.
    gram: Tensor  # The spectrum of A A^T, or of the convolution's alone if framed.
    sigma: Tensor  # What the solve assumes: the noise, times the misfit.
    misfit: Tensor  # The logarithm of that factor.
    correlation: Tensor
    hint: Hint
    y: Tensor
    guess: Tensor

    def pull(self, r: Tensor, omega: Tensor | float, y: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
        """argmin |A z - y|^2 / sigma^2 + |z - r|^2 / omega, and y with a better margin if it is framed."""
        damping = self.sigma**2 / omega
        misfit = torch.where(self.framed, 1, self.kept) * (y - filtered(r, self.transfer))
        change = self.framed * margin.improve(misfit, (damping + 1e-9) / (damping + 1e-9 + self.gram), iterations)
        return r + filtered(misfit + change, self.transfer.conj() / (damping + self.gram)), y + change

    def with_margin(self) -> Tensor:
        return torch.where(self.framed & (self.kept == 0), filtered(self.guess, self.transfer), self.y)

    @torch.no_grad()
    def linearised(self, y: Tensor, x: Tensor) -> Tensor:
        """For a blur in light: the y that a blur of the stored values would have made, were x right."""
        slope = sensors.decode_slope(self.guess)
        damping = (slope / (0.6 * filtered(slope, self.transfer.abs() ** 2))).clamp(0, 1)
        residual = self.y - sensors.encode(filtered(sensors.decode(x), self.transfer))
        return torch.where(self.linear & (self.kept > 0), filtered(x, self.transfer) + damping * residual, y)

    def strength(self) -> Tensor:
        """E |A xi|^2 / |xi|^2 for white xi: 1 for the identity, and less the more A loses."""
        return irfft2(self.transfer.abs() ** 2)[..., :1, :1] * self.kept.mean((2, 3), keepdim=True)


@dataclass
class Exposure(Batch):
    """A blurred crop before any noise, and what a restoration will be told of its blur."""

    transfer: Tensor
    linear: Tensor
    expected: Tensor  # What that blur would have made of the truth,
    actual: Tensor  # and what the real one did.


def reindexed(x: Tensor, index: Tensor) -> Tensor:
    """Each picture at its own rows and columns `index`, which is [n, CROP]."""
    return x.gather(2, index[:, None, :, None].expand_as(x)).gather(3, index[:, None, None].expand_as(x))


def misfit_of(error: Tensor, transfer: Tensor, sigma: Tensor) -> Tensor:
    """The logarithm of the factor by which the noise must rise to cover an error, found as the library does."""
    factor = torch.ones_like(sigma)
    for _ in range(2):
        band, gain = fragile_band(transfer, factor * sigma)
        factor = (1 + mean_square(filtered(error[:, 1:2], band)) / (gain * sigma) ** 2).sqrt()
    return factor.log()


class Instruments:
    """A stock of random operators, from which problems are drawn."""

    def __init__(self, count: int, factors: tuple[int, ...] = FACTORS, worst: float = 1.6) -> None:
        """`worst` is the greatest severity of a kernel's error."""
        n = count // 8
        one = (8 * n, 1, 1, 1)
        families = operators.gaussians(2 * n), operators.disks(n), operators.lines(n), operators.shakes(4 * n)
        kernels = torch.cat(families)
        self.factors = torch.tensor(factors)[torch.randint(len(factors), [8 * n])]
        enlarged = (self.factors > 1).view(one)
        blur = torch.where(enlarged & chance(0.8, *one), 1, operators.transfer_of(kernels))
        self.transfers = blur * operators.transfer_of(operators.bicubics(self.factors))
        self.others = torch.where(enlarged, self.transfers, operators.inexact(kernels, uniform(0.1, worst, *one)))
        self.masks = operators.random_masks(8 * n)
        self.framed = ~enlarged & chance(0.55, *one) & (operators.reach_of(kernels) <= margin.REACH)

    def expose(self, scene: Tensor, pick: Tensor, real: Tensor) -> Exposure:
        """A real blur may differ from its kernel, in all or part of the frame, and may have acted on light."""
        one = real.shape
        real = real & (self.factors[pick] == 1).view(one)
        wrong, told_wrongly = real & chance(0.6, *one), chance(0.7, *one)
        transfer = torch.where(wrong & told_wrongly, self.others[pick], self.transfers[pick])
        other = torch.where(wrong & ~told_wrongly, self.others[pick], self.transfers[pick])
        where = torch.where(chance(0.7, *one), 1, (2 * random_field(torch.full(one, 30.0), CROP)).sigmoid())

        linear = real & chance(0.45, *one)
        on_light = linear ^ (real & chance(0.08, *one))
        contrast = torch.where(wrong & chance(0.4, *one), log_uniform(0.75, 1.4, *one), 1)  # A camera's own curve.
        light = torch.where(on_light, sensors.decode(scene), scene / 2 + 0.5).relu() ** contrast
        actual = torch.lerp(filtered(light, transfer), filtered(light, other), where)
        actual = torch.where(contrast == 1, actual, actual.relu() ** (1 / contrast))
        actual = torch.where(on_light, sensors.encode(actual), 2 * actual - 1)
        in_light = sensors.encode(filtered(sensors.decode(scene), transfer))
        return Exposure(transfer, linear, torch.where(linear, in_light, filtered(scene, transfer)), actual)

    def blur(self, scene: Tensor, grey: Tensor) -> Problems:
        """Half are the textbook's problem, and half as real files pose it."""
        one, steps = grey.shape, torch.arange(CROP)
        pick, real = torch.randint(len(self.transfers), [len(scene)]), chance(0.5, *one)
        factor, framed = self.factors[pick], self.framed[pick]
        exposure = self.expose(scene, pick, real)
        kept = (operators.grids(factor) & (margin.inside() | ~framed)).float()

        recorded, noise = sensors.record(reindexed(exposure.actual, steps * factor[:, None] % CROP), grey, 0.002, 0.25)
        recorded, noise = reindexed(recorded, steps // factor[:, None]), sensors.as_estimated(noise, grey)
        stated = torch.where(chance(0.5, *one), log_uniform(SIGMA_MIN, SIGMA_MAX, *one), log_uniform(0.015, 0.1, *one))
        textbook = exposure.actual + stated * uniform(0.95, 1.05, *one) * noise_like(scene, grey)
        y = kept * torch.where(real, recorded, textbook)
        both = Noise.white(stated) + noise
        noise = both[torch.arange(len(scene)) + len(scene) * real.flatten()]

        sigma = noise.equivalent().clamp(min=SIGMA_MIN / 2)
        misfit = misfit_of(exposure.actual - exposure.expected, exposure.transfer, sigma)
        misfit = (misfit + 0.25 * misfit.clamp(max=1) * torch.randn(one)).clamp(min=0)
        misfit = misfit.minimum((SIGMA_MAX / sigma).log().relu())

        transfer, power = exposure.transfer, exposure.transfer.abs() ** 2
        gram = torch.where(framed, power, rfft2(kept * irfft2(power)).real.clamp(min=0))  # A grid folds it.
        # Spread y over the scene. That is bicubic enlargement, if that is all that A undoes.
        spread = filtered(y, transfer.conj()) / kept.mean((2, 3), keepdim=True)
        guess = torch.where(framed, margin.reflect(y), torch.where((factor == 1).view(one), y, spread))
        clipped = real & (recorded.amax((1, 2, 3), keepdim=True) <= 1.001)
        return Problems(
            truth=torch.where(clipped, scene.clamp(max=1), scene),
            grey=grey,
            masked=torch.zeros_like(grey),
            framed=framed,
            linear=exposure.linear,
            transfer=transfer,
            kept=kept,
            scored=(margin.inside() | ~framed).float(),
            gram=gram,
            sigma=sigma * misfit.exp(),
            misfit=misfit,
            correlation=noise.correlation(),
            hint=noise.hint().telling(scale=factor.view(one).log() / 2),
            y=y,
            guess=guess,
        )

    def mask(self, truth: Tensor, grey: Tensor) -> Problems:
        one = grey.shape
        kept = self.masks[torch.randint(len(self.masks), [len(truth)])].float()
        sigma = chance(0.4, *one) * log_uniform(SIGMA_MIN, SIGMA_MAX, *one)
        y = kept * (truth + sigma * noise_like(truth, grey))
        scored = 1 - kept * (sigma == 0)  # Without noise, known pixels are put back.
        no, zero, flat = torch.zeros_like(grey), torch.zeros(one), torch.ones(len(truth), 1, CROP, CROP // 2 + 1)
        hint, guess = Hint.none(len(truth)), smooth_fill(y, kept)
        return Problems(truth, grey, ~no, no, no, flat + 0j, kept, scored, flat, sigma, zero, zero, hint, y, guess)
