"""Validating a model's checker against designs that were drafted independently of it."""

from msgspec import structs

from ..models import OverBudget
from ..sim import Waves
from .ambiguity import earliest, tabled
from .behaviour import after_reset, common
from .script import Script
from .vote import Draft, Panel, outvoted, undisputed
from .writers import Checker, Desk

BATCH = 2
"""How many drafts are drawn at a time."""
_CLEAR_LEAD = 3
"""By how many votes the checker, which has one, must lead any other reading for no more drafts to be drawn."""


class Jury:
    """Drafts that are drawn until they clearly agree with the checker, or outvote it."""

    def __init__(self, desk: Desk, checker: Checker, panel: Panel) -> None:
        self.panel, self.notes = panel, list[str]()
        self.agreed: Draft | None = None
        """A draft that does all that the checker expects, in dispute or not."""
        self._desk, self._checker, self._drawn = desk, checker, BATCH
        self._corrections, self._restarts, self._stood_by = 0, 0, 0

    def wanted(self, script: Script) -> Waves:
        return script.restricted(after_reset(self._checker.expected(script), script.interface))

    def narrowed(self, promised: Waves) -> Waves:
        """What a design promises, less what the checker expects otherwise and what the drafts dispute."""
        wanted = self._checker.attempt(promised)
        if isinstance(wanted, Waves):  # a fault is mended when the stimulus is next validated
            promised = structs.replace(promised, expected=common(promised.expected, wanted.expected))
        return undisputed(promised, self.panel.readings(promised), own=1)

    def validate(self, script: Script) -> Waves:
        """What the checker expects once the vote is over, less what is still in dispute."""
        while True:
            wanted = self.wanted(script)
            readings = self.panel.readings(wanted)
            voters = sum(map(len, readings))
            passing = sum(len(each) for each in readings if each.passes(wanted))
            rival = max((len(each) for each in readings if not each.passes(wanted)), default=0)
            self._desk.note("validation", f"{passing} of {voters} drafts agree with the checker")
            if passing + 1 - rival >= _CLEAR_LEAD:
                break
            try:
                lost = outvoted(wanted, readings) if 4 * passing <= voters else None
                if not (lost and self._amend(script, *lost, voters)) and not self._draw():
                    break
            except OverBudget as error:
                self.notes = [f"The vote was cut short. {error}"]
                break
        self.agreed = next((each.drafts[0] for each in readings if each.passes(wanted)), None)
        return undisputed(wanted, readings, own=1)

    def _amend(self, script: Script, against: int, seen: Waves, voters: int) -> bool:
        """Correct the checker, or start it again. A model that stood by its code is asked again only by more drafts."""
        tries = self._desk.tries
        if voters < 2 * self._stood_by:
            return False
        if self._corrections < tries.corrections and not self._stood_by:
            self._corrections += 1
            if self._checker.correct(against, voters, tabled(earliest(script, seen), "yours", "theirs")):
                return True
            self._stood_by = voters
            return False
        if self._restarts == tries.restarts:
            return False
        self._desk.note("reboot", "the checker: the drafts still outvote it")
        self._restarts, self._corrections, self._stood_by = self._restarts + 1, 0, 0
        self._checker.start()
        return True

    def _draw(self) -> bool:
        numbers = range(self._drawn + 1, min(self._drawn + BATCH, self._desk.tries.drafts) + 1)
        self._drawn += len(numbers)
        for name, draft in self._desk.drafts(numbers, self.panel.interface.top):
            self.panel.add(name, draft)
        return bool(numbers)
