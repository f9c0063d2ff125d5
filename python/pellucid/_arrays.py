"""Arrays, tensors and PIL images to the library's pixels, and results back to the form that the input had."""

from __future__ import annotations

import math
import os
import sys
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from . import _core

if TYPE_CHECKING:
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float32]"

FEW_CHANNELS = 4  # An axis this short is taken for the channels rather than for a side.
PIL_MODES = {"1", "L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "F"}  # Those that hold plain values.


def is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module: if nobody else has, it has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_tensor(value: object) -> bool:
    return is_instance(value, "torch", "Tensor")


def as_tensor(array: NDArray[Any]) -> Any:
    import torch

    return torch.from_numpy(array)


def _plain_picture(picture: Any) -> Any:
    """With no palette or inks, and with a transparent colour as a channel of opacity."""
    clear = picture.info.get("transparency")
    if picture.mode not in PIL_MODES:
        return picture.convert("RGBA" if picture.mode[-1] in "Aa" or clear is not None else "RGB")
    if clear is None or picture.mode.endswith("A"):
        return picture
    if picture.mode in ("1", "L", "RGB"):
        return picture.convert("RGBA" if picture.mode == "RGB" else "LA")
    values = np.asarray(picture).astype(np.uint16)
    return np.dstack([values, np.where(values == clear, 0, 65535).astype(np.uint16)])


def as_numbers(value: Any, name: str) -> NDArray[Any]:
    """The values as they are, with no copy if they are in an array or a CPU tensor."""
    if is_tensor(value):
        value = (value.float() if value.dtype == sys.modules["torch"].bfloat16 else value).numpy(force=True)
    elif is_instance(value, "PIL.Image", "Image"):
        value = _plain_picture(value)
    elif is_instance(value, "numpy.ma", "MaskedArray") and value.mask.any():
        raise ValueError(f"{name} is a masked array: pass its .data, and its missing pixels as mask=")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
    if array.dtype.kind not in "biufc":
        kinds = "an array, a tensor or a PIL image of numbers"
        raise TypeError(f"{name} must be {kinds}, not {type(value).__name__}{_hint(value)}")
    return array


def _hint(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return ": read the file first, as with PIL.Image.open"
    return ": pass its .image" if is_instance(value, "pellucid", "Result") else ""


def as_floats(array: NDArray[Any]) -> Floats:
    """At most one copy, and none of a contiguous float32 array."""
    with np.errstate(over="ignore"):  # What overflows is refused afterwards, as not finite.
        return np.require(array, np.float32, ["C", "A", "E"])


def require_finite(array: NDArray[Any], name: str) -> None:
    telling = (array.min(), array.max()) if array.size and array.dtype.kind == "f" else array  # With no copy.
    if not np.isfinite(telling).all():
        raise ValueError(f"{name} has values that are not finite")


@dataclass(frozen=True)
class Volume:
    """Height x width x channels, after any slices, whatever the shape may suggest."""

    array: NDArray[Any]


@dataclass(frozen=True)
class Form:
    """How the caller holds an image: the type of the object and of its values, and the order of its axes."""

    dtype: np.dtype[Any]
    axes: str  # Some of "nchw", such as "hwc"; or "zhwc", for a Volume.
    tensor: bool = False
    pil_info: dict[Any, Any] | None = None

    @staticmethod
    def of(value: Any, array: NDArray[Any], name: str, channel_axis: int | None = None) -> Form:
        shape, tensor = array.shape, is_tensor(value)
        pil = is_instance(value, "PIL.Image", "Image")
        if isinstance(value, Volume):
            axes = "zhwc"[-array.ndim :]
        elif channel_axis is not None:
            if array.ndim != 3 or channel_axis not in (0, 2, -1, -3):
                raise ValueError(f"channel_axis must be the first or last of three, not {channel_axis} of {shape}")
            axes = "hwc" if channel_axis % 3 else "chw"
        elif array.ndim == 2:
            axes = "hw"
        elif array.ndim == 3 and tensor:
            axes = "hwc" if shape[2] <= FEW_CHANNELS < shape[0] else "chw"
        elif array.ndim == 3 and not shape[0] <= FEW_CHANNELS < shape[2]:
            axes = "hwc"
        elif array.ndim == 4 and tensor and shape[0] == 1:
            axes = "nchw"
        else:
            expected = "(H, W), (C, H, W) or (1, C, H, W)" if tensor else "(H, W) or (H, W, C) unless channel_axis=0"
            raise ValueError(f"{name} must be one image of shape {expected}, not {shape}; a stack needs axes=")
        if array.size == 0:
            raise ValueError(f"{name} is empty: its shape is {shape}")
        info = _kept_info(value) if pil else None
        return Form(array.dtype.newbyteorder("="), axes, tensor, info)

    def to_pixels(self, array: NDArray[Any]) -> NDArray[Any]:
        """A view as height x width x channels, after the slices of a volume."""
        if self.axes == "hw":
            return array[..., None]
        return array if self.axes.endswith("hwc") else array.reshape(array.shape[-3:]).transpose(1, 2, 0)

    def from_pixels(self, pixels: Floats) -> Any:
        array: NDArray[Any] = pixels[..., 0] if self.axes == "hw" else pixels
        if self.axes.endswith("chw"):
            array = array.transpose(2, 0, 1)[None] if self.axes == "nchw" else array.transpose(2, 0, 1)
        dtype = _holder_of(self.dtype)
        if dtype.kind != "f":
            array = np.rint(np.nan_to_num(array), dtype=np.float64 if dtype.itemsize > 2 else np.float32)
            array = array.clip(np.iinfo(dtype).min, np.iinfo(dtype).max, out=array)
        array = np.ascontiguousarray(array, dtype)
        if self.pil_info is not None and (array.ndim == 2 or dtype == np.uint8):  # PIL has no other modes.
            picture = sys.modules["PIL.Image"].fromarray(array)
            picture.info.update(self.pil_info)
            return picture
        return as_tensor(array) if self.tensor else array

    def unrounded(self) -> Form:
        """For values that integers and PIL images cannot hold."""
        return replace(self, dtype=self.dtype if self.dtype.kind == "f" else np.dtype(np.float32), pil_info=None)


def _kept_info(picture: Any) -> dict[Any, Any]:
    stale = {"transparency", "icc_profile"} if picture.mode in {"CMYK", "LAB"} else {"transparency"}
    return {key: value for key, value in picture.info.items() if key not in stale}


def _holder_of(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type of a result, as the command line writes it to a .npy file."""
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    if dtype.itemsize >= 8:
        return np.dtype(np.float64)
    return np.dtype(np.float32) if dtype.kind == "f" else dtype


def _depth_of(dtype: np.dtype[Any]) -> int:
    if dtype in (np.uint8, np.bool_):
        return _core.PEL_DEPTH_8
    return _core.PEL_DEPTH_16 if dtype == np.uint16 else _core.PEL_DEPTH_FLOAT


def _has_alpha(pixels: NDArray[Any], form: Form) -> bool:
    """Four channels could be RGBA or four dyes. Dyes come neither as bytes nor with one of them flat."""
    if form.pil_info is not None:
        return pixels.shape[2] in (2, 4)
    return pixels.shape[2] == 4 and bool(form.dtype == np.uint8 or (pixels[..., 3] == pixels[0, 0, 3]).all())


class Pixels:
    """A caller's image as height x width x channels. Nothing is copied until it is lent."""

    def __init__(self, value: Any, name: str, channel_axis: int | None = None) -> None:
        array = value.array if isinstance(value, Volume) else as_numbers(value, name)
        if array.dtype.kind == "c":
            raise TypeError(f"{name} must be real, not {array.dtype}")
        self.form = Form.of(value, array, name, channel_axis)
        self.may_have_alpha = not isinstance(value, Volume)
        self.view = self.form.to_pixels(array)
        self.shape = self.view.shape[-3:]
        if math.prod(self.shape[:2]) > _core.PEL_MAX_PIXELS:
            raise ValueError(f"{name} has the shape {array.shape}, past the limit of {_core.PEL_MAX_PIXELS:,} pixels")

    @staticmethod
    def of_subject(value: Any, name: str, channel_axis: int | None) -> Pixels:
        """For the image that a job is about, whose longest or middling axis is never guessed to be the channels."""
        image = Pixels(value, name, channel_axis)
        height, width, channels = image.shape
        if (
            channel_axis is None
            and not isinstance(value, Volume)
            and channels > FEW_CHANNELS
            and channels >= min(height, width)
        ):
            raise ValueError(
                f"{name} has the shape {tuple(np.shape(value))}, which could be a stack or channels: "
                "name its axes, as in axes='ZYX' or 'TYX', or give channel_axis=0 or -1"
            )
        return image

    def has_alpha(self, stated: bool | None) -> bool:
        return self.may_have_alpha and _has_alpha(self.view, self.form) if stated is None else stated

    def copied(self) -> int:
        """The bytes that lending takes for each pixel."""
        ready = self.view.dtype == np.float32 and self.view.flags.c_contiguous and self.view.flags.aligned
        return 0 if ready else 4 * self.shape[2]

    def lend(self, alpha: bool | None = None) -> _core.Lent:
        values = as_floats(self.view)
        if self.form.dtype == np.bool_:
            values *= 255
        return values, _depth_of(self.form.dtype), self.has_alpha(alpha)


def take(image: _core.Taken) -> Floats:
    buffer, *shape = image
    return np.frombuffer(buffer, np.float32, math.prod(shape)).reshape(shape)
