"""Moving declarations in front of their first use, which Icarus 13 demands and other simulators do not."""

import functools

from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .naming import NAME_USES
from .parsing import Node, nodes, tokens
from .rewriter import Rewriter

_DECLARATIONS = (Kind.NetDeclaration, Kind.DataDeclaration, Kind.ParameterDeclarationStatement, Kind.PortDeclaration)
_ROUNDS = 6  # a moved declaration may itself use a later name


@functools.lru_cache(maxsize=256)
def declare_first(design: Design) -> Design:
    """The same design, line for line, with no name of a module used before it is declared."""
    for _ in range(_ROUNDS):
        rewriter = Rewriter(design)
        for module in nodes(rewriter.parsed.root, Kind.ModuleDeclaration):
            _hoist_declarations(module, rewriter)
        if (changed := rewriter.applied()) == design:
            break
        design = changed
    return design


def _hoist_declarations(module: Node, rewriter: Rewriter) -> None:
    first_use: dict[tuple[str, str], int] = {}
    for member in filter(rewriter.can_edit, module.members):
        path, start, _ = rewriter.span(member)
        declared = nodes(member, Kind.Declarator) if member.kind in _DECLARATIONS else []
        uses = (first_use.get((path, declarator.name.valueText), start) for declarator in declared)
        if (target := min(uses, default=start)) < start:
            moved, left_behind = _split(member, declared)
            rewriter.put(path, target, target, moved)
            rewriter.replace(member, left_behind)
        own = {declarator.name.valueText for declarator in nodes(member, Kind.Declarator)}
        for name in {use.identifier.valueText for use in nodes(member, *NAME_USES)} - own:
            first_use.setdefault((path, name), start)


def _split(member: Node, declared: list[Node]) -> tuple[str, str]:
    """A declaration on one line, and the assignments that stay behind if it is a net's."""

    def line(parts: list[Node]) -> str:
        return "".join((" " if part.trivia else "") + part.rawText for part in parts)

    values = [declarator for declarator in declared if declarator.initializer and member.kind == Kind.NetDeclaration]
    dropped = {part.location for declarator in values for part in tokens(declarator.initializer)}
    moved = line([part for part in tokens(member) if part.location not in dropped])
    left = "".join(
        f"assign {declarator.name.rawText} {line(tokens(declarator.initializer))}; " for declarator in values
    )
    return f"{moved} ", left
