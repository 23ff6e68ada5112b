"""The model client and its usage. No provider's library is loaded until a request is sent."""

from .budget import Limit, OverBudget, Purse, assumed_cost, estimate
from .client import Client, Conversation
from .exchange import Call, ContextFull, Reply, Tool, Unusable
from .keys import check_model
from .text import Block, blocks, fence, last_line, render, sections, spoken
from .usage import Entry, Journal, MemoryJournal, Message, Usage, spent

__all__ = [
    "Block", "Call", "Client", "ContextFull", "Conversation", "Entry", "Journal", "Limit", "MemoryJournal", "Message",
    "OverBudget", "Purse", "Reply", "Tool", "Unusable", "Usage", "assumed_cost", "blocks", "check_model", "estimate",
    "fence", "last_line", "render", "sections", "spent", "spoken",
]  # fmt: skip
