"""Distinct values and partitions of chunked arrays."""

from __future__ import annotations

import itertools
import math
from operator import getitem
from typing import Any

import nd4py as nd
from nd4py._core.errors import ShapeError
from nd4py._graph.feeds import as_concrete
from nd4py._prims.shape import check_axis
from nd4py.distributed._chunks import UNKNOWN, Tasks, chunk_by_rows, is_chunked, make_empty_chunk
from nd4py.distributed._cluster import get_client

_GROUP = 8  # chunks whose distinct values one task adds to those that came before


def _find_distinct(flat: bool, chunk: Any) -> tuple[Any, ...]:
    dtype = nd.int32 if chunk.size < 2**31 else nd.int64
    return tuple(nd.unique_with_counts(chunk, None if flat else 0, dtype))


def _count_values(found: tuple[Any, ...]) -> tuple[Any, Any]:
    return found[0], found[2]


def _merge_counts(*tallies: tuple[Any, Any]) -> tuple[tuple[Any, Any], list[Any]]:
    """Return one tally, and where each one's values are in it. Those of the first keep their places."""
    values, counts = map(nd.concat, zip(*tallies, strict=True))
    distinct, places, _ = nd.unique_with_counts(values, 0 if values.ndim > 1 else None, nd.int64)
    totals = nd.zeros(len(distinct), nd.int64).at[places].add(counts.astype(nd.int64))
    ends = [0, *itertools.accumulate(len(own) for own, _ in tallies)]
    return (distinct, totals), [places[a:b] for a, b in itertools.pairwise(ends)]


def _narrow(x: Any, dtype: nd.DataType) -> Any:
    if x.size and x.max() > nd.iinfo(dtype).max:
        raise OverflowError(
            f"unique_with_counts: {dtype} cannot hold {x.max()}; pass index_dtype=nd.int64"
        )
    return x.astype(dtype)


def _find_places(place: int, merged: tuple[Any, list[Any]]) -> Any:
    return merged[1][place].copy()


def _make_index(dtype: nd.DataType, found: tuple[Any, ...], places: Any) -> Any:
    return nd.take(_narrow(places, dtype), found[1])


def _get_counts(dtype: nd.DataType, tally: tuple[Any, Any]) -> Any:
    return _narrow(tally[1], dtype)


def unique_with_counts(
    x: Any, /, axis: int | None = None, index_dtype: Any = nd.int32, *, client: Any = None
) -> tuple[Any, ...]:
    """Return `nd.unique_with_counts` of a chunked array, as three Dask arrays.

    The order is that of first appearance in the whole array. The distinct values must fit one worker.

    >>> import dask.array as da
    >>> x = da.from_array(nd.asarray([7, 3, 3, 5, 7]), chunks=2)
    >>> [part.compute().tolist() for part in nd.distributed.unique_with_counts(x)]
    [[7, 3, 5], [0, 1, 1, 2, 0], [2, 2, 1]]
    """
    name = "unique_with_counts"
    client, flat = get_client(name, client), axis is None
    x = x if is_chunked(x) else as_concrete(x, f"{name}: x")
    first = 0 if axis is None else check_axis(name, axis, x.ndim)
    x = x.transpose(first, *(n for n in range(x.ndim) if n != first)) if x.ndim else x[None]
    x = chunk_by_rows(f"{name}: x", x)
    dtype = nd.unique_with_counts(make_empty_chunk(f"{name}: x", x), None, index_dtype)[1].dtype
    tasks, row = Tasks(name, [x]), x.shape[1:]
    found = [tasks.add(_find_distinct, flat, chunk) for chunk in tasks.get_chunks(x)]
    so_far: list[Any] = []
    index = []
    for start in range(0, len(found), _GROUP):
        group = found[start : start + _GROUP]
        merged = tasks.add(
            _merge_counts, *so_far, *(tasks.add(_count_values, one) for one in group)
        )
        for place, one in enumerate(group, len(so_far)):
            index.append((_make_index, dtype, one, tasks.add(_find_places, place, merged)))
        so_far = [tasks.add(getitem, merged, 0)]
    per_row = math.prod(row) if flat else 1
    tasks.add_array([(getitem, *so_far, 0)], [UNKNOWN], () if flat else row, x.dtype)
    tasks.add_array(index, [n * per_row for n in x.chunks[0]], (), dtype)
    tasks.add_array([(_get_counts, dtype, *so_far)], [UNKNOWN], (), dtype)
    values, places, counts = tasks.start(client)
    if first:
        values = values.transpose(*range(1, first + 1), 0, *range(first + 1, x.ndim))
    return values, places, counts


def _partition(start: int, data: Any, ids: Any, count: int) -> Any:
    try:
        return nd.dynamic_partition(data, ids, count)
    except IndexError as error:
        raise IndexError(f"{error} of the chunk that starts at row {start}") from None


def dynamic_partition(
    data: Any, partitions: Any, num_partitions: int, *, client: Any = None
) -> tuple[Any, ...]:
    """Return `nd.dynamic_partition` of chunked arrays, as Dask arrays with a chunk for each of `data`'s.

    >>> import dask.array as da
    >>> data = da.from_array(nd.asarray([10, 20, 30, 40]), chunks=3)
    >>> [part.compute().tolist() for part in nd.distributed.dynamic_partition(data, [1, 0, 1, 0], 2)]
    [[20, 40], [10, 30]]
    """
    name = "dynamic_partition"
    client, data = get_client(name, client), chunk_by_rows(f"{name}: data", data)
    ids = chunk_by_rows(f"{name}: partitions", partitions, data.chunks[0])
    if data.shape[: ids.ndim] != ids.shape:
        raise ShapeError(
            f"{name}: the shape of partitions must begin that of data, got {ids.shape} and {data.shape}"
        )
    empty = make_empty_chunk(f"{name}: data", data), make_empty_chunk(f"{name}: partitions", ids)
    samples = nd.dynamic_partition(*empty, num_partitions)
    tasks = Tasks(name, [data, ids])
    pairs = zip(tasks.get_chunks(data), tasks.get_chunks(ids), strict=True)
    starts = [0, *itertools.accumulate(data.chunks[0])]
    found = [
        tasks.add(_partition, start, *pair, num_partitions)
        for start, pair in zip(starts, pairs, strict=False)
    ]
    for part, sample in enumerate(samples):
        calls = [(getitem, one, part) for one in found]
        tasks.add_array(calls, [UNKNOWN] * len(found), sample.shape[1:], sample.dtype)
    return tasks.start(client)
