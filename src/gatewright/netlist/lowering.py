"""Bit-blasting: Yosys's cells and processes become logic between registers, with a simulator's rules for X and Z."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec import Struct

from ..hdl.modelling.constructs import UnmodelledError
from ..hdl.modelling.semantics import EVENTS_MARK
from . import cells
from .frontend import Reading
from .logic import FALSE, TRUE, Logic
from .rtlil import ANY, CONSTANTS, FLOATING, ONE, UNKNOWN, ZERO, Case, Cell, Signal, Switch
from .size_limits import refuse_large_cell
from .words import HIGH, LOW, Bit, Word, Words, X, Z, binary, invert

MAX_GATES = 3_000_000
_MAX_GATES_WITH_LOOP = 150_000
_MARK = [CONSTANTS.index(digit) for digit in reversed(EVENTS_MARK)]
_NOBODY = -1


class Storage(Struct):
    """A bit that keeps its value: a flip-flop if it has events, and otherwise a latch or a place in a loop."""

    held: Bit
    value: Bit = X
    events: tuple[Bit, ...] = ()
    """It takes `value` when one of these rises."""
    in_loop: bool = False
    is_pulse: bool = False
    """It is clear again in the next step."""


class Lowering:
    """Builds only what is asked for, so that whatever no output depends on can do no harm."""

    def __init__(self, reading: Reading, logic: Logic, inputs: Mapping[str, Word], floating: set[int]) -> None:
        """`floating` are the stored bits that may hold Z. Any other holds X in its place."""
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 200_000))  # a Python frame for each level of logic
        self.storage: dict[int, Storage] = {}
        self.nets: Mapping[int, Bit] = {}
        """For some bits, a value that their readers get in place of what drives them."""
        self.replaced: dict[int, Bit] = {}
        """What drives those of the `nets` for which that is another value."""
        self._reading, self._module, self._floating = reading, reading.module, floating
        self._words, self._logic = Words(logic), logic
        self._values: dict[int, Bit] = {ZERO: LOW, ONE: HIGH, UNKNOWN: X, FLOATING: Z, ANY: X}
        self._open: set[int] = set()
        self._most_gates = MAX_GATES
        self._flops: list[tuple[Storage, Cell, int]] = []
        self._results: dict[str, Word] = {}
        self._awake: dict[tuple[str, ...], int] = {}
        self._taken: dict[Case, int] = {}
        self._plans: dict[tuple[Case, ...], list[int]] = {}
        self._drivers: dict[int, list[int | Bit | tuple[Cell, int]]] = defaultdict(list)
        self._names = {bit: name for name, bits in self._module.wires.items() if name[0] == "\\" for bit in bits}
        for name, word in inputs.items():
            for bit, value in zip(self._module.wires[f"\\{name}"], word, strict=True):
                self._drivers[bit].append(value)
        for cell in self._module.cells:
            for index, bit in enumerate(cell.pins.get("Y") or cell.pins.get("Q") or ()):
                self._drivers[bit].append(cell.pins["A"][index] if cell.kind == "$buf" else (cell, index))
        self._join_links()

    def _join_links(self) -> None:
        """An inout port makes one net of two wires, so either one's drivers drive both."""
        joined: dict[int, int] = {}

        def root(bit: int) -> int:
            return root(joined[bit]) if bit in joined else bit

        for target, source in self._module.links:
            for bit, other in zip(map(root, target), map(root, source), strict=True):
                if other <= ANY:
                    self._drivers[bit].append(other)
                elif bit != other:
                    self._drivers[other] += self._drivers[bit]
                    self._drivers[bit], joined[bit] = [other], other

    def word(self, signal: Signal) -> list[Bit]:
        return [self._value(bit) for bit in signal]

    def is_built(self, bit: int) -> bool:
        """Whether something that was asked for needed this bit."""
        return bit in self._values

    def claims(self) -> Iterator[tuple[str, Bit]]:
        """For each instance of a numbered assertion: whether it is reached, and whether it fails, as a bit's rails."""
        for cell in (cell for cell in self._module.cells if cell.kind in ("$check", "$edge")):
            number = re.search(rb"/\*(\d+)\*/", self._source_at(cell.source))
            name = cell.name if cell.kind == "$edge" else number[1].decode() if number else ""
            reached = self._value(cell.pins["EN"][0])[0]
            value = reached, self._logic.both(reached, self._value(cell.pins["A"][0])[0] ^ 1), FALSE
            if not name or (cell.flag("TRG_ENABLE") and not cell.pins["TRG"]):
                raise UnmodelledError("An assertion in an `initial` block is not supported.")
            if cell.flag("TRG_ENABLE"):
                held = (self._logic.variable(), self._logic.variable(), FALSE)
                events = self._events(cell.pins["TRG"][0], cell.flag("TRG_POLARITY"))
                self.storage[-held[0]], value = Storage(held, value, events, is_pulse=True), held
            yield name, value

    def finish(self) -> None:
        """Work out what each flip-flop and each cut in a loop that was reached takes, and when."""
        events: dict[str, tuple[Bit, ...]] = {}
        while True:
            while self._flops:
                storage, cell, index = self._flops.pop()
                if cell.name not in events:
                    events[cell.name] = self._events(cell.pins["CLK"][0], cell.flag("CLK_POLARITY"))
                storage.events, storage.value = events[cell.name], self._value(cell.pins["D"][index])
            if not self.word(
                [bit for bit, stored in self.storage.items() if stored.in_loop and bit not in self._values]
            ):
                return

    def _events(self, clock: int, rising: bool) -> tuple[Bit, ...]:
        match self._drivers.get(clock):
            case [(Cell(kind="$reduce_xor") as cell, _)] if cell.pins["A"][-len(_MARK) :] == _MARK:
                signals = self.word(cell.pins["A"][: -len(_MARK)])
            case _:
                signals = [self._value(clock) if rising else invert(self._value(clock))]
        return tuple(dict.fromkeys((one, zero, FALSE) for one, zero, _ in signals))

    def _store(self, bit: int) -> Storage:
        if bit not in self.storage:
            start, new = self._module.starts.get(bit), self._logic.variable
            # Every variable starts clear, so a rail that starts set is an inverted one.
            floats = new() ^ (start == FLOATING) if bit in self._floating else FALSE
            self.storage[bit] = Storage((new() ^ (start == ONE), new() ^ (start == ZERO), floats))
        return self.storage[bit]

    def _value(self, bit: int, owner: int = _NOBODY) -> Bit:
        """`owner` is the named bit that this value may become unchanged. If that is this bit, it is just held."""
        if (value := self._values.get(bit)) is not None:
            return value
        if bit in self._open:
            storage = self._store(bit)
            if bit != owner:
                storage.in_loop, self._most_gates = True, _MAX_GATES_WITH_LOOP
            return storage.held
        self._open.add(bit)
        name = self._names.get(bit, "")
        owner = bit if name else owner
        if bit in self._module.assignments:
            value = self._assigned(self._module.assignments[bit], owner)
        else:
            drivers = self._drivers.get(bit, ())
            if len(drivers) > 1 and name in self._reading.variables:
                raise UnmodelledError(f"`{name[1:]}` is set by more than one block, so its value depends on a race.")
            value = Z
            for driver in drivers:
                driven = self._driven(bit, driver, owner)
                value = driven if value is Z else self._words.resolve(value, driven)
        if name in self._reading.sensitivity_lists:
            start = self._values[self._module.starts.get(bit, UNKNOWN)]
            value = self._words.pick(self._is_awake(self._reading.sensitivity_lists[name]), value, start)
        if self._reading.variables.get(name):
            value = binary(value[0])
        if bit in self.storage:
            self.storage[bit].value = value
        if bit in self.nets and self.nets[bit] != value:
            self.replaced[bit], value = value, self.nets[bit]
        self._open.remove(bit)
        self._values[bit] = value
        return value

    def _is_awake(self, wakers: tuple[str, ...]) -> int:
        """Whether one of these has changed since power-up. Only flip-flops are likely not to, in the first step."""
        if wakers not in self._awake:
            bits = [(name, bit) for name in wakers for bit in self._module.wires.get(name, [ANY])]
            self._awake[wakers] = TRUE
            if all(self._is_flop(bit) for _, bit in bits):
                asleep = [self._at_power_up(name, bit) for name, bit in bits]
                same = map(self._words.same, self.word([bit for _, bit in bits]), self.word(asleep))
                seen = self._awake_flag(wakers)
                awake = self._awake[wakers] = self._logic.either(seen, self._logic.every(same) ^ 1)
                self.storage[-seen] = Storage((seen, FALSE, FALSE), (awake, FALSE, FALSE))
        return self._awake[wakers]

    def _at_power_up(self, name: str, bit: int) -> int:
        default = ZERO if self._reading.variables.get(name) else UNKNOWN
        return self._module.starts.get(bit, default) if name in self._reading.initialised else UNKNOWN

    def _awake_flag(self, wakers: tuple[str, ...]) -> int:
        return self._logic.variable()

    def _is_flop(self, bit: int, depth: int = 0) -> bool:
        match self._drivers.get(bit):
            case [int(source)] if depth < 100:
                return self._is_flop(source, depth + 1)
            case [(Cell(kind="$or") as cell, index)] if depth < 100 and set(cell.pins["B"]) == {ZERO}:  # a `buf` gate
                return all(self._is_flop(source, depth + 1) for source in cell.pins["A"][index : index + 1])
            case [(Cell(kind="$dff"), _)]:
                return True
        return False

    def _driven(self, bit: int, driver: int | Bit | tuple[Cell, int], owner: int) -> Bit:
        if isinstance(driver, int):
            return self._value(driver, owner)
        if len(driver) == 3:
            return driver
        cell, index = driver
        kind, pins, words, value = cell.kind, cell.pins, self._words, self._value
        if kind in ("$mux", "$bwmux"):
            select = value(pins["S"][0]) if kind == "$mux" else binary(value(pins["S"][index])[0])
            high = value(pins["B"][index], owner) if select != LOW else X
            return words.choose(select, high, value(pins["A"][index], owner) if select != HIGH else X)
        if kind in cells.BITWISE or kind == "$pos":
            a, b = [self._operand(cell, pin, index) for pin in "AB"]
            return a if kind == "$pos" else cells.BITWISE[kind](words, a, b)
        if kind == "$dff":
            self._flops.append((storage := self._store(bit), cell, index))
            return storage.held
        if kind == "$dlatch":
            enable = value(pins["EN"][0])[0 if cell.flag("EN_POLARITY") else 1]
            return words.pick(enable, value(pins["D"][index], owner), self._store(bit).held)
        if kind == "$tribuf":
            return words.choose(value(pins["EN"][0]), value(pins["A"][index], owner), Z)
        if kind == "$_TBUF_":
            return words.choose(value(pins["E"][0]), invert(invert(value(pins["A"][0]))), Z)
        if "Y" not in pins or "A" not in pins:
            raise UnmodelledError(f"Yosys made a {kind} cell, which has no model.")
        if cell.name not in self._results:
            refuse_large_cell(cell)
            others = set(pins["Y"]) - self._open  # a loop may come back to any of them
            self._open |= others
            first, second = self.word(pins["A"]), self.word(pins.get("B") or pins.get("S") or [])
            self._results[cell.name] = cells.evaluate(words, cell, first, second)
            self._open -= others
            if len(self._logic.gates) > self._most_gates:
                loop = "a combinational loop and " * (self._most_gates < MAX_GATES)
                raise UnmodelledError(f"The netlist has {loop}more than {self._most_gates:,} gates.")
        return self._results[cell.name][index]

    def _operand(self, cell: Cell, pin: str, index: int) -> Bit:
        signal = cell.pins.get(pin, ())
        if index < len(signal):
            return self._value(signal[index])
        return self._value(signal[-1]) if signal and cell.flag(f"{pin}_SIGNED") else LOW

    def _assigned(self, assignments: list[tuple[Case, int]], owner: int) -> Bit:
        cases = tuple([case for case, _ in assignments])
        if cases not in self._plans:
            self._plans[cases] = _live(cases)
        first, *rest = self._plans[cases]
        value = self._value(assignments[first][1], owner)
        for index in rest:
            if (taken := self._is_taken(cases[index])) != FALSE:
                value = self._words.pick(taken, self._value(assignments[index][1], owner), value)
        return value

    def _is_taken(self, case: Case) -> int:
        if case.switch is None:
            return TRUE
        if case not in self._taken:
            switch, logic = case.switch, self._logic
            remaining, wild = self._is_taken(switch.parent), self._wildcards(switch)
            subject = self.word(switch.subject)
            for arm in switch.cases:
                found = logic.some([self._matches(subject, self.word(item), item, wild) for item in arm.patterns])
                found = found if arm.patterns else TRUE
                self._taken[arm], remaining = logic.both(remaining, found), logic.both(remaining, found ^ 1)
        return self._taken[case]

    def _matches(self, subject: Word, item: Word, pattern: Signal, wild: str) -> int:
        words, logic, result = self._words, self._logic, TRUE
        for ours, theirs, number in zip(subject, item, pattern, strict=True):
            if number != ANY:
                ignored = FALSE if not wild else logic.either(ours[2], theirs[2])
                ignored = words.known((ours, theirs)) ^ 1 if wild == "x" else ignored
                result = logic.both(result, logic.either(words.same(ours, theirs), ignored))
        return result

    def _wildcards(self, switch: Switch) -> str:
        """`x` for a casex and `z` for a casez. Yosys marks their items' wildcards, but not their subjects'."""
        found = re.match(rb"\s*(\w+\s*:\s*)?(unique0?\s+|priority\s+)?case([xz])", self._source_at(switch.source))
        return found[3].decode() if found else ""

    def _source_at(self, attribute: str) -> bytes:
        """The rest of the line from where a `src` attribute points. Flattening puts an instance's own place first."""
        places = re.findall(r'["|](\d+\.sv):(\d+)\.(\d+)', attribute)
        return self._reading.lines[places[-1][0]][int(places[-1][1]) - 1][int(places[-1][2]) - 1 :] if places else b""


def _live(cases: tuple[Case, ...]) -> list[int]:
    """Which of a bit's assignments are not always overridden, in order."""
    covered: set[Case] = set()
    live = []
    for index, case in reversed(list(enumerate(cases))):
        above = case
        while above not in covered and above.switch:
            above = above.switch.parent
        if above in covered:
            continue
        live.append(index)
        covered.add(case)
        while (switch := case.switch) and not switch.cases[-1].patterns and covered.issuperset(switch.cases):
            covered.add(case := switch.parent)
    return live[::-1]
