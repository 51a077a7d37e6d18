"""NumPy's ufuncs that are compositions of ours."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError
from nd4py._ops.elementwise import bitwise, trigonometry
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.rounding import copysign, floor, nextafter, trunc
from nd4py._prims.arithmetic import floor_divide, maximum, pow, remainder
from nd4py._prims.dtypes import promote_operands, promote_types, result_type
from nd4py._prims.exponentials import exp2, log1p, log2
from nd4py._prims.logic import isfinite, isinf, isnan, where
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast, stop_gradient
from nd4py._routines.ufuncs import make_ufunc

bitwise_count = make_ufunc(bitwise.bitwise_count)
deg2rad = radians = make_ufunc(trigonometry.deg2rad)
rad2deg = degrees = make_ufunc(trigonometry.rad2deg)


def _promote_to_float(name: str, *values: Any) -> list[Array]:
    """Return real operands in the smallest float type that holds each."""

    def widen(x: Array) -> Array:
        return x if x.dtype.kind in "fc" else cast(x, promote_types(x.dtype, DataType.HALF))

    def convert(value: Any) -> Array:
        x = as_operand(value, name)
        # Integers beside a Python float are float64.
        return widen(cast(x, result_type(x, *numbers)))

    numbers = [x for x in values if type(x) in (int, float)]
    given = [x if type(x) in (int, float) else convert(x) for x in values]
    result = [widen(x) for x in promote_operands(name, *given)]
    if result[0].dtype.is_complex:
        raise DataTypeError(f"{name}: needs real numbers, got {result[0].dtype}")
    return result


@make_ufunc
def fabs(x: ArrayLike, /) -> Array:
    """Return the absolute value of each real number, as a float.

    >>> nd.fabs([-1, 2]).tolist()
    [1.0, 2.0]
    """
    return abs(_promote_to_float("fabs", x)[0])


@make_ufunc
def float_power(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 ** x2`, computed in float64 or complex128.

    >>> nd.float_power([2, 4], -1).tolist()
    [0.5, 0.25]
    """
    pair = (as_operand(float(x) if type(x) is int else x, "float_power") for x in (x1, x2))
    return pow(*(cast(x, promote_types(x.dtype, DataType.DOUBLE)) for x in pair))


