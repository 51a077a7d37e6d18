"""Keys for draws that may be traced, and must then differ from run to run."""

from __future__ import annotations

from typing import Any

from nd4py.ops._record import Array, Record
from nd4py.random._stream import Stream


def draw_key(name: str, rng: Any, x: Array) -> Array:
    """Return a fresh key for a draw beside `x`, from a generator or, for None, an unseeded one."""
    if not isinstance(rng, Stream | None):
        raise TypeError(
            f"{name}: rng must be a Generator of nd.random or None, got {type(rng).__name__}"
        )
    return Record.compiler.draw_key(name, None if rng is None else rng._next_key, [x])
