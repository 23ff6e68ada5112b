"""Validates a model-written checker against draft designs that were written independently of it."""

from msgspec import structs

from ..models import OverBudget
from ..sim import Waves
from .ambiguity import earliest, tabled
from .consensus import Draft, DraftPool, outvoted, undisputed
from .golden import after_reset, common
from .plan import StimulusPlan
from .writers import Author, Checker

BATCH = 2
"""How many drafts are drawn at a time."""
_CLEAR_LEAD = 3
"""By how many votes the checker, which has one, must lead any other cluster for no more drafts to be drawn."""


class Validation:
    """Asks for more drafts until they clearly agree with the checker, or outvote it."""

    def __init__(self, author: Author, checker: Checker, draft_pool: DraftPool) -> None:
        self.draft_pool, self.notes = draft_pool, list[str]()
        self.agreed: Draft | None = None
        """A draft that does all that the checker expects, in dispute or not."""
        self._author, self._checker, self._drawn = author, checker, BATCH
        self._corrections, self._restarts, self._defended_against = 0, 0, 0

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
            if passing + 1 - rival >= _CLEAR_LEAD:
                break
            try:
                lost = outvoted(wanted, clusters) if 4 * passing <= voters else None
                if not (lost and self._correct(plan, *lost, voters)) and not self._draw():
                    break
            except OverBudget as error:
                self.notes = [f"The vote was cut short. {error}"]
                break
        self.agreed = next((cluster.drafts[0] for cluster in clusters if cluster.passes(wanted)), None)
        return undisputed(wanted, clusters, own=1)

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
        self._checker.start()
        return True

    def _draw(self) -> bool:
        numbers = range(self._drawn + 1, min(self._drawn + BATCH, self._author.tries.drafts) + 1)
        self._drawn += len(numbers)
        for name, draft in self._author.drafts(numbers, self.draft_pool.interface.top):
            self.draft_pool.add(name, draft)
        return bool(numbers)
