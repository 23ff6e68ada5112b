"""The harness of a task that has a Verilog testbench and a reference design."""

from collections.abc import Mapping

from ..tools import Files
from .errata import Published
from .task import HARNESS, Task, harness

MISMATCHES = {"pass": r"^Mismatches: 0 in [1-9]", "top": "tb"}
"""How the testbenches that derive from HDLBits are read."""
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
    simulator = {"simulator": published.simulator} if published.simulator else {}
    settings = {
        "top": top,
        "edit": [PROVIDED, target] if provided else [target],
        "private": list(bench),
        "checks": [{"simulate": list(bench), **options, **simulator}],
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
    )
