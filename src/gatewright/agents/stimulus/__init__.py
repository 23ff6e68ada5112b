"""Coverage closure with no model: random stimulus, then model checking to reach each branch that is left."""

from msgspec import structs

from ... import hdl
from ...gate import Evidence, Verdict
from ...hdl import Design, Interface
from ...hdl.modelling.constructs import UnmodelledError
from ...netlist import random_stimulus
from ...pack import Pack, bench_of, design_of
from ...sim import Waves, replay
from ..base import Agent, AgentOptions, Proposal, Turn
from .coverage_points import goals
from .coverage_search import CoverageSearch
from .testbench_text import ADDED, testbenches

# For each turn: random steps, and the seconds in which to seek branches and then toggles.
_EFFORTS = ((400, 10, 0), (4000, 40, 20))


def create(options: AgentOptions) -> Agent:
    return _Stimulus()


class _Stimulus:
    name = "stimulus"

    def propose(self, turn: Turn) -> Proposal | None:
        pack, design = turn.pack, design_of(turn.pack, turn.worktree.candidate)
        sealed = hdl.seal(design, trusted=frozenset(design.files))
        tried = sum(attempt.agent == self.name for attempt in turn.history)
        if tried >= len(_EFFORTS) or isinstance(sealed, hdl.Refusal) or not (target := _target(pack, sealed)):
            return None
        interface = hdl.interface(sealed)
        if interface is None or not interface.inputs or not all(port.width for port in interface.ports):
            return None
        waves = _search(sealed, interface, *_EFFORTS[tried], turn.allowance.seconds)
        if isinstance(seen := replay(sealed, waves), Waves):
            waves = structs.replace(waves, expected=seen.outputs)
        (path, start), chosen = target, b""
        for text in testbenches(interface, waves, pack.evaluator.parameters, start, path):
            evidence = turn.gate.evaluate({**turn.worktree.candidate, path: text})
            chosen = text if _ran(evidence) or not chosen else chosen
            if _ran(evidence) or any(check.timed_out for check in evidence.checks):
                break
        turn.worktree.write(path, chosen)
        notes = ["The searched stimulus expects what this design does now, so it finds only regressions."]
        if pack.files.get(path, b"").strip() and ADDED.encode() not in chosen:
            notes.append(f"It replaces what {path} held, since the two did not run together.")
        return Proposal(f"Add {len(waves)} steps of searched stimulus", notes=tuple(notes))


def _ran(evidence: Evidence) -> bool:
    """Whether the testbench passed, or at least ran to its end under every check."""
    ran = (
        check.skipped or check.verdict == Verdict.PASS or (check.metrics and "mismatches" not in check.metrics)
        for check in evidence.checks
    )
    return evidence.verdict == Verdict.PASS or (all(ran) and not evidence.unbuilt)


def _target(pack: Pack, design: Design) -> tuple[str, Design] | None:
    """The file to write, and the testbench that it starts in, whose `top` is set if it already drives the design.

    None if the agent's part is a checker or the like, beside a testbench of the user's.
    """
    for check in pack.evaluator.checks:
        own = [path for path in check.files if pack.is_testbench(path) and hdl.is_verilog(path)]
        given = [path for path in check.files if path not in own]
        if not own or not all(path in pack.files for path in given):
            continue
        if design.top in hdl.names(bench_of(pack, given, {})).instantiated:
            continue
        start = bench_of(pack, check.files, pack.start, getattr(check, "top", ""))
        driving = iter(hdl.driving_roots(start, design))
        path = next((path for path in own if design.top.encode() in pack.files.get(path, b"")), own[0])
        return path, structs.replace(start, top=start.top or next(driving, ""))
    return None


def _search(
    design: Design, interface: Interface, steps: int, branches: float, toggles: float, left: float | None
) -> Waves:
    share = 1 if left is None else min(1, left / 2 / (branches + toggles))
    try:
        wanted = goals(design, interface, 60)
    except UnmodelledError:
        lanes = random_stimulus(interface, steps, 8)
        parts = [lanes.waves(lane).inputs for lane in range(lanes.lanes)]
        inputs = {name: [value for part in parts for value in part[name]] for name in parts[0]}
        return Waves(inputs, tuple(lanes.clocks))
    search = CoverageSearch(wanted.system, [*wanted.branches, *(wanted.toggles if toggles else ())])
    search.apply_random(steps)
    search.reach(wanted.branches, branches * share)
    search.reach(wanted.toggles, toggles * share)
    return search.waves
