"""Having Yosys read a design."""

import re
from collections.abc import Collection

from msgspec import Struct

from ..hdl import Design, errors
from ..hdl.modelling.constructs import UnmodelledError
from ..hdl.modelling.semantics import rewritten, sensitivity_lists, variables
from ..tools import Limits, program, run, scratch
from .rtlil import Module

LENIENT = (
    "--single-unit -j 1 --no-synthesis-define --no-default-translate-off-format "
    "--allow-use-before-declare --relax-enum-conversions --relax-string-conversions --allow-merging-ansi-ports "
    "--allow-hierarchical-const --allow-bare-value-param-assigment --allow-dup-initial-drivers "
    "--allow-multi-driven-locals --timescale 1ns/1ps --unroll-limit 70000 -Wno-index-oob -Wno-range-oob "
    "-Wno-range-width-oob"
)
_STATEMENTS = re.compile(rb"\b(disable(?!\s+iff\b)|wait|fork|forever|do|deassign|randcase)\b")


class Reading(Struct, frozen=True):
    module: Module
    lines: dict[str, list[bytes]]
    """What Yosys was given, by the names in its `src` attributes."""
    variables: dict[str, bool]
    """By wire name, whether each variable is two-state. The other wires are nets."""
    initialised: frozenset[str]
    """The variables whose declarations give a value. That is not a change, so it wakes nothing."""
    sleepers: dict[str, tuple[str, ...]]


def read(design: Design, constants: Collection[str], seconds: float, assertions: bool = False) -> Reading:
    """A sealed design as one flat module. `constants` are signals that no event list needs."""
    if faults := errors(design):
        raise UnmodelledError(str(faults[0]))
    if not re.fullmatch(r"[\w$]+", design.top):
        raise UnmodelledError(f"Yosys cannot be given the module name `{design.top}`.")
    # Numbered, since a path would have to be quoted in Yosys's script.
    files = {f"{index}.sv": data for index, data in enumerate(rewritten(design, constants))}
    options = f"{LENIENT} --no-proc --no-implicit-memories" + " --ignore-assertions" * (not assertions)
    script = (
        f"read_slang {options} --top {design.top} {' '.join(files)}; flatten -noscopeinfo; write_rtlil gatewright.il"
    )
    with scratch({each.path: each.data for each in design.data} | files) as folder:
        outcome = run([program("yosys"), "-Q", "-T", "-p", script], folder, limits=Limits(seconds=seconds))
        if not outcome.ok:
            raise UnmodelledError(
                "Yosys ran out of time." if outcome.stopped else complaint(outcome.out + outcome.err, design)
            )
        module = Module((folder / "gatewright.il").read_text(errors="replace"))
    declared = variables(design)
    return Reading(
        module,
        {name: data.splitlines() for name, data in files.items()},
        {variable.wire: variable.is_two_state for variable in declared},
        frozenset(variable.wire for variable in declared if variable.has_initialiser or variable.is_two_state),
        sensitivity_lists(design, constants),
    )


def complaint(log: str, design: Design) -> str:
    """Yosys's first error, in terms of the design's own files."""
    if found := re.search(r"(?m)^(\d+)\.sv:(\d+):\d+: error: (.*)", log):
        source, fault = design.sources[int(found[1])], found[3]
        line = b"".join(source.data.splitlines()[int(found[2]) - 1 : int(found[2])])
        if "'$fatal'" in fault:  # sealing gives them all this name
            fault = "`$finish`, `$stop` or `$fatal`, which ends the simulation"
        elif fault == "unsupported language feature" and (word := _STATEMENTS.search(line)):
            fault = f"the statement `{word[1].decode()}`"
        return f"{source.path}:{found[2]}: Yosys cannot read this: {fault}"
    return f"Yosys cannot read the design: {log.strip().rpartition(chr(10))[2]}"
