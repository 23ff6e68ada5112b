"""The miter of two designs whose registers, memories and inner nets are matched.

The candidate reads the reference's copy of whatever is matched, and must in return store the same into it, or drive
it with the same. By induction over rounds, the designs are equivalent if no such obligation can fail. A wrong match can
only cost a proof.
"""

import copy
import enum
from collections import defaultdict
from collections.abc import Collection, Mapping

from msgspec import structs

from ..hdl import Basis, Direction, Port, Reset
from ..netlist.logic import FALSE, TRUE, Copy
from ..netlist.memories import decoded, written
from ..netlist.shared_logic import SharedLogic, Side
from ..netlist.words import Bit, Word, binary
from .transition_system import TransitionSystem

_CUT_POINTS = "cut points"
"""No port can have this name."""


class Values(enum.Enum):
    FOUR_STATE = enum.auto()
    """Registers start as X, and may hold it, as in a simulator."""
    TWO_STATE = enum.auto()
    """As in hardware: matched registers start with the same 0 or 1, and take the candidate's in place of a stored X."""


class Obligation(enum.Enum):
    OUTPUT = "output"
    REGISTER = "register"
    NET = "net"
    MEMORY = "memory"


Part = tuple[Obligation, str]


class MatchedMiter:
    def __init__(self, shared: SharedLogic, reference: Side, candidate: Side, values: Values, swapped: bool) -> None:
        """If the designs are `swapped`, it is the candidate's outputs that are wanted."""
        self.shared, self.reference, self.candidate, self.values = shared, reference, candidate, values
        self.originals = {stored.held: stored for stored in reference.storage.values()}
        self.matched = {stored.held for stored in candidate.storage.values() if stored.held in self.originals}
        self.failures: dict[Part, int] = {}
        """For each obligation that structure does not settle, the literal that is set in a round in which it fails."""
        self.latches: list[tuple[Part, int]] = []
        """The failures that can also come at power-up, while the inputs are X."""
        self.compared: dict[Part, list[tuple[Bit, Bit]]] = defaultdict(list)
        """The pairs of bits that an obligation is about, unless it is a memory's."""
        for name, word in reference.outputs.items():
            actual, wanted = (word, candidate.outputs[name]) if swapped else (candidate.outputs[name], word)
            if actual != wanted:
                self._require((Obligation.OUTPUT, name), shared.words.violates(actual, wanted))
                self.compared[Obligation.OUTPUT, name] += zip(actual, wanted, strict=True)
        for bit, driven in candidate.replaced.items():
            part, failure = (Obligation.NET, candidate.name_of(bit)), shared.words.same(driven, candidate.nets[bit]) ^ 1
            self._require(part, failure)
            self.latches.append((part, failure))  # it may reach a latch or a clock
            self.compared[part].append((driven, candidate.nets[bit]))
        for bit, stored in candidate.storage.items():
            original = self.originals.get(stored.held)
            if original and (original.value, original.events) != (stored.value, stored.events):
                part = Obligation.REGISTER, candidate.name_of(bit)
                failure = self._departs([shared.next_value(stored)], [shared.next_value(original)])
                self._require(part, failure)
                self.compared[part].append((stored.value, original.value))
                if not stored.events or not original.events:
                    self.latches.append((part, failure))
        for name in candidate.views.keys() & candidate.write_ports.keys():
            self._require((Obligation.MEMORY, name[1:]), self._is_written_otherwise(name))

    def drop(self, parts: Collection[Part]) -> None:
        """Forget obligations that are known to hold."""
        self.failures = {part: failure for part, failure in self.failures.items() if part not in parts}
        self.latches = [(part, failure) for part, failure in self.latches if part not in parts]

    def only(self, part: Part) -> "MatchedMiter":
        """With one of the obligations. They can be proved one by one, since none assumes another."""
        piece = copy.copy(self)
        piece.drop(self.failures.keys() - {part})
        return piece

    def _require(self, part: Part, failure: int) -> None:
        if failure != FALSE:
            self.failures[part] = self.shared.logic.either(self.failures.get(part, FALSE), failure)

    def _departs(self, actual: Word, wanted: Word) -> int:
        words = self.shared.words
        if self.values == Values.TWO_STATE:
            return FALSE if actual == wanted else words.violates(actual, wanted)
        return words.logic.every(map(words.same, actual, wanted)) ^ 1

    def _is_written_otherwise(self, name: str) -> int:
        shared, view, shape = self.shared, self.candidate.views[name], self.candidate.module.memories[name]
        anywhere = [binary(shared.logic.variable()) for _ in range(shape.address_bits)]
        address, is_valid = decoded(shared.words, shape, anywhere)
        old = self.reference.arrays[view.of].any_word()
        wanted = written(shared.words, self.reference.write_ports[view.of], shared.fires, view.literals(address), old)
        own_old = [old[column] for column in view.columns]
        actual = written(shared.words, self.candidate.write_ports[name], shared.fires, address, own_old)
        return shared.logic.both(is_valid, self._departs(actual, [wanted[column] for column in view.columns]))


