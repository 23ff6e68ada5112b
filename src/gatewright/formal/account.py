"""The account of a change to one module: whether it behaves as before, which outputs do not, and what was lost."""

import contextlib
import time

from msgspec import Struct, structs

from .. import hdl
from ..hdl import Design, Interface, Port
from ..hdl.scope import Scope
from ..tools import OutOfTimeError, check_deadline, time_limit, with_overrun
from .by_output import ByOutput, Difference, by_output, first_differences
from .engine import Method
from .equivalence import Comparison, Equivalence, compare
from .losses import Loss, Losses, LossKind, losses

_DETAIL_SHARE = 0.25
_LEAST_DETAIL_SECONDS = 5
_NEVER_HARMLESS = (LossKind.RESET, LossKind.CLOCKING, LossKind.LATCH)
"""These matter in silicon even where simulation from reset cannot tell."""


class Account(Struct, frozen=True, kw_only=True):
    """It is stored in traces, so a new field needs a default."""

    verdict: Equivalence
    reason: str = ""
    """How it was proved, or why it is undecided."""
    scope: Scope = Scope()
    ports: tuple[str, ...] = ()
    """A sentence for each port that was added, removed or changed."""
    differences: tuple[Difference, ...] = ()
    unchanged: tuple[str, ...] = ()
    """Of a module that differs, the outputs that are proved not to."""
    undecided: tuple[str, ...] = ()
    """And those that were neither shown to differ nor proved not to."""
    losses: tuple[Loss, ...] = ()
    losses_unknown: str = ""
    """Why there may be more losses than these."""


def account(before: Design, after: Design, seconds: float) -> Account:
    """Of sealed designs that compile. `seconds` are for the verdict. The outputs and the losses each get a share more.

    Unlike in `compare`, an X is no "don't care": an output that was X and is now 0 has changed.
    """
    old, new = hdl.interface(before), hdl.interface(after)
    assert old and new, "both compile"
    ports = _port_changes(old, new)
    found = Comparison(Equivalence.DIFFERENT, Method.PORTS) if ports else _both_ways(before, after, seconds)
    is_proved = found.verdict == Equivalence.EQUIVALENT
    reason = f"Proved by {found.method}." if is_proved else found.reason
    result = Account(verdict=found.verdict, reason=reason, scope=found.scope, ports=ports)
    if found.method == Method.IDENTICAL:
        return result
    share = max(_DETAIL_SHARE * seconds, min(seconds, _LEAST_DETAIL_SECONDS))
    if found.verdict == Equivalence.DIFFERENT:
        outputs = ByOutput()
        with contextlib.suppress(OutOfTimeError), time_limit(with_overrun(share)):
            outputs = by_output(before, after, share)
        result = _with_outputs(result, outputs, found, [port.name for port in old.outputs if port in new.outputs])
    lost = Losses(unknown="Time ran out.")
    with contextlib.suppress(OutOfTimeError), time_limit(with_overrun(share)):
        lost = losses(before, after, seconds=0 if is_proved else share / 3)
    kept = tuple(loss for loss in lost.found if not is_proved or loss.kind in _NEVER_HARMLESS)
    return structs.replace(result, losses=kept, losses_unknown=lost.unknown)


def _both_ways(before: Design, after: Design, seconds: float) -> Comparison:
    """Where a reference is X, `compare` lets anything pass, so each version takes its turn as the reference."""
    deadline = time.monotonic() + seconds
    try:
        with time_limit(with_overrun(seconds)):
            forward = compare(before, after, seconds=seconds)
            is_open = forward.verdict == Equivalence.UNKNOWN and forward.method == Method.SIMULATOR
            if forward.method == Method.IDENTICAL or not (is_open or forward.verdict == Equivalence.EQUIVALENT):
                return forward
            backward = compare(after, before, seconds=max(0.1, deadline - time.monotonic()))
    except OutOfTimeError:
        check_deadline()
        return Comparison(Equivalence.UNKNOWN, reason=f"Neither a proof nor a difference was found in {seconds:g} s.")
    if waves := backward.counterexample:
        turned = structs.replace(waves, expected=waves.outputs, outputs=waves.expected)
        return structs.replace(backward, counterexample=turned)
    return forward if is_open or backward.verdict == Equivalence.EQUIVALENT else backward


def _with_outputs(result: Account, outputs: ByOutput, found: Comparison, names: list[str]) -> Account:
    differences = list(outputs.differences)
    shown = {name for difference in differences for name in difference.outputs}
    if waves := found.counterexample:
        differences += first_differences(waves, [name for name in waves.expected if name not in shown])
    shown = {name for difference in differences for name in difference.outputs}
    unchanged = () if shown.intersection(outputs.unchanged) else outputs.unchanged
    return structs.replace(
        result,
        differences=tuple(sorted(differences, key=lambda difference: len(difference.waves))),
        unchanged=unchanged,
        undecided=tuple(name for name in names if name not in shown and name not in unchanged),
    )


def _port_changes(old: Interface, new: Interface) -> tuple[str, ...]:
    """A port's sign counts, since it decides how an instance extends it."""

    def described(port: Port) -> str:
        shape = "".join(f"[{left}:{right}]" for left, right in port.unpacked)
        sign = "signed " if port.signed else ""
        return f"a {port.width}-bit {sign}{port.direction}" + (f" array {shape}" if shape else "")

    was, now = ({port.name: port for port in interface.ports} for interface in (old, new))
    changes = [f"The {port.direction} `{name}` was removed." for name, port in was.items() if name not in now]
    changes += [f"The {port.direction} `{name}` was added." for name, port in now.items() if name not in was]
    changes += [
        f"`{name}` was {described(port)}, and is {described(now[name])}."
        for name, port in was.items()
        if now.get(name, port) != port
    ]
    return tuple(changes)
