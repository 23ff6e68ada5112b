module saturating_counter (
    input  logic       clk,
    input  logic       rst,
    input  logic       up,
    output logic [3:0] count
);
  always_ff @(posedge clk)
    if (rst) count <= 0;
    else if (up && count != 15) count <= count + 1;
    else if (!up && count != 0) count <= count - 1;
endmodule
