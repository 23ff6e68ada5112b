"""Bit-parallel simulation of two-valued logic. A lane is one run, and a signal is an integer with a bit for each."""

import ctypes
from array import array
from collections.abc import Mapping, Sequence

from ..tools import in_parallel
from .kernel import BYTES, LANES, is_loaded, kernel
from .logic import FALSE, TRUE, Copy, Logic

Column = Sequence[int]
"""A value for each step."""
_Operation = tuple[int, int, int, int, int]
_MAX_PHASES = 12
# Loading the kernel takes as long as about this many operations take in Python.
_WORTH_LOADING = 600_000
# Compiling a gate takes as long as some thousand steps of it in the kernel. So a large design starts with one program.
_LARGE, _WORTH_PHASES = 10_000, 4000


class Machine:
    """Logic and registers, compiled for the literals to watch and the way in which each input is given.

    `shared` inputs are the same in all lanes, `varied` ones differ by lane and step, and `fixed` ones by lane alone.
    Any other variable stays clear. There is a program for each state of `clocks`, which are among the shared inputs,
    so that a step with no active edge costs almost nothing.
    """

    def __init__(
        self,
        logic: Logic,
        registers: Mapping[int, int],
        watch: Sequence[int],
        *,
        shared: Sequence[int] = (),
        varied: Sequence[int] = (),
        fixed: Sequence[int] = (),
        clocks: Sequence[int] = (),
    ) -> None:
        self._logic, self._watch, self._clocks = logic, watch, clocks
        self._shared, self._varied, self._fixed = shared, varied, fixed
        cone = logic.cone(watch, registers)
        variables = [2 * node for node in cone if logic.gates[node] is None]
        self._steps_without_phases = _WORTH_PHASES if len(cone) > _LARGE else 0
        self._registers = {variable: registers[variable] for variable in variables if variable in registers}
        self._followers = {register: new for register, new in self._registers.items() if new < 2 or new & ~1 in clocks}
        self._first_watched = 2 + len(shared) + len(varied)
        self._first_fixed = self._first_watched + len(watch)
        self._slots = dict.fromkeys(variables, 0) | {
            variable: slot for slot, variable in enumerate([*shared, *varied], 2)
        }
        self._slots |= {variable: slot for slot, variable in enumerate([*fixed, *self._registers], self._first_fixed)}
        self._first_free = self._size = self._first_fixed + len(fixed) + len(self._registers)
        self._programs: dict[tuple[int, ...], list[_Operation]] = {}
        self._packed: dict[tuple[int, ...], array[int]] = {}

    def run(
        self, lanes: int, steps: int, shared: Sequence[bytes] = (), varied: Sequence[Column] = (), fixed: Column = ()
    ) -> list[list[int]]:
        """Each watched literal's column, from power-up. Inputs come in the order in which they were named."""
        if not steps or not lanes or not self._watch:
            return [[0] * steps for _ in self._watch]
        self._steps_without_phases -= steps * -(-lanes // LANES)
        phases = self._phases(steps, shared)
        work = sum(len(self._programs[phase]) for phase in phases) * (1 + lanes / 4000)
        moved = steps * (len(varied) + len(self._watch) * (lanes > 8)) * -(-lanes // LANES)
        if work < 2 * moved + (0 if is_loaded() else _WORTH_LOADING):
            return self._interpret(lanes, phases, shared, varied, fixed)
        return self._execute(lanes, phases, shared, varied, fixed)

    def _phases(self, steps: int, shared: Sequence[bytes]) -> list[tuple[int, ...]]:
        """For each step, the values of the clocks and of the registers that only remember them."""
        columns = {
            variable: column[:steps]
            for variable, column in zip(self._shared, shared, strict=True)
            if variable in self._clocks
        }
        columns[FALSE] = bytes(steps)
        for follower, new in self._followers.items():
            columns[follower] = bytes([0, *(bit ^ (new & 1) for bit in columns[new & ~1][:-1])])
        phases = list(zip(*columns.values(), strict=True))
        if len(set(phases)) > _MAX_PHASES or self._steps_without_phases > 0:
            phases = [()] * steps
        for phase in set(phases).difference(self._programs):
            self._programs[phase] = self._compile(dict(zip(columns, phase, strict=False)))
        return phases

    def _compile(self, known: dict[int, int]) -> list[_Operation]:
        copy = Copy(self._logic, known) if known else int
        results = {slot: copy(literal) for slot, literal in enumerate(self._watch, self._first_watched)}
        results |= {
            self._slots[register]: value
            for register, new in self._registers.items()
            if (value := copy(new)) != register
        }
        gates = self._logic.gates
        order = [(node, gate) for node in self._logic.cone(results.values()) if (gate := gates[node])]
        last_use = {literal >> 1: node for node, gate in order for literal in gate}
        last_use |= dict.fromkeys((literal >> 1 for literal in results.values()), 0)
        # Where each node is kept, as a literal: a slot may hold the inverse. Slots are reused, to stay in the cache.
        place = {variable >> 1: 2 * slot for variable, slot in self._slots.items()} | {0: FALSE}
        operations, free, size = [], [], self._first_free
        for node, gate in order:
            select, high, low = [place[literal >> 1] ^ (literal & 1) for literal in gate]
            for literal in gate:
                if last_use[literal >> 1] == node and place[literal >> 1] >> 1 >= self._first_free:
                    last_use[literal >> 1] = 0
                    free.append(place[literal >> 1] >> 1)
            if not free:
                free.append(size)
                size += 1
            if select & 1:
                high, low = low, high
            place[node] = 2 * (slot := free.pop()) + (high & 1)
            operations.append((slot, select >> 1, high >> 1, low >> 1, (high ^ low) & 1))
        moves = []
        for slot, literal in results.items():
            source = place[literal >> 1] ^ (literal & 1)
            if source >> 1 in results:  # a register, which an earlier move may overwrite
                operations.append((size, FALSE, FALSE, source >> 1, 0))
                source, size = 2 * size + (source & 1), size + 1
            moves.append((slot, FALSE, FALSE, source >> 1, source & 1))
        self._size = max(self._size, size)
        return operations + moves

    def _interpret(
        self,
        lanes: int,
        phases: list[tuple[int, ...]],
        shared: Sequence[bytes],
        varied: Sequence[Column],
        fixed: Column,
    ) -> list[list[int]]:
        slots, rows = [0] * self._size, []
        slots[TRUE] = (1 << lanes) - 1
        slots[self._first_fixed : self._first_fixed + len(fixed)] = fixed
        for step, phase in enumerate(phases):
            slots[2 : self._first_watched] = [slots[column[step]] for column in shared] + [
                column[step] for column in varied
            ]
            for result, select, high, low, mask in self._programs[phase]:
                other = slots[low] ^ slots[mask]
                slots[result] = other ^ (slots[select] & (slots[high] ^ other))
            rows.append(slots[self._first_watched : self._first_fixed])
        return [list(column) for column in zip(*rows, strict=True)]

    def _execute(
        self,
        lanes: int,
        phases: list[tuple[int, ...]],
        shared: Sequence[bytes],
        varied: Sequence[Column],
        fixed: Column,
    ) -> list[list[int]]:
        run, steps, blocks = kernel(), len(phases), -(-lanes // LANES)
        for phase in set(phases).difference(self._packed):
            self._packed[phase] = array(
                "i", [slot * BYTES for operation in self._programs[phase] for slot in operation]
            )
        extents = {phase: (_address(code), _address(code) + 4 * len(code)) for phase, code in self._packed.items()}
        bounds = array("Q", [address for phase in phases for address in extents[phase]])
        bits = bytearray(steps * len(shared))
        for index, column in enumerate(shared):
            bits[index :: len(shared)] = column[:steps]
        changing = _blocks([column[step] for step in range(steps) for column in varied], blocks)
        constant = _blocks(fixed, blocks)

        def block(index: int) -> bytes:
            slots = ctypes.create_string_buffer((self._size + 1) * BYTES)
            start = -(-ctypes.addressof(slots) // BYTES) * BYTES
            ctypes.memset(start + BYTES, 0xFF, BYTES)
            ctypes.memmove(start + self._first_fixed * BYTES, constant[index], len(constant[index]))
            row = len(self._watch) * BYTES
            seen = ctypes.create_string_buffer(steps * row)
            run(
                start,
                _address(bounds),
                steps,
                bytes(bits),
                len(shared),
                changing[index],
                len(varied) * BYTES,
                seen,
                row,
            )
            return seen.raw

        parts = in_parallel(block, range(blocks))
        used = (1 << lanes) - 1
        if lanes <= 8:
            table, row = bytes(byte & used for byte in range(256)), len(self._watch) * BYTES
            return [list(parts[0][at::row].translate(table)) for at in range(0, row, BYTES)]
        values = [
            int.from_bytes(b"".join([part[at : at + BYTES] for part in parts]), "little") & used
            for at in range(0, len(parts[0]), BYTES)
        ]
        return [values[index :: len(self._watch)] for index in range(len(self._watch))]


def _address(values: "array[int]") -> int:
    return values.buffer_info()[0]


def _blocks(values: Sequence[int], blocks: int) -> list[bytes]:
    """For each block of lanes, its part of every value."""
    whole = [value.to_bytes(blocks * BYTES, "little") for value in values]
    return [b"".join([part[at : at + BYTES] for part in whole]) for at in range(0, blocks * BYTES, BYTES)]
