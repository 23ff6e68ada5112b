"""Small designs with handshakes, right and wrong."""

PORTS = """input clk, input rst, input in_valid, output in_ready, input [7:0] in_data,
  output out_valid, input out_ready, output [7:0] out_data"""

STAGE = f"""module stage({PORTS});
  reg full; reg [7:0] held;
  assign in_ready = !full || out_ready, out_valid = full, out_data = held;
  always @(posedge clk) begin
    if (in_ready) begin full <= in_valid; held <= in_data; end
    if (rst) full <= 0;
  end
endmodule
"""
ONE = STAGE.replace("module stage", "module block").replace("held <= in_data", "held <= in_data + 8'd1")
TWO = f"""{STAGE}module block({PORTS});
  wire valid, ready; wire [7:0] data;
  stage first(clk, rst, in_valid, in_ready, in_data, valid, ready, data);
  stage second(clk, rst, valid, ready, data + 8'd1, out_valid, out_ready, out_data);
endmodule
"""


def apb(ready):
    return f"""module block(input pclk, input presetn, input psel, input penable, input pwrite, input paddr,
  input [3:0] pwdata, output [3:0] prdata, output pready);
  reg [3:0] a, b; reg waited;
  assign prdata = paddr ? b : a, pready = {ready};
  always @(posedge pclk)
    if (!presetn) begin a <= 0; b <= 0; waited <= 0; end
    else begin
      waited <= psel && penable && !pready;
      if (psel && penable && pready && pwrite) if (paddr) b <= pwdata; else a <= pwdata;
    end
endmodule
"""


def wishbone(stall):
    return f"""module block(input clk, input rst, input wb_cyc_i, input wb_stb_i, input wb_we_i, input [3:0] wb_dat_i,
  output reg [3:0] wb_dat_o, output reg wb_ack_o, output wb_stall_o);
  reg [3:0] a;
  assign wb_stall_o = {stall};
  always @(posedge clk) begin
    wb_ack_o <= !rst && wb_stb_i && !wb_stall_o;
    wb_dat_o <= a;
    if (rst) a <= 0; else if (wb_stb_i && !wb_stall_o && wb_we_i) a <= wb_dat_i;
  end
endmodule
"""


def axi_lite(slow=False):
    """One register, which answers to both addresses."""
    return f"""module block(input clk, input rst, input awaddr, input awvalid, output awready, input [1:0] wdata,
  input wvalid, output wready, output reg bvalid, input bready, input araddr, input arvalid, output arready,
  output reg [1:0] rdata, output reg rvalid, input rready);
  reg [1:0] a; reg waited;
  assign awready = awvalid && wvalid && !bvalid, wready = awready, arready = !rvalid && {"waited" if slow else "1"};
  always @(posedge clk) begin
    waited <= !rst && arvalid && !arready;
    bvalid <= !rst && (awready || bvalid && !bready);
    rvalid <= !rst && (arvalid && arready || rvalid && !rready);
    if (arready) rdata <= a;
    if (rst) a <= 0; else if (awready) a <= wdata;
  end
endmodule
"""


def manager(protocol, pause=0):
    """Each transfer in becomes a request to its address, and the data that is read goes out."""
    ports, logic = _MANAGERS[protocol]
    return f"""module block({PORTS.replace("[7:0]", "[1:0]")}, {ports});
  localparam IDLE = 0, PAUSE = 1, ASK = 2, WAIT = 3, GIVE = 4;
  reg [2:0] state; reg [1:0] held; wire taken, answered; wire [1:0] answer;
  assign in_ready = state == IDLE, out_valid = state == GIVE, out_data = held;
  {logic}
  always @(posedge clk)
    if (rst) state <= IDLE;
    else if (in_valid && in_ready) begin held <= in_data; state <= {"PAUSE" if pause else "ASK"}; end
    else if (answered) begin held <= answer; state <= GIVE; end
    else if (state == PAUSE || state == ASK && taken) state <= state + 1;
    else if (out_valid && out_ready) state <= IDLE;
endmodule
"""


_WISHBONE = "output wb_cyc_o, output wb_stb_o, output [1:0] wb_adr_o, input wb_ack_i, input [1:0] wb_dat_i"
_IN_CYCLE = "assign wb_cyc_o = state == ASK || state == WAIT, wb_adr_o = held, answered = wb_ack_i, answer = wb_dat_i"
_MANAGERS = {
    "apb": (
        "output psel, output penable, output [1:0] paddr, input pready, input [1:0] prdata",
        "assign psel = state == ASK || penable, penable = state == WAIT, paddr = held;"
        " assign taken = 1, answered = penable && pready, answer = prdata;",
    ),
    "wishbone": (_WISHBONE, f"{_IN_CYCLE}, wb_stb_o = wb_cyc_o, taken = 1;"),
    "pipelined": (f"{_WISHBONE}, input wb_stall_i", f"{_IN_CYCLE}, wb_stb_o = state == ASK, taken = !wb_stall_i;"),
    "axi": (
        "output arvalid, input arready, output [1:0] araddr, input rvalid, output rready, input [1:0] rdata",
        "assign arvalid = state == ASK, araddr = held, rready = 1, taken = arready, answered = rvalid, answer = rdata;",
    ),
}
