"""Building the gate for one point in a run, with the hidden failures that had been disclosed by then."""

from collections.abc import Collection, Sequence

from msgspec import structs

from .. import hdl
from ..gate import Evidence, Finding, Gate
from ..pack import Equivalent, design_of, with_parameters
from ..sim import Waves
from ..tools import Files
from ..trace import Trace


def gate_of(trace: Trace, disclosed: Sequence[Waves | str], held_to: int | None, cached: bool = True) -> Gate:
    """The pack's gate, with what has been disclosed, and the design to which candidates must stay equivalent."""
    pack = trace.pack
    extra = [check for check in pack.evaluator.automatic if check.name in disclosed]
    if held_to is not None:
        # With its own defaults, so that it takes each parameter set as the candidate does.
        reference = hdl.expand(design_of(with_parameters(pack, ()), trace.candidate(trace.attempts[held_to])))
        files = {f"{hdl.RESERVED}start/{source.path}": source.data for source in reference.sources}
        pack = structs.replace(pack, files=pack.files | files)
        extra.append(Equivalent(name="same_behaviour", files=tuple(files)))
    return Gate(pack, [test for test in disclosed if isinstance(test, Waves)], extra, cached)


class VisibleGate:
    """All of a gate that an agent is given."""

    def __init__(self, gate: Gate) -> None:
        self.names = gate.names
        self._gate = gate

    def evaluate(self, candidate: Files, *, explain: bool = True) -> Evidence:
        return self._gate.evaluate(candidate, explain=explain)

    def screen(self, candidate: Files, failing: Collection[str]) -> Evidence:
        return self._gate.screen(candidate, failing)

    def waves(self, name: str, candidate: Files) -> Waves | None:
        return self._gate.waves(name, candidate)

    def failure_waves(self, finding: Finding, candidate: Files) -> Waves | None:
        return self._gate.failure_waves(finding, candidate)
