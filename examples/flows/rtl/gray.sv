module gray (
    input  logic [3:0] binary,
    output logic [3:0] code
);
`ifdef BYPASS
  assign code = binary;
`else
  assign code = binary ^ (binary >> 1);
`endif
endmodule
