import shlex

import pytest

import gatewright
from gatewright.project import Collector, Project, parse_command

FILES = {
    "harness.md": "",
    "top.sv": "module top; endmodule\n",
    "ip/top.sv": "module top; endmodule\n",
    "ip/only.sv": "module only; endmodule\n",
    "ip/ip.f": "top.sv\n",
    "cells.v": "module cell; endmodule\n",
    "inc/defs.svh": "",
}


@pytest.mark.parametrize(
    "command",
    [
        "iverilog -g2012 -v -o out.v -stb -Ptb.W=8 -D A=2 -DB -Iinc -l cells.v -y lib top.sv",
        "verilator --binary -CFLAGS -DC --top-module tb -GW=8 -DA=2 +define+B -Iinc -v cells.v -y lib top.sv",
        "vcs -sverilog -l log.v -top tb -pvalue+tb.W=8 +define+A=2+B +incdir+inc -v cells.v -y lib top.sv",
        "xrun -SV -DEBUG -TOP work.tb -DEFPARAM tb.W=8 -DEFINE A=2 -define B -INCDIR inc -V cells.v -Y lib top.sv",
        "qrun -gui -top tb -g/tb/W=8 +DEFINE+A=2+B +INCDIR+inc -v cells.v -y lib top.sv",
    ],
)
@pytest.mark.parametrize("through_list", [False, True])
def test_every_simulator_says_the_same(tmp_path, command, through_list):
    tool, *words = shlex.split(command)
    if through_list:
        (tmp_path / "all.f").write_text(" ".join(words).replace("-g2012 -v", ""))
        words = ["-f", "all.f"]
    found = parse_command([f"/bin/{tool}", *words], tmp_path, {})
    paths = [found.sources, found.libraries, found.library_folders, found.includes]
    assert paths == [(str(tmp_path / name),) for name in ("top.sv", "cells.v", "lib", "inc")]
    assert (found.defines, found.parameters, found.tops) == ({"A": "2", "B": "1"}, {"W": "8"}, ("tb",))


def test_a_run_gives_its_top_and_plusargs(tmp_path):
    found = parse_command(shlex.split("vsim -c -do run -L lib work.tb +seed=3 -GW=2"), tmp_path, {})
    assert (found.simulator, found.tops, found.plusargs, found.parameters) == (
        "questa",
        ("tb",),
        ("+seed=3",),
        {"W": "2"},
    )


@pytest.mark.parametrize(("option", "meant"), [("-f", "top.sv"), ("-file", "top.sv"), ("-F", "ip/top.sv")])
def test_only_capital_f_counts_from_the_list(project, option, meant):
    harness = project(FILES | {"all.f": f"{option} ip/ip.f\n"})
    assert Collector(Project(harness)).expand("all.f") == [meant]
    assert parse_command(["vcs", option, "ip/ip.f"], harness.parent, {}).sources == (str(harness.parent / meant),)


def test_a_list_that_only_makes_sense_from_its_own_folder_is_read_so(project):
    harness = project(FILES | {"all.f": "-f ip/ip.f\n", "ip/ip.f": "+incdir+.\ntop.sv\nonly.sv\n"})
    collector = Collector(Project(harness))
    assert (collector.expand("all.f"), collector.includes) == (["ip/top.sv", "ip/only.sv"], ["ip"])


def test_absent_folders_and_shadowed_libraries_are_passed_over(project):
    listing = "+incdir+gen+inc -y gen/lib +libext+.v\n-v ip/top.sv -v cells.v\n-GW=3\ntop.sv\n"
    collector = Collector(Project(project(FILES | {"all.f": listing})))
    assert collector.expand("all.f") == ["top.sv", "cells.v"]
    assert (collector.includes, collector.parameters) == (["inc"], {"W": "3"})


@pytest.mark.parametrize(
    ("listing", "message"),
    [("\n+incdir+$NOT_SET/inc\n", "all.f:2: there is no folder .* Set that variable"), ("-f all.f", "includes itself")],
)
def test_a_mistake_in_a_list_is_named(project, listing, message):
    with pytest.raises(gatewright.InputError, match=message):
        Collector(Project(project(FILES | {"all.f": listing}))).expand("all.f")
