"""Small suites in the published formats."""

import json

GATES = {"Prob001_and": "&", "Prob002_or": "|", "Prob003_xor": "^"}
TESTBENCH = """\
`timescale 1 ps/1 ps
`define ONE 1'b1
module tb();
	typedef struct packed { int errors; int clocks; } stats;
	stats stats1;
	reg clk = 0;
	initial forever #5 clk = ~clk;
	logic a = 0, b = 0;
	logic y_ref, y_dut;
	initial $dumpvars(1, tb_mismatch);
	wire tb_mismatch = y_ref !== y_dut;
	RefModule good1(.a, .b, .y(y_ref));
	TopModule top_module1(.a, .b, .y(y_dut));
	initial begin
		repeat (CYCLES) @(posedge clk) {a, b} <= {a, b} + 1;
		#1 $finish;
	end
	always @(negedge clk) begin
		stats1.clocks++;
		if (tb_mismatch) stats1.errors++;
	end
	final $display("Mismatches: %1d in %1d samples", stats1.errors, stats1.clocks);
endmodule
"""


def gate(operator, name="TopModule"):
    return f"module {name}(input a, input b, output y);\n  assign y = a {operator} b;\nendmodule\n"


def write_task(folder, name, reference, prompt="", cycles=8):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}_prompt.txt").write_text(prompt or f"Write TopModule, the gate of {name}.")
    (folder / f"{name}_ref.sv").write_text(reference)
    (folder / f"{name}_test.sv").write_text(TESTBENCH.replace("CYCLES", str(cycles)))


def gates(folder):
    """A suite like VerilogEval."""
    for name, operator in GATES.items():
        write_task(folder / "dataset_spec-to-rtl", name, gate(operator, "RefModule"))
    return folder


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def answers(path, *pairs):
    return write_lines(path, [{"task_id": task, "answer": answer} for task, answer in pairs])


def results(out):
    return [json.loads(line) for line in (out / "results.jsonl").read_text().splitlines()]


def verdicts(out):
    return [row["verdict"] for row in results(out)]
