"""Screening: running a test for a search, which asks about many candidates and expects most of them to fail.

A pass means what it always does. A failure may come from a run that was cut short, so it is not evidence.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_is_screening = ContextVar("is_screening", default=False)


@contextlib.contextmanager
def screening() -> Iterator[None]:
    token = _is_screening.set(True)
    try:
        yield
    finally:
        _is_screening.reset(token)


def is_screening() -> bool:
    return _is_screening.get()
