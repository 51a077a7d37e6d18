"""Loads the table, and finds an entry by its name."""

from __future__ import annotations

from nd4py._nd4j.op_table import (  # noqa: F401 (they fill the table)
    conditions,
    convolutions,
    creation,
    elementwise,
    images,
    indexing,
    layers,
    matrices,
    pooling,
    random,
    recurrent,
    reductions,
    segments,
    shapes,
)
from nd4py._nd4j.op_table.registry import ENTRIES, Entry

__all__ = ["ENTRIES", "find_entry"]
_BY_LOWER_CASE = {name.lower(): entry for name, entry in ENTRIES.items()}


def find_entry(name: str) -> Entry | None:
    """Return the entry of that name, in any case."""
    return ENTRIES.get(name) or _BY_LOWER_CASE.get(name.lower())
