"""Convolution and correlation of vectors."""

from __future__ import annotations

from typing import Any, Literal, get_args

from nd4py._core.arrays.lib import as_operand
from nd4py.ops._arithmetic import maximum, minimum
from nd4py.ops._complex import conjugated, from_parts
from nd4py.ops._creation import arange
from nd4py.ops._dimensions import at_least, operand
from nd4py.ops._picking import take
from nd4py.ops._record import Array, ArrayLike, op
from nd4py.ops._shapes import concat, filled_like, require, reshape_like
from nd4py.ops._sizes import size
from nd4py.ops._types import promoted

__all__ = ["convolve", "correlate"]

Mode = Literal["full", "same", "valid"]


def _padded(x: Array, taps: Array) -> Array:
    margin = filled_like(taps[1:], 0, x.dtype)
    return concat([margin, x, margin])


def _inside_by_x(grad: Array, _out: Array, x: Array, taps: Array) -> Array:
    return reshape_like(_inside(_padded(grad, taps), taps[::-1]), x)


def _inside_by_taps(grad: Array, _out: Array, x: Array, taps: Array) -> Array:
    return reshape_like(_inside(x[::-1], grad), taps)


@op("convolve", name="convolve", internal=True, grad=(_inside_by_x, _inside_by_taps))
def _inside(x: ArrayLike, taps: ArrayLike, /) -> Array:
    """Return the convolution of real vectors at the places where `taps` lies wholly inside `x`."""


def _filtered(x: Array, taps: Array) -> Array:
    if not x.dtype.is_complex:
        return _inside(x, taps)
    real = _inside(x.real, taps.real) - _inside(x.imag, taps.imag)
    return from_parts(real, _inside(x.real, taps.imag) + _inside(x.imag, taps.real))


def _convolved(name: str, x: Any, taps: Any, mode: Mode, correlates: bool) -> Array:
    if mode not in get_args(Mode):
        raise ValueError(f"{name}: mode must be one of {get_args(Mode)}, got {mode!r}")
    given = (at_least(operand(name, "each operand", v, 0, 1), 1) for v in (x, taps))
    x, taps = promoted(name, *given)
    taps = conjugated(taps[::-1]) if correlates else taps
    n, m = size(x), size(taps)
    short, long = minimum(n, m), maximum(n, m)
    x = require(x, short > 0, short, name, "each vector's length must be at least 1")
    # NumPy centres a correlation the other way when the taps are the longer.
    start = (
        (short - 1 + (correlates & as_operand(n < m, name))) // 2 if mode == "same" else short - 1
    )
    if isinstance(n, int) and isinstance(m, int):
        x, taps = (x, taps) if n >= m else (taps, x)
        if mode == "valid":
            return _filtered(x, taps)
    full = _filtered(_padded(x, taps), taps)
    if mode == "full":
        return full
    return take(full, start + arange(long if mode == "same" else long - short + 1))


def convolve(x1: ArrayLike, x2: ArrayLike, /, mode: Mode = "full") -> Array:
    """Return the convolution of two vectors, summed directly.

    It has a value for each overlap ("full"), for each element of the longer ("same"), or only for
    whole overlaps ("valid").

    >>> nd.convolve([1, 2, 3], [1, 10]).tolist()
    [1, 12, 23, 30]
    """
    return _convolved("convolve", x1, x2, mode, False)


def correlate(x1: ArrayLike, x2: ArrayLike, /, mode: Mode = "valid") -> Array:
    """Return the convolution of `x1` with the reversed conjugate of `x2`.

    >>> nd.correlate([1, 2, 3], [1, 10]).tolist()
    [21, 32]
    """
    return _convolved("correlate", x1, x2, mode, True)
