"""The model client and its usage. No provider's library is loaded until a request is sent."""

from .budget import Limit, OverBudget, assumed_cost, estimate
from .client import Client, Conversation
from .exchange import Call, ContextFull, Reply, Tool
from .keys import check_model, redact, secrets_in
from .text import Block, blocks, fence, render
from .usage import Entry, Journal, MemoryJournal, Message, Usage, spent

__all__ = [
    "Block", "Call", "Client", "ContextFull", "Conversation", "Entry", "Journal", "Limit", "MemoryJournal", "Message",
    "OverBudget", "Reply", "Tool", "Usage", "assumed_cost", "blocks", "check_model", "estimate", "fence", "redact",
    "render", "secrets_in", "spent",
]  # fmt: skip
