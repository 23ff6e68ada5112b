"""One candidate, as a check sees it."""

import functools
from collections.abc import Sequence

from msgspec import structs

from .. import hdl
from ..hdl import Design, Diagnostic
from ..pack import Pack, bench_of, design_of
from ..sim import Build
from ..testing.findings import Finding, faulty, unbuilt
from ..tools import Files
from ..tools.excerpt import excerpt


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

    def bench(self, paths: Sequence[str], top: str = "") -> Design:
        return bench_of(self.pack, paths, self.candidate, top)

    def sealed(
        self, bench: Design | None = None, *, messages: bool = False, comments: bool = False, may_end: bool = True
    ) -> Design | Finding:
        """The design made safe to run beside `bench`, or the finding that it fails."""
        design = self.design
        if not design.sources:
            return unbuilt(f"There is no design yet: write `{design.top}` in {', '.join(self.pack.artifacts.edit)}.")
        # A file of the user's can still expand a macro, or include a header, that an agent wrote.
        rewritten = any(
            b"`" in data or hdl.is_header(path)
            for path, data in self.candidate.items()
            if data != self.pack.files.get(path)
        )
        own = (each for each in design.sources if each.path not in self.candidate)
        trusted = frozenset(each.path for each in own if not (rewritten and self._expands_differently(each.path)))
        sealed = hdl.seal(design, bench, trusted=trusted, messages=messages, comments=comments, may_end=may_end)
        if isinstance(sealed, hdl.Refusal):
            return unbuilt(self.describe(sealed.reasons))
        if design.top not in hdl.names(sealed).modules:
            found = ", ".join(f"`{name}`" for name in hdl.names(design).modules) or "none"
            return unbuilt(f"There is no module `{design.top}`. The design's modules are: {found}.")
        return sealed

    def _expands_differently(self, path: str) -> bool:
        if hdl.parse(self.design).errors:
            return True
        before = hdl.expand(design_of(self.pack, self.pack.start))
        return before.files.get(path) != hdl.expand(self.design).files.get(path)

    def describe(self, diagnostics: Sequence[Diagnostic]) -> str:
        """The first few diagnostics, with no line of a private file."""
        private = self.pack.artifacts.private
        shown = [structs.replace(each, excerpt="") if each.path in private else each for each in diagnostics[:5]]
        more = [f"... and {len(diagnostics) - 5} more."] if len(diagnostics) > 5 else []
        return "\n".join([*map(str, shown), *more])

    def blame(self, bench: Design, sealed: Design, built: Build) -> Finding:
        """Why a build failed, and whether that is the design's fault or the harness's."""
        if faults := hdl.errors(self.design):
            return unbuilt(f"The design does not compile.\n{self.describe(faults)}")
        packages = tuple(each for each in sealed.sources if b"endpackage" in each.data)
        alone = hdl.errors(hdl.together(bench, structs.replace(sealed, sources=packages)), ignore_unknown=True)
        if faults := tuple(each for each in alone if each.path in bench.files and "Member" not in each.code):
            finding = unbuilt if any(self.pack.is_testbench(each.path) for each in faults) else faulty
            return finding(f"The testbench does not compile.\n{self.describe(faults)}")
        if faults := hdl.errors(hdl.together(bench, sealed)):
            return unbuilt(f"The design does not fit the testbench.\n{self.describe(faults)}")
        # Verilator quotes source on indented lines, and the source may be private.
        log = excerpt([line for line in built.log.splitlines() if not line.startswith((" ", "%Warning"))])
        finding = unbuilt if "NOTFOUND" in log or any(path in log for path in self.candidate) else faulty
        return finding(f"{built.simulator.title()} does not compile this.\n{log}")
