"""Tries one of a project's own tests for `init`, and makes it a check."""

import functools
import math
import posixpath
import re
import shlex
import textwrap
import time
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import structs

from ..gate import Gate, Verdict
from ..hdl.log_patterns import says_pass
from ..pack import Command, Harness, Settings
from ..project import Project, is_external
from ..project.cross_compilers import prefix_override
from ..project.own_commands import Origin, OwnCommand
from ..testing import Cause, Finding
from ..testing.expected_log import worth_expecting
from ..testing.flow import Checkout
from ..testing.flows import FlowRecord, record_flow
from ..testing.flows.missing import other_version
from ..tools import InputError, OutOfTimeError, git, time_limit
from .candidates import Candidate, Candidates, Outcome
from .compile import compile_pack
from .whole_project import links_of, whole_project

CHECKS_NOTHING = "It still passes with the design's outputs corrupted, so it checks nothing."
_INSTALL_SECONDS, _GLANCE_SECONDS = 3, 2
_NO_VERDICT = "It has no verdict of its own, so it must print what it does now. Read its `prints`."


class Trier:
    def __init__(self, path: Path, project: Project, commands: Sequence[OwnCommand]) -> None:
        self._path, self._project, self._commands = path, project, commands
        self.candidates = Candidates(project)
        self.installed_at = -math.inf
        """When a flow's Python packages were last installed, by `time.monotonic`."""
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
        if record.setup_seconds > _INSTALL_SECONDS:
            self.installed_at = max(self.installed_at, time.monotonic() - record.seconds)
        missing = re.search(r"it needs the program `(.+?)`", record.finding.feedback)
        if missing and command.origin in (Origin.MAKE, Origin.COCOTB):
            makefile = self._project.read(command.path).decode(errors="replace")
            if (override := prefix_override(makefile, missing[1])) and not check.run.endswith(override):
                self._overrides[command.path] = override
                return self._record(command, seconds, stop_at_first=stop_at_first)
        return record

    def _as_recorded(self, command: OwnCommand, record: FlowRecord) -> Candidate:
        return self.candidates.of_flow(command, self.as_check(command), record)

    def start(self, command: OwnCommand, seconds: float) -> Candidate | None:
        """Run a command up to its first compile. None if it ends well without one, or compiles only for a lint."""
        if command.origin is Origin.SBY:
            return self.candidates.of_job(command)
        record = self._record(command, seconds, stop_at_first=True)
        if record.finding.cause is Cause.NOT_APPLICABLE:
            return self._as_recorded(command, record)
        if record.finding.verdict == Verdict.PASS:
            return None
        note = f"It compiled nothing in {seconds:.0f} s." if record.finding.timed_out else _reason(record.finding)
        return Candidate(self.as_check(command), Outcome.ERROR, record.seconds, note)

    def finish(
        self, command: OwnCommand, started: Candidate, seconds: float, known: Collection[tuple[str, ...]]
    ) -> Candidate | None:
        """Run a command as written, and then as a check. None if it only compiles, or only runs `known` simulations."""
        if command.origin is Origin.SBY:
            return self._gated(self.candidates.of_job(command), seconds, control=False)
        record = self._record(command, seconds, stop_at_first=False)
        finding = record.finding
        if finding.verdict == Verdict.PASS and not record.simulated:
            return None
        # A run that was cut short may not even have reached the compile that its start did.
        found = self._as_recorded(command, record) if record.compilations else self.as_now(command, started)
        found = structs.replace(found, seconds=record.seconds)
        if found.simulations and all(build in known for build in found.simulations):
            return None
        if finding.timed_out:
            return self._cannot_end(found, record) or structs.replace(found, outcome=Outcome.UNFINISHED)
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

    def _cannot_end(self, found: Candidate, record: FlowRecord) -> Candidate | None:
        """A test that was written for another release of its simulator may never start its clock under this one."""
        if not record.simulated or not other_version(record.finding.tool, self._copy[0].files):
            return None
        brief = structs.replace(found, check=structs.replace(found.check, simulation_timeout=_GLANCE_SECONDS))
        tried = self._gated(brief, _with_slack(record.seconds), control=False, explain=True)
        return tried if tried.outcome is Outcome.ERROR else None

    def _unheard(self, found: Candidate, record: FlowRecord, seconds: float) -> set[str]:
        """The testbenches of other tops whose failure would not fail the command, as far as `seconds` can show."""
        if not (design := found.check.design):
            return set()
        benches: dict[str, set[str]] = {}
        for parts in (self.candidates.split(build) for build in record.compilations if build.sources):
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

    def _gated(self, found: Candidate, seconds: float, *, control: bool, explain: bool = False) -> Candidate:
        started, design = time.monotonic(), found.check.design
        edit = tuple(path for path in design.sources if not is_external(self._project.locate(path))) if design else ()
        edit = edit or found.interfaces
        check = structs.replace(found.check, name="", **({"control": control} if found.check.is_test else {}))
        settings = Settings(edit=edit, grant=tuple(found.grants), checks=(check,))
        try:
            with time_limit(seconds):
                pack = compile_pack(Harness(self._path, settings, ""))
                (finding,) = Gate(pack).evaluate(pack.start, explain=explain).checks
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
