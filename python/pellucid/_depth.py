"""The type and units of a result, by the rules that the command has for its files."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np

from ._arrays import Floats, Form, Pixels, take

Depth: TypeAlias = Literal[8, 16, "float"] | None


def _full_scale(dtype: np.dtype[Any]) -> int:
    return 255 if dtype in (np.uint8, np.bool_) else 65535 if dtype == np.uint16 else 1


def _type_for(depth: Depth, dtype: np.dtype[Any]) -> np.dtype[Any]:
    if depth == "float":
        return np.result_type(dtype, np.float32)
    if depth not in (8, 16):
        raise ValueError(f"depth must be 8, 16 or 'float', not {depth!r}")
    signed = dtype.kind == "i" and 8 * dtype.itemsize <= depth
    return np.dtype(f"{'i' if signed else 'u'}{depth // 8}")


def _count_clipped(pixels: Floats, dtype: np.dtype[Any]) -> int:
    """Below an unsigned type's 0 there is only noise."""
    if dtype.kind not in "iu":
        return 0
    limits = np.iinfo(dtype)
    below = np.count_nonzero(pixels < limits.min - 0.5) if dtype.kind == "i" else 0
    return int(np.count_nonzero(pixels > limits.max + 0.5) + below)


class Output:
    """How the images of a result are made from the library's floats.

    Attributes:
        unrounded: Whether the library is to leave rounding and clipping to this.
    """

    def __init__(self, image: Pixels, depth: Depth, alpha: bool, sharpens: bool, at_no_strength: bool = False) -> None:
        self._at_no_strength = at_no_strength
        self._image, self._alpha, self._stated = image, alpha, depth is not None
        given = image.form.dtype
        self._dtype = given if depth is None else _type_for(depth, given)
        info = image.form.pil_info
        if self._stated and info is not None and image.shape[2] > 1 and self._dtype.itemsize > 1:
            raise ValueError(f"depth: a PIL image of several channels holds only 8 bits, not {depth}; pass an array")
        # Counts have units of their own. A photograph's shades stop at white: it has 8 bits, or a colour profile.
        self._counts = _full_scale(given) != 255 and not (info and info.get("icc_profile"))
        self._peaks_matter = sharpens and self._counts and given.kind in "iu" and given.itemsize < 8
        self.unrounded = self._peaks_matter or self._dtype.itemsize > given.itemsize

    def _mapping(self, black: float, white: float) -> tuple[float, float]:
        """The gain and the offset. Counts stay counts in a type that holds them; otherwise white stays white."""
        given, top = self._image.form.dtype, _full_scale(self._dtype)
        if _full_scale(given) == 1 and top > 1:
            return top / (white - black), -black * top / (white - black)
        return 1 if self._counts and self._dtype.itemsize >= given.itemsize else top / _full_scale(given), 0

    def _make_room(self, fields: dict[str, Any], gain: float, offset: float) -> None:
        images = [image for image in (fields["image"], fields["upper"], *fields["samples"]) if image]
        clipped = [_count_clipped(gain * take(image) + offset, self._dtype) for image in images]
        if any(clipped) and not self._stated:
            fields["notes"] += f"peaks would be clipped in {self._dtype}, so the result has floats in the same units\n"
            self._dtype = _type_for("float", self._dtype)
        elif clipped[0]:
            fields["notes"] += f"warning: {clipped[0]} values were clipped; depth='float' keeps them\n"

    def _with_exact_values(self, pixels: Floats, crop: str) -> Any:
        """Floats cannot carry every value of a finer type through the library."""
        left, top = map(int, crop.split(",")[:2]) if "," in crop else (0, 0)
        given = self._image.view[..., top : top + pixels.shape[-3], left : left + pixels.shape[-2], :]
        with np.errstate(over="ignore"):
            return np.where(pixels == given.astype(np.float32), given, pixels)

    def converter(self, fields: dict[str, Any]) -> Callable[[Floats], Any]:
        """For the library's result, to whose notes it may add."""
        gain, offset = self._mapping(*fields["range"])
        if self._peaks_matter:
            self._make_room(fields, gain, offset)
        problem, given = dict(fields["problem"]), self._image.form.dtype
        finer = np.result_type(given, np.float32).itemsize > 4 and self._dtype.itemsize >= 4
        keeps_values = finer and (fields["noise"] == 0 or self._at_no_strength) and problem["scale"] == "1"
        form: Form = replace(self._image.form, dtype=self._dtype)

        def convert(pixels: Floats) -> Any:
            if (gain, offset) != (1, 0):
                colours = pixels.shape[-1] - self._alpha
                pixels[..., :colours] = gain * pixels[..., :colours] + offset
                pixels[..., colours:] *= _full_scale(self._dtype) / _full_scale(given)
            return form.from_pixels(self._with_exact_values(pixels, problem["crop"]) if keeps_values else pixels)

        return convert
