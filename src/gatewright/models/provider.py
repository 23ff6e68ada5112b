"""Sending a request to a model through pydantic-ai, with retries and a diagnosis if it fails."""

import asyncio
import functools
import logging
import random
import re
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from contextvars import copy_context
from threading import Thread
from typing import Any, cast

import genai_prices
from pydantic_ai import exceptions as faults
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from ..tools import GatewrightError, InputError, ToolError, is_interrupted, redact, stopping
from . import message_format
from .budget import ASSUMED, LONGEST_REPLY, Abandoned, Purse, Rates, estimate
from .exchange import ContextFull, Exchange, Prompt, Request, Unusable
from .hosted import hosted_model
from .keys import key_variable
from .openai_compatible import Server
from .settings import DEFAULT_EFFORT, passed_through, positive_number
from .usage import Usage

_log = logging.getLogger(__name__)
_UNKNOWN_WINDOW = 64_000
_LONGEST_WAIT = 120
_RETRIES: dict[type[Exception], int] = {
    faults.ModelQuotaExceededError: 0,
    faults.ModelRequestRejectedError: 0,
    faults.ModelRateLimitError: 8,
    faults.ModelUnavailableError: 6,
    faults.ModelRequestTimeout: 1,
    faults.ModelTimeoutError: 1,
    faults.ModelConnectionError: 3,
    Exception: 4,
}
_TIMEOUTS = (faults.ModelRequestTimeout, faults.ModelTimeoutError)
_LASTING = (faults.ModelAuthenticationError, faults.ModelQuotaExceededError, faults.ModelNotFoundError)
# Servers other than the providers' own have no error codes in common, so their words are all there is to go by.
_LIMIT_TOO_HIGH = re.compile(r"(?i)max_?(completion_|output_?|new_)?tokens|in the completion|output tokens")
_LIMIT_RENAMED = re.compile(r"(?i)use\W+max_completion_tokens")
_NO_TOOLS = re.compile(r"(?i)support.{0,20}(tool|function)|(tool|function).{0,40}(support|requires)")
_NO_STREAMING = re.compile(r"(?i)\bstream(ing|_options)?\b")
_CONTEXT_FULL = re.compile(r"(?i)context[ _](size|length|window)|(prompt|input) is too long")
_SURE_ROOM = 1024
"""No server finds this limit on a reply too high."""
_TEMPLATE_TOKENS = 256
"""What a server may add to a request, in its chat template."""


class _Arrived:
    """What has come of a streamed reply so far. If the rest is lost, the provider still bills for it."""

    text: Callable[[], str] = staticmethod(str)

    def watch(self, text: Callable[[], str]) -> None:
        self.text = text


