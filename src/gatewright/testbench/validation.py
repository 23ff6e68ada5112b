"""Validates a model-written checker against draft designs that were written independently of it."""

from collections.abc import Sequence

from msgspec import structs

from ..models import OverBudget
from ..sim import Waves, show
from .ambiguity import earliest, tabled
from .consensus import Cluster, Draft, DraftPool, outvoted, undisputed
from .golden import after_reset, common
from .plan import StimulusPlan
from .writers import Author, Checker

BATCH = 2
"""How many drafts are drawn at a time."""
_CLEAR_LEAD = 3
"""By how many votes the checker, which has one, must lead any other cluster for no more drafts to be drawn."""
_MOST_QUESTIONS = 2


class Validation:
    """Puts a disagreement to the model, and then asks for drafts until they clearly back the checker or outvote it."""

    def __init__(self, author: Author, checker: Checker, draft_pool: DraftPool) -> None:
        self.draft_pool, self.notes = draft_pool, list[str]()
        self.agreed: Draft | None = None
        """A draft that does all that the checker expects, in dispute or not."""
        self._author, self._checker, self._drawn = author, checker, BATCH
        self._corrections, self._restarts, self._defended_against = 0, 0, 0
        self._questions, self._has_ruling = 0, False
        self.unsettled: tuple[str, Draft] | None = None
        """A question that the model could not answer from the specification, and the draft that takes reading B."""

    def wanted(self, plan: StimulusPlan) -> Waves:
        return plan.restricted(after_reset(self._checker.expected(plan), plan.interface))

    def narrowed(self, expectation: Waves) -> Waves:
        """The golden design's expected outputs, less what the checker expects otherwise and what the drafts dispute."""
        wanted = self._checker.attempt(expectation)
        if isinstance(wanted, Waves):  # a fault is mended when the stimulus is next validated
            expectation = structs.replace(expectation, expected=common(expectation.expected, wanted.expected))
        return undisputed(expectation, self.draft_pool.clusters(expectation), own=1)

    def validate(self, plan: StimulusPlan) -> Waves:
        """What the checker expects once the vote is over, less what is still in dispute."""
        while True:
            wanted = self.wanted(plan)
            clusters = self.draft_pool.clusters(wanted)
            voters = sum(map(len, clusters))
            passing = sum(len(cluster) for cluster in clusters if cluster.passes(wanted))
            rival = max((len(cluster) for cluster in clusters if not cluster.passes(wanted)), default=0)
            self._author.note("validation", f"{passing} of {voters} drafts agree with the checker")
            if passing + 1 + self._has_ruling - rival >= _CLEAR_LEAD:
                break
            try:
                lost = outvoted(wanted, clusters) if 4 * passing <= voters else None
                is_mended = self._correct(plan, *lost, voters) if lost else self._settle(plan, wanted, clusters)
                if not is_mended and not self._draw():
                    break
            except OverBudget as error:
                self.notes = [f"The vote was cut short. {error}"]
                break
        self.agreed = next((cluster.drafts[0] for cluster in clusters if cluster.passes(wanted)), None)
        return undisputed(wanted, clusters, own=1)

    def _settle(self, plan: StimulusPlan, wanted: Waves, clusters: list[Cluster]) -> bool:
        """Ask which is right, the checker or its largest rival. An answer that quotes the specification is a vote."""
        rival = next((cluster for cluster in clusters if not cluster.passes(wanted)), None)
        if rival is None or self.unsettled or self._questions == _MOST_QUESTIONS:
            return False
        self._questions += 1
        agreeing = [cluster for cluster in clusters if cluster.passes(wanted)]
        seen = earliest(plan, rival.against(wanted))
        step, port = next(seen.mismatches())
        first, second = show(seen.expected[port][step]), show(seen.outputs[port][step])
        question, table = f"After these inputs, is `{port}` {first} (A), or {second} (B)?", tabled(seen, "A", "B")
        readings: dict[str, Sequence[Draft]] = {"A": agreeing[0].drafts if agreeing else (), "B": rival.drafts}
        ruling = self._author.ruling(self._questions, question, table, readings)
        if ruling == "A":
            losers = [rival]
        elif ruling and self._checker.correct(len(rival), sum(map(len, clusters)), tabled(seen, "yours", "theirs")):
            corrected = self.wanted(plan)
            losers = [cluster for cluster in agreeing if not cluster.passes(corrected)]
        else:
            self.unsettled = f"{question}\n{table}", rival.drafts[0]
            return False
        for cluster in losers:
            self.draft_pool.exclude(cluster, f"The specification rules out its value of `{port}`.")
        self._has_ruling = self._has_ruling or bool(losers)
        return True

    def _correct(self, plan: StimulusPlan, against: int, seen: Waves, voters: int) -> bool:
        """Correct the checker, or start it again. A model that stood by its code is asked again only by more drafts."""
        tries = self._author.tries
        if voters < 2 * self._defended_against:
            return False
        if self._corrections < tries.corrections and not self._defended_against:
            self._corrections += 1
            if self._checker.correct(against, voters, tabled(earliest(plan, seen), "yours", "theirs")):
                return True
            self._defended_against = voters
            return False
        if self._restarts == tries.restarts:
            return False
        self._author.note("reboot", "the checker: the drafts still outvote it")
        self._restarts, self._corrections, self._defended_against = self._restarts + 1, 0, 0
        self._has_ruling = False
        self._checker.start()
        return True

    def _draw(self) -> bool:
        numbers = range(self._drawn + 1, min(self._drawn + BATCH, self._author.tries.drafts) + 1)
        self._drawn += len(numbers)
        for name, draft in self._author.drafts(numbers, self.draft_pool.interface.top):
            self.draft_pool.add(name, draft)
        return bool(numbers)
