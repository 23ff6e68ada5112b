"""The glob patterns that may stand for file names."""

import functools
import re


def is_glob(path: str) -> bool:
    return "*" in path or "?" in path


@functools.cache
def glob_pattern(glob: str) -> re.Pattern[str]:
    """`*` and `?` stay within a folder, and `**` crosses folders."""
    parts = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    return re.compile("".join(parts.get(part) or re.escape(part) for part in re.split(r"(\*\*/|\*\*|\*|\?)", glob)))
