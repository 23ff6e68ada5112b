"""Random SVA, each operator with its text and its meaning on a trace as Annex F of IEEE 1800 defines it.

Nothing here is shared with the product. A trace repeats for ever, so a property is true or false on it.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

LONGEST = 72
"""Matches are followed for this many cycles, which is many times a trace's period."""


@dataclass(frozen=True)
class Word:
    """A trace. From `cut` on, every condition has the value `pad`."""

    rows: tuple
    period: int
    cut: int | None = None
    pad: bool = True
    local: int = 0

    def first_like(self, at):
        """The first cycle that has the same future."""
        if self.cut is not None:
            return min(at, self.cut)
        start = len(self.rows) - self.period
        return at if at < start else start + (at - start) % self.period

    def value(self, name, at):
        return getattr(self.rows[replace(self, cut=None).first_like(max(at, 0))], name)

    def dual(self):
        return self if self.cut is None else replace(self, pad=not self.pad)

    def is_true(self, condition, at):
        return self.pad if self.cut is not None and at >= self.cut else bool(condition(self, at))


@dataclass(frozen=True)
class Node:
    text: str
    meaning: Callable
    """Of a word and a cycle: a condition's or a property's truth, or the lengths of a sequence's matches."""

    def __call__(self, word, at):
        return _remembered(self, word, word.first_like(at))


@functools.lru_cache(maxsize=200_000)
def _remembered(node, word, at):
    return node.meaning(word, at)


def condition(draw, with_local=False):
    x, y = draw.sample("abc", 2)
    choices = [
        (x, lambda w, i: w.value(x, i)),
        (f"!{x}", lambda w, i: not w.value(x, i)),
        (f"({x} || {y})", lambda w, i: w.value(x, i) or w.value(y, i)),
        (f"({x} || !{y})", lambda w, i: w.value(x, i) or not w.value(y, i)),
        (f"$past({x}, 2)", lambda w, i: w.value(x, i - 2)),
        (f"$rose({x})", lambda w, i: w.value(x, i) > w.value(x, i - 1)),
        ("$changed(d)", lambda w, i: w.value("d", i) != w.value("d", i - 1)),
    ]
    choices += [("(d >= v)", lambda w, i: w.value("d", i) >= w.local)] * (4 if with_local else 0)
    return Node(*draw.choice(choices))


def boolean(test):
    return Node(test.text, lambda w, i: {1} if w.is_true(test.meaning, i) else set())


TRUE = boolean(Node("1", lambda w, i: True))


def _then(first, second, overlap=0):
    def lengths(w, i):
        pairs = ((m, n) for m in first(w, i) if m >= overlap for n in second(w, i + m - overlap) if n >= overlap)
        return {m + n - overlap for m, n in pairs if m + n - overlap <= LONGEST}

    return Node("", lengths)


def _repeat(body, least, most):
    def lengths(w, i):
        found, reached, count = set(), {0}, 0
        while reached and (most is None or count <= most):
            if count >= least:
                reached -= found if most is None else set()
                found |= reached
            reached, count = {m + n for m in reached for n in body(w, i + m) if m + n <= LONGEST}, count + 1
        return found

    return Node("", lengths)


def _range(draw, bounded=False):
    least = draw.randrange(3)
    most = draw.choice([least, least + 1, least + 2, *([] if bounded else [None])])
    return least, most, f"{least}:{'$' if most is None else most}"


def sequence(draw, depth, with_local=False):
    test = condition(draw, with_local)
    if depth <= 0:
        return boolean(test)
    r, s = (sequence(draw, depth - draw.choice((1, 1, 2)), with_local) for _ in range(2))
    least, most, bounds = _range(draw)
    later = _then(r, _then(_repeat(TRUE, max(least - 1, 0), most and most - 1), s))
    fused = _then(r, s, overlap=1)
    misses = _repeat(boolean(Node("", lambda w, i: not test.meaning(w, i))), 0, None)
    hits, always = _repeat(_then(misses, boolean(test)), least, most), _repeat(boolean(test), 0, None)

    def delayed(w, i):
        return (fused(w, i) if least == 0 else set()) | (later(w, i) if most != 0 else set())

    def within(w, i):
        earliest = min((skip + n for skip in range(LONGEST) for n in r(w, i + skip)), default=LONGEST + 1)
        return {n for n in s(w, i) if n >= earliest}

    choices = [
        *[(f"({r.text} ##[{bounds}] {s.text})", delayed)] * 4,
        (f"(##[{bounds}] {s.text})", _then(_repeat(TRUE, least, most), s)),
        (f"(({r.text}) [*{bounds}])", _repeat(r, least, most)),
        (f"({test.text} [->{bounds}])", hits),
        (f"({test.text} [={bounds}])", _then(hits, misses)),
        (f"({r.text} or {s.text})", lambda w, i: r(w, i) | s(w, i)),
        (f"({r.text} and {s.text})", lambda w, i: {max(m, n) for m in r(w, i) for n in s(w, i)}),
        (f"({r.text} intersect {s.text})", lambda w, i: r(w, i) & s(w, i)),
        (f"({test.text} throughout {s.text})", lambda w, i: always(w, i) & s(w, i)),
        (f"({r.text} within {s.text})", within),
        (f"first_match({r.text})", lambda w, i: set(sorted(r(w, i))[:1])),
    ]
    return Node(*draw.choice(choices))


