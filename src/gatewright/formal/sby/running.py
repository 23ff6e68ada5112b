"""Runs one task of a job to its verdict."""

import contextlib
import posixpath
import re
from collections.abc import Mapping, Sequence

from msgspec import structs

from ...sim import Waves
from ...tools import Files, OutOfTimeError, ToolError, time_limit, with_overrun
from .btor import MARK, Model, Property
from .deciding import ContradictionError, Decision, decide
from .elaboration import ScriptError, elaborate
from .jobs import Mode, Task
from .results import Outcome, PropertyVerdict, Status, TaskVerdict, status_of, tally

_MOST_SHOWN = 6
_VERIFIC = re.compile(r"(?m)(^|;)\s*(verific\s|read\s+-verific\b)")
_BIND = re.compile(rb"bind\s")


def run_task(task: Task, files: Files, seconds: float, paths: Mapping[str, str]) -> TaskVerdict:
    """`files` are by the names that the script uses, and `paths` has what to call them in the verdict."""
    files = task.written | dict(files)
    timed_out = _without_properties(task, Status.UNKNOWN, f"Nothing was decided in {seconds:g} s.")
    with contextlib.suppress(OutOfTimeError), time_limit(with_overrun(seconds) + 1):
        try:
            return _run(task, files, seconds, paths)
        except ToolError as error:
            return _without_properties(task, Status.ERROR, str(error))
    return timed_out


def _run(task: Task, files: Files, seconds: float, paths: Mapping[str, str]) -> TaskVerdict:
    if task.smtc:
        return _without_properties(task, Status.UNKNOWN, "The `smtc` option is not supported.")
    if needs_verific(task, files):
        return _through_sva(task, files, seconds, paths, "")
    decided = None
    try:
        with time_limit(seconds):
            model = elaborate(task, files)
            decided = decide(task, model)
    except OutOfTimeError:
        if decided is None:
            raise
    except ContradictionError as error:
        said = f"The assumptions are unsatisfiable: no run keeps them for {error.args[0]} steps."
        return _without_properties(task, Status.ERROR, said, counts=True)
    except ScriptError as error:
        said = re.sub(r"(?m)^[^\s:]+(?=:\d)", lambda name: paths.get(name[0], name[0]), str(error))
        if error.is_unsupported:
            return _without_properties(task, Status.UNKNOWN, said)
        if "syntax error" in said and "error" not in task.expect:
            return _through_sva(task, files, seconds, paths, said)
        return _without_properties(task, Status.ERROR, said, counts=True)
    verdict = verdict_of(task, [_described(model, own, decision, paths) for own, decision in decided.items()])
    return structs.replace(verdict, elaborated=tuple(sorted(set(map(posixpath.normpath, model.files)))))


def needs_verific(task: Task, files: Files) -> bool:
    """Whether it asks for Verific, or has a `bind`, which Yosys's own front end drops with all its properties."""
    script = "\n".join(line for line in task.script if not line.lstrip().startswith("#"))
    if _VERIFIC.search(script):
        return True
    if "read_slang" in script or not any(_BIND.search(data) for data in files.values()):
        return False
    from .verific import has_bind

    return has_bind(task, files)


def _through_sva(task: Task, files: Files, seconds: float, paths: Mapping[str, str], yosys_said: str) -> TaskVerdict:
    from .verific import UnreadError, decide_with_sva, design_of

    try:
        verdict = verdict_of(task, decide_with_sva(task, files, seconds, paths))
    except UnreadError as error:
        if yosys_said:
            return _without_properties(task, Status.ERROR, f"{yosys_said}\nNor can Gatewright read it: {error}")
        return _without_properties(task, Status.UNKNOWN, f"It needs SVA that Yosys does not read. {error}")
    feedback = f"{verdict.feedback} Read by Gatewright's own SVA compiler."
    return structs.replace(
        verdict, feedback=feedback, elaborated=tuple(name for name in design_of(task, files).files if name in files)
    )


def _without_properties(task: Task, status: Status, feedback: str, counts: bool = False) -> TaskVerdict:
    """Only a verdict that SymbiYosys would give too `counts` as what the job expects."""
    as_expected = counts and status in task.expect
    return TaskVerdict(name=task.name, mode=task.mode, verdict=status, as_expected=as_expected, feedback=feedback)


