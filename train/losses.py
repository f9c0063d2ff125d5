"""What training minimises: the logarithm of each picture's squared error, which is its PSNR with a sign.

A floor under the error keeps flat, easy crops from deciding the result.
"""

import sensors
import torch
from batch import mean_square
from chance import chance, log_uniform
from hints import Hint
from network import TAU_MAX, TAU_MIN, Weights, denoise, output_scale, part
from pictures import Pictures, noise_like
from problems import Instruments
from schedule import SCHEDULES, sample
from torch import Tensor


def actual_noise(tau: Tensor) -> Tensor:
    """Inside a sampler the network meets more noise than it is told of: 2% more at low levels, and 27% at the highest.

    A prior this small knows textures but not what they belong to. Without the margin, a sampler's hundred steps
    turn leftover noise into fur and foliage on every smooth surface.
    """
    return tau * (1.02 + 0.25 * tau**2 / (tau**2 + 1))


def relative_error(weights: Weights, z: Tensor, tau: Tensor, hint: Hint, truth: Tensor) -> Tensor:
    x = denoise(weights, z, tau.flatten(), hint)
    return (mean_square(x - truth) / output_scale(tau) ** 2 + 0.05).log().mean()


def with_white_noise(truth: Tensor, grey: Tensor) -> tuple[Tensor, Tensor, Hint]:
    """Some are steps of any sampler. The others are whole jobs, a part of them clipped as files are."""
    one = grey.shape
    last = chance(0.55, *one)
    usual = (torch.randn(one) * torch.where(last, 0.8, 1) - 1.8).exp().clamp(TAU_MIN, TAU_MAX)
    tau = torch.where(chance(0.3, *one) & ~last, log_uniform(TAU_MIN, TAU_MAX, *one), usual)
    z = truth + torch.where(last, tau, actual_noise(tau)) * noise_like(truth, grey)
    in_a_file = last & chance(0.25, *one) & (truth.amax((1, 2, 3), keepdim=True) <= 1)
    return torch.where(in_a_file, z.clamp(-1, 1), z), tau, Hint.none(len(z)).telling(last=last)


def with_real_noise(scene: Tensor, grey: Tensor) -> tuple[Tensor, Tensor, Hint, Tensor]:
    """A file, the level and the hint that an estimate of its noise gives, and the truth."""
    scene = sensors.through_a_lens(scene)
    y, noise = sensors.record(scene, grey, TAU_MIN, 0.5)
    noise = sensors.as_estimated(noise, grey)
    truth = torch.where(y.amax((1, 2, 3), keepdim=True) <= 1.001, scene.clamp(max=1), scene)
    return y, noise.total().clamp(min=TAU_MIN), noise.hint().telling(last=torch.ones_like(grey)), truth


def denoising_loss(weights: Weights, pictures: Pictures, n: int, with_draft: bool) -> Tensor:
    (truth, grey), half = pictures.batch(n), n // 2
    white = (*with_white_noise(truth[:half], grey[:half]), truth[:half])
    both = zip(white, with_real_noise(truth[half:], grey[half:]), strict=True)
    z, tau, hint, truth = (a + b if isinstance(a, Hint) else torch.cat([a, b]) for a, b in both)
    loss = relative_error(weights, z, tau, hint, truth)
    if with_draft and (draft := part(weights, "draft")):
        some = slice(None, None, 4)
        loss = loss + 0.3 * relative_error(draft, z[some], tau[some], hint[some], truth[some])
    return loss


class RestorationLoss:
    """The error at the end of the fitted sampler, over a batch that exercises every schedule."""

    def __init__(self, pictures: Pictures, instruments: Instruments) -> None:
        self.pictures, self.instruments = pictures, instruments
        rows = [(i, kind, calls) for i, ((kind, calls), n) in enumerate(SCHEDULES.items()) for _ in range(n)]
        order = sorted(range(len(rows)), key=lambda row: -rows[row][2])
        self.blurs = sum(kind == "blur" for _, kind, _ in rows)
        self.order = torch.tensor(order)
        self.schedules = torch.tensor([rows[row][0] for row in order])
        self.calls = [rows[row][2] for row in order]
        # The short schedules are a convenience: they should not bend the network much.
        self.importance = torch.tensor(self.calls).view(-1, 1, 1, 1)

    def __call__(self, weights: Weights, table: Tensor) -> Tensor:
        (truth, grey), b = self.pictures.batch(len(self.calls)), self.blurs
        problems = self.instruments.blur(truth[:b], grey[:b]) + self.instruments.mask(truth[b:], grey[b:])
        problems = problems[self.order]
        x = sample(weights, table.index_select(0, self.schedules), self.calls, problems)
        error = mean_square((x - problems.truth) * problems.scored)
        floor = 1e-4 + 0.1 * problems.sigma**2
        return (self.importance * (error + floor).log()).sum() / self.importance.sum()
