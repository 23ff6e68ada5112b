"""What tells a wrong design from the right one: any self-checking testbench, or a table of expected values."""

import functools
import re
import time
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from msgspec import structs

from .. import hdl
from ..hdl import RESERVED, Design, Direction, Source, escaped
from ..hdl.edits import apply
from ..hdl.instrument import with_verdicts_echoed
from ..hdl.log_patterns import failures_in
from ..netlist.variants import Variants
from ..pack import Simulate
from ..pack.designs import code
from ..sim import Simulator, Waves, build, record
from ..sim.batch import Setup, rerun, run_each
from ..sim.recording import MAX_RECORDED_STEPS
from ..sim.standalone import standalone
from ..tools import Outcome, cores, in_parallel
from ..tools.excerpt import excerpt
from .findings import Finding, Verdict, unbuilt
from .readers import LogReader
from .selector_runs import unchanged, under_testbench
from .table_testbench import table_of

Caught = bool | None
"""Whether a testbench fails a design. None if the design does not compile."""
_Item = TypeVar("_Item")
_Runner = Callable[[Setup, Sequence[_Item]], list[Outcome | None]]

_ENDED_AT = re.compile(r"\$(?:finish|stop) called at (\d+) \((\d+\w?s)\)")
_ENDS = re.compile(rb"\$(finish|stop|fatal|exit)|\b(disable|program|break|wait)\b")
_LONG_SECONDS = 0.1
_PREVIEW, _PATIENCE = 0.02, 50
_RUNS_BETWEEN_LOOKS = 96


class Tester(Protocol):
    """It is made for the right design, which it must pass before it is asked about others. Designs are sealed."""

    @property
    def finding(self) -> Finding:
        """Its verdict on the right design."""

    def catches(self, designs: Sequence[Design]) -> list[Caught]: ...

    def kills(self, variants: Variants, numbers: Sequence[int], deadline: float) -> dict[int, Caught]:
        """For edits of the right design. Those that there was no time for are left out."""


