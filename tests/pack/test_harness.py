from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright import InputError
from gatewright.pack import Budget, Settings, Simulate, read_harness

CLEAN = """\
---
top: on
edit: [a.sv]   # a comment
checks:
  - simulate: tb.sv
    pass: 0
budget: {iterations: 5, tokens: 200k, time: 10m}
---
# Goal
Zähle. 数える。
"""
SEEDED = settings(derandomize=True, deadline=None, database=None)


def read(text):
    return read_harness(Path("harness.md"), text)


SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank lines first": "\n\n" + CLEAN,
    "trailing spaces": CLEAN.replace("\n", "  \n", 8),
    "other case": CLEAN.replace("top:", "Top:").replace("simulate", "SIMULATE").replace("200k", "200K"),
    "other spellings": CLEAN.replace("200k", "200_000").replace("10m", "10 minutes"),
    "no-break spaces": CLEAN.replace(": ", ":\u00a0"),
    "a title first": "# Goal\n" + CLEAN.replace("# Goal\n", ""),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_harness_as_people_save_it(tmp_path, name):
    (tmp_path / "harness.md").write_bytes(SAVED[name].encode())
    harness = read_harness(tmp_path / "harness.md")
    checks = (Simulate(files=("tb.sv",), pass_="0"),)
    assert harness.settings == Settings(top="on", edit=("a.sv",), checks=checks, budget=Budget(5, 200_000, 600))
    assert harness.goal == "# Goal\nZähle. 数える。"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("simulate", "simlate", 'harness.md:5: unknown check "simlate". Did you mean "simulate"?'),
        ("edit:", "edits:", 'harness.md:3: unknown key "edits". Did you mean "edit"?'),
        ("pass:", "passs:", 'harness.md:6: unknown simulate option "passs". Did you mean "pass"?'),
        ("pass: 0", "pass: '('", 'harness.md:6: "(" will not do for "pass": it is not a regular expression'),
        ("pass: 0", 'pass: "\\d"', "in single quotes"),
        ("pass: 0", "pass: \u201cok\u201d", "curly quotes"),
        ("pass: 0", "vectors: t.csv", 'harness.md:6: start "vectors" with a dash'),
        ("[a.sv]", "[*.sv]", "Put a glob that starts with * in quotes."),
        ("    pass", "\tpass", "Indent with spaces"),
        ("10m", "soon", 'harness.md:7: "soon" will not do for "time": write a time like'),
        ("iterations: 5", "iterations: -1", "write a number like"),
        ("top: on", "edit: b.sv", 'harness.md:3: "edit" is given twice'),
        (" tb.sv", "", 'harness.md:5: "simulate" needs its files'),
        ("---\n# Goal", "# Goal", "harness.md:2: the front matter needs a line of ---"),
    ],
)
def test_a_mistake_gets_line_cause_and_fix(old, new, message):
    with pytest.raises(InputError) as raised:
        read(CLEAN.replace(old, new))
    assert message in str(raised.value)


def test_rules_and_examples_in_the_prose_are_prose():
    for text in ("# Spec\n\n---\nNote: one\n---\n", "Like so:\n```\n---\ntop: x\n---\n```"):
        assert read(text).settings == Settings()


@SEEDED
@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text("-:[]{}#&*!|>'\"%@,\n\t aé\0", max_size=6))
def test_any_damage_gives_a_harness_or_a_located_error(at, removed, inserted):
    try:
        assert isinstance(read(CLEAN[:at] + inserted + CLEAN[at + removed :]).settings, Settings)
    except InputError as error:
        assert str(error).startswith("harness.md:")


@SEEDED
@given(
    st.lists(
        st.text(st.characters(categories=("L", "N", "P"), exclude_characters="\u201c\u2018"), min_size=1), max_size=4
    )
)
def test_any_file_name_stays_text(names):
    assert read(f"---\n{yaml.safe_dump({'read': names}, allow_unicode=True)}---\n").settings.read == tuple(names)
