// The last assertion can never be triggered.
module arbiter_checker (
  input logic       clk,
  input logic       rst,
  input logic       hold,
  input logic [3:0] request,
  input logic [3:0] grant
);
  logic [3:0] expected;
  logic [1:0] last, next;
  logic started = 0;

  always_comb begin
    next = last;
    for (int step = 4; step > 0; step--) if (request[2'(last + step)]) next = 2'(last + step);
  end

  always @(posedge clk) begin
    if (started) assert (grant === expected) else $error("grant is %b, expected %b", grant, expected);
    started <= started || rst;
    if (rst) begin
      expected <= 0;
      last <= 3;
    end else if (!hold || (expected & request) == 0) begin
      expected <= request == 0 ? 4'd0 : 4'd1 << next;
      last <= next;
    end
  end

  logic was_reset = 0, was_held = 0;
  logic [3:0] previous;

  always @(posedge clk) begin
    {was_reset, was_held, previous} <= {rst, !rst && hold && (grant & request) != 0, grant};
    if (started) assert ((grant & (grant - 4'd1)) == 0);
    if (was_held) assert (grant == previous);
    if (was_reset && !was_reset) assert (grant == 0);
  end
endmodule
