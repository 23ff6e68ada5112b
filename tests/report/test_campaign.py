from xml.etree import ElementTree

import pytest

from gatewright import InputError
from gatewright.api.campaigns import bench
from gatewright.api.reports import write_report
from tests.suites.samples import answers, gate, gates

AND = "Prob001_and"


def test_the_report_has_the_tables_and_a_case_for_each_row(tmp_path):
    suite, out = gates(tmp_path / "suite"), tmp_path / "out"
    bench("verilog-eval", suite, out, answers=answers(tmp_path / "a", (AND, gate("&")), (AND, gate("|")), ("<b>", "x")))
    page = write_report(out, out=tmp_path / "report.html").read_text()
    assert ("1 of 3 pass" in page, "50.0% (5%-95%)" in page, "<b>" in page) == (True, True, False)
    cases = ElementTree.parse(write_report(out, out=tmp_path / "report.xml")).iter("testcase")
    assert [[each.tag for each in case if each.tag in ("failure", "error")] for case in cases] == [
        [],
        ["failure"],
        ["error"],
    ]
    with pytest.raises(InputError, match="not the folder of a `gatewright bench` campaign"):
        write_report(suite, out=tmp_path / "report.html")
