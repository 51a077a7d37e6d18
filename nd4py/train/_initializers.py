"""Initialisers, and the functions that make one from its settings."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._ops.creation import diagonal, eye
from nd4py._prims import creation
from nd4py._prims.logic import where
from nd4py._prims.opdef import DType, Ints
from nd4py._prims.shape import check_axis
from nd4py._prims.validation import check_integers
from nd4py.linalg._qr import qr
from nd4py.random._generator import default_rng
from nd4py.train._settings import check_choice, check_number

Initializer = Callable[..., NDArray]
Axes = tuple[int, int] | None  # of the inputs and the outputs
_TRUNCATED_STD = 0.8796256610342398  # of a standard normal within two deviations


def zeros(shape: Ints, dtype: DType = None, rng: Any = None) -> NDArray:
    """Return zeros.

    >>> nd.train.init.zeros(2).tolist()
    [0.0, 0.0]
    """
    return creation.zeros(shape, dtype)


def ones(shape: Ints, dtype: DType = None, rng: Any = None) -> NDArray:
    """Return ones.

    >>> nd.train.init.ones(2).tolist()
    [1.0, 1.0]
    """
    return creation.ones(shape, dtype)


def constant(value: float) -> Initializer:
    """Return an initialiser that fills with `value`.

    >>> nd.train.init.constant(0.5)(2).tolist()
    [0.5, 0.5]
    """
    value = check_number("constant", "value", value)
    return lambda shape, dtype=None, rng=None: asarray(creation.full(shape, value, dtype))


def normal(mean: float = 0.0, std: float = 1.0) -> Initializer:
    """Return an initialiser that draws normal numbers.

    >>> round(nd.train.init.normal(std=3)(10000, nd.float32, 0).std().item())
    3
    """
    mean, std = (
        check_number("normal", "mean", mean),
        check_number("normal", "std", std, "at least 0"),
    )
    return lambda shape, dtype=None, rng=None: default_rng(rng).normal(
        mean, std, shape, dtype=dtype
    )


def uniform(low: float, high: float) -> Initializer:
    """Return an initialiser that draws from `low` to `high`.

    >>> round(nd.train.init.uniform(1, 3)(10000, nd.float32, 0).mean().item())
    2
    """
    low, high = check_number("uniform", "low", low), check_number("uniform", "high", high)
    return lambda shape, dtype=None, rng=None: default_rng(rng).uniform(
        low, high, shape, dtype=dtype
    )


def _compute_fans(sizes: tuple[int, ...], axes: tuple[int, ...] | None) -> tuple[int, int]:
    if axes is None and len(sizes) < 2:
        return math.prod(sizes), math.prod(sizes)
    axes = axes or ((0, 1) if len(sizes) == 2 else (1, 0))
    into, out = (check_axis("variance_scaling", axis, len(sizes)) for axis in axes)
    window = math.prod(size for axis, size in enumerate(sizes) if axis not in (into, out))
    return sizes[into] * window, sizes[out] * window


def variance_scaling(
    scale: float = 1.0,
    mode: Literal["fan_in", "fan_out", "fan_avg"] = "fan_in",
    distribution: Literal["normal", "truncated_normal", "uniform"] = "truncated_normal",
    *,
    axes: Axes = None,
) -> Initializer:
    """Return an initialiser whose numbers have mean 0 and variance `scale / fan`.

    `axes` are those of the inputs and the outputs. By default a matrix is (inputs, outputs), as in
    `x @ w`, and more axes are a convolution's (outputs, inputs, *window). Filters for the layout "NHWC"
    need `axes=(-2, -1)`. `he_normal` and its kin take `axes` too.

    >>> init = nd.train.init.variance_scaling(100, "fan_out")
    >>> round(init((400, 25), nd.float32, 0).var().item())
    4
    """
    name = "variance_scaling"
    scale = check_number(name, "scale", scale, "at least 0")
    check_choice(name, "mode", mode, "fan_in", "fan_out", "fan_avg")
    check_choice(name, "distribution", distribution, "normal", "truncated_normal", "uniform")
    pair = None if axes is None else check_integers(name, "axes", axes)
    if pair is not None and not len(pair) == len(set(pair)) == 2:
        raise ValueError(f"{name}: axes must be two different axes, got {axes!r}")

    def initializer(shape: Ints, dtype: DType = None, rng: Any = None) -> NDArray:
        into, out = _compute_fans(check_integers(name, "shape", shape, 0), pair)
        fan = {"fan_in": into, "fan_out": out, "fan_avg": (into + out) / 2}[mode]
        std = math.sqrt(scale / max(fan, 1))
        if distribution == "uniform":
            return uniform(-math.sqrt(3) * std, math.sqrt(3) * std)(shape, dtype, rng)
        if distribution == "normal":
            return normal(0, std)(shape, dtype, rng)
        return default_rng(rng).truncated_normal(0, std / _TRUNCATED_STD, shape, dtype=dtype)

    return initializer


def xavier_normal(
    shape: Ints, dtype: DType = None, rng: Any = None, *, axes: Axes = None
) -> NDArray:
    """Return normal numbers of variance `2 / (fan_in + fan_out)`, after Glorot.

    >>> round(nd.train.init.xavier_normal((50, 150), nd.float32, 0).var().item(), 2)
    0.01
    """
    return variance_scaling(1, "fan_avg", "normal", axes=axes)(shape, dtype, rng)


def xavier_uniform(
    shape: Ints, dtype: DType = None, rng: Any = None, *, axes: Axes = None
) -> NDArray:
    """Return uniform numbers of variance `2 / (fan_in + fan_out)`, after Glorot.

    >>> round(nd.train.init.xavier_uniform((50, 150), nd.float32, 0).var().item(), 2)
    0.01
    """
    return variance_scaling(1, "fan_avg", "uniform", axes=axes)(shape, dtype, rng)


def he_normal(shape: Ints, dtype: DType = None, rng: Any = None, *, axes: Axes = None) -> NDArray:
    """Return normal numbers of variance `2 / fan_in`, which suits `relu`.

    >>> round(nd.train.init.he_normal((50, 150), nd.float32, 0).var().item(), 2)
    0.04
    """
    return variance_scaling(2, "fan_in", "normal", axes=axes)(shape, dtype, rng)


def he_uniform(shape: Ints, dtype: DType = None, rng: Any = None, *, axes: Axes = None) -> NDArray:
    """Return uniform numbers of variance `2 / fan_in`, which suits `relu`.

    >>> round(nd.train.init.he_uniform((50, 150), nd.float32, 0).var().item(), 2)
    0.04
    """
    return variance_scaling(2, "fan_in", "uniform", axes=axes)(shape, dtype, rng)


def lecun_normal(
    shape: Ints, dtype: DType = None, rng: Any = None, *, axes: Axes = None
) -> NDArray:
    """Return normal numbers of variance `1 / fan_in`.

    >>> round(nd.train.init.lecun_normal((50, 150), nd.float32, 0).var().item(), 2)
    0.02
    """
    return variance_scaling(1, "fan_in", "normal", axes=axes)(shape, dtype, rng)


def lecun_uniform(
    shape: Ints, dtype: DType = None, rng: Any = None, *, axes: Axes = None
) -> NDArray:
    """Return uniform numbers of variance `1 / fan_in`.

    >>> round(nd.train.init.lecun_uniform((50, 150), nd.float32, 0).var().item(), 2)
    0.02
    """
    return variance_scaling(1, "fan_in", "uniform", axes=axes)(shape, dtype, rng)


def identity(shape: Ints, dtype: DType = None, rng: Any = None) -> NDArray:
    """Return a matrix with ones on its diagonal.

    >>> nd.train.init.identity((1, 2)).tolist()
    [[1.0, 0.0]]
    """
    sizes = check_integers("identity", "shape", shape, 0)
    if len(sizes) != 2:
        raise ShapeError(f"identity: shape must have 2 sizes, got {sizes}")
    return asarray(eye(sizes[0], sizes[1], dtype=dtype))


def orthogonal(shape: Ints, dtype: DType = None, rng: Any = None) -> NDArray:
    """Return a random matrix with orthonormal rows or columns. Axes after the first count as one.

    >>> w = nd.train.init.orthogonal((5, 3))
    >>> bool(nd.allclose(w.T @ w, nd.eye(3)))
    True
    """
    sizes = check_integers("orthogonal", "shape", shape, 0)
    if len(sizes) < 2:
        raise ShapeError(f"orthogonal: shape must have at least 2 sizes, got {sizes}")
    rows, columns = sizes[0], math.prod(sizes[1:])
    q, r = qr(default_rng(rng).normal(size=(max(rows, columns), min(rows, columns))))
    q = where(diagonal(r) < 0, -q, q)  # QR's choice of signs would favour some matrices
    matrix = q if rows >= columns else q.T
    return asarray(matrix.reshape(sizes), dtype or DataType.DOUBLE).copy()
