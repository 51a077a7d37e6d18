"""Memory, threads, iteration and the op table: all that runs without Python objects."""
