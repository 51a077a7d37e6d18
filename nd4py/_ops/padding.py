"""New arrays that repeat, rotate, pad or crop another."""

from __future__ import annotations

import math
from typing import Any, Literal

from nd4py._core.arrays.lib import NDArray, as_operand, new_filled, try_repeat
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._ops.array_api import size
from nd4py._ops.cumulative import cumulative_sum
from nd4py._ops.decorators import method
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.asserts import assert_shape, assert_that
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.gather_scatter import gather_nd, scatter
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, Ints, get_public_shape, op
from nd4py._prims.reductions import find_extreme
from nd4py._prims.shape import (
    SECOND,
    broadcast_like,
    cast,
    check_axis,
    concat,
    expand_dims,
    merge_axes,
    reshape_like,
)
from nd4py._prims.symbolic_shapes import (
    broadcast_scalar,
    copy_array,
    expand_to_rank,
    get_sizes,
    make_axis_key,
    make_shape,
    replace_size,
)
from nd4py._prims.validation import (
    check_integer,
    check_integers,
    check_operand,
    flatten_if_no_axis,
    is_sequence,
)

PadMode = Literal["constant", "edge", "reflect", "symmetric", "wrap"]


def _repeat_evenly(x: Array, axis: int, count: int, each: bool) -> Array:
    """Return a new array that has each slice along `axis`, or else the whole axis, `count` times."""
    if not each and 0 < count <= 16:  # one op in place of five
        return concat([x] * count, axis)
    apart = expand_dims(x, axis + each)
    wide = broadcast_like(apart, make_shape(replace_size(apart, axis + each, count)))
    return merge_axes(copy_array(wide), [2 if place == axis else 1 for place in range(x.ndim)])


def tile(x: ArrayLike, /, reps: Ints) -> Array:
    """Return `x` repeated as a whole, `reps` times along each axis. Missing axes come first.

    >>> nd.tile([1, 2], (2, 2)).tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    counts = check_integers("tile", "reps", reps, 0)
    given = result = expand_to_rank(as_operand(x, "tile"), len(counts))
    for axis, count in zip(reversed(range(given.ndim)), reversed(counts), strict=False):
        result = result if count == 1 else _repeat_evenly(result, axis, count, False)
    return copy_array(given) if result is given else result


@method
def repeat(x: ArrayLike, /, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Return each slice along `axis` so many times, by one count or one each; None flattens `x`.

    >>> nd.repeat([7, 8, 9], [2, 0, 1]).tolist()
    [7, 7, 9]
    """
    x, axis = flatten_if_no_axis("repeat", x, axis)
    counts = check_operand("repeat", "repeats", repeats, 0, 1)
    if (repeated := try_repeat(x, counts, axis)) is not None:
        return repeated
    if counts.dtype.kind not in "biu" and counts._dims != (0,):
        raise DataTypeError(f"repeat: repeats must be integers, got {counts.dtype}")
    if isinstance(counts, NDArray) and counts.size == 1:
        return _repeat_evenly(x, axis, check_integer("repeat", "repeats", counts.item(), 0), True)
    line = make_shape(get_sizes(x, [axis]))
    counts = assert_shape(counts, line, "repeat", "repeats must broadcast to the shape", True)
    counts = broadcast_like(cast(counts, DataType.LONG), line)
    least, total = find_extreme(counts, "min", 0), counts.sum(dtype=DataType.DOUBLE)
    need = "the sum of repeats must fit 64 bits"
    counts = assert_that(counts, total < 2.0**63, total, "repeat", need)
    counts = assert_that(counts, least >= 0, least, "repeat", "repeats must be at least 0")
    # Marking where each slice's copies end, and adding the marks up, numbers the copies.
    zeros = broadcast_scalar(get_sizes(arange(counts.sum() + 1)), 0, DataType.LONG)
    marks = scatter(zeros, 1, [cumulative_sum(counts)], "repeat", 0, "add")
    return gather_nd(x, [cumulative_sum(marks[:-1])], "repeat", axis)


