"""The base of tests whose own flow compiles the design, from a copy of the project."""

import abc
import dataclasses
import functools
import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from msgspec import Struct, structs

from ..hdl import Design, Refusal
from ..hdl.scanning import units
from ..hdl.scope import ParameterSet
from ..sim import Waves
from ..tools import Files, digest
from .control import settled
from .findings import Control, Finding
from .resealing import Origin as Origin
from .resealing import Resealable as Resealable
from .test import Earlier, Report, Test, contested_port, with_inputs_undriven

if TYPE_CHECKING:
    from ..netlist.variants import Variants
    from .flow_mutants import FlowMutants

_HANG_SECONDS = 10


class Checkout(Struct, frozen=True):
    """A copy of the project, with room for a design."""

    files: Files
    folder: str = ""
    """Where the flow starts."""
    design_paths: tuple[str, ...] = ()
    """Where the flow looks for the design's sources."""
    macros: bytes = b""
    """Those that the design's files define, which sealing removes and a testbench may rely on."""
    start: Design = Design(())
    """The design before any change, from which those macros come."""
    spellings: dict[str, dict[bytes, bytes]] = {}
    """For each source, the names of data files that a design holds in another form, and how they were written."""

    def with_design(self, design: Design) -> dict[str, bytes]:
        """A source that the flow does not know of, such as a netlist, goes where a replaced one was."""
        sources = {source.path: source.data for source in design.sources}
        code = {path: sources.pop(path, b"") for path in self.design_paths}
        if sources and code:
            vacant = next((path for path, data in code.items() if not data), self.design_paths[-1])
            code[vacant] = b"\n".join([code[vacant], *sources.values()])
        for path in self.spellings.keys() & code.keys():
            for held, written in self.spellings[path].items():
                code[path] = code[path].replace(held, written)
        return dict(self.files) | {path: data + self.macros for path, data in code.items()}


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class FlowTest(Test):
    checkout: Checkout
    exchange: Path | None = None
    """Under mutation testing, the folder of `testing.exchange`, which the flow must be able to write."""

    compiles_design: ClassVar[bool] = True

    @abc.abstractmethod
    def run_flow(self, design: Design) -> Finding:
        """The explicit readers' finding, with the log."""

    @property
    def needs_top(self) -> bool:
        return bool(self.checkout.design_paths) and not self._has_no_module

    @property
    def _has_no_module(self) -> bool:
        """A project of verification components may have only interfaces and packages, with no outputs to corrupt."""
        kinds = {kind for data in self.checkout.start.files.values() for kind in units(data).values()}
        return bool(kinds) and kinds <= {"interface", "package"}

    def seal(
        self, design: Design, *, trusted: frozenset[str] = frozenset(), messages: bool = False
    ) -> Design | Refusal:
        return with_inputs_undriven(super().seal(design, trusted=trusted)) if design.sources else design

    def run(self, design: Design) -> Finding:
        contested = contested_port(self.bench, design) if self.needs_top else None
        if contested:
            return contested
        started = time.monotonic()
        finding = self.run_flow(design)
        if self.needs_top and self.has_simulated(finding):
            return self.concluded(design, finding, time.monotonic() - started)
        finding = settled(finding, self.bench, None)
        is_excused = self._has_no_module and self.has_simulated(finding)
        return structs.replace(finding, control=Control.EXCUSED) if is_excused else finding

    @abc.abstractmethod
    def run_and_record(self, design: Design) -> tuple[Finding, Waves | None]:
        """As `observe`, with the ports of the design's first instance in the last simulation that had one."""

    def as_last_driven(self, design: Design) -> Design:
        """With the top of the latest run's last build. A command may test several, and stops at the one that fails."""
        return design

    def run_with_feedback(self, design: Design) -> Finding:
        """A recording has no expected values. The gate, which knows what is private, adds the ports."""
        return self.run(design)

    def record_failure(self, design: Design) -> Waves | None:
        return self.run_and_record(design)[1]

    def has_simulated(self, finding: Finding) -> bool:
        return True

    @property
    def identity(self) -> object:
        return super().identity, dict(self.checkout.files), self.checkout.folder, self.checkout.design_paths

    def observe(self, design: Design) -> Finding:
        return self.run_flow(design)

    @property
    def project_files(self) -> Files:
        return self.checkout.files

    @property
    def has_patterns(self) -> bool:
        """Whether the user has said how to read its log."""
        return False

    def stopped_early(self) -> Self:
        """The same test, for a look at one that hangs."""
        return self.limited(_HANG_SECONDS)

    def allowed(self, seconds: float) -> Self:
        """The same test, with this time for a run, even if that is longer than its own."""
        return dataclasses.replace(self, seconds=seconds)

    def talking_through(self, folder: Path) -> Self:
        return dataclasses.replace(self, exchange=folder)

    def kept_build(self, design: Design) -> AbstractContextManager[Callable[[float], Finding] | None]:
        """A way to `observe` a design many times, in so many seconds each, from one build. None if there is none."""
        return nullcontext()

    def reference_run(self, reference: Design) -> Finding:
        return contested_port(self.bench, reference) or self._mutants(reference).finding

    def stimulus(self, reference: Design) -> Waves | None:
        return self._mutants(reference).stimulus

    def parameter_sets(self, reference: Design) -> Sequence[ParameterSet] | None:
        return self._mutants(reference).parameter_sets

    def report_variants(self, variants: "Variants", numbers: Sequence[int], report: Report, earlier: Earlier) -> None:
        self._mutants(variants.design).run(variants, numbers, math.inf, report, earlier)

    def keys(self, reference: Design) -> Sequence[str]:
        """Its parts are the tests of one cocotb simulation."""
        from .cocotb_order import source_keys

        checkout, starts = self.checkout, self._mutants(reference).starts
        modules = {start.function[0]: b"" for start in starts if start.function}
        rest = dataclasses.replace(self, checkout=structs.replace(checkout, files={**checkout.files, **modules}))
        common = digest(rest.identity, checkout.design_paths, checkout.macros, checkout.spellings)
        return [digest(common, own) for own in source_keys(starts, checkout.files)]

    def run_variants(self, variants: "Variants", numbers: Sequence[int], deadline: float) -> dict[int, Finding]:
        if variants.sealer:
            return super().run_variants(variants, numbers, deadline)
        findings: dict[int, Finding] = {}
        self._mutants(variants.design).run(variants, numbers, deadline, findings.__setitem__)
        return findings

    def _mutants(self, reference: Design) -> "FlowMutants":
        from .flow_mutants import FlowMutants

        if reference not in self._mutations:
            self._mutations[reference] = FlowMutants(self, reference)
        return self._mutations[reference]

    @functools.cached_property
    def _mutations(self) -> "dict[Design, FlowMutants]":
        return {}
