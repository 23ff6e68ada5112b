"""Candidate fixes for a design's first compile error."""

import difflib
import itertools
import re
from collections.abc import Callable, Collection, Iterator

from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind

from ..design import Design, Source
from ..naming import names, roots
from ..parsing import Diagnostic, Node, errors, nodes, parse, tokens
from .context import Proposal, TextChange
from .edit import Edit, Kind
from .read import modules
from .space import ModuleEdits, module_edits
from .statements import removal
from .timing import redeclared
from .tree import Block, Module, Statement

_CLOSERS = (";", "end", "endcase", ")", "begin", "endmodule", ",", "}", "]", "endgenerate", "endfunction")
_KEYWORDS = ("assign", "always", "begin", "end", "endcase", "endmodule", "else if", "posedge", "negedge", "default")
_CODE_LINE = re.compile(r"(?m)^([ \t]*)(?!//)(\S[^\r\n]*)(\r?\n)?")
"""Its indentation, its text and its line end."""
_DECLARATIONS = (SyntaxKind.DataDeclaration, SyntaxKind.NetDeclaration)


class _ErrorContext:
    def __init__(self, design: Design, error: Diagnostic) -> None:
        self.design, self.error, self.at = design, error, error.offset
        self.parsed, self.text = parse(design), design.files[error.path].decode("latin-1")
        word = re.compile(r"[\w$]+").match(self.text, self.at)
        self.word = word[0] if word else ""

    def spans(self, *kinds: Node) -> list[tuple[Node, int, int]]:
        """The nodes of these kinds in the file, or with no kinds its tokens."""
        found = (
            nodes(self.parsed.root, *kinds) if kinds else (token for token in tokens(self.parsed.root) if token.rawText)
        )
        spans = ((node, self.parsed.span(node)) for node in found)
        return [(node, *span[1:]) for node, span in spans if span and span[0].path == self.error.path]

    def around(self, *kinds: Node) -> list[tuple[Node, int, int]]:
        """Outermost first."""
        return [found for found in self.spans(*kinds) if found[1] <= self.at <= found[2]]

    @property
    def module(self) -> Module | None:
        own = (module for module in modules(self.design) if module.path == self.error.path and self.at <= module.last)
        return min(own, key=lambda module: module.last, default=None)


def compile_fixes(design: Design, paths: Collection[str] | None = None) -> list[Edit]:
    """Edits that may fix the first reason why a design does not compile, cheapest first."""
    if not parse(design).errors and design.top not in names(design).modules:
        return list(_renamed(design, paths))
    error = next(iter(errors(design)), None)
    if error is None:
        return [edit for listing in module_edits(design, paths) for edit in _merged_ports(listing)]
    if error.path not in (design.files if paths is None else paths):
        return []
    fault, source = _ErrorContext(design, error), Source(error.path, design.files[error.path])
    rules = [*_RULES.get(error.code, ()), *((_punctuation,) if parse(design).errors else ())]
    found = []
    for kind, cost, texts, *_ in (proposal for rule in rules for proposal in rule(fault)):
        if changes := tuple(sorted((start, end, new.encode("latin-1")) for start, end, new in texts)):
            found.append(Edit(kind, error.path, fault.parsed.line(source, changes[0][0]), changes, cost))
    return sorted(found, key=lambda edit: edit.cost)


def _renamed(design: Design, paths: Collection[str] | None) -> Iterator[Edit]:
    parsed = parse(design)
    for module in nodes(parsed.root, SyntaxKind.ModuleDeclaration):
        span = parsed.span(module.header.name)
        if span and module.header.name.valueText in roots(design) and (paths is None or span[0].path in paths):
            source, start, end = span
            yield Edit(
                Kind.IDENTIFIER, source.path, parsed.line(source, start), ((start, end, design.top.encode()),), 1
            )


def _merged_ports(listing: ModuleEdits) -> Iterator[Edit]:
    """A port of the header that the body declares again, which slang takes and simulators do not."""
    module = listing.module
    ports = [own for own in module.declarations if module.text[own.end - 1] != ";" and own.signals]
    changes: list[TextChange] = []
    for again in (other for other in module.declarations if other not in ports and not other.has_value):
        own = [port for port in ports if port.signals[0] in again.signals]
        if own and len(own) == len(again.signals):
            changes.append(removal(module, Statement(again.start, again.end), Block(0, 0, [])))
            bare = (port for port in own if not port.keyword and module.text.startswith("output", port.start))
            changes += [(port.type_start, port.type_start, f"{again.keyword} ") for port in bare]
    if changes:
        yield listing.edit(Proposal(Kind.DECLARATION, 1, changes), None)


