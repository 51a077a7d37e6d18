"""New arrays: filled ones, ranges and grids."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, Literal

from nd4py._core.arrays.lib import NDArray, as_operand, asarray, new_filled, try_fill_like
from nd4py._core.devices import check_device
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, GraphError
from nd4py._prims import reductions
from nd4py._prims.opdef import Array, ArrayLike, DType, ImportMapping, Ints, Nd4j, op, publish_as
from nd4py._prims.reshape import broadcast_to
from nd4py._prims.shape import (
    Order,
    astype,
    broadcast_scalar_like,
    cast,
    reshape_like,
    shape_token,
    size,
)

LikeOrder = Literal["K", "A", "C", "F"]
Indexing = Literal["ij", "xy"]  # in the order of ND4J's `cartesian` flag


def _fill_traced(name: str, shape: Any, value: Any, dtype: DType | None, order: str) -> NDArray:
    """Return a variable, which stands in for the array, because the value or a size is one."""
    x = as_operand(value, name, dtype)
    wide = broadcast_to(astype(x, x.dtype if dtype is None else dtype), shape)
    return asarray(wide, order=order, copy=True)


def empty(
    shape: Ints, dtype: DType | None = None, order: Order = "C", *, device: str | None = None
) -> NDArray:
    """Return an array whose values are whatever its memory held; float64 by default.

    >>> nd.empty((2, 3), dtype=nd.int8).shape
    (2, 3)
    """
    if device is not None:
        check_device("empty", device)
    try:
        return new_filled("empty", shape, None, DataType.DOUBLE if dtype is None else dtype, order)
    except GraphError:
        return _fill_traced("empty", shape, 0.0, dtype, order)


def zeros(
    shape: Ints, dtype: DType | None = None, order: Order = "C", *, device: str | None = None
) -> NDArray:
    """Return an array of zeros; float64 by default.

    >>> nd.zeros(2)
    NDArray([0., 0.])
    """
    if device is not None:
        check_device("zeros", device)
    try:
        return new_filled("zeros", shape, 0.0, dtype, order)
    except GraphError:
        return _fill_traced("zeros", shape, 0.0, dtype, order)


def ones(
    shape: Ints, dtype: DType | None = None, order: Order = "C", *, device: str | None = None
) -> NDArray:
    """Return an array of ones; float64 by default.

    >>> nd.ones(2, dtype=nd.int32)
    NDArray([1, 1], dtype=int32)
    """
    if device is not None:
        check_device("ones", device)
    try:
        return new_filled("ones", shape, 1.0, dtype, order)
    except GraphError:
        return _fill_traced("ones", shape, 1.0, dtype, order)


def full(
    shape: Ints,
    fill_value: ArrayLike,
    dtype: DType | None = None,
    order: Order = "C",
    *,
    device: str | None = None,
) -> Array:
    """Return an array filled with `fill_value`, whose type is the default.

    >>> nd.full((1, 2), 7)
    NDArray([[7, 7]])
    """
    check_device("full", device)
    value = as_operand(fill_value, "full", dtype)
    if isinstance(value, NDArray):
        with contextlib.suppress(GraphError):
            return new_filled("full", shape, value, dtype, order)
    return _fill_traced("full", shape, value, dtype, order)


def _fill_like(
    name: str, x: Any, value: Any, dtype: Any, order: str, shape: Ints | None, device: Any
) -> Array:
    is_plain = order == "K" and shape is None and device is None
    if is_plain and (filled := try_fill_like(name, x, value, dtype)) is not None:
        return filled
    check_device(name, device)
    x = as_operand(x, name)
    dtype = x.dtype if dtype is None else dtype
    if shape is None and isinstance(x, NDArray):
        shape = x.shape
    if order in ("K", "A"):
        # A row-major tracer has no strides. Reading its flags would tie a plan to its sizes.
        is_strided = x.ndim > 1 and getattr(x, "_strides", True) and hasattr(x, "flags")
        order = "F" if is_strided and x.flags.fnc else "C"
    value = value if value is None else as_operand(value, name, dtype)
    if shape is None or not isinstance(value, NDArray | None):
        like = x if shape is None else broadcast_to(False, shape)
        wide = astype(broadcast_scalar_like(like, 0 if value is None else value, dtype), dtype)
        return asarray(wide, order=order)
    return new_filled(name, shape, value, dtype, order)


def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    dtype: DType | None = None,
    order: LikeOrder = "K",
    *,
    shape: Ints | None = None,
    device: str | None = None,
) -> Array:
    """Return `fill_value`, by default in the shape and the type of `x`.

    >>> nd.full_like(nd.arange(2), 7)
    NDArray([7, 7])
    """
    if fill_value is None:
        raise DataTypeError("full_like: fill_value must be a number or an array, got None")
    return _fill_like("full_like", x, fill_value, dtype, order, shape, device)


def zeros_like(
    x: ArrayLike,
    /,
    dtype: DType | None = None,
    order: LikeOrder = "K",
    *,
    shape: Ints | None = None,
    device: str | None = None,
) -> Array:
    """Return zeros, by default in the shape and the type of `x`.

    >>> nd.zeros_like(nd.arange(2))
    NDArray([0, 0])
    """
    return _fill_like("zeros_like", x, 0, dtype, order, shape, device)


def ones_like(
    x: ArrayLike,
    /,
    dtype: DType | None = None,
    order: LikeOrder = "K",
    *,
    shape: Ints | None = None,
    device: str | None = None,
) -> Array:
    """Return ones, by default in the shape and the type of `x`.

    >>> nd.ones_like(nd.arange(2))
    NDArray([1, 1])
    """
    return _fill_like("ones_like", x, 1, dtype, order, shape, device)


def empty_like(
    x: ArrayLike,
    /,
    dtype: DType | None = None,
    order: LikeOrder = "K",
    *,
    shape: Ints | None = None,
    device: str | None = None,
) -> Array:
    """Return whatever its memory held, by default in the shape and the type of `x`.

    >>> nd.empty_like(nd.arange(2)).shape
    (2,)
    """
    return _fill_like("empty_like", x, None, dtype, order, shape, device)


def make_positions(x: Array, axis: int | None = None) -> Array:
    """Return 0, 1, 2, ... along one axis of `x`, or through all of it in its shape."""
    if axis is not None and x._dims[axis] >= 0:
        return arange(x._dims[axis])
    result = arange(size(x, axis, DataType.LONG))
    if axis is None:
        return reshape_like(result, x)
    return reshape_like(result, shape_token([x], (0, axis % x.ndim)))  # tells a graph the length


def _range_start_grad(grad: Array, *_rest: Array, **_: Any) -> Array:
    return reductions.sum(grad, None, reductions.get_working_dtype(grad.dtype))


def _range_stop_grad(
    _grad: Array, _out: Array, _start: Array, stop: Array, _step: Array, **_: Any
) -> Array:
    return asarray(0, stop.dtype)


def _range_step_grad(grad: Array, *_rest: Array, **_: Any) -> Array:
    counts = cast(make_positions(grad), reductions.get_working_dtype(grad.dtype))
    return reductions.sum(grad * counts)


@op(
    "range",
    name="arange",
    promotes=True,
    widens=True,
    grad=(_range_start_grad, _range_stop_grad, _range_step_grad),
    tf=ImportMapping("Range", dtype="Tidx"),
    onnx=ImportMapping("Range"),
    nd4j=Nd4j("Range", "range", counts=(-2, 1, -2, -2)),
)
def _range(start: ArrayLike, stop: ArrayLike, step: ArrayLike, dtype: DType | None = None) -> Array:
    """The op behind `arange`, which has all three bounds."""


@publish_as(_range)
def arange(
    start: ArrayLike,
    stop: ArrayLike | None = None,
    step: ArrayLike = 1,
    dtype: DType | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return `start + k * step` for k = 0, 1, ... while short of `stop`; one argument is `stop`.

    Each element is computed exactly for integers, else in float64, and rounded once. A step that
    points away from `stop` gives an empty array. The bounds may be 0-d arrays or variables, and
    the gradient reaches `start` and `step`.

    >>> nd.arange(5, 0, -2).tolist()
    [5, 3, 1]
    """
    if device is not None:
        check_device("arange", device)
    return _range(0, start, step, dtype) if stop is None else _range(start, stop, step, dtype)


def _meshgrid_grad(
    grads: Sequence[Array], _outs: Any, *arrays: Array, indexing: Indexing
) -> list[Array | None]:
    own_axes = list(range(len(arrays)))
    if indexing == "xy":
        own_axes[:2] = reversed(own_axes[:2])
    return [
        None
        if grad is None
        else reshape_like(reductions.sum(grad, sorted({*own_axes} - {axis})), x)
        for grad, axis, x in zip(grads, own_axes, arrays, strict=True)
    ]


@op("meshgrid", grad=_meshgrid_grad, nd4j=Nd4j("MeshGrid", counts=(-1, -1, 0, 0)))
def meshgrid(*arrays: ArrayLike, indexing: Indexing = "xy") -> tuple[Array, ...]:
    """Return a grid for each array, which repeats it along all other axes, in its own type.

    With "ij", grid k varies along axis k; "xy" swaps the first two axes. Inputs are flattened.
    The grids are fresh, writable arrays.

    >>> x, y = nd.meshgrid([1, 2, 3], [7, 8])
    >>> x.tolist(), y.tolist()
    ([[1, 2, 3], [1, 2, 3]], [[7, 7, 7], [8, 8, 8]])
    """
