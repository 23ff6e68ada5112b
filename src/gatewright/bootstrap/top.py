"""Working out the top module."""

import posixpath
import re
from collections.abc import Collection, Sequence

from ..hdl import is_header, roots
from ..pack import AnyCheck, Equivalent
from .discover import Finder
from .project import Project

_MODEL = re.compile(r"(?i)(^|_)(ref|reference|gold|golden|model|bfm|stimulus|monitor|checker)($|_)|^RefModule$")


def stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def find_top(
    project: Project,
    finder: Finder,
    checks: Sequence[AnyCheck],
    sources: Sequence[str],
    edit: Sequence[str],
    secret: Collection[str],
) -> str:
    """The module that the testbench drives, else the design's root, else the reference's, else the file's name."""
    present = [path for path in sources if project.exists(path)]
    defined, own = finder.defined(present), list(roots(finder.design(present)))
    unwritten = any(
        path in edit
        and not is_header(path)
        and not finder.defined(set(present) & {path})
        and not (project.exists(path) and b"`define" in project.read(path))
        for path in sources
    )
    stems = [stem(path) for path in sources if path in edit and not is_header(path)]
    references = [path for check in checks if isinstance(check, Equivalent) for path in check.files]
    benches = [path for check in checks for path in check.paths if path not in references and project.exists(path)]
    benches = [path for path in benches if path not in sources]
    if benches or own:
        driven = set(finder.instantiated(benches)) - finder.defined([*benches, *secret])
    else:
        driven = {name for used in finder.testbenches(secret).values() for name in used}
    options = [
        [name for name in driven if name not in defined and (unwritten or not own)],
        [name for name in driven if name in own],
        [name for name in driven if name in defined],
        stems if unwritten else own,
    ]
    for names in filter(None, options):
        chosen = (
            [name for name in names if name in stems] or [name for name in names if not _MODEL.search(name)] or names
        )
        if len(chosen) > 1:
            raise project.harness.error(
                "edit", f"the top module could be {' or '.join(sorted(chosen)[:6])}. Name it with `top:`."
            )
        return chosen[0]
    candidates = largest_roots(finder, secret) if not edit else []
    return "".join(roots(finder.design(references))[:1] or (candidates if len(candidates) == 1 else ()))


def largest_roots(finder: Finder, excluded: Collection[str]) -> list[str]:
    """The repository's modules that only testbenches instantiate, those with most below them first."""
    paths = [path for path in finder.verilog if path not in excluded and not finder.is_testbench(path)]
    below = {name: set(finder.instantiated([path])) for path in paths for name in finder.modules(path)}
    used = set().union(*below.values())

    def size(name: str) -> int:
        reached = [name]
        for each in reached:
            reached += [child for child in below.get(each, ()) if child in below and child not in reached]
        return len(reached)

    return sorted(
        (name for name in below if name not in used), key=lambda name: (bool(_MODEL.search(name)), -size(name), name)
    )
