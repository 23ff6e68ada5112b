"""The files that belong to one of two copies of a design, so that neither is built from the other's by accident."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..hdl import is_verilog
from .paths import Project


def neighbourhood(project: Project, own: Iterable[str], others: Iterable[str]) -> list[str]:
    """The Verilog around one copy's files, whether or not git ignores it or the project holds it.

    That is all of the copy's tree: where `old/rtl/top.v` faces `rtl/top.v`, all of `old`. Of a folder that holds the
    other copy too, or unrelated work, it is only what stands directly in it, and nothing if the other copy does too.
    """
    theirs = {project.on_disk(path).parent for path in others}
    common = {Path(tempfile.gettempdir()).resolve(), Path.home().resolve(), project.root, *project.root.parents}

    def is_common(folder: Path) -> bool:
        return folder in common or any(other.is_relative_to(folder) for other in theirs)

    found: list[str] = []
    for folder in sorted({project.on_disk(path).parent for path in own} - theirs):
        tree = folder
        for other in theirs:
            ours = folder
            while ours.name == other.name and not is_common(ours.parent):
                ours, other = ours.parent, other.parent
            tree = min(tree, ours)
        if is_common(tree):
            found += (project.inside(file.resolve()) for file in sorted(folder.iterdir()) if is_verilog(file))
        else:
            found += project.expand(str(tree), required=False)
    return [path for path in dict.fromkeys(found) if is_verilog(path) and project.exists(path)]
