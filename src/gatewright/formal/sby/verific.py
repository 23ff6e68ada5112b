"""A job that needs Verific's SVA: its script is read here, and its design goes through Gatewright's own compiler."""

import contextlib
import re
import shlex
from collections.abc import Iterator, Mapping

from msgspec import structs

from ... import hdl
from ...hdl import Design, Source
from ...hdl.sva.refusals import UnsupportedError
from ...hdl.sva.specification import Role
from ...hdl.sva.standalone import ready_to_prove
from ...tools import Files, InputError
from ..properties import PropertyResult, prove
from .jobs import Mode, Task
from .results import Outcome, PropertyVerdict

_READERS = ("read", "read_verilog", "verific")
_LANGUAGES = ("-sv", "-sv2005", "-sv2009", "-sv2012", "-sv2017", "-formal", "-vlog95", "-vlog2k", "-defer")
_WITHOUT_EFFECT = ("proc", "flatten", "opt_clean", "clean", "check", "stat", "memory_nordff", "async2sync", "dffunmap")
_TOP_SWITCHES = ("-check", "-simcheck", "-smtcheck", "-flatten", "-auto-top", "-nordff", "-import")


class UnreadError(Exception):
    """The script or the source has something that is not modelled."""


class _Script:
    """The design that a script reads. `unread` has each command whose effect is not known."""

    def __init__(self, task: Task, files: Files) -> None:
        self.unread: list[str] = []
        self._files, self._top = files, ""
        self._sources: list[Source] = []
        self._includes: list[str] = []
        self._parameters: dict[str, str] = {}
        self._changed: set[str] = set()
        self._macros(YOSYS="1")
        for words in _commands(task):
            try:
                is_known = self._follow(words[0], words[1:])
            except (IndexError, StopIteration, ValueError):
                is_known = False
            if not is_known:
                self.unread.append(" ".join(words))
        self.unread += [f"chparam ... {module}" for module in self._changed - {self._top}]

    @property
    def design(self) -> Design:
        """No reset is applied unless an assumption asks for it."""
        read = {source.path for source in self._sources}
        headers = tuple(Source(name, data) for name, data in self._files.items() if name not in read)
        parameters = tuple(self._parameters.items())
        return Design(
            tuple(self._sources),
            self._top,
            headers,
            tuple(self._includes),
            parameters=parameters,
            data=headers,
            resets=(),
        )

    def _macros(self, **values: str | None) -> None:
        """A file of its own keeps their order among the sources. None takes a macro away."""
        lines = (
            f"`undef {name}\n" + ("" if text is None else f"`define {name} {text}\n") for name, text in values.items()
        )
        self._sources.append(Source(f"macros_{len(self._sources)}.sv", "".join(lines).encode()))

    def _define(self, words: list[str]) -> None:
        self._macros(**{name: value or "1" for name, _, value in (word.partition("=") for word in words)})

    def _follow(self, command: str, words: list[str]) -> bool:
        if command in ("prep", "hierarchy") or (command == "verific" and words[0] == "-import"):
            return self._choose_top(iter(words), is_named_last=command == "verific")
        if command == "chparam":
            *settings, module = words
            self._changed.add(module)
            self._parameters |= zip(settings[1::3], settings[2::3], strict=True)
            return set(settings[::3]) == {"-set"}
        if command not in _READERS:
            return command in _WITHOUT_EFFECT
        if command == "verific" or words[0] == "-verific":
            self._macros(VERIFIC="1")
        if words[0] in ("-define", "-vlog-define"):
            self._define(words[1:])
        elif words[0] in ("-undef", "-vlog-undef"):
            self._macros(**dict.fromkeys(words[1:]))
        elif words[0] in ("-incdir", "-vlog-incdir"):
            self._includes += words[1:]
        elif words[0] not in ("-verific", "-noverific"):
            return self._read(words)
        return True

    def _read(self, words: list[str]) -> bool:
        is_formal = "-formal" in words
        self._macros(FORMAL="1" if is_formal else None, SYNTHESIS=None if is_formal else "1")
        self._define([word[2:] for word in words if word.startswith("-D")])
        self._includes += [word[2:] for word in words if word.startswith("-I")]
        names = [word for word in words if word not in _LANGUAGES and not word.startswith(("-D", "-I"))]
        self._sources += [Source(name, self._files[name]) for name in names if name in self._files]
        return all(name in self._files for name in names)

    def _choose_top(self, words: Iterator[str], is_named_last: bool) -> bool:
        for word in words:
            if word == "-top":
                self._top = next(words)
            elif word == "-chparam":
                name = next(words)
                self._parameters[name] = next(words)
            elif is_named_last and not word.startswith("-"):
                self._top = word
            elif word not in _TOP_SWITCHES:
                return False
        return True


