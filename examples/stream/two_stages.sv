// The same block, with a register before the adder.
module increment (
    input clk, rst,
    input in_valid, output in_ready, input [3:0] in_data,
    output reg out_valid, input out_ready, output reg [3:0] out_data
);
  reg held_valid;
  reg [3:0] held_data;
  wire advance = !out_valid || out_ready;
  assign in_ready = !held_valid || advance;

  always @(posedge clk) begin
    if (in_ready) begin
      held_valid <= in_valid;
      held_data <= in_data;
    end
    if (advance) begin
      out_valid <= held_valid;
      out_data <= held_data + 4'd1;
    end
    if (rst) {held_valid, out_valid} <= 0;
  end
endmodule
