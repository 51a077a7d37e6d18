"""Checks on the arguments of a sample. `name` is the method that they speak for."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError, GraphError, ShapeError
from nd4py._ops.elementwise.rounding import floor
from nd4py._ops.scatter import get_identity
from nd4py._prims.asserts import assert_that
from nd4py._prims.dtypes import finfo, iinfo
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints
from nd4py._prims.reductions import find_extreme
from nd4py._prims.reshape import broadcast_to
from nd4py._prims.shape import broadcast_like, broadcast_scalar_like, cast, stop_gradient
from nd4py._prims.symbolic_shapes import as_sizes, is_traced, make_shape

_NOTHING = asarray(False)
_SMALL = 4096  # elements, above which saving a temporary array matters more than saving calls
_LIMITS = {t: (iinfo(t).min, iinfo(t).max) for t in DataType if t.is_int_type} | {
    DataType.BOOL: (0, 1)
}


def refuse_graph(name: str, where: str) -> GraphError:
    """Return the error for a sample that a graph would freeze."""
    return GraphError(
        f"{name}: a sample {where} would give the same numbers on every run; "
        "draw outside, and pass the numbers in"
    )


def detach(x: Array) -> Array:
    """Return `x` without a gradient."""
    return x if isinstance(x, NDArray) else stop_gradient(x)


def get_values(name: str, x: Array) -> NDArray:
    """Return the values of an array, or of a variable that `grad` traces."""
    known = detach(x)
    if not isinstance(known, NDArray):
        raise refuse_graph(name, "from a graph's variables")
    return known


def check_parameter(name: str, what: str, x: ArrayLike) -> Array:
    """Return a real parameter as an operand, which may be traced."""
    result = as_operand(x, f"{name}: {what}", DataType.DOUBLE)
    if result.dtype.is_complex:
        raise DataTypeError(f"{name}: {what} must be real, got {result.dtype}")
    return result


def check_untraced(name: str, what: str, x: ArrayLike) -> Array:
    """As `check_parameter`, for a sample that cannot be traced."""
    result = check_parameter(name, what, x)
    get_values(name, result)
    return result


def check_constant(name: str, what: str, x: ArrayLike) -> Array:
    """Return a real parameter that the result depends on smoothly, but with no gradient rule."""
    result = check_parameter(name, what, x)
    if not isinstance(result, NDArray):
        raise GraphError(
            f"{name}: has no gradient with respect to {what}, and needs its values, got a traced one; "
            "see nd.stop_gradient and static_argnums"
        )
    return result


def check_whole(name: str, what: str, x: ArrayLike) -> Array:
    """Return an integer parameter as an array. Floats pass if they are whole, as 1e6 is."""
    result = detach(as_operand(x, f"{name}: {what}"))
    if result.dtype.is_fp_type:
        wide = cast(result, DataType.DOUBLE)
        fits = (floor(wide) == wide) & (abs(wide) < 2.0**63)
        wide = require(name, f"{what} must be integers below 2**63 in size", wide, fits)
        return cast(wide, DataType.INT64)
    if result.dtype.kind not in "biu" and 0 not in result._dims:
        raise DataTypeError(f"{name}: {what} must be integers, got {result.dtype}")
    return result


def require(name: str, need: str, x: Array, holds: Array) -> Array:
    """Return `x`, or raise with a value at fault unless `holds` is true everywhere.

    A graph checks as it runs, and only if it uses the result.
    """
    if not isinstance(holds, NDArray):
        fault = find_extreme(where(holds, get_identity("max", x.dtype), x), "max", 0)
        return assert_that(x, holds.all(), fault, name, need)
    if not holds.all():
        found = broadcast_to(get_values(name, x), holds.shape).reshape(-1)[holds.argmin().item()]
        raise ValueError(f"{name}: {need}, got {found.item()}")
    return x


def check_scale(name: str, what: str, x: ArrayLike) -> Array:
    """Return a scale parameter as an operand."""
    result = check_parameter(name, what, x)
    if not (type(x) in (int, float) and 0 <= x < math.inf):
        result = require(
            name,
            f"{what} must be finite and not negative",
            result,
            (result >= 0) & isfinite(result),
        )
    return result


def check_positive(name: str, what: str, x: Array) -> Array:
    """Return an operand that must be finite and positive, as float64."""
    x = cast(x, DataType.DOUBLE)
    return require(name, f"{what} must be finite and positive", x, (x > 0) & isfinite(x))


def check_option(name: str, what: str, value: Any, *options: str) -> None:
    """Raise unless `value` is one of the options."""
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{name}: {what} must be one of {options}, got {value!r}")


def check_float_type(name: str, dtype: DType) -> DataType:
    """Return the type of a sample of floats; None is float64."""
    found = DataType.DOUBLE if dtype is None else as_data_type(dtype, f"{name}: dtype")
    if not found.is_fp_type:
        raise DataTypeError(f"{name}: dtype must be a float type, got {found}")
    return found


def check_out_type(name: str, dtype: DType, out: Any) -> DataType:
    """Return the type of a sample of floats into `out`. A later cast could round it out of its range."""
    if not isinstance(out, NDArray):
        return check_float_type(name, dtype)
    if not out.dtype.is_fp_type or (
        dtype is not None and check_float_type(name, dtype) is not out.dtype
    ):
        wanted = "a float type" if dtype is None else f"dtype {check_float_type(name, dtype)}"
        raise DataTypeError(f"{name}: out must have {wanted}, got {out.dtype}")
    return out.dtype


def finish(x: Array, dtype: DataType) -> NDArray:
    """Return a sample in its final type. Under `grad`, a traced one stands in for the array."""
    return cast(x, dtype)  # type: ignore[return-value]


def check_trials(name: str, n: ArrayLike, what: str = "n") -> Array:
    """Return numbers of trials as int64."""
    n = check_whole(name, what, n)
    if n.dtype is DataType.UINT64:
        n = require(name, f"{what} must be from 0 to 2**63 - 1", n, n < 2**63)
    return cast(n, DataType.INT64)


def get_tolerance(x: Array) -> float:
    """Return by how much a parameter may miss a condition, such as a sum of 1, through rounding."""
    return math.sqrt(finfo(x).eps) if x.dtype.is_fp_type else 0


def check_count(name: str, what: str, value: Any) -> int:
    """Return an integer that must not be negative."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name}: {what} must be an integer, got {value!r}") from None
    if number < 0:
        raise ValueError(f"{name}: {what} must not be negative, got {number}")
    return number


