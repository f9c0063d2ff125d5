"""The library's errors as the usual exceptions, in terms of Python's arguments."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from . import _core


@contextmanager
def naming(**arguments: str) -> Iterator[None]:
    """Puts the argument that is at fault in front. Keywords give our names for the library's, where they differ.

    What a callback raises passes through untouched.
    """
    try:
        yield
    except _core.Error as error:
        kind, message, subject = error.args
        if subject:
            name = arguments.get(subject, subject.replace("-", "_"))
            message = (
                name + message.removeprefix(subject) if message.startswith(f"{subject} ") else f"{name}: {message}"
            )
        raise kind(message) from None
