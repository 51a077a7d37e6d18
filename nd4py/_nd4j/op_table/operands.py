"""What the entries share: reading axes and codes, and the ops that ND4J took from TensorFlow."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from nd4py._core.arrays.lib import Operand, asarray
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow import model as _  # noqa: F401 (fills the registry)
from nd4py._io.tensorflow.operands import read_numbers
from nd4py._io.tensorflow.registry import REGISTRY
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import int64
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import (
    check_axis,
    reshape_like,
    transpose,
)
from nd4py._prims.symbolic_shapes import align_to_axis, as_rows, as_sizes, is_traced, make_shape

_ALL_AXES = 2**31 - 1  # Java's Integer.MAX_VALUE
_Meaning = TypeVar("_Meaning")
_list_converters = functools.cache(REGISTRY.list_built_in)


def call_tensorflow(op_type: str, *inputs: Any, **attributes: Any) -> Any:
    """Return the results of TensorFlow's op. An input may be a number or a list of integers."""
    operands = [
        x
        if isinstance(x, Operand)
        else asarray(x, None if x else int64)
        if isinstance(x, list | tuple)
        else asarray(x)
        for x in inputs
    ]
    return _list_converters()[op_type](ForeignNode(op_type, op_type, operands, attributes))


def bind_tensorflow(op_type: str) -> Callable[..., Any]:
    """Return TensorFlow's op as a function of its inputs."""
    return functools.partial(call_tensorflow, op_type)


def read_constant(what: str, x: Array) -> list[Any]:
    """Return the elements of an input that decides what the op does, and so must be known."""
    found = read_numbers(x)
    if any(map(is_traced, found)):
        raise UnsupportedOpError(f"{what} must be a constant, got one that is computed at run time")
    return found


def read_axes(x: Array, given: Array | None, axes: Sequence[int]) -> tuple[int, ...]:
    """Return the sorted axes that an input names, or else the arguments. Naming none means all."""
    axes = axes if given is None else read_constant("the axes", given)
    if not axes or list(axes) == [_ALL_AXES] or not x.ndim:
        return tuple(range(x.ndim))
    return tuple(sorted({check_axis("axes", axis, x.ndim) for axis in axes}))


def choose(what: str, *sources: Any) -> Any:
    """Return the first that is given of the inputs and arguments which may hold a value."""
    for value in sources:
        if value is not None:
            return value
    raise ValueError(f"needs {what} as an input or an argument, got neither")


def decode(what: str, code: int, meanings: Sequence[_Meaning] | Mapping[int, _Meaning]) -> _Meaning:
    """Return what an integer argument stands for."""
    table = meanings if isinstance(meanings, Mapping) else dict(enumerate(meanings))
    if code not in table:
        raise UnsupportedOpError(f"{what} must be one of {list(table)}, got {code}")
    return table[code]


def count_along(zero: Array, sizes: Sequence[Any], axis: int) -> Array:
    """Return the positions along one axis of a shape. They are a node if `zero` is a variable."""
    positions = make_positions(make_shape(as_sizes("a shape", [sizes[axis]])), 0)
    return align_to_axis(positions, axis, len(sizes)) + zero


def merge_last(x: Array, axes: Sequence[int], function: Callable[[Array], Array]) -> Array:
    """Apply a function that keeps the shape to `x` with `axes` merged into a last axis."""
    order = [*(axis for axis in range(x.ndim) if axis not in axes), *axes]
    moved = transpose(x, order)
    found = function(as_rows(x, axes) if axes else moved[..., None])
    return transpose(reshape_like(found, moved), [order.index(axis) for axis in range(x.ndim)])


def read_loss_weights(weights: Array) -> Array:
    """Return a loss's weights, of which ND4J takes a single one for a scalar."""
    return reshape(weights, ()) if weights._dims in ((1,), (1, 1)) else weights
