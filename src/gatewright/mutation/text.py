"""Describes mutants for people: a one-line diff, and the input that exposes it."""

from collections.abc import Sequence

from ..hdl import Interface
from ..sim import Waves
from ..testing.findings import Mark
from ..testing.mismatches import cycles, table
from .results import Counts, Fate, Mutant

_MOST_ROWS = 6


def summary(counts: Counts) -> str:
    if counts.score is None:
        return f"All {counts.total} mutants are equivalent." if counts.total else "There are no mutants."
    others = {"survived": counts.survived, "undecided": counts.unknown, "proved equivalent": counts.equivalent}
    rest = ", ".join(f"{number} {word}" for word, number in others.items() if number)
    # Rounded down, so that 100% means every one.
    share = f"{counts.killed} of {counts.total - counts.equivalent} mutants killed ({int(10 * counts.score) / 10:g}%)"
    return f"{share}; {rest}." if rest else f"{share}."


def _diff(mutant: Mutant) -> str:
    return f"{mutant.before}  ->  {mutant.after or '(nothing)'}"


def name(mutant: Mutant) -> str:
    return f"{mutant.path}:{mutant.line}: {_diff(mutant)}" if mutant.line else mutant.path


def marks(found: Sequence[Mutant]) -> tuple[Mark, ...]:
    alive = (mutant for mutant in found if mutant.line and mutant.fate in (Fate.SURVIVED, Fate.UNKNOWN))
    return tuple(Mark(mutant.path, mutant.line, f"Mutant not killed: {_diff(mutant)}") for mutant in alive)


def missed(found: Sequence[Mutant], interface: Interface | None, most: int, exposed: int) -> str:
    """The mutants that a better test could kill: `most` of them, the first few with their inputs."""
    alive = [mutant for fate in (Fate.SURVIVED, Fate.UNKNOWN) for mutant in found if mutant.fate == fate]
    # One from each line comes first, since its neighbours mostly survive for the same reason.
    firsts = {(mutant.path, mutant.line): mutant for mutant in reversed(alive)}
    alive.sort(key=lambda mutant: firsts[mutant.path, mutant.line] is not mutant)
    lines = []
    for place, mutant in enumerate(alive[:most]):
        lines.append(f"{name(mutant)}  (undecided)" if mutant.fate == Fate.UNKNOWN else name(mutant))
        if mutant.exposure and place < exposed:
            lines += [f"    {line}" for line in exposure(mutant.exposure, interface).splitlines()]
    if len(alive) > most:
        lines.append(f"... and {len(alive) - most} more.")
    return "\n".join(lines)


def exposure(waves: Waves, interface: Interface | None) -> str:
    step, port = next(waves.mismatches())
    rows = list(enumerate([*(cycle for cycle in cycles(waves, interface) if cycle < step), step]))
    return table(waves, rows[-_MOST_ROWS:], [port], step, "cycle" if waves.clocks else "sample")
