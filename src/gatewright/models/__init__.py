"""The model client and its usage."""

from .usage import Entry, Journal, MemoryJournal, Message, Usage

__all__ = ["Entry", "Journal", "MemoryJournal", "Message", "Usage"]
