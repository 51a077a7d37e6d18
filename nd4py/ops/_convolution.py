"""Convolution and correlation of vectors."""

from __future__ import annotations

from typing import Any, Literal, get_args

from nd4py._core.errors import ShapeError
from nd4py.ops._arguments import operand
from nd4py.ops._arithmetic import maximum, minimum
from nd4py.ops._complex import conjugated, from_parts
from nd4py.ops._creation import arange
from nd4py.ops._dimensions import at_least
from nd4py.ops._picking import take
from nd4py.ops._record import Array, ArrayLike, op
from nd4py.ops._replaying import replayed
from nd4py.ops._shapes import reshape_like
from nd4py.ops._sizes import size
from nd4py.ops._types import promoted

__all__ = ["convolve", "correlate"]

Mode = Literal["full", "same", "valid"]


def _convolve_grad(grad: Array, _out: Array, x: Array, taps: Array, *, full: bool) -> list[Array]:
    if full:
        pair = _convolve(grad, taps[::-1], False), _convolve(grad, x[::-1], False)
    else:
        pair = _convolve(grad, taps[::-1], True), _convolve(x[::-1], grad, False)
    return [reshape_like(pair[0], x), reshape_like(pair[1], taps)]


@op("convolve", internal=True, grad=_convolve_grad)
def _convolve(x: ArrayLike, taps: ArrayLike, /, full: bool) -> Array:
    """Return the convolution of real vectors: `full`, or where `taps` lies wholly inside `x`."""


def _filtered(x: Array, taps: Array, full: bool) -> Array:
    if not x.dtype.is_complex:
        return _convolve(x, taps, full)
    ac, ad, bc, bd = (
        _convolve(a, c, full) for a in (x.real, x.imag) for c in (taps.real, taps.imag)
    )
    return from_parts(ac - bd, ad + bc)


@replayed
def _convolved(name: str, x: Any, taps: Any, mode: Mode, correlates: bool) -> Array:
    if mode not in get_args(Mode):
        raise ValueError(f"{name}: mode must be one of {get_args(Mode)}, got {mode!r}")
    given = (at_least(operand(name, "each operand", v, 0, 1), 1) for v in (x, taps))
    x, taps = promoted(name, *given)
    taps = conjugated(taps[::-1]) if correlates else taps
    n, m = size(x), size(taps)
    known = isinstance(n, int) and isinstance(m, int)
    if known and not n * m:
        raise ShapeError(f"{name}: needs two vectors that are not empty, got lengths {n} and {m}")
    if known and mode == "valid":
        return _filtered(x, taps, False) if n >= m else _filtered(taps, x, False)
    full = _filtered(x, taps, True)
    if mode == "full":
        return full
    short, long = (min(n, m), max(n, m)) if known else (minimum(n, m), maximum(n, m))
    # NumPy centres a correlation the other way when the taps are the longer.
    start = (short - 1 + correlates * (n < m)) // 2 if mode == "same" else short - 1
    count = long if mode == "same" else long - short + 1
    return full[start : start + count] if known else take(full, start + arange(count))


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
