"""A module for each kind of check, named after it, with `run(check, trial) -> Finding`.

One whose evidence is waves also has `waves(check, trial) -> Waves | None`.
"""
