"""Lowering a design whose memories are whole: the part that does not depend on how their contents are modelled."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from ..hdl.modelling.constructs import UnmodelledError
from .frontend import Reading
from .logic import FALSE, Logic
from .lowering import Lowering
from .memories import WritePort, decoded
from .rtlil import ONE, Cell
from .words import Bit, Word, X


class LoweringWithMemories(Lowering, ABC):
    def __init__(self, reading: Reading, logic: Logic, inputs: Mapping[str, Word], floating: set[int]) -> None:
        super().__init__(reading, logic, inputs, floating)
        self.write_ports: dict[str, list[WritePort]] = {}
        """Of each memory that is read, once `finish` has run."""
        self._read_memories: list[str] = []
        for cell in self._module.cells:
            for index, bit in enumerate(cell.pins["DATA"] if cell.kind == "$memrd_v2" else ()):
                self._drivers[bit].append((cell, index))

    @abstractmethod
    def _word_at(self, memory: str, address: tuple[int, ...]) -> Word: ...

    def name_of(self, bit: int) -> str:
        """The variable that a stored bit belongs to, or nothing."""
        return self._names.get(bit, "")[1:]

    def finish(self) -> None:
        super().finish()
        for name in self._read_memories:  # the list grows
            cells = [cell for cell in self._module.cells if cell.kind == "$memwr_v2" and cell.memory == name]
            cells.sort(key=lambda cell: int(cell.parameters["PORTID"]))
            self.write_ports[name] = [self._write_port(cell) for cell in cells]
            super().finish()

    def _driven(self, bit: int, driver: int | Bit | tuple[Cell, int], owner: int) -> Bit:
        if isinstance(driver, int) or len(driver) == 3 or driver[0].kind != "$memrd_v2":
            return super()._driven(bit, driver, owner)
        cell, index = driver
        if cell.name not in self._results:
            self._results[cell.name] = self._read(cell)
        return self._results[cell.name][index]

    def _read(self, cell: Cell) -> Word:
        name, shape = cell.memory, self._module.memories[cell.memory]
        if cell.flag("CLK_ENABLE") or len(cell.pins["DATA"]) != shape.width or shape.offset < 0:
            raise UnmodelledError(f"The memory `{name[1:]}` has a port or a range that cannot be kept whole.")
        if name not in self._read_memories:
            self._read_memories.append(name)
        address, is_valid = decoded(self._words, shape, self.word(cell.pins["ADDR"]))
        return [self._words.pick(is_valid, bit, X) for bit in self._word_at(name, address)]

    def _write_port(self, cell: Cell) -> WritePort:
        shape, data = self._module.memories[cell.memory], self.word(cell.pins["DATA"])
        if not cell.flag("CLK_ENABLE") or len(data) != shape.width or any(bit[2] != FALSE for bit in data):
            raise UnmodelledError(f"The memory `{cell.memory[1:]}` is written without a clock, or with Z.")
        address, is_valid = decoded(self._words, shape, self.word(cell.pins["ADDR"]))
        return WritePort(
            self._events(cell.pins["CLK"][0], cell.flag("CLK_POLARITY")),
            address,
            [self._logic.both(is_valid, bit[0]) for bit in self.word(cell.pins["EN"])],
            data,
            [level == ONE for level in cell.constant("PRIORITY_MASK")],
        )
