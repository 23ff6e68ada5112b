"""The model agent's conversation: ask, apply the reply's code and tool calls, and repeat until there is an attempt.

All of its state is in the journal, so a resumed run behaves like any other.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from ...gate import Verdict
from ...models import Client, ContextFull, Conversation, Entry, OverBudget, Reply, render
from ...project import is_glob
from ...tools import InputError
from ..base import AgentOptions, Proposal, Turn
from ..briefing import attempts_left, briefing
from ..harm import lost_by
from ..turns import differences, last_number, may_stop, summary, with_own_work
from .choice import chosen
from .file_changes import files_in
from .replies import format_hint, split_modules
from .toolbox import TOOLS, Toolbox

_NAME = "design"
_HERE = Path(__file__).parent
_MOST_REQUESTS = 40
_FEWEST_ATTEMPTS = 5
_LONGEST_CONVERSATION = 100_000
_MOST_INLINED = 20_000
_LONGEST_DIFF = 4000
_FIRST_REPAIR_SECONDS = 10
_NEAR_MISS_SECONDS = 3


class ModelAgent:
    name = "model"

    def __init__(self, options: AgentOptions) -> None:
        self._options = options
        self._client: Client | None = None

    def propose(self, turn: Turn) -> Proposal | None:
        is_optional, turn = may_stop(turn), with_own_work(_ignoring_early_stall(turn), self.name)
        given = turn.worktree.candidate
        repaired = None if self._options.agent else _repaired(turn)
        if repaired and not repaired.doubt:
            return repaired
        client = self._options.client(turn.journal, turn.purse)
        if self._client:
            client.provider = self._client.provider  # with what it has learnt of the server
        self._client = client
        if repaired and (settled := chosen(turn, client, given, repaired)):
            return settled
        return _Attempt(turn, client, is_optional).make()


def _earlier_exchanges(turn: Turn) -> list[Entry]:
    """The exchanges that led to earlier attempts."""
    return [
        entry
        for entry in turn.journal.entries()
        if entry.conversation.startswith(_NAME) and entry.after < last_number(turn)
    ]


def _ignoring_early_stall(turn: Turn) -> Turn:
    """Ignore a stall in a short conversation that is not repeating itself: a restart loses the prompt cache."""
    if not turn.stalled or turn.history[-1].reason or not (past := _earlier_exchanges(turn)):
        return turn
    attempts = {entry.after for entry in past if entry.conversation == past[-1].conversation}
    return structs.replace(turn, stalled=len(attempts) >= _FEWEST_ATTEMPTS)


def _repaired(turn: Turn) -> Proposal | None:
    """Search for a small edit first, where the design runs and is wrong, and no paid reply waits to be used."""
    last = turn.history[-1] if turn.history else None
    runs = turn.evidence.verdict == Verdict.FAIL and turn.evidence.checks and not turn.evidence.unbuilt
    is_untried = not turn.stalled and last.agent == ModelAgent.name if last else turn.branch == 0
    is_waiting = any(
        entry.conversation.startswith(_NAME) and entry.after == last_number(turn) for entry in turn.journal.entries()
    )
    if not runs or not is_untried or is_waiting or turn.pack.edits_testbench:
        return None
    from ..repair import attempt

    seconds = _NEAR_MISS_SECONDS if last else _FIRST_REPAIR_SECONDS
    return attempt(turn, min(seconds, (turn.allowance.seconds or 4 * seconds) / 4))


class _Attempt:
    def __init__(self, turn: Turn, client: Client, is_optional: bool) -> None:
        self._is_optional = is_optional
        self._turn, self._client, self._toolbox = turn, client, Toolbox(turn)
        self._given = turn.worktree.candidate
        self._fresh = (f"{_NAME}-{last_number(turn)}-{number}" for number in itertools.count())
        self._longest = min(_LONGEST_CONVERSATION, client.provider.window * 2 // 3)
        self._room = min(_MOST_INLINED, self._longest // 2)
        self._conversation: Conversation | None = None
        self._said, self._declined = "", False

    def make(self) -> Proposal | None:
        try:
            self._converse(*self._reopen())
            if warning := self._passing_losses():
                said = self._said
                self._converse(warning, [None] * len(self._conversation.calls) if self._conversation else [])
                self._said = said
        except OverBudget:
            if not self._changed():
                return None
        if self._toolbox.reported:
            return Proposal(self._toolbox.reported, conflict=True)
        if self._is_optional and self._declined and not self._changed():
            return None
        return Proposal(summary(self._said, self._given, self._turn.worktree.candidate))

    def _changed(self) -> bool:
        return self._turn.worktree.candidate != self._given

    def _passing_losses(self) -> str:
        """What to tell the model if its change passes and loses something, where no other check would object."""
        turn, candidate = self._turn, self._turn.worktree.candidate
        is_checked = turn.has_hidden_test or turn.pack.acceptance.objectives
        if is_checked or self._toolbox.reported or not self._changed() or not (lost := lost_by(turn.pack, candidate)):
            return ""
        is_passing = turn.gate.evaluate(candidate).verdict == Verdict.PASS
        return render(_HERE / "losses.md", lost=lost, passes=True) if is_passing else ""

    def _converse(self, text: str, results: Sequence[str | None]) -> None:
        was_nudged = False
        for _ in range(_MOST_REQUESTS):
            reply = self._ask(text, results)
            self._said = reply.text
            wrote, problem = self._apply(reply)
            text, results = problem, self._toolbox.run(reply.calls)
            if self._toolbox.reported or (self._toolbox.is_complete and not problem):
                return
            if not reply.calls:
                hint = format_hint(reply.text)
                self._declined = bool(reply.text) and not (wrote or problem or hint)
                has_finished = self._declined and self._is_optional and self._turn.history
                if wrote or (self._changed() and not problem) or has_finished or was_nudged:
                    return
                text, was_nudged = render(_HERE / "nudge.md", problem=problem, hint=hint), True

    def _apply(self, reply: Reply) -> tuple[bool, str]:
        """Write the reply's blocks. Whether it did, and if it could not, why.

        Beside calls that look around or edit, only modules count, and only in files that the calls do not edit.
        """
        is_busy = any(call.tool != "check" for call in reply.calls)
        edits = "".join(call.arguments for call in reply.calls if call.tool == "edit")
        try:
            files = files_in(reply.text, self._turn.pack, self._turn.worktree.candidate, self._given)
            for path, text in files.items():
                if not is_busy or (split_modules(text) and path not in edits):
                    self._toolbox.write(path, text)
        except InputError as error:
            return False, "" if is_busy else str(error)
        return bool(files), ""

    def _reopen(self) -> tuple[str, Sequence[str | None]]:
        """Reopen the last conversation, if it is still usable. Gives the next message, and the pending tool results."""
        turn, earlier = self._turn, _earlier_exchanges(self._turn)
        if not earlier or turn.stalled or turn.history[-1].agent != ModelAgent.name:
            return "", []
        began = min(entry.after for entry in earlier if entry.conversation == earlier[-1].conversation)
        is_known = turn.start <= began or any(
            attempt.number == turn.start and attempt.agent == ModelAgent.name for attempt in turn.history
        )
        diff = "" if is_known else differences(turn.last or {}, self._given)
        if len(diff) > _LONGEST_DIFF:
            return "", []
        self._conversation = self._open(earlier[-1].conversation)
        feedback = turn.feedback
        if turn.outcome and is_known:  # it has had the report on the best files already
            feedback = turn.outcome + feedback.removeprefix(turn.outcome).replace(turn.evidence.feedback, "", 1)
        if lost := lost_by(turn.pack, turn.last or self._given):
            feedback += "\n" + render(_HERE / "losses.md", lost=lost, passes=False)
        text = render(
            _HERE / "feedback.md",
            last=turn.history[-1],
            feedback=feedback.replace("\n\n", "\n"),
            diff=diff,
            attempts=attempts_left(turn),
        )
        return text, [None] * len(self._conversation.calls)

    def _open(self, name: str) -> Conversation:
        edit = self._turn.pack.artifacts.edit
        instructions = render(
            _HERE / "instructions.md", pack=self._turn.pack, several=len(edit) > 1 or any(map(is_glob, edit))
        )
        conversation = self._client.conversation(name, instructions, TOOLS)
        conversation.go_on(last_number(self._turn))
        return conversation

    def _ask(self, text: str, outputs: Sequence[str | None]) -> Reply:
        """In the conversation while it has room, and otherwise in a new one that begins from the files as they are."""
        results = ["Done." if output is None else output for output in outputs]
        if self._conversation and self._conversation.tokens_with(text, results) < self._longest:
            try:
                return self._conversation.ask(text, results)
            except ContextFull:
                pass
        turn = self._turn
        if self._changed():
            turn = structs.replace(turn, feedback=turn.gate.evaluate(turn.worktree.candidate).feedback)
        found = [output for output in outputs if output is not None]
        while True:
            self._conversation = self._open(next(self._fresh))
            opening = briefing(turn, self._room, folds=True)
            try:
                return self._conversation.ask(
                    render(_HERE / "opening.md", briefing=opening, found="\n".join(found)[: 2 * self._room])
                )
            except ContextFull:
                if not self._room:
                    raise
                self._room = self._room // 4 if self._room > 1000 else 0
