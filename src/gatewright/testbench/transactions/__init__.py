"""Testbenches that check transfers and not cycles: drivers, monitors and a scoreboard around a reference model."""
