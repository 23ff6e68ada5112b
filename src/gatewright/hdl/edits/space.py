"""Listing a design's edits, by applying each rule to each expression, statement and module."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct, structs

from ..design import Design, Source
from ..parsing import parse
from . import declarations, operands, operators, statements, timing
from .context import ExpressionContext, OperandPool, Proposal, Use
from .dependencies import distances
from .edit import Edit, Form, Site
from .read import modules
from .statements import StatementContext
from .tree import Assign, Case, Expr, If, Loop, Module, Process, Role, Shape, Signal, Span, Statement, Timing

_DIRECTIVE = re.compile(r"`(ifn?def|els(e|if)|endif|define|undef|include)\b")
_MAX_ENCLOSING_BYTES = 400
Focus = Callable[[str, int, int, bool], float]
"""What to add to an edit's cost, given its file, its first and last line, and whether a slice could hold it."""
CLASSICAL = 2.0
"""The cost up to which an edit is one of mutation testing's usual operators."""

# Each rule stands with the least that its edits cost, so that a cheap listing never runs it.
_EXPRESSION_RULES: Sequence[tuple[float, Callable[[ExpressionContext], Iterable[Proposal]]]] = (
    (1, operators.other_operator),
    (1, operators.negation),
    (1, operators.fewer_terms),
    (1, operators.swapped),
    (2, operators.fixed_condition),
    (1, operands.nearby_literal),
    (2.1, operands.other_constant),
    (2.1, operands.other_signal),
    (2.5, operands.reordered),
    (2.1, operands.other_literal),
    (3, operands.other_select),
    (3, operators.off_by_one),
    (3.5, operands.other_shift),
    (3.5, operands.made_constant),
    (3.5, operators.signedness),
    (3.5, operators.more_terms),
    (4, operands.other_target),
    (4, operators.regrouped),
    (3.5, operators.made_conditional),
)
_STATEMENT_RULES: Sequence[tuple[float, Callable[[StatementContext], Iterable[Proposal]]]] = (
    (1, statements.dropped),
    (2.4, statements.missing_update),
    (2.4, statements.missing_body),
    (2.5, statements.other_assignment),
    (2.5, statements.missing_assignment),
    (3, statements.other_arms),
    (3.5, statements.other_branches),
    (3.5, statements.missing_branch),
    (3.5, statements.guarded),
    (4.5, statements.moved),
    (5, statements.dropped_together),
)
_MODULE_RULES: Sequence[Callable[[OperandPool], Iterable[Proposal]]] = (
    timing.edges,
    timing.block_kinds,
    timing.missing_reset,
    timing.register_added,
    timing.register_moved,
    declarations.widths,
    declarations.directions,
    declarations.initial_values,
    declarations.missing_driver,
    declarations.crossed_ports,
)


class _Place(Struct, frozen=True):
    """Where rules are applied."""

    at: ExpressionContext | StatementContext
    site: Site | None
    writes: Sequence[Signal]
    span: Span = (0, 0)
    """The assignment, condition or statement that it is in."""


def mutants(design: Design, paths: Collection[str] | None = None) -> list[Edit]:
    """The classical edits of the logic that the top uses, in source order. Each has a site.

    Operators, negations, literals off by one, a term of a condition or a clocked assignment left out, swapped arms,
    and a test for equality that never holds.
    """
    found = []
    for listing in module_edits(design, paths):
        for place in listing.places():
            if place.site and (isinstance(place.at, StatementContext) or place.at.is_live):
                listing.apply_rules(place, CLASSICAL, 0)
        found += sorted(listing.edits.values(), key=lambda edit: edit.changes)
    return found


def repairs(
    design: Design,
    paths: Collection[str] | None = None,
    *,
    wrong: Collection[str] = (),
    ceiling: float = 10,
    focus: Focus | None = None,
) -> list[Edit]:
    """Every edit that costs no more than `ceiling`, cheapest first.

    Given the outputs that are `wrong`, code that cannot reach any is left alone, and distant code costs more.
    """
    found: list[Edit] = []
    for listing in module_edits(design, paths, wrong):
        for place in listing.places():
            listing.apply_rules(place, ceiling, listing.distance(place.writes) / 20 + listing.surcharge(place, focus))
        for rule in _MODULE_RULES:
            for proposal in (proposal for proposal in rule(listing.pool) if proposal.changes):
                line = listing.line(min(start for start, _, _ in proposal.changes))
                listing.add([proposal], None, ceiling, focus(listing.module.path, line, line, False) if focus else 0)
        found += listing.edits.values()
    return sorted(found, key=lambda edit: edit.cost)


