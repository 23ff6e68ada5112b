// Weak on purpose: it never counts to the top.
module tb;
  logic clk = 0, rst = 1, up = 0;
  logic [3:0] count;
  saturating_counter dut (.*);

  always #5 clk = ~clk;

  task automatic go(input logic direction, input int cycles, input logic [3:0] expected);
    up = direction;
    repeat (cycles) @(negedge clk);
    if (count !== expected) $fatal(1, "FAIL: count is %0d, expected %0d", count, expected);
  endtask

  initial begin
    @(negedge clk) rst = 0;
    go(1, 5, 5);
    go(0, 2, 3);
    go(0, 6, 0);
    $display("PASS");
    $finish;
  end
endmodule
