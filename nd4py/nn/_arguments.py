"""Checks of the arguments that layers share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from nd4py._core.arrays.lib import Operand, as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._prims.activations import as_working_floats
from nd4py._prims.asserts import assert_shape
from nd4py._prims.opdef import Array, ArrayLike, Ints, get_public_shape
from nd4py._prims.symbolic_shapes import Size, make_shape
from nd4py._prims.validation import check_integers, check_operand, is_sequence

Layout = Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"]
Padding: TypeAlias = int | str | Sequence[int | Sequence[int]]
# "ceil" adds a last window that overhangs the given padding. The two kinds of "same" put an odd
# element of their own padding after and before the image.
PadRule = Literal["given", "ceil", "same_upper", "same_lower"]


class Window(NamedTuple):
    """The first attributes of every op on windows. `padding` has two numbers for each axis."""

    name: str
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[int, ...]
    pad_rule: PadRule
    channels_last: bool


def check_floats(
    name: str, what: str, x: ArrayLike, least: int = 0, most: int | None = None
) -> Array:
    """As `check_operand`, for an argument that must be floats."""
    x = check_operand(name, what, x, least, most)
    if not x.dtype.is_fp_type:
        as_working_floats(name, what, x)  # raises
    return x  # type: ignore[no-any-return]


def check_shape(name: str, what: str, x: ArrayLike, sizes: Sequence[Size]) -> Array:
    """Return an argument that must be floats of the given shape."""
    x = check_floats(name, what, x)
    if x._dims == tuple(sizes):
        return x  # type: ignore[no-any-return]
    return assert_shape(x, make_shape(sizes), name, f"{what} must have shape")


def check_parameter(
    name: str, what: str, x: ArrayLike | None, sizes: Sequence[Size], default: float
) -> Array:
    """As `check_shape`, with a scalar in place of None."""
    return asarray(default, DataType.FLOAT) if x is None else check_shape(name, what, x, sizes)


def check_training(name: str, training: Any) -> bool | Array:
    """Return `training` as a Python bool, unless only a running graph knows it."""
    flag = training if isinstance(training, bool) else as_operand(training, name)
    if isinstance(flag, Operand) and (flag.ndim or flag.dtype is not DataType.BOOL):
        raise DataTypeError(
            f"{name}: training must be one bool, got {flag.dtype} of shape {get_public_shape(flag)}"
        )
    return flag if hasattr(flag, "_graph") else bool(flag)


def has_channels_last(name: str, layout: Layout) -> bool:
    """Return whether a layout has its channels last."""
    if not isinstance(layout, str) or layout not in get_args(Layout):
        raise ValueError(f"{name}: layout must be one of {get_args(Layout)}, got {layout!r}")
    return layout.endswith("C")


def list_spatial_axes(ndim: int, channels_last: bool) -> range:
    """Return the axes of images other than the batch and the channels."""
    return range(1, ndim - 1) if channels_last else range(2, ndim)


def expand_per_axis(name: str, what: str, value: Any, rank: int) -> tuple[Any, ...]:
    """Return an argument that is one value, or one for each spatial axis."""
    values = tuple(value) if is_sequence(value) else (value,) * rank
    if len(values) != rank:
        raise ShapeError(f"{name}: {what} must be one value or {rank}, got {value!r}")
    return values


def check_per_axis(name: str, what: str, value: Ints, rank: int, least: int = 1) -> tuple[int, ...]:
    """As `expand_per_axis`, for integers."""
    return check_integers(name, what, expand_per_axis(name, what, value, rank), least)


def _check_pairs(name: str, padding: Any, rank: int) -> tuple[int, ...]:
    if rank == 1 and is_sequence(padding) and len(padding) == 2:
        padding = [padding]
    sides = expand_per_axis(name, "padding", padding, rank)
    return tuple(n for pair in sides for n in check_per_axis(name, "an axis's padding", pair, 2, 0))


def check_window(
    name: str,
    rank: int,
    stride: Ints,
    dilation: Ints,
    padding: Padding,
    layout: Layout,
    ceil_mode: bool = False,
) -> Window:
    """Return a function's arguments as the attributes of an op."""
    rule: PadRule = "ceil" if ceil_mode else "given"
    if isinstance(padding, str):
        if padding not in ("same", "valid"):
            raise ValueError(f"{name}: padding must be 'same', 'valid' or numbers, got {padding!r}")
        rule, padding = "same_upper" if padding == "same" else rule, 0
    return Window(
        name,
        check_per_axis(name, "stride", stride, rank),
        check_per_axis(name, "dilation", dilation, rank),
        _check_pairs(name, padding, rank),
        rule,
        has_channels_last(name, layout),
    )
