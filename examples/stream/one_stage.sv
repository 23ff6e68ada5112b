// Adds one to each word of a stream, in one register stage.
module increment (
    input clk, rst,
    input in_valid, output in_ready, input [3:0] in_data,
    output reg out_valid, input out_ready, output reg [3:0] out_data
);
  assign in_ready = !out_valid || out_ready;

  always @(posedge clk) begin
    if (in_ready) begin
      out_valid <= in_valid;
      out_data <= in_data + 4'd1;
    end
    if (rst) out_valid <= 0;
  end
endmodule
