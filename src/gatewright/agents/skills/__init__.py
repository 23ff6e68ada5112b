"""Chooses the design notes (skills) for a prompt. A built-in note's first line is a pattern to match the goal."""

import math
import re
from pathlib import Path

from ...models import estimate
from ...pack import Pack, Skill

_MOST_PACKAGED = 2
_OWN_TOKENS = 3000


def relevant(pack: Pack) -> list[Skill]:
    """The best of the packaged notes, then the user's own. One of the user's replaces a packaged one of its name."""
    own, goal = {skill.name for skill in pack.skills}, pack.policy.goal
    scored = []
    for path in sorted(Path(__file__).parent.glob("*.md")):
        pattern, _, text = path.read_text().partition("\n")
        if path.stem not in own and (hits := {match[0].lower() for match in re.finditer(pattern, goal, re.IGNORECASE)}):
            scored.append((len(hits), Skill(path.stem, text.strip())))
    packaged = [skill for _, skill in sorted(scored, key=lambda pair: -pair[0])[:_MOST_PACKAGED]]
    is_design = not pack.edits_testbench and not pack.acceptance.objectives
    return [*(packaged if is_design else []), *_fitting(pack.skills, goal)]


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
