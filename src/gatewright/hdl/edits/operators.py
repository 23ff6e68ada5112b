"""Edits to the operators of an expression, and to the terms that they join."""

import itertools
from collections.abc import Iterator

from msgspec import structs

from .context import ExpressionContext, Proposal, Use
from .edit import Kind
from .number import sized
from .tree import COMPARISONS, PRECEDENCE, PRIMARY, UNARY, Role, Shape

# For each operator, what may have been meant and at what cost. Mutation scoring takes those that cost 2 or less.
_BINARY: dict[str, dict[str, float]] = {
    "+": {"-": 2, "^": 4, "|": 4, "&": 4, "*": 5, "==": 6, "&&": 6, "||": 6},
    "-": {"+": 2, "^": 5, "&": 5, "|": 5, "==": 6, "&&": 6, "||": 6},
    "*": {"+": 2, "-": 5, "<<": 5},
    "/": {"*": 2, "%": 3, ">>": 5},
    "%": {"/": 2, "&": 5},
    "**": {"*": 4, "<<": 4},
    "&": {"|": 2, "^": 2, "~^": 4, "+": 4, "&&": 5, "==": 5, "-": 5},
    "|": {"&": 2, "^": 2, "~^": 4, "+": 4, "||": 5, "==": 5, "-": 5},
    "^": {"|": 2, "&": 2, "~^": 3, "+": 4, "-": 5},
    "~^": {"^": 2, "&": 3, "|": 3},
    "^~": {"^": 2, "&": 3, "|": 3},
    "&&": {"||": 2, "^": 4, "&": 4, "==": 6, "+": 6, "-": 6},
    "||": {"&&": 2, "^": 4, "|": 4, "==": 6, "+": 6, "-": 6},
    "==": {"!=": 2, ">=": 3.4, "<=": 3.4, ">": 3.6, "<": 3.6, "+": 6, "-": 6},
    "!=": {"==": 2, ">": 3.4, "<": 3.4, ">=": 3.6, "<=": 3.6, "+": 6, "-": 6},
    "===": {"!==": 2},
    "!==": {"===": 2},
    "<": {"<=": 1.8, ">": 2.5, ">=": 2, "==": 3, "!=": 3.4},
    "<=": {"<": 1.8, ">=": 2.5, ">": 2, "==": 3, "!=": 3.4},
    ">": {">=": 1.8, "<": 2.5, "<=": 2, "==": 3, "!=": 3.4},
    ">=": {">": 1.8, "<=": 2.5, "<": 2, "==": 3, "!=": 3.4},
    "<<": {">>": 2, ">>>": 4},
    ">>": {"<<": 2, ">>>": 3},
    "<<<": {">>>": 2, ">>": 3},
    ">>>": {">>": 2, "<<": 3},
}
_REDUCTIONS: dict[str, dict[str, float]] = {
    "&": {"|": 2, "^": 2.5, "~&": 3},
    "|": {"&": 2, "^": 2.5, "~|": 3},
    "^": {"|": 2, "&": 2.5, "~^": 3},
    "~&": {"&": 2, "~|": 2.5, "^": 4, "|": 4},
    "~|": {"|": 2, "~&": 2.5, "^": 4, "&": 4},
    "~^": {"^": 2, "&": 4, "|": 4},
    "!": {"~": 3.2},
    "~": {"!": 4, "-": 5},
    "-": {"~": 4},
}
_COMMUTING = ("+", "*", "&", "|", "^", "~^", "^~", "&&", "||", "==", "!=", "===", "!==")


def other_operator(here: ExpressionContext) -> Iterator[Proposal]:
    expr = here.expr
    for op, cost in (_REDUCTIONS if expr.shape == Shape.UNARY else _BINARY).get(expr.op, {}).items():
        if expr.shape == Shape.UNARY:
            same = cost <= 3
            if expr.op == "!" and here.use == Use.VALUE and min(expr.parts[0].width, here.wanted) > 1:
                cost = 2.1  # one bit stands where a vector is wanted
        else:
            alike = (op in COMPARISONS, op in ("&&", "||")) == (expr.op in COMPARISONS, expr.op in ("&&", "||"))
            level = PRECEDENCE[op]
            if cost >= 6 and (op in ("+", "-")) == (here.use != Use.BOOLEAN and here.wanted > 1):
                cost -= 3  # a truth value stands where a number is wanted, or the reverse
            if negated := [part for part in expr.parts if part.shape == Shape.UNARY and part.op in ("~", "!")]:
                if op in ("&", "|", "^"):
                    changes = [(expr.at, expr.at + len(expr.op), op), (negated[-1].at, negated[-1].at + 1, "")]
                    yield Proposal(Kind.OPERATOR, cost + 1.5, changes)
                cost += 2 * (op == "~^")  # nobody writes `a ~^ ~b`
            elif {op, expr.op} in ({"&", "|"}, {"&&", "||"}) and (last := expr.parts[1]).signal and last.width == 1:
                changes = [(expr.at, expr.at + len(op), op), (last.start, last.start, "~" if len(op) == 1 else "!")]
                yield Proposal(Kind.OPERATOR, cost + 2, changes)
            same = cost <= 3 and alike and here.level <= level <= min(expr.parts[0].level, expr.parts[1].level - 1)
            if level != expr.level and min(part.level for part in expr.parts) <= level:
                left, right = expr.parts[0].bracketed(level), expr.parts[1].bracketed(level + 1)
                yield here.put(Kind.OPERATOR, cost + 1, f"{left} {op} {right}", level)
        change = (expr.at, expr.at + len(expr.op), op)
        yield Proposal(Kind.OPERATOR, cost, [change], here.inner if same else None)


