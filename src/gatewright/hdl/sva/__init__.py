"""Compiling SystemVerilog assertions (SVA) to plain Verilog monitors."""
