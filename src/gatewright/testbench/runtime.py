"""The checker of a hybrid testbench. `python checker.py` reads TBout.txt and prints the scenarios that failed.

Gatewright also runs this file in the sandbox, with a job as its argument, to play model-written stimulus and to work
out expected values. So it uses nothing but the standard library.
"""

import copy
import json
import random
import re
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

WORLDS = 12
"""How many power-up states are tried. An output bit that is not the same in all of them is not checked."""
MARK = "# ---- The reference model ----\n"


class Fault(Exception):
    """The model's code does not keep to its contract."""


class World:
    """One choice of all that is unknown: 0s in the first world, 1s in the second, and random in the others."""

    def __init__(self) -> None:
        self.enter(0)

    def enter(self, number: int) -> None:
        self.number, self.asked, self._random = number, False, random.Random(number)

    def unknown(self, width: int = 1) -> int:
        self.asked = True
        return (0, (1 << width) - 1)[self.number] if self.number < 2 else self._random.getrandbits(width)


def load(code: str, name: str, **given: object) -> dict[str, Any]:
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(given)
    exec(compile(code, f"{name}.py", "exec"), vars(module))
    return vars(module)


def bits(value: object, width: int, port: str) -> str:
    if value is None:
        return "x" * width
    if isinstance(value, int):
        return format(value & ((1 << width) - 1), f"0{width}b")
    if isinstance(value, str) and re.fullmatch(f"[01xz]{{{width}}}|[xz]", value.lower()):
        return value.lower() * (width // len(value))
    raise Fault(f"`{port}` is {value!r:.80}, and must be an int, None, or a string of {width} of the digits 01xz.")


def stimulus(job: dict[str, Any]) -> dict[str, list[dict[str, str]]]:
    """The rows of each scenario that the code defines."""
    scope, found = load(job["code"], "stimulus", random=random), {}
    for name in (scenario for scenario in job["scenarios"] if callable(scope.get(scenario))):
        random.seed(f"{job['seed']} {name}")
        rows = found[name] = list[dict[str, str]]()
        for row in scope[name]() or ():
            if not isinstance(row, dict):
                raise Fault(f"`{name}` yields {row!r:.80}, and must yield dictionaries of inputs.")
            if strange := row.keys() - job["inputs"].keys():
                raise Fault(f"`{name}` sets {strange.pop()!r}. The inputs are: {', '.join(job['inputs'])}.")
            rows.append({port: bits(value, job["inputs"][port], port) for port, value in row.items()})
            if len(rows) == job["most"]:
                break
    return found


def steps(model: Any, job: dict[str, Any]) -> Iterator[dict[str, str]]:
    """In each step the clocks move first, so an edge sees the inputs of the step before."""
    columns, settle, held = job["inputs"], getattr(model, "settle", lambda _: None), None
    for step in range(job["steps"]):
        now = {
            name: column[step] if column[step].strip("01") else int(column[step], 2) for name, column in columns.items()
        }
        if held is not None:
            moved = [name for name in job["clocks"] if held[name] != now[name]]
            seen = types.SimpleNamespace(**held | {name: now[name] for name in moved})
            edges = [f"{'posedge' if now[name] else 'negedge'}_{name}" for name in moved]
            clock(model, [edge for edge in edges if hasattr(model, edge)], seen)
            if moved:
                settle(seen)
        held = now
        settle(types.SimpleNamespace(**now))
        values = model.outputs(types.SimpleNamespace(**now))
        if not isinstance(values, dict) or values.keys() != job["outputs"].keys():
            raise Fault(f"`outputs` gave {values!r:.200}, and must give a dictionary of: {', '.join(job['outputs'])}.")
        yield {name: bits(values[name], width, name) for name, width in job["outputs"].items()}


def clock(model: Any, edges: list[str], inputs: object) -> None:
    """Edges at the same moment all see the state from before it."""
    if len(edges) == 1:
        getattr(model, edges[0])(inputs)
        return
    changes: dict[str, object] = {}
    for edge in edges:
        twin = copy.deepcopy(model)
        getattr(twin, edge)(inputs)
        changes |= {name: value for name, value in vars(twin).items() if value != getattr(model, name, None)}
    vars(model).update(changes)


def expect(job: dict[str, Any]) -> dict[str, list[str]]:
    world = World()
    kind = load(job["code"], "checker", unknown=world.unknown).get("Model")
    if kind is None:
        raise Fault("There is no class `Model`.")
    edges = {f"{edge}_{name}" for name in job["clocks"] for edge in ("posedge", "negedge")}
    if strange := [name for name in dir(kind) if name.startswith(("posedge", "negedge")) and name not in edges]:
        raise Fault(f"`{strange[0]}` would never be called. The edges are: {', '.join(sorted(edges)) or 'none'}.")
    model, rows, states, last_asked = kind(), [], [], -1
    for step, row in enumerate(steps(model, job)):
        rows.append(row)
        last_asked, world.asked = step if world.asked else last_asked, False
        states.append(hash(repr(vars(model))) if last_asked >= 0 else 0)
    for number in range(1, WORLDS if last_asked >= 0 else 0):
        world.enter(number)
        model = kind()
        for step, row in enumerate(steps(model, job)):
            for name in (name for name, value in row.items() if value != rows[step][name]):
                rows[step][name] = "".join(
                    a if a == b else "x" for a, b in zip(row[name], rows[step][name], strict=True)
                )
            if step >= last_asked and hash(repr(vars(model))) == states[step]:
                break  # from here on it is the first world
    return {name: [row[name] for row in rows] for name in job["outputs"]}


def work(job: dict[str, Any]) -> dict[str, object]:
    try:
        return {"value": {"stimulus": stimulus, "checker": expect}[job["name"]](job)}
    except Fault as fault:
        return {"fault": str(fault)}
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == f"{job['name']}.py"]
        numbers = [error.lineno] if isinstance(error, SyntaxError) else [frame.lineno for frame in frames[-3:]]
        lines = dict(enumerate(job["code"].split("\n"), 1))
        places = [f"line {number}: {lines.get(number or 0, '').strip()}" for number in numbers]
        return {"fault": "\n".join([*places, f"{type(error).__name__}: {error}"])}


