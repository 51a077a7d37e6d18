"""ONNX's ops that make, reshape, cut and pad arrays. Their sizes and axes may be known only at run time."""

from __future__ import annotations

import itertools
import math
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._io.importer.const_eval import get_shape, list_elements, make_vector
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.padding import pad_constant
from nd4py._io.onnx.converters.reductions import drop_axes
from nd4py._io.onnx.registry import choose, converts, integers, list_by_axis, read_number
from nd4py._ops.array_api import size
from nd4py._ops.padding import find_margin_sources
from nd4py._prims.asserts import assert_that
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import logical_or, where
from nd4py._prims.onnx_types import onnx_type
from nd4py._prims.opdef import Array, get_opdef
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import (
    broadcast_like,
    cast,
    check_axis,
    concat,
    expand_dims,
    merge_axes,
    squeeze,
    transpose,
)
from nd4py._prims.shape import size as size_op
from nd4py._prims.symbolic_shapes import (
    as_sizes,
    get_sizes,
    is_traced,
    make_axis_key,
    make_shape,
    reshape_to,
)
from nd4py.nn._blocks import depth_to_space, space_to_depth

_END = 2**63 - 1


@converts("Shape")
def _shape(node: ForeignNode) -> Array:
    x = node.inputs[0]
    return get_shape(
        x, axes=range(x.ndim)[node.attribute("start", 0) : node.attribute("end", None)]
    )


converts("Size")(lambda node: make_vector([size(node.inputs[0])])[0])


def _find_dim(n: Any) -> int | None:
    """Return the symbol of a traced number that is the size of one axis."""
    node = n._node if is_traced(n) else None
    if node is None or node.opdef is not get_opdef(size_op) or len(node.attrs[0] or ()) != 1:
        return None
    return int(node.inputs[0]._dims[node.attrs[0][0]])


@converts("Reshape")
def _reshape(node: ForeignNode) -> Array:
    x, shape, copies = (
        node.inputs[0],
        integers(node, 1, "shape"),
        not node.attribute("allowzero", 0),
    )
    computed = [is_traced(n) and _find_dim(n) is None for n in shape]  # these may turn out as -1
    for axis, n in enumerate(shape[: x.ndim] if copies else ()):
        if _find_dim(n) != x._dims[axis]:
            shape[axis] = choose(n == 0, size(x, axis), n)
    if any(computed) and not any(not is_traced(n) and n == -1 for n in shape):
        others = abs(math.prod(shape))
        rest = size(x) // where(others == 0, 1, others)
        pairs = zip(shape, computed, strict=True)
        shape = [choose(n == -1, rest, n) if is_computed else n for n, is_computed in pairs]
    return reshape(x, shape)


@converts("Flatten")
def _flatten(node: ForeignNode) -> Array:
    x, axis = node.inputs[0], node.attribute("axis")
    axis = axis if axis == x.ndim else check_axis("Flatten", axis, x.ndim)
    return merge_axes(x, (axis, x.ndim - axis))


@converts("Squeeze")
def _squeeze(node: ForeignNode) -> Array:
    x, axes = node.inputs[0], integers(node, 1, "axes")
    if axes is None:  # the number of axes must be known now, so a size that is not may not be 1
        axes = [axis for axis, n in enumerate(x._dims) if n == 1]
        for n in [size(x, axis) for axis in range(x.ndim) if x._dims[axis] < 0]:
            x = assert_that(
                x, n != 1, n, "Squeeze", "without axes, a size of 1 must be known; see input_shapes"
            )
    if not any(map(is_traced, axes)):
        return squeeze(x, axes)
    return drop_axes(
        x, list_by_axis("Squeeze", axes, [True] * len(axes), [False] * x.ndim), len(axes)
    )


@converts("Unsqueeze")
def _unsqueeze(node: ForeignNode) -> Array:
    x, axes = node.inputs[0], integers(node, 1, "axes")
    if not any(map(is_traced, axes)):
        return expand_dims(x, axes)
    old = make_vector(list_by_axis("Unsqueeze", axes, [0] * len(axes), [1] * (x.ndim + len(axes))))
    return reshape(x, list_elements(take(concat([[1], get_shape(x)]), old.cumsum() * old)))


@converts("Expand")
def _expand(node: ForeignNode) -> Array:
    x = node.inputs[0]
    return broadcast_like(
        x,
        logical_or(
            make_shape(get_sizes(x)), make_shape(as_sizes("Expand", integers(node, 1, "shape")))
        ),
    )


@converts("ConstantOfShape")
def _filled(node: ForeignNode) -> Array:
    value = reshape(node.attribute("value", asarray(0, DataType.FLOAT)), ())
    return broadcast_like(
        value, make_shape(as_sizes("ConstantOfShape", integers(node, 0, "shape")))
    )


@converts("Range")
def _range(node: ForeignNode) -> Array:
    node._ignore("stash_type")  # ours are rounded once
    return arange(
        read_number(node, 0), read_number(node, 1), read_number(node, 2), node.inputs[0].dtype
    )


def _make_diagonal_offsets(x: Array) -> Array:
    return make_positions(x, x.ndim - 1) - expand_dims(make_positions(x, x.ndim - 2), 1)


@converts("EyeLike")
def _eye(node: ForeignNode) -> Array:
    x, code = node.inputs[0], node.attribute("dtype", None)
    return cast(
        _make_diagonal_offsets(x) == node.attribute("k"),
        x.dtype if code is None else onnx_type(code),
    )


