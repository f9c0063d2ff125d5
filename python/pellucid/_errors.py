"""The library's errors as the usual exceptions, in terms of Python's arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from . import _core


@contextmanager
def naming(**arguments: str) -> Iterator[None]:
    """Each keyword is an argument, and its value a pattern for the library's words for it.

    The argument that a message speaks of first is put in front. What a callback raises passes through untouched.
    """
    try:
        yield
    except _core.Error as error:
        kind, message = error.args
        message = re.sub(r"^[a-z]+-[a-z]+(?= must)", lambda setting: setting[0].replace("-", "_"), message)
        subject = re.search("|".join(rf"\b(?P<{name}>{words})" for name, words in arguments.items()), message)
        if subject and subject.lastgroup and not message.startswith(f"{subject.lastgroup} "):
            message = f"{subject.lastgroup}: {message}"
        raise kind(message) from None