class Abstraction:
    """A miter as a transition system with a step for each round. Only the `kept` bits are registers.

    Any other stored bit is a cut point, which may have any value in any round. With `kept` None, the rounds are not
    related at all. `watched` bits stay in the system even if no obligation depends on them. With `from_zero`, two-state
    registers start clear, which is for simulation alone. With `cuts_logic`, logic that both designs share is cut too,
    and `cut_nets` are cut in any case. With `unknown_in_reset`, a two-state register that only the candidate has is X
    until the reset is over, as one that only the reference has is.
    """

    def __init__(
        self,
        miter: MatchedMiter,
        kept: Collection[Bit] | None,
        resets: Collection[Reset] = (),
        watched: Collection[Bit] = (),
        from_zero: bool = False,
        cuts_logic: bool = False,
        cut_nets: Collection[Bit] = (),
        unknown_in_reset: bool = False,
    ) -> None:
        shared, self._miter, self._from_zero = miter.shared, miter, from_zero
        self._unknown_in_reset = unknown_in_reset and bool(resets)
        self.system = system = TransitionSystem(shared.interface, reset=False)
        self._logic, self._is_two_state = system.logic, miter.values == Values.TWO_STATE
        self._started = system.before(TRUE) if kept is not None else FALSE
        self.all_known = self._logic.variable()
        """It adds no behaviour. Without it a random word would never be free of X, and SAT sweeping would be blind."""
        self.known_flags: list[int] = []
        """For each cut point that may be X, a variable. It is X if that and `all_known` are both clear."""
        self._values: dict[int, int] = {}
        self._pending: list[tuple[int, Bit, int | None]] = []
        """Each register, the bit whose value it takes, and which rail. With None it is that bit, made 0 or 1."""
        storage = {
            stored.held: stored for side in (miter.candidate, miter.reference) for stored in side.storage.values()
        }
        following = {held: shared.next_value(storage[held]) for held in kept or ()}
        self._drive_inputs(resets)
        self._at_power_up = self._power_up(storage)
        steps = {
            rail & ~1: new for held, bit in following.items() for rail, new in zip(held, bit, strict=True) if rail > 1
        }
        if kept is not None:
            steps |= {old[rail]: new[rail] for new, old in shared.previous.items() for rail in (0, 1)}
        roots = [*miter.failures.values(), *(rail for held in watched for rail in held)]
        needed = {2 * node for node in shared.logic.cone(roots, steps)}
        while extra := self._siblings([*storage, *shared.previous.values()], needed):
            needed |= {2 * node for node in shared.logic.cone(extra, steps)}
        for held, stored in storage.items():
            if held[0] & ~1 in needed and held in following:
                self._keep(held, following[held], is_latch=not stored.events)
            elif held[0] & ~1 in needed:
                self._cut(held, self._is_two_state and self._is_hardware(held))
        for bit in shared.unconstrained:
            self._cut(bit, self._is_two_state)
        for event, old in shared.previous.items():
            if old[0] in needed and kept is not None:
                for rail in (0, 1):
                    self._values[old[rail]] = self._register(self._at_power_up(event[rail]), event, rail)
            elif old[0] in needed:
                self._cut(old, is_known=False)
        if cuts_logic:
            self._values |= {literal: self._logic.variable() for literal in self._shared_gates(steps, needed)}
        uncut = Copy(shared.logic, self._values, self._logic)
        for net in cut_nets:
            self._cut(net, is_known=uncut(net[0]) ^ uncut(net[1]) == 1)
        self.copy = Copy(shared.logic, self._values, self._logic)
        self._close()

    @staticmethod
    def _siblings(bits: Collection[Bit], needed: set[int]) -> list[int]:
        """The rails that are missing, of the bits that have a rail among the needed."""
        rails = ([rail & ~1 for rail in bit if rail > TRUE] for bit in bits)
        return [rail for own in rails if not needed.isdisjoint(own) for rail in own if rail not in needed]

    def _shared_gates(self, steps: Mapping[int, int], needed: set[int]) -> list[int]:
        """The last gates that both designs share, and that have nothing to do with the registers that are kept."""
        miter, logic = self._miter, self._miter.shared.logic
        first, second = (logic.cone(side.rails()) for side in (miter.reference, miter.candidate))
        control = logic.cone([new for old, new in steps.items() if old in needed])
        shared, reached = set(first).intersection(second).difference(control), {old >> 1 for old in steps}
        last = []
        for node in sorted(literal >> 1 for literal in needed):
            operands = [literal >> 1 for literal in logic.gates[node] or ()]
            if not reached.isdisjoint(operands):
                reached.add(node)
            if node in reached or node not in shared:
                last += [own for own in operands if own in shared and own not in reached and logic.gates[own]]
        return [2 * node for node in dict.fromkeys(last)]

    def _is_hardware(self, held: Bit) -> bool:
        """A register that only the reference has keeps its X, which says that its value does not matter."""
        return held[2] == FALSE and (held in self._miter.matched or held not in self._miter.originals)

    def _assign(self, variables: Bit, values: Bit) -> None:
        self._values |= {old & ~1: new ^ (old & 1) for old, new in zip(variables, values, strict=True) if old > TRUE}

    def _drive_inputs(self, resets: Collection[Reset]) -> None:
        """Resets are active up to the round in which the last of the clocks' edges first fires."""
        system, inputs = self.system, dict(self.system.chosen)
        seen = [
            system.ever(self._logic.both(level, system.before(level ^ 1)))
            for clock in (system.interface.clocks if resets else ())
            for level, is_used in zip(inputs[clock.name][0], (clock.rising, clock.falling), strict=False)
            if is_used and clock.evidence != Basis.NAME
        ]
        self._after_reset = system.before(self._logic.every(seen)) if resets else TRUE
        for reset in resets:
            inputs[reset.name] = [system.words.pick(self._after_reset, inputs[reset.name][0], binary(reset.active))]
        for name, word in self._miter.shared.inputs.items():
            for variables, values in zip(word, inputs[name], strict=True):
                self._assign(variables, values)

    def _power_up(self, storage: Collection[Bit]) -> Copy:
        """The round before the first: the clocks have their first values, other inputs are X, and nothing fires."""
        shared = self._miter.shared
        bits = [*storage, *(bit for word in shared.inputs.values() for bit in word)]
        values = {rail & ~1: FALSE for bit in bits for rail in bit if rail > TRUE}
        for name in shared.interface.clocking.clock_names:
            values |= {rail: self._values[rail] for rail in shared.inputs[name][0] if rail > TRUE}
        levels = Copy(shared.logic, values, self._logic)
        values |= {old[rail]: levels(event[rail]) for event, old in shared.previous.items() for rail in (0, 1)}
        return Copy(shared.logic, values, self._logic)

    def _cut(self, held: Bit, is_known: bool) -> None:
        logic = self._logic
        level, known = logic.variable(), TRUE
        if not is_known and held[1] != FALSE:
            self.known_flags.append(logic.variable())
            known = logic.either(self.all_known, self.known_flags[-1])
        floats = logic.both(known ^ 1, level) if held[2] else FALSE
        self._assign(held, (logic.both(known, level), logic.both(known, level ^ 1), floats))

    def _register(self, start: int, following: Bit, rail: int | None) -> int:
        register = self._logic.variable()
        literal = register ^ start if start <= TRUE else self._logic.mux(self._started, register, start)
        self._pending.append((register ^ (start == TRUE), following, rail))
        return literal

    def _keep(self, held: Bit, following: Bit, is_latch: bool) -> None:
        one, zero, floats = self._at_power_up.all(following if is_latch else held)
        is_hardware = self._is_two_state and not self._from_zero and self._is_hardware(held) and held[1] != FALSE
        if self._is_two_state and self._from_zero:
            zero = one ^ 1
        elif is_hardware and (held in self._miter.matched or not self._unknown_in_reset):
            self._assign(held, binary(self._register(self._level(one, zero), following, None)))
            return
        one, zero, floats = (
            self._register(start, following, rail) if held[rail] else FALSE
            for rail, start in enumerate((one, zero, floats))
        )
        value = (one, zero, floats)
        if is_hardware:
            value = self.system.words.pick(self._after_reset, binary(self._level(one, zero)), value)
        self._assign(held, value)

    def _level(self, one: int, zero: int) -> int:
        """The level of a bit with these rails, which is any if it is X."""
        return self._logic.either(one, self._logic.both(zero ^ 1, self._logic.variable()))

    def _close(self) -> None:
        system, logic, miter = self.system, self._logic, self._miter
        for register, following, rail in self._pending:
            new = self.copy(following[rail or 0])
            if rail is None and new ^ self.copy(following[1]) != 1:
                new = logic.either(new, logic.both(self.copy(following[1]) ^ 1, logic.variable()))
            system.registers[register & ~1] = new ^ (register & 1)
        self.failures = {part: self.copy(failure) for part, failure in miter.failures.items()}
        for part, failure in miter.latches:
            at_first = logic.both(self._started ^ 1, self._at_power_up(failure))
            self.failures[part] = logic.either(self.failures.get(part, FALSE), at_first)
        system.bad = logic.some(self.failures.values())
        self._free_the_rest()

    def _free_the_rest(self) -> None:
        """Make an input of each variable that is not yet an input or a register."""
        system = self.system
        taken = {FALSE, *system.variables, *system.registers}
        free = [2 * node for node, gate in enumerate(system.logic.gates) if not gate and 2 * node not in taken]
        system.free[_CUT_POINTS] = free
        ports = (*self._miter.shared.interface.ports, Port(_CUT_POINTS, Direction.INPUT, len(free)))
        system.interface = structs.replace(system.interface, ports=ports)
