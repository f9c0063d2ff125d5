"""A result as a piece of self-contained HTML."""

from __future__ import annotations

import base64
import html
import math
import struct
import zlib
from typing import Any

import numpy as np

from ._arrays import Floats, lend
from ._result import Result

LONGEST_SIDE = 768  # Larger images are averaged down, so that a notebook stays light.


def _png(shades: Floats) -> bytes:
    """From grey or RGB on 0..1. NumPy is all that this package requires, and it has no encoder."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, channels = shades.shape
    rows = np.rint(255 * np.nan_to_num(shades).clip(0, 1)).astype(np.uint8).reshape(height, -1)
    header = struct.pack(">IIBBBBB", width, height, 8, 2 if channels == 3 else 0, 0, 0, 0)
    unfiltered = np.pad(rows, ((0, 0), (1, 0))).tobytes()
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(unfiltered)) + chunk(b"IEND", b"")
    )


def _small(image: Any) -> Floats:
    """Grey or RGB, in the image's own units."""
    (pixels, _, alpha), _ = lend(image, "image")
    pixels = pixels[..., :-1] if alpha else pixels
    step = math.ceil(max(pixels.shape[:2]) / LONGEST_SIDE)
    for axis, side in enumerate(pixels.shape[:2]):
        starts = np.arange(0, side, step)
        counts = np.diff(starts, append=side).reshape((-1,) + (1,) * (2 - axis))
        pixels = np.divide(np.add.reduceat(pixels, starts, axis), counts, dtype=np.float32)
    return pixels if pixels.shape[2] == 3 else pixels.mean(2, keepdims=True)


def _figure(caption: str, shades: Any) -> str:
    data = base64.b64encode(_png(shades)).decode()
    return (
        f'<figure style="margin:0"><img alt="{caption}" src="data:image/png;base64,{data}" '
        f'style="width:320px;max-height:480px;object-fit:contain;image-rendering:pixelated">'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def _figures(result: Result[Any]) -> list[str]:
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
    lines = [*result.notes]
    if result.calls:
        lines.insert(0, f"Verdict: {result.verdict}. {result.advice}")
        lines.append(f"Noise {result.noise:.3g}, {result.calls} calls of the prior, {result.seconds:.2f} s.")
    text = "<br>".join(map(html.escape, lines))
    return f'<div style="display:flex;flex-wrap:wrap;gap:8px">{"".join(_figures(result))}</div><p>{text}</p>'
