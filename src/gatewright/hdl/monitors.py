"""Source that mutation testing adds to a sealed design which a project's own flow compiles.

It talks to Gatewright through files in one folder, since a flow need not pass on a plusarg or show a log. All of it
stands on lines that exist, and all but the selector is Verilog-2001.
"""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from pyslang import ast
from pyslang.syntax import SyntaxKind

from .design import Design
from .edits import Edit
from .edits.selectors import SELECT, Guarded
from .naming import escaped, modules
from .parsing import elaborate, nodes
from .plain_ports import interface_parameters
from .ports import Direction, Interface, Port
from .rewriter import Rewriter, simulated_only, with_member
from .scanning import code
from .scope import ParameterSet
from .sealing import RESERVED
from .stuck_outputs import StuckOutput, with_stuck_outputs

INSTANCES, CYCLES, PORTS, OUTPUTS, CHOICE, FAILED = "instances", "cycles", "ports", "outputs", "choice", "failed"
"""The names of the files."""
MOST_SAMPLES = 50_000
_WAIVED = "".join(f"/* verilator lint_off {name} */ " for name in ("WIDTH", "BLKSEQ", "UNUSED", "SYNCASYNCNET"))


def with_monitors(design: Design, *monitors: str) -> Design:
    body = f"/* verilator lint_save */ {_WAIVED}{' '.join(monitors)} /* verilator lint_restore */"
    return with_member(design, simulated_only(body))


def _numbers(design: Design) -> list[str] | None:
    """The parameters of the top module and its interfaces. None if one, such as a type, cannot be reported."""
    settable = [symbol for symbol in elaborate(design).tops[0].body.parameters if not symbol.isLocalParam]
    others = interface_parameters(design)
    if others is not None and all(own.kind == ast.SymbolKind.Parameter and own.type.isIntegral for own in settable):
        return [*(symbol.name for symbol in settable), *others]
    return None


def instance_monitor(design: Design, folder: Path) -> str:
    """Each instance of the top module, in each simulation, adds a line with its parameters."""
    names, file = [".".join(map(escaped, name.split("."))) for name in _numbers(design) or ()], f"{RESERVED}instances"
    values = "".join(f", {name}" for name in names)
    return (
        f'integer {file}; initial begin {file} = $fopen("{folder / INSTANCES}", "a"); '
        f'$fdisplay({file}, "instance{" %b" * len(names)}"{values}); $fclose({file}); end'
    )


def parameter_sets(design: Design, report: str) -> list[ParameterSet] | None:
    """Of each instance that `instance_monitor` reported. None if they are not known."""
    names, rows = _numbers(design), [line.split()[1:] for line in report.splitlines()]
    if names is None or not rows or any(len(row) != len(names) for row in rows):
        return None
    return [tuple(zip(names, map(_literal, row), strict=True)) for row in rows]


def _literal(bits: str) -> str:
    """A value of 32 bits is taken to be an integer."""
    if len(bits) != 32 or bits.strip("01"):
        return f"{len(bits)}'b{bits}"
    return str(int(bits, 2)) if bits[0] == "0" else f"32'sb{bits}"


def cycle_monitor(interface: Interface, folder: Path, limit: int | None = None) -> str:
    """With no `limit`, it reports each power of two that the first clock reaches. With one, it ends the run there."""
    if not interface.clocks:
        return ""
    count, file = f"{RESERVED}cycles", f"{RESERVED}cycle_log"
    if limit is None:
        action = f'if (({count} & ({count} - 1)) == 0) begin {file} = $fopen("{folder / CYCLES}", "a"); '
        action += f'$fdisplay({file}, "%0d", {count}); $fclose({file}); end'
    else:
        action = f'if ({count} == 64\'d{limit}) begin {file} = $fopen("{folder / FAILED}", "w"); $fclose({file}); '
        action += "`ifdef VERILATOR $stop; `else $finish; `endif end"  # a C++ testbench need not notice $finish
    edge = f"posedge {escaped(interface.clocks[0].name)}"
    return f"reg [63:0] {count} = 0; integer {file}; always @({edge}) begin {count} = {count} + 1; {action} end"


def _is_plain(port: Port) -> bool:
    return bool(port.width) and not port.unpacked and port.direction != Direction.INOUT


def port_monitor(interface: Interface, folder: Path, most: int, selects_at: Collection[int] = ()) -> str:
    """Under Icarus, a line for each time at which a port changes: the time, the inputs, the outputs and a dot.

    In the steps `selects_at`, which count those lines from 0, the selector of `with_selector` is read again.
    """
    if not interface.ports or not all(map(_is_plain, interface.ports)):
        return ""
    names = [escaped(port.name) for port in (*interface.inputs, *interface.outputs)]
    file, steps, last = (f"{RESERVED}port_{word}" for word in ("log", "steps", "time"))
    sample = f'$fstrobe({file}, "%.17g{" %b" * len(names)} .", $realtime, {", ".join(names)});'
    if selects_at:
        again = f"case ({steps}) {', '.join(map(str, sorted(selects_at)))}: {SELECT} <= {RESERVED}chosen(); endcase"
    else:
        again = ""
    return (
        f"`ifdef __ICARUS__ integer {file}, {steps}; real {last}; initial begin "
        f'{file} = $fopen("{folder / PORTS}", "w"); {last} = 0; {steps} = 0; {sample} '
        f"forever @({' or '.join(names)}) if ($realtime != {last} && {steps} < {most}) "
        f"begin {last} = $realtime; {steps} = {steps} + 1; {sample} {again} end end `endif"
    )


