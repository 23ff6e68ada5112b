"""Simulates a word-level model on a witness. That confirms the witness apart from any solver, and gives its waves."""

from collections.abc import Callable
from typing import Any

from .btor import Model, Node, Trace

Values = dict[int, Any]
"""Each node's value in one step: a number, or for a memory a mapping as in `Trace`."""

_PYTHON = {
    "not": "{0} ^ {ones}", "neg": "-{0} & {ones}", "redor": "+({0} != 0)", "redand": "+({0} == {top} * 2 - 1)",
    "redxor": "{0}.bit_count() & 1", "and": "{0} & {1}", "or": "{0} | {1}", "xor": "{0} ^ {1}",
    "xnor": "{0} ^ {1} ^ {ones}", "iff": "{0} ^ {1} ^ 1", "nand": "{0} & {1} ^ {ones}", "nor": "({0} | {1}) ^ {ones}",
    "implies": "+({0} <= {1})", "eq": "+({0} == {1})", "neq": "+({0} != {1})",
    "ult": "+({0} < {1})", "ulte": "+({0} <= {1})", "ugt": "+({0} > {1})", "ugte": "+({0} >= {1})",
    "slt": "+({0} ^ {top} < {1} ^ {top})", "slte": "+({0} ^ {top} <= {1} ^ {top})",
    "sgt": "+({0} ^ {top} > {1} ^ {top})", "sgte": "+({0} ^ {top} >= {1} ^ {top})",
    "add": "{0} + {1} & {ones}", "sub": "{0} - {1} & {ones}", "mul": "{0} * {1} & {ones}",
    "udiv": "{0} // {1} if {1} else {ones}", "urem": "{0} % {1} if {1} else {0}",
    "sdiv": "quotient(signed({0}, {top}), signed({1}, {top})) & {ones}",
    "srem": "{0} - {1} * quotient(signed({0}, {top}), signed({1}, {top})) & {ones}",
    "smod": "signed({0}, {top}) % signed({1}, {top}) & {ones} if {1} else {0}",
    "sll": "{0} << min({1}, {width}) & {ones}", "srl": "{0} >> min({1}, {width})",
    "sra": "signed({0}, {top}) >> min({1}, {width}) & {ones}",
    "const": "{number}", "slice": "{0} >> {number} & {ones}", "uext": "{0}", "sext": "signed({0}, {top}) & {ones}",
    "concat": "{0} << {rest} | {1}", "ite": "{1} if {0} else {2}",
    "read": "{0}.get({1}, {0}.get(-1, 0))", "write": "{0} | {{{1}: {2}}}",
}  # fmt: skip


def _signed(value: int, top: int) -> int:
    return (value ^ top) - top


def _quotient(a: int, b: int) -> int:
    size = abs(a) // abs(b) if b else -1
    return -size if (a < 0) != (b < 0) else size


class Replayer:
    """The model is compiled to one Python function. Only numbers and the table above go into its text."""

    def __init__(self, model: Model) -> None:
        lines = [f"    v[{number}] = {_expression(model, number, node)}" for number, node in model.nodes.items()]
        scope: dict[str, Any] = {"signed": _signed, "quotient": _quotient}
        exec("\n".join(["def step(before, free):", "    v = {}", *lines, "    return v"]), scope)
        self._step: Callable[[Values, Values], Values] = scope["step"]

    def run(self, trace: Trace) -> list[Values]:
        steps: list[Values] = []
        for free in trace.steps:
            steps.append(self._step(steps[-1] if steps else {}, free))
        return steps


def _expression(model: Model, number: int, node: Node) -> str:
    if node.operator in ("input", "state"):
        start = later = f"free.get({number}, {'{}' if node.address else 0})"
        if initial := model.initial.get(number):
            is_one_word = node.address and not model.nodes[initial].address
            start = f"{{-1: v[{initial}]}}" if is_one_word else f"v[{initial}]"
        if number in model.following:
            later = f"before[{model.following[number]}]"
        return f"{later} if before else {start}"
    first = model.nodes[node.operands[0]].width if node.operands else 1
    return _PYTHON[node.operator].format(
        *(f"v[{operand}]" for operand in node.operands),
        ones=hex((1 << node.width) - 1),
        top=hex(1 << first - 1),
        width=node.width,
        rest=node.width - first,
        number=hex(node.number),
    )
