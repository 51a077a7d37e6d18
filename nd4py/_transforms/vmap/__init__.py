"""`vmap`: batching a function over an axis."""
