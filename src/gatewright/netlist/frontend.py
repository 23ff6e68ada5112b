"""The netlist's front end: Yosys elaborates and flattens a design into word-level cells and processes."""

import functools
import re
from collections.abc import Collection

from msgspec import Struct

from ..hdl import Design, Diagnostic, errors
from ..hdl.modelling.admission import admit
from ..hdl.modelling.arrays import array_ranges, refuse_inexact_memories
from ..hdl.modelling.constructs import UnmodelledError
from ..hdl.modelling.delays import late_signals, without_delays, without_idle_waits
from ..hdl.modelling.primitives import with_primitives_as_modules
from ..hdl.modelling.semantics import instance_inputs, sensitivity_lists, sources_for_netlist, variables
from ..hdl.modelling.size_limits import refuse_large_variables
from ..hdl.modelling.unknowns import with_exact_unknowns
from ..tools.yosys import YosysRun, source_name, yosys
from .rtlil import Module

_STATEMENTS = re.compile(rb"\b(disable(?!\s+iff\b)|wait|fork|forever|do|deassign|randcase)\b")


class Reading(Struct, frozen=True):
    module: Module
    lines: dict[str, list[bytes]]
    """What Yosys was given, by the names in its `src` attributes."""
    variables: dict[str, bool]
    """By wire name, whether each variable is two-state. The other wires are nets."""
    initialised: frozenset[str]
    """The variables whose declarations give a value. That is not a change, so it wakes nothing."""
    sensitivity_lists: dict[str, tuple[str, ...]]
    late: dict[str, Diagnostic]
    """The wires that a delay holds up, each with why it may not be a latch."""
    arrays: dict[str, tuple[int, int]] = {}
    """By wire name, the left and right bounds of each unpacked array."""
    instance_inputs: frozenset[str] = frozenset()


@functools.lru_cache(maxsize=4)
def shared_reading(design: Design, seconds: float, memories: bool) -> Reading:
    """`read`, for those who will not change the module."""
    return read(design, (), seconds, memories=memories)


def read(
    design: Design, constants: Collection[str], seconds: float, assertions: bool = False, memories: bool = False
) -> Reading:
    """A sealed design as one flat module. `constants` are signals that no event list needs.

    With `memories`, arrays that are only indexed stay whole. Otherwise each is one wide register.
    """
    if faults := errors(design):
        raise UnmodelledError(faults[0])
    design = with_primitives_as_modules(without_idle_waits(design))
    if faults := errors(design):
        raise UnmodelledError(faults[0])
    refuse_large_variables(design, None if memories else ())
    admit(design)
    late = late_signals(design)
    design = with_exact_unknowns(design)
    sources = sources_for_netlist(design, constants, without_delays(design))
    options = ["--no-proc", "" if memories else "--no-implicit-memories", "" if assertions else "--ignore-assertions"]
    result = yosys(
        design.top,
        sources,
        ["flatten -noscopeinfo", "write_rtlil gatewright.il"],
        read_options=" ".join(options),
        outputs=["gatewright.il"],
        files={file.path: file.data for file in design.data},
        seconds=seconds,
    )
    if not result.ok:
        raise UnmodelledError(read_failure(result, design))
    declared, module = variables(design), Module(result.outputs["gatewright.il"].decode(errors="replace"))
    if memories:
        refuse_large_variables(design, module.memories)
        refuse_inexact_memories(design, module.memories)
    return Reading(
        module,
        {source_name(index): source.splitlines() for index, source in enumerate(sources)},
        {variable.wire: variable.is_two_state for variable in declared},
        frozenset(variable.wire for variable in declared if variable.has_initialiser or variable.is_two_state),
        sensitivity_lists(design, constants),
        late,
        array_ranges(design),
        instance_inputs(design),
    )


def read_failure(result: YosysRun, design: Design) -> Diagnostic:
    """Why Yosys failed, in terms of the design's own files."""
    if result.timed_out:
        return Diagnostic("", 0, "Yosys ran out of time.")
    if result.source_error is None:
        return Diagnostic("", 0, f"Yosys cannot read the design: {result.log.strip().rpartition(chr(10))[2]}")
    index, line, fault = result.source_error
    source = design.sources[index]
    text = b"".join(source.data.splitlines()[line - 1 : line])
    if "'$fatal'" in fault:  # sealing gives them all this name
        fault = "`$finish`, `$stop` or `$fatal`, which ends the simulation"
    elif fault == "unsupported language feature" and (word := _STATEMENTS.search(text)):
        fault = f"the statement `{word[1].decode()}`"
    return Diagnostic(source.path, line, f"Yosys cannot read this: {fault}")
