"""cocotb tests as a `Test`, built and run by cocotb's runner or by the services of a Compose file."""

import contextlib
import dataclasses
import functools
import json
import os
import posixpath
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from msgspec import structs

from ... import hdl
from ...hdl import Design, Refusal, Source
from ...hdl.testbench_sealing import host_accesses
from ...pack import Cocotb
from ...sim import Simulator, Waves, simulator_for, simulators_to_try
from ...sim.flow_probe import FlowProbe
from ...sim.portlog import LOG
from ...sim.recording import PROBE_MODULE
from ...tools import Access, Files, InputError, Limits, ToolError, cache_dir, program, run, sandbox_name, scratch, stage
from ..build_cache import build_cache, ccache_settings
from ..exchange import VARIABLE
from ..findings import Cause, Finding, Verdict
from ..flow import FlowTest
from . import environment
from .compose import PROJECT, Service, services
from .results import CocotbReader

_VERILATOR = ["--timing", "-Wno-fatal", "-Wno-lint", "-Wno-style"]
_TEST = re.compile(rb"(?m)^\s*@(cocotb\.)?test\b|cocotb\.test\(|\.generate_tests\(")
_LICENCE = re.compile(r"CDS_\w+|\w+_LICENSE_FILE|LD_LIBRARY_PATH")


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class CocotbTest(FlowTest):
    options: Cocotb
    wrapper: Design = dataclasses.field(default=Design(()))
    """Verilog among the test's files, which is compiled with the design."""
    modules: tuple[str, ...] = ()
    """The Python modules to run. By default, all that have a test."""
    kept_in: Path | None = None
    """A folder that lasts from run to run, in which Verilator and make find nothing to build again."""

    @property
    def needs_top(self) -> bool:
        """For a licensed simulator, the artifact is a testbench or a design with assertions."""
        return not self.options.licensed

    def seal(
        self, design: Design, *, trusted: frozenset[str] = frozenset(), messages: bool = False
    ) -> Design | Refusal:
        if self.needs_top:
            return super().seal(design, trusted=trusted)
        # Preprocessed, so that no bug's macro reaches it, and kept off the machine.
        faults = hdl.syntax_errors(design) or tuple(host_accesses(hdl.expand(design)))
        return Refusal(faults) if faults else hdl.expand(design)

    @property
    def identity(self) -> object:
        return super().identity, self.options, self.wrapper, self.modules

    def run_flow(self, design: Design) -> Finding:
        return self._run(design)[0]

    def run_and_record(self, design: Design) -> tuple[Finding, Waves | None]:
        probe = FlowProbe.of(design) if self.needs_top else None
        if probe is None:
            return self.run_flow(design), None
        finding, log = self._run(probe.watched, probe.source(LOG))
        return finding, probe.waves(log)

    @property
    def can_record(self) -> bool:
        return not (self.options.compose or self.wrapper.sources or self.simulator == Simulator.VERILATOR)

    def record(self, design: Design) -> Waves | None:
        on_icarus = dataclasses.replace(self, simulator=Simulator.ICARUS)
        return on_icarus.run_and_record(design)[1] if self.can_record else None

    def record_for_replay(self, design: Design) -> None:
        """None, since the tests may write to more than the design's ports."""

    @contextlib.contextmanager
    def kept_build(self, design: Design) -> Iterator[Callable[[float], Finding] | None]:
        with scratch() as root:
            kept = dataclasses.replace(self, kept_in=root, simulator=Simulator.VERILATOR)
            yield None if self.options.compose else lambda seconds: kept.limited(seconds).run_flow(design)

    def on(self, simulator: Simulator) -> Self | None:
        return None if self.options.compose else dataclasses.replace(self, simulator=simulator)

    def simulator_for(self, design: Design) -> Simulator | None:
        return None if self.options.compose else self.simulator or simulator_for(Design((), design.top), design)

    def with_seed(self, seed: int) -> Self | None:
        is_random = b"random" in self._python_source
        return dataclasses.replace(self, options=structs.replace(self.options, seed=seed)) if is_random else None

    @functools.cached_property
    def _python_source(self) -> bytes:
        return b"\n".join(data for path, data in self.checkout.files.items() if path.endswith(".py"))

    def _top(self, design: Design) -> str:
        """The one that is named, or the one wrapper around the design, or the design's."""
        is_wrapped = self.wrapper.sources and design.top in hdl.names(self.wrapper).instantiated
        roots = hdl.roots(self.wrapper) if is_wrapped else ()
        return self.options.top or (roots[0] if len(roots) == 1 else design.top)

    def _run(self, design: Design, probe: Source | None = None) -> tuple[Finding, str]:
        """The verdict and the probe's log, under the first release of cocotb in which the tests can run."""
        files = self.checkout.with_design(hdl.declare_first(design) if self.needs_top else design)
        if probe:  # beside its instance, since a Compose service lists its own sources
            home = next(path for path in self.checkout.design_paths if PROBE_MODULE.encode() in files[path])
            files[home] += probe.data
        results = []
        for release in [self.options.release] if self.options.release else environment.releases(self._python_source):
            results.append(self._run_release(release, design, files))
            if results[-1][0].verdict != Verdict.ERROR:
                return results[-1]
        return results[0]

    def _run_release(self, release: str, design: Design, files: Files) -> tuple[Finding, str]:
        check, tool = self.options, f"cocotb {release}"
        environment.python_for(release, check.requires)  # installed before the time limit starts
        if check.compose:
            home = posixpath.dirname(check.compose)
            below = {posixpath.relpath(path, home or "."): data for path, data in files.items()}
            finding, log = self._run_services(services(posixpath.basename(check.compose), below), release, files, home)
        else:
            for simulator in simulators_to_try(self.simulator, lambda: design):
                finding, log = self._run_services([self._runner(design, simulator)], release, files, "")
                if finding.cause is not Cause.COMPILE_ERROR:
                    break
            tool += f" {simulator}"
        return structs.replace(finding, tool=tool, seeds=(check.seed,)), log

    def _runner(self, design: Design, simulator: Simulator) -> Service:
        """The command that builds the design and runs the test modules with cocotb's own runner."""
        check, wrapper = self.options, self.wrapper
        scripts = [path for path in check.files if path.endswith(".py")]
        modules = self.modules or [Path(path).stem for path in scripts if _TEST.search(self.checkout.files[path])]
        if not modules:
            raise InputError(f"None of {', '.join(check.files)} has a test. Mark each with @cocotb.test().")
        paths = [*self.checkout.design_paths, *(source.path for source in wrapper.sources)]
        arguments = _VERILATOR if simulator == Simulator.VERILATOR else []
        build = {
            "sources": [f"{PROJECT}/{path}" for path in paths],
            "includes": [f"{PROJECT}/{folder}" for folder in (*wrapper.include_folders, *design.include_folders)],
            "defines": dict(wrapper.defines),
            "build_args": arguments,
        }
        # A module is found beside the tests, and a package from the folder that holds it.
        folders = {f"{PROJECT}/{parent}": None for path in scripts for parent in Path(path).parents}
        env = {"PYTHONPATH": os.pathsep.join(folders)}
        if simulator == Simulator.VERILATOR:
            compiler = program("g++")
            env["MAKEFLAGS"] = f"CXX={compiler} LINK={compiler} AR={str(compiler).removesuffix('g++')}ar OPT_GLOBAL=-O0"
            with contextlib.suppress(ToolError):  # without ccache, all is compiled each time
                env["MAKEFLAGS"] += f" OBJCACHE={program('ccache')}"
                env |= ccache_settings(build_cache(self.checkout, design.files, check.requires, check.env))
        asked = json.dumps([simulator, self._top(design), modules, build])
        return Service("", ("python", "-m", "gatewright_driver", asked), env, f"{PROJECT}/{self.checkout.folder}")

    def _run_services(self, chosen: Sequence[Service], release: str, files: Files, home: str) -> tuple[Finding, str]:
        """Every service in turn, in one copy of the project, up to the first that does not pass."""
        deadline, tests = time.monotonic() + self.seconds, 0.0
        with contextlib.nullcontext(self.kept_in) if self.kept_in else scratch(files) as root:
            if self.kept_in and not any(root.iterdir()):
                stage(root, files)
            for done, service in enumerate(chosen):
                finding = self._run_service(service, release, root / home, root, deadline)
                if finding.verdict != Verdict.PASS:
                    feedback = finding.feedback.replace(f"{root}/", "").replace(f"{PROJECT}/", "")
                    finding = structs.replace(finding, feedback=feedback, score=(done + finding.score) / len(chosen))
                    break
                tests += finding.metrics["tests"]
                finding = structs.replace(finding, metrics={"tests": tests, "failures": 0})
            return finding, _last_port_log(root)

    def _run_service(self, service: Service, release: str, home: Path, root: Path, deadline: float) -> Finding:
        check = self.options
        read, env = environment.setting(environment.python_for(release, check.requires), check.seed)
        given = service.env | {name: value for name, _, value in (setting.partition("=") for setting in check.env)}
        env = {"WAVES": "0", "PYTEST_ADDOPTS": "-x -s", **given, **env}
        env["PYTHONPATH"] += os.pathsep + given.get("PYTHONPATH", "")
        if release.startswith("2.") and environment.is_prerelease(self._python_source):
            env["GATEWRIGHT_PRERELEASE"] = "1"
        if check.licensed:
            folders, homes, settings = _installations(check.licensed)
            read, env = (*read, *homes), env | settings | {"PATH": os.pathsep.join([env["PATH"], *map(str, folders)])}
        if "MAKEFLAGS" in service.env and not (compiler := program("g++")).is_relative_to("/usr"):
            read = (*read, compiler.parents[1])
        written = [root, *filter(None, [self.exchange])]
        if not check.compose and (objects := service.env.get("CCACHE_DIR")):
            ccache = program("ccache")
            read = (*read, ccache.parents[1] if ccache.is_relative_to(cache_dir()) else ccache)
            written.append(Path(objects).parent)
        mounts = ((home, PROJECT), *((home / source, target) for source, target in service.volumes))
        argv, folder = list(service.argv), Path(_moved(service.folder, mounts))
        folder = folder if folder.is_relative_to(root) else home / "rundir"
        folder.mkdir(parents=True, exist_ok=True)
        if not check.compose or sandbox_name() != "bubblewrap":
            argv, env = [_moved(word, mounts) for word in argv], {key: _moved(env[key], mounts) for key in env}
            for path in (path for path in check.files if check.compose and not hdl.is_verilog(path)):
                (root / path).write_text(_moved(self.checkout.files[path].decode(errors="replace"), mounts))
            mounts = ()
        env |= {VARIABLE: str(self.exchange)} if self.exchange else {}
        access = Access(read=read, write=tuple(written), mounts=mounts, network=bool(check.licensed))
        limits = Limits(seconds=max(0.1, deadline - time.monotonic()))
        outcome = run(["env", "--", *argv], folder, access=access, limits=limits, env=env)
        is_pytest = any("pytest" in word for word in service.argv[:3])
        # A service may lint or synthesise, and run no cocotb test.
        simulates = not check.compose or b"TESTS=" in outcome.stdout or b"No tests were discovered" in outcome.stdout
        stale = frozenset(self.checkout.files.values())
        reader = CocotbReader(root, is_pytest, needs_tests=simulates, reads_log=self.control, stale=stale)
        return reader.read(outcome, self.seconds)


