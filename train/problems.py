"""Random measurements y = A x + sigma n of training crops: blur, enlargement and missing pixels.

Every A is a periodic convolution followed by a choice of pixels, so one batch can mix them all.
"""

from dataclasses import dataclass, fields

import torch
import torch.nn.functional as F
from chance import chance, log_uniform, uniform
from pictures import CROP, noise_like, soften
from torch import Tensor
from torch.fft import irfft2, rfft2

import operators

SIGMA_MIN, SIGMA_MAX = 0.002, 0.25  # On [-1, 1]: twice the command's --noise.
FACTORS = (1,) * 20 + (2, 2, 3, 4, 4, 4, 6, 8)  # Enlargement factors, repeated by their odds.
ITERATIONS = 3  # Of conjugate gradients in each solve: few, as in the library.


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


def inner(a: Tensor, b: Tensor) -> Tensor:
    """For each plane. It carries no gradient: to training, step lengths are constants."""
    return (a.detach() * b.detach()).sum((2, 3), keepdim=True)


@dataclass
class Problems:
    """A batch. Each tensor has four dimensions, and y lies on the scene's grid, with zeros between its pixels."""

    truth: Tensor
    grey: Tensor
    masked: Tensor  # Whether A is only a mask.
    framed: Tensor  # Whether A blurs and then drops pixels, which leaves no direct solve.
    transfer: Tensor  # Of the convolution.
    kept: Tensor  # 1 at the pixels that are measured.
    scored: Tensor  # 1 at the pixels that the user gets from the network.
    gram: Tensor  # The spectrum of A A^T, or of the convolution's alone if framed.
    sigma: Tensor
    y: Tensor
    guess: Tensor

    def __getitem__(self, rows: slice | Tensor) -> "Problems":
        return Problems(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: "Problems") -> "Problems":
        return Problems(*(torch.cat([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    def forward(self, spectrum: Tensor) -> Tensor:
        return self.kept * irfft2(self.transfer * spectrum)

    def pull(self, r: Tensor, omega: Tensor | float, warm: Tensor) -> Tensor:
        """argmin |A z - y|^2 / sigma^2 + |z - r|^2 / omega. If framed, a few steps towards it from `warm`."""
        damping = self.sigma**2 / omega
        inverse, adjoint = 1 / (damping + self.gram), self.transfer.conj().resolve_conj()
        z = torch.where(self.framed, warm, r)
        residual = adjoint * rfft2(self.y - self.forward(rfft2(z))) + damping * rfft2(r - z)
        direct = z + irfft2(inverse * residual)

        # Conjugate gradients on (damping + A^T A) z = damping r + A^T y, with the direct solve as preconditioner.
        residual = irfft2(residual)
        direction, last_size = torch.zeros_like(z), torch.ones_like(self.sigma)
        for iteration in range(ITERATIONS):
            step = irfft2(inverse * rfft2(residual)) if iteration else direct - z
            size = inner(step, residual).clamp(min=1e-12)
            direction, last_size = torch.addcmul(step, size / last_size, direction), size
            image = irfft2(adjoint * rfft2(self.forward(rfft2(direction)))).addcmul(damping, direction)
            length = self.framed * size / inner(direction, image).clamp(min=1e-12)
            z, residual = z.addcmul(length, direction), residual.addcmul(length, image, value=-1)
        return torch.where(self.framed, z, direct)

    def strength(self) -> Tensor:
        """E |A xi|^2 / |xi|^2 for white xi: 1 for the identity, and less the more A loses."""
        return irfft2(self.transfer.abs() ** 2)[..., :1, :1] * self.kept.mean((2, 3), keepdim=True)


class Instruments:
    """A stock of random operators, from which problems are drawn."""

    def __init__(self, count: int) -> None:
        n = count // 8
        families = operators.gaussians(2 * n), operators.disks(n), operators.lines(n), operators.shakes(4 * n)
        kernels = torch.cat(families)
        factor = torch.tensor(FACTORS)[torch.randint(len(FACTORS), [8 * n])]
        enlarged = (factor > 1).view(-1, 1, 1, 1)
        blur = torch.where(enlarged & chance(0.8, 8 * n, 1, 1, 1), 1, operators.transfer_of(kernels))
        self.transfers = blur * operators.transfer_of(operators.bicubics(factor))
        self.masks = operators.random_masks(8 * n)

        # Real frames end somewhere, and a few have holes too.
        self.framed = ~enlarged & chance(0.7, 8 * n, 1, 1, 1)
        self.frames = torch.where(self.framed, operators.frames(kernels), True)
        holes = self.framed & chance(0.1, 8 * n, 1, 1, 1) & ~self.masks[torch.randperm(8 * n)]
        self.kept = operators.grids(factor) & self.frames & ~holes

    def blur(self, truth: Tensor, grey: Tensor) -> Problems:
        """Real kernels and noise models are never exact, so these are slightly wrong too."""
        one = (len(truth), 1, 1, 1)
        pick, stray = torch.randint(len(self.transfers), [2, len(truth)])
        transfer, kept, framed = self.transfers[pick], self.kept[pick].float(), self.framed[pick]
        sigma = torch.where(chance(0.6, *one), log_uniform(SIGMA_MIN, SIGMA_MAX, *one), log_uniform(0.015, 0.1, *one))

        rough = chance(0.2, *one)
        error = rough * torch.rand(one) * (4 * sigma).clamp(max=0.15)
        actual = transfer + error * (self.transfers[stray] - transfer)
        actual_sigma = sigma * torch.where(rough, uniform(0.4, 1.1, *one), uniform(0.92, 1.08, *one))
        white = noise_like(truth, grey)
        noise = torch.lerp(white, 1.5 * soften(white), rough * torch.rand(one))  # As demosaicing and JPEG leave it.
        y = kept * (irfft2(actual * rfft2(truth)) + actual_sigma * noise)

        power = transfer.abs() ** 2
        gram = torch.where(framed, power, rfft2(kept * irfft2(power)).real.clamp(min=0))  # A grid folds it.
        # Spread y over the scene. That is bicubic enlargement, if that is all that A undoes.
        spread = irfft2(transfer.conj() * rfft2(y)) / kept.mean((2, 3), keepdim=True)
        guess = torch.where(framed | (kept.amin((2, 3), keepdim=True) > 0), smooth_fill(y, kept), spread)
        scored = self.frames[pick].float()
        return Problems(truth, grey, torch.zeros_like(grey), framed, transfer, kept, scored, gram, sigma, y, guess)

    def mask(self, truth: Tensor, grey: Tensor) -> Problems:
        one = (len(truth), 1, 1, 1)
        kept = self.masks[torch.randint(len(self.masks), [len(truth)])].float()
        sigma = chance(0.4, *one) * log_uniform(SIGMA_MIN, SIGMA_MAX, *one)
        y = kept * (truth + sigma * noise_like(truth, grey))
        scored = 1 - kept * (sigma == 0)  # Without noise, known pixels are put back.
        yes, flat = torch.ones_like(grey), torch.ones(len(truth), 1, CROP, CROP // 2 + 1)
        return Problems(truth, grey, yes, ~yes, flat + 0j, kept, scored, flat, sigma, y, smooth_fill(y, kept))
