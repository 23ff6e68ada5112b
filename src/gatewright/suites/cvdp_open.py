"""CVDP's stimulus, checker and assertion tasks on open tools. The suite uses Xcelium, so this is unofficial."""

import re

from msgspec import structs

from .. import hdl
from ..hdl import Design
from ..pack import Acceptance, Artifacts, Evaluator, Pack, Policy, assemble
from ..tools import Files, InputError
from .cvdp_record import Record
from .cvdp_stimulus import recorded
from .task import HARNESS, Task, harness

_UNOFFICIAL = "Scored on open tools, in place of Xcelium. The verdict is unofficial."
# As in the suite, only an exit status fails a testbench, and nothing that it prints.
_BY_STATUS = {"fail": "(?!)"}
_Parts = tuple[dict[str, object], Files]


def open_task(record: Record) -> Task:
    """Raises InputError, with the cause, for a task that open tools cannot run."""
    own = {"cid012": _stimulus, "cid013": _checker, "cid014": _assertions}[record.category](record)
    given = {path: text.encode() for path, text in record.context.items()}
    settings, files = own[0], {**given, **own[1]}
    targets = [path for path in record.targets if hdl.is_verilog(path)]
    read = [path for path in given if not hdl.is_verilog(path)]
    settings = {"edit": targets, "read": read or None, "hidden": []} | settings
    return Task(
        id=record.id,
        group=record.category,
        files=files | {HARNESS: harness(settings, record.prompt, [_UNOFFICIAL])},
        targets=tuple(targets),
        reference={path: text.encode() for path, text in record.solution.items() if path in targets},
        unofficial=True,
    )


def _stimulus(record: Record) -> _Parts:
    design = _expanded(_design(record, _verilog(record.harness, "src/")))
    check = {"coverage": _bench(record), "overall": _target(record), **_BY_STATUS}
    return {"top": design.top, "sources": list(design.files), "checks": [check]}, design.files


def _checker(record: Record) -> _Parts:
    """The bugs stand in the design behind macros. They become private variants, so that no agent can read them."""
    written = _design(record, _verilog(record.harness, "src/"))
    design, variants = _expanded(written), {}
    for number in range(int(record.env.get("NUM_BUGS") or 0)):
        try:
            buggy = _expanded(structs.replace(written, defines=(*written.defines, (f"BUG_{number}", "1"))))
        except InputError:
            continue  # the suite counts a bug that does not compile as caught
        if changed := [data for path, data in buggy.files.items() if data != design.files[path]]:
            variants[f"private/bug_{number}.sv"] = b"\n".join(changed)
    if not variants:
        raise InputError("No BUG_n macro changes the design, so there is nothing to catch.")
    check = {"mutation": _bench(record), "variants": list(variants), **_BY_STATUS}
    paths = {"sources": list(design.files), "private": list(variants)}
    return {"top": design.top, **paths, "checks": [check]}, design.files | variants


def _assertions(record: Record) -> _Parts:
    """Assertions must hold and be triggered. If they go into the design, it must stay equivalent."""
    design = _design(record, _verilog(record.context, "rtl/"))
    _expanded(design)
    private: dict[str, bytes] = {}
    bench = _bench(record)
    if not bench or not any(re.search(r"\bxrun\b.*/code/verif/", text) for text in record.harness.values()):
        private = {f"private/{name}": data for name, data in recorded(record, design).items()}
        bench = list(private)
    checks: list[dict[str, object]] = [{"coverage": bench, "assertions": _target(record), **_BY_STATUS}]
    if design.files.keys() & record.targets:
        original = {f"private/{path}": data for path, data in design.files.items()}
        checks.append({"equivalent": list(original)})
        private |= original
    sources = [path for path in design.files if path not in record.targets]
    return {"top": design.top, "sources": sources or None, "private": list(private) or None, "checks": checks}, private


def _verilog(files: dict[str, str], folder: str) -> dict[str, bytes]:
    return {path: text.encode() for path, text in files.items() if path.startswith(folder) and hdl.is_verilog(path)}


def _bench(record: Record) -> list[str]:
    return [
        path
        for path in dict.fromkeys([*record.context, *record.targets])
        if path.startswith("verif/") and hdl.is_verilog(path)
    ]


def _target(record: Record) -> float:
    return float(record.env.get("TARGET") or 100)


def _design(record: Record, files: dict[str, bytes]) -> Design:
    """Under the macros of the suite's command line. Its top is the root that the task names most often."""
    if not files:
        raise InputError("The task gives no design.")
    commands = " ".join(re.findall(r"(?m)^[^#\n]*\bxrun .*", "\n".join(record.harness.values())))
    defines = tuple(dict(re.findall(r"(?:-define |\+define\+)(\w+)=(\d+)", commands)).items())
    design = assemble(Pack(HARNESS, Policy(), Evaluator("", defines=defines), Acceptance(""), Artifacts()), files)
    if (named := record.env.get("TOPLEVEL")) in hdl.names(design).modules:
        return structs.replace(design, top=named)
    text = "\n".join([record.prompt, *record.context.values()])
    top = max(hdl.roots(design), key=lambda name: len(re.findall(rf"\b{re.escape(name)}\b", text)), default="")
    return structs.replace(design, top=top)


def _expanded(design: Design) -> Design:
    """With no macro left, and no comment that could name a bug."""
    sealed = hdl.seal(design, trusted=frozenset(design.files))
    if faults := sealed.reasons if isinstance(sealed, hdl.Refusal) else hdl.errors(design):
        raise InputError(f"The design is not legal SystemVerilog, or is refused. {faults[0]}")
    expanded = hdl.expand(design)
    return expanded.with_files({path: re.sub(rb"\s*\n", b"\n", data) for path, data in expanded.files.items()})
