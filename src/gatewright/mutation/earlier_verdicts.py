"""What is known of a mutant from before an edit of the design or the tests.

A verdict stands while the design's code and the tests that gave it are the same. If only the design has changed, the
verdict's evidence goes back to the test, which may be able to show that it still holds.
"""

import re
from collections.abc import Sequence

from msgspec import structs

from ..hdl import Design
from ..hdl.edits import Edit
from ..hdl.scanning import COMMENT_OR_STRING, code
from ..testing import Finding, Verdict, cache
from ..testing.test import TESTS_RUN
from ..tools import digest

_PRAGMA = re.compile(rb"(?://|/\*)\s*(?:verilator|synopsys|synthesis|pragma|cadence|ambit|vcs|\$s)", re.IGNORECASE)
_DESIGN, _TESTS = "design", "tests"


class EarlierVerdicts:
    def __init__(self, name: str, design: Design, test_keys: Sequence[str]) -> None:
        """`name` outlasts every edit. `test_keys` are those of `Test.keys`."""
        self._name, self._files, self._test_keys = name, design.files, test_keys
        self._code: dict[str, list[bytes]] = {}
        written = getattr(design, "origin", None)
        self._design = digest(_without_layout(design), written and _without_layout(written.written))

    def find(self, edit: Edit) -> tuple[Finding, bool] | None:
        """The latest verdict under tests that have not changed, and whether the design has not either."""
        finding = cache.load(self._key(edit))
        if finding is None or finding.artifacts.get(_TESTS) not in self._test_keys:
            return None
        return finding, finding.artifacts[_DESIGN] == self._design

    def keep(self, edit: Edit, finding: Finding) -> None:
        count = int(finding.metrics.get(TESTS_RUN, 0)) if finding.verdict == Verdict.FAIL else 0
        basis = {_DESIGN: self._design, _TESTS: self._test_keys[count if count < len(self._test_keys) else 0]}
        cache.save(self._key(edit), structs.replace(finding, artifacts=finding.artifacts | basis))

    def _key(self, edit: Edit) -> str:
        """By the lines that it changes, and by how often the first of them has come before in its file."""
        data, first = self._files[edit.path], edit.changes[0][0]
        if edit.path not in self._code:
            self._code[edit.path] = _lines(data)
        start, end = data.rfind(b"\n", 0, first) + 1, (data + b"\n").index(b"\n", edit.changes[-1][1])
        lines, number = self._code[edit.path], data.count(b"\n", 0, first)
        change = [code(text).strip() for text in (data[start:end], edit.within(data, start, end))]
        return digest(
            "earlier verdict", self._name, edit.path, change, lines[number], lines[:number].count(lines[number])
        )


def _lines(data: bytes) -> list[bytes]:
    """Line for line, without indentation, and without the comments that do not speak to a tool."""

    def blanked(match: re.Match[bytes]) -> bytes:
        return (
            match[0] if match[0].startswith(b'"') or _PRAGMA.match(match[0]) else b" " + b"\n" * match[0].count(b"\n")
        )

    return [line.strip() for line in COMMENT_OR_STRING.sub(blanked, data).split(b"\n")]


def _without_layout(design: Design) -> Design:
    plain = Design(**{name: getattr(design, name) for name in Design.__struct_fields__})
    files = {path: b"\n".join(filter(None, _lines(data))) for path, data in design.files.items()}
    return structs.replace(plain.with_files(files), grants=type(design.grants)(design.grants.names))
