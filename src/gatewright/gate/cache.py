"""The cache of findings, which the gate shares with the negative control."""

from ..testing.cache import load, save

__all__ = ["load", "save"]
