"""Writes a transaction testbench from a reference, or from drafts that agree, and scores it by mutation."""

import contextlib
import itertools
import time
from collections.abc import Mapping, Sequence

from msgspec import structs

from ... import hdl
from ...formal import Comparison, Equivalence
from ...formal.transactions.comparison import compare_transactions, out_of_reach, required_handshakes
from ...formal.transactions.miters import Setup
from ...formal.transactions.probing import confirmed
from ...hdl import Design
from ...hdl.assertions import without_assertions
from ...hdl.edits import Edit
from ...mutation import text
from ...mutation.mutants import GeneratedMutants, mutations
from ...mutation.results import Fate
from ...mutation.run import MutationRun
from ...netlist.circuit import Unmodelled, netlist
from ...sim import Waves
from ...testing.verilog import VerilogTestbench
from ...tools import InputError, OutOfTimeError, ToolError, time_limit
from ..emit import NAME, why_it_fails
from ..report import Report, Route, Testbench, Votes
from .cocotb import cocotb_files, why_cocotb_fails
from .plan import ROUNDS, Directed, Language, Plan, sources_of_traffic, unsupported
from .systemverilog import testbench_source

_MOST_MUTANTS, _MOST_DIRECTED, _LONGEST_DIRECTED = 400, 6, 8
_KILL_SHARE, _PROOF_SECONDS, _QUICK_ROUNDS = 0.7, 10, 12


class _TransactionMutants(GeneratedMutants):
    """A mutant is equivalent if it makes the same transfers."""

    def __init__(self, design: Design, edits: Sequence[Edit], named: Sequence[str]) -> None:
        super().__init__(design, edits)
        self._named = named

    def compare(self, numbers: Sequence[int], seconds: float) -> dict[int, Comparison]:
        deadline = time.monotonic() + seconds
        by_cycles = super().compare(numbers, seconds / 4)
        found = {number: own for number, own in by_cycles.items() if own.verdict == Equivalence.EQUIVALENT}
        for number in (number for number in numbers if number not in found):
            left, variant = min(_PROOF_SECONDS, deadline - time.monotonic()), self.variants.variant((number,))
            if left > 0 and isinstance(variant, Design):
                with contextlib.suppress(OutOfTimeError), time_limit(left + 1):
                    found[number] = compare_transactions(self.design, variant, seconds=left, handshakes=self._named)
        return found


def from_reference(reference: Design, seconds: float, named: Sequence[str], language: Language) -> Testbench:
    """A testbench that passes whatever makes the transfers that `reference` does. `named` are the user's handshakes."""
    deadline = time.monotonic() + seconds
    return _scored(Route.REFERENCE, _passing_plan(reference, named), named, language, deadline)


def from_drafts(
    designs: Mapping[str, Design | str],
    seconds: float,
    named: Sequence[str],
    language: Language,
    route: Route = Route.DRAFTS,
) -> Testbench:
    """The model is the draft whose testbench most of the drafts pass. It is trusted if they are a majority."""
    deadline = time.monotonic() + seconds
    usable = {name: design for name, design in designs.items() if isinstance(design, Design)}
    faults = {name: design for name, design in designs.items() if isinstance(design, str)}
    readings: list[tuple[Plan, list[str]]] = []
    for name, design in usable.items():
        if any(name in passing for _, passing in readings):
            continue
        try:
            plan = _passing_plan(design, named)
        except InputError as error:
            faults[name] = str(error).partition("\n")[0]
            continue
        source = testbench_source(plan)
        readings.append((plan, [own for own in usable if own == name or not why_it_fails(source, usable[own])]))
    notes = [f"{name} has no vote: {fault}" for name, fault in faults.items()]
    if not readings:
        raise InputError("\n".join(["None of the drafts can be the reference model.", *notes[:5]]))
    plan, passing = max(readings, key=lambda reading: len(reading[1]))
    written = _scored(route, plan, named, language, deadline)
    votes = Votes(len(designs), len(designs) - len(faults), len(readings), len(passing))
    is_agreed = len(passing) > max(1, votes.usable / 2)
    notes += [] if is_agreed else ["No majority of the drafts make the same transfers, so nothing confirms the model."]
    report = written.report
    report = structs.replace(report, trusted=report.trusted and is_agreed, votes=votes, notes=(*report.notes, *notes))
    return Testbench(report, written.files)


def _sealed(reference: Design) -> Design:
    sealed = hdl.seal(reference)
    if faults := sealed.reasons if isinstance(sealed, hdl.Refusal) else hdl.errors(sealed):
        raise InputError(str(hdl.Refusal(faults)))
    assert isinstance(sealed, Design)
    return sealed


def _passing_plan(reference: Design, named: Sequence[str]) -> Plan:
    """The most searching stimulus under which the reference, at a random pace, agrees with itself at full pace."""
    interface = hdl.interface(_sealed(reference))
    if interface is None:
        raise InputError(f"There is no module `{reference.top}`.")
    handshakes = required_handshakes(interface, named)
    if reason := out_of_reach(interface) or unsupported(interface, handshakes):
        raise InputError(f"{reason} Compare by cycles.")
    circuit = netlist(without_assertions(_sealed(reference)), interface.clocking.clock_names)
    if not isinstance(circuit, Unmodelled):
        handshakes = confirmed(Setup(interface, handshakes, ()), circuit, time.monotonic() + _PROOF_SECONDS)
    idle = (*handshakes.other_outputs, *handshakes.idle)
    handshakes, failures = structs.replace(handshakes, other_outputs=idle, idle=()), []

    def choices(applies: object) -> tuple[bool, ...]:
        return (True, False) if applies else (True,)

    for tied, resets, overlap, errors, shares, stalls in itertools.product(
        (0, 1) if handshakes.other_inputs else (0,),
        (True, False),
        choices(handshakes.racing),
        choices(any("error" in bus.pins and not bus.is_subordinate for bus in handshakes.buses)),
        choices(any(bus.is_subordinate for bus in handshakes.buses)),
        choices(any(channel.ready for channel in handshakes.channels if not channel.inbound)),
    ):
        plan = Plan(reference, interface, handshakes, resets, overlap, tied, errors, shares, stalls)
        failures.append(why_it_fails(testbench_source(plan), reference))
        if not failures[-1]:
            return plan
    raise InputError(
        f"The transfers of `{reference.top}` depend on timing, or break the protocol, so it cannot be its own model. "
        f"Check these handshakes, or compare by cycles: {', '.join(handshakes.described())}.\n{failures[0]}"
    )


