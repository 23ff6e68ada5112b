"""The language model client, with its budget and journal. A provider's library is loaded on first use."""

from .budget import Limit, OverBudget, Purse, estimate
from .client import Client, Conversation
from .exchange import Call, ContextFull, Reply, Tool, Unusable
from .keys import check_model
from .text import Block, blocks, fence, last_line, render, sections, spoken
from .usage import Entry, Journal, MemoryJournal, Message, Usage, spent

__all__ = [
    "Block", "Call", "Client", "ContextFull", "Conversation", "Entry", "Journal", "Limit", "MemoryJournal", "Message",
    "OverBudget", "Purse", "Reply", "Tool", "Unusable", "Usage", "blocks", "check_model", "estimate",
    "fence", "last_line", "render", "sections", "spent", "spoken",
]  # fmt: skip
