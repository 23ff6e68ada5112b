"""Running cocotb tests."""
