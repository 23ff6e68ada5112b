"""Each assertion, assumption and cover of a design as literals of a transition system."""

from typing import NamedTuple

from msgspec import structs

from ...hdl import Diagnostic
from ...hdl.sva import terms
from ...hdl.sva.refusals import UnsupportedError
from ...hdl.sva.specification import Role, Specification, Statement, Timing
from ...netlist.logic import FALSE, TRUE
from ..liveness import lasso
from .automata import Monitor
from .environment import Environment


class Goal(NamedTuple):
    """What the engines seek: the failure of an assertion, or the success of a cover."""

    now: int
    """Set where a finite run shows it."""
    for_ever: int = FALSE
    """Set where a loop closes that shows it."""
    in_loop: int = FALSE
    collision: int = FALSE
    """Set where a monitor lost track, so that the run shows nothing."""


class Monitors:
    """`allowed` is a further assumption. Raises UnsupportedError."""

    def __init__(self, specification: Specification, environment: Environment, allowed: int) -> None:
        self._statements, self._environment = specification.statements, environment
        self._system, self._logic = environment.system, environment.system.logic
        self._recurring, self._collisions = list(environment.fairness), list[int]()
        broken = [allowed ^ 1, environment.allowed ^ 1]
        for number, statement in enumerate(self._statements):
            if statement.assertion.role is Role.ASSUME:
                broken += [failed for _, failed in self._claims(number)]
                for rule in statement.instances:
                    monitor = self._monitor(statement, rule, rule.body)
                    broken.append(monitor.fails)
                    self._recurring += [monitor.progress] if monitor.progress != TRUE else []
                    self._collisions.append(monitor.collision)
        self.lawful = self._system.ever(self._logic.some(broken)) ^ 1
        """Whether every assumption has held so far."""

    def goals(self, number: int) -> list[Goal]:
        """One for each instance of an assertion or a cover."""
        statement, both = self._statements[number], self._logic.both
        is_cover = statement.assertion.role is Role.COVER
        claims = (both(reached, failed ^ 1) if is_cover else failed for reached, failed in self._claims(number))
        goals = [Goal(both(self.lawful, claim), collision=self._logic.some(self._collisions)) for claim in claims]
        for rule in statement.instances:
            covered = terms.Conjunction(rule.body, terms.trigger(rule.body, rule.clock))
            goals.append(self._goal(self._monitor(statement, rule, covered if is_cover else terms.Negation(rule.body))))
        return goals

    def applies(self, number: int) -> int:
        """Set where some instance of an assertion is not vacuous."""
        statement = self._statements[number]
        # `assert (0)` says that it is never reached, so that does not make it vacuous.
        reached = [TRUE if statement.is_prohibition else reached for reached, _ in self._claims(number)]
        for rule in statement.instances:
            reached.append(self._monitor(statement, rule, terms.trigger(rule.body, rule.clock)).succeeds)
        return self._logic.both(self.lawful, self._logic.some(reached))

    def _goal(self, monitor: Monitor) -> Goal:
        logic = self._logic
        goal = Goal(
            logic.both(self.lawful, monitor.succeeds), collision=logic.some([monitor.collision, *self._collisions])
        )
        if not monitor.can_run_for_ever:
            return goal
        throughout = logic.both(self.lawful, monitor.is_running)
        loop = lasso(self._system, self._environment.guess(), throughout, [*self._recurring, monitor.progress])
        return goal._replace(for_ever=loop.closes, in_loop=loop.in_loop)

    def _claims(self, number: int) -> list[tuple[int, int]]:
        environment, both = self._environment, self._logic.both
        when = {Timing.ALWAYS: environment.is_settled, Timing.START: environment.is_start}
        counts = when.get(self._statements[number].timing or Timing.EDGE, TRUE)
        return [(both(counts, reached), both(counts, failed)) for reached, failed in environment.claims(number)]

    def _monitor(self, statement: Statement, rule: terms.Concurrent, body: terms.Property) -> Monitor:
        try:
            is_assumed = statement.assertion.role is Role.ASSUME
            edges = [part for part in terms.parts(rule) if isinstance(part, terms.Edge)]
            edges = [edge for edge in edges if edge.enable or (rule.reads_at_edge and edge in rule.clock.edges)]
            if not all(map(self._environment.is_input, edges)):
                raise UnsupportedError("`iff`, or a condition in procedural code, with a clock that is not an input")
            return self._environment.automaton(structs.replace(rule, body=body), is_assumed).monitor(
                every_attempt=is_assumed
            )
        except UnsupportedError as error:
            place = statement.assertion
            raise UnsupportedError(Diagnostic(place.path, place.line, f"`prove` does not support {error}.")) from None
