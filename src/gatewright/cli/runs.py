"""The commands that drive a run and take its result: `run`, `resume` and `apply`."""

from argparse import ArgumentParser, Namespace

from ..agents import AGENTS
from ..api import runs as api
from ..report import text
from ..trace import Result, Status
from .designs import clocking_options
from .harnesses import harness_arguments
from .model_options import model_arguments
from .output import Exit, progress, show

_EXITS = {Status.ACCEPTED: Exit.SUCCESS, Status.UNCONFIRMED: Exit.UNDECIDED, Status.ERROR: Exit.UNDECIDED}


def agent_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--agent", default="", choices=AGENTS, help="default: repair, and then the model if one is given"
    )
    model_arguments(parser)
    parser.add_argument("--command", default="", help="for --agent command: claude, codex, gemini, or a command line")
    parser.add_argument("--branches", type=int, default=1, metavar="N", help="attempts to make in parallel")


def run_argument(parser: ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN", help="default: the latest run of this repository")


def run_arguments(parser: ArgumentParser) -> None:
    harness_arguments(parser)
    agent_arguments(parser)


def run(arguments: Namespace) -> Exit:
    names = ("agent", "model", "base_url", "effort", "command", "branches")
    options = {name: getattr(arguments, name) for name in names}
    options |= clocking_options(arguments)
    with progress("Working") as say:
        result = api.run(arguments.harness, **options, watch=lambda attempt: say(text.line(attempt)))
    return _finish(arguments, result)


resume_arguments = run_argument


def resume(arguments: Namespace) -> Exit:
    with progress("Working") as say:
        result = api.resume(arguments.run, watch=lambda attempt: say(text.line(attempt)))
    return _finish(arguments, result)


def apply_arguments(parser: ArgumentParser) -> None:
    run_argument(parser)
    parser.add_argument("--attempt", type=int, metavar="N", help="another accepted attempt, or an unconfirmed one")


def apply(arguments: Namespace) -> Exit:
    result = api.apply(arguments.run, attempt=arguments.attempt)
    show(arguments, result, result.notes[-1])
    return Exit.SUCCESS


def _finish(arguments: Namespace, result: Result) -> Exit:
    show(arguments, result, text.result(result))
    return _EXITS.get(result.status, Exit.FELL_SHORT)
