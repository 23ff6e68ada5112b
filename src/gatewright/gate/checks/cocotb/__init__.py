"""`cocotb`: Python tests, built and run by Gatewright or by the services of a Compose file."""

import json
import os
import posixpath
import re
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from .... import hdl
from ....pack import Cocotb, assemble
from ....sim import Simulator
from ....testing.cocotb import environment
from ....testing.cocotb.compose import PROJECT, Service, services
from ....testing.cocotb.results import REFUSED, judge
from ....testing.findings import Finding, Verdict, unbuilt
from ....tools import Access, Files, InputError, Limits, program, sandbox_name, scratch
from ....tools import run as launch
from ...trial import Trial
from ..command import project
from . import licensed

_VERILATOR = ["--timing", "-Wno-fatal", "-Wno-lint", "-Wno-style"]
_TEST = re.compile(rb"(?m)^\s*@(cocotb\.)?test\b|cocotb\.test\(|\.generate_tests\(")


def run(check: Cocotb, trial: Trial) -> Finding:
    files = licensed.screened(trial, check.paths) if check.licensed else _sealed(check, trial)
    if isinstance(files, Finding):
        return files
    tests = b"\n".join(data for path, data in files.items() if path.endswith(".py"))
    findings = []
    for release in (check.release,) if check.release else environment.releases(tests):
        findings.append(_Run(check, trial, files, tests, release).finding())
        if findings[-1].verdict != Verdict.ERROR:
            return findings[-1]
    return findings[0]


def _sealed(check: Cocotb, trial: Trial) -> dict[str, bytes] | Finding:
    files = project(trial, check.paths)
    if isinstance(files, Finding):
        return files
    design = hdl.Design(tuple(hdl.Source(each.path, files[each.path]) for each in trial.design.sources))
    return files | hdl.declare_first(design).files


