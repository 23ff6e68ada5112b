"""The code that a reply offers, whether it comes from a model in a run or is a recorded answer."""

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


def offered(reply: str) -> list[Block]:
    """A reply's blocks, fenced or not, without its sketches. Plain Verilog is one block, exactly as it is."""
    is_plain = _STARTS_AS_CODE.match(bare := _bare(reply)) and not _MARKUP.search(bare)
    found = (
        block
        for each in ([reply] if is_plain else sections(reply))
        for block in (_unfenced(each) if isinstance(each, str) else [each])
    )
    return [each for each in found if each.language not in _NEVER_FILES and not _is_sketch(each)]


def unused(reply: str) -> str:
    """For the model: a change in the reply that is in a form which is never applied."""
    if "<tool_call>" in reply or "<function=" in reply:
        return "A tool call that is written as text is not run."
    languages = {each.language for each in sections(reply) if isinstance(each, Block)}
    return "A diff is not applied." if languages.intersection(_DIFFS) else ""


def is_source(block: Block) -> bool:
    return block.language in _VERILOG or any(each["name"] for each in _IN_PROSE.finditer(block.text))


def is_preamble(text: str) -> bool:
    """Whether it holds directives and nothing else."""
    return bool(re.fullmatch(rf"(?:\s*+{_DIRECTIVE}(?:\\\n|.)*+)+\s*", _bare(text)))


def parts(text: str) -> list[Part]:
    """Source, cut up. If there are any, they add up to the text."""
    found, at = [], 0
    for unit in (each for each in _IN_CODE.finditer(text) if each["name"]):
        found.append(Part(unit["name"], text[at : unit.start()], unit[0]))
        at = unit.end()
    return found and [*found[:-1], structs.replace(found[-1], text=found[-1].text + text[at:])]


def versions(texts: Iterable[str]) -> set[str]:
    """The modules in these texts, whatever their comments and spacing."""
    return {"".join(_bare(each.text).split()) for text in texts for each in parts(text)}


def joined(texts: Sequence[str], old: set[str]) -> str:
    """One file from its blocks, or nothing if they hold no module. A fragment is only quoted to explain something.

    A module's last version counts, but a bare header, or a quotation of one of the `old` versions, displaces no other.
    """
    cut = [parts(text) for text in texts]
    ranked = sorted(
        (_bare(each.text).count(";") > 1, not versions([each.text]) <= old, index, each.name)
        for index, found in enumerate(cut)
        for each in found
    )
    chosen = {name: index for *_, index, name in ranked}
    kept = [
        "".join(each.lead + each.text * (chosen[each.name] == index) for each in cut[index]) or text
        for index, text in enumerate(texts)
        if index in chosen.values() or (index < max(chosen.values(), default=0) and is_preamble(text))
    ]
    return "\n".join(kept)


def _bare(text: str) -> str:
    return code(text.encode(errors="replace")).decode()


def _is_sketch(block: Block) -> bool:
    has_gap = re.search(r"\.\.\.|\u2026", re.sub(r'".*?"', "", _bare(block.text)))
    return bool(has_gap and block.language in _VERILOG and parts(block.text))


def _unfenced(text: str) -> list[Block]:
    """The stretches of source in some text. Whatever could be source stays, so that a broken answer is not mended."""
    units = [each for each in _IN_PROSE.finditer(text) if each["name"]]
    if not any(each["end"] for each in units):
        return []
    found, at = [Block("")], 0
    for unit in [*units, None]:
        gap = text[at : unit.start() if unit else None]
        if re.search(r"[\w`]", bare := _bare(gap)) and not _STARTS_AS_CODE.match(bare):
            lead = re.search(rf"(?ms)^(?:{_DECLARATION}).*", gap) if unit else None
            found[-1] = structs.replace(found[-1], text=found[-1].text and f"{found[-1].text}\n")
            found.append(Block("", heading=last_line(gap[: lead.start() if lead else None])))
            gap = lead[0] if lead else ""
        found[-1] = structs.replace(found[-1], text=found[-1].text + gap + (unit[0] if unit else ""))
        at = unit.end() if unit else at
    return [each for each in found if each.text]
