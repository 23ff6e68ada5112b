"""Looks inside a design under a visible check's stimulus: any signal over some cycles, and why it has a value."""

import bisect
from collections.abc import Iterator, Sequence
from typing import Protocol

from msgspec import Struct, structs

from .. import hdl
from ..hdl.queries import signal_width
from ..hdl.slicing import Link, Origin, Place
from ..pack import Pack, with_parameters
from ..sim import Failure, Waves, replay, show
from ..sim.probing import probe, slicer
from ..sim.races import first_difference
from ..testing import Finding, Verdict
from ..testing.mismatches import cycles, table
from ..tools import Files, InputError
from .evidence import Evidence
from .trial import Trial

_MOST_CYCLES = 64
_MOST_SIGNALS = 8
_MOST_CONDITIONS = 4
_MOST_SOURCE = 120
LINKS = 20


class Checks(Protocol):
    def evaluate(self, candidate: Files, *, explain: bool = True) -> Evidence: ...

    def waves(self, name: str, candidate: Files) -> Waves | None: ...

    def failure_waves(self, finding: Finding, candidate: Files) -> Waves | None: ...


class Reason(Struct, frozen=True):
    """One value, and the statement that gave it."""

    depth: int
    """It explains the nearest reason before it that is less deep."""
    signal: str
    cycle: int
    value: str
    origin: Origin
    path: str = ""
    line: int = 0
    source: str = ""
    conditions: tuple[str, ...] = ()

    def __str__(self) -> str:
        place = f" at {self.path}:{self.line}" if self.path else ""
        source = f": {self.source}" if self.source else ""
        since = f" [{', '.join(self.conditions)}]" if self.conditions else ""
        value = f"{self.signal} = {self.value} in cycle {self.cycle}"
        return f"{'  ' * self.depth}{value}, {self.origin}{place}{source}{since}"


class Explanation(Struct, frozen=True):
    check: str
    """Whose stimulus it is."""
    chain: tuple[Reason, ...]
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([*map(str, self.chain), *self.notes])


