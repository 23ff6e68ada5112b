"""Changes to a testbench that bring to its output what it would keep to itself."""

import functools
import re
from collections import Counter
from collections.abc import Iterator

from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from . import RESERVED, Design, parse
from .parsing import Node, holds, nodes
from .rewriter import Rewriter
from .testbench_analysis import PROCESSES, TICK, expanded, reports_failure, words

_VERDICT = re.compile(r'(?i)"[^"]*(fail|err|mismatch|wrong|incorrect|time ?out|pass)')
_MARK = re.compile(rf"(?m){RESERVED}(waits|goes) (.*)$")
_CHECK = re.compile(r"\b(if|assert)\b|(^|; |begin )(?!(wait|repeat|while|end)\b)\w+ [(;]")
"""A condition, or the call of a task."""
_BLOCKS = (Kind.SequentialBlockStatement, Kind.TaskDeclaration)


@functools.lru_cache(maxsize=32)
def audible(bench: Design) -> Design:
    """It also prints the verdicts that it writes to a log file or to standard error."""
    if not any(re.search(rb"\$f(display|write)", data) for data in bench.files.values()) or parse(bench).errors:
        return bench
    rewriter, is_changed = Rewriter(expanded(bench)), False
    for statement in nodes(rewriter.parsed.root, Kind.ExpressionStatement):
        call = statement.expr
        if call.getFirstToken().rawText in ("$fdisplay", "$fwrite") and _VERDICT.search(words(call)):
            rest = ", ".join(map(rewriter.text, list(call.arguments.parameters)[2::2]))
            rewriter.surround(statement, "begin ", f" $display({rest}); end")
            is_changed = True
    return rewriter.applied() if is_changed else bench


def telling_waits(bench: Design) -> Design | None:
    """It says when its test starts and stops waiting for a signal. None if it never does."""
    rewriter = Rewriter(expanded(bench))
    waits = list(_waits(rewriter.parsed.root))
    for wait in waits:
        name = re.sub(r'[\\"%]', "_", rewriter.parsed.where(wait.sourceRange.start))
        begins, ends = (f'$display("{RESERVED}{word} {name}");' for word in ("waits", "goes"))
        rewriter.surround(wait, f"begin {begins} ", f" {ends} end")
    return rewriter.applied() if waits else None


def still_waiting(printed: str) -> str:
    """Where a testbench from `telling_waits` was waiting when the simulation ended."""
    marks = Counter(_MARK.findall(printed))
    return next((place for (_, place) in marks if marks["waits", place] > marks["goes", place]), "")


def _waits(root: Node) -> Iterator[Node]:
    """Those that a test must get past. Monitors and traps for failures wait for ever, and a mere race may be lost."""
    excused = nodes(root, *PROCESSES[1:], Kind.ForeverStatement)
    loops = [each for each in nodes(root, Kind.LoopStatement) if each.repeatOrWhile.rawText == "while"]
    loops += nodes(root, Kind.DoWhileStatement)
    excused += [each for each in loops if not nodes(each.expr, TokenKind.Identifier)]
    for fork in nodes(root, Kind.ParallelBlockStatement):
        excused += [each for each in fork.items if fork.end.rawText != "join" and not _CHECK.search(words(each))]
    tasks = {each.prototype.name.getLastToken().valueText: each for each in nodes(root, Kind.TaskDeclaration)}
    for region in excused:  # the list grows
        excused += [
            tasks.pop(each.valueText) for each in nodes(region, TokenKind.Identifier) if each.valueText in tasks
        ]
    following = {
        each.sourceRange.start: after
        for block in nodes(root, *_BLOCKS)
        for each, after in zip(block.items, list(block.items)[1:], strict=False)
    }
    events = (each for each in nodes(root, Kind.TimingControlStatement) if words(each.timingControl).startswith("@"))
    found = [each for each in events if not TICK.search(words(each.timingControl))] + nodes(root, Kind.WaitStatement)
    found += [each for each in loops if nodes(each, Kind.TimingControlStatement) or tasks.keys() & words(each).split()]
    for wait in found:
        then = following.get(wait.sourceRange.start) if wait.statement.kind == Kind.EmptyStatement else wait.statement
        is_excused = any(holds(each, wait.sourceRange.start) for each in excused)
        if not is_excused and not (then and reports_failure(then)):
            yield wait
