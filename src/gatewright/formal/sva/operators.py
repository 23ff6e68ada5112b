"""Verilog's operators on four-state words, by slang's names for them."""

from collections.abc import Sequence

from ...hdl.sva.refusals import UnsupportedError
from ...hdl.sva.terms import Operation, Select
from ...netlist.cells import BITWISE, evaluate
from ...netlist.logic import FALSE
from ...netlist.rtlil import Cell
from ...netlist.words import HIGH, LOW, Bit, Word, Words, X, binary, invert, resize

_UNARY = {
    "Minus": "$neg", "LogicalNot": "$logic_not", "BitwiseAnd": "$reduce_and", "BitwiseOr": "$reduce_or",
    "BitwiseXor": "$reduce_xor", "BitwiseXnor": "$reduce_xnor",
}  # fmt: skip
_BINARY = {
    "Add": "$add", "Subtract": "$sub", "Multiply": "$mul", "Divide": "$div", "Mod": "$mod", "Power": "$pow",
    "Equality": "$eq", "Inequality": "$ne", "CaseEquality": "$eqx", "CaseInequality": "$nex", "LessThan": "$lt",
    "LessThanEqual": "$le", "GreaterThan": "$gt", "GreaterThanEqual": "$ge", "LogicalAnd": "$logic_and",
    "LogicalOr": "$logic_or", "LogicalShiftLeft": "$shl", "LogicalShiftRight": "$shr", "ArithmeticShiftLeft": "$sshl",
    "ArithmeticShiftRight": "$sshr", "$stable": "$eqx", "$changed": "$nex",
}  # fmt: skip
_BITWISE = {"BinaryAnd": "$and", "BinaryOr": "$or", "BinaryXor": "$xor", "BinaryXnor": "$xnor"}


def operate(words: Words, operation: Operation, operands: Sequence[Word]) -> Word:
    name, a, b, logic = operation.operator, operands[0], operands[-1], words.logic
    if kind := _UNARY.get(name) or _BINARY.get(name):
        flags = {f"{pin}_SIGNED": str(int(signed)) for pin, signed in zip("AB", operation.signed, strict=False)}
        return evaluate(words, Cell(kind, "", "", flags, {"Y": [0] * operation.width}), a, b if operands[1:] else [])
    if name in _BITWISE:
        return [BITWISE[_BITWISE[name]](words, left, right) for left, right in zip(a, b, strict=True)]
    match name:
        case "Plus" | "$signed" | "$unsigned":
            return a
        case "Resize":
            return resize(a, operation.width, operation.signed[0])
        case "TwoState":
            return [binary(bit[0]) for bit in a]
        case "BitwiseNot":
            return [invert(bit) for bit in a]
        case "BitwiseNand":
            return [invert(words.every(a))]
        case "BitwiseNor":
            return [invert(words.some(a))]
        case "Concatenation":
            return [bit for operand in reversed(operands) for bit in operand]
        case "Conditional":
            condition = words.some(a)
            return [words.choose(condition, high, low) for high, low in zip(operands[1], b, strict=True)]
        case "LogicalImplication":
            return [words.either(invert(words.some(a)), words.some(b))]
        case "LogicalEquivalence":
            return [invert(words.differ(words.some(a), words.some(b)))]
        case "WildcardEquality":
            return [_wildcard_equal(words, a, b)]
        case "WildcardInequality":
            return [invert(_wildcard_equal(words, a, b))]
        case "$rose" | "$fell":
            rail = int(name == "$fell")
            return [binary(logic.both(a[0][rail], b[0][rail] ^ 1))]
        case "$isunknown":
            return [binary(words.known(a) ^ 1)]
        case "$countones" | "$countbits":
            total, levels = [FALSE] * len(a).bit_length(), [operand[0] for operand in operands[1:]] or [HIGH]
            for bit in a:
                total = words.add(total, [FALSE] * len(total), logic.some(words.same(bit, own) for own in levels))
            return resize([binary(literal) for literal in total], operation.width)
        case "$onehot" | "$onehot0":
            one = several = FALSE
            for bit in a:
                one, several = logic.either(one, bit[0]), logic.either(several, logic.both(one, bit[0]))
            return [binary(several ^ 1 if name == "$onehot0" else logic.both(one, several ^ 1))]
    raise UnsupportedError(f"the operator {name}")


def _wildcard_equal(words: Words, value: Word, pattern: Word) -> Bit:
    pairs = zip(value, pattern, strict=True)
    return words.every([words.pick(words.known([wanted]), words.equal([bit], [wanted]), HIGH) for bit, wanted in pairs])


def selected(words: Words, select: Select, value: Word, index: Word) -> Word:
    """X where the index is out of range."""
    position, count = _position(words, select, index), select.width // select.stride
    lanes = [words.shift(value[lane :: select.stride], position, True, count, X) for lane in range(select.stride)]
    return [bit for element in zip(*lanes, strict=True) for bit in element]


def updated(words: Words, select: Select, value: Word, index: Word, part: Word) -> Word:
    """`value` after an assignment to a part of it."""
    position, result = _position(words, select, index), list(value)
    for element in range(1 - select.width // select.stride, len(value) // select.stride):
        is_here = words.equal(position, _number(element, len(position)))[0]
        for place, bit in enumerate(part, element * select.stride):
            if 0 <= place < len(result):
                result[place] = words.pick(is_here, bit, result[place])
    return result


def _position(words: Words, select: Select, index: Word) -> Word:
    """How many elements lie below the selected ones, as a signed word."""
    width = max(len(index), select.origin.bit_length(), select.value.width.bit_length()) + 2
    index, origin = resize(index, width, select.is_index_signed), _number(select.origin, width)
    return words.arithmetic(words.subtract, *((origin, index) if select.ascending else (index, origin)))


def _number(value: int, width: int) -> Word:
    return [HIGH if value >> place & 1 else LOW for place in range(width)]
