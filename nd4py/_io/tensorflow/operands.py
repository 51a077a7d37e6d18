"""Reading a node's inputs and attributes. A number here is a Python one if it is known, else a scalar variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import REQUIRED, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.importer.const_eval import list_elements, try_evaluate
from nd4py._io.importer.node import ForeignNode
from nd4py._ops.array_api import size
from nd4py._prims.arithmetic import maximum
from nd4py._prims.asserts import assert_index, assert_shape
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import int64
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Array, get_public_shape
from nd4py._prims.shape import astype, cast, check_axis
from nd4py._prims.symbolic_shapes import (
    Size,
    as_size,
    as_sizes,
    get_sizes,
    is_traced,
    make_axis_key,
    make_shape,
    move_axis,
    replace_size,
    reshape_to,
)


def read_numbers(x: Array) -> list[Any]:
    """Return the elements of a short array of integers."""
    if min(x._dims, default=0) < 0 and try_evaluate(x) is None:
        raise UnsupportedOpError(
            "a shape or a list of axes must have a known length, got one that is computed at run time"
        )
    return [cast(n, int64) if is_traced(n) else n for n in list_elements(x)]


def read_number(x: Array) -> Any:
    """Return the one element of an array of integers."""
    found = read_numbers(x)
    if len(found) != 1:
        raise FormatError(f"needs one number, got shape {get_public_shape(x)}")
    return found[0]


def read_pairs(x: Array) -> list[tuple[Any, Any]]:
    """Return the rows of an array that has two columns."""
    found = read_numbers(x)
    return list(zip(found[::2], found[1::2], strict=True))


def read_fixed_numbers(node: ForeignNode, place: int) -> list[int]:
    """Return the integers of an input that decides the result's layout, and so must be known."""
    found = read_numbers(node.inputs[place])
    if any(map(is_traced, found)):
        raise UnsupportedOpError(
            f"input {place} must be a constant, got one that is computed at run time"
        )
    return found


def read_fixed_axis(node: ForeignNode, place: int, ndim: int) -> int:
    """Return an input that names an axis, counted from the front."""
    (axis,) = read_fixed_numbers(node, place)
    return check_axis(node.op_type, axis, ndim)


def read_sizes(node: ForeignNode, place: int) -> list[Size]:
    """Return an input that is a shape."""
    return as_sizes(node.op_type, read_numbers(node.inputs[place]))


def read_type(node: ForeignNode, name: str, default: Any = REQUIRED) -> DataType:
    """Return an attribute that is a type."""
    dtype = node.attribute(name, default)
    if not isinstance(dtype, DataType):
        raise UnsupportedOpError(
            f"the attribute {name} must be a type of numbers or bools, got {dtype}"
        )
    return dtype


def take_larger(a: Any, b: Any) -> Any:
    """Return the greater of two numbers."""
    return maximum(a, b) if is_traced(a) or is_traced(b) else max(a, b)


def get_lengths(x: Array) -> list[Any]:
    """Return the sizes of `x` as numbers."""
    return [size(x, axis) for axis in range(x.ndim)]


def as_scalar(number: Any, dtype: DataType) -> Array:
    """Return a number as a tensor."""
    return astype(number, dtype) if is_traced(number) else asarray(number, dtype)


def reshape_as(x: Array, numbers: Sequence[Any]) -> Array:
    """Return `x` reshaped to sizes that may be traced, and of which none is -1."""
    return reshape_to(x, as_sizes("Reshape", list(numbers)))


def check_indices(name: str, indices: Any, x: Array, axis: int) -> Array:
    """Return indices of an axis. TensorFlow counts none from the end."""
    return assert_index(indices, make_shape(get_sizes(x, [axis])), name, "indices")


def gather(name: str, x: Array, indices: Any, axis: int) -> Array:
    """Return the slices of `x` at checked indices."""
    return take(x, check_indices(name, indices, x, axis), axis)


def take_slice(name: str, x: Array, axis: int, start: Any, length: Any) -> Array:
    """Return `length` slices from `start` on, which must all exist."""
    if not is_traced(start) and not is_traced(length) and min(start, length) >= 0:
        part = x[make_axis_key(axis, slice(start, start + length))]
        if part._dims[axis] == length:
            return part
        return assert_shape(
            part, make_shape(replace_size(part, axis, length)), name, "the slice must have shape"
        )
    return gather(name, x, start + make_positions(make_shape([as_size(name, length)]), 0), axis)


def apply_channels_last(node: ForeignNode, function: Callable[[Array], Array], x: Array) -> Array:
    """Apply a function of images whose channels come last, whatever the node's `data_format`."""
    return function(x) if is_last(node) else move_axis(function(move_axis(x, 1, -1)), -1, 1)


def is_last(node: ForeignNode) -> bool:
    """Return whether the node's images have their channels last."""
    layouts = {"NHWC": True, "NDHWC": True, "NCHW": False, "NCDHW": False}
    return node._read_choice("data_format", layouts, "NHWC")  # type: ignore[no-any-return]