class Provider:
    def __init__(self, model: str, base_url: str, effort: str = "") -> None:
        self._name, self._base_url, self._effort = model, base_url, effort
        self._server = Server(model, base_url) if base_url else None
        self._timeout = positive_number("GATEWRIGHT_MODEL_TIMEOUT") or (1800 if base_url else 600)
        self._settings = passed_through()
        self._takes_tools = True
        self._ceiling: int = self._settings.pop("max_tokens", LONGEST_REPLY)
        """The longest reply to ask for. It is lowered when the server refuses it."""

    @functools.cached_property
    def _known_window(self) -> int | None:
        given = positive_number("GATEWRIGHT_MODEL_CONTEXT")
        return int(given) if given else None if self._server else hosted_model(self._name).context_window

    @property
    def window(self) -> int:
        """How many tokens a conversation may have."""
        return self._known_window or _UNKNOWN_WINDOW

    @functools.cached_property
    def rates(self) -> Rates:
        if self._server:
            return ASSUMED
        model, sample = hosted_model(self._name), genai_prices.Usage(input_tokens=1000, output_tokens=1000)
        try:
            price = genai_prices.calc_price(sample, model.model_name, provider_id=model.system)
        except LookupError:
            return ASSUMED
        return float(price.input_price) / 1000, float(price.output_price) / 1000

    @contextmanager
    def sent(
        self, request: Request, purse: Purse, pay_for_lost_reply: Callable[[Usage], None]
    ) -> Iterator[ModelResponse]:
        """The response. Its share of the budget stays reserved until the block ends, so record its usage there."""
        limit, failures = self._ceiling, 0
        if self._known_window:
            limit = min(limit, max(_SURE_ROOM, self._known_window - request.tokens))
        while True:
            arrived = _Arrived()
            with purse.hold(request.tokens, self.rates, limit) as limit:
                try:
                    response = self._request(request, limit, purse, arrived)
                except faults.UserError as error:
                    raise InputError(redact(f"{self._name}: {error}")) from None
                except (faults.AgentRunError, ValueError, Abandoned) as error:
                    if arrived.text() or isinstance(error, (Abandoned, *_TIMEOUTS)):
                        pay_for_lost_reply(self._estimated_usage(request.tokens, estimate(arrived.text())))
                    if isinstance(error, Abandoned):
                        raise
                    failure = error
                except GatewrightError:
                    raise
                except Exception as error:  # a cloud's own library, such as one that finds no credentials
                    raise Unusable(f"{self._name} cannot be used: {type(error).__name__} {_detail(error)}") from None
                else:
                    yield response
                    return
            if adapted := self._adapt(failure, request.tokens, limit):
                limit = adapted
            else:
                self._wait(failure, failures, purse)
                failures += 1

    def read(self, prompt: Prompt, response: ModelResponse, reading: int) -> tuple[Exchange, Usage]:
        """`reading` is the estimated size of the request."""
        return message_format.received(prompt, response), message_format.usage_of(response, not self._server, reading)

    def _estimated_usage(self, read: int, written: int) -> Usage:
        if self.rates is ASSUMED:
            return Usage(read, output=written, requests=1, unpriced=1)
        return Usage(read, output=written, requests=1, cost=read * self.rates[0] + written * self.rates[1])

    def _settings_for(self, limit: int, purse: Purse) -> ModelSettings:
        settings: dict[str, Any] = {"cache": True, "max_tokens": limit}
        if self._server or not self._name.startswith("bedrock:"):  # which takes these from AWS's own variables
            settings |= {"max_retries": 0, "timeout": self._timeout}
        if (seconds := purse.seconds()) < float("inf"):
            settings["request_timeout"] = seconds
        if not self._server:
            settings["thinking"] = False if self._effort == "off" else self._effort or DEFAULT_EFFORT
        elif self._effort:
            settings["openai_reasoning_effort"] = "none" if self._effort == "off" else self._effort
        if not self._server and self._name.startswith(("openai", "azure-responses")):
            settings["openai_store"] = False  # by default, the Responses API keeps the user's RTL
        return cast(ModelSettings, settings | self._settings)

    def _request(self, request: Request, limit: int, purse: Purse, arrived: _Arrived) -> ModelResponse:
        messages = message_format.history(request.instructions, request.past, request.prompt)
        settings = self._settings_for(limit, purse)
        offered = [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
            )
            for tool in request.tools
        ]
        parameters = ModelRequestParameters(function_tools=offered if self._takes_tools else [])
        outcome: futures.Future[ModelResponse] = futures.Future()

        async def streamed() -> ModelResponse:
            if self._server:
                return await self._server.request(messages, settings, parameters, arrived.watch)
            async with (
                hosted_model(self._name) as model,
                model_request_stream(
                    model, messages, model_settings=settings, model_request_parameters=parameters, instrument=False
                ) as stream,
            ):
                arrived.watch(lambda: message_format.output_of(stream.get()))
                async for _ in stream:
                    pass
                return stream.get()

        async def while_wanted() -> ModelResponse:
            task = asyncio.create_task(streamed())
            while not (await asyncio.wait([task], timeout=0.1))[0]:
                if purse.closed.is_set():
                    raise Abandoned("The run has ended.")
                if is_interrupted():
                    raise KeyboardInterrupt
            return task.result()

        def work() -> None:
            try:
                outcome.set_result(asyncio.run(while_wanted()))
            except BaseException as error:
                outcome.set_exception(error)

        # The caller may be inside an event loop of its own, and an interrupt must not wait for the reply.
        Thread(target=copy_context().run, args=(work,), daemon=True).start()
        message_format.prepare()
        while not futures.wait([outcome], 0.1).done:
            if is_interrupted():
                raise KeyboardInterrupt
        return outcome.result()

    def _adapt(self, error: Exception, reading: int, limit: int) -> int | None:
        """If the server refused something that can be changed, the reply's limit to try next. Raises ContextFull."""
        is_refusal = isinstance(error, faults.ModelHTTPError) and error.status_code in (400, 404, 413, 422, 500)
        complaint, server = str(getattr(error, "body", "")) if is_refusal else "", self._server
        is_too_high = limit > _SURE_ROOM and _LIMIT_TOO_HIGH.search(complaint)
        if server and not server.wants_newer_limit and _LIMIT_RENAMED.search(complaint):
            server.wants_newer_limit = True
        elif room := _room_in_quoted_window(complaint, reading, limit):
            return room
        elif is_too_high:
            limit //= 2
            if not _CONTEXT_FULL.search(complaint):  # or else a shorter conversation may have more
                self._ceiling = limit
        elif isinstance(error, faults.ModelContextWindowExceededError) or _CONTEXT_FULL.search(complaint):
            raise ContextFull(
                f"The request does not fit the context window of {self._name}. {_detail(error)}"
            ) from None
        elif server and server.streams and _NO_STREAMING.search(complaint):
            server.streams = False
        elif self._name.startswith("azure:") and not server and _NO_TOOLS.search(complaint):
            # Azure's reasoning models take tools only through the Responses API.
            self._name = self._name.replace("azure:", "azure-responses:", 1)
        elif self._takes_tools and _NO_TOOLS.search(complaint):
            _log.warning("%s refuses tools, so it can only answer with whole modules. %s", self._name, _detail(error))
            self._takes_tools = False
        else:
            return None
        return limit

    def _wait(self, error: Exception, failures: int, purse: Purse) -> None:
        """Until it is time to send again. Raises ToolError if that would not help."""
        left = purse.seconds()
        wait = getattr(error, "retry_after", None)
        wait = min(30, 0.5 * 2**failures) * random.uniform(0.75, 1) if wait is None else wait
        if failures >= next(most for kind, most in _RETRIES.items() if isinstance(error, kind)) or wait > _LONGEST_WAIT:
            kind = Unusable if isinstance(error, _LASTING) else ToolError
            raise kind(f"{self._diagnosis(error, failures + 1)} {_detail(error)}") from None
        until = time.monotonic() + min(wait, left)
        while time.monotonic() < until and not purse.closed.is_set():
            if stopping.wait(0.05) or is_interrupted():
                raise KeyboardInterrupt

    def _diagnosis(self, error: Exception, tries: int) -> str:
        who = f"The server at {self._base_url}" if self._base_url else f"The provider of {self._name}"
        match error:
            case faults.ModelAuthenticationError():
                return f"{who} rejected the API key. Check {key_variable(self._name, self._base_url)}."
            case faults.ModelQuotaExceededError():
                return f"{who} says that the account's quota or credit is spent."
            case faults.ModelNotFoundError():
                hint = ", and --base-url, which usually ends in /v1" if self._base_url else ""
                return f'{who} does not know the model "{self._name}". Check --model{hint}.'
            case faults.ModelRequestRejectedError():
                return f"{who} rejected the request."
            case faults.ModelRateLimitError():
                return f"{who} holds requests back with a rate limit."
            case faults.ModelRequestTimeout() | faults.ModelTimeoutError():
                return f"{who} went silent {tries} times. GATEWRIGHT_MODEL_TIMEOUT is {self._timeout:g} seconds."
            case faults.ModelConnectionError():
                return f"{who} could not be reached in {tries} tries."
        return f"{who} failed {tries} times."


def _room_in_quoted_window(complaint: str, reading: int, limit: int) -> int | None:
    """The reply that fits, if a refusal quotes a length that the request and its reply together exceed.

    Whatever its words, a server that refuses a length says what it allows.
    """
    quoted = (int(number.replace(",", "")) for number in re.findall(r"(?<![\w.-])\d{1,3},?\d{3}(?![\w-])", complaint))
    rooms = (number - reading - _TEMPLATE_TOKENS for number in quoted if number < reading + limit and number != limit)
    return min((room for room in rooms if room >= _SURE_ROOM), default=None)


def _detail(error: Exception) -> str:
    text = f"HTTP {error.status_code}: {error.body}" if isinstance(error, faults.ModelHTTPError) else str(error)
    headers = [value for value in passed_through().get("extra_headers", {}).values() if len(value) >= 8]
    return f"({' '.join(redact(redact(text), headers).split())[:300]})"
