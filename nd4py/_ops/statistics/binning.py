"""Placing values among sorted edges: bins, histograms and interpolation."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import as_operand, asarray, try_interp
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._ops.array_api import size
from nd4py._ops.creation import linspace
from nd4py._ops.cumulative import diff
from nd4py._ops.searching import Side, search
from nd4py._ops.sorting import argsort
from nd4py._ops.statistics.quantiles import quantile
from nd4py._prims.arithmetic import maximum, minimum, subtract
from nd4py._prims.asserts import assert_shape, assert_that
from nd4py._prims.dtypes import get_inexact_dtype, promote_operands, promote_types
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import isfinite, isnan, where
from nd4py._prims.opdef import Array, ArrayLike, Nd4j, op
from nd4py._prims.reductions import find_extreme
from nd4py._prims.shape import cast, concat, stop_gradient
from nd4py._prims.symbolic_shapes import is_traced
from nd4py._prims.validation import check_integer, check_operand, check_real, is_sequence

_RULES = ("auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges")


def _check_reals(
    name: str, what: str, x: ArrayLike, least: int = 0, most: int | None = None
) -> Array:
    given = check_operand(name, what, x, least, most)
    if given.dtype.is_complex:
        raise DataTypeError(f"{name}: {what} must be real, got {given.dtype}")
    return given


def _count_falls(x: Array) -> Array:
    """Return how many steps of a vector go down."""
    return (x[1:] < x[:-1]).sum()


def digitize(x: ArrayLike, /, bins: ArrayLike, right: bool = False) -> Array:
    """Return the number of the bin that holds each value: i for `bins[i - 1] <= x < bins[i]`.

    With `right`, a bin holds its right edge instead. `bins` may also descend.

    >>> nd.digitize([0.5, 2.0, 9.0], [1, 2, 3]).tolist()
    [0, 2, 3]
    """
    x, bins = _check_reals("digitize", "x", x), _check_reals("digitize", "bins", bins, 1, 1)
    side: Side = "left" if right else "right"
    falls = _count_falls(bins)
    if not is_traced(falls) and not falls:
        return search(bins, x, side)
    backward = bins[::-1]
    turns = minimum(falls, _count_falls(backward))
    need = "bins must only rise or only fall: the steps the other way must be 0"
    table = assert_that(where(falls > 0, backward, bins), turns == 0, turns, "digitize", need)
    places = search(table, x, side)
    if places.ndim and not is_traced(places):  # spares two arrays as large as the result
        return subtract(size(bins), places, out=places)  # type: ignore[call-arg]
    return where(falls > 0, size(bins) - places, places)


def _estimate_bin_width(rule: str, x: Any) -> float:
    """Return the width that one of NumPy's rules chooses for float64 values, or 0 if it finds none."""
    count, spread = x.size, float(x.max() - x.min())
    sturges, root = spread / (math.log2(count) + 1), spread / math.sqrt(count)

    def freedman_diaconis() -> float:
        lower, upper = quantile(x, [0.25, 0.75]).tolist()
        return 2 * (upper - lower) * count ** (-1 / 3)  # type: ignore[no-any-return]

    def doane() -> float:
        if count <= 2 or not (deviation := float(x.std())):
            return 0
        skew = float((((x - x.mean()) / deviation) ** 3).mean())
        noise = math.sqrt(6 * (count - 2) / ((count + 1) * (count + 3)))
        return spread / (1 + math.log2(count) + math.log2(1 + abs(skew) / noise))

    def estimate_risk(bins: int) -> float:
        shares: Any = histogram(x, bins)[0] / count
        return float((2 - (count + 1) * (shares * shares).sum()) * bins)

    def stone() -> float:
        tried = range(1, max(100, math.isqrt(count)) + 1)
        return spread and spread / min(tried, key=estimate_risk)

    rules: dict[str, Callable[[], float]] = {
        "auto": lambda: min(max(freedman_diaconis(), root / 2), sturges),
        "doane": doane,
        "fd": freedman_diaconis,
        "rice": lambda: spread / (2 * count ** (1 / 3)),
        "scott": lambda: (24 * math.sqrt(math.pi) / count) ** (1 / 3) * float(x.std()),
        "sqrt": lambda: root,
        "stone": stone,
        "sturges": lambda: sturges,
    }
    return rules[rule]()


def _count_bins(name: str, rule: str, x: Array, low: Any, high: Any) -> int:
    if rule not in _RULES:
        raise ValueError(f"{name}: bins must be a number, edges or one of {_RULES}, got {rule!r}")
    values, span = cast(x, DataType.DOUBLE), float(high) - float(low)
    values = stop_gradient(values[(values >= low) & (values <= high)])
    width = _estimate_bin_width(rule, values) if len(values) else 0
    return math.ceil(span / max(width, x.dtype.kind in "biu")) if width else 1


