from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float32]
_Shape: TypeAlias = tuple[int, int, int]
_Apply: TypeAlias = Callable[[bytearray], _Floats]

# Pixels, depth and alpha going in; a buffer, any slices, height, width and channels coming out.
Lent: TypeAlias = tuple[_Floats, int, bool]
Taken: TypeAlias = tuple[Any, int, int, int] | tuple[Any, int, int, int, int]

# Calls, total calls, and the handle for preview().
Report: TypeAlias = Callable[[int, int, object], None]

# Input, settings, kernel, mask, progress, whether integers are to come back unrounded, and where the blur acts.
Job: TypeAlias = tuple[Lent | None, dict[str, str], Lent | None, Lent | None, Report | None, bool, Lent | None]

# Variance, reference, the two tables of a JPEG, and whether its colour was subsampled.
Evidence: TypeAlias = tuple[Lent | None, Lent | None, bytes | None, bool]

# Forward, adjoint, a matrix in their place, the scene's shape, the count of measured values, and their noise.
Operator: TypeAlias = tuple[_Apply, _Apply, Lent | None, _Shape, int, float]

# The title, the call that repeats the run, and a function from a picture to its data URL.
Page: TypeAlias = tuple[str, str, Callable[[Taken], str]]

class Error(Exception):
    args: tuple[type[Exception], str, str | None]

VERSION: str
TABLE_MAX_BYTES: int
PEL_MAX_PIXELS: int
PEL_DEPTH_FLOAT: int
PEL_DEPTH_8: int
PEL_DEPTH_16: int
PEL_SETTINGS_PROBLEM: int
PEL_SETTINGS_DEGRADE: int
PEL_SETTINGS_SAMPLING: int
PEL_SETTINGS_PRIOR: int
PEL_SETTINGS_EXTRAS: int

def list_settings() -> list[tuple[str, str, int]]: ...
def locate_prior(name: bytes, /) -> tuple[bytes | None, str, str | None]: ...
def lpips_hub_file() -> tuple[str, str]: ...
def load_prior(path: bytes | None, config: str | None, settings: dict[str, str], /) -> tuple[object, str]: ...
def load_lpips(backbone: bytes, heads: bytes, /) -> object: ...
def restore(
    job: Job,
    evidence: Evidence,
    operator: Operator | None,
    prior: object,
    calibration: object,
    bounds: bool,
    residual: bool,
    page: Page | None,
    /,
) -> tuple[dict[str, Any], str]: ...
def degrade(job: Job, operator: Operator | None, /) -> dict[str, Any]: ...
def parse_calibration(text: bytes, /) -> object: ...
def calibrate(job: Job, prior: object, pictures: Iterator[Lent], count: int, trials: int, /) -> bytes: ...
def compare(image: Lent, truth: Lent, settings: dict[str, str], lpips: object, /) -> tuple[float, ...]: ...
def measure_psf(image: Lent, side: int, settings: dict[str, str], /) -> Taken: ...
def check_axes(axes: str, shape: tuple[int, ...], /) -> None: ...
def check_job(shape: tuple[int, ...], copied: int, job: Job, masked: bool, prior: object, bounds: bool, /) -> None: ...
def check_comparison(shape: tuple[int, ...], copied: int, lpips: object, /) -> None: ...
def read_table(text: bytes, /) -> Taken: ...
def preview(handle: object, /) -> Taken | None: ...
