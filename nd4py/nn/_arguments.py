"""Checks of the arguments that layers share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from nd4py._core.arrays.lib import Operand, as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py.ops._activations import working_floats
from nd4py.ops._arguments import integers, is_sequence, operand
from nd4py.ops._dimensions import Size, sized
from nd4py.ops._record import Array, ArrayLike, Ints, shown_shape
from nd4py.ops._shapes import require_shape

Layout = Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"]
Padding: TypeAlias = int | str | Sequence[int | Sequence[int]]
# "ceil" adds a last window that overhangs the given padding. The two kinds of "same" put an odd
# element of their own padding after and before the image.
PadRule = Literal["given", "ceil", "same_upper", "same_lower"]


class Sliding(NamedTuple):
    """The first settings of every op on windows. `padding` has two numbers for each axis."""

    name: str
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[int, ...]
    pad_rule: PadRule
    channels_last: bool


def floats(name: str, what: str, x: ArrayLike, least: int = 0, most: int | None = None) -> Array:
    """As `operand`, for an argument that must be floats."""
    x = operand(name, what, x, least, most)
    if not x.dtype.is_fp_type:
        working_floats(name, what, x)  # raises
    return x  # type: ignore[no-any-return]


def shaped(name: str, what: str, x: ArrayLike, sizes: Sequence[Size]) -> Array:
    """Return an argument that must be floats of the given shape."""
    x = floats(name, what, x)
    if x._dims == tuple(sizes):
        return x  # type: ignore[no-any-return]
    return require_shape(x, sized(sizes), name, f"{what} must have shape")


def parameter(
    name: str, what: str, x: ArrayLike | None, sizes: Sequence[Size], default: float
) -> Array:
    """As `shaped`, with a scalar in place of None."""
    return asarray(default, DataType.FLOAT) if x is None else shaped(name, what, x, sizes)


def switch(name: str, training: Any) -> bool | Array:
    """Return `training` as a Python bool, unless only a running graph knows it."""
    flag = training if isinstance(training, bool) else as_operand(training, name)
    if isinstance(flag, Operand) and (flag.ndim or flag.dtype is not DataType.BOOL):
        raise DataTypeError(
            f"{name}: training must be one bool, got {flag.dtype} of shape {shown_shape(flag)}"
        )
    return flag if hasattr(flag, "_graph") else bool(flag)


def has_channels_last(name: str, layout: Layout) -> bool:
    """Return whether a layout has its channels last."""
    if not isinstance(layout, str) or layout not in get_args(Layout):
        raise ValueError(f"{name}: layout must be one of {get_args(Layout)}, got {layout!r}")
    return layout.endswith("C")


def spatial_axes(ndim: int, channels_last: bool) -> range:
    """Return the axes of images other than the batch and the channels."""
    return range(1, ndim - 1) if channels_last else range(2, ndim)


def each_axis(name: str, what: str, value: Any, rank: int) -> tuple[Any, ...]:
    """Return an argument that is one value, or one for each spatial axis."""
    values = tuple(value) if is_sequence(value) else (value,) * rank
    if len(values) != rank:
        raise ShapeError(f"{name}: {what} must be one value or {rank}, got {value!r}")
    return values


def per_axis(name: str, what: str, value: Ints, rank: int, least: int = 1) -> tuple[int, ...]:
    """As `each_axis`, for integers."""
    return integers(name, what, each_axis(name, what, value, rank), least)


def _pairs(name: str, padding: Any, rank: int) -> tuple[int, ...]:
    if rank == 1 and is_sequence(padding) and len(padding) == 2:
        padding = [padding]
    sides = each_axis(name, "padding", padding, rank)
    return tuple(n for pair in sides for n in per_axis(name, "an axis's padding", pair, 2, 0))


def sliding(
    name: str,
    rank: int,
    stride: Ints,
    dilation: Ints,
    padding: Padding,
    layout: Layout,
    ceil_mode: bool = False,
) -> Sliding:
    """Return a function's arguments as the settings of an op."""
    rule: PadRule = "ceil" if ceil_mode else "given"
    if isinstance(padding, str):
        if padding not in ("same", "valid"):
            raise ValueError(f"{name}: padding must be 'same', 'valid' or numbers, got {padding!r}")
        rule, padding = "same_upper" if padding == "same" else rule, 0
    return Sliding(
        name,
        per_axis(name, "stride", stride, rank),
        per_axis(name, "dilation", dilation, rank),
        _pairs(name, padding, rank),
        rule,
        has_channels_last(name, layout),
    )
