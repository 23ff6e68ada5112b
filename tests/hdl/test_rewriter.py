from gatewright.hdl import Design
from gatewright.hdl.naming import modules
from gatewright.hdl.rewriter import Rewriter, replaced

SOURCE = "module top(input a, output y);\nassign y =\n  a;\nendmodule\n"


def text_of(design):
    return design.sources[0].text


def test_a_replacement_keeps_the_line_numbers_after_it():
    design = Design.of(SOURCE)
    changed = replaced(design, [(modules(design)["top"].members[0], "assign y = ~a;")])
    assert text_of(changed) == "module top(input a, output y);\nassign y = ~a;\n\nendmodule\n"


def test_insertions_keep_their_order_and_an_outer_replacement_wins():
    design = Design.of(SOURCE)
    assign, rewriter = modules(design)["top"].members[0], Rewriter(design)
    rewriter.replace(assign.assignments[0].right, "inner")
    rewriter.replace(assign, "outer")
    rewriter.insert_before(assign, "2 ")
    rewriter.insert_before(assign, "1 ")
    assert text_of(rewriter.applied()).splitlines()[1] == "2 1 outer"


def test_what_a_macro_supplies_is_left_alone():
    design = Design.of("`define DRIVE assign y = a;\nmodule top(input a, output y); `DRIVE endmodule\n")
    assign = modules(design)["top"].members[0]
    assert not Rewriter(design).can_edit(assign)
    assert replaced(design, [(assign, "")]) == design
