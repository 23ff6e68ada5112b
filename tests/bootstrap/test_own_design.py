import pytest

import gatewright
from gatewright.gate import Gate


def bench(module, want):
    return (
        f"module tb; wire [3:0] y; {module} dut(y);\n"
        f'initial begin #1 if (y !== {want}) $fatal(1, "wrong"); $display("PASS"); $finish; end endmodule\n'
    )


FILES = {
    "rtl/one.v": "module one(output [3:0] y); assign y = 1; endmodule\n",
    "rtl/more.v": "module more(output [3:0] y); wire [3:0] x; one o(x); assign y = x + `STEP; endmodule\n",
    "one.v": "module one(output [3:0] y); assign y = 7; endmodule\n",
    "tb/one.v": bench("one", 1),
    "tb/more.v": bench("more", 3),
    "harness.md": """\
---
edit: rtl/
checks:
  - simulate: tb/one.v
    name: one
    design: one
  - command: iverilog -g2012 -DSTEP=2 -o sim tb/more.v rtl/more.v rtl/one.v && vvp sim
    name: more
    design: {top: more, sources: [rtl/more.v, rtl/one.v], defines: [STEP=2]}
---
""",
}


@pytest.mark.parametrize(
    ("path", "old", "new", "verdicts"),
    [
        ("rtl/one.v", "", "", ["pass", "pass"]),
        ("rtl/more.v", "+", "-", ["pass", "fail"]),
        ("rtl/more.v", "endmodule", "", ["pass", "fail"]),
        ("rtl/one.v", "= 1", "= 2", ["fail"]),
    ],
)
def test_each_check_has_its_own_top_sources_and_defines(project, path, old, new, verdicts):
    pack = gatewright.compile_harness(project(FILES))
    evidence = Gate(pack).evaluate(pack.start | {path: FILES[path].replace(old, new).encode()})
    assert [finding.verdict for finding in evidence.checks][: len(verdicts)] == verdicts, evidence.feedback


def test_a_command_never_compiles_an_editable_file_that_its_design_leaves_out(project):
    harness = project(FILES | {"harness.md": FILES["harness.md"].replace("[rtl/more.v, rtl/one.v]", "rtl/more.v")})
    (harness.parent / "one.v").unlink()
    evidence = gatewright.check(harness)
    assert evidence.verdict != "pass"
    assert "rtl/one.v" in evidence.feedback


def test_an_unknown_top_is_named(project):
    with pytest.raises(gatewright.InputError, match=r'harness.md:6: there is no module "onee". Did you mean "one"'):
        gatewright.check(project(FILES | {"harness.md": FILES["harness.md"].replace("design: one", "design: onee")}))
