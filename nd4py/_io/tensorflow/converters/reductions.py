"""Reductions, scans, sorting and searching."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.const_eval import make_vector
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.control_flow import branch_by_index, branch_by_truth
from nd4py._io.tensorflow.operands import (
    gather,
    read_fixed_axis,
    read_fixed_numbers,
    read_number,
    read_numbers,
    read_type,
    take_larger,
    take_slice,
)
from nd4py._io.tensorflow.registry import REGISTRY, converts
from nd4py._ops.array_api import size
from nd4py._ops.cumulative import cumulative_prod, cumulative_sum
from nd4py._ops.elementwise.rounding import fmod
from nd4py._ops.elementwise.special import logaddexp
from nd4py._ops.manipulation import flip
from nd4py._ops.scatter import take_along_axis
from nd4py._ops.searching import searchsorted
from nd4py._ops.sets import isin
from nd4py._ops.sorting import argsort, sort, top_k
from nd4py._prims.arithmetic import sqrt
from nd4py._prims.asserts import assert_that
from nd4py._prims.complex import conj
from nd4py._prims.creation import arange
from nd4py._prims.dtypes import finfo, iinfo, int32, int64
from nd4py._prims.gather_scatter import flatnonzero, take
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array, may_be_empty
from nd4py._prims.shape import broadcast_scalar_like, cast, check_axis, reshape_like
from nd4py._prims.symbolic_shapes import (
    broadcast_scalar,
    get_sizes,
    is_traced,
    make_axis_key,
    move_axis,
)
from nd4py._transforms.control_flow.tracing import trace_loop


def _apply_on_axes(node: ForeignNode, function: Callable[[tuple[int, ...]], Array]) -> Any:
    """Apply a function of the axes in input 1. If those are computed, there is a branch for each choice."""
    ndim, axes = node.inputs[0].ndim, read_numbers(node.inputs[1])
    if not any(map(is_traced, axes)):
        return function(tuple(sorted({check_axis(node.op_type, axis, ndim) for axis in axes})))
    choices = list(itertools.combinations(range(ndim), len(axes)))
    if len(choices) > 64:
        raise UnsupportedOpError(
            "so many axes must be constants, got ones that are computed at run time"
        )
    given = sort(take(arange(ndim), make_vector(axes)))
    matches = (asarray(choices, int64) == given).all(1)
    place = assert_that(
        matches.argmax(), matches.any(), given[0], node.op_type, "the axes must differ"
    )
    return branch_by_index(place, [lambda axes=axes: [function(axes)] for axes in choices])


def get_limit(dtype: DataType, greatest: bool, finite: bool = False) -> Any:
    """Return the greatest or the least value of a type."""
    if dtype.is_int_type or finite:
        limits: Any = iinfo(dtype) if dtype.is_int_type else finfo(dtype)
        return limits.max if greatest else limits.min
    return math.inf if greatest else -math.inf


def _extreme(x: Array, axes: tuple[int, ...], keep: bool, which: str) -> Any:
    """TensorFlow's extreme of nothing is the type's other extreme."""

    def of_nothing() -> list[Any]:
        like = x.sum(axes, keepdims=keep)
        return [broadcast_scalar_like(like, get_limit(x.dtype, which == "min"), x.dtype)]

    def of_some() -> list[Any]:
        return [getattr(x, which)(axes, keepdims=keep)]

    count: Any = math.prod(size(x, axis) for axis in axes if may_be_empty(x._dims[axis]))
    if 0 in (x._dims[axis] for axis in axes):
        return of_nothing()[0]
    return (
        branch_by_truth(count == 0, [of_some, of_nothing])[0] if is_traced(count) else of_some()[0]
    )


def _mean(x: Array, axes: tuple[int, ...], keep: bool) -> Array:
    if not x.dtype.is_int_type:
        return x.mean(axes, keepdims=keep)
    total, count = (
        x.sum(axes, keepdims=keep),
        take_larger(math.prod(size(x, axis) for axis in axes), 1),
    )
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
    return _apply_on_axes(node, lambda axes: _REDUCTIONS[node.op_type](x, axes, keep))


@converts("ArgMax", "ArgMin")
def _arg_extreme(node: ForeignNode) -> Any:
    search, dtype = (
        getattr(node.inputs[0], node.op_type.lower()),
        read_type(node, "output_type", int64),
    )
    return _apply_on_axes(node, lambda axes: cast(search(*axes), dtype))


@converts("Cumsum", "Cumprod")
def _cumulative(node: ForeignNode) -> Any:
    x, function = node.inputs[0], cumulative_sum if node.op_type == "Cumsum" else cumulative_prod
    exclusive, reverse = node.attribute("exclusive", False), node.attribute("reverse", False)

    def scan_axis(axes: tuple[int, ...]) -> Array:
        y = function(flip(x, axes) if reverse else x, axis=axes[0], include_initial=exclusive)
        y = reshape_like(y[make_axis_key(axes[0], slice(-1))], x) if exclusive else y
        return cast(flip(y, axes) if reverse else y, x.dtype)

    return _apply_on_axes(node, scan_axis)


@converts("CumulativeLogsumexp")
def _cumulative_logsumexp(node: ForeignNode) -> Any:
    x, exclusive = node.inputs[0], node.attribute("exclusive", False)
    axis = read_fixed_axis(node, 1, x.ndim)

    def step(carried: list[Any], rows: list[Any], _fixed: Any) -> tuple[list[Any], list[Any]]:
        total = [logaddexp(carried[0], rows[0])]
        return total, carried if exclusive else total

    lines = move_axis(x, axis, 0)
    start = broadcast_scalar(get_sizes(lines)[1:], -math.inf, x.dtype)
    return move_axis(
        trace_loop(node.op_type, step, [start], [lines], (), node.attribute("reverse", False))[1][
            0
        ],
        0,
        axis,
    )


@converts("TopK", "TopKV2")
def _top_k(node: ForeignNode) -> Any:
    node._ignore("sorted")  # any order may be the sorted one
    x, k = (
        node.inputs[0],
        node.attribute("k") if node.op_type == "TopK" else read_number(node.inputs[1]),
    )
    if is_traced(k):
        order = take_slice(node.op_type, argsort(x, descending=True), x.ndim - 1, 0, k)
        values = take_along_axis(x, order)
    else:
        values, order = top_k(x, k)
    return values, cast(order, read_type(node, "index_type", int32))


@converts("NthElement")
def _nth_element(node: ForeignNode) -> Any:
    x, n = node.inputs
    return gather(node.op_type, sort(x, descending=node.attribute("reverse", False)), n, x.ndim - 1)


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
    found = trace_loop(
        node.op_type,
        lambda _, rows, __: ([], [searchsorted(rows[0], rows[1], side)]),
        [],
        node.inputs,
    )
    return cast(found[1][0], read_type(node, "out_type", int32))


@converts("UniqueV2", "UniqueWithCountsV2")
def _unique(node: ForeignNode) -> Any:
    axis = next(iter(read_fixed_numbers(node, 1)), None)
    del node.inputs[1]
    return REGISTRY.convert_by_mapping(node, axis=axis)


@converts("ListDiff")
def _list_diff(node: ForeignNode) -> Any:
    places = flatnonzero(~isin(*node.inputs))
    return take(node.inputs[0], places), cast(places, read_type(node, "out_idx", int32))
