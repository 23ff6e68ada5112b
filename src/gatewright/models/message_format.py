"""Converting our requests and replies to pydantic-ai's messages, and back."""

import functools
import json
from collections.abc import Sequence
from dataclasses import replace

import msgspec
from pydantic_ai import messages as ai

from ..tools import redact
from .budget import estimate
from .exchange import Call, Ending, Exchange, Prompt, Reply
from .keys import storable
from .usage import Usage


def history(instructions: str, exchanges: Sequence[Exchange], prompt: Prompt) -> list[ai.ModelMessage]:
    messages: list[ai.ModelMessage] = []
    calls: list[ai.ToolCallPart] = []
    for index, asked in enumerate([*(exchange.prompt for exchange in exchanges), prompt]):
        parts: list[ai.ModelRequestPart] = [] if index else [ai.SystemPromptPart(instructions)]
        for call, result in zip(calls, asked.results, strict=True):
            parts.append(ai.ToolReturnPart(call.tool_name, result, call.tool_call_id))
        messages.append(ai.ModelRequest([*parts, *([ai.UserPromptPart(asked.text)] if asked.text else [])]))
        if index < len(exchanges):
            (response,) = ai.ModelMessagesTypeAdapter.validate_json(exchanges[index].response)
            assert isinstance(response, ai.ModelResponse)
            messages.append(response)
            calls = response.tool_calls
    return messages


@functools.cache
def prepare() -> None:
    """Build the serialiser before a reply is here. Until a reply is stored, a kill would lose it."""
    ai.ModelMessagesTypeAdapter.dump_json([ai.ModelResponse([])])


def received(prompt: Prompt, response: ai.ModelResponse) -> Exchange:
    response = replace(response, parts=[_storable(part) for part in response.parts])
    calls = tuple(Call(tool_call.tool_name, str(tool_call.args)) for tool_call in response.tool_calls)
    refusal = (response.provider_details or {}).get("refusal")
    reply = Reply(response.text or storable(str(refusal or "")), calls)
    if refusal or response.finish_reason == "content_filter":
        ending = Ending.REFUSED
    elif response.finish_reason == "error":
        ending = Ending.BROKEN_OFF
    elif response.finish_reason == "length" and not _has_whole_design(reply):
        ending = Ending.CUT_OFF
    else:
        ending = Ending.COMPLETE if calls or reply.text.strip() else Ending.EMPTY
    # Servers refuse a history that has an empty turn in it, or a call whose arguments are not JSON.
    parts = [_sendable(part) for part in response.parts]
    if not calls and not (response.text or "").strip():
        parts = [ai.TextPart("(no reply)")]
    stored = ai.ModelMessagesTypeAdapter.dump_json([replace(response, parts=parts)]).decode()
    return Exchange(prompt, reply, ending, redact(stored))


def _has_whole_design(reply: Reply) -> bool:
    """Whether a reply that was cut off lost only the prose after its modules."""
    found = reply.blocks
    return not reply.calls and any("endmodule" in block.text for block in found) and found[-1].is_closed


def _storable(part: ai.ModelResponsePart) -> ai.ModelResponsePart:
    if isinstance(part, ai.TextPart | ai.ThinkingPart):
        return replace(part, content=storable(part.content))
    if isinstance(part, ai.ToolCallPart):
        call: ai.ToolCallPart = part
        text = call.args if isinstance(call.args, str) else json.dumps(call.args or {}, ensure_ascii=False)
        return replace(call, tool_name=storable(call.tool_name), args=storable(text))
    return part


def _sendable(part: ai.ModelResponsePart) -> ai.ModelResponsePart:
    if isinstance(part, ai.ToolCallPart) and isinstance(part.args, str):
        try:
            msgspec.json.decode(part.args, type=dict)
        except msgspec.DecodeError:
            return replace(part, args="{}")
    return part


def output_of(response: ai.ModelResponse) -> str:
    """All that the model wrote, reasoning and tool calls included."""
    said = (part.args if isinstance(part, ai.ToolCallPart) else getattr(part, "content", "") for part in response.parts)
    return "".join(map(str, said))


def usage_of(response: ai.ModelResponse, is_priced: bool, reading: int) -> Usage:
    """`is_priced` is false for a server of the user's own, whatever its model is called.

    What a server does not count is estimated, reasoning included, so that the budget is not endless.
    """
    counts = response.usage
    try:
        cost = (counts.cost or response.cost().total_price) if is_priced and counts.total_tokens else None
    except (LookupError, ValueError):
        cost = None
    read, written = counts.input_tokens or reading, counts.output_tokens or estimate(output_of(response))
    return Usage(read, counts.cache_read_tokens, written, 1, float(cost or 0), int(cost is None))
