"""Reductions, scans, sorting, segments and counts."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._foreign.values import vector
from nd4py.formats._tensorflow.flow import choose, choose_among
from nd4py.formats._tensorflow.operands import (
    fixed_axis,
    fixed_numbers,
    gathered,
    in_shape,
    larger,
    number_of,
    numbers_of,
    sliced,
    type_of,
)
from nd4py.formats._tensorflow.table import TABLE, converts
from nd4py.ops._arithmetic import maximum, minimum, sqrt
from nd4py.ops._axes import flip
from nd4py.ops._complex import conj
from nd4py.ops._creation import arange, positions
from nd4py.ops._dimensions import (
    along,
    as_size,
    filled,
    is_traced,
    lined_up,
    moved,
    reshaped,
    sized,
    sizes_of,
)
from nd4py.ops._fitting import fitted
from nd4py.ops._logic import isfinite, where
from nd4py.ops._picking import Mode, flatnonzero, scatter, take
from nd4py.ops._record import Array, may_be_empty
from nd4py.ops._reductions import extreme_or
from nd4py.ops._rounding import fmod
from nd4py.ops._scans import cumulative_prod, cumulative_sum
from nd4py.ops._scattering import take_along_axis
from nd4py.ops._searching import searchsorted
from nd4py.ops._sets import isin
from nd4py.ops._shapes import (
    cast,
    check_axis,
    filled_like,
    require,
    require_index,
    require_shape,
    reshape,
    reshape_like,
)
from nd4py.ops._sizes import size
from nd4py.ops._sorting import argsort, sort, top_k
from nd4py.ops._special import logaddexp
from nd4py.ops._types import finfo, float64, iinfo, int32, int64
from nd4py.samediff._flow_tracing import loop


def _on_axes(node: ForeignNode, function: Callable[[tuple[int, ...]], Array]) -> Any:
    """Apply a function of the axes in input 1. If those are computed, there is a branch for each choice."""
    ndim, axes = node.inputs[0].ndim, numbers_of(node.inputs[1])
    if not any(map(is_traced, axes)):
        return function(tuple(sorted({check_axis(node.op_type, axis, ndim) for axis in axes})))
    choices = list(itertools.combinations(range(ndim), len(axes)))
    if len(choices) > 64:
        raise UnsupportedOpError(
            "so many axes must be constants, got ones that are computed at run time"
        )
    given = sort(take(arange(ndim), vector(axes)))
    matches = (asarray(choices, int64) == given).all(1)
    place = require(matches.argmax(), matches.any(), given[0], node.op_type, "the axes must differ")
    return choose_among(place, [lambda axes=axes: [function(axes)] for axes in choices])


def _limit(dtype: DataType, greatest: bool, finite: bool = False) -> Any:
    if dtype.is_int_type or finite:
        limits: Any = iinfo(dtype) if dtype.is_int_type else finfo(dtype)
        return limits.max if greatest else limits.min
    return math.inf if greatest else -math.inf


def _extreme(x: Array, axes: tuple[int, ...], keep: bool, which: str) -> Any:
    """TensorFlow's extreme of nothing is the type's other extreme."""

    def of_nothing() -> list[Any]:
        like = x.sum(axes, keepdims=keep)
        return [filled_like(like, _limit(x.dtype, which == "min"), x.dtype)]

    def of_some() -> list[Any]:
        return [getattr(x, which)(axes, keepdims=keep)]

    count = math.prod(size(x, axis) for axis in axes if may_be_empty(x._dims[axis]))
    if 0 in (x._dims[axis] for axis in axes):
        return of_nothing()[0]
    return choose(count == 0, [of_some, of_nothing])[0] if is_traced(count) else of_some()[0]


def _mean(x: Array, axes: tuple[int, ...], keep: bool) -> Array:
    if not x.dtype.is_int_type:
        return x.mean(axes, keepdims=keep)
    total, count = x.sum(axes, keepdims=keep), larger(math.prod(size(x, axis) for axis in axes), 1)
    return cast((total - fmod(total, count)) // count, x.dtype)


_REDUCTIONS: dict[str, Callable[[Any, tuple[int, ...], bool], Any]] = {
    "All": lambda x, axes, keep: x.all(axes, keepdims=keep),
    "Any": lambda x, axes, keep: x.any(axes, keepdims=keep),
    "EuclideanNorm": lambda x, axes, keep: cast(
        sqrt((x * conj(x)).sum(axes, keepdims=keep)), x.dtype
    ),
    "Max": functools.partial(_extreme, which="max"),
    "Mean": _mean,
    "Min": functools.partial(_extreme, which="min"),
    "Prod": lambda x, axes, keep: cast(x.prod(axes, keepdims=keep), x.dtype),
    "Sum": lambda x, axes, keep: cast(x.sum(axes, keepdims=keep), x.dtype),
}


@converts(*_REDUCTIONS)
def _reduce(node: ForeignNode) -> Any:
    x, keep = node.inputs[0], node.attribute("keep_dims", False)
    return _on_axes(node, lambda axes: _REDUCTIONS[node.op_type](x, axes, keep))


@converts("ArgMax", "ArgMin")
def _arg_extreme(node: ForeignNode) -> Any:
    search, dtype = (
        getattr(node.inputs[0], node.op_type.lower()),
        type_of(node, "output_type", int64),
    )
    return _on_axes(node, lambda axes: cast(search(*axes), dtype))


@converts("Cumsum", "Cumprod")
def _cumulative(node: ForeignNode) -> Any:
    x, function = node.inputs[0], cumulative_sum if node.op_type == "Cumsum" else cumulative_prod
    exclusive, reverse = node.attribute("exclusive", False), node.attribute("reverse", False)

    def scanned(axes: tuple[int, ...]) -> Array:
        y = function(flip(x, axes) if reverse else x, axis=axes[0], include_initial=exclusive)
        y = reshape_like(y[along(axes[0], slice(-1))], x) if exclusive else y
        return cast(flip(y, axes) if reverse else y, x.dtype)

    return _on_axes(node, scanned)


@converts("CumulativeLogsumexp")
def _cumulative_logsumexp(node: ForeignNode) -> Any:
    x, exclusive = node.inputs[0], node.attribute("exclusive", False)
    axis = fixed_axis(node, 1, x.ndim)

    def step(carried: list[Any], rows: list[Any], _fixed: Any) -> tuple[list[Any], list[Any]]:
        total = [logaddexp(carried[0], rows[0])]
        return total, carried if exclusive else total

    lines = moved(x, axis, 0)
    start = filled(sizes_of(lines)[1:], -math.inf, x.dtype)
    return moved(
        loop(node.op_type, step, [start], [lines], (), node.attribute("reverse", False))[1][0],
        0,
        axis,
    )


@converts("TopK", "TopKV2")
def _top_k(node: ForeignNode) -> Any:
    node._ignore("sorted")  # any order may be the sorted one
    x, k = (
        node.inputs[0],
        node.attribute("k") if node.op_type == "TopK" else number_of(node.inputs[1]),
    )
    if is_traced(k):
        order = sliced(node.op_type, argsort(x, descending=True), x.ndim - 1, 0, k)
        values = take_along_axis(x, order)
    else:
        values, order = top_k(x, k)
    return values, cast(order, type_of(node, "index_type", int32))


@converts("NthElement")
def _nth_element(node: ForeignNode) -> Any:
    x, n = node.inputs
    return gathered(
        node.op_type, sort(x, descending=node.attribute("reverse", False)), n, x.ndim - 1
    )


@converts("InTopK", "InTopKV2")
def _in_top_k(node: ForeignNode) -> Any:
    scores, targets = node.inputs[:2]
    k = node.attribute("k") if node.op_type == "InTopK" else node.inputs[2]
    exists = (targets >= 0) & (targets < size(scores, 1))
    own = take_along_axis(scores, where(exists, targets, 0)[:, None])
    return exists & isfinite(scores).all(1) & ((scores > own).sum(1) < k)


@converts("LowerBound", "UpperBound")
def _bound(node: ForeignNode) -> Any:
    side: Any = "left" if node.op_type == "LowerBound" else "right"
    found = loop(
        node.op_type,
        lambda _, rows, __: ([], [searchsorted(rows[0], rows[1], side)]),
        [],
        node.inputs,
    )
    return cast(found[1][0], type_of(node, "out_type", int32))


@converts("UniqueV2", "UniqueWithCountsV2")
def _unique(node: ForeignNode) -> Any:
    axis = next(iter(fixed_numbers(node, 1)), None)
    del node.inputs[1]
    return TABLE.by_record(node, axis=axis)


@converts("ListDiff")
def _list_diff(node: ForeignNode) -> Any:
    places = flatnonzero(~isin(*node.inputs))
    return take(node.inputs[0], places), cast(places, type_of(node, "out_idx", int32))


_MODES: dict[str, Mode] = {"Sum": "add", "Prod": "multiply", "Min": "min", "Max": "max"}


def _combined(name: str, kind: str, data: Array, ids: Array, count: Any) -> Array:
    """Negative ids are dropped: they go to one more row."""
    mode, rest = _MODES[kind], sizes_of(data)[ids.ndim :]
    start = (
        _limit(data.dtype, mode == "min", True) if mode in ("min", "max") else mode == "multiply"
    )
    rows = filled([as_size(name, count + 1), *rest], start, data.dtype)
    ids = require_shape(
        cast(ids, int64), sized(sizes_of(data)[: ids.ndim]), name, "ids must have shape"
    )
    found = scatter(rows, data, [maximum(ids, -1) + 1], name, 0, mode)[1:]
    return reshaped(found, [as_size(name, count), *rest])


@converts(*(f"UnsortedSegment{kind}" for kind in _MODES))
def _unsorted_segments(node: ForeignNode) -> Any:
    data, ids, count = node.inputs
    return _combined(
        node.op_type, node.op_type.removeprefix("UnsortedSegment"), data, ids, number_of(count)
    )


def _segments(name: str, kind: str, data: Array, ids: Array, given: Array | None) -> Array:
    count = (
        number_of(extreme_or(cast(ids, int64), "max", -1)) + 1
        if given is None
        else number_of(given)
    )
    ids = require_index(ids, sized([as_size(name, count)]), name, "segment_ids")
    found = _combined(name, kind if kind in _MODES else "Sum", data, ids, count)
    if kind in ("Sum", "Prod") or (kind in _MODES and given is not None):
        return found
    members = lined_up(_combined(name, "Sum", filled_like(ids, 1, int64), ids, count), 0, data.ndim)
    if kind in _MODES:
        return where(members > 0, found, 0)
    divisor = maximum(members, 1)
    if data.dtype.is_int_type:
        return cast((found - fmod(found, divisor)) // divisor, data.dtype)
    return found / cast(sqrt(divisor) if kind == "SqrtN" else divisor, data.dtype)


@converts("SegmentMean", *(f"Segment{kind}{version}" for kind in _MODES for version in ("", "V2")))
def _sorted_segments(node: ForeignNode) -> Any:
    kind = node.op_type.removeprefix("Segment").removesuffix("V2")
    return _segments(node.op_type, kind, node.inputs[0], node.inputs[1], node.input(2))


@converts(
    *(f"SparseSegment{k}{v}" for k in ("Sum", "Mean", "SqrtN") for v in ("", "WithNumSegments"))
)
def _sparse_segments(node: ForeignNode) -> Any:
    node._ignore("sparse_gradient")
    kind = node.op_type.removeprefix("SparseSegment").removesuffix("WithNumSegments")
    rows = gathered(node.op_type, node.inputs[0], node.inputs[1], 0)
    return _segments(node.op_type, kind, rows, node.inputs[2], node.input(3))


@converts("Bincount", "DenseBincount")
def _bincount(node: ForeignNode) -> Any:
    ids, bins, weights = node.inputs
    name, count, ids = node.op_type, number_of(bins), cast(ids, int64)
    least = extreme_or(ids, "min", 0)
    ids = require(ids, least >= 0, least, name, "the values must not be negative")
    # Empty weights stand for ones.
    given = reshape_like(fitted(reshape(weights, -1), reshape(ids, -1)), ids)
    terms = where(size(weights) == 0, filled_like(ids, 1, weights.dtype), given)
    rows = size(ids, 0) if name == "DenseBincount" and ids.ndim == 2 else None
    places = ids if rows is None else ids + positions(ids, 0)[:, None] * count
    total = count if rows is None else rows * count
    if node.attribute("binary_output", False):
        found = maximum(
            _combined(
                name, "Max", filled_like(ids, 1, terms.dtype), where(ids < count, places, -1), total
            ),
            0,
        )
    else:
        found = _combined(name, "Sum", terms, where(ids < count, places, -1), total)
    return found if rows is None else in_shape(found, [rows, count])


@converts("HistogramFixedWidth")
def _histogram(node: ForeignNode) -> Any:
    x, span, bins = node.inputs
    count, ends = number_of(bins), cast(span, float64)
    offsets = cast(maximum(x, span[0]) - span[0], float64)
    places = cast(minimum(offsets / ((ends[1] - ends[0]) / count), count - 1), int64)
    places = require(
        places, ends[0] < ends[1], ends[1], node.op_type, "the range must end above its start"
    )
    return _combined(
        node.op_type, "Sum", filled_like(x, 1, type_of(node, "dtype", int32)), places, count
    )
