"""`diff` on a repository's last commits that change RTL: the share of changed modules decided, and the time.

    python -m benchmarks.diff REPOSITORY:FOLDER... [--commits 50] [--sample 12]

FOLDER holds the RTL. Nothing in a repository is changed. Each `equivalent` is checked again in a real simulator, on
random inputs that the proof did not see.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

from msgspec import structs

from benchmarks.stopwatch import Stopwatch
from gatewright import hdl
from gatewright.change import Settings, Tree
from gatewright.hdl.assertions import without_assertions
from gatewright.netlist import random_stimulus
from gatewright.project import Project
from gatewright.project.revisions import Revision
from gatewright.sim import Simulator, Waves, replay

STEPS = 2000
SEVERITY = ["equivalent", "unknown", "different"]


def commits(root, folder, count):
    patterns = [f":(glob){folder}/**/*.{ending}".replace(")./", ")") for ending in ("v", "sv", "vh", "svh")]
    argv = ["git", "log", "--no-merges", "--min-parents=1", f"-{count}", "--format=%H", "--", *patterns]
    return subprocess.run(argv, cwd=root, capture_output=True, text=True, check=True).stdout.split()


def simulated_again(root, commit, module, simulator):
    """`agrees`, `DISAGREES` or `not simulated`. Steps are compared once the reset has had a clock cycle."""
    checkout, outputs, waves = Project(root / ".git", root), [], None
    for revision in (f"{commit}~", commit):
        tree = Tree(Revision(checkout, revision), Settings())
        homes = [path for path in (module["path"], *tree.files) if module["name"] in tree.modules(path)]
        design = tree.design(homes[0], module["name"])
        values = tuple(pair for pair in module["overrides"].items() if pair[0] in hdl.parameter_names(design))
        sealed = hdl.seal(structs.replace(design, parameters=values))
        if not isinstance(sealed, hdl.Design) or hdl.errors(sealed):
            return "not simulated"
        sealed = without_assertions(sealed)
        interface = hdl.interface(sealed)
        waves = waves or random_stimulus(interface, STEPS, seed=int(commit[:6], 16)).waves()
        unknown = {port.name: ["x" * port.width] * STEPS for port in interface.outputs}
        seen = replay(sealed, structs.replace(waves, expected=unknown), simulator, seconds=120)
        if not isinstance(seen, Waves):
            return "not simulated"
        outputs.append({name: column[4:] for name, column in seen.outputs.items()})
    return "agrees" if outputs[0] == outputs[1] else "DISAGREES"


def measure(root, commit, folder, arguments, verdicts, checks):
    argv = [
        sys.executable,
        "-m",
        "gatewright",
        "diff",
        f"{commit}~..{commit}",
        "--json",
        f"--timeout={arguments.timeout}",
        f"--path={folder}",
    ]
    with Stopwatch() as watch:
        done = subprocess.run(argv, cwd=root, capture_output=True, text=True)
    found = json.loads(done.stdout or "{}")
    print(f"{root.name} {commit[:7]}: {found.get('verdict') or done.stderr[-600:]}, {watch}")
    verdicts["failed commits"] += "verdict" not in found
    worst = {}
    for module in sorted(found.get("modules", ()), key=lambda module: SEVERITY.index(module["verdict"])):
        worst[module["path"], module["name"]] = module
        if module["verdict"] == "equivalent":
            checks[outcome := simulated_again(root, commit, module, arguments.simulator)] += 1
            if outcome == "DISAGREES":
                print(f"    {module['name']} {module['overrides']}: {outcome}")
    for module in worst.values():
        is_partial = module["reason"].startswith("What was elaborated")
        outcome = module["verdict"] if module["presence"] == "changed" else "added or removed"
        verdicts["partly elaborated" if is_partial else outcome] += 1
        if outcome == "unknown":
            print(
                f"    {module['name']}: {module['scope']['not_elaborated'] if is_partial else module['reason'][:200]}"
            )
    sys.stdout.flush()
    return watch


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", metavar="REPOSITORY:FOLDER")
    parser.add_argument("--commits", type=int, default=50)
    parser.add_argument("--sample", type=int, help="of those, this many from each repository, with seed 0")
    parser.add_argument("--timeout", type=float, default=20)
    parser.add_argument("--most-files", type=int, help="leave out the sampled commits that change more files")
    parser.add_argument("--simulator", type=Simulator, help="for the second check; default: whichever takes the design")
    arguments = parser.parse_args()
    verdicts, checks, watches = Counter(), Counter(), []
    for repository in arguments.repositories:
        name, _, folder = repository.rpartition(":")
        root = Path(name).resolve()
        listed = commits(root, folder, arguments.commits)
        for commit in random.Random(0).sample(listed, min(len(listed), arguments.sample or len(listed))):
            argv = ["git", "diff", "--name-only", f"{commit}~", commit, "--", folder]
            files = subprocess.run(argv, cwd=root, capture_output=True, check=True).stdout.splitlines()
            if len(files) > (arguments.most_files or len(files)):
                print(f"{root.name} {commit[:7]}: left out, with {len(files)} files")
                continue
            watches.append(measure(root, commit, folder, arguments, verdicts, checks))
    decided = verdicts["equivalent"] + verdicts["different"]
    changed = decided + verdicts["unknown"] + verdicts["partly elaborated"]
    print(f"{len(watches)} commits. Decided {decided} of {changed} changed modules: {dict(verdicts)}.")
    wall, cpu = (statistics.median(getattr(watch, clock) for watch in watches) for clock in ("wall", "cpu"))
    print(f"Median {wall:.1f} s a commit, {cpu:.1f} s of CPU. Each `equivalent`, simulated again: {dict(checks)}.")


if __name__ == "__main__":
    main()
