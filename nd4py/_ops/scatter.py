"""Reading and combining by arrays of indices: along one axis, or by the ids of segments."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand, try_bincount
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._ops.indexing import promote_for_update
from nd4py._prims import shape
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.asserts import assert_index, assert_shape, assert_that
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.dtypes import get_inexact_dtype, iinfo
from nd4py._prims.gather_scatter import Mode, gather_nd, scatter
from nd4py._prims.opdef import Array, ArrayLike, DType, get_public_shape
from nd4py._prims.reductions import find_extreme, get_working_dtype
from nd4py._prims.shape import cast, check_axis, expand_dims
from nd4py._prims.symbolic_shapes import (
    Size,
    align_to_axis,
    broadcast_scalar,
    get_sizes,
    make_shape,
)
from nd4py._prims.validation import check_integer, check_operand, flatten_if_no_axis


def make_indices_along(x: Array, indices: Array, axis: int) -> list[Array]:
    """Return the index arrays that follow `indices` along `axis`, and stay put along the others."""
    return [
        indices if other == axis else align_to_axis(make_positions(x, other), other, x.ndim)
        for other in range(x.ndim)
    ]


def take_along_axis(x: ArrayLike, indices: ArrayLike, /, axis: int | None = -1) -> Array:
    """Return, from each line of `x` along `axis`, the elements at that line's own `indices`.

    The other axes broadcast. `axis=None` flattens `x`.

    >>> nd.take_along_axis([[1, 2], [3, 4]], [[1], [0]], axis=1).tolist()
    [[2], [3]]
    """
    name = "take_along_axis"
    x, axis = flatten_if_no_axis(name, x, axis)
    indices = check_operand(name, "indices", indices, x.ndim, x.ndim)
    return gather_nd(x, make_indices_along(x, indices, axis), name, 0)


def _scatter_along(name: str, mode: Mode, x: Any, indices: Any, updates: Any, axis: int) -> Array:
    x = as_operand(x, name)
    wide, updates = promote_for_update(name, x, updates)
    return cast(scatter(wide, updates, [indices], name, axis, mode), x.dtype)


def scatter_add(x: ArrayLike, indices: ArrayLike, updates: ArrayLike, /, axis: int = 0) -> Array:
    """Return `x` with `updates` added to its slices at `indices`. Repeated indices all act.

    >>> nd.scatter_add([0, 0, 0], [2, 0, 2], [1, 10, 100]).tolist()
    [10, 0, 101]
    """
    return _scatter_along("scatter_add", "add", x, indices, updates, axis)


def scatter_mul(x: ArrayLike, indices: ArrayLike, updates: ArrayLike, /, axis: int = 0) -> Array:
    """Return `x` with its slices at `indices` multiplied by `updates`.

    >>> nd.scatter_mul([1, 1, 1], [2, 0, 2], [2, 3, 5]).tolist()
    [3, 1, 10]
    """
    return _scatter_along("scatter_mul", "multiply", x, indices, updates, axis)


def scatter_min(x: ArrayLike, indices: ArrayLike, updates: ArrayLike, /, axis: int = 0) -> Array:
    """Return `x` with its slices at `indices` lowered to `updates`. Ties share the gradient.

    >>> nd.scatter_min([4, 4, 4], [2, 0, 2], [2, 5, 3]).tolist()
    [4, 4, 2]
    """
    return _scatter_along("scatter_min", "min", x, indices, updates, axis)


def scatter_max(x: ArrayLike, indices: ArrayLike, updates: ArrayLike, /, axis: int = 0) -> Array:
    """Return `x` with its slices at `indices` raised to `updates`. Ties share the gradient.

    >>> nd.scatter_max([4, 4, 4], [2, 0, 2], [2, 5, 3]).tolist()
    [5, 4, 4]
    """
    return _scatter_along("scatter_max", "max", x, indices, updates, axis)


def _check_ids(
    name: str, what: str, ids: Any, count: int | None, least: int = 0
) -> tuple[Array, Size]:
    """Return the ids, and `count`, which by default just covers them and is at least `least`."""
    ids = as_operand(ids, name)
    if ids.dtype is DataType.DOUBLE and 0 in ids._dims:  # as [] is
        ids = cast(ids, DataType.LONG)
    if not ids.dtype.is_int_type:
        raise DataTypeError(f"{name}: {what} must be integers, got {ids.dtype}")
    if count is not None:
        return assert_index(ids, make_shape([count]), name, what), count
    lowest, highest = (cast(find_extreme(ids, which, 0), DataType.LONG) for which in ("min", "max"))
    lowest = minimum(lowest, highest)  # a uint64 may have wrapped
    needed = highest + (shape.size(ids, None, DataType.LONG) > 0)
    ids = assert_that(ids, lowest >= 0, lowest, name, f"{what} must not be negative")
    return ids, get_sizes(arange(maximum(needed, least)))[0]


def _reduce_segments(
    name: str, mode: Mode, data: Any, segment_ids: Any, count: int | None
) -> Array:
    data = as_operand(data, name)
    count = None if count is None else check_integer(name, "num_segments", count, 0)
    ids, size = _check_ids(name, "segment_ids", segment_ids, count)
    if ids.ndim > data.ndim:
        raise ShapeError(
            f"{name}: the shape of segment_ids must begin that of data, {get_public_shape(data)}, "
            f"got {get_public_shape(ids)}"
        )
    sizes = get_sizes(data)
    ids = assert_shape(ids, make_shape(sizes[: ids.ndim]), name, "segment_ids must have the shape")
    start = broadcast_scalar([size, *sizes[ids.ndim :]], get_identity(mode, data.dtype), data.dtype)
    return scatter(start, data, [ids], name, 0, mode)


def get_identity(mode: Mode, dtype: DataType) -> float:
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
    return _reduce_segments("segment_sum", "add", data, segment_ids, num_segments)


def segment_prod(data: ArrayLike, segment_ids: ArrayLike, num_segments: int | None = None) -> Array:
    """As `segment_sum`, with products. An empty segment gives 1.

    >>> nd.segment_prod([3, 2, 4], [2, 0, 2]).tolist()
    [2, 1, 12]
    """
    return _reduce_segments("segment_prod", "multiply", data, segment_ids, num_segments)


def segment_min(data: ArrayLike, segment_ids: ArrayLike, num_segments: int | None = None) -> Array:
    """As `segment_sum`, with minima. An empty segment gives the type's greatest value.

    >>> nd.segment_min([3.0, 2.0, 4.0], [2, 0, 2]).tolist()
    [2.0, inf, 3.0]
    """
    return _reduce_segments("segment_min", "min", data, segment_ids, num_segments)


def segment_max(data: ArrayLike, segment_ids: ArrayLike, num_segments: int | None = None) -> Array:
    """As `segment_sum`, with maxima. An empty segment gives the type's least value.

    >>> nd.segment_max([3.0, 2.0, 4.0], [2, 0, 2]).tolist()
    [2.0, -inf, 4.0]
    """
    return _reduce_segments("segment_max", "max", data, segment_ids, num_segments)


def segment_mean(data: ArrayLike, segment_ids: ArrayLike, num_segments: int | None = None) -> Array:
    """As `segment_sum`, with means; those of integers are float64. An empty segment gives 0.

    >>> nd.segment_mean([3, 2, 4], [2, 0, 2]).tolist()
    [2.0, 0.0, 3.5]
    """
    name = "segment_mean"
    data, ids = as_operand(data, name), as_operand(segment_ids, name)
    dtype = get_inexact_dtype(data.dtype)
    data = cast(data, get_working_dtype(dtype))
    totals = _reduce_segments(name, "add", data, segment_ids, num_segments)
    zeros = broadcast_scalar(get_sizes(totals, [0]), 0, DataType.LONG)
    counts = maximum(scatter(zeros, 1, [ids], name, 0, "add"), 1)
    return cast(totals / cast(align_to_axis(counts, 0, totals.ndim), totals.dtype), dtype)


def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Array:
    """Return how often each integer from 0 occurs in the vector `x`, or the sum of its weights.

    >>> nd.bincount([0, 3, 3]).tolist()
    [1, 0, 0, 2]
    """
    name = "bincount"
    if (counts := try_bincount(x, weights, minlength)) is not None:
        return counts
    ids = check_operand(name, "x", x, 1, 1)
    ids = cast(ids, DataType.UINT8) if ids.dtype is DataType.BOOL else ids
    ids, size = _check_ids(name, "x", ids, None, check_integer(name, "minlength", minlength, 0))
    if weights is None:
        return scatter(broadcast_scalar([size], 0, DataType.LONG), 1, [ids], name, 0, "add")
    weights = assert_shape(as_operand(weights, name), ids, name, "weights must have the shape")
    return scatter(broadcast_scalar([size], 0, DataType.DOUBLE), weights, [ids], name, 0, "add")


def one_hot(
    x: ArrayLike, /, num_classes: int, *, dtype: DType | None = None, axis: int = -1
) -> Array:
    """Return a new axis of `num_classes` that is 1 at each integer of `x`; float64 by default.

    An integer outside `[0, num_classes)` is an `IndexError`.

    >>> nd.one_hot([2, 0], 3, dtype=nd.int8).tolist()
    [[0, 0, 1], [1, 0, 0]]
    """
    count = check_integer("one_hot", "num_classes", num_classes, 0)
    ids, _ = _check_ids("one_hot", "x", x, count)
    axis = check_axis("one_hot", axis, ids.ndim + 1)
    hits = expand_dims(ids, axis) == align_to_axis(arange(count), axis, ids.ndim + 1)
    return cast(hits, DataType.DOUBLE if dtype is None else as_data_type(dtype, "one_hot: dtype"))
