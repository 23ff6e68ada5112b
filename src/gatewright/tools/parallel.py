"""Running jobs in parallel."""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import TypeVar

from .deadlines import Deadline, check_deadline
from .files import cores

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_parallel(function: Callable[[_Item], _Result], items: Sequence[_Item], jobs: int | None = None) -> list[_Result]:
    """Apply a function to every item, and return the results in order.

    It uses threads, so it suits work that waits on a tool or a model. `jobs` defaults to the number of cores.
    The threads obey the ambient deadline, and Ctrl-C ends them.
    """
    if len(items) < 2:
        return list(map(function, items))
    from concurrent.futures import ThreadPoolExecutor

    context = copy_context()  # so that the threads know which step they work for
    deadline = Deadline()

    def job(item: _Item) -> _Result:
        with deadline.enforced():
            check_deadline()
            return function(item)

    with ThreadPoolExecutor(jobs or cores()) as pool:
        try:
            return list(pool.map(lambda item: context.copy().run(job, item), items))
        except KeyboardInterrupt:
            deadline.expire()
            raise
