"""Time each feature through the command line, the Python API and MCP, on a small design and on real repositories.

Each project is taken from `init` through `testbench`, `check`, the repair of a planted bug, `equiv`, `grade` and
`apply`, in a fresh copy with no cached evidence. Every step's result is checked.
"""

import argparse
import asyncio
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import msgspec
from mcp import Client, StdioServerParameters

import gatewright

ROOT = Path(__file__).parents[1]
# Where each is, its top module, and a bug to plant: file, right text, wrong text.
PROJECTS = {
    "fifo": (None, "fifo", "fifo.sv", "pop ? valid >> 1", "pop ? valid << 1"),
    "ibex": ("ibex", "ibex_fetch_fifo", "rtl/ibex_fetch_fifo.sv", "valid_q[0] | in_valid_i", "valid_q[0] & in_valid_i"),
    "serv": ("serv", "serv_top", "rtl/serv_alu.v", "(i_rs1 ^ i_op_b) & ~", "(i_rs1 | i_op_b) & ~"),
    "picorv32": (
        "picorv32",
        "picorv32",
        "picorv32.v",
        "reg_next_pc <= current_pc + decoded_imm_j",
        "reg_next_pc <= current_pc - decoded_imm_j",
    ),
}


def command(*words):
    done = subprocess.run([sys.executable, "-m", "gatewright", *words, "--json"], capture_output=True, text=True)
    return json.loads(done.stdout) if done.stdout.startswith("{\n") else done.stdout


async def journey(name, interface, call):
    """Seconds for each step that the interface has. The others are done through the API, untimed."""
    _, top, file, right, wrong = PROJECTS[name]
    times = {}

    async def step(label, words, function, tool=None, **expected):
        started = time.perf_counter()
        if interface == "cli":
            found = command(*words)
        elif interface == "mcp" and tool:
            found = await call(*tool)
        else:
            found = msgspec.to_builtins(function(), enc_hook=str)
        if interface != "mcp" or tool:
            times[label] = time.perf_counter() - started
            print(f"{name}, {interface}, {label}: {times[label]:.2f} s", file=sys.stderr)
        assert all(found[key] == value for key, value in expected.items()), (name, label, str(found)[:2000])

    await step("init", ["init", "--top", top], lambda: gatewright.init(top=top))
    drafted = Path("harness.md").read_text()
    Path("harness.md").write_text(drafted.replace("\nchecks:\n", "\nchecks:\n  - lint\n"))  # it may have found no test
    pack = gatewright.compile_harness("harness.md")
    design = next(path for path in pack.evaluator.sources if f"module {top}".encode() in pack.files[path])
    golden = f"golden/{design}"
    for path in pack.artifacts.edit:
        Path("golden", path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, Path("golden", path))
    tool = ("testbench", {"reference": golden, "top": top, "out": "made"})
    words = ["testbench", "--reference", golden, "--top", top, "--out", "made"]
    await step("testbench", words, lambda: gatewright.write_testbench(reference=golden, top=top, out="made"), tool)
    keys = f"top: {top}\nedit: {file}\nsources: {design}\n"
    keys += f"checks: [simulate: made/testbench.sv]\nhidden: [equivalent: {golden}]"
    Path("harness.md").write_text(f"---\n{keys}\ndisclose: 3\nbudget: {{time: 5m}}\n---\n")
    await step("check, passing", ["check"], lambda: gatewright.check("harness.md"), ("check", {}), verdict="pass")
    text = Path(file).read_text()
    Path(file).write_text(text.replace(right, wrong, 1))
    await step("check, failing", ["check"], lambda: gatewright.check("harness.md"), ("check", {}), verdict="fail")
    pair = (["equiv", golden, design, "--top", top], lambda: gatewright.equiv(golden, design, top=top))
    tool = ("equiv", {"reference": golden, "candidate": design, "top": top})
    await step("equiv, different", *pair, tool, verdict="different")
    await step("run, repairing", ["run"], lambda: gatewright.run("harness.md"), status="accepted")
    await step("report", ["report"], gatewright.write_report)
    await step("replay", ["replay"], gatewright.replay, matches=True)
    await step("export", ["export"], lambda: list(gatewright.export()))
    await step("apply", ["apply"], gatewright.apply, ("apply", {"run": gatewright.list_runs()[-1]}))
    await step("equiv, proved", *pair, tool, verdict="equivalent")
    tool = ("grade", {"testbench": "made", "golden": golden})
    await step(
        "grade", ["grade", "made", "--golden", golden], lambda: gatewright.grade("made", golden), tool, eval1=True
    )
    return times


async def measure(name, interface):
    package = PROJECTS[name][0]
    source = (
        importlib.import_module(f"pythondata_cpu_{package}").data_location if package else ROOT / "examples/fifo/golden"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(shutil.copytree(source, Path(folder, name), ignore=shutil.ignore_patterns(".git"))),
    ):
        os.environ["GATEWRIGHT_EVIDENCE"] = f"{folder}/evidence"
        subprocess.run(["git", "init", "-q"], check=True)
        if interface != "mcp":
            return await journey(name, interface, None)
        env = {key: value for key, value in os.environ.items() if key.startswith("GATEWRIGHT_")}
        async with Client(
            StdioServerParameters(command=sys.executable, args=["-m", "gatewright", "mcp"], env=env)
        ) as client:

            async def call(tool, arguments):
                return (await client.call_tool(tool, arguments)).structured_content

            return await journey(name, interface, call)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    parser.add_argument("--interfaces", nargs="+", choices=("cli", "api", "mcp"), default=["cli", "api", "mcp"])
    arguments = parser.parse_args()
    for name in arguments.projects:
        columns = {interface: asyncio.run(measure(name, interface)) for interface in arguments.interfaces}
        print(f"{name:<18}" + "".join(f"{interface:>8}" for interface in columns))
        for label in max(columns.values(), key=len):
            print(
                f"{label:<18}"
                + "".join(f"{each[label]:8.2f}" if label in each else " " * 8 for each in columns.values())
            )
