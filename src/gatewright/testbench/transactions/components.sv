package tb_pkg;
  int unsigned state = 1;

  // A xorshift generator, so that a seed needs no simulator's own.
  function automatic int unsigned random_word();
    state = state ^ (state << 13);
    state = state ^ (state >> 17);
    state = state ^ (state << 5);
    return state;
  endfunction

  function automatic int below(input int limit);
    return (random_word() >> 4) % limit;
  endfunction

  task automatic fail(input string channel, input string why);
    $fatal(1, "FAIL %s: %s", channel, why);
  endtask
endpackage

// Offers each transfer to the design after random gaps, and to the model at once.
module tb_driver #(parameter NAME = "", WIDTH = 1) (
  input clk, reset,
  output valid, input ready, output logic [WIDTH-1:0] data,
  output model_valid, input model_ready, output logic [WIDTH-1:0] model_data
);
  import tb_pkg::*;
  logic [WIDTH-1:0] items [256];
  int sent = 0, taken = 0, model_taken = 0, percent = 100;
  logic offers = 0, model_offers = 0;
  wire drained = taken == sent && model_taken == sent;
  assign valid = offers && !reset, model_valid = model_offers && !reset;

  // Mostly uniform, and at times all zeros or all ones.
  function automatic logic [WIDTH-1:0] random_data();
    logic [WIDTH-1:0] value;
    for (int bits = 0; bits < WIDTH; bits += 32) value = WIDTH'({value, random_word()});
    return below(8) != 0 ? value : {WIDTH{value[0]}};
  endfunction

  task automatic send(input logic [WIDTH-1:0] value);
    items[sent % 256] = value;
    sent++;
  endtask

  always @(posedge clk) begin : drive
    logic goes;
    if (valid && $isunknown(ready)) fail(NAME, "ready is X");
    taken = reset ? sent : taken + int'(valid && ready);
    model_taken = reset ? sent : model_taken + int'(model_valid && model_ready);
    if (!valid || ready) begin
      goes = taken < sent && below(100) < percent;
      offers <= goes;
      data <= goes ? items[taken % 256] : random_data();
    end
    model_offers <= model_taken < sent;
    model_data <= model_taken < sent ? items[model_taken % 256] : '0;
  end
endmodule

// Applies back-pressure, asserts the protocol, and compares the design's transfers with the model's, in order.
module tb_scoreboard #(parameter NAME = "", WIDTH = 1, CAN_STALL = 1) (
  input clk, reset,
  input valid, output logic ready, input [WIDTH-1:0] data,
  input model_valid, input [WIDTH-1:0] model_data
);
  import tb_pkg::*;
  logic [WIDTH-1:0] seen [$], expected [$], held, got, wanted;
  int unmatched = 0, checked = 0, percent = 100;
  logic stalled = 0, waits_for_valid = 0;
  initial ready = 1;

  always @(posedge clk) begin
    if (reset) begin
      seen.delete();
      expected.delete();
    end else begin
      if ($isunknown(valid)) fail(NAME, "valid is X");
      if (stalled && !valid) fail(NAME, "valid fell before the transfer was taken");
      if (stalled && data !== held) fail(NAME, $sformatf("the payload changed from %h to %h in a stall", held, data));
      if (valid && ready) seen.push_back(data);
      if (model_valid) expected.push_back(model_data);
      if (seen.size() > 0 && expected.size() > 0) begin
        got = seen.pop_front();
        wanted = expected.pop_front();
        // An X bit of the model's matches anything.
        if ((got ^ wanted) !== (wanted ^ wanted)) fail(NAME, $sformatf("got %h, expected %h", got, wanted));
        checked++;
      end
    end
    unmatched = expected.size() - seen.size();
    stalled = !reset && valid && !ready;
    held = data;
    ready <= !CAN_STALL || (below(100) < percent && (stalled || !waits_for_valid));
  end
endmodule
