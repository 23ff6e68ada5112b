"""The MCP server, through which an outside agent uses Gatewright. That agent reads the tools' docstrings."""

from collections import defaultdict
from pathlib import Path
from typing import Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError as CallError

from .. import __version__
from ..api import harnesses, runs, steps
from ..gate import Evidence
from .calls import Calls

__all__ = ["serve"]

_Names = list[str] | None


def serve(model: str = "", base_url: str = "", effort: str = "") -> None:
    """Serve on standard input and output until the client leaves. The model bootstraps, reviews and writes tests."""
    instructions = Path(__file__).with_name("instructions.md").read_text().strip()
    server = MCPServer("gatewright", instructions=instructions, version=__version__, log_level="WARNING")
    tools = _Tools({"model": model, "base_url": base_url, "effort": effort})
    calls = Calls()
    for name in (name for name in vars(_Tools) if not name.startswith("_")):
        server.add_tool(calls.served(getattr(tools, name)))
    server.add_tool(calls.wait)
    server.add_tool(calls.cancel)
    try:
        server.run()
    finally:
        calls.cancel_all()


class _Tools:
    def __init__(self, model_options: dict[str, Any]) -> None:
        self._model_options = model_options
        self._folders: dict[str, Path] = defaultdict(Path)

    def start(self, harness: str = "harness.md", clocks: _Names = None, resets: _Names = None) -> object:
        """Start a run from a harness. Gives `run`, and the task in `feedback`. In every tool, `clocks` and `resets`
        (`!name` if active low) replace the inferred ones."""
        step = steps.start(harness, clocks=clocks, resets=resets, **self._model_options)
        self._folders[step.run] = Path(harness).absolute().parent
        return step

    def submit(self, run: str, files: dict[str, str] | None = None, summary: str = "") -> object:
        """Submit an attempt: `files` maps paths from the project's root to whole texts. Without it, the editable files
        are taken from the checkout. Gives `feedback`, or `result` once the run has ended."""
        return steps.submit(run, files, summary, folder=self._folders[run])

    def feedback(self, run: str) -> object:
        """A run's task, files and failures as they stand, or its result."""
        return steps.feedback(run, folder=self._folders[run])

    def finish(self, run: str, conflict: str = "") -> object:
        """End a run with its best attempt. If the checks contradict the specification, say how in `conflict`."""
        return steps.finish(run, conflict, folder=self._folders[run])

    def apply(self, run: str) -> object:
        """Write a run's accepted files into the checkout."""
        return {"notes": runs.apply(run, folder=self._folders[run]).notes}

    def check(self, harness: str = "harness.md", clocks: _Names = None, resets: _Names = None) -> object:
        """Run the visible checks once on the checkout, and record nothing."""
        found = harnesses.check(harness, clocks=clocks, resets=resets)
        return Evidence(found.verdict, found.brief, found.feedback)

    def why(self, signal: str, cycle: int, run: str = "", harness: str = "harness.md") -> object:
        """The assignments and conditions behind a signal's value (`u.x`) in one cycle of the failing check. For the
        attempt that `run` goes on from, or else for the checkout."""
        from ..api.inspection import why

        found = steps.why(run, signal, cycle, folder=self._folders[run]) if run else why(signal, cycle, harness)
        return {"check": found.check, "feedback": str(found)}

    def equiv(
        self,
        reference: str,
        candidate: str,
        top: str = "",
        seconds: float = 60,
        clocks: _Names = None,
        resets: _Names = None,
        compare: Literal["cycles", "transactions"] = "cycles",
        handshakes: _Names = None,
    ) -> object:
        """Prove two Verilog files or folders equivalent, or show how they differ."""
        from ..api.equivalence import equiv

        return equiv(
            reference,
            candidate,
            top=top,
            seconds=seconds,
            clocks=clocks,
            resets=resets,
            compare=compare,
            handshakes=handshakes or (),
        )

    def diff(
        self, revision: str = "HEAD", folder: str = ".", seconds: float = 20, paths: _Names = None, staged: bool = False
    ) -> object:
        """Review the checkout against a git revision, or `A..B`. For each changed module: proved equivalent, or the
        inputs that show each changed output, and what was lost. Also the changed lines that the tests leave open."""
        from ..api.changes import diff
        from ..report.change import diff_text

        found = diff(revision, staged=staged, paths=paths or (), folder=folder, seconds=seconds)
        modules = [
            {"name": module.name, "parameters": module.parameters, "verdict": module.verdict}
            for module in found.modules
        ]
        return {"verdict": found.verdict, "modules": modules, "feedback": diff_text(found)}

    def prove(self, file: str, tasks: _Names = None, seconds: float = 60) -> object:
        """Run a SymbiYosys .sby job (the named `tasks`, or its default ones), or decide the assertions of Verilog."""
        from ..api.proving import DEFAULT_OUT, prove

        return prove(file, tasks or (), seconds=seconds, out=DEFAULT_OUT)

    def grade(
        self,
        testbench: str = "",
        golden: str = "",
        harness: str = "harness.md",
        limit: int = 2000,
        clocks: _Names = None,
        resets: _Names = None,
    ) -> object:
        """Score a harness's own tests by at most `limit` mutants, and say what they miss. Or grade a `testbench`
        against a trusted design, `golden`: whether it passes it, and how many mutants it kills."""
        from ..api.grading import grade
        from ..api.harness_grading import grade_harness

        if not testbench and not golden:
            return grade_harness(harness, limit=limit, clocks=clocks, resets=resets)
        if not testbench or not golden:
            raise CallError("Give both `testbench` and `golden`, or neither to score the harness's tests.")
        return grade(testbench, golden=golden, limit=limit, clocks=clocks, resets=resets)

    def testbench(
        self,
        out: str,
        specification: str | None = None,
        reference: str | None = None,
        drafts: list[str] | None = None,
        top: str = "",
        clocks: _Names = None,
        resets: _Names = None,
        compare: Literal["cycles", "transactions"] = "cycles",
        handshakes: _Names = None,
        language: Literal["systemverilog", "cocotb"] = "systemverilog",
    ) -> object:
        """Write `out`/testbench.sv from a trusted `reference`, from several untrusted `drafts`, or from a
        `specification` if the server has a model. All are paths."""
        from ..api.testbenches import write_testbench

        return write_testbench(
            specification,
            out=out,
            reference=reference,
            drafts=drafts or (),
            top=top,
            clocks=clocks,
            resets=resets,
            compare=compare,
            handshakes=handshakes or (),
            language=language,
            **({} if reference or drafts else self._model_options),
        )
