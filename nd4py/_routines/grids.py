"""Arrays of indices and coordinates, and the objects that build arrays from slices."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError, UnsupportedOpError
from nd4py._ops.creation import linspace
from nd4py._ops.joining import stack
from nd4py._ops.manipulation import broadcast_arrays, moveaxis
from nd4py._ops.searching import nonzero, tril_indices, triu_indices
from nd4py._prims.creation import arange, empty, ones
from nd4py._prims.dtypes import promote_operands
from nd4py._prims.opdef import ArrayLike, DType
from nd4py._prims.shape import concat, expand_dims
from nd4py._prims.symbolic_shapes import expand_to_rank
from nd4py._prims.validation import check_integer, check_integers, check_operand


def _spread_axes(vectors: Sequence[Any], sparse: bool) -> Any:
    """Return each vector along an axis of its own: apart, or broadcast and stacked."""
    axes = range(len(vectors))
    lines = [expand_dims(x, [a for a in axes if a != own]) for own, x in enumerate(vectors)]
    return tuple(lines) if sparse else stack(broadcast_arrays(*lines))


def indices(dimensions: Sequence[int], dtype: DType = DataType.LONG, sparse: bool = False) -> Any:
    """Return, for each axis of a shape, every element's index along it.

    With `sparse`, the result is a tuple of arrays that only broadcast to the shape.

    >>> nd.indices((2, 2)).tolist()
    [[[0, 0], [1, 1]], [[0, 1], [0, 1]]]
    """
    sizes = check_integers("indices", "dimensions", dimensions, 0)
    if not (sizes or sparse):
        return empty(0, dtype)
    return _spread_axes([arange(n, dtype=dtype) for n in sizes], sparse)


def fromfunction(
    function: Callable[..., Any],
    shape: Sequence[int],
    *,
    dtype: DType = DataType.DOUBLE,
    **kwargs: Any,
) -> Any:
    """Return `function` of the arrays of `indices(shape, dtype)`, and of `kwargs`.

    >>> nd.fromfunction(lambda i, j: 10 * i + j, (2, 2), dtype=int).tolist()
    [[0, 1], [10, 11]]
    """
    return function(*indices(shape, dtype), **kwargs)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DType = DataType.DOUBLE) -> NDArray:
    """Return an `N` by `M` matrix with ones at and below its diagonal `k`.

    >>> nd.tri(2, dtype=int).tolist()
    [[1, 0], [1, 1]]
    """
    rows = arange(check_integer("tri", "N", N))[:, None] + check_integer("tri", "k", k)
    return asarray(arange(check_integer("tri", "M", N if M is None else M)) <= rows, dtype)


def diag_indices(n: int, ndim: int = 2) -> tuple[NDArray, ...]:
    """Return the key of the main diagonal of an array with `ndim` axes of size `n`.

    >>> nd.eye(2)[nd.diag_indices(2)].tolist()
    [1.0, 1.0]
    """
    steps = asarray(arange(check_integer("diag_indices", "n", n)))
    return (steps,) * check_integer("diag_indices", "ndim", ndim, 0)


def diag_indices_from(arr: ArrayLike) -> tuple[NDArray, ...]:
    """As `diag_indices`, for an array whose axes have one size.

    >>> nd.diag_indices_from(nd.eye(2))[0].tolist()
    [0, 1]
    """
    shape = check_operand("diag_indices_from", "arr", arr, 2).shape
    if len(set(shape)) > 1:
        raise ShapeError(f"diag_indices_from: arr must have axes of one size, got shape {shape}")
    return diag_indices(shape[0], len(shape))


def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[NDArray, NDArray]:
    """As `tril_indices`, for the shape of a matrix.

    >>> nd.tril_indices_from(nd.eye(2))[0].tolist()
    [0, 1, 1]
    """
    rows, columns = check_operand("tril_indices_from", "arr", arr, 2, 2).shape
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[NDArray, NDArray]:
    """As `triu_indices`, for the shape of a matrix.

    >>> nd.triu_indices_from(nd.eye(2))[0].tolist()
    [0, 0, 1]
    """
    rows, columns = check_operand("triu_indices_from", "arr", arr, 2, 2).shape
    return triu_indices(rows, k, columns)


def mask_indices(n: int, mask_func: Callable[..., Any], k: int = 0) -> Any:
    """Return the key of the elements of an `n` by `n` matrix that `mask_func(matrix, k)` keeps.

    >>> [part.tolist() for part in nd.mask_indices(2, nd.triu, 1)]
    [[0], [1]]
    """
    return nonzero(mask_func(ones((n, n), DataType.LONG), k))


def ndindex(*shape: Any) -> Iterator[tuple[int, ...]]:
    """Iterate over the indices of a shape, in row-major order.

    >>> list(nd.ndindex(1, 2))
    [(0, 0), (0, 1)]
    """
    sizes = check_integers("ndindex", "a size", shape[0] if len(shape) == 1 else shape, 0)
    return itertools.product(*map(range, sizes))


def ndenumerate(arr: ArrayLike) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Iterate over the indices of an array, each with its element.

    >>> list(nd.ndenumerate([[5, 6]]))
    [((0, 0), NDArray(5)), ((0, 1), NDArray(6))]
    """
    x = as_operand(arr, "ndenumerate")
    return ((key, x[key]) for key in ndindex(x.shape))


