"""Writing a report."""

from pathlib import Path

from ..report.formats import FORMATS
from ..report.run import run_page
from ..tools import InputError, suggest, write_atomic
from ..trace import Trace
from .harnesses import StrPath


def write_report(
    subject: StrPath | None = None, *, out: StrPath | None = None, format: str | None = None, folder: StrPath = "."
) -> Path:
    """Report on a run (by default the latest), a campaign's folder, or a file that holds the output of `grade --json`.

    `format` is `html`, `markdown` or `junit`, and by default follows the ending of `out`.
    """
    endings = {ending: name for name, (ending, _) in FORMATS.items()}
    format = format or endings.get(Path(out or "").suffix.lower(), "html")
    if format not in FORMATS:
        raise InputError(f'unknown format "{format}".{suggest(format, FORMATS)}')
    ending, render = FORMATS[format]
    page = run_page(Trace.open(Path(folder), str(subject) if subject else None))
    if out is None:
        out = Path(folder) / ".gatewright" / f"report{ending}"
        write_atomic(out.with_name(".gitignore"), b"*\n")
    write_atomic(Path(out), render(page).encode(errors="replace"))
    return Path(out)
