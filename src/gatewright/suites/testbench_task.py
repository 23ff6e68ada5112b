"""Builds the harness for a task that has a Verilog testbench and a reference design."""

import re
from collections.abc import Mapping

from msgspec import structs

from ..tools import Files
from .errata import Published
from .task import HARNESS, Task, harness

MISMATCHES = {"pass": r"^Mismatches: 0 in [1-9]", "top": "tb", "simulator": "icarus"}
"""How the testbenches that derive from HDLBits are read. Their suites score on Icarus, and they rely on its X."""
PROVIDED = "rtl/provided.sv"
"""The modules that a prompt hands out."""
TESTBENCH, REFERENCE = "private/testbench.sv", "private/reference.sv"


def simulated_task(
    name: str,
    group: str,
    published: Published,
    top: str,
    options: Mapping[str, object],
    *,
    beside: Files | None = None,
    start: str = "",
    provided: str = "",
) -> Task:
    """`published.reference` defines `top`. `beside` is what else the testbench needs, and `options` are its check's."""
    target = f"rtl/{top}.sv"
    bench = {TESTBENCH: published.testbench.encode(), **(beside or {})}
    given = {path: text.encode() for path, text in ((PROVIDED, provided), (target, start)) if text}
    settings = {
        "top": top,
        "edit": [PROVIDED, target] if provided else [target],
        "private": list(bench),
        "checks": [{"simulate": list(bench), "control": False, **options, **published.options}],
        "hidden": [{"equivalent": REFERENCE}],
        "disclose": 0,
    }
    reference = published.reference.encode()
    return Task(
        id=name,
        group=group,
        files={HARNESS: harness(settings, published.prompt, published.errata), REFERENCE: reference, **bench, **given},
        targets=(target,),
        reference={target: reference},
        errata=published.errata,
        weak=published.weak,
        simulated=True,
    )


def stopping_at_first_mismatch(task: Task) -> Task:
    """The task with a testbench that ends at its first mismatch, which settles the verdict, if it keeps a count."""
    testbench = task.files.get(TESTBENCH, b"")
    if not re.search(rb'"Mismatches: %1d in %1d samples", stats1\.errors,', testbench):
        return task
    stop = rb'\g<0> initial begin wait (stats1.errors > 0); $fatal(1, "Outputs differ at time %0d.", $time); end'
    return structs.replace(task, files=task.files | {TESTBENCH: re.sub(rb"(?m)^\s*stats stats1;", stop, testbench)})
