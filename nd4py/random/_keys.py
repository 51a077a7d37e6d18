"""Keys for draws that may be traced, and must then differ from run to run."""

from __future__ import annotations

from typing import Any

from nd4py.ops._record import Array, Record
from nd4py.random._stream import Stream


def supplier_of(name: str, rng: Any) -> Any:
    """Return the function that gives a generator's keys, or None for None."""
    if not isinstance(rng, Stream | None):
        raise TypeError(
            f"{name}: rng must be a Generator of nd.random or None, got {type(rng).__name__}"
        )
    return None if rng is None else rng._next_key


def draw_key(name: str, rng: Any, *beside: Any) -> Array:
    """Return a fresh key for a draw beside some values, from a generator or, for None, an unseeded one."""
    return Record.compiler.draw_key(name, supplier_of(name, rng), beside)
