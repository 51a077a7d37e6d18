"""ONNX's sequences of tensors.

A sequence whose length the import knows is a Python list. Any other is packed into three vectors,
which branches and loops can pass on.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.const_eval import get_shape, list_elements, make_vector
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.converters.shapes import cut
from nd4py._io.onnx.registry import choose, converts, read_number
from nd4py._ops.array_api import size
from nd4py._ops.joining import stack
from nd4py._prims.asserts import assert_that
from nd4py._prims.creation import arange
from nd4py._prims.onnx_types import onnx_type
from nd4py._prims.opdef import Array
from nd4py._prims.shape import check_axis, concat, expand_dims, merge_axes, squeeze
from nd4py._prims.symbolic_shapes import (
    as_sizes,
    broadcast_scalar,
    is_traced,
    move_axis,
    reshape_to,
)
from nd4py._prims.validation import get_known_size
from nd4py._transforms.control_flow.tracing import Values, trace_loop


class TensorSequence(list[Any]):
    """A sequence whose length the import knows."""

    def __init__(self, items: Any, dtype: DataType) -> None:
        super().__init__(items)
        self.dtype = self[0].dtype if self else dtype


class PackedSequence(NamedTuple):
    """Element `i` is `data[offsets[i]:offsets[i + 1]]`, and its shape the `i`th `rank` numbers of `sizes`.

    The rank is None until something has been inserted.
    """

    data: Array
    offsets: Array
    sizes: Array
    rank: int | None

    def measure(self) -> Any:
        """Return the number of elements."""
        return size(self.offsets, 0) - 1

    def get_rank(self) -> int:
        """Return the elements' number of axes."""
        if self.rank is None:
            raise UnsupportedOpError("cannot read a sequence that starts empty before adding to it")
        return self.rank

    def read(self, place: Any) -> Array:
        """Return an element."""
        rank = self.get_rank()
        shape = [self.sizes[place * rank + axis] for axis in range(rank)]
        flat = self.data[self.offsets[place] : self.offsets[place + 1]]
        return reshape_to(flat, as_sizes("SequenceAt", shape))

    def replace(self, start: Any, stop: Any, items: list[Array]) -> PackedSequence:
        """Return the sequence with `items` in place of the elements from `start` to `stop`."""
        rank = _unify_ranks([self.rank, *(x.ndim for x in items)])
        first, last = self.offsets[start], self.offsets[stop]
        ends = [first]
        for x in items:
            ends.append(ends[-1] + size(x))
        moved_on = self.offsets[stop + 1 :] + (ends[-1] - last)
        width = rank or 0
        return PackedSequence(
            concat([self.data[:first], *(merge_axes(x, x.ndim) for x in items), self.data[last:]]),
            concat([self.offsets[:start], stack(ends), moved_on]),
            concat(
                [self.sizes[: start * width], *map(get_shape, items), self.sizes[stop * width :]]
            ),
            rank,
        )

    def join(self, axis: int, new_axis: bool) -> Array:
        """Return the elements joined along one of their axes, or stacked along a new one."""
        name, count, rank = "ConcatFromSequence", self.measure(), self.get_rank()
        axis = check_axis(name, axis, rank + new_axis)
        shapes = reshape_to(self.sizes, as_sizes(name, [count, rank]))
        shapes = assert_that(shapes, count > 0, count, name, "the sequence must not be empty")
        fits = (shapes == shapes[0]) | (arange(rank) == (-1 if new_axis else axis))
        shapes = assert_that(
            shapes, fits.all(), (~fits).sum(), name, "the shapes must differ in 0 sizes"
        )
        shape = list_elements(shapes[0])
        if new_axis:
            return move_axis(
                reshape_to(self.data, as_sizes(name, [size(shapes, 0), *shape])), 0, axis
            )
        shape[axis] = 0 if axis else shapes[:, 0].sum()
        if not axis:  # the data is in that order already
            return reshape_to(self.data, as_sizes(name, shape))

        def append(joined: Values, rows: Values, _fixed: Values) -> tuple[Values, Values]:
            return [concat([joined[0], self.read(rows[0])], axis)], []

        empty = broadcast_scalar(as_sizes(name, shape), 0, self.data.dtype)
        return trace_loop(name, append, [empty], [arange(count)])[0][0]


def _unify_ranks(ranks: list[int | None]) -> int | None:
    found = {rank for rank in ranks if rank is not None}
    if len(found) > 1:
        raise UnsupportedOpError(
            f"a sequence whose length may vary must have elements of one rank, got {sorted(found)}"
        )
    return next(iter(found), None)


def _pack(items: Any) -> PackedSequence:
    if isinstance(items, PackedSequence):
        return items
    empty = PackedSequence(asarray([], items.dtype), asarray([0]), make_vector([]), None)
    return empty.replace(0, 0, items)


