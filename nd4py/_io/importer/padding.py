"""Padding by widths that may be known only at run time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._prims.opdef import Array
from nd4py._prims.shape import broadcast_like, concat
from nd4py._prims.symbolic_shapes import as_sizes, is_traced, make_shape, replace_size


def pad_constant(
    x: Array, pairs: Sequence[tuple[Any, Any]], value: Any = 0, first: int = 0
) -> Array:
    """Return `x` with a margin of `value`. There is a pair of widths for some axes from `first` on."""
    value = as_operand(value, "Pad", x.dtype)
    for axis, pair in enumerate(pairs, first):
        if any(is_traced(n) or n for n in pair):
            ends = [
                broadcast_like(value, make_shape(replace_size(x, axis, n)))
                for n in as_sizes("Pad", pair)
            ]
            x = concat([ends[0], x, ends[1]], axis)
    return x
