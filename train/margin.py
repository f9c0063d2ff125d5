"""The solve for a blur with an unknown boundary, as src/operators/margin.c derives and does it.

Conjugate gradients find the values u that the camera would have recorded in the margin. They carry no gradient.
"""

import torch
from pictures import CROP
from torch import Tensor
from torch.fft import irfft, irfft2, rfft, rfft2

REACH = 16  # The frame lies this far inside the crop, and a framed kernel reaches no further.


def take(plane: Tensor) -> Tensor:
    """[n, c, 2, 2 REACH, CROP]: the band of rows that wraps around the crop, and the band of columns, turned."""
    return torch.stack([torch.cat([p[..., -REACH:, :], p[..., :REACH, :]], 2) for p in (plane, plane.mT)], 2)


def spread(bands: Tensor) -> Tensor:
    """The adjoint of that."""
    gap = bands.new_zeros(*bands.shape[:3], CROP - 2 * REACH, CROP)
    rows, columns = torch.cat([bands[..., REACH:, :], gap, bands[..., :REACH, :]], 3).unbind(2)
    return rows + columns.mT


def toeplitz_factor(t: Tensor) -> Tensor:
    """B, whose B B^H inverts the Hermitian Toeplitz matrix with the first column t, by Levinson's recursion."""
    size = t.shape[-1]
    forward = backward = (torch.arange(size) == 0) / t[..., :1]
    lags, columns = torch.cat([t.flip(-1), torch.zeros_like(t)], -1), [backward]
    for k in range(1, size):
        error = (lags[..., size - 1 - k : 2 * size - 1 - k] * forward).sum(-1, keepdim=True)
        shifted, scale = backward.roll(1, -1), 1 - error.abs() ** 2
        forward, backward = (forward - error * shifted) / scale, (shifted - error.conj() * forward) / scale
        columns.append(backward)
    b = torch.stack(columns, -1)
    return b * b.diagonal(dim1=-2, dim2=-1).real.rsqrt()[..., None, :]


def inner(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((2, 3, 4), keepdim=True)


@torch.no_grad()
def improve(misfit: Tensor, g: Tensor, iterations: int) -> Tensor:
    """What to add to the margin so that G (y + u - H r) vanishes there. `misfit` is that bracket; g is G's spectrum."""
    kernel = irfft2(g + 0j).double()
    t = rfft(torch.stack([kernel[..., : 2 * REACH, :], kernel.mT[..., : 2 * REACH, :]], 2)).mT
    ridge = 3e-6 * kernel.norm(dim=(2, 3))[..., None, None, None]
    factor = toeplitz_factor(t + ridge * (torch.arange(2 * REACH) == 0))[:, 0].to(torch.complex64)

    gradient = take(irfft2(g * rfft2(misfit)))
    change, direction, previous = torch.zeros_like(gradient), torch.zeros_like(gradient), torch.ones(())
    for _ in range(iterations):
        spectra = rfft(gradient).permute(0, 2, 4, 3, 1)
        descent = irfft((factor @ (factor.mH @ spectra)).permute(0, 4, 1, 3, 2))
        rho = inner(gradient, descent).clamp(min=1e-20)
        direction, previous = rho / previous * direction - descent, rho
        image = take(irfft2(g * rfft2(spread(direction))))
        step = -inner(gradient, direction) / inner(direction, image).clamp(min=1e-20)
        change, gradient = change + step * direction, gradient + step * image
    return spread(change).nan_to_num(0, 0, 0)


def inside() -> Tensor:
    """True in the frame."""
    line = (torch.arange(CROP) >= REACH) & (torch.arange(CROP) < CROP - REACH)
    return line[:, None] & line


def reflect(x: Tensor) -> Tensor:
    """The frame, continued symmetrically over the margin."""
    i = torch.arange(CROP)
    i = torch.where(i < REACH, 2 * REACH - 1 - i, torch.where(i >= CROP - REACH, 2 * (CROP - REACH) - 1 - i, i))
    return x.index_select(2, i).index_select(3, i)