def _punctuation(fault: _ErrorContext) -> Iterator[Proposal]:
    """A token that is missing, extra or misspelt, at the error or at the end of a line before it."""
    text, at = fault.text, fault.at
    yield Proposal(Kind.SYNTAX, 0.5, [(*match.span(), "") for match in re.finditer(r"(?m)^[ \t]*```.*\n?", text)])
    named = re.search(r"expected '(.+)'", fault.error.message)
    words = list(re.finditer(r"//.*|/\*[\s\S]*?\*/|([\w$']+|\S)", text))
    near = [word for word in words if word[1] and word.start() <= at][-4:]
    near += [word for word in words if word[1] and word.start() > at][:1]
    for distance, word in enumerate(reversed(near)):
        cost = 1.5 + abs(distance - 1) / 2
        yield Proposal(Kind.SYNTAX, cost + 0.5 + word[0][0].isalnum(), [(*word.span(), "")])
        for closer in dict.fromkeys([*([named[1]] if named else []), *_CLOSERS]):
            is_named = named is not None and closer == named[1] and word.end() == at
            new = f" {closer}" if closer.isalpha() else closer
            yield Proposal(Kind.SYNTAX, 1 if is_named else cost + 1, [(word.end(), word.end(), new)])
        others = {",": [";"], ";": [","], "{": ["begin"], "}": ["end"]}.get(word[0], [])
        for other in others or difflib.get_close_matches(word[0], _KEYWORDS, 2, 0.7):
            yield Proposal(Kind.SYNTAX, cost, [(*word.span(), other)])
        if word[0][0].isalpha() and text[word.end() :].lstrip().startswith(("=", "[")):
            yield Proposal(Kind.SYNTAX, cost, [(word.start(), word.start(), "assign ")])
    # An `end` that is missing, or extra, shows only where its block should have closed: the indentation tells where.
    lines = [match for match in _CODE_LINE.finditer(text) if match.start() <= at][-80:]
    for index, (before, line) in enumerate(itertools.pairwise(lines)):
        if len(line[1]) < len(before[1]):
            opener = next((above for above in reversed(lines[: index + 1]) if len(above[1]) < len(before[1])), line)
            is_closed = line[2].startswith("end") and line[1] == opener[1]
            for closer, opens in (("end", r"\bbegin\b"), ("endcase", r"\bcase[xz]?\b")):
                cost = 0.8 if re.search(opens, opener[2]) and not is_closed else 4
                yield Proposal(Kind.SYNTAX, cost, [(line.start(), line.start(), f"{opener[1]}{closer}{before[3]}")])
        if line[2].strip() == "end":
            yield Proposal(Kind.SYNTAX, 1.2 if before[1] == line[1] else 4, [(*line.span(), "")])


def _made_variable(fault: _ErrorContext) -> Iterator[Proposal]:
    if (module := fault.module) and (signal := module.signals.get(fault.word)):
        declarations = [declaration for declaration in module.declarations if signal in declaration.signals]
        for at in (declaration.type_start for declaration in declarations if declaration.keyword == "wire"):
            yield Proposal(Kind.DECLARATION, 1.5, [(at, at + len("wire"), "logic")])
        yield Proposal(Kind.DECLARATION, 1, redeclared(module, signal) or [])
        for at in (declaration.type_start for declaration in declarations if not declaration.keyword):
            yield Proposal(Kind.DECLARATION, 1.5, [(at, at, "logic ")])
    yield from _statement_dropped(fault)


def _statement_dropped(fault: _ErrorContext) -> Iterator[Proposal]:
    for _, start, end in fault.around(SyntaxKind.ExpressionStatement, SyntaxKind.ContinuousAssign):
        yield Proposal(Kind.STATEMENT, 3, [(start, end, "" if fault.text.startswith("assign", start) else ";")])


def _declared(fault: _ErrorContext) -> Iterator[Proposal]:
    name, module = fault.word, fault.module
    if module is None:
        return
    uses = [(start, end) for token, start, end in fault.spans(TokenKind.Identifier) if token.rawText == name]
    lowered = {known.lower(): known for known in module.signals}
    meant = [lowered[close] for close in difflib.get_close_matches(name.lower(), lowered, 3, 0.5)]
    # The name of a clock or reset most likely stands for one that another block waits for.
    edges = {event.expr.text for process in module.processes for event in process.events if event.edge}
    likely = [other for other in meant if other in edges and name in edges] or meant
    for other in meant:
        cost = 1.5 + likely.index(other) / 2 if other in likely else 4.5
        yield Proposal(Kind.IDENTIFIER, cost, [(start, end, other) for start, end in uses])
    first = min((process.start for process in module.processes), default=fault.at)
    written = [assignment for assignment in module.assignments if assignment.target.text == name]
    widths = [assignment.value.width for assignment in written if assignment.value.width]
    widths += sorted({signal.width for signal in module.signals.values() if signal.varies and signal.width} | {1})
    types = [f"reg [{width - 1}:0]" if width > 1 else "reg" for width in dict.fromkeys(widths)] if written else []
    if re.search(rf"\bfor\s*\(\s*{re.escape(name)}\b", fault.text):
        types = ["integer", "genvar"]
        generates = fault.spans(SyntaxKind.GenerateRegion, SyntaxKind.LoopGenerate)
        first = min([first, *(start for _, start, _ in generates)])
    for rank, kind in enumerate(types):
        yield Proposal(Kind.DECLARATION, 1 + rank / 3, [(first, first, f"{kind} {name};{module.new_line(first)}")])


