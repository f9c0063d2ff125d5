"""Fitted error bars, which stay loaded."""

from __future__ import annotations

import json
import os

from . import _core
from ._errors import naming
from ._files import write_whole


class Calibration:
    """What `calibrate` returns, and `restore` takes as `calibration`. It belongs to one prior and one sampler.

    Args:
        source: A file that `save` or the command `pellucid calibrate` wrote, or the bytes of one.
    """

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        if isinstance(source, str | os.PathLike):
            with open(source, "rb") as file:
                source = file.read()
        if not isinstance(source, bytes):
            raise TypeError(f"calibration must be a Calibration or the path of one, not {type(source).__name__}")
        self._text = source
        with naming():
            self._parsed = _core.parse_calibration(source)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(path, self._text)

    def __repr__(self) -> str:
        fields = json.loads(self._text)
        return f"<Calibration for the prior {fields['prior']}, with {fields['sampling'] or 'the default sampler'}>"

    def __reduce__(self) -> tuple[type[Calibration], tuple[bytes]]:
        return Calibration, (self._text,)
