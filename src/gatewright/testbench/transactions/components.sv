package tb_pkg;
  // A xorshift generator for each channel, so that the stimulus is the same in every simulator.
  int unsigned state [STREAMS];

  task automatic set_seed(input int seed);
    for (int stream = 0; stream < STREAMS; stream++) state[stream] = (2 * (seed * 64 + stream) + 1) * 32'h9e3779b9;
  endtask

  function automatic int unsigned random_word(input int stream);
    state[stream] = state[stream] ^ (state[stream] << 13);
    state[stream] = state[stream] ^ (state[stream] >> 17);
    state[stream] = state[stream] ^ (state[stream] << 5);
    return state[stream];
  endfunction

  function automatic int below(input int stream, input int limit);
    return (random_word(stream) >> 4) % limit;
  endfunction

  task automatic fail(input string channel, input string why);
    $fatal(1, "FAIL %s: %s", channel, why);
  endtask
endpackage

// Offers each transfer to the design after random gaps, and to the model at once. With REPLIES it never runs out.
module tb_driver #(parameter NAME = "", WIDTH = 1, STREAM = 1, REPLIES = 0) (
  input clk, reset,
  output valid, input ready, output logic [WIDTH-1:0] data,
  output model_valid, input model_ready, output logic [WIDTH-1:0] model_data
);
  import tb_pkg::*;
  logic [WIDTH-1:0] items [$], model_items [$], taken;
  int transfers = 0, percent = 100;
  logic offers = 0, model_offers = 0;
  assign valid = offers && !reset, model_valid = model_offers && !reset;

  // Mostly uniform, and at times all zeros or all ones.
  function automatic logic [WIDTH-1:0] random_data();
    logic [WIDTH-1:0] value;
    for (int bits = 0; bits < WIDTH; bits += 32) value = WIDTH'({value, random_word(STREAM)});
    return below(STREAM, 8) != 0 ? value : {WIDTH{value[0]}};
  endfunction

  function automatic logic idle();
    return items.size() == model_items.size() && (REPLIES || items.size() == 0);
  endfunction

  task automatic choose_pace();
    percent = 15 + below(STREAM, 128);
  endtask

  task automatic send(input logic [WIDTH-1:0] value);
    items.push_back(value);
    model_items.push_back(value);
  endtask

  always @(posedge clk) begin : drive
    logic goes;
    if (valid && $isunknown(ready)) fail(NAME, "ready is X");
    if (valid && ready) taken = items.pop_front();
    if (valid && ready) transfers++;
    if (model_valid && model_ready) taken = model_items.pop_front();
    if (reset) items.delete();
    if (reset) model_items.delete();
    if (REPLIES && (items.size() == 0 || model_items.size() == 0)) send(random_data());
    if (!valid || ready) begin
      goes = below(STREAM, 100) < percent && items.size() > 0;
      offers <= goes;
      if (goes) data <= items[0];
      else data <= random_data();
    end
    model_offers <= model_items.size() > 0;
    model_data <= model_items.size() > 0 ? model_items[0] : '0;
  end
endmodule

// Applies back-pressure, asserts the protocol, and compares the design's transfers with the model's, in order.
module tb_scoreboard #(parameter NAME = "", WIDTH = 1, STREAM = 1) (
  input clk, reset,
  input valid, output logic ready, input [WIDTH-1:0] data,
  input model_valid, input [WIDTH-1:0] model_data
);
  import tb_pkg::*;
  logic [WIDTH-1:0] seen [$], expected [$], held, got, wanted;
  int transfers = 0, percent = 100;
  logic stalled = 0, busy = 0, waits_for_valid = 0;
  initial ready = 1;

  function automatic logic idle();
    return seen.size() == 0 && expected.size() == 0 && !busy;
  endfunction

  task automatic choose_pace();
    percent = 15 + below(STREAM, 128);
    waits_for_valid = below(STREAM, 4) == 0;
  endtask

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
        transfers++;
      end
    end
    stalled = !reset && valid && !ready;
    busy = !reset && (valid || model_valid);
    held = data;
    ready <= below(STREAM, 100) < percent && (stalled || !waits_for_valid);
  end
endmodule
