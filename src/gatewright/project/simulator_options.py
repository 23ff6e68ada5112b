"""The options by which each simulator is told its sources, includes, defines, parameters and tops."""

import enum

from msgspec import Struct, structs


class Meaning(enum.Enum):
    SOURCE = enum.auto()
    LIBRARY = enum.auto()
    LIBRARY_FOLDER = enum.auto()
    INCLUDE = enum.auto()
    DEFINE = enum.auto()
    PARAMETER = enum.auto()
    TOP = enum.auto()
    PLUSARG = enum.auto()
    NATIVE = enum.auto()
    VHDL = enum.auto()
    LIST = enum.auto()
    """Its paths count from the working folder."""
    LIST_BESIDE = enum.auto()
    """Its paths count from the list."""
    OTHER = enum.auto()


_PLUS_LISTS = {"+incdir+": Meaning.INCLUDE, "+define+": Meaning.DEFINE, "+libdir+": Meaning.LIBRARY_FOLDER}
"""Every tool takes these, with `+` between several values."""


class Dialect(Struct, frozen=True):
    simulator: str
    separate: dict[str, Meaning] = {}
    """Options whose value is the next word."""
    joined: dict[str, Meaning] = {}
    """Options whose value follows with no space."""
    in_lists: dict[str, Meaning] = {}
    """What is added to `separate` inside a file list."""
    ignores_case: bool = False
    names_tops: bool = False
    """Whether a plain word is a top module, as it is after the sources were compiled."""

    def option(self, word: str, *, in_list: bool) -> tuple[Meaning, list[str] | None] | None:
        """What a known option means, and its values, or None for those if the next word is the value."""
        separate = self.separate | self.in_lists if in_list else self.separate
        lower = word.lower()
        for name in (word, word[1:] if word.startswith("--") else word, lower if self.ignores_case else word):
            if name in separate:
                return separate[name], None
        for prefix, meaning in _PLUS_LISTS.items():
            if lower.startswith(prefix):
                return meaning, [value for value in word[len(prefix) :].split("+") if value]
        if lower.startswith(("+libext+", "+timescale+")):
            return Meaning.OTHER, []
        for prefix, meaning in self.joined.items():
            if word.startswith(prefix) and (meaning is not Meaning.PARAMETER or "=" in word):
                return meaning, [word[len(prefix) :]]
        return None


def _other(options: str) -> dict[str, Meaning]:
    """Options that say nothing of the design, but whose value could be taken for a source, a top or an option."""
    return dict.fromkeys(options.split(), Meaning.OTHER)


_COMMON = {"-f": Meaning.LIST, "-F": Meaning.LIST_BESIDE, "-v": Meaning.LIBRARY, "-y": Meaning.LIBRARY_FOLDER}
_AS_IN_C = {"-D": Meaning.DEFINE, "-I": Meaning.INCLUDE}
_ICARUS_OPTIONS = _AS_IN_C | {
    "-f": Meaning.LIST,
    "-c": Meaning.LIST,
    "-l": Meaning.LIBRARY,
    "-y": Meaning.LIBRARY_FOLDER,
    "-P": Meaning.PARAMETER,
    "-s": Meaning.TOP,
}
_ICARUS = Dialect(
    "icarus",
    _ICARUS_OPTIONS | _other("-o -M -N -m -L -B -g -t -T -W -Y -p -d"),
    _ICARUS_OPTIONS | {"+parameter+": Meaning.PARAMETER},
    in_lists={"-v": Meaning.LIBRARY},
)
_VERILATOR = Dialect(
    "verilator",
    _COMMON | {"-top": Meaning.TOP, "-top-module": Meaning.TOP} | _other("-o -Mdir -CFLAGS -LDFLAGS -MAKEFLAGS -FI"),
    _AS_IN_C | {"-G": Meaning.PARAMETER, "-pvalue+": Meaning.PARAMETER},
)
_VCS = Dialect(
    "vcs",
    _COMMON | {"-file": Meaning.LIST, "-top": Meaning.TOP} | _other("-o -l -P -CFLAGS -LDFLAGS"),
    {"-pvalue+": Meaning.PARAMETER},
)
_XCELIUM = Dialect(
    "xcelium",
    _COMMON
    | {"-file": Meaning.LIST, "-incdir": Meaning.INCLUDE, "-define": Meaning.DEFINE, "-top": Meaning.TOP}
    | {"-defparam": Meaning.PARAMETER, "-gpg": Meaning.PARAMETER}
    | _other("-l -log -logfile -input -sv_lib -loadvpi"),
    {"+defparam+": Meaning.PARAMETER},
    ignores_case=True,
)
_QUESTA = Dialect(
    "questa",
    _COMMON
    | {"-file": Meaning.LIST, "-top": Meaning.TOP, "-G": Meaning.PARAMETER, "-g": Meaning.PARAMETER}
    | _other("-o -l -logfile -do -work -lib -L -Lf -t -pli -sv_lib -sv_seed -wlf -onfinish -ccflags -ldflags"),
    {"-G": Meaning.PARAMETER, "-g": Meaning.PARAMETER},
)
_XSIM = Dialect(
    "xsim",
    {"-f": Meaning.LIST, "-file": Meaning.LIST, "-i": Meaning.INCLUDE, "-include": Meaning.INCLUDE}
    | {"-d": Meaning.DEFINE, "-define": Meaning.DEFINE, "-generic_top": Meaning.PARAMETER, "-top": Meaning.TOP}
    | _other("-s -snapshot -L -debug -log -work -prj"),
)

DIALECTS = {
    "iverilog": _ICARUS,
    "vvp": Dialect("icarus", _other("-M -m -l")),
    "verilator": _VERILATOR,
    "vcs": _VCS,
    "vlogan": _VCS,
    "xrun": _XCELIUM,
    "irun": _XCELIUM,
    "xmvlog": _XCELIUM,
    "vlog": _QUESTA,
    "qrun": _QUESTA,
    "vopt": structs.replace(_QUESTA, names_tops=True),
    "vsim": structs.replace(_QUESTA, names_tops=True),
    "xvlog": _XSIM,
    "xelab": structs.replace(_XSIM, names_tops=True),
}
"""By the name of the program."""

LIST_DIALECT = Dialect(
    "",
    _XCELIUM.separate
    | _VCS.separate
    | _VERILATOR.separate
    | _AS_IN_C
    | {"-d": Meaning.DEFINE, "-G": Meaning.PARAMETER},
    _VERILATOR.joined | _XCELIUM.joined | dict.fromkeys(("+parameter+", "-P", "-g"), Meaning.PARAMETER),
    ignores_case=True,
)
"""For a list that a harness names, which may have been written for any of them."""
