"""Derivatives, integrals and differences of sampled values."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._ops.array_api import size
from nd4py._ops.cumulative import cumsum, diff
from nd4py._ops.manipulation import ravel
from nd4py._prims.asserts import assert_shape, assert_that
from nd4py._prims.dtypes import can_cast, get_inexact_dtype, result_type
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py._prims.shape import cast, check_axis, concat, reshape_like
from nd4py._prims.symbolic_shapes import align_to_axis, get_sizes, make_axis_key, make_shape
from nd4py._prims.validation import check_axes, check_integer, check_operand


def _slice_axis(x: Array, axis: int, start: int | None, stop: int | None) -> Any:
    return x[make_axis_key(axis, slice(start, stop))]


def _differentiate_evenly(f: Array, axis: int, step: Any, edge_order: int) -> list[Array]:
    """Return the derivative at the first point, at the inner ones and at the last."""

    def at(place: int) -> Any:
        return _slice_axis(f, axis, place, place + 1 or None)

    inner = (_slice_axis(f, axis, 2, None) - _slice_axis(f, axis, None, -2)) / (2 * step)
    if edge_order == 1:
        return [(at(1) - at(0)) / step, inner, (at(-1) - at(-2)) / step]
    first, last = 4 * at(1) - 3 * at(0) - at(2), 3 * at(-1) - 4 * at(-2) + at(-3)
    return [first / (2 * step), inner, last / (2 * step)]


def _differentiate_unevenly(f: Array, axis: int, points: Array, edge_order: int) -> list[Array]:
    """As `_differentiate_evenly`, from the parabola through each three neighbours."""
    line = make_shape(get_sizes(f, [axis]))
    points = assert_shape(points, line, "gradient", "coordinates must have the shape")
    steps = align_to_axis(diff(cast(points, get_inexact_dtype(points.dtype))), axis, f.ndim)
    slopes = diff(f, axis=axis) / steps
    before, after = _slice_axis(slopes, axis, None, -1), _slice_axis(slopes, axis, 1, None)
    span = steps[:-1] + steps[1:]
    inner = (before * steps[1:] + after * steps[:-1]) / span
    # With equal steps a point has no part in its own derivative, even if it is NaN or infinite.
    central = (_slice_axis(f, axis, 2, None) - _slice_axis(f, axis, None, -2)) / span
    inner = where((steps == steps[:1]).all() & ~isfinite(inner), central, inner)
    first, last = _slice_axis(slopes, axis, None, 1), _slice_axis(slopes, axis, -1, None)
    if edge_order == 2:
        bends = (after - before) / span
        first = first - steps[:1] * _slice_axis(bends, axis, None, 1)
        last = last + steps[-1:] * _slice_axis(bends, axis, -1, None)
    return [first, inner, last]


def gradient(f: ArrayLike, *varargs: Any, axis: Ints | None = None, edge_order: int = 1) -> Any:
    """Return the derivative of sampled values along each `axis`, by central differences.

    `varargs` is one spacing for all axes, or a spacing or a vector of coordinates for each. The
    ends use one-sided differences of `edge_order` 1 or 2. Several axes give a tuple.

    >>> nd.gradient([0, 1, 4, 9], 0.5).tolist()
    [2.0, 4.0, 8.0, 10.0]
    """
    name, f = "gradient", as_operand(f, "gradient")
    axes = check_axes(name, axis, f.ndim)
    edge_order = check_integer(name, "edge_order", edge_order, 1, 2)
    spacings: list[Any] = [
        x if type(x) in (int, float) else check_operand(name, "a spacing", x, 0, 1)
        for x in varargs or (1,)
    ]
    if len(spacings) == 1 and not getattr(spacings[0], "ndim", 0):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(
            f"{name}: needs one spacing, or {len(axes)} for the axes, got {len(varargs)}"
        )
    f, results = cast(f, get_inexact_dtype(f.dtype)), []
    for along, spacing in zip(axes, spacings, strict=True):
        length, need = size(f, along), f"axis {along} must have at least {edge_order + 1} elements"
        values = assert_that(f, length > edge_order, length, name, need)
        if getattr(spacing, "ndim", 0):
            parts = _differentiate_unevenly(values, along, spacing, edge_order)
        else:
            parts = _differentiate_evenly(values, along, spacing * 1.0, edge_order)
        results.append(cast(reshape_like(concat(parts, along), f), f.dtype))
    return results[0] if len(results) == 1 else tuple(results)


def trapezoid(
    y: ArrayLike, x: ArrayLike | None = None, dx: ArrayLike = 1.0, axis: int = -1
) -> Array:
    """Return the integral along `axis` by the trapezoid rule, over the points `x` or steps of `dx`.

    >>> nd.trapezoid([1, 2, 3], x=[4, 6, 8])
    NDArray(8.)
    """
    y = check_operand("trapezoid", "y", y, 1)
    axis = check_axis("trapezoid", axis, y.ndim)
    if x is not None:
        x = check_operand("trapezoid", "x", x, 1)
        if x.dtype.kind in "biu":  # a float would round large ones, such as times in nanoseconds
            x = cast(x, DataType.LONG)
        dx = align_to_axis(diff(x), axis, y.ndim) if x.ndim == 1 else diff(x, axis=axis - y.ndim)
        dx = cast(dx, get_inexact_dtype(dx.dtype))
    y = cast(y, get_inexact_dtype(y.dtype))  # the sum of two small integers could wrap
    areas = (_slice_axis(y, axis, 1, None) + _slice_axis(y, axis, None, -1)) * dx / 2
    return areas.sum(axis - y.ndim)  # type: ignore[no-any-return]


def ediff1d(
    ary: ArrayLike, to_end: ArrayLike | None = None, to_begin: ArrayLike | None = None
) -> Array:
    """Return the differences between neighbours in `ravel(ary)`, between `to_begin` and `to_end`.

    >>> nd.ediff1d([1, 2, 4], to_begin=0).tolist()
    [0, 1, 2]
    """
    flat = ravel(ary)

    def check_end(what: str, given: Any) -> list[Array]:
        if given is None:
            return []
        if not can_cast((end := ravel(given)).dtype, flat.dtype, "same_kind"):
            raise DataTypeError(f"ediff1d: {what} must fit {flat.dtype}, got {end.dtype}")
        return [cast(end, flat.dtype)]

    steps = flat[1:] - flat[:-1]
    return concat([*check_end("to_begin", to_begin), steps, *check_end("to_end", to_end)])


def unwrap(
    p: ArrayLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Array:
    """Return `p` with whole periods added, so that no step is larger than `discont` or half a period.

    >>> nd.unwrap([0, 1, 2, -1, 0], period=4).tolist()
    [0, 1, 2, 3, 4]
    """
    p = as_operand(p, "unwrap")
    if not p.ndim:
        raise ShapeError("unwrap: p must have at least 1 dimension, got shape ()")
    axis, p = check_axis("unwrap", axis, p.ndim), cast(p, result_type(p, period))
    if p.dtype.kind == "u":
        raise DataTypeError(f"unwrap: with an integer period, p must be signed, got {p.dtype}")
    steps = diff(p, axis=axis)
    half = period // 2 if p.dtype.is_int_type else period / 2
    wrapped = (steps + half) % period - half
    if 2 * half == period:  # a step of half a period keeps its sign
        wrapped = where((wrapped == -half) & (steps > 0), half, wrapped)
    limit = period / 2 if discont is None else discont
    shifts = cumsum(where(abs(steps) < limit, 0, wrapped - steps), axis, p.dtype)
    parts = [_slice_axis(p, axis, None, 1), _slice_axis(p, axis, 1, None) + shifts]
    return reshape_like(concat(parts, axis), p)
