"""English wording for a pass, a failure or a count of errors.

Under the negative control it is only a hint. It alone judges a check that is excused, and a command with no simulator.
"""

import re
from collections.abc import Sequence

PLAIN_FAILURE = re.compile(
    r"(?i:^\W*(?:\d+\W*\w{0,2}\W+)?(?:fail(?:ed|ure)?|error|fatal|mismatch|time ?out)\b"
    r"(?! +(?:inject|test|case|handl|flag|detect)))"
    r"|(?i:^\W*(?:(?:some|the|\d+) +)?(?:tests?|testbench|simulation)\b[\w #]{0,20}\bfailed\b)"
    r"|(?i:^\W*(?!.*\b(?:no|none|not|never|nothing)\b)[\w #:-]{1,60} failed\W*$)"
    r"|\b(?:FAIL(?:ED)?|TIMEOUT(?! *= *\d))\b"
)
ANY_FAILURE = re.compile(
    r"(?i)(?<!no )\b(?:fail(?:ed|ure|s)?|error|mismatch(?:ed)?|wrong|incorrect|"
    r"time ?out(?! *= *\d)|timed out|not (?:ok|pass\w*)|(?:errors|mismatches|failures) +(?:found|detected|occurred))\b"
    r"(?! *= *[01x]\b)"
)
SUCCESS = re.compile(r"(?i)\b(?:pass(?:ed|es)?|success(?:ful(?:ly)?)?|ok|no (?:errors|mismatches|failures))\b")
_COLOUR = re.compile(r"(?:\x1b|\\0?33|\\x1[bB]|\\e|%c)\[[\d;]*m")
_FAULTS = r"(?:mismatch(?:es)?|errors?|failures?|fail(?:ed|s)?)"
_TRIALS = r"(?:samples?|tests?|checks?|vectors?|cases?|cycles?|comparisons?|transactions?)"
_NO_NUMBER = r"(?! *[:=]| +\d+ *(?:$|[,;]))"
_COUNTS = (
    re.compile(rf"(?i)\b(?:mismatched|failed|failing|wrong) +{_TRIALS} *(?:is|are|[:=]) *(\d+)\b"),
    re.compile(rf"(?i)(?<![\w#=.:'])(\d+)(?: */ *\d+)? +(?:{_TRIALS} +)?(?:mismatches|errors|failures)\b{_NO_NUMBER}"),
    re.compile(
        rf"(?i)\b(?:mismatches|errors|failures|(?:err|{_FAULTS})[_ ](?:count|cnt))(?: *\.{{2,}})? *[:=]? *(\d+)\b"
    ),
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
_TOTAL = re.compile(rf"(?i)\b(?:total(?: +{_TRIALS})?|{_TRIALS}(?: +run)?) *[:=] *(\d+)")
_RATE = re.compile(r"(?i)\b(?:pass|success)\w*(?: +rate)?\W+(\d+)(?:\.\d+)? *%")
_NONE_PASSED = re.compile(r"(?i)^\W*(?:\w+:? )?pass(?:ed)? *[:=] *0\W*$")


def without_colour(text: str) -> str:
    """Text without ANSI colour codes, whether raw or escaped as in a Verilog string."""
    return _COLOUR.sub("", text)


def says_pass(text: str) -> bool:
    return bool(SUCCESS.search(text) and not ANY_FAILURE.search(text))


def failures_in(line: str) -> int | None:
    """The number of failures that a summary line gives. Of several counts, the highest."""
    for pattern in _COUNTS:
        if counts := [int(match[1]) for match in pattern.finditer(line)]:
            return max(counts)
    return None


def last_ratio(lines: Sequence[str]) -> tuple[str, int, int] | None:
    """The last line like "3/5 passed", with its two numbers. Earlier ones may only be counting the tests."""
    for line in reversed(lines):
        if match := _RATIO.search(line):
            passes, total = (int(group) for group in match.groups() if group)
            return line, passes, total
        if (match := _PASSED.search(line)) and (whole := _TOTAL.search(line)) and failures_in(line) is None:
            return line, int(match[1] or match[2]), int(whole[1])
        if (match := _RATE.search(line)) and int(match[1]) < 100:
            return line, int(match[1]), 100
        if _NONE_PASSED.match(line):
            return line, 0, 1
    return None


def samples_in(summaries: Sequence[str]) -> int | None:
    """How many comparisons these lines say were made."""
    found = [int("".join(groups)) for line in summaries for groups in _SAMPLES.findall(line)]
    clean = (line for line in summaries if failures_in(line) == 0)
    found += [int("".join(groups)) for line in clean for groups in _PASSED.findall(line)]
    return max(found, default=ratio[2] if (ratio := last_ratio(summaries)) else None)
