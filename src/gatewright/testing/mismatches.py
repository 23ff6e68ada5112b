"""Saying what is wrong with a design's waves: the first mismatch, its pattern, and the lines behind it."""

import bisect
import re
from collections.abc import Collection, Mapping, Sequence

from msgspec import structs

from .. import hdl
from ..hdl import Design, Interface
from ..sim import Waves, matches, show
from .findings import Cause, Finding, Verdict, nearness, passed

_MOST_PORTS = 8
_FEW_COLUMNS = 5
_CYCLES = 4
_HUNG_CYCLES = 32
_MAX_CELL = 24
PICOSECONDS = {"fs": 0.001, "ps": 1, "ns": 1e3, "us": 1e6, "ms": 1e9, "s": 1e12}
_TIME = re.compile(r"(?i)(?:\btime\W{0,3}|\bt ?[=:]|\bat|@|^\[) *(\d+(?:\.\d+)?) ?([fpnum]s)?\b")


def compared(waves: Waves, design: Design, explain: bool = True) -> Finding:
    """The finding for simulated waves that have expected values."""
    samples = sum(any(value.strip("x") for value in row) for row in zip(*waves.expected.values(), strict=True))
    wrong = sorted({step for step, _ in waves.mismatches()})
    if not wrong:
        return passed(mismatches=0, samples=samples)
    return Finding(
        verdict=Verdict.FAIL,
        cause=Cause.WRONG_BEHAVIOUR,
        metrics={"mismatches": len(wrong), "samples": samples},
        feedback=f"{len(wrong)} of {samples} samples differ, {describe(waves, design)}" if explain else "",
        score=nearness(len(wrong), samples),
        waves=around(waves, wrong[0]),
        counterexample=structs.replace(waves.window(0, wrong[0] + 1), outputs={}),
    )


def with_first_mismatch(finding: Finding, waves: Waves, design: Design, lead: str = "") -> Finding:
    """A failure, shown by the first mismatch in the waves. There must be one."""
    step = next(waves.mismatches())[0]
    if not lead and {"mismatches", "samples"} <= finding.metrics.keys():
        lead = "{mismatches:.0f} of {samples:.0f} samples differ".format_map(finding.metrics)
    return structs.replace(
        finding,
        feedback=f"{lead or 'Outputs differ'}, {describe(waves, design)}",
        waves=around(waves, step),
        counterexample=structs.replace(waves.window(0, step + 1), outputs={}),
    )


def around(waves: Waves, step: int) -> Waves:
    """The steps near one, with their times."""
    timed = waves if waves.times else structs.replace(waves, times=range(0, 5000 * len(waves), 5000))
    window = timed.window(max(0, step - 16), step + 8)
    return structs.replace(window, times=list(window.times))


def cycles(waves: Waves, interface: Interface | None = None) -> list[int]:
    """The step at which each cycle is sampled: just before the first clock's active edge. With no clock, every step."""
    name = next((name for name in waves.clocks if name in waves.inputs), None)
    if name is None:
        return list(range(len(waves)))
    rising = next((clock.rising for clock in interface.clocks if clock.name == name), True) if interface else True
    clock, active = waves.inputs[name], "1" if rising else "0"
    return [
        step
        for step in range(len(clock))
        if clock[step] != active and "".join(clock[step + 1 : step + 2]) in (active, "")
    ]


def _last_change(column: Sequence[str], step: int) -> int:
    return next((earlier for earlier in range(step, 0, -1) if column[earlier] != column[earlier - 1]), 0)


def _latest(columns: Mapping[str, Sequence[str]], step: int, named: Collection[str] = ()) -> list[str]:
    """As many ports as a table has room for, in their order: the `named` ones, and those that changed last."""
    if len(columns) <= _MOST_PORTS:
        return list(columns)
    ranked = sorted(columns, key=lambda name: (name not in named, -_last_change(columns[name], step)))
    return [name for name in columns if name in ranked[:_MOST_PORTS]]


