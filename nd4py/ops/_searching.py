"""Finding the elements that are not zero, and places in sorted arrays."""

from __future__ import annotations

from typing import Any, Literal

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py.ops import _logic
from nd4py.ops._arguments import check_axes, operand
from nd4py.ops._dimensions import at_least
from nd4py.ops._picking import flatnonzero, pick
from nd4py.ops._record import DISCRETE, Array, ArrayLike, Ints, op, shown_as
from nd4py.ops._shapes import cast, concat, expand_dims
from nd4py.ops._sizes import size
from nd4py.ops._wrapping import method

__all__ = ["argwhere", "count_nonzero", "nonzero", "searchsorted", "where"]

Side = Literal["left", "right"]


@method
def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """Return, for each axis, the indices of the elements that are not zero.

    >>> [indices.tolist() for indices in nd.nonzero([[0, 3], [4, 5]])]
    [[0, 1, 1], [1, 0, 1]]
    """
    x = operand("nonzero", "x", x, 1)
    rest, found = flatnonzero(x), []
    for axis in range(x.ndim - 1, 0, -1):
        outer = rest // size(x, axis)
        found.append(rest - outer * size(x, axis))
        rest = outer
    return (rest, *reversed(found))


def argwhere(x: ArrayLike, /) -> Array:
    """Return a row of indices for each element that is not zero.

    >>> nd.argwhere([[0, 3], [4, 0]]).tolist()
    [[0, 1], [1, 0]]
    """
    x = as_operand(x, "argwhere")
    return concat([expand_dims(indices, 1) for indices in nonzero(at_least(x, 1))], 1)[:, : x.ndim]


@shown_as(_logic.where)
def where(
    condition: ArrayLike, x1: ArrayLike = None, x2: ArrayLike = None, /, *, out: Any = None
) -> Any:
    """Return `x1` where `condition` is true and `x2` elsewhere; without them, `nonzero(condition)`.

    >>> nd.where([True, False], [1, 2], 0).tolist()
    [1, 0]
    """
    if x1 is None and x2 is None and out is None:
        return nonzero(condition)
    if x1 is None or x2 is None:
        raise ValueError("where: needs both x1 and x2, or neither, got one")
    return _logic.where(condition, x1, x2, out=out)  # type: ignore[call-arg]


def count_nonzero(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Return the number of elements that are not zero.

    >>> nd.count_nonzero([[0, 3], [4, 5]], axis=0).tolist()
    [1, 2]
    """
    x = cast(as_operand(x, "count_nonzero"), DataType.BOOL)
    return x.sum(check_axes("count_nonzero", axis, x.ndim), keepdims=keepdims)  # type: ignore[no-any-return]


@op("searchsorted", name="searchsorted", promotes=True, widens=True, no_grad=DISCRETE)
def search(table: ArrayLike, values: ArrayLike, /, side: Side = "left") -> Array:
    """The op behind `searchsorted`, which has no `sorter`."""


@method
@shown_as(search)
def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: Side = "left", sorter: ArrayLike | None = None
) -> Array:
    """Return where each of `x2` would go in the ascending vector `x1`: before its equals, or after.

    `sorter` holds the indices that sort `x1`, if it is not sorted. NaN is greater than any number.

    >>> nd.searchsorted([1, 2, 2, 5], [2, 9], side="right").tolist()
    [3, 4]
    """
    return search(x1 if sorter is None else pick(x1, [sorter], "searchsorted", 0), x2, side)
