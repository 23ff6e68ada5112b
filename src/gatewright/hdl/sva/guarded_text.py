"""The text of a source file that decides what a Yosys job proves about it, found without knowing the job's macros."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from msgspec import structs
from pyslang.syntax import SyntaxKind as Kind

from ..assertions import ASSERTIONS
from ..design import Design
from ..parsing import Node, nodes, parse, tokens

_LEXEME = re.compile(
    r'(?s)"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/'
    r"|`(?:define|include|undef)\b(?:\\\r?\n|[^\n])*|\\\S+|[`$\w]+|\S"
)
_PRAGMA = re.compile(
    r"(?i)/[/*].*\b(synopsys|synthesis|pragma|verific)\s+(translate_|synthesis_|full_case|parallel_case)"
)
_GUARD = re.compile(r"(?:\s|//[^\n]*|/\*(?s:.*?)\*/)*+`ifndef\s+(\w+)\s+`define\s+\1\b")
_FORMAL_ONLY = re.compile(r"\$(any|all)(const|seq)|\$initstate|\$global_clock|rand|defparam|bind")
_DEFINITIONS = (
    Kind.FunctionDeclaration, Kind.TaskDeclaration, Kind.PropertyDeclaration, Kind.SequenceDeclaration,
    Kind.LetDeclaration, Kind.TypedefDeclaration,
)  # fmt: skip
_CONDITIONS = (
    "predicate",
    "condition",
    "timingControl",
    "expressions",
    "expr",
    "stopExpr",
    "initializers",
    "initialExpr",
)


def first_difference(old: bytes, new: bytes, checkers: Collection[str]) -> str:
    """The first guarded text that an edit adds, removes or changes, or nothing.

    That is each assertion with its conditions and the declarations that it names, each instance of one of `checkers`,
    all that is under a conditional directive, and each other directive, attribute and pragma.
    """
    before, after = (Counter(_guarded(Design.of(data), checkers)) for data in (old, new))
    return next(iter((before - after) + (after - before)), "")


def _guarded(design: Design, checkers: Collection[str]) -> Iterator[str]:
    text = design.sources[0].text
    conditional = list(_unparsed(text))
    yield from conditional
    tested = tuple((name, "1") for name in dict.fromkeys(re.findall(r"`(?:ifdef|elsif)\s+(\w+)", text)))
    unexpanded = Design.of(_without_macro_calls(text))
    parses = parse(unexpanded), parse(structs.replace(unexpanded, defines=tested))
    plain, whole = (parsed.root for parsed in parses)
    # Code that drove one of the proof's own signals could switch its assertions off.
    reserved = _declarations(whole).keys() - _declarations(plain).keys()
    yield from (token.rawText for token in tokens(plain) if token.rawText in reserved)
    for root in (plain, whole):
        yield from _statements(root, conditional, checkers)


def _without_macro_calls(text: str) -> str:
    """Another file may define a macro as an assertion, so a call that starts a statement is read as one."""
    lexemes = [lexeme for lexeme in _LEXEME.finditer(text) if not lexeme[0].startswith(("//", "/*"))]
    pieces, done = [], 0
    for before, macro, bracket in zip(lexemes, lexemes[1:], lexemes[2:], strict=False):
        starts_statement = before[0] in (";", ")", ":", "begin", "end", "else", "*") or before[0].startswith("`")
        if re.fullmatch(r"`\w+", macro[0]) and bracket[0] == "(" and starts_statement and macro.start() >= done:
            depth, end = 0, bracket
            for end in lexemes[lexemes.index(bracket) :]:
                depth += (end[0] == "(") - (end[0] == ")")
                if not depth:
                    break
            words = "".join(f", {word}" for word in re.findall(r"\b[A-Za-z_]\w*", text[bracket.end() : end.start()]))
            pieces += [text[done : macro.start()], f'assert ({{"{_quoted(text[macro.start() : end.end()])}"{words}}});']
            done = end.end()
    return "".join([*pieces, text[done:]])


def _quoted(text: str) -> str:
    return re.sub(r'[\s\\"`]', "", text)


def _statements(root: Node, conditional: Sequence[str], checkers: Collection[str]) -> Iterator[str]:
    statements = nodes(
        root, *ASSERTIONS, Kind.DefaultDisableDeclaration, Kind.ClockingDeclaration, Kind.AttributeInstance
    )
    statements += [own for own in nodes(root, Kind.HierarchyInstantiation) if own.type.valueText in checkers]
    texts = [" ".join([*_conditions(statement), _text(statement)]) for statement in statements]
    yield from texts
    declared = _declarations(root)
    pending = [word for text in (*conditional, *texts) for word in text.split()]
    while pending:
        for text in declared.pop(pending.pop(), ()):
            yield text
            pending += text.split()


def _unparsed(text: str) -> Iterator[str]:
    """What the preprocessor could hide from a parser, or show to only one tool. An include guard hides nothing."""
    outside = 1 if _GUARD.match(text) else 0
    depth, region = 0, []
    for lexeme in _LEXEME.findall(text):
        is_comment = lexeme.startswith(("//", "/*"))
        if is_comment and not _PRAGMA.match(lexeme):
            continue
        is_other_branch = lexeme in ("`else", "`elsif") and depth == outside
        outside = 0 if is_other_branch else outside
        depth += lexeme in ("`ifdef", "`ifndef")
        if depth > outside:
            region.append(" ".join(lexeme.split()))
        elif is_comment or lexeme.startswith("`") or _FORMAL_ONLY.fullmatch(lexeme):
            yield " ".join(lexeme.split())
        depth -= lexeme == "`endif"
        if depth <= outside and region:
            yield " ".join(region)
            region = []
        outside = min(outside, max(depth, 0))
    if region:
        yield " ".join(region)


def _text(node: Node) -> str:
    return " ".join(token.rawText for token in tokens(node)) if hasattr(node, "visit") else str(node).strip()


def _conditions(statement: Node) -> list[str]:
    """Under what it runs, the outermost first."""
    found, node = [], statement.parent
    while node is not None and node.kind != Kind.ModuleDeclaration:
        parts = (getattr(node, field, None) for field in _CONDITIONS)
        listed = (own for part in parts if part is not None for own in (part if isinstance(part, list) else [part]))
        found.append(" ".join(map(_text, listed)))
        if node.kind in (Kind.ElseClause, Kind.InitialBlock):
            found.append(node.getFirstToken().rawText)
        if node.kind == Kind.CaseStatement:  # an earlier item can take a later one's values
            found += [_text(own) for item in node.items for own in getattr(item, "expressions", ())]
        node = node.parent
    return [text for text in reversed(found) if text]


def _declarations(root: Node) -> dict[str, list[str]]:
    """By name: a parameter's value, a routine's or a type's whole text, and the width of a signal."""
    found: dict[str, list[str]] = {}
    for node in nodes(root, *_DEFINITIONS):
        name = node.prototype.name if hasattr(node, "prototype") else getattr(node, "name", None) or node.identifier
        found.setdefault(_text(name), []).append(_text(node))
    for node in nodes(root, Kind.Declarator):
        parent, name = node.parent, node.name.valueText
        if parent.kind in (Kind.ParameterDeclaration, Kind.EnumType):
            text = _text(parent if parent.kind == Kind.EnumType else node)
        else:
            header = getattr(parent, "header", None) or getattr(parent, "type", None)
            words = _text(header).split() if header is not None else []
            text = " ".join([*(word for word in words if word not in ("reg", "wire", "logic", "var")), name])
        found.setdefault(name, []).append(text)
    return found