class Testbench:
    """`check` says how to run it and read its verdict. Its `files` are not used."""

    output = ""

    def __init__(self, bench: Design, design: Design, check: Simulate) -> None:
        if not bench.top:
            roots = hdl.roots(bench)
            driving = hdl.driving_roots(bench, design) if len(roots) > 1 else []
            bench = structs.replace(bench, top="".join([*driving, *roots][:1]))
        self.bench, self.design, self.check = bench if self.output else with_verdicts_echoed(bench), design, check
        self._code = b" ".join(map(code, bench.files.values()))

    def judged(self, outcome: Outcome) -> Finding:
        return LogReader(self.check.pass_, self.check.fail, self.bench).read(outcome, self.check.timeout)

    def runs(self, design: Design) -> bool:
        """Whether it compiles with a design and can end. It need not pass, and may wait for that design for ever."""
        (outcome,) = run_each(structs.replace(self._first[0], seconds=1), [design])
        first = self._first[1]
        return outcome is not None and (not outcome.stopped or (isinstance(first, Outcome) and not first.stopped))

    @functools.cached_property
    def _first(self) -> tuple[Setup, Outcome | str]:
        """How it is run, and the right design's outcome or else the compiler's complaint."""
        check = self.check
        is_endless = re.search(rb"\b(forever|always)\s*(begin\s*)?#", self._code) and not _ENDS.search(self._code)
        seconds = min(check.timeout, 1) if is_endless else check.timeout
        setup = Setup(self.bench, check.simulator or Simulator.ICARUS, check.plusargs, seconds, self.output)
        if setup.simulator == Simulator.ICARUS and (outcome := run_each(setup, [self.design])[0]):
            return setup, outcome
        with build(self.bench, self.design, check.simulator) as built:
            outcome = rerun(setup, built, [()])[0] if built.ok else None
        return structs.replace(setup, simulator=built.simulator) if outcome else setup, outcome or built.log

    @functools.cached_property
    def finding(self) -> Finding:
        setup, outcome = self._first
        if isinstance(outcome, Outcome):
            return structs.replace(self.judged(outcome), tool=setup.simulator.value)
        faults = hdl.errors(hdl.together(self.bench, self.design))
        lines = [str(structs.replace(each, excerpt="")) for each in faults]
        lines = lines or [line for line in outcome.splitlines() if not line.startswith((" ", "%Warning"))]
        return unbuilt(f"The testbench does not compile with the design.\n{excerpt(lines)}")

    def catches(self, designs: Sequence[Design]) -> list[Caught]:
        return self._caught(_each, self.limited, self.design, designs)

    def kills(self, variants: Variants, numbers: Sequence[int], deadline: float) -> dict[int, Caught]:
        found = self._foreseen(variants, numbers)
        rest = [number for number in numbers if number not in found]
        most = _RUNS_BETWEEN_LOOKS * cores() * (10 if self.limited.simulator == Simulator.VERILATOR else 1)
        # A mutant that leaves the testbench waiting is stopped by simulated time, far sooner than by the clock.
        watched = self._stopped(_PATIENCE, "$fatal") or self.limited
        while rest and (left := deadline - time.monotonic()) > 0:
            size = max(cores(), int(min(most, left * cores() / self._seconds)))
            choices, rest = [(number,) for number in rest[:size]], rest[size:]
            control, *caught = self._caught(functools.partial(under_testbench, variants), watched, (), [(), *choices])
            if control is not False:  # the testbench notices the selector or the timer, so it must see neither
                caught = self.catches([apply(variants.design, [variants.edits[number]]) for (number,) in choices])
            found.update((number, each) for (number,), each in zip(choices, caught, strict=True))
        return found

    @property
    def limited(self) -> Setup:
        setup = self._first[0]
        return structs.replace(setup, seconds=min(setup.seconds, 1 + 10 * self._seconds))

    @property
    def _seconds(self) -> float:
        outcome = self._first[1]
        return outcome.seconds if isinstance(outcome, Outcome) else 1

    def _foreseen(self, variants: Variants, numbers: Sequence[int]) -> dict[int, Caught]:
        """The verdicts that need no run."""
        setup, face = self._first[0], hdl.interface(self.design)
        if face is None or setup.simulator != Simulator.ICARUS:
            return {}
        own = [each for each in self.bench.sources if not each.path.startswith(RESERVED)]
        is_plain = len(own) == 1 and not (self.check.pass_ or self.check.fail)
        if is_plain and (waves := table_of(own[0].data, face)):
            return _in_lanes(variants, waves, numbers)
        places = hdl.placements(self.bench, self.design)
        if (
            len(places) != 1
            or _checks_itself(self.design)
            or any(port.direction == Direction.INOUT for port in face.ports)
        ):
            return {}
        # Only a testbench that sees nothing but the ports is sure to miss what does not reach them.
        inside = "|".join(map(re.escape, [re.sub(r".*\.|\[.*", "", places[0].path), *hdl.names(self.design).modules]))
        if re.search(rf"\bbind\b|\b(?:{inside})\s*(?:\[[^]]*\]\s*)?\.".encode(), self._code):
            return {}
        seen = record(self.bench, self.design, setup.simulator, setup.plusargs, setup.seconds)
        if seen is None or len(seen) >= MAX_RECORDED_STEPS:
            return {}
        return dict.fromkeys(unchanged(variants, seen, numbers), False)

    def _caught(self, run: _Runner[_Item], setup: Setup, right: _Item, items: Sequence[_Item]) -> list[Caught]:
        """A long testbench that counts its errors in a `final` block is first asked about the start of its run."""
        found: dict[int, Caught] = {}
        sums_up = re.search(rb"\bfinal\b", self._code)
        if sums_up and self._seconds > _LONG_SECONDS and (short := self._stopped(_PREVIEW, "$finish")):
            control, *outcomes = run(short, [right, *items])
            for place, outcome in enumerate(outcomes if self._fails(control) is False else ()):
                if outcome and any(map(failures_in, outcome.out.splitlines())) and self._fails(outcome):
                    found[place] = True
        rest = [place for place in range(len(items)) if place not in found]
        found.update(zip(rest, in_parallel(self._fails, run(setup, [items[place] for place in rest])), strict=True))
        return [found[place] for place in range(len(items))]

    def _stopped(self, times: float, task: str) -> Setup | None:
        """With a timer that calls a task after so many times the simulated time that the right design took."""
        outcome, top, timer = self._first[1], escaped(self.bench.top), f"{RESERVED}timer"
        ended = _ENDED_AT.search(outcome.out) if isinstance(outcome, Outcome) else None
        if not ended or self.bench.parameters:
            return None
        ticks, unit = int(times * int(ended[1])) + 1, ended[2]
        text = f"`timescale {unit}/{unit}\nmodule {timer}; {top} {top}(); initial #(64'd{ticks}) {task}; endmodule\n"
        bench = structs.replace(
            self.bench, sources=(*self.bench.sources, Source(f"{timer}.sv", text.encode())), top=timer
        )
        return structs.replace(self.limited, bench=bench)

    def _fails(self, outcome: Outcome | None) -> Caught:
        return None if outcome is None else self.judged(outcome).verdict != Verdict.PASS


