"""Reads the design that a command names, with no harness."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec import structs

from .. import hdl
from ..hdl import Design
from ..hdl.cell_libraries import without_unused_cells
from ..project import Collector, Finder, Project, arrange
from ..project.neighbourhood import neighbourhood
from ..synthesis.cell_models import with_cell_models
from ..tools import InputError, project_root, read_bytes


def read_design(
    path: Path,
    shared: Sequence[Path] = (),
    defines: Mapping[str, str] | None = None,
    includes: Sequence[Path] = (),
    *,
    apart: Collection[Path] = (),
    known: Collection[str] = (),
) -> Design:
    """A file, a `.f` list or a folder, after the `shared` files, with whatever else they need from the repository.

    Nothing is taken from the files or folders `apart`, and the modules that are `known` are not looked for.
    A shared Liberty file gives models of its cells.
    """
    liberty = {str(name): read_bytes(name) for name in shared if name.suffix.lower() == ".lib"}
    shared = [name for name in shared if str(name) not in liberty]
    here, beside = Path.cwd().resolve(), path.resolve().parent
    # A copy kept outside any repository is taken to belong to the current one.
    ours = project_root(here)
    home = here if beside.is_relative_to(here) or (ours and project_root(beside) in (ours, None)) else beside
    project = Project(path, home)
    collector = Collector(project)

    def expand(name: Path) -> list[str]:
        if not name.is_dir():
            read_bytes(name)  # for its message
        found = collector.expand(str(name.absolute()), required=False)
        return [file for file in found if hdl.is_verilog(file)] if name.is_dir() else found

    own = expand(path)
    if not own:
        raise InputError(f"{path}: there is no .v or .sv file in it.")
    paths = list(dict.fromkeys([*(file for name in shared for file in expand(name)), *own]))
    folders = [*(project.inside(include.resolve()) for include in includes), *collector.includes]
    macros = tuple({**collector.defines, **(defines or {})}.items())
    excluded = {file for name in apart for file in project.expand(str(name.absolute()), required=False)}
    around = neighbourhood(project, [*own, *collector.manifests], excluded) if apart else []
    finder = Finder(project, folders, macros).under((), {}, around)
    paths += finder.needed_with_data([*own, *(file for file in paths if file not in own)], excluded, known)
    root = Path(os.path.commonpath([project.on_disk(file).parent for file in paths]))
    root = home if root.is_relative_to(home) else root

    def name(file: str) -> str:
        """As the user would write it. A source that they named is one, whatever its ending."""
        suffix = ".sv" if file in own and not hdl.is_verilog(file) else ""
        return os.path.relpath(project.on_disk(file), root) + suffix

    design = arrange({name(file): project.read(file) for file in paths}, name(project.folder or "."))
    inside = tuple(found for folder in folders if not (found := name(folder)).startswith(".."))
    design = structs.replace(
        design, includes=(*inside, *design.includes), defines=macros, parameters=tuple(collector.parameters.items())
    )
    return with_cell_models(without_unused_cells(design, [*map(name, own)]), liberty)


def with_top(design: Design, path: Path, wanted: str = "") -> Design:
    """With `wanted` as its top if it has that module, and otherwise its one root."""
    if faults := hdl.syntax_errors(design):
        raise InputError(str(hdl.Refusal(faults)))
    roots = hdl.roots(design)
    if wanted in hdl.names(design).modules:
        return structs.replace(design, top=wanted)
    if len(roots) != 1:
        cause = (
            f"there are several root modules: {', '.join(roots)}. Choose one with --top"
            if roots
            else "there is no module"
        )
        raise InputError(f"{path}: {cause}.")
    return structs.replace(design, top=roots[0])


def sealed(design: Design) -> Design:
    """Raises InputError if it is refused or does not compile."""
    safe = hdl.seal(design)
    if isinstance(safe, hdl.Refusal):
        raise InputError(str(safe))
    if faults := hdl.errors(safe):
        raise InputError(str(hdl.Refusal(hdl.errors(design) or faults)))  # only the unsealed design has its headers
    return safe
