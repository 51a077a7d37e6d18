"""Checks the values that users give to a graph's variables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, GraphError, ShapeError
from nd4py.ops._dimensions import is_traced, sized, sizes_of
from nd4py.ops._record import shown_shape
from nd4py.ops._shapes import cast, require_shape
from nd4py.samediff._graph import SDVariable


def _kind(dtype: DataType) -> int:
    return dtype.is_numerical + dtype.is_fp_type + 2 * dtype.is_complex


def concrete(value: Any, what: str) -> NDArray:
    """Return `value` as an array; `what` begins any error."""
    array = as_operand(value, what)
    if not isinstance(array, NDArray):
        raise GraphError(f"{what} needs values, got {array!r}")
    return array


def fitted(value: Any, variable: SDVariable, what: str) -> NDArray:
    """Return `value` in the variable's type. Only a float type may round it."""
    array, dtype = concrete(value, what), variable.dtype
    if array.ndim != variable.ndim or any(
        0 <= wanted != size for wanted, size in zip(variable._dims, array.shape, strict=True)
    ):
        raise ShapeError(f"{what} must have shape {variable.shape}, got {array.shape}")
    if array.dtype is dtype:
        return array
    if _kind(array.dtype) > _kind(dtype) and array.size:
        raise DataTypeError(f"{what} must be {dtype}, got {array.dtype}")
    converted = concrete(array.astype(dtype), what)
    if dtype.is_int_type and (converted != array).any():
        raise OverflowError(
            f"{what} must fit {dtype}, got values from {array.min()} to {array.max()}"
        )
    return converted


def _traced_feed(value: SDVariable, variable: SDVariable, what: str) -> Any:
    if _kind(value.dtype) > _kind(variable.dtype):
        raise DataTypeError(f"{what} must be {variable.dtype}, got {value.dtype}")
    if value.ndim != variable.ndim:
        raise ShapeError(f"{what} must have shape {variable.shape}, got {shown_shape(value)}")
    pairs = zip(variable._dims, sizes_of(value), strict=True)
    like = sized([own if wanted < 0 else wanted for wanted, own in pairs])
    caller, _, subject = what.partition(": ")
    return cast(require_shape(value, like, caller, f"{subject} must have shape"), variable.dtype)


def fed_arrays(name: str, given: Mapping[str, Any], sources: list[SDVariable]) -> list[NDArray]:
    """Return the array for each placeholder and stored variable of a plan. A feed overrides a default."""
    missing = [x.name for x in sources if x._value is None and x.name not in given]
    if missing:
        raise GraphError(
            f"{name}: needs a value for the placeholders {missing}, got only {list(given)}"
        )
    return [
        (_traced_feed if is_traced(given[x.name]) else fitted)(
            given[x.name], x, f"{name}: placeholder {x.name!r}"
        )
        if x._value is None or (x._name in given and x.same_diff._takes_feed(name, x))
        else x._value
        for x in sources
    ]
