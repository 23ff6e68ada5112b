"""Compiling a testbench with a sealed design, and running the result."""

import enum
import functools
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, structs

from ..hdl import (
    RESERVED,
    Design,
    Source,
    declare_first,
    errors,
    roots,
    simulated_tops,
    together,
    without_passive_assertions,
)
from ..tools import Limits, Outcome, run, scratch, stage
from . import icarus, verilator
from .faults import unless_killed

_TIMESCALE = re.compile(rb"^[ \t]*(`timescale\s+\d+\s*\w+\s*/\s*\d+\s*\w+)", re.MULTILINE)
_STOP = re.compile(rb"\$stop\b")

PROBE = f"{RESERVED}probe.sv"
"""The file that watches a testbench. It has a timescale of its own."""


class Simulator(enum.StrEnum):
    ICARUS = "icarus"
    VERILATOR = "verilator"


ADAPTERS = {Simulator.ICARUS: icarus, Simulator.VERILATOR: verilator}


class Build(Struct, frozen=True):
    simulator: Simulator
    folder: Path
    compiled: Outcome

    @property
    def ok(self) -> bool:
        return self.compiled.ok

    @property
    def log(self) -> str:
        return plain_paths(self.compiled.err + self.compiled.out)

    def run(self, plusargs: Sequence[str] = (), seconds: float = 60, cancel: threading.Event | None = None) -> Outcome:
        """Simulate, in `folder`. A build can be run many times. Raises ToolError if the simulator is killed."""
        argv = [*ADAPTERS[self.simulator].command(self.folder), *plusargs]
        simulate = functools.partial(run, cwd=self.folder, limits=Limits(seconds=seconds), cancel=cancel)
        outcome = simulate(argv)
        if self.simulator == Simulator.ICARUS:
            outcome = icarus.settled(outcome) or simulate(icarus.repeated(argv))
        return unless_killed(outcome, self.simulator.title())


def plain_paths(log: str) -> str:
    """Without the `./` that compilers are given before each path."""
    return re.sub(r"(?m)(^|(?<= ))\./", "", log)


def simulators_to_try(wanted: Simulator | None, source: Callable[[], Design]) -> Iterator[Simulator]:
    """The one choice between simulators. The caller stops at the first that compiles the source.

    It is the one asked for. Or else it is Icarus, which has four states and starts at once, and then Verilator if
    slang finds the source legal.
    """
    yield wanted or Simulator.ICARUS
    if wanted is None and not errors(source()):
        yield Simulator.VERILATOR


def simulator_for(bench: Design, design: Design) -> Simulator:
    """The simulator that `build` would choose, found without a C++ build."""
    for simulator in simulators_to_try(None, lambda: compilation_unit(bench, design)):
        if simulator == Simulator.ICARUS:
            with build(bench, design, simulator) as built:
                if built.ok:
                    break
    return simulator


@contextmanager
def build(
    bench: Design, design: Design, simulator: Simulator | None = None, *, flags: Sequence[str] = ()
) -> Iterator[Build]:
    """Compile with the first of `simulators_to_try` that can. `design` must be sealed, unless it is trusted."""
    if not bench.top:
        bench = structs.replace(bench, top=next(iter(roots(bench)), ""))
    bench = declare_first(bench)
    with scratch() as folder:

        def attempt(chosen: Simulator, design: Design) -> Build:
            unit = compilation_unit(bench, design)
            tops = simulated_tops(bench, unit)
            if tops[1:] and chosen == Simulator.VERILATOR:  # it takes one top, and a bound module sees the hierarchy
                binds = "".join(f"bind {bench.top} {name} {name}();\n" for name in tops[1:])
                bound = Source(f"{RESERVED}bind.sv", binds.encode())
                unit, tops = structs.replace(unit, sources=(*unit.sources, bound)), tops[:1]
            if chosen == Simulator.VERILATOR:  # it aborts at a $stop, where Icarus finishes
                unit = unit.with_files({path: _STOP.sub(b"$finish", data) for path, data in unit.files.items()})
            stage(folder, unit.staged)
            compiled = ADAPTERS[chosen].compile_(unit, tops, folder, flags)
            return Build(chosen, folder, unless_killed(compiled, f"{chosen.title()}'s compiler"))

        for chosen in simulators_to_try(simulator, lambda: compilation_unit(bench, design)):
            built = attempt(chosen, design)
            if not built.ok and chosen == Simulator.ICARUS and (plainer := for_icarus(design)) != design:
                built = attempt(chosen, plainer)
            if built.ok:
                break
        yield built


def for_icarus(design: Design) -> Design:
    """The design without what Icarus refuses and no verdict depends on."""
    return declare_first(without_passive_assertions(design))


def compilation_unit(bench: Design, design: Design) -> Design:
    """Both, with the testbench's timescale as the default, and no directive of the design's reaching the testbench."""
    found = (match[1] for source in bench.sources if source.path != PROBE and (match := _TIMESCALE.search(source.data)))
    prelude = b"`resetall\n" + next(found, b"`timescale 1ns/1ps") + b"\n"
    first, second = (Source(f"{RESERVED}{name}.sv", prelude) for name in ("design", "bench"))
    unit = together(bench, structs.replace(design, sources=(first, *design.sources, second)))
    return structs.replace(
        unit,
        headers=(*design.headers, *unit.headers),
        includes=(*design.includes, *unit.includes),
        defines=tuple(dict((*design.defines, *unit.defines)).items()),
    )
