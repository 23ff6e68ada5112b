"""One candidate under one pack: its design, sealed as a check needs it, and who is at fault when a build fails."""

import functools
from collections.abc import Sequence

from msgspec import structs

from .. import hdl
from ..hdl import Design, Diagnostic
from ..pack import Check, Pack, bench_of, design_of, narrowed
from ..testing import Cause, Finding, Test, Verdict, seal_for_all
from ..testing.findings import faulty, unbuilt
from ..tools import Files
from .simulator_macros import as_simulated

_BUILD_CAUSES = (Cause.COMPILE_ERROR, Cause.BENCH_COMPILE_ERROR, Cause.PORT_MISMATCH)
_MOST_SHOWN = 5


class Trial:
    def __init__(self, pack: Pack, candidate: Files, explain: bool = True) -> None:
        self.pack = pack
        self.candidate = candidate
        """The editable files."""
        self.explain = explain
        """Whether anyone will read the feedback on a failure, so that it is worth another simulation."""

    @functools.cached_property
    def design(self) -> Design:
        """As it was written. Tools get `sealed`."""
        return design_of(self.pack, self.candidate)

    def narrowed(self, check: Check) -> "Trial":
        """As the check sees it, where checks have designs of their own."""
        pack = narrowed(self.pack, check)
        if pack is self.pack:
            return self
        own = {path: data for path, data in self.candidate.items() if path in pack.files or path not in self.pack.files}
        return Trial(pack, own, self.explain)

    @property
    def is_start(self) -> bool:
        return self.candidate == self.pack.start

    def bench(self, paths: Sequence[str], top: str = "") -> Design:
        return bench_of(self.pack, paths, self.candidate, top)

    def sealed(
        self, bench: Design | None = None, *, messages: bool = False, comments: bool = False
    ) -> Design | Finding:
        """The design made safe to run beside `bench`, or the finding that it fails."""
        if not self.design.sources:
            return self.no_design()
        return self._with_top(hdl.seal(self.design, bench, trusted=self._trusted, messages=messages, comments=comments))

    def sealed_for(self, tests: Sequence[Test], *, messages: bool = False) -> Design | Finding:
        """The design made safe to run under all the tests, or the finding that it fails."""
        needs_top = any(test.needs_top for test in tests)
        if needs_top and not self.design.sources:
            return self.no_design()
        sealed = as_simulated(self.design, lambda: design_of(self.pack, self.pack.start), tests)
        if isinstance(sealed, Design):
            sealed = seal_for_all(tests, sealed, trusted=self._trusted, messages=messages)
        return sealed if isinstance(sealed, Design) and not needs_top else self._with_top(sealed)

    def no_design(self) -> Finding:
        return unbuilt(f"There is no design yet: write `{self.design.top}` in {', '.join(self.pack.artifacts.edit)}.")

    @functools.cached_property
    def _trusted(self) -> frozenset[str]:
        """The design's sources that no agent wrote."""
        # A file of the user's can still expand a macro, or include a header, that an agent wrote.
        rewritten = any(
            b"`" in data or hdl.is_header(path)
            for path, data in self.candidate.items()
            if data != self.pack.files.get(path)
        )
        own = (source.path for source in self.design.sources if source.path not in self.candidate)
        return frozenset(path for path in own if not (rewritten and self._expands_differently(path)))

    def _with_top(self, sealed: Design | hdl.Refusal) -> Design | Finding:
        if isinstance(sealed, hdl.Refusal):
            return unbuilt(self.describe(sealed.reasons), names=_symbols(sealed.reasons))
        top = self.design.top
        if top not in hdl.names(sealed).modules:
            modules = hdl.names(self.design).modules
            found = ", ".join(f"`{name}`" for name in modules) or "none"
            return unbuilt(f"There is no module `{top}`. The design's modules are: {found}.", names=[top, *modules])
        return sealed

    def _expands_differently(self, path: str) -> bool:
        if hdl.syntax_errors(self.design):
            return True
        before = hdl.expand(design_of(self.pack, self.pack.start))
        return before.files.get(path) != hdl.expand(self.design).files.get(path)

    def describe(self, diagnostics: Sequence[Diagnostic]) -> str:
        """The first few diagnostics, with no line of a private file."""
        private = self.pack.artifacts.private
        shown = [
            structs.replace(fault, excerpt="") if fault.path in private else fault
            for fault in diagnostics[:_MOST_SHOWN]
        ]
        more = [f"... and {len(diagnostics) - _MOST_SHOWN} more."] if len(diagnostics) > _MOST_SHOWN else []
        return "\n".join([*map(str, shown), *more])

    def attribute(self, test: Test, sealed: Design, finding: Finding) -> Finding:
        """A test's finding, with the fault laid on the design, the harness, or a testbench that an agent wrote."""
        is_test_at_fault = finding.cause in (Cause.BAD_TESTBENCH, Cause.NEVER_FAILS)
        if is_test_at_fault and any(map(self.pack.is_testbench, test.bench.files)):
            return structs.replace(finding, verdict=Verdict.FAIL)
        if finding.cause in _BUILD_CAUSES and test.needs_top and (faults := hdl.errors(self.design)):
            said = f"The design does not compile.\n{self.describe(faults)}"
            return structs.replace(finding, cause=Cause.COMPILE_ERROR, feedback=said, names=_symbols(faults))
        return (
            self._attribute_build(test.bench, sealed, finding)
            if finding.cause is Cause.BENCH_COMPILE_ERROR
            else finding
        )

    def _attribute_build(self, bench: Design, sealed: Design, finding: Finding) -> Finding:
        packages = tuple(source for source in sealed.sources if b"endpackage" in source.data)
        alone = hdl.errors(hdl.together(bench, structs.replace(sealed, sources=packages)), ignore_unknown=True)
        if faults := tuple(fault for fault in alone if fault.path in bench.files and "Member" not in fault.code):
            said = f"The testbench does not compile.\n{self.describe(faults)}"
            is_agents = any(self.pack.is_testbench(fault.path) for fault in faults)
            return unbuilt(said, Cause.BENCH_COMPILE_ERROR) if is_agents else faulty(said, Cause.BAD_TESTBENCH)
        if faults := hdl.errors(hdl.together(bench, sealed)):
            said = f"The design does not fit the testbench.\n{self.describe(faults)}"
            ports = dict.fromkeys(fault.message.split("'")[1] for fault in faults if fault.code == "PortDoesNotExist")
            said += f"\nAll the ports that it lacks: {', '.join(ports)}." if ports and len(faults) > _MOST_SHOWN else ""
            return unbuilt(said, Cause.PORT_MISMATCH, _symbols(faults))
        log = finding.feedback  # the simulator's own words
        return finding if "NOTFOUND" in log or any(path in log for path in self.candidate) else faulty(log)


def _symbols(faults: Sequence[Diagnostic]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(fault.symbol for fault in faults if fault.symbol))
