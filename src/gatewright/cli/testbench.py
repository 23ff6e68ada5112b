"""The `testbench` command, which writes a self-checking testbench."""

import math
import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..api import testbenches as api
from ..mutation.text import summary
from ..testbench import SECONDS
from ..testbench.transactions.plan import Language
from ..tools import with_overrun
from .designs import comparison_arguments, design_arguments, design_options, pairs, repeated
from .model_options import model_arguments
from .output import Exit, progress, show
from .supervisor import killed_after

_MOST_SURVIVORS = 10


def testbench_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("specification", type=Path, nargs="?", metavar="SPEC", help="a description, best with a header")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for testbench.sv")
    parser.add_argument("--reference", type=Path, metavar="FILE", help="a trusted design: a file or a folder")
    parser.add_argument(
        "--drafts",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="untrusted designs that vote",
    )
    model_arguments(parser)
    parser.add_argument("--direct", action="store_true", help="the baseline: ask for a whole testbench in one request")
    parser.add_argument("--top", default="", metavar="MODULE", help="the module to test, where it is not the one root")
    design_arguments(parser)
    repeated(parser, "--parameter", "NAME=VALUE", "a parameter of the top module")
    comparison_arguments(parser)
    parser.add_argument(
        "--language",
        choices=[language.value for language in Language],
        default=Language.SYSTEMVERILOG.value,
        help="with --compare transactions; default: %(default)s",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=SECONDS,
        metavar="SECONDS",
        help="in all, or with a model for strengthening; default: %(default)g",
    )
    parser.add_argument("--tokens", type=int, default=api.TOKENS, metavar="N", help="the budget; default: %(default)d")


def testbench(arguments: Namespace) -> Exit:
    limit = math.inf if arguments.model else with_overrun(arguments.timeout) + 0.7
    with progress("Writing a testbench"), killed_after(limit):
        written = api.write_testbench(
            arguments.specification,
            out=arguments.out,
            reference=arguments.reference,
            drafts=arguments.drafts,
            model=arguments.model,
            base_url=arguments.base_url,
            effort=arguments.effort,
            direct=arguments.direct,
            top=arguments.top,
            **design_options(arguments),
            parameters=pairs(arguments.parameter),
            compare=arguments.compare,
            handshakes=arguments.handshake or (),
            language=arguments.language,
            seconds=arguments.timeout,
            tokens=arguments.tokens,
        )
    show(arguments, written, _text(written))
    return Exit.SUCCESS if written.trusted else Exit.FELL_SHORT


def _text(written: api.Written) -> str:
    size = f": {len(written.scenarios)} scenarios, {written.steps} steps, {written.samples} values checked"
    lines = [f"Wrote {written.files[0]} for `{written.top}`{size if written.scenarios else ''}."]
    lines += [f"{written.votes}."] if written.votes else []
    lines += [summary(written.mutants)] if written.mutants else []
    lines += [f"  {survivor}" for survivor in written.survivors[:_MOST_SURVIVORS]]
    if len(written.survivors) > _MOST_SURVIVORS:
        lines.append(f"  ... and {len(written.survivors) - _MOST_SURVIVORS} more, in report.json.")
    for ambiguity in written.ambiguities:
        lines += [f"Left open: {ambiguity.question}", textwrap.indent(ambiguity.table, "  ")]
    if written.tokens.requests:
        lines.append(f"{written.tokens.total} tokens in {written.tokens.requests} requests.")
    return "\n".join([*lines, *written.notes])
