"""A second opinion on a passing change, from a conversation that has seen nothing of how it was made."""

import re
from pathlib import Path

from ..models import Client, Journal, Limit, OverBudget, render
from ..pack import Pack
from ..tools import Files
from .base import AgentOptions
from .briefing import text_of
from .turns import differences

_CONTEXT_LINES = 25
_TEMPLATE = Path(__file__).with_name("review.md")
_VERDICT = re.compile(r"(?im)^\W*(?:verdict\W*)?(approve|reject)(?:e?d)?\b[*`:.\s-]*")


def objection(pack: Pack, candidate: Files, options: AgentOptions, journal: Journal) -> str:
    """Why the change may not be committed, or nothing. What was not plainly approved is not approved."""
    budget = pack.policy.budget
    client = Client(options.model, options.base_url, journal, Limit(budget.tokens, budget.cost))
    most = client.provider.window  # in characters, so about a third of the window
    read = {
        path: text_of(pack.files[path])[: most // len(pack.policy.read)]
        for path in pack.policy.read
        if path in pack.files
    }
    parts = [""]
    for line in differences(pack.start, candidate, _CONTEXT_LINES).split("\n"):
        parts += [""] * (len(parts[-1]) > most)
        parts[-1] += f"{line}\n"
    for number, diff in enumerate(parts, 1):
        conversation = client.conversation("review", render(_TEMPLATE, part="instructions"))
        question = render(_TEMPLATE, part="change", pack=pack, read=read, diff=diff, number=number, count=len(parts))
        try:
            text = conversation.ask(question).text.rpartition("</think>")[2]
            if not _VERDICT.search(text):
                text = conversation.ask(render(_TEMPLATE, part="again")).text.rpartition("</think>")[2]
        except OverBudget as error:
            return f"It passes the checks, but could not be reviewed. {error}"
        verdicts = list(_VERDICT.finditer(text))
        if rejection := next((each for each in verdicts if each[1].lower() == "reject"), None):
            return f"The review objects: {' '.join((text[rejection.end() :] or text).split())[:600]}"
        if not verdicts:
            return "It passes the checks, but the review gave no verdict."
    return ""
