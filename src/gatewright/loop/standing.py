"""Where a run stands. It follows from the attempts alone, so a resumed run stands where it stopped."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..gate import Evidence, Verdict
from ..pack import Objective, Pack
from ..sim import Waves
from ..trace import Attempt, Decision, Status

_PATIENCE = 3


class Standing:
    def __init__(self, pack: Pack) -> None:
        self._pack, self._objectives = pack, pack.acceptance.objectives
        self.sparing = [check for check in pack.evaluator.checks if check.runs is not None]
        """The checks that have a budget of runs."""
        self.front: list[Attempt] = []
        """The accepted attempts that no other beats."""
        self.waiting: list[Attempt] = []
        self.disclosed: list[Waves | str] = []
        self.held_to: int | None = None
        self.iterations = 0
        self.runs: Counter[str] = Counter()
        self.seen: dict[str, int] = {}
        """The first attempt with each content."""
        self.by_branch: dict[int, list[Attempt]] = defaultdict(list)
        self.ending: tuple[Status, str] | None = None
        self._nearest: Attempt | None = None
        self._fruitless: Counter[int] = Counter()

    def add(self, attempt: Attempt) -> None:
        is_repeat = self.seen.setdefault(attempt.content, attempt.number) != attempt.number
        before = (self.best.number, self.best.evidence.score) if self._nearest else (0, 0.0)
        ran = {each.name for each in attempt.evidence.checks if not each.skipped}
        self.runs.update(check.name for check in self.sparing if check.name in ran)
        if not attempt.agent:
            self.waiting = [each for each in self.waiting if each.content != attempt.content]
        if attempt.disclosed is not None:
            self.disclosed.append(attempt.disclosed)
        if attempt.decision == Decision.ACCEPTED:
            self.front = [each for each in self.front if self.improves(each.evidence, [attempt])] + [attempt]
        elif attempt.decision == Decision.WAITING:
            self.waiting.append(attempt)
        # The later of two equals wins, so that work on files that do not compile yet adds up.
        if self._nearest is None or (attempt.evidence.checks and _nearness(attempt) >= _nearness(self._nearest)):
            self._nearest = attempt
        clean = attempt.evidence.checks and all(
            each.verdict == Verdict.PASS or (each.skipped and attempt.decision == Decision.WAITING)
            for each in attempt.evidence.checks
        )
        if self._pack.acceptance.preserve and self.held_to is None and clean and not _refuted(attempt):
            self.held_to = attempt.number
        if attempt.agent:
            self.iterations += 1
            self.by_branch[attempt.branch].append(attempt)
            gained = self.best is attempt and (
                attempt.decision != Decision.REJECTED
                or attempt.evidence.score > before[1]
                or attempt.disclosed is not None
            )
            fruitless = self._fruitless[attempt.branch] % _PATIENCE
            self._fruitless[attempt.branch] = _PATIENCE if is_repeat else 0 if gained else fruitless + 1
        self.ending = self.ending or self._ending(attempt)

    def _ending(self, attempt: Attempt) -> tuple[Status, str] | None:
        if attempt.decision == Decision.ACCEPTED and not self._objectives:
            return Status.ACCEPTED, ""
        if attempt.decision == Decision.CONFLICT:
            return Status.CONFLICT, attempt.summary
        if attempt.hidden and not self.front and attempt.disclosed is None:
            if attempt.hidden.verdict == Verdict.FAIL:
                return Status.REJECTED, "The design passes the visible checks, but fails a hidden one."
            if attempt.hidden.verdict == Verdict.UNKNOWN:
                return Status.UNCONFIRMED, "The design passes the visible checks, but a hidden one is undecided."
        return None

    def is_stalled(self, branch: int) -> bool:
        return self._fruitless[branch] >= _PATIENCE

    @property
    def best(self) -> Attempt:
        """What the next attempt starts from."""
        assert self._nearest
        if hopeful := [each for each in self.waiting if self.improves(each.evidence)]:
            return min([*self.front[-1:], *hopeful], key=self._rank)
        return self.front[-1] if self.front else self._nearest

    def improves(self, evidence: Evidence, rivals: Sequence[Attempt] | None = None) -> bool:
        """Whether it beats every accepted attempt in some objective. One that is not measured yet may."""
        return all(
            any(_loss(evidence, each, -math.inf) < _loss(rival.evidence, each, math.inf) for each in self._objectives)
            for rival in (self.front if rivals is None else rivals)
        )

    def _rank(self, attempt: Attempt) -> tuple[float, ...]:
        """Lower is better: by the proxies, then by the objectives that cheap checks measure, then the later."""
        proxies = [
            Objective(check.proxy.lstrip("-"), check.proxy.startswith("-")) for check in self.sparing if check.proxy
        ]
        dear = {check.name for check in self.sparing}
        cheap = [each for each in self._objectives if each.metric.partition(".")[0] not in dear]
        return (*(_loss(attempt.evidence, each, math.inf) for each in (*proxies, *cheap)), -attempt.number)

    def due(self, progress: float) -> Attempt | None:
        """The waiting attempt that the sparing checks should see now, with this share of the budget spent.

        Without objectives that is at once. With them the runs are spread over the budget, the last at its end.
        """
        hopeful = [each for each in self.waiting if self.improves(each.evidence)]
        if not hopeful or self.runs_left <= 0:
            return None
        chosen = min(hopeful, key=self._rank)
        if not self._objectives or progress >= 1:
            return chosen
        used = max(self.runs.values(), default=0)
        unmeasured = any(chosen.evidence.metric(each.metric) is None for each in self._objectives)
        if chosen.number == 0 and unmeasured and self.runs_left > 1:
            return chosen  # without a baseline, "better" would be a guess
        leads = all(self._rank(chosen)[:-1] <= self._rank(each)[:-1] for each in self.front)
        return chosen if leads and used + 1 <= progress * (used + self.runs_left) else None

    @property
    def runs_left(self) -> int:
        return min(((check.runs or 0) - self.runs[check.name] for check in self.sparing), default=1)


def _loss(evidence: Evidence, objective: Objective, unknown: float) -> float:
    value = evidence.metric(objective.metric)
    return unknown if value is None else -value if objective.maximize else value


def _refuted(attempt: Attempt) -> bool:
    return attempt.hidden is not None and attempt.hidden.verdict != Verdict.PASS


def _nearness(attempt: Attempt) -> tuple[int, float]:
    """An attempt that led to a disclosure passes every check but the new one."""
    return attempt.disclosures + (attempt.disclosed is not None), attempt.evidence.score
