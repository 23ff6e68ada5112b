"""Literals and parameters turned into free inputs (holes), so that a solver can choose their values."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec import Struct, structs

from ..design import Design
from .context import ExpressionContext, Proposal
from .edit import Edit, Kind
from .number import Number, number
from .space import ModuleEdits, module_edits
from .tree import Expr, Shape, Signal

_NARROWEST = 4
_UNSIZED = 32


class Hole(Struct, frozen=True):
    width: int
    value: int
    """As it is written now."""
    uses: tuple[Edit, ...]
    """Each puts the low bits of a named vector where the value is used."""
    written: Edit
    """Where the value is written, and the cost of changing it."""
    style: Number

    def plainer(self, value: int) -> list[int]:
        """A value and those near it that a person would sooner write, the plainest first."""
        near = {value, value - 1, value + 1, *(value ^ 1 << bit for bit in range(self.width))}
        for bits in range(1, self.width):
            near |= {value % (1 << bits), value % (1 << bits) | self.value >> bits << bits, value >> bits << bits}
        near |= {round(value, -digits) for digits in (1, 2, 3)}
        allowed = (other for other in near if 0 <= other < 1 << self.width and other != self.value)
        return sorted(allowed, key=lambda other: ((other ^ self.value).bit_count(), other))

    def filled(self, value: int) -> Edit:
        text = self.style.with_value(value).encode()
        return structs.replace(self.written, changes=tuple((a, b, text) for a, b, _ in self.written.changes))


def holes(design: Design, vector: str, paths: Collection[str] | None = None, wrong: Collection[str] = ()) -> list[Hole]:
    """The values too wide to enumerate: each literal, each parameter, and each literal that is repeated."""
    return [hole for listing in module_edits(design, paths, wrong) for hole in _holes(listing, vector)]


def _holes(listing: ModuleEdits, vector: str) -> Iterator[Hole]:
    defined = {signal: value for signal, value in listing.module.constants if signal and not signal.varies}
    groups: dict[Signal | str | Expr, list[tuple[Expr, int, Edit]]] = defaultdict(list)
    for place in listing.places():
        here = place.at
        if not isinstance(here, ExpressionContext) or not here.is_live or not place.site or here.is_enum:
            continue
        expr, signal = here.expr, here.expr.signal
        literal = defined.get(signal) if signal and expr.shape == Shape.NAME else expr
        if literal is None or literal.shape != Shape.NUMBER or literal.value is None or literal.text == "'0":
            continue
        own = expr.width or _UNSIZED
        width = literal.width or min(own, max(here.wanted, literal.value.bit_length() + 1))
        if width < _NARROWEST or width > own:
            continue
        text = f"{own}'({vector}[{width - 1}:0])"
        is_signed = signal.signed if signal else "'" not in expr.text or "s" in expr.text.lower()
        use = listing.edit(here.put(Kind.LITERAL, 0, f"$signed({text})" if is_signed else text, same=True), place.site)
        for key in (signal,) if signal else (expr, expr.text):
            groups[key].append((literal, width, use))
    for key, found in groups.items():
        literals = list(dict.fromkeys(literal for literal, _, _ in found))
        if (style := number(literals[0].text)) and style.value is not None and (len(found) > 1 or type(key) is not str):
            # A 0 or a 1 is seldom a wrong form of some large number.
            cost = 5 + 1.5 * (style.value < 2) + (len(literals) > 1)
            blanks = [(literal.start, literal.end, "") for literal in literals]
            written = listing.edit(Proposal(Kind.LITERAL, cost, blanks), None)
            widest = max(width for _, width, _ in found)
            yield Hole(widest, style.value, tuple(use for _, _, use in found), written, style)
