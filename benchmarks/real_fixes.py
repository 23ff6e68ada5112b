"""The `repair` agent, with no reference, on the bugs that `benchmarks.mining` found. Git has the file's last commits.

Each bug gets a table of the fixed module's outputs under 300 random cycles. If those do not show the bug, the shortest
input that does comes first. If the fix changes nothing at the default parameters, one is moved.
A repair is right if it is proved equivalent to the real fix, at those parameters.
"""

import argparse
import contextlib
import json
import os
import random
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import gatewright
from benchmarks.cpu import cpu_seconds
from benchmarks.mining import code_lines, design_of, hunks
from benchmarks.repair import Limited, only_repair_and_proof, rows
from gatewright import Status
from gatewright.change.branch_values import other_values
from gatewright.formal import Comparison, Equivalence, compare
from gatewright.hdl import Design, interface, parameter_names, seal
from gatewright.hdl.assertions import without_assertions
from gatewright.hdl.parameter_values import is_meant_for
from gatewright.netlist import Circuit, netlist, random_stimulus, simulate
from gatewright.sim import Simulator, Waves, replay
from gatewright.testing.mismatches import cycles
from gatewright.tools import InputError, OutOfTimeError, time_limit
from gatewright.trace import Trace

CYCLES = 300
PROOF_SECONDS, WITNESS_SECONDS = 10, 3
NEARBY_LINES, MOST_MOVED = 30, 2
SIDES = ("before", "after")
NO_EFFECT = "the fix changes no behaviour"


class NoTableError(Exception):
    """Why a bug gets no failing table."""


def outputs_under(waves, designs):
    """In Icarus, or else from the netlists, which spares a build in Verilator."""
    seen = [replay(design, waves, Simulator.ICARUS, 5) for design in designs]
    if not all(isinstance(each, Waves) for each in seen):
        circuits = [netlist(design, waves.clocks, seconds=PROOF_SECONDS) for design in designs]
        if not all(isinstance(each, Circuit) for each in circuits):
            raise NoTableError("it does not run in Icarus, and has no netlist")
        seen = [simulate(circuit, waves) for circuit in circuits]
    return [each.outputs for each in seen]


def table_under(columns, clocks, right, wrong):
    """The fixed design's table for these inputs, a row a cycle, if the bug fails it. Nothing if it passes."""
    count = len(next(iter(columns.values())))
    inputs = {name: [cell for cell in column for _ in "01"] for name, column in columns.items()}
    waves = Waves(inputs | {clock: ["0", "1"] * count for clock in clocks}, clocks)
    good, bad = outputs_under(waves, (right, wrong))
    wanted = {name: ["x" if cell.strip("01") else cell for cell in column[::2]] for name, column in good.items()}
    pairs = (pair for name in wanted for pair in zip(wanted[name], bad.get(name, ())[::2], strict=False))
    if all(want in ("x", got) for want, got in pairs):
        return ""
    cells = [[cell if cell == "x" else str(int(cell, 2)) for cell in column] for column in (columns | wanted).values()]
    return "\n".join(map(",".join, [columns | wanted, *zip(*cells, strict=True)]))


def comparison(right, other, seconds=PROOF_SECONDS):
    with contextlib.suppress(OutOfTimeError), time_limit(2 * seconds):
        return compare(right, other, seconds=seconds)
    return Comparison(Equivalence.UNKNOWN)


def failing_table(fix):
    right, wrong = seal(design_of(fix, "after")), seal(design_of(fix))
    if not isinstance(right, Design) or not isinstance(wrong, Design):
        raise NoTableError("it cannot be sealed")
    ports = interface(right)
    widths = {port.name: port.width for port in interface(wrong).ports}
    if {port.name for port in ports.ports} != widths.keys():
        raise NoTableError("the fix adds or removes a port")
    if any(port.width != widths[port.name] for port in ports.inputs):
        raise NoTableError("the fix changes an input's width")
    clocks = ports.clocking.clock_names
    if not ports.outputs or len(ports.inputs) <= len(clocks) or not all(port.width for port in ports.ports):
        raise NoTableError("it has no inputs, no outputs, or a port that is not made of bits")
    drawn = random_stimulus(ports, 2 * CYCLES).waves().inputs
    columns = {name: list(column[::2]) for name, column in drawn.items() if name not in clocks}
    if table := table_under(columns, clocks, right, wrong):
        return table
    found = comparison(right, wrong, WITNESS_SECONDS)
    if witness := found.counterexample:
        steps = [*cycles(witness, ports), len(witness) - 1]
        columns = {name: [witness.inputs[name][step] for step in steps] + column for name, column in columns.items()}
        if table := table_under(columns, clocks, right, wrong):
            return table
    is_idle = found.verdict == Equivalence.EQUIVALENT
    raise NoTableError(NO_EFFECT if is_idle else f"no table shows it, and the comparison is {found.verdict}")


