"""A trace as text, HTML or data."""
