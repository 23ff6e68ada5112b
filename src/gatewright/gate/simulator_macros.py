"""A simulator's own macros, such as `__ICARUS__`. A test sees them defined, and a proof or a netlist never does."""

from collections import Counter
from collections.abc import Callable, Sequence

from ..hdl import Design, Diagnostic, Refusal
from ..hdl.simulation_only import lines_that_depend_on, mentions, with_macros
from ..sim import Simulator
from ..sim.building import ADAPTERS
from ..testing import Test


def as_simulated(design: Design, start: Callable[[], Design], tests: Sequence[Test]) -> Design | Refusal:
    """The design with the macros of the simulator that will run it. Only the user's own code may depend on them."""
    if not tests or not any(mentions(design, adapter.MACROS) for adapter in ADAPTERS.values()):
        return design
    first = start()
    for simulator, adapter in ADAPTERS.items() if design.files != first.files else ():
        allowed = Counter(line.message for line in lines_that_depend_on(first, adapter.MACROS))
        for line in lines_that_depend_on(design, adapter.MACROS):
            allowed[line.message] -= 1
            if allowed[line.message] < 0:
                why = f"this depends on a macro that {simulator.title()} defines, so the hardware would differ from it."
                return Refusal((Diagnostic(line.path, line.line, why),))
    test = tests[0]
    if test.sets_own_macros:
        return design
    sealed = test.seal(with_macros(design, ADAPTERS[Simulator.ICARUS].MACROS))
    chosen = test.simulator_for(sealed) if isinstance(sealed, Design) else test.simulator or Simulator.ICARUS
    return with_macros(design, ADAPTERS[chosen].MACROS) if chosen else design
