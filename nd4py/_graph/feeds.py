"""Which variables of a `SameDiff` graph are fed, stored or trained, and checks of the values that users give them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, GraphError, ShapeError
from nd4py._ir.variable import SDVariable, VariableType
from nd4py._prims.asserts import assert_shape
from nd4py._prims.opdef import get_public_shape
from nd4py._prims.shape import cast
from nd4py._prims.symbolic_shapes import get_sizes, is_traced, make_shape

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


def _get_kind(dtype: DataType) -> int:
    return dtype.is_numerical + dtype.is_fp_type + 2 * dtype.is_complex


def as_concrete(value: Any, what: str) -> NDArray:
    """Return `value` as an array; `what` begins any error."""
    array = as_operand(value, what)
    if not isinstance(array, NDArray):
        raise GraphError(f"{what} needs values, got {array!r}")
    return array


def convert_feed(value: Any, variable: SDVariable, what: str) -> NDArray:
    """Return `value` in the variable's type. Only a float type may round it."""
    array, dtype = as_concrete(value, what), variable.dtype
    if array.ndim != variable.ndim or any(
        0 <= wanted != size for wanted, size in zip(variable._dims, array.shape, strict=True)
    ):
        raise ShapeError(f"{what} must have shape {variable.shape}, got {array.shape}")
    if array.dtype is dtype:
        return array
    if _get_kind(array.dtype) > _get_kind(dtype) and array.size:
        raise DataTypeError(f"{what} must be {dtype}, got {array.dtype}")
    converted = as_concrete(array.astype(dtype), what)
    if dtype.is_int_type and (converted != array).any():
        raise OverflowError(
            f"{what} must fit {dtype}, got values from {array.min()} to {array.max()}"
        )
    return converted


def _convert_traced_feed(value: SDVariable, variable: SDVariable, what: str) -> Any:
    if _get_kind(value.dtype) > _get_kind(variable.dtype):
        raise DataTypeError(f"{what} must be {variable.dtype}, got {value.dtype}")
    if value.ndim != variable.ndim:
        raise ShapeError(f"{what} must have shape {variable.shape}, got {get_public_shape(value)}")
    pairs = zip(variable._dims, get_sizes(value), strict=True)
    like = make_shape([own if wanted < 0 else wanted for wanted, own in pairs])
    caller, _, subject = what.partition(": ")
    return cast(assert_shape(value, like, caller, f"{subject} must have shape"), variable.dtype)


def collect_feeds(name: str, given: Mapping[str, Any], sources: list[SDVariable]) -> list[NDArray]:
    """Return the array for each placeholder and stored variable of a plan. A feed overrides a default."""
    missing = [x.name for x in sources if x._value is None and x.name not in given]
    if missing:
        raise GraphError(
            f"{name}: needs a value for the placeholders {missing}, got only {list(given)}"
        )
    return [
        (_convert_traced_feed if is_traced(given[x.name]) else convert_feed)(
            given[x.name], x, f"{name}: placeholder {x.name!r}"
        )
        if x._value is None or (x._name in given and takes_feed(x.same_diff, name, x))
        else x._value
        for x in sources
    ]


def takes_feed(sd: SameDiff, caller: str, x: SDVariable) -> bool:
    if sd._model_info.has_default(x):
        return caller != "fit" or x not in {*list_trainable(sd), *sd._updates}
    return x.variable_type is VariableType.PLACEHOLDER


def list_trainable(sd: SameDiff) -> list[SDVariable]:
    stored = (x for x in sd.variables() if x._value is not None and x._role != "frozen")
    return [x for x in stored if x.dtype.is_fp_type and x not in sd._updates]


def list_unused_outputs(sd: SameDiff) -> list[SDVariable]:
    used = {*sd._updates.values(), *(x for node in sd._nodes for x in node.inputs)}
    return [x for node in sd._nodes for x in node.outputs if x not in used]


def list_stored(sd: SameDiff) -> list[SDVariable]:
    return [x for x in sd.variables() if x.variable_type is VariableType.VARIABLE]
