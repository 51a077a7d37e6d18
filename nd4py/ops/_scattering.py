"""Reading and combining by arrays of indices along one axis."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py.ops._arguments import flat_unless, operand
from nd4py.ops._creation import positions
from nd4py.ops._dimensions import lined_up
from nd4py.ops._indexing import combinable
from nd4py.ops._picking import Mode, pick, scatter
from nd4py.ops._record import Array, ArrayLike
from nd4py.ops._shapes import (
    cast,
)

__all__ = ["scatter_add", "scatter_max", "scatter_min", "scatter_mul", "take_along_axis"]


def indices_along(x: Array, indices: Array, axis: int) -> list[Array]:
    """Return the index arrays that follow `indices` along `axis`, and stay put along the others."""
    return [
        indices if other == axis else lined_up(positions(x, other), other, x.ndim)
        for other in range(x.ndim)
    ]


def take_along_axis(x: ArrayLike, indices: ArrayLike, /, axis: int | None = -1) -> Array:
    """Return, from each line of `x` along `axis`, the elements at that line's own `indices`.

    The other axes broadcast. `axis=None` flattens `x`.

    >>> nd.take_along_axis([[1, 2], [3, 4]], [[1], [0]], axis=1).tolist()
    [[2], [3]]
    """
    name = "take_along_axis"
    x, axis = flat_unless(name, x, axis)
    return pick(
        x, indices_along(x, operand(name, "indices", indices, x.ndim, x.ndim), axis), name, 0
    )


def _scattered(name: str, mode: Mode, x: Any, indices: Any, updates: Any, axis: int) -> Array:
    x = as_operand(x, name)
    wide, updates = combinable(name, x, updates)
    return cast(scatter(wide, updates, [indices], name, axis, mode), x.dtype)


def scatter_add(x: ArrayLike, indices: ArrayLike, updates: ArrayLike, /, axis: int = 0) -> Array:
    """Return `x` with `updates` added to its slices at `indices`. Repeated indices all act.

    >>> nd.scatter_add([0, 0, 0], [2, 0, 2], [1, 10, 100]).tolist()
    [10, 0, 101]
    """
    return _scattered("scatter_add", "add", x, indices, updates, axis)


def scatter_mul(x: ArrayLike, indices: ArrayLike, updates: ArrayLike, /, axis: int = 0) -> Array:
    """Return `x` with its slices at `indices` multiplied by `updates`.

    >>> nd.scatter_mul([1, 1, 1], [2, 0, 2], [2, 3, 5]).tolist()
    [3, 1, 10]
    """
    return _scattered("scatter_mul", "multiply", x, indices, updates, axis)


def scatter_min(x: ArrayLike, indices: ArrayLike, updates: ArrayLike, /, axis: int = 0) -> Array:
    """Return `x` with its slices at `indices` lowered to `updates`. Ties share the gradient.

    >>> nd.scatter_min([4, 4, 4], [2, 0, 2], [2, 5, 3]).tolist()
    [4, 4, 2]
    """
    return _scattered("scatter_min", "min", x, indices, updates, axis)


def scatter_max(x: ArrayLike, indices: ArrayLike, updates: ArrayLike, /, axis: int = 0) -> Array:
    """Return `x` with its slices at `indices` raised to `updates`. Ties share the gradient.

    >>> nd.scatter_max([4, 4, 4], [2, 0, 2], [2, 5, 3]).tolist()
    [5, 4, 4]
    """
    return _scattered("scatter_max", "max", x, indices, updates, axis)
