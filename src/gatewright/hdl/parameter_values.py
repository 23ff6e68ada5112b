"""Other values for a module's parameters: those that its instances give, and those next to its own."""

from collections.abc import Iterator

from msgspec import structs
from pyslang import ast

from .design import Design
from .hierarchy import live_nodes
from .naming import modules
from .parsing import Elaborated, Node, elaborate, errors, nodes, tokens
from .scope import ParameterSet

_Expression, _Symbol = ast.ExpressionKind, ast.SymbolKind


def effective_values(design: Design) -> ParameterSet:
    """The values that the top module's parameters have, but for its state encodings."""
    return tuple((parameter.name, _literal(parameter)) for parameter in _settings(elaborate(design).tops[0].body))


def number_values(design: Design) -> dict[str, int]:
    """The top module's parameters that are plain numbers."""
    return {
        parameter.name: int(parameter.value.value)
        for parameter in _values(elaborate(design).tops[0].body)
        if parameter.type.isIntegral and not parameter.type.isEnum and parameter.value
        if not parameter.value.hasUnknown() and not _is_text(parameter)
    }


def instance_values(design: Design, *, with_types: bool = False) -> dict[str, list[ParameterSet]]:
    """By module, what each of its instances overrides. Modules that the design lacks are passed over.

    `with_types`, a type parameter that is made of bits is given as a plain vector of them.
    """
    elaborated = Elaborated(design, ignore_unknown=True)
    found: dict[str, dict[ParameterSet, None]] = {}
    for instance in (node for top in elaborated.tops for node in live_nodes(top.body, _Symbol.Instance)):
        given = [parameter for parameter in _values(instance.body) if parameter.isOverridden]
        if all(parameter.value for parameter in given):
            values = tuple((parameter.name, _literal(parameter)) for parameter in given)
            values += tuple(_vector_types(instance.body)) if with_types else ()
            found.setdefault(instance.definition.name, {})[values] = None
    return {module: list(sets) for module, sets in found.items()}


def neighbouring_values(design: Design) -> Iterator[ParameterSet]:
    """Sets that move one of the top module's numbers: first each to one less, then to one more, then to double.

    A parameter that is derived from others follows them, and is not moved on its own.
    """
    numbers = [
        (parameter.name, int(parameter.value.value), parameter.type.bitWidth)
        for parameter in _settings(elaborate(design).tops[0].body)
        if parameter.type.isIntegral and not parameter.type.isEnum and not parameter.value.hasUnknown()
        if not _is_derived(parameter) and not _is_text(parameter)
    ]
    for scale, step in ((1, -1), (1, 1), (2, 0)):
        for name, value, width in numbers:
            if (other := value * scale + step) != value and 0 <= other < 1 << width:
                literal = str(other) if width == 32 and other < 1 << 31 else f"{width}'d{other}"
                yield tuple((dict(design.parameters) | {name: literal}).items())


def is_meant_for(design: Design, values: ParameterSet) -> bool:
    """Whether a design is legal with these values, and no range of it turns round, as `[WIDTH-1:0]` does at 0."""
    other = structs.replace(design, parameters=values)
    return not errors(other) and _negative_ranges(other) <= _negative_ranges(design)


def module_texts(design: Design) -> dict[str, tuple[str, ...]]:
    """Each module's tokens, by its name."""
    return {name: tuple(token.rawText for token in tokens(module)) for name, module in modules(design).items()}


def _negative_ranges(design: Design) -> set[Node]:
    found = set()
    for signal in live_nodes(elaborate(design).tops[0].body, _Symbol.Net, _Symbol.Variable):
        kind = signal.type.canonicalType
        while kind.isArray and kind.hasFixedRange:
            if kind.fixedRange.lower < 0:
                found.add(signal.hierarchicalPath)
            kind = kind.arrayElementType.canonicalType
    return found


def _vector_types(body: Node) -> Iterator[tuple[str, str]]:
    for parameter in body.parameters:
        if parameter.kind == _Symbol.TypeParameter and not parameter.isLocalParam and parameter.isOverridden:
            kind = parameter.targetType.type
            if kind.isIntegral:
                yield parameter.name, f"logic {'signed ' if kind.isSigned else ''}[{kind.bitWidth - 1}:0]"


def _values(body: Node) -> list[Node]:
    return [symbol for symbol in body.parameters if symbol.kind == _Symbol.Parameter and not symbol.isLocalParam]


def _settings(body: Node) -> list[Node]:
    """The parameters, without those that name states: a body's that a register takes, or any that labels a case."""
    labels = [
        label
        for case in nodes(body, ast.StatementKind.Case)
        if case.expr.eval(ast.EvalContext(body)).value is None
        for item in case.items
        for label in item.expressions
    ]
    assigned = [assignment.right for assignment in nodes(body, _Expression.Assignment)]
    assigned += [arm for choice in nodes(body, _Expression.ConditionalOp) for arm in (choice.left, choice.right)]
    labelled, taken = set(map(_plain_name, labels)), set(map(_plain_name, assigned))
    return [
        parameter
        for parameter in _values(body)
        if parameter.name not in labelled and not (parameter.isBodyParam and parameter.name in taken)
    ]


def _plain_name(expression: Node) -> str:
    while expression.kind == _Expression.Conversion:
        expression = expression.operand
    return str(expression.symbol.name) if expression.kind == _Expression.NamedValue else ""


def _is_derived(parameter: Node) -> bool:
    names = nodes(parameter.initializer, _Expression.NamedValue) if parameter.initializer else []
    return any(name.symbol in parameter.parentScope.containingInstance.parameters for name in names)


def _is_text(parameter: Node) -> bool:
    return bool(parameter.initializer and nodes(parameter.initializer, _Expression.StringLiteral))


def _literal(parameter: Node) -> str:
    if parameter.type.isIntegral and _is_text(parameter) and not _is_derived(parameter):
        return str(parameter.value.convertToStr())
    text = str(parameter.value)
    return text.removeprefix("32'd") if len(text) < len("32'd2147483647") else text
