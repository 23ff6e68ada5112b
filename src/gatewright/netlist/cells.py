"""Four-state models of Yosys's word-level cells."""

from collections.abc import Callable

from ..hdl.modelling.constructs import UnmodelledError
from .logic import FALSE
from .rtlil import Cell
from .words import HIGH, LOW, Bit, Word, Words, X, binary, invert, resize

_Operation = Callable[[Words, Word, Word, bool], Word]

# Given their operands at the wider one's width, and whether both are signed.
_TESTS: dict[str, Callable[[Words, Word, Word, bool], Bit]] = {
    "$eq": lambda words, a, b, _: words.equal(a, b),
    "$ne": lambda words, a, b, _: invert(words.equal(a, b)),
    "$eqx": lambda words, a, b, _: binary(words.logic.every(map(words.same, a, b))),
    "$nex": lambda words, a, b, _: binary(words.logic.every(map(words.same, a, b)) ^ 1),
    "$lt": lambda words, a, b, signed: words.less(a, b, signed),
    "$gt": lambda words, a, b, signed: words.less(b, a, signed),
    "$le": lambda words, a, b, signed: invert(words.less(b, a, signed)),
    "$ge": lambda words, a, b, signed: invert(words.less(a, b, signed)),
    "$logic_and": lambda words, a, b, _: words.both(words.some(a), words.some(b)),
    "$logic_or": lambda words, a, b, _: words.either(words.some(a), words.some(b)),
    "$logic_not": lambda words, a, *_: invert(words.some(a)),
    "$reduce_or": lambda words, a, *_: words.some(a),
    "$reduce_bool": lambda words, a, *_: words.some(a),
    "$reduce_and": lambda words, a, *_: words.every(a),
    "$reduce_xor": lambda words, a, *_: words.parity(a),
    "$reduce_xnor": lambda words, a, *_: invert(words.parity(a)),
}
# The same, where the result's width counts too.
_ARITHMETIC: dict[str, _Operation] = {
    "$add": lambda words, a, b, _: words.arithmetic(words.add, a, b),
    "$sub": lambda words, a, b, _: words.arithmetic(words.subtract, a, b),
    "$neg": lambda words, a, b, _: words.arithmetic(words.subtract, b, a),
    "$mul": lambda words, a, b, _: words.arithmetic(words.multiply, a, b),
    "$div": lambda words, a, b, signed: words.divide(a, b, signed, remainder=False),
    "$mod": lambda words, a, b, signed: words.divide(a, b, signed, remainder=True),
}
BITWISE: dict[str, Callable[[Words, Bit, Bit], Bit]] = {
    "$not": lambda words, a, _: invert(a),
    "$and": Words.both,
    "$or": Words.either,
    "$xor": Words.differ,
    "$xnor": lambda words, a, b: invert(words.differ(a, b)),
}


def evaluate(words: Words, cell: Cell, a: Word, b: Word) -> Word:
    """The output of a cell whose bits cannot be worked out one by one. `b` is its second operand or its select."""
    width, kind = len(cell.pins["Y"]), cell.kind
    a_signed, b_signed = cell.flag("A_SIGNED"), cell.flag("B_SIGNED")
    signed = a_signed and (b_signed or not b)
    if kind in _TESTS:
        wide = max(len(a), len(b))
        return resize([_TESTS[kind](words, resize(a, wide, signed), resize(b, wide, signed), signed)], width)
    if kind in _ARITHMETIC:
        wide = max(len(a), len(b), width)
        return _ARITHMETIC[kind](words, resize(a, wide, signed), resize(b, wide, signed), signed)[:width]
    if kind == "$shiftx":
        return words.shift(a, b, b_signed, width, X)
    if kind == "$demux":
        return [words.pick(line, bit, LOW) for line in words.decode(b) for bit in a]
    if kind == "$bmux":
        known = words.known(b)
        return [words.pick(known, _selected(words, a[index::width], b), X) for index in range(width)]
    a = resize(a, max(len(a), width), a_signed)
    if kind in ("$shl", "$sshl"):
        return words.shift(a[:width][::-1], b, False, width, LOW)[::-1]
    if kind in ("$shr", "$sshr", "$shift"):
        return words.shift(a, b, b_signed and kind == "$shift", width, a[-1] if a_signed and kind == "$sshr" else LOW)
    if kind == "$pow":
        return _power(words, a, b, a_signed, b_signed)[:width]
    raise UnmodelledError(f"Yosys made a {kind} cell, which has no model.")


def _selected(words: Words, choices: Word, address: Word) -> Bit:
    for bit in address:
        choices = [words.pick(bit[0], high, low) for low, high in zip(choices[::2], choices[1::2], strict=True)]
    return choices[0]


def _power(words: Words, a: Word, b: Word, a_signed: bool, b_signed: bool) -> Word:
    result = words.arithmetic(words.power, a, b)
    negative = words.logic.both(b[-1][0], words.logic.both(words.known(a), words.known(b))) if b_signed else FALSE
    # With a negative exponent, 1 and -1 give what they would with a positive one, 0 gives X, and the rest give 0.
    unit = words.logic.either(words.equal(a, resize([HIGH], len(a)))[0], words.every(a)[0] if a_signed else FALSE)
    other = words.pick(words.some(a)[0], LOW, X)
    return [words.pick(words.logic.both(negative, unit ^ 1), other, bit) for bit in result]
