"""The findings of all the checks on one candidate, and the verdict that follows from them."""

from msgspec import Struct, structs

from ..pack import key
from ..sim import vcd
from ..testing import Finding, Verdict


class Evidence(Struct, frozen=True):
    verdict: Verdict
    checks: tuple[Finding, ...] = ()
    feedback: str = ""

    @property
    def brief(self) -> tuple[Finding, ...]:
        """The findings without their waves and files."""
        return tuple(structs.replace(finding, waves=None, counterexample=None, artifacts={}) for finding in self.checks)

    @property
    def artifacts(self) -> dict[str, bytes]:
        """The checks' files, and the waves at each first mismatch, as `check/file`."""
        found = {f"{finding.name}/{name}": text for finding in self.checks for name, text in finding.artifacts.items()}
        found |= {f"{finding.name}/mismatch.vcd": vcd(finding.waves) for finding in self.checks if finding.waves}
        return {name: text.encode() for name, text in found.items()}

    @property
    def unbuilt(self) -> bool:
        """Whether some check found the design refused, not compiling, or with the wrong ports."""
        return any(finding.unbuilt for finding in self.checks)

    @property
    def passes(self) -> int:
        return sum(finding.verdict == Verdict.PASS for finding in self.checks)

    @property
    def score(self) -> float:
        """Orders designs by how near they are to passing."""
        return sum(1 if finding.verdict == Verdict.PASS else 0.99 * finding.score for finding in self.checks)

    def metric(self, name: str) -> float | None:
        """The value of `check.metric`, if it was measured."""
        values = (
            value
            for finding in self.checks
            for own, value in finding.metrics.items()
            if key(f"{finding.name}.{own}") == key(name)
        )
        return next(values, None)
