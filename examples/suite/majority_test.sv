module tb;
  logic a, b, c, expected, actual;
  int mismatches = 0;

  RefModule reference (.a, .b, .c, .y(expected));
  TopModule dut (.a, .b, .c, .y(actual));

  initial begin
    for (int inputs = 0; inputs < 8; inputs++) begin
      {a, b, c} = inputs[2:0];
      #1 if (actual !== expected) mismatches++;
    end
    $display("Mismatches: %0d in 8 samples", mismatches);
    $finish;
  end
endmodule
