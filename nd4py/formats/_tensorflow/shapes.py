"""Ops that make, measure, join and rearrange tensors."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._foreign.values import shape_of
from nd4py.formats._tensorflow.operands import (
    channels_last,
    fixed_axis,
    fixed_numbers,
    gathered,
    in_shape,
    larger,
    lengths_of,
    number_of,
    numbers_of,
    padded,
    pairs_of,
    scalar_of,
    sizes_in,
    type_of,
)
from nd4py.formats._tensorflow.table import TABLE, converts, formulas
from nd4py.ops._arithmetic import maximum
from nd4py.ops._axes import broadcast_arrays, flip
from nd4py.ops._complex import conj
from nd4py.ops._creation import arange, positions
from nd4py.ops._dimensions import (
    Size,
    along,
    as_sizes,
    at_least,
    filled,
    is_traced,
    lined_up,
    reshaped,
    resized,
    sized,
    sizes_of,
)
from nd4py.ops._joining import stack
from nd4py.ops._logic import where
from nd4py.ops._picking import flatnonzero, take
from nd4py.ops._record import Array
from nd4py.ops._repeating import repeat, roll
from nd4py.ops._rounding import ceil
from nd4py.ops._scans import cumulative_sum
from nd4py.ops._scattering import take_along_axis
from nd4py.ops._shapes import (
    broadcast_like,
    cast,
    check_axis,
    concat,
    expand_dims,
    filled_like,
    merge_axes,
    require,
    require_shape,
    reshape,
    split_like,
    squeeze,
    transpose,
)
from nd4py.ops._sizes import size
from nd4py.ops._sorting import argsort
from nd4py.ops._types import int32, int64

formulas(
    OnesLike=lambda x: filled_like(x, 1, x.dtype),
    ZerosLike=lambda x: filled_like(x, 0, x.dtype),
    Rank=lambda x: asarray(x.ndim, int32),
    InvertPermutation=lambda x: cast(argsort(x), x.dtype),
)


@converts("Shape", "ShapeN")
def _shape(node: ForeignNode) -> Any:
    return [shape_of(x, type_of(node, "out_type", int32)) for x in node.inputs]


@converts("Size")
def _size(node: ForeignNode) -> Any:
    return scalar_of(size(node.inputs[0]), type_of(node, "out_type", int32))


@converts("Fill")
def _fill(node: ForeignNode) -> Any:
    return broadcast_like(reshape(node.inputs[1], ()), sized(sizes_in(node, 0)))


@converts("Empty")
def _empty(node: ForeignNode) -> Any:
    node._ignore("init")
    return filled(sizes_in(node, 0), 0, type_of(node, "dtype"))


@converts("Range")
def _range(node: ForeignNode) -> Any:
    dtype = node.inputs[0].dtype
    node._ignore("Tidx")
    return arange(*(number_of(x) if dtype.is_int_type else x for x in node.inputs), dtype=dtype)  # type: ignore[misc]


@converts("LinSpace")
def _linspace(node: ForeignNode) -> Any:
    start, stop, count = *node.inputs[:2], number_of(node.inputs[2])
    places = arange(count)
    found = start + (stop - start) / scalar_of(larger(count - 1, 1), start.dtype) * cast(
        places, start.dtype
    )
    return where((places == count - 1) & (places > 0), stop, found)


@converts("RaggedRange")
def _ragged_range(node: ForeignNode) -> Any:
    start, stop, step = broadcast_arrays(*(reshape(x, -1) for x in node.inputs))
    step = require(step, (step != 0).all(), 0, node.op_type, "deltas must not be 0")
    counts = maximum(
        cast(
            -((start - stop) // step) if step.dtype.is_int_type else ceil((stop - start) / step),
            int64,
        ),
        0,
    )
    splits = cumulative_sum(counts, include_initial=True)
    rows = repeat(positions(counts, 0), counts)
    values = start[rows] + cast(positions(rows, 0) - splits[rows], step.dtype) * step[rows]
    return cast(splits, type_of(node, "Tsplits", int64)), values


def _dim_of(one: Size) -> int:
    return one[0]._dims[one[1]] if isinstance(one, tuple) else one


def _remaining(x: Array, others: list[Size]) -> Size | None:
    """Return the size that -1 stands for, if the unknown sizes on both sides cancel."""
    left, count = sizes_of(x), 1
    for one in others:
        dims = list(map(_dim_of, left))
        if _dim_of(one) >= 0:
            count *= _dim_of(one)
        elif _dim_of(one) in dims:
            del left[dims.index(_dim_of(one))]
        else:
            return None
    unknown = [one for one in left if isinstance(one, tuple)]
    total = math.prod(one for one in left if not isinstance(one, tuple))
    if count and not unknown:
        return total // count
    return unknown[0] if count and len(unknown) == 1 and total == count else None


@converts("Reshape")
def _reshape(node: ForeignNode) -> Any:
    x, given = node.inputs[0], numbers_of(node.inputs[1])
    if not any(map(is_traced, given)):
        if -1 in given and 0 in given:  # then TensorFlow leaves out the sizes of 0
            rest = math.prod(larger(n, 1) for n in lengths_of(x)) // -math.prod(filter(None, given))
            return in_shape(x, [rest if n == -1 else n for n in given])
        return reshape(x, given)
    free = [not is_traced(n) and n == -1 for n in given]
    if any(free):
        others = as_sizes(
            "Reshape", [n for n, is_free in zip(given, free, strict=True) if not is_free]
        )
        found = _remaining(x, others)
        if found is not None:
            others.insert(free.index(True), found)
            return reshaped(x, others)
    rest = size(x) // larger(abs(math.prod(given)), 1)
    # A size that was read from a shape is not -1, and must stay as it is for the graph to know it.
    computed = [is_traced(n) and not n._weak and not any(free) for n in given]
    triples = zip(given, free, computed, strict=True)
    return in_shape(x, [rest if a else where(n == -1, rest, n) if b else n for n, a, b in triples])


@converts("ExpandDims")
def _expand_dims(node: ForeignNode) -> Any:
    return TABLE.by_record(node, axis=fixed_numbers(node, 1))


@converts("Squeeze")
def _squeeze(node: ForeignNode) -> Any:
    (x,), axes = node.inputs, node.attribute("squeeze_dims", [])
    if axes:
        return squeeze(x, sorted({check_axis("Squeeze", axis, x.ndim) for axis in axes}))
    need = "without squeeze_dims, a size that the model leaves open must not be 1; fix it with input_shapes"
    for length in filter(is_traced, lengths_of(x)):
        x = require(x, length != 1, length, "Squeeze", need)
    return squeeze(x, [axis for axis, length in enumerate(x._dims) if length == 1])


@converts("Transpose", "ConjugateTranspose")
def _transpose(node: ForeignNode) -> Any:
    x = transpose(node.inputs[0], fixed_numbers(node, 1))
    return x if node.op_type == "Transpose" else conj(x)


@converts("BroadcastTo")
def _broadcast_to(node: ForeignNode) -> Any:
    return broadcast_like(node.inputs[0], sized(sizes_in(node, 1)))


@converts("BroadcastArgs")
def _broadcast_args(node: ForeignNode) -> Any:
    return shape_of(
        broadcast_arrays(sized(sizes_in(node, 0)), sized(sizes_in(node, 1)))[0],
        node.inputs[0].dtype,
    )


@converts("Pack")
def _pack(node: ForeignNode) -> Any:
    return stack(node.inputs, node.attribute("axis", 0))


@converts("Unpack")
def _unpack(node: ForeignNode) -> Any:
    (x,), count = node.inputs, node.attribute("num")
    axis = check_axis("Unpack", node.attribute("axis", 0), x.ndim)
    if x._dims[axis] != count:
        x = require_shape(x, sized(resized(x, axis, count)), "Unpack", "the input must have shape")
    return [x[along(axis, place)] for place in range(count)]


@converts("Concat", "ConcatV2")
def _concat(node: ForeignNode) -> Any:
    place, parts = (0, node.inputs[1:]) if node.op_type == "Concat" else (-1, node.inputs[:-1])
    return concat(parts, fixed_axis(node, place, parts[0].ndim))


@converts("ParallelConcat")
def _parallel_concat(node: ForeignNode) -> Any:
    node._ignore("shape")
    return concat(node.inputs)


def cut(name: str, x: Array, axis: int, lengths: list[Any]) -> list[Array]:
    """Return the parts of `x` that have these lengths along an axis."""
    return list(split_like(x, [sized(resized(x, axis, n)) for n in as_sizes(name, lengths)], axis))


@converts("Split")
def _split(node: ForeignNode) -> Any:
    x, count = node.inputs[1], node.attribute("num_split")
    axis = fixed_axis(node, 0, x.ndim)
    return cut("Split", x, axis, [size(x, axis) // count] * count)


@converts("SplitV")
def _split_v(node: ForeignNode) -> Any:
    node._ignore("num_split")
    x, given = node.inputs[0], numbers_of(node.inputs[1])
    axis = fixed_axis(node, 2, x.ndim)
    rest = size(x, axis) - sum(given) - 1
    return cut(
        "SplitV",
        x,
        axis,
        [where(n == -1, rest, n) if is_traced(n) else rest if n == -1 else n for n in given],
    )


@converts("Tile")
def _tile(node: ForeignNode) -> Any:
    x, counts = node.inputs[0], sizes_in(node, 1)
    pairs = zip(counts, sizes_of(x), strict=True)
    spread = broadcast_like(
        expand_dims(x, range(0, 2 * x.ndim, 2)), sized([n for pair in pairs for n in pair])
    )
    return merge_axes(spread, [2] * x.ndim) if x.ndim else x


@converts("Pad", "PadV2")
def _pad(node: ForeignNode) -> Any:
    return padded(node.inputs[0], pairs_of(node.inputs[1]), *node.inputs[2:])


@converts("MirrorPad")
def _mirror_pad(node: ForeignNode) -> Any:
    x, edge = node.inputs[0], node._choice("mode", {"REFLECT": 0, "SYMMETRIC": 1})
    for axis, (before, beyond) in zip(range(x.ndim), pairs_of(node.inputs[1]), strict=True):
        if any(is_traced(n) or n for n in (before, beyond)):
            length = size(x, axis)
            places = arange(-before, length + beyond)
            mirrored = where(places < length, places, 2 * length - 2 + edge - places)
            x = gathered("MirrorPad", x, where(places < 0, -places - edge, mirrored), axis)
    return x


@converts("Reverse", "ReverseV2")
def _reverse(node: ForeignNode) -> Any:
    if node.op_type == "Reverse":
        return flip(node.inputs[0], flatnonzero(node.constant(1)).tolist())
    return flip(node.inputs[0], fixed_numbers(node, 1))


@converts("ReverseSequence")
def _reverse_sequence(node: ForeignNode) -> Any:
    x, lengths = node.inputs
    axis = check_axis(node.op_type, node.attribute("seq_dim"), x.ndim)
    ends = lined_up(
        lengths, check_axis(node.op_type, node.attribute("batch_dim", 0), x.ndim), x.ndim
    )
    steps = lined_up(positions(x, axis), axis, x.ndim)
    return take_along_axis(x, at_least(where(steps < ends, ends - 1 - steps, steps), x.ndim), axis)


@converts("Roll")
def _roll(node: ForeignNode) -> Any:
    x = node.inputs[0]
    for shift, axis in zip(numbers_of(node.inputs[1]), fixed_numbers(node, 2), strict=True):
        if is_traced(shift):
            x = take(x, positions(x, axis) - shift % larger(size(x, axis), 1), axis)
        else:
            x = roll(x, shift, axis)
    return x


def _blocks(node: ForeignNode) -> tuple[list[int], list[tuple[Any, Any]]]:
    is_square = not node.op_type.endswith("ND")
    return [node.attribute("block_size")] * 2 if is_square else fixed_numbers(node, 1), pairs_of(
        node.inputs[-1]
    )


@converts("SpaceToBatch", "SpaceToBatchND")
def _space_to_batch(node: ForeignNode) -> Any:
    x, (blocks, pairs) = node.inputs[0], _blocks(node)
    count = len(blocks)
    x = padded(x, [(0, 0), *pairs, *[(0, 0)] * (x.ndim - count - 1)])
    batch, *lengths = lengths_of(x)
    split = [
        n for length, block in zip(lengths, blocks, strict=False) for n in (length // block, block)
    ]
    y = in_shape(x, [batch, *split, *lengths[count:]])
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, y.ndim)]
    return merge_axes(transpose(y, order), [count + 1, *[1] * (x.ndim - 1)])


@converts("BatchToSpace", "BatchToSpaceND")
def _batch_to_space(node: ForeignNode) -> Any:
    x, (blocks, crops) = node.inputs[0], _blocks(node)
    count, (batch, *lengths) = len(blocks), lengths_of(x)
    y = in_shape(x, [*blocks, batch // math.prod(blocks), *lengths])
    paired = [n for axis in range(count) for n in (count + 1 + axis, axis)]
    y = transpose(y, [count, *paired, *range(2 * count + 1, y.ndim)])
    y = merge_axes(y, [1, *[2] * count, *[1] * (x.ndim - count - 1)])
    for axis, (before, beyond) in enumerate(crops, 1):
        y = cut(node.op_type, y, axis, [before, size(y, axis) - before - beyond, beyond])[1]
    return y


@converts("SpaceToDepth", "DepthToSpace")
def _depth(node: ForeignNode) -> Any:
    block = node.attribute("block_size")

    def rearranged(x: Array) -> Array:
        batch, height, width, depth = lengths_of(x)
        if node.op_type == "SpaceToDepth":
            shape, counts = (
                [batch, height // block, block, width // block, block, depth],
                [1, 1, 1, 3],
            )
        else:
            shape, counts = [batch, height, width, block, block, depth // block**2], [1, 2, 2, 1]
        return merge_axes(transpose(in_shape(x, shape), (0, 1, 3, 2, 4, 5)), counts)

    return channels_last(node, rearranged, node.inputs[0])
