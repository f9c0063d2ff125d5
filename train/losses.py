"""What training minimises: the logarithm of each picture's squared error, which is its PSNR with a sign.

A floor under the error keeps flat, easy crops from deciding the result.
"""

import torch
from chance import chance, log_uniform
from network import TAU_MAX, TAU_MIN, Weights, denoise, output_scale
from pictures import Pictures, noise_like
from problems import Instruments
from schedule import SCHEDULES, sample
from torch import Tensor


def actual_noise(tau: Tensor) -> Tensor:
    """The network trains on more noise than it is told of: 2% more at low levels, and 27% at the highest.

    A prior this small knows textures but not what they belong to. Without the margin, a sampler's hundred steps
    turn leftover noise into fur and foliage on every smooth surface. It costs denoising at 25/255 about 0.02 dB.
    """
    return tau * (1.02 + 0.25 * tau**2 / (tau**2 + 1))


def mean_square(x: Tensor) -> Tensor:
    return (x**2).mean((1, 2, 3), keepdim=True)


def denoising_loss(weights: Weights, pictures: Pictures, n: int) -> Tensor:
    truth, grey = pictures.batch(n)
    one = (n, 1, 1, 1)
    usual = (torch.randn(one) - 1.8).exp().clamp(TAU_MIN, TAU_MAX)
    tau = torch.where(chance(0.15, *one), log_uniform(TAU_MIN, TAU_MAX, *one), usual)
    x = denoise(weights, truth + actual_noise(tau) * noise_like(truth, grey), tau.flatten())
    return (mean_square(x - truth) / output_scale(tau) ** 2 + 0.06).log().mean()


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
        floor = 2e-4 + 0.1 * problems.sigma**2
        return (self.importance * (error + floor).log()).sum() / self.importance.sum()
