"""The user's settings for model requests: reasoning effort, limits, and whatever is passed through to the provider."""

import math
import os
from typing import Any

import msgspec

from ..tools import InputError, suggest

EFFORTS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
DEFAULT_EFFORT = "medium"
"""For a provider's model. A server of the user's own is sent no effort unless one is asked for."""
PASSED_THROUGH = "GATEWRIGHT_MODEL_SETTINGS"


def check_effort(effort: str) -> None:
    if effort and effort not in EFFORTS:
        raise InputError(f'unknown effort "{effort}".{suggest(effort, EFFORTS)}')


def passed_through() -> dict[str, Any]:
    """pydantic-ai's model settings. They come from the environment, since a header may hold a secret."""
    try:
        settings = msgspec.json.decode(os.environ.get(PASSED_THROUGH) or "{}", type=dict[str, Any])
        msgspec.convert(settings.get("max_tokens", 1), int)
        msgspec.convert(settings.get("extra_headers", {}), dict[str, str])
    except msgspec.DecodeError as error:
        raise InputError(
            f'{PASSED_THROUGH} must be a JSON object, such as {{"temperature": 0.2, "max_tokens": 8000}}: {error}.'
        ) from None
    return settings


def positive_number(variable: str) -> float | None:
    if not (text := os.environ.get(variable)):
        return None
    try:
        value = float(text)
    except ValueError:
        value = 0
    if not 0 < value < math.inf:
        raise InputError(f'{variable} must be a number above 0, not "{text}".')
    return value
