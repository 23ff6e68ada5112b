"""Waves with expected values, as a self-checking testbench that needs no other file."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from msgspec import Struct

from ..hdl import Direction, Interface, Port, escaped
from .portlog import elements
from .waves import Column, Waves


class _Field(Struct, frozen=True):
    """A column of the testbench's table, and the variable that it is loaded into."""

    name: str
    width: int
    values: Column


class Rows(Struct, frozen=True):
    """The table in a generated testbench: waves, with runs of identical clock cycles folded."""

    waves: Waves
    """A step for each row."""
    repeats: Sequence[int]
    """For each row, how many more times it and the row before it run."""
    scenarios: Mapping[int, str]
    """The name of the scenario that starts at a row."""


def standalone(
    interface: Interface,
    waves: Waves,
    scenarios: Sequence[tuple[str, int]] = (),
    parameters: Sequence[tuple[str, str]] = (),
    early: Collection[str] = (),
) -> str:
    """SystemVerilog with the top module `tb`, which prints `PASS`, or `FAIL ...` and exits non-zero.

    `scenarios` are names for failure messages, each with its first step. It runs under Icarus and under Verilator,
    which leaves an expected Z unchecked. The inputs in `early` change after the clocks and before the others.
    """
    names, length = {step: " ".join(name.split()) for name, step in scenarios}, len(waves)
    expected = {
        name: [*column, *["x" * len(column[0])] * (length - len(column))]
        for name, column in waves.expected.items()
        if column
    }
    steps = list(zip(*filter(None, waves.inputs.values()), *expected.values(), strict=True)) or [()] * length
    repeats = dict(_folded(steps, set(names)))

    def kept(columns: Mapping[str, Column]) -> dict[str, Column]:
        return {name: [column[step] for step in repeats] for name, column in columns.items() if column}

    labels = {row: names[step] for row, step in enumerate(repeats) if step in names}
    rows = Rows(Waves(kept(waves.inputs), waves.clocks, kept(expected)), list(repeats.values()), labels)
    return render(interface, rows, parameters, early)


def prefix_for(interface: Interface) -> str:
    """What the testbench's own names start with. No port does."""
    prefix = "tb_"
    while any(port.name.startswith(prefix) for port in interface.ports):
        prefix += "_"
    return prefix


