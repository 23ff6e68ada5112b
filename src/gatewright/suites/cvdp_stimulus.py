"""A CVDP task's cocotb tests, recorded under Icarus as a Verilog testbench that Verilator can run."""

import itertools
import json

from .. import hdl
from ..gate import Verdict
from ..hdl import Design, Direction
from ..sim import Waves
from ..sim.portlog import LOG, columns, elements, escaped, print_ports
from ..sim.replaying import driver
from ..testing.cocotb import environment
from ..testing.cocotb.results import judge
from ..tools import Access, Files, InputError, Limits, run, scratch
from .cvdp_record import Record

_PROBE = "gatewright_probe"
_SECONDS, _MAX_STEPS = 30, 200_000
_TWO_STATE = str.maketrans("xz", "00")


def recorded(record: Record, design: Design) -> Files:
    """The testbench and its data, by name. The tests run once, with the design's default parameters."""
    sealed, face = hdl.seal(design, trusted=frozenset(design.files)), hdl.interface(design)
    assert face and isinstance(sealed, Design), "the design has been checked"
    if (top := record.env.get("TOPLEVEL", face.top)) != face.top:
        raise InputError(f"The cocotb tests drive a module that the answer is to hold. It is `{top}`.")
    ports = [port for port in face.ports if port.direction == Direction.INPUT]
    if not all(port.width for port in face.ports):
        raise InputError("A port is not made of bits, so the cocotb stimulus cannot be recorded.")
    signals = [elements(f"{escaped(face.top)}.{escaped(port.name)}", port) for port in ports]
    probe = f"""module {_PROBE};
  integer gatewright_log = $fopen("{LOG}", "w");
  always @({" or ".join(itertools.chain(*signals))}) begin {print_ports("$fstrobe", signals)} $fflush; end
endmodule
"""
    lines = _run(record, hdl.declare_first(sealed), probe).translate(_TWO_STATE).splitlines()
    rows = [line.split() for line, _ in itertools.groupby(lines) if line.endswith(".")][:_MAX_STEPS]
    if not rows:
        raise InputError("The cocotb tests drive no input.")
    waves = Waves(columns([port.name for port in ports], rows), tuple(each.name for each in face.clocks))
    return driver(face, waves).staged


def _run(record: Record, design: Design, probe: str) -> str:
    """The tests' own runner asks for Xcelium and its coverage, so the test module is run without it."""
    scripts = {path: text.encode() for path, text in record.harness.items()}
    tests = b"\n".join(data for path, data in scripts.items() if path.endswith(".py"))
    release = environment.releases(tests)[0]
    read, env = environment.setting(environment.python_for(release), 1)
    with scratch(scripts | design.staged | {f"{_PROBE}.sv": probe.encode()}) as folder:
        sources = [str(folder / path) for path in (*(each.path for each in design.sources), f"{_PROBE}.sv")]
        build = {"sources": sources, "build_args": ["-s", _PROBE]}
        asked = json.dumps(["icarus", design.top, [record.env.get("MODULE", "")], build])
        env = record.env | env | {"SIM": "icarus", "WAVES": "0", "PYTHONPATH": f"{env['PYTHONPATH']}:{folder / 'src'}"}
        argv = ["env", "--", "python", "-m", "gatewright_driver", asked]
        outcome = run(argv, folder, access=Access(read=read), limits=Limits(seconds=_SECONDS), env=env)
        finding = judge(outcome, folder, _SECONDS, is_pytest=False, needs_tests=True)
        if finding.verdict != Verdict.PASS:
            raise InputError(f"The cocotb tests do not pass the given design under Icarus. {finding.feedback}")
        return (folder / LOG).read_text()
