"""The tests of one cocotb simulation in their order, and how much of the Python source each of them can depend on."""

import ast
import functools
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from ..tools import Files, digest

Function = tuple[str, int, str]
"""A file, a first line and a name."""


class TestStart(Struct, frozen=True):
    """One test, with any that were skipped just before it."""

    row: int
    """How many lines the log of the ports had when it started."""
    names: tuple[str, ...]
    function: Function | None
    """Its coroutine, if that is in the project."""

    @property
    def switch(self) -> int:
        """A line of the log that is sure to be begun after a fork at its start."""
        return self.row + 1


def test_starts(report: str, port_log: str, files: Files) -> list[TestStart]:
    """From what `cocotb/inside/gatewright_mutants.py` reported of the original's run."""
    found, offset, row = [], 0, 0
    for size, rest in re.findall(r"(?m)^starts (\d+)\n((?:(?:calls|ends) .*\n)*)", report):
        offset, row = int(size), row + port_log.count("\n", offset, int(size))
        function = None
        if call := re.match(r"(?:ends .*\n)*calls (\d+) (\S+) (.*)", rest):
            paths = [path for path in files if posixpath.basename(path) == posixpath.basename(call[3])]
            paths = sorted((path for path in paths if call[3].endswith(f"/{path}")), key=len)
            function = (paths[-1], int(call[1]), call[2]) if paths else None
        if names := tuple(re.findall(r"(?m)^ends (.*)", rest)):
            found.append(TestStart(row, names, function))
    return found


def source_keys(starts: Sequence[TestStart], files: Files) -> list[str]:
    """A hash of the files that hold the tests: for all the tests, and then for the first one, the first two, and so on.

    It leaves out comments and layout, and the functions that only later tests run.
    """
    paths, keys, names = sorted({start.function[0] for start in starts if start.function}), [], ""
    statements = [statement for path in paths for statement in _statements(path, files)]

    @functools.cache
    def without(unused: frozenset[Function | None]) -> str:
        return digest([text for function, text in statements if function is None or function not in unused])

    for count, start in enumerate(starts, 1):
        names = digest(names, start.names)
        later, earlier = ({own.function for own in part} for part in (starts[count:], starts[:count]))
        keys.append(digest(names, without(frozenset(later - earlier if None not in earlier else ()))))
    return [digest("all", names, without(frozenset())), *keys]


def _statements(path: str, files: Files) -> Iterator[tuple[Function | None, str]]:
    """The text of each at the top of a file, with the coroutine that it defines if no other code names that."""
    yield None, path
    try:
        statements = ast.parse(files[path]).body
    except (SyntaxError, ValueError):  # the flow has a newer Python
        yield None, digest(files[path])
        return
    texts = [ast.unparse(statement) for statement in statements]
    users = [text for statement, text in zip(statements, texts, strict=True) if not _generates_tests(statement)]
    imports = re.compile(rb"\bimport\b.*\b%b\b|\b%b\s+import\b" % ((re.escape(Path(path).stem).encode(),) * 2))
    users += (
        data.decode(errors="replace") for name, data in files.items() if name.endswith(".py") and imports.search(data)
    )
    uses = Counter(word for text in users for word in set(re.findall(r"\w+", text)))
    for statement, text in zip(statements, texts, strict=True):
        if isinstance(statement, ast.AsyncFunctionDef) and uses[statement.name] == 1:
            yield (
                (path, min([statement.lineno, *(own.lineno for own in statement.decorator_list)]), statement.name),
                text,
            )
        else:
            yield None, text


def _generates_tests(statement: ast.stmt) -> bool:
    """Whether it hands functions to a `TestFactory`, and defines nothing that could call them."""
    definitions = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda
    return "TestFactory(" in ast.unparse(statement) and not any(
        isinstance(node, definitions) for node in ast.walk(statement)
    )
