"""Edits that answer a design's first compile error."""

import difflib
import itertools
import re
from collections.abc import Callable, Collection, Iterator

from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind

from ..design import Design, Source
from ..naming import names, roots
from ..parsing import Diagnostic, Node, errors, nodes, parse, tokens
from .edit import Edit, Kind
from .read import modules
from .scope import Proposal, Text
from .space import Listing, listings
from .statements import removal
from .timing import redeclared
from .tree import Block, Module, Statement

_CLOSERS = (";", "end", "endcase", ")", "begin", "endmodule", ",", "}", "]", "endgenerate", "endfunction")
_KEYWORDS = ("assign", "always", "begin", "end", "endcase", "endmodule", "else if", "posedge", "negedge", "default")
_DECLARATIONS = (SyntaxKind.DataDeclaration, SyntaxKind.NetDeclaration)


class _Fault:
    def __init__(self, design: Design, error: Diagnostic) -> None:
        self.design, self.error, self.at = design, error, error.offset
        self.parsed, self.text = parse(design), design.files[error.path].decode("latin-1")
        word = re.compile(r"[\w$]+").match(self.text, self.at)
        self.word = word[0] if word else ""

    def spans(self, *kinds: Node) -> list[tuple[Node, int, int]]:
        """The nodes of these kinds in the file, or with no kinds its tokens."""
        found = (
            nodes(self.parsed.root, *kinds) if kinds else (each for each in tokens(self.parsed.root) if each.rawText)
        )
        spans = ((node, self.parsed.span(node)) for node in found)
        return [(node, *span[1:]) for node, span in spans if span and span[0].path == self.error.path]

    def around(self, *kinds: Node) -> list[tuple[Node, int, int]]:
        """Outermost first."""
        return [each for each in self.spans(*kinds) if each[1] <= self.at <= each[2]]

    @property
    def module(self) -> Module | None:
        own = (each for each in modules(self.design) if each.path == self.error.path and self.at <= each.last)
        return min(own, key=lambda each: each.last, default=None)


def mends(design: Design, paths: Collection[str] | None = None) -> list[Edit]:
    """Edits that may cure the first reason why a design does not compile, cheapest first."""
    if not parse(design).errors and design.top not in names(design).modules:
        return list(_renamed(design, paths))
    error = next(iter(errors(design)), None)
    if error is None:
        return [edit for listing in listings(design, paths) for edit in _merged_ports(listing)]
    if error.path not in (design.files if paths is None else paths):
        return []
    fault, source = _Fault(design, error), Source(error.path, design.files[error.path])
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


def _merged_ports(listing: Listing) -> Iterator[Edit]:
    """A port of the header that the body declares again, which slang takes and simulators do not."""
    module = listing.module
    ports = [each for each in module.declarations if module.text[each.end - 1] != ";" and each.signals]
    changes: list[Text] = []
    for again in (each for each in module.declarations if each not in ports and not each.has_value):
        own = [port for port in ports if port.signals[0] in again.signals]
        if own and len(own) == len(again.signals):
            changes.append(removal(module, Statement(again.start, again.end), Block(0, 0, [])))
            bare = (port for port in own if not port.keyword and module.text.startswith("output", port.start))
            changes += [(port.type_start, port.type_start, f"{again.keyword} ") for port in bare]
    if changes:
        yield listing.edit(Proposal(Kind.DECLARATION, 1, changes), None)


