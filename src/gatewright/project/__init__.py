"""Where a repository's sources and tests come from."""