def _declared_once(fault: _ErrorContext) -> Iterator[Proposal]:
    for node, start, end in fault.around(*_DECLARATIONS):
        if len(node.declarators) == 1:
            yield Proposal(Kind.DECLARATION, 1, [(start, end, "")])
    if found := re.compile(rf"{re.escape(fault.word)}\s*,\s*").match(fault.text, fault.at):
        yield Proposal(Kind.DECLARATION, 1, [(*found.span(), "")])


def _enumeration_widened(fault: _ErrorContext) -> Iterator[Proposal]:
    for node, start, _ in fault.around(SyntaxKind.EnumType):
        opening = fault.text.index("{", start)
        sizes = [int(size) for size in re.findall(r"(\d+)\s*'", str(node))]
        needed = max((len(nodes(node, SyntaxKind.Declarator)) - 1).bit_length(), 1)
        for width in dict.fromkeys([max([needed, *sizes]), needed + 1]):
            sized = re.compile(r"\d+(?=\s*')").finditer(fault.text, opening, fault.text.index("}", opening))
            changes: list[TextChange] = [(*size.span(), str(width)) for size in sized if int(size[0]) != width]
            yield Proposal(Kind.WIDTH, 1 + width / 100, [(start, opening, f"enum logic [{width - 1}:0] "), *changes])


def _declaration_moved(fault: _ErrorContext) -> Iterator[Proposal]:
    text = fault.text
    found = re.compile(r"(genvar|integer|int|reg|logic|wire|bit)\b([^;=]*?)(\w+)\s*(=[^;]*)?;").match(text, fault.at)
    blocks = fault.around(SyntaxKind.AlwaysBlock, SyntaxKind.AlwaysCombBlock, SyntaxKind.AlwaysFFBlock)
    if found and blocks:
        start = blocks[0][1]
        kind = {"genvar": "integer", "wire": "reg"}.get(found[1], found[1])
        indent = text[text.rfind("\n", 0, start) + 1 : start]
        line_end = "\r\n" if "\r\n" in text else "\n"
        moved = f"{kind}{found[2]}{found[3]};{line_end}{indent if indent.isspace() else ''}"
        left = f"{found[3]} {found[4]};" if found[4] else ""
        yield Proposal(Kind.DECLARATION, 0.7, [(start, start, moved), (*found.span(), left)])


def _indexed_range(fault: _ErrorContext) -> Iterator[Proposal]:
    """`v[8*i+7 : 8*i]`, whose bounds must be constant, as `v[8*i +: 8]`."""
    for node, start, end in fault.around(SyntaxKind.SimpleRangeSelect):
        widths = [int(digits) + more for digits in re.findall(r"\b\d+\b", str(node)) for more in (0, 1)]
        own = (signal.width for signal in fault.module.signals.values()) if fault.module else ()
        for rank, width in enumerate(dict.fromkeys(width for width in (*widths, *own) if width > 1)):
            yield Proposal(Kind.INDEX, 1 + rank / 10, [(start, end, f"{str(node.right).strip()} +: {width}")])


_RULES: dict[str, tuple[Callable[[_ErrorContext], Iterator[Proposal]], ...]] = {
    "AssignToNet": (_made_variable,),
    "InputPortAssign": (_statement_dropped,),
    "UndeclaredIdentifier": (_declared,),
    "TypoIdentifier": (_declared,),
    "Redefinition": (_declared_once,),
    "RedefinitionDifferentType": (_declared_once,),
    "EnumValueOverflow": (_enumeration_widened,),
    "EnumValueSizeMismatch": (_enumeration_widened,),
    "EnumValueOutOfRange": (_enumeration_widened,),
    "DeclarationsAtStart": (_declaration_moved,),
    "ExpectedStatement": (_declaration_moved,),
    "ConstEvalNonConstVariable": (_indexed_range,),
}
