"""Gatewright: from a Markdown harness to verified RTL, with the evidence in git."""
