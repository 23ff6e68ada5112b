"""Finds a project's own tests for `init`, within a time budget, and chooses those that the harness will run."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import structs

from ..project import Finder, Project, stem
from ..project.design_split import is_vendored
from ..project.own_commands import Origin, OwnCommand, find_commands
from ..tools import in_parallel
from .candidates import Candidate, Outcome
from .trying import CHECKS_NOTHING, Trier

_ALWAYS_STARTED, _ALWAYS_TRIED = 12, 4
"""So many commands, and testbenches, are tried however long they take."""
_TEST_SHARE = 1 / 3
"""Of the budget, for any one test."""
_START_SECONDS, _OTHER_START_SECONDS = 30, 10
"""For a command to reach its first compile. One that the project does not call a test may be a synthesis."""
_QUICK_SECONDS = 3
_OWN_FOLDER = (Origin.COCOTB, Origin.PYTEST)
"""Their tests are in Python, so two that build the same Verilog are different tests."""

_Started = tuple[OwnCommand, Candidate]


class Survey:
    """`scope` is a file or folder from the root. Its tests are taken or, if it has none, the tests of its Verilog."""

    def __init__(
        self, path: Path, project: Project, scope: str, top: str, seconds: float, report: Callable[[Candidate], None]
    ) -> None:
        self._project, self._finder, self._seconds, self._report = project, Finder(project), seconds, report
        self._scope, self._top = scope, top
        commands, self._benches = self._sources_of_tests(self._is_in_scope)
        self._only_of_scope = bool(scope) and not commands and not self._benches
        if self._only_of_scope:
            commands, self._benches = self._sources_of_tests(lambda path: not is_vendored(path))
        names = [top] if top else [stem(path) for path in self._finder.verilog if self._is_in_scope(path) and scope]
        self._commands = sorted(commands, key=lambda found: not any(name in found.path + found.run for name in names))
        self._trier = Trier(path, project, self._commands)
        self.found: list[tuple[Candidate, bool]] = []
        """Each test, and whether it goes into the harness."""

    def _is_in_scope(self, path: str) -> bool:
        folder = f"{self._scope}/" if self._scope else ""
        return path == self._scope or (path.startswith(folder) and not is_vendored(path.removeprefix(folder)))

    def _sources_of_tests(self, is_wanted: Callable[[str], bool]) -> tuple[list[OwnCommand], list[str]]:
        finder = self._finder
        benches = [path for path in finder.verilog if is_wanted(path) and finder.is_testbench(path)]
        benches = [path for path in benches if finder.instantiated([path]) - finder.defined([path])]
        # What a testbench instantiates is part of it, and no test of its own.
        parts = {name for path in benches for name in finder.instantiated([path]) - finder.defined([path])}
        benches = [path for path in benches if not set(finder.modules(path)) <= parts]
        return find_commands(self._project, is_wanted), benches

    def _is_relevant(self, found: Candidate) -> bool:
        if not self._top and not self._only_of_scope:
            return True
        design = [self._project.locate(path) for path in found.check.design.sources] if found.check.design else []
        return self._top in self._finder.defined(design) if self._top else any(map(self._is_in_scope, design))

    def run(self) -> None:
        self._deadline = time.monotonic() + self._seconds / 2
        starts = in_parallel(self._start, list(enumerate(self._commands)))
        started = [(command, found) for command, found in zip(self._commands, starts, strict=True) if found]
        self._deadline = max(self._deadline, time.monotonic()) + self._seconds / 2
        self._deadline = min(self._deadline, time.monotonic() + self._seconds * 2 / 3)
        groups = _by_testbench([pair for pair in started if pair[1].simulations and self._is_relevant(pair[1])])
        tried = [pair for pairs in in_parallel(self._finish, list(enumerate(groups))) for pair in pairs]
        untried = Outcome.UNTRIED
        tried = [(own, self._trier.as_now(own, found) if found.outcome is untried else found) for own, found in tried]
        blocked = [found for command, found in started if not found.simulations and command.is_named_test]
        covered = self._choose(tried, some_cannot_run=any(map(_is_blocked, blocked)))
        self._try_testbenches(covered, has_flow=bool(tried or blocked))
        names = {found.check.name for found, _ in self.found}
        for found in blocked if not self._top and not self._only_of_scope else ():
            if found.check.name not in names or found.outcome is Outcome.UNTRIED:
                names.add(found.check.name)
                self.found.append((found, False))

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _share(self) -> float:
        return max(self._seconds * _TEST_SHARE, 1)

    def _start(self, numbered: tuple[int, OwnCommand]) -> Candidate | None:
        number, command = numbered
        # Installing happens once, and must not make the first draft poorer than the second.
        self._deadline = max(self._deadline, self._trier.installed_at + self._seconds / 2)
        if number >= _ALWAYS_STARTED and self._is_late():
            return Candidate(self._trier.as_check(command))
        seconds = max(self._seconds, _START_SECONDS) if command.is_named_test else _OTHER_START_SECONDS
        return self._trier.start(command, seconds)

    def _finish(self, numbered: tuple[int, list[_Started]]) -> list[_Started]:
        """Run commands that build one testbench, until one simulates. After a quick one, the others may add to it."""
        number, group = numbered
        tried: list[_Started] = []
        for command, started in group:
            if self._is_late() and (number >= _ALWAYS_TRIED or command != group[0][0]):
                return [*tried, (command, started)] if all(_is_blocked(found) for _, found in tried) else tried
            known = {build for _, found in tried if not _is_blocked(found) for build in found.simulations}
            if command.origin is Origin.FUSESOC and started.simulations[0] in known:  # a target has one build
                continue
            # What a program prints may have to go into the draft, so it must be seen to end.
            seconds = self._seconds if started.runs_program and not command.needs else self._share()
            if found := self._trier.finish(command, started, seconds, known):
                tried.append((command, found))
                self._report(found)
                if found.note == CHECKS_NOTHING or (found.seconds > _QUICK_SECONDS and not _is_blocked(found)):
                    break
        return tried

    def _choose(self, tried: Sequence[_Started], some_cannot_run: bool) -> set[str]:
        """Keep each command that adds a simulation, those that run the fewest first. Gives their testbenches."""
        seen: set[tuple[str, ...]] = set()
        kept: dict[OwnCommand, tuple[Candidate, bool]] = {}
        lacks = {command.path: found.note for command, found in tried if "it needs" in found.note}
        ran = {_family(command) for command, found in tried if found.outcome not in (Outcome.ERROR, Outcome.UNTRIED)}
        for command, found in sorted(tried, key=lambda pair: _preference(pair[1])):
            is_open = found.outcome in (Outcome.UNFINISHED, Outcome.UNTRIED)
            # Where a run was cut short, its options are not all known.
            own = {build[:1] if is_open or _is_blocked(found) else build for build in found.simulations}
            is_other_try = _is_blocked(found) and any(
                (other.path, other.name) == (command.path, command.name) for other in kept
            )
            if is_other_try or (own <= seen and command.origin not in _OWN_FOLDER):
                continue
            if found.outcome is not Outcome.PASS and not found.may_simulate:
                continue
            if is_open and command.needs:
                found = structs.replace(found, outcome=Outcome.ERROR, note=f"It may never end without {command.needs}.")
            elif is_open and command.origin is Origin.MAKE and (lack := lacks.get(command.path)):
                note = f"It did not end in time, and its makefile has tests that cannot run. {lack}"
                found = structs.replace(found, outcome=Outcome.ERROR, note=note)
            if command.is_named_test or found.note == CHECKS_NOTHING or not (is_open or _is_blocked(found)):
                # Where tests cannot run, one that was never tried may well be like them, unless those beside it ran.
                is_unlike = some_cannot_run and bool(ran) and _family(command) not in ran
                is_doubtful = (
                    (bool(lacks) or is_unlike)
                    and found.outcome is Outcome.UNTRIED
                    and command.origin not in _OWN_FOLDER
                )
                kept[command] = (found, not _is_blocked(found) and not is_doubtful)
                seen |= {*own, *(build[:1] for build in own)}
        self.found += [kept[command] for command, _ in tried if command in kept]
        # A command may hide the verdict of a testbench that has one, as in a log file. A program's run has none.
        covering = (found for _, found in tried if found.note != CHECKS_NOTHING or found.runs_program)
        return {path for found in covering for path in found.bench}

    def _try_testbenches(self, covered: set[str], *, has_flow: bool) -> None:
        benches = [path for path in self._benches if path not in covered]

        def tried(numbered: tuple[int, str]) -> Candidate | None:
            number, path = numbered
            is_late = number >= _ALWAYS_TRIED and self._is_late()
            found = self._trier.candidates.of_testbench(path)
            if not found or not self._is_relevant(found):
                return None
            if not is_late and found.outcome is Outcome.UNTRIED:
                self._report(found := self._trier.checked(found, self._share()))
            return found

        results = list(filter(None, in_parallel(tried, list(enumerate(benches)))))
        # A testbench that the project does not run this way may not work this way, so it must be seen to.
        wanted = {Outcome.PASS, Outcome.FAIL}
        has_test = any(is_drafted for _, is_drafted in self.found) or any(found.outcome in wanted for found in results)
        wanted |= set() if has_flow and has_test else {Outcome.UNFINISHED}
        self.found += [(found, found.outcome in wanted) for found in results]


def _family(command: OwnCommand) -> tuple[str, ...]:
    """The same for the commands of one file, and of the files in folders side by side."""
    *folders, _ = command.path.split("/")
    return (*folders[:-1], "*") if folders else ()


def _is_blocked(found: Candidate) -> bool:
    return found.outcome is Outcome.ERROR


def _preference(found: Candidate) -> tuple[bool, bool, int]:
    """Of the tries that are no use, one that ran says more than one that was started in the wrong folder."""
    return _is_blocked(found), found.note != CHECKS_NOTHING, len(found.simulations)


def _by_testbench(started: Sequence[_Started]) -> list[list[_Started]]:
    in_python = [[pair] for pair in started if pair[0].origin in _OWN_FOLDER]
    taken = {found.simulations[0][0] for ((_, found),) in in_python}
    groups: dict[str, list[_Started]] = {}
    for command, found in started:
        if (bench := found.simulations[0][0]) not in taken:
            groups.setdefault(bench, []).append((command, found))
    return [*in_python, *groups.values()]
