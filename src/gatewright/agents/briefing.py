"""Builds an agent's first prompt: the goal, the files that fit, and the failing checks' feedback.

The parts that never change come first, so that a provider can cache them.
"""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from ..hdl import is_verilog
from ..hdl.scanning import code, units
from ..models import estimate, render
from ..pack import Coverage, Pack
from ..project import glob_pattern, is_glob
from ..trace import Attempt, Decision
from .base import Turn
from .folding import folded, is_long_testbench
from .outline import Outline
from .skills import relevant

NO_CHANGE = "No change"
"""The summary of an attempt that made none."""

_RECALLED_ATTEMPTS = 6
_FEW_ATTEMPTS = 3
_FILE_NAME = re.compile(r"(?<![\w./:-])[\w./-]*\w\.(?:s?vh?|md|rst|txt|pdf|docx|csv|hex|mem|json|ya?ml)(?![\w(]|\.\w)")


def text_of(data: bytes) -> str:
    """A file as an agent reads it."""
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def briefing(turn: Turn, room: int, *, folds: bool = False) -> str:
    """The task, its files and what has failed so far. Files beyond `room` tokens are only outlined.

    With `folds`, long constant tables are folded, so whatever the agent writes must be unfolded.
    """
    pack, editable = turn.pack, turn.worktree.candidate
    feedback = turn.feedback.removeprefix(turn.outcome).strip()
    benches = _read_only(pack, [path for check in pack.evaluator.checks for path in check.files])
    sources = _read_only(pack, pack.evaluator.sources)
    # With no design and no ports in the goal, only the checks say what the interface is.
    lacks_ports = not any(pack.start.values()) and not re.search(r"(?i)\b(inputs?|outputs?|ports?)\b", pack.policy.goal)
    context = _read_only(pack, pack.policy.read) | (benches if lacks_ports or pack.edits_testbench else {})
    everything, edit = editable | context | sources, pack.artifacts.edit
    aside = set() if lacks_ports else _unused_testbenches(pack, everything)

    def abridged(files: dict[str, bytes]) -> dict[str, bytes]:
        return {
            path: folded(text_of(data)).encode() if folds and is_verilog(path) else data
            for path, data in files.items()
            if path not in aside
        }

    shown = _fitting(abridged(context), room // 2)
    outline, top = Outline(everything), pack.evaluator.top
    is_aside = not pack.edits_testbench and _only_joins(top, everything, outline, room)
    subject = f"{pack.policy.goal} {'' if is_aside else top}"
    shown |= _chosen(abridged(sources), subject, room // (2 if pack.edits_testbench else 4))
    written = _chosen(abridged(editable), f"{subject} {feedback}", room - _size(shown))
    # Where the starting design leaves a value open, a better one may choose it, so it is needed beside the best.
    changed = {path: data for path, data in pack.start.items() if data != editable.get(path) and path in written}
    original = _fitting(changed, room - _size(shown | written)) if pack.acceptance.objectives else {}
    globs = [glob_pattern(pattern) for pattern in edit if is_glob(pattern)]
    rejected = (
        attempt for attempt in turn.history if attempt.decision == Decision.REJECTED and attempt.summary != NO_CHANGE
    )
    failures = dict.fromkeys(map(_one_line, rejected))
    left_out = [path for path in everything if path not in shown and path not in written]
    return render(
        Path(__file__).with_name("briefing.md"),
        pack=pack,
        skills=relevant(pack),
        absent=_absent(turn),
        apart=[] if pack.edits_testbench else [path for path in benches if is_verilog(path) and path not in sources],
        targets=_coverage_targets(pack),
        shown={path: text_of(data) for path, data in shown.items()},
        original={path: text_of(data) for path, data in original.items() if data.strip()},
        attempts=attempts_left(turn),
        written={path: text_of(data) for path, data in sorted(written.items()) if data.strip()},
        edit=[pattern for pattern in edit if is_glob(pattern) or not any(glob.fullmatch(pattern) for glob in globs)],
        benches=[path for path in benches if path not in shown][:8],
        outline=outline.lines(left_out, top, re.findall(r"\w+", pack.policy.goal)),
        failures=list(failures)[-_RECALLED_ATTEMPTS:],
        feedback=feedback if turn.history or any(data.strip() for data in editable.values()) else "",
    )


def attempts_left(turn: Turn) -> int | None:
    """The attempts that remain, if knowing that could change what an agent does."""
    left = turn.allowance.attempts
    return left if left and (turn.pack.acceptance.objectives or left <= _FEW_ATTEMPTS) else None


def _coverage_targets(pack: Pack) -> list[str]:
    """Said at the start, since a testbench that is not written yet has no feedback to say them."""
    meanings = {"assertions": " (each must hold, and be triggered by the stimulus)"}
    return [
        f"{name} {least:g}%{meanings.get(name, '')}"
        for check in pack.evaluator.checks
        if isinstance(check, Coverage)
        for name in check.metrics
        if (least := getattr(check, name)) is not None
    ]


def _absent(turn: Turn) -> list[str]:
    """The files that the goal names, and that the agent can neither read nor write."""
    pack = turn.pack
    named = dict.fromkeys(_FILE_NAME.findall(pack.policy.goal))
    known = {posixpath.basename(path) for path in (*turn.worktree.paths(), pack.harness)} if named else set()
    folders = {"", pack.folder, *map(posixpath.dirname, pack.artifacts.edit)}
    return [
        name
        for name in named
        if posixpath.basename(name) not in known
        and not any(
            pack.may_edit(posixpath.join(folder, path))
            for folder in folders
            for path in (name, posixpath.basename(name))
        )
    ][:8]


def _unused_testbenches(pack: Pack, files: dict[str, bytes]) -> set[str]:
    """Those that no check lists, unless the goal asks for a change to one."""
    listed = {path for check in pack.evaluator.checks for path in check.files}
    return {
        path
        for path, data in files.items()
        if is_verilog(path) and path not in listed and not pack.edits_testbench and is_long_testbench(data)
        if pack.evaluator.top not in units(data)
        if not (pack.may_edit(path) and posixpath.basename(path) in pack.policy.goal)
    }


def _only_joins(top: str, files: dict[str, bytes], outline: Outline, room: int) -> bool:
    """Whether the top is built of other files' modules, and is either wiring alone or long. Few faults lie there."""
    return any(
        outline.uses(path) and (not re.search(rb"\balways", code(data)) or _size({path: data}) > room // 3)
        for path, data in files.items()
        if is_verilog(path) and top in units(data)
    )


def _read_only(pack: Pack, paths: Sequence[str]) -> dict[str, bytes]:
    return {path: pack.files[path] for path in paths if path in pack.files and not pack.may_edit(path)}


def _chosen(files: dict[str, bytes], subject: str, room: int) -> dict[str, bytes]:
    """All of the files if they are small, or if there is one. Otherwise those that the subject names."""
    if len(files) > 1 and _size(files) > room // 3:
        words = set(re.findall(r"\w+", subject))
        named = (path for path, data in files.items() if words & {posixpath.basename(path).split(".")[0], *units(data)})
        files = {path: files[path] for path in sorted(named, key=lambda path: len(files[path]))}
    return _fitting(files, room)


def _size(files: dict[str, bytes]) -> int:
    return sum(estimate(text_of(data)) for data in files.values())


def _fitting(files: dict[str, bytes], room: int) -> dict[str, bytes]:
    chosen = {}
    for path, data in files.items():
        if b"\0" not in data and (size := _size({path: data}) + estimate(path)) <= room:
            chosen[path], room = data, room - size
    return chosen


def _one_line(attempt: Attempt) -> str:
    outcome = " ".join((attempt.reason or attempt.evidence.feedback.partition("\n")[0]).split())
    return f"{attempt.summary[:160]} -> {outcome[:200]}"