def negation(here: ExpressionContext) -> Iterator[Proposal]:
    """Take a negation away, or put one on."""
    expr, parent = here.expr, here.parent
    if expr.shape == Shape.UNARY and expr.op in ("~", "!", "-"):
        inner = expr.parts[0].bare
        yield here.put(Kind.NEGATION, 1.7, inner.text, inner.level, same=expr.op != "!")
        return
    is_negated = parent is not None and (parent.shape == Shape.PARENS or parent.op in ("~", "!"))
    if is_negated or not here.is_live or here.use == Use.INDEX or here.is_enum or expr.value is not None:
        return
    if any(signal.varies for signal in expr.signals()) and expr.bare.op not in ("==", "!="):
        op = "!" if here.use == Use.BOOLEAN else "~"
        is_plain = parent is None or (expr.signal and (op == "!" or parent.level in (3, 4, 5)))
        cost = 2 if is_plain else 3 if expr.shape != Shape.CONDITIONAL and parent and parent.level < 6 else 4
        yield here.put(Kind.NEGATION, cost, op + expr.bracketed(UNARY + 1), UNARY, same=op == "~")


def fewer_terms(here: ExpressionContext) -> Iterator[Proposal]:
    expr = here.expr
    if expr.shape == Shape.BINARY:
        for part in expr.parts:
            if part.value is None or expr.value is not None:
                is_logic = expr.level <= 5
                cost = 2 if is_logic and expr.level <= 2 else 4.5 if expr.op in COMPARISONS else 2.8
                if here.parent and here.parent.shape == Shape.PARENS and part.level >= UNARY:
                    parentheses = structs.replace(here, expr=here.parent, level=PRIMARY)
                    yield parentheses.put(Kind.TERM, cost, part.text, part.level)
                else:
                    yield here.put(Kind.TERM, cost, part.text, part.level)
    elif expr.shape == Shape.CONDITIONAL:
        for arm in expr.parts[1:]:
            yield here.put(Kind.GUARD, 3.5, arm.text, arm.level)


def fixed_condition(here: ExpressionContext) -> Iterator[Proposal]:
    """A rare case that is never taken. Any test at all shows the opposite comparison, but not this."""
    expr = here.expr
    is_wide = all(part.value is None and part.width > 1 for part in expr.parts)  # a literal has mutants of its own
    if expr.op in ("==", "!=") and is_wide and here.is_live:
        yield here.put(Kind.GUARD, 2, sized(1, int(expr.op == "!=")), same=True)


def swapped(here: ExpressionContext) -> Iterator[Proposal]:
    expr = here.expr
    if expr.shape == Shape.CONDITIONAL or (expr.shape == Shape.BINARY and expr.op not in (*_COMMUTING, *COMPARISONS)):
        first, second = expr.parts[-2:]
        level = expr.level + 1
        changes = [
            (first.start, first.end, second.bracketed(level)),
            (second.start, second.end, first.bracketed(level)),
        ]
        is_choice = expr.shape == Shape.CONDITIONAL
        if not is_choice or first.text != second.text:
            yield Proposal(Kind.SWAP, 1.9 if is_choice else 3.5, changes, here.inner if is_choice else None)


def regrouped(here: ExpressionContext) -> Iterator[Proposal]:
    """Brackets that were forgotten, or put in the wrong place."""
    expr = here.expr
    if expr.shape == Shape.BINARY:
        left, right = expr.parts
        if (inner := left.bare).shape == Shape.BINARY and (inner.op != expr.op or expr.op not in _COMMUTING):
            text = f"{inner.parts[0].bracketed(inner.level)} {inner.op} ({inner.parts[1].text} {expr.op} {right.text})"
            yield here.put(Kind.OPERATOR, 4.5, text, inner.level)
        if (inner := right.bare).shape == Shape.BINARY and (inner.op != expr.op or expr.op not in _COMMUTING):
            last = inner.parts[1].bracketed(inner.level + 1)
            text = f"({left.text} {expr.op} {inner.parts[0].text}) {inner.op} {last}"
            yield here.put(Kind.OPERATOR, 4.5, text, inner.level)
        if left.op in ("~", "!") and left.shape == Shape.UNARY:
            yield here.put(Kind.NEGATION, 4, f"{left.op}({expr.text[1:]})", UNARY)
    elif expr.shape == Shape.UNARY and expr.op in ("~", "!") and (inner := expr.parts[0].bare).shape == Shape.BINARY:
        yield here.put(Kind.NEGATION, 4, expr.op + inner.text, inner.level)


