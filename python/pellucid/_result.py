"""What `restore` and `degrade` return."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ._arrays import Floats, take

Image = TypeVar("Image")


@dataclass(frozen=True, eq=False, repr=False)
class Result(Generic[Image]):
    """An image, and what is known about it. It prints its verdict and notes, and shows itself in a notebook.

    Attributes:
        image: Of the input's kind, layout, type and units.
        lower: A lower bound on each value, if bounds were asked for.
        upper: An upper bound, likewise.
        samples: Different plausible images, if they were asked for.
        residual: y - A x, as floats, if it was asked for.
        kernel: The blur as it was used: cleaned, fitted or drawn.
        blur_map: If the blur varied, the radius of a disk as wide at each pixel; 0 where nothing was sharpened.
        verdict: "ok" if the residual looks like the noise that was assumed; otherwise a word for what is wrong.
        advice: The verdict in plain words, with what to try.
        notes: What was estimated or changed on the way.
        noise: The noise level, stated or estimated, as a fraction of full scale.
        range: The values that were taken for black and full scale.
        problem: The problem as it was solved, in the texts that the keywords of the same names take.
        calls: How often the prior was called.
        seconds: The time in the library.
        input: What was passed in, itself and not a copy; None if an operator's measurement.
        axes: Those of a stack's images, if they were named.

    >>> import numpy as np, pellucid
    >>> result = pellucid.restore(np.full((16, 16), 100, np.uint8), scale=2, noise=0.01)
    >>> result.image.shape, result.image.dtype.name, result.problem["scale"], result.noise
    ((32, 32), 'uint8', '2', 0.01)
    """

    image: Image
    lower: Image | None
    upper: Image | None
    samples: list[Image]
    residual: Any
    kernel: Floats | None
    blur_map: Floats | None
    verdict: str
    advice: str
    notes: list[str]
    noise: float
    range: tuple[float, float]
    problem: dict[str, str]
    calls: int
    seconds: float
    input: Image | None
    axes: str | None = None

    def __repr__(self) -> str:
        image: Any = self.image
        size = image.shape if hasattr(image, "shape") else (image.height, image.width)
        facts = f", verdict={self.verdict!r}, calls={self.calls}, seconds={self.seconds:.3g}" if self.advice else ""
        return f"Result(image=<{'x'.join(map(str, size))}>, noise={self.noise:.3g}{facts})"

    def __str__(self) -> str:
        if not self.advice:  # A simulated measurement has no verdict.
            return "\n".join([repr(self), *self.notes])
        cost = f"Noise {self.noise:.3g}, {self.calls} call{'s' * (self.calls > 1)} of the prior, {self.seconds:.2f} s."
        return "\n".join([f"Verdict: {self.verdict}. {self.advice}", *self.notes, cost])

    def _repr_html_(self) -> str:
        from ._display import describe

        return describe(self)


def make_result(
    fields: dict[str, Any], given: Any, as_image: Callable[[Floats], Any], as_residual: Callable[[Floats], Any]
) -> Result[Any]:
    def as_kernel(pixels: Floats) -> Floats:
        return pixels[..., 0] if pixels.ndim == 3 and pixels.shape[2] == 1 else pixels

    forms = {"image": as_image, "lower": as_image, "upper": as_image, "residual": as_residual, "kernel": as_kernel}
    for name, convert in (forms | {"blur_map": as_kernel}).items():
        fields[name] = fields[name] and convert(take(fields[name]))
    fields["samples"] = [as_image(take(sample)) for sample in fields["samples"]]
    fields["problem"] = {name.replace("-", "_"): text for name, text in fields["problem"] if text}
    fields["notes"] = fields["notes"].splitlines()
    for note in fields["notes"]:
        if note.startswith("warning: "):
            warnings.warn(note.removeprefix("warning: "), stacklevel=3)
    return Result(**fields, input=given)