def _last_port_log(root: Path) -> str:
    """That of the first instance, in the folder of the last simulation."""
    logs = [path for path in sorted(root.rglob(f"{LOG}*")) if path.is_file() and not path.is_symlink()]
    folder = max(logs, key=lambda path: path.stat().st_mtime_ns).parent if logs else None
    return next((path.read_text(errors="replace") for path in logs if path.parent == folder), "")


def _installations(programs: Sequence[str]) -> tuple[list[Path], tuple[Path, ...], dict[str, str]]:
    """Licensed programs' folders, what they must read, and the user's licence settings."""
    folders = list(dict.fromkeys(program(name).parent for name in programs))
    # Cadence keeps its programs in tools/bin, and the rest beside tools.
    homes = [folder.parents[1] if folder.parent.name.startswith("tools") else folder for folder in folders]
    return folders, tuple(homes), {name: value for name, value in os.environ.items() if _LICENCE.fullmatch(name)}


def _moved(text: str, mounts: Sequence[tuple[Path, str]]) -> str:
    """Text with the real folders in place of the fixed paths, which only bubblewrap can provide."""
    real = {target: str(source) for source, target in mounts}
    fixed = "|".join(map(re.escape, sorted(real, key=len, reverse=True)))
    return re.sub(rf"(?<![\w./-])({fixed})(?![\w.-])", lambda match: real[match[1]], text)
