"""The few files that the package reads and writes itself."""

from __future__ import annotations

import io
import os
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from . import _core
from ._arrays import Floats, is_instance, take
from ._errors import naming

TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".dat")


def _require_pillow(purpose: str) -> None:
    try:
        import PIL  # noqa: F401
    except ImportError:
        raise ImportError(f"{purpose} needs Pillow: pip install pillow") from None


def _read(path: str) -> Any:
    with open(path, "rb") as file:
        if path.lower().endswith(".npy"):
            return np.load(file)
        if path.lower().endswith(TABLE_SUFFIXES):
            with naming():
                return take(_core.read_table(file.read(_core.TABLE_MAX_BYTES + 1)))[..., 0]

    _require_pillow(f"reading {path!r}")
    from PIL import Image, ImageOps

    with Image.open(path) as picture:
        if picture.format == "TIFF" and (pages := getattr(picture, "n_frames", 1)) > 1:
            raise ValueError(f"it has {pages} pages; read it as an array, as with tifffile.imread")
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


def _tables_of(picture: Any, turned: bool) -> tuple[bytes | None, bool]:
    if picture.mode not in ("L", "RGB") or picture.info.get("adobe_transform") == 0:  # Not grey, nor YCbCr.
        return None, False
    tables = np.zeros((2, 8, 8), np.uint16)
    for table, (*_, number) in zip(tables, picture.layer):
        table.ravel()[:] = picture.quantization.get(number, 0)
    subsampled = len(picture.layer) > 1 and picture.layer[1][1:3] != picture.layer[0][1:3]
    return (tables.transpose(0, 2, 1) if turned else tables).tobytes(), subsampled


def with_jpeg_tables(value: Any, name: str) -> tuple[Any, tuple[bytes | None, bool]]:
    """The image, read and set upright if it is the path of a JPEG file, and how it was compressed."""
    if isinstance(value, str | os.PathLike) and os.fsdecode(value).lower().endswith((".jpg", ".jpeg")):
        upright = read_if_path(value, name)
        from PIL import ExifTags, Image

        with Image.open(value) as stored:
            turned = stored.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            return upright, _tables_of(stored, turned) if hasattr(stored, "quantization") else (None, False)
    if not is_instance(value, "PIL.JpegImagePlugin", "JpegImageFile"):
        return value, (None, False)
    with suppress(OSError), sys.modules["PIL.Image"].open(value.filename) as stored:
        if stored.size != value.size:  # thumbnail() resamples a picture in place.
            return value, (None, False)
    return value, _tables_of(value, turned=False)


def write_whole(path: str | os.PathLike[str], data: bytes) -> None:
    """After a failure, an older file of that name is as it was."""
    target = os.path.realpath(path)
    partial = os.path.join(os.path.dirname(target), f".pellucid-{os.urandom(8).hex()}.part")
    try:
        with open(partial, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(partial, os.stat(target).st_mode)
            file.write(data)
        os.replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            os.remove(partial)


def pass_through_jpeg(colours: Floats, black: float, white: float) -> None:
    """In place, with the settings of the command line. The library has no codecs."""
    _require_pillow("camera=True")
    from PIL import Image

    if colours.shape[2] not in (1, 3):
        raise ValueError(f"camera: a JPEG cannot hold {colours.shape[2]} channels")
    levels = np.rint((colours - black) * (255 / (white - black))).clip(0, 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(levels if levels.shape[2] == 3 else levels[..., 0]).save(file, "JPEG", quality=90, subsampling=2)
    colours[...] = black + np.atleast_3d(np.asarray(Image.open(file))) * ((white - black) / 255)
