"""NDArray and the eager executor."""
