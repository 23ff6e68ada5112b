"""Where plausible readings disagree: the shortest input that separates them, as a question about the specification."""

from collections.abc import Sequence

from ..sim import Waves, matches, show
from ..testing.mismatches import table
from .behaviour import after_reset
from .report import Ambiguity
from .script import CYCLE, Script
from .vote import Draft, Reading, separating

_MOST_QUESTIONS = 3
_MOST_ROWS = 24
_SECONDS = 5


def ambiguities(
    script: Script, wanted: Waves, checked: Waves, readings: Sequence[Reading], agreed: Draft | None
) -> tuple[Ambiguity, ...]:
    """For the most common readings that differ from `wanted` in places that `checked` has given up."""
    found: dict[str, Ambiguity] = {}
    rivals = [each for each in readings if not each.passes(wanted)]
    rivals = [each for each in rivals if each.passes(checked)] or rivals * (wanted != checked)
    for reading in rivals[:_MOST_QUESTIONS]:
        seen = (agreed and separating(script.interface, agreed, reading.drafts[0], _SECONDS)) or earliest(
            script, reading.against(wanted)
        )
        step, port = next(seen.mismatches())
        first, second = show(seen.expected[port][step]), show(seen.outputs[port][step])
        count = f"{len(reading)} drafts give" if len(reading) > 1 else "1 draft gives"
        question = f"After these inputs, is `{port}` {first} (A), or {second} (B) as {count}?"
        names = tuple(draft.name for draft in reading.drafts)
        shown = tabled(seen, "A", "B")
        found.setdefault(shown, Ambiguity(question, shown, port, step + 1, names))
    return tuple(found.values())


def earliest(script: Script, seen: Waves) -> Waves:
    """From the start of a scenario to a mismatch, where that is shortest. There must be one."""
    face, firsts = script.interface, dict[int, int]()
    for start, each in zip(script.starts, script.scenarios, strict=True):
        # Until its reset has acted, a scenario shows what the one before it left.
        window = after_reset(seen.window(start, start + each.steps + CYCLE), face)
        if first := next(window.mismatches(), None):
            firsts[start] = first[0]
            if face.clocks and not face.resets:  # it then depends on all that came before it
                return seen.window(0, start + first[0] + 1)
    start = min(firsts, key=lambda each: firsts[each])
    return after_reset(seen.window(start, start + firsts[start] + 1), face)


def tabled(seen: Waves, expected: str, actual: str) -> str:
    """The last steps of waves that end in a mismatch, with these labels on the two values of each output that differs.

    Steps that only repeat the cycle before are left out.
    """
    last = len(seen) - 1
    ports = [name for name, each in seen.outputs.items() if not matches(each[last], seen.expected[name][last])][:3]
    sides = ((expected, seen.expected), (actual, seen.outputs))
    outputs = {f"{name} ({label})": side[name] for name in ports for label, side in sides}
    columns = [*seen.inputs.values(), *outputs.values()]
    period = CYCLE if seen.clocks else 1
    steps = [
        step
        for step in range(len(seen))
        if step < period or step > last - period or any(each[step] != each[step - period] for each in columns)
    ]
    shown = Waves(seen.inputs, outputs=outputs)  # so that clocks are columns like the others
    return table(
        shown, [(step, step) for step in steps[-(_MOST_ROWS if seen.clocks else 3) :]], list(outputs), last, "step"
    )
