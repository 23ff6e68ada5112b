// One adder with a carry in does all four operations.
module accumulator (
  input  logic       clk,
  input  logic       rst,
  input  logic [1:0] op,
  input  logic [7:0] a, b,
  output logic [7:0] total
);
  wire [7:0] operand = (op[0] ? b : a) ^ {8{op[1]}};
  always_ff @(posedge clk) total <= rst ? 8'd0 : total + operand + 8'(op[1]);
endmodule
