"""Stopping a simulation that waits for ever on a corrupted design, by its own processor time.

That time depends neither on the build before it nor on the machine's load.
"""

import math
import re

from ...pack import Command
from .stand_ins import Call, Reply

SIMULATION_ENDED = "gatewright-simulation-ended"
"""The stand-in that is told a simulation's exit status, and what the shell's `times` printed before and after it."""
_KILLED = "137"
_SPARE_SECONDS, _FACTOR = 1, 3
_TIMED = """\
times >"$call.before"
({limit}{command}); status=$?
times >"$call.times"
"$hook/bin/{ended}" "$status" "$(<"$call.before")" "$(<"$call.times")"
exit "$status"
"""


class SimulationLimit:
    """Measures simulations, and stops any that takes more than `seconds`, unless that is 0."""

    def __init__(self, seconds: int = 0) -> None:
        self.longest = 0.0
        self.seconds = seconds
        self.failures = 0
        """How many simulations ended with a status other than 0, or were stopped."""

    @classmethod
    def of(cls, check: Command) -> "SimulationLimit":
        return cls(math.ceil(check.simulation_timeout or 0))

    @property
    def far_longer(self) -> int:
        """The seconds after which a simulation is taken to hang, by those that have been measured."""
        return math.ceil(_SPARE_SECONDS + _FACTOR * self.longest)

    def applied(self, reply: Reply) -> Reply:
        limit = f"ulimit -t {self.seconds}; " if self.seconds else ""
        return Reply(_TIMED.format(limit=limit, command=reply.command, ended=SIMULATION_ENDED))

    def was_reached(self, ending: Call) -> bool:
        """Takes note of one simulation's time. A shell that became the stand-in has already counted its build."""
        used = _seconds(ending.argv[-1]) - _seconds(ending.argv[-2]) if len(ending.argv) > 2 else 0
        self.longest = max(self.longest, used)
        self.failures += ending.argv[1:2] != ("0",)
        return bool(self.seconds) and ending.argv[1:2] == (_KILLED,) and used > self.seconds / 2


def _seconds(times: str) -> float:
    parts = re.findall(r"(\d+)m(\d+)[.,](\d+)s", times)
    return sum(60 * int(minutes) + float(f"{whole}.{fraction}") for minutes, whole, fraction in parts)
