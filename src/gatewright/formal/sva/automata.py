"""Properties as alternating automata, laid out as registers: one for each state, with its local variables.

A monitor seeks a run on which its property holds. Where all threads must succeed, each has its state's register. Where
one must, free inputs guess which, and a wrong guess ends the run. So an assertion's monitor is that of its negation.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import Struct

from ...hdl.sva import terms
from ...hdl.sva.terms import Concurrent, Local, Negation, Property, can_be_empty
from ...netlist.logic import FALSE, TRUE
from ...netlist.words import Word, X
from ..transition_system import TransitionSystem
from .sequences import Prospects, Stepper, limit
from .values import Locals, Moment, Values


class _Thread(terms.Term, frozen=True):
    """Some match of `rest`, or with `is_universal` every match, is followed by `then`.

    With no `then`, there must be a match, or with `is_universal` none. A strong one may not go on for ever.
    """

    rest: terms.Sequence
    then: Property | None
    is_universal: bool
    strong: bool


class _Waiting(terms.Term, frozen=True):
    until: terms.Until
    is_negated: bool
    strong: bool


_State = _Thread | _Waiting


class _Transition(NamedTuple):
    guard: int
    target: _State
    variables: Locals


class _Outcome(NamedTuple):
    """What an obligation comes to in this step: a failure, or further obligations."""

    fails: int
    transitions: list[_Transition]


class Monitor(Struct, frozen=True):
    """Literals of a transition system."""

    fails: int
    succeeds: int
    """The last obligation has just been met."""
    is_running: int
    progress: int
    """A run that goes on for ever is a success if this is set again and again."""
    can_run_for_ever: bool
    collision: int
    """Two threads with different local variables met in one state, and one was dropped. The run then shows nothing."""


class Automaton:
    """`guess` gives a new free input."""

    def __init__(self, system: TransitionSystem, values: Values, guess: Callable[[], int], rule: Concurrent) -> None:
        self._system, self._logic, self._values, self._guess, self._rule = system, system.logic, values, guess, rule
        clocks = {part.clock for part in terms.parts(rule.body) if isinstance(part, terms.Boolean | terms.Until)}
        self._has_one_clock = clocks == {rule.clock}
        self._enable = values.tick(rule.clock) if self._has_one_clock else TRUE
        """With one clock the automaton sees only its ticks, which keeps the logic small."""
        self._stepper, self._prospects = Stepper(self._logic, self._tick, values.of), Prospects()
        self._active: dict[_State, int] = {}
        self._variables: dict[_State, dict[Local, Word]] = {}
        self._outcomes: dict[_State, _Outcome] = {}

    def _tick(self, clock: terms.Clock) -> int:
        return TRUE if self._has_one_clock else self._values.tick(clock)

    def monitor(self, every_attempt: bool) -> Monitor:
        """Of all attempts at once, or of one at a time, which starts at any tick."""
        system, logic, rule = self._system, self._logic, self._rule
        first = self._expand(rule.body, {})
        self._explore(first)
        was_running = logic.some(self._active.values())
        start = self._values.tick(rule.clock)
        if rule.once:
            start = logic.both(start, system.before(system.ever(start)) ^ 1)
        elif self._active and not every_attempt:
            start = logic.every([start, was_running ^ 1, self._guess()])
        sources = self._sources(start, first)
        disabled, disabled_later = (self._values.is_true(rule.disable, {}, at) for at in (Moment.EDGE, Moment.SETTLED))
        fails = logic.both(disabled ^ 1, logic.some(logic.both(on, outcome.fails) for on, outcome in sources))
        arrivals = self._arrivals(sources)
        survives = logic.some([fails, disabled, disabled_later]) ^ 1
        self._advance(arrivals, survives)
        collisions = [self._store(state, arrivals[state]) for state in self._active]
        goes_on = logic.some(transition.guard for own in arrivals.values() for transition in own)
        return Monitor(
            fails,
            logic.every([logic.some(on for on, _ in sources), disabled ^ 1, fails ^ 1, goes_on ^ 1]),
            was_running,
            self._progress(),
            can_run_for_ever=any(not state.strong for state in self._active),
            collision=logic.both(survives, logic.some(collisions)),
        )

    def failures(self) -> int:
        """Whether any attempt fails in this step, in an automaton that needs no guess. The others go on."""
        logic, first = self._logic, self._expand(self._rule.body, {})
        self._explore(first)
        sources = self._sources(self._values.tick(self._rule.clock), first)
        self._advance(self._arrivals(sources), TRUE)
        return logic.some(logic.both(on, outcome.fails) for on, outcome in sources)

    def _sources(self, start: int, first: _Outcome) -> list[tuple[int, _Outcome]]:
        """Each obligation, after whether it is due in this step."""
        due = ((self._logic.both(self._enable, self._active[state]), own) for state, own in self._outcomes.items())
        return [(start, first), *due]

    def _advance(self, arrivals: dict[_State, list[_Transition]], survives: int) -> None:
        logic = self._logic
        for state, active in self._active.items():
            arrives = logic.some(transition.guard for transition in arrivals[state])
            self._system.registers[active] = logic.both(survives, logic.mux(self._enable, arrives, active))

    def _explore(self, first: _Outcome) -> None:
        new, pending = self._logic.variable, list(first.transitions)
        for _, state, _ in pending:  # the list grows
            if state not in self._active:
                used = (part for part in terms.parts(state) if isinstance(part, Local))
                self._active[state] = new()
                self._variables[state] = {own: [(new(), new(), new()) for _ in range(own.width)] for own in used}
                self._outcomes[state] = self._step(state, self._variables[state])
                pending += self._outcomes[state].transitions
                limit(len(self._active))

    def _arrivals(self, sources: Iterable[tuple[int, _Outcome]]) -> dict[_State, list[_Transition]]:
        arrivals = defaultdict(list)
        for on, outcome in sources:
            for transition in self._under(on, outcome).transitions:
                arrivals[transition.target].append(transition)
        return arrivals

    def _store(self, state: _State, arrivals: list[_Transition]) -> int:
        """Loads a state's local variables. Gives whether the threads that arrive disagree on them."""
        logic, words, clashes = self._logic, self._system.words, []
        for local, held in self._variables[state].items():
            offers = [(guard, variables.get(local, [X] * local.width)) for guard, _, variables in arrivals]
            value = held
            for guard, word in offers:
                value = [words.pick(guard, new, old) for new, old in zip(word, value, strict=True)]
            clashes += [logic.both(guard, logic.every(map(words.same, word, value)) ^ 1) for guard, word in offers[:-1]]
            for old, new in zip(held, value, strict=True):
                self._system.registers |= zip(old, new, strict=True)
        return logic.some(clashes)

    def _progress(self) -> int:
        """The breakpoint construction: threads in strong states owe an end. When none owes, all are charged anew."""
        logic, registers = self._logic, self._system.registers
        owes = {state: logic.variable() for state in self._active if state.strong}
        is_clear = logic.some(owes.values()) ^ 1
        arrivals = self._arrivals((debt, self._outcomes[state]) for state, debt in owes.items())
        for state, debt in owes.items():
            passed_on = logic.mux(self._enable, logic.some(transition.guard for transition in arrivals[state]), debt)
            registers[debt] = logic.both(registers[self._active[state]], logic.either(is_clear, passed_on))
        return is_clear

    def _expand(self, rule: Property, variables: Locals, is_negated: bool = False) -> _Outcome:
        """The first step of a property."""
        match rule:
            case Negation(body):
                return self._expand(body, variables, not is_negated)
            case terms.Conjunction(left, right):
                sides = [self._expand(side, variables, is_negated) for side in (left, right)]
                return self._any(sides) if is_negated else self._all(sides)
            case terms.Matches(sequence, strong):
                return self._step(_Thread(sequence, None, is_negated, strong != is_negated), variables)
            case terms.Implication(antecedent, consequent):
                then = Negation(consequent) if is_negated else consequent
                return self._step(_Thread(antecedent, then, not is_negated, strong=is_negated), variables)
        assert isinstance(rule, terms.Until)
        return self._step(_Waiting(rule, is_negated, rule.strong != is_negated), variables)

    def _step(self, state: _State, variables: Locals) -> _Outcome:
        if isinstance(state, _Waiting):
            until, stay = state.until, _Outcome(FALSE, [_Transition(TRUE, state, variables)])
            holds, release = (self._expand(side, variables, state.is_negated) for side in (until.holds, until.release))
            outer, inner = (self._all, self._any) if state.is_negated else (self._any, self._all)
            tick = self._tick(until.clock)
            return self._all([self._under(tick, outer([release, inner([holds, stay])])), self._under(tick ^ 1, stay)])
        options = []
        for guard, after, rest in self._stepper.moves(state.rest, variables):
            if can_be_empty(rest):
                ended = _Outcome(TRUE if state.is_universal else FALSE, [])
                options.append((guard, self._expand(state.then, after) if state.then else ended))
            if self._prospects.can_go_on(rest):
                target = _Thread(rest, state.then, state.is_universal, state.strong)
                options.append((guard, _Outcome(FALSE, [_Transition(TRUE, target, after)])))
        if state.is_universal:
            return self._all([self._under(guard, outcome) for guard, outcome in options])
        return self._any([self._all([_Outcome(guard ^ 1, []), outcome]) for guard, outcome in options])

    def _under(self, condition: int, outcome: _Outcome) -> _Outcome:
        both = self._logic.both
        guarded = (transition._replace(guard=both(condition, transition.guard)) for transition in outcome.transitions)
        return _Outcome(both(condition, outcome.fails), [own for own in guarded if own.guard != FALSE])

    def _all(self, outcomes: list[_Outcome]) -> _Outcome:
        transitions = [transition for outcome in outcomes for transition in outcome.transitions]
        return _Outcome(self._logic.some(outcome.fails for outcome in outcomes), transitions)

    def _any(self, outcomes: list[_Outcome]) -> _Outcome:
        """One that succeeds at once is taken, and otherwise a guess chooses among those that do not fail at once."""
        logic, transitions = self._logic, []
        burdens = (logic.some([own.fails, *(transition.guard for transition in own.transitions)]) for own in outcomes)
        is_open = logic.every(burdens)
        lasting = [outcome for outcome in outcomes if outcome.transitions and outcome.fails != TRUE]
        for place, outcome in enumerate(lasting):
            is_last_chance = logic.every(later.fails for later in lasting[place + 1 :])
            wanted = TRUE if is_last_chance == TRUE else logic.either(is_last_chance, self._guess())
            chosen = logic.every([is_open, outcome.fails ^ 1, wanted])
            transitions += self._under(chosen, outcome).transitions
            is_open = logic.both(is_open, chosen ^ 1)
        return _Outcome(logic.every(outcome.fails for outcome in outcomes), transitions)
