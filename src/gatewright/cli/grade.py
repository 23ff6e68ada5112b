"""The `grade` command, which measures a testbench by the mutants that it kills."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from ..api import grading
from ..sim import Simulator
from .designs import design_arguments, design_options
from .output import Exit, progress, show


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise ArgumentTypeError(f'"{text}" is not a regular expression: {error}') from error


def grade_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    files: dict[str, Any] = {"type": Path, "nargs": "+", "action": "extend", "default": [], "metavar": "FILE"}
    add("testbench", type=Path, metavar="TESTBENCH", help="a Verilog file or a folder, such as one from `testbench`")
    add("--golden", type=Path, required=True, metavar="FILE", help="the right design: a file or a folder")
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
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for one simulation (default: 60)")
    add("--report", type=Path, metavar="FILE", help="also write a report: .html, .md, or .xml for JUnit")
    add("--proof-time", type=float, default=10, metavar="SECONDS", help="for all proofs together (default: 10)")


def grade(arguments: Namespace) -> Exit:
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
            seconds=arguments.timeout,
            proof_seconds=arguments.proof_time,
        )
    if arguments.report:
        from ..api.reports import write_report

        write_report(found, out=arguments.report)
    show(arguments, found, found.feedback)
    if found.passes:
        return Exit.SUCCESS
    return Exit.UNDECIDED if found.undecided else Exit.FELL_SHORT
