"""What an agent is told about its last attempt, and about the files that it starts from next."""

from ..gate import Evidence
from ..pack import Pack
from ..trace import Attempt, Decision


def attempt_name(number: int) -> str:
    return f"attempt {number}" if number else "the starting files"


def set_aside(last: Attempt, start: Attempt) -> str:
    """What became of an attempt that the next one does not start from."""
    verdict = "waits for a slow check" if last.decision == Decision.WAITING else f"was {last.decision}"
    lines = [f"Your last attempt {verdict}. {last.reason}".strip(), last.evidence.feedback]
    return "\n".join(filter(None, [*lines, f"The files are back to {attempt_name(start.number)}, the best so far."]))


def for_next_turn(pack: Pack, start: Attempt, evidence: Evidence, outcome: str) -> str:
    """After `outcome`, what is wrong with the files of `start`, or could be better."""
    lines = [outcome]
    if start.disclosed is not None:
        lines.append("A hidden check found a fault, and is now a visible test.")
    elif start.decision == Decision.REJECTED:
        lines.append(start.reason)
    if evidence.feedback not in outcome:
        lines.append(evidence.feedback)
    for objective in pack.acceptance.objectives if start.decision != Decision.REJECTED else ():
        now = f" It is {value:g} now." if (value := evidence.metric(objective.metric)) is not None else ""
        lines.append(
            f"Keep the checks passing, and {'raise' if objective.maximize else 'lower'} {objective.metric}.{now}"
        )
    return "\n".join(filter(None, lines))