def sampled_outputs(interface: Interface) -> list[str]:
    return [port.name for port in interface.outputs if _is_plain(port)]


def output_monitor(interface: Interface, folder: Path) -> str:
    """A line whenever an output changes: the time, the outputs and a dot.

    A C++ testbench may leave the time at 0, so it is counted in rising edges or, with no clock, in input changes.
    """
    names = list(map(escaped, sampled_outputs(interface)))
    file, count, time = (f"{RESERVED}output_{word}" for word in ("log", "samples", "time"))
    events = [f"posedge {escaped(clock.name)}" for clock in interface.clocks]
    events = events or [escaped(port.name) for port in interface.inputs if _is_plain(port)]
    if not names or not events:
        return ""
    sample = f'$fstrobe({file}, "%0d{" %h" * len(names)} .", {time}, {", ".join(names)});'
    return (
        f'integer {file}; integer {count} = 0, {time} = 0; initial begin {file} = $fopen("{folder / OUTPUTS}", "w"); '
        f"{sample} end always @({' or '.join(events)}) {time} = {time} + 1; "
        f"always @({' or '.join(names)}) if ({count} < {MOST_SAMPLES}) begin {count} = {count} + 1; {sample} end"
    )


def with_selector(
    design: Design, edits: Mapping[int, Edit], folder: Path, is_late: bool = False, follows_top: bool = False
) -> Design:
    """The design with all the edits, by their bits. The file CHOICE holds the bit of the active one, or -1.

    Icarus initialises variables before it starts cocotb. A selector that `is_late` is read again at time zero.
    With `follows_top`, a later change of the top module's selector reaches every module.
    """
    stuck = {edit: f"{SELECT}[{number}]" for number, edit in edits.items() if isinstance(edit, StuckOutput)}
    guarded = with_stuck_outputs(Guarded(design, edits, sealer=None).design, stuck)
    width, file, bit = max(edits) + 1, f"{RESERVED}file", f"{RESERVED}bit"
    declaration = (
        f" function automatic bit [{width - 1}:0] {RESERVED}chosen(); int {file}, {bit}; "
        f'{file} = $fopen("{folder / CHOICE}", "r"); if ($fscanf({file}, "%d", {bit}) != 1) $stop; $fclose({file}); '
        f"return {bit} < 0 ? {width}'d0 : {width}'d1 << {bit}; endfunction "
        f"bit [{width - 1}:0] {SELECT} = {RESERVED}chosen(); "
    ) + f"initial {SELECT} = {RESERVED}chosen(); " * is_late
    rewriter, declared = Rewriter(guarded), modules(guarded)
    homes = {edit.site.module for edit in edits.values() if edit.site} | {edit.module for edit in stuck}
    top = f"{escaped(design.top)}.{SELECT}"
    for name in (homes | {design.top} if follows_top else homes) & declared.keys():
        follower = f"always @({top}) {SELECT} = {top}; " if follows_top and name != design.top else ""
        units = [member for member in declared[name].members if member.kind == SyntaxKind.TimeUnitsDeclaration]
        rewriter.insert_after(units[-1] if units else declared[name].header.semi, declaration + follower)
    return rewriter.applied()


def may_precede_late_selector(design: Design) -> Callable[[Edit], bool]:
    """Whether an edit is in code that may run only once, at time zero, before a late selector has been set."""
    rewriter = Rewriter(design)
    kinds = (
        "InitialBlock",
        "DataDeclaration",
        "FunctionDeclaration",
        "TaskDeclaration",
        "AnsiPortList",
        "PortDeclaration",
    )
    found = nodes(rewriter.parsed.root, *(getattr(SyntaxKind, kind) for kind in kinds))
    spans = [rewriter.span(node) for node in found if rewriter.can_edit(node)]
    return lambda edit: any(path == edit.path and start <= edit.changes[0][0] < end for path, start, end in spans)


def checks_itself(design: Design) -> bool:
    """Whether it can fail a test with no wrong output. A check of its parameters at time zero does not count."""
    rewriter = Rewriter(design)
    for block in nodes(rewriter.parsed.root, SyntaxKind.InitialBlock, SyntaxKind.ElabSystemTask):
        if rewriter.can_edit(block):
            path, start, end = rewriter.span(block)
            if not re.search(rb"[@#]|\bwait\b", code(design.files[path][start:end])):
                rewriter.put(path, start, end, "")
    checks = re.compile(rb"\$(error|fatal|warning|stop|finish)\b|\b(assert|assume|unique|priority)\b")
    return any(checks.search(code(data)) for data in rewriter.applied().files.values())
