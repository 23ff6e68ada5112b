"""Answering a flow's stand-ins, and keeping the record of what it compiled and ran."""

import shlex
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from ...hdl import Refusal, Source
from ...project import DIALECTS, Compilation, parse_command
from ...sim.recording import PROBE_MODULE
from ...tools import InputError, ToolError, program
from .compilers import SIMULATION, compiler_names, compiler_reply, linked_simulation
from .placing import Placement, options
from .simulation_limit import SIMULATION_ENDED, SimulationLimit
from .stand_ins import Call, Reply
from .workspace import Workspace

_RUNS = ("vvp", "vsim", "xrun", "irun", "qrun")
"""Programs that simulate, and take plusargs."""
_BUILDS = ("verilator", "vcs", "xelab")
"""Programs that make another, which simulates."""
_ONLY_LOOKS = {"lint-only", "E", "xml-only", "json-only", "compile", "elaborate", "version", "V", "help", "h", "ID"}
_THROUGH_STAND_IN = """\
{command} && if [ -f {image} ] && head -n 1 {image} | grep -q '^#!.*vvp *$'; then
  {{ echo '#!/usr/bin/env vvp'; tail -n +2 {image}; }} >"$call.image" && cat "$call.image" >{image}
fi"""
"""A compiled image can be run as a program, and its first line names vvp by its absolute path."""


class Watcher:
    def __init__(
        self,
        space: Workspace,
        placement: Placement,
        search_path: str,
        cache: Path,
        *,
        plusargs: Sequence[str] = (),
        probe: Source | None = None,
        stop_at_first: bool = False,
    ) -> None:
        self.compilations: list[Compilation] = []
        """With paths from the project's root."""
        self.failed_compilations: list[Compilation] = []
        self.refusal: Refusal | None = None
        self.unread = ""
        """Why a command line could not be understood, and so was not run."""
        self.uses_cocotb = False
        self.compiled_design = False
        """Whether a simulator was given one of the design's own files, and not only what another tool made of it."""
        self._space, self._placement, self._search_path, self._cache = space, placement, search_path, cache
        self._plusargs, self._probe, self._stop_at_first = shlex.join(plusargs), probe, stop_at_first
        self._ran: dict[str, None] = {}
        self._built: dict[str, None] = {}
        self._watches_programs = False
        self.stop = threading.Event()
        self.limit: SimulationLimit | None = None
        self.has_stalled = False
        """Whether a simulation reached that limit."""

    @property
    def programs(self) -> dict[str, str]:
        """Only those that exist get a stand-in, since a flow may choose its simulator by what it finds."""
        simulators = {name: real for name in DIALECTS if (real := self._real(name))}
        return simulators | dict.fromkeys([*compiler_names(self._search_path), SIMULATION_ENDED], "")

    @property
    def simulators(self) -> list[str]:
        """Those that ran. Where a built program's start cannot be seen, it is taken to have run."""
        unseen = (name for name in self._built if name != "verilator" or not self._watches_programs)
        return list(dict.fromkeys([*self._ran, *unseen]))

    def answer(self, call: Call) -> Reply:
        name = call.argv[0]
        self.uses_cocotb |= any("cocotbvpi" in word for word in call.argv)
        if name == SIMULATION:
            self._ran["verilator"] = None
            return self._limited(Reply(f'exec -a "$2" "$1" "${{@:3}}" {self._plusargs}'))
        if name == SIMULATION_ENDED:
            if self.limit and self.limit.was_reached(call):
                self.has_stalled = True
                self.stop.set()
            return Reply("exit 0")
        if name not in DIALECTS:
            self._watches_programs |= not name.endswith("ar") and bool(linked_simulation(call.argv))
            return compiler_reply(call, self._search_path, self._cache)
        try:
            compilation = parse_command(call.argv, call.folder, call.env, self._space.read)
        except InputError as error:
            self.unread = f"{name} was not run. {error}"
            return _refuse(self.unread)
        return self._simulator_reply(call, compilation)

    def _limited(self, simulation: Reply) -> Reply:
        return self.limit.applied(simulation) if self.limit else simulation

    def _simulator_reply(self, call: Call, compilation: Compilation) -> Reply:
        name, sources = compilation.tool, (*compilation.sources, *compilation.libraries, *compilation.vhdl)
        command, files = f'{shlex.quote(self._real(name))} "$@"', {}
        if name == "verilator" and any(source.endswith("/uvm_pkg.sv") for source in sources):
            files["uvm_make.py"] = Path(__file__).with_name("uvm_make.py").read_bytes()
            command = f'MAKE="python3 $reply/uvm_make.py" {command}'
        if name == "verilator":  # as the Perl script of that name does
            command = f"ulimit -s unlimited 2>/dev/null; {command}"
        is_work = not _ONLY_LOOKS & options(compilation) and bool(sources or name not in ("verilator", "vcs"))
        if is_work and name in _RUNS:
            self._ran[compilation.simulator] = None
        if is_work and (name in _RUNS or "R" in options(compilation)):
            command += f" {self._plusargs}"
        recorded = self._from_root(compilation)
        if sources or is_work:
            self.compilations.append(recorded)
        if not sources:
            if is_work and name in _BUILDS:
                self._built[compilation.simulator] = None
            reply = Reply(command if name == "verilator" else f"exec {command}", files)
            return self._limited(reply) if is_work and name in _RUNS else reply
        if is_work and self._stop_at_first:
            self.stop.set()
            return Reply("exit 1")
        self.compiled_design |= self._placement.is_compiled_by(recorded)
        swapped = self._placement.swaps(compilation, call.folder)
        if isinstance(swapped, Refusal):
            self.refusal = swapped
            return _refuse("The design was refused.")
        if self._probe and is_work:
            files[f"{PROBE_MODULE}.sv"] = self._probe.data
            # As a library, it is not taken for a top in a build that lacks the design.
            before = {"iverilog": "-l", "verilator": "-Wno-fatal"}.get(name, "")
            command += f' {before} "$reply/{PROBE_MODULE}.sv"'
        if name == "iverilog":
            command = _THROUGH_STAND_IN.format(command=command, image=shlex.quote(_image(call.argv)))

        def on_end(status: int) -> None:
            if status and name not in _RUNS:
                self.failed_compilations.append(recorded)
            if is_work and name in _BUILDS and (not status or "R" in options(compilation)):
                self._built[compilation.simulator] = None

        return Reply(command, files, swapped, on_end)

    def _real(self, name: str) -> str:
        found = shutil.which(name, path=self._search_path) or ""
        if name == "verilator":
            try:  # the pinned build has no Perl to run its script
                binary = program("verilator_bin")
            except ToolError:
                return found
            return str(binary) if not found or Path(found).parent == binary.parent else found
        return found

    def _from_root(self, compilation: Compilation) -> Compilation:
        fields = ("sources", "libraries", "library_folders", "includes", "native", "vhdl", "lists")
        named = {field: tuple(map(self._placement.own_path, getattr(compilation, field))) for field in fields}
        return structs.replace(compilation, **named)


def _image(argv: Sequence[str]) -> str:
    """The file that iverilog writes."""
    named = [word[2:] or following for word, following in zip(argv, [*argv[1:], ""], strict=True) if word[:2] == "-o"]
    return named[-1] if named else "a.out"


def _refuse(why: str) -> Reply:
    return Reply(f"echo {shlex.quote(why)} >&2; exit 1")
