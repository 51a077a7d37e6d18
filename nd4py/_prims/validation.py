"""Checks of a plain function's arguments. Each error names the function and the argument."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.arrays.lib import check_integer as check_integer
from nd4py._core.arrays.lib import check_operand as check_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, GraphError, ShapeError
from nd4py._prims.opdef import Array, ArrayLike, Ints, get_public_shape
from nd4py._prims.shape import cast, check_axis, merge_axes

_SEQUENCES = (list, tuple, range)

MOST_PARTS = 1 << 20  # arrays that one call may return, as `dynamic_partition` does


def check_real(name: str, what: str, value: Any) -> float:
    """Return the argument as a Python float."""
    if hasattr(type(value), "__float__") and not getattr(value, "ndim", 0):
        return float(value)
    raise TypeError(f"{name}: {what} must be a real number, got {value!r}")


def is_sequence(value: Any) -> bool:
    """Return whether an argument holds several values along a first axis."""
    return isinstance(value, _SEQUENCES) or getattr(value, "ndim", 0) > 0


def check_integers(name: str, what: str, value: Any, least: int | None = None) -> tuple[int, ...]:
    """Return an integer, or a sequence of them, as a tuple."""
    if type(value) is int or not is_sequence(value):
        return (check_integer(name, what, value, least),)
    return tuple([check_integer(name, what, n, least) for n in value])


def check_axes(name: str, axes: Ints | None, ndim: int) -> tuple[int, ...]:
    """Return distinct axes, counted from the front; None stands for all."""
    if axes is None:
        return tuple(range(ndim))
    if type(axes) is int:
        return (check_axis(name, axes, ndim),)
    found = tuple([check_axis(name, axis, ndim) for axis in check_integers(name, "axis", axes)])
    if len(set(found)) < len(found):
        raise ShapeError(f"{name}: axis must not repeat an axis, got {axes}")
    return found


def check_operands(name: str, arrays: Any) -> list[Array]:
    """Return a list of at least one array."""
    if not is_sequence(arrays):
        raise TypeError(f"{name}: arrays must be a list of arrays, got {type(arrays).__name__}")
    if not len(arrays):
        raise ValueError(f"{name}: arrays must have at least one array, got 0")
    return [as_operand(x, name) for x in arrays]


def check_mask(name: str, where: Any) -> Array:
    """Return the argument `where` as an array of bools."""
    mask = as_operand(where, name)
    if hasattr(where, "dtype") and mask.dtype is not DataType.BOOL:
        raise DataTypeError(f"{name}: where must be bool, got {mask.dtype}")
    return cast(mask, DataType.BOOL)


def check_initial(name: str, initial: Any, dtype: DataType) -> Array:
    """Return the argument `initial` as one number of this type."""
    return cast(check_operand(name, "initial", as_operand(initial, name, dtype), 0, 0), dtype)


def get_known_size(name: str, x: Array, axis: int) -> int:
    """Return a size that decides the number of results, and so must be known."""
    if x._dims[axis] < 0:
        raise GraphError(
            f"{name}: the size of axis {axis} must be known, got shape {get_public_shape(x)}"
        )
    return x._dims[axis]


def flatten_if_no_axis(name: str, x: ArrayLike, axis: int | None) -> tuple[Array, int]:
    """Return `x` and its checked axis, where None flattens it."""
    x = as_operand(x, name)
    return (merge_axes(x, x.ndim), 0) if axis is None else (x, check_axis(name, axis, x.ndim))
