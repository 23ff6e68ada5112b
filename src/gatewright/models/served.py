"""A model on an OpenAI-compatible server of the user's choice."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
from pydantic_ai.models import Model

from .keys import key_variable

_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}


@asynccontextmanager
async def served(name: str, base_url: str) -> AsyncIterator[Model]:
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

    async with httpx2.AsyncClient(event_hooks={"request": [own_headers_only]}) as http:
        url = base_url.rstrip("/").removesuffix("/chat/completions")
        # Servers other than OpenAI's may ignore the newer name for the reply's limit, which would lift the budget.
        profile = OpenAIModelProfile(
            openai_chat_supports_max_completion_tokens=httpx2.URL(url).host == "api.openai.com",
            openai_supports_strict_tool_definition=False,
        )
        server = OpenAICompatibleProvider("server", base_url=url, http_client=http)
        yield OpenAIChatModel(name, provider=server, profile=profile)
