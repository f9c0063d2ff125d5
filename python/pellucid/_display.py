"""What a notebook shows of a result. It has no script, since notebooks that are passed on do not run any."""

from __future__ import annotations

import html
import math
from dataclasses import replace
from typing import Any

import numpy as np

from ._arrays import Floats, Pixels, Volume, as_numbers
from ._png import data_url
from ._result import Result
from ._stacks import in_order

LONGEST_SIDE = 768  # Larger images are averaged down, so that a notebook stays light.


def _small(image: Any) -> Floats:
    """Grey or RGB, in the image's own units."""
    pixels, _, alpha = Pixels(image, "image").lend()
    pixels = pixels[..., :-1] if alpha else pixels
    pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
    step = math.ceil(max(pixels.shape[:2]) / LONGEST_SIDE)
    for axis, side in enumerate(pixels.shape[:2]):
        starts = np.arange(0, side, step)
        counts = np.diff(starts, append=side).reshape((-1,) + (1,) * (2 - axis))
        pixels = np.divide(np.add.reduceat(pixels, starts, axis), counts, dtype=np.float32)
    return pixels if pixels.shape[2] == 3 else pixels.mean(2, keepdims=True)


def _figure(caption: str, shades: Any) -> str:
    return (
        f'<figure style="margin:0"><img alt="{caption}" src="{data_url(255 * shades)}" '
        f'style="width:320px;max-height:480px;object-fit:contain;image-rendering:pixelated">'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def _flattened(result: Result[Any], axes: str) -> Result[Any]:
    """The first time of a stack, with the brightest of its slices."""

    def project(image: Any) -> Any:
        return None if image is None else Volume(np.fmax.reduce(in_order(as_numbers(image, "image"), axes)[0]))

    images = {name: project(getattr(result, name)) for name in ("input", "image", "lower", "upper")}
    return replace(result, **images, residual=None, kernel=None)


def _figures(result: Result[Any]) -> list[str]:
    result = _flattened(result, result.axes) if result.axes else result
    black, white = result.range
    images = {"Input": result.input, "Result": result.image}
    figures = [_figure(name, (_small(x) - black) / (white - black)) for name, x in images.items() if x is not None]
    if result.lower is not None:
        widths = (_small(result.upper) - _small(result.lower)).mean(2, keepdims=True)
        widest = widths.max() or 1
        figures.append(_figure(f"Width of the bounds: white is {widest:.3g}", widths / widest))
    if result.residual is not None and result.input is not None:
        residual = _small(result.residual)
        limit = 4 * residual.std() or 1
        figures.append(_figure(f"Residual: white is +{limit:.3g}", 0.5 + residual / (2 * limit)))
    if result.kernel is not None:
        figures.append(_figure("Kernel", _small(result.kernel) / result.kernel.max()))
    return figures


def describe(result: Result[Any]) -> str:
    text = "<br>".join(map(html.escape, str(result).splitlines()))
    return f'<div style="display:flex;flex-wrap:wrap;gap:8px">{"".join(_figures(result))}</div><p>{text}</p>'
