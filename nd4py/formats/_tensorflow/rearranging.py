"""Ops that repeat, pad and reorder elements."""

from __future__ import annotations

import math
from typing import Any

from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._tensorflow.operands import (
    channels_last,
    fixed_numbers,
    gathered,
    in_shape,
    larger,
    lengths_of,
    numbers_of,
    padded,
    pairs_of,
    sizes_in,
)
from nd4py.formats._tensorflow.shapes import cut
from nd4py.formats._tensorflow.table import converts
from nd4py.ops._axes import flip
from nd4py.ops._creation import arange, positions
from nd4py.ops._dimensions import at_least, is_traced, lined_up, sized, sizes_of
from nd4py.ops._logic import where
from nd4py.ops._picking import flatnonzero, take
from nd4py.ops._record import Array
from nd4py.ops._repeating import roll
from nd4py.ops._scattering import take_along_axis
from nd4py.ops._shapes import broadcast_like, check_axis, expand_dims, merge_axes, transpose
from nd4py.ops._sizes import size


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
