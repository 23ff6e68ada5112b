"""Run an example with no model, by offering the files in its `proposals` folder one after another.

python examples/propose.py examples/area/harness.md
"""

import sys
from pathlib import Path

import gatewright


class Proposer:
    name = "proposer"

    def __init__(self, folder: Path) -> None:
        self._files = sorted(folder.iterdir())

    def propose(self, turn: gatewright.Turn) -> gatewright.Proposal | None:
        if len(turn.history) >= len(self._files):
            return None
        file = self._files[len(turn.history)]
        turn.worktree.write(turn.pack.artifacts.edit[0], file.read_bytes())
        return gatewright.Proposal(file.stem)


def show(attempt: gatewright.Attempt) -> None:
    print(f"{attempt.summary}: {attempt.decision}. {attempt.reason or attempt.evidence.feedback}".splitlines()[0])


if __name__ == "__main__":
    harness = Path(sys.argv[1])
    result = gatewright.run(harness, agent=lambda: Proposer(harness.with_name("proposals")), watch=show)
    print(f"{result.status}: {result.branch}")
    sys.exit(result.status != gatewright.Status.ACCEPTED)
