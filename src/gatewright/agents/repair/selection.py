"""Chooses among the repairs that pass the visible checks, and says why the choice may be wrong.

Passing is weak evidence. A repair is in doubt if it loses something, or if a likely rival behaves differently.
"""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from ...formal import Comparison, Equivalence, compare
from ...formal.losses import Losses, LossKind, losses
from ...hdl import Design, interface
from ...hdl.edits import Kind
from ...netlist.structure import Structure, structure
from ...sim import Waves, show
from ...testing.mismatches import cycles, table
from ...tools import OutOfTimeError, check_deadline, time_limit
from ..harm import NO_TEST
from .oracle import Draft, Oracle, passes
from .weights import WEIGHTS

_MOST_ASSESSED = 8
_MOST_SHOWN = 3
_PROOF_SECONDS = 3
_MOST_SECONDS = 15
"""For one comparison or account of losses, with its netlists."""
_RARE = 3
"""A failure is rare if it is no more wrong values than this."""
_OVERTIME = 10
"""Seconds past the search's limit in which the choice may still be examined."""


class Candidate(Struct, frozen=True):
    draft: Draft
    score: float
    """Its cost, adjusted for what it loses and restores."""
    harm: str = ""
    """What it loses, in sentences."""
    separation: str = ""
    """An input on which it differs from the chosen repair."""


class Choice(Struct, frozen=True):
    best: Candidate
    others: tuple[Candidate, ...] = ()
    """The next best, each of which behaves differently."""
    doubt: str = ""
    """Why the visible checks are not enough to accept `best`."""


class Selector:
    def __init__(self, oracle: Oracle) -> None:
        self._oracle = oracle
        self._assessed: dict[Design, Candidate] = {}
        self._is_rare = False

    def note_failures(self, failing: Sequence[Waves]) -> None:
        """The starting design's. Where there is state, tests that seldom reach a bug say little about its repair."""
        self._is_rare = all(waves.clocks for waves in failing) and sum(map(_wrong_values, failing)) <= _RARE

    @property
    def margin(self) -> float:
        return WEIGHTS.rare_failure_margin if self._is_rare else WEIGHTS.rival_margin

    def assess(self, draft: Draft) -> Candidate:
        if draft.design not in self._assessed:
            self._assessed[draft.design] = self._assess(draft)
        return self._assessed[draft.design]

    def _assess(self, draft: Draft) -> Candidate:
        oracle = self._oracle
        if draft.base is None or oracle.has_reference:
            return Candidate(draft, draft.cost)
        before, after = oracle.seal(draft.base), oracle.seal(draft.design)
        if not isinstance(before, Design) or not isinstance(after, Design):
            return Candidate(draft, draft.cost)
        if not oracle.tests_behaviour:
            is_same = _compared(before, after).verdict == Equivalence.EQUIVALENT
            return Candidate(draft, draft.cost, "" if is_same else NO_TEST)
        account = _account(before, after) if oracle.can_simulate else None
        # After `=` becomes `<=`, a register reads its neighbours in place of their inputs.
        is_reordered = all(edit.kind == Kind.ASSIGNMENT for edit, _ in draft.trail)
        found = account.found if account else ()
        lost = [loss.message for loss in found if not (is_reordered and loss.kind == LossKind.TERM)]
        lost = lost or _names_dropped(draft, unless_replaced=bool(account and not account.unknown))
        score = draft.cost + WEIGHTS.loss * bool(lost)
        score += WEIGHTS.revived_register * bool(account and _revives_register(before, after))
        return Candidate(draft, score, "\n  ".join(["It loses something:", *lost]) if lost else "")

    def choose(self, confirmed: Sequence[Draft], unchecked: Iterable[Draft]) -> Choice:
        """`confirmed` have passed the gate. `unchecked` meet the expected values, and are given to it if need be."""
        oracle = self._oracle
        first = self._first(sorted(map(self.assess, confirmed), key=_preference))
        if oracle.has_reference or oracle.has_hidden_test or (not oracle.tests_behaviour and not first.harm):
            return Choice(first, doubt=first.harm)
        drafts = {draft.design: draft for draft in sorted((*confirmed, *unchecked), key=lambda draft: -draft.cost)}
        reach = first.draft.cost + self.margin
        near = sorted((draft for draft in drafts.values() if draft.cost <= reach), key=lambda draft: draft.cost)
        assessed = [self.assess(draft) for draft in near[:_MOST_ASSESSED] if oracle.left > -_OVERTIME]
        ranked = sorted(
            {first.draft.design: first, **{one.draft.design: one for one in assessed}}.values(), key=_preference
        )
        ranked = ranked[next(at for at, one in enumerate(ranked) if passes(oracle.evaluate(one.draft.design))) :]
        best = self._first(ranked)
        later = sorted((one for one in ranked if one is not best), key=lambda one: one.score)
        rivals = [one for one in later if best.harm or one.score <= best.score + self.margin]
        others = self._different(best, rivals)
        ambiguity = "The visible tests do not settle the repair: another passes them too, and behaves differently."
        return Choice(best, others, best.harm or (ambiguity if others else self._chance(best)))

    def _chance(self, best: Candidate) -> str:
        """Why a repair with no rival may still pass by coincidence."""
        count = best.draft.edits
        if self._is_rare and (count > 1 or best.score > WEIGHTS.rare_failure_ceiling):
            return "The visible tests show the bug so seldom that an unlikely repair, such as this, may pass by chance."
        if count > 1 and best.score / count > WEIGHTS.each_edit_ceiling:
            return "The repair combines unlikely edits, which may only make up for each other, or for another bug."
        return ""

    def _first(self, ranked: Sequence[Candidate]) -> Candidate:
        """A repair that is equivalent to a simpler one with a loss only hides it: `a && (b || a)` has lost `b` too."""
        simpler = [one for one in ranked if one.harm and one.draft.cost < ranked[0].draft.cost and not ranked[0].harm]
        simpler = [one for one in simpler if passes(self._oracle.evaluate(one.draft.design))]
        for lossy in simpler[:_MOST_SHOWN] if self._oracle.tests_behaviour else ():
            if not self._separation(lossy.draft, ranked[0].draft):
                return lossy
        return ranked[0]

    def _different(self, best: Candidate, rivals: Sequence[Candidate]) -> tuple[Candidate, ...]:
        """The first few that pass the gate, and are not proved to behave as the best or as each other."""
        found: list[Candidate] = []
        for rival in rivals:
            if len(found) == _MOST_SHOWN or (found and self._oracle.left < -_OVERTIME):
                break
            separation = self._separation(best.draft, rival.draft)
            is_new = separation and all(self._separation(other.draft, rival.draft) for other in found)
            if is_new and passes(self._oracle.evaluate(rival.draft.design)):
                found.append(structs.replace(rival, separation=separation))
        return tuple(found)

    def _separation(self, chosen: Draft, other: Draft) -> str:
        """How two repairs differ. Nothing if they are proved equivalent."""
        first, second = self._oracle.seal(chosen.design), self._oracle.seal(other.design)
        if not (self._oracle.can_simulate and isinstance(first, Design) and isinstance(second, Design)):
            return "It could not be compared with the first."
        found = _compared(first, second)
        if found.counterexample:
            return _difference(found.counterexample, first)
        return "" if found.verdict == Equivalence.EQUIVALENT else f"It is not proved equal to the first. {found.reason}"


