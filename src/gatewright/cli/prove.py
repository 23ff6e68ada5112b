"""The `prove` command, which runs a SymbiYosys job or decides the assertions of a design."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..api import proving as api
from ..formal.sby.results import Status
from .designs import design_arguments, design_options, pairs, repeated
from .output import Exit, progress, show

_EXITS = {Status.PASS: Exit.SUCCESS, Status.FAIL: Exit.FELL_SHORT, Status.ERROR: Exit.BAD_INPUT}


def prove_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="an .sby job, or Verilog with assertions")
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="default: the job's default tasks")
    parser.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="for each task; default: its own or 600, and 60 for Verilog"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="where to save waveforms; default: .gatewright/prove")
    parser.add_argument("--top", default="", metavar="MODULE", help="the top module, where it is not the one root")
    design_arguments(parser)
    repeated(parser, "--parameter", "NAME=VALUE", "a parameter of the top module")
    repeated(parser, "--assume", "EXPRESSION", "what always holds of the inputs")


def prove(arguments: Namespace) -> Exit:
    with progress("Proving"):
        found = api.prove(
            arguments.file,
            arguments.tasks,
            top=arguments.top,
            **design_options(arguments),
            parameters=pairs(arguments.parameter),
            assume=arguments.assume or (),
            seconds=arguments.timeout,
            out=arguments.out or api.DEFAULT_OUT,
        )
    show(arguments, found, found.feedback)
    return _EXITS.get(found.verdict, Exit.UNDECIDED)
