"""Tries one of a project's own tests for `init`, and makes it a check."""

import enum
import functools
import posixpath
import re
import shlex
import textwrap
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from msgspec import Struct, structs

from .. import hdl
from ..gate import Gate, Verdict
from ..hdl.log_patterns import says_pass
from ..hdl.scanning import code, units
from ..hdl.simulation_only import with_macros
from ..hdl.testbench_analysis import analyse_testbench
from ..pack import AnyCheck, CheckDesign, Command, Harness, Prove, Settings, Simulate
from ..project import Compilation, Discovery, Finder, Project, arrange, is_external, stem
from ..project.cross_compilers import prefix_override
from ..project.design_split import Split, is_vendored, split
from ..project.own_commands import Origin, OwnCommand
from ..sim import Simulator
from ..sim.building import ADAPTERS
from ..testing import Cause, Finding
from ..testing.expected_log import worth_expecting
from ..testing.flow import Checkout
from ..testing.flows import FlowRecord, record_flow
from ..testing.flows.placing import options
from ..tools import InputError, OutOfTimeError, git, time_limit
from .compile import compile_pack
from .sby_jobs import top_of_job, with_job
from .whole_project import links_of, whole_project

CHECKS_NOTHING = "It still passes with the design's outputs corrupted, so it checks nothing."
_NO_VERDICT = "It has no verdict of its own, so it must print what it does now. Read its `prints`."
_ENDS = re.compile(rb"\$(finish|stop|exit)")
_ENDINGS = ("$finish", "$stop", "$exit")
_PRINTS = re.compile(r"\$(f?(display|write|strobe|monitor)[bho]?|fopen|fclose|fflush|writemem[bh])")


