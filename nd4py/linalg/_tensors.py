"""Chains of products, and linear systems whose unknowns have several axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from nd4py._core.arrays.lib import as_operand
from nd4py._core.errors import ShapeError
from nd4py._ops.decorators import takes_out
from nd4py._ops.manipulation import moveaxis
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py._prims.validation import (
    check_axes,
    check_integer,
    check_operand,
    check_operands,
    get_known_size,
)
from nd4py.linalg._solving import inv, solve


@takes_out
def multi_dot(arrays: Sequence[ArrayLike]) -> Array:
    """Return the product of matrices, in the order that takes the fewest multiplications.

    The first and the last may be vectors.

    >>> nd.linalg.multi_dot([[1, 2], [[1, 0], [0, 1]], [3, 4]])
    NDArray(11)
    """
    given = check_operands("multi_dot", arrays)
    if len(given) < 2:
        raise ValueError("multi_dot: arrays must have at least two arrays, got 1")
    for place, x in enumerate(given):
        check_operand("multi_dot", f"array {place}", x, 2 - (place in (0, len(given) - 1)), 2)
    ends = [x._dims[side] if x.ndim == 2 else 1 for x, side in ((given[0], 0), (given[-1], 1))]
    sizes = [ends[0], *(x._dims[0] for x in given[1:]), ends[1]]
    sizes = [size if size >= 0 else max(*sizes, 1) for size in sizes]  # an open size may be large

    @functools.cache
    def find_best_split(first: int, end: int) -> tuple[int, int]:
        """Return the least cost of a part of the chain, and where to cut it."""
        costs = (
            (
                find_best_split(first, cut)[0]
                + find_best_split(cut, end)[0]
                + sizes[first] * sizes[cut] * sizes[end],
                cut,
            )
            for cut in range(first + 1, end)
        )
        return min(costs, default=(0, first))

    def multiply(first: int, end: int) -> Array:
        cut = find_best_split(first, end)[1]
        return given[first] if cut == first else multiply(first, cut) @ multiply(cut, end)

    return multiply(0, len(given))


def _as_square(name: str, a: Array, leading: int) -> tuple[Array, list[int]]:
    """Return `a` as a matrix whose rows are its `leading` axes, and its shape."""
    shape = [get_known_size(name, a, axis) for axis in range(a.ndim)]
    rows = math.prod(shape[:leading])
    if rows != math.prod(shape[leading:]):
        raise ShapeError(
            f"{name}: the first {leading} axes of a must have as many elements as the rest, got shape {a.shape}"
        )
    return a.reshape(rows, rows), shape


def tensorinv(a: ArrayLike, ind: int = 2) -> Array:
    """Return the inverse of `a` for `tensordot` over `ind` axes.

    >>> nd.linalg.tensorinv(2 * nd.eye(4).reshape(2, 2, 4)).shape
    (4, 2, 2)
    """
    ind = check_integer("tensorinv", "ind", ind, 1)
    matrix, shape = _as_square("tensorinv", as_operand(a, "tensorinv"), ind)
    return inv(matrix).reshape(shape[ind:] + shape[:ind])


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Ints | None = None) -> Array:
    """Return the `x` for which `tensordot(a, x, x.ndim)` is `b`, after moving `axes` of `a` to its end.

    >>> nd.linalg.tensorsolve(2 * nd.eye(2).reshape(2, 1, 2), [2, 4]).tolist()
    [[1.0, 2.0]]
    """
    a, b = as_operand(a, "tensorsolve"), as_operand(b, "tensorsolve")
    moved = () if axes is None else check_axes("tensorsolve", axes, a.ndim)
    matrix, shape = _as_square("tensorsolve", moveaxis(a, moved, range(-len(moved), 0)), b.ndim)
    return solve(matrix, b.reshape(-1)).reshape(shape[b.ndim :])