def make_sample_shape(name: str, size: Ints | None, *parameters: Array) -> Array:
    """Return a shape token of the sample's shape: `size`, or else that of the parameters together."""
    shapes = [x.shape for x in parameters if x.ndim]
    if size is None and not shapes:
        return _NOTHING
    given: Any = () if size is None else size
    sizes = given if isinstance(given, tuple | list) or getattr(given, "ndim", False) else (given,)
    wanted = shape = tuple(check_count(name, "size", one) for one in sizes)
    for other in shapes:
        rank = max(len(shape), len(other))
        pairs = list(zip(*((1,) * (rank - len(s)) + s for s in (shape, other)), strict=True))
        shape = tuple(b if a == 1 else a for a, b in pairs)
        if any(a != b and 1 not in (a, b) for a, b in pairs) or (
            size is not None and shape != wanted
        ):
            target = "together" if size is None else f"to size {wanted}"
            shown = " and ".join(map(str, shapes))
            raise ShapeError(f"{name}: the parameters must broadcast {target}, got {shown}")
    try:
        return broadcast_to(_NOTHING, shape)
    except (ValueError, OverflowError):
        raise ShapeError(
            f"{name}: size must be a shape that an array can have, got {shape}"
        ) from None


@functools.lru_cache(64)
def _make_shape_token(name: str, *sizes: int) -> Array:
    return make_sample_shape(name, sizes)


@functools.lru_cache(64)
def _make_small_token(*sizes: int) -> Array | None:
    is_small = all(0 <= n <= _SMALL for n in sizes) and math.prod(sizes) <= _SMALL
    return broadcast_to(_NOTHING, sizes) if is_small and len(sizes) <= 8 else None


def find_small_shape(size: Any) -> Array | None:
    """Return the shape token of a few numbers, or None if `size` needs the full checks."""
    if size is None:
        return _NOTHING
    if type(size) is int:
        return _make_small_token(size)
    if type(size) is not tuple:
        return None
    for n in size:
        if type(n) is not int:
            return None
    return _make_small_token(*size)


def make_traced_shape(name: str, size: Any, *parameters: Array) -> Array:
    """As `make_sample_shape`, for a sample whose sizes may be known only when a graph runs."""
    sizes = size if isinstance(size, tuple | list) else [size]
    if not (parameters and any(x.ndim for x in parameters)):
        if size is None:
            return _NOTHING
        if all(type(n) is int for n in sizes):
            return _make_shape_token(name, *sizes)
    if not any(map(is_traced, sizes)) and all(n >= 0 for x in parameters for n in x._dims):
        return make_sample_shape(name, size, *parameters)
    shapes = (broadcast_scalar_like(x, False, DataType.BOOL) for x in parameters)
    together = functools.reduce(operator.or_, shapes, _NOTHING)
    return together if size is None else broadcast_like(together, make_shape(as_sizes(name, size)))


def _check_bound(what: str, x: ArrayLike, shift: int, dtype: DataType) -> Array:
    """Return the integers `x - shift`, which must fit `dtype`, in the 64-bit type of its sign."""
    least, most = _LIMITS[dtype]
    wide = DataType.INT64 if least else DataType.UINT64
    need = f"{what} must be from {least + shift} to {most + shift} for {dtype}"
    if type(x) is int:  # it may fit no array
        if not least <= x - shift <= most:
            raise ValueError(f"integers: {need}, got {x}")
        return asarray(x - shift, wide)
    bound = check_whole("integers", what, x)
    bound = require("integers", need, bound, (bound >= least + shift) & (bound <= most + shift))
    return cast(bound, wide) - shift


def check_integer_range(
    low: ArrayLike, high: ArrayLike, endpoint: bool, size: Ints | None, dtype: DataType
) -> tuple[Array, Array, Array]:
    """Return the shape token of a sample of integers, and the least and the greatest of them."""
    if dtype not in _LIMITS:
        raise DataTypeError(f"integers: dtype must be an integer type or bool, got {dtype}")
    least, most = (
        _check_bound("low", low, 0, dtype),
        _check_bound("high", high, int(not endpoint), dtype),
    )
    like = make_traced_shape("integers", size, least, most)
    if 0 not in like._dims:
        least = require(
            "integers",
            f"low must be {'at most' if endpoint else 'below'} high",
            least,
            least <= most,
        )
    return like, least, most
