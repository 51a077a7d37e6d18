"""The typed, structured IR, and the passes on it."""
