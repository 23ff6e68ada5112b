"""Prompts from templates, and fenced blocks in and out of them."""

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    import jinja2

_OPENING = re.compile(r"(?P<before>[^`]*?|.*[.:] ?)(?P<fence>`{3,}|~{3,})(?P<info>[^`]*)")


class Block(Struct, frozen=True):
    """A fenced block of a reply."""

    text: str
    info: str = ""
    """What follows the opening fence: a language, a path, or both."""
    heading: str = ""
    """The last line before it that is not blank."""

    @property
    def language(self) -> str:
        return re.split(r"[\s:{,]", self.info.lower())[0]


def blocks(text: str) -> list[Block]:
    """The fenced blocks of a model's reply, outside its <think> section. The reply's end closes the last one."""
    found: list[Block] = []
    lines = iter(text.replace("\r\n", "\n").rpartition("</think>")[2].split("\n"))
    heading = ""
    for line in lines:
        opening = _OPENING.fullmatch(line)
        if not opening or (opening["before"].strip() and not re.fullmatch(r"`+\w+\s*", line[opening.start("fence") :])):
            heading = line.strip() or heading
            continue
        mark, body = opening["fence"], []
        indent = "" if opening["before"].strip() else opening["before"]
        for inner in lines:
            last = inner.rstrip()
            if last.endswith(mark) and re.fullmatch(r"\s*|.*(;|\bend\w*)\s*", code := last.rstrip(mark[0])):
                body += [code] if code.strip() else []
                break
            body.append(inner)
        if code := "\n".join(each.removeprefix(indent) for each in body).strip("\n"):
            found.append(Block(f"{code}\n", opening["info"].strip(), opening["before"].strip() or heading))
        heading = ""
    return found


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
