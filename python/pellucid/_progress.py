"""Telling the caller how far a job has come."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from . import _core
from ._arrays import Form, take
from ._errors import naming

if TYPE_CHECKING:
    from tqdm import tqdm

QUIET_SECONDS = 1.0  # Shorter jobs get no bar, and do not pay for importing tqdm.


class Progress:
    """What a `progress` function is given, after each call of the prior and often in between.

    Attributes:
        calls: The calls of the prior so far.
        total: How many there will be, or 0 while the picture is still being analysed.

    Raising an exception cancels the job, and the exception comes out of `restore`:

    >>> import numpy as np, pellucid
    >>> def impatient(progress):
    ...     if progress.calls >= 2:
    ...         raise TimeoutError(progress.preview().shape)
    >>> pellucid.restore(np.eye(32), scale=2, noise=0.01, progress=impatient)
    Traceback (most recent call last):
    TimeoutError: (64, 64)
    """

    def __init__(self, calls: int, total: int, handle: object, form: Form) -> None:
        self.calls, self.total, self._handle, self._form = calls, total, handle, form

    def preview(self) -> Any:
        """The image so far, in the form of the result. None between estimates, or after the function returned."""
        with naming():
            image = _core.preview(self._handle)
        return self._form.from_pixels(take(image)) if image else None


class _Bar:
    def __init__(self, always: bool) -> None:
        self.always = always
        self.due = 0.0 if always else time.monotonic() + QUIET_SECONDS
        self.bar: tqdm[Any] | None = None

    def report(self, calls: int, total: int, _handle: object) -> None:
        if self.bar is not None:
            self.bar.total = total
            self.bar.update(calls - self.bar.n)
        elif total and time.monotonic() >= self.due:
            self.due = float("inf")
            with suppress(ImportError):
                from tqdm.auto import tqdm

                only_on_screen = False if self.always else None
                self.bar = tqdm(total=total, initial=calls, unit="call", leave=self.always, disable=only_on_screen)


@contextmanager
def reporting(progress: bool | Callable[[Progress], object] | None, form: Form) -> Iterator[_core.Report]:
    """Yields the function for the library to call. There is one even for no progress: Ctrl-C is noticed there."""

    def tell(calls: int, total: int, handle: object) -> None:
        if callable(progress):
            progress(Progress(calls, total, handle, form))

    if progress is False or callable(progress):
        yield tell
    elif progress is True or progress is None:
        display = _Bar(always=bool(progress))
        try:
            yield display.report
        finally:
            if display.bar is not None:
                display.bar.close()
    else:
        raise TypeError(f"progress must be a function, True, False or None, not {type(progress).__name__}")
