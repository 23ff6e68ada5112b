"""Asking ABC whether a flag can ever be raised."""

import itertools
import re
import threading
from collections.abc import Sequence

from msgspec import Struct

from ..netlist.logic import FALSE
from ..tools import Limits, program, run, scratch
from .transition_system import Trace, TransitionSystem

BOUNDED = "bounded model checking"


class Answer(Struct, frozen=True):
    """With neither a proof nor a trace, the question is open."""

    method: str
    proved: bool = False
    trace: Trace | None = None
    depth: int = 0
    """How many steps from power-up are known to be clear of the flag."""


def prove(problem: TransitionSystem, seconds: float, cancel: threading.Event | None = None) -> Answer:
    """Induction over signals that seem equal, and then PDR on whatever is left."""
    if problem.is_stateless(problem.bad):
        return _ask(problem, "SAT", "&get; &fraig -x -C 300; &put; iprove", seconds)
    script = f"scleanup; lcorr; scorr; dc2; addflop; pdr -y -T {max(1, round(seconds))}"
    return _ask(problem, "induction and PDR", script, seconds + 1, cancel)


def reachable(problem: TransitionSystem, seconds: float, cancel: threading.Event) -> Answer:
    """Every reachable state, with decision diagrams. That suits counters, which are few bits but very deep."""
    script = f"scleanup; lcorr; scorr; dc2; addflop; reach -B 200000 -F 1000000 -T {max(1, round(seconds))}"
    return _ask(problem, "reachability", script, seconds + 1, cancel)


def bounded(problem: TransitionSystem, steps: int, seconds: float) -> Answer:
    """The shortest trace of at most so many steps, if there is one."""
    script = f"scleanup; addflop; bmc3 -v -F {steps} -T {max(1, int(seconds))}"
    return _ask(problem, BOUNDED, script, seconds + 1)


def _ask(
    problem: TransitionSystem, method: str, script: str, seconds: float, cancel: threading.Event | None = None
) -> Answer:
    # PDR gives no verdict on a flag that induction has made constant, so a last look at the logic alone settles that.
    script = f"read_aiger problem.aig; {script}; print_status; write_cex -a trace.txt; "
    script += "comb; cone -O 0; sat -C 1; print_status"
    with scratch({"problem.aig": aiger(problem, [problem.bad])}) as folder:
        outcome = run([program("yosys-abc"), "-s", "-q", script], folder, limits=Limits(seconds=seconds), cancel=cancel)
        statuses = re.findall(r"(?m)^Status = (-?\d).*?(?:Frame = *(\d+).*)?$", outcome.out)
        if statuses and statuses[0][0] == "0" and not outcome.stopped:
            rows = (folder / "trace.txt").read_text().partition("#")[0].split()
            steps, variables = int(statuses[0][1] or 0) + 1, problem.variables
            rows = rows[-steps:] if variables else [""] * steps
            return Answer(method, trace=[set(itertools.compress(variables, map(int, row))) for row in rows])
    depth = re.search(r"No output asserted in (\d+) frames", outcome.out)
    return Answer(method, any(status == "1" for status, _ in statuses), depth=int(depth[1]) if depth else 0)


def aiger(problem: TransitionSystem, flags: Sequence[int]) -> bytes:
    """The problem in binary AIGER, with an output for each flag."""
    gates, variables = problem.logic.gates, problem.variables
    cone = problem.logic.cone(flags, problem.registers)
    registers = [2 * node for node in cone if 2 * node in problem.registers]
    number = {0: FALSE} | {each >> 1: 2 * index for index, each in enumerate([*variables, *registers], 1)}
    body, last = bytearray(), 2 * (len(variables) + len(registers))

    def both(a: int, b: int) -> int:
        nonlocal last
        last += 2
        for delta in (last - max(a, b), abs(a - b)):
            while delta > 127:
                body.append(delta & 127 | 128)
                delta >>= 7
            body.append(delta)
        return last

    def renamed(literal: int) -> int:
        return number[literal >> 1] ^ (literal & 1)

    for node in cone:
        if gate := gates[node]:
            select, high, low = map(renamed, gate)
            number[node] = both(both(select, high) ^ 1, both(select ^ 1, low) ^ 1) ^ 1 if low else both(select, high)
    counts = f"{last // 2} {len(variables)} {len(registers)} {len(flags)} {last // 2 - len(variables) - len(registers)}"
    lines = [
        f"aig {counts}",
        *(str(renamed(each)) for each in [*map(problem.registers.__getitem__, registers), *flags]),
    ]
    return "\n".join([*lines, ""]).encode() + bytes(body)
