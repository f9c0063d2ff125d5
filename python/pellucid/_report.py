"""Python's side of the command line's report, whose text is made in frontend/page.c."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._arrays import take
from ._png import data_url
from ._prior import Prior


def _spelled(name: str, value: Any) -> str:
    """An array or a function is called by its keyword."""
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    value = value.item() if isinstance(value, np.generic) else value
    items = value if isinstance(value, tuple | list) else [value]
    plain = all(isinstance(item, str | int | float) for item in items)
    return f"{name}={value!r}" if plain or isinstance(value, Prior) else f"{name}={name}"


def page_for(report: str | os.PathLike[str], keywords: Mapping[str, Any]) -> _core.Page:
    """Checks the path too, before the work that would otherwise be lost."""
    path = os.fspath(report)
    if not path.lower().endswith((".html", ".htm")):
        raise ValueError(f"report must be an .html file, not {path!r}")
    if not os.access(os.path.dirname(path) or ".", os.W_OK):
        raise FileNotFoundError(f"report: there is no folder to write {path!r} in")
    title = os.fsencode(os.path.splitext(os.path.basename(path))[0]).decode(errors="replace")
    given = (_spelled(name, value) for name, value in keywords.items() if value is not None)
    return title, f"pellucid.restore({', '.join(['y', *given])})", lambda picture: data_url(take(picture))
