"""A log as numbers that can be compared between runs: how often each message comes, and each count that it gives."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from ..hdl.log_patterns import ANY_FAILURE, PLAIN_FAILURE, SUCCESS, failures_in, last_ratio
from ..hdl.messages import Guard, Message

_VALUE = re.compile(r"-?(?<![^\W_])(?:0x|[bdh](?=\d))?(?!bad\b)(?:[\da-fxzXZ]+|[A-F]*\d[\dA-F]*)(?![^\W_])|\d+")
_NUMBER = re.compile(r"(?<![A-Za-z\d_.])\d{1,18}(?![\d_])")
_MOST_NUMBERS = 8


class Symptom(Struct, frozen=True):
    """Something in a log that may mean a failure, if its amount is not zero."""

    amount: int
    line: str
    guard: Guard | None = None
    """Under which the testbench prints or counts it. None if its source is not known."""
    is_count: bool = False
    sounds_wrong: bool = False
    sounds_right: bool = False
    """Wording is a hint. It can raise a doubt, but a pass never rests on it alone."""
    once: bool = False

    @property
    def is_suspect(self) -> bool:
        return self.amount > 0 and (self.sounds_wrong or (self.guard is Guard.MISMATCH and not self.sounds_right))

    @property
    def is_check(self) -> bool:
        """Whether it is the outcome of a check, and nothing shows that it is the good one."""
        return self.amount > 0 and self.guard is Guard.CHECK and not self.sounds_right

    @property
    def is_failure(self) -> bool:
        """Whether its wording and its place in the source agree, so that no experiment is needed."""
        return self.amount > 0 and self.sounds_wrong and self.guard is Guard.MISMATCH


Symptoms = dict[str, Symptom]


def symptoms(lines: Sequence[str], messages: Sequence[Message]) -> Symptoms:
    """By a name that is the same in every run of the test."""
    found: Symptoms = {}
    shapes = {line: _shape(line) for line in lines}
    repeats = Counter(shapes[line] for line in lines)
    examples = {shapes[line]: line for line in reversed(lines)}
    last = {shape: line for line in lines for shape in (shapes[line],)}
    for shape, line in examples.items():
        for name, symptom in _said(line, messages):
            before = found.get(name, structs.replace(symptom, amount=0))
            found[name] = structs.replace(before, amount=before.amount + repeats[shape])
        found.update(_counted(last[shape], shape, messages, is_summary=repeats[shape] == 1))
    for line, shape in shapes.items():
        number, name = failures_in(line), f"failures in {shape}"
        if number is not None and (name not in found or number > found[name].amount):
            found[name] = Symptom(number, line, _count_guard(line, messages), is_count=True, sounds_wrong=True)
    if ratio := last_ratio(lines):
        found["shortfall"] = Symptom(max(0, ratio[2] - ratio[1]), ratio[0], is_count=True, sounds_wrong=True)
    return found


def _shape(text: str) -> str:
    return "".join(_VALUE.sub("#", text).split())


def _said(line: str, messages: Sequence[Message]) -> Iterator[tuple[str, Symptom]]:
    """The testbench's messages that make up a line, and whatever else is in it. Unguarded messages are left out."""
    rest, has_count = line, failures_in(line) is not None
    for message in messages:
        if match := message.pattern.search(rest):
            rest = " ".join([rest[: match.start()], *match.groups(), rest[match.end() :]])
            if message.guard is not Guard.NONE:
                yield message.text, _worded(message.text, line, message.guard, has_count, message.once)
    if rest == line or re.search(r"[^\W\d_]", _shape(rest)):
        yield _shape(rest), _worded(rest, line, None, has_count, once=False)


def _worded(text: str, line: str, guard: Guard | None, has_count: bool, once: bool) -> Symptom:
    is_wrong = not has_count and bool(ANY_FAILURE.search(text) or PLAIN_FAILURE.search(text))
    is_right = bool(SUCCESS.search(text)) and not PLAIN_FAILURE.search(text) and (guard is Guard.MATCH or not is_wrong)
    return Symptom(1, line, guard, sounds_wrong=is_wrong and not is_right, sounds_right=is_right, once=once)


def _values(line: str, messages: Sequence[Message]) -> dict[int, Guard] | None:
    """The guard of each value in a line, by its offset. None if the line is no message of the testbench."""
    for message in messages:
        if match := message.pattern.search(line):
            return {match.start(place): guard for place, guard in enumerate(message.values, 1)}
    return None


def _count_guard(line: str, messages: Sequence[Message]) -> Guard | None:
    values = _values(line, messages)
    if not values:  # the count may be part of the message's own text
        fixed = (message for message in messages if failures_in(message.text) and message.pattern.search(line))
        return next((message.guard for message in fixed), None)
    if any(guard is Guard.MISMATCH and re.match(r"0*[1-9]", line[start:]) for start, guard in values.items()):
        return Guard.MISMATCH
    return Guard.NONE if set(values.values()) == {Guard.NONE} else Guard.OTHER


def _counted(line: str, shape: str, messages: Sequence[Message], is_summary: bool) -> Iterator[tuple[str, Symptom]]:
    """The numbers of a summary line. In a line that is repeated, only a count of mismatches is of interest."""
    numbers, guards = list(_NUMBER.finditer(line))[:_MOST_NUMBERS], _values(line, messages) or {}
    for place, number in enumerate(numbers):
        guard, amount = guards.get(number.start()), int(number[0])
        if guard is Guard.MATCH and is_summary:
            totals = [int(other[0]) for other in numbers if guards.get(other.start(), Guard.NONE) is Guard.NONE]
            if totals := [total for total in totals if total >= amount]:
                yield f"short of {place} in {shape}", Symptom(min(totals) - amount, line, Guard.OTHER, is_count=True)
        elif guard is Guard.MISMATCH or (is_summary and guard is not Guard.NONE):
            yield f"number {place} in {shape}", Symptom(amount, line, guard, is_count=True)
