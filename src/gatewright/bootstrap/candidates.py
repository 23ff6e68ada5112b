"""One of a project's own tests as a candidate check for `init`: its design, its testbench and the grants it needs."""

import enum
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl.scanning import code, units
from ..hdl.simulation_only import with_macros
from ..hdl.testbench_analysis import analyse_testbench
from ..pack import AnyCheck, CheckDesign, Command, Prove, Simulate
from ..project import Compilation, Discovery, Finder, Project, arrange, stem
from ..project.design_split import Split, is_vendored, split
from ..project.own_commands import Origin, OwnCommand
from ..sim import Simulator
from ..sim.building import ADAPTERS
from ..testing.flows import FlowRecord
from ..testing.flows.placing import options
from ..tools import InputError
from .sby_jobs import top_of_job, with_job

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
    longest_simulation: float = 0
    """In processor time."""
    may_check: bool = True
    """False if nothing but the design can end the simulation or report a failure."""


class Candidates:
    def __init__(self, project: Project) -> None:
        self._project, self._finder, self._discovery = project, Finder(project), Discovery(project)

    def of_job(self, command: OwnCommand) -> Candidate:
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

    def of_flow(self, command: OwnCommand, check: Command, record: FlowRecord) -> Candidate:
        """A command, with the design and the testbenches that its compiles have shown."""
        builds = [build for build in record.compilations if build.sources]
        splits = [self.split(build) for build in builds]
        plusargs = sorted({word for build in record.compilations for word in build.plusargs if not build.sources})
        simulations = []
        for build, parts in zip(builds, splits, strict=True):
            home = next((path for path in parts.bench if parts.bench_top in self._finder.defined([path])), "")
            settings = [f"{name}={value}" for name, value in sorted((build.defines | build.parameters).items())]
            simulations.append((f"{parts.bench_top} {home}", build.simulator, *settings, *plusargs))
        found = Candidate(check, simulations=tuple(simulations), longest_simulation=record.longest_simulation)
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

    def split(self, build: Compilation) -> Split:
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

    def of_testbench(self, path: str) -> Candidate | None:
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
