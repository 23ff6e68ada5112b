"""A request to an OpenAI-compatible server of the user's choice. Servers and gateways differ, so it is lenient."""

import contextlib
import functools
import json
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from .completion import REASONING_FIELDS, add_chunk, error_in, normalised
from .keys import key_variable

_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}
_tls_context = functools.cache(httpx2.create_ssl_context)  # reading the certificates takes longer than a local request


class _Http(httpx2.AsyncClient):
    """Streams the request, and hands OpenAI's library the whole reply in standard form."""

    def __init__(self, headers: dict[str, str], history: list[ModelResponse], streams: bool) -> None:
        super().__init__(verify=_tls_context())
        self._own_headers, self._history, self._streams = headers, history, streams
        self.assembled: dict[str, Any] = {}
        self.is_broken_off = False
        self.reasoning: dict[str, Any] = {}

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        options["stream"] = True
        response = await super().send(self._amended(request), **options)
        async with contextlib.aclosing(response):
            if response.status_code != 200:
                await response.aread()
                return response
            body = await self._read(response)
        if error := error_in(body):
            return httpx2.Response(error[0], json={"error": error[1]}, request=request)
        if completion := normalised(body):
            choice = completion["choices"][0]
            self.reasoning = {name: value for name in REASONING_FIELDS if (value := choice["message"].pop(name, None))}
            if choice["finish_reason"] == "error":
                self.is_broken_off, choice["finish_reason"] = True, "stop"
        content = json.dumps(completion or body, ensure_ascii=False).encode(errors="replace")
        return httpx2.Response(200, headers={"content-type": "application/json"}, content=content, request=request)

    def _amended(self, request: httpx2.Request) -> httpx2.Request:
        body = json.loads(request.content)
        if self._streams:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        replies = (message for message in body["messages"] if message["role"] == "assistant")
        for message, response in zip(replies, self._history, strict=False):
            details = response.provider_details or {}
            message |= {name: details[name] for name in REASONING_FIELDS if name in details}
        # OpenAI's library adds headers from the variables of the user's OpenAI account.
        kept = {name: value for name, value in request.headers.items() if name in _HEADERS - {"content-length"}}
        return httpx2.Request(
            request.method, request.url, headers=kept | self._own_headers, json=body, extensions=request.extensions
        )

    async def _read(self, response: httpx2.Response) -> Any:
        """The reply, whether or not the server streamed it. None if it is not JSON."""
        pending, plain, is_done = b"", [], False
        try:
            async for data in response.aiter_bytes():
                *lines, pending = (pending + data).split(b"\n")
                for line in lines:
                    if not line.startswith(b"data:"):
                        plain.append(line)
                    elif line[5:].strip() == b"[DONE]":
                        is_done = True
                    else:
                        add_chunk(self.assembled, json.loads(line[5:]))
            if not self.assembled:
                return json.loads(b"\n".join([*plain, pending]))
        except (ValueError, LookupError, TypeError, AttributeError):
            return None
        if not is_done:  # the connection was closed part of the way through
            self.assembled["choices"][0].setdefault("finish_reason", "error")
        return self.assembled


class Server:
    """Remembers what the server has refused."""

    def __init__(self, name: str, base_url: str) -> None:
        self._name, self._url = name, base_url.rstrip("/").removesuffix("/chat/completions")
        # Servers other than OpenAI's may ignore the newer name for the reply's limit, which would lift the budget.
        self.wants_newer_limit = httpx2.URL(self._url).host == "api.openai.com"
        self.streams = True

    async def request(
        self,
        messages: list[ModelMessage],
        settings: ModelSettings,
        parameters: ModelRequestParameters,
        watch: Callable[[Callable[[], str]], None],
    ) -> ModelResponse:
        """`watch` is given a function for what has arrived so far."""
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.profiles.openai import OpenAIModelProfile
        from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

        key = os.environ.get(key_variable(self._name, self._url), "").strip()
        headers = {"authorization": f"Bearer {key}"} if key else {}
        headers |= {name.lower(): value for name, value in settings.get("extra_headers", {}).items()}
        history = [message for message in messages if isinstance(message, ModelResponse)]
        profile = OpenAIModelProfile(
            openai_chat_supports_max_completion_tokens=self.wants_newer_limit,
            openai_supports_strict_tool_definition=False,
        )
        async with _Http(headers, history, self.streams) as http:
            watch(lambda: json.dumps(http.assembled["choices"]) if http.assembled else "")
            provider = OpenAICompatibleProvider("server", base_url=self._url, http_client=http)
            model = OpenAIChatModel(self._name, provider=provider, profile=profile)
            response = await model_request(
                model, messages, model_settings=settings, model_request_parameters=parameters, instrument=False
            )
        details = (response.provider_details or {}) | http.reasoning
        ending = "error" if http.is_broken_off else response.finish_reason
        return replace(response, provider_details=details, finish_reason=ending)
