"""Compiling a harness, and checking the files as they are."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from ..bootstrap import Incomplete, bootstrap, compile_pack
from ..gate import Evidence, Gate
from ..gate.jobs import Job
from ..pack import Pack, read_harness
from ..tools import in_parallel, redact_for_publishing, write_output, write_outputs

StrPath = str | PathLike[str]


def compile_harness(
    harness: StrPath,
    *,
    model: str = "",
    base_url: str = "",
    effort: str = "",
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
) -> Pack:
    """The frozen pack. A model is asked only for what the repository does not say.

    `clocks` and `resets` replace the harness's keys `clock` and `reset`, here and in `check` and `run`.
    """
    from ..agents import AgentOptions
    from ..models import MemoryJournal

    written = read_harness(Path(harness)).with_clocking(clocks, resets)
    return bootstrap(written, AgentOptions(model=model, base_url=base_url, effort=effort), MemoryJournal())


def check(
    harness: StrPath,
    *,
    out: StrPath | None = None,
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Evidence:
    """The visible checks, once, on the files as they are.

    The folder `out` gets `junit.xml`, `summary.md`, the waves of each failure, and whatever else the checks leave.
    If `out` ends in `.xml` or `.md`, it is that one report, and the rest goes in a folder `NAME-files` beside it.
    `progress` is given an activity, how many checks have ended, and of how many.
    """
    pack = visible_pack(harness, clocks, resets)
    gate, names = Gate(pack), [visible.name for visible in pack.evaluator.checks]
    ended: set[str] = set()

    def count(job: Job) -> None:
        ended.add(job.name)
        progress("Checking", len(ended), len(names))

    progress("Checking", 0, len(names))
    evidence = gate.evaluate(pack.start, expensive=names, side_by_side=True, on_done=count)
    if out is not None:
        _write(Path(out), pack, gate, evidence)
    return evidence


def visible_pack(harness: StrPath, clocks: Sequence[str] | None, resets: Sequence[str] | None) -> Pack:
    """The pack without its hidden checks."""
    try:
        return compile_pack(read_harness(Path(harness)).with_clocking(clocks, resets), visible_only=True)
    except Incomplete:
        return compile_harness(harness, clocks=clocks, resets=resets)  # which says what is missing


def _write(out: Path, pack: Pack, gate: Gate, evidence: Evidence) -> None:
    from ..report import formats
    from ..report.check import check_page
    from ..sim import vcd

    files, page = evidence.artifacts, check_page(pack.harness, evidence)
    recorded = in_parallel(lambda finding: gate.failure_waves(finding, pack.start), evidence.checks)
    for finding, waves in zip(evidence.checks, recorded, strict=True):
        if waves:
            files[f"{finding.name}/waves.vcd"] = vcd(waves).encode()
    reports = {"junit.xml": formats.junit(page), "summary.md": formats.markdown(page)}
    texts = {name: redact_for_publishing(text).encode() for name, text in reports.items()}
    if (name := {".xml": "junit.xml", ".md": "summary.md"}.get(out.suffix.lower())) and not out.is_dir():
        write_output(out, texts[name], b'classname="check"' if name == "junit.xml" else b"### Checks")
        write_outputs(out.with_name(f"{out.stem}-files"), files)
    else:
        write_outputs(out, files | texts)
