"""Computes a campaign's pass rates, pass@k and token counts from its result rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from statistics import fmean

from msgspec import structs

from ..gate import Verdict
from ..models import Usage
from ..mutation.autoeval import pass_at_k
from .records import PassAt, Row, Scores, TaskScore

_KS = (1, 5, 10, 20, 50, 100)
_Z = 1.959964


class _Sums:
    """The totals over one task's samples."""

    def __init__(self) -> None:
        self.samples = 0
        self.verdicts: Counter[Verdict] = Counter()
        self.hidden: Counter[Verdict] = Counter()
        self.passed_at: Counter[int] = Counter()
        self.spent: Counter[int] = Counter()
        self.evals: Counter[int] = Counter()
        self.tokens = Usage()
        self.coverage, self.covered = 0.0, 0
        self.iterated = False

    def add(self, row: Row) -> None:
        self.samples += 1
        self.verdicts[row.verdict] += 1
        self.iterated |= row.status is not None
        if row.hidden:
            self.hidden[row.hidden] += 1
        if row.passed_at is not None:
            self.passed_at[row.passed_at] += 1
        if row.coverage is not None:
            self.coverage, self.covered = self.coverage + row.coverage, self.covered + 1
        self.spent.update(dict(enumerate(row.spent)))
        self.evals.update(level for level, held in enumerate((row.eval0, row.eval1, row.eval2)) if held)
        self.tokens += row.tokens or Usage()


class Tally:
    """Each method takes the suite's tasks. Rows that name none of them are counted as errors, and in no rate."""

    def __init__(self) -> None:
        self.pending = 0
        self._sums: dict[str, _Sums] = defaultdict(_Sums)
        self._first: dict[str, Row] = {}

    def add(self, task: str, row: Row) -> None:
        self._sums[task].add(row)
        self._first.setdefault(task, row)
        self.pending += row.pending

    def has(self, task: str) -> bool:
        return task in self._sums

    def tasks(self, known: Collection[str]) -> tuple[TaskScore, ...]:
        return tuple(
            TaskScore(
                name, row.group, sums.samples, sums.verdicts[Verdict.PASS], sums.hidden[Verdict.PASS],
                sums.verdicts[Verdict.ERROR], row.errata, row.weak,
            )
            for name in known
            if (row := self._first.get(name)) and (sums := self._sums[name])
        )  # fmt: skip

    def groups(self, known: Collection[str]) -> tuple[Scores, ...]:
        members = defaultdict(list)
        for name in filter(self.has, known):
            members[self._first[name].group].append(name)
        return tuple(self._table(group, names, names) for group, names in sorted(members.items()) if group)

    def table(self, title: str, known: Collection[str], spent: Usage) -> Scores:
        """`spent` is what the ledger has, which includes the runs that have not finished."""
        table = self._table(title, list(filter(self.has, known)), list(self._sums))
        return structs.replace(table, tokens=spent) if spent.total > table.tokens.total else table

    def notes(self, known: Collection[str]) -> list[str]:
        rows = [row for name, row in self._first.items() if name in known]
        counts = {
            "Tasks that have errata, which results.jsonl gives": sum(bool(row.errata) for row in rows),
            "Tasks whose own testbench passes a design with no logic": sum(row.weak for row in rows),
            "Tasks scored on open tools, and so unofficially": sum(row.unofficial for row in rows),
            "Tasks with no answer, which are left out of the rates": len(known) - len(rows),
            "Names in the answers that match no one task": len(self._first) - len(rows),
        }
        return [f"{text}: {count}." for text, count in counts.items() if count]

    def _table(self, title: str, rated: Sequence[str], counted: Sequence[str]) -> Scores:
        tasks = [self._sums[name] for name in rated]
        verdicts = sum((self._sums[name].verdicts for name in counted), Counter[Verdict]())
        hidden = sum((task.hidden for task in tasks), Counter[Verdict]())
        tokens = sum((task.tokens for task in tasks), Usage())
        plain = [self._sums[name] for name in rated if not self._first[name].errata]
        last = max((iteration for task in tasks for iteration in task.passed_at), default=0)
        iterated, graded = any(task.iterated for task in tasks), any(self._first[n].eval0 is not None for n in rated)
        covered = [task.coverage / task.covered for task in tasks if task.covered]
        fewest = min((task.samples for task in tasks), default=0)

        def rate(count: Callable[[_Sums], int], among: Sequence[_Sums] = tasks) -> float:
            return fmean(count(task) / task.samples for task in among)

        def so_far(iteration: int) -> float:
            return rate(lambda task: sum(count for at, count in task.passed_at.items() if at <= iteration))

        def level(number: int) -> float:
            return rate(lambda task: task.evals[number])

        return Scores(
            name=title,
            tasks=len(tasks),
            samples=verdicts.total(),
            passed=verdicts[Verdict.PASS],
            failed=verdicts[Verdict.FAIL],
            unknown=verdicts[Verdict.UNKNOWN],
            errors=verdicts[Verdict.ERROR],
            pass_at=tuple(_pass_at(tasks, k) for k in _KS if k <= fewest),
            unaffected=rate(lambda task: task.verdicts[Verdict.PASS], plain) if plain else None,
            confirmed=rate(lambda task: task.hidden[Verdict.PASS]) if hidden else None,
            differs=hidden[Verdict.FAIL],
            undecided=hidden[Verdict.UNKNOWN] + hidden[Verdict.ERROR],
            by_iteration=tuple(map(so_far, range(last + 1))) if iterated else (),
            last_iteration=last if iterated else None,
            tokens_to_best=sum(count for task in tasks for at, count in task.spent.items() if at <= last),
            tokens=tokens,
            cached_share=tokens.cached / tokens.total if tokens.total else None,
            coverage=fmean(covered) if covered else None,
            autoeval=(level(0), level(1), level(2)) if graded else None,
        )


def _pass_at(tasks: Sequence[_Sums], k: int) -> PassAt:
    outcomes = ([number < task.verdicts[Verdict.PASS] for number in range(task.samples)] for task in tasks)
    value = pass_at_k(outcomes, k) or 0
    weight = _Z**2 / len(tasks)
    middle = (value + weight / 2) / (1 + weight)
    spread = math.sqrt(weight * value * (1 - value) + weight**2 / 4) / (1 + weight)
    return PassAt(k, value, max(0, min(value, middle - spread)), min(1, max(value, middle + spread)))
