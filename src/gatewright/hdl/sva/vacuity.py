"""Vacuity checking: each assertion gets a cover point that is hit only when its antecedent matches."""

from msgspec import Struct
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from ..design import Design
from ..parsing import Node, nodes
from ..rewriter import Rewriter
from ..sealing import RESERVED

_WRAPPERS = (Kind.ParenthesizedPropertyExpr, Kind.ClockingPropertyExpr)
# No test that passes can run a failure's branch, so it is left out of the design's coverage.
_FAILED = '/*verilator coverage_block_off*/ $error("an assertion failed");'


class Assertion(Struct, frozen=True):
    path: str
    line: int
    label: str
    """The label of its cover point."""
    constant: bool
    """What it claims names no signal, so no design can fail it."""


def with_vacuity_covers(design: Design, tag: str) -> tuple[Design, list[Assertion]]:
    """Expanded source with the cover points, and with an error from every assertion that fails, whatever its `else`.

    `tag` keeps the labels apart from those of other source.
    """
    rewriter = Rewriter(design)
    root, found = rewriter.parsed.root, list[Assertion]()
    properties = {node.name.valueText: node for node in nodes(root, Kind.PropertyDeclaration)}
    triggers = _Triggers(rewriter, properties)
    members = {member.statement.getFirstToken().location for member in nodes(root, Kind.ConcurrentAssertionMember)}
    deferred = {member.statement.getFirstToken().location for member in nodes(root, Kind.ImmediateAssertionMember)}
    branches = [generate.block for generate in nodes(root, Kind.IfGenerate, Kind.LoopGenerate)]
    branches += [node.clause for node in nodes(root, Kind.ElseClause, Kind.StandardCaseItem, Kind.DefaultCaseItem)]
    alone = {branch.getFirstToken().location for branch in branches}
    for statement in nodes(root, Kind.AssertPropertyStatement, Kind.ImmediateAssertStatement):
        start, label = statement.getFirstToken().location, f"{RESERVED}{tag}{len(found)}"
        if otherwise := statement.action.elseClause:
            rewriter.surround(otherwise.clause, f" begin {_FAILED} ", " end ")
        if statement.kind == Kind.AssertPropertyStatement:
            spec = statement.propertySpec
            cover, claim = f"{label}: cover property ({triggers.of_spec(spec)});", triggers.claim(spec.expr)
        else:
            cover, claim = f"{label}: cover (1);", statement.expr.expression
        constant = not nodes(claim, TokenKind.Identifier)
        # `assert (0)` marks what must never be reached, and one outside any block is always checked.
        if rewriter.text(claim).strip() in ("0", "1'b0", "'0") or (start in deferred and not constant):
            continue
        if start in members and start not in alone:
            rewriter.insert_before(statement, f" {cover} ")
        elif start not in deferred:
            rewriter.surround(statement, f" begin {cover} ", " end ")
        place = rewriter.parsed.at(start, "")
        found.append(Assertion(place.path, place.line, label, constant))
    for name in triggers.used:  # the list grows
        declaration = properties[name]
        head = f"property \\{RESERVED}{name} {rewriter.text(declaration.portList)};"
        variables = "".join(map(rewriter.text, declaration.variables))
        rewriter.insert_after(
            declaration, f" {head} {variables}{triggers.of_spec(declaration.propertySpec)}; endproperty "
        )
    return rewriter.applied(), found


class _Triggers:
    """Writes each property's trigger, or antecedent: the sequence that must match before it demands anything."""

    def __init__(self, rewriter: Rewriter, properties: dict[str, Node]) -> None:
        self.used: list[str] = []
        """The named properties whose triggers must be declared."""
        self._text, self._properties = rewriter.text, properties

    def of_spec(self, spec: Node) -> str:
        return self._text(spec.clocking) + self._text(spec.disable) + self._of(spec.expr)

    def _of(self, expr: Node) -> str:
        if expr.kind in _WRAPPERS and expr.expr:
            return self._text(getattr(expr, "event", None)) + self._of(expr.expr)
        if expr.kind == Kind.ImplicationPropertyExpr:
            rest = self._of(expr.right) if nodes(expr.right, Kind.ImplicationPropertyExpr) else "1'b1"
            gap = int(expr.op.rawText == "|=>")
            return self._text(expr.left) if rest == "1'b1" else f"({self._text(expr.left)}) ##{gap} ({rest})"
        if name := self._named(expr):
            if name not in self.used:
                self.used.append(name)
            return self._text(expr).replace(expr.getFirstToken().rawText, f"\\{RESERVED}{name} ", 1)
        return "1'b1"

    def _named(self, expr: Node) -> str:
        name = expr.getFirstToken().valueText
        return name if expr.kind == Kind.SimplePropertyExpr and name in self._properties else ""

    def claim(self, expr: Node, depth: int = 0) -> Node:
        """What a property demands, once it is triggered."""
        if expr.kind in _WRAPPERS and expr.expr:
            return self.claim(expr.expr, depth)
        if expr.kind == Kind.ImplicationPropertyExpr:
            return self.claim(expr.right, depth)
        if (name := self._named(expr)) and depth < len(self._properties):  # a property may be recursive
            return self.claim(self._properties[name].propertySpec.expr, depth + 1)
        return expr
