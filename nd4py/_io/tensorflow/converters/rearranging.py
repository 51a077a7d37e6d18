"""Ops that repeat, pad and reorder elements."""

from __future__ import annotations

from typing import Any

from nd4py._core.errors import ShapeError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.padding import pad_constant
from nd4py._io.tensorflow.converters.shapes import cut
from nd4py._io.tensorflow.operands import (
    gather,
    is_last,
    read_fixed_numbers,
    read_numbers,
    read_pairs,
    read_sizes,
    take_larger,
)
from nd4py._io.tensorflow.registry import converts
from nd4py._ops.array_api import size
from nd4py._ops.manipulation import flip
from nd4py._ops.padding import roll
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.gather_scatter import flatnonzero, take
from nd4py._prims.logic import where
from nd4py._prims.shape import broadcast_like, expand_dims, merge_axes
from nd4py._prims.symbolic_shapes import get_sizes, is_traced, make_shape
from nd4py.nn._blocks import depth_to_space, from_space, space_to_depth, to_space
from nd4py.nn._sequences import reverse_sequence


@converts("Tile")
def _tile(node: ForeignNode) -> Any:
    x, counts = node.inputs[0], read_sizes(node, 1)
    pairs = zip(counts, get_sizes(x), strict=True)
    spread = broadcast_like(
        expand_dims(x, range(0, 2 * x.ndim, 2)), make_shape([n for pair in pairs for n in pair])
    )
    return merge_axes(spread, [2] * x.ndim) if x.ndim else x


def _read_paddings(node: ForeignNode) -> list[tuple[Any, Any]]:
    x, pairs = node.inputs[0], read_pairs(node.inputs[1])
    if len(pairs) != x.ndim:
        raise ShapeError(f"paddings must have a pair for each of {x.ndim} axes, got {len(pairs)}")
    return pairs


@converts("Pad", "PadV2")
def _pad(node: ForeignNode) -> Any:
    return pad_constant(node.inputs[0], _read_paddings(node), *node.inputs[2:])


@converts("MirrorPad")
def _mirror_pad(node: ForeignNode) -> Any:
    x, edge = node.inputs[0], node._read_choice("mode", {"REFLECT": 0, "SYMMETRIC": 1})
    for axis, (before, beyond) in enumerate(_read_paddings(node)):
        if any(is_traced(n) or n for n in (before, beyond)):
            length = size(x, axis)
            places = arange(-before, length + beyond)
            mirrored = where(places < length, places, 2 * length - 2 + edge - places)
            x = gather("MirrorPad", x, where(places < 0, -places - edge, mirrored), axis)
    return x


@converts("Reverse", "ReverseV2")
def _reverse(node: ForeignNode) -> Any:
    if node.op_type == "Reverse":
        return flip(node.inputs[0], flatnonzero(node.constant(1)).tolist())
    return flip(node.inputs[0], read_fixed_numbers(node, 1))


@converts("ReverseSequence")
def _reverse_sequence(node: ForeignNode) -> Any:
    x, lengths = node.inputs
    return reverse_sequence(x, lengths, node.attribute("seq_dim"), node.attribute("batch_dim", 0))


@converts("Roll")
def _roll(node: ForeignNode) -> Any:
    x = node.inputs[0]
    for shift, axis in zip(read_numbers(node.inputs[1]), read_fixed_numbers(node, 2), strict=True):
        if is_traced(shift):
            x = take(x, make_positions(x, axis) - shift % take_larger(size(x, axis), 1), axis)
        else:
            x = roll(x, shift, axis)
    return x


def _blocks(node: ForeignNode) -> tuple[list[int], list[tuple[Any, Any]]]:
    is_square = not node.op_type.endswith("ND")
    return [node.attribute("block_size")] * 2 if is_square else read_fixed_numbers(
        node, 1
    ), read_pairs(node.inputs[-1])


@converts("SpaceToBatch", "SpaceToBatchND")
def _space_to_batch(node: ForeignNode) -> Any:
    x, (blocks, pairs) = node.inputs[0], _blocks(node)
    return from_space(node.op_type, pad_constant(x, pairs, first=1), blocks, to_batch=True)


@converts("BatchToSpace", "BatchToSpaceND")
def _batch_to_space(node: ForeignNode) -> Any:
    blocks, crops = _blocks(node)
    y = to_space(node.op_type, node.inputs[0], blocks, from_batch=True)
    for axis, (before, beyond) in enumerate(crops, 1):
        y = cut(node.op_type, y, axis, [before, size(y, axis) - before - beyond, beyond])[1]
    return y


@converts("SpaceToDepth", "DepthToSpace")
def _depth(node: ForeignNode) -> Any:
    function = space_to_depth if node.op_type == "SpaceToDepth" else depth_to_space
    layout: Any = "NHWC" if is_last(node) else "NCHW"
    return function(node.inputs[0], node.attribute("block_size"), layout=layout)
