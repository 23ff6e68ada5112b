"""Chooses the design notes (skills) for a prompt.

A built-in note's first line is a pattern to match the goal. A second, after "Signals: ", is one for a signal's name.
"""

import math
import re
from pathlib import Path

from ...hdl import is_verilog
from ...hdl.scanning import code
from ...models import estimate
from ...pack import Coverage, Pack, Skill

_MOST_PACKAGED = 2
_OWN_TOKENS = 3000
_NEEDS = "Signals: "
_NAMES_IN_PROSE = re.compile(r"(?m)`+[^`]+`+|\b\w+[_/]\w+|^\W*(?:input|output)\b.*|^\W*\w+(?:\[.*?\])?\W*[:|]")


def relevant(pack: Pack) -> list[Skill]:
    """The best of the packaged notes, then the user's own. One of the user's replaces a packaged one of its name."""
    own, goal = {skill.name for skill in pack.skills}, pack.policy.goal
    scored = []
    for path in sorted(Path(__file__).parent.glob("*.md")):
        pattern, _, text = path.read_text().partition("\n")
        if text.startswith(_NEEDS):
            signal, _, text = text.removeprefix(_NEEDS).partition("\n")
            if not _may_have_signal(pack, signal):
                continue
        if path.stem not in own and (hits := {match[0].lower() for match in re.finditer(pattern, goal, re.IGNORECASE)}):
            scored.append((len(hits), Skill(path.stem, text.strip())))
    packaged = [skill for _, skill in sorted(scored, key=lambda pair: -pair[0])[:_MOST_PACKAGED]]
    adds_assertions = any(isinstance(check, Coverage) and check.assertions for check in pack.evaluator.checks)
    is_design = not (pack.edits_testbench or adds_assertions or pack.acceptance.objectives)
    return [*(packaged if is_design else []), *_fitting(pack.skills, goal)]


def _may_have_signal(pack: Pack, pattern: str) -> bool:
    """By the design's code, and by what the goal writes as a name. True if neither names anything."""
    names = [code(data).decode(errors="replace") for path, data in pack.start.items() if is_verilog(path)]
    text = " ".join([*names, *_NAMES_IN_PROSE.findall(pack.policy.goal)])
    return not text.strip() or bool(re.search(pattern, text, re.IGNORECASE))


def _fitting(skills: tuple[Skill, ...], goal: str) -> list[Skill]:
    """All of them if they are short. Otherwise those that share the most words with the goal, and at least one."""

    def shared(skill: Skill) -> float:
        words = _words(f"{skill.name} {skill.text}")
        return len(words & _words(goal)) / math.sqrt(1 + len(words))

    chosen: list[Skill] = []
    for skill in sorted(skills, key=shared, reverse=True):
        if not chosen or sum(estimate(note.text) for note in (*chosen, skill)) <= _OWN_TOKENS:
            chosen.append(skill)
    return [skill for skill in skills if skill in chosen]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))
