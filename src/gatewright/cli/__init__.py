"""The command line: it parses arguments, calls `api`, and prints text or JSON.

A command is a function `NAME(arguments) -> Exit` and a function `NAME_arguments(parser)`, in the module that the
table gives. Only the module of the command that is asked for is imported.
"""

import argparse
import gc
import importlib
import os
import signal
import sys
from typing import NoReturn

from .. import __version__

COMMANDS = {
    "init": ("drafting", "Find this repository's tests, and draft a harness."),
    "check": ("harnesses", "Run the visible checks once, on the files as they are."),
    "why": ("why", "Trace a signal's value in one cycle of a failing check back to its causes."),
    "pack": ("harnesses", "Show the pack that a harness compiles to."),
    "run": ("runs", "Evolve the design until the gate passes."),
    "resume": ("runs", "Go on with a run after a stop."),
    "apply": ("runs", "Bring a run's accepted result into the checkout."),
    "equiv": ("equiv", "Prove two designs equivalent, or show how they differ."),
    "diff": ("diff", "Review what a change does to behaviour, module by module."),
    "prove": ("prove", "Run a SymbiYosys job, or decide the assertions of a design."),
    "testbench": ("testbench", "Write a testbench from a specification, a reference or drafts."),
    "grade": ("grade", "Grade a testbench by AutoEval and mutation score."),
    "bench": ("bench", "Run a campaign on a public suite."),
    "log": ("traces", "List a run's attempts."),
    "show": ("traces", "Show a run's result, or one attempt, with its diff."),
    "replay": ("traces", "Evaluate attempts again from git, and compare the evidence."),
    "report": ("traces", "Write an HTML, Markdown or JUnit report."),
    "export": ("traces", "Write a trace as JSON Lines for training."),
    "clean": ("traces", "Remove caches and left-over folders, or a trace."),
    "mcp": ("mcp", "Serve MCP on standard input and output."),
    "tools": ("tools", "Install and list the EDA tools."),
}


def main() -> NoReturn:
    gc.set_threshold(100_000)  # imports and netlists make millions of objects, and almost no garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    argv = sys.argv[1:]
    if argv[:1] == ["diff"] and "--" in argv:  # as in git. To argparse, the paths would be revisions
        argv[argv.index("--") :] = [f"--path={path}" for path in argv[argv.index("--") + 1 :]]
    arguments = parser_for(argv).parse_args(argv)
    from .output import guarded
    from .supervisor import supervise

    if arguments.execute.__name__ not in ("bench", "mcp"):  # these look after processes of their own
        supervise(arguments.json)
    status = guarded(arguments)
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)  # everything is saved, and tearing down slang's trees would only cost time


def parser_for(argv: list[str]) -> argparse.ArgumentParser:
    """A parser that knows the arguments of the one command that `argv` asks for."""
    parser = argparse.ArgumentParser(
        "gatewright", description="From a Markdown harness to verified RTL, with the evidence in git."
    )
    parser.add_argument("--version", action="version", version=f"gatewright {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    asked = next((word for word in argv if not word.startswith("-")), "")
    for name, (home, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == asked:
            module = importlib.import_module(f".{home}", __name__)
            getattr(module, f"{name}_arguments")(command)
            command.add_argument("--json", action="store_true", help="print the result as JSON")
            command.add_argument("-v", "--verbose", action="store_true", help="log each step on standard error")
            command.add_argument(
                "--keep-work", metavar="DIR", help="keep each tool's folder here, with a script that runs it again"
            )
            command.set_defaults(execute=getattr(module, name))
    return parser
