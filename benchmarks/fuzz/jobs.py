"""One trial of an `.sby` job: random properties of a state machine that is small enough to search state by state.

Icarus gives the machine's whole transition table. Each verdict and depth must be what a search of it finds.
"""

import tempfile
from collections import namedtuple
from pathlib import Path

import gatewright
from gatewright.hdl import Design
from gatewright.sim import Simulator, Waves, replay

from .trial import Trial

_STATE_BITS, _INPUT_BITS, _GOALS, _SECONDS = 6, 3, 3, 20
_Row = namedtuple("_Row", "following goals")
_OPERATORS = ("+", "-", "*", "&", "|", "^", "~^", "<<", ">>", ">>>", "<", "<=", "==", "!=", "&&")
_STORAGE = {
    "initialised": "reg [5:0] s = {start}; always @(posedge clk) s <= n;",
    "assumed": "reg [5:0] s; initial assume (s == {start}); always @(posedge clk) s <= n;",
    "free": "reg [5:0] s; always @(posedge clk) s <= n;",
    "memory": (
        "(* anyconst *) reg [{address}:0] at; reg [31:0] m [0:{last}]; wire [5:0] s = m[at];\n"
        "initial assume (s == {start}); always @(posedge clk) m[at] <= n;"
    ),
}


def _expression(draw, depth):
    if not depth:
        return draw.choice(["s", "s[2:0]", "s[5:3]", "i", "i[0]", "s[5]", f"3'd{draw.randrange(8)}", "$signed(i)"])
    a, b, c = (_expression(draw, draw.randrange(depth)) for _ in range(3))
    binary = f"({a} {draw.choice(_OPERATORS)} {b})"
    signed = f"($signed({a}) {draw.choice(['<', '>>>', '*'])} $signed({b}))"
    others = [f"({a} ? {b} : {c})", f"{{{a}, {b}}}", f"(~{a})", f"(^{a})", f"({a} {draw.choice('/%')} ({b} | 1'b1))"]
    return draw.choice([binary, binary, binary, signed, *others])


def _machine(draw):
    goals = ", ".join(
        f"s == {draw.randrange(64)} || s[2:0] == {draw.randrange(16)} && {_expression(draw, 2)}" for _ in range(_GOALS)
    )
    rule = draw.choice(["1", f"i != {draw.randrange(8)}", f"s[0] || {_expression(draw, 2)}"])
    return (
        "module step(input [5:0] s, input [2:0] i, output [5:0] n, output [2:0] goals, output lawful);\n"
        f"assign n[2:0] = {_expression(draw, 2)} ? s[2:0] + 1 : {_expression(draw, 1)};\n"
        f"assign n[5:3] = &s[2:0] ? {_expression(draw, 3)} : s[5:3];\n"
        f"assign goals = {{{goals}}}, lawful = {rule};\nendmodule\n"
    )


def _table(machine):
    """For each state, a row for each input that the assumption allows."""
    points = [(state, given) for state in range(1 << _STATE_BITS) for given in range(1 << _INPUT_BITS)]
    inputs = {"s": [f"{state:06b}" for state, _ in points], "i": [f"{given:03b}" for _, given in points]}
    seen = replay(Design.of(machine, "step"), Waves(inputs), Simulator.ICARUS).outputs
    table = {state: [] for state, _ in points}
    for (state, _), following, goals, lawful in zip(points, seen["n"], seen["goals"], seen["lawful"], strict=True):
        table[state] += [_Row(int(following, 2), int(goals, 2))] if lawful == "1" else []
    return table


def _frames(table, states):
    """The rows that each step can take, for long enough to see every reachable state after any `skip`."""
    frames = []
    for _ in range(len(table) + 8):
        frames.append({row for state in states for row in table[state]})
        states = {row.following for row in frames[-1]}
    return frames


def _can_avoid(table, states, goal):
    """Whether a run from one of these states can keep the goal clear for ever."""
    for _ in table:
        states = {row.following for state in states for row in table[state] if not row.goals >> goal & 1}
    return bool(states)


def _wanted(table, starts, mode, depth, skip, goal):
    """The verdicts that are true of one property, and the length of its shortest witness if that must be found."""
    frames = _frames(table, starts)
    if mode == "live":
        reachable = starts | {row.following for frame in frames for row in frame}
        return {"refuted" if _can_avoid(table, reachable, goal) else "proved"}, None
    steps = (step + 1 for step, rows in enumerate(frames) if step >= skip and any(r.goals >> goal & 1 for r in rows))
    first = next(steps, None)
    if first and first <= depth:
        return {"covered" if mode == "cover" else "refuted"}, first
    if mode == "prove":
        return {"refuted" if first else "proved"}, None
    return {"unreached"} if mode == "cover" else {"bounded"} if first else {"bounded", "proved"}, None


def trial(draw, _verilator):
    mode, storage = draw.choice(["bmc", "prove", "prove", "cover", "live"]), draw.choice(list(_STORAGE))
    depth, start, machine = draw.randint(1, 12), draw.randrange(64), _machine(draw)
    skip = draw.choice([0, 0, draw.randrange(min(depth, 6))]) if mode in ("bmc", "cover") else 0
    address = 2 if mode == "live" else draw.choice([2, 8, 10])  # as gates, as words with PDR on gates, and as words
    claim = {"cover": "cover (goals[{0}])", "live": "assert property (s_eventually goals[{0}])"}
    statements = "".join(
        f"g{goal}: {claim.get(mode, 'assert (!goals[{0}])').format(goal)};\n" for goal in range(_GOALS)
    )
    files = {
        "top.sv": f"{machine}module top(input clk, input [2:0] i); wire [5:0] n; wire [2:0] goals; wire lawful;\n"
        + _STORAGE[storage].format(start=start, address=address - 1, last=(1 << address) - 1)
        + f"\nstep machine(s, i, n, goals, lawful);\nalways @* begin assume (lawful);\n{statements}end\nendmodule\n",
        "job.sby": f"[options]\nmode {mode}\ndepth {depth}\nskip {skip}\n[engines]\nsmtbmc\n"
        "[script]\nread -formal top.sv\nprep -top top\n[files]\ntop.sv\n",
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        (task,) = gatewright.prove(Path(folder, "job.sby"), seconds=_SECONDS, out=Path(folder, "out")).tasks
    table = _table(machine)
    starts = set(table) if storage == "free" else {start}
    faults = []
    is_contradictory = mode in ("bmc", "prove") and not _frames(table, starts)[depth - 1]
    if task.verdict == "error" and not (is_contradictory and "unsatisfiable" in task.feedback):
        faults.append(task.feedback)
    if task.verdict == "pass" and (is_contradictory or len(task.properties) != _GOALS):
        faults.append("It passes, with assumptions that no run keeps or without one of its properties")
    for own in (own for own in task.properties if own.verdict != "unknown"):
        verdicts, steps = _wanted(table, starts, mode, depth, skip, int(own.name[1:]))
        if own.verdict not in verdicts or steps not in (None, own.depth):
            faults.append(f"{own.name}: {own.verdict} at depth {own.depth}, but the table says {verdicts} at {steps}")
    steps = 1 << _STATE_BITS + _INPUT_BITS
    return Trial(f"{mode}, {task.verdict}", "; ".join(faults), files, steps, files["top.sv"].count("\n"))
