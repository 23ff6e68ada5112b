"""Verilog's four-state operators, built from two-valued logic."""

import functools
from collections.abc import Callable, Sequence

from .logic import FALSE, TRUE, Logic

Bit = tuple[int, int, int]
"""Literals for "is 1", "is 0" and "is Z". With none of them set it is X."""
Word = Sequence[Bit]
"""The least significant bit first."""

LOW, HIGH, X, Z = (FALSE, TRUE, FALSE), (TRUE, FALSE, FALSE), (FALSE, FALSE, FALSE), (FALSE, FALSE, TRUE)
BITS = {"0": LOW, "1": HIGH, "x": X, "z": Z}


def binary(literal: int) -> Bit:
    return literal, literal ^ 1, FALSE


def invert(a: Bit) -> Bit:
    return a[1], a[0], FALSE


def resize(word: Word, width: int, signed: bool = False) -> list[Bit]:
    return [*word[:width], *[word[-1] if signed and word else LOW] * (width - len(word))]


class Words:
    def __init__(self, logic: Logic) -> None:
        self.logic = logic

    def both(self, a: Bit, b: Bit) -> Bit:
        return self.logic.both(a[0], b[0]), self.logic.either(a[1], b[1]), FALSE

    def either(self, a: Bit, b: Bit) -> Bit:
        return self.logic.either(a[0], b[0]), self.logic.both(a[1], b[1]), FALSE

    def differ(self, a: Bit, b: Bit) -> Bit:
        return self._if_known(self.known((a, b)), self.logic.differ(a[0], b[0]))

    def known(self, word: Word) -> int:
        return self.logic.every([self.logic.either(bit[0], bit[1]) for bit in word])

    def _if_known(self, known: int, value: int) -> Bit:
        return self.logic.both(known, value), self.logic.both(known, value ^ 1), FALSE

    def rises(self, old: Bit, new: Bit) -> int:
        """As `posedge` does: to 1, or from 0 to X."""
        both = self.logic.both
        return FALSE if old == new else self.logic.either(both(old[0] ^ 1, new[0]), both(old[1], self.known([new]) ^ 1))

    def pick(self, select: int, high: Bit, low: Bit) -> Bit:
        """As `if` does: on a condition that is never X."""
        if high == low:
            return high
        mux = self.logic.mux
        floats = mux(select, high[2], low[2]) if high[2] or low[2] else FALSE
        return mux(select, high[0], low[0]), mux(select, high[1], low[1]), floats

    def choose(self, select: Bit, high: Bit, low: Bit) -> Bit:
        """As `?:` does: an X condition keeps what the arms agree on."""
        if select[0] ^ select[1] == 1:
            return self.pick(select[0], high, low)
        both = self.logic.both
        agreed = (both(high[0], low[0]), both(high[1], low[1]), both(high[2], low[2]))
        return self.pick(select[0], high, self.pick(select[1], low, agreed))

    def resolve(self, a: Bit, b: Bit) -> Bit:
        """Two drivers of one wire."""
        both = self.logic.both
        return self.pick(a[2], b, self.pick(b[2], a, (both(a[0], b[0]), both(a[1], b[1]), FALSE)))

    def same(self, a: Bit, b: Bit) -> int:
        """As `===` does."""
        if b in (LOW, HIGH):
            return a[0] if b == HIGH else a[1]
        return self.logic.some([self.logic.differ(left, right) for left, right in zip(a, b, strict=True)]) ^ 1

    def violates(self, actual: Word, expected: Word) -> int:
        """Whether some bit is not as expected. An expected X is "don't care"."""
        pairs = (pair for bits in zip(actual, expected, strict=True) for pair in zip(*bits, strict=True))
        return self.logic.some([self.logic.both(wanted, got ^ 1) for got, wanted in pairs])

    def some(self, word: Word) -> Bit:
        return functools.reduce(self.either, word, LOW)

    def every(self, word: Word) -> Bit:
        return functools.reduce(self.both, word, HIGH)

    def parity(self, word: Word) -> Bit:
        return self._if_known(self.known(word), functools.reduce(self.logic.differ, [bit[0] for bit in word], FALSE))

    def equal(self, a: Word, b: Word) -> Bit:
        mux, both = self.logic.mux, self.logic.both
        agree = [
            (mux(q[0], p[0], both(q[1], p[1])), mux(q[0], p[1], both(q[1], p[0])), FALSE)
            for p, q in zip(a, b, strict=True)
        ]
        return self.every(agree)

    def less(self, a: Word, b: Word, signed: bool) -> Bit:
        result = FALSE
        for index, (left, right) in enumerate(zip(a, b, strict=True)):
            decider = left if signed and index == len(a) - 1 else right
            result = self.logic.mux(self.logic.differ(left[0], right[0]), decider[0], result)
        return self._if_known(self.logic.both(self.known(a), self.known(b)), result)

    def shift(self, word: Word, amount: Word, signed: bool, width: int, fill: Bit) -> list[Bit]:
        """Bit i is `word[i + amount]`, or `fill` where there is none."""
        cells = dict(enumerate(word))
        for place in reversed(range(len(amount))):
            distance = -(1 << place) if signed and place == len(amount) - 1 else 1 << place
            reach = width + (1 << place) - 1  # what the remaining stages can still bring into view
            wanted = sorted(index for index in {*cells, *(index - distance for index in cells)} if 0 <= index < reach)
            select = amount[place][0]
            if select != FALSE:
                cells = {i: self.pick(select, cells.get(i + distance, fill), cells.get(i, fill)) for i in wanted}
        known = self.known(amount)
        return [self.pick(known, cells.get(index, fill), X) for index in range(width)]

    def decode(self, address: Word) -> list[int]:
        """For each value, whether the address is known to have it."""
        lines = [TRUE]
        for bit in reversed(address):
            lines = [self.logic.both(line, rail) for line in lines for rail in (bit[1], bit[0])]
        return lines

    def arithmetic(self, operation: Callable[[list[int], list[int]], list[int]], a: Word, b: Word) -> list[Bit]:
        """One X in an operand makes the whole result X."""
        known = self.logic.both(self.known(a), self.known(b))
        return [self._if_known(known, literal) for literal in operation([bit[0] for bit in a], [bit[0] for bit in b])]

    def add(self, a: list[int], b: list[int], carry: int = FALSE) -> list[int]:
        total = []
        for left, right in zip(a, b, strict=True):
            half = self.logic.differ(left, right)
            total.append(self.logic.differ(half, carry))
            carry = self.logic.mux(half, carry, min(left, right))
        return total

    def subtract(self, a: list[int], b: list[int]) -> list[int]:
        return self.add(a, [bit ^ 1 for bit in b], TRUE)

    def multiply(self, a: list[int], b: list[int]) -> list[int]:
        a, b = sorted((a, b), reverse=True)  # so that a * b and b * a are the same gates
        total = [FALSE] * len(a)
        for place, bit in enumerate(b):
            if bit != FALSE:
                total[place:] = self.add(
                    total[place:], [self.logic.both(bit, literal) for literal in a[: len(a) - place]]
                )
        return total

    def divide(self, a: Word, b: Word, signed: bool, remainder: bool) -> list[Bit]:
        def negated(value: list[int], when: int) -> list[int]:
            return self.add([self.logic.differ(literal, when) for literal in value], [FALSE] * len(value), when)

        def operation(top: list[int], bottom: list[int]) -> list[int]:
            top_sign, bottom_sign = (top[-1], bottom[-1]) if signed else (FALSE, FALSE)
            bottom, rest, quotient = negated(bottom, bottom_sign), [FALSE] * len(top), list[int]()
            for bit in reversed(negated(top, top_sign)):
                rest = [bit, *rest]
                *less, borrow = self.subtract([*rest, FALSE], [*bottom, FALSE, FALSE])
                rest = [self.logic.mux(borrow, old, new) for old, new in zip(rest[:-1], less, strict=False)]
                quotient.insert(0, borrow ^ 1)
            return negated(rest, top_sign) if remainder else negated(quotient, self.logic.differ(top_sign, bottom_sign))

        nonzero = self.some(b)[0]
        return [self.pick(nonzero, bit, X) for bit in self.arithmetic(operation, a, b)]

    def power(self, base: list[int], exponent: list[int]) -> list[int]:
        """For an exponent that is not negative."""
        result = [TRUE] + [FALSE] * (len(base) - 1)
        for bit in reversed(exponent):
            result = self.multiply(result, result)
            if bit != FALSE:
                times = self.multiply(result, base)
                result = [self.logic.mux(bit, new, old) for new, old in zip(times, result, strict=True)]
        return result
