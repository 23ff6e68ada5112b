"""The model's conversations that write a hybrid testbench: the module header, draft designs, stimulus and checker."""

import keyword
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, structs

from ..hdl import Design, Interface
from ..models import Client, Conversation, Reply, render
from ..sim import Waves
from ..tools import GatewrightError, digest, in_parallel
from . import hybrid
from .consensus import Draft, as_draft
from .header import Header, find_header
from .hybrid import Fault
from .plan import Parameters, Scenario, StimulusPlan
from .report import Stage

_PROMPTS = Path(__file__).with_name("prompts")
_PYTHON = ("python", "py", "python3")
VERILOG = ("verilog", "systemverilog", "sv", "v")
_ADVICE = ("", "Take care over the corner cases.", "Keep to the wording, and assume nothing.")
_ASSUMED = re.compile(r"(?im)^\W*assumed\W*:[\s*`]*(?!none\b|nothing\b)(\S.*)")
_RULING = re.compile(r'\W*([AB])\b[^"“]*["“](.{8,})["”]')
_Value = TypeVar("_Value")


class Tries(Struct, frozen=True):
    """AutoBench's limits, and CorrectBench's for corrections."""

    scenarios: int = 3
    """Requests for the scenarios that a driver left out."""
    debug: int = 5
    """Repairs and fresh starts, for the driver and for the checker each."""
    reboot_after: int = 2
    """Failed repairs in a row, after which a track is written afresh."""
    corrections: int = 3
    restarts: int = 2
    """Fresh checkers, each after that many corrections have not won the drafts over."""
    drafts: int = 10


class Brief(Struct, frozen=True):
    """All that a model is told of the design."""

    specification: str
    top: str = ""
    context: dict[str, str] = {}
    """Files that the specification may refer to, by path."""
    parameters: Parameters = ()
    clocks: Sequence[str] | None = None
    resets: Sequence[str] | None = None


class NoTestbench(GatewrightError):
    """The model did not write code that runs, within the limits."""


def prompt(name: str, **values: object) -> str:
    return render(_PROMPTS / f"{name}.md", **values)


class Author:
    """Asks the model about one specification, and records each stage for the report."""

    def __init__(self, client: Client, brief: Brief, tries: Tries) -> None:
        self.client, self.brief, self.tries = client, brief, tries
        self.stages: list[Stage] = []

    def note(self, stage: str, outcome: str) -> None:
        self.stages.append(Stage(stage, outcome))

    def open(self, name: str, template: str, **values: object) -> tuple[Conversation, Reply]:
        talk = self.client.conversation(name, prompt("role"))
        return talk, talk.ask(prompt(template, specification=prompt("brief", **structs.asdict(self.brief)), **values))

    def header(self) -> Header:
        """The specification's own, or else one that the model proposes, which then becomes part of it."""
        top, parameters = self.brief.top, self.brief.parameters
        if found := find_header(self.brief.specification, top, parameters):
            self.note("header", f"`{found.interface.top}`, from the specification")
            return found.with_clocking(self.brief.clocks, self.brief.resets)
        talk, reply = self.open("header", "header", top=top)
        for turn in range(self.tries.debug + 1):
            if turn:
                fault = f"That is no header{f' of `{top}`' if top else ''} that compiles alone and has an output."
                reply = talk.ask(prompt("debug", fault=fault))
            if found := find_header(reply.code(*VERILOG) or reply.text, top, parameters, whole=True):
                agreed = prompt("agreed", specification=self.brief.specification, header=found.text)
                self.brief = structs.replace(self.brief, specification=agreed)
                self.note("header", f"proposed by the model:\n{found.text}")
                return found.with_clocking(self.brief.clocks, self.brief.resets)
        raise NoTestbench("The model proposed no module header that compiles. Put one in the specification.")

    def drafts(self, numbers: range, top: str) -> list[tuple[str, Draft | str]]:
        """Independent designs by name, asked for at once. One that does not compile has one chance to be mended."""
        return in_parallel(lambda number: self._draft(number, top), numbers, jobs=len(numbers))

    def _draft(self, number: int, top: str) -> tuple[str, Draft | str]:
        name = f"draft-{number}"
        talk, reply = self.open(name, "draft", advice=_ADVICE[(number - 1) % len(_ADVICE)], top=top)

        def read(reply: Reply) -> Draft | str:
            design = Design.of(reply.code(*VERILOG) or reply.text, top, f"{name}.sv")
            design = design.with_clocking(self.brief.clocks, self.brief.resets)
            return as_draft(name, structs.replace(design, parameters=self.brief.parameters))

        draft = read(reply)
        if isinstance(draft, str):
            draft = read(talk.ask(prompt("debug", fault=draft)))
        assumptions = tuple(line.strip("` ")[:200] for line in _ASSUMED.findall(reply.text)[:3])
        return name, draft if isinstance(draft, str) else structs.replace(draft, assumptions=assumptions)

    def ruling(self, number: int, question: str, table: str, readings: dict[str, Sequence[Draft]]) -> str:
        """Which of two readings is right, "A" or "B". Nothing, unless the model quotes the specification for it."""
        assumptions = [
            (label, text) for label in readings for draft in readings[label][:1] for text in draft.assumptions
        ]
        _, reply = self.open(f"question-{number}", "question", question=question, table=table, assumptions=assumptions)
        self.note("question", f"{question}\n{table}\n{reply.text.strip()[:300]}")
        answer = _RULING.match(reply.text)
        quoted = _plain(answer[2]) if answer else ""
        return answer[1] if answer and quoted and quoted in _plain(self.brief.specification) else ""


