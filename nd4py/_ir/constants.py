"""The constants of graphs and plans: copies of the arrays that they capture, shared where they are equal."""

from __future__ import annotations

import itertools
import struct
import weakref
from collections.abc import Hashable
from typing import Any

from nd4py._core.arrays.lib import (
    NDArray,
    address_of,
    asarray,
    has_same_bits,
    is_constant,
    mark_constant,
)
from nd4py._prims.reshape import broadcast_to

_SHARED_BYTES = 4096  # smaller copies cost less than looking for one
_copies: weakref.WeakValueDictionary[Hashable, NDArray] = weakref.WeakValueDictionary()
_SAMPLES = 17  # elements by which constants are looked up
_constants: weakref.WeakValueDictionary[Hashable, NDArray] = weakref.WeakValueDictionary()


def snapshot(x: NDArray) -> Any:
    """Return a copy that later writes to `x` do not reach. What is broadcast stays so.

    While `x` is unchanged, all its uses and plans share one copy, so no user may ever get it.
    """
    if x.nbytes < _SHARED_BYTES:
        return x if is_constant(x) and x.base is None else mark_constant(asarray(x, copy=True))
    once = x[tuple(slice(None) if stride else slice(1) for stride in x.strides)]
    key = address_of(once), once.shape, once.strides, once.dtype
    copy = _copies.get(key)
    if copy is None or not has_same_bits(copy, once):
        copy = _copies[key] = mark_constant(asarray(once, copy=True))
    return copy if copy.shape == x.shape else broadcast_to(copy, x.shape)


def share_constant(x: NDArray) -> NDArray:
    """Return an array equal to a plan's constant: the one that other plans hold, if any does."""
    if x.nbytes < _SHARED_BYTES or not all(x.strides):
        return x
    samples = (x.item(x.size * k // _SAMPLES) for k in range(_SAMPLES))
    sketch = x.dtype, x.shape, x.strides, repr(list(samples))
    for turn in itertools.count():
        known = _constants.setdefault((sketch, turn), x)
        if address_of(known) == address_of(x) or has_same_bits(known, x):
            break
    return known


def make_scalar_key(x: NDArray) -> Hashable:
    """Return a key for an array of one element: by its bits, since 0.0 equals -0.0 and NaN nothing."""
    value = x.item()
    return (
        x.dtype,
        x.shape,
        value if isinstance(value, int) else struct.pack("dd", value.real, value.imag),
    )
