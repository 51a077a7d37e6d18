"""Comparisons with a tolerance, and of whole arrays."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, PythonKernel, as_operand, asarray, try_isclose
from nd4py._core.dtypes import DataType
from nd4py._ops.decorators import rename_error, takes_out
from nd4py._prims import reductions
from nd4py._prims.arithmetic import abs
from nd4py._prims.dtypes import get_inexact_dtype, promote_operands
from nd4py._prims.logic import isfinite, isnan
from nd4py._prims.opdef import DISCRETE, Array, ArrayLike, op
from nd4py._prims.shape import cast


def _compare_closely(
    name: str, a: ArrayLike, b: ArrayLike, rtol: ArrayLike, atol: ArrayLike, equal_nan: bool
) -> Array:
    a, b = promote_operands(name, *(float(x) if type(x) is int else x for x in (a, b)))
    close: Array | None = try_isclose(a, b, rtol, atol)
    try:
        if close is None:
            dtype = reductions.get_working_dtype(get_inexact_dtype(a.dtype))
            a, b = cast(a, dtype), cast(b, dtype)
            close = (abs(a - b) <= abs(b) * rtol + atol) & isfinite(b) | (a == b)
    except (TypeError, ValueError) as error:
        raise rename_error(error, name) from None
    return close | isnan(a) & isnan(b) if equal_nan else close


def _reduce_all(x: Array) -> Any:
    """Return whether all are true: a Python bool, unless only a running graph can tell."""
    result = reductions.all(x)
    return bool(result) if isinstance(result, NDArray) else result


@takes_out
def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> Array:
    """Return whether `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself.

    >>> nd.isclose([1.0, 1.1], 1.000001).tolist()
    [True, False]
    """
    return _compare_closely("isclose", a, b, rtol, atol, equal_nan)


def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> Any:
    """Return whether `isclose` holds everywhere: a bool, or in a graph a variable.

    >>> nd.allclose([1.0, 2.0], [1.0, 2.000001])
    True
    """
    return _reduce_all(_compare_closely("allclose", a, b, rtol, atol, equal_nan))


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Any:
    """Return whether two arrays have the same shape and values: a bool, or in a graph a variable.

    >>> nd.array_equal([1, 2], [1.0, 2.0]), nd.array_equal([1, 1], [1])
    (True, False)
    """
    a, b = as_operand(a1, "array_equal"), as_operand(a2, "array_equal")
    if a._dims == b._dims:
        return _reduce_all((a == b) | isnan(a) & isnan(b) if equal_nan else a == b)
    if isinstance(a, NDArray) and isinstance(b, NDArray):
        return False
    return same_values(a, b, bool(equal_nan))


@op(
    PythonKernel(
        lambda *_specs, **_: (DataType.BOOL, ()),
        lambda a, b, equal_nan: asarray(array_equal(a, b, equal_nan)),
    ),
    internal=True,
    no_grad=DISCRETE,
)
def same_values(a: ArrayLike, b: ArrayLike, /, equal_nan: bool) -> Array:
    """Return `array_equal`, for shapes that may turn out to differ when a graph runs."""
