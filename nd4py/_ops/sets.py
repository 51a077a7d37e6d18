"""Distinct values in sorted order, and membership."""

from __future__ import annotations

from typing import Any, NamedTuple

from nd4py._core.arrays.lib import as_operand, asarray, mark_constant
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._ops.cumulative import cumulative_sum
from nd4py._ops.indexing import IndexedAt
from nd4py._ops.padding import roll
from nd4py._ops.sorting import argsort, lexsort, sort
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import promote_operands
from nd4py._prims.gather_scatter import flatnonzero, scatter, select_masked, take
from nd4py._prims.logic import isnan
from nd4py._prims.opdef import DISCRETE, Array, ArrayLike, Nd4j, op
from nd4py._prims.shape import broadcast_scalar_like, concat, merge_axes, reshape_like, split_like
from nd4py._prims.symbolic_shapes import as_rows
from nd4py._prims.validation import flatten_if_no_axis, get_known_size

_FIRST = mark_constant(asarray([True]))


class _Runs:
    """The runs of equal slices along an axis, once it is sorted."""

    def __init__(self, name: str, x: ArrayLike, axis: int | None, equal_nan: bool) -> None:
        self.given = as_operand(x, name)
        self.x, self.axis = flatten_if_no_axis(name, self.given, axis)
        self.name, self.flat = name, axis is None
        self._order = None if self.x.ndim == 1 else self._sort_rows()
        self.ordered = sort(self.x) if self._order is None else take(self.x, self._order, self.axis)
        self.begins = self._find_beginnings(equal_nan and self.x.ndim == 1)

    def _rows(self, x: Array) -> Array:
        return as_rows(x, [axis for axis in range(x.ndim) if axis != self.axis])

    def order(self) -> Array:
        self._order = argsort(self.x) if self._order is None else self._order
        return self._order

    def _sort_rows(self) -> Array:
        rows = self._rows(self.x)
        width = get_known_size(self.name, rows, 1)
        columns = [rows[:, column] for column in reversed(range(width))]
        return lexsort(columns) if columns else make_positions(rows, 0)

    def _find_beginnings(self, equal_nan: bool) -> Array:
        """Return whether each sorted slice begins a run."""
        ordered = self.ordered
        is_vector = ordered.ndim == 1 and ordered._dims[0] > 0
        this = ordered[1:] if is_vector else ordered
        before = ordered[:-1] if is_vector else roll(ordered, 1, self.axis)
        differs = this != before
        if equal_nan and ordered.dtype.kind in "fc":
            differs = differs & ~(isnan(this) & isnan(before))
        if is_vector:
            return concat([_FIRST, differs])
        differs = differs if ordered.ndim == 1 else self._rows(differs).any(1)
        return IndexedAt(differs, slice(1)).set(True)

    def values(self) -> Array:
        if self.x.ndim == 1:
            return select_masked(self.ordered, self.begins)
        return take(self.ordered, flatnonzero(self.begins), self.axis)

    def first_places(self) -> Array:
        return select_masked(self.order(), self.begins)

    def inverse(self) -> Array:
        numbers = cumulative_sum(self.begins) - 1
        zeros = broadcast_scalar_like(numbers, 0, DataType.LONG)
        inverse = scatter(zeros, numbers, [self.order()], self.name, 0, "set")
        return reshape_like(inverse, self.given) if self.flat else inverse

    def counts(self) -> Array:
        bounds = flatnonzero(concat([self.begins, _FIRST]))
        return bounds[1:] - bounds[:-1]


def unique(
    x: ArrayLike,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Return the distinct values in ascending order, or the distinct slices along an `axis`.

    The flags add, in a tuple: where each first occurs, the indices that rebuild `x` from them, and
    how often each occurs. `unique_with_counts` keeps the order of first appearance instead.

    >>> [part.tolist() for part in nd.unique([3, 1, 3], return_counts=True)]
    [[1, 3], [1, 2]]
    """
    runs = _Runs("unique", x, axis, equal_nan)
    parts = [runs.values()]
    parts += [runs.first_places()] if return_index else []
    parts += [runs.inverse()] if return_inverse else []
    parts += [runs.counts()] if return_counts else []
    return tuple(parts) if len(parts) > 1 else parts[0]


class UniqueAllResult(NamedTuple):
    """What `unique_all` returns."""

    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCountsResult(NamedTuple):
    """What `unique_counts` returns."""

    values: Any
    counts: Any


class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` returns."""

    values: Any
    inverse_indices: Any


def unique_values(x: ArrayLike, /) -> Array:
    """Return the distinct values in ascending order. Each NaN is a value of its own.

    >>> nd.unique_values([3, 1, 3]).tolist()
    [1, 3]
    """
    return _Runs("unique_values", x, None, False).values()


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """Return `unique_values`, and how often each occurs.

    >>> nd.unique_counts([3, 1, 3]).counts.tolist()
    [1, 2]
    """
    runs = _Runs("unique_counts", x, None, False)
    return UniqueCountsResult(runs.values(), runs.counts())


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """Return `unique_values`, and the indices into them that rebuild `x`.

    >>> nd.unique_inverse([3, 1, 3]).inverse_indices.tolist()
    [1, 0, 1]
    """
    runs = _Runs("unique_inverse", x, None, False)
    return UniqueInverseResult(runs.values(), runs.inverse())


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """Return `unique_values`, where each first occurs, the indices that rebuild `x`, and counts.

    >>> nd.unique_all([3, 1, 3]).indices.tolist()
    [1, 0]
    """
    runs = _Runs("unique_all", x, None, False)
    return UniqueAllResult(runs.values(), runs.first_places(), runs.inverse(), runs.counts())


@op(
    "isin",
    internal=True,
    promotes=True,
    widens=True,
    no_grad=DISCRETE,
    nd4j=Nd4j(name="nd4py.isin"),
)
def _isin(values: ArrayLike, members: ArrayLike, /) -> Array:
    """Return whether each real value equals one of the members."""


def _enumerate_values(x1: Any, x2: Any) -> tuple[Array, Array]:
    """Return integers that are equal exactly where these complex numbers are."""
    a, b = promote_operands("isin", x1, x2)
    flat = [merge_axes(x, x.ndim) for x in (a, b)]
    numbers, others = split_like(_Runs("isin", concat(flat), None, False).inverse(), flat, 0)
    return reshape_like(numbers, a), others


def isin(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    """Return whether each element of `x1` equals one of `x2`, or with `invert` none.

    `assume_unique` and `kind` change nothing.

    >>> nd.isin([1, 2, 3], [3, 1]).tolist()
    [True, False, True]
    """
    if kind not in (None, "sort", "table"):
        raise ValueError(f"isin: kind must be None, 'sort' or 'table', got {kind!r}")
    if isinstance(x2, set | frozenset):
        raise DataTypeError("isin: x2 must be an array or a list, got a set; pass list(x2)")
    pair = [x if type(x) in (bool, float, complex) else as_operand(x, "isin") for x in (x1, x2)]
    is_complex = any(as_operand(x, "isin").dtype.is_complex for x in pair)
    found = _isin(*(_enumerate_values(*pair) if is_complex else pair))
    return ~found if invert else found
