"""The methods of ufuncs. Each takes the element-wise function first."""

from __future__ import annotations

import functools
import math
from typing import Any

from nd4py._core.arrays.lib import as_operand, asarray, write_outputs
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import ShapeError
from nd4py._ops.cumulative import cumprod, cumsum, prod
from nd4py._ops.editing import check_writable
from nd4py._ops.joining import split, stack
from nd4py._ops.padding import repeat
from nd4py._ops.scatter import bincount
from nd4py._ops.searching import as_indices, search
from nd4py._ops.sorting import argsort
from nd4py._prims import logic, reductions
from nd4py._prims.asserts import assert_index
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.dtypes import result_type
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Array, Ints
from nd4py._prims.shape import broadcast_like, cast, check_axis, concat, expand_dims
from nd4py._prims.symbolic_shapes import as_rows, copy_array, get_sizes, make_shape, move_axis
from nd4py._prims.validation import (
    check_axes,
    check_initial,
    check_mask,
    check_operand,
    get_known_size,
)
from nd4py._routines.masked_reductions import reduce_masked

IDENTITIES: dict[str, Any] = {
    **dict.fromkeys(("add", "bitwise_or", "bitwise_xor", "gcd", "hypot"), 0),
    **dict.fromkeys(("logaddexp", "logaddexp2"), -math.inf),
    "multiply": 1,
    "bitwise_and": -1,
    "logical_and": True,
    "logical_or": False,
    "logical_xor": False,
}
_ASSOCIATIVE = {*IDENTITIES, "maximum", "minimum", "fmax", "fmin"}
_REDUCTIONS = {
    "add": reductions.sum,
    "multiply": prod,
    "maximum": reductions.max,
    "minimum": reductions.min,
    "logical_and": reductions.all,
    "logical_or": reductions.any,
}
_SCATTERS = {"add": "add", "multiply": "multiply", "maximum": "max", "minimum": "min"}


def _check_binary(function: Any, method: str) -> str:
    name = f"{function.__name__}.{method}"
    if (function.nin, function.nout) != (2, 1):
        raise ValueError(
            f"{name}: needs a function of 2 inputs and 1 output, got {function.nin} and {function.nout}"
        )
    return name


def _convert(function: Any, name: str, array: Any, dtype: Any) -> Array:
    """Return the array in the type in which the function is folded over it."""
    x = as_operand(array, name)
    if dtype is not None:
        return cast(x, as_data_type(dtype, f"{name}: dtype"))
    one = asarray([1], x.dtype)
    grows = function.__name__ in ("add", "multiply")
    return cast(x, (one.sum() if grows else function(one, one)).dtype)


def _finish(name: str, result: Array, out: Any) -> Array:
    return result if out is None else write_outputs(name, result, out)


def _fold_pairwise(function: Any, x: Any) -> Any:
    while len(x) > 1:
        half = len(x) // 2
        x = concat([function(x[:half], x[half : 2 * half]), x[2 * half :]])
    return x[0]


