"""The twins of an edit: the same change, wherever else the same expression is written."""

import functools
from collections import defaultdict
from collections.abc import Collection, Mapping

from msgspec import structs

from ..design import Design, Source
from ..parsing import parse
from .edit import Edit, compatible
from .read import modules
from .tree import Expr

_Copies = Mapping[str, list[tuple[str, Expr]]]


@functools.lru_cache(maxsize=4)
def _expressions(design: Design) -> _Copies:
    """By its text, each expression that a statement reads, with its file."""
    found = defaultdict(list)
    for module in modules(design):
        roots = [test for process in module.processes for node in process.body.walk() for test in node.tests]
        roots += [assignment.value for assignment in module.assignments]
        roots += [link.expr for link in module.links if link.is_input]
        for expr in (node for root in roots for node in root.walk()):
            found[expr.text].append((module.path, expr))
    return found


def twins(design: Design, edit: Edit, paths: Collection[str]) -> list[tuple[Edit, ...]]:
    """The edit with its twins: once for each expression around it that is written elsewhere too, the largest first."""
    start, end = edit.changes[0][0], edit.changes[-1][1]
    around = [
        (expr, copies)
        for copies in _expressions(design).values()
        for path, expr in copies
        if len(copies) > 1 and path == edit.path and expr.start <= start and end <= expr.end and expr.signals()
    ]
    groups = []
    for own, copies in sorted(around, key=lambda pair: -len(pair[0].text)):
        group = tuple(_moved(design, edit, path, expr.start - own.start) for path, expr in copies if path in paths)
        if len(group) > 1 and compatible(group):
            groups.append(group)
    return list(dict.fromkeys(groups))


def _moved(design: Design, edit: Edit, path: str, distance: int) -> Edit:
    changes = tuple((start + distance, end + distance, new) for start, end, new in edit.changes)
    line = parse(design).line(Source(path, design.files[path]), changes[0][0])
    return structs.replace(edit, path=path, line=line, changes=changes, site=None, inner=None)