def _compared(first: Design, second: Design) -> Comparison:
    try:
        with time_limit(_MOST_SECONDS):
            return compare(first, second, seconds=_PROOF_SECONDS)
    except OutOfTimeError:
        check_deadline()
        return Comparison(Equivalence.UNKNOWN, reason="Time ran out.")


def _account(before: Design, after: Design) -> Losses | None:
    try:
        with time_limit(_MOST_SECONDS):
            return losses(before, after)
    except OutOfTimeError:
        check_deadline()
        return None


def _wrong_values(seen: Waves) -> int:
    """The steps in which an output goes wrong anew. One that stays wrong counts again when its right value changes."""
    wrong = set(seen.mismatches())

    def is_held(step: int, port: str) -> bool:
        column = seen.expected[port]
        return any((earlier, port) in wrong and column[earlier] == column[step] for earlier in (step - 1, step - 2))

    return len({step for step, port in wrong if not is_held(step, port)})


def _preference(candidate: Candidate) -> tuple[bool, float]:
    return bool(candidate.harm), candidate.score


def _revives_register(before: Design, after: Design) -> bool:
    old, new = structure(before), structure(after)
    if not isinstance(old, Structure) or not isinstance(new, Structure):
        return False
    return bool(new.registers.keys() & (old.declared - old.used))


def _names_dropped(draft: Draft, unless_replaced: bool) -> list[str]:
    """The names and keywords that the edited lines no longer have.

    A netlist misses the loss of a term whose signal is also read elsewhere. With no netlist, this is the whole account.
    """
    lost = []
    for edit, design in draft.trail:
        before, after = (set(re.findall(r"(?<![\w'])[A-Za-z_]\w*", text)) for text in edit.diff(design))
        if edit.kind != Kind.SENSITIVITY and not (unless_replaced and after - before):
            lost += [f"{edit.path}:{edit.line} no longer has `{name}`." for name in sorted(before - after)]
    return lost


def _difference(waves: Waves, chosen: Design) -> str:
    step, port = next(waves.mismatches())
    sampled = [sample for sample in cycles(waves, interface(chosen)) if sample < step]
    rows = [*enumerate([*sampled, step])][-6 if waves.clocks else -1 :]
    both = structs.replace(waves, outputs={"first": waves.expected[port], "this": waves.outputs[port]}, expected={})
    return (
        f"With these inputs `{port}` is {show(waves.expected[port][step])} under the first repair, and "
        f"{show(waves.outputs[port][step])} under this one:\n"
        + table(both, rows, ["first", "this"], step, "cycle" if waves.clocks else "sample")
    )
