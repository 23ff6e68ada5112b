"""Differential fuzzing of the formal verdicts against real simulators."""
