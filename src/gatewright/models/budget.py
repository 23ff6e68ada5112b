"""Keeping requests within a budget, before they are paid for."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct

from ..tools import GatewrightError
from .usage import Entry, Usage

Rates = tuple[float, float]
"""US dollars for a token read, and for a token written."""

ASSUMED: Rates = (15e-6, 75e-6)
"""What a model with no known price counts for against a budget of cost: as much as an expensive one."""

LONGEST_REPLY = 128_000
"""Tokens, reasoning included. A model whose own limit is lower is held to that."""
_AMPLE_REPLY = 32_000
_SHORTEST_REPLY = 64


class OverBudget(GatewrightError):
    """The next request does not fit what is left, so it was not sent."""


class Abandoned(OverBudget):
    """A request was sent, and its reply is no longer wanted."""


class Limit(Struct, frozen=True):
    """Tokens and cost are of the whole journal, earlier entries included. Seconds count from now."""

    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None


def estimate(text: str) -> int:
    """Tokens, on the high side: source code takes about three bytes for each."""
    return len(text.encode(errors="replace")) // 3


def assumed_cost(usage: Usage) -> float:
    """What one exchange counts for against a budget of cost, beyond its known cost."""
    return usage.input * ASSUMED[0] + usage.output * ASSUMED[1] if usage.unpriced else 0


class Purse:
    """The remaining budget. A request in flight reserves what it may cost, so that several cannot overspend."""

    def __init__(self, entries: Callable[[], Iterable[Entry]], limit: Limit) -> None:
        self._entries, self._limit = entries, limit
        self._deadline = time.monotonic() + (math.inf if limit.seconds is None else limit.seconds)
        self._held: list[tuple[int, int]] = []
        self._released = threading.Condition()
        self.closed = threading.Event()
        """Set it when no more replies are wanted. Requests in flight are then given up."""
        self.refusal = ""
        """Why a request was last refused."""

    def seconds(self) -> float:
        """What is left of the time. Raises OverBudget if there is none."""
        if self.closed.is_set():
            raise OverBudget("The run has ended.")
        if (left := self._deadline - time.monotonic()) <= 0:
            raise self._refuse("The budget of time is spent.")
        return left

    def room(self, reading: int = 0, rates: Rates = ASSUMED) -> int:
        """How many tokens the reply to a request of this size may have. Raises OverBudget if that is too few."""
        room, name = self._room(reading, rates)
        if room < _SHORTEST_REPLY:
            size = f" of about {reading:,} tokens" if reading else ""
            is_guess = name == "cost" and rates is ASSUMED
            guess = " The model's price is not known, so a high one is assumed." if is_guess else ""
            raise self._refuse(f"The budget of {name} has no room for a request{size}.{guess}")
        return int(min(room, LONGEST_REPLY))

    def _refuse(self, reason: str) -> OverBudget:
        self.refusal = reason
        return OverBudget(reason)

    @contextmanager
    def hold(self, reading: int, rates: Rates, longest: int = LONGEST_REPLY) -> Iterator[int]:
        """The `room` for a reply, which is kept from other requests meanwhile."""
        with self._released:
            self._released.wait_for(lambda: not self._held or self._room(reading, rates)[0] >= _AMPLE_REPLY)
            self.seconds()
            self._held.append(held := (reading, min(longest, self.room(reading, rates))))
        try:
            yield held[1]
        finally:
            with self._released:
                self._held.remove(held)
                self._released.notify_all()

    def _room(self, reading: int, rates: Rates) -> tuple[float, str]:
        paid = [entry.usage for entry in self._entries()]
        read, written = reading + sum(held[0] for held in self._held), sum(held[1] for held in self._held)
        rooms = [(math.inf, "")]
        if self._limit.tokens is not None:
            rooms.append((self._limit.tokens - sum(usage.charged for usage in paid) - read - written, "tokens"))
        if self._limit.cost is not None and rates[1]:
            cost = sum(usage.cost + assumed_cost(usage) for usage in paid)
            rooms.append(((self._limit.cost - cost - read * rates[0]) / rates[1] - written, "cost"))
        return min(rooms)
