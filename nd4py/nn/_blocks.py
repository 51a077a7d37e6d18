"""Moving blocks of pixels into the channels or the batch, and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from nd4py._core.arrays.lib import as_operand
from nd4py._core.errors import ShapeError
from nd4py._ops.array_api import size
from nd4py._prims.asserts import assert_that
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py._prims.shape import merge_axes, transpose
from nd4py._prims.symbolic_shapes import Size, as_size, copy_array, get_sizes, move_axis, reshape_to
from nd4py._prims.validation import check_operand
from nd4py.nn._arguments import Layout, check_per_axis, has_channels_last


def _divide_size(name: str, what: str, x: Array, axis: int, parts: int) -> Size:
    """Return a size divided by `parts`."""
    need, length = f"{what} must be a multiple of {parts}", x._dims[axis]
    if length < 0:
        found = as_operand(size(x, axis), name)
        found = assert_that(found, found % parts == 0, found, name, need)
        return as_size(name, found // parts)
    if length % parts:
        raise ShapeError(f"{name}: {need}, got {length}")
    return length // parts


def from_space(name: str, x: Array, block: Sequence[int], to_batch: bool) -> Array:
    """Move blocks of the axes after the first. With `to_batch`, any number of axes may follow those."""
    rank, split = len(block), []
    for axis, count in enumerate(block, 1):
        split += [_divide_size(name, "the size of each spatial axis", x, axis, count), count]
    x = reshape_to(x, [*get_sizes(x, [0]), *split, *get_sizes(x)[rank + 1 :]])
    places, within = range(1, 2 * rank, 2), range(2, 2 * rank + 1, 2)
    rest = range(2 * rank + 1, x.ndim)
    ones = [1] * (rank + len(rest))
    if to_batch:
        return merge_axes(transpose(x, [*within, 0, *places, *rest]), [rank + 1, *ones])
    return merge_axes(transpose(x, [0, *places, *within, *rest]), [*ones, rank + 1])


def to_space(name: str, x: Array, block: Sequence[int], from_batch: bool) -> Array:
    """Undo `from_space`."""
    rank, (batch, *others) = len(block), get_sizes(x)
    if from_batch:
        batch = _divide_size(name, "the size of the batch", x, 0, math.prod(block))
        x = reshape_to(x, [*block, batch, *others])
        order = [rank, *(n for axis in range(rank) for n in (rank + 1 + axis, axis))]
    else:
        channels = _divide_size(name, "the number of channels", x, -1, math.prod(block))
        x = reshape_to(x, [batch, *others[:-1], *block, channels])
        order = [0, *(n for axis in range(1, rank + 1) for n in (axis, rank + axis))]
    rest = range(2 * rank + 1, x.ndim)
    return merge_axes(transpose(x, [*order, *rest]), [1, *[2] * rank, *[1] * len(rest)])


def _apply_in_layout(
    move: Callable[..., Array], name: str, x: ArrayLike, block: Ints, layout: Layout, batch: bool
) -> Array:
    x = check_operand(name, "x", x, 3, 5)
    sizes = check_per_axis(name, "block_size", block, x.ndim - 2)
    if has_channels_last(name, layout):
        return copy_array(move(name, x, sizes, batch))
    return copy_array(move_axis(move(name, move_axis(x, 1, -1), sizes, batch), -1, 1))


def space_to_depth(x: ArrayLike, /, block_size: Ints, *, layout: Layout = "NCHW") -> Array:
    """Return images of 1 to 3 spatial axes in which each block of pixels has become one pixel.

    In its channels, the place in the block counts slowest and the old channel fastest, as in TensorFlow.

    >>> nd.nn.space_to_depth([[[0, 1, 2, 3]]], 2).tolist()
    [[[0, 2], [1, 3]]]
    """
    return _apply_in_layout(from_space, "space_to_depth", x, block_size, layout, False)


def depth_to_space(x: ArrayLike, /, block_size: Ints, *, layout: Layout = "NCHW") -> Array:
    """Return the inverse of `space_to_depth`.

    >>> nd.nn.depth_to_space([[[0, 2], [1, 3]]], 2).tolist()
    [[[0, 1, 2, 3]]]
    """
    return _apply_in_layout(to_space, "depth_to_space", x, block_size, layout, False)


def space_to_batch(x: ArrayLike, /, block_size: Ints, *, layout: Layout = "NCHW") -> Array:
    """Return a batch of smaller images for each place in a block of pixels, one batch after another.

    >>> nd.nn.space_to_batch([[[0, 1, 2, 3]]], 2).tolist()
    [[[0, 2]], [[1, 3]]]
    """
    return _apply_in_layout(from_space, "space_to_batch", x, block_size, layout, True)


def batch_to_space(x: ArrayLike, /, block_size: Ints, *, layout: Layout = "NCHW") -> Array:
    """Return the inverse of `space_to_batch`.

    >>> nd.nn.batch_to_space([[[0, 2]], [[1, 3]]], 2).tolist()
    [[[0, 1, 2, 3]]]
    """
    return _apply_in_layout(to_space, "batch_to_space", x, block_size, layout, True)
