"""The `why` command."""

from argparse import ArgumentParser, Namespace

from ..api import inspection
from ..gate.inspection import LINKS
from .designs import clocking_options
from .harnesses import harness_arguments
from .output import Exit, progress, show


def why_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("signal", metavar="SIGNAL", help="a path below the top module, such as fifo.count or mem[2]")
    parser.add_argument("cycle", type=int, metavar="CYCLE", help="as a failing check numbers it")
    harness_arguments(parser)
    parser.add_argument("--links", type=int, default=LINKS, metavar="N", help=f"values to follow (default: {LINKS})")


def why(arguments: Namespace) -> Exit:
    with progress("Simulating"):
        found = inspection.why(
            arguments.signal, arguments.cycle, arguments.harness, links=arguments.links, **clocking_options(arguments)
        )
    show(arguments, found, f"Under {found.check}:\n{found}")
    return Exit.SUCCESS
