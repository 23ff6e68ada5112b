"""Edits to the literals, names, selects and concatenations of an expression."""

import itertools
import math
from collections.abc import Iterator

from .context import ExpressionContext, Proposal, Use
from .edit import Kind
from .number import number, sized
from .tree import Expr, Role, Shape

_FEW_BITS = 5
"""A literal this narrow is tried with every value."""


def _is_bound(here: ExpressionContext) -> bool:
    return here.parent is not None and here.parent.shape in (Shape.INDEX, Shape.RANGE)


def _allowed(here: ExpressionContext, value: int) -> bool:
    """Whether a literal may take a value: it fits, and a select stays inside its vector and the right way round."""
    expr, parent = here.expr, here.parent
    if value < 0 or value == expr.value:
        return False
    if parent is None or not _is_bound(here):
        if parent and parent.shape == Shape.REPLICATE:
            return 0 < value <= 1024
        return not (fits := max(here.wanted, expr.width)) or value < 1 << fits
    if parent.op in ("+:", "-:") and expr is parent.parts[2]:
        return value > 0
    bounds = parent.signal.bounds if parent.signal and parent.parts[0].shape == Shape.NAME else None
    if parent.op == ":":
        left, right = (value if part is expr else part.value for part in parent.parts[1:])
        if left is not None and right is not None and (left < right) != (bool(bounds and bounds[0] < bounds[1])):
            return left == right
    return not bounds or min(bounds) <= value <= max(bounds)


def _revalued(here: ExpressionContext, costs: dict[int, float]) -> Iterator[Proposal]:
    literal = number(here.expr.text)
    assert literal
    if 0 in costs and here.parent and here.parent.op in ("+", "-", "|", "^", "&", "*", "<<", ">>"):
        costs[0] += 2  # nobody writes `i - 0`
    for value, cost in costs.items():
        if _allowed(here, value):
            cost -= literal.overflows  # it cannot be what was meant
            same = value.bit_length() <= (literal.size or 31) and literal.prefix != "'"
            kind = Kind.INDEX if _is_bound(here) else Kind.LITERAL
            yield here.put(kind, cost + 3 * (value in here.taken), literal.with_value(value), same=same)


def nearby_literal(here: ExpressionContext) -> Iterator[Proposal]:
    expr = here.expr
    if expr.text in ("'0", "'1"):
        yield here.put(Kind.LITERAL, 2, "'1" if expr.text == "'0" else "'0", same=True)
    elif expr.shape == Shape.NUMBER and expr.value is not None:
        cost = 2 if here.is_live else 2.2
        yield from _revalued(here, {expr.value + 1: cost, expr.value - 1: cost})


