"""Rounding, and the signs and steps of floats."""

from __future__ import annotations

from nd4py._core.dtypes import DataType
from nd4py._core.kernels.lib import Elementwise
from nd4py._ops.composite import composite
from nd4py._prims.arithmetic import abs, positive
from nd4py._prims.complex import from_parts, imag, real
from nd4py._prims.dtypes import finfo, iinfo
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import (
    DISCRETE,
    PIECEWISE_CONSTANT,
    Array,
    ArrayLike,
    ImportMapping,
    identity_grad,
    op,
)
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast


@op(
    Elementwise("floor", bools="keep", integers="positive"),
    no_grad=PIECEWISE_CONSTANT,
    tf=ImportMapping("Floor"),
    onnx=ImportMapping("Floor"),
)
def floor(x: ArrayLike, /) -> Array:
    """Return each element rounded down. Integers keep their type.

    >>> nd.floor([-1.5, 2.5]).tolist()
    [-2.0, 2.0]
    """


@op(
    Elementwise("ceil", bools="keep", integers="positive"),
    no_grad=PIECEWISE_CONSTANT,
    tf=ImportMapping("Ceil"),
    onnx=ImportMapping("Ceil"),
)
def ceil(x: ArrayLike, /) -> Array:
    """Return each element rounded up. Integers keep their type.

    >>> nd.ceil([-1.5, 2.5]).tolist()
    [-1.0, 3.0]
    """


@op(Elementwise("trunc", bools="keep", integers="positive"), no_grad=PIECEWISE_CONSTANT)
def trunc(x: ArrayLike, /) -> Array:
    """Return each element rounded toward zero. Integers keep their type.

    >>> nd.trunc([-1.5, 2.5]).tolist()
    [-1.0, 2.0]
    """


@op(Elementwise("rint"), no_grad=PIECEWISE_CONSTANT, tf=ImportMapping("Rint"))
def rint(x: ArrayLike, /) -> Array:
    """Return the nearest whole numbers, as floats; a tie goes to the even one.

    >>> nd.rint([-1.5, 2.5]).tolist()
    [-2.0, 2.0]
    """


def _round_integers(x: Array, digits: int) -> Array:
    unit: int = 10 ** min(digits, 20)
    if unit > iinfo(x.dtype).max:  # 0 is its only multiple in this type
        return x * 0
    whole, rest = x // unit, x % unit
    return (whole + (rest + (whole & 1) > unit // 2)) * unit


def _round_floats(x: Array, decimals: int) -> Array:
    wide = cast(x, get_working_dtype(x.dtype))
    if not -10 <= decimals <= 10:  # float32 does not hold the power of 10
        wide = cast(x, DataType.DOUBLE)
    if decimals < -308:
        return where(isfinite(x), x * 0, x)
    # Two factors, since subnormal numbers have digits beyond the largest power of 10.
    digits = min(max(decimals, -decimals), 400)
    first, second = 10.0 ** min(digits, 308), 10.0 ** max(digits - 308, 0)
    scaled = wide * first * second if decimals > 0 else wide / first
    result = rint(scaled) / first if decimals > 0 else rint(scaled) * first
    result = result if second == 1 else result / second
    # A number that has no digits to lose must not change by the scaling, or overflow.
    return cast(where(abs(scaled) < 2 / finfo(wide.dtype).eps, result, wide), x.dtype)


@composite(
    method=True, no_grad=PIECEWISE_CONSTANT, tf=ImportMapping("Round"), onnx=ImportMapping("Round")
)
def round(x: ArrayLike, /, decimals: int = 0) -> Array:
    """Return `x` rounded to `decimals` places, which may be negative; a tie goes to the even digit.

    >>> nd.round([0.5, 1.5]).tolist(), nd.round([3.14159], 2).tolist(), nd.round([25], -1).tolist()
    ([0.0, 2.0], [3.14], [20])
    """
    if x.dtype.is_int_type:
        return positive(x) if decimals >= 0 else _round_integers(x, -decimals)
    if decimals == 0:
        return rint(x)
    if x.dtype.is_complex:
        return from_parts(_round_floats(real(x), decimals), _round_floats(imag(x), decimals))
    return _round_floats(x if x.dtype.is_fp_type else rint(x), decimals)


@op(Elementwise("signbit"), no_grad=DISCRETE)
def signbit(x: ArrayLike, /) -> Array:
    """Return whether the sign bit of each element is set, as it is in -0.0.

    >>> nd.signbit([-0.0, 0.0]).tolist()
    [True, False]
    """


@op(
    Elementwise("copysign"),
    grad=(lambda grad, out, x, _sign: where(signbit(out) == signbit(x), grad, -grad), None),
)
def copysign(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the magnitudes of `x1` with the signs of `x2`.

    >>> nd.copysign([1.0, -2.0], -0.0).tolist()
    [-1.0, -2.0]
    """


@op(Elementwise("nextafter"), grad=(identity_grad, None), tf=ImportMapping("NextAfter"))
def nextafter(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the float next to `x1` in the direction of `x2`.

    >>> nd.nextafter([0.0, 1.0], 2.0).tolist()
    [5e-324, 1.0000000000000002]
    """


@op(
    Elementwise("fmod"),
    grad=(identity_grad, lambda grad, out, a, b: grad * rint((out - a) / b)),
    tf=ImportMapping("TruncateMod"),
)
def fmod(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the remainder of `x1 / x2` with the sign of `x1`. An integer divided by zero leaves 0.

    >>> nd.fmod([7, -7], 3).tolist()
    [1, -1]
    """
