import json
from pathlib import Path

import pytest

import gatewright
from gatewright.api.sources import read_design
from gatewright.project import Collector, Discovery, Finder, FoundTest, Project, SourceProvider, Sources, collector

FILES = {
    "rtl/top.sv": '`include "defs.svh"\nmodule top #(parameter W = 1) (output [7:0] y); leaf u(y); endmodule\n',
    "rtl/leaf.sv": "module leaf(output [7:0] y); assign y = `BASE + `EXTRA; endmodule\n",
    "old/leaf.sv": "module leaf(output [7:0] y); endmodule\n",
    "inc/defs.svh": "`define BASE 10\n",
    "tb/tb.sv": "module tb; wire [7:0] y; top dut(y); monitor m(y); initial #2 $finish; endmodule\n",
    "tb/monitor.sv": 'module monitor(input [7:0] y); initial #1 if (y === 12) $display("PASS"); else $fatal; endmodule\n',
    "rtl.f": "+incdir+inc +define+EXTRA=2\nrtl/top.sv\nrtl/leaf.sv\n",
}


@pytest.fixture
def repository(project):
    return Project(project(FILES | {"harness.md": ""}))


@pytest.mark.parametrize("name", ["rtl", "rtl/*.sv", "rtl.f", "*.f"])
def test_a_folder_a_glob_and_a_list_give_the_same_files(repository, name):
    assert sorted(Collector(repository).expand(name)) == ["rtl/leaf.sv", "rtl/top.sv"]


@pytest.mark.parametrize("name", ["rtl/tops.sv", "rtls.f"])
def test_a_missing_file_is_an_error_unless_it_is_optional(repository, name):
    assert Collector(repository).expand(name, required=False) == []
    with pytest.raises(gatewright.InputError, match=f'there is no file "{name}". Did you mean'):
        Collector(repository).expand(name)


def test_discovery_gives_sources_options_and_tests(repository):
    assert Discovery(repository).provide(".", "top") == Sources(
        files=("rtl/top.sv", "inc/defs.svh", "rtl/leaf.sv"),
        includes=("inc",),
        defines={"EXTRA": "2"},
        tests=(FoundTest(("tb/tb.sv", "tb/monitor.sv")),),
    )


def test_a_search_among_listed_files_takes_every_match_and_nothing_else(repository):
    listed = ["old/leaf.sv", "rtl/leaf.sv", "tb/monitor.sv"]
    assert Finder(repository).needed(["rtl/top.sv"], among=listed) == ["old/leaf.sv", "rtl/leaf.sv"]


class Manifest(SourceProvider):
    @staticmethod
    def reads(path):
        return path.endswith(".json")

    def provide(self, path, target=""):
        path = self.project.locate(path)
        stated = json.loads(self.project.read(path))
        tests = (FoundTest(tuple(stated["test"])),)
        return Sources(tuple(stated["files"]), ("inc",), {"EXTRA": "2"}, {"W": "8"}, tests, (path,))


def test_a_new_provider_is_one_class(project, monkeypatch):
    monkeypatch.setattr(collector, "PROVIDERS", [Manifest, *collector.PROVIDERS])
    manifest = json.dumps({"files": ["rtl/top.sv"], "test": ["tb/tb.sv"]})
    unlisted = {"tb/other.sv": "module other; top dut(); initial $fatal; endmodule\n"}
    harness = project(FILES | unlisted | {"build.json": manifest, "harness.md": "---\nsources: build.json\n---\n"})
    pack = gatewright.compile_harness(harness)
    assert [check.files for check in pack.evaluator.checks] == [("tb/tb.sv", "tb/monitor.sv")]
    assert "build.json" in pack.files
    assert gatewright.check(harness).verdict == "pass"
    for built in (pack.evaluator, read_design(Path("build.json"))):
        assert (built.includes, built.defines, built.parameters) == (("inc",), (("EXTRA", "2"),), (("W", "8"),))
