// What the testbench expects, from a queue.
module fifo_model (
    input  logic       clk,
    input  logic       rst,
    input  logic       push,
    input  logic [7:0] wdata,
    input  logic       pop,
    output logic [7:0] rdata,
    output logic       full,
    output logic       empty
);
  logic [7:0] words[$];

  always @(posedge clk) begin
    if (rst) words.delete();
    else begin
      if (pop && !empty) words.delete(0);
      if (push && !full) words.push_back(wdata);
    end
    rdata <= words.size() ? words[0] : 8'h00;
    full  <= words.size() == 4;
    empty <= words.size() == 0;
  end
endmodule
