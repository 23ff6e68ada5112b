"""Tells the design from the testbench, among the files that one test compiles."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from ..hdl import is_verilog, roots
from ..hdl.scanning import code
from .finder import Finder, is_model, stem
from .paths import is_external

_VENDORED = re.compile(
    r"(?i)(^|/)(vendor|third[_-]?party|extern(al)?|deps|fusesoc_libraries|\.bender|\.?venv|node_modules)/"
)
_TEST_FOLDER = re.compile(r"(?i)(^|/)(tbs?|tests?|testbench(es)?|bench|sim|dv|verif\w*|formal|uvm|tb_\w+)/")
_DESIGN_FOLDER = re.compile(r"(?i)(^|/)(rtl|hdl)/")
_TEST_NAME = re.compile(r"(?i)(^|_)(tb|test|testbench|bench|harness)(_|$)")
_CLASS = re.compile(rb"\bend(class|program)\b")


def is_vendored(path: str) -> bool:
    """Whether a file is another project's."""
    return is_external(path) or bool(_VENDORED.search(path))


class Split(Struct, frozen=True):
    bench_top: str
    """The module at the top of the simulation."""
    top: str
    """The design under test. Empty if the files hold none."""
    design: tuple[str, ...]
    bench: tuple[str, ...]


def split(finder: Finder, files: Sequence[str], tops: Sequence[str] = ()) -> Split:
    """Names and folders say which files are the design's, and all that those need is the design's too."""
    verilog = [path for path in files if is_verilog(path)]
    common = posixpath.commonpath([posixpath.dirname(path) for path in verilog]) if verilog else ""
    candidates = [path for path in verilog if not _only_tests(finder, path)]
    own = [path for path in candidates if not is_vendored(path.removeprefix(f"{common}/"))] or candidates
    plain = [path for path in own if not _looks_like_test(path.removeprefix(f"{common}/"))]
    plain = plain if any(map(finder.modules, plain)) else own
    needed = {*plain, *finder.needed(plain, among=verilog)} if plain else set()
    design, bench = [path for path in files if path in needed], [path for path in files if path not in needed]
    homes = {name: path for path in verilog for name in finder.modules(path)}
    unused = sorted(roots(finder.design(verilog)), key=lambda name: homes.get(name) not in bench)
    bench_top = next((name for name in (*tops, *unused) if name in homes), "")
    return Split(bench_top, _design_top(finder, homes, bench_top, design), tuple(design), tuple(bench))


def _only_tests(finder: Finder, path: str) -> bool:
    return finder.has_portless_module(path) or bool(_CLASS.search(code(finder.project.read(path))))


def _looks_like_test(path: str) -> bool:
    is_named_so = _TEST_NAME.search(stem(path)) or is_model(stem(path))
    return bool(_TEST_FOLDER.search(path) or (is_named_so and not _DESIGN_FOLDER.search(path)))


def _design_top(finder: Finder, homes: dict[str, str], bench_top: str, design: Collection[str]) -> str:
    """Of the design's modules that the testbench instantiates, the one it is named after, or else the largest."""

    def below(start: Iterable[str], stop: Collection[str] = ()) -> list[str]:
        reached = list(start)
        for name in reached:
            if homes[name] not in stop:
                children = sorted(finder.instantiated([homes[name]]))
                reached += [child for child in children if child in homes and child not in reached]
        return reached

    driven = [name for name in below(filter(None, [bench_top]), design) if homes[name] in design]
    return min(driven, key=lambda name: (-len(name) if name in bench_top else 0, -len(below([name]))), default="")
