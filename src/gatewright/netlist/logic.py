"""Two-valued logic as a shared graph of multiplexers.

A literal is twice a node's number, plus one if it is inverted. A node's operands always come before it.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from ..tools import check_deadline

FALSE: int = 0
TRUE: int = 1
_POLL_MASK = (1 << 14) - 1
Gate = tuple[int, int, int]
"""Select, value if set, value if clear. An AND has FALSE as its last."""


class Logic:
    def __init__(self) -> None:
        self.gates: list[Gate | None] = [None]
        self._known: dict[Gate, int] = {}

    def variable(self) -> int:
        self.gates.append(None)
        return 2 * len(self.gates) - 2

    def _gate(self, gate: Gate) -> int:
        literal = self._known.get(gate)
        if literal is None:
            literal = self._known[gate] = 2 * len(self.gates)
            self.gates.append(gate)
            if not literal & _POLL_MASK:
                check_deadline()
        return literal

    def both(self, a: int, b: int) -> int:
        if a > b:
            a, b = b, a
        if a < 2:
            return b if a else FALSE
        if a ^ b < 2:
            return a if a == b else FALSE
        return self._gate((a, b, FALSE))

    def either(self, a: int, b: int) -> int:
        return self.both(a ^ 1, b ^ 1) ^ 1

    def differ(self, a: int, b: int) -> int:
        return self.mux(a, b ^ 1, b)

    def mux(self, select: int, high: int, low: int) -> int:
        if select < 2:
            return high if select else low
        if high == low:
            return high
        if high ^ select < 2:
            high = high ^ select ^ 1
        if low ^ select < 2:
            low ^= select
        if low < 2:
            return self.both(select, high ^ low) ^ low
        if high < 2:
            return self.both(select ^ 1, low ^ high) ^ high
        if high ^ low == 1 and low < select:
            select, high, low = low, select ^ 1, select
        if select & 1:
            select, high, low = select ^ 1, low, high
        flip = high & 1
        return self._gate((select, high ^ flip, low ^ flip)) ^ flip

    def every(self, literals: Iterable[int]) -> int:
        result = TRUE
        for literal in literals:
            result = self.both(result, literal)
        return result

    def some(self, literals: Iterable[int]) -> int:
        return self.every([literal ^ 1 for literal in literals]) ^ 1

    def evaluate(self, literals: Sequence[int], value_of: Callable[[int], int]) -> list[int]:
        """Many samples at once, as the bits of integers. `value_of` is asked once for each variable that matters."""
        values = {FALSE: 0, TRUE: -1}
        for node in self.cone(literals):
            if gate := self.gates[node]:
                low = values[gate[2]]
                value = low ^ (values[gate[0]] & (values[gate[1]] ^ low))
            else:
                value = value_of(2 * node)
            values[2 * node], values[2 * node + 1] = value, ~value
        return [values[literal] for literal in literals]

    def cone(
        self, literals: Iterable[int], registers: Mapping[int, int] | None = None, stop: Container[int] = ()
    ) -> list[int]:
        """The nodes that these literals depend on, in order, up to those in `stop`. With `registers`, at any step."""
        gates, seen, stack = self.gates, {0}, list(literals)
        while stack:
            node = stack.pop() >> 1
            if node not in seen:
                seen.add(node)
                if stop and node in stop:
                    continue
                if gate := gates[node]:
                    stack += gate
                elif registers and 2 * node in registers:
                    stack.append(registers[2 * node])
        return sorted(seen)[1:]


class Copy:
    """Rebuilds literals with other literals in place of some variables, on demand.

    Into the same graph, the other variables stay. Into another, each becomes a new variable there.
    """

    def __init__(self, source: Logic, values: Mapping[int, int], target: Logic | None = None) -> None:
        self._source, self._target = source, target or source
        self._done = {0: FALSE} | {variable >> 1: value for variable, value in values.items()}
        self._reached: list[int] = []

    def registers(self, registers: Mapping[int, int]) -> dict[int, int]:
        """Copies of those registers that anything copied so far depends on."""
        # The list grows as next-state logic is copied.
        return {self(reached): self(registers[reached]) for reached in self._reached if reached in registers}

    def all(self, literals: Sequence[int]) -> list[int]:
        return [self(literal) for literal in literals]

    def __call__(self, literal: int) -> int:
        done, gates, mux = self._done, self._source.gates, self._target.mux
        in_place = self._source is self._target
        stack = [] if literal >> 1 in done else [literal >> 1]
        while stack:
            node = stack[-1]
            gate = gates[node]
            if gate is None:
                done[stack.pop()] = 2 * node if in_place else self._target.variable()
                self._reached.append(2 * node)
                continue
            select, high, low = gate
            if (new_select := done.get(select >> 1)) is None:
                stack.append(select >> 1)
                continue
            new_select ^= select & 1
            # The arm that a constant select rules out is never visited, which makes specialising cheap.
            if (new_high := done.get(high >> 1) if new_select != FALSE else FALSE) is None:
                stack.append(high >> 1)
            elif (new_low := done.get(low >> 1) if new_select != TRUE else FALSE) is None:
                stack.append(low >> 1)
            else:
                new = (new_select, new_high ^ (high & 1), new_low ^ (low & 1))
                done[stack.pop()] = 2 * node if in_place and new_select > 1 and new == gate else mux(*new)
        return done[literal >> 1] ^ (literal & 1)
