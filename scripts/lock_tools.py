"""Solve the EDA tools once and write their file names and hashes to tools/linux-64.json."""

import asyncio
import json
from pathlib import Path

from rattler import GenericVirtualPackage, PackageName, Version, solve
from rattler.package import BuildString

LOCK = Path(__file__).parents[1] / "src/gatewright/tools/linux-64.json"
BUNDLES = {
    "eda": ["iverilog=13", "verilator=5.052", "yosys=0.69", "bubblewrap"],
    "compiler": ["gxx_impl_linux-64=14", "gcc_impl_linux-64", "binutils_impl_linux-64", "sysroot_linux-64=2.28"],
    "ccache": ["ccache=4.14"],
}
# Declared by the packages, but not loaded by any program that Gatewright runs.
UNUSED = {"graphviz", "python", "python_abi", "flex", "perl", "make", "xdot", "tzdata", "libsanitizer"}
UNUSED |= {"gxx", "gxx_impl_linux-64", "gcc_impl_linux-64", "binutils_impl_linux-64"}
SYSTEM = {"__glibc": "2.28", "__unix": "0", "__linux": "4.18"}


async def lock(specs: list[str]) -> list[dict[str, object]]:
    system = [
        GenericVirtualPackage(PackageName(name), Version(version), BuildString("0")) for name, version in SYSTEM.items()
    ]
    solved = await solve(["conda-forge"], specs, platforms=["linux-64", "noarch"], virtual_packages=system)
    records = {record.name.normalized: record for record in solved}
    wanted, kept = [spec.split("=")[0] for spec in specs], {}
    unused = UNUSED - set(wanted)
    while wanted:
        name = wanted.pop()
        if name in records and name not in kept and name not in unused:
            kept[name] = records[name]
            wanted += [depend.split()[0] for depend in records[name].depends]
    return [
        {"file": f"{record.subdir}/{record.file_name}", "size": record.size, "sha256": record.sha256.hex()}
        for _, record in sorted(kept.items())
    ]


if __name__ == "__main__":
    bundles = {name: asyncio.run(lock(specs)) for name, specs in BUNDLES.items()}
    LOCK.write_text(json.dumps(bundles, indent=1) + "\n")
