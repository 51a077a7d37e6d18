"""The runner of compiled graphs."""
