"""Placing values among sorted edges: bins, histograms and interpolation."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, UnsupportedOpError
from nd4py.ops._arguments import integer, is_sequence, operand, real_number
from nd4py.ops._arithmetic import maximum, minimum
from nd4py.ops._dimensions import is_traced
from nd4py.ops._logic import isfinite, isnan, where
from nd4py.ops._picking import take
from nd4py.ops._record import Array, ArrayLike, Nd4j, op
from nd4py.ops._reductions import extreme_or
from nd4py.ops._replaying import fused
from nd4py.ops._scans import diff
from nd4py.ops._searching import Side, search
from nd4py.ops._shapes import cast, concat, require, require_shape
from nd4py.ops._sizes import size
from nd4py.ops._sorting import argsort
from nd4py.ops._spacing import linspace
from nd4py.ops._types import inexact_dtype, promote_types, promoted

__all__ = ["digitize", "histogram", "interp"]


def _reals(name: str, what: str, x: ArrayLike, least: int = 0, most: int | None = None) -> Array:
    given = operand(name, what, x, least, most)
    if given.dtype.is_complex:
        raise DataTypeError(f"{name}: {what} must be real, got {given.dtype}")
    return given


def _falls(x: Array) -> Array:
    """Return how many steps of a vector go down."""
    return (x[1:] < x[:-1]).sum()


@fused
def digitize(x: ArrayLike, /, bins: ArrayLike, right: bool = False) -> Array:
    """Return the number of the bin that holds each value: i for `bins[i - 1] <= x < bins[i]`.

    With `right`, a bin holds its right edge instead. `bins` may also descend.

    >>> nd.digitize([0.5, 2.0, 9.0], [1, 2, 3]).tolist()
    [0, 2, 3]
    """
    x, bins = _reals("digitize", "x", x), _reals("digitize", "bins", bins, 1, 1)
    falls, backward = _falls(bins), bins[::-1]
    turns = minimum(falls, _falls(backward))
    need = "bins must only rise or only fall: the steps the other way must be 0"
    table = require(where(falls > 0, backward, bins), turns == 0, turns, "digitize", need)
    side: Side = "left" if right else "right"
    places = search(table, x, side)
    if not is_traced(falls) and not falls:  # spares two more arrays as large as the result
        return places
    return where(falls > 0, size(bins) - places, places)


def _even_edges(x: Array, count: int, limits: Any) -> Array:
    if limits is None:
        limits = extreme_or(x, "min", 0), extreme_or(x, "max", 1)
    elif not is_sequence(limits) or len(limits) != 2:
        raise ValueError(f"histogram: range must be a pair, got {limits!r}")
    sample = asarray(0, x.dtype)
    dtype = inexact_dtype(
        promoted("histogram", sample, *limits)[0].dtype if x.dtype.is_fp_type else x.dtype
    )
    low, high = (cast(as_operand(limit, "histogram"), DataType.DOUBLE) for limit in limits)
    holds, need = (
        isfinite(low) & isfinite(high) & (low <= high),
        "the range must be finite and not negative",
    )
    low = require(low, holds, high - low, "histogram", need)
    margin = where(low == high, 0.5, 0.0)
    edges = linspace(low - margin, high + margin, count + 1, dtype=dtype)
    need = f"the range must be wide enough for {count} bins of {dtype}"
    return require(edges, (edges[1:] > edges[:-1]).all(), high - low, "histogram", need)


def _histogram_by_weights(
    grad: Array, _out: Array, edges: Array, x: Array, _weights: Array
) -> Array:
    outside = asarray([0], grad.dtype)
    places = search(edges[:-1], x, "right") + ~(x <= edges[-1])
    return take(concat([outside, grad, outside]), places)


@op(
    "histogram",
    internal=True,
    grad=(None, None, _histogram_by_weights),
    nd4j=Nd4j(name="nd4py.histogram"),
)
def _histogram(edges: ArrayLike, x: ArrayLike, weights: ArrayLike, /) -> Array:
    """Return the sum of the weights of the values between each two edges."""


@fused
def histogram(
    x: ArrayLike,
    /,
    bins: ArrayLike = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Return the count, or the sum of `weights`, in each bin, and the bins' edges.

    `bins` holds rising edges, or a number of equal bins over `range`, by default that of the
    values. Only the last bin holds its right edge. `density` scales the counts to an area of 1.

    >>> [part.tolist() for part in nd.histogram([0, 1, 1, 4], bins=2)]
    [[3, 1], [0.0, 2.0, 4.0]]
    """
    name = "histogram"
    x = _reals(name, "x", x)
    if isinstance(bins, str):
        raise UnsupportedOpError(f"{name}: bins must be a number or edges, got the rule {bins!r}")
    if is_sequence(bins):
        edges = _reals(name, "bins", bins, 1, 1)
        edges = require(
            edges,
            _falls(edges) == 0,
            _falls(edges),
            name,
            "bins must rise: the steps down must be 0",
        )
    else:
        edges = _even_edges(x, integer(name, "bins", bins, 1), range)
    amounts = as_operand(1 if weights is None else weights, name)
    if weights is not None:
        amounts = require_shape(amounts, x, name, "weights must have the shape")
    counts = _histogram(edges, x, amounts)
    return counts / diff(cast(edges, DataType.DOUBLE)) / counts.sum() if density else counts, edges


def _made_periodic(x: Array, xp: Array, fp: Array, period: float) -> tuple[Array, Array, Array]:
    period = abs(real_number("interp", "period", period))
    if not period:
        raise ValueError("interp: period must not be zero, got 0")
    order = argsort(xp % period)
    xp, fp = take(xp % period, order), take(fp, order)
    return (
        x % period,
        concat([xp[-1:] - period, xp, xp[:1] + period]),
        concat([fp[-1:], fp, fp[:1]]),
    )


@fused
def interp(
    x: ArrayLike,
    /,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
    period: float | None = None,
) -> Array:
    """Return the values at `x` of the straight lines through the points (`xp`, `fp`), in float64.

    `xp` must rise. Beyond its ends the result is `left` or `right`, by default the end's value,
    unless the points repeat with a `period`.

    >>> nd.interp([0.5, 9], [0, 1, 2], [0, 10, 0]).tolist()
    [5.0, 0.0]
    """
    name = "interp"
    x, xp = (cast(v, DataType.DOUBLE) for v in (_reals(name, "x", x), _reals(name, "xp", xp, 1, 1)))
    fp = require_shape(as_operand(fp, name), xp, name, "fp must have the shape")
    fp = cast(fp, promote_types(fp.dtype, DataType.DOUBLE))
    xp = require(xp, size(xp) > 0, size(xp), name, "the number of points must be at least 1")
    if period is not None:
        (x, xp, fp), left, right = _made_periodic(x, xp, fp, period), None, None
    after = search(xp, x, "right")
    lower, upper = maximum(after - 1, 0), minimum(after, size(xp) - 1)
    x0, x1, f0, f1 = (take(values, places) for values in (xp, fp) for places in (lower, upper))
    outside = lower == upper
    slope = (f1 - f0) / where(outside, 1, x1 - x0)
    line = f0 + slope * where(outside, 0, x - x0)
    # If f0 alone is infinite, the line from the other end has a value.
    line = where(isnan(line), f1 + slope * where(outside, 0, x - x1), line)
    line = where(isnan(line) & (outside | (x == x0) | (f0 == f1)), f0, line)
    line = where((x == x0) & ~isfinite(slope), f0, line)
    if left is not None:
        line = where(x < xp[0], left, line)
    if right is not None:
        line = where(x > xp[-1], right, line)
    return where(isnan(x), x, line)
