"""Reads a simulator's command line, and the file lists that it names, as that simulator does."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePath

from msgspec import Struct

from ..hdl import is_verilog
from ..tools import InputError, read_bytes, read_text
from .simulator_options import DIALECTS, Dialect, Meaning

LIST_SUFFIXES = (".f", ".flist", ".vc", ".vf", ".lst", ".list")
VHDL_SUFFIXES = (".vhd", ".vhdl")
_NATIVE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".o", ".a", ".so")
_OTHER_VERILOG_SUFFIXES = (".vp", ".svp", ".sva", ".svi", ".vl", ".vlog", ".vg", ".verilog")


class Compilation(Struct, frozen=True):
    """What one simulator command line says. Paths are absolute, with links left in, and need not exist."""

    tool: str
    """The program's name, such as `iverilog`, `vvp` or `vlog`."""
    sources: tuple[str, ...] = ()
    """Verilog, in compile order."""
    libraries: tuple[str, ...] = ()
    """`-v` files, whose modules count only where no source defines them."""
    library_folders: tuple[str, ...] = ()
    """`-y` folders."""
    includes: tuple[str, ...] = ()
    defines: dict[str, str] = {}
    parameters: dict[str, str] = {}
    """By name, without the top module's name that some tools put before it."""
    tops: tuple[str, ...] = ()
    plusargs: tuple[str, ...] = ()
    native: tuple[str, ...] = ()
    """C and C++ sources, objects and libraries."""
    vhdl: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    """The file lists that were read."""
    options: tuple[str, ...] = ()
    """Every other word, in order, those in lists too."""

    @property
    def simulator(self) -> str:
        """`icarus`, `verilator`, `vcs`, `xcelium`, `questa` or `xsim`."""
        return DIALECTS[self.tool].simulator


class Word(Struct, frozen=True):
    text: str
    origin: str = ""
    """The list and line where it stands, as `files.f:3`."""


def parse_command(
    argv: Sequence[str], folder: Path, env: Mapping[str, str], read: Callable[[Path], bytes] = read_bytes
) -> Compilation:
    """What `argv` says when it is run in `folder`. Its program is one of `DIALECTS`.

    `read` gives a list's content. Raises InputError for a list that cannot be read.
    """
    tool = PurePath(argv[0]).name
    reader = CommandReader(DIALECTS[tool], folder, env, read)
    reader.take([Word(text) for text in argv[1:]], [folder], ())
    return reader.compilation(tool)