class ValueCodec:
    """Turns values into tensors and back, for both branches of an If or all steps of a Loop."""

    def __init__(self) -> None:
        self.ranks: dict[int, int | None] = {}  # by the place of each sequence

    def flatten(self, values: Values) -> Values:
        """Return the values with three tensors in place of each sequence."""
        tensors = []
        for place, x in enumerate(values):
            if isinstance(x, TensorSequence | PackedSequence):
                *parts, rank = _pack(x)
                self.ranks[place] = _unify_ranks([self.ranks.get(place), rank])
                tensors += parts
            else:
                tensors.append(x)
        return tensors

    def unflatten(self, tensors: Values) -> Values:
        """Undo `flatten`."""
        values = list(tensors)
        for place, rank in sorted(self.ranks.items()):
            data, offsets, sizes = values[place : place + 3]
            values[place : place + 3] = [PackedSequence(data, offsets, sizes, rank)]
        return values


def _measure(items: Any) -> Any:
    return items.measure() if isinstance(items, PackedSequence) else len(items)


def _read_position(node: ForeignNode, place: int, default: Any, beyond: int = 0) -> tuple[Any, Any]:
    """Return the sequence, packed unless its length and the position are known, and the position."""
    items = node.inputs[0]
    position, length = read_number(node, place, default), _measure(items)
    fits = (-length <= position) & (position < length + beyond)
    if is_traced(fits):
        need = "the position must be within the sequence"
        items, position = _pack(items), assert_that(position, fits, position, node.op_type, need)
    elif not fits:
        raise IndexError(f"the position must be within a sequence of {length}, got {position}")
    return items, choose(position < 0, position + length, position)


def _replace(items: Any, start: Any, stop: Any, new: list[Array]) -> Any:
    if isinstance(items, PackedSequence):
        return items.replace(start, stop, new)
    return TensorSequence([*items[:start], *new, *items[stop:]], items.dtype)


converts("SequenceConstruct")(lambda node: TensorSequence(node.inputs, node.inputs[0].dtype))
converts("SequenceEmpty")(lambda node: TensorSequence([], onnx_type(node.attribute("dtype", 1))))
converts("SequenceLength")(lambda node: make_vector([_measure(node.inputs[0])])[0])


@converts("SequenceAt")
def _read(node: ForeignNode) -> Any:
    items, place = _read_position(node, 1, 0)
    return items.read(place) if isinstance(items, PackedSequence) else items[place]


@converts("SequenceInsert")
def _insert(node: ForeignNode) -> Any:
    items, place = _read_position(node, 2, _measure(node.inputs[0]), beyond=1)
    return _replace(items, place, place, [node.inputs[1]])


@converts("SequenceErase")
def _erase(node: ForeignNode) -> Any:
    items, place = _read_position(node, 1, -1)
    return _replace(items, place, place + 1, [])


@converts("SequenceMap")
def _map(node: ForeignNode) -> Any:
    if any(isinstance(x, PackedSequence) for x in node.inputs):
        raise UnsupportedOpError("the length of each sequence must be known before run time")
    body, first = node.attribute("body"), node.inputs[0]
    calls = [
        body([x[n] if isinstance(x, TensorSequence) else x for x in node.inputs])
        for n in range(len(first))
    ]
    return [
        TensorSequence((results[place] for results in calls), first.dtype)
        for place in range(body.output_count)
    ]


@converts("ConcatFromSequence")
def _joined(node: ForeignNode) -> Any:
    items, axis, new_axis = node.inputs[0], node.attribute("axis"), node.attribute("new_axis")
    if isinstance(items, PackedSequence):
        return items.join(axis, bool(new_axis))
    return (stack if new_axis else concat)(items, axis)


@converts("SplitToSequence")
def _split(node: ForeignNode) -> Any:
    x, keeps = node.inputs[0], node.attribute("keepdims") or node.input(1) is not None
    axis = check_axis(node.op_type, node.attribute("axis"), x.ndim)
    if node.input(1) is not None and node.inputs[1].ndim:
        return TensorSequence(cut(x, axis, node._list_elements(1)), x.dtype)
    step = int(node.constant(1, 1))
    if x._dims[axis] < 0 and step == 1:
        rows = move_axis(x, axis, 0)
        return _pack_rows(expand_dims(rows, axis + 1) if keeps else rows)
    if x._dims[axis] < 0:
        raise UnsupportedOpError("the size of the axis must be known; see input_shapes")
    length = get_known_size("SplitToSequence", x, axis)
    parts = cut(x, axis, [min(step, length - start) for start in range(0, length, step)])
    return TensorSequence(parts if keeps else [squeeze(x, axis) for x in parts], x.dtype)


def _pack_rows(rows: Array) -> PackedSequence:
    shape, count = get_shape(rows, axes=range(1, rows.ndim)), size(rows, 0)
    sizes = shape + broadcast_scalar(as_sizes("SplitToSequence", [count, 1]), 0, DataType.LONG)
    offsets = arange(count + 1) * shape.prod()
    return PackedSequence(merge_axes(rows, rows.ndim), offsets, merge_axes(sizes, 2), rows.ndim - 1)
