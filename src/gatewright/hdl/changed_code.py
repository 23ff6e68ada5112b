"""Which tokens of a file changed, module by module. It reads raw text, so that no `ifdef branch is missed."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

_TOKEN = re.compile(rb'(?s)//[^\r\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|`?[\w$]+|[!-~]')
_PRAGMA = re.compile(
    rb"\b(synopsys|synthesis|pragma|cadence)\s+(translate_o(n|ff)|full_case|parallel_case)"
    rb"|^/[/*]\s*synthesis\s+(attribute\s+\w+\s+of\b|syn_\w+|\w+\s*(=|\*/|$))"
)
_LONGEST_HUNK = 3000
OUTSIDE = ""
"""In place of a module's name, for what stands outside the modules."""


class Token(Struct, frozen=True):
    text: bytes
    offset: int


def by_module(data: bytes) -> dict[str, list[Token]]:
    """A file's tokens, without its comments. Those that instruct a synthesiser stay."""
    tokens = [
        Token(match[0], match.start())
        for match in _TOKEN.finditer(data)
        if not match[0].startswith((b"//", b"/*")) or _PRAGMA.search(match[0])
    ]
    found: dict[str, list[Token]] = defaultdict(list, {OUTSIDE: []})
    module = OUTSIDE
    for index, token in enumerate(tokens):
        if token.text in (b"module", b"macromodule") and module == OUTSIDE:
            names = (later.text for later in tokens[index + 1 : index + 3])
            name = next((name for name in names if name not in (b"automatic", b"static")), b"")
            module = name.decode() if re.fullmatch(rb"\w[\w$]*", name) else OUTSIDE
        found[module].append(token)
        ends = token.text == b"endmodule" and not any(later.text == b":" for later in tokens[index + 1 : index + 2])
        if ends or (index > 1 and tokens[index - 2].text == b"endmodule" and tokens[index - 1].text == b":"):
            module = OUTSIDE
    return dict(found)


class TokenChanges(Struct, frozen=True):
    removed: Sequence[Token] = ()
    added: Sequence[Token] = ()
    trimmed: Sequence[Token] = ()
    """Where a statement only lost something, the token that is left beside the gap."""


def changed_tokens(before: Sequence[Token], after: Sequence[Token]) -> TokenChanges:
    old, new = _statements(before), _statements(after)
    removed, added, trimmed = [], [], []
    for old_range, new_range in _hunks([_texts(part) for part in old], [_texts(part) for part in new]):
        ours = [token for part in old[old_range] for token in part]
        theirs = [token for part in new[new_range] for token in part]
        is_short = len(ours) + len(theirs) < _LONGEST_HUNK
        for gone, come in _hunks(_texts(ours), _texts(theirs)) if is_short else [(slice(None), slice(None))]:
            removed += ours[gone]
            added += theirs[come]
            trimmed += [] if theirs[come] else theirs[come.start or 0 :][:1] or theirs[-1:]
    return TokenChanges(removed, added, trimmed)


def line_numbers(data: bytes, tokens: Iterable[Token]) -> list[int]:
    numbers, line, position = {}, 1, 0
    for offset in sorted(token.offset for token in tokens):
        line += len(re.findall(rb"\r\n?|\n", data[position:offset]))
        numbers[line], position = True, offset
    return list(numbers)


def _texts(tokens: Sequence[Token]) -> tuple[bytes, ...]:
    return tuple(token.text for token in tokens)


def _statements(tokens: Sequence[Token]) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        parts[-1].append(token)
        if token.text in (b";", b"begin", b"end", b"`else", b"`endif"):
            parts.append([])
    return parts


def _hunks(old: Sequence[object], new: Sequence[object]) -> list[tuple[slice, slice]]:
    edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if old != new else []
    return [(slice(*edit[1:3]), slice(*edit[3:5])) for edit in edits if edit[0] != "equal"]
