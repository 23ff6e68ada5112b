"""Checking a model's name and address, and choosing the API key for its server."""

import os
import re
from urllib.parse import urlsplit

from ..tools import InputError, redact
from .settings import check_effort, passed_through

SERVER_KEY = "GATEWRIGHT_API_KEY"
_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "azure": ("AZURE_OPENAI_API_KEY",),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
}


def check_model(model: str, base_url: str = "", effort: str = "") -> None:
    """Raises InputError for what is plainly wrong with a model's name, address, key or settings. It sends nothing."""
    check_effort(effort)
    passed_through()
    if base_url:
        return _check_url(base_url)
    if not all(model.partition(":")):
        raise InputError(
            f'--model "{model}" must be provider:name, such as anthropic:NAME, openai:NAME or google:NAME. '
            "For a server of your own, add --base-url."
        )
    variables = _variables(model)
    if variables and not any(os.environ.get(name) for name in variables):
        raise InputError(f"{model} needs a key. Set {variables[0]}.")


def _check_url(base_url: str) -> None:
    try:
        url = urlsplit(base_url)
        is_sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise InputError("--base-url must be an http or https address, such as http://127.0.0.1:8080/v1.")
    if "@" in url.netloc or url.query:
        raise InputError(
            f"--base-url is stored in the trace, so it may hold no password or query. Put the key in {SERVER_KEY}."
        )


def _variables(model: str) -> tuple[str, ...]:
    return _VARIABLES.get(re.sub(r"-(chat|responses)$", "", model.partition(":")[0]), ())


def key_variable(model: str, base_url: str) -> str:
    """The variable that holds the key. OpenAI's goes only to the server that it was set for."""
    if not base_url:
        return next(iter(_variables(model)), "the provider's key")
    own, other = urlsplit(os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com"), urlsplit(base_url)
    is_meant = own[:2] == other[:2] and os.environ.get("OPENAI_API_KEY") and not os.environ.get(SERVER_KEY)
    return "OPENAI_API_KEY" if is_meant else SERVER_KEY


def storable(text: str) -> str:
    """Text that may be sent and journalled: without keys, or the halves of surrogate pairs that JSON can carry."""
    return redact(text).encode(errors="replace").decode()
