"""Reductions that leave out NaNs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.kernels.lib import Reduction
from nd4py._ops.cumulative import cumprod, cumsum, prod
from nd4py._ops.decorators import takes_out
from nd4py._ops.statistics.moments import (
    check_ddof,
    compute_masked_mean,
    compute_masked_variance,
    get_moment_dtype,
)
from nd4py._prims import logic
from nd4py._prims.arithmetic import sqrt
from nd4py._prims.asserts import assert_that
from nd4py._prims.dtypes import get_real_dtype
from nd4py._prims.logic import isnan
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints, OpDef, make_function
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import broadcast_like, cast
from nd4py._prims.validation import check_axes, check_initial, check_mask

Extreme = Literal["min", "max"]
_NAN = float("nan")


def _fold(x: ArrayLike, /, axis: Ints | None, keepdims: bool) -> Array:
    """The signature of the kernels below."""


# One pass, for arrays. Graphs keep to listed ops, which have gradients and can be saved and exported.
_SKIPPING: dict[str, Callable[..., Array]] = {
    which: make_function(OpDef(_fold, Reduction(f"f{which}", "extreme"), listed=False))
    for which in ("min", "max")
}


def _find_valid(name: str, x: Array, mask: Any) -> Array:
    """Return which elements count: those that are not NaN, and at which the argument `where` is true."""
    return ~isnan(x) if mask is True else ~isnan(x) & broadcast_like(check_mask(name, mask), x)


def _replace_nan(name: str, x: Any, value: bool | float, mask: Any = True) -> Array:
    given = as_operand(x, name)
    if mask is not True:
        return logic.where(_find_valid(name, given, mask), given, value)
    return logic.where(isnan(given), value, given) if given.dtype.kind in "fc" else given


def _find_extreme(name: str, which: Extreme, x: Any, axis: Ints | None, keepdims: bool) -> Array:
    given = as_operand(x, name)
    axes = check_axes(name, axis, given.ndim)
    if isinstance(given, NDArray) and given.dtype.is_fp_type and given.size:
        return _SKIPPING[which](given, axes, keepdims)
    worst = float("inf" if which == "min" else "-inf")
    found: Array = getattr(_replace_nan(name, given, worst), which)(axes, keepdims=keepdims)
    if given.dtype.kind not in "fc":
        return found
    return logic.where(isnan(given).all(axes, keepdims=keepdims), _NAN, found)


def _find_extreme_from(
    name: str, which: Extreme, x: Any, axis: Ints | None, keepdims: bool, initial: Any, mask: Any
) -> Array:
    """As `_find_extreme`, with the arguments `initial` and `where`."""
    if initial is None:
        if mask is not True:
            raise ValueError(f"{name}: where needs initial, for slices that it empties, got None")
        return _find_extreme(name, which, x, axis, keepdims)
    given = as_operand(x, name)
    axes, valid = check_axes(name, axis, given.ndim), _find_valid(name, given, mask)
    start = check_initial(name, initial, given.dtype)
    bound = _replace_nan(name, start, float("inf" if which == "min" else "-inf"))
    found = getattr(logic.where(valid, given, bound), which)(axes, keepdims=keepdims, initial=bound)
    return logic.where(valid.any(axes, keepdims=keepdims), found, start)


def _find_place(name: str, which: Extreme, x: Any, axis: Ints | None, keepdims: bool) -> Array:
    given = as_operand(x, name)
    hits = given == _find_extreme(name, which, given, axis, True)
    misses = (~hits.any(axis)).sum()
    need = "the number of slices that are all NaN must be 0"
    return assert_that(hits.argmax(axis, keepdims=keepdims), misses == 0, misses, name, need)


def _mask_nan(
    name: str, x: Any, axis: Ints | None, dtype: Any, mask: Any
) -> tuple[Array, Array, Ints]:
    """Return the values in their working type, which of them count, and the checked axes."""
    given = as_operand(x, name)
    values = cast(given, get_working_dtype(get_moment_dtype(name, given, dtype)))
    return values, _find_valid(name, values, mask), check_axes(name, axis, given.ndim)


def _finish(
    name: str, x: Any, result: Array, axis: Ints | None, dtype: Any, keepdims: bool
) -> Array:
    wanted = get_moment_dtype(name, as_operand(x, name), dtype)
    result = cast(result, wanted if result.dtype.is_complex else get_real_dtype(wanted))
    return result if keepdims else result.squeeze(check_axes(name, axis, result.ndim))


def _compute_variance(
    name: str, x: Any, axis: Ints | None, dtype: Any, lost: float, mask: Any, mean: Any
) -> Array:
    return compute_masked_variance(name, *_mask_nan(name, x, axis, dtype, mask), lost, mean)


@takes_out
def nansum(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    dtype: DType | None = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """As `sum`, with NaN as 0.

    >>> nd.nansum([1, nd.nan, 2])
    NDArray(3.)
    """
    total = _replace_nan("nansum", x, False, where).sum(axis, dtype, keepdims=keepdims)
    return total if initial is None else total + check_initial("nansum", initial, total.dtype)


@takes_out
def nanprod(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    dtype: DType | None = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """As `prod`, with NaN as 1.

    >>> nd.nanprod([3, nd.nan, 2])
    NDArray(6.)
    """
    total = prod(_replace_nan("nanprod", x, True, where), axis, dtype, keepdims=keepdims)
    return total if initial is None else total * check_initial("nanprod", initial, total.dtype)


@takes_out
def nancumsum(x: ArrayLike, /, axis: int | None = None, dtype: DType | None = None) -> Array:
    """As `cumsum`, with NaN as 0.

    >>> nd.nancumsum([1, nd.nan, 2]).tolist()
    [1.0, 1.0, 3.0]
    """
    return cumsum(_replace_nan("nancumsum", x, 0), axis, dtype)


@takes_out
def nancumprod(x: ArrayLike, /, axis: int | None = None, dtype: DType | None = None) -> Array:
    """As `cumprod`, with NaN as 1.

    >>> nd.nancumprod([3, nd.nan, 2]).tolist()
    [3.0, 3.0, 6.0]
    """
    return cumprod(_replace_nan("nancumprod", x, 1), axis, dtype)


@takes_out
def nanmax(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """As `max`, leaving out NaNs. Only NaNs give NaN.

    >>> nd.nanmax([1, nd.nan, 2])
    NDArray(2.)
    """
    return _find_extreme_from("nanmax", "max", x, axis, keepdims, initial, where)


@takes_out
def nanmin(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """As `min`, leaving out NaNs. Only NaNs give NaN.

    >>> nd.nanmin([1, nd.nan, 2])
    NDArray(1.)
    """
    return _find_extreme_from("nanmin", "min", x, axis, keepdims, initial, where)


@takes_out
def nanargmax(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """As `argmax`, leaving out NaNs. Only NaNs are a `ValueError`.

    >>> nd.nanargmax([1, nd.nan, 2])
    NDArray(2)
    """
    return _find_place("nanargmax", "max", x, axis, keepdims)


@takes_out
def nanargmin(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """As `argmin`, leaving out NaNs. Only NaNs are a `ValueError`.

    >>> nd.nanargmin([nd.nan, 1, 2])
    NDArray(1)
    """
    return _find_place("nanargmin", "min", x, axis, keepdims)


@takes_out
def nanmean(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    dtype: DType | None = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
) -> Array:
    """As `mean`, leaving out NaNs.

    >>> nd.nanmean([1, nd.nan, 2])
    NDArray(1.5)
    """
    mean = compute_masked_mean(*_mask_nan("nanmean", x, axis, dtype, where))[0]
    return _finish("nanmean", x, mean, axis, dtype, keepdims)


@takes_out
def nanvar(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    dtype: DType | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
) -> Array:
    """As `var`, leaving out NaNs.

    >>> nd.nanvar([1, nd.nan, 5])
    NDArray(4.)
    """
    lost = check_ddof("nanvar", ddof, correction)
    variance = _compute_variance("nanvar", x, axis, dtype, lost, where, mean)
    return _finish("nanvar", x, variance, axis, dtype, keepdims)


@takes_out
def nanstd(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    dtype: DType | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
) -> Array:
    """As `std`, leaving out NaNs.

    >>> nd.nanstd([1, nd.nan, 5])
    NDArray(2.)
    """
    lost = check_ddof("nanstd", ddof, correction)
    variance = _compute_variance("nanstd", x, axis, dtype, lost, where, mean)
    return _finish("nanstd", x, sqrt(variance), axis, dtype, keepdims)
