"""Recognises a verification task: the editable files are the testbench, and the design is fixed."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from ..hdl import is_verilog
from ..pack import AnyCheck, Role, Simulate
from ..project import Finder, is_glob, stem
from ..tools import InputError
from .roles import infer_top


class FixedDesign(Struct, frozen=True):
    top: str
    design: list[str]
    written: list[str]
    """The testbench's files, which the agent writes."""


def fixed_design(
    top: str,
    finder: Finder,
    checks: Sequence[AnyCheck],
    sources: Sequence[str],
    edit: Sequence[str],
    secret: Collection[str],
) -> FixedDesign | None:
    """The design's files, if a check grades testbenches and no editable file is part of the design."""
    written = [path for path in edit if not is_glob(path)]
    if not written or not any(check.verifies_testbench for check in checks):
        return None
    project = finder.project
    present = [path for path in written if is_verilog(path) and project.exists(path)]
    listed = [path for check in checks if check.role is not Role.REFERENCE for path in check.files]
    others = [
        path
        for path in (*sources, *listed)
        if path not in written and is_verilog(path) and not finder.is_testbench(path)
    ]
    # With no top named, an editable file is taken for a testbench only if it has no outputs of its own to check.
    is_plain = all(
        finder.is_testbench(path) or (path in listed and b"output" not in project.read(path)) for path in present
    )
    if not top and is_plain and all(path in present or path in listed or not listed for path in written):
        try:
            top = infer_top(finder, [*checks, Simulate(files=tuple(present))], others, (), secret)
        except InputError:
            return None
    near = next((path for path in others if top in finder.defined([path])), None)
    home = near or (finder.definition(top, project.folder, {*secret, *written}) if top else None)
    if home is None or top in finder.defined(present):
        return None
    design = [home, *finder.needed([home], secret)]
    used = finder.used(design)
    return None if any(path in design or stem(path) in used for path in written) else FixedDesign(top, design, written)
