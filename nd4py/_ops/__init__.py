"""NumPy's functions and the composite ops, by the sections of the array API."""
