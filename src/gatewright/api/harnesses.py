"""Compiling a harness, and checking the files as they are."""

from os import PathLike
from pathlib import Path

from ..agents import AgentOptions
from ..bootstrap import bootstrap
from ..gate import Evidence, Gate
from ..models import MemoryJournal
from ..pack import Pack, read_harness

StrPath = str | PathLike[str]


def compile_harness(harness: StrPath, *, model: str = "", base_url: str = "") -> Pack:
    """The frozen pack. A model is asked only for what the repository does not say."""
    return bootstrap(read_harness(Path(harness)), AgentOptions(model=model, base_url=base_url), MemoryJournal())


def check(harness: StrPath) -> Evidence:
    """The visible checks, once, on the files as they are."""
    pack = compile_harness(harness)
    return Gate(pack).evaluate(pack.start, dear=[each.name for each in pack.evaluator.checks])
