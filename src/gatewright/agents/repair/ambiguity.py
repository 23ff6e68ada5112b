"""Detects an ambiguous repair: another that passes the tests too, and a counter-example that tells them apart."""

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
_MOST_ALTERNATIVES = 4
_SECONDS = 2


def ambiguity_notes(oracle: Oracle, chosen: Draft, passing: Sequence[Draft]) -> tuple[str, ...]:
    """Warnings for the user about how far the tests justify the chosen repair."""
    notes = []
    if any(edit.kind == Kind.LOGIC for edit, _ in chosen.trail):
        notes.append(
            "No small edit passes, so the logic was derived again from the tests' expected values. Check those."
        )
    others = {
        draft.design: draft
        for draft in passing
        if draft.design != chosen.design and draft.cost <= chosen.cost + _MARGIN
    }
    sealed = oracle.seal(chosen.design)
    for alternative in (
        sorted(others.values(), key=lambda draft: draft.cost)[:_MOST_ALTERNATIVES] if oracle.can_simulate else ()
    ):
        other = oracle.seal(alternative.design)
        if oracle.left < -_SECONDS or not isinstance(sealed, Design) or not isinstance(other, Design):
            continue
        found = compare(sealed, other, seconds=_SECONDS).counterexample
        if found and oracle.evaluate(alternative.design).verdict == Verdict.PASS:
            notes.append(_difference(alternative, found, sealed))
            break
    return tuple(notes)


def _difference(alternative: Draft, waves: Waves, chosen: Design) -> str:
    step, port = next(waves.mismatches())
    sampled = [sample for sample in cycles(waves, interface(chosen)) if sample < step]
    rows = [*enumerate([*sampled, step])][-6 if waves.clocks else -1 :]
    both = structs.replace(waves, outputs={"chosen": waves.expected[port], "other": waves.outputs[port]}, expected={})
    changes = "".join(f"\n  {line}" for line in alternative.lines)
    return (
        f"The visible tests do not settle the repair. This one passes them too:{changes}\n"
        f"With these inputs `{port}` is {show(waves.expected[port][step])} under the chosen repair, and "
        f"{show(waves.outputs[port][step])} under the other:\n"
        + table(both, rows, ["chosen", "other"], step, "cycle" if waves.clocks else "sample")
    )