def _test(plan: Plan, rounds: int = ROUNDS) -> VerilogTestbench:
    """With fewer rounds, it runs the start of the same stimulus."""
    bench = Design.of(testbench_source(plan), "tb", NAME)
    return VerilogTestbench(bench=bench, pass_="^PASS$", plusargs=(f"+rounds={rounds}",))


def _scored(route: Route, plan: Plan, named: Sequence[str], language: Language, deadline: float) -> Testbench:
    def share(part: float) -> float:
        return max(0.0, part * (deadline - time.monotonic()))

    if language is Language.COCOTB and (fault := why_cocotb_fails(cocotb_files(plan), plan.reference)):
        raise ToolError(f"The reference passes the testbench in SystemVerilog, but not under cocotb.\n{fault}")
    sealed = _sealed(plan.reference)
    edits = mutations(sealed)
    run = MutationRun(_TransactionMutants(sealed, edits[:_MOST_MUTANTS], named))
    for rounds in (_QUICK_ROUNDS, ROUNDS):
        run.kill(_test(plan, rounds), time.monotonic() + share(_KILL_SHARE))
    for number, waves in run.prove(share(0.8)).items():
        case = _directed(plan, waves, f"{edits[number].path}:{edits[number].line}")
        if case and number in run.alive and len(plan.directed) < _MOST_DIRECTED and time.monotonic() < deadline:
            longer, alive = structs.replace(plan, directed=(*plan.directed, case)), run.alive
            if not why_it_fails(testbench_source(longer), plan.reference):
                run.kill(_test(longer), deadline)
                plan = longer if any(run.fates.get(own) is Fate.KILLED for own in alive) else plan
    survivors = tuple(
        f"{mutant.fate}: {text.name(mutant)}"
        for mutant in run.results().values()
        if mutant.fate in (Fate.SURVIVED, Fate.UNKNOWN)
    )
    counts = run.counts
    report = Report(
        route,
        plan.interface.top,
        trusted=counts.survived <= counts.killed,
        mutants=counts,
        survivors=survivors,
        notes=_notes(plan, max(0, len(edits) - _MOST_MUTANTS), counts.unknown),
    )
    return Testbench(report, cocotb_files(plan) if language is Language.COCOTB else {NAME: testbench_source(plan)})


def _notes(plan: Plan, untried: int, undecided: int) -> tuple[str, ...]:
    found = plan.handshakes
    paired = structs.replace(found, other_inputs=(), other_outputs=()).described()
    notes = [f"{ROUNDS} random rounds and {len(plan.directed)} directed cases, by transaction: {', '.join(paired)}."]
    if found.other_inputs:
        notes.append(f"In no handshake, and tied to {plan.tied}: {', '.join(found.other_inputs)}.")
    if found.other_outputs:
        notes.append(f"In no handshake, and compared only when idle: {', '.join(found.other_outputs)}.")
    if plan.interface.resets and not plan.resets_in_traffic:
        notes.append("There is no reset during traffic, since what the reference does after one depends on timing.")
    if not plan.overlaps_reads:
        notes.append("Reads do not run beside writes, since the reference's answers then depend on timing.")
    if not plan.bus_errors:
        notes.append("The bus never answers with an error, since what the reference then does depends on timing.")
    if not plan.shares_bus:
        notes.append("The bus is quiet between requests, since the reference heeds, or answers, what is not its own.")
    if not plan.stalls_long:
        notes.append("There is no long stall, since the reference's transfers then differ.")
    if undecided:
        notes.append(f"{undecided} mutants were not decided. Allow more time with --timeout.")
    if untried:
        notes.append(f"The mutants are a random sample. {untried} more were not tried.")
    return tuple(notes)


def _directed(plan: Plan, waves: Waves, place: str) -> Directed | None:
    """The transfers that a counter-example offers on each stream after its last reset, if they are few."""
    resets = plan.interface.resets
    cycles = range(0, len(waves), 2)
    start = max(
        (step for step in cycles for own in resets if waves.inputs[own.name][step] == str(own.active)), default=0
    )
    transfers = {}
    for stream in (own for own in sources_of_traffic(plan.handshakes) if own in plan.handshakes.streams):
        values, is_new = [], True
        for step in cycles[start // 2 :]:
            offers = waves.inputs[stream.valid][step] == str(int(stream.valid not in stream.active_low))
            if offers and is_new:
                values.append(int("".join(waves.inputs[name][step] for name in stream.payload) or "0", 2))
            taken = not stream.ready or waves.outputs[stream.ready][step] != str(int(stream.ready in stream.active_low))
            is_new = taken or not offers
        transfers[stream.name] = values
    longest = max(map(len, transfers.values()), default=0)
    return Directed(f"shows a fault at {place}.", transfers) if 0 < longest <= _LONGEST_DIRECTED else None
