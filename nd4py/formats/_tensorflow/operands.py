"""Reading a node's inputs and attributes. A number here is a Python one if it is known, else a scalar variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import REQUIRED, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._foreign.values import elements, known
from nd4py.ops._arithmetic import maximum
from nd4py.ops._creation import positions
from nd4py.ops._dimensions import (
    Size,
    along,
    as_size,
    as_sizes,
    is_traced,
    moved,
    reshaped,
    resized,
    sized,
    sizes_of,
)
from nd4py.ops._picking import take
from nd4py.ops._record import Array, shown_shape
from nd4py.ops._shapes import (
    astype,
    cast,
    check_axis,
    require_index,
    require_shape,
)
from nd4py.ops._sizes import size
from nd4py.ops._types import int64


def numbers_of(x: Array) -> list[Any]:
    """Return the elements of a short array of integers."""
    if min(x._dims, default=0) < 0 and known(x) is None:
        raise UnsupportedOpError(
            "a shape or a list of axes must have a known length, got one that is computed at run time"
        )
    return [cast(n, int64) if is_traced(n) else n for n in elements(x)]


def number_of(x: Array) -> Any:
    """Return the one element of an array of integers."""
    found = numbers_of(x)
    if len(found) != 1:
        raise FormatError(f"needs one number, got shape {shown_shape(x)}")
    return found[0]


def pairs_of(x: Array) -> list[tuple[Any, Any]]:
    """Return the rows of an array that has two columns."""
    found = numbers_of(x)
    return list(zip(found[::2], found[1::2], strict=True))


def fixed_numbers(node: ForeignNode, place: int) -> list[int]:
    """Return the integers of an input that decides the result's layout, and so must be known."""
    found = numbers_of(node.inputs[place])
    if any(map(is_traced, found)):
        raise UnsupportedOpError(
            f"input {place} must be a constant, got one that is computed at run time"
        )
    return found


def fixed_axis(node: ForeignNode, place: int, ndim: int) -> int:
    """Return an input that names an axis, counted from the front."""
    (axis,) = fixed_numbers(node, place)
    return check_axis(node.op_type, axis, ndim)


def sizes_in(node: ForeignNode, place: int) -> list[Size]:
    """Return an input that is a shape."""
    return as_sizes(node.op_type, numbers_of(node.inputs[place]))


def type_of(node: ForeignNode, name: str, default: Any = REQUIRED) -> DataType:
    """Return an attribute that is a type."""
    dtype = node.attribute(name, default)
    if not isinstance(dtype, DataType):
        raise UnsupportedOpError(
            f"the attribute {name} must be a type of numbers or bools, got {dtype}"
        )
    return dtype


def larger(a: Any, b: Any) -> Any:
    """Return the greater of two numbers."""
    return maximum(a, b) if is_traced(a) or is_traced(b) else max(a, b)


def lengths_of(x: Array) -> list[Any]:
    """Return the sizes of `x` as numbers."""
    return [size(x, axis) for axis in range(x.ndim)]


def scalar_of(number: Any, dtype: DataType) -> Array:
    """Return a number as a tensor."""
    return astype(number, dtype) if is_traced(number) else asarray(number, dtype)


def in_shape(x: Array, numbers: Sequence[Any]) -> Array:
    """Return `x` reshaped to sizes that may be traced, and of which none is -1."""
    return reshaped(x, as_sizes("Reshape", list(numbers)))


def checked_indices(name: str, indices: Any, x: Array, axis: int) -> Array:
    """Return indices of an axis. TensorFlow counts none from the end."""
    return require_index(indices, sized(sizes_of(x, [axis])), name, "indices")


def gathered(name: str, x: Array, indices: Any, axis: int) -> Array:
    """Return the slices of `x` at checked indices."""
    return take(x, checked_indices(name, indices, x, axis), axis)


def sliced(name: str, x: Array, axis: int, start: Any, length: Any) -> Array:
    """Return `length` slices from `start` on, which must all exist."""
    if not is_traced(start) and not is_traced(length) and min(start, length) >= 0:
        part = x[along(axis, slice(start, start + length))]
        if part._dims[axis] == length:
            return part
        return require_shape(
            part, sized(resized(part, axis, length)), name, "the slice must have shape"
        )
    return gathered(name, x, start + positions(sized([as_size(name, length)]), 0), axis)


def channels_last(node: ForeignNode, function: Callable[[Array], Array], x: Array) -> Array:
    """Apply a function of images whose channels come last, whatever the node's `data_format`."""
    return function(x) if is_last(node) else moved(function(moved(x, 1, -1)), -1, 1)


def is_last(node: ForeignNode) -> bool:
    """Return whether the node's images have their channels last."""
    layouts = {"NHWC": True, "NDHWC": True, "NCHW": False, "NCDHW": False}
    return node._choice("data_format", layouts, "NHWC")  # type: ignore[no-any-return]
