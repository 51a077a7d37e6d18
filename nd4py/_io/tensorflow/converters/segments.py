"""Segments and counts."""

from __future__ import annotations

from typing import Any

from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.converters.reductions import get_limit
from nd4py._io.tensorflow.operands import gather, read_number, read_type, reshape_as
from nd4py._io.tensorflow.registry import converts
from nd4py._ops.array_api import size
from nd4py._ops.elementwise.rounding import fmod
from nd4py._ops.padding import pad_or_crop
from nd4py._prims.arithmetic import maximum, minimum, sqrt
from nd4py._prims.asserts import assert_index, assert_shape, assert_that
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import float64, int32, int64
from nd4py._prims.gather_scatter import Mode, scatter
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import find_extreme
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import broadcast_scalar_like, cast, reshape_like
from nd4py._prims.symbolic_shapes import (
    align_to_axis,
    as_size,
    broadcast_scalar,
    get_sizes,
    make_shape,
    reshape_to,
)

_MODES: dict[str, Mode] = {"Sum": "add", "Prod": "multiply", "Min": "min", "Max": "max"}


def _combine(name: str, kind: str, data: Array, ids: Array, count: Any) -> Array:
    """Negative ids are dropped: they go to one more row."""
    mode, rest = _MODES[kind], get_sizes(data)[ids.ndim :]
    start = (
        get_limit(data.dtype, mode == "min", True) if mode in ("min", "max") else mode == "multiply"
    )
    rows = broadcast_scalar([as_size(name, count + 1), *rest], start, data.dtype)
    ids = assert_shape(
        cast(ids, int64), make_shape(get_sizes(data)[: ids.ndim]), name, "ids must have shape"
    )
    found = scatter(rows, data, [maximum(ids, -1) + 1], name, 0, mode)[1:]
    return reshape_to(found, [as_size(name, count), *rest])


@converts(*(f"UnsortedSegment{kind}" for kind in _MODES))
def _unsorted_segments(node: ForeignNode) -> Any:
    data, ids, count = node.inputs
    return _combine(
        node.op_type, node.op_type.removeprefix("UnsortedSegment"), data, ids, read_number(count)
    )


def _segments(name: str, kind: str, data: Array, ids: Array, given: Array | None) -> Array:
    count = (
        read_number(find_extreme(cast(ids, int64), "max", -1)) + 1
        if given is None
        else read_number(given)
    )
    ids = assert_index(ids, make_shape([as_size(name, count)]), name, "segment_ids")
    found = _combine(name, kind if kind in _MODES else "Sum", data, ids, count)
    if kind in ("Sum", "Prod") or (kind in _MODES and given is not None):
        return found
    members = align_to_axis(
        _combine(name, "Sum", broadcast_scalar_like(ids, 1, int64), ids, count), 0, data.ndim
    )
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
    rows = gather(node.op_type, node.inputs[0], node.inputs[1], 0)
    return _segments(node.op_type, kind, rows, node.inputs[2], node.input(3))


@converts("Bincount", "DenseBincount")
def _bincount(node: ForeignNode) -> Any:
    ids, bins, weights = node.inputs
    name, count, ids = node.op_type, read_number(bins), cast(ids, int64)
    least = find_extreme(ids, "min", 0)
    ids = assert_that(ids, least >= 0, least, name, "the values must not be negative")
    # Empty weights stand for ones.
    given = reshape_like(pad_or_crop(reshape(weights, -1), reshape(ids, -1)), ids)
    terms = where(size(weights) == 0, broadcast_scalar_like(ids, 1, weights.dtype), given)
    rows = size(ids, 0) if name == "DenseBincount" and ids.ndim == 2 else None
    places = ids if rows is None else ids + make_positions(ids, 0)[:, None] * count
    total = count if rows is None else rows * count
    if node.attribute("binary_output", False):
        found = maximum(
            _combine(
                name,
                "Max",
                broadcast_scalar_like(ids, 1, terms.dtype),
                where(ids < count, places, -1),
                total,
            ),
            0,
        )
    else:
        found = _combine(name, "Sum", terms, where(ids < count, places, -1), total)
    return found if rows is None else reshape_as(found, [rows, count])


@converts("HistogramFixedWidth")
def _histogram(node: ForeignNode) -> Any:
    x, span, bins = node.inputs
    count, ends = read_number(bins), cast(span, float64)
    offsets = cast(maximum(x, span[0]) - span[0], float64)
    places = cast(minimum(offsets / ((ends[1] - ends[0]) / count), count - 1), int64)
    places = assert_that(
        places, ends[0] < ends[1], ends[1], node.op_type, "the range must end above its start"
    )
    return _combine(
        node.op_type,
        "Sum",
        broadcast_scalar_like(x, 1, read_type(node, "dtype", int32)),
        places,
        count,
    )
