"""Two designs side by side, with one step for each clock cycle. It serves to find differences, and proves nothing.

All clocks tick together, resets are active for the first cycle only, inputs change while the clocks are low, and
memories are sparse. That leaves out much of what `equiv` compares, and makes the rest far cheaper to search.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import structs

from ..hdl import Clocking
from ..hdl.modelling.constructs import UnmodelledError
from ..netlist.circuit import Circuit
from ..netlist.compared_constants import fields
from ..netlist.frontend import Reading
from ..netlist.logic import FALSE, TRUE, Copy, Logic
from ..netlist.sparse_memories import SparseLowering
from ..netlist.words import Bit, Word, Words, binary
from .assumptions import holds
from .transition_system import TransitionSystem, Witness

State = dict[int, int]
"""For each variable that is stored, its value."""
Merged = Mapping[str, Sequence[tuple[Bit, Bit]]]
"""For some of the candidate's registers, by name: the reference's variables for each bit, and the candidate's."""
_MOST_ROUNDS = 4
"""After one change of the inputs, for clocks that are made one from another."""


class CycleMiter:
    def __init__(
        self,
        outer: TransitionSystem,
        readings: Sequence[Reading],
        assumptions: Sequence[Circuit],
        excuses_unknowns: bool,
    ) -> None:
        """`readings` are the reference's and the candidate's, and `outer` has their ports and the resets to start with.

        With `excuses_unknowns`, an X from the candidate is no difference. Raises UnmodelledError.
        """
        self._logic = logic = Logic()
        interface, self._assumptions, self._fields = outer.interface, assumptions, fields(readings[0].module)
        self._clocks, self._excuses_unknowns = interface.clocking.clock_names, excuses_unknowns
        self._resets = {reset.name: reset.active for reset in outer.resets}
        self.data_inputs = outer.free.keys() - {*self._clocks, *self._resets}
        self._interface = structs.replace(
            interface,
            ports=tuple(port for port in interface.inputs if port.name in self.data_inputs),
            clocking=Clocking((), tuple(reset for reset in interface.resets if reset.name in self.data_inputs)),
        )
        self._inputs = {
            port.name: [(logic.variable(), logic.variable(), FALSE) for _ in range(port.width)]
            for port in interface.inputs
        }
        try:
            self._sides = [SparseLowering(reading, logic, self._inputs, set()) for reading in readings]
            wanted, actual = (
                [bit for port in interface.outputs for bit in side.word(reading.module.wires[f"\\{port.name}"])]
                for side, reading in zip(self._sides, readings, strict=True)
            )
            for side in self._sides:
                side.finish()
        except RecursionError:
            raise UnmodelledError("The logic is too deep.") from None
        self._outputs = wanted, actual
        self._storage = [stored for side in self._sides for stored in side.storage.values()]
        self._events = list(dict.fromkeys(event for stored in self._storage for event in stored.events))

    def alike(self, matches: Mapping[int, int], state: State) -> Merged:
        """The registers whose bits all equal their matches in this state. A bit of the reference is used only once."""
        (theirs, ours), pairs = (dict(side.storage) for side in self._sides), defaultdict(list)
        for bit, match in matches.items():
            if bit in ours and match in theirs:
                pairs[self._sides[1].name_of(bit)].append((theirs.pop(match).held, ours[bit].held))
        return {name: own for name, own in pairs.items() if all(_in(state, a) == _in(state, b) for a, b in own)}

    def after_reset(self, given: Mapping[str, int]) -> State:
        """The state after the first cycle, in which the other inputs have the `given` values."""
        inputs = {
            port.name: [binary(given[port.name] >> place & 1) for place in range(port.width)]
            for port in self._interface.inputs
        }
        inputs |= {name: [binary(active)] for name, active in self._resets.items()}
        state = {rail & ~1: FALSE for stored in self._storage for rail in stored.held[:2] if rail > TRUE}
        unknown = {name: [(FALSE, FALSE, FALSE)] * len(word) for name, word in inputs.items()}
        return self._cycle(Logic(), state, unknown, inputs)[0]

    def system(self, start: State, merged: Merged | None = None) -> "Cycles":
        """From `start`, in which the `merged` registers are alike. The candidate reads the reference's copy of them.

        `bad` is set if an output differs, or if a merged register is about to.
        """
        system = Cycles(self._interface, reset=False)
        logic, system.fields = system.logic, self._fields
        merged = merged or {}
        copies = {ours[rail]: theirs[rail] for pairs in merged.values() for theirs, ours in pairs for rail in (0, 1)}
        state = {own: logic.variable() ^ level for own, level in start.items() if not copies.keys() & {own, own ^ 1}}
        kept = dict(state)
        state |= {old & ~1: state[new & ~1] ^ (old ^ new) & 1 for old, new in copies.items()}
        inputs = {name: list(map(binary, variables)) for name, variables in system.free.items()}
        inputs |= {name: [binary(active ^ 1)] for name, active in self._resets.items()}
        following, settled = self._cycle(logic, state, inputs, inputs)
        system.registers |= {own & ~1: following[old] ^ (own & 1) for old, own in kept.items()}
        system.following = following

        def differ(wanted: Word, actual: Word) -> int:
            if self._excuses_unknowns:
                return logic.some(system.words.differ(*bits)[0] for bits in zip(wanted, actual, strict=True))
            return system.words.violates(actual, wanted)

        system.outputs_differ = differ(*([_copied(settled, bit) for bit in word] for word in self._outputs))
        system.parting = {
            name: differ(*([_in(following, bit) for bit in word] for word in zip(*pairs, strict=True)))
            for name, pairs in merged.items()
        }
        broken = [state[flag] for side in self._sides for flag in side.is_full.values()]
        broken += [holds(system, self._assumptions, inputs | self._at(level)) ^ 1 for level in (FALSE, TRUE)]
        is_lawful = system.ever(logic.some(broken)) ^ 1
        system.bad = logic.both(is_lawful, logic.some([system.outputs_differ, *system.parting.values()]))
        return system

    def _at(self, level: int) -> dict[str, Word]:
        return {name: [binary(level)] for name in self._clocks}

    def _view(self, logic: Logic, state: State, inputs: Mapping[str, Word], clock: int) -> Copy:
        given = {**inputs, **self._at(clock)}
        bits = (pair for name, word in self._inputs.items() for pair in zip(word, given[name], strict=True))
        return Copy(self._logic, state | {old[rail]: new[rail] for old, new in bits for rail in (0, 1)}, logic)

    def _cycle(
        self, logic: Logic, state: State, earlier: Mapping[str, Word], inputs: Mapping[str, Word]
    ) -> tuple[State, Copy]:
        """The state after the inputs change and the clocks rise and fall, and the logic before the clocks rose."""
        words, views = Words(logic), []
        view = self._view(logic, state, earlier, FALSE)
        levels = {event: _copied(view, event) for event in self._events}
        for clock in (FALSE, TRUE, FALSE):
            for _ in range(_MOST_ROUNDS):
                view = self._view(logic, state, inputs, clock)
                before, levels = levels, {event: _copied(view, event) for event in self._events}
                rises = {event: words.rises(before[event], new) for event, new in levels.items()}
                state = dict(state)
                for stored in self._storage:
                    fires = logic.some(rises[event] for event in stored.events) if stored.events else TRUE
                    for rail, value in zip(stored.held[:2], stored.value, strict=False) if fires != FALSE else ():
                        if rail > TRUE:
                            state[rail & ~1] = logic.mux(fires, view(value), view(rail)) ^ (rail & 1)
                if not any(rises.values()):
                    break
            views.append(view)
        return state, views[0]


class Cycles(TransitionSystem):
    following: State
    """The literal that each stored variable takes."""
    outputs_differ: int
    parting: dict[str, int]
    """For each merged register, whether the candidate stores other than what the reference does."""

    def after(self, witness: Witness) -> tuple[bool, set[str], State]:
        """At its end: whether an output differs, which merged registers do, and the state."""
        watched = [self.outputs_differ, *self.parting.values(), *self.following.values()]
        last = iter(column[-1] for column in self.watch(watched, witness))
        return (
            bool(next(last)),
            {name for name in self.parting if next(last)},
            dict(zip(self.following, last, strict=True)),
        )


def _in(state: State, held: Bit) -> Bit:
    return state[held[0] & ~1] ^ (held[0] & 1), state[held[1] & ~1] ^ (held[1] & 1), FALSE


def _copied(copy: Copy, bit: Bit) -> Bit:
    return copy(bit[0]), copy(bit[1]), copy(bit[2])
