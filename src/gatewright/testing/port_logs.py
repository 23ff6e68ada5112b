"""The logs that `hdl.monitors` write of a design's ports. A line has a time, a value for each port, and a dot."""

import itertools
from collections.abc import Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl import Design
from ..hdl.monitors import MOST_SAMPLES
from ..sim import Simulator, Waves, replay
from ..sim.recording import MAX_RECORDED_STEPS, Probe

_POWER_UP_STEPS, _FIRST_STEPS = 64, 400


class Recording(Struct, frozen=True):
    """All the ports of one instance, for a whole simulation."""

    log: str
    waves: Waves
    floats_at_power_up: bool | None = None
    """If the waves have a step before the log's first line, whether the inputs float in it."""

    @property
    def added_steps(self) -> int:
        return int(self.floats_at_power_up is not None)

    @staticmethod
    def of(interface: hdl.Interface, log: str, floats_at_power_up: bool | None = None) -> "Recording | None":
        """None if the log is not whole."""
        rows = [line.split() for line in log.splitlines()]
        if not rows or len(rows) >= MAX_RECORDED_STEPS or any(row[-1:] != ["."] for row in rows):
            return None
        probe = Probe.of(interface, "", interface.ports)
        seen = probe.waves([[str(step), *row[1:]] for step, row in enumerate(rows)])
        if seen is None or len(seen) != len(rows):
            return None
        recording = Recording(log, structs.replace(seen, times=()))
        return recording if floats_at_power_up is None else recording._with_first_step(floats_at_power_up)

    def from_power_up(self, design: Design) -> "Recording":
        """A clock that starts high, as cocotb's does, has an edge at time zero. In waves that needs a step before it.

        The edge may have seen the other inputs driven or floating, so a replay shows which.
        """
        if any(self.waves.inputs[clock][0] == "1" for clock in self.waves.clocks):
            for longer in map(self._with_first_step, (False, True)):
                replayed = longer._replayed(design, _POWER_UP_STEPS, 60)
                if replayed and longer._first_difference(replayed) is None:
                    outputs = {name: [replayed.outputs[name][0], *own] for name, own in self.waves.outputs.items()}
                    return structs.replace(longer, waves=structs.replace(longer.waves, outputs=outputs))
        return self

    def departure(self, design: Design, seconds: float) -> int | None:
        """The first step at which a replay on this design has other outputs. It is 0 if the design does not run."""
        for steps in (_FIRST_STEPS, len(self.waves))[len(self.waves) < 4 * _FIRST_STEPS :]:
            replayed = self._replayed(design, steps, seconds)
            if (step := self._first_difference(replayed) if replayed else 0) is not None:
                return step
        return None

    def _with_first_step(self, floats: bool) -> "Recording":
        seen = self.waves
        before = {name: "z" * len(own[0]) if floats else own[0] for name, own in seen.inputs.items()}
        before |= dict.fromkeys(seen.clocks, "0")
        inputs = {name: [before[name], *own] for name, own in seen.inputs.items()}
        outputs = {name: [own[0], *own] for name, own in seen.outputs.items()}
        return Recording(self.log, structs.replace(seen, inputs=inputs, outputs=outputs), floats)

    def _replayed(self, design: Design, steps: int, seconds: float) -> Waves | None:
        stimulus = Waves(self.waves.inputs, self.waves.clocks).window(0, steps)
        replayed = replay(design, stimulus, Simulator.ICARUS, seconds)
        return replayed if isinstance(replayed, Waves) else None

    def _first_difference(self, replayed: Waves) -> int | None:
        start, end = self.added_steps, len(replayed)
        pairs = (
            (list(own[start:end]), list(replayed.outputs[name][start:])) for name, own in self.waves.outputs.items()
        )
        steps = [_shared_length(logged, own) for logged, own in pairs if logged != own]
        return start + min(steps) if steps else None


def _shared_length(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the beginning that they share."""
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, first, second)))


def changed_outputs(names: Sequence[str], original: str, own: str) -> list[str]:
    """Those of the last columns, which have these names, that do not take the same values at the same times."""
    if original == own:
        return []
    logs = [[line.split() for line in log.splitlines() if line.endswith(" .")] for log in (original, own)]
    if not all(logs):
        return []
    if max(map(len, logs)) >= MOST_SAMPLES:
        end = min(float(rows[-1][0]) for rows in logs)
        logs = [[row for row in rows if float(row[0]) < end] for rows in logs]

    def changes(rows: list[list[str]], column: int) -> list[tuple[str, str]]:
        runs = itertools.groupby(rows, key=lambda row: row[column])
        return [(next(run)[0], value) for value, run in runs]

    columns = enumerate(names, -len(names) - 1)
    return [name for column, name in columns if changes(logs[0], column) != changes(logs[1], column)]
