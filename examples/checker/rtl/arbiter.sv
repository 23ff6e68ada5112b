module arbiter (
  input  logic       clk,
  input  logic       rst,
  input  logic       hold,
  input  logic [3:0] request,
  output logic [3:0] grant
);
  logic [3:0] later;  // those after the one that was served last
  wire [3:0] waiting = (request & later) != 0 ? request & later : request;
  wire [3:0] first = waiting & -waiting;

  always_ff @(posedge clk)
    if (rst) begin
      grant <= 0;
      later <= 0;
    end else if (!(hold && (grant & request) != 0)) begin
      grant <= first;
      if (first != 0) later <= -first ^ first;
    end
endmodule
