"""What `diff` found, as a page and as text."""

from collections import Counter, defaultdict

from ..change import Diff, ModuleDiff, Pinning, Presence
from ..formal import Equivalence
from ..hdl.scope import describe_parameters
from ..mutation import Mutant
from .account import account_blocks, account_text
from .page import Block, Case, Page, Section, TextTable

_TONES = {Equivalence.EQUIVALENT: "pass", Equivalence.DIFFERENT: "fail", Equivalence.UNKNOWN: "error"}
_WORDS = {Equivalence.EQUIVALENT: "equivalent", Equivalence.DIFFERENT: "different", Equivalence.UNKNOWN: "undecided"}


def diff_text(found: Diff) -> str:
    blocks = [
        f"{_title(module)}, {module.path}: {_outcome(module)}\n{_details(module, is_first)}".strip()
        for module, is_first in _with_firsts(found)
    ]
    if notes := _notes(found):
        blocks.append("\n".join(notes))
    if tests := found.tests:
        lines = [f"  {place}: {example}" for place, example in _unpinned(tests)]
        blocks.append("\n".join([_score(tests), *lines, *(f"  {note}" for note in tests.notes)]))
    return "\n\n".join([*blocks, f"Verdict: {_WORDS[found.verdict]}. {_tally(found)}"])


def diff_page(found: Diff) -> Page:
    sections = []
    if found.modules:
        rows = [
            (_title(module), module.path, _outcome(module), _changed(module), str(len(module.losses) or ""))
            for module in found.modules
        ]
        sections.append(
            Section("Modules", [TextTable(("Module", "File", "Verdict", "Changed outputs", "Losses"), rows)])
        )
    sections += [
        Section(f"{_title(module)}: {_outcome(module)}", [*account_blocks(module, is_first), *_attributes(module)])
        for module, is_first in _with_firsts(found)
        if module.presence == Presence.CHANGED
    ]
    if tests := found.tests:
        blocks: list[Block] = [_score(tests), *tests.notes]
        blocks += [TextTable(("Line", "A mutant that passes"), _unpinned(tests))] if tests.survivors else []
        sections.append(Section("Changed lines that the tests do not pin down", blocks))
    cases = [
        Case(module.path, _title(module), _TONES[module.verdict], _details(module).strip()) for module in found.modules
    ]
    cases += [Case("not compared", note.partition(": ")[0], "error", note) for note in found.not_compared]
    return Page(
        title=f"{found.after} against {found.before}",
        verdict=_WORDS[found.verdict].capitalize(),
        tone=_TONES[found.verdict],
        facts=[("Modules", _tally(found))],
        notes=_notes(found),
        sections=sections,
        cases=cases or [Case("diff", "no module changed", "pass")],
    )


def _attributes(module: ModuleDiff) -> list[str]:
    return [f"{sentence} No proof reads attributes: review it by hand." for sentence in module.attributes]


def _details(module: ModuleDiff, with_tables: bool = True) -> str:
    return "\n  ".join([account_text(module, with_tables), *_attributes(module)])


def _with_firsts(found: Diff) -> list[tuple[ModuleDiff, bool]]:
    """Each entry, and whether it is its module's first with a difference. Only that one gets tables."""
    shown, entries = set(), []
    for module in found.modules:
        entries.append((module, (module.path, module.name) not in shown))
        if module.differences:
            shown.add((module.path, module.name))
    return entries


def _title(module: ModuleDiff) -> str:
    return f"{module.name} {describe_parameters(tuple(module.overrides.items()))}" if module.overrides else module.name


def _outcome(module: ModuleDiff) -> str:
    return _WORDS[module.verdict] if module.presence == Presence.CHANGED else module.presence


def _changed(module: ModuleDiff) -> str:
    return ", ".join(name for difference in module.differences for name in difference.outputs)


def _tally(found: Diff) -> str:
    counts = Counter(map(_outcome, found.module_verdicts))
    tally = ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "No module's code changed"
    marked = [module.name for module in found.module_verdicts if module.attributes]
    return f"{tally}." + (f" Attributes changed in {', '.join(marked)}." if marked else "")


def _notes(found: Diff) -> list[str]:
    notes = [f"Not compared: {note}" for note in found.not_compared]
    notes += [f"Changed, but outside the given paths: {', '.join(found.left_out)}."] if found.left_out else []
    return notes + ([f"Testbenches that changed: {', '.join(found.testbenches)}."] if found.testbenches else [])


def _score(tests: Pinning) -> str:
    counts = tests.mutants
    if not counts.total:
        return f"Tests of {tests.harness}: " + (
            "not measured." if tests.notes else "the changed lines have no mutants."
        )
    rest = f" {counts.unknown} are undecided." if counts.unknown else ""
    killable = counts.total - counts.equivalent
    return f"The tests of {tests.harness} kill {counts.killed} of {killable} mutants of the changed lines.{rest}"


def _unpinned(tests: Pinning) -> list[tuple[str, str]]:
    """For each line, one of its survivors."""
    lines: dict[str, list[Mutant]] = defaultdict(list)
    for mutant in tests.survivors:
        lines[f"{mutant.path}:{mutant.line}"].append(mutant)
    return [
        (place, f"`{' '.join(first.after.split())}` passes too" + (f", as do {len(others)} more" if others else ""))
        for place, (first, *others) in lines.items()
    ]
