"""Area and delay, from Yosys and ABC."""
