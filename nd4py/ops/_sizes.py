"""Sizes as numbers, also where only a running graph knows them."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py.ops._record import ArrayLike
from nd4py.ops._shapes import check_axis

__all__ = ["size"]


def size(x: ArrayLike, /, axis: int | None = None) -> Any:
    """Return the number of elements, or the size of one axis.

    If a graph does not know it yet, the result is a variable that computes like a Python integer.

    >>> x = nd.SameDiff().placeholder("x", nd.float32, (None, 3))
    >>> nd.size(x, 1), nd.arange(nd.size(x, 0)).eval({"x": nd.zeros((2, 3))})
    (3, NDArray([0, 1]))
    """
    x = as_operand(x, "size")
    axes = tuple(range(x.ndim)) if axis is None else (check_axis("size", axis, x.ndim),)
    sizes = [x._dims[place] for place in axes]
    return math.prod(sizes) if min(sizes, default=0) >= 0 else x._run_time_size(axes)
