"""ONNX's reductions, running totals, softmaxes and orderings."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from nd4py._core.dtypes import DataType
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._foreign.values import elements, shape_of, vector
from nd4py.formats._onnx.table import TABLE, along_axis, by_axis, converts, either, integers, number
from nd4py.ops import _reductions
from nd4py.ops._activations import log_softmax, logsumexp, softmax
from nd4py.ops._arithmetic import sqrt
from nd4py.ops._axes import flip
from nd4py.ops._creation import positions
from nd4py.ops._dimensions import along, filled, is_traced, lined_up, moved, sizes_of
from nd4py.ops._exponentials import exp
from nd4py.ops._gathering import first_places, unique_with_counts
from nd4py.ops._logic import where
from nd4py.ops._picking import take
from nd4py.ops._record import Array, may_be_empty
from nd4py.ops._scans import cumulative_prod, cumulative_sum, prod
from nd4py.ops._scattering import take_along_axis
from nd4py.ops._segments import identity_of
from nd4py.ops._sets import unique
from nd4py.ops._shapes import (
    cast,
    check_axis,
    merge_axes,
    require,
    reshape,
    reshape_like,
    size,
    squeeze,
)
from nd4py.ops._sizes import size as length_of
from nd4py.ops._sorting import argsort, top_k

Reduce = Callable[[Array, tuple[int, ...]], Array]  # keeps the axes


def _extreme(which: Any, x: Array, axes: tuple[int, ...]) -> Array:
    def found() -> Array:
        return getattr(_reductions, which)(x, axes, keepdims=True)

    def nothing() -> Array:
        sizes = [1 if axis in axes else n for axis, n in enumerate(sizes_of(x))]
        return filled(sizes, identity_of(which, x.dtype), x.dtype)

    dims = [x._dims[axis] for axis in axes]
    if 0 in dims or not any(map(may_be_empty, dims)):
        return nothing() if 0 in dims else found()
    return either(size(x, axes, DataType.LONG) > 0, found, nothing)


_REDUCERS: dict[str, Reduce] = {
    "ReduceSum": lambda x, axes: _reductions.sum(x, axes, keepdims=True),
    "ReduceProd": lambda x, axes: prod(x, axes, keepdims=True),
    "ReduceMean": lambda x, axes: _reductions.mean(x, axes, keepdims=True),
    "ReduceLogSumExp": lambda x, axes: logsumexp(x, axes, keepdims=True),
    "ReduceMax": functools.partial(_extreme, "max"),
    "ReduceMin": functools.partial(_extreme, "min"),
}


def without_axes(x: Array, chosen: list[Any], count: int) -> Array:
    """Drop the `count` axes of size 1 for which the traced `chosen` is true."""
    kept = argsort(vector(chosen, DataType.BOOL))[: x.ndim - count]
    return reshape(x, elements(take(shape_of(x), kept)))


@converts(*_REDUCERS)
def _reduce(node: ForeignNode) -> Array:
    x, reduce, keeps = node.inputs[0], _REDUCERS[node.op_type], node.attribute("keepdims")
    axes = integers(node, 1, "axes")
    if node.attribute("noop_with_empty_axes", 0) and not axes:
        return x
    axes = axes or list(range(x.ndim))
    if not any(map(is_traced, axes)):
        fixed = tuple({check_axis(node.op_type, axis, x.ndim) for axis in axes})
        result = cast(reduce(x, fixed), x.dtype)
        return result if keeps else squeeze(result, fixed)
    chosen = by_axis(node.op_type, axes, [True] * len(axes), [False] * x.ndim)
    result = cast(x, _reductions.working_dtype(reduce(x, ()).dtype))
    for axis, flag in enumerate(chosen):
        result = either(flag, functools.partial(reduce, result, (axis,)), lambda y=result: y)  # type: ignore[misc]
    return cast(result if keeps else without_axes(result, chosen, len(axes)), x.dtype)


@converts("ArgMax", "ArgMin")
def _place(node: ForeignNode) -> Array:
    if not node.attribute("select_last_index", 0):
        return TABLE.by_record(node)
    x, axis = node.inputs[0], node.attribute("axis")
    node.inputs = [flip(x, axis)]
    return length_of(x, axis) - 1 - TABLE.by_record(node)


@converts("CumSum", "CumProd")
def _running(node: ForeignNode) -> Array:
    x, total = node.inputs[0], cumulative_sum if node.op_type == "CumSum" else cumulative_prod
    exclusive, backward = bool(node.attribute("exclusive")), node.attribute("reverse")

    def on(axis: int) -> Array:
        y = total(
            flip(x, axis) if backward else x, axis=axis, dtype=x.dtype, include_initial=exclusive
        )
        y = reshape_like(y[along(axis, slice(-1))], x) if exclusive else y
        return flip(y, axis) if backward else y

    return along_axis(node.op_type, number(node, 1), x.ndim, on)


def _stepwise_softmax(x: Array, axis: int) -> Array:
    powers = exp(x - _extreme("max", x, (axis,)))
    return powers / powers.sum(axis, keepdims=True)


def _hardmax(x: Array, axis: int) -> Array:
    places = lined_up(positions(x, axis), axis, x.ndim)
    return cast(places == _reductions.argmax(x, axis, keepdims=True), x.dtype)


@converts("Softmax", "LogSoftmax", "Hardmax")
def _softmax(node: ForeignNode) -> Array:
    function: Any = {"Softmax": softmax, "LogSoftmax": log_softmax, "Hardmax": _hardmax}[
        node.op_type
    ]
    x = node.inputs[0]
    axis = check_axis(node.op_type, node.attribute("axis"), x.ndim)
    if (
        function is softmax and x.dtype is DataType.HALF
    ):  # ONNX defines it step by step, in this type
        function = _stepwise_softmax
    if node.version >= 13 or axis == x.ndim - 1:
        return function(x, axis)
    return reshape_like(function(merge_axes(x, (axis, x.ndim - axis)), 1), x)


@converts("LpNormalization")
def _normalised(node: ForeignNode) -> Array:
    x, axis = node.inputs[0], node.attribute("axis")
    wide = cast(x, _reductions.working_dtype(x.dtype))
    squares = node._choice("p", (1, 2)) == 2
    total = _reductions.sum(wide * wide if squares else abs(wide), axis, keepdims=True)
    total = where(total == 0, 1, total)
    return cast(wide / (sqrt(total) if squares else total), x.dtype)


@converts("TopK")
def _top(node: ForeignNode) -> Any:
    x, axis, largest = node.inputs[0], node.attribute("axis"), bool(node.attribute("largest", 1))
    node._ignore("sorted")  # a sorted result serves either way
    count = number(node, 1, node.attribute("k", None))
    if not is_traced(count):
        return tuple(top_k(x, count, axis=axis, largest=largest))
    rows = moved(x, axis, -1)
    fits = (count >= 0) & (count <= length_of(rows, -1))
    order = argsort(rows, descending=largest)[
        ..., : require(count, fits, count, "TopK", "k must fit the axis")
    ]
    return moved(take_along_axis(rows, order), -1, axis), moved(order, -1, axis)


@converts("Unique")
def _unique(node: ForeignNode) -> Any:
    axis = node.attribute("axis", None)
    x = node.inputs[0]
    if node.attribute("sorted"):
        values, first, inverse, counts = unique(x, True, True, True, axis=axis, equal_nan=False)
        return values, first, merge_axes(inverse, inverse.ndim), counts
    values, inverse, counts = unique_with_counts(x, axis, DataType.LONG)
    return values, first_places(inverse), inverse, counts