def with_table(fix):
    """The parameters that show the bug, and its table. After the defaults come those named just above the fix."""
    first, last, *_ = hunks(fix["before"], fix["after"])[0]
    above = " ".join(code_lines(fix["after"])[max(0, first - NEARBY_LINES) : last + 1])
    words = {word: place for place, word in enumerate(re.findall(r"\w+", above))}

    def candidates():
        yield ()
        moved, known = {}, words.keys() & set(parameter_names(design_of(fix)))
        for values in other_values(design_of(fix, "after"), fix["path"]):
            if values[0][0] in known and all(is_meant_for(design_of(fix, side), values) for side in SIDES):
                moved.setdefault(values[0][0], values)
        yield from (moved[name] for name in sorted(moved, key=words.get, reverse=True)[:MOST_MOVED])

    for values in candidates():
        try:
            return {"parameters": values, "table": failing_table(fix | {"parameters": values})}
        except NoTableError as error:
            if not values and str(error) != NO_EFFECT:
                return {"why not": str(error)}
    return {"why not": NO_EFFECT}


def commit_history(folder, fix):
    """The file's versions up to the bug's, the oldest first. Nothing of the fix is among them."""
    git = ["git", "-C", folder, "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run([*git, "init", "-q"], check=True)
    for text in filter(None, [*reversed(fix["history"][1:]), fix["before"]]):
        Path(folder, fix["path"]).write_bytes(text.encode("latin-1"))
        subprocess.run([*git, "add", "-A"], check=True)
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "A version"], check=True)


def unasserted(fix):
    """Random inputs break what a module's assertions assume of its neighbours, so even the real fix would fail them."""
    before, after = (
        {path: data.decode("latin-1") for path, data in without_assertions(design_of(fix, side)).files.items()}
        for side in SIDES
    )
    return fix | {"before": before.pop(fix["path"]), "after": after[fix["path"]], "others": before}


def measure(fix, seconds):
    fix = unasserted(fix)
    right = seal(design_of(fix, "after"))
    harness = {
        "top": fix["top"],
        "sources": [source.path for source in design_of(fix).sources],
        "edit": [fix["path"]],
        "checks": [{"vectors": "table.csv", "outputs": [port.name for port in interface(right).outputs]}],
    }
    harness |= {"parameters": dict(fix["parameters"])} if fix["parameters"] else {}
    files = fix["others"] | {fix["path"]: fix["before"], "table.csv": fix["table"]}
    files["harness.md"] = f"---\n{json.dumps(harness)}\n---\nRepair it.\n"
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as os.environ["GATEWRIGHT_EVIDENCE"]:
        for path, text in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(text.encode("latin-1"))
        commit_history(folder, fix)
        began, agent = cpu_seconds(), Limited(seconds)
        result = gatewright.run(Path(folder, "harness.md"), agent=lambda: agent)
        cpu, trace = cpu_seconds() - began, Trace.open(Path(folder))
        shown = result.candidates or ((result.attempt,) if result.status == Status.ACCEPTED else ())
        repairs = [seal(design_of(fix).with_files(trace.candidate(trace.attempt(number)))) for number in shown]
    verdicts = [comparison(right, repair).verdict for repair in repairs]
    if result.status == Status.ACCEPTED and not result.diff:
        return None  # the table's check allows for the bug, as it does for an output that is too wide
    diff = [line for line in result.diff.splitlines() if line[:1] in "+-" and line[:3] not in ("+++", "---")]
    return {"status": result.status, "verdicts": verdicts, "cpu": round(cpu, 1), "reason": result.reason, "diff": diff}


def report(results, seconds):
    accepted = [row for row in results if row["status"] == Status.ACCEPTED]
    first, shown = (sum(Equivalence.EQUIVALENT in row["verdicts"][:count] for row in results) for count in (1, None))
    print(
        f"{len(results)} bugs, {seconds:g} s of CPU each. {len(accepted)} accepted, of which "
        f"{sum(row['verdicts'][0] == Equivalence.EQUIVALENT for row in accepted)} are right. "
        f"{sum(row['status'] == Status.UNCONFIRMED for row in results)} unconfirmed. The real fix came first for "
        f"{first}, and was shown for {shown}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fixes", type=Path, help="what `benchmarks.mining` wrote")
    parser.add_argument("work", type=Path, help="a folder that keeps each table and result, to go on from")
    parser.add_argument("--part", choices=("seen", "unseen"), default="unseen")
    parser.add_argument("--sample", type=int, help="this many fixes, drawn with a fixed seed")
    parser.add_argument("--seconds", type=float, default=60, help="of CPU, for each run. With 0, only make the tables")
    options = parser.parse_args()
    only_repair_and_proof()
    fixes = [fix for fix in rows(options.fixes) if fix["unseen"] == (options.part == "unseen")]
    random.Random(0).shuffle(fixes)
    options.work.mkdir(exist_ok=True)
    results, left_out = [], Counter()
    for fix in fixes[: options.sample]:
        table = options.work / f"{fix['name'].replace('/', '-')}.table"
        row = table.with_name(f"{table.stem}.{options.seconds:g}.json")
        if not table.exists():
            table.write_text(json.dumps(with_table(fix)))
        fix.update(json.loads(table.read_text()))
        if "why not" in fix:
            left_out[fix["why not"]] += 1
        elif options.seconds and not row.exists():
            try:
                row.write_text(json.dumps(measure(fix, options.seconds)))
            except InputError as error:
                row.write_text(json.dumps({"status": Status.ERROR, "verdicts": [], "reason": str(error)}))
        results += filter(None, [json.loads(row.read_text())] if row.exists() else [])
    print(f"Of {len(fixes[: options.sample])} fixes, {left_out.total()} have no table: {dict(left_out)}")
    report(results, options.seconds)


if __name__ == "__main__":
    main()