def _punctuation(fault: _Fault) -> Iterator[Proposal]:
    """A token that is missing, extra or misspelt, at the error or at the end of a line before it."""
    text, at = fault.text, fault.at
    yield Proposal(Kind.SYNTAX, 0.5, [(*each.span(), "") for each in re.finditer(r"(?m)^[ \t]*```.*\n?", text)])
    named = re.search(r"expected '(.+)'", fault.error.message)
    words = list(re.finditer(r"//.*|/\*[\s\S]*?\*/|([\w$']+|\S)", text))
    near = [each for each in words if each[1] and each.start() <= at][-4:]
    near += [each for each in words if each[1] and each.start() > at][:1]
    for distance, word in enumerate(reversed(near)):
        cost = 1.5 + abs(distance - 1) / 2
        yield Proposal(Kind.SYNTAX, cost + 0.5 + word[0][0].isalnum(), [(*word.span(), "")])
        for closer in dict.fromkeys([*([named[1]] if named else []), *_CLOSERS]):
            is_named = named is not None and closer == named[1] and word.end() == at
            new = " " * closer.isalpha() + closer
            yield Proposal(Kind.SYNTAX, 1 if is_named else cost + 1, [(word.end(), word.end(), new)])
        others = {",": [";"], ";": [","], "{": ["begin"], "}": ["end"]}.get(word[0], [])
        for other in others or difflib.get_close_matches(word[0], _KEYWORDS, 2, 0.7):
            yield Proposal(Kind.SYNTAX, cost, [(*word.span(), other)])
        if word[0][0].isalpha() and text[word.end() :].lstrip().startswith(("=", "[")):
            yield Proposal(Kind.SYNTAX, cost, [(word.start(), word.start(), "assign ")])
    # An `end` that is missing, or extra, shows only where its block should have closed: the indentation tells where.
    lines = [each for each in re.finditer(r"(?m)^([ \t]*)(?!//)(\S[^\r\n]*)(\r?\n)?", text) if each.start() <= at][-80:]
    for index, (before, line) in enumerate(itertools.pairwise(lines)):
        if len(line[1]) < len(before[1]):
            opener = next((each for each in reversed(lines[: index + 1]) if len(each[1]) < len(before[1])), line)
            is_closed = line[2].startswith("end") and line[1] == opener[1]
            for closer, opens in (("end", r"\bbegin\b"), ("endcase", r"\bcase[xz]?\b")):
                cost = 0.8 if re.search(opens, opener[2]) and not is_closed else 4
                yield Proposal(Kind.SYNTAX, cost, [(line.start(), line.start(), f"{opener[1]}{closer}{before[3]}")])
        if line[2].strip() == "end":
            yield Proposal(Kind.SYNTAX, 1.2 if before[1] == line[1] else 4, [(*line.span(), "")])


def _made_variable(fault: _Fault) -> Iterator[Proposal]:
    if (module := fault.module) and (signal := module.signals.get(fault.word)):
        for each in (each for each in module.declarations if signal in each.signals and each.keyword == "wire"):
            yield Proposal(Kind.DECLARATION, 1.5, [(each.type_start, each.type_start + len("wire"), "logic")])
        yield Proposal(Kind.DECLARATION, 1, redeclared(module, signal) or [])
        for each in (each for each in module.declarations if signal in each.signals and not each.keyword):
            yield Proposal(Kind.DECLARATION, 1.5, [(each.type_start, each.type_start, "logic ")])
    yield from _statement_dropped(fault)


def _statement_dropped(fault: _Fault) -> Iterator[Proposal]:
    for _, start, end in fault.around(SyntaxKind.ExpressionStatement, SyntaxKind.ContinuousAssign):
        yield Proposal(Kind.STATEMENT, 3, [(start, end, "" if fault.text.startswith("assign", start) else ";")])


