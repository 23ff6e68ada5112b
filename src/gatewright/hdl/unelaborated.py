"""Which changed lines a proof never saw: inactive `ifdef branches, generate branches not taken, and unused modules."""

import difflib
import itertools
import re
from collections.abc import Iterable, Sequence

from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from .design import Design, Source
from .expansion import expand
from .hierarchy import live_nodes
from .parsing import Node, elaborate, nodes, parse
from .rewriter import Rewriter

_Line = tuple[str, int]


def changed_and_unelaborated(before: Design, builds: Sequence[Design]) -> tuple[str, ...]:
    """The lines that differ from `before` and that none of the builds elaborates, as `path:line` or `path:first-last`.

    The builds are one design, not sealed, under different parameters.
    """
    old = {source.data for source in before.sources}
    changed = [source for source in builds[0].sources if source.data not in old]
    unseen = set.intersection(*(_unelaborated(build, changed) for build in builds)) if changed else set()
    lines = [
        (source.path, line)
        for source in changed
        if any(path == source.path for path, _ in unseen)
        for line in sorted(_changed_lines(before, source))
        if (source.path, line) in unseen
    ]
    runs = itertools.groupby(enumerate(lines), key=lambda numbered: (numbered[1][0], numbered[1][1] - numbered[0]))
    places = []
    for (path, _), run in runs:
        first, *rest = (line for _, (_, line) in run)
        places.append(f"{path}:{first}-{rest[-1]}" if rest else f"{path}:{first}")
    return tuple(places)


def _changed_lines(before: Design, source: Source) -> set[int]:
    """Lines that are new, and those that follow a deletion."""
    namesakes = [other for other in before.sources if other.path == source.path] or before.sources
    old = [b"".join(line.split()) for other in namesakes for line in other.data.splitlines()]
    new = [b"".join(line.split()) for line in source.data.splitlines()]
    edits = [edit for edit in difflib.SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
    return {line + 1 for _, _, _, start, end in edits for line in range(start, max(end, start + 1))}


def only_elaborated(design: Design) -> Design:
    """The design, expanded, without its unused modules, and with its untaken generate branches emptied."""
    rewriter = Rewriter(expanded := expand(design))
    for syntax in _dead(expanded):
        rewriter.replace(syntax, "" if syntax.kind == Kind.ModuleDeclaration else "begin end")
    return rewriter.applied()


def _dead(expanded: Design) -> list[Node]:
    parsed, top = parse(expanded), elaborate(expanded).tops[0]
    used = {instance.definition.name for instance in live_nodes(top, ast.SymbolKind.Instance)}
    dead = [module for module in nodes(parsed.root, Kind.ModuleDeclaration) if module.header.name.valueText not in used]
    blocks = [block for block in nodes(top, ast.SymbolKind.GenerateBlock) if block.syntax]
    taken = {block.syntax.sourceRange.start for block in blocks if not block.isUninstantiated}
    dead += [branch for branch in generate_branches(parsed.root) if not is_taken(branch, taken)]
    return dead


def _unelaborated(design: Design, sources: Iterable[Source]) -> set[_Line]:
    expanded = expand(design)
    parsed = parse(expanded)

    def lines(syntax: Node) -> set[_Line]:
        first, last = (parsed.at(token.location, "") for token in (syntax.getFirstToken(), syntax.getLastToken()))
        return {(first.path, line) for line in range(first.line, last.line + 1)}

    found = {line for syntax in _dead(expanded) for line in lines(syntax)}
    for source in sources:
        kept = expanded.files[source.path].splitlines()
        for number, line in enumerate(_code_lines(source.data)):
            if line.strip() and not line.lstrip().startswith(b"`") and not b"".join(kept[number : number + 1]).strip():
                found.add((source.path, number + 1))
    return found


def generate_branches(root: Node) -> list[Node]:
    """The arms of each generate `if` and `case`, and the body of each generate loop."""
    branches = []
    for node in nodes(root, Kind.IfGenerate, Kind.CaseGenerate, Kind.LoopGenerate):
        if node.kind == Kind.CaseGenerate:
            branches += [item.clause for item in node.items]
        else:
            branches += [node.block, *([node.elseClause.clause] if getattr(node, "elseClause", None) else [])]
    return branches


def is_taken(branch: Node, starts: Iterable[Node]) -> bool:
    """Whether one of the generate blocks that were instantiated starts in it."""
    return any(branch.sourceRange.start <= start < branch.sourceRange.end for start in starts)


def _code_lines(data: bytes) -> list[bytes]:
    """Each line without its comments."""
    return re.sub(rb"(?s)//[^\r\n]*|/\*.*?\*/", lambda comment: re.sub(rb"[^\r\n]", b"", comment[0]), data).splitlines()
