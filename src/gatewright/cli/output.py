"""What all commands share: exit statuses, printing, progress, and faults as messages."""

import enum
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from ..tools import GatewrightError, InputError, debug_options, debugging, stop_all
from ..tools.excerpt import printable
from .supervisor import OUT_OF_MEMORY, STOPPED

_SECONDS_BETWEEN_COUNTS = 30
_NO_ROOM = ("can't start new thread", "can't allocate lock", "failed to map segment", "[Errno 12]", "std::bad_alloc")


class Exit(enum.IntEnum):
    SUCCESS = 0
    FELL_SHORT = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    """Or a tool is at fault."""
    INTERRUPTED = 130


def guarded(arguments: Namespace) -> int:
    try:
        with debugging(verbose=arguments.verbose, keep_work=arguments.keep_work):
            return int(arguments.execute(arguments))
    except KeyboardInterrupt:
        stop_all()
        print(STOPPED, file=sys.stderr)
        return Exit.INTERRUPTED
    except BrokenPipeError:
        return Exit.UNDECIDED
    except Exception as error:
        status = Exit.BAD_INPUT if isinstance(error, InputError) else Exit.UNDECIDED
        if _is_lack_of_memory(error):
            message = OUT_OF_MEMORY
        elif isinstance(error, GatewrightError | OSError):
            message = str(error)
        else:
            import traceback

            traceback.print_exc()  # Python's own status for this, 1, would say that the design fell short
            return status
    # Only here is the memory free that the exception's frames held.
    print(printable(message), file=sys.stderr)
    if arguments.json:
        show(arguments, {"error": message}, "")
    return status


def _is_lack_of_memory(error: BaseException | None) -> bool:
    """Under `ulimit -v`, it is as often a thread's stack or a shared library that finds no room."""
    while error:
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in _NO_ROOM):
            return True
        error = error.__cause__ or error.__context__
    return False


def show(arguments: Namespace, value: object, text: str) -> None:
    """Print the value with --json, and otherwise the text."""
    if arguments.json:
        text = msgspec.json.format(msgspec.json.encode(value, enc_hook=str)).decode()
    sys.stdout.buffer.write(f"{printable(text)}\n".encode(errors="replace"))


def is_interactive() -> bool:
    """Whether to animate progress. With -v, the log takes its place."""
    return sys.stderr.isatty() and not debug_options().verbose


@contextmanager
def progress(activity: str) -> Iterator[Callable[[str], None]]:
    """At a terminal, a spinner, and a function that prints a line above it. Elsewhere, nothing."""
    if not is_interactive():
        yield lambda line: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with Progress(
        SpinnerColumn(), TextColumn(activity, markup=False), TimeElapsedColumn(), console=console, transient=True
    ) as bar:
        bar.add_task("")
        yield lambda line: console.print(printable(line))


@contextmanager
def counting() -> Iterator[Callable[[str, int, int], None]]:
    """A function that takes an activity, how much of it is done, and of how much.

    At a terminal it moves a bar. Elsewhere, as in CI, it prints a line now and then.
    """
    if not is_interactive():
        last = time.monotonic()

        def log(activity: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > _SECONDS_BETWEEN_COUNTS:
                last = time.monotonic()
                print(printable(f"{activity}: {done} of {total}"), file=sys.stderr, flush=True)

        yield log
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("")
        yield lambda activity, done, total: bar.update(
            task, description=printable(activity), completed=done, total=total
        )
