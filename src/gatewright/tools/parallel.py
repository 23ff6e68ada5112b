"""Running jobs in parallel."""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import TypeVar

from .files import cores

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_parallel(function: Callable[[_Item], _Result], items: Sequence[_Item], jobs: int | None = None) -> list[_Result]:
    """Apply a function to every item, and return the results in order.

    It uses threads, so it suits work that waits on a tool or a model. `jobs` defaults to the number of cores.
    """
    if len(items) < 2:
        return list(map(function, items))
    from concurrent.futures import ThreadPoolExecutor

    context = copy_context()  # so that the threads know which step they work for
    with ThreadPoolExecutor(jobs or cores()) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))
