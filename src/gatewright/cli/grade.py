"""The `grade` command, which measures a testbench, or a harness's tests, by the mutants that they kill."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from ..hdl import is_verilog
from ..sim import Simulator
from ..testing import Verdict
from ..tools import InputError
from .designs import clocking_options, design_arguments, design_options
from .output import Exit, counting, progress, show

_HARNESS_OPTIONS = {"min", "cluster", "jobs"}
_TESTBENCH_OPTIONS = {
    "top", "source", "include", "define", "checker", "pass_", "fail", "mutants", "designs", "golden_testbench",
    "simulator", "timeout",
}  # fmt: skip


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise ArgumentTypeError(f'"{text}" is not a regular expression: {error}') from error


def grade_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    files: dict[str, Any] = {"type": Path, "nargs": "+", "action": "extend", "default": [], "metavar": "FILE"}
    add(
        "testbench",
        type=Path,
        nargs="?",
        default=Path("harness.md"),
        metavar="HARNESS|TESTBENCH",
        help="a harness (default: harness.md) or, with --golden, a Verilog file or a folder",
    )
    add("--golden", type=Path, metavar="FILE", help="the right design for a testbench: a file or a folder")
    add("--top", default="", help="its top module, or the testbench's other name for its root")
    design_arguments(parser)
    add("--checker", type=Path, metavar="FILE", help="AutoBench's Python checker, where TESTBENCH is its driver")
    add("--pass", dest="pass_", type=_pattern, default="", metavar="PATTERN", help="a line that means success")
    add("--fail", type=_pattern, default="", metavar="PATTERN", help="a line that means failure")
    add("--mutants", **files, help="wrong designs for Eval2, in place of generated ones")
    add("--designs", **files, help="other designs, for Eval2b")
    add("--golden-testbench", type=Path, metavar="FILE", help="decides which should fail (default: formal equivalence)")
    add("--simulator", type=Simulator, choices=list(Simulator), help="default: Icarus, or Verilator if it refuses")
    add("--limit", type=int, default=2000, metavar="N", help="generate at most so many mutants (default: 2000)")
    add("--timeout", type=float, metavar="SECONDS", help="for one simulation (default: 60)")
    add("--report", type=Path, metavar="FILE", help="also write a report: .html, .md, or .xml for JUnit")
    add(
        "--proof-time", type=float, metavar="SECONDS", help="for all proofs together (default: 10, or 30 for a harness)"
    )
    add("--min", type=float, metavar="PERCENT", help="for a harness: the score under which the exit status is 1")
    add(
        "--cluster", default="", metavar="WHERE", help="for a harness: a Dask scheduler's address, or lsf, slurm or sge"
    )
    add("--jobs", type=int, metavar="N", help="batch jobs on a farm (default: the cores)")


def grade(arguments: Namespace) -> Exit:
    is_harness = arguments.golden is None
    if is_harness and (is_verilog(arguments.testbench) or arguments.testbench.is_dir()):
        raise InputError(f"{arguments.testbench}: a testbench needs --golden, the design that it must pass.")
    given = {name for name, value in vars(arguments).items() if value not in (None, "", [])}
    if unused := sorted(given & (_TESTBENCH_OPTIONS if is_harness else _HARNESS_OPTIONS)):
        option = f"--{unused[0].rstrip('_').replace('_', '-')}"
        raise InputError(f"{option} is for grading {'a testbench, with --golden' if is_harness else 'a harness'}.")
    return _grade_harness(arguments) if is_harness else _grade_testbench(arguments)


def _grade_harness(arguments: Namespace) -> Exit:
    from ..api.harness_grading import grade_harness

    with counting() as count:
        found = grade_harness(
            arguments.testbench,
            limit=arguments.limit,
            minimum=arguments.min,
            proof_seconds=30 if arguments.proof_time is None else arguments.proof_time,
            cluster=arguments.cluster,
            jobs=arguments.jobs,
            progress=count,
            **clocking_options(arguments),
        )
    if arguments.report:
        from ..api.reports import write_report

        write_report(found, out=arguments.report)
    show(arguments, found, found.feedback)
    return {Verdict.PASS: Exit.SUCCESS, Verdict.FAIL: Exit.FELL_SHORT}.get(found.verdict, Exit.UNDECIDED)


def _grade_testbench(arguments: Namespace) -> Exit:
    from ..api import grading

    with progress("Grading"):
        found = grading.grade(
            arguments.testbench,
            arguments.golden,
            top=arguments.top,
            **design_options(arguments),
            checker=arguments.checker,
            pass_=arguments.pass_,
            fail=arguments.fail,
            mutants=arguments.mutants,
            designs=arguments.designs,
            golden_testbench=arguments.golden_testbench,
            simulator=arguments.simulator,
            limit=arguments.limit,
            seconds=60 if arguments.timeout is None else arguments.timeout,
            proof_seconds=10 if arguments.proof_time is None else arguments.proof_time,
        )
    if arguments.report:
        from ..api.reports import write_report

        write_report(found, out=arguments.report)
    show(arguments, found, found.feedback)
    if found.passes:
        return Exit.SUCCESS
    return Exit.UNDECIDED if found.undecided else Exit.FELL_SHORT
