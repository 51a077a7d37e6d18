"""Window functions, and the special functions behind them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._ops.elementwise.trigonometry import cos, sin
from nd4py._prims.arithmetic import sqrt, square
from nd4py._prims.creation import arange, ones
from nd4py._prims.dtypes import get_inexact_dtype
from nd4py._prims.exponentials import exp
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast
from nd4py._prims.validation import check_real

_ASYMPTOTIC = 20.0  # from here on, the expansion of I0 reaches float64's precision


def _evaluate_nested(ratios: Sequence[float], x: Any) -> Any:
    """Return `1 + r0 * x * (1 + r1 * x * (...))`."""
    total = 1.0
    for ratio in reversed(ratios):
        total = 1 + ratio * x * total
    return total


def sinc(x: ArrayLike) -> Array:
    """Return `sin(pi * x) / (pi * x)`, which is 1 at 0.

    >>> nd.sinc([0, 0.5]).round(4).tolist()
    [1.0, 0.6366]
    """
    x = as_operand(x, "sinc")
    dtype = get_inexact_dtype(x.dtype)
    angle = math.pi * cast(x, get_working_dtype(dtype))
    is_small = abs(angle) < 0.01  # the quotient's derivatives cancel there
    series = _evaluate_nested([-1 / 6, -1 / 20, -1 / 42], square(where(is_small, angle, 0)))
    angle = where(is_small, 1, angle)
    return cast(where(is_small, series, sin(angle) / angle), dtype)


def i0(x: ArrayLike) -> Array:
    """Return the modified Bessel function of the first kind and of order 0.

    >>> nd.i0([0, 1]).round(4).tolist()
    [1.0, 1.2661]
    """
    given = as_operand(x, "i0")
    if given.dtype.is_complex:
        raise DataTypeError(f"i0: x must be real, got {given.dtype}")
    x = cast(given, DataType.DOUBLE)
    is_small = abs(x) < _ASYMPTOTIC
    near, far = where(is_small, x, 0), where(is_small, _ASYMPTOTIC, abs(x))
    series = _evaluate_nested([1 / (4 * k * k) for k in range(1, 37)], square(near))
    expansion = _evaluate_nested([(2 * k - 1) ** 2 / (8 * k) for k in range(1, 26)], 1 / far)
    half = exp(far / 2)  # the whole would overflow before the result does
    large = where(far == math.inf, far, half * (expansion / sqrt(2 * math.pi * far)) * half)
    return cast(where(is_small, series, large), get_inexact_dtype(given.dtype))


def _make_window(name: str, length: Any, shape: Any) -> Array:
    """Return `shape` at evenly spaced points from -1 to 1."""
    length = check_real(name, "M", length)
    if length <= 1:
        return ones(int(length == 1))
    return shape(arange(1 - length, length, 2) / (length - 1))  # type: ignore[no-any-return]


def bartlett(M: int) -> Array:
    """Return the triangular window of `M` points.

    >>> nd.bartlett(5).tolist()
    [0.0, 0.5, 1.0, 0.5, 0.0]
    """
    return _make_window("bartlett", M, lambda t: 1 - abs(t))


def hanning(M: int) -> Array:
    """Return the Hann window of `M` points: a raised cosine that ends in zeros.

    >>> nd.hanning(5).round(2).tolist()
    [0.0, 0.5, 1.0, 0.5, 0.0]
    """
    return _make_window("hanning", M, lambda t: 0.5 + 0.5 * cos(math.pi * t))


def hamming(M: int) -> Array:
    """Return the Hamming window of `M` points.

    >>> nd.hamming(3).round(2).tolist()
    [0.08, 1.0, 0.08]
    """
    return _make_window("hamming", M, lambda t: 0.54 + 0.46 * cos(math.pi * t))


def blackman(M: int) -> Array:
    """Return the Blackman window of `M` points.

    >>> nd.blackman(5)[1:4].round(2).tolist()
    [0.34, 1.0, 0.34]
    """
    return _make_window(
        "blackman", M, lambda t: 0.42 + 0.5 * cos(math.pi * t) + 0.08 * cos(2 * math.pi * t)
    )


def kaiser(M: int, beta: ArrayLike) -> Array:
    """Return the Kaiser window of `M` points. A greater `beta` makes it narrower.

    >>> nd.kaiser(3, 1).round(2).tolist()
    [0.79, 1.0, 0.79]
    """
    beta = cast(as_operand(beta, "kaiser"), DataType.DOUBLE)
    return _make_window("kaiser", M, lambda t: i0(beta * sqrt(1 - square(t))) / i0(beta))
