"""The acceptance predicate: check names, comparisons of metrics, `and`, `or` and `not`. It is never executed."""

import ast
import functools
import operator
import re
from collections.abc import Callable, Iterator, Mapping

_COMPARE = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_SPELLINGS = {"&&": " and ", "||": " or ", "!": " not ", "%": "", "≥": ">=", "≤": "<="}
_MAX_LENGTH = 20_000


class Predicate:
    """Three-valued: where a check is undecided, so is whatever depends on it."""

    def __init__(self, text: str) -> None:
        """Raises ValueError, with the cause, if the text is not a predicate."""
        spelled = re.sub(r"&&|\|\||!(?!=)|(?<=\d)%|≥|≤", lambda match: _SPELLINGS[match[0]], text.lower())
        spelled = re.sub(r"(?<=[a-z_\d])-(?=[a-z])", "_", spelled)
        try:
            if len(text) > _MAX_LENGTH:
                raise RecursionError
            self._tree = ast.parse(" ".join(spelled.split()), mode="eval").body
            self.uses = tuple(dict.fromkeys(_condition(self._tree)))
            """Each check that it names, with a metric or an empty string."""
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ValueError("it is not an expression like `simulate and coverage.line >= 95`") from error

    def holds(self, passed: Mapping[str, bool], metric: Callable[[str, str], float | None]) -> bool | None:
        """`passed` has the checks that are decided. A comparison with a metric that one of those lacks is false."""

        def number(node: ast.expr) -> float | None:
            if isinstance(node, ast.Attribute):
                return metric(ast.unparse(node.value), node.attr)
            if isinstance(node, ast.BinOp):
                left, right = number(node.left), number(node.right)
                if left is None or right is None or (isinstance(node.op, ast.Div) and not right):
                    return None
                return float(_ARITHMETIC[type(node.op)](left, right))
            return float(ast.literal_eval(node))

        def truth(node: ast.expr, wanted: bool) -> bool | None:
            """Whether the node is `wanted`. A missing metric satisfies neither, so `not` cannot make it a pass."""
            if isinstance(node, ast.Name):
                return passed[node.id] == wanted if node.id in passed else None
            if isinstance(node, ast.UnaryOp):
                return truth(node.operand, not wanted)
            if isinstance(node, ast.BoolOp):
                values = [truth(operand, wanted) for operand in node.values]
                decisive = isinstance(node.op, ast.Or) == wanted
                return decisive if decisive in values else None if None in values else not decisive
            assert isinstance(node, ast.Compare)
            if any(name not in passed for name, _ in _condition(node)):
                return None
            numbers = [number(operand) for operand in (node.left, *node.comparators)]
            known = [value for value in numbers if value is not None]
            steps = zip(node.ops, known, known[1:], strict=False)
            return known == numbers and all(_COMPARE[type(op)](a, b) for op, a, b in steps) == wanted

        return truth(self._tree, True)


def key(name: str) -> str:
    """A check's or metric's name as a predicate spells it."""
    return name.lower().replace("-", "_")


@functools.lru_cache(maxsize=64)
def predicate(text: str) -> Predicate:
    return Predicate(text)


def _condition(node: ast.expr) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.Name):
        yield node.id, ""
    elif isinstance(node, ast.BoolOp):
        for operand in node.values:
            yield from _condition(operand)
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield from _condition(node.operand)
    elif isinstance(node, ast.Compare) and all(type(op) in _COMPARE for op in node.ops):
        if not (uses := [use for side in (node.left, *node.comparators) for use in _number(side)]):
            raise ValueError(f"`{ast.unparse(node)}` names no metric")
        yield from uses
    else:
        raise ValueError(f"`{ast.unparse(node)}` is neither a check's name nor a comparison")


def _number(node: ast.expr) -> Iterator[tuple[str, str]]:
    literal = node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) else node
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        yield node.value.id, node.attr
    elif isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
        yield from _number(node.left)
        yield from _number(node.right)
    elif not (
        isinstance(literal, ast.Constant) and type(literal.value) in (int, float) and len(repr(literal.value)) < 99
    ):
        raise ValueError(f"`{ast.unparse(node)}` is neither a number nor a metric like `coverage.line`")
