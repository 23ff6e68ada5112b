module saturating_counter (
    input  logic       clk,
    input  logic       rst,
    input  logic       up,
    output logic [3:0] count
);
endmodule
