"""Run as a script in place of make, when Verilator builds UVM: compile the library apart from the design.

Every file that Verilator writes includes the design's headers, so after any edit a compiler cache can reuse nothing.
The library's classes need only a few members of the symbol table and of the root module. Those are moved to the front,
and the library is compiled against a header that ends after them. Its objects then depend on no part of the design.

A library file that needs more than that header is compiled with the design. If the build fails, it is done again as
Verilator wrote it.

Optimising the library takes minutes, and saves little. So unless the command sets OPT_FAST, it is not optimised, and
nor is a design that is small beside it.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

_ROOT_MEMBERS = ("vlNamep", "__VdlySched", "__VdynSched", "__VnbaEvent", "__VnbaEventTrigger")
_FORCE = '#include "verilated_force.h"\n'
_GROUPS = 2
_SMALL_DESIGN = 300_000
"""Bytes of C++ for modules and interfaces."""


def rearranged(folder: Path, prefix: str, optimises: bool) -> dict[str, str]:
    """New content for the files of a build, by name."""

    def read(name: str) -> str:
        return (folder / name).read_text(encoding="latin-1")

    makefile, table, root = read(f"{prefix}_classes.mk"), read(f"{prefix}__Syms.h"), read(f"{prefix}___024root.h")
    opening = re.search(rf"class (alignas\(\w+\) )?{prefix}___024root final \{{\n  public:\n", root)
    instances = re.findall(r"(?m)^    (\w+)\*? +((?:TOP|__Vscopep_|__Vhier)\w*);\n", table)
    if not opening or "    // CONSTRUCTORS\n" not in table:
        return {}
    needed = [line for name in _ROOT_MEMBERS for line in re.findall(rf"(?m)^ +\S.* {name};\n", root)]
    front = opening[0] + "".join(needed)
    for line in needed:
        root = root.replace(line, "")

    def is_library(kind: str) -> bool:
        # $unit holds the names of every enum.
        return kind.endswith("__Vclpkg") or kind in (f"{prefix}_uvm_pkg", f"{prefix}_std", f"{prefix}___024unit")

    # After the library's instances comes TOP, and then every other member, in the order that it had.
    head, _, rest = table.partition("    // MODULE INSTANCE STATE\n")
    members, _, tail = rest.partition("    // CONSTRUCTORS\n")
    kept = {name for kind, name in instances if is_library(kind)}
    lines = members.splitlines(keepends=True)
    names = [line.rstrip(";\n").rpartition(" ")[2] for line in lines]
    shared = "".join(line for line, name in zip(lines, names) if name in kept) + lines[names.index("TOP")]  # noqa: B905
    others = "".join(line for line, name in zip(lines, names) if name not in kept and name != "TOP")  # noqa: B905
    hidden = {kind for kind, _ in instances if kind.startswith(prefix) and not is_library(kind)}
    short_head = re.sub(r'#include "(\w+)\.h"\n', lambda use: "" if use[1] in {prefix, *hidden} else use[0], head)
    includes = "".join(f'#include "verilated{part}.h"\n' for part in ("", "_dpi", "_timing"))
    headers = "".join(read(f"{kind}.h") for kind, _ in instances if is_library(kind))
    pointed_to = {prefix} | hidden & set(re.findall(rf"\b{prefix}_\w+", headers))
    includes += "".join(f"class {kind};\n" for kind in sorted(pointed_to))
    (guard,) = re.findall(r"(?m)^#ifndef (\w+__PCH_H_)$", read(f"{prefix}__pch.h"))
    files = {
        f"{prefix}___024root.h": root.replace(opening[0], front),
        f"{prefix}__Syms.h": head + shared + others + tail,
        "gatewright_uvm.h": f"#define {guard}\n{includes}{front}}};\n{short_head}{shared}{tail}",
    }

    # A `force` anywhere, as in a negative control, adds this line to every header.
    for name in (f"{kind}.h" for kind, _ in instances if is_library(kind)):
        files[name] = read(name).replace(_FORCE, "")

    library_names = f"{prefix}_uvm_pkg", f"{prefix}_std"

    def stands_alone(name: str) -> bool:
        if not name.startswith(library_names):
            return False
        text = read(f"{name}.cpp")
        return (
            set(re.findall(r"vlSymsp->TOP\.(\w+)", text)) <= set(_ROOT_MEMBERS)
            and set(re.findall(r"vlSymsp->((?:TOP|__Vscopep)_\w+)", text)) <= kept
            and not hidden & set(re.findall(rf"\b{prefix}_\w+", text))
        )

    units = {"FAST": _listed(makefile, "FAST", folder), "SLOW": _listed(makefile, "SLOW", folder)}
    rules = ["VM_PARALLEL_BUILDS = 0", "VM_CLASSES_SLOW =", "VM_SUPPORT_FAST =", "VM_SUPPORT_SLOW ="]
    for speed, listed in units.items():
        library = sorted(filter(stands_alone, listed))
        design = sorted(set(listed) - set(library))
        groups = {f"uvm_{speed}_{part}": library[part::_GROUPS] for part in range(_GROUPS)}
        if speed == "FAST":
            rules.append(f"VM_CLASSES_FAST = {' '.join(design)}")
        else:
            groups["design"] = design
        for group, parts in groups.items():
            first = "" if group == "design" else '#include "gatewright_uvm.h"\n'
            files[f"gatewright_{group}.cpp"] = first + "".join(f'#include "{part}.cpp"\n' for part in parts)
            level = f"$(OPT_{speed})" if optimises else "-O0"
            rules += [f"VM_GLOBAL_FAST += gatewright_{group}", f"gatewright_{group}.o: OPT_GLOBAL = {level}"]
    modules = (name for name in units["FAST"] if "__Vclpkg" not in name and not name.startswith(library_names))
    if not optimises and sum(len(read(f"{name}.cpp")) for name in modules) < _SMALL_DESIGN:
        rules.append("override OPT_FAST = -O0")
    return files | {f"{prefix}_classes.mk": "\n".join([makefile, *rules, ""])}


def _listed(makefile: str, speed: str, folder: Path) -> list[str]:
    """The generated files of one kind, with Verilator's own groups taken apart."""
    lists = re.findall(rf"(?m)^VM_(?:CLASSES|SUPPORT)_{speed} \+= \\\n((?:[ \t]+\S+ \\\n)*)", makefile)
    found: list[str] = []
    for name in " ".join(lists).replace("\\", "").split():
        is_group = "_vm_classes_" in name
        found += re.findall(r'#include "(\w+)\.cpp"', (folder / f"{name}.cpp").read_text()) if is_group else [name]
    return found


def main(arguments: list[str]) -> int:
    folder, prefix = Path(arguments[arguments.index("-C") + 1]), Path(arguments[arguments.index("-f") + 1]).stem
    os.environ.pop("MAKE", None)
    try:
        files = rearranged(folder, prefix, any(word.startswith("OPT_FAST") for word in arguments))
    except (OSError, ValueError):  # another release of Verilator, or no UVM after all
        files = {}
    before = {name: (folder / name).read_bytes() for name in files if (folder / name).exists()}
    for name, text in files.items():
        (folder / name).write_text(text, encoding="latin-1")
    if files and subprocess.run(["make", *arguments], stderr=subprocess.DEVNULL).returncode == 0:
        return 0
    for name, data in before.items():
        (folder / name).write_bytes(data)
    return subprocess.run(["make", *arguments]).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