def weak(r):
    """No prefix rules out a match."""

    def holds(w, i):
        if any(r(w, i)) or (w.cut is not None and not w.pad):
            return any(r(w, i))
        return any(r(replace(w, cut=i + LONGEST // 2, pad=True) if w.cut is None else w, i))

    return Node(f"weak({r.text})", holds)


def temporal(draw, depth, with_local=False):
    r = sequence(draw, draw.randrange(3), with_local)
    if depth <= 0:
        return draw.choice([weak(r), Node(f"strong({r.text})", lambda w, i: any(r(w, i)))])
    p, q = (temporal(draw, depth - draw.choice((1, 2)), with_local) for _ in range(2))
    least, most, bounds = _range(draw)
    window, test, next_one = range(least, LONGEST if most is None else most + 1), condition(draw), _then(r, TRUE)

    def ticks(w, at):
        return w.is_true(lambda *_: True, at)

    def until(w, i, strong, overlapping):
        for at in range(i, i + LONGEST):
            if q(w, at) and (p(w, at) or not overlapping):
                return True
            if not p(w, at):
                return False
        return not strong

    def choice(w, i):
        return w.pad if w.cut is not None and i >= w.cut else (p if test.meaning(w, i) else q)(w, i)

    choices = [
        *[(f"{r.text} |-> {p.text}", lambda w, i: all(p(w, i + n - 1) for n in r(w.dual(), i) if n))] * 3,
        *[(f"{r.text} |=> {p.text}", lambda w, i: all(p(w, i + n - 1) for n in next_one(w.dual(), i)))] * 3,
        (f"{r.text} #-# {p.text}", lambda w, i: any(p(w, i + n - 1) for n in r(w, i) if n)),
        (f"not {p.text}", lambda w, i: not p(w.dual(), i)),
        (f"{p.text} and {q.text}", lambda w, i: p(w, i) and q(w, i)),
        (f"{p.text} or {q.text}", lambda w, i: p(w, i) or q(w, i)),
        (f"{p.text} implies {q.text}", lambda w, i: not p(w.dual(), i) or q(w, i)),
        (f"if ({test.text}) {p.text} else {q.text}", choice),
        (f"nexttime [{least}] {p.text}", lambda w, i: not ticks(w.dual(), i + least) or p(w, i + least)),
        (f"always [{bounds}] {p.text}", lambda w, i: all(p(w, i + n) for n in window if ticks(w.dual(), i + n))),
        (f"s_eventually [{bounds}] {p.text}", lambda w, i: any(p(w, i + n) for n in window if ticks(w, i + n))),
        (f"{p.text} until {q.text}", functools.partial(until, strong=False, overlapping=False)),
        (f"{p.text} s_until {q.text}", functools.partial(until, strong=True, overlapping=False)),
        (f"{p.text} until_with {q.text}", functools.partial(until, strong=False, overlapping=True)),
    ]
    text, meaning = draw.choice(choices)
    return Node(f"({text})", meaning)


def with_local(draw):
    """A property that sets the local variable `v`, and then reads it."""
    r, p = sequence(draw, draw.randrange(2)), temporal(draw, draw.randrange(2), with_local=True)

    def holds(w, i):
        return all(p(replace(w, local=w.value("d", i + n - 1)), i + n - 1) for n in r(w.dual(), i) if n)

    return Node(f"({r.text}, v = d) |-> {p.text}", holds)


def disabled(p, is_sampled):
    """`rst` is a register, so unless it is sampled, the condition already has the next cycle's value at a tick."""

    def holds(w, i):
        cut = next((at for at in range(i, i + LONGEST) if w.value("rst", at + (not is_sampled))), None)
        return p(w, i) if cut is None else cut == i or p(replace(w, cut=cut), i)

    return Node(f"disable iff ({'$sampled(rst)' if is_sampled else 'rst'}) {p.text}", holds)
