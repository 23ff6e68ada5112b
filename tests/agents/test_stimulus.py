import gatewright
from gatewright import Status

LOCK = """\
module lock(input clk, rst, input [15:0] key, output reg open);
  reg half;
  always @(posedge clk)
    if (rst) {half, open} <= 0;
    else if (half && key == 16'hc0de)
      open <= 1;
    else
      half <= key == 16'h1234;
endmodule
"""
OWN = """\
module lock_tb;
  reg clk = 0, rst = 1; wire open;
  lock dut(clk, rst, 16'd0, open);
  always #5 clk = ~clk;
  initial begin #12 rst = 0; #40 if (open !== 0) $fatal(1); $display("my own test passed"); $finish; end
endmodule
"""
HARNESS = "---\nedit: [tb/tb.sv]\nsources: [lock.sv]\nchecks:\n{}\n---\n"


def test_the_user_s_own_tests_are_kept(project):
    checks = '  - simulate: tb/tb.sv\n    pass: "my own test passed"\n  - coverage: {line: 100, branch: 100}'
    result = gatewright.run(project({"harness.md": HARNESS.format(checks), "lock.sv": LOCK, "tb/tb.sv": OWN}))
    assert result.status == Status.ACCEPTED, result.reason
    assert not [line for line in result.diff.splitlines()[4:] if line.startswith("-")]
    assert "16'hc0de" in result.diff


def test_a_design_with_no_netlist_gets_random_stimulus(project):
    design = "module lock(input c, a, output reg y); always @(posedge c) if (a) y <= #3 1; else y <= 0; endmodule"
    files = {"harness.md": HARNESS.format("  - coverage: tb/tb.sv\n    top: my_tb"), "lock.sv": design}
    result = gatewright.run(project(files))
    assert result.status == Status.ACCEPTED and "module my_tb;" in result.diff


def test_a_checker_is_not_overwritten_with_stimulus(project):
    harness = HARNESS.format("  - coverage: [own.sv, tb/tb.sv]")
    files = {"lock.sv": LOCK, "own.sv": OWN.replace("always", "watch w(open); always"), "tb/tb.sv": ""}
    result = gatewright.run(project({"harness.md": harness, **files}))
    assert (result.status, result.iterations) == (Status.EXHAUSTED, 0)
