"""The front end for SystemVerilog assertions."""