def make_edges(name: str, x: Array, bins: Any, limits: Any) -> Array:
    """Return the edges that the arguments `bins` and `range` of the function `name` stand for."""
    x = _check_reals(name, "x", x)
    if is_sequence(bins):
        edges = _check_reals(name, "bins", bins, 1, 1)
        falls, need = _count_falls(edges), "bins must rise: the steps down must be 0"
        return assert_that(edges, falls == 0, falls, name, need)
    if limits is None:
        limits = find_extreme(x, "min", 0), find_extreme(x, "max", 1)
    elif not is_sequence(limits) or len(limits) != 2:
        raise ValueError(f"{name}: range must be a pair, got {limits!r}")
    sample = asarray(0, x.dtype)
    common = promote_operands(name, sample, *limits)[0] if x.dtype.is_fp_type else x
    dtype = get_inexact_dtype(common.dtype)
    # As in NumPy, the edges are computed in the type of the limits.
    ends = [float(limit) if type(limit) is int else limit for limit in limits]
    low, high = (cast(x, get_inexact_dtype(x.dtype)) for x in promote_operands(name, *ends))
    holds = isfinite(low) & isfinite(high) & (low <= high)
    low = assert_that(low, holds, high - low, name, "the range must be finite and not negative")
    margin = cast(where(low == high, 0.5, 0.0), low.dtype)
    low, high = low - margin, high + margin
    if isinstance(bins, str):
        bins = _count_bins(name, bins, x, low, high)
    count = check_integer(name, "bins", bins, 1)
    edges = linspace(low, high, count + 1, dtype=dtype)
    need = f"the range must be wide enough for {count} bins of {dtype}"
    return assert_that(edges, (edges[1:] > edges[:-1]).all(), high - low - 2 * margin, name, need)


def histogram_bin_edges(
    a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike | None = None
) -> Array:
    """Return the edges that `histogram` would use.

    >>> nd.histogram_bin_edges([0, 1, 1, 4], "sqrt").tolist()
    [0.0, 2.0, 4.0]
    """
    _refuse_weighted_rule("histogram_bin_edges", bins, weights)
    return make_edges("histogram_bin_edges", as_operand(a, "histogram_bin_edges"), bins, range)


def _refuse_weighted_rule(name: str, bins: Any, weights: Any) -> None:
    if isinstance(bins, str) and weights is not None:
        raise TypeError(f"{name}: with weights, bins must be a number or edges, got {bins!r}")


def _histogram_weights_grad(
    grad: Array, _out: Array, edges: Array, x: Array, _weights: Array
) -> Array:
    outside = asarray([0], grad.dtype)
    places = search(edges[:-1], x, "right") + ~(x <= edges[-1])
    return take(concat([outside, grad, outside]), places)


@op(
    "histogram",
    internal=True,
    grad=(None, None, _histogram_weights_grad),
    nd4j=Nd4j(name="nd4py.histogram"),
)
def _histogram(edges: ArrayLike, x: ArrayLike, weights: ArrayLike, /) -> Array:
    """Return the sum of the weights of the values between each two edges."""


def histogram(
    x: ArrayLike,
    /,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Return the count, or the sum of `weights`, in each bin, and the bins' edges.

    `bins` holds rising edges, or a number of equal bins over `range`, by default that of the
    values, or a rule for their number: "auto", "doane", "fd", "rice", "scott", "sqrt", "stone" or "sturges".
    A rule reads the values, so `jit` cannot trace it. Only the last bin holds its right edge.
    `density` scales the counts to an area of 1.

    >>> [part.tolist() for part in nd.histogram([0, 1, 1, 4], bins=2)]
    [[3, 1], [0.0, 2.0, 4.0]]
    """
    name = "histogram"
    x = _check_reals(name, "x", x)
    _refuse_weighted_rule(name, bins, weights)
    edges = make_edges(name, x, bins, range)
    amounts = as_operand(1 if weights is None else weights, name)
    if weights is not None:
        amounts = assert_shape(amounts, x, name, "weights must have the shape")
    counts = _histogram(edges, x, amounts)
    return counts / diff(cast(edges, DataType.DOUBLE)) / counts.sum() if density else counts, edges


def _make_periodic(x: Array, xp: Array, fp: Array, period: float) -> tuple[Array, Array, Array]:
    period = abs(check_real("interp", "period", period))
    if not period:
        raise ValueError("interp: period must not be zero, got 0")
    order = argsort(xp % period)
    xp, fp = take(xp % period, order), take(fp, order)
    xp, fp = concat([xp[-1:] - period, xp, xp[:1] + period]), concat([fp[-1:], fp, fp[:1]])
    return x % period, xp, fp


def _interpolate(x: Array, xp: Array, fp: Array) -> Array:
    if (found := try_interp(x, xp, fp)) is not None:
        return found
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
    return where(isnan(x), x, line)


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
    x = as_operand(x, name)
    if left is right is period is None and (found := try_interp(x, xp, fp)) is not None:
        return found
    x = cast(_check_reals(name, "x", x), DataType.DOUBLE)
    xp = cast(_check_reals(name, "xp", xp, 1, 1), DataType.DOUBLE)
    fp = assert_shape(as_operand(fp, name), xp, name, "fp must have the shape")
    fp = cast(fp, promote_types(fp.dtype, DataType.DOUBLE))
    xp = assert_that(xp, size(xp) > 0, size(xp), name, "the number of points must be at least 1")
    if period is not None:
        (x, xp, fp), left, right = _make_periodic(x, xp, fp, period), None, None
    line = _interpolate(x, xp, fp)
    if left is not None:
        line = where(x < xp[0], left, line)
    if right is not None:
        line = where(x > xp[-1], right, line)
    return line
