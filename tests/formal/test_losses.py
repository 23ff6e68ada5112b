import pytest

from gatewright.formal.losses import LossKind, losses
from gatewright.hdl import Design, seal

UNIT = """
module stage(input clk, input rst_n, input d, output reg q);
  always @(posedge clk or negedge rst_n) if (!rst_n) q <= 0; else q <= d;
endmodule
module unit(input clk, input rst_n, input go, input stop, input [3:0] data,
            output ready, output reg [3:0] held, output late, output reg busy);
  localparam IDLE = 0, RUN = 1, DONE = 2;
  reg [1:0] state;
  reg full;
  reg [3:0] seen = 0;
  stage delay(.clk(clk), .rst_n(rst_n), .d(seen[0]), .q(late));
  assign ready = !full && state == IDLE;
  always @(posedge clk) seen <= data;
  always @(posedge clk) if (!rst_n) full <= 0; else full <= go && !stop;
  always @(posedge clk) if (go && !full) held <= data;
  always @(posedge clk)
    if (!rst_n) state <= IDLE;
    else case (state)
      IDLE: if (go && !full) state <= RUN;
      RUN: if (stop) state <= DONE;
      default: state <= IDLE;
    endcase
  always @* begin
    busy = 0;
    if (state == RUN || state == DONE) busy = 1;
  end
endmodule
"""


def account(old, new):
    assert old in UNIT
    found = losses(seal(Design.of(UNIT, "unit")), seal(Design.of(UNIT.replace(old, new), "unit")), seconds=20)
    assert not found.unknown
    return [(loss.kind, loss.message) for loss in found.found]


@pytest.mark.parametrize(
    ("old", "new", "kind", "message"),
    [
        ("if (!rst_n) full", "if (stop) full", LossKind.RESET, "`full`: no longer reset by `rst_n`."),
        ("if (!rst_n) q <= 0; else q", "q", LossKind.RESET, "`delay.q`: no longer reset by `rst_n`."),
        ("seen = 0", "seen", LossKind.RESET, "`seen`: no longer given an initial value."),
        (
            "posedge clk) seen",
            "negedge clk) seen",
            LossKind.CLOCKING,
            "`seen`: clocked on `negedge clk`, in place of `posedge clk`.",
        ),
        ("busy = 0;", "", LossKind.LATCH, "`busy`: now a latch, or in a combinational loop."),
        ("state <= DONE", "state <= IDLE", LossKind.UNREACHABLE, "`state`: can no longer be in state 2."),
        ("seen <= data;", ";", LossKind.UNREACHABLE, "`seen`: no longer ever changes."),
        (".d(seen[0])", ".d(data[0])", LossKind.UNSEEN, "`seen`: no longer seen at any output."),
        ("go && !stop", "go", LossKind.DEPENDENCE, "`held`: no longer dependent on `stop`."),
        ("ready = !full && ", "ready = ", LossKind.TERM, "`ready`: no longer computed from `full`."),
    ],
)
def test_each_kind_of_loss_is_named(old, new, kind, message):
    assert (kind, message) in account(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("full", "occupied"),
        ("held <= data", "held <= ~data"),
        ("if (go && !full) held", "if (go && !full && !stop) held"),
        ("if (go && !full) held", "if (!rst_n) held <= 0; else if (go && !full) held"),
    ],
)
def test_a_rename_or_an_addition_loses_nothing(old, new):
    assert account(old, new) == []


def test_a_design_with_no_netlist_has_no_account():
    odd = UNIT.replace("busy = 0;", "busy = 0; wait (go);")
    assert "wait" in losses(seal(Design.of(UNIT, "unit")), seal(Design.of(odd, "unit"))).unknown


def test_giving_a_block_its_edge_loses_nothing_and_taking_it_away_does():
    right, wrong = (seal(Design.of(text, "unit")) for text in (UNIT, UNIT.replace("posedge clk) seen", "clk) seen")))
    assert losses(wrong, right, seconds=0).found == ()
    assert [loss.kind for loss in losses(right, wrong, seconds=0).found] == [LossKind.CLOCKING]
