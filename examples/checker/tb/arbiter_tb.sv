module arbiter_tb;
  logic clk = 0, rst = 1, hold = 0;
  logic [3:0] request = 0;
  wire [3:0] grant;

  arbiter dut (.*);
  arbiter_checker watch (.*);

  always #5 clk = ~clk;
  initial begin
    repeat (600) begin
      @(negedge clk);
      {hold, request} = 5'($urandom);
      rst = $urandom % 24 == 0;
    end
    $display("PASS");
    $finish;
  end
endmodule