def table(
    waves: Waves,
    rows: Sequence[tuple[int, int]],
    outputs: Sequence[str],
    marked: int = -1,
    label: str = "cycle",
    *,
    brief: bool = False,
) -> str:
    """Inputs and outputs at each (cycle, step), with an arrow at the step `marked`.

    If it is to be `brief` and has many columns, those that never change are given once, below it.
    """
    inputs = [name for name in waves.inputs if name not in waves.clocks]
    inputs = _latest({name: waves.inputs[name] for name in inputs}, max((step for _, step in rows), default=0))
    if len({cycle for cycle, _ in rows}) < len(rows):  # a mismatch between edges needs the clock to be understood
        inputs = [*waves.clocks, *inputs]
    columns = [(name, waves.inputs[name]) for name in inputs if name in waves.inputs]
    for name in outputs:
        columns.append((name, waves.outputs[name]))
        if name in waves.expected:
            columns.append((f"{name}.expected" if len(outputs) > 1 else "expected", waves.expected[name]))
    steady = [(name, column) for name, column in columns if len({column[step] for _, step in rows}) == 1]
    if not brief or len(columns) <= _FEW_COLUMNS or len(rows) < _CYCLES:
        steady = []
    columns = [(name, column) for name, column in columns if name not in dict(steady)]
    cells = [[label, *(name for name, _ in columns)]]
    cells += [[str(cycle), *(_short(show(column[step])) for _, column in columns)] for cycle, step in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in cells]
    arrows = ["", *("   <" if step == marked else "" for _, step in rows)]
    values = ", ".join(f"{name} = {_short(show(column[rows[0][1]]))}" for name, column in steady)
    below = [f"In all these rows: {values}."] if steady else []
    below += [f"The cycles are those of `{waves.clocks[0]}`."] if brief and waves.clocks[1:] else []
    return "\n".join([*(line + arrow for line, arrow in zip(lines, arrows, strict=True)), *below])


def describe(waves: Waves, design: Design) -> str:
    """The first mismatch in a table, starting with the words "first at". There must be one."""
    interface = hdl.interface(design)
    mismatches = list(waves.mismatches())
    sampled = cycles(waves, interface)
    # An X before the first edge says little of what else is wrong, so it gets a remark and not the table.
    edge = sampled[0] if waves.clocks and sampled else -1
    later = [(step, port) for step, port in mismatches if step > edge or "x" not in waves.outputs[port][step]]
    step, port = (later or mismatches)[0]
    cycle = sum(earlier < step for earlier in sampled)
    # A value that is wrong from an edge on is best shown where it is sampled.
    if cycle < len(sampled) and not matches(waves.outputs[port][sampled[cycle]], waves.expected[port][sampled[cycle]]):
        step = sampled[cycle]
    label = "cycle" if waves.clocks else "sample"
    near = range(max(0, cycle - (3 if waves.clocks else 1)), min(len(sampled), cycle + 2))
    rows = sorted({(cycle, step), *((nearby, sampled[nearby]) for nearby in near)})
    if _changes_on_both_edges(waves, step):
        rows = [
            (bisect.bisect_left(sampled, nearby), nearby)
            for nearby in range(max(0, step - 5), min(len(waves), step + 2))
        ]
    others = [f"`{name}`" for name in dict.fromkeys(name for _, name in mismatches) if name != port]
    lines = hdl.driving_lines(design, port)
    spans = (f"{path}:{first}-{last}" if last > first else f"{path}:{first}" for path, first, last in lines)
    remarks = [
        _pattern(waves, port, sampled, interface),
        f"`{mismatches[0][1]}` is also X before the first clock edge." if later and later[0] != mismatches[0] else "",
        f"Driven at {drivers}." if (drivers := ", ".join(spans)) else f"Nothing drives `{port}`.",
        f"Also wrong: {', '.join(others[:6])}{', ...' if others[6:] else ''}." if others else "",
    ]
    shown = table(waves, rows, [port], step, label)
    return f"first at {label} {cycle} on `{port}`.\n{shown}\n{' '.join(filter(None, remarks))}"


def _changes_on_both_edges(waves: Waves, step: int) -> bool:
    """Whether one row a cycle would hide some of what the inputs do near a step."""
    data = [column for name, column in waves.inputs.items() if name not in waves.clocks]
    changes = [
        index for index in range(max(2, step - 8), step + 1) if any(own[index] != own[index - 1] for own in data)
    ]
    return any(len({waves.inputs[clock][change] for change in changes}) > 1 for clock in waves.clocks[:1])


def ports_before(waves: Waves, step: int, design: Design) -> str:
    """The ports in the cycles up to a step, for when no expected values are known."""
    return f"The ports up to then:\n{last_cycles(waves, step, hdl.interface(design), marked=step)[0]}"


def last_cycles(
    waves: Waves, step: int, interface: Interface | None, named: Collection[str] = (), marked: int = -1
) -> tuple[str, list[tuple[int, int]]]:
    """A table of the cycles up to a step, and the last of its rows. Where a design hung, it also shows when."""
    every = [*enumerate([*(sample for sample in cycles(waves, interface) if sample < step), step])]
    rows, label = every[-_CYCLES:], "cycle" if waves.clocks else "sample"
    outputs = _latest(waves.outputs, step, named)
    changed = max((_last_change(column, step) for column in waves.outputs.values()), default=step)
    still = sum(sample < changed for _, sample in every)
    if len(every) - still < _HUNG_CYCLES:
        return table(waves, rows, outputs, marked, label, brief=True), rows
    moving = every[max(0, still + 1 - _CYCLES) : still + 1]
    shown = table(waves, [*moving, rows[-1]], outputs, marked, label, brief=True)
    return f"{shown}\nNo output changes after {label} {still}.", rows[-1:]


