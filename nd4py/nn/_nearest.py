"""Which pixels a nearest resizing takes.

Where a new pixel lies on the border of two old ones, rounding decides. Models were trained with
PyTorch's choice, so these are its steps, in its types.
"""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._ops.array_api import size
from nd4py._ops.elementwise.clipping import clip
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import float32, float64, int64
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, DType
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast

SMALL_IMAGE = 128  # up to this sum of height and width, PyTorch has a kernel that rounds otherwise


def is_power_of_two(scale: float | None) -> bool:
    """Return whether multiplying and dividing by `scale` is exact."""
    return scale is not None and math.frexp(scale)[0] == 0.5


def take_nearest(x: Array, axis: int, places: Array) -> Array:
    """Return the pixels at `places`, which are rounded towards zero and kept inside."""
    return take(x, clip(cast(places, int64), 0, size(x, axis) - 1), axis)


def resize_nearest(
    x: Array, axis: int, like: Array, scale: float | None, centres: bool, is_small: Any
) -> Array:
    """Return `x` with one axis at the length of `like`. With `centres`, the mode is "nearest-exact"."""
    old, new, steps = size(x, axis), size(like, 0), make_positions(like, 0)

    def find_step(dtype: DType) -> Array:
        above, below = (old, new) if scale is None else (1 / float(scale), 1)
        return cast(as_operand(above, "resize"), dtype) / cast(as_operand(below, "resize"), dtype)

    def place_in_small() -> Array:
        found = cast((cast(steps, float32) + 0.5 * centres) * find_step(float32), int64)
        if centres:
            return found
        return where(new == old, steps, where(new == 2 * old, steps // 2, found))

    def place_in_any() -> Array:
        dtype = get_working_dtype(x.dtype)
        found = (steps + 0.5 * centres) * cast(find_step(dtype), float64)
        found = cast(cast(found - 0.5, dtype), float64) + 0.5 if centres else found
        return cast(cast(found, float32), int64)

    if isinstance(is_small, bool):
        return take_nearest(x, axis, place_in_small() if is_small else place_in_any())
    return take_nearest(x, axis, where(is_small, place_in_small(), place_in_any()))