class _Run:
    """Under one release of cocotb."""

    def __init__(self, check: Cocotb, trial: Trial, files: Files, tests: bytes, release: str) -> None:
        self._check, self._trial, self._files, self._tests, self._release = check, trial, files, tests, release
        self._python = environment.python_for(release, check.requires)

    def finding(self) -> Finding:
        check, trial = self._check, self._trial
        if check.compose:
            home = posixpath.dirname(check.compose)
            below = {posixpath.relpath(path, home or "."): data for path, data in self._files.items()}
            found, simulator = self._all(services(posixpath.basename(check.compose), below), home), ""
        else:
            simulator = check.simulator or Simulator.ICARUS
            found = self._all([self._service(simulator)], "")
            if found.feedback.startswith(REFUSED) and not check.simulator and not hdl.errors(trial.design):
                simulator = Simulator.VERILATOR
                found = self._all([self._service(simulator)], "")
        if found.feedback.startswith(REFUSED) and not check.licensed and (faults := hdl.errors(trial.design)):
            found = unbuilt(f"{found.feedback}\n{trial.describe(faults)}")
        return structs.replace(found, tool=f"cocotb {self._release} {simulator}".strip(), seeds=(check.seed,))

    def _service(self, simulator: Simulator) -> Service:
        check, pack, files = self._check, self._trial.pack, self._files
        scripts = [path for path in check.files if path.endswith(".py")]
        modules = [Path(path).stem for path in scripts if _TEST.search(files[path])]
        if not modules:
            raise InputError(f"None of {', '.join(check.files)} has a test. Mark each with @cocotb.test().")
        design = self._trial.design
        wrapper = assemble(pack, {path: files[path] for path in check.files if path not in design.files})
        build = {
            "sources": [f"{PROJECT}/{each.path}" for each in (*design.sources, *wrapper.sources)],
            "includes": [f"{PROJECT}/{each}" for each in (*wrapper.include_folders, *design.include_folders)],
            "defines": dict(wrapper.defines),
            "build_args": _VERILATOR if simulator == Simulator.VERILATOR else [],
        }
        # A module is found beside the tests, and a package from the folder that holds it.
        folders = {f"{PROJECT}/{parent}": None for path in scripts for parent in Path(path).parents}
        env = {"PYTHONPATH": os.pathsep.join(folders)}
        if simulator == Simulator.VERILATOR:
            compiler = program("g++")
            env["MAKEFLAGS"] = f"CXX={compiler} LINK={compiler} AR={str(compiler).removesuffix('g++')}ar OPT_GLOBAL=-O0"
        asked = json.dumps([simulator, check.top or "".join(_roots(wrapper, design.top)) or design.top, modules, build])
        return Service("", ("python", "-m", "gatewright_driver", asked), env, f"{PROJECT}/{pack.folder}")

    def _all(self, chosen: Sequence[Service], home: str) -> Finding:
        """Every service in turn, in one copy of the project, up to the first that does not pass."""
        deadline, tests = time.monotonic() + self._check.timeout, 0.0
        with scratch(self._files) as root:
            for done, service in enumerate(chosen):
                found = self._one(service, root / home, root, deadline)
                if found.verdict != Verdict.PASS:
                    feedback = found.feedback.replace(f"{root}/", "").replace(f"{PROJECT}/", "")
                    return structs.replace(found, feedback=feedback, score=(done + found.score) / len(chosen))
                tests += found.metrics["tests"]
        return structs.replace(found, metrics={"tests": tests, "failures": 0})

    def _one(self, service: Service, home: Path, root: Path, deadline: float) -> Finding:
        check = self._check
        read, env = environment.setting(self._python, check.seed)
        given = service.env | {name: value for name, _, value in (each.partition("=") for each in check.env)}
        env = {"WAVES": "0", "PYTEST_ADDOPTS": "-x -s", **given, **env}
        env["PYTHONPATH"] += os.pathsep + given.get("PYTHONPATH", "")
        if self._release.startswith("2.") and environment.is_prerelease(self._tests):
            env["GATEWRIGHT_PRERELEASE"] = "1"
        if check.licensed:
            folders, homes, settings = licensed.installations(check.licensed)
            read, env = (*read, *homes), env | settings | {"PATH": os.pathsep.join([env["PATH"], *map(str, folders)])}
        if "MAKEFLAGS" in service.env and not (compiler := program("g++")).is_relative_to("/usr"):
            read = (*read, compiler.parents[1])
        mounts = ((home, PROJECT), *((home / source, target) for source, target in service.volumes))
        argv, folder = list(service.argv), Path(_moved(service.folder, mounts))
        folder = folder if folder.is_relative_to(root) else home / "rundir"
        folder.mkdir(parents=True, exist_ok=True)
        if not check.compose or sandbox_name() != "bubblewrap":
            argv, env = [_moved(each, mounts) for each in argv], {key: _moved(env[key], mounts) for key in env}
            for path in (path for path in check.files if check.compose and not hdl.is_verilog(path)):
                (root / path).write_text(_moved(self._files[path].decode(errors="replace"), mounts))
            mounts = ()
        access = Access(read=read, write=(root,), mounts=mounts, network=bool(check.licensed))
        limits = Limits(seconds=max(0.1, deadline - time.monotonic()))
        outcome = launch(["env", "--", *argv], folder, access=access, limits=limits, env=env)
        is_pytest = any("pytest" in word for word in service.argv[:3])
        # A service may lint or synthesise, and run no cocotb test.
        simulates = not check.compose or b"TESTS=" in outcome.stdout or b"No tests were discovered" in outcome.stdout
        return judge(outcome, root, check.timeout, is_pytest=is_pytest, needs_tests=simulates)


def _roots(wrapper: hdl.Design, top: str) -> list[str]:
    """The wrapper around the design, if the check's files have just one."""
    roots = hdl.roots(wrapper) if wrapper.sources and top in hdl.names(wrapper).instantiated else ()
    return list(roots) if len(roots) == 1 else []


def _moved(text: str, mounts: Sequence[tuple[Path, str]]) -> str:
    """Text with the real folders in place of the fixed paths, which only bubblewrap can provide."""
    real = {target: str(source) for source, target in mounts}
    fixed = "|".join(map(re.escape, sorted(real, key=len, reverse=True)))
    return re.sub(rf"(?<![\w./-])({fixed})(?![\w.-])", lambda match: real[match[1]], text)
