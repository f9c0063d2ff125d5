"""How close an image is to the truth."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from . import _core
from ._arrays import Pixels, require_finite
from ._errors import naming
from ._hub import fetch
from ._settings import as_text

File: TypeAlias = "str | os.PathLike[str]"


class Scores(NamedTuple):
    """A score that was not asked for, or whose window does not fit the image, is NaN."""

    psnr: float
    ssim: float
    ssim_gaussian: float
    lpips: float
    hole_psnr: float
    hole_ssim: float
    hole_lpips: float
    bge: float

    def __repr__(self) -> str:
        given = (f"{name}={value:.5g}" for name, value in zip(self._fields, self) if not math.isnan(value))
        return f"Scores({', '.join(given)})"


@functools.lru_cache(maxsize=1)  # Images are usually scored one after another, with the same weights.
def _load_lpips(heads: str, backbone: str) -> object:
    return _core.load_lpips(os.fsencode(backbone or fetch(*_core.lpips_hub_file())), os.fsencode(heads))


def compare(
    image: Any,
    truth: Any,
    *,
    range: Sequence[float] | None = None,
    hole: Sequence[int] | None = None,
    lpips: File | None = None,
    lpips_backbone: File | None = None,
    threads: int | None = None,
) -> Scores:
    """Score an image against the truth. The two may differ in kind and type.

    Args:
        image: An array, a tensor or a PIL image.
        truth: Likewise, of the same size.
        range: The values that mean black and full scale in both. By default, those of each one's type.
        hole: (x, y, width, height): also score this part on its own, and the steps across its edge.
        lpips: Also score LPIPS, with vgg.pth or alex.pth from the `lpips` package.
        lpips_backbone: The weights of torchvision's AlexNet or VGG-16. By default VGG-16's are downloaded once.
        threads: By default one per core.

    >>> import numpy as np, pellucid
    >>> pellucid.compare(np.full((4, 4), 0.9), np.full((4, 4), 255, np.uint8))
    Scores(psnr=20)
    """
    if not isinstance(lpips, str | os.PathLike) and (lpips is not None or lpips_backbone is not None):
        raise TypeError(f"lpips must be the path of vgg.pth or alex.pth from the lpips package, not {lpips!r}")
    ours, theirs = Pixels(image, "image"), Pixels(truth, "truth")

    # A hole is written like a crop, so the library reads it as one.
    given = ("range", "range", range), ("crop", "hole", hole), ("threads", "threads", threads)
    texts = {setting: as_text(value, name) for setting, name, value in given if value is not None}
    with naming(crop="hole"):
        weights = lpips and _load_lpips(os.fspath(lpips), os.fspath(lpips_backbone or ""))
        _core.check_comparison(max(ours.shape, theirs.shape), ours.copied() + theirs.copied(), weights)
        lent = ours.lend(), theirs.lend()
        require_finite(lent[0][0], "image")
        require_finite(lent[1][0], "truth")
        return Scores(*_core.compare(*lent, texts, weights))
