from pathlib import Path

import pytest

import gatewright
from tests.support import BROKEN, COUNTER, MODEL


def test_each_verdict_has_its_status(project, cli):
    project({"a.sv": MODEL, "b.sv": COUNTER, "c.sv": BROKEN, "d.sv": COUNTER.replace("<= q", "<= #7 q")})
    found = [cli("equiv", "a.sv", name, "--json") for name in ("b.sv", "c.sv", "d.sv", "e.sv")]
    assert [each.returncode for each in found] == [0, 1, 3, 2]
    assert [each.json.get("verdict") for each in found] == ["equivalent", "different", "unknown", None]
    assert [Path(each).read_text()[:5] for each in found[1].json["files"]] == ["$time", "// A "]
    assert "Driven at c.sv:2-4" in cli("equiv", "a.sv", "c.sv").stdout


def test_files_as_people_save_them(project):
    saved = ("\ufeff// Zähler\n" + COUNTER).replace("\n", "\r\n").encode() + "// Grüße".encode("latin-1")
    project({"my designs/old one.v": COUNTER, "my designs/new (2).SV": saved})
    assert gatewright.equiv("my designs/old one.v", "my designs/new (2).SV").verdict == "equivalent"


def test_folders_headers_data_and_parameters(project):
    rom = 'module top #(N = 1)(input [1:0] a, output [3:0] q); reg [3:0] m [0:3]; initial $readmemh("rom.hex", m);'
    project(
        {
            "old/top.sv": f"{rom} assign q = m[a] * N; endmodule",
            "old/rom.hex": "0 2 4 6",
            "new/top.sv": "module top #(N = 1)(input [1:0] a, output [3:0] q); twice u(a, q); endmodule",
            "new/twice.sv": '`include "inc/by.svh"\nmodule twice(input [1:0] a, output [3:0] q); assign q = a * `BY; endmodule',
            "new/inc/by.svh": "`define BY 2\n",
        }
    )
    assert gatewright.equiv("old", "new").verdict == "equivalent"
    assert gatewright.equiv("old", "new", parameters={"N": "2"}).verdict == "different"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (COUNTER + MODEL.replace("model", "other"), {}, "b.sv: there are several root modules: counter, other"),
        ("// nothing\n", {}, "b.sv: there is no module"),
        (COUNTER.replace("(en)", "(on)"), {}, "b.sv:4: use of undeclared identifier 'on'"),
        (COUNTER, {"top": "modle"}, 'Did you mean "model"'),
        (COUNTER, {"parameters": {"N": "1"}}, 'no parameter "N"'),
        (COUNTER, {"clocks": ["clock"]}, 'Did you mean "clk"'),
    ],
)
def test_bad_input_is_named(project, text, options, message):
    project({"a.sv": MODEL, "b.sv": text})
    with pytest.raises(gatewright.InputError, match=message):
        gatewright.equiv("a.sv", "b.sv", **options)
