"""A small design with its testbenches, and an agent that follows a script."""

import subprocess

from gatewright import Proposal

COUNTER = """\
module counter(input clk, input rst, input en, output reg [3:0] q);
  always @(posedge clk)
    if (rst) q <= 0;
    else if (en) q <= q + 1;
endmodule
"""
BROKEN = COUNTER.replace("q + 1", "q - 1")
MODEL = COUNTER.replace("counter", "model")
BENCH = """\
`timescale 1ns/1ps
module tb;
  reg clk = 0, rst = 1, en = 0;
  wire enable = en;
  wire [3:0] q, want;
  integer errors = 0, samples = 0;
  counter dut(.clk(clk), .rst(rst), .en(enable), .q(q));
  model reference(.clk(clk), .rst(rst), .en(enable), .q(want));
  task clear; errors = 0; endtask
  always #5 clk = ~clk;
  initial begin : stimulus
    @(negedge clk) rst = 0;
    repeat (60) begin
      en = $random;
      @(negedge clk) samples = samples + 1;
      if (q !== (want ^ q ^ want) || q !== (^want === 1'bx ? q : want)) errors = errors + 1;
    end
    $finish;
  end
  final $display("Errors: %0d in %0d samples", errors, samples);
endmodule
""".replace("q !== (want ^ q ^ want) || ", "")
HARNESS = """\
---
edit: [rtl/counter.sv]
private: [tb/model.sv]
checks:
  - simulate: [tb/tb.sv, tb/model.sv]
    pass: "^Errors: 0 in"
{more}
---
Count up while `en` is high.
"""
VECTORS = "rst,en,q\n1,0,x\n0,1,0\n0,1,1\n0,0,2\n0,1,2\n1,1,3\n0,0,0\n"


def counter_project(design=COUNTER, more="hidden: []"):
    return {"harness.md": HARNESS.format(more=more), "rtl/counter.sv": design, "tb/tb.sv": BENCH, "tb/model.sv": MODEL}


class Scripted:
    """Writes each of `steps`, a text for rtl/counter.sv or files by path, and keeps the turns that it was given."""

    name = "scripted"

    def __init__(self, *steps):
        self.steps, self.turns = list(steps), []

    def __call__(self):
        return self

    def propose(self, turn):
        self.turns.append(turn)
        if not self.steps:
            return None
        step = self.steps.pop(0)
        step = step(turn) if callable(step) else step
        if isinstance(step, Proposal):
            return step
        for path, text in (step if isinstance(step, dict) else {"rtl/counter.sv": step}).items():
            turn.worktree.write(path, text.encode() if isinstance(text, str) else text)
        return Proposal(f"Step {len(self.turns)}")


def git(*arguments, cwd=None):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True, text=True).stdout


def commit_all(cwd=None):
    git("init", "-q", "-b", "main", cwd=cwd)
    git("add", "-A", cwd=cwd)
    git("commit", "-qm", "Start", cwd=cwd)