def repairs_at(
    design: Design, suspects: Collection[Edit], ceiling: float = 10, focus: Focus | None = None
) -> list[Edit]:
    """Every edit in the sites of these edits, and of the statements that hold them, cheapest first."""
    found: list[Edit] = []
    for listing in module_edits(design, {edit.path for edit in suspects}):
        sites = [edit.site for edit in suspects if edit.site and edit.site.module == listing.module.name]
        for place in listing.places() if sites else ():
            node = place.at.expr if isinstance(place.at, ExpressionContext) else place.at.node
            is_inside = any(site.start <= node.start and node.end <= site.end for site in sites)
            encloses = isinstance(place.at, StatementContext) and any(
                node.start < site.end <= node.end for site in sites
            )
            if is_inside or (encloses and node.end - node.start < _MAX_ENCLOSING_BYTES):
                listing.apply_rules(place, ceiling, min(0, listing.surcharge(place, focus)))
        found += listing.edits.values()
    return sorted(found, key=lambda edit: edit.cost)


def module_edits(design: Design, paths: Collection[str] | None, wrong: Collection[str] = ()) -> list["ModuleEdits"]:
    reach = distances(modules(design), design.top, wrong) if wrong else {}
    return [ModuleEdits(design, module, reach) for module in modules(design) if paths is None or module.path in paths]


