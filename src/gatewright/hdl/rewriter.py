"""Changing expanded source, line for line."""

from collections import defaultdict

from .design import Design
from .parsing import Node, parse, splice


class Changes:
    def __init__(self, design: Design) -> None:
        self.parsed = parse(design)
        self._design = design
        self._found: dict[str, list[tuple[int, int, bytes]]] = defaultdict(list)

    def span(self, node: Node) -> tuple[str, int, int]:
        span = self.parsed.span(node)
        assert span, "expanded source has no macros"
        return span[0].path, span[1], span[2]

    def text(self, node: Node) -> str:
        """On one line, and ending in a space, as an escaped name must."""
        if node is None:
            return ""
        path, start, end = self.span(node)
        return self._design.files[path][start:end].decode().replace("\r", " ").replace("\n", " ") + " "

    def replace(self, node: Node, new: str) -> None:
        self.put(*self.span(node), new)

    def surround(self, node: Node, before: str, after: str) -> None:
        path, start, end = self.span(node)
        self.put(path, start, start, before)
        self.put(path, end, end, after)

    def put(self, path: str, start: int, end: int, new: str) -> None:
        lines = b"\n" * self._design.files[path].count(b"\n", start, end)
        self._found[path].append((start, end, new.encode() + lines))

    def applied(self) -> Design:
        files = self._design.files
        return self._design.with_files({path: splice(files[path], each) for path, each in self._found.items()})
