module pointer_tb #(parameter DEPTH = 4);
  logic clk = 0, rst = 1;
  wire [$clog2(DEPTH)-1:0] q;
  pointer #(.DEPTH(DEPTH)) dut (.*);

  initial begin
    for (int cycle = 0; cycle < 3 * DEPTH; cycle++) begin
      #1 clk = 1;
      #1 clk = 0;
      rst = 0;
      if (q !== cycle % DEPTH) $fatal(1, "q is %0d, not %0d", q, cycle % DEPTH);
    end
    $display("PASS");
    $finish;
  end
endmodule