def reduce(
    function: Any,
    array: Any,
    axis: Ints | None = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    """Fold the function over `axis`, from `initial` on, leaving out where `where` is false."""
    name, own = _check_binary(function, "reduce"), function.__name__
    x = as_operand(array, name)
    axes = () if axis in (0, -1) and not x.ndim else check_axes(name, axis, x.ndim)
    if own in ("add", "multiply"):
        return reduce_masked(_REDUCTIONS[own], x, axes, out, keepdims, initial, where, dtype=dtype)
    x = _convert(function, name, x, dtype)
    if own in _REDUCTIONS and (initial is None or own in ("maximum", "minimum")):
        return reduce_masked(_REDUCTIONS[own], x, axes, out, keepdims, initial, where)
    if len(axes) > 1 and own not in _ASSOCIATIVE:
        raise ValueError(f"{name}: axis must be one axis, since the order matters, got {axis}")
    rows = move_axis(as_rows(x, axes), -1, 0)
    length = get_known_size(name, rows, 0)
    neutral = None if function.identity is None else cast(asarray(function.identity), x.dtype)
    first = neutral if initial is None else check_initial(name, initial, x.dtype)
    if first is None and (where is not True or not length):
        raise ValueError(f"{name}: needs initial where there may be no element, got None")
    if first is not None:
        first = broadcast_like(first, make_shape(get_sizes(rows)[1:]))
    kept = None
    if where is not True:
        kept = move_axis(as_rows(broadcast_like(check_mask(name, where), x), axes), -1, 0)
    if kept is not None and neutral is None:
        result: Any = first
        for row, is_kept in zip(rows, kept, strict=True):
            result = logic.where(is_kept, function(result, row), result)
    else:
        rows = rows if kept is None else logic.where(kept, rows, neutral)
        rows = rows if first is None else concat([first[None], rows])
        is_pairwise = own in _ASSOCIATIVE
        result = _fold_pairwise(function, rows) if is_pairwise else functools.reduce(function, rows)
    result = copy_array(cast(result, x.dtype))
    return _finish(name, expand_dims(result, axes) if keepdims else result[()], out)


def _scan_pairwise(function: Any, x: Any) -> Any:
    """Return the running results of an associative function, from those over pairs of neighbours."""
    if len(x) < 2:
        return copy_array(x)
    odd = _scan_pairwise(function, function(x[:-1:2], x[1::2]))
    return x.at[1::2].set(odd).at[2::2].set(function(odd[: (len(x) - 1) // 2], x[2::2]))


def accumulate(
    function: Any, array: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Array:
    """Return the running results of folding the function along `axis`."""
    name, own = _check_binary(function, "accumulate"), function.__name__
    x = check_operand(name, "array", array, 1)
    axis = check_axis(name, axis, x.ndim)
    if own in ("add", "multiply"):
        return _finish(name, (cumsum if own == "add" else cumprod)(x, axis, dtype), out)
    rows = move_axis(_convert(function, name, x, dtype), axis, 0)
    if own in _ASSOCIATIVE or not get_known_size(name, rows, 0):
        results = _scan_pairwise(function, rows)
    else:
        steps = [rows[0]]
        for row in rows[1:]:
            steps.append(cast(function(steps[-1], row), rows.dtype))
        results = stack(steps)
    return _finish(name, asarray(move_axis(results, 0, axis), order="C"), out)


def _find_scatter(function: Any, x: Array, values: Any) -> str | None:
    """Return the method of `x.at` that does the function's work in the type of `x`, if there is one."""
    mode = _SCATTERS.get(function.__name__)
    return mode if mode and x.dtype.kind in "iuf" and result_type(x, values) is x.dtype else None


def _combine_at(function: Any, x: Any, places: Any, values: Any) -> Any:
    """Return `x` after `x[p] = function(x[p], v)` for each place and value in turn."""
    if mode := _find_scatter(function, x, values):
        return getattr(x.at[places], mode)(values)
    # Each round takes one occurrence of each place.
    order = argsort(places)
    ordered = take(places, order)
    rounds = make_positions(ordered) - search(ordered, ordered)
    ends = cumsum(bincount(rounds)).tolist()
    for chosen in split(take(order, argsort(rounds)), ends[:-1]):
        key = take(places, chosen)
        others = () if values is None else (values[chosen] if hasattr(values, "ndim") else values,)
        x = x.at[key].set(cast(function(x[key], *others), x.dtype))
    return x


def at(function: Any, a: Any, indices: Any, b: Any = None, /) -> None:
    """Do `a[indices] = function(a[indices], b)` in place, once for each time that an index occurs."""
    name = f"{function.__name__}.at"
    a = check_writable(name, "a", a)
    if (b is None) != (function.nin == 1) or function.nout > 1:
        raise ValueError(
            f"{name}: takes {function.nin} inputs for 1 output, got {1 + (b is not None)}"
        )
    if b is not None and type(b) not in (int, float, complex):
        b = as_operand(b, name)
    if mode := _find_scatter(function, a, b):
        a[...] = getattr(a.at[indices], mode)(b)
        return
    places = make_positions(a)[indices]
    values = broadcast_like(b, places).reshape(-1) if hasattr(b, "ndim") else b
    a[...] = _combine_at(function, a.reshape(-1), places.reshape(-1), values).reshape(a.shape)


def reduceat(
    function: Any, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Array:
    """Fold the function over the slices from each index up to the next; an empty one gives its start."""
    name = _check_binary(function, "reduceat")
    x = _convert(function, name, check_operand(name, "array", array, 1), dtype)
    axis = check_axis(name, axis, x.ndim)
    starts = as_indices(name, "indices", indices)
    if starts.ndim != 1:
        raise ShapeError(f"{name}: indices must have 1 dimension, got {starts.ndim}")
    positions = make_positions(x, axis)
    starts = assert_index(starts, positions, name, "indices")
    ends = concat([starts, positions[-1:] + 1])[1:]
    further = logic.where(ends > starts, ends - starts - 1, 0)
    places = repeat(make_positions(starts), further)
    sources = arange(further.sum()) + take(starts + 1 + further - cumsum(further), places)
    rows = move_axis(x, axis, 0)
    if function.__name__ == "add" and x.dtype.is_fp_type:  # a scatter does not add pairwise
        rows = cast(rows, DataType.DOUBLE)
    results = _combine_at(function, take(rows, starts, 0), places, take(rows, sources, 0))
    return _finish(name, asarray(move_axis(results, 0, axis), x.dtype, "C"), out)


def outer(function: Any, A: Any, B: Any, /, **keywords: Any) -> Any:
    """Apply the function to every pair of an element of `A` and one of `B`."""
    name = f"{function.__name__}.outer"
    if function.nin != 2:
        raise ValueError(f"{name}: needs a function of 2 inputs, got {function.nin}")
    a, b = as_operand(A, name), as_operand(B, name)
    return function(expand_dims(a, range(a.ndim, a.ndim + b.ndim)), b, **keywords)
