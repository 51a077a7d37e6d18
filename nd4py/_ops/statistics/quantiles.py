"""Medians and quantiles, read from sorted rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._ops.cumulative import cumsum
from nd4py._ops.decorators import takes_out
from nd4py._ops.scatter import take_along_axis
from nd4py._ops.searching import searchsorted
from nd4py._ops.sorting import argsort, partition, sort
from nd4py._ops.statistics.moments import broadcast_weights
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.asserts import assert_that
from nd4py._prims.dtypes import get_inexact_dtype, result_type
from nd4py._prims.logic import isfinite, isnan, where
from nd4py._prims.opdef import Array, ArrayLike, Ints, may_be_empty
from nd4py._prims.reductions import find_extreme, get_working_dtype
from nd4py._prims.shape import cast, concat, merge_axes, size, transpose
from nd4py._prims.symbolic_shapes import (
    as_rows,
    broadcast_scalar,
    expand_to_rank,
    get_sizes,
    replace_size,
    reshape_to,
)
from nd4py._prims.validation import check_axes

Method = Literal[
    "linear",
    "lower",
    "higher",
    "nearest",
    "midpoint",
    "inverted_cdf",
    "averaged_inverted_cdf",
    "closest_observation",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "median_unbiased",
    "normal_unbiased",
]
_METHODS = get_args(Method)
_SHORT_ROW = 1000  # up to which sorting a row is as quick as selecting from it
Place = Callable[[Any, Any], Any]  # from the count and the quantile to a place in the row


def _round_up(x: Array) -> Array:
    return -(-x // 1)


def _to_even(x: Array) -> Array:
    up = (x + 0.5) // 1
    return up - where(up - x == 0.5, up % 2, 0)


def _make_plotting_position(alpha: float, beta: float) -> Place:
    """Hyndman and Fan's continuous estimates."""
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


