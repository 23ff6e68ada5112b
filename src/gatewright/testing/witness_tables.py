"""Saying how a task of a proof ended: its worst property in full, with the cycles that lead to it."""

import re

from ..formal.sby.results import Outcome, PropertyVerdict, TaskVerdict
from ..sim import vcd
from .mismatches import cycles, table

_MAX_LISTED = 12
_X_AT_POWER_UP = (
    "`{name}` is X at power-up, and a condition that is X is not true. "
    "To leave out the time before a reset, guard the assertion, and assume the reset if none is applied."
)
_SHORT = {
    Outcome.REFUTED: "The assertion at {own} fails in cycle {own.cycle}.",
    Outcome.VACUOUS: "The assertion at {own} is vacuous: no input that the assumptions allow ever makes it apply.",
    Outcome.UNREACHABLE: "The cover at {own} is unreachable: no input that the assumptions allow ever makes it true.",
    Outcome.UNREACHED: "The cover at {own} is not reached in {own.depth} steps. {own.reason}",
    Outcome.UNKNOWN: "The property at {own} is undecided. {own.reason}",
}


def falling_short(task: TaskVerdict) -> list[PropertyVerdict]:
    """The worst first."""
    short = [own for own in task.properties if own.verdict in _SHORT]
    return sorted(short, key=lambda own: (list(Outcome).index(own.verdict), own.depth))


def explained(task: TaskVerdict) -> str:
    short = falling_short(task)
    lines = [task.feedback]
    for own in short[:_MAX_LISTED]:
        if own.loop is None:
            lines.append(_SHORT[own.verdict].format(own=own).rstrip())
        else:
            lines.append(f"The assertion at {own} fails: from cycle {own.loop} on, a run repeats for ever.")
        if own.verdict is Outcome.UNKNOWN and own.depth:
            lines[-1] += f" It has no witness in the first {own.depth} steps."
        if own is short[0] and own.waves:
            sampled = cycles(own.waves)[: own.cycle + 1] or [len(own.waves) - 1]
            lines.append(table(own.waves, list(enumerate(sampled))[-4:], own.shown, sampled[-1]))
            unknown = [name for name in own.shown if "x" in own.waves.outputs[name][sampled[-1]]]
            if unknown and own.cycle == 0:
                lines.append(_X_AT_POWER_UP.format(name=unknown[0]))
    more = [f"... and {len(short) - _MAX_LISTED} more."] if short[_MAX_LISTED:] else []
    return "\n".join([*lines, *more])


def waveforms(task: TaskVerdict) -> dict[int, tuple[str, str]]:
    """By the place of a property in the task, the name and the text of its VCD file."""
    prefix = re.sub(r"[^\w.-]", "_", task.name) + "_" if task.name else ""
    found = {}
    for place, own in enumerate(task.properties):
        if own.waves:
            kind = "cover" if own.verdict is Outcome.COVERED else "counterexample"
            found[place] = f"{prefix}{kind}_{place + 1}.vcd", vcd(own.waves)
    return found
