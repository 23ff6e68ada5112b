"""Races between a design's inputs: the order in which a testbench's were resolved, and finding those in our own.

A testbench that sets an input with `=` at a clock edge races the design, and the design may see the new value. Inputs
that change in one step race each other at a latch or an asynchronous load.
"""

from collections.abc import Callable, Mapping, Sequence

from msgspec import structs

from .waves import Waves

EdgeSamples = Mapping[int, Sequence[str]]
"""By time, the value of each input at some moment inside that time's events."""

_MAX_STAGGERED_STEPS = 50_000


def is_stimulus_race(waves: Waves, step: int, compare: Callable[[Waves], Waves | None]) -> bool:
    """Whether a mismatch at a step is gone once inputs change one after another, in one order and in the reverse.

    `compare` simulates both designs, for the outputs of one as `expected` and those of the other as `outputs`.
    """
    for reverse in (False, True):
        apart = _staggered(waves.window(0, step + 1), reverse)
        seen = compare(apart) if waves.inputs else None
        if seen is None or any(seen.window(len(apart) - 1, len(apart)).mismatches()):
            return False
    return True


def _staggered(waves: Waves, reverse: bool) -> Waves:
    """The inputs, with a step for each bit that changes. In long or wide waves, for each port. Clocks go first."""
    names = sorted(waves.inputs, reverse=reverse)
    names.sort(key=lambda name: name not in waves.clocks)
    now = {name: waves.inputs[name][0] for name in names}
    by_bit = len(waves) * sum(map(len, now.values())) <= _MAX_STAGGERED_STEPS
    rows = [dict(now)]
    for step in range(1, len(waves)):
        for name in names:
            old, new = now[name], waves.inputs[name][step]
            cuts = range(1, len(new) + 1) if by_bit else [len(new)]
            for cut in cuts:
                value = old[:-cut] + new[-cut:] if reverse else new[:cut] + old[cut:]
                if value != now[name]:
                    now[name] = value
                    rows.append(dict(now))
        rows.append(dict(now))
    return Waves({name: [row[name] for row in rows] for name in waves.inputs}, waves.clocks)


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


def first_difference(seen: Waves, again: Waves) -> tuple[int, str] | None:
    """The first step and port at which a replay gives a 0 or a 1, and the recording has the other."""
    ports = [name for name in seen.outputs if name in again.outputs and seen.outputs[name] != again.outputs[name]]
    for step in range(len(seen) if ports else 0):
        for name in ports:
            bits = zip(seen.outputs[name][step], again.outputs[name][step], strict=False)
            if any({first, second} == {"0", "1"} for first, second in bits):
                return step, name
    return None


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
