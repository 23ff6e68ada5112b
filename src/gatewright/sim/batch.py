"""Many short simulations in one launch of the sandbox, which would otherwise cost as much as they do."""

import math
import shlex
import signal
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, structs

from ..hdl import Design, declare_first, simulated_tops
from ..tools import Limits, Outcome, Stop, ToolError, program, run, scratch, stage
from . import icarus
from .building import ADAPTERS, Build, Simulator, build, compilation_unit, for_icarus, plain_paths
from .faults import unless_killed, was_killed

_COMPILE_LOG = "gatewright.log"
_STOPS = {128 + signal.SIGXCPU: Stop.TIME, 128 + signal.SIGXFSZ: Stop.OUTPUT}
_Job = tuple[str, Sequence[str | Path]]
"""A line of shell that prepares a simulation, and the simulation."""


class Setup(Struct, frozen=True):
    """A testbench, with its top named, and how to run it."""

    bench: Design
    simulator: Simulator = Simulator.ICARUS
    plusargs: tuple[str, ...] = ()
    seconds: float = 60
    """Of processor time, for each run, so that a busy machine changes no verdict."""
    output: str = ""
    """A file that the testbench writes, to be taken in place of what it prints."""


class Run(Outcome, frozen=True, kw_only=True):
    """A simulation, and what its compiler said."""

    simulator: Simulator
    compile_log: str


def run_built(setup: Setup, built: Build) -> Run:
    """One run by itself, with its standard error."""
    outcome = built.run(setup.plusargs, setup.seconds)
    if setup.output:
        written = built.folder / setup.output
        outcome = structs.replace(outcome, stdout=written.read_bytes() if written.is_file() else b"")
    return _as_run(outcome, built.simulator, built.log)


def _as_run(outcome: Outcome, simulator: Simulator, compile_log: str) -> Run:
    return Run(**structs.asdict(outcome), simulator=simulator, compile_log=compile_log)


def rerun(setup: Setup, built: Build, plusargs: Sequence[Sequence[str]]) -> list[Outcome | None]:
    """Run one build with each list of further plusargs."""
    command = [*ADAPTERS[built.simulator].command(built.folder), *setup.plusargs]
    return _launch(setup, built.folder, [("true", [*command, *more]) for more in plusargs])


def run_each(setup: Setup, designs: Sequence[Design]) -> list[Run | None]:
    """Compile and run the testbench with each sealed design. None for one that does not compile."""
    if setup.simulator != Simulator.ICARUS:
        return [_alone(setup, design) for design in designs]
    bench, jobs = declare_first(setup.bench), []
    with scratch() as folder:
        for number, design in enumerate(designs):
            unit, home = compilation_unit(bench, design), folder / str(number)
            stage(home, unit.staged)
            compile_ = _quoted(icarus.arguments(unit, simulated_tops(bench, unit), home, ()))
            jobs.append(
                (f'cd "$top"/{number} && {compile_} 2>{_COMPILE_LOG}', [*icarus.command(home), *setup.plusargs])
            )
        runs: list[Run | None] = []
        for number, outcome in enumerate(_launch(setup, folder, jobs)):
            log = (folder / str(number) / _COMPILE_LOG).read_text(errors="replace")
            runs.append(_as_run(outcome, setup.simulator, plain_paths(log)) if outcome else None)
    return [
        found or (_alone(setup, design) if for_icarus(design) != design else None)
        for design, found in zip(designs, runs, strict=True)
    ]


def _alone(setup: Setup, design: Design) -> Run | None:
    with build(setup.bench, design, setup.simulator) as built:
        outcome = rerun(setup, built, [()])[0] if built.ok else None
        return _as_run(outcome, built.simulator, built.log) if outcome else None


def _quoted(argv: Sequence[str | Path]) -> str:
    return shlex.join(map(str, argv))


def _launch(setup: Setup, folder: Path, jobs: Sequence[_Job]) -> list[Outcome | None]:
    """None for a job that does not compile. One that is killed is run again, and a second kill raises ToolError."""
    outcomes = _launch_once(setup, folder, jobs)
    again: dict[int, _Job] = {}
    for number, ((prepare, command), outcome) in enumerate(zip(jobs, outcomes, strict=True)):
        if outcome and was_killed(outcome):
            again[number] = prepare, icarus.repeated(command)
        elif outcome and command[0] == program("vvp"):
            outcomes[number] = icarus.settled(outcome)
            if outcomes[number] is None:
                again[number] = prepare, icarus.repeated(command)
    for number, outcome in zip(again, _launch_once(setup, folder, list(again.values())) if again else (), strict=True):
        outcomes[number] = outcome and unless_killed(outcome, "The simulator")
    return outcomes


def _launch_once(setup: Setup, folder: Path, jobs: Sequence[_Job]) -> list[Outcome | None]:
    # A soft limit on processor time has a signal of its own. A hard one could not be told from a kill.
    limits = f"ulimit -S -t {math.ceil(setup.seconds)}; ulimit -f {Limits().output >> 9}"
    lines = ["exec 2>/dev/null", "top=$PWD"]  # no absolute path, so that a kept folder can be moved
    for number, (prepare, command) in enumerate(jobs):
        printed, file = f'"$top"/gatewright.{number}', _quoted([setup.output])
        simulate = f'({limits}; exec {_quoted(command)}) >{printed}; echo "{number} $?"'
        collect = f"; : >{printed}; mv -f {file} {printed}" if setup.output else ""
        if_killed = f'case $? in 137|143) : >{printed}; echo "{number} 137";; esac'
        lines.append(f"if {prepare} >/dev/null; then {simulate}{collect}; else {if_killed}; fi")
    stage(folder, {"gatewright.sh": "\n".join(lines).encode()})
    whole = run(["/bin/sh", "gatewright.sh"], folder, limits=Limits(seconds=120 + 10 * setup.seconds * len(jobs)))
    if unless_killed(whole, "A batch of simulations").stopped:
        raise ToolError(f"{len(jobs)} simulations, with their compiles, did not end in {whole.seconds:.0f} s.")
    statuses = {int(number): int(status) for number, status in map(str.split, whole.out.splitlines())}
    return [
        Outcome(status, (folder / f"gatewright.{number}").read_bytes(), b"", whole.seconds, _STOPS.get(status))
        if (status := statuses.get(number)) is not None
        else None
        for number in range(len(jobs))
    ]
