"""Keys for samples that may be traced, and must then differ from run to run."""

from __future__ import annotations

from typing import Any

from nd4py._ir.rng_keys import next_rng_key
from nd4py._prims.opdef import Array
from nd4py.random._stream import KeyStream


def get_key_source(name: str, rng: Any) -> Any:
    """Return the function that gives a generator's keys, or None for None."""
    if not isinstance(rng, KeyStream | None):
        raise TypeError(
            f"{name}: rng must be a Generator of nd.random or None, got {type(rng).__name__}"
        )
    return None if rng is None else rng._next_key


def draw_key(name: str, rng: Any, *beside: Any) -> Array:
    """Return a fresh key for a sample beside some values, from a generator or, for None, an unseeded one."""
    return next_rng_key(name, get_key_source(name, rng), beside)
