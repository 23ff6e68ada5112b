import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.pack import Predicate

SEEDED = settings(derandomize=True, deadline=None, database=None)
EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "c", "a.n < 2", "1 <= b.n * 2 < 5", "c.n != a.n"]),
    lambda inner: (
        st.builds("not ({})".format, inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
)


class Outcome:
    def __init__(self, passed, n):
        self.passed, self.n = passed, n

    def __bool__(self):
        return self.passed


OUTCOMES = st.fixed_dictionaries({name: st.builds(Outcome, st.booleans(), st.integers(0, 3)) for name in "abc"})


@SEEDED
@given(EXPRESSIONS, OUTCOMES, st.sets(st.sampled_from("abc")))
def test_agrees_with_python_and_never_decides_wrongly(text, outcomes, undecided):
    def holds(names):
        return Predicate(text).holds({name: bool(outcomes[name]) for name in names}, lambda name, _: outcomes[name].n)

    truth = bool(eval(text, {}, outcomes))
    assert holds("abc") is truth
    assert holds(set("abc") - undecided) in (truth, None)


@SEEDED
@given(st.text("ab.n01 ()<>=!&|+-*/%'_,[]:", max_size=20))
def test_any_text_is_a_predicate_or_refused(text):
    with contextlib.suppress(ValueError):
        found = Predicate(text)
        assert found.holds({name: True for name, _ in found.uses}, lambda *_: 1) in (True, False)


@pytest.mark.parametrize(
    "text", ["__import__('os').system('true')", "a.b.c > 1", "1 < 2", "a if b else c", "a.n", "(" * 500]
)
def test_code_is_refused(text):
    with pytest.raises(ValueError):
        Predicate(text)


def test_a_missing_metric_never_satisfies():
    for text in ("a.n < 1", "not a.n < 1"):
        assert Predicate(text).holds({"a": False}, lambda *_: None) is False


def test_other_spellings():
    assert Predicate("Smoke-Test && !B || cov.line >= 95%").uses == (("smoke_test", ""), ("b", ""), ("cov", "line"))
