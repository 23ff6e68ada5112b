"""The expected value that a test's failure message gives, placed on the recording of the design's ports."""

import ast
import contextlib
import itertools
import operator
import re
from collections.abc import Callable, Iterator

from msgspec import structs

from ...sim import Waves

_NUMBER = r"(?:0[xXbB]|\d*'[hHdDbB])?[0-9a-fA-F][0-9a-fA-F_]*\b"
_LABEL = r"(?i)(?<![a-z])(?:%s)(?![a-z])[^\w\n]{1,12}(?:[a-z_]\w* *[:=] *)?(" + _NUMBER + ")"
_EXPECTED = re.compile(_LABEL % "expected|expecting|expect|exp|want|wanted|should be|required|golden")
_COMPARISON = re.compile(r"(?:assert|Error:(?! assert)) ([^=\n]{1,400}) [=!]= ([^=\n]{1,400})")
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.RShift: operator.rshift,
    ast.LShift: lambda value, places: value << min(places, 4096),
    ast.Pow: lambda base, exponent: 1 << min(exponent, 4096) if base == 2 else -1,
}
_COCOTB_VALUE = re.compile(r"Logic(?:Array)?\('([01]+)'(?:, Range\([^)]*\))?\)")
_RADICES = {"0x": 16, "'h": 16, "0b": 2, "'b": 2, "'d": 10}
_NEAR = 4
"""A test reads its value at most this many steps before it reports it."""
_UNMISTAKABLE = 255
"""A larger value is looked for anywhere in the recording."""


def reported_values(message: str, seen: Waves, failure_step: int | None) -> Waves | None:
    """`seen`, expecting the reported value at each step at which the test may have read the wrong one.

    A right design has it at one of those steps at least. None unless an output had a value that the message gives.
    """
    end = len(seen) if failure_step is None else min(failure_step + 1, len(seen))
    for got, wanted in _pairs(message):
        start = 0 if got > _UNMISTAKABLE else end if failure_step is None else max(0, end - _NEAR - 1)
        found = {}
        for port, column in seen.outputs.items():
            width = len(column[0])
            wrong, right = f"{got:0{width}b}", f"{wanted:0{width}b}"
            steps = {step for step in range(start, end) if column[step] == wrong}
            if steps and len(right) == width:
                found[port] = [right if step in steps else "x" * width for step in range(len(seen))]
        named = [port for port in found if re.search(rf"\b{re.escape(port)}\b", message)]
        if len(ports := named if len(found) > 1 else list(found)) == 1:
            return structs.replace(seen, expected={ports[0]: found[ports[0]]})
    return None


def _pairs(message: str) -> Iterator[tuple[int, int]]:
    """Each reading of the first complaint, as the value that the test got and the one that it wanted."""
    message, texts = _COCOTB_VALUE.sub(r"0b\1", message), list[tuple[str, str]]()
    if comparison := _COMPARISON.search(message):
        with contextlib.suppress(SyntaxError, ValueError, ZeroDivisionError):
            left, right = (_evaluated(ast.parse(side.strip(), mode="eval").body) for side in comparison.groups())
            yield from ((left, right), (right, left)) if left != right and min(left, right) >= 0 else ()
    if expected := _EXPECTED.search(message):
        others = (found for found in re.finditer(rf"(?<![\w'.]){_NUMBER}", message) if found.end() != expected.end())
        nearest = sorted(others, key=lambda found: max(found.start() - expected.end(), expected.start() - found.end()))
        texts += [(found[0], expected[1]) for found in nearest[:2]]
    for (got, wanted), radix in itertools.product(texts, (10, 16, 2)):
        first, second = _value(got, radix), _value(wanted, radix)
        if first is not None and second is not None and first != second:
            yield first, second


def _evaluated(node: ast.expr) -> int:
    """pytest shows a side of an assertion as it was written, with values in place of names."""
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return int(node.value)
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_evaluated(node.left), _evaluated(node.right))
    raise ValueError("It is not arithmetic on integers.")


def _value(text: str, radix: int) -> int | None:
    """`radix` is for a number that does not state its own."""
    if prefixed := re.fullmatch(r"(0x|0b(?=[01_]+$)|\d*'[hdb])(.+)", text.lower()):
        radix, text = _RADICES[prefixed[1][-2:]], prefixed[2]
    try:
        return int(text.replace("_", ""), radix)
    except ValueError:
        return None