class Inspection:
    """Under the first check that fails, or else the first that has waves. Raises InputError if none has."""

    def __init__(self, pack: Pack, checks: Checks, candidate: Files) -> None:
        self._private = pack.artifacts.private
        self._check, self._waves = _stimulus(checks, candidate)
        trial = Trial(pack, candidate)
        for check in pack.evaluator.checks:
            trial = trial.narrowed(check) if check.name == self._check else trial
        if self._waves.parameters is not None:
            trial = Trial(with_parameters(trial.pack, self._waves.parameters), trial.candidate)
        sealed = trial.sealed()
        if isinstance(sealed, Finding) or not (interface := hdl.interface(sealed)):
            raise InputError("The design does not compile apart from its test, so its signals cannot be watched.")
        self._design = sealed
        # A test may end just after an edge, in a cycle that no later edge samples.
        self._sampled = sorted({*cycles(self._waves, interface), len(self._waves) - 1})

    def table(self, names: Sequence[str], first: int, last: int | None) -> str:
        waves, sampled, notes = self._waves, self._sampled, []
        self._step(first)
        end = min(len(sampled), first + _MOST_CYCLES, first + 12 if last is None else max(first, last) + 1)
        wanted = [name for name in dict.fromkeys(names) if name not in waves.inputs][:_MOST_SIGNALS]
        if unseen := [name for name in wanted if name not in waves.outputs]:
            widths = {name: signal_width(self._design, name) for name in unseen}
            watched = probe(self._design, waves.window(0, sampled[end - 1] + 1), widths)
            if isinstance(watched, Failure):
                raise InputError(f"These signals could not be simulated. {watched.message[:300]}")
            waves = structs.replace(waves, outputs={**watched, **waves.outputs})
            notes = self._doubts(sampled[end - 1])
        # Whoever names some inputs does not want the others.
        if asked := {
            name: column for name, column in waves.inputs.items() if name in names and name not in waves.clocks
        }:
            waves = structs.replace(waves, inputs=asked)
        label = "cycle" if waves.clocks else "sample"
        rows = table(waves, [*enumerate(sampled)][first:end], wanted, label=label, brief=True)
        if end <= min(last or 0, len(sampled) - 1):
            notes.append(f"[cut at {_MOST_CYCLES} rows]")
        return "\n".join([rows, *notes])

    def why(self, signal: str, cycle: int, links: int = LINKS) -> Explanation:
        """The nearest `links` of the dynamic slice, as a tree."""
        step = self._step(cycle)
        signal_width(self._design, signal)  # which refuses a name that is no signal's
        found = slicer(self._design, self._waves.window(0, step + 1))
        if isinstance(found, Failure):
            raise InputError(f"`{signal}` could not be simulated. {found.message[:300]}")
        signal = signal if signal in found.values else signal.rpartition("[")[0] or signal
        if signal not in found.values:
            raise InputError(f"`{signal}` cannot be traced: it is a constant, or a memory that is too large.")
        chain, seen = found.slice(signal, step, links), set[int]()
        roots = [index for index, link in enumerate(chain) if link.depth == 0]
        reasons = tuple(self._reasons(chain, roots, 0, seen))
        cut = ["[cut: ask about one of these to go further back]"] if len(chain) >= links else []
        return Explanation(self._check, reasons, (*cut, *self._doubts(step)))

    def _reasons(self, chain: list[Link], indices: Sequence[int], depth: int, seen: set[int]) -> Iterator[Reason]:
        for index in indices:
            if index in seen or chain[index].depth != depth:  # each is shown once, where it is nearest
                continue
            seen.add(index)
            link = chain[index]
            tests = {self._source(condition.place): condition.value for condition in link.conditions}
            conditions = [f"{text} is {show(value or 'x')}" for text, value in tests.items() if text]
            yield Reason(
                depth,
                link.signal,
                bisect.bisect_left(self._sampled, link.step),
                show(link.value) if link.value else "?",
                link.origin,
                *((link.place.path, link.place.line) if link.place else ("", 0)),
                self._source(link.place) if link.place and link.origin is not Origin.HELD else "",
                tuple(conditions[:_MOST_CONDITIONS]),
            )
            # An input that is a whole condition has had its value shown.
            controls = [
                other
                for other in link.controls
                if chain[other].origin is not Origin.INPUT or chain[other].signal not in tests
            ]
            yield from self._reasons(chain, [*link.sources, *controls], depth + 1, seen)

    def _source(self, place: Place) -> str:
        return "" if place.path in self._private else place.text[:_MOST_SOURCE]

    def _step(self, cycle: int) -> int:
        if not 0 <= cycle < len(self._sampled):
            raise InputError(f"The cycles are 0 to {len(self._sampled) - 1}.")
        return self._sampled[cycle]

    def _doubts(self, step: int) -> list[str]:
        """Inner signals come from a replay of the inputs, which lacks whatever else the test did to the design."""
        seen = self._waves.window(0, step + 1)
        again = replay(self._design, seen) if seen.outputs else None
        if not isinstance(again, Waves) or not (difference := first_difference(seen, again)):
            return []
        cycle = bisect.bisect_left(self._sampled, difference[0])
        return [
            f"From cycle {cycle} these values may not be the test's: a replay of its inputs changes `{difference[1]}`."
        ]


def _stimulus(checks: Checks, candidate: Files) -> tuple[str, Waves]:
    findings = checks.evaluate(candidate).checks
    if unbuilt := next((finding for finding in findings if finding.unbuilt), None):
        raise InputError(f"There are no waves. {unbuilt.feedback}")
    for finding in sorted(findings, key=lambda finding: finding.verdict != Verdict.FAIL):
        if waves := checks.waves(finding.name, candidate) or finding.counterexample:
            return finding.name, waves
        if waves := checks.failure_waves(finding, candidate):
            return finding.name, waves
    if all(finding.verdict != Verdict.FAIL for finding in findings):
        raise InputError("There are no waves: no visible check fails, and none records the design's ports otherwise.")
    raise InputError("There are no waves: the design's ports could not be recorded under any visible check.")
