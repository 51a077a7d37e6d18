"""Graphs of ops, and the traces that record them."""