def roll(x: ArrayLike, /, shift: Ints, axis: Ints | None = None) -> Array:
    """Return `x` with its elements moved on by `shift`, and those that fall off at the front.

    Without an `axis` it rolls as one vector.

    >>> nd.roll([1, 2, 3], 1).tolist()
    [3, 1, 2]
    """
    given = as_operand(x, "roll")
    if axis is None:
        return reshape_like(roll(merge_axes(given, given.ndim), shift, 0), given)
    shifts, axes = check_integers("roll", "shift", shift), check_integers("roll", "axis", axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        need = f"shift must have one number or {len(axes)}, as axis has"
        raise ShapeError(f"roll: {need}, got {len(shifts)}")
    result = given
    for turn in range(max(len(shifts), len(axes)) if shifts and axes else 0):
        steps = shifts[turn % len(shifts)]
        place = check_axis("roll", axes[turn % len(axes)], given.ndim)
        if given._dims[place] < 0:
            # Positions below 0 count from the end.
            sources = make_positions(given, place) - steps % size(given, place)
            result = gather_nd(result, [sources], "roll", place)
        elif cut := -steps % max(given._dims[place], 1):
            parts = [result[make_axis_key(place, part)] for part in (slice(cut, None), slice(cut))]
            result = concat(parts, place)
    return copy_array(given) if result is given else result


def check_pairs(what: str, given: Any, ndim: int, dtype: DataType | None = None) -> Array:
    """Return an argument that has a value before and one after each axis."""
    values = as_operand(given, "pad", dtype)
    try:
        return broadcast_like(values, make_shape([ndim, 2]))
    except ShapeError:
        need = f"{what} must be a number, a pair or {ndim} pairs"
        raise ShapeError(f"pad: {need}, got shape {get_public_shape(values)}") from None


def find_margin_sources(places: Array, length: Array | int, mode: PadMode) -> Array:
    """Return the indices that places outside an axis copy from."""
    if mode == "edge":
        return minimum(maximum(places, 0), length - 1)
    if mode == "wrap":
        return places % length
    period = 2 * length - 2 * (mode == "reflect")
    phase = places % maximum(period, 1)
    return where(phase < length, phase, period - phase - (mode == "symmetric"))


def _make_margins(
    x: Array, axis: int, widths: tuple[int, ...], mode: PadMode, values: Array
) -> list[Array]:
    if mode == "constant":
        blocks = (make_shape(replace_size(x, axis, width)) for width in widths)
        return [broadcast_like(values[axis, side], like) for side, like in enumerate(blocks)]
    length = size(x, axis)
    places = concat([arange(-widths[0], 0), arange(widths[1]) + length])
    sources = find_margin_sources(places, length, mode)
    return [gather_nd(x, [p], "pad", axis) for p in (sources[: widths[0]], sources[widths[0] :])]


def _pad_in_place(
    x: NDArray, margins: list[tuple[int, ...]], mode: PadMode, values: Array
) -> Array:
    """Copy `x` once, where joining its margins on would copy it for each axis."""
    pairs = list(zip(x.shape, margins, strict=True))
    whole = new_filled("pad", [n + sum(widths) for n, widths in pairs], None, x.dtype, "C")
    done = [slice(widths[0], widths[0] + n) for n, widths in pairs]
    whole[*done, ...] = x
    for axis, widths in enumerate(margins):
        if any(widths):
            if mode == "constant":
                first, last = values[axis, 0], values[axis, 1]
            else:
                first, last = _make_margins(whole[*done], axis, widths, mode, values)
            for end, part in (first, slice(widths[0])), (last, slice(done[axis].stop, None)):
                done[axis] = part
                whole[*done] = end
            done[axis] = slice(None)
    return whole


def read_pad_widths(pad_width: Any, ndim: int) -> list[tuple[int, ...]]:
    """Return the widths before and after each axis."""
    if isinstance(pad_width, dict):
        by_axis = {check_axis("pad", axis, ndim): w for axis, w in pad_width.items()}
        chosen = (by_axis.get(axis, 0) for axis in range(ndim))
        pad_width = [w if is_sequence(w) else (w, w) for w in chosen]
    pairs = check_pairs("pad_width", pad_width, ndim).tolist()
    return [check_integers("pad", "pad_width", pair, 0) for pair in pairs]


def pad(
    x: ArrayLike, /, pad_width: Any, mode: PadMode = "constant", *, constant_values: ArrayLike = 0
) -> Array:
    """Return `x` with a margin of constants or of its own elements. `nd.pad` adds the other modes."""
    given = result = as_operand(x, "pad")
    values = check_pairs("constant_values", constant_values, given.ndim, given.dtype)
    values = cast(values, given.dtype)
    margins = read_pad_widths(pad_width, given.ndim)
    padded = [size + sum(widths) for size, widths in zip(given._dims, margins, strict=True)]
    # Axis after axis would fill the memory before it overflowed.
    if min(given._dims, default=0) > 0 and math.prod(padded) >= 2**63:
        raise ShapeError(f"pad: shape {tuple(padded)} is too large: its size overflows 64 bits")
    if isinstance(given, NDArray) and isinstance(values, NDArray) and given.size:
        return _pad_in_place(given, margins, mode, values)
    for axis, widths in enumerate(margins):
        if mode != "constant" and any(widths) and given._dims[axis] == 0:
            shape = get_public_shape(given)
            raise ShapeError(f"pad: mode {mode!r} needs axis {axis} not empty, got shape {shape}")
        if any(widths):
            first, last = _make_margins(result, axis, widths, mode, values)
            result = concat([first, result, last], axis)
    return copy_array(given) if result is given else result


def _fit_grad(grad: Array, _out: Array, x: Array, _like: Array) -> Array:
    return pad_or_crop_like(grad, x)


@op("pad_or_crop", name="fit_like", internal=True, grad=(_fit_grad, None), shape_only=SECOND)
def pad_or_crop_like(x: ArrayLike, like: ArrayLike, /) -> Array:
    """Return `x` with the end of each axis cut off or filled with zeros, to the shape of `like`."""


def pad_or_crop(x: Array, like: Array) -> Array:
    """Return `pad_or_crop_like(x, like)`, adding no op if the shapes are known to be equal."""
    return x if x._dims == like._dims else pad_or_crop_like(x, like)


def pad_or_crop_axis(x: Array, axis: int, size: int | Array) -> Array:
    """Cut or pad one axis to `size`, for which an array stands for that of its last axis."""
    wanted = size if isinstance(size, int) else get_sizes(size, [-1])[0]
    if x._dims[axis] == (size if isinstance(size, int) else size._dims[-1]):
        return x
    return pad_or_crop_like(x, make_shape(replace_size(x, axis, wanted)))
