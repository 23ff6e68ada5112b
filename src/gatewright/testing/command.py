"""The user's own shell command as a `Test`: a make target, a script, a commercial simulator."""

import dataclasses
import os
import re
from pathlib import Path

from msgspec import structs

from ..hdl import Design
from ..pack import Command
from ..tools import Access, Limits, Stop, run, scratch
from ..tools.excerpt import excerpt
from .findings import Finding, Verdict, faulty, timed_out
from .flow import FlowTest
from .readers import LogReader

_MISSING = re.compile(
    r"(?m)^.*(?:: not found|command not found|No rule to make target|no makefile found|Error 12[67]).*$"
)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class CommandTest(FlowTest):
    options: Command
    editable: tuple[str, ...] = ()
    """Files whose absence is the candidate's fault, and not the environment's."""

    def run_flow(self, design: Design) -> Finding:
        check = self.options
        mounts = tuple(Path(os.path.expandvars(mount)).expanduser() for mount in check.mounts)
        if absent := [mount for mount in mounts if not mount.exists()]:
            return faulty(f"{absent[0]}, which is listed under `mounts`, does not exist.")
        settings = (setting.partition("=") for setting in check.env)
        env = {
            name: value if given else os.environ[name] for name, given, value in settings if given or name in os.environ
        }
        with scratch(self.checkout.with_design(design)) as root:
            (root / self.checkout.folder).mkdir(parents=True, exist_ok=True)
            outcome = run(
                ["bash", "-o", "pipefail", "-ec", check.run],
                root / self.checkout.folder,
                access=Access(read=mounts, write=(root,), network=check.network),
                limits=Limits(seconds=self.seconds, memory=64 << 30, file=64 << 30),
                env={"MAKEFLAGS": "s"} | env,  # an echoed recipe could hold the word for a pass or a failure
            )
        hidden = [f"{root}/", *(env[name] for name in check.env if len(env.get(name, "")) > 5)]
        outcome = structs.replace(
            outcome, stdout=_without(outcome.stdout, hidden), stderr=_without(outcome.stderr, hidden)
        )
        if outcome.stopped == Stop.TIME:
            return timed_out(f"It did not end within {self.seconds:g} s.")
        missing = [line for line in _MISSING.findall(outcome.err) if not any(path in line for path in self.editable)]
        if not outcome.ok and missing:
            return faulty(f"The command could not run. It sees only its `files` and `mounts`.\n{excerpt(missing)}")
        finding = LogReader(check.pass_, check.fail).read(outcome, self.seconds)
        metrics = dict(finding.metrics)
        for name, pattern in check.measure.items():
            found = [match[min(1, len(match.groups()))] for match in re.finditer(pattern, outcome.out, re.MULTILINE)]
            if found and re.fullmatch(r"[-+]?\d+\.?\d*([eE][-+]?\d+)?", found[-1] or ""):
                metrics[name] = float(found[-1])
            elif finding.verdict == Verdict.PASS:
                return faulty(f"The command passed, but printed no number for `{name}` that matches `{pattern}`.")
        return structs.replace(finding, metrics=metrics)


def _without(output: bytes, texts: list[str]) -> bytes:
    for text in texts:
        output = output.replace(text.encode(), b"")
    return output
