"""Keeping keys and passwords out of prompts, traces, logs and exports."""

import os
import re
from collections.abc import Iterable, Mapping

_MASK = "[secret]"
_SECRET_NAME = re.compile(r"(?i)KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL")
_PLACEHOLDER = re.compile(r".{0,7}|[A-Za-z_]{,19}|\d{,19}")
"""What people set for a server that needs no key. It could be a name or a number in a design."""
_SHORT_PLACEHOLDER = re.compile(r".{0,7}|[A-Za-z_]{,11}|\d{,11}")
_KEY_FORMATS = re.compile(
    r"\b(?:sk-[\w-]{20,}|AIza[\w-]{30,}|gh[pousr]_\w{30,}|AKIA[A-Z0-9]{16})|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)


def secrets_in(variables: Mapping[str, str], placeholder: re.Pattern[str] = _PLACEHOLDER) -> list[str]:
    """The values of the variables whose names suggest a secret, longest first."""
    values = (value.strip() for name, value in variables.items() if _SECRET_NAME.search(name))
    return sorted((value for value in values if not placeholder.fullmatch(value)), key=len, reverse=True)


def redact(text: str, secrets: Iterable[str] | None = None) -> str:
    """Text without these secrets, or else without those of the environment."""
    for secret in secrets_in(os.environ) if secrets is None else secrets:
        text = text.replace(secret, _MASK)
    return text


def redact_for_publishing(text: str) -> str:
    """Also masks what only looks like a key. That could break a design, so it is not for text that will be compiled."""
    return _KEY_FORMATS.sub(_MASK, redact(text, secrets_in(os.environ, _SHORT_PLACEHOLDER)))
