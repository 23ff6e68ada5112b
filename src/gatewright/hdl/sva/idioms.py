"""Rewriting the idioms of SymbiYosys, and SVA's defaults, as declarations that slang elaborates in the right scope."""

import enum
import functools

from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from ..design import Design
from ..parsing import Node, contains, nodes
from ..rewriter import Rewriter
from ..sealing import RESERVED

DEFAULT_CLOCK, DEFAULT_DISABLE = f"{RESERVED}default_clock", f"{RESERVED}default_disable"
_UNITS = (Kind.ModuleDeclaration, Kind.InterfaceDeclaration)


class Source(enum.StrEnum):
    """What drives a signal that the design does not, by the name of its attribute."""

    ANYSEQ = "anyseq"
    ANYCONST = "anyconst"
    GCLK = "gclk"
    INITSTATE = f"{RESERVED}initstate"


@functools.lru_cache(maxsize=8)
def with_idioms_declared(design: Design) -> Design:
    """Expanded source, line for line."""
    rewriter = Rewriter(design)
    root = rewriter.parsed.root
    for default in nodes(root, Kind.DefaultDisableDeclaration):
        rewriter.replace(default, f"logic {DEFAULT_DISABLE} = |({rewriter.text(default.expr)});")
    for default in nodes(root, Kind.DefaultClockingReference):
        rewriter.replace(default, f"clocking {DEFAULT_CLOCK} @({default.name.rawText} ); endclocking")
    blocks = nodes(root, Kind.ClockingDeclaration)
    for block in blocks:
        if block.globalOrDefault.valueText == "default":
            rewriter.insert_after(block, f" clocking {DEFAULT_CLOCK} @{rewriter.text(block.event)}; endclocking ")
    has_global_clocking = any(block.globalOrDefault.valueText == "global" for block in blocks)
    for unit in nodes(root, *_UNITS):
        declared = [block for block in blocks if contains(unit, block.sourceRange.start)]
        own = next((block for block in declared if block.globalOrDefault.valueText == "global"), None)
        wires = {}
        for token in nodes(unit, TokenKind.SystemIdentifier):
            if token.rawText == "$initstate":
                wires[Source.INITSTATE] = f"{RESERVED}is_start"
                rewriter.replace(token, wires[Source.INITSTATE])
            elif token.rawText == "$global_clock" and own:
                rewriter.replace(token, rewriter.text(own.event).strip().removeprefix("(").removesuffix(")"))
            elif token.rawText == "$global_clock" and not has_global_clocking:
                wires[Source.GCLK] = f"{RESERVED}global_clock"
                rewriter.replace(token, f"posedge {wires[Source.GCLK]}")
        for source, name in wires.items():
            rewriter.insert_after(unit.header.semi, f" (* {source} *) wire {name}; ")
        _free_values(rewriter, unit)
    return rewriter.applied()


def _free_values(rewriter: Rewriter, unit: Node) -> None:
    """`wire [3:0] n = $anyconst;` and `assign n = $anyseq;` read a new signal that has the attribute."""
    for member in nodes(unit, Kind.NetDeclaration, Kind.DataDeclaration, Kind.ContinuousAssign):
        for setter in nodes(member, Kind.Declarator, Kind.AssignmentExpression):
            is_declared = setter.kind == Kind.Declarator
            value = getattr(setter.initializer, "expr", None) if is_declared else setter.right
            source = rewriter.text(value).strip().removesuffix("()")
            if source not in ("$anyseq", "$anyconst"):
                continue
            if member.kind == Kind.DataDeclaration:
                if len(nodes(member, Kind.Declarator)) == 1:
                    rewriter.insert_before(member, f"(* {source[1:]} *) ")
                    rewriter.replace(setter.initializer, "")
                continue
            name = f"{RESERVED}{source[1:]}{rewriter.span(value)[1]}"
            target = rewriter.text(setter.name if is_declared else setter.left)
            rewriter.replace(value, name)
            rewriter.insert_after(member, f" (* {source[1:]} *) wire [$bits({target}) - 1:0] {name}; ")
