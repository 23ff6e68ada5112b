"""The check that runs cocotb tests."""

from typing import ClassVar

from ...sim import Simulator
from .base import Check, Count, Role, Seconds


class Cocotb(Check, frozen=True, kw_only=True):
    """`files` are the test modules, what they import or read, and any Verilog wrapper."""

    top: str = ""
    """The module that the tests drive, where that is a wrapper among the files."""
    simulator: Simulator | None = None
    release: str = ""
    """Of cocotb. By default it is told from the names that the tests use."""
    requires: tuple[str, ...] = ()
    """Other Python packages, such as `cocotb-bus==0.3.0`."""
    seed: Count = 1
    env: tuple[str, ...] = ()
    """`NAME=value`."""
    compose: str = ""
    """A Docker Compose file whose services build and run the tests, with the harness's folder at /code."""
    licensed: tuple[str, ...] = ()
    """Commercial programs on PATH that those services call. They may reach the network, for their licence."""
    control: bool = True
    """Whether a pass counts only once the test has been seen to fail on corrupted outputs."""
    timeout: Seconds = 300

    path_fields: ClassVar[tuple[str, ...]] = ("files", "compose")
    metrics: ClassVar[tuple[str, ...]] = ("tests", "failures")
    cost: ClassVar[int] = 1
    role: ClassVar[Role] = Role.PYTHON
    is_test: ClassVar[bool] = True
