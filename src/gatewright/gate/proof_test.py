"""The assertions of a `prove` check as a `Test`, so that mutants can score them."""

import dataclasses

from ..formal.properties import Truth, prove
from ..hdl import Design
from ..hdl.sva.refusals import UnsupportedError
from ..testing import Finding, Test, Verdict
from ..testing.findings import failed, passed

_FAILURES = {Truth.REFUTED, Truth.VACUOUS, Truth.UNREACHABLE}


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class ProofTest(Test):
    """It is given the design and its assertions as one."""

    assume: tuple[str, ...] = ()

    def run(self, design: Design) -> Finding:
        try:
            results = prove(design, seconds=self.seconds, assume=self.assume).results
        except UnsupportedError as error:
            return Finding(verdict=Verdict.UNKNOWN, feedback=str(error))
        if wrong := [result for result in results if result.truth in _FAILURES]:
            return failed(f"{wrong[0].assertion}: {wrong[0].truth}.")
        if any(result.truth is Truth.UNKNOWN for result in results):
            return Finding(verdict=Verdict.UNKNOWN, feedback="An assertion is undecided.")
        return passed()
