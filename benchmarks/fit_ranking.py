"""Fits the repair ranking to the fixes that `benchmarks.mining` found, and prints `FITTED` for `weights.py`.

Each changed hunk that is one of the module's edits is a choice among them all. The model is a conditional logit over an
edit's rule cost, its terms, and the age of its line. The other edits are those of a sample of lines, weighted to stand
for all. A repository counts as the square root of its hunks. The unseen repositories are only scored.
"""

import argparse
import math
import pickle
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.mining import code_lines, design_of, hunks
from benchmarks.repair import rows
from gatewright.agents.repair.history import new_lines
from gatewright.agents.repair.localise import selectivity
from gatewright.agents.repair.rank import terms
from gatewright.hdl.edits import repairs

CEILING, SAMPLED_LINES = 9, 12
PENALTY = 2
"""On the squared weights, which keeps a rare kind of edit near its rule's own cost."""
SAME = {"&&": "&", "||": "|", "~": "!", "(": "", ")": "", "begin": "", "end": ""}


def tokens(text):
    """Without brackets, and with a number as its value alone."""
    found = re.findall(r"\d*'s?[bdh][\da-fA-F_]+|'[01]|\w+|&&|\|\||\S", text)
    for at, token in enumerate(found):
        if based := re.fullmatch(r"\d*'s?([bdh]?)([\da-fA-F_]+)", token):
            found[at] = str(int(based[2].replace("_", ""), {"b": 2, "h": 16}.get(based[1], 10)))
    return [word for token in found if (word := SAME.get(token, token))]


def change(before, after):
    """The tokens that go and come, in any order."""
    old, new = Counter(tokens(before)), Counter(tokens(after))
    return (old - new, new - old) if old != new else tokens(after)


def choices(fix):
    """For each hunk: whether each edit is the real one, how many edits it stands for, and its terms."""
    design, path, data = design_of(fix), fix["path"], fix["before"].encode("latin-1")
    changes = hunks(fix["before"], fix["after"])
    code = [number for number, line in enumerate(code_lines(fix["before"]), 1) if line]
    near = {line for first, last, _, _ in changes for line in range(first, last + 2)}
    others = [line for line in code if line not in near]
    sampled = set(random.Random(0).sample(others, min(SAMPLED_LINES, len(others))))

    def on(lines):
        def focus(_, first, last, __):
            return 0 if any(first <= line <= last for line in lines) else math.inf

        return repairs(design, {path}, ceiling=CEILING, focus=focus)

    own, real = on(near), []
    for first, last, old, new in changes:
        wanted = change(" ".join(old), " ".join(new))
        # An inserted statement does the same anywhere in its block.
        nearby = (edit for edit in own if first - 1 <= edit.line <= last + 1 or not old)
        if same := {edit for edit in nearby if wanted and change(*edit.diff(design)) == wanted}:
            real.append(same)
    if not real:
        return len(changes), []
    ages = new_lines(data, [text.encode("latin-1") for text in fix["history"]])
    listed = {edit: len(others) / len(sampled) for edit in on(sampled) if edit.line in sampled}
    listed |= {edit: 1 for edit in own if edit.line in near or any(edit in same for same in real)}

    def described(edit):
        history = {age: selectivity(len(lines), data.count(b"\n")) for age, lines in ages.items() if edit.line in lines}
        return {"cost": edit.cost} | terms(edit, data) | history

    described_edits = list(map(described, listed))
    return len(changes), [([edit in same for edit in listed], list(listed.values()), described_edits) for same in real]


def shares(weights, choice):
    _, counts, table = choice
    scores = -table @ weights
    odds = counts * np.exp(scores - scores.max())
    return odds / odds.sum()


def fitted(samples, size, is_free):
    """By Newton's method. The first weight is the rule cost's, and has no penalty."""
    weights, penalty = np.zeros(size), np.diag([0.01] + [PENALTY if is_free else 1e9] * (size - 1))
    for _ in range(20):
        slope, curve = penalty @ weights, penalty.copy()
        for importance, choice in samples:
            is_real, _, table = choice
            share = shares(weights, choice)
            mean = share @ table
            slope += importance * (share[is_real] @ table[is_real] / share[is_real].sum() - mean)
            curve += importance * ((table.T * share) @ table - np.outer(mean, mean))
        weights -= np.linalg.solve(curve, slope) / 2
    return weights


def score(name, weights, samples):
    ranks = []
    for _, (is_real, counts, table) in samples:
        costs = table @ weights
        ranks.append(1 + counts[costs < costs[is_real].min()].sum())
    surprise = np.mean([-math.log2(shares(weights, choice)[choice[0]].sum()) for _, choice in samples])
    print(f"{name}: {len(samples)} hunks, median rank {np.median(ranks):.0f}, mean surprise {surprise:.1f} bits")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fixes", type=Path, help="what `benchmarks.mining` wrote")
    parser.add_argument("work", type=Path, help="a folder that keeps each fix's edits")
    parser.add_argument("--unseen", action="store_true", help="also score the unseen repositories")
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    found, total = [], 0
    for fix in (fix for fix in rows(options.fixes) if options.unseen or not fix["unseen"]):
        kept = options.work / f"{fix['name'].replace('/', '-')}.pickle"
        if not kept.exists():
            kept.write_bytes(pickle.dumps(choices(fix)))
        count, own = pickle.loads(kept.read_bytes())
        found += [(fix["name"].split("/")[0], fix["unseen"], choice) for choice in own]
        total += count
    print(f"{len(found)} of {total} hunks are one edit")
    names = ["cost", *sorted({name for *_, choice in found for edit in choice[2] for name in edit} - {"cost"})]
    sizes, parts = Counter(repository for repository, _, _ in found), {False: [], True: []}
    for repository, is_unseen, (is_real, counts, edits) in found:
        table = np.array([[edit.get(name, 0) for name in names] for edit in edits])
        parts[is_unseen].append((sizes[repository] ** -0.5, (np.array(is_real), np.array(counts), table)))
    scale = len(parts[False]) / sum(importance for importance, _ in parts[False])
    seen = [(importance * scale, choice) for importance, choice in parts[False]]
    plain, weights = (fitted(seen, len(names), is_free) for is_free in (False, True))
    for part, samples in (("seen", seen), ("unseen", parts[True])):
        for name, chosen in (("rule costs", plain), ("fitted", weights)) if samples else ():
            score(f"{part}, {name}", chosen, samples)
    print(f"A unit of cost is {weights[0]:.2f} nats")
    # To the nearest half, since so few fixes support no more.
    halves = {name: round(2 * weight / weights[0]) / 2 for name, weight in zip(names[1:], weights[1:], strict=True)}
    print("FITTED =", {name: weight for name, weight in halves.items() if weight})


if __name__ == "__main__":
    main()
