module tb;
  logic [3:0] binary, code, last, changed;
  gray dut (.binary, .code);

  initial begin
    for (int value = 0; value < 16; value++) begin
      binary = 4'(value);
      #1 last = code;
      binary = 4'(value + 1);
      #1 changed = code ^ last;
      if ($countones(changed) !== 1) $fatal(1, "%b follows %b", code, last);
    end
    $finish;
  end
endmodule
