"""Four-state values on a design's ports, step by step."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

Column = Sequence[str]
"""A value for each step: bits of `01xz`, the most significant first."""


class Waves(Struct, frozen=True):
    """In a step, the clocks take their values first, then the other inputs, and then the outputs are sampled.

    So an edge captures the inputs of the step before, and a plain clock cycle is two steps. Clocks are among `inputs`.
    """

    inputs: Mapping[str, Column]
    clocks: tuple[str, ...] = ()
    expected: Mapping[str, Column] = {}
    """What outputs should be, where that is known. An `x` bit is "don't care"."""
    outputs: Mapping[str, Column] = {}
    """What outputs were, once simulated."""
    times: Sequence[int] = []
    """Picoseconds, if a testbench made the steps."""
    parameters: tuple[tuple[str, str], ...] | None = None
    """The parameter set that they are for, where a harness has others."""

    def __len__(self) -> int:
        return max(
            (len(column) for group in (self.inputs, self.expected, self.outputs) for column in group.values()),
            default=0,
        )

    def mismatches(self) -> Iterator[tuple[int, str]]:
        """The step and port of each output that is not as expected, earliest first."""
        ports = [name for name in self.expected if name in self.outputs and self.expected[name] != self.outputs[name]]
        for step in range(min((len(self.outputs[name]) for name in ports), default=0)):
            for name in ports:
                if not matches(self.outputs[name][step], self.expected[name][step]):
                    yield step, name

    def wrong_steps(self) -> int:
        """The steps that have a mismatch, a bit each."""
        return sum(1 << step for step in {step for step, _ in self.mismatches()})

    def window(self, start: int, stop: int) -> "Waves":
        def cut(group: Mapping[str, Column]) -> dict[str, Column]:
            return {name: column[start:stop] for name, column in group.items()}

        return Waves(cut(self.inputs), self.clocks, cut(self.expected), cut(self.outputs), self.times[start:stop])


def matches(actual: str, expected: str) -> bool:
    if actual == expected:
        return True
    return len(actual) == len(expected) and all(want in ("x", got) for got, want in zip(actual, expected, strict=True))


def show(bits: str) -> str:
    """A value as a person would write it."""
    if len(set(bits)) == 1 and bits[0] in "xz":
        return bits[0]
    if not bits.strip("01"):
        return str(int(bits, 2)) if len(bits) <= 4 else f"{int(bits, 2):#x}"
    return f"'b{bits}"


def vcd(waves: Waves) -> str:
    """The waves as a value change dump. An expected value is named `port_expected`."""
    columns = {
        **waves.inputs,
        **waves.outputs,
        **{f"{name}_expected": column for name, column in waves.expected.items()},
    }
    lines = ["$timescale 1ps $end", "$scope module design $end"]
    for index, (name, column) in enumerate(columns.items()):
        lines.append(f"$var wire {len(column[0])} s{index} {re.sub(r'[^!-~]', '_', name)} $end")
    lines += ["$upscope $end", "$enddefinitions $end"]
    time = 0
    for step in range(len(waves)):
        time = waves.times[step] if waves.times else step * 5000
        lines.append(f"#{time}")
        for index, column in enumerate(columns.values()):
            if step < len(column) and (step == 0 or column[step] != column[step - 1]):
                lines.append(f"b{column[step]} s{index}")
    return "\n".join([*lines, f"#{time + 5000}", ""])
