"""Frees dropped `SameDiff` graphs in time.

A graph and its variables keep each other alive, since users may hold either. So only the cycle
collector can free them, and that counts objects: it would leave a few large arrays for very long.
"""

from __future__ import annotations

import gc
import weakref
from typing import Any

_COLLECTED_BYTES = 64 << 20  # stored in earlier graphs, after which a collection is worth its time


class _Ledger:
    def __init__(self) -> None:
        self.latest: weakref.ref[Any] | None = None
        self.stored_bytes = 0


_ledger = _Ledger()


def _count_bytes(graph: Any) -> int:
    variables = list(getattr(graph, "_variables", {}).values())
    arrays = (x._value if x._constant is None else x._constant for x in variables)
    return sum(x.nbytes for x in arrays if x is not None)


def collect_dropped_graphs(new_graph: Any) -> None:
    """Run the collector if the graphs that were made since its last run here stored many bytes."""
    _ledger.stored_bytes += _count_bytes(_ledger.latest and _ledger.latest())
    _ledger.latest = weakref.ref(new_graph)
    if _ledger.stored_bytes >= _COLLECTED_BYTES:
        _ledger.stored_bytes = 0
        gc.collect()
