// The same behaviour from a shift register, with the oldest word at the bottom.
module fifo (
    input  logic       clk,
    input  logic       rst,
    input  logic       push,
    input  logic [7:0] wdata,
    input  logic       pop,
    output logic [7:0] rdata,
    output logic       full,
    output logic       empty
);
  logic [31:0] words;
  logic [ 3:0] valid;

  assign full  = valid[3];
  assign empty = !valid[0];
  assign rdata = valid[0] ? words[7:0] : 8'h00;

  wire [31:0] kept = pop ? words >> 8 : words;
  wire [ 3:0] still = pop ? valid >> 1 : valid;
  wire [ 3:0] slot = push && !full ? ~still & {still[2:0], 1'b1} : 4'b0000;

  always_ff @(posedge clk) begin
    valid <= rst ? 4'b0000 : still | slot;
    for (int i = 0; i < 4; i++) words[8*i+:8] <= slot[i] ? wdata : kept[8*i+:8];
  end
endmodule
