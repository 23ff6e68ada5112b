"""What a simulator gives a meaning to, and hardware does not: time, delays, plusargs, its own macros, and X."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct, structs
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .expansion import expand
from .parsing import Diagnostic, Node, nodes, parse, syntax_errors, tokens
from .rewriter import Rewriter
from .sealing import seal

Macros = tuple[tuple[str, str], ...]

_READS_SIMULATOR = re.compile(r"\$(s?time|realtime|(test|value)\$plusargs)")
_SHORT_TIME_UNIT = re.compile(rb"\s*(1\s*ns|\d+\s*[pf]s)")
_X_OR_Z_LITERAL = re.compile(r"(?i)'(s?[bodh]\s*[\da-f_]*)?[xz]")


class Use(Struct, frozen=True):
    """One use of a construct."""

    text: str
    place: Diagnostic
    span: tuple[str, int, int]

    @property
    def line_text(self) -> str:
        return "".join(self.place.excerpt.split())


def _uses(design: Design, found: Sequence[Node]) -> list[Use]:
    rewriter = Rewriter(design)
    starts = ((node.range if node.kind == TokenKind.SystemIdentifier else node.sourceRange).start for node in found)
    return [
        Use("".join(rewriter.text(node).split()), rewriter.parsed.at(start, ""), rewriter.span(node))
        for node, start in zip(found, starts, strict=True)
    ]


def simulator_reads(sealed: Design) -> list[Use]:
    """Where a design reads the time or a plusarg. Sealing has removed those in its messages."""
    calls = nodes(parse(sealed).root, TokenKind.SystemIdentifier)
    return _uses(sealed, [call for call in calls if _READS_SIMULATOR.fullmatch(call.rawText)])


def delays(sealed: Design) -> list[Use]:
    """Every delay but the customary `#1` of a nonblocking assignment, in a time unit of at most a nanosecond."""
    root = parse(sealed).root
    units = (unit for data in sealed.files.values() for unit in re.findall(rb"(?:`timescale|timeunit)(.{,20})", data))
    customary = set()
    if all(map(_SHORT_TIME_UNIT.match, units)):
        timings = (getattr(node.right, "timing", None) for node in nodes(root, Kind.NonblockingAssignmentExpression))
        customary = {timing.sourceRange.start for timing in timings if timing and "".join(str(timing).split()) == "#1"}
    found = nodes(root, Kind.DelayControl, Kind.Delay3)
    return _uses(sealed, [delay for delay in found if delay.sourceRange.start not in customary])


def added(uses: Sequence[Use], before: Sequence[Use]) -> list[Use]:
    """The uses that a change brought in: there are more of their kind than before, and their lines are new."""
    more = Counter(use.text for use in uses) - Counter(use.text for use in before)
    old_lines = {use.line_text for use in before}
    grown = [use for use in uses if use.text in more]
    return [use for use in grown if use.line_text not in old_lines] or grown


def without(sealed: Design, uses: Sequence[Use]) -> Design:
    rewriter = Rewriter(sealed)
    for use in uses:
        rewriter.put(*use.span, " ")
    return rewriter.applied()


def has_combinational_block(design: Design) -> bool:
    """Whether some `always` block waits on levels. Simulators differ on which of its changes wake other processes."""
    blocks = nodes(parse(design).root, Kind.AlwaysBlock, Kind.AlwaysCombBlock, Kind.AlwaysLatchBlock)
    return any(not nodes(block, TokenKind.PosEdgeKeyword, TokenKind.NegEdgeKeyword) for block in blocks)


def mentions(design: Design, macros: Macros) -> bool:
    """Whether any of the macros is named in the design's text."""
    names = b"|".join(name.encode() for name, _ in macros)
    return any(re.search(rb"`(?:ifn?def|elsif)?\s*\(?\s*(?:%b)\b" % names, data) for data in design.files.values())


def with_macros(design: Design, macros: Macros) -> Design:
    """The harness's own value of a macro stands."""
    return structs.replace(design, defines=tuple((dict(macros) | dict(design.defines)).items()))


def lines_that_depend_on(design: Design, macros: Macros) -> list[Diagnostic]:
    """The lines whose sealed code changes when the macros are defined. Each `message` holds both versions."""
    plain, defined = seal(design), seal(with_macros(design, macros))
    if not isinstance(plain, Design) or not isinstance(defined, Design):
        return []
    found = []
    for one, other in zip(plain.sources, defined.sources, strict=True):
        lines = ["".join(line.split()) for line in one.text.splitlines()]
        others = ["".join(line.split()) for line in other.text.splitlines()]
        lines, others = lines + [""] * (len(others) - len(lines)), others + [""] * (len(lines) - len(others))
        for number, pair in enumerate(zip(lines, others, strict=True), 1):
            if pair[0] != pair[1] and set(pair) != {"", "initialbeginend"}:  # what is left of a banner
                found.append(Diagnostic(one.path, number, "\n".join(pair)))
    return found


def _case_equalities(bench: Design) -> list[Node]:
    """Each `===`, `!==` and `$isunknown` in an expanded testbench. Those of UVM's library check no design."""
    root = parse(bench).root
    kinds = (Kind.CaseEqualityExpression, Kind.CaseInequalityExpression, TokenKind.SystemIdentifier)
    units = (
        unit for unit in root.members if unit.kind != Kind.PackageDeclaration or unit.header.name.valueText != "uvm_pkg"
    )
    found = (node for unit in units for node in nodes(unit, *kinds))
    return [node for node in found if node.kind != TokenKind.SystemIdentifier or node.rawText == "$isunknown"]


def x_checks(bench: Design) -> tuple[list[Diagnostic], bool]:
    """Where a testbench looks for X or Z outright, and whether it has any comparison that would notice one."""
    if syntax_errors(bench) or not any(re.search(rb"[=!]==|\$isunknown", data) for data in bench.files.values()):
        return [], False
    expanded = expand(bench)
    parsed, comparisons, outright = parse(expanded), _case_equalities(expanded), []
    unknown_constants = {
        declarator.name.valueText
        for declaration in nodes(parsed.root, Kind.ParameterDeclaration)
        for declarator in nodes(declaration, Kind.Declarator)
        if declarator.initializer and _X_OR_Z_LITERAL.search(str(declarator.initializer))
    }
    for node in comparisons:
        if node.kind == TokenKind.SystemIdentifier:
            outright.append(parsed.at(node.location, ""))
        elif _X_OR_Z_LITERAL.search(str(node)) or any(word.valueText in unknown_constants for word in tokens(node)):
            outright.append(parsed.at(node.sourceRange.start, ""))
    return outright, bool(comparisons)
