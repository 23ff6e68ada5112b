"""Which outputs a mutant changes under a test's recorded stimulus, found by bit-parallel simulation."""

import contextlib
from collections.abc import Mapping, Sequence
from itertools import takewhile

from msgspec import Struct, structs

from ..hdl.edits.selectors import SELECT
from ..netlist.circuit import Circuit
from ..netlist.cone_of_influence import first_departures, narrowed
from ..netlist.variants import Variants
from ..netlist.words import binary
from ..sim import Waves
from ..tools import OutOfTimeError, check_deadline, time_limit
from .findings import Finding

_IS_X = str.maketrans("01zx", "0001")
_STEP = "exposed_at"
_SECONDS = 120


class Exposure(Struct, frozen=True):
    """What a mutant does under one test. It travels in the `Finding` of a mutant that passes."""

    outputs: tuple[str, ...] = ()
    """Those that differ from the original's at some time."""
    step: int = -1
    """The first step of the test's `stimulus` at which one does, if that is known."""

    def on(self, finding: Finding) -> Finding:
        return structs.replace(finding, names=self.outputs, metrics={_STEP: self.step})

    @staticmethod
    def of(finding: Finding) -> "Exposure | None":
        return Exposure(finding.names, int(finding.metrics[_STEP])) if _STEP in finding.metrics else None


def departures(
    variants: Variants, seen: Waves, numbers: Sequence[int], once_known: bool = False
) -> dict[int, int | None]:
    """The first step at which each edit changes a recorded output, X included. None for one that never does.

    Edits that the netlist lacks are left out. All are, unless it reproduces the outputs, which a race can prevent.
    With `once_known`, an output's X counts only after it has first had a value. A reset that is asserted from time 0
    has no edge, so a simulator starts with X where the netlist is already reset.
    """
    circuit = variants.circuit(seen.clocks)
    if not isinstance(circuit, Circuit):
        return {}
    columns, words = {**seen.inputs, **seen.outputs}, {**circuit.inputs, **circuit.outputs}
    if any(len(column[0]) != len(words.get(name, ())) for name, column in columns.items()):
        return {}
    guarded = [number for number in numbers if variants.selects((number,))]
    original, *steps = _first_changes(circuit, seen, list(seen.outputs), guarded, once_known)
    return dict(zip(guarded, steps, strict=True)) if original is None else {}


def unchanged(variants: Variants, seen: Waves, numbers: Sequence[int]) -> set[int]:
    """The edits that are sure to leave the original's recorded outputs exactly as they are."""
    return {number for number, step in departures(variants, seen, numbers).items() if step is None}


def with_exposures(variants: Variants, seen: Waves | None, passes: Mapping[int, Finding]) -> dict[int, Finding]:
    """The findings of mutants that passed, each with its `Exposure` if that can be found in good time."""
    findings = dict(passes)
    with contextlib.suppress(OutOfTimeError), time_limit(_SECONDS):
        steps = departures(variants, seen, list(passes), once_known=True) if seen and passes else {}
        changed = {number: step for number, step in steps.items() if step is not None}
        findings |= {number: Exposure().on(passes[number]) for number in steps.keys() - changed.keys()}
        if seen and changed and isinstance(circuit := variants.circuit(seen.clocks), Circuit):
            few, bits = narrowed(circuit, list(changed)), range(len(changed))
            by_output = {name: _first_changes(few, seen, [name], bits, once_known=True)[1:] for name in seen.outputs}
            for bit, (number, step) in enumerate(changed.items()):
                if outputs := tuple(name for name, firsts in by_output.items() if firsts[bit] is not None):
                    findings[number] = Exposure(outputs, step).on(passes[number])
    check_deadline()
    return findings


def _first_changes(
    circuit: Circuit, seen: Waves, names: Sequence[str], bits: Sequence[int], once_known: bool
) -> list[int | None]:
    """In these outputs: for the original, and then for each bit of the selector."""
    outputs, expected = {name: circuit.outputs[name] for name in names}, {name: seen.outputs[name] for name in names}
    for name in names:
        outputs[f"{name} is x"] = [binary(circuit.logic.some(bit) ^ 1) for bit in circuit.outputs[name]]
        flags = [value.translate(_IS_X) for value in seen.outputs[name]]
        unknown = [flag.replace("1", "x") for flag in takewhile(lambda flag: once_known and "1" in flag, flags)]
        expected[f"{name} is x"] = [*unknown, *flags[len(unknown) :]]
    settings = [{SELECT: 0}, *({SELECT: 1 << bit} for bit in bits)]
    exact = structs.replace(circuit, outputs=outputs)
    return first_departures(exact, structs.replace(seen, expected=expected), settings)
