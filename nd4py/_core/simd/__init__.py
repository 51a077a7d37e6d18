"""The innermost loops, compiled once per instruction set."""
