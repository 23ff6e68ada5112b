"""SymbiYosys jobs: reading an `.sby` file, running its script, and deciding its properties."""
