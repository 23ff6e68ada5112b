"""Edits to the operators of an expression, and to the terms that they join."""

import itertools
from collections.abc import Iterator

from msgspec import structs

from .edit import Kind
from .number import sized
from .scope import Proposal, Spot, Use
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


def other_operator(spot: Spot) -> Iterator[Proposal]:
    expr = spot.expr
    for op, cost in (_REDUCTIONS if expr.shape == Shape.UNARY else _BINARY).get(expr.op, {}).items():
        if expr.shape == Shape.UNARY:
            same = cost <= 3
        else:
            alike = (op in COMPARISONS, op in ("&&", "||")) == (expr.op in COMPARISONS, expr.op in ("&&", "||"))
            level = PRECEDENCE[op]
            if cost >= 6 and (op in ("+", "-")) == (spot.use != Use.TRUTH and spot.wanted > 1):
                cost -= 3  # a truth value stands where a number is wanted, or the reverse
            if negated := [each for each in expr.parts if each.shape == Shape.UNARY and each.op in ("~", "!")]:
                if op in ("&", "|", "^"):
                    changes = [(expr.at, expr.at + len(expr.op), op), (negated[-1].at, negated[-1].at + 1, "")]
                    yield Proposal(Kind.OPERATOR, cost + 1.5, changes)
                cost += 2 * (op == "~^")  # nobody writes `a ~^ ~b`
            same = cost <= 3 and alike and spot.level <= level <= min(expr.parts[0].level, expr.parts[1].level - 1)
            if level != expr.level and min(each.level for each in expr.parts) <= level:
                left, right = expr.parts[0].bound(level), expr.parts[1].bound(level + 1)
                yield spot.put(Kind.OPERATOR, cost + 1, f"{left} {op} {right}", level)
        change = (expr.at, expr.at + len(expr.op), op)
        yield Proposal(Kind.OPERATOR, cost, [change], spot.inner if same else None)


def negation(spot: Spot) -> Iterator[Proposal]:
    """Take a negation away, or put one on."""
    expr, parent = spot.expr, spot.parent
    if expr.shape == Shape.UNARY and expr.op in ("~", "!", "-"):
        inner = expr.parts[0].bare
        yield spot.put(Kind.NEGATION, 1.7, inner.text, inner.level, same=expr.op != "!")
        return
    is_negated = parent is not None and (parent.shape == Shape.GROUP or parent.op in ("~", "!"))
    if is_negated or not spot.is_live or spot.use == Use.INDEX or spot.is_enum or expr.value is not None:
        return
    if any(signal.varies for signal in expr.signals()) and expr.bare.op not in ("==", "!="):
        op = "!" if spot.use == Use.TRUTH else "~"
        is_plain = parent is None or (expr.signal and (op == "!" or parent.level in (3, 4, 5)))
        cost = 2 if is_plain else 3 if expr.shape != Shape.CHOICE and parent and parent.level < 6 else 4
        yield spot.put(Kind.NEGATION, cost, op + expr.bound(UNARY + 1), UNARY, same=op == "~")


def fewer_terms(spot: Spot) -> Iterator[Proposal]:
    expr = spot.expr
    if expr.shape == Shape.BINARY:
        for part in expr.parts:
            if part.value is None or expr.value is not None:
                is_logic = expr.level <= 5
                cost = 2 if is_logic and expr.level <= 2 else 4.5 if expr.op in COMPARISONS else 2.8
                if spot.parent and spot.parent.shape == Shape.GROUP and part.level >= UNARY:
                    yield structs.replace(spot, expr=spot.parent, level=PRIMARY).put(
                        Kind.TERM, cost, part.text, part.level
                    )
                else:
                    yield spot.put(Kind.TERM, cost, part.text, part.level)
    elif expr.shape == Shape.CHOICE:
        for arm in expr.parts[1:]:
            yield spot.put(Kind.GUARD, 3.5, arm.text, arm.level)


def fixed_condition(spot: Spot) -> Iterator[Proposal]:
    """A rare case that is never taken. Any test at all shows the opposite comparison, but not this."""
    expr = spot.expr
    is_wide = all(part.value is None and part.width > 1 for part in expr.parts)  # a literal has mutants of its own
    if expr.op in ("==", "!=") and is_wide and spot.is_live:
        yield spot.put(Kind.GUARD, 2, sized(1, int(expr.op == "!=")), same=True)


def swapped(spot: Spot) -> Iterator[Proposal]:
    expr = spot.expr
    if expr.shape == Shape.CHOICE or (expr.shape == Shape.BINARY and expr.op not in (*_COMMUTING, *COMPARISONS)):
        first, second = expr.parts[-2:]
        level = expr.level + 1
        changes = [(first.start, first.end, second.bound(level)), (second.start, second.end, first.bound(level))]
        is_choice = expr.shape == Shape.CHOICE
        if not is_choice or first.text != second.text:
            yield Proposal(Kind.SWAP, 1.9 if is_choice else 3.5, changes, spot.inner if is_choice else None)


