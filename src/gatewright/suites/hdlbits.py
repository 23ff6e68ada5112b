"""Adapter for AutoBench's HDLBits problems, from HDLBits_data.jsonl, as design tasks."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from .errata import Published, with_errata
from .reading import Entry, entries
from .task import Task
from .testbench_task import MISMATCHES, simulated_task

TOP = "top_module"


class Problem(Struct, frozen=True):
    task_id: str
    description: str
    header: str
    module_code: str
    testbench: str

    @property
    def specification(self) -> str:
        return f"{self.description.strip()}\n\n```verilog\n{self.header.strip()}\n```\n"


def data_file(path: Path) -> Path:
    return path / "HDLBits_data.jsonl" if path.is_dir() else path


def hdlbits(path: Path) -> Iterator[Entry]:
    return entries(data_file(path), Problem, "task_id", design_task)


def design_task(problem: Problem) -> Task:
    published = Published(problem.specification, problem.testbench, problem.module_code)
    return simulated_task(problem.task_id, "", with_errata("hdlbits", problem.task_id, published), TOP, MISMATCHES)
