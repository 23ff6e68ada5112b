"""The values of expressions, and the ticks of clocks, as logic in a transition system."""

import enum
from collections.abc import Callable, Mapping

from ...hdl.sva import terms
from ...hdl.sva.terms import Clock, Expression, Local, Operation, Past, Select
from ...netlist.logic import FALSE, TRUE
from ...netlist.words import BITS, Word, X, binary
from ..transition_system import TransitionSystem
from .operators import operate, selected, updated

Locals = Mapping[Local, Word]
"""The local variables of one thread of a sequence."""


class Moment(enum.Enum):
    SAMPLED = enum.auto()
    """Before anything in this step has changed."""
    EDGE = enum.auto()
    """After the clock's edge has taken effect, and before the other inputs change."""
    SETTLED = enum.auto()
    INITIAL = enum.auto()
    """Before the first step."""


class Values:
    """`signals` has each signal by its path, at the edge and once settled. `edges` are set in a step that has them."""

    def __init__(
        self,
        system: TransitionSystem,
        signals: Mapping[Moment, Mapping[str, Word]],
        edges: Mapping[terms.Edge, int],
        triggered: Callable[[terms.Sequence], int],
        guess: Callable[[], int] | None = None,
    ) -> None:
        self._system, self._signals, self._edges, self._triggered = system, signals, edges, triggered
        self._guess = guess
        """If given, what `$past` has before the first tick is free, where it would be X."""
        self._known: dict[tuple[Expression, Moment], Word] = {}
        self._kinds: dict[Expression, frozenset[type]] = {}

    def tick(self, clock: Clock) -> int:
        logic = self._system.logic
        if clock == terms.EVERY_STEP:
            return TRUE
        ticks = (logic.both(self._edges[edge], self.is_true(edge.enable or terms.ONE)) for edge in clock.edges)
        return logic.both(self._system.before(TRUE), logic.some(ticks))

    def is_true(self, condition: Expression, variables: Locals | None = None, moment: Moment = Moment.SAMPLED) -> int:
        """X is not."""
        return self._system.logic.some(bit[0] for bit in self.of(condition, variables or {}, moment))

    def of(self, expression: Expression, variables: Locals, moment: Moment = Moment.SAMPLED) -> Word:
        with_locals: dict[tuple[Expression, Moment], Word] = {}

        def value(part: Expression, moment: Moment) -> Word:
            known = with_locals if Local in self._kinds_in(part) else self._known
            if (part, moment) not in known:
                known[part, moment] = self._evaluate(part, variables, moment, value)
            return known[part, moment]

        return value(expression, moment)

    def _kinds_in(self, expression: Expression) -> frozenset[type]:
        if expression not in self._kinds:
            operands: tuple[Expression, ...] = ()
            match expression:
                case Operation():
                    operands = expression.operands
                case Select():
                    operands = expression.value, expression.index
                case terms.Sampled():
                    operands = (expression.value,)
            self._kinds[expression] = frozenset([type(expression)]).union(*map(self._kinds_in, operands))
        return self._kinds[expression]

    def _evaluate(
        self, part: Expression, variables: Locals, moment: Moment, value: Callable[[Expression, Moment], Word]
    ) -> Word:
        system, words, kinds = self._system, self._system.words, self._kinds_in(part)
        if moment is Moment.SAMPLED and terms.Signal in kinds and kinds.isdisjoint(_STATEFUL):
            # Delaying the result takes fewer registers than delaying the operands.
            return [(system.before(a), system.before(b), system.before(c)) for a, b, c in value(part, Moment.SETTLED)]
        match part:
            case terms.Constant():
                return _constant(part.bits)
            case terms.Signal():
                return _constant(part.initial) if moment is Moment.INITIAL else self._signals[moment][part.path]
            case Local():
                return variables.get(part, [X] * part.width)
            case terms.Sampled():
                return value(part.value, moment if moment is Moment.INITIAL else Moment.SAMPLED)
            case Past() if moment is Moment.INITIAL:
                return value(part.value, moment)
            case Past():
                return self._past(part) if moment is Moment.SAMPLED else value(part, Moment.SAMPLED)
            case terms.Triggered():
                matched = FALSE if moment is Moment.INITIAL else self._triggered(part.sequence)
                return [(matched, matched ^ 1, FALSE)]
            case Select():
                return selected(words, part, value(part.value, moment), value(part.index, moment))
            case Operation(operator="Update", operands=(Select() as select, new)):
                return updated(words, select, *(value(own, moment) for own in (select.value, select.index, new)))
        assert isinstance(part, Operation)
        return operate(words, part, [value(operand, moment) for operand in part.operands])

    def _past(self, past: Past) -> Word:
        system, logic = self._system, self._system.logic
        enable = logic.both(self.tick(past.clock), self.is_true(past.enable))

        def delayed(literal: int, start: int) -> int:
            if literal == start:
                return literal
            register = logic.variable()  # which starts clear, so it holds the inverse of a rail that starts set
            system.registers[register] = logic.mux(enable, literal ^ start, register)
            return register ^ start

        word, initial = self.of(past.value, {}), self.of(past.value, {}, Moment.INITIAL)
        has_history = TRUE
        for _ in range(past.ticks):
            has_history = delayed(has_history, FALSE)
            pairs = zip(word, initial, strict=True)
            word = [(delayed(new[0], old[0]), delayed(new[1], old[1]), delayed(new[2], old[2])) for new, old in pairs]
        if guess := self._guess:
            pairs = zip(word, initial, strict=True)
            word = [system.words.pick(has_history, new, binary(guess())) if old == X else new for new, old in pairs]
        return word


_STATEFUL = (Local, Past, terms.Sampled, terms.Triggered)


def _constant(bits: str) -> Word:
    return [BITS[digit] for digit in reversed(bits)]
