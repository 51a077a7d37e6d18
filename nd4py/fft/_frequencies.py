"""The frequencies of a transform's terms, and their order."""

from __future__ import annotations

from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.devices import check_device
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError
from nd4py._ops.padding import roll
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints
from nd4py._prims.shape import cast, size
from nd4py._prims.validation import check_axes


def _make_frequencies(name: str, n: int, d: ArrayLike, dtype: DType, device: str | None) -> Array:
    check_device(name, device)
    dtype = DataType.DOUBLE if dtype is None else as_data_type(dtype, f"{name}: dtype")
    if not dtype.is_fp_type:
        raise DataTypeError(f"{name}: dtype must be a real float type, got {dtype}")
    count, spacing = as_operand(n, name), as_operand(d, name)
    if count.ndim or not count.dtype.is_int_type:
        raise TypeError(f"{name}: n must be an integer, got {n!r}")
    if isinstance(count, NDArray) and count < 1:
        raise ValueError(f"{name}: n must be at least 1, got {n}")
    if isinstance(spacing, NDArray) and (spacing == 0).any():
        raise ValueError(f"{name}: d must not be 0, got {d}")
    count = cast(count, DataType.LONG)
    turns = arange(count // 2 + 1 if name == "rfftfreq" else count)
    if name == "fftfreq":
        turns = where(2 * turns < count, turns, turns - count)
    return cast(turns / (cast(count, DataType.DOUBLE) * spacing), dtype)


def fftfreq(
    n: int, /, d: ArrayLike = 1.0, *, dtype: DType | None = None, device: str | None = None
) -> Array:
    """Return the frequency of each term of `fft`, for `n` samples that are `d` apart.

    >>> nd.fft.fftfreq(4, 0.5).tolist()
    [0.0, 0.5, -1.0, -0.5]
    """
    return _make_frequencies("fftfreq", n, d, dtype, device)


def rfftfreq(
    n: int, /, d: ArrayLike = 1.0, *, dtype: DType | None = None, device: str | None = None
) -> Array:
    """Return the frequency of each term of `rfft`, for `n` samples that are `d` apart.

    >>> nd.fft.rfftfreq(4, 0.5).tolist()
    [0.0, 0.5, 1.0]
    """
    return _make_frequencies("rfftfreq", n, d, dtype, device)


def _shift(name: str, x: ArrayLike, axes: Ints | None, direction: int) -> Array:
    x = as_operand(x, name)
    axes = check_axes(name, axes, x.ndim)
    if all(x._dims[axis] >= 0 for axis in axes):
        return roll(x, [direction * (x._dims[axis] // 2) for axis in axes], axes)
    for axis in axes:
        length = size(x, axis, DataType.LONG)
        x = take(x, (make_positions(x, axis) - direction * (length // 2)) % length, axis)
    return x  # type: ignore[no-any-return]


def fftshift(x: ArrayLike, /, axes: Ints | None = None) -> Array:
    """Return the terms of a transform with frequency 0 moved to the middle of the axes.

    >>> nd.fft.fftshift([0, 1, 2, -2, -1]).tolist()
    [-2, -1, 0, 1, 2]
    """
    return _shift("fftshift", x, axes, 1)


def ifftshift(x: ArrayLike, /, axes: Ints | None = None) -> Array:
    """Return the inverse of `fftshift`.

    >>> nd.fft.ifftshift([-2, -1, 0, 1, 2]).tolist()
    [0, 1, 2, -2, -1]
    """
    return _shift("ifftshift", x, axes, -1)
