"""The reference and the candidate at word level, and whether they are large or a gate-level netlist."""

from collections.abc import Sequence

from msgspec import Struct

from ..hdl import Design, Interface
from ..netlist.circuit import READ_SECONDS, require_ports
from ..netlist.frontend import Reading, shared_reading
from ..tools import in_parallel

_MANY_FLIP_FLOPS, _FEWEST_GATES = 200, 30


class Parts(Struct, frozen=True):
    """Two designs as Yosys reads them, before any bit-blasting."""

    interface: Interface
    reference: Reading
    candidate: Reading

    @staticmethod
    def of(interface: Interface, designs: Sequence[Design], memories: bool) -> "Parts":
        """Raises UnmodelledError."""

        readings = in_parallel(lambda design: shared_reading(design, READ_SECONDS, memories), designs, jobs=2)
        for reading in readings:
            require_ports(reading, interface)
        return Parts(interface, *readings)

    @property
    def is_large(self) -> bool:
        module = self.reference.module
        return (
            module.flip_flops + sum(shape.width * shape.size for shape in module.memories.values()) > _MANY_FLIP_FLOPS
        )

    @property
    def is_netlist(self) -> bool:
        """Whether the candidate is made of one-bit gates, and of far more of them than the reference has operators."""
        wanted, gates = (
            [cell for cell in reading.module.cells if cell.kind != "$buf"]
            for reading in (self.reference, self.candidate)
        )
        is_flat = all(len(cell.pins.get("Y") or cell.pins.get("Q") or cell.pins) == 1 for cell in gates)
        return is_flat and len(gates) > max(_FEWEST_GATES, 2 * len(wanted))