def signedness(here: ExpressionContext) -> Iterator[Proposal]:
    expr = here.expr
    if expr.shape == Shape.CALL and expr.op in ("$signed", "$unsigned") and expr.parts:
        yield here.put(Kind.OPERATOR, 3.5, expr.parts[0].text, expr.parts[0].level)
    elif expr.shape == Shape.BINARY and here.is_live:
        left, right = expr.parts
        if expr.op in (">>", ">>>"):
            yield here.put(Kind.OPERATOR, 3.5, f"$signed({left.bare.text}) >>> {right.text}", expr.level)
        elif expr.op in ("<", "<=", ">", ">=", "*") and right.value is None and left.value is None:
            yield Proposal(Kind.OPERATOR, 4.5, [(part.start, part.end, f"$signed({part.text})") for part in expr.parts])


def off_by_one(here: ExpressionContext) -> Iterator[Proposal]:
    expr, parent = here.expr, here.parent
    is_state = here.is_enum or (expr.signal and len(here.pool.states(here.peer)) > 2)
    is_sum = any(node and node.op in ("+", "-") and node.parts[-1].shape == Shape.NUMBER for node in (expr, parent))
    is_number = expr.shape in (Shape.NAME, Shape.CALL, Shape.PARENS) or expr.level >= 8
    if here.use in (Use.TARGET, Use.BOOLEAN) or is_state or is_sum or not is_number or here.width == 1:
        return
    if expr.shape in (Shape.NUMBER, Shape.CONCAT, Shape.REPLICATE) or (parent and parent.shape == Shape.CONCAT):
        return
    is_limit = expr.signal is not None and not expr.signal.varies
    for op in "-+":
        yield here.put(Kind.TERM, 3 if is_limit else 4.8, f"{expr.bracketed(9)} {op} 1", 9)


def more_terms(here: ExpressionContext) -> Iterator[Proposal]:
    expr, parent, width = here.expr, here.parent, 1 if here.use == Use.BOOLEAN else here.width
    if not width or here.is_enum or here.use == Use.INDEX or expr.value is not None:
        return
    if parent and (parent.shape in (Shape.UNARY, Shape.CONCAT) or (parent.level >= 6 and parent.shape == Shape.BINARY)):
        return
    is_logical = here.use == Use.BOOLEAN or expr.level in (1, 2, 6, 7)
    ops = {"&&": 0.0, "||": 0.3, "^": 2.0} if is_logical else {"&": 0.2, "|": 0.2, "^": 0.6}
    if width > 1:
        ops |= {"+": 0.6, "-": 1.2}
    present = {node.text for node in expr.walk()}
    is_bit = expr.width == 1 and not any(signal.signed for signal in expr.signals())
    depth = 0 if parent is None or parent.shape in (Shape.PARENS, Shape.CONDITIONAL) else 1.5
    for (op, extra), atom in itertools.product(ops.items(), here.atoms(width, 3.5 + depth)):
        if expr.shape == Shape.PARENS or (parent and parent.op == op):
            continue
        level, cost = PRECEDENCE[op], 4 + depth + extra + atom.cost + 2 * (atom.text in present) - (expr.op == op) / 2
        terms = [(atom.bracketed(level + 1), 0.0)]
        if op not in "^+-":
            terms.append((("!" if is_logical else "~") + atom.bracketed(UNARY), 0.3))
        for term, more in terms:
            text, same = f"{expr.bracketed(level)} {op} {term}", is_bit and not atom.signal.signed
            yield here.put(Kind.TERM, cost + more, text, level, same=same, selectable=atom.selectable)


def made_conditional(here: ExpressionContext) -> Iterator[Proposal]:
    """A value that should have depended on something, such as the next state on an input."""
    expr = here.expr
    if here.parent is not None or here.use != Use.VALUE or expr.shape == Shape.CONDITIONAL:
        return
    others = [state.name for state in here.pool.states(here.peer) if state is not expr.signal]
    if not others and here.wanted > 1:
        others = [sized(here.wanted, 0)]
    for atom, other in itertools.product(here.atoms(1, 3.8), others):
        cost = 3.8 + atom.cost + (atom.signal.role != Role.INPUT) + (len(others) == 1)
        for arms in ((expr.text, other), (other, expr.text)):
            yield here.put(Kind.GUARD, cost, f"{atom.text} ? {arms[0]} : {arms[1]}", 0, selectable=atom.selectable)
