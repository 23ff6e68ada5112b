"""A model on an OpenAI-compatible server of the user's choice."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from pydantic_ai.models import Model

from .completion import NoCompletion, normalised
from .exchange import Unusable
from .keys import key_variable, storable

_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}


class _Http(httpx2.AsyncClient):
    fault = ""
    """Kept here, since OpenAI's library takes any exception for a lost connection."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        if response.status_code != 200:
            return response
        try:
            body = normalised(await response.aread())
        except NoCompletion as fault:
            self.fault = storable(str(fault))[:300]
            raise
        return httpx2.Response(200, headers={"content-type": "application/json"}, content=body, request=request)


@asynccontextmanager
async def served(name: str, base_url: str, wants_newer_limit: bool) -> AsyncIterator[Model]:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    key = os.environ.get(key_variable(name, base_url), "").strip()

    async def own_headers_only(request: httpx2.Request) -> None:
        # OpenAI's library adds headers from the variables of the user's OpenAI account.
        for header in set(request.headers) - _HEADERS:
            del request.headers[header]
        if key:
            request.headers["authorization"] = f"Bearer {key}"

    async with _Http(event_hooks={"request": [own_headers_only]}) as http:
        url = base_url.rstrip("/").removesuffix("/chat/completions")
        # Servers other than OpenAI's may ignore the newer name for the reply's limit, which would lift the budget.
        profile = OpenAIModelProfile(
            openai_chat_supports_max_completion_tokens=wants_newer_limit or httpx2.URL(url).host == "api.openai.com",
            openai_supports_strict_tool_definition=False,
        )
        server = OpenAICompatibleProvider("server", base_url=url, http_client=http)
        try:
            yield OpenAIChatModel(name, provider=server, profile=profile)
        except Exception:
            if http.fault:
                raise Unusable(f"The server at {base_url} {http.fault}") from None
            raise
