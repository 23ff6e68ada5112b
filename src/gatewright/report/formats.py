"""A page as HTML, Markdown or JUnit XML. In each, text from designs, logs and models stays text."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import jinja2

from ..models import fence
from . import charts
from .page import Block, Page, Text, TextTable

_MAX_MARKDOWN_LINES = 80
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def html(page: Page) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.render(page=page, kind=lambda block: type(block).__name__, frame=charts)


def markdown(page: Page) -> str:
    """A summary for a pull request: the facts, and the tables and text that are not folded away."""
    blocks = [
        f"## {_inline(page.verdict)}: {_inline(page.title)}",
        "\n".join(f"- **{_inline(name)}:** {_inline(value)}" for name, value in page.facts),
    ]
    blocks += [f"> {_inline(note)}" for note in page.notes]
    for section in page.sections:
        if body := [text for block in section.blocks for text in _markdown(block)]:
            blocks += [f"### {_inline(section.title)}", *body]
    return "\n\n".join(blocks) + "\n"


def _markdown(block: Block) -> Iterator[str]:
    if isinstance(block, TextTable):
        rows = [
            map(_inline, block.header),
            ["---"] * len(block.header),
            *(map(_inline, row) for row in block.rows[:_MAX_MARKDOWN_LINES]),
        ]
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
        yield from _cut(block.rows)
    elif isinstance(block, str):
        yield _sentence(block)
    elif isinstance(block, Text):
        lines = block.text.splitlines()
        yield fence("\n".join(lines[:_MAX_MARKDOWN_LINES]), "diff" if block.is_diff else "")
        yield from _cut(lines)


def _cut(lines: Sequence[object]) -> list[str]:
    more = len(lines) - _MAX_MARKDOWN_LINES
    return [f"{more} more lines are in the HTML report."] if more > 0 else []


def _sentence(text: str) -> str:
    """As `_inline`, where a plain name between backticks stays code."""
    parts = re.split(r"(`[\w./ ]+`)", " ".join(text.split()))
    escaped = (part if index % 2 else _escaped(part) for index, part in enumerate(parts))
    return re.sub(r"^[-+=]", r"\\\g<0>", "".join(escaped))


def _inline(text: str) -> str:
    return _escaped(" ".join(text.split()))


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", text)


def junit(page: Page) -> str:
    counts = Counter(case.verdict for case in page.cases)
    totals = {
        "tests": len(page.cases),
        "failures": counts["fail"],
        "errors": counts["error"],
        "skipped": counts["skipped"],
    }
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", {name: str(count) for name, count in totals.items()}, name=page.title
    )
    for case in page.cases:
        element = ElementTree.SubElement(
            suite, "testcase", classname=case.group, name=case.name, time=f"{case.seconds:.3f}"
        )
        if tag := {"fail": "failure", "error": "error", "skipped": "skipped"}.get(case.verdict):
            ElementTree.SubElement(element, tag, message=case.detail.partition("\n")[0]).text = case.detail
    ElementTree.indent(suites)
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        + _NOT_XML.sub("\ufffd", ElementTree.tostring(suites, "unicode"))
        + "\n"
    )


FORMATS: dict[str, tuple[str, Callable[[Page], str]]] = {
    "html": (".html", html),
    "markdown": (".md", markdown),
    "junit": (".xml", junit),
}
