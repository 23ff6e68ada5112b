"""Property checking: a verdict for each assertion and cover of a design, under its assumptions."""

import enum
import time
from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from ..hdl import RESERVED, Design, Diagnostic
from ..hdl.modelling.constructs import UnmodelledError
from ..hdl.modelling.stale_reads import stale_read
from ..hdl.scope import Scope
from ..hdl.sva.refusals import UnsupportedError
from ..hdl.sva.specification import Assertion, Refusals, Role, Specification, specification_of
from ..netlist.logic import FALSE
from ..netlist.simulation import simulate
from ..sim import Waves
from .assumptions import assumed
from .engine import Answer, Method
from .goals import reach, seen_at_random
from .scope import scope_of
from .sva.confirmation import is_confirmed
from .sva.environment import Environment
from .sva.monitors import Goal, Monitors

_SAFETY_SHARE = 0.75
"""Of the time, for finite failures. The rest, and what they leave, is for liveness, covers and vacuity."""


class Truth(enum.StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    VACUOUS = "vacuous"
    """Nothing can go against the assertion, because nothing can reach it."""
    COVERED = "covered"
    UNREACHABLE = "unreachable"
    """Of a cover."""
    UNKNOWN = "unknown"


class PropertyResult(Struct, frozen=True):
    assertion: Assertion
    truth: Truth
    witness: Waves | None = None
    """From power-up to the failure or the cover. The signals that it reads come first among the outputs."""
    loop: int | None = None
    """For a witness that never ends, the step from which it repeats."""
    depth: int = 0
    """In steps: the witness's length, or how far from power-up there surely is none."""
    reason: str = ""
    """Why it is unknown."""


class Proof(Struct, frozen=True):
    results: tuple[PropertyResult, ...]
    """One for each `assert` and `cover` that the design has an instance of, and each unsupported `assume`."""
    scope: Scope = Scope()
    left_out: tuple[str, ...] = ()
    """The places of those in modules and generate branches that it does not use."""
    refusals: tuple[Diagnostic, ...] = ()
    """The constructs that are not supported. The result of each property that has one is unknown."""


def prove(design: Design, *, seconds: float = 60, assume: Sequence[str] = (), vacuity: bool = True) -> Proof:
    """Decide the assertions and covers of a sealed design, from power-up. Inputs and `assume` are as for `compare`.

    Without `vacuity`, an assertion that never applies is proved. A property that is not modelled exactly is unknown.
    Raises UnsupportedError, with the place, if it is the design that is not.
    """
    deadline = time.monotonic() + seconds
    refused: Refusals = ()
    while True:
        specification = specification_of(design, refused) if refused else specification_of(design)
        try:
            prover = _Prover(specification, Environment(specification, seconds), assume, deadline, vacuity)
            break
        except (UnmodelledError, UnsupportedError) as error:
            fault = structs.replace(error.diagnostic, excerpt="")  # the file may be private
            if not (at_fault := _statements_with(fault, specification, isinstance(error, UnmodelledError))):
                raise UnsupportedError(fault) from None
            refused += tuple((number, fault) for number in at_fault)
    results = prover.results()
    stale = stale_read(specification.plain)
    if stale and all(result.truth is not Truth.REFUTED for result in results):
        raise UnsupportedError(structs.replace(stale, excerpt=""))
    if doubt := str(structs.replace(stale, excerpt="")) if stale else prover.doubt:
        results = [
            own if own.witness else PropertyResult(own.assertion, Truth.UNKNOWN, reason=doubt) for own in results
        ]
    scope = scope_of(specification.plain, prover.system, assume)
    left_out, refusals = tuple(dict.fromkeys(specification.left_out)), tuple(specification.refusals)
    return Proof(tuple(_with_refusals(results, specification)), scope, left_out, refusals)


def _statements_with(fault: Diagnostic, specification: Specification, is_in_netlist: bool) -> list[int]:
    """Those that may hold a construct that is not modelled. Only immediate assertions are a part of the netlist."""
    return [
        number
        for number, own in enumerate(specification.statements)
        if any(signal.path == fault.symbol for signal in own.signals)
        or (
            own.assertion.path == fault.path
            and fault.line in own.lines
            and (own.timing if is_in_netlist else own.instances)
        )
    ]


def _with_refusals(results: Sequence[PropertyResult], specification: Specification) -> Iterator[PropertyResult]:
    """In the order of the source. A proof stands without an assumption, but a witness may be one that it rules out."""
    found, statements = iter(results), specification.statements
    lacking = [own.assertion for own in statements if own.refusal and own.assertion.role is Role.ASSUME]
    for statement in statements:
        if statement.refusal:
            yield PropertyResult(statement.assertion, Truth.UNKNOWN, reason=statement.refusal.message)
        elif statement.assertion.role is not Role.ASSUME:
            result = next(found)
            if result.witness and lacking:
                reason = f"It is {result.truth} without the assumption at {lacking[0]}, which is not supported."
                result = PropertyResult(result.assertion, Truth.UNKNOWN, reason=reason)
            yield result


class _Prover:
    def __init__(
        self,
        specification: Specification,
        environment: Environment,
        assume: Sequence[str],
        deadline: float,
        vacuity: bool,
    ) -> None:
        self.system, self.doubt = environment.system, ""
        self._specification, self._environment, self._deadline = specification, environment, deadline
        self._monitors = Monitors(
            specification, environment, assumed(self.system, specification.plain, assume, deadline)
        )
        statements = enumerate(specification.statements)
        self._roles = {number: own.assertion.role for number, own in statements if not own.refusal}
        self._goals = {
            number: self._monitors.goals(number) for number, role in self._roles.items() if role is not Role.ASSUME
        }
        self._applies = {
            number: self._monitors.applies(number)
            for number, role in self._roles.items()
            if vacuity and role is Role.ASSERT
        }
        self._answers: dict[int, Answer] = {FALSE: Answer(Method.STRUCTURE, proved=True)}

    def _decide(self, literals: Sequence[int], share: float, is_likely: bool = False) -> None:
        now = time.monotonic()
        self._answers |= zip(
            literals, reach(self.system, literals, now + share * (self._deadline - now), is_likely), strict=True
        )

    def results(self) -> list[PropertyResult]:
        asserted = [number for number in self._goals if self._roles[number] is Role.ASSERT]
        goals = [goal for own in self._goals.values() for goal in own]
        unsettled = self.system.logic.both(self._monitors.lawful, self._environment.unsettled)
        self._decide([unsettled, *(goal.now for number in asserted for goal in self._goals[number])], _SAFETY_SHARE)
        if not self._answers[unsettled].proved:
            self.doubt = "A combinational loop may not settle."
        self._decide([goal.now for goal in goals if goal.now not in self._answers], _SAFETY_SHARE, is_likely=True)
        self._decide([goal.for_ever for goal in goals if not self._answers[goal.now].witness], _SAFETY_SHARE)
        results = {number: self._result(number) for number in self._goals}
        triggers = {number: own for number, own in self._applies.items() if results[number].truth is Truth.PROVED}
        seen = seen_at_random(self.system, list(triggers.values()))
        triggers = {number: trigger for number, trigger in triggers.items() if trigger not in seen}
        self._decide(list(triggers.values()), 1)
        for number, trigger in triggers.items():
            if self._answers[trigger].proved:
                results[number] = structs.replace(results[number], truth=Truth.VACUOUS)
            elif not self._answers[trigger].witness:
                reason = "It holds, but was never seen to apply."
                results[number] = structs.replace(results[number], truth=Truth.UNKNOWN, reason=reason)
        return list(results.values())

    def _result(self, number: int) -> PropertyResult:
        """An assertion must hold in every instance, and a cover must be reached in every instance."""
        assertion = self._specification.statements[number].assertion
        answers = [(goal, self._answer(goal)) for goal in self._goals[number]]
        shown = [(goal, answer) for goal, answer in answers if answer.witness]
        if assertion.role is Role.ASSERT:
            if shown:
                return self._witnessed(number, Truth.REFUTED, *min(shown, key=lambda pair: pair[1].depth))
            if all(answer.proved for _, answer in answers):
                return PropertyResult(assertion, Truth.PROVED)
        elif not answers or any(answer.proved for _, answer in answers):
            return PropertyResult(assertion, Truth.UNREACHABLE)
        elif len(shown) == len(answers):
            found = [self._witnessed(number, Truth.COVERED, *pair) for pair in shown]
            return next((result for result in found if result.truth is Truth.UNKNOWN), found[0])
        depth = min(answer.depth for _, answer in answers if not answer.proved and not answer.witness)
        return PropertyResult(assertion, Truth.UNKNOWN, depth=depth, reason="The time ran out.")

    def _answer(self, goal: Goal) -> Answer:
        now = self._answers[goal.now]
        for_ever = now if now.witness else self._answers[goal.for_ever]
        return for_ever if for_ever.witness or now.proved else now

    def _witnessed(self, number: int, truth: Truth, goal: Goal, answer: Answer) -> PropertyResult:
        assert answer.witness
        statement, circuit = self._specification.statements[number], self._environment.circuit
        is_endless = not self._answers[goal.now].witness
        witness = answer.witness[:-1] if is_endless else answer.witness
        collisions, in_loop = self.system.watch([goal.collision, goal.in_loop], witness)
        if any(collisions):
            reason = "Threads with different local variables meet at one point of a property, which is not modelled."
            return PropertyResult(statement.assertion, Truth.UNKNOWN, reason=reason)
        names = [*(signal.path for signal in statement.signals), *(port.name for port in circuit.interface.outputs)]
        watching = structs.replace(circuit, outputs={name: circuit.outputs[name] for name in names})
        waves = simulate(
            watching,
            structs.replace(self.system.waves(witness), clocks=circuit.clocks, expected={"": [""] * len(witness)}),
        )
        if not is_confirmed(self._specification, number, waves):
            reason = "The netlist has a witness, but a simulator does not show it. Look for a race or a loop."
            return PropertyResult(statement.assertion, Truth.UNKNOWN, reason=reason)
        outputs = {name: column for name, column in waves.outputs.items() if name not in waves.inputs}
        inputs = {
            name: column for name, column in waves.inputs.items() if name in circuit.clocks or RESERVED not in name
        }
        waves = structs.replace(waves, inputs=inputs, outputs=outputs, expected={})
        return PropertyResult(statement.assertion, truth, waves, in_loop.index(1) if is_endless else None, len(witness))
