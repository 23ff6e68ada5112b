"""Assembling the replies of OpenAI-compatible servers, streamed or not, into standard Chat Completions form."""

import json
from typing import Any

from .budget import estimate

REASONING_FIELDS = ("reasoning_details", "thinking_blocks")
"""Signed reasoning from OpenRouter and LiteLLM, which must be sent back with the message that it came in."""
_ENDINGS = {"model_length": "length", "max_tokens": "length", "abort": "error", "aborted": "error"}
_SENT_IN_PIECES = {"content", "reasoning", "reasoning_content", "refusal", "arguments", "text", "summary", "thinking"}


def add_chunk(whole: dict[str, Any], chunk: dict[str, Any]) -> None:
    """Add one event of a streamed reply to the completion that is being assembled."""
    choice = whole.setdefault("choices", [{"message": {}}])[0]
    whole |= {name: value for name, value in chunk.items() if value and name != "choices"}
    for part in (chunk.get("choices") or ())[:1]:
        choice |= {name: part[name] for name in ("finish_reason", "error") if part.get(name)}
        _merge(choice["message"], part.get("delta") or part.get("message") or {})


def _merge(whole: dict[str, Any], delta: dict[str, Any]) -> None:
    for name, value in delta.items():
        if isinstance(value, dict):
            _merge(whole.setdefault(name, {}), value)
        elif isinstance(value, list) and name != "content":
            items = whole.setdefault(name, [])
            for item in value:
                if (earlier := next((own for own in reversed(items) if _continues(own, item)), None)) is None:
                    items.append(earlier := {})
                _merge(earlier, item)
        elif isinstance(value, str) and name in _SENT_IN_PIECES:
            whole[name] = whole.get(name, "") + value
        elif value is not None and (value != "" or name not in whole):
            whole[name] = value


def _continues(earlier: dict[str, Any], item: dict[str, Any]) -> bool:
    """Whether a streamed item is more of an earlier tool call or block of reasoning. A signature ends a block."""
    is_other = any(earlier.get(key) and item.get(key) and earlier[key] != item[key] for key in ("id", "type"))
    return earlier.get("index") == item.get("index") and not is_other and not earlier.get("signature")


def error_in(body: Any) -> tuple[int, Any] | None:
    """An error that came with status 200 in place of a reply, and the HTTP status that it stands for."""
    if not isinstance(body, dict):
        return None
    choices = body.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
    message = choice.get("message")
    has_output = isinstance(message, dict) and any(value for name, value in message.items() if name != "role")
    if has_output or not (error := body.get("error") or choice.get("error")):
        return None
    code = str(error.get("code") or error.get("status")) if isinstance(error, dict) else ""
    return int(code) if code.isdecimal() and 400 <= int(code) < 600 else 400, error


def normalised(body: Any) -> dict[str, Any] | None:
    """A reply as a standard completion, whose `finish_reason` may also be `error`. None if it has another shape."""
    try:
        choice = body["choices"][0]
        message = choice["message"] | {"role": "assistant"}
        message["tool_calls"] = [_call(call, index) for index, call in enumerate(message.get("tool_calls") or ())]
        text = message.get("content")
        if isinstance(text, str) and text.lstrip().startswith("<think>") and "</think>" not in text:
            message["content"] += "</think>"  # it was cut off while reasoning
        usage = _usage(body.get("usage") or {}, message)
        ending = "error" if body.get("error") or choice.get("error") else choice.get("finish_reason")
        choices = [{"index": 0, "message": message, "finish_reason": _ENDINGS.get(ending, ending)}]
    except (LookupError, TypeError, AttributeError):
        return None
    names = {name: str(body.get(name) or "unknown") for name in ("id", "model")}
    return names | {"object": "chat.completion", "created": 0, "choices": choices, "usage": usage}


def _call(call: dict[str, Any], index: int) -> dict[str, Any]:
    given = call["function"].get("arguments") or {}
    function = call["function"] | {"arguments": given if isinstance(given, str) else json.dumps(given)}
    return call | {"id": str(call.get("id") or f"call_{index}"), "type": "function", "function": function}


def _usage(counts: dict[str, Any], message: dict[str, Any]) -> dict[str, Any]:
    """Some servers count reasoning only in the total, or beside the reply. 0 stands for a count that is not known."""
    read, written, total = (_count(counts, f"{name}_tokens") for name in ("prompt", "completion", "total"))
    reasoning = _count(counts.get("completion_tokens_details"), "reasoning_tokens")
    written += reasoning if reasoning > written else 0
    written = written or (total and estimate(json.dumps(message)))
    read = read or max(0, total - written)
    written = max(written, total - read)
    cached = _count(counts.get("prompt_tokens_details"), "cached_tokens")
    return {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
        "prompt_tokens_details": {"cached_tokens": min(read, cached)},
    }


def _count(counts: object, name: str) -> int:
    value = counts.get(name) if isinstance(counts, dict) else None
    return int(value) if isinstance(value, int | float) and value > 0 else 0
