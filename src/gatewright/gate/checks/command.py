"""`command`: the user's own flow, such as a make target or a commercial simulator."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import structs

from ... import hdl
from ...pack import Command, assemble, design_of
from ...pack.designs import units
from ...testing.findings import Finding, Verdict, faulty, unbuilt
from ...testing.readers import judge
from ...tools import Access, Limits, Stop, scratch
from ...tools import run as launch
from ...tools.excerpt import excerpt
from ..trial import Trial

_MISSING = re.compile(
    r"(?m)^.*(?:: not found|command not found|No rule to make target|no makefile found|Error 12[67]).*$"
)
_CONDITION = re.compile(rb"`(?:ifdef|ifndef|elsif)\s+(\w+)")


def run(check: Command, trial: Trial) -> Finding:
    files = project(trial, check.files)
    if isinstance(files, Finding):
        return files
    mounts = tuple(Path(os.path.expandvars(each)).expanduser() for each in check.mounts)
    if absent := [each for each in mounts if not each.exists()]:
        return faulty(f"{absent[0]}, which is listed under `mounts`, does not exist.")
    settings = (each.partition("=") for each in check.env)
    env = {name: value if given else os.environ[name] for name, given, value in settings if given or name in os.environ}
    with scratch(files) as root:
        (root / trial.pack.folder).mkdir(parents=True, exist_ok=True)
        outcome = launch(
            ["bash", "-o", "pipefail", "-ec", check.run],
            root / trial.pack.folder,
            access=Access(read=mounts, write=(root,), network=check.network),
            limits=Limits(seconds=check.timeout, memory=64 << 30, file=64 << 30),
            env={"MAKEFLAGS": "s"} | env,  # an echoed recipe could hold the word for a pass or a failure
        )
    hidden = [f"{root}/", *(env[name] for name in check.env if len(env.get(name, "")) > 5)]
    outcome = structs.replace(outcome, stdout=_without(outcome.stdout, hidden), stderr=_without(outcome.stderr, hidden))
    if outcome.stopped == Stop.TIME:
        return Finding(verdict=Verdict.FAIL, feedback=f"It did not end within {check.timeout:g} s.", timed_out=True)
    missing = [
        line for line in _MISSING.findall(outcome.err) if not any(path in line for path in trial.pack.artifacts.edit)
    ]
    if not outcome.ok and missing:
        return faulty(f"The command could not run. It sees only its `files` and `mounts`.\n{excerpt(missing)}")
    finding = judge(outcome, check.pass_, check.fail, check.timeout)
    metrics = dict(finding.metrics)
    for name, pattern in check.measure.items():
        found = [match[min(1, len(match.groups()))] for match in re.finditer(pattern, outcome.out, re.MULTILINE)]
        if found and re.fullmatch(r"[-+]?\d+\.?\d*([eE][-+]?\d+)?", found[-1] or ""):
            metrics[name] = float(found[-1])
        elif finding.verdict == Verdict.PASS:
            return faulty(f"The command passed, but printed no number for `{name}` that matches `{pattern}`.")
    return structs.replace(finding, metrics=metrics)


def project(trial: Trial, listed: Iterable[str]) -> dict[str, bytes] | Finding:
    """The files for a flow that compiles the design itself: the listed ones, or else all, with the design sealed."""
    pack = trial.pack
    withheld = {path for check in pack.evaluator.hidden for path in check.paths if path in pack.artifacts.private}
    paths = [*listed, *pack.evaluator.data] if listed else [path for path in pack.files if path not in withheld]
    own = {path: pack.files[path] for path in paths if path in pack.files and not pack.may_edit(path)}
    if not trial.design.sources and not any(map(hdl.is_verilog, pack.artifacts.edit)):
        return own | dict(trial.candidate)
    outside = {path: data for path, data in own.items() if path not in trial.design.files}
    # Another copy of the design, such as a netlist, is not what it will be compiled with.
    benches = {
        path: data for path, data in outside.items() if hdl.is_verilog(path) and trial.design.top not in units(data)
    }
    bench = assemble(
        pack,
        benches
        | {path: outside[path] for path in pack.artifacts.private if path in outside and not hdl.is_verilog(path)},
    )
    sealed = trial.sealed(bench, comments=True, may_end=False)
    if isinstance(sealed, Finding):
        return sealed
    if driven := hdl.driven_inputs(sealed):
        return unbuilt(trial.describe(driven))
    if (face := hdl.interface(sealed)) and (contested := hdl.contested_ports(bench, face)):
        return unbuilt(f"The testbench drives `{contested[0]}`, so it must be an input.")
    if name := _unsettled_macro(trial, outside):
        return faulty(f"The flow seems to set `{name}`, on which the design depends. List it under `defines`.")
    # A testbench may rely on macros that the design's files define, and those are the pack's own.
    prelude = hdl.macros(design_of(pack, pack.start)).encode()
    code = {each.path: each.data + prelude for each in sealed.sources}
    headers = {each.path: pack.files[each.path] for each in trial.design.headers if each.path in pack.files}
    other = {path: data for path, data in trial.candidate.items() if path not in trial.design.files}
    return (
        {path: hdl.Source(path, data).clean if hdl.is_verilog(path) else data for path, data in (own | headers).items()}
        | other
        | code
    )


def _unsettled_macro(trial: Trial, outside: dict[str, bytes]) -> str:
    """A macro that the user's flow defines and the harness does not, which would come too late to count."""
    start = design_of(trial.pack, trial.pack.start)
    tested = {name for data in start.files.values() for name in _CONDITION.findall(data)}
    scripts = [data for path, data in outside.items() if not hdl.is_verilog(path) and not path.endswith(".md")]
    scripts += [each.run.encode() for each in trial.pack.all_checks if isinstance(each, Command)]
    for name in sorted(tested - {name.encode() for name, _ in start.defines}):
        if any(re.search(rb"(?:-D ?|\+define\+|-define )%b\b" % name, data) for data in scripts):
            return str(name.decode())
    return ""


def _without(output: bytes, texts: list[str]) -> bytes:
    for text in texts:
        output = output.replace(text.encode(), b"")
    return output
