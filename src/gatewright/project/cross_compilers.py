"""Points a makefile at the cross compiler that is installed, in place of one that it names and that is absent."""

import posixpath
import re
from pathlib import Path

_FOLDERS = ("/usr/local/bin", "/usr/bin")
"""Those on a flow's PATH."""
_PROGRAM = re.compile(r"(?P<prefix>(?P<family>[a-z]+)\w*-(?:\w+-)?(?P<system>elf|eabi)-)[\w+]+")


def prefix_override(makefile: str, missing: str) -> str:
    """An argument for make, such as `CROSS=riscv64-unknown-elf-`, or nothing.

    Only a bare-metal compiler of the same family is offered. It takes the word size from the makefile's options.
    """
    wanted = _PROGRAM.fullmatch(posixpath.basename(missing))
    if not wanted:
        return ""
    variable = re.search(rf"(?m)^(?:export +)?(\w+) *[:?]?= *\S*{wanted['prefix']}\s*(#.*)?$", makefile)
    installed = (_PROGRAM.fullmatch(path.name) for folder in _FOLDERS for path in sorted(Path(folder).glob("*-gcc")))
    kind = wanted.group("family", "system")
    prefix = next((found["prefix"] for found in installed if found and found.group("family", "system") == kind), "")
    return f"{variable[1]}={prefix}" if variable and prefix else ""
