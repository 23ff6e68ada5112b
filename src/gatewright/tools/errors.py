"""The two kinds of fault. A failing design is neither: it is a value."""

from collections.abc import Iterable


class GatewrightError(Exception):
    """A fault whose text is written for the user."""


class InputError(GatewrightError):
    """A harness, file or argument is wrong, and the user can mend it."""


class ToolError(GatewrightError):
    """A program, a provider or the machine failed."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists a few. It starts with a space, or is empty."""
    import difflib

    by_case = {choice.lower(): choice for choice in sorted(choices)}
    if near := difflib.get_close_matches(word.lower(), by_case, n=1):
        return f' Did you mean "{by_case[near[0]]}"?'
    return f" Choose from: {', '.join(by_case.values())}." if 0 < len(by_case) <= 24 else ""
