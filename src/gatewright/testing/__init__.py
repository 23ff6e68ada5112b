"""Running a test on a design, and reading its verdict."""