@make_ufunc
def heaviside(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return 0 where `x1` is negative, 1 where it is positive, and `x2` where it is 0.

    >>> nd.heaviside([-3, 0, 2], 0.5).tolist()
    [0.0, 0.5, 1.0]
    """
    x, middle = _promote_to_float("heaviside", x1, x2)
    return where(x == 0, middle, where(isnan(x), x, x > 0))


@make_ufunc
def logaddexp2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `log2(2**x1 + 2**x2)` without overflow.

    >>> nd.logaddexp2(2000, 2000)
    NDArray(2001.)
    """
    pair = _promote_to_float("logaddexp2", x1, x2)
    a, b = (cast(x, get_working_dtype(x.dtype)) for x in pair)
    high, low = where(a >= b, a, b), where(a >= b, b, a)
    gap = where(isinf(high) & (low == high), 0, low - high)
    return cast(high + log1p(exp2(gap)) / math.log(2), pair[0].dtype)


def _scale_by_power(x: Array, exponents: Array) -> Array:
    """Return the float64 `x` times 2 to whole float64 powers, rounded once."""
    # A step down stops 53 bits above the subnormal numbers, so that only the last one rounds.
    for _ in range(2):
        step = where(exponents > 1023, 1023.0, where(exponents < -1022, -969.0, 0.0))
        x, exponents = x * exp2(step), exponents - step
    return x * exp2(clip(exponents, -1022, 1023))


@make_ufunc
def ldexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 * 2**x2` for integers `x2`, exactly unless it leaves the normal numbers.

    >>> nd.ldexp(5, [0, 3]).tolist()
    [5.0, 40.0]
    """
    (x,), exponents = _promote_to_float("ldexp", x1), as_operand(x2, "ldexp")
    if exponents.dtype.kind not in "biu":
        raise DataTypeError(f"ldexp: x2 must be integers, got {exponents.dtype}")
    wide = _scale_by_power(cast(x, DataType.DOUBLE), cast(exponents, DataType.DOUBLE))
    return cast(wide, x.dtype)


@make_ufunc
def frexp(x: ArrayLike, /) -> tuple[Array, Array]:
    """Return a mantissa of size from 0.5 up to 1 and an int32 exponent, from which `ldexp` makes `x`.

    >>> [part.tolist() for part in nd.frexp([0.0, 12.0])]
    [[0.0, 0.75], [0, 4]]
    """
    (given,) = _promote_to_float("frexp", x)
    wide = cast(given, DataType.DOUBLE)
    magnitude = where(isfinite(wide) & (wide != 0), abs(stop_gradient(wide)), 0.5)
    guess = floor(log2(magnitude)) + 1  # the logarithm may have been rounded across an integer
    trial = _scale_by_power(magnitude, -guess)
    exponents = guess + (trial >= 1) - (trial < 0.5)
    return cast(_scale_by_power(wide, -exponents), given.dtype), cast(exponents, DataType.INT)


@make_ufunc
def modf(x: ArrayLike, /) -> tuple[Array, Array]:
    """Return the fractional and the whole part of each number, both with its sign.

    >>> [part.tolist() for part in nd.modf([-3.5, 2.0])]
    [[-0.5, 0.0], [-3.0, 2.0]]
    """
    (values,) = _promote_to_float("modf", x)
    whole = trunc(values)
    return where(values == whole, copysign(0, stop_gradient(values)), values - whole), whole


@make_ufunc
def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Array, Array]:
    """Return `x1 // x2` and `x1 % x2`.

    >>> [part.tolist() for part in nd.divmod([7, -7], 3)]
    [[2, -3], [1, 2]]
    """
    return floor_divide(x1, x2), remainder(x1, x2)


@make_ufunc
def spacing(x: ArrayLike, /) -> Array:
    """Return the step from each number to the next one away from 0.

    >>> nd.spacing(1.0) == nd.finfo(nd.float64).eps
    NDArray(True)
    """
    y = stop_gradient(_promote_to_float("spacing", x)[0])
    if y.dtype is DataType.HALF:  # NumPy's step is always upwards in this type
        return where(isinf(y), math.nan, nextafter(y, math.inf) - y)
    return nextafter(y, cast(where(y < 0, -math.inf, math.inf), y.dtype)) - y


def _take_magnitudes(name: str, x1: Any, x2: Any) -> tuple[Array, Array, DataType]:
    """Return the sizes of integers, unsigned so that the least integer has one, and their own type."""
    a, b = promote_operands(name, x1, x2)
    if not a.dtype.is_int_type:
        raise DataTypeError(f"{name}: needs integers, got {a.dtype}")
    unsigned = as_data_type(f"uint{8 * a.dtype.width}", name)
    return cast(abs(a), unsigned), cast(abs(b), unsigned), a.dtype


def _run_euclid(a: Array, b: Array) -> Array:
    # Fibonacci numbers take the most steps: fewer than 1.5 for each bit.
    for _ in range(12 * a.dtype.width + 1):
        a, b = where(b == 0, a, b), where(b == 0, b, a % maximum(b, 1))
        if isinstance(b, NDArray) and not b.any():
            break
    return a


@make_ufunc
def gcd(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the greatest common divisor of each pair of integers.

    >>> nd.gcd([12, -9, 0], 6).tolist()
    [6, 3, 6]
    """
    a, b, dtype = _take_magnitudes("gcd", x1, x2)
    return cast(_run_euclid(a, b), dtype)


@make_ufunc
def lcm(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the least common multiple of each pair of integers.

    >>> nd.lcm([4, -9, 0], 6).tolist()
    [12, 18, 0]
    """
    a, b, dtype = _take_magnitudes("lcm", x1, x2)
    return cast(a // maximum(_run_euclid(a, b), 1) * b, dtype)
