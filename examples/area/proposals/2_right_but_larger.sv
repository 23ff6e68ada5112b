// Negates both operands ahead of four adders.
module accumulator (
  input  logic       clk,
  input  logic       rst,
  input  logic [1:0] op,
  input  logic [7:0] a, b,
  output logic [7:0] total
);
  wire [7:0] minus_a = -a, minus_b = -b;
  wire [31:0] sums = {total + minus_b, total + minus_a, total + b, total + a};
  always_ff @(posedge clk) total <= rst ? 8'd0 : sums[8 * op +: 8];
endmodule
