"""Makes machine code for scripts, and for the loops of graphs."""
