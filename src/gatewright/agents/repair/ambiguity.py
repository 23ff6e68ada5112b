"""Whether the tests settle a repair: another that passes them too, and an input that tells the two apart."""

from collections.abc import Sequence

from msgspec import structs

from ...formal import compare
from ...gate import Verdict
from ...hdl import Design, interface
from ...hdl.edits import Kind
from ...sim import Waves, show
from ...testing.mismatches import cycles, table
from .oracle import Draft, Oracle

_MARGIN = 2.5
"""A repair that costs this much more than the chosen one is too far-fetched to mention."""
_MOST_RIVALS = 4
_SECONDS = 2


def doubts(oracle: Oracle, chosen: Draft, passing: Sequence[Draft]) -> tuple[str, ...]:
    """What whoever takes the repair should know."""
    notes = []
    if any(edit.kind == Kind.LOGIC for edit, _ in chosen.trail):
        notes.append(
            "No small edit passes, so the logic was derived again from the tests' expected values. Check those."
        )
    others = {
        each.design: each for each in passing if each.design != chosen.design and each.cost <= chosen.cost + _MARGIN
    }
    sealed = oracle.seal(chosen.design)
    for rival in sorted(others.values(), key=lambda each: each.cost)[:_MOST_RIVALS] if oracle.is_whole else ():
        other = oracle.seal(rival.design)
        if oracle.left < -_SECONDS or not isinstance(sealed, Design) or not isinstance(other, Design):
            continue
        found = compare(sealed, other, seconds=_SECONDS).counterexample
        if found and oracle.evaluate(rival.design).verdict == Verdict.PASS:
            notes.append(_difference(rival, found, sealed))
            break
    return tuple(notes)


def _difference(rival: Draft, waves: Waves, chosen: Design) -> str:
    step, port = next(waves.mismatches())
    sampled = [each for each in cycles(waves, interface(chosen)) if each < step]
    rows = [*enumerate([*sampled, step])][-6 if waves.clocks else -1 :]
    both = structs.replace(waves, outputs={"chosen": waves.expected[port], "other": waves.outputs[port]}, expected={})
    changes = "".join(f"\n  {line}" for line in rival.lines)
    return (
        f"The visible tests do not settle the repair. This one passes them too:{changes}\n"
        f"With these inputs `{port}` is {show(waves.expected[port][step])} under the chosen repair, and "
        f"{show(waves.outputs[port][step])} under the other:\n"
        + table(both, rows, ["chosen", "other"], step, "cycle" if waves.clocks else "sample")
    )
