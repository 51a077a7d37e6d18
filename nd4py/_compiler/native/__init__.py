"""Compiles parts of a graph to machine code: loops of small steps, and large fused groups."""
