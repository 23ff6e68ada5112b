"""Property checking: proving a design's assertions under its assumptions, and that none is vacuous."""

import enum
import time
from collections.abc import Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl import RESERVED, Clocking
from ..hdl.modelling.stale_reads import stale_read
from ..hdl.sva.monitors import Assertion, Monitors
from ..hdl.sva.sequences import UnsupportedError
from ..netlist.circuit import Unmodelled, netlist
from ..netlist.simulation import simulate
from ..sim import Failure, Waves, replay
from .assumptions import assumed
from .engine import Answer
from .portfolio import search
from .transition_system import TransitionSystem

_FAILED = f"{RESERVED}assertion_failed"


class Truth(enum.StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    VACUOUS = "vacuous"
    """Nothing can go against the assertion, because nothing can reach it."""
    UNKNOWN = "unknown"


class Proof(Struct, frozen=True):
    truth: Truth
    assertion: Assertion | None = None
    """The one that is refuted or vacuous."""
    counterexample: Waves | None = None
    depth: int = 0
    reason: str = ""


def prove(
    monitors: Monitors,
    *,
    seconds: float = 60,
    assume: Sequence[str] = (),
) -> Proof:
    """Inputs are as for `compare`. Assertions and assumptions count from the end of the reset at the start.

    Raises UnsupportedError for a construct that the netlist does not model.
    """
    deadline, listed = time.monotonic() + seconds, monitors.assertions
    interface = hdl.interface(monitors.design)
    assert interface, "it has assertions"
    design = monitors.written(lambda number, condition: f"assert /*{number}*/ ({condition});")
    circuit = netlist(design, interface.clocking.clock_names, assertions=True)
    if isinstance(circuit, Unmodelled):
        cause = structs.replace(circuit.diagnostic, excerpt="")  # it may be of a private file
        if cause.path:
            raise UnsupportedError(cause)
        return Proof(Truth.UNKNOWN, reason=str(cause))
    checked = {reset.name: reset for reset in circuit.interface.resets}
    clocking = Clocking(interface.clocks, tuple(checked.get(reset.name, reset) for reset in interface.resets))
    system = TransitionSystem(structs.replace(interface, clocking=clocking), reset=True)
    logic, allowed = system.logic, assumed(system, design, assume, deadline)
    words = {str(number): [bit for own, bit in circuit.claims if own == str(number)] for number in range(len(listed))}
    claims, unsettled = system.add(structs.replace(circuit, outputs=words))
    counts = logic.either(system.resetting, system.before(system.resetting)) ^ 1
    reached, failed = (
        [logic.both(counts, logic.some(bit[rail] for bit in word)) for word in claims.values()] for rail in (0, 1)
    )
    broken = logic.some(
        [allowed ^ 1, *(failed[number] for number, assertion in enumerate(listed) if assertion.is_assumption)]
    )
    lawful = system.ever(broken) ^ 1
    asserted = [number for number, assertion in enumerate(listed) if not assertion.is_assumption]

    def decide(literals: Sequence[int]) -> Answer:
        system.bad = logic.both(lawful, logic.some(literals))
        return search(system, deadline)

    answer = decide([unsettled, *(failed[number] for number in asserted)])
    if answer.witness:
        raised = system.watch([failed[number] for number in asserted], answer.witness)
        waves = structs.replace(system.waves(answer.witness), expected={})
        number = next((number for number, column in zip(asserted, raised, strict=True) if column[-1]), None)
        if number is None or not _fails(monitors, number, system.waves(answer.witness)):
            reason = "The netlist fails, but a simulator does not show it. Look for a race or a combinational loop."
            return Proof(Truth.UNKNOWN, reason=reason)
        return Proof(Truth.REFUTED, listed[number], simulate(circuit, waves), len(answer.witness))
    if not answer.proved:
        return Proof(
            Truth.UNKNOWN, depth=answer.depth, reason=f"Neither a proof nor a failure was found in {seconds:g} s."
        )
    if stale := stale_read(monitors.design):
        raise UnsupportedError(structs.replace(stale, excerpt=""))
    while asserted:  # one witness often reaches many
        answer = decide([reached[number] for number in asserted])
        if answer.proved:
            return Proof(Truth.VACUOUS, listed[asserted[0]])
        if not answer.witness:
            return Proof(
                Truth.UNKNOWN, reason=f"The assertion at {listed[asserted[0]]} holds, but was never seen to apply."
            )
        seen = system.watch([reached[number] for number in asserted], answer.witness)
        asserted = [number for number, column in zip(asserted, seen, strict=True) if not any(column)]
    return Proof(Truth.PROVED)


def _fails(monitors: Monitors, number: int, waves: Waves) -> bool:
    """Whether a simulator sees an assertion fail in the last step. `replay` gives each step 1,000 ns."""

    def write(own: int, condition: str) -> str:
        test = f"|({condition}) !== 1'b1 && $realtime >= {1000 * (len(waves) - 1)}ns"
        return f'begin if ({test}) $error("{_FAILED}"); end' if own == number else "begin end"

    seen = replay(monitors.written(write), waves)
    return isinstance(seen, Failure) and _FAILED in seen.message
