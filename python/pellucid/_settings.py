"""Keywords to the library's settings. The library parses and checks them; this gives their Python types."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar

import numpy as np

from . import _core
from ._arrays import is_tensor

Function = TypeVar("Function", bound=Callable[..., Any])

PRIOR = _core.PEL_SETTINGS_PRIOR
DEGRADE = _core.PEL_SETTINGS_DEGRADE
CALIBRATE = _core.PEL_SETTINGS_PROBLEM | _core.PEL_SETTINGS_SAMPLING | PRIOR
RESTORE = CALIBRATE | _core.PEL_SETTINGS_EXTRAS

TABLE = {name.replace("-", "_"): (text, groups) for name, text, groups in _core.list_settings()}

# What the command line and other packages call our keywords.
OTHER_NAMES = {"lower": "bounds", "upper": "bounds", "psf": "blur", "kernel": "blur", "sigma": "noise"}


class PriorSettings(TypedDict, total=False):
    precision: Literal["fast", "exact"]
    device: Literal["auto", "cpu", "cuda"]


class CommonSettings(TypedDict, total=False):
    blur_grid: Sequence[int] | str | None
    scale: int
    noise: float | str | None
    gain: float | None
    offset: float | None
    read_noise: float | None
    boundary: Literal["auto", "unknown", "periodic", "mirror"]
    light: Literal["auto", "linear", "stored"]
    range: Sequence[float] | None
    crop: Sequence[int] | None
    voxel: Sequence[float] | float | None
    seed: int
    threads: int | None


class DegradeSettings(CommonSettings, total=False):
    camera: bool


class CalibrateSettings(CommonSettings, PriorSettings, total=False):
    channels: Literal["auto", "rgb", "separate"]
    strength: float
    preset: Literal["fast", "paper"]
    method: str
    calls: int | None
    iterations: int | None
    correctors: int | None
    zeta: float | None
    tau_c: float | None
    eta: float | None
    direct: bool


class RestoreSettings(CalibrateSettings, total=False):
    level: float
    samples: int


def names_in(groups: int) -> list[str]:
    return [name for name, (_, its_groups) in TABLE.items() if its_groups & groups]


def as_text(value: Any, name: str) -> str:
    if isinstance(value, np.ndarray | np.generic) or is_tensor(value):
        value = value.tolist()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return str(value).removesuffix(".0")  # So that scale=4 / 2 is a whole number.
    if isinstance(value, str | int):
        return str(value)
    if isinstance(value, list | tuple):
        return ",".join(as_text(item, name) for item in value)
    raise TypeError(f"{name} cannot be a {type(value).__name__}")


def as_texts(keywords: Mapping[str, Any], groups: int, function: str) -> dict[str, str]:
    """None leaves a setting at its default."""
    for name in keywords:
        if name not in TABLE or not TABLE[name][1] & groups:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{_hint(name, names_in(groups))}")
    return {name: as_text(value, name) for name, value in keywords.items() if value is not None}


def _hint(name: str, names: Iterable[str]) -> str:
    from difflib import get_close_matches

    matches = [OTHER_NAMES[name]] if name in OTHER_NAMES else get_close_matches(name, names, 1)
    return "".join(f". Did you mean {match!r}?" for match in matches)


def documented(groups: int) -> Callable[[Function], Function]:
    """Lists the settings in a docstring, in place of {settings}, with the help of the command line."""

    def fill(function: Function) -> Function:
        if function.__doc__:
            lines = "\n".join(f"{name}: {TABLE[name][0]}" for name in names_in(groups) if name != "blur")
            before, _, after = function.__doc__.partition("{settings}")
            indent = before.rpartition("\n")[2]
            function.__doc__ = before + textwrap.indent(lines, indent).lstrip() + after
        return function

    return fill
