"""Saved graphs. docs/reference/ndg-format.md describes the format."""
