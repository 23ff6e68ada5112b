"""Procedural branches that the parameters rule out, and that would be illegal if they were taken.

`if (WIDE) y = a[WIDE_BITS-1:NARROW_BITS];` is common in Verilog. Simulators take it whatever the parameters are, but
slang gives up on the whole block once the select is reversed.
"""

from collections import defaultdict

from pyslang import ast
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind

from .design import Design
from .hierarchy import live_nodes
from .naming import names
from .parsing import Node, elaborate, nodes, tokens
from .rewriter import Rewriter, replaced

_PROBE = "gatewright_condition_"


def without_dead_branches(design: Design) -> tuple[Design, set[tuple[str, int]]]:
    """The design, for these parameters only, and each byte that was cut from the blocks that slang gave up on."""
    tops, probed, choices = elaborate(design).tops, Rewriter(design), list[Node]()
    blocks = live_nodes(tops[0].body, ast.SymbolKind.ProceduralBlock) if tops else []
    broken = {block.syntax.sourceRange.start: block.syntax for block in blocks if block.body.bad}
    if not broken or any(word.startswith(_PROBE) for word in names(design).words):
        return design, set()
    for block in broken.values():
        if probed.can_edit(block) and block.parent.kind in (SyntaxKind.ModuleDeclaration, SyntaxKind.GenerateBlock):
            for choice in _choices(block, probed):
                probed.insert_before(block, f"localparam {_PROBE}{len(choices)} = !({_words(choice.predicate)}); ")
                choices.append(choice)
    is_false = defaultdict(set)
    for top in elaborate(probed.applied()).tops[:1]:
        for parameter in live_nodes(top.body, ast.SymbolKind.Parameter):
            if parameter.name.startswith(_PROBE):
                is_false[int(parameter.name.removeprefix(_PROBE))].add(str(parameter.value))
    dead = [choices[number].statement for number, values in is_false.items() if values == {"1'b1"}]
    others = (choices[number].elseClause for number, values in is_false.items() if values == {"1'b0"})
    dead += [other.clause for other in others if other]
    spans = map(probed.span, filter(probed.can_edit, dead))
    cut = {(path, offset) for path, start, end in spans for offset in range(start, end)}
    return replaced(design, ((branch, "begin end") for branch in dead)), cut


def _choices(block: Node, rewriter: Rewriter) -> list[Node]:
    """The `if` statements whose conditions mean the same outside the block."""
    local = {declarator.name.valueText for declarator in nodes(block, SyntaxKind.Declarator)}
    if nodes(block, SyntaxKind.ForeachLoopStatement, SyntaxKind.PackageImportDeclaration):
        return []
    return [
        choice
        for choice in nodes(block, SyntaxKind.ConditionalStatement)
        if rewriter.can_edit(choice)
        and local.isdisjoint(name.valueText for name in nodes(choice.predicate, TokenKind.Identifier))
    ]


def _words(node: Node) -> str:
    return " ".join(token.rawText for token in tokens(node))
