"""`pad` with all of NumPy's modes. Those that only copy are the engine's own."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, Literal, get_args

from nd4py._core.arrays.lib import as_operand, asarray
from nd4py._core.errors import ShapeError, UnsupportedOpError
from nd4py._ops import padding
from nd4py._ops.creation import linspace
from nd4py._ops.elementwise.rounding import rint
from nd4py._ops.manipulation import flip
from nd4py._ops.padding import check_pairs, read_pad_widths
from nd4py._ops.statistics.quantiles import median
from nd4py._prims import reductions
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.shape import broadcast_like, cast, concat
from nd4py._prims.symbolic_shapes import copy_array, make_shape, move_axis, replace_size
from nd4py._prims.validation import check_integers, get_known_size
from nd4py._routines.grids import ndindex

Mode = Literal[
    "constant",
    "edge",
    "empty",
    "linear_ramp",
    "maximum",
    "mean",
    "median",
    "minimum",
    "reflect",
    "symmetric",
    "wrap",
]
_STATISTICS: dict[str, Any] = {
    "maximum": reductions.max,
    "mean": reductions.mean,
    "median": median,
    "minimum": reductions.min,
}
_OPTIONS = {
    "linear_ramp": "end_values",
    **dict.fromkeys(_STATISTICS, "stat_length"),
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
}


def _reflect_oddly(x: Any, widths: tuple[int, ...], mode: str) -> Any:
    """Extend axis 0 by point reflections about its ends, as often as the widths need."""
    skip, length = int(mode == "reflect"), get_known_size("pad", x, 0)
    if length == 1:
        return padding.pad(x, {0: widths}, "edge")
    before, after = widths
    while before or after:
        reach = (len(x) - skip) // (length - skip) * (length - skip)  # whole periods
        first, last = (
            flip(y[skip : skip + min(n, reach)], 0) for y, n in ((x, before), (x[::-1], after))
        )
        x = cast(concat([2 * x[:1] - first, x, flip(2 * x[-1:] - last, 0)]), x.dtype)
        before, after = before - len(first), after - len(last)
    return x


def _make_margin(x: Any, width: int, mode: str, option: Any) -> Array:
    """Return what goes before axis 0."""
    if mode == "linear_ramp":
        return linspace(option, x[0], width, endpoint=False, dtype=x.dtype)  # type: ignore[no-any-return]
    value = _STATISTICS[mode](x[:option], 0, keepdims=True)
    value = value if x.dtype.kind in "bfc" or value.dtype is x.dtype else rint(value)
    return broadcast_like(cast(value, x.dtype), make_shape(replace_size(x, 0, width)))


def _pad_by_function(x: Any, margins: list[tuple[int, ...]], fill: Any, options: Any) -> Array:
    try:
        inspect.signature(fill).bind(x, margins, 0, options)
    except (TypeError, ValueError):
        raise TypeError(
            f"pad: mode must be a name or a function of (vector, widths, axis, kwargs), got {fill!r}"
        ) from None
    padded = padding.pad(x, margins)
    for axis, widths in enumerate(margins):
        vectors = move_axis(padded, axis, -1)
        for key in ndindex(vectors.shape[:-1]):
            fill(vectors[(*key, ...)], widths, axis, options)
    return padded


def pad(
    array: ArrayLike,
    pad_width: Any,
    mode: Mode | Callable[..., Any] = "constant",
    *,
    constant_values: ArrayLike = 0,
    **kwargs: Any,
) -> Array:
    """Return `array` with a margin. `pad_width` is a width, a pair (before, after), or a pair per axis.

    A "constant" margin holds `constant_values`, given in the same way, and a "linear_ramp" runs to
    `end_values`. It may also repeat the "edge", "wrap" around, or mirror the array about its edge
    ("reflect") or beyond it ("symmetric"), upside down with `reflect_type="odd"`. "maximum", "mean",
    "median" and "minimum" are those of the `stat_length` nearest elements, by default of all. A function
    `mode(vector, widths, axis, kwargs)` fills the ends of each padded vector in place.

    >>> nd.pad([1, 2, 3], (2, 1), mode="reflect").tolist()
    [3, 2, 1, 2, 3, 2]
    """
    given = result = as_operand(array, "pad")
    if callable(mode):
        return _pad_by_function(given, read_pad_widths(pad_width, given.ndim), mode, kwargs)
    if mode not in get_args(Mode):
        raise UnsupportedOpError(f"pad: mode must be one of {get_args(Mode)}, got {mode!r}")
    if unknown := kwargs.keys() - {_OPTIONS.get(mode)}:
        raise ValueError(
            f"pad: mode {mode!r} takes {_OPTIONS.get(mode, 'no option')}, got {min(unknown)}"
        )
    option = kwargs.get(_OPTIONS.get(mode, ""))
    if mode in ("constant", "empty"):
        return padding.pad(given, pad_width, constant_values=constant_values)
    if mode in ("edge", "wrap", "reflect", "symmetric") and option != "odd":
        if option not in (None, "even"):
            raise ValueError(f"pad: reflect_type must be 'even' or 'odd', got {option!r}")
        return padding.pad(given, pad_width, mode)
    pairs: Any = [(None, None)] * given.ndim
    if mode == "linear_ramp":
        pairs = check_pairs("end_values", 0 if option is None else option, given.ndim)
    elif mode in _STATISTICS and option is not None:
        lengths = check_pairs("stat_length", option, given.ndim).tolist()
        pairs = [check_integers("pad", "stat_length", pair, 1) for pair in lengths]
    for axis, widths in enumerate(read_pad_widths(pad_width, given.ndim)):
        if not any(widths):
            continue
        if given._dims[axis] == 0:
            raise ShapeError(
                f"pad: mode {mode!r} needs axis {axis} not empty, got shape {given.shape}"
            )
        rows = move_axis(result, axis, 0)
        if mode in ("reflect", "symmetric"):
            rows = _reflect_oddly(rows, widths, mode)
        else:
            first = _make_margin(rows, widths[0], mode, pairs[axis][0])
            rows = concat(
                [first, rows, _make_margin(rows[::-1], widths[1], mode, pairs[axis][1])[::-1]]
            )
        result = move_axis(rows, 0, axis)
    return copy_array(given) if result is given else asarray(result, order="C")
