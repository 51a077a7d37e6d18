"""Scripts that measure speed. docs/performance.md says how to run them."""
