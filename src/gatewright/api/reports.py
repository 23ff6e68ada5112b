"""Writing a report."""

from pathlib import Path

import msgspec

from ..mutation.autoeval import Grade
from ..mutation.harness_grade import HarnessGrade
from ..report.campaign import campaign_page
from ..report.formats import FORMATS
from ..report.grade import grade_page, harness_grade_page
from ..report.page import Page
from ..report.run import run_page
from ..tools import InputError, ignore_in_git, read_text, suggest, write_output
from ..trace import Trace
from .harnesses import StrPath

_MARK = b"\n<!-- A Gatewright report -->\n"


def write_report(
    subject: StrPath | Grade | HarnessGrade | None = None,
    *,
    out: StrPath | None = None,
    format: str | None = None,
    folder: StrPath = ".",
) -> Path:
    """Report on a run (by default the latest), a campaign's folder, or a grade or the file that `grade --json` wrote.

    `format` is `html`, `markdown` or `junit`, and by default follows the ending of `out`.
    """
    endings = {ending: name for name, (ending, _) in FORMATS.items()}
    format = format or endings.get(Path(out or "").suffix.lower(), "html")
    if format not in FORMATS:
        raise InputError(f'unknown format "{format}".{suggest(format, FORMATS)}')
    ending, render = FORMATS[format]
    page = _page(subject, Path(folder))
    if out is None:
        out = Path(folder) / ".gatewright" / f"report{ending}"
        ignore_in_git(out.parent)
    write_output(Path(out), render(page).encode(errors="replace") + _MARK, _MARK)
    return Path(out)


def _page(subject: StrPath | Grade | HarnessGrade | None, folder: Path) -> Page:
    if isinstance(subject, Grade):
        return grade_page(subject)
    if isinstance(subject, HarnessGrade):
        return harness_grade_page(subject)
    if subject and (folder / subject).is_dir():
        return campaign_page(folder / subject)
    if subject and (folder / subject).is_file():
        try:
            fields = msgspec.json.decode(text := read_text(folder / subject), type=dict)
            if "unchecked_outputs" in fields:
                return harness_grade_page(msgspec.json.decode(text, type=HarnessGrade))
            return grade_page(msgspec.json.decode(text, type=Grade))
        except msgspec.DecodeError as error:
            raise InputError(f"{subject}: this is not the output of `gatewright grade --json`: {error}.") from error
    return run_page(Trace.open(folder, str(subject) if subject else None))
