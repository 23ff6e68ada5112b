"""The kinds of defect that the literature on RTL repair plants, in this project's own designs.

    python -m benchmarks.defects defects.jsonl && python -m benchmarks.real_fixes defects.jsonl DIR --part seen

It writes them in the form of mined fixes, with no history. The edits were developed on them, so none is unseen.
"""

import argparse
import json
from pathlib import Path

TIMER = """\
module timer (input clk, input rst, input run, input ack, output reg [4:0] ticks, output reg expired, output reg late);
  always @(posedge clk) begin
    if (rst) begin
      ticks <= 5'd0;
      expired <= 1'b0;
      late <= 1'b0;
    end else begin
      late <= expired;
      if (run) ticks <= ticks + 5'd1;
      if (ticks == 5'd11) expired <= 1'b1;
      else if (ack) expired <= 1'b0;
    end
  end
endmodule
"""
LAMPS = """\
module lamps (input on, input [2:0] floor, input [3:0] a, b, c, d, output [5:0] lit, output reg [3:0] shown);
  assign lit = ({on, floor} == 4'b1000) ? 6'b000001 :
               ({on, floor} == 4'b1001) ? 6'b000011 :
               ({on, floor} == 4'b1010) ? 6'b000110 :
               ({on, floor} == 4'b1011) ? 6'b001100 :
               ({on, floor} == 4'b1100) ? 6'b011000 :
               ({on, floor} == 4'b1101) ? 6'b110000 : 6'b000000;
  always @(floor or a or b or c or d)
    case (floor[1:0])
      2'b00: shown = a;
      2'b01: shown = b;
      2'b10: shown = c;
      2'b11: shown = d;
    endcase
endmodule
"""
DOOR = """\
module door (input clk, input rst_n, input call, input clear, input stop, output reg motor, output reg bell);
  localparam SHUT = 3'd0, WARN = 3'd1, OPENING = 3'd2, OPEN = 3'd3, CLOSING = 3'd4;
  reg [2:0] state, next;
  always @(state or call or clear or stop) begin
    next = SHUT;
    case (state)
      SHUT: if (call) next = WARN;
      WARN: next = OPENING;
      OPENING: begin
        if (stop) next = OPEN;
        else next = OPENING;
      end
      OPEN: begin
        if (clear) next = CLOSING;
        else next = OPEN;
      end
      CLOSING: begin
        if (!clear) next = OPENING;
        else if (!stop) next = CLOSING;
      end
    endcase
  end
  always @(posedge clk or negedge rst_n)
    if (!rst_n) begin
      state <= SHUT;
      motor <= 1'b0;
      bell <= 1'b0;
    end else begin
      state <= next;
      case (state)
        WARN: bell <= 1'b1;
        OPENING, CLOSING: motor <= 1'b1;
        default: begin
          motor <= 1'b0;
          bell <= 1'b0;
        end
      endcase
    end
endmodule
"""
SENDER = """\
module sender (
  input clk, input rst, input start, input [7:0] data, input hold,
  output reg line, output reg done, output reg [7:0] check, output busy
);
  localparam [1:0] IDLE = 2'd0, LEAD = 2'd1, BITS = 2'd2, TAIL = 2'd3;
  localparam [3:0] LAST = 4'd7;
  reg [1:0] phase;
  reg [3:0] sent;
  reg [7:0] shifter;
  reg [7:0] mixed;
  integer i;
  assign busy = phase != IDLE;
  always @(*)
    for (i = 0; i < 8; i = i + 1)
      mixed[i] = check[(i + 1) % 8] ^ (~data[i] & check[i]);
  always @(posedge clk) begin
    done <= 1'b0;
    if (rst) begin
      phase <= IDLE;
      sent <= 4'd0;
      line <= 1'b1;
      check <= 8'h5a;
    end else begin
      case (phase)
        IDLE: if (start && !hold) begin
          shifter <= data;
          check <= mixed;
          phase <= LEAD;
        end
        LEAD: begin
          line <= 1'b0;
          sent <= 4'd0;
          phase <= BITS;
        end
        BITS: begin
          shifter <= shifter >> 1;
          line <= shifter[0];
          sent <= sent + 4'd1;
          if (sent == LAST) phase <= TAIL;
        end
        TAIL: begin
          line <= 1'b1;
          done <= 1'b1;
          phase <= IDLE;
        end
      endcase
    end
  end
endmodule
"""
DEFECTS = {
    "both edges": (TIMER, {"@(posedge clk)": "@(clk)"}),
    "missing reset": (TIMER, {"      ticks <= 5'd0;\n": ""}),
    "wrong step": (TIMER, {"+ 5'd1": "+ 5'd2"}),
    "inverted reset": (TIMER, {"(rst)": "(!rst)"}),
    "missing else if": (TIMER, {"      else if (ack) expired <= 1'b0;\n": ""}),
    "narrow output": (TIMER, {"[4:0] ticks": "[2:0] ticks"}),
    "step, limit and reset": (TIMER, {"+ 5'd1": "- 5'd1", "5'd11": "5'd12", "late <= 1'b0": "late <= 1'b1"}),
    "two numbers": (LAMPS, {"4'b1010": "4'b1000", ": 6'b000000": ": 6'b010000"}),
    "three labels": (LAMPS, {"2'b00:": "2'b10:", "2'b01:": "2'b00:", "2'b11:": "2'b01:"}),
    "hex for binary": (LAMPS, {"2'b00": "2'h00", "2'b01": "2'h01", "2'b10": "2'h10", "2'b11": "2'h11"}),
    "one-bit output": (LAMPS, {"reg [3:0] shown": "reg shown"}),
    "short sensitivity list": (LAMPS, {"floor or a or b or c or d": "floor"}),
    "every value cut short": (LAMPS, {"? 6'b": "? 2'b"}),
    "skipped state": (DOOR, {"if (call) next = WARN": "if (call) next = OPENING"}),
    "missing case arm": (DOOR, {"      WARN: next = OPENING;\n": ""}),
    "missing default value": (DOOR, {"    next = SHUT;\n": ""}),
    "missing else": (DOOR, {"        else next = OPEN;\n": ""}),
    "missing default arm": (DOOR, {DOOR[DOOR.index("        default:") : DOOR.rindex("      endcase")]: ""}),
    "default value and sensitivity": (DOOR, {"    next = SHUT;\n": "", "state or call or clear or stop": "state"}),
    "blocking state machine": (DOOR, {" <= ": " = "}),
    "inverted condition": (DOOR, {"(!clear)": "(clear)"}),
    "level in place of edges": (DOOR, {"posedge clk or negedge rst_n": "clk or rst_n"}),
    "blocking shift": (SENDER, {"shifter <= shifter": "shifter = shifter"}),
    "loop ends early": (SENDER, {"i < 8": "i < 7"}),
    "logical for bitwise": (SENDER, {"check <= mixed": "check <= !mixed"}),
    "skipped check": (SENDER, {"start && !hold": "start"}),
    "no acknowledgement": (SENDER, {"          done <= 1'b1;\n": ""}),
    "wrong definition": (SENDER, {"BITS = 2'd2": "BITS = 2'd1"}),
    "narrow register": (SENDER, {"reg [7:0] shifter": "reg [3:0] shifter"}),
    "reset lost and wrong": (SENDER, {"      line <= 1'b1;\n      check <= 8'h5a": "      check <= data"}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    with parser.parse_args().out.open("w") as file:
        for name, (right, changes) in DEFECTS.items():
            wrong, top = right, right.split()[1]
            for old, new in changes.items():
                assert old in wrong, name
                wrong = wrong.replace(old, new)
            fix = {"name": f"{top}/{name}", "path": f"{top}.v", "top": top, "before": wrong, "after": right}
            print(json.dumps(fix | {"others": {}, "headers": [], "history": [], "unseen": False}), file=file)


if __name__ == "__main__":
    main()