def check(job: dict[str, Any]) -> list[int]:
    """The scenarios in which the dump is not as expected. One that is missing, or cut short, has failed."""
    dump = Path("TBout.txt")
    lines = dump.read_text().splitlines() if dump.exists() else []
    rows = [dict(re.findall(r"(?:^|, )(\S+) = ([01xz]+)", line)) for line in lines[: job["steps"]]]
    whole = [row.keys() == {*job["ports"], *job["outputs"]} for row in rows]
    rows = rows[: [*whole, False].index(False)]
    expected = expect(
        job | {"steps": len(rows), "inputs": {name: [row[name] for row in rows] for name in job["ports"]}}
    )
    wrong = set(range(len(rows), job["steps"]))
    for name, column in expected.items():
        for first, count, mask in job["unchecked"][name]:
            for step in range(first, min(first + count, len(rows))):
                column[step] = "".join(a if b == "-" else "x" for a, b in zip(column[step], mask, strict=True))
        for step, (want, row) in enumerate(zip(column, rows, strict=True)):
            if any(a not in ("x", b) for a, b in zip(want, row[name], strict=True)):
                wrong.add(step)
    return sorted({sum(start <= step for start in job["starts"]) for step in wrong})


if __name__ == "__main__":
    if sys.argv[1:]:
        Path("result.json").write_text(json.dumps(work(json.loads(Path(sys.argv[1]).read_text()))))
        sys.exit(0)
    reference, _, settings = Path(__file__).read_text().partition(f"\n{MARK}")[2].rstrip().rpartition("\n# ")
    failed = check(json.loads(settings) | {"code": reference})
    sys.stdout.write(f"{failed}\n")
    sys.exit(bool(failed))
