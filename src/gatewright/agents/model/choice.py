"""One short request in which a model chooses among repairs that the tests cannot tell apart, or writes its own."""

import re
from pathlib import Path

from ...models import Client, ContextFull, OverBudget, estimate, render, spoken
from ...tools import Files, InputError
from ..base import Alternative, Proposal, Turn
from ..briefing import text_of
from ..turns import differences, summary
from .file_changes import files_in
from .toolbox import Toolbox

_TEMPLATE = Path(__file__).with_name("choice.md")
_MOST_TOKENS = 4000
"""Of files that are shown whole. Beyond that, each repair is shown with the lines around it."""
_CONTEXT_LINES = 15
_NUMBER = re.compile(r"(?i)\W*(?:(?:answer|repair)\W*)*(\d+)\W*(?:\n|$|(?<=[.:])\s)")


def chosen(turn: Turn, client: Client, given: Files, doubted: Proposal) -> Proposal | None:
    """The worktree holds the doubted repair of `given`. It is left as the model wants it, or else as `given`."""
    options = [Alternative(doubted.summary, turn.worktree.candidate, doubted.doubt), *doubted.alternatives]
    _write(turn, given)
    paths = {path for option in options for path, data in option.files.items() if data != given.get(path)}
    files = {path: text_of(given.get(path, b"")) for path in sorted(paths)}
    files |= {path: text_of(turn.pack.files[path]) for path in turn.pack.policy.read if path in turn.pack.files}
    is_short = sum(map(estimate, files.values())) <= _MOST_TOKENS
    question = render(
        _TEMPLATE,
        part="question",
        pack=turn.pack,
        files=files if is_short else {},
        failure=turn.evidence.feedback,
        repairs=[(differences(given, one.files, 0 if is_short else _CONTEXT_LINES), one.doubt) for one in options],
    )
    try:
        reply = client.conversation("choice", render(_TEMPLATE, part="instructions")).ask(question).text
        for path, text in files_in(reply, turn.pack, given, given).items():
            Toolbox(turn).write(path, text)
    except (OverBudget, ContextFull):
        _write(turn, options[0].files)
        return doubted
    except InputError:
        _write(turn, given)
        return None
    if turn.worktree.candidate != given:
        return Proposal(summary(reply, given, turn.worktree.candidate))
    number = _NUMBER.match(spoken(reply))
    if not number or not 1 <= int(number[1]) <= len(options):
        return None
    option = options[int(number[1]) - 1]
    _write(turn, option.files)
    return Proposal(option.summary, notes=("The visible tests left this repair in doubt, and the model chose it.",))


def _write(turn: Turn, files: Files) -> None:
    for path in {*turn.worktree.candidate, *files}:
        turn.worktree.write(path, files.get(path))