class CommandReader:
    """Gathers what words say. A subclass may look for paths in more places than a simulator does."""

    def __init__(self, dialect: Dialect, folder: Path, env: Mapping[str, str], read: Callable[[Path], bytes]) -> None:
        self._dialect, self._folder, self._env, self._read = dialect, folder, env, read
        self._found: dict[Meaning, list[str]] = {meaning: [] for meaning in Meaning}

    def locate(self, name: Word, bases: Sequence[Path], *, folder: bool = False) -> list[Path]:
        """What a name stands for. `bases` are the folders that it may count from."""
        paths = [base / name.text for base in bases]
        return [next((path for path in paths if path.exists()), paths[0])]

    def bases(self, listing: Path, words: Sequence[Word], *, beside: bool) -> list[Path]:
        """Where a list's paths count from: the working folder, or with `-F` first the list's own."""
        return [listing.parent, self._folder] if beside else [self._folder]

    def shown(self, listing: Path) -> str:
        return str(listing.relative_to(self._folder) if listing.is_relative_to(self._folder) else listing)

    def take(self, words: Sequence[Word], bases: Sequence[Path], above: tuple[Path, ...]) -> None:
        """Read words from the command line, or from the innermost of the lists `above`."""
        index = 0
        while index < len(words):
            word = words[index]
            meaning, values = self._dialect.option(word.text, in_list=bool(above)) or (None, None)
            if meaning and values is None:
                index += 1
                values = [following.text for following in words[index : index + 1]]
            if meaning is Meaning.OTHER:
                self._found[meaning].append(word.text)
            if meaning:
                for value in values or ():
                    self._add(meaning, Word(value, word.origin), bases, above)
            else:
                previous = words[index - 1] if index else Word("")
                may_be_value = previous.text.startswith("-") and previous.origin == word.origin
                self._add(self._plain_meaning(word.text, may_be_value, bool(above)), word, bases, above)
            index += 1

    def _plain_meaning(self, text: str, may_be_value: bool, in_list: bool) -> Meaning:
        """What a word is that no known option claims."""
        lower = text.lower().strip('"')
        if text.startswith(("+", "-")):
            return Meaning.PLUSARG if text[0] == "+" else Meaning.OTHER
        if is_verilog(lower) or lower.endswith(_OTHER_VERILOG_SUFFIXES):
            return Meaning.SOURCE
        if lower.endswith(_NATIVE_SUFFIXES):
            return Meaning.NATIVE
        if lower.endswith(VHDL_SUFFIXES):
            return Meaning.VHDL
        if self._dialect.names_tops:
            return Meaning.TOP if re.fullmatch(r"(\w+\.)?[A-Za-z_]\w*", text) else Meaning.OTHER
        if may_be_value or not in_list or lower.endswith(".vlt"):
            return Meaning.OTHER
        return Meaning.LIST_BESIDE if lower.endswith(LIST_SUFFIXES) else Meaning.SOURCE

    def _add(self, meaning: Meaning, value: Word, bases: Sequence[Path], above: tuple[Path, ...]) -> None:
        name = Word(value.text.replace('"', ""), value.origin) if above else value
        if meaning in (Meaning.LIST, Meaning.LIST_BESIDE):
            for listing in self.locate(name, bases):
                self.read_list(listing, above, beside=meaning is Meaning.LIST_BESIDE)
        elif meaning in (Meaning.INCLUDE, Meaning.LIBRARY_FOLDER):
            self._found[meaning] += map(str, self.locate(name, bases, folder=True))
        elif meaning in (Meaning.SOURCE, Meaning.LIBRARY):
            self._found[meaning] += map(str, self.locate(name, bases))
        elif meaning in (Meaning.NATIVE, Meaning.VHDL):
            self._found[meaning].append(str(bases[0] / name.text))
        else:
            self._found[meaning].append(value.text)

    def read_list(self, listing: Path, above: tuple[Path, ...] = (), *, beside: bool) -> None:
        shown = self.shown(listing)
        if listing.resolve() in above:
            raise InputError(f"{shown}: the file list includes itself.")
        self._found[Meaning.LIST].append(str(listing))
        text = re.sub(
            r"(?<!\S)(//|#).*|(?<![\w.*/)}])/\*(?s:.*?)\*/",
            lambda comment: " " + "\n" * comment[0].count("\n"),
            read_text(Path(shown), self._read(listing)),
        )
        words = []
        for line, written in enumerate(text.splitlines(), 1):
            row = re.sub(r"(?<=\.v)//.*|(?<=\.sv)//.*|\s*\\\s*$", "", written).strip()
            is_one_path = " " in row and any(_is_file(base / row) for base in (listing.parent, self._folder))
            parts = [row] if is_one_path else re.findall(r'(?:"[^"]*"|\S)+', row)
            words += [Word(self._expanded(part), f"{shown}:{line}") for part in parts]
        self.take(words, self.bases(listing, words, beside=beside), (*above, listing.resolve()))

    def _expanded(self, text: str) -> str:
        """With `$NAME`, `${NAME}` and `$(NAME)` replaced. One that is not set stays."""
        return re.sub(
            r"\$(?:(\w+)|\{(\w+)\}|\((\w+)\))", lambda use: self._env.get(use[use.lastindex or 0], use[0]), text
        )

    def compilation(self, tool: str) -> Compilation:
        found = {meaning: tuple(dict.fromkeys(values)) for meaning, values in self._found.items()}
        defines = (pair.partition("=") for pair in self._found[Meaning.DEFINE])
        scoped = [re.split(r"\s*=>?\s*", pair, maxsplit=1) for pair in self._found[Meaning.PARAMETER] if "=" in pair]
        return Compilation(
            tool,
            sources=found[Meaning.SOURCE],
            libraries=found[Meaning.LIBRARY],
            library_folders=found[Meaning.LIBRARY_FOLDER],
            includes=found[Meaning.INCLUDE],
            defines={name: value or "1" for name, _, value in defines},
            parameters={re.sub(r'^"?/?\w+[./]', "", name): value for name, value in scoped},
            tops=tuple(top.rpartition(".")[2] for top in found[Meaning.TOP]),
            plusargs=found[Meaning.PLUSARG],
            native=found[Meaning.NATIVE],
            vhdl=found[Meaning.VHDL],
            lists=found[Meaning.LIST],
            options=tuple(self._found[Meaning.OTHER]),
        )


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a row of options can be too long for a file's name
        return False
