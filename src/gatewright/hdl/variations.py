"""Changes that a correct design must survive: another random seed, another power-up state, synthesis defines."""

import random
import re

from msgspec import structs
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .hierarchy import targets
from .modelling.semantics import sources_for_synthesis, wire_name
from .naming import escaped, modules, roots
from .parsing import Node, elaborate, errors, nodes, parse
from .rewriter import Rewriter
from .sealing import RESERVED, Refusal, seal

_TRANSLATE_OFF = re.compile(
    rb"(?s)(//|/\*)\s*(?:synopsys|synthesis|pragma)\s+translate_off.*?translate_on(?:[ \t]*\*/)?"
)
_X_OR_Z_LITERAL = re.compile(r"(?i)\d*\s*'(s?[bodh]\s*\w*)?[xz]\w*")


def reseeded(bench: Design, seed: int) -> Design:
    """Icarus has no option for a seed. So numbers are drawn and thrown away first, and seeded ones are scrambled."""
    rewriter = Rewriter(bench)
    mask = random.Random(seed).getrandbits(31)
    for call in nodes(rewriter.parsed.root, Kind.InvocationExpression):
        is_random = str(call.left).split()[-1:] in (["$random"], ["$urandom"])
        if is_random and call.arguments and call.arguments.parameters and rewriter.can_edit(call):
            rewriter.surround(call, "(", f" ^ {mask})")
    top = modules(bench).get(bench.top or next(iter(roots(bench)), ""))
    if top and rewriter.can_edit(top.header.semi):
        draw = f" integer {RESERVED}draw; initial repeat ({1 + seed % 50_021}) {RESERVED}draw = $random ^ $urandom;"
        rewriter.insert_after(top.header.semi, draw)
    return rewriter.applied()


def powered_up(design: Design, seed: int) -> Design:
    """A sealed design whose registers with no initial value start as all 0s (seed 0), all 1s (-1), or at random."""
    rewriter = Rewriter(design)
    blocks = nodes(elaborate(design).tops[0].body, ast.SymbolKind.ProceduralBlock)
    initial_blocks = (block for block in blocks if block.procedureKind.name == "Initial")
    seen = {wire_name(symbol) for block in initial_blocks for symbol in _assigned_in(block)}
    deposits: set[tuple[str, int, str]] = set()  # a set, since each instance of a module gives the same ones
    for block in blocks:
        span = rewriter.parsed.span(block.syntax) if block.syntax else None
        if not span or not any(event.edge.value for event in nodes(block.body, ast.TimingControlKind.SignalEvent)):
            continue
        source, start, end = span
        for symbol in _assigned_in(block):
            is_local = start <= symbol.location.offset < end and rewriter.parsed.source(symbol.location) == source
            if wire_name(symbol) in seen or is_local or symbol.kind != ast.SymbolKind.Variable or symbol.initializer:
                continue
            seen.add(wire_name(symbol))
            if symbol.type.isFourState and (statement := _deposit(symbol, seed)):
                deposits.add((source.path, start, statement))
    for path, start, statement in sorted(deposits):
        rewriter.put(path, start, start, f"initial {statement} ")
    return rewriter.applied()


def _assigned_in(block: Node) -> list[Node]:
    assignments = nodes(block.body, ast.ExpressionKind.Assignment)
    return [name.symbol for assignment in assignments for name in targets(assignment)]


def _deposit(symbol: Node, seed: int) -> str:
    name, element, loops = escaped(symbol.name), symbol.type.canonicalType, ""
    value = random.Random(f"{seed} {symbol.name}").getrandbits(32) if seed > 0 else seed & 0xFFFFFFFF
    if element.isUnpackedArray and element.hasFixedRange:
        index = f"{RESERVED}index"
        loops = f"for (int {index} = $low({name}); {index} <= $high({name}); {index}++) "
        name, element = f"{name}[{index}]", element.elementType.canonicalType
    # In braces, so that an enum takes it with no cast.
    return f"{loops}{{{name}}} = {{{element.bitWidth // 32 + 1}{{32'h{value:x}}}}};" if element.isIntegral else ""


def for_synthesis(design: Design, bench: Design | None) -> Design | str:
    """Sealed as a synthesiser reads it, with SYNTHESIS defined and no translate_off regions. Or else why not."""
    files = {
        path: _TRANSLATE_OFF.sub(lambda region: re.sub(rb"\S", b" ", region[0]), data)
        for path, data in design.files.items()
    }
    sealed = seal(structs.replace(design.with_files(files), defines=(*design.defines, ("SYNTHESIS", "1"))), bench)
    faults = sealed.reasons if isinstance(sealed, Refusal) else errors(sealed)
    return sealed if isinstance(sealed, Design) and not faults else faults[0].message


def two_state_sources(design: Design) -> list[bytes]:
    """A sealed design's sources for Yosys, with each test for X or Z given the answer that it has in hardware."""
    return sources_for_synthesis(design, x_tests(design))


def x_tests(design: Design) -> list[tuple[Node, str]]:
    """Each test for X or Z, and the answer that it has in hardware."""
    root, answers = parse(design).root, []
    for test in nodes(root, Kind.CaseEqualityExpression, Kind.CaseInequalityExpression):
        if any(_X_OR_Z_LITERAL.fullmatch(str(side).strip()) for side in (test.left, test.right)):
            answers.append((test, "1'b1" if test.kind == Kind.CaseInequalityExpression else "1'b0"))
    for call in nodes(root, Kind.InvocationExpression):
        if str(call.left).strip() == "$isunknown":
            answers.append((call, "1'b0"))
    return answers
