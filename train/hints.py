"""What the network is told beside the noise level. src/models/hint.h and src/likelihood/noise_model.c have the same.

With no hint it is a plain denoiser of white noise.
"""

from dataclasses import dataclass

import torch
from batch import Batch
from torch import Tensor

KNOTS = 7  # Of a noise curve, evenly spaced in the square root of the brightness.
FREQUENCIES = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)  # Of a noise spectrum, in cycles a pixel.
LEVEL = 2 / 255  # One step of an 8-bit file, on [-1, 1].

NOISE_TRAITS = 2 * len(FREQUENCIES) + 4
JOB_TRAITS = ("last", "restoring", "masked", "linear", "noise", "strength", "scale", "misfit")
TRAITS = NOISE_TRAITS + len(JOB_TRAITS)


def along_curve(curve: Tensor, x: Tensor) -> Tensor:
    """A curve [n, 3, KNOTS, 1] at the values x, by linear interpolation."""
    position = (x.nan_to_num() / 2 + 0.5).clamp(0, 1).sqrt() * (KNOTS - 1)
    left = position.floor().clamp(max=KNOTS - 2)
    index = left.long().flatten(2)
    low, high = (curve[..., 0].gather(2, index + i).view_as(x) for i in (0, 1))
    return torch.lerp(low, high, position - left)


@dataclass
class Hint(Batch):
    traits: Tensor  # [n, TRAITS, 1, 1]
    curve: Tensor  # [n, 3, KNOTS, 1]: the noise at each brightness over the typical one, less 1.

    @staticmethod
    def none(n: int) -> "Hint":
        return Hint(torch.zeros(n, TRAITS, 1, 1), torch.zeros(n, 3, KNOTS, 1))

    def telling(self, **traits: Tensor) -> "Hint":
        """A copy with some of the JOB_TRAITS set."""
        told = self.traits.clone()
        for name, value in traits.items():
            told[:, NOISE_TRAITS + JOB_TRAITS.index(name)] = value[:, 0]
        return Hint(told, self.curve)


def jpeg_strength(step: Tensor) -> Tensor:
    """0 for a lossless file, 0.75 at quality 75 and 1.8 at quality 10."""
    return (step / (4 * LEVEL)).log1p() / 2


@dataclass
class Noise(Batch):
    """The library's noise model: a variance that depends on the signal, times a spectrum, and then JPEG."""

    curve: Tensor  # [n, 3, KNOTS, 1]: standard deviations.
    typical: Tensor  # Their root mean square over the picture.
    spectrum: Tensor  # [n, 2, FREQUENCIES, 1]: ln amplitude of brightness and of colour. White noise has 0.
    jpeg: Tensor  # [n, 3, 1, 1]: the typical step of brightness and of colour, and whether colour is subsampled.

    @staticmethod
    def white(sigma: Tensor) -> "Noise":
        n = len(sigma)
        spectrum = torch.zeros(n, 2, len(FREQUENCIES), 1)
        return Noise(sigma.expand(n, 3, KNOTS, 1), sigma, spectrum, torch.zeros(n, 3, 1, 1))

    def of_jpeg(self) -> Tensor:
        """Its error grows only as the root of the step, since ever more coefficients are smaller than that."""
        return 0.8 * (self.jpeg[:, :1] * LEVEL).sqrt()

    def total(self) -> Tensor:
        return self.typical.hypot(self.of_jpeg())

    def power_at(self, frequency: float) -> Tensor:
        """Of one channel."""
        brightness, colour = (2 * self.spectrum[:, :, FREQUENCIES.index(frequency), None]).exp().chunk(2, 1)
        return self.typical**2 * (brightness + 2 * colour) / 3

    def equivalent(self) -> Tensor:
        """White noise as strong at the middle frequencies, where a deblurring is decided."""
        return (self.power_at(1 / 8) + self.of_jpeg() ** 2).sqrt()

    def correlation(self) -> Tensor:
        """From 0 for white noise to 1 for noise without high frequencies."""
        return (1 - (self.power_at(1 / 2) + 1e-12) / (self.equivalent() ** 2 + 1e-12)).clamp(min=0)

    def hint(self) -> Hint:
        n = len(self.curve)
        traits = [
            self.spectrum.reshape(n, -1, 1, 1) / 2,
            jpeg_strength(self.jpeg[:, :2]),
            self.jpeg[:, 2:],
            1 - (self.typical + 1e-9) / (self.total() + 1e-9),
            torch.zeros(n, len(JOB_TRAITS), 1, 1),
        ]
        return Hint(torch.cat(traits, 1), ((self.curve + 1e-9) / (self.typical + 1e-9) - 1).clamp(max=3))
