"""ONNX's reductions, running totals, softmaxes and orderings."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from nd4py._core.dtypes import DataType
from nd4py._io.importer.const_eval import get_shape, list_elements, make_vector
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.registry import (
    REGISTRY,
    apply_along_axis,
    as_double,
    choose_branch,
    converts,
    integers,
    list_by_axis,
    read_number,
    widen,
    widen_range,
)
from nd4py._ops.array_api import size as length_of
from nd4py._ops.cumulative import cumulative_prod, cumulative_sum, prod
from nd4py._ops.manipulation import flip
from nd4py._ops.partition import first_places, unique_with_counts
from nd4py._ops.scatter import get_identity, take_along_axis
from nd4py._ops.sets import unique
from nd4py._ops.softmax import find_greatest, log_softmax, logsumexp, softmax
from nd4py._ops.sorting import argsort, top_k
from nd4py._prims import reductions
from nd4py._prims.arithmetic import maximum, square
from nd4py._prims.asserts import assert_that
from nd4py._prims.creation import make_positions
from nd4py._prims.exponentials import exp, log
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array, may_be_empty
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import (
    cast,
    check_axis,
    merge_axes,
    reshape_like,
    size,
    squeeze,
    stop_gradient,
)
from nd4py._prims.symbolic_shapes import (
    align_to_axis,
    broadcast_scalar,
    get_sizes,
    is_traced,
    make_axis_key,
    move_axis,
)

Reduce = Callable[[Array, tuple[int, ...]], Array]  # keeps the axes


def _extreme(which: Any, x: Array, axes: tuple[int, ...]) -> Array:
    def found() -> Array:
        return getattr(reductions, which)(x, axes, keepdims=True)

    def nothing() -> Array:
        sizes = [1 if axis in axes else n for axis, n in enumerate(get_sizes(x))]
        return broadcast_scalar(sizes, get_identity(which, x.dtype), x.dtype)

    dims = [x._dims[axis] for axis in axes]
    if 0 in dims or not any(map(may_be_empty, dims)):
        return nothing() if 0 in dims else found()
    return choose_branch(size(x, axes, DataType.LONG) > 0, found, nothing)


def compute_norm(x: Array, axes: tuple[int, ...], p: float) -> Array:
    """Return the p-norm in float64, keeping the axes."""
    sizes = abs(as_double(x))
    unit: Any = 1
    if p > 2 or (p > 1 and x.dtype is DataType.DOUBLE):  # the powers may leave even this range
        largest = find_greatest(sizes, axes)
        unit = where(isfinite(largest) & (largest > 0), largest, 1)
    return reductions.sum((sizes / unit) ** p, axes, keepdims=True) ** (1 / p) * unit


def _sum(x: Array, axes: tuple[int, ...]) -> Array:
    return reductions.sum(x, axes, keepdims=True)


def _mean(x: Array, axes: tuple[int, ...]) -> Array:
    """That of integers is rounded towards zero. Quotients and remainders add up without overflow."""
    if not x.dtype.is_int_type:
        return reductions.mean(x, axes, keepdims=True)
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
    "ReduceLogSumExp": _Reducer(lambda x, axes: logsumexp(x, axes, keepdims=True), widen),
    "ReduceMax": _Reducer(functools.partial(_extreme, "max"), _same),
    "ReduceMin": _Reducer(functools.partial(_extreme, "min"), _same),
}


def drop_axes(x: Array, chosen: list[Any], count: int) -> Array:
    """Drop the `count` axes of size 1 for which the traced `chosen` is true."""
    kept = argsort(make_vector(chosen, DataType.BOOL))[: x.ndim - count]
    return reshape(x, list_elements(take(get_shape(x), kept)))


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
    chosen = list_by_axis(node.op_type, axes, [True] * len(axes), [False] * x.ndim)
    # A mean of integers may be rounded only once.
    result = reduce(as_double(x) if reduce is _mean else before(x), ())
    for axis, flag in enumerate(chosen):
        result = choose_branch(flag, functools.partial(reduce, result, (axis,)), lambda y=result: y)  # type: ignore[misc]
    return cast(after(result if keeps else drop_axes(result, chosen, len(axes))), x.dtype)


@converts("ArgMax", "ArgMin")
def _place(node: ForeignNode) -> Array:
    if not node.attribute("select_last_index", 0):
        return REGISTRY.convert_by_mapping(node)
    x, axis = node.inputs[0], node.attribute("axis")
    node.inputs = [flip(x, axis)]
    return length_of(x, axis) - 1 - REGISTRY.convert_by_mapping(node)


@converts("CumSum", "CumProd")
def _running(node: ForeignNode) -> Array:
    x, total = node.inputs[0], cumulative_sum if node.op_type == "CumSum" else cumulative_prod
    exclusive, backward = bool(node.attribute("exclusive")), node.attribute("reverse")

    def on(axis: int) -> Array:
        y = widen_range(flip(x, axis) if backward else x)
        y = cast(total(y, axis=axis, dtype=y.dtype, include_initial=exclusive), x.dtype)
        y = reshape_like(y[make_axis_key(axis, slice(-1))], x) if exclusive else y
        return flip(y, axis) if backward else y

    return apply_along_axis(node.op_type, read_number(node, 1), x.ndim, on)


def _half_softmax(x: Array, axis: int) -> Array:
    """ONNX defines it step by step in the input's type, and its own tests have those roundings.

    They are kept here, but with the range of float32, so that a long row neither overflows nor vanishes.
    """
    powers = _round_to_half(exp(widen(x - _extreme("max", x, (axis,)))))
    return cast(powers / _round_to_half(_sum(powers, (axis,))), x.dtype)


def _round_to_half(x: Array) -> Array:
    """Return float32 numbers rounded to the 11 bits of float16, by Veltkamp's splitting."""
    scaled = x * (2**13 + 1)
    return x + stop_gradient(scaled - (scaled - x) - x)


def _hardmax(x: Array, axis: int) -> Array:
    places = align_to_axis(make_positions(x, axis), axis, x.ndim)
    return cast(places == reductions.argmax(x, axis, keepdims=True), x.dtype)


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
    count = read_number(node, 1, node.attribute("k", None))
    if not is_traced(count):
        return tuple(top_k(x, count, axis=axis, largest=largest))
    rows = move_axis(x, axis, -1)
    fits = (count >= 0) & (count <= length_of(rows, -1))
    order = argsort(rows, descending=largest)[
        ..., : assert_that(count, fits, count, "TopK", "k must fit the axis")
    ]
    return move_axis(take_along_axis(rows, order), -1, axis), move_axis(order, -1, axis)


@converts("Unique")
def _unique(node: ForeignNode) -> Any:
    axis = node.attribute("axis", None)
    x = node.inputs[0]
    if node.attribute("sorted"):
        values, first, inverse, counts = unique(x, True, True, True, axis=axis, equal_nan=False)
        return values, first, merge_axes(inverse, inverse.ndim), counts
    values, inverse, counts = unique_with_counts(x, axis, DataType.LONG)
    return values, first_places(inverse), inverse, counts
