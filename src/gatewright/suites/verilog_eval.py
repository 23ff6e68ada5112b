"""VerilogEval v2 and ChipBench: folders of NAME_prompt.txt, NAME_ref.sv and NAME_test.sv."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import structs

from ..hdl.scanning import code, units
from ..tools import read_text
from .errata import Published, with_errata
from .reading import Entry
from .task import Task, renamed, without_modules
from .testbench_task import MISMATCHES, simulated_task

_TOP, _MODEL = "TopModule", "RefModule"
_PARTS = ("_prompt.txt", "_test.sv", "_ref.sv")
_FENCE = re.compile(r"(?ms)^[ \t]*```\w*[ \t]*\n(.*?)^[ \t]*```")
_DEFINE = re.compile(r"(?m)^[ \t]*`define[ \t]+(\w+).*\n")


def verilog_eval(path: Path) -> Iterator[Entry]:
    """The repository also has the same tasks as code completion, which are taken only from their own folder."""
    chosen = path / "dataset_spec-to-rtl"
    return _entries("verilog-eval", chosen if chosen.is_dir() else path)


def chipbench(path: Path) -> Iterator[Entry]:
    return _entries("chipbench", path)


def _entries(suite: str, path: Path) -> Iterator[Entry]:
    """The folders are listed, since problems.txt is incomplete. With several, names start with the folder."""
    stems = {file.with_name(file.name.removesuffix(part)) for part in _PARTS for file in path.rglob(f"[!.]*{part}")}
    several = len({stem.parent for stem in stems}) > 1
    for stem in sorted(stems):
        name = f"{stem.parent.name}/{stem.name}" if several else stem.name
        yield name, partial(_task, suite, name, stem.parent.name.removeprefix("dataset_") if several else "", stem)


def _task(suite: str, name: str, group: str, stem: Path) -> Task:
    prompt, testbench, model = (read_text(stem.with_name(stem.name + part)) for part in _PARTS)
    published = with_errata(suite, stem.name, Published(prompt, testbench, model))
    prompt, start, provided = _take_code(published.prompt)
    model, errata = published.reference, published.errata
    if borrowed := _borrowed(model, provided) or _borrowed(model, without_modules(start, [_TOP])):
        model = f"{model}\n{borrowed}\n"
        errata = (*errata, "The reference lacks modules that the prompt provides. It now has its own copy.")
    model = _macros(model, published.testbench + provided) + model
    published = structs.replace(published, prompt=prompt, reference=renamed(model, _MODEL, _TOP), errata=errata)
    provided = without_modules(provided, list(units(start.encode())))
    return simulated_task(
        name,
        group,
        published,
        _TOP,
        MISMATCHES,
        beside={"private/model.sv": model.encode()},
        start=start,
        provided=_macros(provided, published.testbench) + provided if units(provided.encode()) else "",
    )


def _take_code(prompt: str) -> tuple[str, str, str]:
    """The prompt with its fenced modules moved to files: the design to debug, and the modules that it provides."""
    start = provided = ""
    blocks = [(block, units(block[1].encode())) for block in _FENCE.finditer(prompt) if "endmodule" in block[1]]
    for block, defined in reversed(blocks):
        if _TOP in defined and not start:
            start, pointer = block[1], f"(The code is in rtl/{_TOP}.sv.)"
        elif defined and _TOP not in defined:
            provided, pointer = block[1] + provided, f"(The project's files already hold {', '.join(defined)}.)"
        else:
            continue
        prompt = prompt[: block.start()] + pointer + prompt[block.end() :]
    return prompt, start, provided


def _borrowed(model: str, provided: str) -> str:
    """The provided modules, if the reference uses one that it does not define."""
    own, text = units(model.encode()), code(model.encode()).decode()
    lacking = any(name not in own and re.search(rf"\b{name}\b", text) for name in units(provided.encode()))
    return without_modules(provided, list(own)) if lacking else ""


def _macros(source: str, others: str) -> str:
    """The definitions, from other text, of the macros that the source uses before it defines them."""
    known = {match[1]: match[0].lstrip() for match in _DEFINE.finditer(others)}
    needed: dict[str, None] = {}
    defined = set()
    for definition, use in re.findall(r"`define\s+(\w+)|`(\w+)", source):
        defined.add(definition)
        if use in known and use not in defined:
            needed |= dict.fromkeys([*re.findall(r"`(\w+)", known[use]), use])
    return "".join(known[name] for name in needed if name in known)
