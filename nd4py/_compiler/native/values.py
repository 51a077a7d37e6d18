"""A graph's values in the IR: a small one is its elements, and a large one stays in memory."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Sequence

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import Array, Op, Selection
from nd4py._core.dtypes import DataType
from nd4py._prims.opdef import Dims

_MOST_ELEMENTS = 32


class Unsuitable(Exception):
    """The loop is better run, or can only be run, as a plan."""


@dataclasses.dataclass(eq=False)
class Buffer:
    """Memory, and the number of updates that have been made to it in place."""

    is_writable: bool
    version: int = 0


@dataclasses.dataclass(eq=False)
class Value:
    """It has `elements` in row-major order, or an `array` that holds it while the buffer has `version`, or both."""

    dtype: DataType
    dims: Dims
    elements: list[Op] | None = None
    array: Array | None = None
    buffer: Buffer = dataclasses.field(default_factory=lambda: Buffer(False))
    version: int = 0

    def get_array(self) -> Array:
        """Return the array, unless a later value has taken its memory."""
        if self.array is None or self.version != self.buffer.version:
            raise Unsuitable
        return self.array

    def renew(self) -> Value:
        """Return the value that the memory holds now."""
        return dataclasses.replace(self, version=self.buffer.version)


def is_small(dims: Dims) -> bool:
    """Return whether a value of this shape is kept as its elements."""
    return min(dims, default=1) > 0 and math.prod(dims) <= _MOST_ELEMENTS


def list_coordinates(dims: Dims) -> list[tuple[int, ...]]:
    """Return those of each element of a small value."""
    if not is_small(dims):
        raise Unsuitable
    return list(itertools.product(*map(range, dims)))


def get_size(b: Builder, x: Value, axis: int) -> Op:
    """Return the size of an axis."""
    return b.const(x.dims[axis]) if x.dims[axis] >= 0 else x.get_array().shape[axis]


def select_view(b: Builder, x: Array, places: Sequence[Op | int], axis: int = 0) -> Array:
    """Return the view at indices that are in range, for the axes from `axis` on."""
    entries = {axis + number: b.lift(place) for number, place in enumerate(places)}
    data, end = x.data, axis + len(places)
    for own, place in entries.items():
        data = b.offset(data, b.apply("multiply", place, x.strides[own]))
    shape, strides = ((*sizes[:axis], *sizes[end:]) for sizes in (x.shape, x.strides))
    return Array(x.handle, data, shape, strides, x.dtype, selection=Selection(x, dict(entries)))


def _flatten_place(b: Builder, dims: Dims, places: Sequence[Op | int]) -> Op:
    flat = b.const(0)
    for size, place in zip(dims, places, strict=True):
        flat = b.apply("add", b.apply("multiply", flat, size), place)
    return flat


def read_element(b: Builder, x: Value, places: Sequence[Op | int]) -> Op:
    """Return the element at indices that are in range."""
    if x.elements is not None:
        flat = _flatten_place(b, x.dims, places)
        if flat.constant is not None:
            return x.elements[flat.constant]  # type: ignore[no-any-return]
        if x.array is None:
            found = x.elements[0]
            for number, element in enumerate(x.elements[1:], 1):
                found = b.select(b.apply("equal", flat, number), element, found)
            return found
    return b.load(select_view(b, x.get_array(), places))


def write_element(b: Builder, x: Value, places: Sequence[Op | int], element: Op) -> Value:
    """Return a value with one element replaced. A large one is updated in place."""
    if is_small(x.dims):
        flat, before = _flatten_place(b, x.dims, places), list_elements(b, x)
        after = [b.select(b.apply("equal", flat, n), element, old) for n, old in enumerate(before)]
        return Value(x.dtype, x.dims, after)
    if not x.buffer.is_writable or x.get_array().selection:
        raise Unsuitable
    b.store(select_view(b, x.get_array(), places), element)
    x.buffer.version += 1
    return x.renew()


def list_elements(b: Builder, x: Value) -> list[Op]:
    """Return all elements of a small value."""
    return x.elements or [read_element(b, x, places) for places in list_coordinates(x.dims)]


def broadcast_elements(b: Builder, x: Value, dims: Dims) -> list[Op]:
    """Return an element of a small value for each of a shape that it broadcasts to."""
    own = Value(x.dtype, x.dims, list_elements(b, x))
    return [
        read_element(
            b, own, [i % n for i, n in zip(places[len(dims) - len(x.dims) :], x.dims, strict=True)]
        )
        for places in list_coordinates(dims)
    ]


def store_elements(b: Builder, target: Array, x: Value) -> None:
    """Write a small value to an array of its shape."""
    for places, element in zip(list_coordinates(x.dims), list_elements(b, x), strict=True):
        b.store(select_view(b, target, places), element)
