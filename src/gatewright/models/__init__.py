"""The model client and its usage. No provider's library is loaded until a request is sent."""

from .budget import Limit, OverBudget, estimate
from .client import Client, Conversation
from .exchange import Call, ContextFull, Reply, Tool
from .keys import check_model, redact
from .text import Block, blocks, fence, render
from .usage import Entry, Journal, MemoryJournal, Message, Usage, spent

__all__ = [
    "Block", "Call", "Client", "ContextFull", "Conversation", "Entry", "Journal", "Limit", "MemoryJournal", "Message",
    "OverBudget", "Reply", "Tool", "Usage", "blocks", "check_model", "estimate", "fence", "redact", "render", "spent",
]  # fmt: skip
