"""Guards, terms and assignments with an open condition, which is to be synthesised from the signals in scope.

The condition is an AND or an OR of those literals whose bits are set in a free input, so one circuit holds them all.
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from msgspec import Struct

from ..design import Design
from .context import Atom, ExpressionContext, OperandPool, Proposal, Use
from .edit import Edit, Kind
from .space import ModuleEdits, module_edits
from .statements import StatementContext, beside
from .tree import PRECEDENCE, PRIMARY, UNARY, Assign, Block, If, Loop, Process, Shape, Signal

_MOST_SIGNALS = 20
_MOST_LITERALS = 4
_MOST_SUBSETS = 4000
_BASE_COST, _LITERAL_COST, _NEGATION_COST = 3.6, 0.3, 0.2
_INNER_COST, _REPLACING_COST = 0.8, 0.8
_RELATED = -1.2
"""Two signals of one interface, such as `out_valid` and `out_ready`, are likelier together than two at random."""

_Writer = Callable[[str, int], Proposal]
"""Makes the edit from the condition's text, and how tightly that binds."""


class Template(Struct, frozen=True, eq=False):
    uses: tuple[Edit, ...]
    """The one edit that reads the mask."""
    atoms: Sequence[Atom]
    """Bit 2n of the mask stands for atom n, and bit 2n + 1 for its negation."""
    operator: str
    writer: _Writer
    listing: ModuleEdits
    value: int = 0

    @property
    def width(self) -> int:
        return 2 * len(self.atoms)

    def masks(self, count: int, among: Sequence[int] = ()) -> Iterator[int]:
        """Each way to choose so many literals, of different atoms."""
        for bits in itertools.combinations(among or range(self.width), count):
            if len({bit // 2 for bit in bits}) == count:
                yield sum(1 << bit for bit in bits)

    def plainer(self, mask: int) -> list[int]:
        """The parts of a solver's mask that are short enough to write, the shortest first."""
        bits = [bit for bit in range(self.width) if mask >> bit & 1]
        parts = (part for count in range(1, _MOST_LITERALS + 1) for part in self.masks(count, bits) if bits)
        return list(itertools.islice(parts, _MOST_SUBSETS))

    def filled(self, mask: int) -> Edit:
        chosen = [(self.atoms[bit // 2], bit % 2) for bit in range(self.width) if mask >> bit & 1]
        level = PRECEDENCE[self.operator]
        texts = [f"!{atom.bracketed(UNARY)}" if negated else atom.bracketed(level + 1) for atom, negated in chosen]
        cost = _BASE_COST + sum(atom.cost + _LITERAL_COST + _NEGATION_COST * negated for atom, negated in chosen)
        pairs = itertools.pairwise(atom.signal.name for atom, _ in chosen)
        cost += _RELATED * sum(_shared_words(*pair) > 0 for pair in pairs)
        proposal = self.writer(f" {self.operator} ".join(texts), level if len(texts) > 1 else UNARY)
        return self.listing.edit(proposal, None, cost)


def templates(design: Design, suspects: Collection[Edit], vector: str) -> list[Template]:
    """Those at the sites of some edits. `vector` names the free input."""
    found = []
    for listing in module_edits(design, {edit.path for edit in suspects}):
        ends = {edit.site.end for edit in suspects if edit.site and edit.site.module == listing.module.name}
        for place in listing.places() if ends else ():
            here, site = place.at, place.site
            if site is None or here.process is None:
                continue
            if isinstance(here, ExpressionContext):
                writers = list(_in_expression(here)) if site.end in ends and _is_open_bit(here) else []
            else:
                is_suspect = any(here.node.start < end <= here.node.end for end in ends)
                writers = list(_around_statement(here)) if is_suspect else []
            atoms = _in_scope(listing.pool, here.process, place.writes, site.start) if writers else []

            for writer, operator in itertools.product(writers if atoms else (), ("&&", "||")):
                use = listing.edit(writer(_open_condition(atoms, operator, vector), PRIMARY), site)
                found.append(Template((use,), atoms, operator, writer, listing))
    return sorted(found, key=lambda template: template.uses[0].cost)


def _shared_words(first: str, second: str) -> int:
    """How many words two names start with in common."""
    pairs = zip(first.split("_"), second.split("_"), strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _in_scope(pool: OperandPool, process: Process, writes: Sequence[Signal], offset: int) -> list[Atom]:
    """The likeliest single bits: those that the block reads, and those named like what it writes."""

    def likeness(atom: Atom) -> float:
        shared = max((_shared_words(atom.signal.name, target.name) for target in writes), default=0)
        return min(shared, 2) / 2

    atoms = [
        atom._replace(cost=atom.cost - likeness(atom))
        for atom in pool.atoms(process, writes, 1, 10)
        if atom.selectable and (not (scope := atom.signal.scope) or scope[0] <= offset < scope[1])
    ]
    return sorted(atoms, key=lambda atom: atom.cost)[:_MOST_SIGNALS]


def _open_condition(atoms: Sequence[Atom], operator: str, vector: str) -> str:
    literals = ", ".join(f"!({atom.text}), |({atom.text})" for atom in reversed(atoms))
    mask = f"{vector}[{2 * len(atoms) - 1}:0]"
    return f"(|({mask} & {{{literals}}}))" if operator == "||" else f"(&(~{mask} | {{{literals}}}))"


def _is_open_bit(here: ExpressionContext) -> bool:
    """Whether a condition may stand here, in a whole value, among logical operators, or in a part of `?:`."""
    parent = here.parent
    is_bit = here.use == Use.BOOLEAN or (here.use == Use.VALUE and here.wanted == 1 and not here.is_enum)
    is_logic = parent is None or parent.shape == Shape.CONDITIONAL or parent.op in ("&&", "||", "&", "|", "!", "~")
    return is_bit and is_logic


def _in_expression(here: ExpressionContext) -> Iterator[_Writer]:
    """`old && (...)` and `old || (...)`, or the condition in place of a constant or a signal."""
    expr, around = here.expr, here.parent.op if here.parent else ""
    cost = _INNER_COST * (here.parent is not None)

    def joined(operator: str, text: str, level: int) -> Proposal:
        own = PRECEDENCE[operator]
        term = text if level == own or level > PRECEDENCE["&&"] else f"({text})"
        return here.put(Kind.TERM, cost, f"{expr.bracketed(own)} {operator} {term}", own)

    if expr.value is None and around not in ("!", "~"):  # the term would do the same one level up
        yield from (partial(joined, operator) for operator in ("&&", "||") if around not in (operator, operator[0]))
    if expr.value is not None or expr.signal:
        yield lambda text, level: here.put(Kind.TERM, cost + _REPLACING_COST * (expr.value is None), text, level)


def _around_statement(here: StatementContext) -> Iterator[_Writer]:
    """A guard on an assignment, and the lost assignment that clears a flag which an `if` sets."""
    node, module = here.node, here.module
    if not isinstance(here.parent, Block | Loop):
        return
    if isinstance(node, Assign) and here.is_clocked:
        yield lambda text, _: Proposal(Kind.GUARD, 0.5, [(node.start, node.start, f"if ({text}) ")])
    if not isinstance(node, If) or not isinstance(here.parent, Block):
        return

    def lost(statement: str, text: str, _: int) -> Proposal:
        return Proposal(
            Kind.STATEMENT, 1, [beside(module, node, f"if ({text}) {statement}", before=True)], inserts=True
        )

    for signal, assignments in list(node.writers.items())[:4]:
        values = {assignment.value.value for assignment in assignments}
        if signal.width == 1 and signal.is_plain_vector and not signal.scope and values in ({0}, {1}):
            yield partial(lost, here.assignment(signal, f"1'b{int(values == {0})}"))