def _expand_slice(name: str, part: Any) -> Any:
    """Return a slice's numbers. An imaginary step is their count, and includes the stop."""
    if not isinstance(part, slice):
        raise TypeError(f"{name}: needs slices, got {part!r}")
    start, step = 0 if part.start is None else part.start, 1 if part.step is None else part.step
    if as_operand(step, name).dtype.is_complex:
        if part.stop is None:
            raise TypeError(
                f"{name}: a slice with an imaginary step must have a stop, got {part!r}"
            )
        return linspace(start, part.stop, math.floor(abs(complex(step))))
    start, stop = (
        (0, start) if part.stop is None else (start, part.stop)
    )  # as `arange` reads one bound
    bounds = [as_operand(x, name).dtype for x in (start, stop, step)]
    is_whole = all(dtype.kind in "biu" for dtype in bounds)
    # The type of a small bound, such as the greatest pixel of an image, would wrap in later sums.
    return arange(start, stop, step, DataType.LONG if is_whole else DataType.DOUBLE)


class _Grid:
    def __init__(self, name: str, sparse: bool) -> None:
        self._name, self._sparse = name, sparse

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, tuple | list):
            return _expand_slice(self._name, key)
        vectors = promote_operands(self._name, *(_expand_slice(self._name, part) for part in key))
        return _spread_axes(vectors, self._sparse)


class _Concatenator:
    """Joins arrays, numbers and slices. A first entry "axis,ndmin,place" replaces the settings."""

    def __init__(self, name: str, *settings: int) -> None:
        self._name, self._settings = name, settings

    def _parse_settings(self, text: str) -> tuple[int, ...]:
        if text in ("r", "c"):
            raise UnsupportedOpError(f"{self._name}: nd4py has no matrix type, got {text!r}")
        try:
            given = tuple(map(int, text.split(",", 2)))
        except ValueError:
            raise ValueError(f"{self._name}: needs up to three integers, got {text!r}") from None
        return given + self._settings[len(given) :]

    def __getitem__(self, key: Any) -> Any:
        entries, settings = list(key) if isinstance(key, tuple) else [key], self._settings
        if entries and isinstance(entries[0], str):
            settings = self._parse_settings(entries.pop(0))
        axis, rank, place = settings
        given = (_expand_slice(self._name, x) if isinstance(x, slice) else x for x in entries)
        parts = []
        for x in promote_operands(self._name, *given):
            own, added = range(-x.ndim, 0), rank - x.ndim
            if x.ndim and added > 0:  # `place` is where its own axes begin
                first = place % (added + 1)
                x = moveaxis(expand_to_rank(x, rank), own, range(first, first + len(own)))
            parts.append(expand_to_rank(x, rank))
        return concat(parts, axis) if parts else empty(0)


class _KeyMaker:
    def __init__(self, makes_tuple: bool) -> None:
        self._makes_tuple = makes_tuple

    def __getitem__(self, key: Any) -> Any:
        return (key,) if self._makes_tuple and not isinstance(key, tuple) else key


mgrid, ogrid = _Grid("mgrid", False), _Grid("ogrid", True)
r_, c_ = _Concatenator("r_", 0, 1, -1), _Concatenator("c_", -1, 2, 0)
s_, index_exp = _KeyMaker(False), _KeyMaker(True)