_WHOLE: dict[str, Place] = {  # these give an element, in its own type
    "lower": lambda n, q: (n - 1) * q // 1,
    "higher": lambda n, q: _round_up((n - 1) * q),
    "nearest": lambda n, q: _to_even((n - 1) * q),
    "inverted_cdf": lambda n, q: _round_up(n * q - 1),
    "closest_observation": lambda n, q: _to_even(n * q) - 1,
}
_PLACES: dict[str, Place] = _WHOLE | {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: ((n - 1) * q // 1 + _round_up((n - 1) * q)) / 2,
    "averaged_inverted_cdf": lambda n, q: (_round_up(n * q - 1) + n * q // 1) / 2,
    "interpolated_inverted_cdf": _make_plotting_position(0, 1),
    "hazen": _make_plotting_position(1 / 2, 1 / 2),
    "weibull": _make_plotting_position(0, 0),
    "median_unbiased": _make_plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _make_plotting_position(3 / 8, 3 / 8),
}


def _interpolate(low: Array, high: Array, share: Array) -> Array:
    """Interpolate from the nearer end, which is exact at both, unless their distance overflows."""
    gap = high - low
    near = where(share < 0.5, low + gap * share, high - gap * (1 - share))
    far = where((share == 0) | (low == high), low, low * (1 - share) + high * share)
    return where(isfinite(gap) & (share != 0.5), near, far)


def _read(rows: Array, fractions: Array, method: str, dtype: DataType, skips_nan: bool) -> Array:
    """Return the quantiles of each sorted row, along its last axis."""
    floats = rows.dtype.is_fp_type
    count = size(rows, -1, DataType.DOUBLE)
    if skips_nan and floats:
        count = count - isnan(rows).sum(-1, keepdims=True)
    if may_be_empty(rows._dims[-1]) and dtype.is_fp_type:  # so that nothing gives NaN
        nans = broadcast_scalar(replace_size(rows, -1, 1), float("nan"), dtype)
        rows = concat([cast(rows, dtype), nans], -1)
    last = maximum(count - 1, 0)
    place = _PLACES[method](cast(count, fractions.dtype), fractions)
    place = minimum(maximum(place, 0), last)

    def at(whole: Array) -> Array:
        return take_along_axis(rows, expand_to_rank(cast(whole, DataType.LONG), rows.ndim))

    result = at(place)
    if method not in _WHOLE:
        working = get_working_dtype(dtype)
        low, high = cast(result, working), cast(at(minimum(place + 1, last)), working)
        result = cast(_interpolate(low, high, cast(place % 1, low.dtype)), dtype)
    return where(isnan(at(last)), float("nan"), result) if floats else result


def _read_one(rows: Array, fraction: float, method: str, dtype: DataType) -> tuple[Array, Array]:
    """As `_read`, where Python can find the place: for one fraction of rows of a known length, in any order.

    The rows come back too, partitioned around that place.
    """
    last = rows._dims[-1] - 1
    place = min(max(_PLACES[method](last + 1.0, fraction), 0), last)
    below, working = int(place), get_working_dtype(dtype)
    places = below, min(below + 1, last), last
    rows = partition(rows, places) if last > _SHORT_ROW else sort(rows)
    low, high = cast(rows[..., below], working), cast(rows[..., min(below + 1, last)], working)
    result = cast(_interpolate(low, high, as_operand(place % 1, "quantile", working)), dtype)
    if rows.dtype.is_fp_type:
        result = where(isnan(rows[..., last]), float("nan"), result)
    return result, rows


def _read_weighted(name: str, rows: Array, weights: Array, fractions: Array) -> Array:
    """Return the first element of each row at which the share of the weight reaches each fraction."""
    least = find_extreme(merge_axes(weights, weights.ndim), "min", 0)
    weights = assert_that(weights, least >= 0, least, name, "weights must be at least 0")
    order, is_nan = argsort(rows), isnan(rows)
    if name.startswith("nan"):
        weights, gives_nan = where(is_nan, 0, weights), is_nan.all(-1, keepdims=True)
    else:
        gives_nan = is_nan.any(-1, keepdims=True)
    running = cumsum(take_along_axis(weights, order), -1)
    total = running[..., -1:]
    faults = (~(isfinite(total) & (total > 0) | gives_nan)).sum()
    need = "the number of slices whose weights have no finite sum above 0 must be 0"
    total = assert_that(total, faults == 0, faults, name, need)
    # An element without weight is not the quantile 0.
    shares = cast(where(running == 0, -1, running / total), fractions.dtype)
    if shares.ndim == 1:
        places = searchsorted(shares, fractions)
    else:
        places = (shares[..., None, :] < fractions[:, None]).sum(-1)
    found = take_along_axis(rows, take_along_axis(order, where(gives_nan, 0, places)))
    return where(gives_nan, float("nan"), found) if rows.dtype.is_fp_type else found


def _overwrite(x: Any, rows: Array, axes: Sequence[int], skips_nan: bool) -> None:
    """Write the reordered rows into `x`, if it can change. As in NumPy, NaNs that are skipped are not written."""
    if hasattr(x, "flags") and x.flags.writeable:
        others = [axis for axis in range(x.ndim) if axis not in axes]
        view: Any = transpose(x, [*others, *axes])
        ordered = reshape_to(rows, get_sizes(view))
        view[...] = where(isnan(ordered), view, ordered) if skips_nan else ordered


def _check_fractions(name: str, q: Array, whole: int) -> Array:
    """Return `q`, which goes from 0 to `whole`, as a vector of fractions."""
    # As in NumPy, a float32 q is multiplied out in float32, which puts 0.29 of 100 at 29, not below.
    fractions = merge_axes(cast(q, get_working_dtype(get_inexact_dtype(q.dtype))), q.ndim)
    least, most = find_extreme(fractions, "min", 0), find_extreme(fractions, "max", 0)
    holds, shown = (least >= 0) & (most <= whole), where(least < 0, least, most)
    return assert_that(fractions, holds, shown, name, f"q must be from 0 to {whole}") / whole


def _choose_dtype(x: Array, q: Any, given: Array, method: str) -> DataType:
    """Return the result's type. `given` is `q` as an array."""
    if method in _WHOLE:
        return x.dtype
    dtype = get_inexact_dtype(x.dtype)
    is_weak = type(q) in (int, float) or getattr(q, "_weak", False)
    return dtype if is_weak else result_type(dtype, get_inexact_dtype(given.dtype))


def _compute_quantiles(
    name: str,
    x: Any,
    q: Any,
    axis: Ints | None,
    method: str,
    keepdims: bool,
    overwrites: bool,
    weights: Any = None,
) -> Array:
    x, given = as_operand(x, name), as_operand(q, name)
    if x.dtype.is_complex or given.dtype.is_complex:
        raise DataTypeError(f"{name}: needs real numbers, got {x.dtype} and q of {given.dtype}")
    if method not in _METHODS:
        raise ValueError(f"{name}: method must be one of {', '.join(_METHODS)}, got {method!r}")
    axes = check_axes(name, axis, x.ndim)
    if weights is not None and method != "inverted_cdf":
        raise ValueError(f"{name}: with weights, method must be 'inverted_cdf', got {method!r}")
    skips_nan, whole = name.startswith("nan"), 100 if name.endswith("percentile") else 1
    rows = as_rows(x, axes)
    kept = [1 if a in axes else s for a, s in enumerate(get_sizes(x)) if keepdims or a not in axes]
    is_one = type(q) in (int, float) and 0 <= q <= whole
    if is_one and rows._dims[-1] > 0 and not skips_nan and method not in _WHOLE:
        found, rows = _read_one(rows, q / whole, method, get_inexact_dtype(x.dtype))
        result = reshape_to(found[..., None], kept)
    else:
        fractions = _check_fractions(name, given, whole)
        if weights is None:
            dtype = _choose_dtype(x, q, given, method)
            rows = sort(rows)
            found = _read(rows, fractions, method, dtype, skips_nan)
        else:
            wide = broadcast_weights(
                name, x, cast(as_operand(weights, name), DataType.DOUBLE), axis
            )
            found = _read_weighted(name, rows, as_rows(wide, axes), fractions)
        found = transpose(found, (-1, *range(found.ndim - 1)))
        result = reshape_to(found, [*get_sizes(given), *kept])
    if overwrites and weights is None:
        _overwrite(x, rows, axes, skips_nan)
    return result


@takes_out
def median(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    *,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """Return the middle value, or the mean of the middle two. NaN wins.

    With `overwrite_input`, the contents of `x` are undefined afterwards.

    >>> nd.median([4, 1, 2, 9])
    NDArray(3.)
    """
    return _compute_quantiles("median", x, 0.5, axis, "linear", keepdims, overwrite_input)


@takes_out
def nanmedian(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    *,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """As `median`, leaving out NaNs.

    >>> nd.nanmedian([4, nd.nan, 2])
    NDArray(3.)
    """
    return _compute_quantiles("nanmedian", x, 0.5, axis, "linear", keepdims, overwrite_input)


@takes_out
def quantile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Ints | None = None,
    *,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    weights: ArrayLike | None = None,
) -> Array:
    """Return the values below which the fractions `q` of the elements lie; the axes of `q` come first.

    `method` is one of NumPy's ways to choose between two elements. NaN wins. `weights` need the
    method "inverted_cdf", and have the shape of `x` or of the given axes.

    >>> nd.quantile([0, 10, 20], [0.25, 1]).tolist()
    [5.0, 20.0]
    """
    return _compute_quantiles("quantile", x, q, axis, method, keepdims, overwrite_input, weights)


@takes_out
def nanquantile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Ints | None = None,
    *,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    weights: ArrayLike | None = None,
) -> Array:
    """As `quantile`, leaving out NaNs.

    >>> nd.nanquantile([0, nd.nan, 20], [0.25]).tolist()
    [5.0]
    """
    return _compute_quantiles("nanquantile", x, q, axis, method, keepdims, overwrite_input, weights)


@takes_out
def percentile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Ints | None = None,
    *,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    weights: ArrayLike | None = None,
) -> Array:
    """As `quantile`, with `q` from 0 to 100.

    >>> nd.percentile([0, 10, 20], [25, 100]).tolist()
    [5.0, 20.0]
    """
    return _compute_quantiles("percentile", x, q, axis, method, keepdims, overwrite_input, weights)


@takes_out
def nanpercentile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Ints | None = None,
    *,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    weights: ArrayLike | None = None,
) -> Array:
    """As `percentile`, leaving out NaNs.

    >>> nd.nanpercentile([0, nd.nan, 20], [25]).tolist()
    [5.0]
    """
    return _compute_quantiles(
        "nanpercentile", x, q, axis, method, keepdims, overwrite_input, weights
    )
