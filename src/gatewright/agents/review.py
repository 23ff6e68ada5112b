"""Code review of a passing change, by a fresh model conversation that has not seen how it was made."""

import re
from pathlib import Path

from ..models import Journal, OverBudget, Purse, render, spoken
from ..pack import Pack
from ..tools import Files
from .base import AgentOptions
from .briefing import text_of
from .turns import differences

_CONTEXT_LINES = 25
_TEMPLATE = Path(__file__).with_name("review.md")
_SENTENCE = r"(?:^|[.!]\s)[^\w/+\n]*(?:(?:final )?(?:verdict|answer|decision)\W*)?"
_APPROVAL = re.compile(rf"(?im){_SENTENCE}approved?[*`\t\r ]*(?:$|[.:!\u2013\u2014-])")
_REJECTION = re.compile(
    rf"(?im)(?:\b(?-i:REJECT(?:ED)?)\b|{_SENTENCE}reject(?:\b|ed\b(?! (?:alternative|option|idea|approach))))[*`:.\s-]*"
)


def objection(pack: Pack, candidate: Files, options: AgentOptions, journal: Journal, purse: Purse) -> str:
    """Why the change may not be committed, or nothing. What was not plainly approved is not approved."""
    client = options.client(journal, purse)
    most = client.provider.window  # in characters, so about a third of the window
    read = {
        path: text_of(pack.files[path])[: most // len(pack.policy.read)]
        for path in pack.policy.read
        if path in pack.files
    }
    parts = [""]
    for line in differences(pack.start, candidate, _CONTEXT_LINES).split("\n"):
        if len(parts[-1]) > most:
            parts.append("")
        parts[-1] += f"{line}\n"
    for number, diff in enumerate(parts, 1):
        conversation = client.conversation("review", render(_TEMPLATE, part="instructions"))
        question = render(_TEMPLATE, part="change", pack=pack, read=read, diff=diff, number=number, count=len(parts))
        try:
            text = spoken(conversation.ask(question).text)
            if not _APPROVAL.search(text) and not _REJECTION.search(text):
                text = spoken(conversation.ask(render(_TEMPLATE, part="again")).text)
        except OverBudget as error:
            return f"It passes the checks, but could not be reviewed. {error}"
        if rejection := _REJECTION.search(text):
            return f"The review objects: {' '.join((text[rejection.end() :] or text).split())[:600]}"
        if not _APPROVAL.search(text):
            return "It passes the checks, but the review gave no verdict."
    return ""