class Table:
    """Waves with expected values, which the right design is known to meet."""

    finding = Finding(verdict=Verdict.PASS)

    def __init__(self, waves: Waves, design: Design, simulator: Simulator | None = None, seconds: float = 60) -> None:
        self._waves, self._design = waves, design
        self.check = Simulate(simulator=simulator, timeout=seconds, pass_="^PASS$")

    @functools.cached_property
    def _testbench(self) -> Testbench:
        face = hdl.interface(self._design)
        assert face, "the design has met the table"
        text = re.sub(r"(?m)^module tb;", f"module {RESERVED}table;", standalone(face, self._waves))
        return Testbench(Design.of(text, f"{RESERVED}table", f"{RESERVED}table.sv"), self._design, self.check)

    def catches(self, designs: Sequence[Design]) -> list[Caught]:
        return self._testbench.catches(designs)

    def kills(self, variants: Variants, numbers: Sequence[int], deadline: float) -> dict[int, Caught]:
        found = {} if self.check.simulator == Simulator.VERILATOR else _in_lanes(variants, self._waves, numbers)
        if (
            rest := [number for number in numbers if number not in found]
        ) and self._testbench.finding.verdict == Verdict.PASS:
            found |= self._testbench.kills(variants, rest, deadline)
        return found


def _in_lanes(variants: Variants, waves: Waves, numbers: Sequence[int]) -> dict[int, Caught]:
    """Nothing if the netlist, unlike the simulator, finds the right design wrong."""
    if not variants.in_lanes((), waves.clocks):
        return {}
    fast = [number for number in numbers if variants.in_lanes((number,), waves.clocks)]
    original, *steps = variants.first_mismatches(waves, [(), *((number,) for number in fast)])
    found = {number: step is not None for number, step in zip(fast, steps, strict=True) if original is None}
    is_silent = not _checks_itself(variants.design)
    return {number: is_killed for number, is_killed in found.items() if is_killed or is_silent}


def _checks_itself(design: Design) -> bool:
    """Whether a design can fail a test with no wrong output."""
    return any(re.search(rb"\$(error|fatal)\b|\bassert\b", data) for data in design.files.values())


def _each(setup: Setup, designs: Sequence[Design]) -> list[Outcome | None]:
    size = max(4, -(-len(designs) // cores()))
    batches = [designs[start : start + size] for start in range(0, len(designs), size)]
    return [outcome for each in in_parallel(functools.partial(run_each, setup), batches) for outcome in each]