def _declared(fault: _Fault) -> Iterator[Proposal]:
    name, module = fault.word, fault.module
    if module is None:
        return
    uses = [(start, end) for token, start, end in fault.spans(TokenKind.Identifier) if token.rawText == name]
    lowered = {each.lower(): each for each in module.signals}
    for rank, close in enumerate(difflib.get_close_matches(name.lower(), lowered, 3, 0.5)):
        yield Proposal(Kind.IDENTIFIER, 1.5 + rank / 2, [(start, end, lowered[close]) for start, end in uses])
    first = min((each.start for each in module.processes), default=fault.at)
    written = [each for process in module.processes for each in process.body.assignments if each.target.text == name]
    widths = [each.value.width for each in written if each.value.width]
    widths += sorted({each.width for each in module.signals.values() if each.varies and each.width} | {1})
    types = ["reg" + f" [{width - 1}:0]" * (width > 1) for width in dict.fromkeys(widths)] if written else []
    if re.search(rf"\bfor\s*\(\s*{re.escape(name)}\b", fault.text):
        types = ["integer", "genvar"]
        first = min(
            [first, *(start for _, start, _ in fault.spans(SyntaxKind.GenerateRegion, SyntaxKind.LoopGenerate))]
        )
    for rank, kind in enumerate(types):
        yield Proposal(Kind.DECLARATION, 1 + rank / 3, [(first, first, f"{kind} {name};{module.new_line(first)}")])


def _declared_once(fault: _Fault) -> Iterator[Proposal]:
    for node, start, end in fault.around(*_DECLARATIONS):
        if len(node.declarators) == 1:
            yield Proposal(Kind.DECLARATION, 1, [(start, end, "")])
    if found := re.compile(rf"{re.escape(fault.word)}\s*,\s*").match(fault.text, fault.at):
        yield Proposal(Kind.DECLARATION, 1, [(*found.span(), "")])


def _enumeration_widened(fault: _Fault) -> Iterator[Proposal]:
    for node, start, _ in fault.around(SyntaxKind.EnumType):
        opening = fault.text.index("{", start)
        sizes = [int(size) for size in re.findall(r"(\d+)\s*'", str(node))]
        needed = max((len(nodes(node, SyntaxKind.Declarator)) - 1).bit_length(), 1)
        for width in dict.fromkeys([max([needed, *sizes]), needed + 1]):
            sized = re.compile(r"\d+(?=\s*')").finditer(fault.text, opening, fault.text.index("}", opening))
            changes: list[Text] = [(*each.span(), str(width)) for each in sized if int(each[0]) != width]
            yield Proposal(Kind.WIDTH, 1 + width / 100, [(start, opening, f"enum logic [{width - 1}:0] "), *changes])


def _declaration_moved(fault: _Fault) -> Iterator[Proposal]:
    text = fault.text
    found = re.compile(r"(genvar|integer|int|reg|logic|wire|bit)\b([^;=]*?)(\w+)\s*(=[^;]*)?;").match(text, fault.at)
    blocks = fault.around(SyntaxKind.AlwaysBlock, SyntaxKind.AlwaysCombBlock, SyntaxKind.AlwaysFFBlock)
    if found and blocks:
        start = blocks[0][1]
        kind = {"genvar": "integer", "wire": "reg"}.get(found[1], found[1])
        indent = text[text.rfind("\n", 0, start) + 1 : start]
        moved = f"{kind}{found[2]}{found[3]};" + ("\r\n" if "\r\n" in text else "\n") + indent * indent.isspace()
        left = f"{found[3]} {found[4]};" if found[4] else ""
        yield Proposal(Kind.DECLARATION, 0.7, [(start, start, moved), (*found.span(), left)])


def _indexed_range(fault: _Fault) -> Iterator[Proposal]:
    """`v[8*i+7 : 8*i]`, whose bounds must be constant, as `v[8*i +: 8]`."""
    for node, start, end in fault.around(SyntaxKind.SimpleRangeSelect):
        widths = [int(each) + more for each in re.findall(r"\b\d+\b", str(node)) for more in (0, 1)]
        own = (each.width for each in fault.module.signals.values()) if fault.module else ()
        for rank, width in enumerate(dict.fromkeys(each for each in (*widths, *own) if each > 1)):
            yield Proposal(Kind.INDEX, 1 + rank / 10, [(start, end, f"{str(node.right).strip()} +: {width}")])


_RULES: dict[str, tuple[Callable[[_Fault], Iterator[Proposal]], ...]] = {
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
