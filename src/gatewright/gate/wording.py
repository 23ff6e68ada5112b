"""How testbenches say that they passed, that they failed, and how often."""

import re
from collections.abc import Sequence

PLAIN_FAILURE = re.compile(
    r"(?i:^\W*(?:\d+\W*\w{0,2}\W+)?(?:fail(?:ed|ure)?|error|fatal|mismatch|time ?out)\b"
    r"(?! +(?:inject|test|case|handl|flag|detect)))"
    r"|\b(?:FAIL(?:ED)?|TIMEOUT)\b"
)
ANY_FAILURE = re.compile(
    r"(?i)(?<!no )\b(?:fail(?:ed|ure|s)?|error|mismatch(?:ed)?|wrong|incorrect|"
    r"time ?out|timed out|not (?:ok|pass\w*))\b"
    r"(?! *= *[01x]\b)"
)
SUCCESS = re.compile(r"(?i)\b(?:pass(?:ed|es)?|success(?:ful(?:ly)?)?|ok)\b")
_FAULTS = r"(?:mismatch(?:es)?|errors?|failures?|fail(?:ed|s)?)"
_TRIALS = r"(?:samples?|tests?|checks?|vectors?|cases?|cycles?|comparisons?|transactions?)"
_COUNTS = (
    re.compile(rf"(?i)\b(?:mismatched|failed|failing|wrong) +{_TRIALS} *(?:is|are|[:=]) *(\d+)\b"),
    re.compile(rf"(?i)(?<![\w#=.:'])(\d+)(?: */ *\d+)? +(?:{_TRIALS} +)?(?:mismatches|errors|failures)\b(?! *[:=])"),
    re.compile(rf"(?i)\b(?:mismatches|errors|failures|{_FAULTS}[_ ](?:count|cnt)) *[:=]? *(\d+)\b"),
    re.compile(rf"(?i)(?:^|[,:;(] *)(\d+) +(?:{_TRIALS} +)?(?:failed|error|mismatch|failure)\b(?! *[:=])"),
    re.compile(r"(?i)\bfail(?:ed|s)? *[:=] *(\d+) *(?:$|[,;|)]|pass|skip|total|of\b|out of)"),
)
_SAMPLES = re.compile(
    rf"(?i)\b(\d+) +{_TRIALS}\b(?! +fail)"
    rf"|{_FAULTS}\W+\d+ *(?:in|of|out of|/) *(\d+)|\b(?:samples|checks|tests) *[:=] *(\d+)"
)
_PASSED = re.compile(r"(?i)\bpass(?:ed)? *[:=] *(\d+)|\b(\d+) +passed\b")
_OUT_OF = r"(\d+) *(?:/|of|out of) *(\d+)"
_RATIO = re.compile(rf"(?i)\bpass(?:ed|es)?\W+{_OUT_OF}\b(?! *=)|\b{_OUT_OF} +(?:{_TRIALS} +)?pass(?:ed)?\b")


def failures_in(line: str) -> int | None:
    """The number of failures that a summary line gives."""
    return next((int(match[1]) for pattern in _COUNTS if (match := pattern.search(line))), None)


def last_ratio(lines: Sequence[str]) -> tuple[str, int, int] | None:
    """The last line like "3/5 passed", with its two numbers. Earlier ones may only be counting the tests."""
    match = next((found for line in reversed(lines) if (found := _RATIO.search(line))), None)
    passes, total = (int(each) for each in match.groups() if each) if match else (0, 0)
    return (match.string, passes, total) if match else None


def samples_in(summaries: Sequence[str]) -> int | None:
    """How many comparisons these lines say were made."""
    found = [int("".join(groups)) for line in summaries for groups in _SAMPLES.findall(line)]
    clean = (line for line in summaries if failures_in(line) == 0)
    found += [int("".join(groups)) for line in clean for groups in _PASSED.findall(line)]
    return max(found, default=ratio[2] if (ratio := last_ratio(summaries)) else None)
