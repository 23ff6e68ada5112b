"""Where a design's sources and tests come from: named files, file lists, or a search of the repository."""

from .arrangement import arrange
from .collector import Collector
from .command_lines import Compilation, parse_command
from .discovery import Discovery
from .finder import Finder, is_model, stem
from .paths import Project, glob_pattern, is_external, is_glob
from .provider import FoundTest, SourceProvider, Sources
from .simulator_options import DIALECTS
from .top_module import find_top, likely_tops

__all__ = [
    "DIALECTS", "Collector", "Compilation", "Discovery", "Finder", "FoundTest", "Project", "SourceProvider", "Sources",
    "arrange", "find_top", "glob_pattern", "is_external", "is_glob", "is_model", "likely_tops", "parse_command", "stem",
]  # fmt: skip
