`timescale 1ns/1ps
module lane #(parameter PRE_REGISTER = 1) (output reg done = 0);
  reg clk = 0, rst = 1, ack = 0;
  reg [31:0] word = 0;
  wire cyc;
  wire [15:0] count;
  integer seed = 1, want = 0, unused;
  serv_rf_top #(.PRE_REGISTER(PRE_REGISTER)) dut (
    .clk(clk), .i_rst(rst), .i_timer_irq(1'b0), .o_ibus_cyc(cyc), .i_ibus_rdt(word), .i_ibus_ack(ack),
    .i_dbus_rdt(32'd0), .i_dbus_ack(1'b0), .i_ext_rd(32'd0), .i_ext_ready(1'b0), .o_lui_count(count));
  always #5 clk = ~clk;
  initial begin
    unused = $value$plusargs("seed=%d", seed);
    repeat (2) begin
      rst = 1;
      want = 0;
      repeat (4) @(negedge clk);
      rst = 0;
      repeat (30) begin
        @(negedge clk);
        while (cyc !== 1) @(negedge clk);
        if (count !== want) $fatal(1, "FAIL at time %0t: o_lui_count is %0d, expected %0d", $time, count, want);
        word = $random(seed);
        case (word[31:30])
          0: word[6:0] = 7'b0010111;                        // AUIPC
          1: word[19:0] = {8'd0, word[11:7], 7'b0010011};   // ADDI from x0
          default: begin word[6:0] = 7'b0110111; want = want + 1; end
        endcase
        ack = 1;
        @(negedge clk) ack = 0;
      end
    end
    done = 1;
  end
endmodule

module tb;
  wire [1:0] done;
  lane #(0) after_decoder(done[0]);
  lane #(1) before_decoder(done[1]);
  initial #200000 $fatal(1, "FAIL: the core stopped fetching");
  initial begin
    wait (&done) $display("PASS");
    $finish;
  end
endmodule
