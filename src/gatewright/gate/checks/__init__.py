"""A module for each kind of check, named after it.

A kind that `is_test` has `tests(check, trial) -> list[Test] | Finding`. Any other has `run(check, trial) -> Finding`,
and, if its evidence is waves, `waves(check, trial) -> Waves | None`.
"""
