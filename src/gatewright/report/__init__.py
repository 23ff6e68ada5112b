"""Runs, campaigns and testbench grades as terminal text, HTML, Markdown, JUnit or training data."""
