"""Mutation scoring against one Icarus compile and run for each mutant, on the same cores.

python -m benchmarks.mutation picorv32 [--cycles N] [--sample N]
python -m benchmarks.mutation grade [--design FILE] [--sample N]

The baseline runs a seeded sample of the mutants, outside the sandbox, and its time is scaled up to all of them. Its
testbench stops at the first mismatch.
"""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path

from msgspec import structs

import gatewright
from benchmarks.stopwatch import Stopwatch
from gatewright.hdl import Design, interface, roots, seal
from gatewright.hdl.edits import apply
from gatewright.mutation import Fate, GeneratedMutants, MutationRun, mutations
from gatewright.sim import Waves, replay
from gatewright.testing.vectors import WaveTest
from gatewright.tools import in_parallel, program, scratch


def instruction(rng, is_early):
    """A legal RV32I instruction that cannot trap. Early ones give the registers their first values."""
    rd, rs1, rs2, kind = rng.randrange(1, 8), rng.randrange(8), rng.randrange(8), rng.randrange(8)
    registers = rs2 << 20 | rs1 << 15 | rd << 7
    if is_early:
        return rng.getrandbits(20) << 12 | rd << 7 | 0x37
    return rng.choice([
        rng.getrandbits(20) << 12 | rd << 7 | rng.choice((0x37, 0x17)),
        rng.getrandbits(5 if kind in (1, 5) else 12) << 20 | rs1 << 15 | kind << 12 | rd << 7 | 0x13,
        (kind in (0, 5) and rng.getrandbits(1)) << 30 | registers | kind << 12 | 0x33,
        rng.getrandbits(6) << 25 | registers & ~0xF80 | rng.choice((0, 1, 4, 5, 6, 7)) << 12 | 0x463,
        rng.getrandbits(9) << 22 | rd << 7 | 0x6F,
        rng.getrandbits(10) << 22 | rng.choice((0, 1, 2, 4, 5)) << 12 | rd << 7 | 0x03,
        rng.getrandbits(7) << 25 | rs2 << 20 | rng.randrange(3) << 12 | 0x23,
    ])  # fmt: skip


def program_table(design, cycles):
    """picorv32 running random instructions, with every output compared before each rising edge."""
    rng = random.Random(0)
    rows = {port.name: ["0" * port.width] * cycles for port in interface(design).inputs}
    rows["resetn"] = [str(int(cycle > 3)) for cycle in range(cycles)]
    rows["mem_ready"] = ["1"] * cycles
    rows["mem_rdata"] = [f"{instruction(rng, cycle < 150):032b}" for cycle in range(cycles)]
    inputs = {name: [value for value in column for _ in "01"] for name, column in rows.items()}
    waves = Waves(inputs | {"clk": ["0", "1"] * cycles}, ("clk",))
    outputs = replay(design, waves).outputs
    assert outputs["trap"][-1] == "0"
    expected = {
        name: [each for value in column[::2] for each in (value, "x" * len(value))] for name, column in outputs.items()
    }
    return structs.replace(waves, expected=expected)


def table_bench(face, waves):
    """The leanest testbench for a table: it reads the rows from a file, so that compiling it costs almost nothing."""
    inputs, outputs = [port for port in face.inputs if port.name != "clk"], face.outputs
    given, seen = (sum(port.width for port in ports) for ports in (inputs, outputs))
    columns = [waves.inputs[port.name][::2] for port in inputs], [waves.expected[port.name][::2] for port in outputs]
    rows = [
        ("".join(first), "".join(second))
        for first, second in zip(*(zip(*each, strict=True) for each in columns), strict=True)
    ]
    data = "\n".join(a + b.replace("x", "0") + b.replace("0", "1").replace("x", "0") for a, b in rows)
    text = f"""module tb;
  {" ".join(f"{'reg' if port in inputs else 'wire'} [{port.width - 1}:0] {port.name};" for port in (*inputs, *outputs))}
  reg clk = 0;
  reg [{given + 2 * seen - 1}:0] rows [0:{len(rows) - 1}];
  reg [{seen - 1}:0] wanted, care;
  {face.top} dut(.*);
  initial begin
    $readmemb("rows.txt", rows);
    for (int row = 0; row < {len(rows)}; row++) begin
      {{{", ".join(port.name for port in inputs)}, wanted, care}} = rows[row];
      #1 if (({{{", ".join(port.name for port in outputs)}}} & care) !== wanted) $fatal(1);
      clk = 1;
      #1 clk = 0;
    end
  end
endmodule
"""
    return {"tb.sv": text.encode(), "rows.txt": data.encode()}


def baseline(design, edits, bench, sample):
    """Whether each of the first mutants is killed, and the time that all would take."""

    def is_killed(edit):
        with scratch(bench | {"design.sv": apply(design, [edit]).sources[0].data}) as folder:
            quiet = {"cwd": folder, "capture_output": True}
            subprocess.run(
                [program("iverilog"), "-g2012", "-stb", "-o", "run", "tb.sv", "design.sv"], check=True, **quiet
            )
            return subprocess.run([program("vvp"), "-n", "run"], **quiet).returncode != 0

    with Stopwatch() as watch:
        killed = in_parallel(is_killed, edits[:sample])
    watch.scale(len(edits) / len(killed))
    print(f"Icarus, scaled from {len(killed)} mutants: {watch}")
    return killed, watch


def picorv32(arguments):
    import pythondata_cpu_picorv32

    design = seal(Design.of(Path(pythondata_cpu_picorv32.data_location, "picorv32.v").read_bytes(), "picorv32"))
    waves, edits = program_table(design, arguments.cycles), mutations(design)
    with Stopwatch() as watch:
        run = MutationRun(GeneratedMutants(design, edits))
        run.kill(WaveTest(waves=waves))
    killed = {number: run.fates.get(number) == Fate.KILLED for number in range(len(edits))}
    print(f"{len(edits)} mutants, {sum(killed.values())} killed in {arguments.cycles} cycles: {watch}")
    plainly, slow = baseline(design, edits, table_bench(interface(design), waves), arguments.sample)
    same = sum(killed[number] == each for number, each in enumerate(plainly))
    print(f"{watch.against(slow)} The same verdict on {same} of {len(plainly)}.")


def grade(arguments):
    import pythondata_cpu_serv

    arguments.design = arguments.design or Path(pythondata_cpu_serv.data_location, "rtl", "serv_decode.v")
    source = Design.of(arguments.design.read_bytes(), path=arguments.design.name)
    design = seal(structs.replace(source, top=roots(source)[0]))
    with scratch() as folder:
        gatewright.write_testbench(reference=arguments.design, out=folder)
        command = [sys.executable, "-m", "gatewright", "grade", folder, "--golden", arguments.design, "--json"]
        with Stopwatch() as watch:
            found = json.loads(subprocess.run(command, capture_output=True).stdout)
        bench = (folder / "testbench.sv").read_bytes()
    print(f"{len(source.sources[0].data.splitlines())} lines, {found['mutants']}: {watch}")
    _, slow = baseline(design, mutations(design), {"tb.sv": bench}, arguments.sample)
    print(watch.against(slow))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=("picorv32", "grade"))
    parser.add_argument("--cycles", type=int, default=1100)
    parser.add_argument("--design", type=Path)
    parser.add_argument("--sample", type=int, default=60)
    arguments = parser.parse_args()
    {"picorv32": picorv32, "grade": grade}[arguments.work](arguments)
