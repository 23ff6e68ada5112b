"""Infers a design's top module, where the user does not name it."""

import re
from collections.abc import Collection, Sequence

from ..hdl import is_header, roots
from .finder import Finder, is_model, stem

_ASIDE = re.compile(r"(?i)(^|/)(vendor|third_party|examples?|scripts|dv|tb|tests?|bench|sim|formal|syn|golden)/")


def find_top(
    finder: Finder,
    sources: Sequence[str],
    edit: Sequence[str],
    tests: Sequence[str],
    references: Sequence[str],
    secret: Collection[str],
) -> str:
    """The module that the testbench drives, else the design's root, else the reference's, else the file's name.

    `edit` are the files that may change, or are yet to be written. No module is taken from the `secret` ones.
    """
    project = finder.project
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
    benches = [path for path in tests if path not in references and path not in sources and project.exists(path)]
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
        chosen = [name for name in names if name in stems] or [name for name in names if not is_model(name)] or names
        if len(chosen) > 1:
            raise project.error(
                "edit", f"the top module could be {' or '.join(sorted(chosen)[:6])}. Name it with `top:`."
            )
        return chosen[0]
    candidates = [] if edit else likely_tops(finder, secret)
    used = finder.instantiated(path for path in finder.verilog if not finder.is_testbench(path)) if candidates else ()
    alone = [name for name in candidates if name not in used]
    return "".join(roots(finder.design(references))[:1] or (alone if len(alone) == 1 else ()))


def likely_tops(finder: Finder, excluded: Collection[str]) -> list[str]:
    """The repository's modules: first those where designs are kept, that a testbench drives, and with most below."""
    paths = [path for path in finder.verilog if path not in excluded and not finder.is_testbench(path)]
    homes = {name: path for path in sorted(paths, key=_place, reverse=True) for name in finder.modules(path)}
    below = {name: finder.instantiated([path]) for name, path in homes.items()}
    driven = {name for used in finder.testbenches(excluded).values() for name in used}

    def rank(name: str) -> tuple[object, ...]:
        reached = [name]
        for parent in reached:
            reached += [child for child in below[parent] if child in below and child not in reached]
        return (
            is_model(name),
            _place(homes[name]),
            name not in driven,
            stem(homes[name]) != name,
            -len(reached),
            name,
        )

    return sorted(homes, key=rank)


def _place(path: str) -> tuple[bool, bool]:
    return bool(_ASIDE.search(path)), not re.fullmatch(r"((rtl|src|hdl|design)/.*|[^/]*)", path)
