"""The mutants of a project whose tests each see their own part of the design, under their own parameters."""

import functools
import itertools
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence

from msgspec import Struct, structs

from .. import hdl
from ..formal import Comparison, Equivalence
from ..hdl import Design
from ..hdl.edits import Edit, mutants
from ..hdl.monitors import sampled_outputs
from ..hdl.plain_ports import with_values
from ..hdl.scanning import code
from ..hdl.scope import ParameterSet
from ..hdl.stuck_outputs import is_asserted, stuck_output
from ..netlist.variants import Variants
from ..sim import Waves
from ..testing import Finding, Test, Verdict, cache
from ..testing.exposure import Exposure
from ..testing.findings import passed
from ..tools import digest
from .earlier_verdicts import EarlierVerdicts
from .mutants import GeneratedMutants, Mutants
from .results import Fate, Miss, Mutant

Progress = Callable[[str, int, int], None]
"""Takes what is being done, how much of it is done, and of how much."""
_Name = tuple[str, int, bytes, bytes]
_UNDECIDED, _EQUIVALENT = Comparison(Equivalence.UNKNOWN), Comparison(Equivalence.EQUIVALENT)
_SHORT_STIMULUS = 2000
"""In steps. For a mutant that a test takes longer to expose, a shorter input is looked for first."""
_MOST_LISTED_SETS, _MOST_STUCK_OUTPUTS = 16, 32


class ScoredTest(Struct, frozen=True):
    """A test that passes its design."""

    name: str
    test: Test
    design: Design
    """Sealed, as the test takes it."""
    logic: Design
    """The same, without any assertions."""
    paths: tuple[str, ...]
    """The files to mutate."""
    parameter_sets: Sequence[ParameterSet] | None
    """Those of the design's instances. None if they are not known."""
    key: str
    """The hash of all that a verdict depends on, but for the mutant."""
    earlier: EarlierVerdicts | None
    """None if its verdicts may not be cached."""

    @property
    def views(self) -> list[Design]:
        """The logic under each set of parameters. A mutant is equivalent if it is so in every one."""
        return [_view(self.logic, values) for values in dict.fromkeys(self.parameter_sets or [()])]


@functools.lru_cache(maxsize=64)
def _view(logic: Design, values: ParameterSet) -> Design:
    plain = Design(**{name: getattr(logic, name) for name in Design.__struct_fields__})
    return hdl.expand(with_values(plain, values))


@functools.lru_cache(maxsize=64)
def _named_edits(design: Design, paths: tuple[str, ...]) -> dict[_Name, Edit]:
    """By a name that does not depend on sealing: the place, and the rest of the line before and after."""
    found, files = {}, design.files
    for edit in mutants(design, paths):
        data, start = files[edit.path], edit.changes[0][0]
        end = (data + b"\n").index(b"\n", edit.changes[-1][1])
        before, after = (re.sub(rb"\s", b"", code(text)) for text in (data[start:end], edit.within(data, start, end)))
        found[edit.path, edit.line, before, after] = edit
    return found


def _edits_under(scored: ScoredTest) -> dict[_Name, Edit]:
    """Of the logic that any of the test's parameter sets elaborates."""
    found: dict[_Name, Edit] = {}
    for values in list(dict.fromkeys(scored.parameter_sets or [()]))[:_MOST_LISTED_SETS]:
        own = _named_edits(with_values(scored.design, values), scored.paths)
        if scored.logic is not scored.design:
            logic = _named_edits(with_values(scored.logic, values), scored.paths)
            own = {name: edit for name, edit in own.items() if name in logic}
        found = own | found
    return found


def _key(scored: ScoredTest, edit: Edit) -> str:
    return scored.key + digest(edit.path, edit.changes)


