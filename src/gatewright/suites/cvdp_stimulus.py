"""A CVDP task's cocotb tests, recorded under Icarus as a Verilog testbench that Verilator can run."""

import itertools

from .. import hdl
from ..hdl import Design
from ..pack import Cocotb
from ..sim import Simulator, Waves
from ..sim.portlog import columns
from ..sim.replaying import driver
from ..testing import Verdict
from ..testing.cocotb.test import CocotbTest
from ..testing.flow import Checkout
from ..tools import Files, InputError
from .cvdp_record import Record

_SECONDS, _MAX_STEPS = 30, 200_000
_TWO_STATE = str.maketrans("xz", "00")


def recorded(record: Record, design: Design) -> Files:
    """The testbench and its data, by name. The tests run once, with the design's default parameters."""
    sealed, interface = hdl.seal(design, trusted=frozenset(design.files)), hdl.interface(design)
    assert interface and isinstance(sealed, Design), "the design has been checked"
    if (top := record.env.get("TOPLEVEL", interface.top)) != interface.top:
        raise InputError(f"The cocotb tests drive a module that the answer is to hold. It is `{top}`.")
    if not all(port.width for port in interface.ports):
        raise InputError("A port is not made of bits, so the cocotb stimulus cannot be recorded.")
    finding, seen = _test(record, sealed).run_and_record(sealed)
    if finding.verdict != Verdict.PASS:
        raise InputError(f"The cocotb tests do not pass the given design under Icarus. {finding.feedback}")
    steps = zip(*seen.inputs.values(), strict=True) if seen else ()
    driven = ([value.translate(_TWO_STATE) for value in step] for step in steps if "".join(step).strip("xz"))
    rows = [row for row, _ in itertools.groupby(driven)][:_MAX_STEPS]
    if not seen or not rows:
        raise InputError("The cocotb tests drive no input.")
    return driver(interface, Waves(columns(list(seen.inputs), rows), seen.clocks)).staged


def _test(record: Record, design: Design) -> CocotbTest:
    """The tests' own runner asks for Xcelium and its coverage, so the test module is run without it."""
    scripts = {path: text.encode() for path, text in record.harness.items()}
    settings = {name: value for name, value in record.env.items() if name != "PYTHONPATH"}
    env = tuple(f"{name}={value}" for name, value in (settings | {"SIM": "icarus", "WAVES": "0"}).items())
    return CocotbTest(
        checkout=Checkout(scripts | dict(design.staged), design_paths=tuple(source.path for source in design.sources)),
        options=Cocotb(files=tuple(scripts), env=env),
        modules=(record.env.get("MODULE", ""),),
        simulator=Simulator.ICARUS,
        seconds=_SECONDS,
    )
