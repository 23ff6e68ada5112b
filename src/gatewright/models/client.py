"""Conversations with a model. Replies are journalled, so a resumed run does not pay for them again."""

import functools
import itertools
import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ..tools import ToolError, digest
from .budget import Limit, Purse, estimate
from .exchange import Call, Ending, Exchange, Prompt, Reply, Request, Tool
from .keys import check_model, storable
from .text import render
from .usage import Entry, Journal, Message, Usage

if TYPE_CHECKING:
    from .provider import Provider

_log = logging.getLogger(__name__)
_TRIES = 3
_AGAIN = Path(__file__).with_name("again.md")


class Client:
    """A model, the journal of what it was paid for, and a budget. Threads may share one.

    Work that is done again over the same journal gets the same replies back, in order, and pays only for new ones.
    """

    def __init__(
        self,
        model: str,
        base_url: str,
        journal: Journal,
        limit: Limit | Purse = Limit(),  # noqa: B008 (frozen)
        effort: str = "",
    ) -> None:
        check_model(model, base_url, effort)
        self.model, self.base_url, self.effort, self.journal = model, base_url, effort, journal
        self.purse = limit if isinstance(limit, Purse) else Purse(journal.entries, limit)
        self._opened: Counter[str] = Counter()
        self._lock = threading.Lock()

    @functools.cached_property
    def provider(self) -> "Provider":
        from .provider import Provider

        return Provider(self.model, self.base_url, self.effort)

    def conversation(self, name: str, instructions: str, tools: Sequence[Tool] = ()) -> "Conversation":
        """A new conversation. Two that begin alike are independent samples."""
        return Conversation(self, name, instructions, tools)

    def identify(self, name: str, instructions: str, opening: str) -> str:
        """A conversation's name in the journal, which changes if its subject does."""
        identity = f"{name}-{digest(instructions, opening)[:6]}"
        with self._lock:
            self._opened[identity] += 1
            return identity if self._opened[identity] == 1 else f"{identity}-{self._opened[identity]}"


def _has_answer(reply: Reply) -> bool:
    return bool(reply.calls or reply.text.strip())


class Conversation:
    """For one thread at a time."""

    def __init__(self, client: Client, name: str, instructions: str, tools: Sequence[Tool] = ()) -> None:
        self._client, self._name, self._instructions, self._tools = client, name, storable(instructions), tuple(tools)
        self._exchanges: list[Exchange] = []
        self._recorded: list[Entry] | None = None
        self._after = 0
        self._tokens = estimate(instructions + msgspec.json.encode(self._tools).decode())

    def go_on(self, after: int) -> None:
        """Take it up under its exact name, after an attempt. What was said since that attempt is given out again."""
        self._after, self._recorded = after, self._entries()
        for entry in self._recorded:
            if entry.after < after:
                self._take(entry)

    @property
    def calls(self) -> tuple[Call, ...]:
        """The tool calls that wait for results."""
        return self._exchanges[-1].reply.calls if self._exchanges else ()

    def tokens_with(self, text: str, results: Sequence[str]) -> int:
        """How long the next request would be."""
        return self._tokens + estimate("".join((*results, text)))

    def ask(self, text: str = "", results: Sequence[str] = ()) -> Reply:
        """The reply to some text, to the results of the last reply's calls, or to both.

        A reply that is cut off, empty or refused is asked for twice more. After that the reply is empty, or a refusal
        is a ToolError. So is a reply that spends its whole limit on reasoning, since it would do so again.
        Raises OverBudget, ContextFull, and ToolError if the provider stays out of reach.
        """
        if self._recorded is None:
            self._name = self._client.identify(self._name, self._instructions, text)
            self._recorded = self._entries()
        for tries in itertools.count(1):
            is_new = len(self._exchanges) >= len(self._recorded)
            prompt = Prompt(storable(text), (*map(storable, results), *["Not run."] * (len(self.calls) - len(results))))
            exchange = self._take(self._request(prompt) if is_new else self._recorded[len(self._exchanges)])
            if exchange.ending == Ending.COMPLETE:
                return exchange.reply
            if is_new and exchange.ending == Ending.CUT_OFF and not _has_answer(exchange.reply):
                self._client.purse.room(self._tokens, self._client.provider.rates)  # unless the budget cut it off
                raise ToolError(
                    f"{self._client.model} spent the whole limit of its reply on reasoning, and gave no answer. "
                    "Lower --effort, or allow the model a longer reply."
                )
            if tries % _TRIES == 0 and exchange.ending != Ending.REFUSED:
                break
            if tries % _TRIES == 0 and is_new:
                said = f' It said: "{exchange.reply.text[:200]}"' if exchange.reply.text else ""
                raise ToolError(f"{self._client.model} refused the request {_TRIES} times.{said}")
            text, results = render(_AGAIN, ending=exchange.ending.value), ()
        return Reply()

    def _entries(self) -> list[Entry]:
        return [entry for entry in self._client.journal.entries() if entry.conversation == self._name]

    def _take(self, entry: Entry) -> Exchange:
        self._exchanges.append(exchange := msgspec.json.decode(entry.state, type=Exchange))
        self._tokens = entry.usage.total
        return exchange

    def _request(self, prompt: Prompt) -> Entry:
        provider, purse = self._client.provider, self._client.purse
        reading = self.tokens_with(prompt.text, prompt.results)

        def pay_for_lost_reply(usage: Usage) -> None:
            self._client.journal.append(Entry("abandoned", usage, after=self._after))

        request = Request(self._instructions, self._tools, self._exchanges, prompt, reading)
        started = time.monotonic()
        _log.info("request to %s for %s: about %d tokens", self._client.model, self._name, reading)
        with provider.sent(request, purse, pay_for_lost_reply) as response:
            exchange, usage = provider.read(prompt, response, reading)
            seconds = time.monotonic() - started
            _log.info("reply for %s: %s, %d tokens in %.2f s", self._name, exchange.ending, usage.output, seconds)
            said = "\n".join(
                filter(
                    None, [exchange.reply.text, *(f"{call.tool}({call.arguments})" for call in exchange.reply.calls)]
                )
            )
            messages = [Message("system", self._instructions)] if not self._exchanges else []
            messages += [Message("tool", result) for result in prompt.results]
            messages += [Message("user", prompt.text)] if prompt.text else []
            state = msgspec.json.encode(exchange).decode()
            entry = Entry(self._name, usage, (*messages, Message("assistant", said)), state, self._after)
            self._client.journal.append(entry)
            return entry