class HarnessMutants(Mutants):
    """Each verdict and proof is cached as soon as it is known, so a run that is stopped loses little."""

    def __init__(self, tests: Sequence[ScoredTest], limit: int, progress: Progress = lambda *_: None) -> None:
        self.tests, self._progress = tests, progress
        self._edits = [_edits_under(scored) for scored in tests]
        # In an order that depends on each mutant's own text, so that an edit elsewhere keeps it in the sample.
        names = sorted(
            {name for edits in self._edits for name in edits}, key=lambda name: (digest(name[0], name[2:]), name[1])
        )
        self.generated, self._names = len(names), names[:limit]
        self.findings: list[dict[int, Finding]] = [{} for _ in tests]
        """For each test, by mutant."""
        self.verdicts: dict[str, Finding] = {}
        """The same, by a key that holds in any process."""
        self._witnessed: dict[int, tuple[GeneratedMutants, int]] = {}
        self.tries_stuck_outputs = False
        """Whether `unchecked_outputs` will be asked for."""
        self._checked: set[str] = set()

    @property
    def numbers(self) -> list[int]:
        return sorted(range(len(self._names)), key=lambda number: self._names[number])

    def run(self, test: Test, numbers: Sequence[int], deadline: float) -> dict[int, Finding]:
        place = next(place for place, scored in enumerate(self.tests) if scored.test is test)
        edits = {number: edit for number in numbers if (edit := self._edits[place].get(self._names[number]))}
        scored, stuck = self.tests[place], {}
        if self.tries_stuck_outputs and scored.test.compiles_design:  # its build is too slow to make again for them
            stuck = self._stuck_edits(scored, self._outputs, (0, 1))
        found = dict(zip(edits, self.run_edits(scored, [*edits.values(), *stuck.values()]), strict=False))
        self._run_stuck(scored, stuck)
        self.findings[place] |= found
        return dict.fromkeys(numbers, passed()) | found

    def unchecked_outputs(self, suspects: Collection[str]) -> list[str]:
        """Those, as `module.port`, with which every test passes when they are held low and when held high."""
        outputs = list(dict.fromkeys([*suspects, *self._outputs]))
        for scored in self.tests:
            for levels in [(0, 1)] if scored.test.compiles_design else [(0,), (1,)]:
                self._run_stuck(scored, self._stuck_edits(scored, outputs, levels))
        return [output for output in outputs if output not in self._checked]

    @functools.cached_property
    def _outputs(self) -> list[str]:
        interfaces = filter(None, (hdl.interface(scored.design) for scored in self.tests))
        outputs = (f"{own.top}.{name}" for own in interfaces for name in sampled_outputs(own))
        return list(dict.fromkeys(outputs))[:_MOST_STUCK_OUTPUTS]

    def _stuck_edits(
        self, scored: ScoredTest, outputs: Collection[str], levels: Sequence[int]
    ) -> dict[tuple[str, int], Edit]:
        """An output that an assertion names, or that cannot be held, is taken to be checked."""
        found: dict[tuple[str, int], Edit] = {}
        for level, output in itertools.product(levels, outputs):
            if output in self._checked or output.partition(".")[0] not in hdl.names(scored.design).modules:
                continue
            if not is_asserted(scored.design, scored.logic, output) and (
                edit := stuck_output(scored.design, output, level)
            ):
                found[output, level] = edit
            else:
                self._checked.add(output)
        return found

    def _run_stuck(self, scored: ScoredTest, edits: Mapping[tuple[str, int], Edit]) -> None:
        findings = zip(edits, self.run_edits(scored, list(edits.values())), strict=True)
        self._checked |= {output for (output, _), finding in findings if finding.verdict != Verdict.PASS}

    def run_edits(self, scored: ScoredTest, edits: Sequence[Edit]) -> list[Finding]:
        """The test's finding on each edit of its design."""
        keys = [_key(scored, edit) for edit in edits]
        waiting = [number for number, edit in enumerate(edits) if not self._known(scored, edit)]
        done = itertools.count(len(edits) - len(waiting) + 1)

        def report(bit: int, finding: Finding) -> None:
            finding = structs.replace(finding, waves=None, counterexample=None, log=None)
            if self._keep(scored, keys[waiting[bit]], finding) and scored.earlier:
                scored.earlier.keep(edits[waiting[bit]], finding)
            self._progress(scored.name, next(done), len(edits))

        def earlier(bit: int) -> Finding | None:
            found = scored.earlier.find(edits[waiting[bit]]) if scored.earlier else None
            return found[0] if found else None

        if waiting:
            self._progress(scored.name, len(edits) - len(waiting), len(edits))
            variants = Variants(scored.design, [edits[number] for number in waiting], sealer=None)
            scored.test.report_variants(variants, range(len(waiting)), report, earlier)
        return [self.verdicts.get(key, Finding(verdict=Verdict.UNKNOWN)) for key in keys]

    def edits_of(self, number: int) -> list[tuple[ScoredTest, Edit]]:
        """The tests whose designs have a mutant, each with its edit there."""
        name = self._names[number]
        return [(scored, edits[name]) for scored, edits in zip(self.tests, self._edits, strict=True) if name in edits]

    def untested(self) -> list[int]:
        """The mutants that a test has yet to be run on, and that none is known to kill."""
        found = []
        for number in range(len(self._names)):
            known = [self._known(scored, edit) for scored, edit in self.edits_of(number)]
            if None in known and not any(finding and finding.verdict == Verdict.FAIL for finding in known):
                found.append(number)
        return found

    def add(self, verdicts: Mapping[str, Finding]) -> None:
        """Take over the `verdicts` of another process."""
        for scored in self.tests:
            for key in (key for key in verdicts if key.startswith(scored.key)):
                self._keep(scored, key, verdicts[key])

    def _known(self, scored: ScoredTest, edit: Edit) -> Finding | None:
        key = _key(scored, edit)
        if key not in self.verdicts and scored.earlier:
            if finding := cache.load(key):
                self.verdicts[key] = finding
            elif (found := scored.earlier.find(edit)) and found[1]:
                self._keep(scored, key, found[0])
        return self.verdicts.get(key)

    def _keep(self, scored: ScoredTest, key: str, finding: Finding) -> bool:
        """Whether it may be cached. A run that was cut off by the clock may have been slow by chance."""
        self.verdicts[key] = structs.replace(finding, artifacts={})
        is_sure = bool(scored.earlier) and finding.verdict in (Verdict.PASS, Verdict.FAIL) and not finding.timed_out
        if is_sure:
            cache.save(key, self.verdicts[key])
        return is_sure

    def compare(self, numbers: Sequence[int], seconds: float) -> dict[int, Comparison]:
        """A mutant differs if it does in any view. Its test's own stimulus may be the counter-example."""
        deadline, found = time.monotonic() + seconds, dict.fromkeys(numbers, _EQUIVALENT)
        found |= self._exposed_by_tests(numbers, _SHORT_STIMULUS)
        views = {view: scored.paths for scored in self.tests for view in scored.views}
        # A part is cheaper to explore than the whole.
        for done, view in enumerate(sorted(views, key=lambda view: sum(map(len, view.files.values())))):
            self._progress("proofs", done, len(views))
            waiting = [number for number in numbers if found[number].verdict != Equivalence.DIFFERENT]
            share = max(0.1, (deadline - time.monotonic()) / (len(views) - done))
            for number, comparison in self._compared_in(view, views[view], waiting, share).items():
                found[number] = found[number] if comparison.verdict == Equivalence.EQUIVALENT else comparison
        for number in numbers:
            if found[number].verdict == Equivalence.EQUIVALENT and not self._views_are_complete(number):
                found[number] = _UNDECIDED
        undecided = [number for number in numbers if found[number].verdict == Equivalence.UNKNOWN]
        return found | self._exposed_by_tests(undecided, None)

    def _views_are_complete(self, number: int) -> bool:
        """Whether the views hold this mutant wherever a test could meet it."""
        name = self._names[number]
        return all(
            scored.parameter_sets is not None and any(name in _named_edits(view, scored.paths) for view in scored.views)
            for scored, _ in self.edits_of(number)
        )

    def _in_view(
        self, view: Design, paths: tuple[str, ...], numbers: Sequence[int]
    ) -> tuple[GeneratedMutants, list[int]]:
        """Those of the mutants that the view has, and their numbers."""
        edits = _named_edits(view, paths)
        present = [number for number in numbers if self._names[number] in edits]
        return GeneratedMutants(view, [edits[self._names[number]] for number in present]), present

    def _compared_in(
        self, view: Design, paths: tuple[str, ...], numbers: Sequence[int], seconds: float
    ) -> dict[int, Comparison]:
        whole, present = self._in_view(view, paths, numbers)
        hashed, found = digest("mutant's proof", view), {}
        keys = {number: digest(hashed, self._names[number]) for number in present}
        for bit, number in enumerate(present):
            if known := cache.load(keys[number]):
                verdict = Equivalence.EQUIVALENT if known.verdict == Verdict.PASS else Equivalence.DIFFERENT
                found[number] = Comparison(verdict, counterexample=known.counterexample)
            self._witnessed[number] = whole, bit
        generated, waiting = self._in_view(view, paths, [number for number in present if number not in found])
        for bit, comparison in generated.compare(range(len(waiting)), seconds).items():
            found[waiting[bit]] = comparison
            if comparison.verdict == Equivalence.EQUIVALENT:
                cache.save(keys[waiting[bit]], passed())
            elif comparison.counterexample:
                cache.save(keys[waiting[bit]], Finding(verdict=Verdict.FAIL, counterexample=comparison.counterexample))
        return found

    def _exposed_by_tests(self, numbers: Sequence[int], most_steps: int | None) -> dict[int, Comparison]:
        found: dict[int, Comparison] = {}
        for scored, findings in zip(self.tests, self.findings, strict=True):
            exposures = {number: Exposure.of(findings[number]) for number in numbers if number in findings}
            steps = {number: own.step + 1 for number, own in exposures.items() if own and own.step >= 0}
            chosen = [
                number for number in steps if number not in found and steps[number] <= (most_steps or steps[number])
            ]
            if chosen and (seen := scored.test.stimulus(scored.design)):
                generated, present = self._in_view(scored.views[0], scored.paths, chosen)
                for bit, number in enumerate(present):
                    start = seen.window(0, steps[number])
                    # A change where the original is X is no fault.
                    if not any("x" in start.outputs[name][-1] for name in findings[number].names):
                        waves = Waves(start.inputs, start.clocks, expected=start.outputs)
                        found[number] = Comparison(Equivalence.DIFFERENT, counterexample=waves)
                        self._witnessed[number] = generated, bit
        return found

    def confirm(self, number: int, counterexample: Waves, deadline: float) -> Waves | None:
        generated, bit = self._witnessed[number]
        key = digest("mutant's replay", generated.design, self._names[number], counterexample)
        if known := cache.load(key):
            return known.counterexample
        if seen := generated.confirm(bit, counterexample, deadline):
            cache.save(key, Finding(verdict=Verdict.FAIL, counterexample=seen))
        return seen

    def describe(self, number: int, fate: Fate, exposure: Waves | None) -> Mutant:
        name = self._names[number]
        places = [place for place, edits in enumerate(self._edits) if name in edits]
        edit, design = self._edits[places[0]][name], self.tests[places[0]].design
        mutant = Mutant(fate, edit.path, edit.line, *edit.diff(design), exposure)
        if fate not in (Fate.SURVIVED, Fate.UNKNOWN):
            return mutant
        findings = {place: self.findings[place].get(number) for place in places}
        exposures = {place: finding and Exposure.of(finding) for place, finding in findings.items()}
        outputs = {
            f"{self.tests[place].design.top}.{output}": None
            for place, own in exposures.items()
            for output in (own.outputs if own else ())
        }
        miss = Miss.NOT_NOTICED if outputs else Miss.NOT_EXERCISED if all(exposures.values()) else Miss.UNKNOWN
        return structs.replace(mutant, miss=miss, outputs=tuple(outputs))

    def interface_of(self, ports: Collection[str]) -> hdl.Interface | None:
        """That of the tested module which has these ports."""
        interfaces = filter(None, (hdl.interface(scored.logic) for scored in self.tests))
        return next((own for own in interfaces if {port.name for port in own.ports} >= set(ports)), None)
