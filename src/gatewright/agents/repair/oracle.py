"""The repair search's test oracle: the visible checks' verdicts, and the expected values in their waveforms."""

import time
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, structs

from ...gate import Evidence, Verdict
from ...hdl import Design, Refusal, interface, seal, type_overrides
from ...hdl.edits import Edit, apply
from ...netlist import Circuit, netlist, simulate
from ...netlist.variants import Variants, fits
from ...pack import Role, design_of, narrowed, with_parameters
from ...sim import Simulator, Waves, replay, simulator_for
from ...sim.replaying import driver
from ...tools import Files, OutOfTimeError, check_deadline, time_limit
from ..base import Turn
from ..harm import judge_behaviour

_LEAST_STEPS = 600
_SLOW_SECONDS = 1.5
_LEAST_LANE_SECONDS = 20
POWER_UP = 4
"""The steps in which a replay may differ because a testbench's signals start as X."""


class Draft(Struct, frozen=True):
    """A candidate repair: the edited design, and the edits that led to it."""

    design: Design
    cost: float = 0
    edits: int = 0
    """How many edits it has. Fixes for compile errors do not count."""
    trail: tuple[tuple[Edit, Design], ...] = ()
    """Each edit, with the design that it was listed for."""
    base: Design | None = None
    """The design before its first edit, once it compiled."""

    def then(self, edits: Sequence[Edit], cost: float, count: int) -> "Draft":
        trail = (*self.trail, *((edit, self.design) for edit in edits))
        base = self.base or (self.design if count else None)
        return Draft(apply(self.design, edits), self.cost + cost, self.edits + count, trail, base)

    @property
    def lines(self) -> list[str]:
        return [edit.describe(design) for edit, design in self.trail]


