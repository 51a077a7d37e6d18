"""Picking elements by conditions, and the operations on sets of values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._ops.decorators import method, takes_out
from nd4py._ops.joining import stack
from nd4py._ops.manipulation import broadcast_arrays, ravel
from nd4py._ops.scatter import take_along_axis
from nd4py._ops.searching import Mode, apply_index_mode
from nd4py._ops.sets import isin, unique
from nd4py._ops.sorting import sort
from nd4py._prims.asserts import assert_index
from nd4py._prims.creation import arange, zeros_like
from nd4py._prims.dtypes import promote_operands, promote_types
from nd4py._prims.gather_scatter import flatnonzero, gather_nd
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py._prims.shape import broadcast_like, cast, concat, expand_dims
from nd4py._prims.symbolic_shapes import make_axis_key
from nd4py._prims.validation import check_axes, check_operand, flatten_if_no_axis, is_sequence


def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> Array:
    """Return, for each element, the choice of the first condition that holds, or else `default`.

    >>> x = nd.arange(4)
    >>> nd.select([x < 1, x < 3], [x + 10, -x], 7).tolist()
    [10, -1, -2, 7]
    """
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(
            f"select: needs equally many conditions and choices, at least 1, got {len(condlist)} and {len(choicelist)}"
        )
    *choices, result = promote_operands("select", *choicelist, default)
    for condition, choice in reversed([*zip(condlist, choices, strict=True)]):
        if (mask := as_operand(condition, "select")).dtype is not DataType.BOOL:
            raise DataTypeError(f"select: each condition must be bool, got {mask.dtype}")
        result = where(mask, choice, result)
    return result


def piecewise(x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    """Return each function's values, or each number, where its condition holds; the last one wins.

    A function gets only its own elements, then `args` and `kw`. One more function covers the rest,
    which is otherwise 0.

    >>> x = nd.asarray([-2.0, 0.0, 3.0])
    >>> nd.piecewise(x, [x < 0, x > 0], [lambda x: -x, 9]).tolist()
    [2.0, 0.0, 9.0]
    """
    x = as_operand(x, "piecewise")
    is_one = not is_sequence(condlist) or (x.ndim and not is_sequence(condlist[0]))
    masks = []
    for condition in [condlist] if is_one else condlist:
        mask = cast(as_operand(condition, "piecewise"), DataType.BOOL)
        # As an index does, a condition with fewer axes stands for the first ones.
        masks.append(broadcast_like(expand_dims(mask, range(mask.ndim, x.ndim)), x))
    if len(funclist) == len(masks) + 1:
        masks.append(~stack(masks).any(0))
    if len(funclist) != len(masks):
        raise ValueError(
            f"piecewise: funclist must have {len(masks)} or {len(masks) + 1} entries, got {len(funclist)}"
        )
    result: Any = zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        is_function = callable(piece)
        if not is_function or (values := x[mask])._dims != (0,):
            new = as_operand(piece(values, *args, **kw) if is_function else piece, "piecewise")
            result = result.at[mask].set(cast(new, x.dtype))
    return result  # type: ignore[no-any-return]


@method
@takes_out
def choose(a: ArrayLike, choices: Sequence[ArrayLike], *, mode: Mode = "raise") -> Array:
    """Return, for each index in `a`, that choice's element at the same place.

    `mode` says what becomes of an index that is out of range.

    >>> nd.choose([1, 0, 1], [[1, 2, 3], [10, 20, 30]]).tolist()
    [10, 2, 30]
    """
    if not is_sequence(choices) or not len(choices):
        raise ValueError(f"choose: choices must hold at least one array, got {choices!r}")
    a = as_operand(a, "choose")
    a = cast(a, DataType.LONG) if a.dtype is DataType.BOOL else a
    places = apply_index_mode("choose", "a", a, len(choices), mode)
    places = assert_index(places, arange(len(choices)), "choose", "a")
    places, *options = broadcast_arrays(places, *promote_operands("choose", *choices))
    return take_along_axis(stack(options), places[None], 0)[0]


@takes_out
def compress(condition: ArrayLike, a: ArrayLike, axis: int | None = None) -> Array:
    """Return the slices of `a` along `axis` for which the vector `condition` is true; None flattens `a`.

    >>> nd.compress([0, 1], [[1, 2], [3, 4], [5, 6]], axis=0).tolist()
    [[3, 4]]
    """
    places = flatnonzero(check_operand("compress", "condition", condition, 1, 1))
    x, axis = flatten_if_no_axis("compress", a, axis)
    return gather_nd(x, [places], "compress", axis)


def extract(condition: ArrayLike, arr: ArrayLike) -> Array:
    """Return the elements of `arr` at which `condition` is true, as a vector.

    >>> nd.extract([[0, 1], [1, 0]], [[1, 2], [3, 4]]).tolist()
    [2, 3]
    """
    return gather_nd(ravel(arr), [flatnonzero(condition)], "extract", 0)


def trim_zeros(
    filt: ArrayLike, trim: Literal["fb", "f", "b"] = "fb", axis: Ints | None = None
) -> Any:
    """Return a view without the zeros at the front ("f") and the back ("b") of each `axis`.

    A list or a tuple of numbers stays one. The values decide the shape, so `jit` cannot trace it.

    >>> nd.trim_zeros(nd.asarray([0, 1, 0, 2, 0])).tolist()
    [1, 0, 2]
    """
    if (ends := str(trim).lower()) not in ("fb", "bf", "f", "b"):
        raise ValueError(f"trim_zeros: trim must be 'fb', 'f' or 'b', got {trim!r}")
    x = as_operand(filt, "trim_zeros")
    result: Any = filt if isinstance(filt, list | tuple) and x.ndim == 1 else x
    for along in check_axes("trim_zeros", axis, x.ndim):
        kept: Any = flatnonzero(x.any([other for other in range(x.ndim) if other != along]))
        first, last = (int(kept[0]), int(kept[-1]) + 1) if len(kept) else (0, 0)
        part = slice(first if "f" in ends else 0, last if "b" in ends or not last else None)
        result = result[make_axis_key(along, part) if along else part]
    return result


def sort_complex(a: ArrayLike) -> Array:
    """Return complex numbers sorted along the last axis, by their real and then their imaginary parts.

    >>> nd.sort_complex([2, 1 + 1j, 1 - 1j]).tolist()
    [(1-1j), (1+1j), (2+0j)]
    """
    x = sort(a)
    is_narrow = x.dtype.is_complex or (x.dtype.is_int_type and x.dtype.width <= 2)
    return cast(x, promote_types(x.dtype, "complex64" if is_narrow else "complex128"))


def _list_values(x: ArrayLike, assume_unique: bool) -> Any:
    return ravel(x) if assume_unique else unique(x)


def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Array:
    """Return the distinct values that are in either array, in ascending order.

    >>> nd.union1d([3, 1], [2, 3]).tolist()
    [1, 2, 3]
    """
    return unique(concat([ravel(ar1), ravel(ar2)]))  # type: ignore[no-any-return]


def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """Return the distinct values that are in both arrays, in ascending order.

    `return_indices` adds where each first occurs in the one array and in the other.

    >>> nd.intersect1d([3, 1, 3], [2, 3]).tolist()
    [3]
    """
    a, b = promote_operands("intersect1d", ravel(ar1), ravel(ar2))
    if not return_indices:
        return unique(a[isin(a, b)])
    (a, in_a), (b, in_b) = unique(a, return_index=True), unique(b, return_index=True)
    shared = isin(a, b)
    return a[shared], in_a[shared], in_b[isin(b, a)]


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """Return the distinct values of `ar1` that are not in `ar2`, sorted unless `assume_unique`.

    >>> nd.setdiff1d([3, 1, 3, 2], [2]).tolist()
    [1, 3]
    """
    values = _list_values(ar1, assume_unique)
    return values[isin(values, ravel(ar2), invert=True)]  # type: ignore[no-any-return]


def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """Return the distinct values that are in just one of the arrays, in ascending order.

    >>> nd.setxor1d([3, 1, 3], [2, 3]).tolist()
    [1, 2]
    """
    a, b = _list_values(ar1, assume_unique), _list_values(ar2, assume_unique)
    return sort(concat([a[isin(a, b, invert=True)], b[isin(b, a, invert=True)]]))
