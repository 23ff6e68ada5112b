"""For `holdout`: whether a change brought a weakness in, and whether what it wrote is hardware."""

import functools
from collections.abc import Callable, Iterable, Sequence

from msgspec import structs

from ... import hdl
from ...hdl import Design
from ...hdl import simulation_only as constructs
from ...hdl.queries import modules_outside_top
from ...hdl.variations import for_synthesis, x_tests
from ...pack import Role, design_of
from ...sim import Waves, replay
from ...synthesis.flow import Unsynthesised
from ...synthesis.gate_simulation import synthesised
from ...testing.findings import Cause, Finding, Verdict, failed, not_applicable
from ..gate import Gate
from ..tests import run_check, visible_tests
from ..trial import Trial
from . import holdout_sources as sources

Variants = Callable[[Design, Design], Iterable[Design]]
"""From a design, sealed and as written, to the versions of it that must behave as it does."""


@functools.lru_cache(maxsize=4)
def gates_of(written: Design, seconds: float) -> list[Design] | Unsynthesised:
    design = for_synthesis(written, None)
    return Unsynthesised(design) if isinstance(design, str) else synthesised(design, seconds)


def _with_top(design: Design, top: str) -> Design:
    """Without the settings that were meant for its own top."""
    return structs.replace(design, top=top, parameters=(), clocks=None, resets=None)


