import pytest

import gatewright
from gatewright.project import Collector, Project

CORE = """\
CAPI=2:
name: acme:ip:top:1.0
filesets:
  rtl:
    files: [inc/defs.svh: {is_include_file: true}, top.sv, notes.txt: {file_type: user}]
    file_type: systemVerilogSource
    depend: [acme:ip:leaf]
  tb: {files: [tb.sv], file_type: systemVerilogSource}
parameters:
  FAST: {datatype: bool, paramtype: vlogdefine, default: true}
  WIDTH: {datatype: int, paramtype: vlogparam}
targets:
  default: {filesets: [rtl]}
  sim: {filesets: [rtl, "tool_icarus? (tb)"], default_tool: icarus, toplevel: tb, parameters: [FAST, WIDTH=4]}
"""
LEAF = """\
CAPI=2:
name: acme:ip:leaf:1.0
filesets: {rtl: {files: [leaf.sv], file_type: systemVerilogSource}}
targets: {default: {filesets: [rtl]}}
"""
BENDER = """\
package: {name: top}
dependencies:
  leaf: {git: "https://example.invalid/leaf.git", version: 1.0.0}
export_include_dirs: [inc]
sources:
  - top.sv
  - target: all(test, not(any(fpga, asic)))
    defines: {FAST: ~, WIDTH: 4}
    files: [tb.sv]
"""
FILES = dict.fromkeys(["harness.md", "top.sv", "tb.sv", "inc/defs.svh"], "")


def leaf_in(folder):
    return {f"{folder}/Bender.yml": "package: {name: leaf}\nsources: [leaf.sv]\n", f"{folder}/leaf.sv": ""}


def test_a_core_gives_its_dependencies_first_and_its_targets_options(project):
    collector = Collector(Project(project(FILES | {"top.core": CORE, "ip/leaf.core": LEAF, "ip/leaf.sv": ""})))
    assert collector.expand("top.core") == ["ip/leaf.sv", "inc/defs.svh", "top.sv"]
    assert collector.expand("top.core:sim")[-1] == "tb.sv"
    assert (collector.includes[0], collector.defines, collector.parameters) == ("inc", {"FAST": "1"}, {"WIDTH": "4"})


@pytest.mark.parametrize(
    ("folder", "more"),
    [
        (".bender/git/checkouts/leaf-0123abcd", {}),
        ("deps/leaf", {}),
        ("mine", {"Bender.local": "overrides: {leaf: {path: mine}}\n"}),
    ],
)
def test_a_bender_package_gives_the_dependencies_that_are_checked_out(project, folder, more):
    collector = Collector(Project(project(FILES | {"Bender.yml": BENDER} | leaf_in(folder) | more)))
    assert collector.expand("Bender.yml") == collector.expand("Bender.yml:test+fpga") == [f"{folder}/leaf.sv", "top.sv"]
    assert "FAST" not in collector.defines
    assert collector.expand("Bender.yml:test")[-1] == "tb.sv"
    assert {"FAST": "1", "WIDTH": "4", "TARGET_TEST": "1"}.items() <= collector.defines.items()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("top.core", CORE, "top.core: it needs .*acme:ip:leaf"),
        ("top.core:simm", CORE, 'there is no target "simm". Did you mean "sim"'),
        ("top.core", "CAPI=1\n", "top.core:1: a FuseSoC core starts with"),
        ("top.core", "CAPI=2:\nname: [", "FuseSoC cannot read this core"),
        ("Bender.yml", BENDER, "`leaf` is not checked out. Run `bender checkout`"),
        ("Bender.yml", BENDER.replace("asic)))", "asic))"), "is not a target expression"),
        ("Bender.yml", "package:\n\tname: top\n", "Bender.yml:2: this is not YAML"),
        ("Bender.yml:fgpa", "package: {name: a}\nsources: [{target: fpga, files: []}]", 'nothing. Did you mean "fpga"'),
        ("Bender.yml", "", "needs `package:`"),
    ],
)
def test_a_mistake_is_named(project, name, text, message):
    with pytest.raises(gatewright.InputError, match=message):
        Collector(Project(project(FILES | {name.partition(":")[0]: text}))).expand(name)
