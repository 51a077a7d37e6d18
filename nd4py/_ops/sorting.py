"""Sorting and selection. NaN is greater than any number, and -0.0 equals 0.0."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from nd4py._core.arrays.lib import NDArray, as_operand, bind_method
from nd4py._core.dtypes import DataType
from nd4py._ops.decorators import method
from nd4py._ops.scatter import make_indices_along, take_along_axis
from nd4py._prims.asserts import assert_shape
from nd4py._prims.gather_scatter import scatter_add_zeros
from nd4py._prims.logic import isnan
from nd4py._prims.opdef import DISCRETE, Array, ArrayLike, Ints, op
from nd4py._prims.shape import cast, check_axis
from nd4py._prims.symbolic_shapes import move_axis
from nd4py._prims.validation import (
    check_integer,
    check_integers,
    check_operands,
    flatten_if_no_axis,
)

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


def _sort_grad(grad: Array, out: Array, x: Array, *, descending: bool, kth: Ints | None) -> Array:
    if kth is not None:  # ranks pair the elements of any permutation with their sources
        grad = take_along_axis(grad, _argsort(out, descending))
    indices = make_indices_along(x, _argsort(x, descending), x.ndim - 1)
    return scatter_add_zeros(grad, indices, x, "sort", 0)


@op("sort", internal=True, grad=(_sort_grad,))
def _sort(x: ArrayLike, /, descending: bool = False, kth: Ints | None = None) -> Array:
    """Return each row sorted, or with `kth` only partitioned at those places."""


@op("argsort", internal=True, no_grad=DISCRETE)
def _argsort(
    x: ArrayLike, /, descending: bool = False, kth: Ints | None = None, head: int | None = None
) -> Array:
    """Return the stable permutation that does the same, or only its first `head` places."""


def _get_keys(rows: Array) -> list[Array]:
    """Return real keys, the least important first. Complex numbers have NumPy's order."""
    if not rows.dtype.is_complex:
        return [rows]
    return [rows.imag, rows.real, cast(isnan(rows.real), DataType.BYTE) * 2 + isnan(rows.imag)]


def _argsort_by(keys: Sequence[Array], descending: bool = False) -> Array:
    first, *others = (key for rows in keys for key in _get_keys(rows))
    order = _argsort(first, descending)
    for key in others:
        order = take_along_axis(order, _argsort(take_along_axis(key, order), descending))
    return order


def _sort_along(
    name: str, x: Any, axis: int | None, places: bool, descending: bool, kth: Ints | None = None
) -> Array:
    if axis == -1 and type(axis) is int and type(x) is NDArray and x.ndim and x.dtype.kind != "c":
        return (_argsort if places else _sort)(x, descending, kth)
    x, axis = flatten_if_no_axis(name, x, axis)
    rows = move_axis(x, axis, -1)
    if x.dtype.is_complex:
        order = _argsort_by([rows], descending)
        return move_axis(order if places else take_along_axis(rows, order), -1, axis)
    return move_axis((_argsort if places else _sort)(rows, descending, kth), -1, axis)


def _check_kind(name: str, kind: str | None) -> None:
    if kind not in _KINDS:
        raise ValueError(f"{name}: kind must be one of {_KINDS}, got {kind!r}")


def sort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """Return `x` sorted along `axis`; None flattens it. NaN is greater than any number.

    The sort is always stable, whatever `kind` and `stable` say. `x.sort()` sorts in place.

    >>> nd.sort([3, 1, 2], descending=True).tolist()
    [3, 2, 1]
    """
    _check_kind("sort", kind)
    return _sort_along("sort", x, axis, False, descending)


@method
def argsort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """Return the indices that `sort` takes. Equal elements always keep their order.

    >>> nd.argsort([3, 1, 3, 2]).tolist()
    [1, 3, 0, 2]
    """
    _check_kind("argsort", kind)
    return _sort_along("argsort", x, axis, True, descending)


def lexsort(keys: Sequence[ArrayLike], /, axis: int = -1) -> Array:
    """Return the indices that sort by the last of `keys`, its ties by the one before, and so on.

    >>> nd.lexsort([[2, 1, 0], [1, 1, 2]]).tolist()
    [1, 0, 2]
    """
    given = check_operands("lexsort", keys)
    axis = check_axis("lexsort", axis, given[0].ndim)
    need = "each key must have the first one's shape"
    rows = [move_axis(assert_shape(key, given[0], "lexsort", need), axis, -1) for key in given]
    return move_axis(_argsort_by(rows), -1, axis)


def partition(x: ArrayLike, /, kth: Ints, axis: int | None = -1) -> Array:
    """Return `x` with its sorted values at the places `kth`, none greater before and none less after.

    >>> nd.partition([7, 1, 9, 4], 1)[1]
    NDArray(4)
    """
    return _sort_along("partition", x, axis, False, False, check_integers("partition", "kth", kth))


@method
def argpartition(x: ArrayLike, /, kth: Ints, axis: int | None = -1) -> Array:
    """Return indices that partition `x`; see `partition`.

    >>> nd.argpartition([7, 1, 9, 4], 1)[1]
    NDArray(3)
    """
    places = check_integers("argpartition", "kth", kth)
    return _sort_along("argpartition", x, axis, True, False, places)


class TopKResult(NamedTuple):
    """What `top_k` returns."""

    values: Any
    indices: Any


def top_k(x: ArrayLike, /, k: int, *, axis: int = -1, largest: bool = True) -> TopKResult:
    """Return the `k` greatest values along `axis`, or the least, in order, and their indices.

    Of equal values the earlier comes first.

    >>> [part.tolist() for part in nd.top_k([1, 5, 3, 5], 3)]
    [[5, 5, 3], [1, 3, 2]]
    """
    x = as_operand(x, "top_k")
    axis = check_axis("top_k", axis, x.ndim)
    rows = move_axis(x, axis, -1)
    order = _argsort(rows, largest, None, check_integer("top_k", "k", k, 0))
    return TopKResult(move_axis(take_along_axis(rows, order), -1, axis), move_axis(order, -1, axis))


def _sort_in_place(
    x: NDArray, /, axis: int = -1, kind: str | None = None, *, stable: bool | None = True
) -> None:
    """Sort the array in place."""
    x[...] = sort(x, check_axis("sort", axis, x.ndim), kind, stable=stable)


def _partition_in_place(x: NDArray, /, kth: Ints, axis: int = -1) -> None:
    """Partition the array in place."""
    x[...] = partition(x, kth, check_axis("partition", axis, x.ndim))


bind_method("sort", _sort_in_place, True)
bind_method("partition", _partition_in_place, True)
