"""The shape of an array, and views that move, flip, merge and broadcast its axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, get_args

from nd4py._core.arrays.lib import as_operand, bind_method, try_flip, try_ravel
from nd4py._core.errors import GraphError, ShapeError
from nd4py._ops.array_api import size
from nd4py._ops.decorators import method, rename_error
from nd4py._prims.creation import LikeOrder
from nd4py._prims.logic import logical_or
from nd4py._prims.opdef import Array, ArrayLike, Ints, get_public_shape
from nd4py._prims.shape import (
    broadcast_like,
    broadcast_scalar_like,
    check_axis,
    expand_dims,
    merge_axes,
    transpose,
)
from nd4py._prims.symbolic_shapes import (
    Size,
    copy_array,
    expand_to_rank,
    get_sizes,
    make_axis_key,
    make_shape,
)
from nd4py._prims.validation import (
    MOST_PARTS,
    check_axes,
    check_integer,
    check_integers,
    check_operand,
    get_known_size,
)


def permute_dims(x: ArrayLike, /, axes: Ints | None = None) -> Array:
    """Return a view with the axes in the order `axes`: the standard's name for `transpose`.

    >>> nd.permute_dims(nd.zeros((2, 3, 4)), (2, 0, 1)).shape
    (4, 2, 3)
    """
    return transpose(x, axes)


def moveaxis(x: ArrayLike, /, source: Ints, destination: Ints) -> Array:
    """Return a view with the axes `source` at the places `destination`.

    >>> nd.moveaxis(nd.zeros((2, 3, 4)), 0, -1).shape
    (3, 4, 2)
    """
    x = as_operand(x, "moveaxis")
    if type(source) is type(destination) is int:
        order = list(range(x.ndim))
        moved = order.pop(check_axis("moveaxis", source, x.ndim))
        order.insert(check_axis("moveaxis", destination, x.ndim), moved)
        return transpose(x, order)
    old = check_axes("moveaxis", check_integers("moveaxis", "axis", source), x.ndim)
    new = check_axes("moveaxis", check_integers("moveaxis", "axis", destination), x.ndim)
    if len(old) != len(new):
        raise ShapeError(
            f"moveaxis: destination must have {len(old)} axes, as source has, got {len(new)}"
        )
    order = [axis for axis in range(x.ndim) if axis not in old]
    for place, axis in sorted(zip(new, old, strict=True)):
        order.insert(place, axis)
    return transpose(x, order)


@method
def swapaxes(x: ArrayLike, /, axis1: int, axis2: int) -> Array:
    """Return a view with two axes exchanged.

    >>> nd.swapaxes(nd.zeros((2, 3, 4)), 0, 2).shape
    (4, 3, 2)
    """
    x = as_operand(x, "swapaxes")
    first, second = check_axis("swapaxes", axis1, x.ndim), check_axis("swapaxes", axis2, x.ndim)
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return transpose(x, order)


def matrix_transpose(x: ArrayLike, /) -> Array:
    """Return a view with the last two axes exchanged, as `x.mT` does.

    >>> nd.matrix_transpose(nd.zeros((2, 3, 4))).shape
    (2, 4, 3)
    """
    x = check_operand("matrix_transpose", "x", x, 2)
    return transpose(x, (*range(x.ndim - 2), -1, -2))


def flip(x: ArrayLike, /, axis: Ints | None = None) -> Array:
    """Return a view with the order along some axes reversed, by default along all.

    >>> nd.flip([[1, 2], [3, 4]], axis=1).tolist()
    [[2, 1], [4, 3]]
    """
    if (flipped := try_flip(x, axis)) is not None:
        return flipped
    x = as_operand(x, "flip")
    axes = check_axes("flip", axis, x.ndim)
    steps = (slice(None, None, -1 if place in axes else 1) for place in range(x.ndim))
    return x[(*steps, ...)]  # type: ignore[no-any-return]


def _flatten_in_order(name: str, x: ArrayLike, order: LikeOrder) -> Array:
    x = as_operand(x, name)
    if order != "C" and order not in get_args(LikeOrder):
        raise ValueError(f"{name}: order must be one of {get_args(LikeOrder)}, got {order!r}")
    if order in ("K", "A") and not hasattr(x, "strides"):
        raise GraphError(
            f"{name}: order must be 'C' or 'F' for a SameDiff variable, which has no layout, got {order!r}"
        )
    if order == "K":
        x = transpose(x, sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]) or -math.inf))
    elif order == "F" or (order == "A" and x.flags.f_contiguous and not x.flags.c_contiguous):
        x = transpose(x)
    return merge_axes(x, x.ndim)


@method
def ravel(x: ArrayLike, /, order: LikeOrder = "C") -> Array:
    """Return the elements as a contiguous vector, in row-major order or as NumPy reads `order`.

    It is a view if they lie so already.

    >>> nd.ravel([[1, 2], [3, 4]], order="F").tolist()
    [1, 3, 2, 4]
    """
    if order == "C" and (view := try_ravel(x)) is not None:
        return view
    flat = _flatten_in_order("ravel", x, order)
    return copy_array(flat) if hasattr(flat, "flags") and not flat.flags.c_contiguous else flat


@method
def flatten(x: Array, /, order: LikeOrder = "C") -> Array:
    """Return a copy of `ravel`."""
    return copy_array(_flatten_in_order("flatten", x, order))


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Return the views of `x` at each index of an axis.

    >>> [part.tolist() for part in nd.unstack([[1, 2], [3, 4]], axis=1)]
    [[1, 3], [2, 4]]
    """
    x = as_operand(x, "unstack")
    axis = check_axis("unstack", axis, x.ndim)
    count = get_known_size("unstack", x, axis)
    check_integer("unstack", "the size of the axis", count, most=MOST_PARTS)
    return tuple(x[(*make_axis_key(axis, place), ...)] for place in range(count))


