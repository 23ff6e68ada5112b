"""Putting recorded waves in the order in which a race between a clock edge and an input was resolved.

A testbench that sets an input with `=` at a clock edge races the design, and the design may see the new value.
"""

from collections.abc import Callable, Mapping, Sequence

from msgspec import structs

from .waves import Waves

EdgeSamples = Mapping[int, Sequence[str]]
"""By time, the value of each input at some moment inside that time's events."""


def in_true_order(seen: Waves, orders: Sequence[EdgeSamples], replay: Callable[[Waves], Waves | None]) -> Waves:
    """Recorded waves, with a step added before each edge that new inputs reached first.

    Of the `orders` in which a simulator may have run the race, that is taken whose replay is most like the recording.
    Of equals it is the last, and the order in which the edge always wins only if it is better than all.
    """
    tried: list[tuple[int, Waves]] = []
    orderings = (_with_early_steps(seen, samples) for samples in orders if samples)
    raced = [(waves, own) for waves, own in orderings if len(waves) > len(seen)]
    for waves, own in (*reversed(raced), _with_early_steps(seen, {})) if raced else ():
        if (again := replay(waves)) is None:
            return seen
        outputs = {name: list(again.outputs.get(name, column)) for name, column in waves.outputs.items()}
        misses = sum(outputs[name][step] != column[step] for name, column in waves.outputs.items() for step in own)
        for name, column in outputs.items():
            for step in own:
                column[step] = waves.outputs[name][step]
        tried.append((misses, structs.replace(waves, outputs=outputs)))
        if not misses:
            break
    return min(tried, key=lambda attempt: attempt[0], default=(0, seen))[1]


def _with_early_steps(seen: Waves, samples: EdgeSamples) -> tuple[Waves, list[int]]:
    """The waves with the added steps, in which nothing is expected, and where their own steps now are."""
    columns = list(seen.inputs.items())
    rows: list[tuple[int, bool, Sequence[str]]] = []
    for step, time in enumerate(seen.times):
        if step and (sample := samples.get(time)):
            before = [column[step - 1] for _, column in columns]
            early = [
                old if name in seen.clocks else new for (name, _), old, new in zip(columns, before, sample, strict=True)
            ]
            if early != before:
                rows.append((step, False, early))
        rows.append((step, True, [column[step] for _, column in columns]))

    def stretched(group: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        return {
            name: [column[step] if is_own else "x" * len(column[0]) for step, is_own, _ in rows]
            for name, column in group.items()
        }

    inputs = {name: [values[index] for _, _, values in rows] for index, (name, _) in enumerate(columns)}
    times = [seen.times[step] for step, _, _ in rows]
    waves = Waves(inputs, seen.clocks, stretched(seen.expected), stretched(seen.outputs), times)
    return waves, [index for index, (_, is_own, _) in enumerate(rows) if is_own]
