"""Measuring the blur from stars or beads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _core
from ._arrays import Floats, Pixels, Volume, take
from ._errors import naming
from ._settings import RESTORE, as_texts
from ._stacks import Stack, out_of_order


def psf(
    image: Any,
    *,
    size: int | None = None,
    blur_grid: Sequence[int] | str | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
) -> Floats:
    """Average a picture's isolated stars or beads into a kernel for `restore`, with one plane for each channel.

    Args:
        image: An array, a tensor or a PIL image.
        size: The kernel's side, an odd number of pixels. By default it suits the stars.
        blur_grid: (columns, rows): a mosaic of so many kernels across the picture, as `restore` takes it.
        channel_axis: As for `restore`.
        axes: Those of a stack of beads, such as "ZYX". The PSF has them too.

    >>> import numpy as np, pellucid
    >>> row = np.exp(-((np.arange(120) % 40 - 20) ** 2) / (2 * 1.5**2))
    >>> stars = np.outer(row, row) + np.random.default_rng(0).normal(0, 0.002, (120, 120))
    >>> kernel = pellucid.psf(stars, size=15)
    >>> kernel.shape, round(float(kernel.max() * 2 * np.pi * 1.5**2), 1)
    ((15, 15), 1.0)
    """
    if size is not None and size < 1:
        raise ValueError(f"size must be an odd number of pixels, not {size}")
    layout = as_texts({"blur_grid": blur_grid}, RESTORE, "psf")
    if axes is not None:
        stack = Stack(image, axes, "image")
        if len(stack.array) > 1:
            raise ValueError("image has several times, where one picture or stack is needed")
        with naming():
            kernel = take(_core.measure_psf(Pixels(Volume(stack.array[0]), "image").lend(), size or 0, layout))
        return out_of_order(kernel.reshape(1, -1, *kernel.shape[-3:]), stack.axes.replace("T", ""))
    with naming():
        kernel = take(_core.measure_psf(Pixels.of_subject(image, "image", channel_axis).lend(), size or 0, layout))
    return kernel[..., 0] if kernel.shape[2] == 1 else kernel
