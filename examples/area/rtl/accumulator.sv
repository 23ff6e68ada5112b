// Adds or subtracts one of two operands in each cycle.
module accumulator (
  input  logic       clk,
  input  logic       rst,
  input  logic [1:0] op,
  input  logic [7:0] a, b,
  output logic [7:0] total
);
  always_ff @(posedge clk)
    if (rst) total <= 0;
    else case (op)
      0: total <= total + a;
      1: total <= total + b;
      2: total <= total - a;
      default: total <= total - b;
    endcase
endmodule
