"""Safety model checking with ABC: SAT, PDR, BMC, BDD reachability, and the retiming of `dsec`."""

import itertools
import re
import time
from abc import abstractmethod
from collections.abc import Sequence

from ..netlist.logic import FALSE
from ..tools import Limits, program, run, scratch
from .engine import Answer, Engine, Method
from .stuttering import without_stuttering
from .transition_system import TransitionSystem

_MERGE_EQUAL_SIGNALS = "scleanup; lcorr; scorr; dc2; addflop"
_ONE_OF_EACH_SYMMETRIC_OUTPUT = "&get; &iso; &put; orpos"
"""The bits of a data path often have isomorphic cones, and a proof of one is a proof of all. The inputs stay."""
_MOST_DISJUNCTS, _MOST_GATES_FOR_SYMMETRY = 600, 60_000


class _AbcEngine(Engine):
    _grace = 1
    """Seconds past the deadline in which ABC may still report how far it got."""

    @abstractmethod
    def _commands(self, seconds: float) -> str: ...

    def _outputs(self) -> list[int]:
        """Literals whose OR is `bad`."""
        return [self.system.bad]

    def _solve(self, deadline: float) -> Answer:
        system, seconds, outputs = self.system, deadline - time.monotonic(), self._outputs()
        script = "read_aiger system.aig; " + (f"{_ONE_OF_EACH_SYMMETRIC_OUTPUT}; " if outputs[1:] else "")
        script += f"{self._commands(seconds)}; print_status; "
        # PDR gives no verdict on an output that induction has made constant, so a last look at the logic settles that.
        script += "write_cex -a witness.txt; comb; cone -O 0; sat -C 1; print_status"
        with scratch({"system.aig": aiger(system, outputs)}) as folder:
            limits = Limits(seconds=seconds + self._grace)
            outcome = run([program("yosys-abc"), "-s", "-q", script], folder, limits=limits)
            statuses = re.findall(r"(?m)^Status = (-?\d).*?(?:Frame = *(\d+).*)?$", outcome.out)
            if statuses and statuses[0][0] == "0" and not outcome.stopped:
                rows = (folder / "witness.txt").read_text().partition("#")[0].split()
                steps, variables = int(statuses[0][1] or 0) + 1, system.variables
                rows = rows[-steps:] if variables else [""] * steps
                return Answer(self.method, witness=[set(itertools.compress(variables, map(int, row))) for row in rows])
        depth = re.search(r"No output asserted in (\d+) frames", outcome.out)
        return Answer(self.method, any(status == "1" for status, _ in statuses), depth=int(depth[1]) if depth else 0)


class Sat(_AbcEngine):
    """SAT sweeping, for a `bad` signal that depends on no register."""

    method = Method.SAT
    _grace = 0

    def _commands(self, seconds: float) -> str:
        return "&get; &fraig -x -C 300; &put; iprove"


class Pdr(_AbcEngine):
    """Signal correspondence by induction, and then property-directed reachability on what is left."""

    method = Method.PDR

    def _outputs(self) -> list[int]:
        gates, found, pending, opened = self.system.logic.gates, [], [self.system.bad], set()
        while pending and len(gates) < _MOST_GATES_FOR_SYMMETRY:
            if (literal := pending.pop()) not in opened:
                opened.add(literal)
                if literal & 1 and (gate := gates[literal >> 1]) and gate[2] == FALSE:
                    pending += (gate[0] ^ 1, gate[1] ^ 1)
                else:
                    found.append(literal)
        return found if 1 < len(found) <= _MOST_DISJUNCTS else super()._outputs()

    def _commands(self, seconds: float) -> str:
        return f"{_MERGE_EQUAL_SIGNALS}; pdr -y -T {max(1, round(seconds))}"


class BddReachability(_AbcEngine):
    """Every reachable state, with decision diagrams. That suits counters, which have few bits but are very deep."""

    method = Method.BDD

    def _commands(self, seconds: float) -> str:
        return f"{_MERGE_EQUAL_SIGNALS}; reach -B 200000 -F 1000000 -T {max(1, round(seconds))}"


class Bmc(_AbcEngine):
    """Bounded model checking: the shortest witness of at most `steps` steps, if there is one."""

    method = Method.BMC

    def __init__(self, system: TransitionSystem, steps: int) -> None:
        super().__init__(system)
        self._steps = steps

    def _commands(self, seconds: float) -> str:
        # Rounded down, because it overruns its limit, and reports no depth if it is killed.
        return f"scleanup; addflop; bmc3 -v -F {self._steps} -T {max(1, int(seconds + 0.05))}"


class FastBmc(Bmc):
    """Several times faster on a large design, but it does not say how far it got."""

    _grace = 0

    def _commands(self, seconds: float) -> str:
        return f"scleanup; addflop; &get; &bmcs -g -F {self._steps}"


class Retiming(Engine):
    """As ABC's `dsec`: retiming, and signal correspondence by ever deeper induction. It can only prove."""

    method = Method.RETIMING

    def _solve(self, deadline: float) -> Answer:
        cycles = without_stuttering(self.system)
        engines = [_Dprove(cycles), _PatientCorrespondence(cycles)] if cycles else []
        return Answer(self.method, proved=any(engine.run(deadline).proved for engine in engines))


class _Dprove(_AbcEngine):
    method = Method.RETIMING
    _grace = 0

    def _commands(self, seconds: float) -> str:
        return "scleanup; addflop; dprove -c -b -j -p -V 0 -F 8"


class _PatientCorrespondence(_AbcEngine):
    """With no limit on the work for one pair of signals, for arithmetic that was rewritten as well as moved."""

    method = Method.INDUCTION
    _grace = 0

    def _commands(self, seconds: float) -> str:
        return "scleanup; addflop; scorr -C 100000000; addflop"


def prover(system: TransitionSystem) -> Engine:
    """The one engine that can both prove and refute this kind of system."""
    return Sat(system) if system.is_stateless(system.bad) else Pdr(system)


def aiger(system: TransitionSystem, outputs: Sequence[int]) -> bytes:
    """The system in binary AIGER, with these literals as its outputs."""
    gates, variables = system.logic.gates, system.variables
    cone = system.logic.cone(outputs, system.registers)
    registers = [2 * node for node in cone if 2 * node in system.registers]
    number = {0: FALSE} | {literal >> 1: 2 * index for index, literal in enumerate([*variables, *registers], 1)}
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
    counts = (
        f"{last // 2} {len(variables)} {len(registers)} {len(outputs)} {last // 2 - len(variables) - len(registers)}"
    )
    lines = [
        f"aig {counts}",
        *(str(renamed(literal)) for literal in [*map(system.registers.__getitem__, registers), *outputs]),
    ]
    return "\n".join([*lines, ""]).encode() + bytes(body)
