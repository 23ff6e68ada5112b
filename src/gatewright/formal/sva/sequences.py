"""Sequences as nondeterministic automata. A state is the rest of the sequence: its partial derivative."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...hdl.sva import terms
from ...hdl.sva.refusals import UnsupportedError
from ...hdl.sva.terms import EMPTY, Concatenation, FirstMatch, Intersection, Repetition, Sequence, can_be_empty
from ...netlist.logic import FALSE, TRUE, Logic
from ...netlist.words import Word
from ...tools import check_deadline
from .values import Locals

MAX_STATES = 5000


class Move(NamedTuple):
    """If `guard` is set in this step, `rest` is left to match from the next. If that can be empty, this is a match."""

    guard: int
    variables: Locals
    rest: Sequence


def limit(states: int) -> None:
    check_deadline()
    if states > MAX_STATES:
        raise UnsupportedError(f"a property whose automaton has over {MAX_STATES:,} states")


class Stepper:
    def __init__(
        self, logic: Logic, tick: Callable[[terms.Clock], int], value: Callable[[terms.Expression, Locals], Word]
    ) -> None:
        self._logic, self._tick, self._value = logic, tick, value

    def moves(self, sequence: Sequence, variables: Locals) -> list[Move]:
        found = [move for move in self._moves(sequence, variables) if move.guard != FALSE]
        limit(len(found))
        return found

    def _after(self, move: Move, sequence: Sequence) -> Iterator[Move]:
        """The moves of a sequence in the same step as another move."""
        for guard, variables, rest in self.moves(sequence, move.variables):
            yield Move(self._logic.both(move.guard, guard), variables, rest)

    def _moves(self, sequence: Sequence, variables: Locals) -> Iterator[Move]:
        match sequence:
            case terms.Boolean(condition, clock):
                tick, holds = self._tick(clock), self._logic.some(bit[0] for bit in self._value(condition, variables))
                yield Move(self._logic.both(tick, holds), variables, EMPTY)
                yield Move(tick ^ 1, variables, sequence)
            case Concatenation(first, second, overlaps=False):
                yield from (move._replace(rest=_then(move.rest, second)) for move in self.moves(first, variables))
                yield from self.moves(second, variables) if can_be_empty(first) else ()
            case Concatenation(first, second):
                for move in self.moves(first, variables):
                    if move.rest != EMPTY:
                        yield move._replace(rest=Concatenation(move.rest, second, overlaps=True))
                    yield from self._after(move, second) if can_be_empty(move.rest) else ()
            case Repetition(body, least, most) if most != 0:
                again = EMPTY if most == 1 else Repetition(body, max(0, least - 1), most and most - 1)
                yield from (move._replace(rest=_then(move.rest, again)) for move in self.moves(body, variables))
            case terms.Union(choices):
                yield from (move for choice in choices for move in self.moves(choice, variables))
            case Intersection(left, right):
                for move in self.moves(left, variables):
                    yield from (
                        both._replace(rest=Intersection(move.rest, both.rest)) for both in self._after(move, right)
                    )
            case terms.Assignment(body, target, value):
                for move in self.moves(body, variables):
                    if move.rest != EMPTY:
                        yield move._replace(rest=terms.Assignment(move.rest, target, value))
                    if can_be_empty(move.rest):
                        yield Move(move.guard, {**move.variables, target: self._value(value, move.variables)}, EMPTY)
            case FirstMatch(threads) if not can_be_empty(sequence):
                yield from self._first_match(threads, variables)

    def _first_match(self, threads: frozenset[Sequence], variables: Locals) -> Iterator[Move]:
        """The subset construction, since one thread's match must end all the others."""
        logic, moves = self._logic, [move for thread in threads for move in self.moves(thread, variables)]
        matched = logic.some(move.guard for move in moves if can_be_empty(move.rest))
        yield Move(matched, variables, EMPTY)
        subsets = {frozenset[Sequence](): matched ^ 1}
        for guard in dict.fromkeys(move.guard for move in moves if not can_be_empty(move.rest)):
            added = {move.rest for move in moves if move.guard == guard and not can_be_empty(move.rest)}
            split: dict[frozenset[Sequence], int] = {}
            for subset, condition in subsets.items():
                for larger, taken in ((subset, guard ^ 1), (subset | added, guard)):
                    if (narrower := logic.both(condition, taken)) != FALSE:
                        split[larger] = logic.either(split.get(larger, FALSE), narrower)
            subsets = split
            limit(len(subsets))
        yield from (Move(condition, variables, FirstMatch(subset)) for subset, condition in subsets.items() if subset)


def _then(first: Sequence, second: Sequence) -> Sequence:
    return second if first == EMPTY else first if second == EMPTY else Concatenation(first, second)


class Prospects:
    """Whether a sequence could still match if every condition were true. A thread that could not has failed."""

    def __init__(self) -> None:
        self._stepper = Stepper(Logic(), lambda _: TRUE, lambda *_: [(TRUE, FALSE, FALSE)])
        self._known: dict[Sequence, bool] = {}

    def can_go_on(self, sequence: Sequence) -> bool:
        if sequence in self._known:
            return self._known[sequence]
        parents: dict[Sequence, Sequence | None] = {sequence: None}
        pending = [sequence]
        while pending:
            state: Sequence | None = pending.pop()
            assert state is not None
            rests = [move.rest for move in self._stepper.moves(state, {})]
            if any(can_be_empty(rest) or self._known.get(rest) for rest in rests):
                while state is not None:
                    self._known[state], state = True, parents[state]
                return True
            fresh = [rest for rest in dict.fromkeys(rests) if rest not in parents and rest not in self._known]
            parents |= dict.fromkeys(fresh, state)
            pending += fresh
            limit(len(parents))
        self._known |= dict.fromkeys(parents, False)
        return False