def render(
    interface: Interface, rows: Rows, parameters: Sequence[tuple[str, str]] = (), early: Collection[str] = ()
) -> str:
    """The testbench for a table. One that was written with other wording than this is slower to grade."""
    own, waves, row_count = prefix_for(interface), rows.waves, len(rows.repeats)
    fields: list[_Field] = []
    declarations, clocks, gates, others, checks = (list[str]() for _ in range(5))

    def field(role: str, port: Port, values: Column) -> str:
        fields.append(_Field(escaped(f"{own}{role}_{port.name}"), port.width, values))
        return fields[-1].name

    for port in interface.ports:
        name, whole = escaped(port.name), _whole(port)
        given = waves.inputs.get(port.name) if port.direction != Direction.OUTPUT else None
        is_variable = given and port.direction == Direction.INPUT and not port.unpacked
        start = _start(interface, port, given[0], port.name in waves.clocks) if given and is_variable else ""
        element = port.width // len(elements(name, port))
        dimensions = "".join(f"[{left}:{right}]" for left, right in port.unpacked)
        declarations.append(f"{'reg' if is_variable else 'wire'} {_range(element)}{name}{dimensions}{start};")
        if given:
            value = field("next", port, mapped(lambda bits: bits.replace("z", "x"), given))
            target = name if is_variable else escaped(f"{own}value_{port.name}")
            if port.direction == Direction.INOUT:
                drives = field("drives", port, _masks(given, "01x"))
                enable = escaped(f"{own}enable_{port.name}")
                declarations.append(f"reg [{port.width - 1}:0] {target}, {enable} = 0;")
                declarations += [
                    f"assign {name}{f'[{bit}]' if port.width > 1 else ''} = {enable}[{bit}] ? {target}[{bit}] : 1'bz;"
                    for bit in range(port.width)
                ]
                others.append(f"{enable} = {drives};")
            elif not is_variable:
                declarations += [f"reg {_range(port.width)}{target};", f"assign {whole} = {target};"]
            (clocks if port.name in waves.clocks else gates if port.name in early else others).append(
                f"{target} = {value};"
            )
        wanted = waves.expected.get(port.name, ()) if port.direction != Direction.INPUT else ()
        digits = set("".join(set(wanted)))
        if digits - {"x"}:
            value = field("expect", port, _masks(wanted, "1"))
            wrong, expected = f"{whole} !== {value}", f'%b", {own}where, {own}step, {whole}, {value}'
            if digits & {"x", "z"}:
                care = field("care", port, _masks(wanted, "01"))
                wrong, expected = (
                    f"({whole} & {care}) !== {value}",
                    f"{expected.replace('%b', '%b in the bits %b')}, {care}",
                )
            said = f'$display("FAIL %0sstep %0d: {_text(port.name).replace("%", "%%")} is %b, expected'
            checks += [f"if ({wrong}) begin", f"  {said} {expected});", "  $fatal(1);", "end"]
            if "z" in digits:
                floats, seen = field("floats", port, _masks(wanted, "z")), f"{own}seen"
                checks += [
                    "`ifndef VERILATOR",
                    f"for (int {own}bit = 0; {own}bit < {port.width}; {own}bit++) begin",
                    f"  reg [{port.width - 1}:0] {seen};",
                    f"  {seen} = {whole};",
                    f"  if (({floats} >> {own}bit & 1) && {seen}[{own}bit] !== 1'bz) begin",
                    f'    {said} Z in the bits %b", {own}where, {own}step, {whole}, {floats});',
                    "    $fatal(1);",
                    "  end",
                    "end",
                    "`endif",
                ]

    table, labels = [], []
    pause = (
        ["#249;  // these go first, so that no gate or load races with its data", *gates, "#250;"]
        if gates
        else ["#499;"]
    )
    cells = [*(mapped(_literal, column.values) for column in fields), [f"32'd{again}" for again in rows.repeats]]
    for row, literals in enumerate(zip(*cells, strict=True)):
        if row in rows.scenarios:
            table.append(f"// Scenario: {_text(rows.scenarios[row])}")
            labels.append(f'if ({own}row == {row}) {own}where = "{_text(rows.scenarios[row])}, ";')
        table.append(f"{own}rows[{row}] = {{{', '.join(literals)}}};")
    overrides = f" #({', '.join(f'.{escaped(name)}({value})' for name, value in parameters)})" if parameters else ""
    connections = ", ".join(f".{escaped(port.name)}({escaped(port.name)})" for port in interface.ports)
    columns = ", ".join([*(column.name for column in fields), f"{own}again"])
    return f"""// A self-checking testbench for {_text(interface.top)}, written by Gatewright.
// A row of the table is a step: the clocks change, then the other inputs, and then the outputs are checked.
// So an edge captures the inputs of the row before it, and a clock cycle is two rows.
`timescale {interface.timescale}
module tb;
{_lines(declarations, 1)}

  {escaped(interface.top)}{overrides} {own}dut ({connections});

{_lines([f"reg {_range(column.width)}{column.name};" for column in fields], 1)}
  reg [31:0] {own}again;  // how many more times to run this row and the one before it
  reg [{sum(column.width for column in fields) + 31}:0] {own}rows [0:{max(0, row_count - 1)}];
  integer {own}row = 0, {own}step = 0, {own}turns = 0;
  string {own}where = "";

  initial begin
    // {columns}
{_lines(table, 2)}

    while ({own}row < {row_count}) begin
      {{{columns}}} = {own}rows[{own}row];
{_lines([*labels, "#1;", *clocks, *pause, *others, "#500;", *checks], 3)}
      {own}step = {own}step + 1;
      if ({own}turns < {own}again) begin
        {own}turns = {own}turns + 1;
        {own}row = {own}row - 1;
      end else begin
        if ({own}again != 0) {own}turns = 0;
        {own}row = {own}row + 1;
      end
    end
    $display("PASS");
    $finish;
  end
endmodule
"""


def _folded(steps: Sequence[tuple[str, ...]], breaks: set[int]) -> Iterator[tuple[int, int]]:
    """Each row's first step, and how many more times it and the row before it run. No repeat spans a break."""
    step, plain = 0, 0
    while step < len(steps):
        end = step + 1
        while plain and step not in breaks and steps[end : end + 2] == steps[step - 1 : step + 1]:
            if end in breaks or end + 1 in breaks:
                break
            end += 2
        again = (end - step) // 2
        yield step, again
        step, plain = end, 0 if again else plain + 1


def _start(interface: Interface, port: Port, first: str, is_clock: bool) -> str:
    """A clock's first value is no edge. An asynchronous reset's is one, even in a simulator that has no X."""
    if is_clock and not first.strip("01"):
        return f" = {_literal(first)}"
    is_active = any(
        reset.name == port.name and reset.asynchronous and str(reset.active) == first for reset in interface.resets
    )
    return f" = 1'b{1 - int(first)}" if is_active else ""


def _whole(port: Port) -> str:
    return f"{{{', '.join(elements(escaped(port.name), port))}}}" if port.unpacked else escaped(port.name)


def mapped(function: Callable[[str], str], column: Column) -> Column:
    """A function of each value. It is called once for each distinct value, as columns are long and repetitive."""
    results = {value: function(value) for value in set(column)}
    return list(map(results.__getitem__, column))


def _masks(column: Column, digits: str) -> Column:
    """1 for each bit that is one of these digits, and 0 for the others."""
    table = {ord(digit): "1" if digit in digits else "0" for digit in "01xz"}
    return mapped(lambda bits: bits.translate(table), column)


def _range(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def _literal(bits: str) -> str:
    if len(bits) == 1 or bits.strip("01"):
        return f"{len(bits)}'b{bits}"
    return f"{len(bits)}'h{int(bits, 2):0{-(-len(bits) // 4)}x}"


def _text(text: str) -> str:
    """As it may stand in a string or a comment."""
    return re.sub(r'[^ -~]|["\\`]', "?", text)[:120]


def _lines(lines: Sequence[str], depth: int) -> str:
    return "\n".join("  " * depth + line for line in lines)