@converts("Trilu")
def _triangle(node: ForeignNode) -> Array:
    x, k = node.inputs[0], read_number(node, 1, 0)
    offsets = _make_diagonal_offsets(x)
    return where(offsets >= k if node.attribute("upper") else offsets <= k, x, asarray(0, x.dtype))


@converts("Tile")
def _tile(node: ForeignNode) -> Array:
    x, counts = node.inputs[0], as_sizes("Tile", integers(node, 1, "repeats"))
    if len(counts) != x.ndim:
        raise ShapeError(f"repeats must have {x.ndim} numbers, got {len(counts)}")
    like = make_shape([n for pair in zip(counts, get_sizes(x), strict=True) for n in pair])
    return merge_axes(broadcast_like(expand_dims(x, range(0, 2 * x.ndim, 2)), like), [2] * x.ndim)


@converts("Slice")
def _slice(node: ForeignNode) -> Array:
    x, starts, axes = node.inputs[0], integers(node, 1, "starts"), integers(node, 3, "axes")
    given = starts, integers(node, 2, "ends"), integers(node, 4, "steps", [1] * len(starts))
    starts, ends, steps = (
        list_by_axis("Slice", axes, part, [usual] * x.ndim)
        for part, usual in zip(given, (0, _END, 1), strict=True)
    )
    for axis, (start, step) in enumerate(zip(starts, steps, strict=True)):
        if (is_traced(step) or step < 0) and (is_traced(start) or start < -1):
            # Going backwards from before the first element, Python takes nothing, and ONNX that one.
            starts[axis] = choose(start < -size(x, axis), 0, start)
    return x[tuple(map(slice, starts, ends, steps))]


def cut(x: Array, axis: int, lengths: list[Any]) -> list[Array]:
    """Return the parts of these lengths, which must cover the axis."""
    axis, ends = check_axis("Split", axis, x.ndim), [0, *itertools.accumulate(lengths)]
    holds = ends[-1] == size(x, axis)
    if holds is not True:
        x = assert_that(
            x, holds, ends[-1], "Split", "the lengths must add up to the size of the axis"
        )
    return [x[make_axis_key(axis, slice(*pair))] for pair in itertools.pairwise(ends)]


@converts("Split")
def _split(node: ForeignNode) -> Any:
    x, axis, lengths = node.inputs[0], node.attribute("axis"), integers(node, 1, "split")
    count, total = node.attribute("num_outputs", node.output_count), size(x, axis)
    if not lengths:
        part = (total + count - 1) // count
        lengths = [*[part] * (count - 1), total - part * (count - 1)]
    return cut(x, axis, lengths)


def pad_or_cut(x: Array, axis: int, before: Any, after: Any, mode: Any, value: Array) -> Array:
    """Return `x` with a margin on one axis. A negative width cuts; a width may be traced."""
    if not is_traced(before) and not is_traced(after) and before == after == 0:
        return x
    cuts = slice(choose(before < 0, -before, 0), choose(after < 0, after, _END))
    before, after = (choose(n < 0, 0, n) for n in (before, after))
    if mode != "constant":
        x = x[make_axis_key(axis, cuts)]
        length = size(x, axis)
        return take(x, find_margin_sources(arange(-before, length + after), length, mode), axis)
    return pad_constant(x, [(before, after)], value, axis)[make_axis_key(axis, cuts)]


@converts("Pad")
def _pad(node: ForeignNode) -> Array:
    x, widths, axes = node.inputs[0], integers(node, 1, "pads"), integers(node, 3, "axes")
    mode, value = node._read_choice("mode", ("constant", "reflect", "edge", "wrap")), node.input(2)
    value = (
        asarray(node.attribute("value", 0)).astype(x.dtype) if value is None else reshape(value, ())
    )
    half = len(widths) // 2
    if len(widths) != 2 * (x.ndim if axes is None else len(axes)):
        raise ShapeError(f"pads must have two numbers for each axis, got {len(widths)}")
    sides = (
        list_by_axis("Pad", axes, part, [0] * x.ndim) for part in (widths[:half], widths[half:])
    )
    for axis, (before, after) in enumerate(zip(*sides, strict=True)):
        x = pad_or_cut(x, axis, before, after, mode, value)
    return x


def _swap_channels(x: Array, outer: Any, inner: Any) -> Array:
    """Take the channels as a matrix of these sizes, and transpose it."""
    sizes = [*get_sizes(x, [0]), *as_sizes("blocksize", [outer, inner]), *get_sizes(x, (2, 3))]
    return merge_axes(transpose(reshape_to(x, sizes), (0, 2, 1, 3, 4)), (1, 2, 1, 1))


@converts("DepthToSpace")
def _depth_to_space(node: ForeignNode) -> Array:
    x, block = node.inputs[0], node.attribute("blocksize")
    if node._read_choice("mode", ("DCR", "CRD"), "DCR") == "CRD":
        x = _swap_channels(x, size(x, 1) // block**2, block**2)
    return depth_to_space(x, block)


@converts("SpaceToDepth")
def _space_to_depth(node: ForeignNode) -> Array:
    x, block = node.inputs[0], node.attribute("blocksize")
    y, mode = space_to_depth(x, block), node._read_choice("mode", ("DCR", "CRD"), "DCR")
    return y if mode == "DCR" else _swap_channels(y, block**2, size(x, 1))