class ModuleEdits:
    """The edits of one module. Of several that give the same text, it keeps the cheapest."""

    def __init__(self, design: Design, module: Module, reach: Mapping[Signal, int]) -> None:
        self.module, self.pool, self._reach = module, OperandPool(module), reach
        self.edits: dict[object, Edit] = {}
        self._parsed, self._source = parse(design), Source(module.path, design.files[module.path])

    def distance(self, writes: Sequence[Signal]) -> int:
        return min((self._reach[signal] for signal in writes if signal in self._reach), default=0)

    def line(self, offset: int) -> int:
        return self._parsed.line(self._source, offset)

    def surcharge(self, place: _Place, focus: Focus | None) -> float:
        """A branch may lack the very statement that should have run, so not running does not clear it."""
        if focus is None:
            return 0
        here = place.at
        has_run = here.process is not None and here.process.timing not in (Timing.ROUTINE, Timing.INITIAL)
        has_run = has_run and (isinstance(here, ExpressionContext) or isinstance(here.node, Assign))
        return focus(self.module.path, self.line(place.span[0]), self.line(place.span[1]), has_run)

    def apply_rules(self, place: _Place, ceiling: float, extra: float) -> None:
        extra += place.at.surcharge if isinstance(place.at, ExpressionContext) else 0
        at = structs.replace(place.at, ceiling=ceiling - extra)
        if isinstance(at, ExpressionContext):
            proposals = (proposal for least, rule in _EXPRESSION_RULES if least <= at.ceiling for proposal in rule(at))
        else:
            proposals = (proposal for least, rule in _STATEMENT_RULES if least <= at.ceiling for proposal in rule(at))
        self.add(proposals, place.site, ceiling, extra)

    def add(self, proposals: Iterable[Proposal], site: Site | None, ceiling: float, extra: float) -> None:
        text = self.module.text
        for proposal in (proposal for proposal in proposals if proposal.cost + extra <= ceiling):
            # A directive inside the bytes that are replaced could lose its other half.
            changed = [(start, end) for start, end, new in proposal.changes if text[start:end] != new]
            if changed and not any(_DIRECTIVE.search(text, start, end) for start, end in changed):
                edit = self.edit(proposal, site, extra)
                if edit.cost < self.edits.setdefault(edit.changes, edit).cost:
                    self.edits[edit.changes] = edit

    def edit(self, proposal: Proposal, site: Site | None, extra: float = 0) -> Edit:
        text, (kind, cost, texts, inner, selectable, inserts) = self.module.text, proposal
        changes = tuple(sorted((a, b, new.encode("latin-1")) for a, b, new in texts if text[a:b] != new))
        start, end, _ = changes[0]
        line = self.line(end - len(text[start:end].lstrip()))
        site = site if selectable else None
        if site and inserts:
            site = structs.replace(site, start=start, end=start)
        elif site and start < site.start:  # a removal takes the space before it
            site = structs.replace(site, start=start)
        return Edit(kind, self.module.path, line, changes, round(cost + extra, 3), site, inner if site else None)

    def places(self) -> Iterator[_Place]:
        """The places in the wrong outputs' cone of influence."""
        reach = self._reach
        for place in self._places():
            if not reach or not place.writes or any(signal in reach for signal in place.writes):
                yield place

    def _places(self) -> Iterator[_Place]:
        module = self.module
        for signal, value in module.constants:
            writes = [signal] if signal else []
            width = signal.width if signal and signal.width < 32 else 0
            peer = signal if signal and signal.varies else None
            here = ExpressionContext(self.pool, None, writes, value, Use.CONSTANT, width, peer)
            if signal and not signal.varies and len(states := self.pool.sibling_states(signal)) > 2:
                # States may be numbered in any way, so long as no two are alike. Most are numbered in order.
                codes = [state.value for state in states]
                is_in_order = signal.value == states.index(signal)
                surcharge = 3 if codes.count(signal.value) == 1 else -0.8 if is_in_order else -1
                here = structs.replace(here, taken=frozenset(codes), surcharge=surcharge)
            yield from self._expressions(here, None, writes)
        for link in (link for link in module.links if link.is_input):
            outputs = (other for other in module.links if not other.is_input and other.module == link.module)
            driven = [signal for output in outputs for signal in output.expr.targets()]
            here = ExpressionContext(self.pool, None, driven, link.expr, Use.VALUE, link.width)
            yield from self._expressions(here, None, driven)
        for process in module.processes:
            yield from self._statement(process, process.body, None)

    def _expressions(
        self,
        root: ExpressionContext,
        site: Site | None,
        writes: Sequence[Signal],
        around: Expr | Statement | None = None,
    ) -> Iterator[_Place]:
        around = around or root.expr
        return (_Place(here, site, writes, (around.start, around.end)) for here in root.walk())

    def _statement(self, process: Process, node: Statement, parent: Statement | None) -> Iterator[_Place]:
        writes, is_continuous = node.targets(), process.timing == Timing.CONTINUOUS
        if not writes and isinstance(node, If | Case | Loop):  # a message or a check, which is no logic to change
            return
        is_fixed = process.timing == Timing.INITIAL or self._is_constant_routine(process)

        def site(form: Form, around: Expr | Statement, target: str = "") -> Site | None:
            is_open = not is_fixed and not _DIRECTIVE.search(self.module.text, around.start, around.end)
            return Site(form, around.start, around.end, self.module.name, target) if is_open else None

        def expressions(expr: Expr, use: Use, where: Site | None, like: Expr | None = None) -> Iterator[_Place]:
            signal = like.signal if like and like.shape in (Shape.NAME, Shape.INDEX) else None
            peer = signal if like and signal and like.width == signal.width else None
            width = like.width if like else int(use == Use.BOOLEAN)
            here = ExpressionContext(self.pool, process, writes, expr, use, width, peer)
            if use == Use.LABEL:
                here = structs.replace(here, taken=frozenset(label.value for label in node.tests[1:]))
            return self._expressions(
                here, where, writes, node if isinstance(node, Assign) or use == Use.LABEL else None
            )

        whole = None if is_continuous else site(Form.STATEMENT, node)
        if not is_continuous:
            # Any branch of a clocked block may be the one that should load a register that nothing does.
            lacking = self.module.undriven if process.timing == Timing.CLOCKED else ()
            yield _Place(
                StatementContext(self.pool, process, node, parent), whole, [*writes, *lacking], (node.start, node.end)
            )
        if isinstance(node, Assign) and not any(signal.role == Role.COUNTER for signal in writes):
            is_plain = node.op in ("=", "<=") and not any(signal.enum for signal in writes) and node.target.width
            is_plain = is_plain and process.timing != Timing.ROUTINE  # `$bits(f)` would seem to read the old result
            value = site(Form.VALUE, node.value, node.target.text) if is_plain or is_continuous else whole
            yield from expressions(node.value, Use.VALUE, value, node.target)
            if process.keyword or not is_continuous:
                yield from expressions(node.target, Use.TARGET, whole)
        elif isinstance(node, If):
            yield from expressions(node.condition, Use.BOOLEAN, site(Form.CONDITION, node.condition))
        elif isinstance(node, Case):
            yield from expressions(node.subject, Use.VALUE, whole, node.subject)
            is_priority = node.subject.value is not None  # `case (1'b1)`, whose labels are conditions
            for label in node.tests[1:]:
                yield from expressions(label, Use.CONSTANT if is_priority else Use.LABEL, whole, node.subject)
        elif isinstance(node, Loop):
            for limit in node.limits:
                yield from expressions(limit, Use.CONSTANT, None)
        for child in node.children:
            yield from self._statement(process, child, node)

    def _is_constant_routine(self, process: Process) -> bool:
        """Whether a function may be called where no selector is in view: from a package, or in a constant."""
        if process.timing != Timing.ROUTINE:
            return False
        module = self.module
        bounds = (bound for declaration in module.declarations for bound in declaration.bounds or ())
        fixed = (*bounds, *(value for _, value in module.constants))
        is_called = any(node.shape == Shape.CALL and node.op[:1] != "$" for expr in fixed for node in expr.walk())
        return is_called or all(process.timing == Timing.ROUTINE for process in module.processes)
