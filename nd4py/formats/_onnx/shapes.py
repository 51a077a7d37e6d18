"""ONNX's ops that make, reshape, cut and pad arrays. Their sizes and axes may be known only at run time."""

from __future__ import annotations

import itertools
import math
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._foreign.padding import padded
from nd4py.formats._foreign.values import elements, shape_of, vector
from nd4py.formats._onnx.reductions import without_axes
from nd4py.formats._onnx.table import by_axis, choose, converts, integers, number
from nd4py.nn._blocks import depth_to_space, space_to_depth
from nd4py.ops._creation import arange, positions
from nd4py.ops._dimensions import (
    along,
    as_sizes,
    is_traced,
    reshaped,
    sized,
    sizes_of,
)
from nd4py.ops._logic import logical_or, where
from nd4py.ops._onnx_types import onnx_type
from nd4py.ops._picking import take
from nd4py.ops._record import Array, record_of
from nd4py.ops._repeating import margin_sources
from nd4py.ops._shapes import (
    broadcast_like,
    cast,
    check_axis,
    concat,
    expand_dims,
    merge_axes,
    require,
    reshape,
    squeeze,
    transpose,
)
from nd4py.ops._shapes import size as size_op
from nd4py.ops._sizes import size

_END = 2**63 - 1


@converts("Shape")
def _shape(node: ForeignNode) -> Array:
    x = node.inputs[0]
    return shape_of(x, axes=range(x.ndim)[node.attribute("start", 0) : node.attribute("end", None)])


converts("Size")(lambda node: vector([size(node.inputs[0])])[0])


def _find_dim(n: Any) -> int | None:
    """Return the symbol of a traced number that is the size of one axis."""
    node = n._node if is_traced(n) else None
    if node is None or node.record is not record_of(size_op) or len(node.attrs[0] or ()) != 1:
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
            x = require(
                x, n != 1, n, "Squeeze", "without axes, a size of 1 must be known; see input_shapes"
            )
    if not any(map(is_traced, axes)):
        return squeeze(x, axes)
    return without_axes(
        x, by_axis("Squeeze", axes, [True] * len(axes), [False] * x.ndim), len(axes)
    )


@converts("Unsqueeze")
def _unsqueeze(node: ForeignNode) -> Array:
    x, axes = node.inputs[0], integers(node, 1, "axes")
    if not any(map(is_traced, axes)):
        return expand_dims(x, axes)
    old = vector(by_axis("Unsqueeze", axes, [0] * len(axes), [1] * (x.ndim + len(axes))))
    return reshape(x, elements(take(concat([[1], shape_of(x)]), old.cumsum() * old)))


@converts("Expand")
def _expand(node: ForeignNode) -> Array:
    x = node.inputs[0]
    return broadcast_like(
        x, logical_or(sized(sizes_of(x)), sized(as_sizes("Expand", integers(node, 1, "shape"))))
    )


@converts("ConstantOfShape")
def _filled(node: ForeignNode) -> Array:
    value = reshape(node.attribute("value", asarray(0, DataType.FLOAT)), ())
    return broadcast_like(value, sized(as_sizes("ConstantOfShape", integers(node, 0, "shape"))))


@converts("Range")
def _range(node: ForeignNode) -> Array:
    node._ignore("stash_type")  # ours are rounded once
    return arange(number(node, 0), number(node, 1), number(node, 2), node.inputs[0].dtype)


def _diagonal_offsets(x: Array) -> Array:
    return positions(x, x.ndim - 1) - expand_dims(positions(x, x.ndim - 2), 1)


@converts("EyeLike")
def _eye(node: ForeignNode) -> Array:
    x, code = node.inputs[0], node.attribute("dtype", None)
    return cast(
        _diagonal_offsets(x) == node.attribute("k"), x.dtype if code is None else onnx_type(code)
    )


@converts("Trilu")
def _triangle(node: ForeignNode) -> Array:
    x, k = node.inputs[0], number(node, 1, 0)
    offsets = _diagonal_offsets(x)
    return where(offsets >= k if node.attribute("upper") else offsets <= k, x, asarray(0, x.dtype))


@converts("Tile")
def _tile(node: ForeignNode) -> Array:
    x, counts = node.inputs[0], as_sizes("Tile", integers(node, 1, "repeats"))
    if len(counts) != x.ndim:
        raise ShapeError(f"repeats must have {x.ndim} numbers, got {len(counts)}")
    like = sized([n for pair in zip(counts, sizes_of(x), strict=True) for n in pair])
    return merge_axes(broadcast_like(expand_dims(x, range(0, 2 * x.ndim, 2)), like), [2] * x.ndim)


@converts("Slice")
def _slice(node: ForeignNode) -> Array:
    x, starts, axes = node.inputs[0], integers(node, 1, "starts"), integers(node, 3, "axes")
    given = starts, integers(node, 2, "ends"), integers(node, 4, "steps", [1] * len(starts))
    starts, ends, steps = (
        by_axis("Slice", axes, part, [usual] * x.ndim)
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
        x = require(x, holds, ends[-1], "Split", "the lengths must add up to the size of the axis")
    return [x[along(axis, slice(*pair))] for pair in itertools.pairwise(ends)]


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
        x = x[along(axis, cuts)]
        length = size(x, axis)
        return take(x, margin_sources(arange(-before, length + after), length, mode), axis)
    return padded(x, [(before, after)], value, axis)[along(axis, cuts)]


@converts("Pad")
def _pad(node: ForeignNode) -> Array:
    x, widths, axes = node.inputs[0], integers(node, 1, "pads"), integers(node, 3, "axes")
    mode, value = node._choice("mode", ("constant", "reflect", "edge", "wrap")), node.input(2)
    value = (
        asarray(node.attribute("value", 0)).astype(x.dtype) if value is None else reshape(value, ())
    )
    half = len(widths) // 2
    if len(widths) != 2 * (x.ndim if axes is None else len(axes)):
        raise ShapeError(f"pads must have two numbers for each axis, got {len(widths)}")
    sides = (by_axis("Pad", axes, part, [0] * x.ndim) for part in (widths[:half], widths[half:]))
    for axis, (before, after) in enumerate(zip(*sides, strict=True)):
        x = pad_or_cut(x, axis, before, after, mode, value)
    return x


def _swapped_channels(x: Array, outer: Any, inner: Any) -> Array:
    """Take the channels as a matrix of these sizes, and transpose it."""
    sizes = [*sizes_of(x, [0]), *as_sizes("blocksize", [outer, inner]), *sizes_of(x, (2, 3))]
    return merge_axes(transpose(reshaped(x, sizes), (0, 2, 1, 3, 4)), (1, 2, 1, 1))


@converts("DepthToSpace")
def _depth_to_space(node: ForeignNode) -> Array:
    x, block = node.inputs[0], node.attribute("blocksize")
    if node._choice("mode", ("DCR", "CRD"), "DCR") == "CRD":
        x = _swapped_channels(x, size(x, 1) // block**2, block**2)
    return depth_to_space(x, block)


@converts("SpaceToDepth")
def _space_to_depth(node: ForeignNode) -> Array:
    x, block = node.inputs[0], node.attribute("blocksize")
    y, mode = space_to_depth(x, block), node._choice("mode", ("DCR", "CRD"), "DCR")
    return y if mode == "DCR" else _swapped_channels(y, block**2, size(x, 1))
