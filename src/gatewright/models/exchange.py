"""One request and its reply, in terms that belong to no provider."""

import enum
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ..tools import ToolError
from .text import Block, blocks


class ContextFull(ToolError):
    """The conversation does not fit the model's context window."""


class Unusable(ToolError):
    """No request will succeed until the user mends something: the key, the credit, the model's name or the server."""


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""


class Call(Struct, frozen=True):
    tool: str
    arguments: str
    """As the model wrote them: JSON, if it did so well."""


class Ending(enum.StrEnum):
    COMPLETE = "complete"
    CUT_OFF = "cut off"
    BROKEN_OFF = "broken off"
    """The server ended it with an error."""
    REFUSED = "refused"
    EMPTY = "empty"


class Reply(Struct, frozen=True):
    text: str = ""
    calls: tuple[Call, ...] = ()

    @property
    def blocks(self) -> list[Block]:
        return blocks(self.text)

    def code(self, *languages: str) -> str | None:
        """The last fenced block in one of these languages, or else the last that names none."""
        found = self.blocks
        named = [block for block in found if block.language in languages or not languages]
        return next((block.text for block in reversed(named or [block for block in found if not block.info])), None)


class Prompt(Struct, frozen=True):
    """What a request adds to its conversation."""

    text: str = ""
    results: tuple[str, ...] = ()
    """One for each call of the reply before."""


class Exchange(Struct, frozen=True):
    """A journal entry's state."""

    prompt: Prompt
    reply: Reply
    ending: Ending
    response: str
    """The provider's own message, which goes back to it unchanged, signed reasoning included."""


class Request(Struct, frozen=True):
    instructions: str
    tools: Sequence[Tool]
    past: Sequence[Exchange]
    prompt: Prompt
    tokens: int
    """Its estimated size."""
