module packet_filter (
  input  logic       clk,
  input  logic       rst_n,
  input  logic       valid,
  input  logic [7:0] data,
  output logic       accepted,
  output logic       refused,
  output logic       unlocked
);
  localparam [2:0] IDLE = 0, SYNC = 1, COMMAND = 2, LENGTH = 3, BODY = 4, CHECK = 5;
  localparam [7:0] UNLOCK = 8'h3c, WRITE = 8'h57, LOCK = 8'hc1;
  localparam [15:0] KEY = 16'hbeef;

  logic [2:0] state;
  logic [7:0] command, sum;
  logic [3:0] left;
  logic [15:0] recent;
  logic [4:0] silence;

  always_ff @(posedge clk or negedge rst_n) begin
    if (!rst_n) begin
      state <= IDLE;
      {accepted, refused, unlocked} <= 0;
      {command, sum, left, recent, silence} <= 0;
    end else begin
      {accepted, refused} <= 0;
      silence <= valid || state == IDLE ? 5'd0 : silence + 5'd1;
      if (silence == 20) begin
        state <= IDLE;
        refused <= 1;
      end else if (valid) begin
        case (state)
          IDLE:
            if (data == 8'ha5) state <= SYNC;
          SYNC:
            state <= data == 8'h5a ? COMMAND : IDLE;
          COMMAND: begin
            command <= data;
            state <= LENGTH;
          end
          LENGTH:
            if (data == 0 || data > 15) begin
              refused <= 1;
              state <= IDLE;
            end else begin
              left <= data[3:0];
              sum <= 0;
              state <= BODY;
            end
          BODY: begin
            sum <= sum ^ data;
            recent <= {recent[7:0], data};
            left <= left - 4'd1;
            if (left == 1) state <= CHECK;
          end
          default: begin
            state <= IDLE;
            if (data != sum) begin
              refused <= 1;
            end else if (command == UNLOCK && recent == KEY) begin
              unlocked <= 1;
              accepted <= 1;
            end else if (command == LOCK) begin
              unlocked <= 0;
              accepted <= 1;
            end else if (command == WRITE && unlocked) begin
              accepted <= 1;
            end else begin
              refused <= 1;
            end
          end
        endcase
      end
    end
  end
endmodule
