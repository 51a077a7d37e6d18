"""Views whose elements may overlap in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray
from nd4py._core.errors import GraphError, ShapeError
from nd4py._core.lazy_imports import import_module
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.gather_scatter import scatter_add_zeros
from nd4py._prims.opdef import Array, ArrayLike, Ints, Nd4j, op
from nd4py._prims.reshape import broadcast_to
from nd4py._prims.shape import check_axis
from nd4py._prims.symbolic_shapes import move_axis
from nd4py._prims.validation import check_integers


def _find_memory(x: Any) -> Any:
    """Return the outermost array whose memory `x` views."""
    while hasattr(getattr(x, "base", None), "strides"):
        x = x.base
    return x


def as_strided(
    x: ArrayLike,
    shape: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    subok: bool = False,
    writeable: bool = True,
) -> NDArray:
    """Return a view of the memory of `x` with any shape and strides in bytes that stay inside it.

    >>> nd.lib.stride_tricks.as_strided(nd.arange(3), (2, 2), (8, 8)).tolist()
    [[0, 1], [1, 2]]
    """
    x = as_operand(x, "as_strided")
    if not isinstance(x, NDArray):
        raise GraphError(
            "as_strided: x must be an array, got a traced value; see read-only sliding_window_view"
        )
    numpy = import_module("numpy")
    if strides is not None and any(stride % x.itemsize for stride in strides):
        raise ValueError(f"as_strided: strides must be multiples of {x.itemsize}, got {strides}")
    view = numpy.lib.stride_tricks.as_strided(numpy.asarray(x), shape, strides, writeable=writeable)
    first, end = numpy.lib.array_utils.byte_bounds(view)
    least, most = numpy.lib.array_utils.byte_bounds(numpy.asarray(_find_memory(x)))
    if view.size and not least <= first <= end <= most:
        raise ValueError(
            f"as_strided: the view must lie in the {most - least} bytes of x's memory, got bytes "
            f"{first - least} to {end - least}"
        )
    return asarray(view)


def _unfold_grad(grad: Array, _out: Array, x: Array, *, width: int) -> Array:
    indices = make_positions(grad, -2)[:, None] + arange(width)
    return scatter_add_zeros(grad, [indices], x, "sliding_window_view", -1)


@op("unfold", internal=True, grad=(_unfold_grad,), nd4j=Nd4j(name="nd4py.unfold"))
def _unfold(x: ArrayLike, /, width: int) -> Array:
    """Return a read-only view of the windows along the last axis, as a new last axis."""


def sliding_window_view(
    x: ArrayLike,
    window_shape: Ints,
    axis: Ints | None = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Array:
    """Return a view of every window of this shape along some axes, by default along all, as new last axes.

    It is read-only unless `writeable`, which a traced value refuses.

    >>> nd.lib.stride_tricks.sliding_window_view([1, 2, 3], 2).tolist()
    [[1, 2], [2, 3]]
    """
    name, x = "sliding_window_view", as_operand(x, "sliding_window_view")
    widths = check_integers(name, "window_shape", window_shape, 0)
    given = range(x.ndim) if axis is None else check_integers(name, "axis", axis)
    axes = [check_axis(name, along, x.ndim) for along in given]
    if len(widths) != len(axes):
        raise ShapeError(f"{name}: window_shape must have {len(axes)} sizes, got {len(widths)}")
    windows = x if axes else broadcast_to(x, x.shape)  # a read-only view, as with windows
    for along, width in zip(axes, widths, strict=True):
        if 0 <= windows._dims[along] < width:
            raise ShapeError(
                f"{name}: a window must be at most {windows._dims[along]} wide, got {width}"
            )
        windows = move_axis(_unfold(move_axis(windows, along, -1), width), -2, along)
    return as_strided(x, windows.shape, asarray(windows).strides) if writeable else windows
