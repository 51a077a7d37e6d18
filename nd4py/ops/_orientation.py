"""The shape of an array, and its mirror images and turns."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.errors import ShapeError
from nd4py.ops._arguments import check_axes, integer, operand
from nd4py.ops._axes import flip, swapaxes
from nd4py.ops._record import Array, ArrayLike, Ints
from nd4py.ops._sizes import size

__all__ = ["fliplr", "flipud", "ndim", "rot90", "shape"]


def ndim(a: ArrayLike, /) -> int:
    """Return the number of axes.

    >>> nd.ndim([[1, 2]])
    2
    """
    return as_operand(a, "ndim").ndim


def shape(a: ArrayLike, /) -> tuple[Any, ...]:
    """Return the `size` of each axis, which is a variable where a graph does not know it yet.

    >>> nd.shape([[1, 2]])
    (1, 2)
    """
    a = as_operand(a, "shape")
    return tuple(size(a, axis) for axis in range(a.ndim))


def fliplr(m: ArrayLike, /) -> Array:
    """Return a view with the order along axis 1 reversed.

    >>> nd.fliplr([[1, 2], [3, 4]]).tolist()
    [[2, 1], [4, 3]]
    """
    return flip(operand("fliplr", "m", m, 2), 1)


def flipud(m: ArrayLike, /) -> Array:
    """Return a view with the order along axis 0 reversed.

    >>> nd.flipud([[1, 2], [3, 4]]).tolist()
    [[3, 4], [1, 2]]
    """
    return flip(operand("flipud", "m", m, 1), 0)


def rot90(m: ArrayLike, /, k: int = 1, axes: Ints = (0, 1)) -> Array:
    """Return a view after `k` quarter turns from the first of two axes towards the second.

    >>> nd.rot90([[1, 2], [3, 4]]).tolist()
    [[2, 4], [1, 3]]
    """
    m, turns = operand("rot90", "m", m, 2), integer("rot90", "k", k) % 4
    plane = check_axes("rot90", axes, m.ndim)
    if len(plane) != 2:
        raise ShapeError(f"rot90: axes must be two axes, got {axes}")
    flipped = flip(m, ((), plane[1], plane, plane[0])[turns])
    return swapaxes(flipped, *plane) if turns % 2 else flipped
