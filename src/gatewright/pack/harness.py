"""Parses a harness file: YAML front matter for the settings, then Markdown for the goal."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NoReturn

import yaml
from msgspec import Struct, inspect, structs

from ..hdl import is_verilog
from ..project import Project
from ..tools import InputError, read_text, suggest
from .kinds import KINDS, AnyCheck, Check, CheckDesign, Count
from .kinds.base import ParameterSets
from .schema import Budget

_FRONT_MATTER = re.compile(r"^[ \t]*---+[ \t]*\n(.*?)^(?:[ \t]?---+|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_MAX_CHARACTERS = 4 << 20
_SCALES = {"": 1, "k": 10**3, "m": 10**6}
_SECONDS = {
    "": 1.0,
    "ms": 0.001,
    "s": 1,
    "sec": 1,
    "second": 1,
    "m": 60,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hour": 3600,
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_HINTS = {
    r"alias|anchor": "Put a glob that starts with * in quotes.",
    r"escape": "Put a pattern or path that has backslashes in single quotes.",
    r"flow mapping.*got '\['": "Put a value that has brackets in quotes, as in {T: 'logic [7:0]'}.",
    r"tab|'\\t'": "Indent with spaces, not tabs.",
    r"mapping values|tag": "Put a value that has ': ' or starts with ! in quotes, and check the indentation.",
}


class Settings(Struct, frozen=True):
    """The keys of the front matter. Paths are relative to the harness, and None means "work it out"."""

    top: str = ""
    edit: tuple[str, ...] | None = None
    sources: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    defines: dict[str, str] = {}
    parameters: ParameterSets = ()
    data: tuple[str, ...] = ()
    clock: tuple[str, ...] = ()
    reset: tuple[str, ...] = ()
    grant: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    checks: tuple[AnyCheck, ...] = ()
    hidden: tuple[AnyCheck, ...] | None = None
    disclose: Count | None = None
    accept: str = ""
    minimize: tuple[str, ...] = ()
    maximize: tuple[str, ...] = ()
    preserve: bool = True
    review: Literal["rules", "model"] = "rules"
    budget: Budget = Budget()
    notes: tuple[str, ...] = ()


class Harness(Struct, frozen=True):
    path: Path
    settings: Settings
    goal: str
    lines: dict[str, int] = {}
    """The first line on which each key and value stands."""
    written: dict[str, bytes] = {}
    """Files that bootstrap wrote and that are not on disk, by their path from the harness."""

    def error(self, about: str, message: str) -> InputError:
        return InputError(f"{self.path}:{self.lines.get(about, 1)}: {message}")

    def with_clocking(self, clocks: Sequence[str] | None, resets: Sequence[str] | None) -> "Harness":
        """The harness with these in place of its keys `clock` and `reset`. None leaves a key as it is."""
        clock, reset = tuple(clocks or self.settings.clock), tuple(resets or self.settings.reset)
        return structs.replace(self, settings=structs.replace(self.settings, clock=clock, reset=reset))

    def project(self) -> Project:
        """The repository around it, whose errors point at this file's lines."""
        settings = self.settings
        named = [*(settings.edit or ()), *settings.sources, *settings.includes, *settings.private, *settings.read]
        for check in (*settings.checks, *(settings.hidden or ())):
            named += [*check.paths, *((*check.design.sources, *check.design.includes) if check.design else ())]
        return Project(self.path, named=named, unsaved=self.written, error=self.error)


def read_harness(path: Path, text: str | None = None) -> Harness:
    """Raises InputError with the line, the cause and the likely fix. `text` stands in for the file."""
    if is_verilog(path.name):
        raise InputError(f"{path} is Verilog, and a harness is Markdown. `gatewright init` drafts one.")
    text = read_text(path) if text is None else text
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"{path}: a harness may have at most {_MAX_CHARACTERS >> 20} Mi characters. Use `read`.")
    keys = "|".join(Settings.__struct_fields__)
    match = _FRONT_MATTER.search(text)
    # Front matter below a title is still front matter, but two rules in the prose are not.
    if match and text[: match.start()].strip() and not re.match(rf"(?i)(\s*#.*\n)*\s*({keys}):", match[1]):
        match = None
    if match is None or "```" in text[: match.start()]:
        stray = re.match(rf"(?i)\s*(?:[-\u2013\u2014]+\s*)?({keys}): *[\S\n]", text)
        if stray := stray or re.search(r"(?im)^```+ *(?:ya?ml)? *\n(?:(?!```).*\n)*?(edit|checks|hidden):", text):
            line = text.count("\n", 0, stray.start(1)) + 1
            raise InputError(f"{path}:{line}: the front matter needs a line of --- before and after it, and no fence.")
        return Harness(path, Settings(), text.strip())
    reader = _Reader(path, text.count("\n", 0, match.start(1)) + 1)
    settings = reader.settings(match[1])
    return Harness(path, settings, (text[: match.start()] + text[match.end() :]).strip(), reader.lines)


