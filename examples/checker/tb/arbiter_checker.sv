// Nothing is checked yet.
module arbiter_checker (
  input logic       clk,
  input logic       rst,
  input logic       hold,
  input logic [3:0] request,
  input logic [3:0] grant
);

endmodule