def other_literal(here: ExpressionContext) -> Iterator[Proposal]:
    expr = here.expr
    if expr.shape != Shape.NUMBER or not (literal := number(expr.text)):
        return
    digits, value = literal.digits.replace("_", ""), literal.value
    if literal.base == "b" and len(digits) > 1:
        yield here.put(Kind.LITERAL, 4, literal.with_digits(digits[::-1]))
        is_pattern = here.use == Use.LABEL and value is None
        for index, digit in itertools.product(range(len(digits)), "01?" if is_pattern else ""):
            yield here.put(Kind.LITERAL, 4, literal.with_digits(digits[:index] + digit + digits[index + 1 :]))
    if value is None:
        for new in (0, 1) if here.use != Use.LABEL else ():
            yield here.put(Kind.LITERAL, 3 + new, literal.with_value(new))
        return
    width = literal.size or (here.wanted if here.wanted < 32 else 0)
    if _is_bound(here) and here.parent and here.parent.signal and here.parent.signal.bounds:
        width = max(here.parent.signal.bounds).bit_length()
    costs = dict.fromkeys(range(1 << min(width or 3, _FEW_BITS)), 2.6 + min(width or 4, 7) / 2)
    candidates = [
        (3, [0]),
        (3.6, [1, (1 << width) - 1, value + 2, value - 2]),
        (4, [value * 2, value // 2, value * 2 + 1]),
        (4.5 + math.log2(1 + len(here.pool.numbers)) / 4, here.pool.numbers),
        (4 + math.log2(1 + width) / 4, [value ^ 1 << bit for bit in range(min(width, 64))]),
        (5, [value + step for step in (8, -8, 10, -10, 16, -16) if value > 7]),
    ]
    if here.taken:
        candidates.append((2.1, [code for code in range(len(here.taken) + 1) if code not in here.taken][:1]))
    if literal.base in "hd" and value > 9:  # the right digits in the wrong base, or one digit off
        radix = 16 if literal.base == "h" else 10
        candidates.append((4.5, [int(digits, 26 - radix)] if digits.isdigit() else []))
        candidates.append((5, [value + sign * radix**place for sign in (1, -1) for place in range(len(digits))]))
    for cost, values in candidates:
        costs |= {candidate: min(cost, costs.get(candidate, cost)) for candidate in values}
    yield from _revalued(here, costs)
    if literal.size and here.parent and here.parent.shape == Shape.CONCAT:
        for size in (literal.size - 1, literal.size + 1, literal.size * 2, 1):
            if size >= max(1, value.bit_length()):
                yield here.put(Kind.WIDTH, 3.5, f"{size}'b0" if value == 0 else sized(size, value))


def other_constant(here: ExpressionContext) -> Iterator[Proposal]:
    """A named constant in place of another, or of anything else where the module uses named states."""
    expr, own = here.expr, here.expr.signal
    if here.use == Use.TARGET or expr.shape not in (Shape.NAME, Shape.NUMBER, Shape.CONDITIONAL):
        return
    states = here.pool.states(here.peer) if expr.shape != Shape.NAME or not own or not own.varies else []
    if own and not own.varies:
        for other in here.pool.module.signals.values():
            is_visible = not other.scope or other.scope[0] <= expr.start < other.scope[1]
            is_alike = other.role == own.role and other.enum == own.enum and other is not own
            if is_alike and is_visible and other.name not in {target.name for target in here.targets}:
                cost = 2 + len(states) / 50 if other in states else 3.5 + (other.width != own.width)
                cost += 3.5 * (other.value in here.taken)
                yield here.put(Kind.IDENTIFIER, cost, other.name, same=here.is_like(other))
    else:
        for state in states:
            yield here.put(Kind.IDENTIFIER, 1.9 if expr.shape == Shape.NUMBER else 4.5, state.name)
    if own and own.varies and here.parent is None:
        for state in here.pool.states(here.peer):
            yield here.put(Kind.IDENTIFIER, 3.8, state.name)


def other_signal(here: ExpressionContext) -> Iterator[Proposal]:
    expr, signal = here.expr, here.expr.signal
    if expr.shape == Shape.PARENS or not here.is_live or (here.parent and here.parent.op == "$clog2"):
        return
    is_leaf = signal is not None and signal.varies
    if here.use == Use.INDEX and not is_leaf:
        return
    base = 2.2 if is_leaf else 3.2 if expr.shape == Shape.NUMBER else 4.0
    if not is_leaf and here.parent is not None and here.parent.shape not in (Shape.CONCAT, Shape.CONDITIONAL):
        base += 1.5
    own = expr.signals()
    widths = dict.fromkeys(width for width in (here.width, here.wanted) if width)
    found = [(atom, 0.0) for width in widths for atom in here.atoms(width, base - 1)]
    found += [
        (atom, 2.0)
        for atom in here.atoms(None, base + 1)
        if atom.width not in widths and (is_leaf or atom.signal in own)
    ]
    for atom, extra in found:
        if not here.is_enum or (here.peer and atom.signal.enum == here.peer.enum and atom.text == atom.signal.name):
            cost = base + extra + atom.cost - (atom.signal in own)
            same = atom.text == atom.signal.name and here.is_like(atom.signal)
            yield here.put(Kind.IDENTIFIER, cost, atom.text, atom.level, same=same, selectable=atom.selectable)
    if signal and expr.shape in (Shape.INDEX, Shape.RANGE) and (name := expr.parts[0]).shape == Shape.NAME:
        for atom in here.atoms(None, 2.5):
            bounds = atom.signal.bounds
            fits = bounds and all(
                part.value is not None and bounds[1] <= part.value <= bounds[0] for part in expr.parts[1:]
            )
            if (fits or bounds == signal.bounds) and atom.signal is not signal:
                change = (name.start, name.end, atom.text)
                yield Proposal(Kind.IDENTIFIER, 2.5 + atom.cost, [change], selectable=atom.selectable)


def made_constant(here: ExpressionContext) -> Iterator[Proposal]:
    expr, parent = here.expr, here.parent
    is_whole = parent is None or parent.shape in (Shape.CONCAT, Shape.CONDITIONAL)
    if here.use == Use.VALUE and is_whole and expr.shape != Shape.NUMBER and not here.is_enum:
        width = here.width if parent else here.wanted
        for value in (0, 1) if width or parent is None else ():
            yield here.put(Kind.LITERAL, 3.8 + value * (0.2 if width == 1 else 1.5), sized(width, value))


def other_target(here: ExpressionContext) -> Iterator[Proposal]:
    expr, signal = here.expr, here.expr.signal
    if here.use == Use.TARGET and expr.shape == Shape.NAME and signal and here.process:
        for other in here.process.body.targets():
            if (other.width, other.enum, other.is_array) == (signal.width, signal.enum, False) and other.varies:
                yield here.put(Kind.IDENTIFIER, 4, other.name)


def other_select(here: ExpressionContext) -> Iterator[Proposal]:
    expr, signal = here.expr, here.expr.signal
    if not signal or signal.is_array or not signal.bounds or signal.role == Role.COUNTER or signal.enum:
        return
    high, low = signal.bounds
    if expr.shape in (Shape.INDEX, Shape.RANGE) and expr.parts[0].shape == Shape.NAME:
        yield here.put(Kind.INDEX, 3.5 if expr.shape == Shape.RANGE else 5, expr.parts[0].text)
    if expr.op in ("+:", "-:"):
        yield Proposal(Kind.INDEX, 3, [(expr.at, expr.at + 1, "-" if expr.op == "+:" else "+")])
    if high <= low or not signal.varies:
        return
    name = expr.parts[0].text if expr.parts else expr.text
    if expr.shape == Shape.NAME and here.use != Use.TARGET:
        for left, right in ((high - 1, low), (high, low + 1)):
            yield here.put(Kind.INDEX, 4.5, f"{name}[{left}:{right}]" if left > right else f"{name}[{left}]")
        for lowest in range(low, min(low + 4, high - here.wanted + 2)) if 0 < here.wanted < signal.width else ():
            bits = f"{lowest + here.wanted - 1}:{lowest}" if here.wanted > 1 else lowest
            yield here.put(Kind.INDEX, 4, f"{name}[{bits}]")
        if here.wanted == 1 or here.use == Use.BOOLEAN:
            for op in "&|^":
                yield here.put(Kind.OPERATOR, 4.5, op + name, 12)
    elif expr.op == ":" and (first := expr.parts[1].value) is not None and (last := expr.parts[2].value) is not None:
        steps = {1: 3, -1: 3, first - last + 1: 3.5, last - first - 1: 3.5, high - first: 4, low - last: 4}
        for step, cost in steps.items():
            if step and low <= last + step and first + step <= high:
                yield here.put(Kind.INDEX, cost, f"{name}[{first + step}:{last + step}]")


def reordered(here: ExpressionContext) -> Iterator[Proposal]:
    """The parts of a concatenation in another order, or with one more or one less."""
    expr, parts = here.expr, here.expr.parts
    if expr.shape != Shape.CONCAT:
        return

    def arranged(cost: float, order: list[Expr]) -> Proposal:
        changes = [(old.start, old.end, new.text) for old, new in zip(parts, order, strict=True) if old is not new]
        is_replicated = here.parent is not None and here.parent.shape == Shape.REPLICATE
        return Proposal(Kind.SWAP, cost, changes, None if is_replicated else here.inner)

    for first, second in itertools.combinations(range(len(parts)), 2):
        if second - first == 1 or len(parts) <= 8:
            order = list(parts)
            order[first], order[second] = order[second], order[first]
            yield arranged(2.5 if second - first == 1 else 3.5, order)
    if len(parts) > 2:
        yield arranged(3, list(parts[::-1]))
        for order in map(list, itertools.permutations(parts) if len(parts) <= 4 else ()):
            yield arranged(5, order)
    for before, after in itertools.pairwise(parts):
        yield Proposal(Kind.TERM, 3.8, [(before.end, after.end, "")])
        yield Proposal(Kind.TERM, 3.8, [(before.start, after.start, "")])
    if here.use == Use.TARGET:
        extras = [(signal.name, 4.0, True) for signal in here.pool.module.undriven if not signal.is_array]
    else:
        is_short = here.wanted > expr.width > 0 or (here.parent is not None and here.parent.shape == Shape.UNARY)
        gap = here.wanted - expr.width if here.wanted > expr.width > 0 else 1
        extras = [(f"{gap}'b0", 6 - 2 * is_short, True)]
        extras += [(atom.text, 6.5 - 3 * is_short + atom.cost, atom.selectable) for atom in here.atoms(gap, 3.5)]
    for text, cost, selectable in extras:
        yield Proposal(Kind.TERM, cost, [(parts[-1].end, parts[-1].end, f", {text}")], selectable=selectable)
        for part in parts[:8]:
            yield Proposal(Kind.TERM, cost, [(part.start, part.start, f"{text}, ")], selectable=selectable)


def other_shift(here: ExpressionContext) -> Iterator[Proposal]:
    """A shift register that shifts the wrong way, by the wrong amount, or takes in the wrong bit."""
    expr = here.expr
    vectors = [
        signal for signal in expr.signals() if signal.bounds and signal.width == here.wanted > 1 and signal.varies
    ]
    if here.use != Use.VALUE or not (expr.shape == Shape.CONCAT or expr.op in ("<<", ">>")):
        return
    for vector in (vector for vector in vectors if not vector.is_array and vector.bounds == (vector.width - 1, 0)):
        name, top = vector.name, vector.width - 1
        rest = [part for part in expr.parts if not (part.signal is vector and part.shape == Shape.RANGE)]
        fills = [(part.text, part.width, 3.5) for part in rest if expr.shape == Shape.CONCAT and 0 < part.width <= top]
        fills += [("1'b0", 1, 4.5), (f"{name}[0]", 1, 4.5), (f"{name}[{top}]", 1, 4.5)]
        for fill, width, cost in fills:
            yield here.put(Kind.SWAP, cost, f"{{{name}[{top - width}:0], {fill}}}")
            yield here.put(Kind.SWAP, cost, f"{{{fill}, {name}[{top}:{width}]}}")
