"""Runs a task's script in the sandbox, and prepares the design as SymbiYosys does, for a word-level model."""

import re

from ...tools import Files, GatewrightError, seconds_left
from ...tools.yosys import run_script
from .btor import MARK, Model, read_btor
from .jobs import Mode, Task

# BTOR2 as Yosys writes it has only assertions, so each other kind of property becomes one, marked in its name.
_AS_ASSERTIONS = "".join(
    f"module \\${cell} (input A, EN);\n"
    + "".join(
        f"\\$assert \\_TECHMAP_REPLACE_.{MARK}{role} (.A(1'b0), .EN({condition}));\n"
        for role, condition in parts.items()
    )
    + "endmodule\n"
    for cell, parts in {
        "cover": {"cover": "A & EN"},
        "live": {"live": "EN", "met": "A"},
        "fair": {"fair": "EN", "met": "A"},
    }.items()
)
_MODEL, _INFO, _LIST, _MAP = f"{MARK}model.btor", f"{MARK}model.info", f"{MARK}properties.txt", f"{MARK}properties.v"
_SLANG_PLUGIN = re.compile(r"\s*plugin\s+-i\s+(\S*/)?slang(\.so)?\s*(#.*)?")
"""The pinned Yosys has `read_slang` built in."""
_LEFT_OUT = {
    Mode.BMC: ["chformal -live -fair -cover -remove"],
    Mode.PROVE: ["chformal -live -fair -cover -remove"],
    Mode.COVER: ["chformal -live -fair -remove"],
    Mode.LIVE: ["chformal -assert2assume", "chformal -cover -remove"],
    Mode.PREP: [],
}


class ScriptError(GatewrightError):
    """Yosys stopped. `is_unsupported` if it was on what only Gatewright asks of it."""

    def __init__(self, message: str, is_unsupported: bool = False) -> None:
        super().__init__(message)
        self.is_unsupported = is_unsupported


def elaborate(task: Task, files: Files) -> Model:
    """`files` are by the names that the script uses. Raises ScriptError."""
    prepared = f"{MARK}prepared"
    commands = [
        *(line for line in task.script if not _SLANG_PLUGIN.fullmatch(line)),
        "",
        "select -clear",
        "hierarchy -smtcheck",
        "rename -witness",
        f"select -write {_LIST} t:$check t:$assert t:$cover t:$live",
        *([] if task.skip_prep else _preparation(task)),
        f"write_file {prepared} {_MAP}",
        "delete */t:$print",
        "formalff -assume",
        "setattr -unset keep_hierarchy",
        "setattr -mod -unset keep_hierarchy",
        "flatten -wb -noscopeinfo",
        "setundef -undriven -anyseq",
        "scc -select; simplemap; select -clear",
        "dffunmap",
        *(
            ["rename -witness", f"techmap -map {_MAP} t:$cover t:$live t:$fair"]
            if task.mode in (Mode.COVER, Mode.LIVE)
            else []
        ),
        *([] if task.mode is Mode.PREP else [f"write_btor -i {_INFO} {_MODEL}"]),
    ]
    staged = {**files, _MAP: _AS_ASSERTIONS.encode()}
    quiet = not any("read_slang" in line for line in task.script)  # its diagnostics are ordinary lines of the log
    result = run_script(commands, staged, [_MODEL, _INFO, _LIST, prepared], min(seconds_left(), 1e6) + 1, quiet=quiet)
    if not result.ok or prepared not in result.outputs:
        errors = re.findall(r"(?m)^.*(?:ERROR|error):.*", result.log)
        said = "\n".join(errors[:3])[:600] or result.log[-300:].strip() or "Yosys ended early."
        if re.search(r"\$all(const|seq)", said):
            said = "`$allconst` and `$allseq` are not supported."
        raise ScriptError(said, is_unsupported=prepared in result.outputs)
    if task.mode is not Mode.PREP and not result.outputs[_LIST].strip():
        raise ScriptError("The design has no assertion or cover, and that is no pass.", is_unsupported=True)
    return read_btor(*(result.outputs.get(name, b"").decode(errors="replace") for name in (_MODEL, _INFO)))


def _preparation(task: Task) -> list[str]:
    clocking = ["async2sync", *(["chformal -assume -early"] if task.assume_early else [])]
    return [
        "memory_nordff",
        *(["clk2fflogic"] if task.multiclock else clocking),
        "opt_clean",
        "formalff -setundef -clk2ff -ff2anyinit -hierarchy",
        *_LEFT_OUT[task.mode],
        *(["chformal -assert -remove"] if task.mode is Mode.COVER and not task.cover_assert else []),
        "opt_clean",
        "setundef -undriven -anyseq",
    ]
