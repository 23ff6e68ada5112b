"""A verdict is about the design, and not about the simulator: its macros, its hangs, and its lack of X."""

from collections.abc import Callable

from msgspec import structs

from .. import hdl
from ..hdl import Design
from ..hdl.simulation_only import has_combinational_block, with_macros, x_checks
from ..sim import Simulator, Waves, verilator
from ..testing import Cause, Finding, Test, Verdict
from ..testing.findings import faulty

_SECOND_OPINION_SECONDS = 10


def cross_checked(test: Test, design: Design, run: Callable[[Test], Finding]) -> Finding:
    """`run`'s finding on a sealed design, unless the simulator that it ran on is what decided it."""
    finding = run(test)
    if finding.cause is Cause.TIMEOUT and test.simulator_for(design) == Simulator.ICARUS:
        return _after_hang(test, design, run, finding)
    if finding.verdict == Verdict.PASS and _was_two_state(test, design, finding):
        return _two_state_doubt(test, design) or finding
    return finding


def _after_hang(test: Test, design: Design, run: Callable[[Test], Finding], hung: Finding) -> Finding:
    """Icarus wakes two combinational blocks in turn for ever if each gives a default to what the other reads."""
    other = test.on(Simulator.VERILATOR)
    if other is None or not has_combinational_block(design) or hdl.errors(hdl.together(test.bench, design)):
        return hung
    other = other.limited(_SECOND_OPINION_SECONDS)
    finding = run(other)
    if finding.verdict != Verdict.PASS:
        is_clearer = finding.cause is Cause.WRONG_BEHAVIOUR and "converge" not in finding.feedback
        return finding if is_clearer and test.simulator is None else hung
    unknown = _unknown_output(other, design)
    if unknown:  # Icarus may well have been waiting on it
        return structs.replace(hung, feedback=f"{hung.feedback} {unknown}")
    said = "Icarus hangs on this design, and Verilator passes it."
    if unknown is None or test.simulator is not None:
        return faulty(f"{said} Give the check `simulator: verilator`.")
    return _two_state_doubt(other, design) or structs.replace(finding, feedback=said)


def _was_two_state(test: Test, design: Design, finding: Finding) -> bool:
    if finding.tool:
        return Simulator.VERILATOR in finding.tool
    return not test.may_miss_unknowns and test.simulator_for(design) == Simulator.VERILATOR


def _two_state_doubt(test: Test, design: Design) -> Finding | None:
    """Why a pass under Verilator does not count, for a test that would have noticed an X."""
    outright, notices_x = x_checks(with_macros(test.bench, verilator.MACROS))
    pinned = test.on(Simulator.VERILATOR) or test
    if outright:
        inside = next((place for place in outright if _reads_inside(place.excerpt, test, design)), None)
        unknown = None if inside else _unknown_output(pinned, design)
        if unknown != "":
            place = inside or outright[0]
            why = unknown or "It could not be shown that there is none."
            return _undecided(f"{place.path}:{place.line}: the test looks for X, which Verilator does not have. {why}")
    elif test.simulator is None and (notices_x or not test.may_miss_unknowns):
        from ..hdl.variations import powered_up

        ones = powered_up(design, -1)
        if ones != design and pinned.run(ones).cause is Cause.WRONG_BEHAVIOUR:
            return _undecided(
                "This ran under Verilator, which starts registers at 0 and not at X. With 1s in them, the test fails. "
                "Reset them, or give the check `simulator: verilator` if zeros are what the hardware starts with."
            )
    return None


def _reads_inside(line: str, test: Test, design: Design) -> bool:
    """Whether a line of the testbench names a signal inside the design, which its ports say nothing of."""
    instances = (place.path.rpartition(".")[2] for place in hdl.placements(test.bench, design))
    return any(f"{name}." in line for name in instances)


def _unknown_output(test: Test, design: Design) -> str | None:
    """An output that is X or Z after reset, with the test's stimulus on the four-state netlist. None if not known."""
    from ..netlist import Circuit, netlist, simulate

    stimulus, interface = test.record(design), hdl.interface(design)
    if not isinstance(stimulus, Waves) or interface is None or len(hdl.placements(test.bench, design)) > 1:
        return None
    columns = {**stimulus.inputs, **stimulus.outputs}
    if any(len(columns[port.name][0]) != port.width for port in interface.ports if port.name in columns):
        return None
    circuit = netlist(design, stimulus.clocks)
    if not isinstance(circuit, Circuit):
        return None
    start = interface.clocking.released_at(stimulus.inputs)
    for name, column in simulate(circuit, stimulus).outputs.items():
        if any(bits.strip("01") for bits in column[start:]):
            return f"With four states, `{name}` is X or Z{' after reset' if start else ''}."
    return ""


def _undecided(feedback: str) -> Finding:
    return Finding(verdict=Verdict.UNKNOWN, feedback=feedback, tool=Simulator.VERILATOR.value)
