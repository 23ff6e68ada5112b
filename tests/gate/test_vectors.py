import pytest

import gatewright
from tests.support import BROKEN, COUNTER, VECTORS, Scripted

HARNESS = "---\nedit: rtl/counter.sv\nchecks:\n  - vectors: table.csv\nhidden: []\n---\n"


def checked(project, table=VECTORS, design=COUNTER):
    return gatewright.check(project({"harness.md": HARNESS, "rtl/counter.sv": design, "table.csv": table}))


SAVED = {
    "clean": VECTORS,
    "byte-order mark and CRLF": "\ufeff" + VECTORS.replace("\n", "\r\n"),
    "semicolons": VECTORS.replace(",", ";"),
    "tabs": VECTORS.replace(",", "\t"),
    "spaces": VECTORS.replace(",", " , "),
    "a title and empty rows": "Zähler test, 2nd draft\n,,\n\n" + VECTORS.replace("\n0,0,2", "\n,,\n\n0,0,2"),
    "other case": VECTORS.upper(),
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in row.split(",")) for row in VECTORS.split()),
    "trailing separators": VECTORS.replace("\n", ",\n"),
    "marked numbers": VECTORS.replace(",3", ",4'h3").replace(",2", ",0b10").replace(",x", ","),
    "time and clock": "\n".join(
        f"{'time,clk' if not n else f'{n}ns,1'},{row}" for n, row in enumerate(VECTORS.split())
    ),
    "numbered rows and a range": "\n".join(
        f"{n},{row}" if n else "#,rst,en,q[3:0]" for n, row in enumerate(VECTORS.split())
    ),
    "Markdown": "\n".join(
        f"| {row.replace(',', ' | ')} |" for row in VECTORS.replace("\n", "\n---,---,---\n", 1).split()
    ),
    "remarks": "\n".join(f"{row},{'as planned' if n else 'Remarks'}" for n, row in enumerate(VECTORS.split())),
    "fenced": f"```csv\n{VECTORS}```\n",
    "a first row of x": VECTORS.replace("\n", "\nx,x,x\n", 1),
    "comments": "# the counter\n" + VECTORS.replace("\n1,1", "\n// reset again\n1,1"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it(project, name):
    assert checked(project, SAVED[name]).checks[0].metrics == {"mismatches": 0, "samples": 6}
    assert checked(project, SAVED[name], BROKEN).checks[0].metrics == {"mismatches": 4, "samples": 6}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("rst,en,q\n", "table.csv:1: the table has no rows of values"),
        ("1,0,0\n", "table.csv:1: the table needs a first row that names the ports"),
        (VECTORS.replace("en,q", "en,qq"), 'table.csv:1: "qq" is not a port of `counter`. Did you mean "q"?'),
        ("rst,q\n1,0\n", 'table.csv:1: the input "en" has no column'),
        (VECTORS + "0,1,ff\n", 'table.csv:9: "ff" in column "q" is not a value'),
        (VECTORS + "#DIV/0!,1,0\n", 'table.csv:9: "#DIV/0!" in column "rst" is not a value'),
        (VECTORS + "0,1\n", "table.csv:9: the row's 2 cells do not match"),
        ("rst,en,q\n0,0,0010\n", 'table.csv:2: "0010" in column "q" looks binary'),
        (VECTORS.replace("en,q", "en,q[3]"), 'table.csv:1: "q[3]" is part of a port'),
        (VECTORS.replace("en,q", "en,q[3:2]"), 'table.csv:1: "q[3:2]" is part of a port'),
        ("clk,rst,en,q\n0,1,0,x\n1,1,0,0\n", 'table.csv:1: "clk" changes from row to row'),
        (VECTORS.encode("utf-16"), "table.csv:1: this is not UTF-8 text"),
    ],
)
def test_a_mistake_in_a_table_is_named(project, table, message):
    with pytest.raises(gatewright.InputError) as raised:
        checked(project, table)
    assert message in str(raised.value)


def test_a_table_that_expects_nothing_is_no_pass(project):
    assert checked(project, "rst,en,q\n1,0,x\n0,1,\n").verdict == "error"


def test_an_undriven_output_fails(project):
    assert (
        "Z (undriven)"
        in checked(project, design="module counter(input clk, rst, en, output [3:0] q); endmodule").feedback
    )


def test_an_output_cannot_become_an_input(project):
    design = "module counter(input a, output y, z); assign y = a, z = a; endmodule"
    harness = project({"harness.md": HARNESS, "rtl/counter.sv": design, "table.csv": "a,y,z\n0,0,1\n1,1,0\n"})
    agent = Scripted("module counter(input a, z, output y); assign y = !z; endmodule")
    assert gatewright.run(harness, agent=agent).status == "exhausted"
    assert "`z` must be an output" in agent.turns[1].feedback


def test_a_range_in_a_heading_is_the_port_s_width(project):
    assert "`q` is 4 bits wide" in checked(project, VECTORS.replace("en,q", "en,q[1:0]")).feedback


def test_ports_that_differ_in_case_and_one_named_time(project):
    design = "module counter(input q, output Q, Time); assign Q = q, Time = !q; endmodule"
    assert checked(project, "q,Q,Time\n0,0,1\n1,1,0\n", design).verdict == "pass"
    assert checked(project, "q,Q,Time\n0,0,1\n1,1,1\n", design).verdict == "fail"


def test_an_output_with_a_clock_s_name_cannot_be_dropped(project):
    design = "module counter(input a, output y, div_clk); assign y = a, div_clk = a; endmodule"
    harness = project({"harness.md": HARNESS, "rtl/counter.sv": design, "table.csv": "a,y,div_clk\n0,0,1\n1,1,0\n"})
    agent = Scripted("module counter(input a, output y); assign y = a; endmodule")
    assert gatewright.run(harness, agent=agent).status == "exhausted"


def test_falling_edges_signed_values_and_wide_ports(project):
    design = "module counter(input ck, input signed [99:0] d, output reg signed [99:0] q); always @(negedge ck) q <= -d; endmodule"
    assert checked(project, f"d,q\n5,x\n{2**80},-5\n0,{-(2**80)}\n", design).verdict == "pass"
