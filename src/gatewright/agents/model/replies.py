"""Extracts Verilog from a model's reply or a recorded answer, whether it is fenced or not."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from ...hdl.scanning import code
from ...models import Block, last_line, sections

_VERILOG = ("", "verilog", "systemverilog", "system", "system_verilog", "sv", "v")
_DIFFS = ("diff", "patch")
_NEVER_FILES = (*_DIFFS, "console", "log")
_INERT = r'//[^\n]*+|(?<![\w/*])/\*(?>.*?\*/)|"(?:\\.|[^"\\\n])*+"'
_HEAD = r"(?:macro)?(?P<kind>module|interface|package|primitive)\s+(?:(?:automatic|static)\s+)?(?P<name>\w+)"
_BODY = rf"(?:{_INERT}|.)*?(?:(?P<end>\bend(?P=kind)\b)(?:[ \t]*:[ \t]*\w+)?(?:[ \t]*//[^\r\n]*)?|\Z)"
_IN_CODE = re.compile(rf"(?s){_INERT}|\b{_HEAD}{_BODY}")
_IN_PROSE = re.compile(rf"(?ms){_INERT}|(?:^|(?<=[\]:]))[ \t\ufeff]*{_HEAD}(?=\s*(?:[#(;/]|import\b)){_BODY}")
_DIRECTIVE = r"`(?:define|undef|timescale|include|default_nettype|ifn?def|else|elsif|endif|resetall)\b(?!`)"
_DECLARATION = rf"{_DIRECTIVE}|(?:import|typedef|parameter|localparam|timeunit)\s"
_KEYWORD = r"module|interface|package|function|task|class|program|bind|always\w*|assign|initial|end\w*"
_STARTS_AS_CODE = re.compile(rf"[\s\ufeff]*(?:{_DECLARATION}|(?:{_KEYWORD})\b|\(\*|`\w+(?![^\n]*`)|.*;[ \t\r]*$)", re.M)
_MARKUP = re.compile(r"(?m)^[ \t]*(```|~~~)|</think")


class Part(Struct, frozen=True):
    """A module, interface or package, with the text that leads up to it."""

    name: str
    lead: str
    text: str


def code_blocks(reply: str) -> list[Block]:
    """A reply's code blocks, without outlines that elide code with `...`. Plain Verilog is one block, unchanged."""
    is_plain = _STARTS_AS_CODE.match(bare := _without_comments(reply)) and not _MARKUP.search(bare)
    found = (
        block
        for section in ([reply] if is_plain else sections(reply))
        for block in (_unfenced(section) if isinstance(section, str) else [section])
    )
    return [block for block in found if block.language not in _NEVER_FILES and not _is_sketch(block)]


def format_hint(reply: str) -> str:
    """A hint for the model, if its reply gives a change in a form that is never applied."""
    if "<tool_call>" in reply or "<function=" in reply:
        return "A tool call that is written as text is not run."
    languages = {section.language for section in sections(reply) if isinstance(section, Block)}
    return "A diff is not applied." if languages.intersection(_DIFFS) else ""


def is_source(block: Block) -> bool:
    return block.language in _VERILOG or any(match["name"] for match in _IN_PROSE.finditer(block.text))


def is_preamble(text: str) -> bool:
    """Whether it holds directives and nothing else."""
    return bool(re.fullmatch(rf"(?:\s*+{_DIRECTIVE}(?:\\\n|.)*+)+\s*", _without_comments(text)))


def split_modules(text: str) -> list[Part]:
    """The modules, interfaces and packages of some source. If there are any, together they make up the whole text."""
    found, at = [], 0
    for unit in (match for match in _IN_CODE.finditer(text) if match["name"]):
        found.append(Part(unit["name"], text[at : unit.start()], unit[0]))
        at = unit.end()
    return found and [*found[:-1], structs.replace(found[-1], text=found[-1].text + text[at:])]


def module_texts(texts: Iterable[str]) -> set[str]:
    """The text of each module in these sources, without comments and white space."""
    return {
        "".join(_without_comments(split_module.text).split()) for text in texts for split_module in split_modules(text)
    }


def joined(texts: Sequence[str], old: set[str]) -> str:
    """One file from its blocks, or nothing if they hold no module. A fragment is only quoted to explain something.

    A module's last version counts, but a bare header, or a quotation of one of the `old` versions, displaces no other.
    """
    cut = [split_modules(text) for text in texts]
    ranked = sorted(
        (_without_comments(part.text).count(";") > 1, not module_texts([part.text]) <= old, index, part.name)
        for index, found in enumerate(cut)
        for part in found
    )
    chosen = {name: index for *_, index, name in ranked}
    kept = [
        "".join(part.lead + (part.text if chosen[part.name] == index else "") for part in cut[index]) or text
        for index, text in enumerate(texts)
        if index in chosen.values() or (index < max(chosen.values(), default=0) and is_preamble(text))
    ]
    return "\n".join(kept)


def _without_comments(text: str) -> str:
    return code(text.encode(errors="replace")).decode()


def _is_sketch(block: Block) -> bool:
    has_gap = re.search(r"\.\.\.|\u2026", re.sub(r'".*?"', "", _without_comments(block.text)))
    return bool(has_gap and block.language in _VERILOG and split_modules(block.text))


def _unfenced(text: str) -> list[Block]:
    """The stretches of source in some text. Whatever could be source stays, so that a broken answer is not mended."""
    units = [match for match in _IN_PROSE.finditer(text) if match["name"]]
    if not any(unit["end"] for unit in units):
        return []
    found, at = [Block("")], 0
    for unit in [*units, None]:
        gap = text[at : unit.start() if unit else None]
        if re.search(r"[\w`]", bare := _without_comments(gap)) and not _STARTS_AS_CODE.match(bare):
            lead = re.search(rf"(?ms)^(?:{_DECLARATION}).*", gap) if unit else None
            found[-1] = structs.replace(found[-1], text=found[-1].text and f"{found[-1].text}\n")
            found.append(Block("", heading=last_line(gap[: lead.start() if lead else None])))
            gap = lead[0] if lead else ""
        found[-1] = structs.replace(found[-1], text=found[-1].text + gap + (unit[0] if unit else ""))
        at = unit.end() if unit else at
    return [block for block in found if block.text]
