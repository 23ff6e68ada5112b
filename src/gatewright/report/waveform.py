"""A waveform's geometry. The template draws it as SVG."""

import itertools
from collections.abc import Sequence

from msgspec import Struct

from ..sim import Column, Waves, matches, show

_MAX_INPUTS, _MAX_OUTPUTS = 12, 8


class Signal(Struct, frozen=True):
    name: str
    is_expected: bool
    runs: Sequence[tuple[int, int, str, str]]
    """First step, length, value, and `high`, `low`, `bus` or `unknown`."""
    wrong: Sequence[int] = ()


class Waveform(Struct, frozen=True):
    steps: int
    signals: Sequence[Signal]
    first: int | None
    """The step of the first mismatch."""


def waveform(waves: Waves, expected: str = "expected") -> Waveform:
    """Clocks, inputs, and then outputs with their expected values, the wrong ones first. `expected` is their label."""
    faulty = [name for _, name in waves.mismatches()]
    inputs = sorted(waves.inputs, key=lambda name: (name not in waves.clocks, len(set(waves.inputs[name])) == 1))
    signals = [Signal(name, False, _runs(waves.inputs[name])) for name in inputs[:_MAX_INPUTS]]
    for name in list(dict.fromkeys([*faulty, *waves.outputs]))[:_MAX_OUTPUTS]:
        pairs = zip(waves.outputs[name], waves.expected.get(name, ()), strict=False)
        wrong = [step for step, (got, want) in enumerate(pairs) if not matches(got, want)]
        signals.append(Signal(name, False, _runs(waves.outputs[name]), wrong))
        if wrong:
            signals.append(Signal(expected, True, _runs(waves.expected[name])))
    return Waveform(len(waves), signals, next((step for step, _ in waves.mismatches()), None))


def _runs(column: Column) -> list[tuple[int, int, str, str]]:
    runs, start = [], 0
    for bits, steps in itertools.groupby(column):
        length = len(list(steps))
        runs.append(
            (start, length, show(bits), {"1": "high", "0": "low"}.get(bits, "unknown" if bits.strip("01") else "bus"))
        )
        start += length
    return runs
