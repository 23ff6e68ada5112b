from gatewright.hdl import Design, seal
from gatewright.hdl.slicing import Origin
from gatewright.sim import Waves
from gatewright.sim.probing import slicer

STORE = """\
module invert(input [3:0] i, output [3:0] o);
  if (1) begin wire [3:0] inner = ~i; assign o = inner; end
endmodule
module top(input clk, rst_n, write, pick, input [1:0] at, input [3:0] d, output [3:0] y, output reg [3:0] ones);
  reg [3:0] words [0:3];
  reg [3:0] q;
  wire [3:0] inverse;
  invert u(.i(d), .o(inverse));
  always @(posedge clk)
    if (write) words[at] <= inverse;
  always @(posedge clk or negedge rst_n)
    if (!rst_n) q <= 0;
    else case (at)
      2'd2: q <= words[at] + 4'd1;
      default: ;
    endcase
  assign y = pick ? q : d;
  always @* begin
    ones = 0;
    for (int k = 0; k < 4; k++)
      if (d[k]) ones = ones + 1;
  end
endmodule
"""
# rst_n, write, pick, at, d
CYCLES = [(0, 0, 0, 0, 0), (1, 1, 0, 2, 5), (1, 1, 0, 1, 9), (1, 0, 0, 2, 0), (1, 0, 0, 0, 0), (1, 0, 1, 0, 6)]


def sliced(signal, step):
    widths = {"rst_n": 1, "write": 1, "pick": 1, "at": 2, "d": 4}
    inputs = {
        name: [f"{row[place]:0{width}b}" for row in CYCLES for _ in "01"]
        for place, (name, width) in enumerate(widths.items())
    }
    waves = Waves(inputs | {"clk": ["0", "1"] * len(CYCLES)}, ("clk",))
    return slicer(seal(Design.of(STORE, "top")), waves).slice(signal, step)


def test_a_value_is_followed_through_a_hold_a_memory_and_an_instance_to_the_input():
    links, chain = sliced("y", 10), []
    link = links[0]
    while True:
        chain.append((link.signal, link.step, int(link.value, 2), link.origin, link.place and link.place.line))
        data = [links[source] for source in link.sources if links[source].signal not in ("pick", "at")]
        if not data:
            break
        (link,) = data
    assert chain == [
        ("y", 10, 11, Origin.ASSIGNED, 17),
        ("q", 10, 11, Origin.HELD, 11),
        ("q", 7, 11, Origin.LOADED, 14),
        ("words[2]", 6, 10, Origin.HELD, 9),
        ("words[2]", 3, 10, Origin.LOADED, 10),
        ("inverse", 2, 10, Origin.ASSIGNED, 8),
        ("u.o", 2, 10, Origin.ASSIGNED, 2),
        ("u.genblk1.inner", 2, 10, Origin.ASSIGNED, 2),
        ("u.i", 2, 5, Origin.ASSIGNED, 8),
        ("d", 2, 5, Origin.INPUT, None),
    ]


def test_a_held_value_names_the_tests_that_kept_it():
    held = sliced("q", 10)[0]
    assert [(test.place.text, test.value) for test in held.conditions] == [("!rst_n", "0"), ("at", "00")]


def test_blocking_assignments_in_a_loop_are_followed_one_by_one():
    links = [link for link in sliced("ones", 10) if link.signal == "ones"]
    assert [(link.place.text, int(link.value, 2)) for link in links] == [
        ("ones = ones + 1", 2),
        ("ones = ones + 1", 1),
        ("ones = 0", 0),
    ]
