"""What one trial of the fuzzer reports."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Trial:
    outcome: str
    """The verdict, for the report's counts."""
    fault: str = ""
    """How the verdict and a simulator disagree, or nothing."""
    files: dict[str, str] = field(default_factory=dict)
    """What to save if they do."""
    steps: int = 0
    """Simulated, over all runs."""
    lines: int = 0
