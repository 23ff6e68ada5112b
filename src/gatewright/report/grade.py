"""The report on a testbench's grade."""

from ..mutation import text
from ..mutation.autoeval import Grade
from ..mutation.harness_grade import HarnessGrade
from ..testing.mismatches import around
from .page import Case, Page, Section, Text, listings
from .waveform import waveform

_MOST_DRAWN = 10


def grade_page(grade: Grade) -> Page:
    levels = {"Eval0": grade.eval0, "Eval1": grade.eval1, "Eval2": grade.eval2, "Eval2b": grade.eval2b}
    verdicts = {name: "pass" if passes else "fail" for name, passes in levels.items() if passes is not None}
    tone = "pass" if grade.passes else "error" if grade.undecided else "fail"
    cases = [
        Case("AutoEval", name, verdict, grade.feedback if verdict == "fail" else "")
        for name, verdict in verdicts.items()
    ]
    cases += _survivor_cases(grade)
    facts = [
        *verdicts.items(),
        ("Agreement", f"{grade.agreement:.1%}"),
        ("Mutation score", text.summary(grade.mutants)),
    ]
    verdict = {"pass": "Passes", "error": "Undecided", "fail": "Falls short"}[tone]
    return Page("Testbench grade", verdict, tone, facts, [], _sections(grade), cases)


def harness_grade_page(grade: HarnessGrade) -> Page:
    verdict, tone = {"pass": ("Passes", "pass"), "fail": ("Falls short", "fail")}.get(
        grade.verdict, ("Undecided", "error")
    )
    cases = [Case("grade", "mutation score", grade.verdict, "" if tone == "pass" else grade.feedback)]
    facts = [("Tests", ", ".join(grade.tests)), ("Mutation score", text.summary(grade.mutants))]
    return Page("Grade of the tests", verdict, tone, facts, [], _sections(grade), cases + _survivor_cases(grade))


def _survivor_cases(grade: Grade | HarnessGrade) -> list[Case]:
    return [Case("mutants", text.name(survivor), "skipped", survivor.fate) for survivor in grade.survivors]


def _sections(grade: Grade | HarnessGrade) -> list[Section]:
    sections = [Section("Findings", [Text(grade.feedback)])]
    if marked := listings(
        text.marks(grade.survivors), {path: source.encode() for path, source in grade.sources.items()}
    ):
        sections.append(Section("On the source", marked))
    exposed = [(text.name(survivor), survivor.exposure) for survivor in grade.survivors if survivor.exposure][
        :_MOST_DRAWN
    ]
    if drawn := [Section(name, [waveform(around(waves, len(waves) - 1))], folded=True) for name, waves in exposed]:
        sections.append(Section("Inputs that expose survivors", drawn))
    return sections