class Oracle:
    def __init__(self, turn: Turn, seconds: float, clock: Callable[[], float]) -> None:
        self._clock, self._deadline = clock, clock() + seconds
        self._gate, self._start = turn.gate, turn.worktree.candidate
        failures = [finding for finding in turn.evidence.checks if finding.verdict == Verdict.FAIL]
        failed = self._failed = {finding.name for finding in failures}
        self.is_slow = any(finding.seconds > _SLOW_SECONDS for finding in failures)
        """Whether a run of a failing check costs more than most of the search's own steps."""
        # Where checks have designs of their own, the smallest that fails has the fewest places to search.
        own = [narrowed(turn.pack, check) for check in turn.pack.evaluator.checks if check.name in failed]
        pack = min(own, key=lambda option: len(option.evaluator.sources), default=turn.pack)
        self._elsewhere = turn.pack.files.keys() - pack.files.keys()
        self._other_checks = {check.name for check in turn.pack.all_checks if check not in pack.all_checks}
        sources = pack.evaluator.sources
        known = tuple(path for path in sources if path in pack.files or pack.may_edit(path))
        self.pack = structs.replace(pack, evaluator=structs.replace(pack.evaluator, sources=known))
        self._parameters = next((finding.parameters for finding in failures), None)
        """The search follows the set that fails. The gate still holds a repair to them all."""
        if self._parameters is not None:
            self.pack = with_parameters(self.pack, self._parameters)
        self.can_simulate = known == sources
        """Whether no source of the design is private, so that it can be simulated here."""
        self.root = turn.root
        self.is_budgeted = turn.allowance.seconds is not None
        """Whether the run has a budget of time, from which the checks of the chosen repair must come too."""
        checks = turn.pack.evaluator.checks
        self.flows = {check.name for check in checks if check.is_test and check.role is not Role.BENCH}
        """The checks that are cocotb's tests, or the project's own command."""
        self.has_hidden_test = turn.has_hidden_test
        self.tests_behaviour = turn.has_hidden_test or judge_behaviour(checks)
        self.has_reference = any(check.role is Role.REFERENCE and not check.design for check in checks)
        """Whether a visible check proves equivalence, so that all repairs which pass behave alike."""
        self.paths = frozenset(path for path in self._start if not turn.pack.is_testbench(path))
        self.tests: list[Waves] = []
        """Stimulus with expected values."""
        self._has_lanes = True
        self.uses_netlist = False
        """Whether each design's netlist stands in for the simulator, since every run would be a build in Verilator."""
        self.hang_seconds = 1.0
        """Seconds after which a simulation is taken to hang: several times the longest that has not."""

    @property
    def left(self) -> float:
        return self._deadline - self._clock()

    def builds_in_time(self, variants: Variants, clocks: tuple[str, ...]) -> bool:
        """Build the variants' circuit. Once one has taken half of the time that was left, no other is tried."""
        try:
            with time_limit(max(_LEAST_LANE_SECONDS, self.left / 2)):
                return self._has_lanes and variants.circuit(clocks) is not None
        except OutOfTimeError:
            check_deadline()
            self._has_lanes = False
            return False

    def design(self, files: Files) -> Design:
        """Without its type overrides, which would move the text that edits refer to. Sealing puts them back."""
        design = self._assembled(files).with_files(files)
        types = type_overrides(design)
        return structs.replace(design, parameters=tuple(pair for pair in design.parameters if pair[0] not in types))

    def _assembled(self, files: Files) -> Design:
        return design_of(self.pack, {path: data for path, data in files.items() if path not in self._elsewhere})

    def files(self, design: Design) -> dict[str, bytes]:
        edited = design.files
        return {path: edited.get(path, data) for path, data in self._start.items()}

    def seal(self, design: Design) -> Design | Refusal:
        if design.data:  # the paths by which it opens them may have to change
            design = self._assembled(self.files(design))
        design = structs.replace(design, parameters=self.pack.evaluator.parameters)
        return seal(design, trusted=frozenset(design.files) - self.paths)

    def evaluate(self, design: Design) -> Evidence:
        return self._gate.screen(self.files(design), self._failed)

    def explained(self, design: Design) -> Evidence:
        """As `evaluate`, with when and how each test failed. That may take a second run."""
        return self._gate.evaluate(self.files(design))

    def replay(self, design: Design, waves: Waves, *, has_run: bool = False) -> Waves | None:
        """None if the design does not run. `has_run` says that the gate has seen it run, so it may take its time."""
        started = time.monotonic()
        if seen := self._simulated(design, waves, max(self.hang_seconds, self.left * has_run)):
            self.hang_seconds = max(self.hang_seconds, 5 * (time.monotonic() - started))
        return seen

    def wrong_steps(self, design: Design, test: Waves) -> int:
        """Those in which a design misses the expected values, a bit each. All if it does not run, or time is up."""
        seen = self._simulated(design, test, self.hang_seconds) if self.left > 0 else None
        return seen.wrong_steps() if seen else (1 << len(test)) - 1

    def _simulated(self, design: Design, waves: Waves, seconds: float) -> Waves | None:
        if not isinstance(sealed := self.seal(design), Design):
            return None
        seen = (self.uses_netlist and _from_netlist(sealed, waves)) or replay(sealed, waves, seconds=seconds)
        return seen if isinstance(seen, Waves) else None

    def _netlist_would_do(self, design: Design, seen: Waves) -> bool:
        """Whether the design needs Verilator, and its netlist goes wrong just where it did."""
        sealed = self.seal(design)
        if not isinstance(sealed, Design) or not (ports := interface(sealed)):
            return False
        if simulator_for(driver(ports, seen), sealed) != Simulator.VERILATOR:
            return False
        again = _from_netlist(sealed, seen)
        return again is not None and list(again.mismatches()) == list(seen.mismatches())

    def watch(self, design: Design, evidence: Evidence) -> Iterator[tuple[str, Waves]]:
        """The waves of each check that has any, those that fail first."""
        findings = (finding for finding in evidence.checks if finding.name not in self._other_checks)
        for finding in sorted(findings, key=lambda check: check.verdict != Verdict.FAIL):
            has_waves = self.can_simulate and not (finding.skipped or finding.unbuilt or finding.timed_out)
            seen = self._gate.waves(finding.name, self.files(design)) or finding.counterexample if has_waves else None
            if has_waves and not seen and (seen := self._gate.failure_waves(finding, self.files(design))):
                seen = structs.replace(seen, parameters=seen.parameters or finding.parameters)
            if seen and seen.parameters == self._parameters:
                yield finding.name, seen

    def learn(self, design: Design, seen: Waves) -> Waves | None:
        """Keep waves as a test, and give it with the design's outputs.

        Outputs that do not replay as they ran, as when a testbench races the design, are left out. None if nothing
        is expected, or only those are wrong.
        """
        if not seen.expected:
            return None
        seen = shortened(seen)
        self.uses_netlist = (self.uses_netlist or not self.tests) and self._netlist_would_do(design, seen)
        again = seen if self.uses_netlist else self.replay(design, seen, has_run=True) or seen
        unlike = list(structs.replace(again, expected=seen.outputs).mismatches())
        raced = {port for step, port in unlike if step >= POWER_UP}
        if raced and raced.issuperset(port for _, port in seen.mismatches()):
            return None
        odd = {step for step, _ in unlike if step < POWER_UP}
        expected = {
            name: ["x" * len(want) if step in odd or name in raced else want for step, want in enumerate(column)]
            for name, column in seen.expected.items()
        }
        test = Waves(seen.inputs, seen.clocks, expected)
        if not any(_begins(known, test) for known in self.tests):
            self.tests = [known for known in self.tests if not _begins(test, known)] + [test]
        return structs.replace(test, outputs=again.outputs)


def passes(evidence: Evidence) -> bool:
    """Whether every check passes, apart from slow ones that are limited to a few runs. The loop runs those."""
    is_clean = all(check.verdict == Verdict.PASS or check.skipped for check in evidence.checks)
    return evidence.verdict == Verdict.PASS or (evidence.verdict == Verdict.UNKNOWN and is_clean)


def shortened(seen: Waves) -> Waves:
    """The start of long waves, to well past the first mismatch. The real checks cover the rest."""
    return seen.window(0, max(_LEAST_STEPS, 2 * next(seen.mismatches(), (0, ""))[0] + 2))


def _from_netlist(sealed: Design, waves: Waves) -> Waves | None:
    circuit = netlist(sealed, waves.clocks)
    return simulate(circuit, waves) if isinstance(circuit, Circuit) and fits(circuit, waves) else None


def _begins(waves: Waves, start: Waves) -> bool:
    return len(start) <= len(waves) and waves.window(0, len(start)) == start
