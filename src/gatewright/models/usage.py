"""What a model was asked, what it cost, and the journal that keeps both."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct


class Usage(Struct, frozen=True):
    input: int = 0
    """Tokens read, cached ones included."""
    cached: int = 0
    output: int = 0
    requests: int = 0
    cost: float = 0.0
    """In US dollars, of the requests whose price is known."""
    unpriced: int = 0
    """Requests whose price is not."""

    @property
    def total(self) -> int:
        return self.input + self.output

    @property
    def charged(self) -> int:
        """What counts against a budget of tokens. A cached token counts for a tenth, which is about what it costs."""
        return self.total - self.cached + self.cached // 10

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, field) + getattr(other, field) for field in self.__struct_fields__))


class Message(Struct, frozen=True):
    role: str
    """`system`, `user`, `assistant` or `tool`."""
    text: str


class Entry(Struct, frozen=True):
    """One paid exchange."""

    conversation: str
    usage: Usage = Usage()
    messages: tuple[Message, ...] = ()
    """What the exchange added to the conversation, for people to read and for export."""
    state: str = ""
    """Whatever its writer needs to go on after a stop without paying again."""
    after: int = 0
    """For an agent's exchange, the number of its branch's last attempt at the time."""


class Journal(Protocol):
    """An append-only record that survives a crash. A run's tokens are the sum of its entries."""

    def append(self, entry: Entry) -> None: ...

    def entries(self) -> Sequence[Entry]: ...


class MemoryJournal:
    """A journal for work outside a run."""

    def __init__(self) -> None:
        self._entries: list[Entry] = []

    def append(self, entry: Entry) -> None:
        self._entries.append(entry)

    def entries(self) -> Sequence[Entry]:
        return self._entries


def spent(journal: Journal) -> Usage:
    return sum((entry.usage for entry in journal.entries()), Usage())
