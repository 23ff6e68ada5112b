"""Exceptions for bad input and for broken tools. A failing design is neither: it is a verdict."""

from collections.abc import Iterable


class GatewrightError(Exception):
    """A fault whose text is written for the user."""


class InputError(GatewrightError):
    """A harness, file or argument is wrong, and the user can mend it."""


class ToolError(GatewrightError):
    """A program, a provider or the machine failed."""


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is probably a misspelling of."""
    import difflib

    by_case = {choice.lower(): choice for choice in sorted(choices)}
    return next((by_case[near] for near in difflib.get_close_matches(word.lower(), by_case, n=1)), None)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists a few. It starts with a space, or is empty."""
    choices = sorted(set(choices))
    if near := nearest(word, choices):
        return f' Did you mean "{near}"?'
    return f" Choose from: {', '.join(choices)}." if 0 < len(choices) <= 24 else ""
