"""A run's state: its best attempt, Pareto front and disclosed tests. Resuming rebuilds it from the attempts."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..gate import Evidence, Verdict
from ..pack import Objective, Pack
from ..sim import Waves
from ..trace import Attempt, Decision, Status

_PATIENCE = 3


class RunState:
    def __init__(self, pack: Pack) -> None:
        self._pack, self._objectives = pack, pack.acceptance.objectives
        self.expensive_checks = [check for check in pack.evaluator.checks if check.runs is not None]
        """The checks that have a budget of `runs`, such as place and route."""
        self.pareto_front: list[Attempt] = []
        """The accepted attempts that no other beats."""
        self.waiting: list[Attempt] = []
        """The attempts that passed the cheap checks, and wait for the expensive ones."""
        self.disclosed: list[Waves | str] = []
        self.held_to: int | None = None
        """The attempt to which later ones must stay equivalent."""
        self.iterations = 0
        self.runs: Counter[str] = Counter()
        self.seen: dict[str, int] = {}
        """The first attempt with each content."""
        self.by_branch: dict[int, list[Attempt]] = defaultdict(list)
        self.ending: tuple[Status, str] | None = None
        self._closest_to_passing: Attempt | None = None
        self._attempts_without_gain: Counter[int] = Counter()

    def add(self, attempt: Attempt) -> None:
        is_repeat = self.seen.setdefault(attempt.content, attempt.number) != attempt.number
        best_score = self.best.evidence.score if self._closest_to_passing else 0.0
        ran = {check.name for check in attempt.evidence.checks if not check.skipped}
        self.runs.update(check.name for check in self.expensive_checks if check.name in ran)
        if not attempt.agent:
            self.waiting = [other for other in self.waiting if other.content != attempt.content]
        if attempt.disclosed is not None:
            self.disclosed.append(attempt.disclosed)
        if attempt.decision == Decision.ACCEPTED:
            self.pareto_front = [other for other in self.pareto_front if self.improves(other.evidence, [attempt])] + [
                attempt
            ]
        elif attempt.decision == Decision.WAITING:
            self.waiting.append(attempt)
        # The later of two equals wins, so that work on files that do not compile yet adds up.
        if self._closest_to_passing is None or (
            attempt.evidence.checks and _progress(attempt) >= _progress(self._closest_to_passing)
        ):
            self._closest_to_passing = attempt
        clean = attempt.evidence.checks and all(
            check.verdict == Verdict.PASS or (check.skipped and attempt.decision == Decision.WAITING)
            for check in attempt.evidence.checks
        )
        if self._pack.acceptance.preserve and self.held_to is None and clean and not _refuted(attempt):
            self.held_to = attempt.number
        if attempt.agent:
            self.iterations += 1
            self.by_branch[attempt.branch].append(attempt)
            gained = self.best is attempt and (
                attempt.decision != Decision.REJECTED
                or attempt.evidence.score > best_score
                or attempt.disclosed is not None
            )
            without_gain = self._attempts_without_gain[attempt.branch] % _PATIENCE
            self._attempts_without_gain[attempt.branch] = _PATIENCE if is_repeat else 0 if gained else without_gain + 1
        self.ending = self.ending or self._ending(attempt)

    def _ending(self, attempt: Attempt) -> tuple[Status, str] | None:
        if attempt.decision == Decision.ACCEPTED and not self._objectives:
            return Status.ACCEPTED, ""
        if attempt.decision == Decision.UNCONFIRMED:
            return Status.UNCONFIRMED, attempt.reason
        if attempt.decision == Decision.CONFLICT:
            return Status.CONFLICT, attempt.summary
        if attempt.hidden and not self.pareto_front and attempt.disclosed is None:
            if attempt.hidden.verdict == Verdict.FAIL:
                return Status.REJECTED, "The design passes the visible checks, but fails a hidden one."
            if attempt.hidden.verdict == Verdict.UNKNOWN:
                return Status.UNCONFIRMED, "The design passes the visible checks, but a hidden one is undecided."
        return None

    def is_stalled(self, branch: int) -> bool:
        return self._attempts_without_gain[branch] >= _PATIENCE

    @property
    def best(self) -> Attempt:
        """What the next attempt starts from."""
        assert self._closest_to_passing
        if promising := [attempt for attempt in self.waiting if self.improves(attempt.evidence)]:
            return min([*self.pareto_front[-1:], *promising], key=self._rank)
        return self.pareto_front[-1] if self.pareto_front else self._closest_to_passing

    def improves(self, evidence: Evidence, others: Sequence[Attempt] | None = None) -> bool:
        """Whether it beats every accepted attempt in some objective. One that is not measured yet may."""
        return all(
            any(
                _loss(evidence, objective, -math.inf) < _loss(other.evidence, objective, math.inf)
                for objective in self._objectives
            )
            for other in (self.pareto_front if others is None else others)
        )

    def _rank(self, attempt: Attempt) -> tuple[float, ...]:
        """Lower is better: by the proxies, then by the objectives that cheap checks measure, then the later."""
        proxies = [
            Objective(check.proxy.lstrip("-"), check.proxy.startswith("-"))
            for check in self.expensive_checks
            if check.proxy
        ]
        expensive = {check.name for check in self.expensive_checks}
        cheap = [objective for objective in self._objectives if objective.metric.partition(".")[0] not in expensive]
        return (*(_loss(attempt.evidence, objective, math.inf) for objective in (*proxies, *cheap)), -attempt.number)

    def next_for_expensive_checks(self, progress: float) -> Attempt | None:
        """The waiting attempt that the expensive checks should see now, with this share of the budget spent.

        Without objectives that is at once. With them the runs are spread over the budget, the last at its end.
        """
        promising = [attempt for attempt in self.waiting if self.improves(attempt.evidence)]
        if not promising or self.runs_left <= 0:
            return None
        chosen = min(promising, key=self._rank)
        if not self._objectives or progress >= 1:
            return chosen
        used = max(self.runs.values(), default=0)
        unmeasured = any(chosen.evidence.metric(objective.metric) is None for objective in self._objectives)
        if chosen.number == 0 and unmeasured and self.runs_left > 1:
            return chosen  # without a baseline, "better" would be a guess
        leads = all(self._rank(chosen)[:-1] <= self._rank(attempt)[:-1] for attempt in self.pareto_front)
        return chosen if leads and used + 1 <= progress * (used + self.runs_left) else None

    @property
    def runs_left(self) -> int:
        return min(((check.runs or 0) - self.runs[check.name] for check in self.expensive_checks), default=1)


def _loss(evidence: Evidence, objective: Objective, unknown: float) -> float:
    value = evidence.metric(objective.metric)
    return unknown if value is None else -value if objective.maximize else value


def _refuted(attempt: Attempt) -> bool:
    return attempt.hidden is not None and attempt.hidden.verdict != Verdict.PASS


def _progress(attempt: Attempt) -> tuple[int, float]:
    """An attempt that led to a disclosure passes every check but the new one."""
    return attempt.disclosures + (attempt.disclosed is not None), attempt.evidence.score
