"""RTLLM 2.0: a folder for each task, with design_description.txt, testbench.v, verified_*.v and any data files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import structs

from .. import hdl
from ..tools import InputError, read_bytes, read_text
from .errata import Published, with_errata
from .reading import Entry
from .task import Task, renamed
from .testbench_task import simulated_task

_PROMPT, _TESTBENCH = "design_description.txt", "testbench.v"
_OPTIONS = {"pass": "Your Design Passed", "timeout": 8}


def rtllm(path: Path) -> Iterator[Entry]:
    for folder in sorted({file.parent for name in (_PROMPT, _TESTBENCH) for file in path.resolve().rglob(name)}):
        yield folder.name, partial(_task, folder)


def _task(folder: Path) -> Task:
    verified = min(folder.glob("verified_*.v"), default=None)
    if verified is None:
        raise InputError(f"{folder}: there is no reference design, verified_*.v.")
    published = Published(read_text(folder / _PROMPT), read_text(folder / _TESTBENCH), read_text(verified))
    published = with_errata("rtllm", folder.name, published)
    # The folder, the specification and the reference each name the module their own way. The testbench decides.
    bench = hdl.names(hdl.Design.of(published.testbench))
    tested, roots = bench.instantiated - set(bench.modules), hdl.roots(hdl.Design.of(published.reference))
    if len(tested) != 1 or not roots:
        raise InputError(f"{folder}: the testbench must instantiate one module, and the reference must define one.")
    (top,) = tested
    root = top if top in roots else next((name for name in roots if name.startswith("verified_")), roots[0])
    data = {
        f"private/{path.name}": read_bytes(path)
        for path in sorted(folder.iterdir())
        if path.is_file() and not hdl.is_verilog(path) and f'{path.name}"' in published.testbench
    }
    published = structs.replace(published, reference=renamed(published.reference, root, top))
    return simulated_task(folder.name, "", published, top, _OPTIONS, beside=data)
