"""How likely an edit is, as a sum of named terms, and how much nearer it brings a failing design."""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from ...hdl import Design
from ...hdl.edits import Edit, Kind
from .weights import FITTED, WEIGHTS

_NAME = re.compile(rb"(?<![\w'$])(?!(?:begin|end|if|else|default|or)\b)[A-Za-z_]\w*")
_NEARBY_BYTES = 300
_LEAST_OPERATORS = 4
_MOST_GAIN_FOR_DELAY = 1.5


class Outcome(Struct, frozen=True):
    edits: tuple[Edit, ...]
    cost: float
    count: int
    """The same change in several places counts as one."""
    wrong: int
    """The steps of all tests, end to end, that are not as expected: a bit each."""
    gain: float = 0
    """About how many times the mismatches were halved."""


def terms(edit: Edit, data: bytes) -> dict[str, float]:
    """The terms that apply to an edit of a file, each from 0 to 1."""
    old = {name for start, end, _ in edit.changes for name in _NAME.findall(data, start, end)}
    new = {name for _, _, text in edit.changes for name in _NAME.findall(text)}
    added, dropped, found = new - old, old - new, {f"kind: {edit.kind}": 1.0}
    if dropped and not added and edit.kind == Kind.STATEMENT:
        return {"removes a statement": 1}
    if dropped and not added:
        found["only drops names"] = 1
    if added:
        start = edit.changes[0][0]
        nearby = _NAME.findall(data, max(0, start - _NEARBY_BYTES), start + _NEARBY_BYTES)
        found["adds a name from nearby" if added.issubset(nearby) else "adds a name from afar"] = 1
    if added and dropped:
        found["new name is like the old"] = max(_likeness(first, second) for first in added for second in dropped)
    return found


def _likeness(first: bytes, second: bytes) -> float:
    """The share of their words that two names have in common, as `rd_ptr_q` and `wr_ptr_q` do."""
    words, others = set(first.split(b"_")), set(second.split(b"_"))
    return len(words & others) / max(len(words), len(others))


def _shape(line: bytes) -> bytes:
    return b"".join(_NAME.sub(b"N", line.partition(b"//")[0]).replace(b"!N", b"~N").split())


@functools.lru_cache(maxsize=16)
def _shapes(data: bytes) -> Counter[bytes]:
    return Counter(map(_shape, data.split(b"\n")))


def restores_symmetry(edit: Edit, data: bytes) -> bool:
    """Whether a line that is like no other becomes like one, names aside, as `read` mirrors `write`."""
    start, end = data.rfind(b"\n", 0, edit.changes[0][0]) + 1, data.find(b"\n", edit.changes[-1][1])
    if end < 0 or _shapes(data)[old := _shape(data[start:end])] != 1:
        return False
    new = _shape(edit.within(data, start, end))
    return (
        len(new) >= len(old)
        and new != old
        and new in _shapes(data)
        and len(re.findall(rb"\W", new)) >= _LEAST_OPERATORS
    )


def ranked(design: Design, edits: Iterable[Edit]) -> list[Edit]:
    """The edits with the weights of their terms added to their costs, the cheapest first."""
    files = design.files

    def weighed(edit: Edit) -> Edit:
        extra = sum(FITTED.get(name, 0) * value for name, value in terms(edit, files[edit.path]).items())
        extra = WEIGHTS.fitted_share * extra + WEIGHTS.restores_symmetry * restores_symmetry(edit, files[edit.path])
        return structs.replace(edit, cost=round(edit.cost + extra, 3))

    return sorted(map(weighed, edits), key=lambda edit: edit.cost)


def cost_of(edits: Sequence[Edit], count: int) -> float:
    """Of edits that are made together. `count` is less than their number if they are twins."""
    costs = [edit.cost for edit in edits]
    if count == len(edits):
        cost = sum(costs) + WEIGHTS.another_edit * (count - 1)
    else:
        cost = max(costs) + WEIGHTS.twin_doubling * math.log2(len(edits))
    growth = sum(len(new) - (end - start) for edit in edits for start, end, new in edit.changes)
    if growth > 0 and edits[0].site is None:  # a declaration or an event list says what it must
        return cost
    return cost + max(-WEIGHTS.most_growth, min(WEIGHTS.most_growth, growth * WEIGHTS.growth_per_byte))


def gain(before: int, after: int) -> float:
    """Between two sets of wrong steps. Fewer count, and so does a later first one."""
    if not before:
        return 0
    fewer = math.log2((before.bit_count() + 1) / (after.bit_count() + 1))
    first, later = ((steps & -steps).bit_length() for steps in (before, after))
    if not after:
        return fewer + _MOST_GAIN_FOR_DELAY
    if later > first:
        return fewer + min(_MOST_GAIN_FOR_DELAY, 0.4 + math.log2(later / first) / 2)
    return fewer - 0.5 if later < first else fewer


def promising(outcomes: Sequence[Outcome], most: int) -> list[Outcome]:
    """Those that gain the most for their cost, no two that fail alike, and few on any one line."""
    found: dict[int, Outcome] = {}
    lines: dict[object, int] = defaultdict(int)
    improving = (outcome for outcome in outcomes if outcome.gain > 0 and outcome.wrong)
    for outcome in sorted(improving, key=lambda outcome: outcome.cost / 3 - outcome.gain):
        line = tuple((edit.path, edit.line) for edit in outcome.edits)
        if outcome.wrong not in found and lines[line] <= most // 3 and len(found) < most:
            found[outcome.wrong] = outcome
            lines[line] += 1
    return list(found.values())