def regrouped(spot: Spot) -> Iterator[Proposal]:
    """Brackets that were forgotten, or put in the wrong place."""
    expr = spot.expr
    if expr.shape == Shape.BINARY:
        left, right = expr.parts
        if (inner := left.bare).shape == Shape.BINARY and (inner.op != expr.op or expr.op not in _COMMUTING):
            text = f"{inner.parts[0].bound(inner.level)} {inner.op} ({inner.parts[1].text} {expr.op} {right.text})"
            yield spot.put(Kind.OPERATOR, 4.5, text, inner.level)
        if (inner := right.bare).shape == Shape.BINARY and (inner.op != expr.op or expr.op not in _COMMUTING):
            text = f"({left.text} {expr.op} {inner.parts[0].text}) {inner.op} {inner.parts[1].bound(inner.level + 1)}"
            yield spot.put(Kind.OPERATOR, 4.5, text, inner.level)
        if left.op in ("~", "!") and left.shape == Shape.UNARY:
            yield spot.put(Kind.NEGATION, 4, f"{left.op}({expr.text[1:]})", UNARY)
    elif expr.shape == Shape.UNARY and expr.op in ("~", "!") and (inner := expr.parts[0].bare).shape == Shape.BINARY:
        yield spot.put(Kind.NEGATION, 4, expr.op + inner.text, inner.level)


def signedness(spot: Spot) -> Iterator[Proposal]:
    expr = spot.expr
    if expr.shape == Shape.CALL and expr.op in ("$signed", "$unsigned") and expr.parts:
        yield spot.put(Kind.OPERATOR, 3.5, expr.parts[0].text, expr.parts[0].level)
    elif expr.shape == Shape.BINARY and spot.is_live:
        left, right = expr.parts
        if expr.op in (">>", ">>>"):
            yield spot.put(Kind.OPERATOR, 3.5, f"$signed({left.bare.text}) >>> {right.text}", expr.level)
        elif expr.op in ("<", "<=", ">", ">=", "*") and right.value is None and left.value is None:
            yield Proposal(Kind.OPERATOR, 4.5, [(each.start, each.end, f"$signed({each.text})") for each in expr.parts])


def off_by_one(spot: Spot) -> Iterator[Proposal]:
    expr, parent = spot.expr, spot.parent
    is_state = spot.is_enum or (expr.signal and len(spot.words.states(spot.peer)) > 2)
    is_sum = any(each and each.op in ("+", "-") and each.parts[-1].shape == Shape.NUMBER for each in (expr, parent))
    is_number = expr.shape in (Shape.NAME, Shape.CALL, Shape.GROUP) or expr.level >= 8
    if spot.use in (Use.TARGET, Use.TRUTH) or is_state or is_sum or not is_number or spot.width == 1:
        return
    if expr.shape in (Shape.NUMBER, Shape.JOIN, Shape.REPEAT) or (parent and parent.shape == Shape.JOIN):
        return
    is_limit = expr.signal is not None and not expr.signal.varies
    for op in "-+":
        yield spot.put(Kind.TERM, 3 if is_limit else 4.8, f"{expr.bound(9)} {op} 1", 9)


def more_terms(spot: Spot) -> Iterator[Proposal]:
    expr, parent, width = spot.expr, spot.parent, 1 if spot.use == Use.TRUTH else spot.width
    if not width or spot.is_enum or spot.use == Use.INDEX or expr.value is not None:
        return
    if parent and (parent.shape in (Shape.UNARY, Shape.JOIN) or (parent.level >= 6 and parent.shape == Shape.BINARY)):
        return
    is_logical = spot.use == Use.TRUTH or expr.level in (1, 2, 6, 7)
    ops = {"&&": 0.0, "||": 0.3, "^": 2.0} if is_logical else {"&": 0.2, "|": 0.2, "^": 0.6}
    if width > 1:
        ops |= {"+": 0.6, "-": 1.2}
    present = {each.text for each in expr.walk()}
    is_bit = expr.width == 1 and not any(each.signed for each in expr.signals())
    depth = 0 if parent is None or parent.shape in (Shape.GROUP, Shape.CHOICE) else 1.5
    for (op, extra), atom in itertools.product(ops.items(), spot.atoms(width, 3.5 + depth)):
        if expr.shape == Shape.GROUP or (parent and parent.op == op):
            continue
        level, cost = PRECEDENCE[op], 4 + depth + extra + atom.cost + 2 * (atom.text in present) - (expr.op == op) / 2
        terms = [(atom.bound(level + 1), 0.0)]
        if op not in "^+-":
            terms.append((("!" if is_logical else "~") + atom.bound(UNARY), 0.3))
        for term, more in terms:
            text, same = f"{expr.bound(level)} {op} {term}", is_bit and not atom.signal.signed
            yield spot.put(Kind.TERM, cost + more, text, level, same=same, selectable=atom.selectable)


def made_conditional(spot: Spot) -> Iterator[Proposal]:
    """A value that should have depended on something, such as the next state on an input."""
    expr = spot.expr
    if spot.parent is not None or spot.use != Use.VALUE or expr.shape == Shape.CHOICE:
        return
    others = [state.name for state in spot.words.states(spot.peer) if state is not expr.signal]
    if not others and spot.wanted > 1:
        others = [sized(spot.wanted, 0)]
    for atom, other in itertools.product(spot.atoms(1, 3.8), others):
        cost = 3.8 + atom.cost + (atom.signal.role != Role.INPUT) + (len(others) == 1)
        for arms in ((expr.text, other), (other, expr.text)):
            yield spot.put(Kind.GUARD, cost, f"{atom.text} ? {arms[0]} : {arms[1]}", 0, selectable=atom.selectable)
