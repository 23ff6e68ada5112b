"""A parser for the messages and token usage in the coding agents' JSON output."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from ...models import Usage


class Report(Struct, frozen=True):
    text: str
    usage: Usage = Usage()
    failed: bool = False


class _Tokens(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cached_input_tokens: int = 0


class _GeminiTokens(Struct):
    prompt: int = 0
    cached: int = 0
    candidates: int = 0
    thoughts: int = 0
    tool: int = 0


class _GeminiModel(Struct):
    tokens: _GeminiTokens


class _Stats(Struct):
    models: dict[str, _GeminiModel] = {}


class _Item(Struct):
    type: str = ""
    text: str = ""


class _Fault(Struct):
    message: str = ""


class _Event(Struct):
    """The three formats use different keys, so one record reads any of them, behind a wrapper script too."""

    result: str = ""
    is_error: bool = False
    total_cost_usd: float | None = None
    usage: _Tokens | None = None
    item: _Item | None = None
    response: str = ""
    stats: _Stats | None = None
    error: _Fault | None = None


def report(output: str) -> Report:
    """The final message and token usage in a program's output. Output in no known format is all message."""
    text, usage, failed = output, Usage(), False
    for event in _events(output):
        message = event.item.text if event.item and event.item.type == "agent_message" else ""
        text = (event.error.message if event.error else "") or event.result or event.response or message or text
        failed = failed or event.is_error or event.error is not None
        if counts := event.usage:
            # Anthropic counts cached tokens apart from the input, and OpenAI within it.
            read = counts.input_tokens + counts.cache_read_input_tokens + counts.cache_creation_input_tokens
            cached, cost = counts.cache_read_input_tokens + counts.cached_input_tokens, event.total_cost_usd
            usage += Usage(read, cached, counts.output_tokens, 1, cost or 0, int(cost is None))
        for tokens in (model.tokens for model in event.stats.models.values()) if event.stats else ():
            usage += Usage(
                tokens.prompt + tokens.tool, tokens.cached, tokens.candidates + tokens.thoughts, 1, unpriced=1
            )
    return Report(text.strip(), usage, failed)


def _events(output: str) -> Iterator[_Event]:
    """One JSON document, perhaps after some notices, or else a document on each line."""
    try:
        whole: Any = msgspec.json.decode(output[max(0, f"\n{output}".find("\n{")) :], type=_Event | list[_Event])
        yield from whole if isinstance(whole, list) else [whole]
    except msgspec.DecodeError:
        for line in output.split("\n"):
            try:
                yield msgspec.json.decode(line, type=_Event)
            except msgspec.DecodeError:
                continue