class _Track:
    """Code that is repaired in its own conversation, and written afresh when repairs fail."""

    name = ""

    def __init__(self, author: Author, interface: Interface) -> None:
        self._author, self._face, self._spent, self._started = author, interface, 0, 0
        self.code = ""
        self.start()

    def start(self) -> None:
        self._started += 1
        interface = self._face
        self._talk, reply = self._author.open(
            f"{self.name}-{self._started}",
            self.name,
            circuit="sequential" if interface.clocks else "combinational",
            clocks=[clock.name for clock in interface.clocks],
            resets=[f"{reset.name}={1 - reset.active}" for reset in interface.resets],
            outputs=[port.name for port in interface.outputs],
            keywords=[port.name for port in interface.inputs if keyword.iskeyword(port.name)],
            most=hybrid.MOST_CYCLES,
        )
        self.code = reply.code(*_PYTHON) or ""
        self._read(reply.text)

    def _read(self, text: str) -> None:
        raise NotImplementedError

    def _debugged(self, attempt: Callable[[], _Value | Fault]) -> _Value:
        tries, failed = self._author.tries, 0
        while isinstance(result := attempt() if self.code else Fault("There is no fenced Python block."), Fault):
            if self._spent == tries.debug:
                raise NoTestbench(
                    f"The model's {self.name} does not run, after {tries.debug} more tries.\n{result.message}"
                )
            self._spent += 1
            if failed == tries.reboot_after:
                self._author.note("reboot", f"the {self.name}: {result.message}")
                self.start()
                failed = 0
            else:
                self._author.note("auto-debug", f"the {self.name}: {result.message}")
                self.code = self._talk.ask(prompt("debug", fault=result.message)).code(*_PYTHON) or ""
                failed += 1
        return result


class Driver(_Track):
    name = "driver"

    def _read(self, text: str) -> None:
        listed = re.findall(
            r"(?m)^\s*(?:[-*]|\d+[.)])?\s*[`*]*([A-Za-z_]\w*)(?:\(\))?[`*]*\s*:[`*]*\s*(.*)",
            _section(text, "Scenarios"),
        )
        self._listed: dict[str, str] = dict(listed)
        self._author.note("testbench specification", _section(text, "Specification"))
        self._author.note("scenarios", "\n".join(f"{name}: {what}" for name, what in self._listed.items()))
        self._author.note("driver", f"{len(self.code.splitlines())} lines of Python")

    def scenarios(self) -> list[Scenario]:
        """The code's scenarios, after asking for any that were listed and left out."""
        for turn in range(self._author.tries.scenarios + 1):
            found = self._debugged(lambda: self._played(0))
            missing = [name for name in self._listed if name not in found]
            self._author.note(
                "scenario check", f"missing: {', '.join(missing)}" if missing else f"all {len(found)} are driven"
            )
            if not missing or turn == self._author.tries.scenarios:
                break
            self.code += "\n\n" + (self._talk.ask(prompt("missing", names=missing)).code(*_PYTHON) or "")
        return list(found.values())

    def replayed(self, seed: int) -> list[Scenario]:
        """The same scenarios with other random numbers, if they run."""
        found = self._played(seed)
        return [] if isinstance(found, Fault) else list(found.values())

    def _played(self, seed: int) -> dict[str, Scenario] | Fault:
        names = self._listed or re.findall(r"(?m)^def ([A-Za-z]\w*)\(\)", self.code)
        return hybrid.scenarios(self.code, {name: name.replace("_", " ") for name in names}, self._face, seed)


class Checker(_Track):
    name = "checker"
    _last: tuple[str, Waves | Fault] | None = None

    def _read(self, text: str) -> None:
        self._author.note("checking rules", _section(text, "Rules"))
        self._author.note("checker", f"{len(self.code.splitlines())} lines of Python")

    def expected(self, plan: StimulusPlan) -> Waves:
        return self._debugged(lambda: self.attempt(plan.waves))

    def attempt(self, waves: Waves) -> Waves | Fault:
        """What the code expects, as it is. The last answer is kept, since a vote asks for it again and again."""
        key = digest(self.code, waves.inputs)
        if self._last is None or self._last[0] != key:
            self._last = key, hybrid.expected(self.code, self._face, waves)
        return self._last[1]

    def correct(self, against: int, drafts: int, table: str) -> bool:
        """Show the model where the drafts outvote it. False if it stands by its code."""
        reply = self._talk.ask(prompt("correct", against=against, drafts=drafts, table=table))
        code = reply.code(*_PYTHON) or self.code
        changed, self.code = code != self.code, code
        self._author.note(
            "correction", f"{'corrected' if changed else f'kept ({reply.text.strip()[:300]})'}, after:\n{table}"
        )
        return changed


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _section(text: str, title: str) -> str:
    found = re.search(rf"(?ims)^(?:#+|\*\*) *(?:\w+ )?{title}\W*?$(.*?)(?=^#+ |^\*\*[\w ]+\W*$|^```|\Z)", text)
    return found[1].strip() if found else ""