def _commands(task: Task) -> Iterator[list[str]]:
    for line in task.script:
        for command in re.split(r";+(?:\s|$)", re.sub(r"(^|\s)#.*", "", line)):
            try:
                words = shlex.split(command, posix=False)
            except ValueError:
                words = command.split()
            if words:
                yield words


def top_of(task: Task) -> str:
    """The top module that the script names, or nothing."""
    return _Script(task, {}).design.top


def has_bind(task: Task, files: Files) -> bool:
    """Whether a `bind` is left after preprocessing. Where the script is not understood, whether any file has one."""
    script = _Script(task, files)
    is_unsure = any(command.split()[0] in (*_READERS, "script", "verilog_defines") for command in script.unread)
    texts = files.values() if is_unsure else [source.data for source in hdl.expand(script.design).sources]
    return any(
        re.search(rb"\bbind\s", re.sub(rb'(?s)"(\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', b"", text)) for text in texts
    )


def design_of(task: Task, files: Files) -> Design:
    """Ready for a proof. Raises UnreadError."""
    script = _Script(task, files)
    if script.unread:
        raise UnreadError(f"Gatewright reads it only if the script has no such command as `{script.unread[0]}`.")
    design = script.design
    with _unread_if_refused():
        if not design.top and not hdl.syntax_errors(design) and len(roots := hdl.roots(design)) == 1:
            design = structs.replace(design, top=roots[0])
        return ready_to_prove(design)


@contextlib.contextmanager
def _unread_if_refused() -> Iterator[None]:
    try:
        yield
    except (UnsupportedError, InputError) as error:
        raise UnreadError(str(error).split("\n")[0]) from None


def decide_with_sva(task: Task, files: Files, seconds: float, paths: Mapping[str, str]) -> list[PropertyVerdict]:
    """Raises UnreadError, so that no property is ever left out."""
    if task.skip:
        raise UnreadError("Gatewright reads it only without the `skip` option.")
    with _unread_if_refused():
        proof = prove(design_of(task, files), seconds=seconds, vacuity=False)
    role = Role.COVER if task.mode is Mode.COVER else Role.ASSERT
    results = [own for own in proof.results if own.assertion.role is role]
    if not results:
        raise UnreadError(f"The design has no `{role}`, and that is no pass.")
    results += [own for own in proof.results if own.assertion.role is Role.ASSUME]
    return [_within_depth(task, described(own, paths)) for own in results]


def described(result: PropertyResult, paths: Mapping[str, str]) -> PropertyVerdict:
    """With its depth in clock cycles."""
    assertion, waves = result.assertion, result.witness
    clock = waves.inputs[waves.clocks[0]] if waves and waves.clocks else None

    def cycle(step: int) -> int:
        return sum(clock[own : own + 2] == ["0", "1"] for own in range(step)) if clock else step

    last = cycle(max(0, len(waves) - 2) if clock else len(waves) - 1) if waves else 0
    return PropertyVerdict(
        assertion.label,
        f"{paths.get(assertion.path, assertion.path)}:{assertion.line}",
        Outcome(result.truth),
        last + 1 if waves else result.depth // 2,
        result.reason,
        waves,
        tuple(waves.outputs)[:6] if waves else (),
        last,
        None if result.loop is None else cycle(result.loop),
    )


def _within_depth(task: Task, own: PropertyVerdict) -> PropertyVerdict:
    """What a search of only the task's depth would say, where the mode asks for no more."""
    searched = own.depth - 1 if own.waves else own.depth if own.reason == "The time ran out." else 0
    if task.mode is Mode.BMC and own.verdict is Outcome.UNKNOWN and searched >= task.depth:
        return PropertyVerdict(own.name, own.place, Outcome.BOUNDED, task.depth)
    if task.mode in (Mode.BMC, Mode.COVER) and own.waves and own.loop is None and searched >= task.depth:
        outcome = Outcome.BOUNDED if task.mode is Mode.BMC else Outcome.UNREACHED
        return PropertyVerdict(own.name, own.place, outcome, task.depth, f"It is {own.verdict} in cycle {own.cycle}.")
    return own
