"""Normalising the non-standard replies of OpenAI-compatible servers into Chat Completions form."""

import json
from typing import Any

from .budget import estimate


class NoCompletion(Exception):
    """Asking again would get the same. The text says what the server did."""


def normalised(data: bytes) -> bytes:
    """Raises NoCompletion. A body that may be a passing fault is left as it is."""
    if data.lstrip().startswith((b"data:", b"event:", b":")):
        raise NoCompletion("streams its reply, though it was asked not to. Turn streaming off there.")
    try:
        body = json.loads(data)
        if body.get("error") and not body.get("choices"):
            raise NoCompletion(f"answered with an error: {json.dumps(body['error'])}")
        choice = body["choices"][0]
        message = choice["message"] | {"role": "assistant"}
        message["tool_calls"] = [_call(call, index) for index, call in enumerate(message.get("tool_calls") or ())]
        usage = _usage(body.get("usage") or {}, message)
    except (ValueError, LookupError, TypeError, AttributeError):
        return data
    names = {name: str(body.get(name) or "unknown") for name in ("id", "model")}
    choices = [{"index": 0, "message": message, "finish_reason": choice.get("finish_reason")}]
    whole = names | {"object": "chat.completion", "created": 0, "choices": choices, "usage": usage}
    return json.dumps(whole, ensure_ascii=False).encode(errors="replace")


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
