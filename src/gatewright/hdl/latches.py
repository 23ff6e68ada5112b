"""Finding latches inferred by an incomplete `case`, which Verilator's lint does not report."""

from pyslang import Diags
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .parsing import Diagnostic, Elaborated, contains, nodes
from .rewriter import Rewriter


def case_latches(design: Design) -> tuple[Diagnostic, ...]:
    """The latches that combinational blocks with a `case` infer, in expanded source. slang looks in `always_comb`."""
    rewriter = Rewriter(design)
    if not nodes(rewriter.parsed.root, Kind.CaseStatement):
        return ()
    for block in nodes(rewriter.parsed.root, Kind.AlwaysBlock):
        is_timed = block.statement.kind == Kind.TimingControlStatement
        if is_timed and not nodes(block, TokenKind.PosEdgeKeyword, TokenKind.NegEdgeKeyword):
            rewriter.replace(block.keyword, "always_comb")
            rewriter.replace(block.statement.timingControl, "")
    elaborated = Elaborated(rewriter.applied())
    statements = nodes(elaborated.parsed.root, Kind.CaseStatement)  # `unique` and `priority` promise a full one
    cases = [statement for statement in statements if statement.uniqueOrPriority.rawText not in ("unique", "priority")]
    found = (
        diagnostic for diagnostic in elaborated.analysis.getDiagnostics() if diagnostic.code == Diags.InferredLatch
    )
    return elaborated.parsed.describe(
        diagnostic for diagnostic in found if any(contains(case, diagnostic.location) for case in cases)
    )
