"""The strides that traced values would have in a plain call. They decide whether a reshape is a view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nd4py._compiler.simplify import BROADCAST, RESHAPES
from nd4py._core.arrays.lib import NDArray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._prims.opdef import Attrs, Dims, OpDef, get_opdef
from nd4py._prims.reshape import broadcast_to

Strides = tuple[int, ...] | None  # None for row-major order
_ANY_SIZE = 5040  # stands for an unknown size: it is above 1, and most reshapes divide it


def _fill_sizes(dims: Dims) -> Dims:
    if min(dims, default=0) >= 0:
        return dims
    size = _ANY_SIZE if sum(size < 0 for size in dims) <= 3 else 12  # the bytes must fit 64 bits
    return tuple(own if own >= 0 else size for own in dims)


def get_strides(x: NDArray) -> Strides:
    """Return those of an array."""
    return None if x.flags.c_contiguous else x.strides


def fill_strides(dtype: DataType, dims: Dims, strides: Strides) -> tuple[int, ...]:
    """Return strides, with those of row-major order spelt out."""
    if strides is not None:
        return strides
    found = [dtype.width]
    for size in reversed(_fill_sizes(dims)):
        found.append(found[-1] * max(size, 1))
    return tuple(found[-2::-1])


def compute_strides(dtype: DataType, dims: Dims, order: str) -> Strides:
    """Return those of a new array in the order "C" or "F"."""
    if order == "C" or 0 in dims or sum(size != 1 for size in dims) < 2:
        return None
    return fill_strides(dtype, dims[::-1], None)[::-1]


def infer_layouts(
    opdef: OpDef, inputs: Sequence[Any], strides: list[Strides], attrs: Attrs
) -> tuple[bool, bool, list[Strides] | None]:
    """Return whether an eager call would give views, whether read-only ones, and the strides of each."""
    specs = [(x.dtype, _fill_sizes(x._dims)) for x in inputs]
    try:
        return opdef.infer_layouts(specs, strides, attrs)
    except (ShapeError, IndexError):  # the call needs other sizes than those that were filled in
        if opdef in RESHAPES:
            return strides[0] is None and not opdef.name_attrs(attrs).get("copy"), False, None
        return opdef.may_view, opdef in (BROADCAST, get_opdef(broadcast_to)), None
