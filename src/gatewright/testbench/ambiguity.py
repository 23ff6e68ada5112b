"""Questions about an ambiguous specification, each with the shortest input on which two drafts differ."""

from collections.abc import Sequence

from ..sim import Waves, matches, show
from ..testing.mismatches import table
from .consensus import Cluster, Draft, distinguishing_input
from .golden import after_reset
from .plan import CYCLE, StimulusPlan
from .report import Ambiguity

_MOST_QUESTIONS = 3
_MOST_ROWS = 24
_SECONDS = 5


def ambiguities(
    plan: StimulusPlan, wanted: Waves, checked: Waves, clusters: Sequence[Cluster], agreed: Draft | None
) -> tuple[Ambiguity, ...]:
    """For the largest clusters that differ from `wanted` in places that `checked` has given up."""
    found: dict[str, Ambiguity] = {}
    rivals = [cluster for cluster in clusters if not cluster.passes(wanted)]
    if tolerated := [rival for rival in rivals if rival.passes(checked)]:
        rivals = tolerated
    elif wanted == checked:
        return ()
    for cluster in rivals[:_MOST_QUESTIONS]:
        seen = distinguishing_input(plan.interface, agreed, cluster.drafts[0], _SECONDS) if agreed else None
        seen = seen or earliest(plan, cluster.against(wanted))
        step, port = next(seen.mismatches())
        first, second = show(seen.expected[port][step]), show(seen.outputs[port][step])
        count = f"{len(cluster)} drafts give" if len(cluster) > 1 else "1 draft gives"
        question = f"After these inputs, is `{port}` {first} (A), or {second} (B) as {count}?"
        names = tuple(draft.name for draft in cluster.drafts)
        shown = tabled(seen, "A", "B")
        found.setdefault(shown, Ambiguity(question, shown, port, step + 1, names))
    return tuple(found.values())


def earliest(plan: StimulusPlan, seen: Waves) -> Waves:
    """From the start of a scenario to a mismatch, where that is shortest. There must be one."""
    interface, firsts = plan.interface, dict[int, int]()
    for start, part in zip(plan.starts, plan.scenarios, strict=True):
        # Until its reset has acted, a scenario shows what the one before it left.
        window = after_reset(seen.window(start, start + part.steps + CYCLE), interface)
        if first := next(window.mismatches(), None):
            firsts[start] = first[0]
            if interface.clocks and not interface.resets:  # it then depends on all that came before it
                return seen.window(0, start + first[0] + 1)
    start = min(firsts, key=firsts.__getitem__)
    return after_reset(seen.window(start, start + firsts[start] + 1), interface)


def tabled(seen: Waves, expected: str, actual: str) -> str:
    """The last steps of waves that end in a mismatch, with these labels on the two values of each output that differs.

    Steps that only repeat the cycle before are left out.
    """
    last = len(seen) - 1
    ports = [name for name, column in seen.outputs.items() if not matches(column[last], seen.expected[name][last])][:3]
    sides = ((expected, seen.expected), (actual, seen.outputs))
    outputs = {f"{name} ({label})": side[name] for name in ports for label, side in sides}
    columns = [*seen.inputs.values(), *outputs.values()]
    period = CYCLE if seen.clocks else 1
    steps = [
        step
        for step in range(len(seen))
        if step < period or step > last - period or any(column[step] != column[step - period] for column in columns)
    ]
    shown = Waves(seen.inputs, outputs=outputs)  # so that clocks are columns like the others
    rows = [(step, step) for step in steps[-(_MOST_ROWS if seen.clocks else 3) :]]
    return table(shown, rows, list(outputs), last, "step")
