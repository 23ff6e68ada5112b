`timescale 1ns / 1ps
module fifo_tb;
  logic clk = 0, rst = 1, push = 0, pop = 0;
  logic [7:0] wdata = 0;
  wire [7:0] rdata, want_rdata;
  wire full, empty, want_full, want_empty;
  int errors = 0, samples = 0;

  fifo dut (.*);
  fifo_model model (.*, .rdata(want_rdata), .full(want_full), .empty(want_empty));

  always #5 clk = !clk;

  // Each phase leans towards pushing or popping, so that the FIFO fills and drains.
  task automatic phase(int cycles, int push_percent, int pop_percent);
    repeat (cycles) begin
      @(negedge clk);
      samples++;
      if ({rdata, full, empty} !== {want_rdata, want_full, want_empty}) errors++;
      rst   = $urandom % 100 == 0;
      push  = $urandom % 100 < push_percent;
      pop   = $urandom % 100 < pop_percent;
      wdata = 8'($urandom);
    end
  endtask

  initial begin
    repeat (4) begin
      phase(25, 80, 20);
      phase(25, 20, 80);
      phase(25, 60, 60);
    end
    $display("Errors: %0d in %0d samples", errors, samples);
    $finish;
  end
endmodule
