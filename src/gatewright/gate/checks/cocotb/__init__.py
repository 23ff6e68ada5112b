"""`cocotb`."""
