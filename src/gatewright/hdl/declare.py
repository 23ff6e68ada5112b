"""Moving declarations in front of their first use, which Icarus 13 demands and other simulators do not."""

import functools

from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .parsing import Node, nodes, parse, splice, tokens

_DECLARATIONS = (Kind.NetDeclaration, Kind.DataDeclaration, Kind.ParameterDeclarationStatement, Kind.PortDeclaration)
_USES = (Kind.IdentifierName, Kind.IdentifierSelectName)
_ROUNDS = 6  # a moved declaration may itself use a later name


@functools.lru_cache(maxsize=256)
def declare_first(design: Design) -> Design:
    """The same design, line for line, with no name of a module used before it is declared."""
    for _ in range(_ROUNDS):
        parsed = parse(design)
        changes: dict[str, list[tuple[int, int, bytes]]] = {}
        for module in nodes(parsed.root, Kind.ModuleDeclaration):
            first_use: dict[tuple[str, str], int] = {}
            for member in module.members:
                if not (span := parsed.span(member)):
                    continue
                source, start, end = span
                declared = nodes(member, Kind.Declarator) if member.kind in _DECLARATIONS else []
                uses = (first_use.get((source.path, each.name.valueText), start) for each in declared)
                if (target := min(uses, default=start)) < start:
                    moved, left = _split(member, declared)
                    lines = b"\n" * source.data.count(b"\n", start, end)
                    changes.setdefault(source.path, []).extend([(target, target, moved), (start, end, left + lines)])
                own = {each.name.valueText for each in nodes(member, Kind.Declarator)}
                for name in {each.identifier.valueText for each in nodes(member, *_USES)} - own:
                    first_use.setdefault((source.path, name), start)
        if not changes:
            break
        design = design.with_files({path: splice(design.files[path], each) for path, each in changes.items()})
    return design


def _split(member: Node, declared: list[Node]) -> tuple[bytes, bytes]:
    """A declaration on one line, and the assignments that stay behind if it is a net's."""

    def line(parts: list[Node]) -> str:
        return "".join((" " if each.trivia else "") + each.rawText for each in parts)

    values = [each for each in declared if each.initializer and member.kind == Kind.NetDeclaration]
    dropped = {part.location for each in values for part in tokens(each.initializer)}
    moved = line([part for part in tokens(member) if part.location not in dropped])
    left = "".join(f"assign {each.name.rawText} {line(tokens(each.initializer))}; " for each in values)
    return f"{moved} ".encode(), left.encode()
