// True, but most bugs keep it true.
module arbiter_checker (
  input logic       clk,
  input logic       rst,
  input logic       hold,
  input logic [3:0] request,
  input logic [3:0] grant
);
  always @(posedge clk) if (!rst) assert ((grant & (grant - 4'd1)) === 0);
endmodule
