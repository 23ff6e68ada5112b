"""Dynamic slicing: the assignments and conditions that gave a signal its value in one step of a simulation."""

from .drivers import signal_widths
from .interpreter import Condition, Place
from .slicer import Link, Origin, Slicer

__all__ = ["Condition", "Link", "Origin", "Place", "Slicer", "signal_widths"]
