"""An attempt's reward, which is recorded for training: its gains in checks, coverage and objectives, and its cost."""

from ..gate import Evidence
from ..pack import Pack
from ..trace import Attempt, Reward


def reward(pack: Pack, attempt: Attempt, before: Evidence) -> Reward:
    now, quality = attempt.evidence, 0.0
    for objective in pack.acceptance.objectives:
        old, new = before.metric(objective.metric), now.metric(objective.metric)
        if old and new is not None:
            quality += (new - old if objective.maximize else old - new) / abs(old)
    coverage = _line_coverage(now) - _line_coverage(before)
    return Reward(now.passes - before.passes, coverage, round(quality, 6), -attempt.usage.total, -attempt.seconds)


def _line_coverage(evidence: Evidence) -> float:
    return max((check.metrics.get("line", 0) for check in evidence.checks), default=0)