def verdict_of(task: Task, properties: Sequence[PropertyVerdict]) -> TaskVerdict:
    status, outcomes = status_of(properties), {own.verdict for own in properties}
    bounded = bool(outcomes & {Outcome.BOUNDED, Outcome.UNREACHED}) and Outcome.REFUTED not in outcomes
    said = f"{tally(properties)}." if properties else f"It has no property that mode {task.mode} checks."
    if bounded:
        said += f" This is about the first {task.depth} steps only, and is no proof."
    if task.skip and task.mode is not Mode.LIVE:
        said += f" The first {task.skip} steps are skipped."
    # A job that expects its own engines to give up is not wrong where a proof is found.
    is_undecided = not {"unknown", "timeout"}.isdisjoint(task.expect)
    return TaskVerdict(
        name=task.name,
        mode=task.mode,
        verdict=status,
        as_expected=status in task.expect or (is_undecided and status is not Status.FAIL),
        bounded=bounded,
        depth=task.depth if bounded else 0,
        feedback=said,
        properties=tuple(properties),
    )


def _described(model: Model, own: Property, decision: Decision, paths: Mapping[str, str]) -> PropertyVerdict:
    places = [place for place in re.findall(r"([^|]+):(\d+)\.\d+-(\d+)", own.source) if MARK not in place[0]]
    # Yosys starts a statement's range where the one before it ends, so only its last line is surely its own.
    place = next((f"{paths.get(name, name)}:{last}" for name, _, last in places), own.source)
    verdict = PropertyVerdict(own.name, place, decision.outcome, decision.depth)
    if not decision.steps:
        return structs.replace(verdict, reason="The time ran out." if decision.outcome is Outcome.UNKNOWN else "")
    names = {node: name for name, node in sorted((model.wires | model.outputs | model.inputs).items(), key=_deepest)}
    read, is_clocked = _read_by(model, [own.node, *filter(None, [own.met])], names)
    signals = model.outputs | (model.wires if decision.outcome is Outcome.REFUTED else {})
    signals = {names[node]: node for node in read} | signals
    return structs.replace(
        verdict,
        waves=_waves(model, decision, signals),
        shown=tuple(names[node] for node in read if names[node] not in model.inputs)[:_MOST_SHOWN],
        cycle=max(0, decision.depth - 1 - (is_clocked and decision.loop is None)),
        loop=decision.loop,
    )


def _deepest(signal: tuple[str, int]) -> int:
    return -signal[0].count(".")


def _read_by(model: Model, roots: Sequence[int], names: Mapping[int, str]) -> tuple[list[int], bool]:
    """The nearest named signals, and whether all are read a step earlier, as a clocked assertion does."""
    found, seen, pending, is_clocked = [], set(), [(root, False) for root in roots], True
    for number, is_earlier in pending:
        node = model.nodes[number]
        if number in seen or node.operator == "const":
            continue
        seen.add(number)
        if number in names and not names[number].endswith(("_EN", "_CHECK")):
            found.append(number)
            is_clocked = is_clocked and is_earlier
        elif number in model.following and not node.address:
            pending.append((model.following[number], True))
        else:
            pending += [(operand, is_earlier) for operand in node.operands]
    return found, is_clocked and bool(found)


def _waves(model: Model, decision: Decision, signals: Mapping[str, int]) -> Waves:
    """Each step of the model is a clock cycle, which is two steps of the waves."""

    def column(node: int) -> list[str]:
        if node in model.clocks:
            active, idle = "10" if model.clocks[node] else "01"
            return [idle, idle, *[active, idle] * (len(decision.steps) - 1)]
        texts = (f"{values[node]:0{model.nodes[node].width}b}" for values in decision.steps)
        return [text for text in texts for _ in range(2)]

    return Waves(
        {name: column(node) for name, node in model.inputs.items()},
        tuple(name for name, node in model.inputs.items() if node in model.clocks),
        outputs={name: column(node) for name, node in signals.items() if name not in model.inputs},
    )
