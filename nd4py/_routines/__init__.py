"""NumPy's routines beyond the ops. They are compositions, and nothing in the engine needs them."""
