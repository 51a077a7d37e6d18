"""Dask arrays that are cut along their first axis only, and the tasks that make them."""

from __future__ import annotations

import math
import sys
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._core.lazy_imports import import_lock
from nd4py._graph.feeds import as_concrete
from nd4py._prims.creation import zeros

UNKNOWN = math.nan  # Dask's size for a chunk whose length depends on data


def is_chunked(x: Any) -> bool:
    """Return whether `x` is a Dask array."""
    return isinstance(x, getattr(sys.modules.get("dask.array"), "Array", ()))


def chunk_by_rows(what: str, x: Any, lengths: Sequence[int] | None = None) -> Any:
    """Return a Dask array whose chunks have whole rows, as many as `lengths` says if it is given."""
    with import_lock:
        import dask.array

    if not is_chunked(x):
        x = as_concrete(x, what)
        x = dask.array.from_array(
            x, (-1 if lengths else "auto", *[-1] * x.ndim)[: x.ndim], name=False
        )
    if not x.ndim:
        raise ShapeError(f"{what} must have an axis to cut, got shape ()")
    if any(map(math.isnan, x.shape[1:])) or (lengths and math.isnan(x.shape[0] + sum(lengths))):
        raise ShapeError(
            f"{what} must have known sizes, got {x.shape}; call compute_chunk_sizes() first"
        )
    if lengths and sum(lengths) != x.shape[0]:
        raise ShapeError(f"{what} must have {sum(lengths)} rows, got {x.shape[0]}")
    first = {0: tuple(lengths)} if lengths else {}
    return x.rechunk(first | dict.fromkeys(range(1, x.ndim), -1))


def make_empty_chunk(what: str, x: Any) -> Any:
    """Return an empty array with the type and the rows' shape of a Dask array."""
    try:
        return zeros((0, *x.shape[1:]), x.dtype)
    except DataTypeError:
        raise DataTypeError(f"{what} must hold numbers, got {x.dtype}") from None


def _make_key(name: str, place: int, rank: int) -> tuple[Any, ...]:
    return name, place, *[0] * (rank - 1)


class Tasks:
    """The tasks of one call. They are pure, so that Dask can run them again when a worker is lost."""

    def __init__(self, name: str, sources: Sequence[Any]) -> None:
        self.name, self.sources = name, sources
        self.token = uuid.uuid4().hex
        self.tasks: dict[Any, Any] = {}
        self.arrays: list[tuple[str, tuple[Any, ...], DataType]] = []

    def add(self, function: Callable[..., Any], *arguments: Any, key: Any = None) -> Any:
        """Add a call, and return a reference to its result, which other calls take as an argument."""
        with import_lock:
            from dask.task_spec import Task

        key = key or (f"{self.name}-{self.token}", len(self.tasks))
        self.tasks[key] = Task(key, function, *arguments)
        return self.tasks[key].ref()

    def get_chunks(self, x: Any) -> list[Any]:
        """Return a reference to each chunk of one of the sources."""
        with import_lock:
            from dask.task_spec import TaskRef

        return [TaskRef(_make_key(x.name, place, x.ndim)) for place in range(x.numblocks[0])]

    def add_array(
        self,
        calls: Sequence[tuple[Any, ...]],
        lengths: Sequence[float],
        row: Sequence[int],
        dtype: Any,
    ) -> None:
        """Add a result, which has a chunk for each function with its arguments."""
        name = f"{self.name}-{len(self.arrays)}-{self.token}"
        for place, call in enumerate(calls):
            self.add(*call, key=_make_key(name, place, 1 + len(row)))
        self.arrays.append((name, (tuple(lengths), *((n,) for n in row)), asarray([], dtype).dtype))

    def start(self, client: Any) -> tuple[Any, ...]:
        """Start all results together, since they share work, and return them as Dask arrays."""
        with import_lock:
            from dask.array import Array
            from dask.highlevelgraph import HighLevelGraph, MaterializedLayer

        arrays = []
        for name, chunks, dtype in self.arrays:
            graph = HighLevelGraph.from_collections(
                name, MaterializedLayer(self.tasks), self.sources
            )
            arrays.append(Array(graph, name, chunks, meta=zeros([0] * len(chunks), dtype)))
        return tuple(client.persist(arrays, optimize_graph=False))