class Outcome(enum.StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    """It cannot run here, or cannot judge a design."""
    UNFINISHED = "unfinished"
    """It was still running when its share of the time was up."""
    UNTRIED = "untried"


class Candidate(Struct, frozen=True):
    """A test as far as it is known. The check's paths are from the harness."""

    check: AnyCheck
    outcome: Outcome = Outcome.UNTRIED
    seconds: float = 0
    note: str = ""
    grants: dict[str, str] = {}
    """With the first file that needs each."""
    bench: tuple[str, ...] = ()
    """The testbench's files, from the root."""
    simulations: tuple[tuple[str, ...], ...] = ()
    """What tells each build from others: first its top and that module's file, then its options."""
    may_grant: dict[str, str] = {}
    """The design's own prints and endings, which are granted only if the test needs them."""
    may_simulate: bool = True
    """False for a command that has compiled nothing that could drive its design."""
    interfaces: tuple[str, ...] = ()
    """What may be edited, where the test has no module for a design."""
    unused: tuple[str, ...] = ()
    """Sources that it compiles, and that its top does not reach."""
    runs_program: bool = False
    """Whether a program is loaded into the design, which can end the simulation itself."""
    may_check: bool = True
    """False if nothing but the design can end the simulation or report a failure."""


class Trier:
    def __init__(self, path: Path, project: Project, commands: Sequence[OwnCommand]) -> None:
        self._path, self._project, self._commands = path, project, commands
        self._finder, self._discovery = Finder(project), Discovery(project)
        self._overrides: dict[str, str] = {}
        """For each makefile, an argument that it needs on this machine."""

    @functools.cached_property
    def _copy(self) -> tuple[Checkout, dict[str, str]]:
        project = self._project
        paths = whole_project(project, [command.run for command in self._commands], ())
        return Checkout({path: project.read(path) for path in paths}, project.folder), links_of(project)

    def as_check(self, command: OwnCommand) -> Command:
        folder = self._project.from_home(command.folder)
        joint = "\n" if "\n" in command.run else " && "
        run = command.run if folder == "." else f"cd {shlex.quote(folder)}{joint}{command.run}"
        override = self._overrides.get(command.path)
        return Command(name=command.name, run=f"{run} {override}" if override else run)

    def as_now(self, command: OwnCommand, found: Candidate) -> Candidate:
        """With the arguments that other runs have since shown its makefile to need."""
        if not isinstance(found.check, Command):
            return found
        return structs.replace(found, check=structs.replace(found.check, run=self.as_check(command).run))

    def _record(self, command: OwnCommand, seconds: float, *, stop_at_first: bool) -> FlowRecord:
        checkout, links = self._copy
        check = structs.replace(self.as_check(command), timeout=seconds, links=links)
        record = record_flow(check, checkout, stop_at_first=stop_at_first)
        missing = re.search(r"it needs the program `(.+?)`", record.finding.feedback)
        if missing and command.origin in (Origin.MAKE, Origin.COCOTB):
            makefile = self._project.read(command.path).decode(errors="replace")
            if (override := prefix_override(makefile, missing[1])) and not check.run.endswith(override):
                self._overrides[command.path] = override
                return self._record(command, seconds, stop_at_first=stop_at_first)
        return record

    def start(self, command: OwnCommand, seconds: float) -> Candidate | None:
        """Run a command up to its first compile. None if it ends well without one, or compiles only for a lint."""
        if command.origin is Origin.SBY:
            return self._job(command)
        record = self._record(command, seconds, stop_at_first=True)
        if record.finding.cause is Cause.NOT_APPLICABLE:
            return self._candidate(command, record)
        if record.finding.verdict == Verdict.PASS:
            return None
        note = f"It compiled nothing in {seconds:.0f} s." if record.finding.timed_out else _reason(record.finding)
        return Candidate(self.as_check(command), Outcome.ERROR, record.seconds, note)

    def finish(
        self, command: OwnCommand, started: Candidate, seconds: float, known: Collection[tuple[str, ...]]
    ) -> Candidate | None:
        """Run a command as written, and then as a check. None if it only compiles, or only runs `known` simulations."""
        if command.origin is Origin.SBY:
            return self._gated(self._job(command), seconds, control=False)
        record = self._record(command, seconds, stop_at_first=False)
        finding = record.finding
        if finding.verdict == Verdict.PASS and not record.simulated:
            return None
        # A run that was cut short may not even have reached the compile that its start did.
        found = self._candidate(command, record) if record.compilations else self.as_now(command, started)
        found = structs.replace(found, seconds=record.seconds)
        if found.simulations and all(build in known for build in found.simulations):
            return None
        if finding.timed_out:
            return structs.replace(found, outcome=Outcome.UNFINISHED)
        is_stray = finding.verdict != Verdict.PASS and not (found.check.design or found.interfaces)
        if finding.verdict == Verdict.ERROR or not record.simulated or is_stray:
            return structs.replace(found, outcome=Outcome.ERROR, note=_reason(finding))
        if finding.verdict != Verdict.PASS:
            return structs.replace(found, outcome=Outcome.FAIL, note=_reason(finding))
        if _lacks_verdict(found, record) and (expecting := self._expecting(found, record)):
            return expecting
        if found.may_grant:
            checked = self.checked(found, _with_slack(record.seconds))
        else:  # it is known to end, so one run serves for both the sealing and the control
            checked = self._gated(found, 2 * _with_slack(record.seconds), control=True)
        if checked.outcome is Outcome.FAIL:
            return structs.replace(checked, outcome=Outcome.ERROR, note=f"It passes only unsealed. {checked.note}")
        outcome = Outcome.PASS if checked.outcome is Outcome.UNFINISHED else checked.outcome
        if checked.outcome is Outcome.PASS:
            unheard = self._unheard(checked, record, seconds)
            checked = structs.replace(checked, bench=tuple(path for path in checked.bench if path not in unheard))
        return structs.replace(checked, outcome=outcome, seconds=record.seconds)

    def _unheard(self, found: Candidate, record: FlowRecord, seconds: float) -> set[str]:
        """The testbenches of other tops whose failure would not fail the command, as far as `seconds` can show."""
        if not (design := found.check.design):
            return set()
        benches: dict[str, set[str]] = {}
        for parts in (self._split(build) for build in record.compilations if build.sources):
            benches.setdefault(parts.top, set()).update(parts.bench)
        unheard, deadline = set[str](), time.monotonic() + seconds
        for top in sorted(benches.keys() - {design.top, ""}):
            if (left := deadline - time.monotonic()) < 3 * record.seconds:
                break
            check = structs.replace(found.check, design=structs.replace(design, top=top))
            if self._gated(structs.replace(found, check=check), left, control=True).note == CHECKS_NOTHING:
                unheard |= benches[top]
        return unheard

    def _expecting(self, found: Candidate, record: FlowRecord) -> Candidate | None:
        """A program's run that has no verdict, as a check that it goes on printing what the committed design does."""
        lines, project = worth_expecting(record.printed.splitlines()), self._project
        sources = [project.locate(path) for path in found.check.design.sources] if found.check.design else []
        if not lines or not project.tracked.issuperset(sources):
            return None
        if git(project.root, "diff", "--name-only", "HEAD", "--", *sources, may_fail=True):
            return None
        check = structs.replace(found.check, prints="".join(f"{line}\n" for line in lines))
        granted = structs.replace(found, check=check, grants=found.grants | found.may_grant, may_grant={})
        tried = self._gated(granted, 2 * _with_slack(record.seconds), control=True)
        return (
            structs.replace(tried, seconds=record.seconds, note=_NO_VERDICT) if tried.outcome is Outcome.PASS else None
        )

    def _job(self, command: OwnCommand) -> Candidate:
        """A SymbiYosys job, as a `prove` check of the design among its files."""
        check = Prove(name=command.name, files=(self._project.from_home(command.path),))
        try:
            frozen = with_job(structs.replace(check, files=(command.path,)), self._project)
        except InputError as error:
            return Candidate(check, Outcome.ERROR, note=str(error).partition(": ")[2])
        parts = split(self._finder, frozen.files, [top_of_job(frozen)])
        if not parts.top:
            return Candidate(check, Outcome.ERROR, note="Its [files] hold no design.")
        # Where a job's files all lie in one folder, its properties must not be taken for the design.
        homes = [path for path in parts.design if parts.top in self._finder.defined([path])]
        reached = {*homes, *self._finder.needed(homes, among=parts.design)}
        sources = self._relative(path for path in parts.design if path in reached and not hdl.is_header(path))
        check = structs.replace(check, design=CheckDesign(parts.top, sources))
        return Candidate(check, simulations=((command.path,),))

    def _candidate(self, command: OwnCommand, record: FlowRecord) -> Candidate:
        builds = [build for build in record.compilations if build.sources]
        splits = [self._split(build) for build in builds]
        plusargs = sorted({word for build in record.compilations for word in build.plusargs if not build.sources})
        simulations = []
        for build, parts in zip(builds, splits, strict=True):
            home = next((path for path in parts.bench if parts.bench_top in self._finder.defined([path])), "")
            settings = [f"{name}={value}" for name, value in sorted((build.defines | build.parameters).items())]
            simulations.append((f"{parts.bench_top} {home}", build.simulator, *settings, *plusargs))
        found = Candidate(self.as_check(command), simulations=tuple(simulations))
        tested = [(build, parts) for build, parts in zip(builds, splits, strict=True) if parts.top]
        if not tested:  # such as a UVM environment that drives only an interface
            compiled = (path for parts in splits for path in (*parts.design, *parts.bench))
            files = self._relative(filter(self._is_interface, compiled))
            return structs.replace(found, interfaces=files)
        build, largest = max(tested, key=lambda pair: len(pair[1].design))
        bench = tuple(dict.fromkeys(path for parts in splits for path in parts.bench))
        design = tuple(dict.fromkeys(path for parts in splits for path in parts.design))
        includes = [path for path in build.includes if not path.startswith("/") and self._is_folder(path)]
        defines = {
            name: value
            for name, value in build.defines.items()
            if all(other.defines.get(name) == value for other in builds)
        }
        has_driver = command.origin in (Origin.COCOTB, Origin.PYTEST) or bool(build.native)
        # Without these options, Verilator builds only a library.
        has_bench = build.tool != "verilator" or bool({"binary", "main", "exe"} & options(build))
        may_drive = any(path.endswith((".cpp", ".cc", ".py")) for path in self._beside(command))
        found = structs.replace(found, may_simulate=(has_bench and bool(bench)) or has_driver or may_drive)
        reached = {path for build, parts in zip(builds, splits, strict=True) for path in self._reached(build, parts)}
        unused = [path for path in design if path not in reached]
        found = structs.replace(found, unused=self._relative(unused))
        bench = tuple(path for path in bench if path in reached or not is_vendored(path))
        parts = Split(largest.bench_top, largest.top, tuple(path for path in design if path in reached), bench)
        return self._with_design(found, parts, includes, defines, build.simulator, has_driver=has_driver)

    def _reached(self, build: Compilation, parts: Split) -> list[str]:
        """The files that a build's named tops need. With none named, any module may be a top."""
        finder, files = self._finder.under((), build.defines), [*parts.design, *parts.bench]
        homes = [path for path in files if set(build.tops) & finder.defined([path])]
        if not build.tops or not set(build.tops) <= finder.defined(homes):
            return files
        # Nothing names a file that binds a module, or that holds only macros and declarations.
        for path in files:
            is_unnamed = not finder.defined([path]) or re.search(rb"\bbind\b", code(self._project.read(path)))
            homes += [path] if is_unnamed and path not in homes else []
        return [*homes, *finder.needed(homes, among=files)]

    def _beside(self, command: OwnCommand) -> list[str]:
        return [path for path in self._project.paths if path.startswith(command.folder)]

    def _is_interface(self, path: str) -> bool:
        return set(units(self._project.read(path)).values()) == {"interface"}

    def _is_folder(self, path: str) -> bool:
        return self._project.on_disk(path).is_dir()

    def _split(self, build: Compilation) -> Split:
        project = self._project
        files = [
            path for path in (*build.sources, *build.libraries) if not path.startswith("/") and project.exists(path)
        ]
        includes = [path for path in build.includes if not path.startswith("/")]
        finder = self._finder.under(includes, build.defines)
        # A simulator finds modules in these folders, and a testbench may include its design.
        folders = {*build.library_folders, *(includes if build.tool == "verilator" else ())}
        reachable = [path for path in finder.verilog if (path.rpartition("/")[0] or ".") in folders]
        files += finder.needed(files, among=reachable) if files and reachable else []
        files += finder.needed(files, known=finder.used(files)) if files else []
        return split(finder, files, build.tops)

    def testbench(self, path: str) -> Candidate | None:
        """A testbench that no command runs, as a `simulate` check. None if it drives no design."""
        check = Simulate(name=stem(path), files=(self._project.from_home(path),))
        try:
            parts, listed = self._discovery.testbench(path)
        except InputError as error:
            return Candidate(check, Outcome.ERROR, note=str(error).partition(": ")[2], bench=(path,))
        if not parts.top:
            return None
        data = self._finder.data(parts.bench)
        files = self._relative(file for file in (*parts.bench, *data) if not hdl.is_header(file))
        found = Candidate(structs.replace(check, files=files), simulations=((f"{parts.bench_top} {path}",),))
        found = self._with_design(found, parts, listed.includes, listed.defines, Simulator.ICARUS, has_driver=False)
        return structs.replace(found, outcome=Outcome.ERROR, note=listed.missing[0]) if listed.missing else found

    def _with_design(
        self,
        found: Candidate,
        parts: Split,
        includes: Sequence[str],
        defines: dict[str, str],
        simulator: str,
        *,
        has_driver: bool,
    ) -> Candidate:
        """With the check's design, and the grants for what that design does."""
        project = self._project
        text = b" ".join(map(project.read, (*parts.design, *parts.bench)))
        defines = {name: value for name, value in defines.items() if name.encode() in text}
        includes = includes if b"`include" in text else ()
        sources = self._relative(path for path in parts.design if not hdl.is_header(path))
        own = CheckDesign(parts.top, sources, self._relative(includes), defines)
        is_plain = bool(found.check and found.check.runs_testbench)
        renamed = {path: hdl.keywords_as_names(hdl.Source(path, project.read(path))) for path in parts.design}
        renamed |= {
            path: hdl.keywords_as_names(hdl.Source(path, project.read(path))) for path in parts.bench if is_plain
        }
        grants = {name: path for path, names in renamed.items() for name in sorted(names)}

        def compiled(paths: Sequence[str]) -> hdl.Design:
            files = {path: project.read(path) for path in (*paths, *self._finder.data(paths))}
            design = arrange(files, project.folder)
            return structs.replace(
                design,
                includes=(*includes, *design.includes),
                defines=tuple(defines.items()),
                grants=hdl.Grants(tuple(grants), verilog_2005=tuple(path for path in renamed if renamed[path])),
            )

        macros = ADAPTERS[Simulator(simulator)].MACROS if simulator in tuple(Simulator) else ()
        design = structs.replace(with_macros(compiled(parts.design), macros), top=parts.top)
        wanted = hdl.grants_wanted(design, compiled(parts.bench))
        grants |= wanted.refused | {name: path for name, path in wanted.rewritten.items() if name == "$error"}
        optional = {
            name: path for name, path in wanted.rewritten.items() if name in _ENDINGS or _PRINTS.fullmatch(name)
        }
        bench_ends = has_driver or any(_ENDS.search(code(project.read(path))) for path in parts.bench)
        if not bench_ends and optional.keys() & _ENDINGS:
            grants, optional = grants | optional, {}
        if b"$readmem" in text and (grants | optional).keys() & _ENDINGS:
            may_check = bench_ends or analyse_testbench(compiled(parts.bench)).can_fail
            found = structs.replace(found, runs_program=True, may_check=may_check)
        check = structs.replace(found.check, design=own)
        return structs.replace(found, check=check, grants=grants, may_grant=optional, bench=parts.bench)

    def _relative(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._project.from_home, paths)))

    def checked(self, found: Candidate, seconds: float) -> Candidate:
        """With the gate's verdict. If only the design's own prints and endings let it pass, those are granted."""
        tried = self._gated(found, seconds, control=False)
        if tried.outcome is not Outcome.PASS and found.may_grant:
            granted = structs.replace(found, grants=found.grants | found.may_grant, may_grant={})
            second = self._gated(granted, seconds, control=False)
            tried = second if second.outcome is Outcome.PASS else tried
        if tried.outcome is not Outcome.PASS:
            return tried
        # Corrupted outputs may hang the test. `check` waits for that, and here it is left open.
        controlled = self._gated(tried, _with_slack(tried.seconds), control=True)
        return tried if controlled.outcome is Outcome.UNFINISHED else structs.replace(controlled, seconds=tried.seconds)

    def _gated(self, found: Candidate, seconds: float, *, control: bool) -> Candidate:
        started, design = time.monotonic(), found.check.design
        edit = tuple(path for path in design.sources if not is_external(self._project.locate(path))) if design else ()
        edit = edit or found.interfaces
        check = structs.replace(found.check, name="", **({"control": control} if found.check.is_test else {}))
        settings = Settings(edit=edit, grant=tuple(found.grants), checks=(check,))
        try:
            with time_limit(seconds):
                pack = compile_pack(Harness(self._path, settings, ""))
                (finding,) = Gate(pack).evaluate(pack.start, explain=False).checks
        except OutOfTimeError:
            return structs.replace(found, outcome=Outcome.UNFINISHED, seconds=seconds)
        except InputError as error:
            return structs.replace(found, outcome=Outcome.ERROR, note=str(error).partition(": ")[2])
        outcome = Outcome.PASS if finding.verdict == Verdict.PASS else Outcome.FAIL
        if finding.timed_out:
            outcome = Outcome.UNFINISHED
        elif finding.verdict in (Verdict.ERROR, Verdict.UNKNOWN) or finding.unbuilt:
            outcome = Outcome.ERROR
        note = _reason(finding) if outcome in (Outcome.FAIL, Outcome.ERROR) else ""
        return structs.replace(found, outcome=outcome, seconds=time.monotonic() - started, note=note)


def _lacks_verdict(found: Candidate, record: FlowRecord) -> bool:
    """Whether a program ran until the design ended it, and nothing outside the design was seen to judge that."""
    if not found.runs_program or not found.may_check:
        return found.runs_program
    lines, sources = record.printed.splitlines(), found.check.design.sources if found.check.design else ()
    endings = [line for line in lines if "$finish" in line]
    is_own_ending = any(f"{posixpath.basename(path)}:" in line for line in endings for path in sources)
    return is_own_ending and not any(map(says_pass, lines))


def _with_slack(seconds: float) -> float:
    """The time for running again, sealed and perhaps twice, what took `seconds`."""
    return 4 + 4 * seconds


def _reason(finding: Finding) -> str:
    """On one line. A short first line, such as an exit status, says little without the last."""
    first, *rest = [line.strip() for line in finding.feedback.splitlines() if line.strip()] or [""]
    is_enough = "it needs" in first or len(first) > 60
    detail = next((line for line in rest if re.search(r"(?i)error|:\d+:", line)), "".join(rest[-1:]))
    if finding.cause is Cause.NEVER_FAILS:
        return CHECKS_NOTHING
    return textwrap.shorten(first if is_enough else f"{first} {detail}", 200, placeholder=" ...")
