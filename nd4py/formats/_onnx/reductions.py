"""ONNX's reductions, running totals, softmaxes and orderings."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from nd4py._core.dtypes import DataType
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._foreign.values import elements, shape_of, vector
from nd4py.formats._onnx.table import (
    TABLE,
    along_axis,
    as_double,
    by_axis,
    converts,
    either,
    integers,
    number,
    wide,
    widen_range,
)
from nd4py.ops import _reductions
from nd4py.ops._activations import greatest_of, log_softmax, logsumexp, softmax
from nd4py.ops._arithmetic import maximum, square
from nd4py.ops._axes import flip
from nd4py.ops._creation import positions
from nd4py.ops._dimensions import along, filled, is_traced, lined_up, moved, sizes_of
from nd4py.ops._exponentials import exp, log
from nd4py.ops._gathering import first_places, unique_with_counts
from nd4py.ops._logic import isfinite, where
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
    stop_gradient,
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


def compute_norm(x: Array, axes: tuple[int, ...], p: float) -> Array:
    """Return the p-norm in float64, keeping the axes."""
    sizes = abs(as_double(x))
    unit: Any = 1
    if p > 2 or (p > 1 and x.dtype is DataType.DOUBLE):  # the powers may leave even this range
        largest = greatest_of(sizes, axes)
        unit = where(isfinite(largest) & (largest > 0), largest, 1)
    return _reductions.sum((sizes / unit) ** p, axes, keepdims=True) ** (1 / p) * unit


def _sum(x: Array, axes: tuple[int, ...]) -> Array:
    return _reductions.sum(x, axes, keepdims=True)


def _mean(x: Array, axes: tuple[int, ...]) -> Array:
    """That of integers is rounded towards zero. Quotients and remainders add up without overflow."""
    if not x.dtype.is_int_type:
        return _reductions.mean(x, axes, keepdims=True)
    x = cast(x, DataType.LONG) if x.dtype.width < 8 else x
    count = maximum(size(x, axes, x.dtype), 1)
    rest = _sum(x % count, axes)
    floored = _sum(x // count, axes) + rest // count
    return where((floored < 0) & (rest % count != 0), floored + 1, floored)


def _same(x: Array) -> Array:
    return x


class _Reducer(NamedTuple):
    """A reduction, between steps on its elements and on its result. It can go one axis at a time."""

    reduce: Reduce
    before: Callable[[Array], Array] = widen_range
    after: Callable[[Array], Array] = _same


_REDUCERS = {
    "ReduceSum": _Reducer(_sum),
    "ReduceProd": _Reducer(lambda x, axes: prod(x, axes, keepdims=True)),
    "ReduceMean": _Reducer(_mean),
    "ReduceL1": _Reducer(_sum, lambda x: abs(widen_range(x))),
    "ReduceL2": _Reducer(lambda x, axes: compute_norm(x, axes, 2), _same),
    "ReduceSumSquare": _Reducer(_sum, lambda x: square(widen_range(x))),
    "ReduceLogSum": _Reducer(_sum, as_double, log),
    "ReduceLogSumExp": _Reducer(lambda x, axes: logsumexp(x, axes, keepdims=True), wide),
    "ReduceMax": _Reducer(functools.partial(_extreme, "max"), _same),
    "ReduceMin": _Reducer(functools.partial(_extreme, "min"), _same),
}


def without_axes(x: Array, chosen: list[Any], count: int) -> Array:
    """Drop the `count` axes of size 1 for which the traced `chosen` is true."""
    kept = argsort(vector(chosen, DataType.BOOL))[: x.ndim - count]
    return reshape(x, elements(take(shape_of(x), kept)))


@converts(*_REDUCERS)
def _reduce(node: ForeignNode) -> Array:
    x, (reduce, before, after) = node.inputs[0], _REDUCERS[node.op_type]
    axes, keeps = integers(node, 1, "axes"), node.attribute("keepdims")
    if not node.attribute("noop_with_empty_axes", 0):
        axes = axes or range(x.ndim)
    if not any(map(is_traced, axes or ())):
        fixed = tuple({check_axis(node.op_type, axis, x.ndim) for axis in axes or ()})
        result = cast(after(reduce(before(x), fixed)), x.dtype)
        return result if keeps else squeeze(result, fixed)
    chosen = by_axis(node.op_type, axes, [True] * len(axes), [False] * x.ndim)
    # A mean of integers may be rounded only once.
    result = reduce(as_double(x) if reduce is _mean else before(x), ())
    for axis, flag in enumerate(chosen):
        result = either(flag, functools.partial(reduce, result, (axis,)), lambda y=result: y)  # type: ignore[misc]
    return cast(after(result if keeps else without_axes(result, chosen, len(axes))), x.dtype)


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
        y = widen_range(flip(x, axis) if backward else x)
        y = cast(total(y, axis=axis, dtype=y.dtype, include_initial=exclusive), x.dtype)
        y = reshape_like(y[along(axis, slice(-1))], x) if exclusive else y
        return flip(y, axis) if backward else y

    return along_axis(node.op_type, number(node, 1), x.ndim, on)


def _half_softmax(x: Array, axis: int) -> Array:
    """ONNX defines it step by step in the input's type, and its own tests have those roundings.

    They are kept here, but with the range of float32, so that a long row neither overflows nor vanishes.
    """
    powers = _round_to_half(exp(wide(x - _extreme("max", x, (axis,)))))
    return cast(powers / _round_to_half(_sum(powers, (axis,))), x.dtype)


def _round_to_half(x: Array) -> Array:
    """Return float32 numbers rounded to the 11 bits of float16, by Veltkamp's splitting."""
    scaled = x * (2**13 + 1)
    return x + stop_gradient(scaled - (scaled - x) - x)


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
    if function is softmax and x.dtype is DataType.HALF:
        function = _half_softmax
    if node.version >= 13 or axis == x.ndim - 1:
        return function(x, axis)
    return reshape_like(function(merge_axes(x, (axis, x.ndim - axis)), 1), x)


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
