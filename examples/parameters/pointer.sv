module pointer #(parameter DEPTH = 4) (
    input  logic clk,
    input  logic rst,
    output logic [$clog2(DEPTH)-1:0] q
);
  always_ff @(posedge clk)
    if (rst || q == DEPTH) q <= 0;
    else q <= q + 1;
endmodule
