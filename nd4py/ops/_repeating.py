"""New arrays that repeat, rotate or extend another."""

from __future__ import annotations

import math
from typing import Any, Literal, get_args

from nd4py._core.arrays.lib import NDArray, as_operand, new_filled
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError, UnsupportedOpError
from nd4py.ops._arguments import flat_unless, integer, integers, is_sequence, operand
from nd4py.ops._arithmetic import maximum, minimum
from nd4py.ops._creation import arange, positions
from nd4py.ops._dimensions import along, at_least, copied, filled, resized, sized, sizes_of
from nd4py.ops._logic import where
from nd4py.ops._picking import pick, scatter
from nd4py.ops._record import Array, ArrayLike, Ints, shown_shape
from nd4py.ops._reductions import extreme_or
from nd4py.ops._replaying import replayed
from nd4py.ops._scans import cumulative_sum
from nd4py.ops._shapes import (
    astype,
    broadcast_like,
    cast,
    check_axis,
    concat,
    expand_dims,
    merge_axes,
    require,
    require_shape,
    reshape_like,
)
from nd4py.ops._sizes import size
from nd4py.ops._wrapping import method

__all__ = ["pad", "repeat", "roll", "tile"]

PadMode = Literal["constant", "edge", "reflect", "symmetric", "wrap"]


def _spread(x: Array, axis: int, count: int, each: bool) -> Array:
    """Return a new array that has each slice along `axis`, or else the whole axis, `count` times."""
    apart = expand_dims(x, axis + each)
    repeated = copied(broadcast_like(apart, sized(resized(apart, axis + each, count))))
    return merge_axes(repeated, [2 if place == axis else 1 for place in range(x.ndim)])


@replayed
def tile(x: ArrayLike, /, reps: Ints) -> Array:
    """Return `x` repeated as a whole, `reps` times along each axis. Missing axes come first.

    >>> nd.tile([1, 2], (2, 2)).tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    counts = integers("tile", "reps", reps, 0)
    given = result = at_least(as_operand(x, "tile"), len(counts))
    for axis, count in zip(reversed(range(given.ndim)), reversed(counts), strict=False):
        result = result if count == 1 else _spread(result, axis, count, False)
    return copied(given) if result is given else result


@method
@replayed
def repeat(x: ArrayLike, /, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Return each slice along `axis` so many times, by one count or one each; None flattens `x`.

    >>> nd.repeat([7, 8, 9], [2, 0, 1]).tolist()
    [7, 7, 9]
    """
    x, axis = flat_unless("repeat", x, axis)
    counts = operand("repeat", "repeats", repeats, 0, 1)
    if counts.dtype.kind not in "biu" and counts._dims != (0,):
        raise DataTypeError(f"repeat: repeats must be integers, got {counts.dtype}")
    if isinstance(counts, NDArray) and counts.size == 1:
        return _spread(x, axis, integer("repeat", "repeats", counts.item(), 0), True)
    line = sized(sizes_of(x, [axis]))
    counts = require_shape(counts, line, "repeat", "repeats must broadcast to the shape", True)
    counts = broadcast_like(cast(counts, DataType.LONG), line)
    least, total = extreme_or(counts, "min", 0), counts.sum(dtype=DataType.DOUBLE)
    counts = require(
        counts, total < 2.0**63, total, "repeat", "the sum of repeats must fit 64 bits"
    )
    ends = cumulative_sum(
        require(counts, least >= 0, least, "repeat", "repeats must be at least 0")
    )
    # Marking where each slice's copies end, and adding the marks up, numbers the copies.
    blank = filled(sizes_of(arange(counts.sum() + 1)), 0, DataType.LONG)
    return pick(
        x, [cumulative_sum(scatter(blank, 1, [ends], "repeat", 0, "add")[:-1])], "repeat", axis
    )


