"""A small change to a design's source, as byte splices on the user's own file."""

import enum
import itertools
from collections.abc import Iterable

from msgspec import Struct

from ..design import Design
from ..rewriter import Change, Rewriter, splice


class Kind(enum.StrEnum):
    OPERATOR = "operator"
    NEGATION = "negation"
    LITERAL = "literal"
    IDENTIFIER = "identifier"
    INDEX = "index"
    WIDTH = "width"
    SWAP = "swap"
    TERM = "term"
    GUARD = "guard"
    STATEMENT = "statement"
    DEFAULT = "default"
    ASSIGNMENT = "assignment"
    EDGE = "edge"
    SENSITIVITY = "sensitivity"
    RESET = "reset"
    REGISTER = "register"
    INITIAL = "initial value"
    LOGIC = "logic"
    SYNTAX = "syntax"
    DECLARATION = "declaration"
    REVERT = "revert"


class Form(enum.StrEnum):
    """What a site is, which says how to choose at run time between its text as it is (old) and as edited (new)."""

    VALUE = "value"
    """The right side of an assignment: `s ? $bits(target)'(new) : $bits(target)'(old)`."""
    CONDITION = "condition"
    """What an `if` tests: `s ? |(new) : |(old)`."""
    STATEMENT = "statement"
    """A statement, or an empty place in a block. It may become none or several: `if (s) begin new end else old`."""


class Site(Struct, frozen=True):
    """The bytes around an edit that can stand behind a selector. Two sites are the same, nested or apart."""

    form: Form
    start: int
    end: int
    module: str
    target: str = ""
    """For a value, the text of the left side."""


class Edit(Struct, frozen=True, cache_hash=True):
    kind: Kind
    path: str
    line: int
    changes: tuple[Change, ...]
    """In order, and never overlapping."""
    cost: float
    """How surprising the mistake, and how unnatural the result, is. About 1 for the likeliest, 10 for the least."""
    site: Site | None = None
    """None in a constant context, and for changes to declarations, edges and kinds of block or assignment."""
    inner: tuple[int, int] | None = None
    """A smaller expression in the site that keeps its width and sign, so that `(s ? (new) : (old))` is exact."""

    def within(self, data: bytes, start: int, end: int) -> bytes:
        """The edited text of a range of the file that holds every change, such as the site."""
        return splice(data[start:end], ((first - start, last - start, new) for first, last, new in self.changes))

    def diff(self, design: Design) -> tuple[str, str]:
        """The lines that change, before and after, each joined into one line."""
        data = design.files[self.path]
        first, last = self.changes[0][0], self.changes[-1][1]
        is_whole_line = (data[first : self.changes[0][1]] or self.changes[0][2]).startswith((b"\r", b"\n"))
        # A whole line is added or removed together with the line end before it, and the line above is as it was.
        start = first if is_whole_line else max(data.rfind(line_end, 0, first) for line_end in (b"\n", b"\r")) + 1
        end = min(
            (found for line_end in (b"\n", b"\r") if (found := data.find(line_end, last)) >= 0), default=len(data)
        )
        before, after = (
            " ".join(text.decode("utf-8-sig", "replace").split())
            for text in (data[start:end], self.within(data, start, end))
        )
        return before, after

    def describe(self, design: Design) -> str:
        before, after = self.diff(design)
        return f"{self.path}:{self.line}: {before or '(nothing)'}  ->  {after or '(nothing)'}"


def compatible(edits: Iterable[Edit]) -> bool:
    """Whether no two of the edits touch the same bytes."""
    ranges = sorted((edit.path, start, end) for edit in edits for start, end, _ in edit.changes)
    return all(a[0] != b[0] or a[2] < b[1] for a, b in itertools.pairwise(ranges))


def apply(design: Design, edits: Iterable[Edit]) -> Design:
    """The design with edits that were listed for it, and are compatible."""
    rewriter = Rewriter(design)
    for edit in edits:
        for change in edit.changes:
            rewriter.put_bytes(edit.path, *change)
    return rewriter.applied()
