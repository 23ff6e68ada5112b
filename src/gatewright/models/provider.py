"""Sending a request to a model through pydantic-ai, with retries and a diagnosis if it fails."""

import asyncio
import functools
import math
import os
import random
import re
import time
from collections.abc import Sequence
from concurrent import futures
from threading import Thread

import genai_prices
from pydantic_ai import exceptions as faults
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from ..tools import InputError, ToolError, redact, stopping
from . import message_format
from .budget import ASSUMED, Abandoned, Purse, Rates
from .exchange import ContextFull, Exchange, Prompt, Tool, Unusable
from .keys import key_variable
from .openai_compatible import served
from .usage import Usage

_UNKNOWN_WINDOW = 64_000
_LONGEST_WAIT = 120
_RETRIES: dict[type[Exception], int] = {
    faults.ModelQuotaExceededError: 0,
    faults.ModelRequestRejectedError: 0,
    faults.ModelRateLimitError: 8,
    faults.ModelUnavailableError: 6,
    faults.ModelRequestTimeout: 2,
    faults.ModelTimeoutError: 2,
    faults.ModelConnectionError: 3,
    Exception: 4,
}
_LASTING = (faults.ModelAuthenticationError, faults.ModelQuotaExceededError, faults.ModelNotFoundError)
# Servers other than the providers' own have no error codes in common, so their words are all there is to go by.
_LIMIT_TOO_HIGH = re.compile(r"(?i)max_?(completion_|output_?|new_)?tokens|in the completion|output tokens")
_LIMIT_RENAMED = re.compile(r"(?i)use\W+max_completion_tokens")
_NO_TOOLS = re.compile(r"(?i)support.{0,20}(tool|function)|(tool|function).{0,40}(support|requires)")
_CONTEXT_FULL = re.compile(r"(?i)context[ _](size|length|window)|(prompt|input) is too long")
_SURE_ROOM = 1024
"""No server finds this limit on a reply too high."""


class Provider:
    def __init__(self, model: str, base_url: str) -> None:
        self._name, self._base_url = model, base_url
        self._timeout = _setting("GATEWRIGHT_MODEL_TIMEOUT") or (1800 if base_url else 600)
        self._takes_tools = True
        self._wants_newer_limit = False
        self._ceiling = math.inf
        """The server refuses a limit on the reply that is twice this."""

    @functools.cached_property
    def window(self) -> int:
        """How many tokens a conversation may have."""
        known = _setting("GATEWRIGHT_MODEL_CONTEXT") or (not self._base_url and self._model().context_window)
        return int(known or _UNKNOWN_WINDOW)

    @functools.cached_property
    def rates(self) -> Rates:
        if self._base_url:
            return ASSUMED
        model, sample = self._model(), genai_prices.Usage(input_tokens=1000, output_tokens=1000)
        try:
            price = genai_prices.calc_price(sample, model.model_name, provider_id=model.system)
        except LookupError:
            return ASSUMED
        return float(price.input_price) / 1000, float(price.output_price) / 1000

    def send(
        self,
        instructions: str,
        tools: Sequence[Tool],
        past: Sequence[Exchange],
        prompt: Prompt,
        room: int,
        purse: Purse,
    ) -> ModelResponse:
        messages = message_format.history(instructions, past, prompt)
        limit, failures = int(min(room, self._ceiling)), 0
        while True:
            seconds = min(self._timeout, purse.seconds())
            settings = ModelSettings(
                cache=True, max_retries=0, timeout=self._timeout, request_timeout=seconds, max_tokens=limit
            )
            try:
                return self._request(messages, settings, tools if self._takes_tools else (), purse)
            except (faults.AgentRunError, ValueError) as error:
                if adapted := self._adapt(error, limit):
                    limit = adapted
                else:
                    self._wait(error, failures, purse)
                    failures += 1
            except faults.UserError as error:
                raise InputError(redact(f"{self._name}: {error}")) from None

    def read(self, prompt: Prompt, response: ModelResponse, reading: int) -> tuple[Exchange, Usage]:
        """`reading` is the estimated size of the request."""
        return message_format.received(prompt, response), message_format.usage_of(response, not self._base_url, reading)

    def _model(self) -> Model:
        """A new one each time, since its connections belong to one event loop."""
        try:
            return infer_model(self._name)
        except (faults.UserError, ImportError, ValueError) as error:
            raise InputError(redact(f"--model {self._name}: {error}")) from None

    def _request(
        self, messages: list[ModelMessage], settings: ModelSettings, tools: Sequence[Tool], purse: Purse
    ) -> ModelResponse:
        offered = [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
            )
            for tool in tools
        ]
        parameters = ModelRequestParameters(function_tools=offered)
        outcome: futures.Future[ModelResponse] = futures.Future()

        async def request() -> ModelResponse:
            url = self._base_url
            async with served(self._name, url, self._wants_newer_limit) if url else self._model() as model:
                return await model_request(
                    model, messages, model_settings=settings, model_request_parameters=parameters, instrument=False
                )

        async def while_wanted() -> ModelResponse:
            task = asyncio.create_task(request())
            while not (await asyncio.wait([task], timeout=0.1))[0]:
                if purse.closed.is_set():
                    raise Abandoned("The run has ended.")
            return task.result()

        def work() -> None:
            try:
                outcome.set_result(asyncio.run(while_wanted()))
            except BaseException as error:
                outcome.set_exception(error)

        # The caller may be inside an event loop of its own, and an interrupt must not wait for the reply.
        Thread(target=work, daemon=True).start()
        message_format.prepare()
        while not futures.wait([outcome], 0.1).done:
            if stopping.is_set():
                raise KeyboardInterrupt
        return outcome.result()

    def _adapt(self, error: Exception, limit: int) -> int | None:
        """If the server refused something that can be changed, the reply's limit to try next. Raises ContextFull."""
        is_refusal = isinstance(error, faults.ModelHTTPError) and error.status_code in (400, 404, 413, 422, 500)
        complaint = str(getattr(error, "body", "")) if is_refusal else ""
        if not self._wants_newer_limit and _LIMIT_RENAMED.search(complaint):
            self._wants_newer_limit = True
        elif limit > _SURE_ROOM and _LIMIT_TOO_HIGH.search(complaint):
            limit //= 2
            if not _CONTEXT_FULL.search(complaint):  # or else a shorter conversation may have more
                self._ceiling = limit
        elif isinstance(error, faults.ModelContextWindowExceededError) or _CONTEXT_FULL.search(complaint):
            raise ContextFull(
                f"The request does not fit the context window of {self._name}. {_detail(error)}"
            ) from None
        elif self._takes_tools and _NO_TOOLS.search(complaint):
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
            if stopping.wait(0.05):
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
                return f"{who} timed out {tries} times. GATEWRIGHT_MODEL_TIMEOUT is {self._timeout:g} seconds."
            case faults.ModelConnectionError():
                return f"{who} could not be reached in {tries} tries."
        return f"{who} failed {tries} times."


def _detail(error: Exception) -> str:
    text = f"HTTP {error.status_code}: {error.body}" if isinstance(error, faults.ModelHTTPError) else str(error)
    return f"({' '.join(redact(text).split())[:300]})"


def _setting(name: str) -> float | None:
    if not (text := os.environ.get(name)):
        return None
    try:
        value = float(text)
    except ValueError:
        value = 0
    if not 0 < value < math.inf:
        raise InputError(f'{name} must be a number above 0, not "{text}".')
    return value
