"""Moving blocks of pixels into the channels or the batch, and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from nd4py._core.arrays.lib import as_operand
from nd4py._core.errors import ShapeError
from nd4py.nn._arguments import Layout, has_channels_last, per_axis
from nd4py.ops._arguments import operand
from nd4py.ops._dimensions import Size, as_size, copied, moved, reshaped, sizes_of
from nd4py.ops._record import Array, ArrayLike, Ints
from nd4py.ops._shapes import merge_axes, require, transpose
from nd4py.ops._sizes import size

__all__ = ["batch_to_space", "depth_to_space", "space_to_batch", "space_to_depth"]


def _divided(name: str, what: str, x: Array, axis: int, parts: int) -> Size:
    """Return a size divided by `parts`."""
    need, length = f"{what} must be a multiple of {parts}", x._dims[axis]
    if length < 0:
        found = as_operand(size(x, axis), name)
        found = require(found, found % parts == 0, found, name, need)
        return as_size(name, found // parts)
    if length % parts:
        raise ShapeError(f"{name}: {need}, got {length}")
    return length // parts


def from_space(name: str, x: Array, block: Sequence[int], to_batch: bool) -> Array:
    """Move blocks of the axes after the first. With `to_batch`, any number of axes may follow those."""
    rank, split = len(block), []
    for axis, count in enumerate(block, 1):
        split += [_divided(name, "the size of each spatial axis", x, axis, count), count]
    x = reshaped(x, [*sizes_of(x, [0]), *split, *sizes_of(x)[rank + 1 :]])
    places, within = range(1, 2 * rank, 2), range(2, 2 * rank + 1, 2)
    rest = range(2 * rank + 1, x.ndim)
    ones = [1] * (rank + len(rest))
    if to_batch:
        return merge_axes(transpose(x, [*within, 0, *places, *rest]), [rank + 1, *ones])
    return merge_axes(transpose(x, [0, *places, *within, *rest]), [*ones, rank + 1])


def to_space(name: str, x: Array, block: Sequence[int], from_batch: bool) -> Array:
    """Undo `from_space`."""
    rank, (batch, *others) = len(block), sizes_of(x)
    if from_batch:
        batch = _divided(name, "the size of the batch", x, 0, math.prod(block))
        x = reshaped(x, [*block, batch, *others])
        order = [rank, *(n for axis in range(rank) for n in (rank + 1 + axis, axis))]
    else:
        channels = _divided(name, "the number of channels", x, -1, math.prod(block))
        x = reshaped(x, [batch, *others[:-1], *block, channels])
        order = [0, *(n for axis in range(1, rank + 1) for n in (axis, rank + axis))]
    rest = range(2 * rank + 1, x.ndim)
    return merge_axes(transpose(x, [*order, *rest]), [1, *[2] * rank, *[1] * len(rest)])


def _in_layout(
    move: Callable[..., Array], name: str, x: ArrayLike, block: Ints, layout: Layout, batch: bool
) -> Array:
    x = operand(name, "x", x, 3, 5)
    sizes = per_axis(name, "block_size", block, x.ndim - 2)
    if has_channels_last(name, layout):
        return copied(move(name, x, sizes, batch))
    return copied(moved(move(name, moved(x, 1, -1), sizes, batch), -1, 1))


def space_to_depth(x: ArrayLike, /, block_size: Ints, *, layout: Layout = "NCHW") -> Array:
    """Return images of 1 to 3 spatial axes in which each block of pixels has become one pixel.

    In its channels, the place in the block counts slowest and the old channel fastest, as in TensorFlow.

    >>> nd.nn.space_to_depth([[[0, 1, 2, 3]]], 2).tolist()
    [[[0, 2], [1, 3]]]
    """
    return _in_layout(from_space, "space_to_depth", x, block_size, layout, False)


def depth_to_space(x: ArrayLike, /, block_size: Ints, *, layout: Layout = "NCHW") -> Array:
    """Return the inverse of `space_to_depth`.

    >>> nd.nn.depth_to_space([[[0, 2], [1, 3]]], 2).tolist()
    [[[0, 1, 2, 3]]]
    """
    return _in_layout(to_space, "depth_to_space", x, block_size, layout, False)


def space_to_batch(x: ArrayLike, /, block_size: Ints, *, layout: Layout = "NCHW") -> Array:
    """Return a batch of smaller images for each place in a block of pixels, one batch after another.

    >>> nd.nn.space_to_batch([[[0, 1, 2, 3]]], 2).tolist()
    [[[0, 2]], [[1, 3]]]
    """
    return _in_layout(from_space, "space_to_batch", x, block_size, layout, True)


def batch_to_space(x: ArrayLike, /, block_size: Ints, *, layout: Layout = "NCHW") -> Array:
    """Return the inverse of `space_to_batch`.

    >>> nd.nn.batch_to_space([[[0, 2]], [[1, 3]]], 2).tolist()
    [[[0, 1, 2, 3]]]
    """
    return _in_layout(to_space, "batch_to_space", x, block_size, layout, True)
