"""Tracks a campaign's spending against its budget, in a file shared across threads, processes and machines."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from ..models import Entry, Journal, Usage
from ..tools import locked, write_atomic
from .records import CampaignBudget


class Paused(Exception):
    """The campaign's budget is spent. A run that this stops can go on later."""


class Halted(Exception):
    """The model cannot be used, so no other sample would fare better. Unlike a ToolError, this passes through a run."""


class Ledger(Struct, frozen=True):
    out: Path
    budget: CampaignBudget
    began: float

    def note(self, run: str, total: Usage) -> None:
        """Set all that a run has spent, so that one that is resumed is not counted twice."""
        with locked(self.out / ".spent.lock"):
            write_atomic(self.out / "spent.json", msgspec.json.encode(self._runs() | {run: total}))

    def total(self) -> Usage:
        return sum(self._runs().values(), Usage())

    def exhausted(self) -> str:
        """Which budget is spent, if any."""
        budget = self.budget
        spent = Usage() if budget.tokens is None and budget.cost is None else self.total()
        if budget.cost is not None and spent.unpriced:
            return "The model's price is not known, so a budget of cost cannot be kept. Give one of tokens."
        uses = {
            "tokens": (spent.charged, budget.tokens),
            "cost": (spent.cost, budget.cost),
            "time": (time.time() - self.began, budget.seconds),
        }
        over = (name for name, (used, limit) in uses.items() if limit is not None and used >= limit)
        return next((f"The campaign's budget of {name} is spent." for name in over), "")

    def seconds_left(self) -> float:
        return math.inf if self.budget.seconds is None else self.began + self.budget.seconds - time.time()

    def check(self) -> None:
        if reason := self.exhausted():
            raise Paused(reason)

    def _runs(self) -> dict[str, Usage]:
        path = self.out / "spent.json"
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Usage]) if path.exists() else {}


class Metered:
    """A journal that tells the ledger of each reply. One that ends the budget is kept, and used at the next start."""

    def __init__(self, journal: Journal, ledger: Ledger, name: str) -> None:
        self._journal, self._ledger, self._name = journal, ledger, name

    def append(self, entry: Entry) -> None:
        self._journal.append(entry)
        self._ledger.note(self._name, sum((entry.usage for entry in self.entries()), Usage()))
        self._ledger.check()

    def entries(self) -> Sequence[Entry]:
        return self._journal.entries()
