"""The parts of tracing that run for each op."""
