"""Limits on values, and replacements for those that are not finite."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, is_eager, is_scalar, write_outputs
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._core.kernels.lib import Elementwise
from nd4py._ops.decorators import method, rename_error, takes_out
from nd4py._prims.arithmetic import extremum_first_grad, extremum_second_grad, maximum, minimum
from nd4py._prims.complex import from_parts, imag, real
from nd4py._prims.dtypes import finfo, iinfo
from nd4py._prims.logic import equal, isfinite, isnan, where
from nd4py._prims.opdef import Array, ArrayLike, ImportMapping, op, publish_as
from nd4py._prims.shape import astype, cast

_INTEGER_RANGES = {t: (iinfo(t).min, iinfo(t).max) for t in DataType if t.is_int_type}


def _number_first_grad(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return where(a == out, where(b == out, grad * 0.5, grad), 0)


def _number_second_grad(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return _number_first_grad(grad, out, b, a)


@op(
    Elementwise("fmax", bools="logical_or", integers="maximum"),
    grad=(_number_first_grad, _number_second_grad),
)
def fmax(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the greater of each pair, ignoring NaN. Ties share the gradient equally.

    >>> nd.fmax([nd.nan, 5.0], 3.0).tolist()
    [3.0, 5.0]
    """


@op(
    Elementwise("fmin", bools="logical_and", integers="minimum"),
    grad=(_number_first_grad, _number_second_grad),
)
def fmin(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the lesser of each pair, ignoring NaN. Ties share the gradient equally.

    >>> nd.fmin([nd.nan, 1.0], 3.0).tolist()
    [3.0, 1.0]
    """


def _clip_grad(grad: Array, out: Array, x: Array, low: Array, high: Array) -> tuple[Array, ...]:
    raised = maximum(x, low)
    inner = extremum_first_grad(grad, out, raised, high)
    by_x = extremum_first_grad(inner, raised, x, low)
    by_low = extremum_second_grad(inner, raised, x, low)
    return by_x, by_low, extremum_second_grad(grad, out, raised, high)


@op(
    Elementwise("clip", bools="keep"),
    grad=_clip_grad,
    tf=ImportMapping("ClipByValue"),
    onnx=ImportMapping("Clip"),
)
def _clip(x: ArrayLike, min: ArrayLike, max: ArrayLike, /) -> Array:
    """Return `minimum(maximum(x, min), max)`."""


@method
@publish_as(_clip)
def clip(
    x: ArrayLike,
    /,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    out: Any = None,
    *,
    a_min: ArrayLike | None = None,
    a_max: ArrayLike | None = None,
) -> Array:
    """Return `minimum(maximum(x, min), max)`, with its gradient. None is no limit, and NaN wins.

    `a_min` and `a_max` are NumPy's older names for the limits.

    >>> nd.clip([1, 5, 9], 2, 6).tolist()
    [2, 5, 6]
    """
    if a_min is not None or a_max is not None:
        if (a_min is not None and min is not None) or (a_max is not None and max is not None):
            raise TypeError("clip: takes each limit once, got one under both its names")
        min, max = a_min if min is None else min, a_max if max is None else max
    x = as_operand(x, "clip")
    if x.dtype.is_int_type:  # a Python integer beyond the type's range is no limit
        lowest, highest = _INTEGER_RANGES[x.dtype]
        min = None if type(min) is int and min <= lowest else min
        max = None if type(max) is int and max >= highest else max
    if min is not None and max is not None:
        return _clip(x, min, max, out=out)  # type: ignore[call-arg]
    one_sided, limit = (minimum, max) if min is None else (maximum, min)
    try:
        if limit is None:
            return astype(x, x.dtype, out=out)  # type: ignore[call-arg]
        return one_sided(x, limit, out=out)  # type: ignore[call-arg]
    except (TypeError, ValueError, OverflowError) as error:
        raise rename_error(error, "clip") from None


def _is_infinity(name: str, x: ArrayLike, infinity: float, out: Any) -> Array:
    x = as_operand(x, name)
    if x.dtype.is_complex:
        raise DataTypeError(f"{name}: x must be real, got {x.dtype}")
    return equal(x, infinity) if out is None else write_outputs(name, equal(x, infinity), out)


def isposinf(x: ArrayLike, /, out: Any = None) -> Array:
    """Return whether each element is positive infinity.

    >>> nd.isposinf([nd.inf, -nd.inf]).tolist()
    [True, False]
    """
    return _is_infinity("isposinf", x, float("inf"), out)


def isneginf(x: ArrayLike, /, out: Any = None) -> Array:
    """Return whether each element is negative infinity.

    >>> nd.isneginf([nd.inf, -nd.inf]).tolist()
    [False, True]
    """
    return _is_infinity("isneginf", x, -float("inf"), out)


@takes_out
def nan_to_num(
    x: ArrayLike,
    copy: bool = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike | None = None,
    neginf: ArrayLike | None = None,
) -> Array:
    """Return `x` with NaN replaced, and infinities too: by default with the extreme finite numbers.

    With `copy=False`, an array is changed in place.

    >>> nd.nan_to_num([nd.nan, nd.inf, 2.0], posinf=9.0).tolist()
    [0.0, 9.0, 2.0]
    """
    x = as_operand(x, "nan_to_num")

    def replaced(part: Array) -> Array:
        limits = finfo(part.dtype)
        result = where(isnan(part), nan, part)
        result = where(isposinf(part), limits.max if posinf is None else posinf, result)
        result = where(isneginf(part), limits.min if neginf is None else neginf, result)
        return cast(result, part.dtype)

    is_plain = type(nan) is float and posinf is None and neginf is None
    if is_plain and is_eager(x) and isfinite(x).all():  # one pass in place of six
        result = astype(x, x.dtype)
    elif x.dtype.is_complex:
        result = from_parts(replaced(real(x)), replaced(imag(x)))
    else:
        result = replaced(x) if x.dtype.is_fp_type else astype(x, x.dtype)
    if copy or (is_scalar(x) if isinstance(x, NDArray) else x._scalar):
        return result
    x[...] = result
    return x if x.ndim else x[()]  # type: ignore[no-any-return]
