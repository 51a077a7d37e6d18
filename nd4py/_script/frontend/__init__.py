"""Reads the source of a function, and walks its syntax tree."""
