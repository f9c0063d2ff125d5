"""Arrays with named axes, as the volumes or the pictures that the library takes one at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._arrays import Volume, as_numbers, as_tensor, is_tensor
from ._errors import naming
from ._files import read_if_path
from ._result import Result

if TYPE_CHECKING:
    from numpy.typing import NDArray

ORDER = "TZYXC"


def in_order(array: NDArray[Any], axes: str) -> NDArray[Any]:
    """A view with all five axes."""
    every = axes + "".join(letter for letter in ORDER if letter not in axes)
    return array.reshape(array.shape + (1,) * (len(ORDER) - len(axes))).transpose([every.index(a) for a in ORDER])


def out_of_order(array: NDArray[Any], axes: str) -> NDArray[Any]:
    present = "".join(letter for letter in ORDER if letter in axes)
    kept = array[tuple(slice(None) if letter in axes else 0 for letter in ORDER)]
    return np.ascontiguousarray(kept.transpose([present.index(letter) for letter in axes]))


class Stack:
    """A caller's array, with the axes TZYXC."""

    def __init__(self, value: Any, axes: str, name: str) -> None:
        if not isinstance(axes, str):
            raise TypeError(f"axes must be letters, such as 'ZYX', not a {type(axes).__name__}")
        array = as_numbers(value, name)
        with naming(image=name):
            _core.check_axes(axes, array.shape)
        self.axes, self.given = axes.upper(), value
        self.array = in_order(array, self.axes)

    def kernel_from(self, blur: Any) -> Any:
        """A PSF has the stack's axes without T, and may lack C. One of two axes is flat, and one for a stack without Z
        may still be ZYX, unless it has a kernel for each channel."""
        array = as_numbers(read_if_path(blur, "blur"), "blur")
        own, channels = self.axes.replace("T", ""), self.array.shape[-1]
        if array.ndim == 3 and "Z" not in own:
            each = "C" in own and array.shape[own.index("C")] in (1, channels)
            own = own if each else "ZYX"
        elif array.ndim != len(own):
            own = own.replace("C", "").replace("Z", "" if array.ndim == 2 else "Z")
        if array.ndim != len(own):
            raise ValueError(f"blur has the shape {array.shape}, which does not go with the axes {self.axes}")
        return Volume(in_order(array, own)[0])

    def arranged(self, pieces: list[Any]) -> Any:
        """From the results for each time, or for each time and slice."""
        whole = np.stack(pieces) if len(pieces) > 1 else pieces[0]
        array = out_of_order(whole.reshape(*self.array.shape[:2], *whole.shape[-3:]), self.axes)
        return as_tensor(array) if is_tensor(self.given) else array

    def each(self, work: Callable[[Any, int], Result[Any]], deep: bool) -> Result[Any]:
        """`work` gets each volume, or unless `deep` each slice, and its number."""
        times, slices = self.array.shape[:2]
        pieces = list(self.array) if deep else [picture for frame in self.array for picture in frame]
        results = [work(Volume(piece), number) for number, piece in enumerate(pieces)]
        names = [f"time {n // (len(pieces) // times) + 1}" for n in range(len(pieces))]
        names = names if deep or slices == 1 else [f"{name}, slice {n % slices + 1}" for n, name in enumerate(names)]
        return self._merged(results, [f"{name}: " if len(pieces) > 1 else "" for name in names])

    def _merged(self, results: list[Result[Any]], labels: list[str]) -> Result[Any]:
        """The first speaks for all, unless a later one is the first to find fault."""
        first = results[0]
        worst = next((i for i, r in enumerate(results) if r.verdict not in ("ok", "unchecked")), 0)
        images: dict[str, Any] = {
            name: self.arranged([getattr(r, name) for r in results])
            for name in ("image", "lower", "upper", "residual")
            if getattr(first, name) is not None
        }
        kernel = first.kernel
        if kernel is not None and kernel.ndim == 4:
            unused = "T" + ("C" if kernel.shape[-1] == 1 else "")
            kernel = out_of_order(kernel[None], "".join(letter for letter in self.axes if letter not in unused))
        return replace(
            first,
            **images,
            samples=[self.arranged(list(alike)) for alike in zip(*(r.samples for r in results))],
            kernel=kernel,
            verdict=results[worst].verdict,
            advice=(labels[worst] if worst else "") + results[worst].advice,
            notes=[label + note for label, r in zip(labels, results) for note in r.notes],
            calls=sum(r.calls for r in results),
            seconds=sum(r.seconds for r in results),
            input=self.given,
            axes=self.axes,
        )