class _Reader:
    """Converts YAML nodes by the type of the field that they fill, so that `top: on` and `pass: 0` stay text."""

    def __init__(self, path: Path, first_line: int) -> None:
        self.lines: dict[str, int] = {}
        self._path, self._first_line = path, first_line

    def settings(self, text: str) -> Settings:
        try:
            # Spaces as a word processor types them would become part of a key.
            node = yaml.compose(text.replace("\u00a0", " "), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or str(error)
            cause = f"{getattr(error, 'context', '')} {problem}"
            hint = next((f" {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, cause)), "")
            line = self._first_line + (mark.line if mark else 0)
            raise InputError(f"{self._path}:{line}: the front matter is not YAML: {problem}.{hint}") from error
        return Settings(**self._fields(Settings, self._pairs(node, "the front matter"), "key")) if node else Settings()

    def _fail(self, node: yaml.Node, message: str) -> NoReturn:
        raise InputError(f"{self._path}:{self._first_line + node.start_mark.line}: {message}")

    def _text(self, node: yaml.Node, name: str) -> str:
        if not isinstance(node, yaml.ScalarNode):
            self._fail(node, f'"{name}" takes one value. If it starts with [ or {{, put it in quotes.')
        if not node.style and node.value.startswith(("\u201c", "\u2018")):
            self._fail(node, f"{node.value} has curly quotes. Use straight ones.")
        self.lines.setdefault(node.value, self._first_line + node.start_mark.line)
        return str(node.value)

    def _pairs(self, node: yaml.Node, name: str) -> list[tuple[yaml.Node, yaml.Node]]:
        if not isinstance(node, yaml.MappingNode):
            self._fail(node, f"{name} must be `key: value` pairs, with a space after each colon.")
        return list(node.value)

    def _fields(self, struct: type[Struct], pairs: list[tuple[yaml.Node, yaml.Node]], noun: str) -> dict[str, Any]:
        fields = {field.encode_name: field for field in structs.fields(struct)}
        values: dict[str, Any] = {}
        for key_node, node in pairs:
            name = self._text(key_node, noun).lower()
            self.lines.setdefault(name, self.lines[key_node.value])
            if name not in fields:
                self._fail(key_node, f'unknown {noun} "{key_node.value}".{suggest(name, fields)}')
            if fields[name].name in values:
                self._fail(key_node, f'"{name}" is given twice. Keep one.')
            if node.value in ("", "~", "null") and not getattr(node, "style", None):
                continue
            if struct is Settings and name in ("checks", "hidden"):
                values[name] = tuple(self._check(item) for item in _items(node))
            else:
                values[fields[name].name] = self._convert(node, inspect.type_info(fields[name].type), name)
        return values

    def _check(self, node: yaml.Node) -> Check:
        empty = yaml.ScalarNode("", "", node.start_mark)
        pairs = [(node, empty)] if isinstance(node, yaml.ScalarNode) else self._pairs(node, "a check")
        named = [pair for pair in pairs if self._text(pair[0], "check").lower() in KINDS]
        if not named:
            word = pairs[0][0].value if pairs else ""
            self._fail(node, f'unknown check "{word}".{suggest(word, KINDS)}')
        if len(named) > 1:
            self._fail(named[1][0], f'start "{named[1][0].value}" with a dash: each check is an item of its own.')
        key, value = named[0]
        kind = KINDS[key.value.lower()]
        primary = yaml.ScalarNode("", kind.primary, key.start_mark)
        options = value.value if isinstance(value, yaml.MappingNode) else [(primary, value)]
        options = [*options, *(pair for pair in pairs if pair not in named)]
        check = kind(**self._fields(kind, options, f"{key.value} option"))
        if kind.needs_primary and not getattr(check, kind.primary):
            self._fail(key, f'"{key.value}" needs its {"command" if kind.primary == "run" else kind.primary}.')
        return check

    def _parameter_sets(self, node: yaml.Node) -> tuple[dict[str, str], ...]:
        """A list of `NAME=value` is one set. In any other list, each item is a set."""
        is_one = all(isinstance(item, yaml.ScalarNode) for item in _items(node))
        return tuple(map(self._parameter_set, [node] if is_one else _items(node)))

    def _parameter_set(self, node: yaml.Node) -> dict[str, str]:
        if isinstance(node, yaml.MappingNode):
            if listed := next((key for key, item in node.value if isinstance(item, yaml.SequenceNode)), None):
                example = f"[{{{listed.value}: 8}}, {{{listed.value}: 5}}]"
                self._fail(listed, f'"{listed.value}" takes one value. For several, list the sets: {example}.')
            pairs = [(key, self._text(key, "parameters"), self._text(item, key.value)) for key, item in node.value]
        else:
            pairs = [(item, *self._text(item, "parameters").partition("=")[::2]) for item in _items(node)]
        values: dict[str, str] = {}
        for place, written, value in pairs:
            if (name := written.strip()) in values:
                self._fail(place, f'"{name}" is given twice in one set. For several, write [{{...}}, {{...}}].')
            if not value.strip():
                self._fail(place, f'the parameter "{name}" has no value. Write {{NAME: value}}, with the space.')
            self.lines.setdefault(name, self._first_line + place.start_mark.line)
            values[name] = " ".join(value.strip().splitlines())
        return values

    def _convert(self, node: yaml.Node, kind: Any, name: str) -> Any:
        title = ""
        if isinstance(kind, inspect.UnionType):
            kind = kind.types[0]
        if isinstance(kind, inspect.Metadata):
            kind, title = kind.type, (kind.extra_json_schema or {}).get("title", "")
        if title == "parameters":
            return self._parameter_sets(node)
        if isinstance(kind, inspect.VarTupleType):
            return tuple(self._convert(item, kind.item_type, name) for item in _items(node))
        if isinstance(kind, inspect.StructType):
            if kind.cls is CheckDesign and isinstance(node, yaml.ScalarNode):
                return CheckDesign(self._text(node, name))
            return kind.cls(**self._fields(kind.cls, self._pairs(node, f'"{name}"'), f"{name} key"))
        if isinstance(kind, inspect.DictType):
            if isinstance(node, yaml.MappingNode):
                return {self._text(key, name): self._convert(item, kind.value_type, name) for key, item in node.value}
            return {key: value for key, _, value in (self._text(item, name).partition("=") for item in _items(node))}
        text = self._text(node, name)
        try:
            return _scalar(text, kind, title)
        except ValueError as error:
            self._fail(node, f'"{text}" will not do for "{name}": {error}')


def _items(node: yaml.Node) -> list[yaml.Node]:
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]


def _scalar(text: str, kind: Any, title: str) -> Any:
    word = text.strip().lower()
    if isinstance(kind, inspect.IntType | inspect.FloatType):
        units = _SECONDS if title == "time" else _SCALES
        digits = re.sub(r"_|^\$|(?<=\d),(?=\d{3}(?!\d))", "", word)
        match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?(?:e\d)?) ?([a-z]*?)((?<=[a-z]{3})s)?%?", digits)
        value = float(match[1]) * units[match[2]] if match and match[2] in units else -1
        if value < 0 or (title == "time" and not value) or (isinstance(kind, inspect.IntType) and value % 1 > 1e-6):
            raise ValueError(
                "write a time like 90s, 10m or 2h." if title == "time" else "write a number like 20 or 200k."
            )
        return int(value) if isinstance(kind, inspect.IntType) else value
    if title == "pattern":
        try:
            re.compile(text)
        except re.error as error:
            raise ValueError(
                f"it is not a regular expression ({error.msg}). Put \\ before a plain ( [ * or +."
            ) from None
    choices: dict[str, Any] = {}
    if isinstance(kind, inspect.BoolType):
        choices = _BOOLEANS
    elif isinstance(kind, inspect.EnumType):
        choices = {member.value: member for member in kind.cls}
    elif isinstance(kind, inspect.LiteralType):
        choices = {str(value): value for value in kind.values}
    if choices and word not in choices:
        raise ValueError(f"it is not one of the choices.{suggest(word, choices)}")
    return choices.get(word, text)
