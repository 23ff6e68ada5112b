module credits #(parameter MAX = 4) (input clk, input take, input give, output reg [2:0] count = MAX);
  always @(posedge clk)
    if (take && !give && count != 0) count <= count - 1;
    else if (give && !take) count <= count + 1;
`ifdef FORMAL
`ifdef POLITE
  always @* if (count == MAX) assume (!give);
`endif
  always @* in_range: assert (count <= MAX);
  always @* runs_out: cover (count == 0);
`endif
endmodule
