module saturating_counter (
    input  logic       clk,
    input  logic       rst,
    input  logic       up,
    output logic [3:0] count
);
  logic [4:0] moved;
  assign moved = up ? count + 5'd1 : count - 5'd1;

  always_ff @(posedge clk) count <= rst ? 4'd0 : moved[4] ? count : moved[3:0];
endmodule
