"""Segments and counts."""

from __future__ import annotations

from typing import Any

from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._tensorflow.operands import gathered, in_shape, number_of, type_of
from nd4py.formats._tensorflow.reductions import limit_of
from nd4py.formats._tensorflow.table import converts
from nd4py.ops._arithmetic import maximum, minimum, sqrt
from nd4py.ops._creation import positions
from nd4py.ops._dimensions import as_size, filled, lined_up, reshaped, sized, sizes_of
from nd4py.ops._fitting import fitted
from nd4py.ops._logic import where
from nd4py.ops._picking import Mode, scatter
from nd4py.ops._record import Array
from nd4py.ops._reductions import extreme_or
from nd4py.ops._rounding import fmod
from nd4py.ops._shapes import (
    cast,
    filled_like,
    require,
    require_index,
    require_shape,
    reshape,
    reshape_like,
)
from nd4py.ops._sizes import size
from nd4py.ops._types import float64, int32, int64

_MODES: dict[str, Mode] = {"Sum": "add", "Prod": "multiply", "Min": "min", "Max": "max"}


def _combined(name: str, kind: str, data: Array, ids: Array, count: Any) -> Array:
    """Negative ids are dropped: they go to one more row."""
    mode, rest = _MODES[kind], sizes_of(data)[ids.ndim :]
    start = (
        limit_of(data.dtype, mode == "min", True) if mode in ("min", "max") else mode == "multiply"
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
