"""The one op behind all transforms, and the reading of their arguments."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Literal

from nd4py._core.arrays.lib import (
    NDArray,
    PythonKernel,
    as_operand,
    asarray,
    is_eager,
    promote_dtypes,
)
from nd4py._core.cpu import get_num_threads
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._core.kernels.lib import delay_exit
from nd4py._core.lazy_imports import import_module
from nd4py._ops.padding import pad_or_crop, pad_or_crop_axis
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import get_inexact_dtype, get_real_dtype
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, Ints, TensorSpec, op
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import astype, cast, check_axis, size
from nd4py._prims.symbolic_shapes import align_to_axis
from nd4py._prims.validation import check_axes, check_integer, check_integers

Norm = Literal["backward", "ortho", "forward"]
# Which side is real. The other side then holds only the first half of the last of the axes.
Real = Literal["neither", "input", "output"]

_UNKNOWN = -1
# The inputs that need no cast, whose eager transform along one axis goes straight to SciPy.
_PLAIN_DTYPES = {
    "input": (DataType.DOUBLE, DataType.FLOAT),
    "neither": (DataType.DOUBLE, DataType.COMPLEX128, DataType.FLOAT, DataType.COMPLEX64),
}
_SCIPY_NAMES = {"neither": ("fft", "ifft"), "input": ("rfft", "ihfft"), "output": ("hfft", "irfft")}


def _infer(
    x: TensorSpec, *, name: str, axes: Sequence[int], real: Real, n: int | None, **_: Any
) -> TensorSpec:
    dtype, dims = x[0], list(x[1])
    if dtype.kind not in ("f" if real == "input" else "fc") or dtype.width == 2:
        wanted = "real numbers" if dtype.is_complex else "floats of at least 32 bits"
        raise DataTypeError(f"{name}: needs {wanted}, got {dtype}")
    if not check_axes(name, axes, len(dims)) or (n is not None and (n < 1 or real != "output")):
        raise ValueError(
            f"{name}: needs axes, and a positive n only for a real result, got {axes} and {n}"
        )
    last = dims[axes[-1]]
    if real == "output":
        dims[axes[-1]] = n or (max(2 * (last - 1), 0) if last >= 0 else _UNKNOWN)
    if any(dims[axis] == 0 for axis in axes):
        shape = tuple(size if size >= 0 else None for size in x[1])
        raise ShapeError(f"{name}: needs at least one point along axes {axes}, got shape {shape}")
    if real == "input":
        dims[axes[-1]] = last // 2 + 1 if last >= 0 else _UNKNOWN
    dtype = get_real_dtype(dtype) if real == "output" else promote_dtypes(dtype, DataType.COMPLEX64)
    return dtype, tuple(dims)


@functools.cache
def _import_numpy() -> Any:
    return import_module("numpy")


@functools.cache
def _import_transform(name: str) -> Any:
    return getattr(import_module("scipy.fft"), name)


def _execute(
    x: NDArray,
    *,
    name: str,
    axes: Sequence[int],
    real: Real,
    inverse: bool,
    norm: Norm,
    n: int | None,
) -> Any:
    function = _SCIPY_NAMES[real][inverse]
    extent: Any = n, axes[0]
    if len(axes) > 1:
        function, extent = f"{function}n", (n and [*(x.shape[a] for a in axes[:-1]), n], axes)
    with delay_exit:
        workers = get_num_threads() if x.ndim > 1 else None  # SciPy shares out only whole lines
        return _import_transform(function)(_import_numpy().asarray(x), *extent, norm, True, workers)


def _fourier_grad(
    grad: Array,
    _out: Array,
    x: Array,
    *,
    axes: Sequence[int],
    real: Real,
    n: int | None,
    **same: Any,
) -> Array:
    # The matrix of a transform is symmetric, so the gradient takes the same direction and scale.
    if real != "output":
        return fourier(pad_or_crop(grad, x), axes=axes, real="neither", **same)
    half, last = fourier(grad, axes=axes, real="input", **same), axes[-1]
    places = align_to_axis(make_positions(half, last), last, x.ndim)
    unpaired = (places == 0) | (2 * places == size(grad, last, DataType.LONG))
    return pad_or_crop(where(unpaired, half, half + half), x)


@op(PythonKernel(_infer, _execute), internal=True, grad=(_fourier_grad,))
def fourier(
    x: ArrayLike,
    /,
    name: str,
    axes: Ints,
    real: Real,
    inverse: bool,
    norm: Norm,
    n: int | None = None,
) -> Array:
    """Transform along distinct axes, counted from the front. `n` is the length of a real output."""


def transform(
    name: str, x: ArrayLike, s: Ints | None, axes: Ints | None, norm: Norm | None, real: Real
) -> Array:
    """Run the transform `name`, which is an inverse if that starts with "i"."""
    x = as_operand(x, name)
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"{name}: norm must be 'backward', 'ortho' or 'forward', got {norm!r}")
    sizes = None if s is None else list(check_integers(name, "s", s))
    axes = check_axes(name, range(-len(sizes), 0) if axes is None and sizes else axes, x.ndim)
    sizes = [-1] * len(axes) if sizes is None else sizes
    if len(sizes) != len(axes) or any(length < 1 and length != -1 for length in sizes):
        raise ShapeError(
            f"{name}: needs a positive length for each of the axes {axes}, got {sizes}"
        )
    dtype = get_inexact_dtype(x.dtype)
    if not axes and real != "neither":
        raise ShapeError(f"{name}: needs at least one axis, got none")
    if not axes:
        return astype(x, promote_dtypes(dtype, DataType.COMPLEX64))
    n = None
    if real == "output" and sizes[-1] > 0:
        n, sizes[-1] = sizes[-1], sizes[-1] // 2 + 1
    x = cast(x, get_working_dtype(dtype))
    for axis, length in zip(axes, sizes, strict=True):
        x = x if length < 0 else pad_or_crop_axis(x, axis, length)
    result = fourier(x, name, axes, real, name.startswith("i"), norm or "backward", n)
    return cast(result, get_real_dtype(dtype)) if real == "output" else result


def transform_along(
    name: str, x: ArrayLike, n: int | None, axis: int, norm: Norm | None, real: Real
) -> Array:
    """Run a transform of one axis."""
    is_plain = n is None and norm == "backward" and type(axis) is int and real != "output"
    if is_plain and is_eager(x) and x.dtype in _PLAIN_DTYPES[real] and x.size:
        axes, inverse = (check_axis(name, axis, x.ndim),), name[0] == "i"
        result = _execute(
            x.copy(), name=name, axes=axes, real=real, inverse=inverse, norm="backward", n=None
        )
        return asarray(result, order="C", copy=True)
    s = None if n is None else [check_integer(name, "n", n, 1)]
    return transform(name, x, s, [axis], norm, real)