@replayed
def roll(x: ArrayLike, /, shift: Ints, axis: Ints | None = None) -> Array:
    """Return `x` with its elements moved on by `shift`, and those that fall off at the front.

    Without an `axis` it rolls as one vector.

    >>> nd.roll([1, 2, 3], 1).tolist()
    [3, 1, 2]
    """
    given = as_operand(x, "roll")
    if axis is None:
        return reshape_like(roll(merge_axes(given, given.ndim), shift, 0), given)
    shifts, axes = integers("roll", "shift", shift), integers("roll", "axis", axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ShapeError(
            f"roll: shift must have one number or {len(axes)}, as axis has, got {len(shifts)}"
        )
    result = given
    for turn in range(max(len(shifts), len(axes)) if shifts and axes else 0):
        steps, place = (
            shifts[turn % len(shifts)],
            check_axis("roll", axes[turn % len(axes)], given.ndim),
        )
        if given._dims[place] < 0:
            # Positions below 0 count from the end.
            sources = positions(given, place) - steps % size(given, place)
            result = pick(result, [sources], "roll", place)
        elif cut := -steps % max(given._dims[place], 1):
            parts = [result[along(place, part)] for part in (slice(cut, None), slice(cut))]
            result = concat(parts, place)
    return copied(given) if result is given else result


def _pairs(what: str, given: Any, ndim: int, dtype: DataType | None = None) -> Array:
    """Return an argument that has a value before and one after each axis."""
    values = as_operand(given, "pad", dtype)
    try:
        return broadcast_like(values, sized([ndim, 2]))
    except ShapeError:
        raise ShapeError(
            f"pad: {what} must be a number, a pair or {ndim} pairs, got shape {shown_shape(values)}"
        ) from None


def margin_sources(places: Array, length: Array | int, mode: PadMode) -> Array:
    """Return the indices that places outside an axis copy from."""
    if mode == "edge":
        return minimum(maximum(places, 0), length - 1)
    if mode == "wrap":
        return places % length
    period = 2 * length - 2 * (mode == "reflect")
    phase = places % maximum(period, 1)
    return where(phase < length, phase, period - phase - (mode == "symmetric"))


def _margins(
    x: Array, axis: int, widths: tuple[int, ...], mode: PadMode, values: Array
) -> list[Array]:
    if mode == "constant":
        blocks = (sized(resized(x, axis, width)) for width in widths)
        return [broadcast_like(values[axis, side], like) for side, like in enumerate(blocks)]
    length = size(x, axis)
    places = arange(-widths[0], 0), arange(widths[1]) + length
    return [pick(x, [margin_sources(p, length, mode)], "pad", axis) for p in places]


def _padded_in_place(
    x: NDArray, margins: list[tuple[int, ...]], mode: PadMode, values: Array
) -> Array:
    """Copy `x` once, where joining its margins on would copy it for each axis."""
    pairs = list(zip(x.shape, margins, strict=True))
    whole = new_filled("pad", [n + sum(widths) for n, widths in pairs], None, x.dtype, "C")
    done = [slice(widths[0], widths[0] + n) for n, widths in pairs]
    whole[*done, ...] = x
    for axis, widths in enumerate(margins):
        if any(widths):
            ends = _margins(whole[*done], axis, widths, mode, values)
            for end, part in zip(
                ends, (slice(widths[0]), slice(done[axis].stop, None)), strict=True
            ):
                done[axis] = part
                whole[*done] = end
            done[axis] = slice(None)
    return whole


@replayed
def pad(
    x: ArrayLike, /, pad_width: Any, mode: PadMode = "constant", *, constant_values: ArrayLike = 0
) -> Array:
    """Return `x` with a margin. `pad_width` is a width, a pair (before, after), or a pair per axis.

    The margin holds `constant_values`, given in the same way, or repeats the "edge", or mirrors the
    array about its edge ("reflect") or beyond it ("symmetric"), or "wrap"s around.

    >>> nd.pad([1, 2, 3], (2, 1), mode="reflect").tolist()
    [3, 2, 1, 2, 3, 2]
    """
    given = result = as_operand(x, "pad")
    if mode not in get_args(PadMode):
        raise UnsupportedOpError(f"pad: mode must be one of {get_args(PadMode)}, got {mode!r}")
    if isinstance(pad_width, dict):
        by_axis = {check_axis("pad", axis, given.ndim): w for axis, w in pad_width.items()}
        chosen = (by_axis.get(axis, 0) for axis in range(given.ndim))
        pad_width = [w if is_sequence(w) else (w, w) for w in chosen]
    values = astype(
        _pairs("constant_values", constant_values, given.ndim, given.dtype), given.dtype
    )
    pairs = _pairs("pad_width", pad_width, given.ndim).tolist()
    margins = [integers("pad", "pad_width", pair, 0) for pair in pairs]
    padded = [size + sum(widths) for size, widths in zip(given._dims, margins, strict=True)]
    # Axis after axis would fill the memory before it overflowed.
    if min(given._dims, default=0) > 0 and math.prod(padded) >= 2**63:
        raise ShapeError(f"pad: shape {tuple(padded)} is too large: its size overflows 64 bits")
    if isinstance(given, NDArray) and isinstance(values, NDArray) and given.size:
        return _padded_in_place(given, margins, mode, values)
    for axis, widths in enumerate(margins):
        if mode != "constant" and any(widths) and given._dims[axis] == 0:
            raise ShapeError(
                f"pad: mode {mode!r} needs axis {axis} not empty, got shape {shown_shape(given)}"
            )
        if any(widths):
            first, last = _margins(result, axis, widths, mode, values)
            result = concat([first, result, last], axis)
    return copied(given) if result is given else result
