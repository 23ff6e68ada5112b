"""Instrumenting a testbench to print what its log would not show: verdicts sent to files, and unfinished waits."""

import functools
import re
from collections import Counter
from collections.abc import Iterator

from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .parsing import Node, contains, nodes, parse
from .rewriter import Rewriter
from .sealing import RESERVED
from .testbench_analysis import CLOCK_OR_RESET, PROCESSES, expanded_if_needed, reports_failure, token_text

_WORDS = re.compile(r'"[^"]*(?<![%\\\w])[^\W\d]{2}[^"]*"')
_MARK = re.compile(rf"(?m){RESERVED}(waits|goes) (.*)$")
_CHECK = re.compile(r"\b(if|assert)\b|(^|; |begin )(?!(wait|repeat|while|end)\b)\w+ [(;]")
"""A condition, or the call of a task."""
_BLOCKS = (Kind.SequentialBlockStatement, Kind.TaskDeclaration)


@functools.lru_cache(maxsize=32)
def with_verdicts_echoed(bench: Design) -> Design:
    """The testbench, changed to also print the messages that it writes to a log file or to standard error."""
    if not any(re.search(rb"\$f(display|write)", data) for data in bench.files.values()) or parse(bench).errors:
        return bench
    rewriter, is_changed = Rewriter(expanded_if_needed(bench)), False
    for statement in nodes(rewriter.parsed.root, Kind.ExpressionStatement):
        call = statement.expr
        if call.getFirstToken().rawText in ("$fdisplay", "$fwrite") and _WORDS.search(token_text(call)):
            rest = ", ".join(map(rewriter.text, list(call.arguments.parameters)[2::2]))
            rewriter.surround(statement, "begin ", f" $display({rest}); end")
            is_changed = True
    return rewriter.applied() if is_changed else bench


def with_wait_markers(bench: Design) -> Design | None:
    """The testbench, changed to print a marker before and after each wait for a signal. None if it has no such wait."""
    rewriter = Rewriter(expanded_if_needed(bench))
    waits = list(_waits(rewriter.parsed.root))
    for wait in waits:
        name = _place_of(rewriter, wait)
        begins, ends = (f'$display("{RESERVED}{word} {name}");' for word in ("waits", "goes"))
        rewriter.surround(wait, f"begin {begins} ", f" {ends} end")
    return rewriter.applied() if waits else None


def with_waits_logged_to(path: str, bench: Design) -> dict[str, bytes]:
    """The files that change if those markers are added to a file. Macros stay, since a flow may set its own."""
    rewriter = Rewriter(bench)
    for number, wait in enumerate(filter(rewriter.can_edit, _waits(rewriter.parsed.root))):
        name, file = _place_of(rewriter, wait), f"{RESERVED}file"
        begins, ends = (
            f'begin : {RESERVED}{word}{number} integer {file}; {file} = $fopen("{path}", "a"); '
            f'$fdisplay({file}, "{RESERVED}{word} {name}"); $fclose({file}); end'
            for word in ("waits", "goes")
        )
        rewriter.surround(wait, f"begin {begins} ", f" {ends} end")
    before = bench.files
    return {name: data for name, data in rewriter.applied().files.items() if data != before[name]}


def _place_of(rewriter: Rewriter, wait: Node) -> str:
    return re.sub(r'[\\"%]', "_", rewriter.parsed.where(wait.sourceRange.start))


def unfinished_wait(printed: str) -> str:
    """Where a testbench with such markers was waiting when the simulation ended."""
    marks = Counter(_MARK.findall(printed))
    return next((place for (_, place) in marks if marks["waits", place] > marks["goes", place]), "")


def _waits(root: Node) -> Iterator[Node]:
    """The waits that a test must get past: not those of monitors, failure handlers or the losing branch of a fork."""
    exempt = nodes(root, *PROCESSES[1:], Kind.ForeverStatement)
    loops = [loop for loop in nodes(root, Kind.LoopStatement) if loop.repeatOrWhile.rawText == "while"]
    loops += nodes(root, Kind.DoWhileStatement)
    exempt += [loop for loop in loops if not nodes(loop.expr, TokenKind.Identifier)]
    for fork in nodes(root, Kind.ParallelBlockStatement):
        exempt += [
            branch for branch in fork.items if fork.end.rawText != "join" and not _CHECK.search(token_text(branch))
        ]
    tasks = {task.prototype.name.getLastToken().valueText: task for task in nodes(root, Kind.TaskDeclaration)}
    for region in exempt:  # the list grows
        exempt += [
            tasks.pop(token.valueText) for token in nodes(region, TokenKind.Identifier) if token.valueText in tasks
        ]
    following = {
        statement.sourceRange.start: after
        for block in nodes(root, *_BLOCKS)
        for statement, after in zip(block.items, list(block.items)[1:], strict=False)
    }
    timed = nodes(root, Kind.TimingControlStatement)
    events = (statement for statement in timed if token_text(statement.timingControl).startswith("@"))
    found = [event for event in events if not CLOCK_OR_RESET.search(token_text(event.timingControl))] + nodes(
        root, Kind.WaitStatement
    )
    found += [
        loop for loop in loops if nodes(loop, Kind.TimingControlStatement) or tasks.keys() & token_text(loop).split()
    ]
    for wait in found:
        then = following.get(wait.sourceRange.start) if wait.statement.kind == Kind.EmptyStatement else wait.statement
        is_exempt = any(contains(region, wait.sourceRange.start) for region in exempt)
        if not is_exempt and not (then and reports_failure(then)):
            yield wait