def _apply_to_each(name: str, raise_rank: Callable[[Array], Array], arrays: tuple[Any, ...]) -> Any:
    results = tuple(raise_rank(as_operand(x, name)) for x in arrays)
    return results[0] if len(results) == 1 else results


def atleast_1d(*arrays: ArrayLike) -> Any:
    """Return each array with at least one dimension; a tuple for several.

    >>> nd.atleast_1d(3).shape
    (1,)
    """
    return _apply_to_each("atleast_1d", lambda x: expand_to_rank(x, 1), arrays)


def atleast_2d(*arrays: ArrayLike) -> Any:
    """Return each array with at least two dimensions, of which new ones come first.

    >>> nd.atleast_2d([1, 2]).shape
    (1, 2)
    """
    return _apply_to_each("atleast_2d", lambda x: expand_to_rank(x, 2), arrays)


def atleast_3d(*arrays: ArrayLike) -> Any:
    """Return each array with at least three dimensions. A matrix gets a last one.

    >>> nd.atleast_3d([1, 2]).shape
    (1, 2, 1)
    """
    return _apply_to_each(
        "atleast_3d", lambda x: x if x.ndim > 2 else expand_dims(expand_to_rank(x, 2), 2), arrays
    )


def broadcast_shapes(*shapes: Any) -> tuple[Any, ...]:
    """Return the shape that all of these broadcast to. None stands for an unknown size.

    >>> nd.broadcast_shapes((2, 1), (3,))
    (2, 3)
    """
    name = "broadcast_shapes"
    given = [
        [size if size is None else check_integers(name, "a size", size, 0)[0] for size in shape]
        if isinstance(shape, tuple | list)
        else list(check_integers(name, "a size", shape, 0))
        for shape in shapes
    ]
    result = []
    for axis in range(-max(map(len, given), default=0), 0):
        sizes = {shape[axis] for shape in given if -axis <= len(shape)} - {1}
        if len(sizes - {None}) > 1:
            raise ShapeError(
                f"{name}: the shapes must broadcast together, got {', '.join(map(str, shapes))}"
            )
        result.append(next(iter(sizes - {None} or sizes), 1))
    return tuple(result)


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """Return views of the arrays in their common shape. Those that repeat elements are read-only.

    >>> [x.tolist() for x in nd.broadcast_arrays([[1], [2]], [3, 4])]
    [[[1, 1], [2, 2]], [[3, 4], [3, 4]]]
    """
    given = [as_operand(x, "broadcast_arrays") for x in arrays]
    try:
        shape = broadcast_shapes(*map(get_public_shape, given))
    except ShapeError as error:
        raise rename_error(error, "broadcast_arrays") from None
    sizes: list[Size] = list(shape)
    for axis in (axis for axis in range(-len(shape), 0) if shape[axis] is None):
        # Broadcasting vectors finds the size at run time.
        line = broadcast_scalar_like(make_shape([1]), False, bool)
        for x in (x for x in given if -axis <= x.ndim):
            own = broadcast_scalar_like(make_shape(get_sizes(x, [axis])), False, bool)
            line = logical_or(line, own)
        sizes[axis] = line, 0
    like = make_shape(sizes)
    return tuple(x if x._dims == like._dims else broadcast_like(x, like) for x in given)


bind_method("mT", property(matrix_transpose, doc="A view with the last two axes exchanged."))


def ndim(a: ArrayLike, /) -> int:
    """Return the number of axes.

    >>> nd.ndim([[1, 2]])
    2
    """
    return as_operand(a, "ndim").ndim


def shape(a: ArrayLike, /) -> tuple[Any, ...]:
    """Return the `size` of each axis, which is a variable where a graph does not know it yet.

    >>> nd.shape([[1, 2]])
    (1, 2)
    """
    a = as_operand(a, "shape")
    return tuple(size(a, axis) for axis in range(a.ndim))


def fliplr(m: ArrayLike, /) -> Array:
    """Return a view with the order along axis 1 reversed.

    >>> nd.fliplr([[1, 2], [3, 4]]).tolist()
    [[2, 1], [4, 3]]
    """
    return flip(check_operand("fliplr", "m", m, 2), 1)


def flipud(m: ArrayLike, /) -> Array:
    """Return a view with the order along axis 0 reversed.

    >>> nd.flipud([[1, 2], [3, 4]]).tolist()
    [[3, 4], [1, 2]]
    """
    return flip(check_operand("flipud", "m", m, 1), 0)


def rot90(m: ArrayLike, /, k: int = 1, axes: Ints = (0, 1)) -> Array:
    """Return a view after `k` quarter turns from the first of two axes towards the second.

    >>> nd.rot90([[1, 2], [3, 4]]).tolist()
    [[2, 4], [1, 3]]
    """
    m, turns = check_operand("rot90", "m", m, 2), check_integer("rot90", "k", k) % 4
    plane = check_axes("rot90", axes, m.ndim)
    if len(plane) != 2:
        raise ShapeError(f"rot90: axes must be two axes, got {axes}")
    flipped = flip(m, ((), plane[1], plane, plane[0])[turns])
    return swapaxes(flipped, *plane) if turns % 2 else flipped
