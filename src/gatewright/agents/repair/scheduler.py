"""What the searches of one draft need of the best-first search that they add their work to."""

from collections.abc import Callable, Sequence
from typing import Protocol

from ...gate import Evidence
from .localise import Localiser
from .oracle import Draft, Oracle
from .rank import Outcome


class Scheduler(Protocol):
    oracle: Oracle
    localiser: Localiser
    passing: list[Draft]

    def schedule(self, priority: float, work: Callable[[], object]) -> None: ...

    def judge(self, draft: Draft, priority: float, evidence: Evidence | None = None) -> None: ...

    def offer(self, draft: Draft, outcomes: Sequence[Outcome], priority: float) -> None: ...
