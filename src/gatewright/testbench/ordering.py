"""Which inputs a table must change ahead of the others, so that a gate or a load does not race with its data."""

from collections.abc import Collection, Sequence

from ..netlist import Circuit, simulate
from ..sim import Waves

_PROBED_STEPS = 400


def early_inputs(circuit: Circuit, waves: Waves) -> tuple[str, ...]:
    """Those that give other outputs if they change last: a latch's gate, and the data of an asynchronous load.

    None, unless changing them first gives the outputs that `waves` expects.
    """
    names, probe = [name for name in waves.inputs if name not in waves.clocks], waves.window(0, _PROBED_STEPS)
    singly = [[name] for name in names]
    if not names[1:] or (_agrees(circuit, probe, singly) and _agrees(circuit, probe, singly[::-1])):
        return ()
    early = tuple(name for name in names if not _agrees(circuit, probe, [set(names) - {name}, [name]]))
    is_order = 0 < len(early) < len(names) and _agrees(circuit, waves, [early, set(names) - set(early)])
    return early if is_order else ()


def _agrees(circuit: Circuit, waves: Waves, phases: Sequence[Collection[str]]) -> bool:
    """Whether the outputs are as expected when, in each step, the inputs change one phase after another."""
    count, inputs = len(phases), {}
    for name, column in waves.inputs.items():
        place = next((number for number, phase in enumerate(phases) if name in phase), 0)
        delayed = ["x" * len(column[0])] * place + [value for value in column for _ in range(count)]
        inputs[name] = delayed[: count * len(column)]
    seen = simulate(circuit, Waves(inputs, waves.clocks)).outputs
    outputs = {name: column[count - 1 :: count] for name, column in seen.items()}
    return not any(Waves({}, (), waves.expected, outputs).mismatches())
