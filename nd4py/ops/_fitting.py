"""Cutting and padding to sizes that a graph may not know yet."""

from __future__ import annotations

from nd4py.ops._dimensions import resized, sized
from nd4py.ops._record import Array, ArrayLike, op
from nd4py.ops._shapes import SECOND


def _fit_grad(grad: Array, _out: Array, x: Array, _like: Array) -> Array:
    return fit_like(grad, x)


@op("fit_like", internal=True, grad=(_fit_grad, None), shape_only=SECOND)
def fit_like(x: ArrayLike, like: ArrayLike, /) -> Array:
    """Return `x` with the end of each axis cut off or filled with zeros, to the shape of `like`."""


def fitted(x: Array, like: Array) -> Array:
    """Return `fit_like(x, like)`, adding no op if the shapes are known to be equal."""
    return x if x._dims == like._dims else fit_like(x, like)


def fit_axis(x: Array, axis: int, size: int | Array) -> Array:
    """Cut or pad one axis to `size`, for which an array stands for that of its last axis."""
    wanted, dims = (
        (size, size) if isinstance(size, int) else ((size, size.ndim - 1), size._dims[-1])
    )
    return x if x._dims[axis] == dims else fit_like(x, sized(resized(x, axis, wanted)))
