"""`equiv`: comparing two designs."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, structs

from .. import hdl
from ..formal import Equivalence
from ..formal.transactions.comparison import comparer
from ..gate.checks.equivalent import evidence_files, full_scope, summary
from ..hdl import Design
from ..hdl.handshakes import Compare, comparison_mode
from ..hdl.scope import Scope
from ..sim import Waves
from ..tools import InputError, OutOfTimeError, ignore_in_git, suggest, time_limit, with_overrun, write_outputs
from .sources import read_design, sealed, with_top

DEFAULT_OUT = Path(".gatewright", "equiv")


class Equiv(Struct, frozen=True):
    verdict: Equivalence
    method: str
    depth: int
    """In steps: the counter-example's length, or how far from power-up there is surely no difference."""
    feedback: str
    counterexample: Waves | None
    files: tuple[Path, ...]
    """Where the counter-example was saved."""
    scope: Scope = Scope()


def equiv(
    reference: Path | str,
    candidate: Path | str,
    *,
    top: str = "",
    sources: Sequence[Path | str] = (),
    includes: Sequence[Path | str] = (),
    parameters: Mapping[str, str] | None = None,
    defines: Mapping[str, str] | None = None,
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
    assume: Sequence[str] = (),
    compare: Compare | str = Compare.CYCLES,
    handshakes: Sequence[str] = (),
    seconds: float = 60,
    out: Path | str | None = None,
) -> Equiv:
    """Compare the root modules of two files, or of two folders of them. `sources` are compiled with both.

    With `out`, a counter-example is saved there as a waveform and as a testbench.
    """
    if not seconds > 0:
        raise InputError("The time limit must be more than 0 seconds.")
    compared = comparer(comparison_mode(compare, handshakes), handshakes)
    started = time.monotonic()
    try:
        with time_limit(with_overrun(seconds)):
            first, second = (
                read_design(Path(own), [*map(Path, sources)], defines, [*map(Path, includes)], apart=[Path(other)])
                for own, other in ((reference, candidate), (candidate, reference))
            )
            first = with_top(first, Path(reference), top)
            # A candidate may wrap a module of the reference's name, and then the wrapper is what must be right.
            second = with_top(second, Path(candidate), top or (first.top if first.top in hdl.roots(second) else ""))
            if top and top not in (first.top, second.top):
                raise InputError(f'{reference}: there is no module "{top}".{suggest(top, hdl.names(first).modules)}')
            known = {name for design in (first, second) if parameters for name in _parameter_names(design)}
            for name in set(parameters or ()) - known:
                raise InputError(f'`{first.top}` has no parameter "{name}".{suggest(name, known)}')
            first, second = (_with_parameters(design, parameters or {}) for design in (first, second))
            first, second = (design.with_clocking(clocks, resets) for design in (first, second))
            hdl.check_clocking(first)
            designs = sealed(first), sealed(second)
            # Large designs take seconds to read, and the search must still end in time to say what it left open.
            left = max(seconds / 2, seconds - int(time.monotonic() - started))
            found = compared(*designs, seconds=left, assume=assume)
    except OutOfTimeError:
        reason = f"Neither a proof nor a difference was found in {seconds:g} s."
        return Equiv(Equivalence.UNKNOWN, "", 0, reason, None, ())
    scope = full_scope(found, first, [second], first)
    saved = evidence_files(found, second) if out is not None else {}
    files, unsaved = [Path(out or "", name) for name in saved], ""
    try:
        if files and out == DEFAULT_OUT:
            ignore_in_git(DEFAULT_OUT.parent)
        if files:
            write_outputs(Path(out or ""), {name: text.encode() for name, text in saved.items()})
    except InputError as error:
        files, unsaved = [], f"\nThe counter-example was not saved. {error}"
    except OSError:
        if out != DEFAULT_OUT:
            raise
        files = []  # a folder that cannot be written must not cost the verdict
    feedback = f"{summary(found, second)}\n{found.detail}".rstrip()
    feedback = f"{feedback}\n{scope}".rstrip() + unsaved
    return Equiv(found.verdict, found.method, found.depth, feedback, found.counterexample, tuple(files), scope)


def _parameter_names(design: Design) -> tuple[str, ...]:
    interface = hdl.interface(structs.replace(design, parameters=()))
    return interface.parameters if interface else ()


def _with_parameters(design: Design, given: Mapping[str, str]) -> Design:
    """Those of its file list, and over them the given ones, as far as its top module can be given them."""
    values = dict(design.parameters) | dict(given)
    names = _parameter_names(design) if values else ()
    return structs.replace(design, parameters=tuple(pair for pair in values.items() if pair[0] in names))
