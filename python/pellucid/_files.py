"""Kernels and masks that are given as files, and the JPEG file of a simulated camera."""

from __future__ import annotations

import io
import os
from typing import Any

import numpy as np

from ._arrays import Floats

TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".dat")


def _read(path: str) -> Any:
    if path.lower().endswith(".npy"):
        return np.load(path)
    if path.lower().endswith(TABLE_SUFFIXES):
        with open(path, encoding="utf-8-sig") as file:
            rows = [row for line in file if (row := line.partition("#")[0].strip())]
        # A decimal comma among other separators then fails to parse, rather than splitting its number.
        return np.loadtxt(rows, delimiter=next((d for d in ";," if any(d in row for row in rows)), None), ndmin=2)

    from PIL import Image, ImageOps

    with Image.open(path) as picture:
        return ImageOps.exif_transpose(picture)


def read_if_path(value: Any, name: str) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    try:
        return _read(os.fsdecode(value))
    except OSError as error:
        raise type(error)(f"{name}: {error}") from None
    except (ValueError, EOFError) as error:
        raise ValueError(f"{name}: cannot read {os.fsdecode(value)!r}: {error}") from None


def pass_through_jpeg(colours: Floats, black: float, white: float) -> None:
    """In place, with the settings of the command line. The library has no codecs."""
    from PIL import Image

    if colours.shape[2] not in (1, 3):
        raise ValueError(f"camera: a JPEG cannot hold {colours.shape[2]} channels")
    levels = np.rint((colours - black) * (255 / (white - black))).clip(0, 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(levels if levels.shape[2] == 3 else levels[..., 0]).save(file, "JPEG", quality=90, subsampling=2)
    colours[...] = black + np.atleast_3d(np.asarray(Image.open(file))) * ((white - black) / 255)
