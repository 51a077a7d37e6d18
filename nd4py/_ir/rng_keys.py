"""The keys of random samples under a trace, which must differ from run to run."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._ir.graph import KeySource
from nd4py._ir.trace_stack import outside_mode, traces
from nd4py._ir.variable import SDVariable
from nd4py._prims.opdef import Array


def defers_sampling(seeded: int) -> bool:
    """Return whether an open trace puts off the samples of a generator that was seeded at this level."""
    return any(g._level > seeded and (g._runs_later or g._takes_samples) for g in traces.open)


def next_rng_key(
    name: str, key_source: KeySource | None, beside: Sequence[Any], below: float = math.inf
) -> Array:
    """Return a key for a sample beside some values, from the innermost graph that must vary it.

    A graph need not if the generator was seeded inside it, since that happens again on each run.
    """
    graphs = list(traces.open)
    for x in beside:
        x = x._read() if isinstance(x, SDVariable) else x
        while type(x) is SDVariable:
            graphs.append(x._graph)
            x = x._value
    if graphs:
        seeded = getattr(getattr(key_source, "__self__", None), "_level", 0)
        varying = (g for g in graphs if g._level < below and (g._runs_later or g._takes_samples))
        if takers := [g for g in varying if not 0 < g._level < seeded]:
            taker = max(takers, key=lambda graph: graph._level)
            return outside_mode(taker._next_rng_key)(name, key_source)  # type: ignore[no-any-return]
    return (key_source or make_unseeded_key)()


def make_unseeded_key() -> NDArray:
    """Return a key from the system's randomness."""
    return asarray(struct.unpack("4Q", os.urandom(32)), DataType.UINT64)
