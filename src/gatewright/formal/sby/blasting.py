"""Bit-blasts a word-level model into a two-state transition system, for the engines that work on gates."""

from collections.abc import Sequence

from ...hdl import Interface
from ...netlist.logic import FALSE, TRUE, Logic
from ..transition_system import TransitionSystem, Witness
from .btor import Model, Node, Trace

_Word = list[int]
"""Literals, the least significant first. A memory is all its words, end to end."""


class Blasted:
    def __init__(self, model: Model, roots: Sequence[int]) -> None:
        """Only the assumptions and what `roots` depend on are built."""
        self.system = system = TransitionSystem(Interface("", ()), reset=False)
        self._model, logic = model, system.logic
        self._free: dict[int, _Word] = {}
        self._first = system.before(TRUE) ^ 1
        self.words: dict[int, _Word] = {}
        words, stored, gates = self.words, {}, _Gates(logic)
        for number in model.cone([*model.assumptions, *roots]):
            node = model.nodes[number]
            if node.operator not in ("input", "state"):
                words[number] = gates.of(node, [words[operand] for operand in node.operands])
            elif number in model.following:
                stored[number] = [logic.variable() for _ in range(node.width << node.address)]
                words[number] = self._state(number, stored[number])
            else:
                words[number] = self._variables(number)
        for number, registers in stored.items():
            for register, now, following in zip(registers, words[number], words[model.following[number]], strict=True):
                system.registers[register] = following ^ (now == register ^ 1)
        self.assumed = logic.every(words[number][0] for number in model.assumptions)
        """Whether the assumptions hold in this step."""

    def _variables(self, number: int) -> _Word:
        node = self._model.nodes[number]
        word = [self.system.logic.variable() for _ in range(node.width << node.address)]
        self._free[number] = self.system.free[str(number)] = word
        return word

    def _state(self, number: int, registers: _Word) -> _Word:
        """Registers start clear, so one that starts at 1 is stored inverted, and a free one is chosen in step 0."""
        initial = self._model.initial.get(number)
        start = self._variables(number) if initial is None else self.words[initial]
        start = start * (len(registers) // len(start))  # one word may stand for a whole memory
        mux = self.system.logic.mux
        return [own ^ bit if bit < 2 else mux(self._first, bit, own) for own, bit in zip(registers, start, strict=True)]

    def trace(self, witness: Witness) -> Trace:
        places = {bit: (number, place) for number, word in self._free.items() for place, bit in enumerate(word)}
        steps = []
        for step in witness:
            values: dict[int, int] = {}
            for number, place in (places[bit] for bit in step if bit in places):
                values[number] = values.get(number, 0) | 1 << place
            steps.append({number: _value(self._model.nodes[number], bits) for number, bits in values.items()})
        return Trace(steps)


def _value(node: Node, bits: int) -> int | dict[int, int]:
    if not node.address:
        return bits
    return {address: bits >> address * node.width & (1 << node.width) - 1 for address in range(1 << node.address)}


def _inverted(word: Sequence[int]) -> _Word:
    return [bit ^ 1 for bit in word]


class _Gates:
    """Each operator has SMT-LIB's meaning, division by zero included."""

    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        self._bitwise = {
            "and": logic.both,
            "or": logic.either,
            "xor": logic.differ,
            "nand": lambda a, b: logic.both(a, b) ^ 1,
            "nor": lambda a, b: logic.either(a, b) ^ 1,
            "xnor": lambda a, b: logic.differ(a, b) ^ 1,
            "iff": lambda a, b: logic.differ(a, b) ^ 1,
            "implies": lambda a, b: logic.either(a ^ 1, b),
        }

    def of(self, node: Node, operands: Sequence[_Word]) -> _Word:
        logic, width, operator = self._logic, node.width, node.operator
        if operator in self._bitwise:
            return list(map(self._bitwise[operator], *operands))
        a, b, c = (*operands, [], [], [])[:3]
        match operator:
            case "ite":
                return self._pick(a[0], b, c)
            case "slice":
                return a[node.number : node.number + width]
            case "concat":
                return b + a
            case "uext" | "sext":
                return a + [a[-1] if operator == "sext" else FALSE] * (width - len(a))
            case "not":
                return _inverted(a)
            case "const":
                return [node.number >> place & 1 for place in range(width)]
            case "redor":
                return [logic.some(a)]
            case "redand":
                return [logic.every(a)]
            case "redxor":
                parity = FALSE
                for bit in a:
                    parity = logic.differ(parity, bit)
                return [parity]
            case "eq" | "neq":
                return [logic.some(map(logic.differ, a, b)) ^ (operator == "eq")]
            case "neg":
                return self._negated(TRUE, a)
            case "add":
                return self._sum(a, b, FALSE)[:-1]
            case "sub":
                return self._sum(a, _inverted(b), TRUE)[:-1]
            case "mul":
                return self._product(a, b)
            case "udiv" | "urem":
                return self._divided(a, b)[operator == "urem"]
            case "sdiv" | "srem" | "smod":
                return self._signed_division(operator, a, b)
            case "sll":
                return self._shifted(a[::-1], b, FALSE)[::-1]
            case "srl" | "sra":
                return self._shifted(a, b, a[-1] if operator == "sra" else FALSE)
            case "read":
                return self._read(a, b)
            case "write":
                return self._written(a, b, c)
        return [self._ordered(operator, a, b)]

    def _read(self, memory: _Word, address: _Word) -> _Word:
        for bit in reversed(address):
            memory = self._pick(bit, memory[len(memory) // 2 :], memory[: len(memory) // 2])
        return memory

    def _written(self, memory: _Word, address: _Word, data: _Word) -> _Word:
        rows = [TRUE]
        for bit in address:
            rows = [self._logic.both(row, bit ^ flip) for flip in (1, 0) for row in rows]
        old = (memory[start : start + len(data)] for start in range(0, len(memory), len(data)))
        return [bit for row, word in zip(rows, old, strict=True) for bit in self._pick(row, data, word)]

    def _pick(self, select: int, high: _Word, low: _Word) -> _Word:
        mux = self._logic.mux
        return [a if a == b else mux(select, a, b) for a, b in zip(high, low, strict=True)]

    def _ordered(self, operator: str, a: _Word, b: _Word) -> int:
        if operator[0] == "s":
            a, b = [*a[:-1], a[-1] ^ 1], [*b[:-1], b[-1] ^ 1]
        if operator[1] == "g":
            a, b = b, a
        is_less = TRUE if operator.endswith("e") else FALSE
        for left, right in zip(a, b, strict=True):
            is_less = self._logic.mux(self._logic.differ(left, right), right, is_less)
        return is_less

    def _sum(self, a: _Word, b: _Word, carry: int) -> _Word:
        """With the carry out as one more bit."""
        logic, total = self._logic, []
        for left, right in zip(a, b, strict=True):
            odd = logic.differ(left, right)
            total.append(logic.differ(odd, carry))
            carry = logic.mux(odd, carry, min(left, right))
        return [*total, carry]

    def _negated(self, condition: int, a: _Word) -> _Word:
        return self._sum([self._logic.differ(bit, condition) for bit in a], [FALSE] * len(a), condition)[:-1]

    def _product(self, a: _Word, b: _Word) -> _Word:
        total = [FALSE] * len(a)
        for place, bit in enumerate(b):
            row = [self._logic.both(bit, own) for own in a[: len(a) - place]]
            total[place:] = self._sum(total[place:], row, FALSE)[:-1]
        return total

    def _divided(self, a: _Word, b: _Word) -> tuple[_Word, _Word]:
        quotient, remainder = [], [FALSE] * len(a)
        for bit in reversed(a):
            shifted = [bit, *remainder]
            *difference, fits = self._sum(shifted, [*_inverted(b), TRUE], TRUE)
            remainder = self._pick(fits, difference[:-1], shifted[:-1])
            quotient.append(fits)
        return quotient[::-1], remainder

    def _signed_division(self, operator: str, a: _Word, b: _Word) -> _Word:
        logic = self._logic
        quotient, remainder = self._divided(self._negated(a[-1], a), self._negated(b[-1], b))
        signs_differ, remainder = logic.differ(a[-1], b[-1]), self._negated(a[-1], remainder)
        if operator == "smod":
            wraps = logic.both(signs_differ, logic.some(remainder))
            return self._pick(wraps, self._sum(remainder, b, FALSE)[:-1], remainder)
        return self._negated(signs_differ, quotient) if operator == "sdiv" else remainder

    def _shifted(self, a: _Word, amount: _Word, fill: int) -> _Word:
        """To the right."""
        stages = len(a).bit_length()
        for place, bit in enumerate(amount[:stages]):
            a = self._pick(bit, (a[1 << place :] + [fill] * len(a))[: len(a)], a)
        return self._pick(self._logic.some(amount[stages:]), [fill] * len(a), a)
