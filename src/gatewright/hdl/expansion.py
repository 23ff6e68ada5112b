"""The preprocessor: macros, includes and conditionals are expanded once, so every tool reads the same tokens."""

import functools
import re

from msgspec import structs
from pyslang.parsing import TokenKind, TriviaKind
from pyslang.syntax import SyntaxKind

from .design import Design, Source
from .parsing import Node, Parsed, default_of, parameter_declarators, parse, tokens

_KEPT = (
    SyntaxKind.TimeScaleDirective, SyntaxKind.DefaultNetTypeDirective, SyntaxKind.ResetAllDirective,
    SyntaxKind.UnconnectedDriveDirective, SyntaxKind.NoUnconnectedDriveDirective, SyntaxKind.DefaultDecayTimeDirective,
    SyntaxKind.DefaultTriregStrengthDirective, SyntaxKind.DelayModeDistributedDirective,
    SyntaxKind.DelayModePathDirective, SyntaxKind.DelayModeUnitDirective, SyntaxKind.DelayModeZeroDirective,
)  # fmt: skip
"""The directives that change what the code after them means."""
_NOT_SPACE = re.compile(rb"\S")


@functools.lru_cache(maxsize=32)
def expand(design: Design, comments: bool = False) -> Design:
    """The design without macros, includes or conditionals, and with its parameters written in as the defaults.

    Files and line numbers stay as they were. What a macro or an include supplies stands on the line that uses it.
    """
    parsed = parse(design)
    writers = {source.path: _Writer(source, parsed, comments) for source in design.sources}
    overrides = _overrides(design, parsed)
    in_source: dict[Node, _Writer | None] = {}
    skip_to, keywords = None, design.grants.keywords
    for token in tokens(parsed.root):
        if not (text := token.rawText):
            continue
        location = origin = token.location
        if text in keywords and token.kind == TokenKind.Identifier:
            text = f"\\{text}"
        if skip_to is not None:
            text, skip_to = " ", None if location == skip_to else skip_to
        elif overrides and location in overrides:
            text, last = overrides[location]
            skip_to = None if last == location else last
        while True:
            buffer = origin.buffer
            if buffer not in in_source:
                is_own = not parsed.manager.isPreprocessedLoc(origin) and (source := parsed.source(origin))
                in_source[buffer] = writers.get(source.path) if is_own and source else None
            if writer := in_source[buffer]:
                break
            is_macro = parsed.manager.isMacroLoc(origin)
            origin = parsed.manager.getFullyExpandedLoc(origin) if is_macro else parsed.manager.getIncludedFrom(buffer)
        writer.add(token, text.encode(), origin.offset, origin is location)
    sources = tuple(Source(path, b"".join([*writer.pieces, b"\n"])) for path, writer in writers.items())
    grants = structs.replace(design.grants, start=_expanded_start(design, sources, comments), verilog_2005=())
    return structs.replace(design, sources=sources, headers=(), includes=(), defines=(), parameters=(), grants=grants)


def _expanded_start(design: Design, expanded: tuple[Source, ...], comments: bool) -> tuple[Source, ...]:
    """The files against which grants are checked, expanded under the same macros."""
    if not design.grants.start:
        return ()
    start = design.with_files({source.path: source.data for source in design.grants.start})
    if start == design:
        return expanded
    if parse(start).errors:
        return tuple(Source(source.path, b"") for source in expanded)
    return expand(structs.replace(start, grants=structs.replace(start.grants, start=())), comments).sources


def is_same_code(first: Design, second: Design) -> bool:
    """Whether two expanded designs differ only in their spacing, and in how they are cut into files."""

    def dense(design: Design) -> tuple[object, ...]:  # with the directives, which are not tokens
        return design.top, design.data, b"".join(word for source in design.sources for word in source.data.split())

    return dense(first) == dense(second) and token_texts(first) == token_texts(second)


def token_texts(design: Design) -> tuple[str, ...]:
    return tuple(token.rawText for token in tokens(parse(design).root))


class _Writer:
    def __init__(self, source: Source, parsed: Parsed, comments: bool) -> None:
        self.pieces: list[bytes] = []
        self._source, self._text, self._parsed, self._comments = source, source.clean, parsed, comments
        self._position = 0
        self._after_base = False

    def add(self, token: Node, text: bytes, offset: int, is_written_here: bool) -> None:
        gap = self._text[self._position : offset]
        follows_directive = not self.pieces and _directives(token, 0)  # which may end the file before this one
        if b"`" in gap or not is_written_here or follows_directive:
            lines = max(0, self._parsed.line(self._source, offset) - self._parsed.line(self._source, self._position))
            glued = (
                not is_written_here
                and not token.trivia
                and not (self.pieces and _joins(self.pieces[-1][-1:] + text[:1]))
            )
            gap = _directives(token, lines) or (b"" if glued else b" ")
        elif not self._comments and not gap.isspace():
            gap = _NOT_SPACE.sub(b" ", gap)
        if not gap and self.pieces and not self._after_base and _joins(self.pieces[-1][-1:] + text[:1]):
            gap = b" "
        if b"\n" in text or b"\r" in text:  # a string that is continued on the next line
            text = re.sub(rb"\\(\r\n?|\n)", b"", text) + b"\n" * text.count(b"\n")
        self.pieces += [gap, text + b" " if text.startswith(b"\\") else text]
        self._after_base = token.kind == TokenKind.IntegerBase
        self._position = offset + len(token.rawText.encode()) if is_written_here else offset


@functools.cache
def _joins(seam: bytes) -> bool:
    """Whether two tokens, whose last and first characters these are, would read as something else with no space."""
    return bool(re.fullmatch(rb"[\w$]{2}|//|/\*", seam))


def _directives(token: Node, lines: int) -> bytes:
    """The directives in front of a token that a simulator must still see, padded to `lines` line ends."""
    found = (trivia.syntax() for trivia in token.trivia if trivia.kind == TriviaKind.Directive)
    kept = [
        " ".join(part.rawText for part in tokens(directive)) + "\n" for directive in found if directive.kind in _KEPT
    ]
    return ("\n" * (lines - len(kept)) + "".join(kept)).encode()


def _overrides(design: Design, parsed: Parsed) -> dict[Node, tuple[str, Node]]:
    """For the first token of each default that is overridden: the new value, and the default's last token."""
    declarators = parameter_declarators(parsed, design.top) if design.parameters else {}
    found = {}
    for name, value in design.parameters:
        if name not in declarators:
            continue
        if default := default_of(declarators[name]):
            found[default.getFirstToken().location] = (value, default.getLastToken().location)
        else:
            last = declarators[name].getLastToken()
            found[last.location] = (f"{last.rawText} = {value}", last.location)
    return found


@functools.lru_cache(maxsize=32)
def macros(design: Design) -> str:
    """The `define lines that the design leaves in force, for a testbench that is compiled after it."""
    if not any(b"`define" in data for data in design.files.values()):
        return ""
    defined, parsed = {}, parse(design)  # the tokens live only as long as this does
    for token in tokens(parsed.root):
        for directive in (trivia.syntax() for trivia in token.trivia if trivia.kind == TriviaKind.Directive):
            if directive and directive.kind == SyntaxKind.DefineDirective:
                text = str(directive)
                defined[directive.name.valueText] = text[text.rindex("`define") :].rstrip() + "\n"
            elif directive and directive.kind == SyntaxKind.UndefDirective:
                defined.pop(directive.name.valueText, None)
    return "".join(defined.values())