class Blame:
    """An automatic check answers only for what the change introduced. In a listed one, any weakness counts."""

    def __init__(self, trial: Trial, is_automatic: bool, seconds: float) -> None:
        self._trial, self.is_automatic, self._seconds = trial, is_automatic, seconds
        self._start = design_of(trial.pack, trial.pack.start)

    @functools.cached_property
    def _sealed_start(self) -> Design | None:
        sealed = hdl.seal(self._start) if self._start.sources else None
        return sealed if isinstance(sealed, Design) and hdl.interface(sealed) else None

    @functools.cached_property
    def _has_another_job(self) -> bool:
        """If the run has nothing else to mend or improve, then the design as it stands is what is being judged."""
        pack = self._trial.pack
        if pack.acceptance.objectives or (pack.evaluator.hidden and not self._trial.is_start):
            return True
        return Gate(pack).evaluate(pack.start, explain=False).verdict != Verdict.PASS

    def excuse(self, ports: set[str], stimulus: Waves, variants: Variants, is_netlist: bool) -> str:
        """Why outputs that change with a variation are not the change's fault, or "" if they are."""
        if not self.is_automatic:
            return ""
        if self._is_proved() and not (is_netlist and self.is_other_hardware()):
            return "The design is proved equal to the reference"
        start = self._sealed_start
        if start and self._has_another_job and (wanted := sources.expectation(start, stimulus, None, self._seconds)):
            for variant in variants(start, self._start):
                seen = replay(variant, wanted, seconds=self._seconds)
                ports = ports - {port for _, port in seen.mismatches()} if isinstance(seen, Waves) else ports
                if not ports:
                    return "The design had this weakness at the start"
        return ""

    def had_unknowns(self, seen: Waves, places: sources.Places) -> bool:
        """Whether the starting design has X or Z in all these places too, on outputs that it does drive."""
        start = self._sealed_start if self.is_automatic else None
        before = replay(start, seen, seconds=self._seconds) if start and self._has_another_job else None
        if not isinstance(before, Waves):
            return False
        for name, digits in places.items():
            column = before.outputs.get(name, ())
            if not any(bits.strip("xz") for bits in column) or len(column[0]) != len(seen.outputs[name][0]):
                return False
            if any(column[step][place] in "01" for step, place in digits):
                return False
        return True

    def _is_proved(self) -> bool:
        references = (check for check in self._trial.pack.all_checks if check.role is Role.REFERENCE)
        return any(run_check(check, self._trial).verdict == Verdict.PASS for check in references)

    def is_other_hardware(self) -> bool:
        """Whether a synthesiser reads other source than a proof does."""
        proved, built = hdl.seal(self._trial.design), for_synthesis(self._trial.design, None)
        if not isinstance(proved, Design) or not isinstance(built, Design):
            return True
        return not hdl.is_same_code(proved, built) or bool(x_tests(proved))

    def _added(self, sealed: Design, find: Callable[[Design], list[constructs.Use]]) -> Sequence[constructs.Use]:
        uses = find(sealed)
        before = find(self._sealed_start) if uses and self._sealed_start else []
        return constructs.added(uses, before) if before and self._has_another_job else uses

    def not_hardware(self) -> Finding | None:
        """The finding that the design needs a simulator to work, or cannot be synthesised."""
        trial = self._trial
        sealed = hdl.seal(trial.design)
        if not isinstance(sealed, Design) or not hdl.interface(sealed):
            return not_applicable("The design cannot be read by itself.")
        for use in self._added(sealed, constructs.simulator_reads)[:1]:
            return _refused(f"{_place(use)}: the design reads `{use.text}`, which hardware cannot.")
        if finding := self._dependence_on_delays(sealed):
            return finding
        for top in self._other_changed_modules(sealed):
            versions = (_with_top(own, top) for own in (self._start, trial.design, sealed))
            if (finding := self._not_synthesised(*versions)) and finding.cause is not Cause.NOT_APPLICABLE:
                return finding
        return self._not_synthesised(self._start, trial.design, sealed)

    def _other_changed_modules(self, sealed: Design) -> list[str]:
        """Those that the top does not reach. A command may test them too."""
        if not self._sealed_start or len(hdl.roots(sealed)) < 2:
            return []
        before, after = map(modules_outside_top, (self._sealed_start, sealed))
        return [name for name in after if name in before and before[name] != after[name]]

    def _not_synthesised(self, start: Design, design: Design, sealed: Design) -> Finding | None:
        gates = gates_of(design, self._seconds)
        if not isinstance(gates, Unsynthesised):
            return None
        was_never_built = self._sealed_start and isinstance(gates_of(start, self._seconds), Unsynthesised)
        # One that does not compile by itself in either version needs modules that only its own flow has.
        if was_never_built and (hdl.errors(sealed) or not hdl.errors(start)):
            return not_applicable(f"The design could not be synthesised at the start either. {gates.reason}")
        if gates.timed_out:
            return Finding(verdict=Verdict.UNKNOWN, feedback=f"The design was not synthesised. {gates.reason}")
        is_top = design.top == self._trial.design.top
        if is_top and self.is_automatic and self._is_proved() and not self.is_other_hardware():
            return not_applicable(f"The design is proved equal to the reference, but not synthesised. {gates.reason}")
        return failed(f"The design must be hardware, and it cannot be synthesised. {gates.reason}")

    def _dependence_on_delays(self, sealed: Design) -> Finding | None:
        """Synthesis ignores delays, so the tests must pass without those that the change added."""
        added = {(use.place.path, use.place.line, use.text): use for use in self._added(sealed, constructs.delays)}
        tests = visible_tests(self._trial) if added else []
        for check, test in () if isinstance(tests, Finding) else tests:
            design = self._trial.sealed_for([test])
            if isinstance(design, Finding):
                continue
            uses = [use for use in constructs.delays(design) if (use.place.path, use.place.line, use.text) in added]
            finding = test.run(constructs.without(design, uses))
            if finding.verdict != Verdict.PASS:
                first = next(iter(added.values()))
                message = f"{_place(first)}: without delays such as `{first.text}`, which hardware does not have, "
                if finding.cause is Cause.ENVIRONMENT:
                    return finding
                return structs.replace(_refused(f"{message}`{check.name}` fails."), timed_out=finding.timed_out)
        return None


def _refused(feedback: str) -> Finding:
    return structs.replace(failed(feedback), cause=Cause.REFUSED)


def _place(use: constructs.Use) -> str:
    return f"{use.place.path}:{use.place.line}"
