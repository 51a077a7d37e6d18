"""Totals, counts and indicators by integer ids."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py.ops import _shapes
from nd4py.ops._arguments import integer, operand
from nd4py.ops._arithmetic import maximum, minimum
from nd4py.ops._creation import arange
from nd4py.ops._dimensions import Size, filled, lined_up, sized, sizes_of
from nd4py.ops._picking import Mode, scatter
from nd4py.ops._record import Array, ArrayLike, DType, shown_shape
from nd4py.ops._reductions import extreme_or, working_dtype
from nd4py.ops._replaying import replayed
from nd4py.ops._shapes import (
    cast,
    check_axis,
    expand_dims,
    require,
    require_index,
    require_shape,
)
from nd4py.ops._types import iinfo, inexact_dtype

__all__ = [
    "bincount",
    "one_hot",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_sum",
]


def _checked_ids(
    name: str, what: str, ids: Any, count: int | None, least: int = 0
) -> tuple[Array, Size]:
    """Return the ids, and `count`, which by default just covers them and is at least `least`."""
    ids = as_operand(ids, name)
    if ids.dtype is DataType.DOUBLE and 0 in ids._dims:  # as [] is
        ids = cast(ids, DataType.LONG)
    if not ids.dtype.is_int_type:
        raise DataTypeError(f"{name}: {what} must be integers, got {ids.dtype}")
    if count is not None:
        return require_index(ids, sized([count]), name, what), count
    lowest, highest = (cast(extreme_or(ids, which, 0), DataType.LONG) for which in ("min", "max"))
    lowest = minimum(lowest, highest)  # a uint64 may have wrapped
    needed = highest + (_shapes.size(ids, None, DataType.LONG) > 0)
    ids = require(ids, lowest >= 0, lowest, name, f"{what} must not be negative")
    return ids, sizes_of(arange(maximum(needed, least)))[0]


def _segmented(name: str, mode: Mode, data: Any, segment_ids: Any, count: int | None) -> Array:
    data = as_operand(data, name)
    count = None if count is None else integer(name, "num_segments", count, 0)
    ids, size = _checked_ids(name, "segment_ids", segment_ids, count)
    if ids.ndim > data.ndim:
        raise ShapeError(
            f"{name}: the shape of segment_ids must begin that of data, {shown_shape(data)}, got {shown_shape(ids)}"
        )
    sizes = sizes_of(data)
    ids = require_shape(ids, sized(sizes[: ids.ndim]), name, "segment_ids must have the shape")
    start = filled([size, *sizes[ids.ndim :]], identity_of(mode, data.dtype), data.dtype)
    return scatter(start, data, [ids], name, 0, mode)


def identity_of(mode: Mode, dtype: DataType) -> float:
    """Return the value of `dtype` that combining leaves without effect."""
    if mode not in ("min", "max") or dtype is DataType.BOOL:
        return mode in ("multiply", "min")
    if dtype.is_int_type:
        return iinfo(dtype).max if mode == "min" else iinfo(dtype).min
    return float("inf" if mode == "min" else "-inf")


def segment_sum(data: ArrayLike, segment_ids: ArrayLike, num_segments: int | None = None) -> Array:
    """Return, for each id from 0, the sum of the slices of `data` that have it, in their own type.

    The ids need not be sorted, and their shape begins that of `data`. `num_segments` is by default
    one more than the greatest. An id that is negative or too great is an error.

    >>> nd.segment_sum([1, 2, 4], [2, 0, 2]).tolist()
    [2, 0, 5]
    """
    return _segmented("segment_sum", "add", data, segment_ids, num_segments)


def segment_prod(data: ArrayLike, segment_ids: ArrayLike, num_segments: int | None = None) -> Array:
    """As `segment_sum`, with products. An empty segment gives 1.

    >>> nd.segment_prod([3, 2, 4], [2, 0, 2]).tolist()
    [2, 1, 12]
    """
    return _segmented("segment_prod", "multiply", data, segment_ids, num_segments)


def segment_min(data: ArrayLike, segment_ids: ArrayLike, num_segments: int | None = None) -> Array:
    """As `segment_sum`, with minima. An empty segment gives the type's greatest value.

    >>> nd.segment_min([3.0, 2.0, 4.0], [2, 0, 2]).tolist()
    [2.0, inf, 3.0]
    """
    return _segmented("segment_min", "min", data, segment_ids, num_segments)


def segment_max(data: ArrayLike, segment_ids: ArrayLike, num_segments: int | None = None) -> Array:
    """As `segment_sum`, with maxima. An empty segment gives the type's least value.

    >>> nd.segment_max([3.0, 2.0, 4.0], [2, 0, 2]).tolist()
    [2.0, -inf, 4.0]
    """
    return _segmented("segment_max", "max", data, segment_ids, num_segments)


def segment_mean(data: ArrayLike, segment_ids: ArrayLike, num_segments: int | None = None) -> Array:
    """As `segment_sum`, with means; those of integers are float64. An empty segment gives 0.

    >>> nd.segment_mean([3, 2, 4], [2, 0, 2]).tolist()
    [2.0, 0.0, 3.5]
    """
    name = "segment_mean"
    data, ids = as_operand(data, name), as_operand(segment_ids, name)
    dtype = inexact_dtype(data.dtype)
    totals = _segmented(name, "add", cast(data, working_dtype(dtype)), segment_ids, num_segments)
    counts = scatter(filled(sizes_of(totals, [0]), 0, DataType.LONG), 1, [ids], name, 0, "add")
    return cast(totals / cast(lined_up(maximum(counts, 1), 0, totals.ndim), totals.dtype), dtype)


@replayed
def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Array:
    """Return how often each integer from 0 occurs in the vector `x`, or the sum of its weights.

    >>> nd.bincount([0, 3, 3]).tolist()
    [1, 0, 0, 2]
    """
    name = "bincount"
    ids = operand(name, "x", x, 1, 1)
    ids = cast(ids, DataType.UINT8) if ids.dtype is DataType.BOOL else ids
    ids, size = _checked_ids(name, "x", ids, None, integer(name, "minlength", minlength, 0))
    if weights is None:
        return scatter(filled([size], 0, DataType.LONG), 1, [ids], name, 0, "add")
    weights = require_shape(as_operand(weights, name), ids, name, "weights must have the shape")
    return scatter(filled([size], 0, DataType.DOUBLE), weights, [ids], name, 0, "add")


def one_hot(
    x: ArrayLike, /, num_classes: int, *, dtype: DType | None = None, axis: int = -1
) -> Array:
    """Return a new axis of `num_classes` that is 1 at each integer of `x`; float64 by default.

    An integer outside `[0, num_classes)` is an `IndexError`.

    >>> nd.one_hot([2, 0], 3, dtype=nd.int8).tolist()
    [[0, 0, 1], [1, 0, 0]]
    """
    count = integer("one_hot", "num_classes", num_classes, 0)
    ids, _ = _checked_ids("one_hot", "x", x, count)
    axis = check_axis("one_hot", axis, ids.ndim + 1)
    hits = expand_dims(ids, axis) == lined_up(arange(count), axis, ids.ndim + 1)
    return cast(hits, DataType.DOUBLE if dtype is None else as_data_type(dtype, "one_hot: dtype"))
