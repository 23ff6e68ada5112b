"""Filling in prompt templates, and reading the fenced code blocks of a model's reply."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    import jinja2

_OPENING = re.compile(r"(?P<before>[^`]*?|.*[.:] ?)(?P<fence>`{3,}|~{3,})(?P<info>[^`]*)")
_CODE_AFTER_FENCE = re.compile(r"(?m)^([^`\n]*`{3,}\w*?) *(?=module\s+\w+\s*[#(;])")
_THINKING = re.compile(r"(?s)\A.*</think(?:ing)?>|\A\s*<think(?:ing)?>.*")


class Block(Struct, frozen=True):
    """A fenced block of a reply."""

    text: str
    info: str = ""
    """What follows the opening fence: a language, a path, or both."""
    heading: str = ""
    """The last line before it that is not blank."""
    is_closed: bool = True

    @property
    def language(self) -> str:
        return re.split(r"[\s:{,]", self.info.lower())[0]


def spoken(text: str) -> str:
    """A reply without its <think> section."""
    return _THINKING.sub("", text)


def blocks(text: str) -> list[Block]:
    return [section for section in sections(text) if isinstance(section, Block)]


def sections(text: str) -> Iterator[Block | str]:
    """A reply's fenced blocks and the prose around them, outside its <think> section. Its end ends the last block."""
    lines = iter(_CODE_AFTER_FENCE.sub("\\1\n", spoken(text).replace("\r\n", "\n")).split("\n"))
    prose: list[str] = []
    for line in lines:
        opening = _OPENING.fullmatch(line)
        if not opening or (opening["before"].strip() and not re.fullmatch(r"`+\w+\s*", line[opening.start("fence") :])):
            prose.append(line)
            continue
        mark, body, closing = f"{opening['fence']}+", [], None
        indent = "" if opening["before"].strip() else opening["before"]
        for inner in lines:
            closing = re.fullmatch(rf"(\s*|.*?(?:;|\bend\w*)\s*(?:/[/*].*?)?){mark}\s*", inner)
            if closing := closing or re.match(rf"(.*\bendmodule)\s*{mark}", inner):
                body += [closing[1]] if closing[1].strip() else []
                break
            body.append(inner)
        yield (before := "\n".join([*prose, opening["before"]]))
        if code := "\n".join(row.removeprefix(indent) for row in body).strip("\n"):
            yield Block(f"{code}\n", opening["info"].strip(), last_line(before), bool(closing))
        prose = []
    yield "\n".join(prose)


def last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2].strip()


def fence(text: str, info: str = "") -> str:
    """Text as a fenced block that nothing in it can close."""
    mark = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{mark}{info}\n{text.rstrip()}\n{mark}"


def render(template: Path, /, **values: object) -> str:
    """A Jinja template file, filled in. The filter `fence` makes a fenced block."""
    return _environment(template.parent).get_template(template.name).render(values).strip()


@functools.cache
def _environment(folder: Path) -> "jinja2.Environment":
    import jinja2

    loader = jinja2.FileSystemLoader(folder)
    environment = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["fence"] = fence
    return environment
