"""The table of ONNX's ops, and what its converters share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.const_eval import fix_defaults, list_elements
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.registry import ConverterRegistry
from nd4py._prims.asserts import assert_that
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast, check_axis
from nd4py._prims.symbolic_shapes import is_traced
from nd4py._transforms.control_flow.tracing import trace_branch

REGISTRY = ConverterRegistry("onnx")
converts = REGISTRY.converts


def widen(x: Array) -> Array:
    """Return 16-bit floats as float32, for a composition that should round once."""
    return cast(x, get_working_dtype(x.dtype))


def as_double(x: Array) -> Array:
    """Return `x` as float64, in which no square or sum of a narrower type overflows."""
    return cast(x, DataType.DOUBLE)


def widen_range(x: Array) -> Array:
    """Return 16-bit floats as float64. bfloat16 fills the range of float32, and products of float16 leave it."""
    return as_double(x) if x.dtype.is_fp_type and x.dtype.width == 2 else x


def integers(node: ForeignNode, place: int, name: str, default: Any = None) -> Any:
    """Return numbers that older op sets give as an attribute, and newer ones as an input. Each may be traced."""
    x = node.input(place)
    if x is not None and x._dims and x._dims[0] < 0 and getattr(x, "_node", None) is None:
        fix_defaults(x)
    if x is not None and min(x._dims, default=0) < 0:
        raise UnsupportedOpError(f"the length of {name} must be known before run time")
    return node.attribute(name, default) if x is None else list_elements(x)


def read_number(node: ForeignNode, place: int, default: Any = None) -> Any:
    """Return an input of one element as a Python number, or else as a scalar variable."""
    x = node.input(place)
    return default if x is None else list_elements(x.reshape(()))[0]


def choose(condition: Any, a: Any, b: Any) -> Any:
    """As `where`, but a condition that is known gives the very number."""
    return where(condition, a, b) if is_traced(condition) else a if condition else b


def choose_branch(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """As `cond`. A plan keeps one side alone once the sizes decide the condition."""
    flag = (
        condition
        if is_traced(condition) or isinstance(condition, NDArray)
        else asarray(bool(condition))
    )
    return trace_branch("cond", flag, [lambda _: [if_false()], lambda _: [if_true()]], [])[0]


def from_front(name: str, axis: Any, rank: int) -> Any:
    """Return a checked axis, which may be traced, counted from the front."""
    if not is_traced(axis):
        return check_axis(name, axis, rank)
    axis = cast(axis, DataType.LONG)
    need = f"axis must be from {-rank} to {rank - 1}"
    return assert_that(axis, (axis >= -rank) & (axis < rank), axis, name, need) % rank


def list_by_axis(
    name: str, axes: list[Any] | None, values: list[Any], defaults: list[Any]
) -> list[Any]:
    """Return a number for each axis: its entry of `values` if it is among `axes`, else its default."""
    found = list(defaults)
    for axis, value in zip(range(len(values)) if axes is None else axes, values, strict=True):
        axis = from_front(name, axis, len(found))
        found = [choose(axis == place, value, before) for place, before in enumerate(found)]
    return found


def apply_along_axis(name: str, axis: Any, rank: int, function: Callable[[int], Array]) -> Any:
    """Return `function(axis)` for an axis that may be traced."""
    axis = from_front(name, axis, rank)

    def from_(place: int) -> Any:
        if place == rank - 1:
            return function(place)
        return choose_branch(axis == place, lambda: function(place), lambda: from_(place + 1))

    return from_(0)
