"""The typed, structured IR of scripts, and the passes on it."""