def step_of_report(report: str, seen: Waves, bench: Design) -> int | None:
    """The step at which the testbench first complained, if it said when."""
    if not (said := _TIME.search(report)):
        return None
    text = b"".join(bench.files.values()).decode(errors="replace")
    scale = re.search(r"`timescale\s+(\d+)\s*(\w+)\s*/\s*(\d+)\s*(\w+)", text)
    unit, precision = ((scale[1], scale[2]), (scale[3], scale[4])) if scale else (("1", "ns"), ("1", "ps"))
    if said[2] and "$timeformat" in text:
        number, name = "1", said[2].lower()
    else:  # %t prints in the finest precision and %d in the time unit, whatever word follows them
        number, name = precision if re.search(r"%0?t", text) else unit
    time = float(said[1]) * int(number) * PICOSECONDS.get(name, 1)
    return max(0, bisect.bisect_left(seen.times, time) - 1) if time <= 1.01 * seen.times[-1] + 1e4 else None


def _short(text: str) -> str:
    return text if len(text) <= _MAX_CELL else f"{text[:10]}..{text[-12:]}"


def _pattern(waves: Waves, port: str, sampled: list[int], interface: Interface | None) -> str:
    actual, expected = waves.outputs[port], waves.expected[port]
    wrong = [step for step in range(len(actual)) if not matches(actual[step], expected[step])]
    pairs = [(actual[step], expected[step]) for step in wrong]
    resets = [
        (reset.name, str(reset.active))
        for reset in (interface.resets if interface else ())
        if reset.name in waves.inputs
    ]

    def in_reset(step: int) -> bool:
        """A synchronous reset shows in the cycle after it."""
        return any(level in waves.inputs[name][max(0, step - 2) : step + 1] for name, level in resets)

    if all(got.strip("01") for got, _ in pairs):
        return f"`{port}` is {'Z (undriven)' if 'z' in pairs[0][0] else 'X'} wherever it is wrong."
    known = [step for step in sampled if not expected[step].strip("01") and not in_reset(step)]
    if all(in_reset(step) for step in wrong):
        if waves.clocks and all(step == 0 or not in_reset(max(0, step - 2)) for step in wrong):
            held = all(any(waves.inputs[name][step] == level for name, level in resets) for step in wrong)
            return f"`{port}` is wrong only during reset" + (": synchronous or asynchronous?" if held else ".")
        return f"`{port}` is wrong only during reset, or just after it." if len(known) > 2 else ""
    values = {actual[step] for step in range(known[0], len(actual)) if not in_reset(step)} if known else set()
    if len(values) == 1 and len(known) > 1 and len(wrong) > 1:
        return f"`{port}` is stuck at {_short(show(actual[known[0]]))}."
    flipped = str.maketrans("01", "10")
    if len(known) > 3 and all(actual[step].translate(flipped) == expected[step] for step in known):
        return f"`{port}` is inverted."
    for shift, words in (
        (1, "one cycle early"),
        (-1, "one cycle late"),
        (2, "two cycles early"),
        (-2, "two cycles late"),
    ):
        steps = zip(sampled[max(0, -shift) :], sampled[max(0, shift) :], strict=False)
        both = [
            (own, other) for own, other in steps if not any(map(in_reset, range(min(own, other), max(own, other) + 1)))
        ]
        varied = len({expected[other] for _, other in both} - {"x" * len(expected[0])}) > 1
        if waves.clocks and varied and all(matches(actual[own], expected[other]) for own, other in both):
            return f"`{port}` is right but {words}."
    width = len(expected[0])
    if width > 1 and not any((got + want).strip("01") for got, want in pairs):
        if len(pairs) > 2 and all(got == want[::-1] for got, want in pairs):
            return f"The bits of `{port}` are in reverse order."
        offsets = {
            (int(got, 2) - int(want, 2) + (1 << width - 1)) % (1 << width) - (1 << width - 1) for got, want in pairs
        }
        if len(offsets) == 1 and len(set(pairs)) > 2:
            return f"Where wrong, `{port}` is off by {offsets.pop():+}."
        bits = sorted({width - 1 - index for got, want in pairs for index in range(width) if got[index] != want[index]})
        if len(bits) <= min(8, width // 2):
            return f"`{port}` is wrong only in {'bits' if bits[1:] else 'bit'} {', '.join(map(str, bits))}."
    return ""
