"""Normalisations. Each computes in at least float32, and gives the type of its input."""

from __future__ import annotations

from typing import Any

from nd4py._core.errors import ShapeError
from nd4py._ops.composite import composite
from nd4py._prims import reductions
from nd4py._prims.activations import as_working_floats
from nd4py._prims.arithmetic import maximum, sqrt, square
from nd4py._prims.dtypes import finfo
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py._prims.shape import (
    cast,
    check_axis,
    expand_dims,
    merge_axes,
    reshape_like,
    squeeze,
    stop_gradient,
)
from nd4py._prims.shape import size as size_of
from nd4py._prims.symbolic_shapes import align_to_axis, get_sizes, reshape_to
from nd4py._prims.validation import (
    check_axes,
    check_integer,
    check_integers,
    check_real,
    get_known_size,
)
from nd4py.nn._arguments import Window, check_floats, check_parameter, check_shape, check_training
from nd4py.nn._windows import window_sum


def _check_epsilon(name: str, eps: Any) -> float:
    if not hasattr(eps, "__float__") or not eps >= 0:
        raise ValueError(f"{name}: eps must be a number of at least 0, got {eps!r}")
    return float(eps)


@composite(internal=True)
def normalize(
    x: ArrayLike, weight: ArrayLike, bias: ArrayLike, /, axis: Ints, eps: float, center: bool
) -> Array:
    """Return `x`, less its mean if `center`, over its root mean square, times `weight` plus `bias`."""
    wide = as_working_floats("normalize", "x", x)
    axes = check_axes("normalize", axis, x.ndim)
    trailing = len(axes) > 1 and min(axes) == x.ndim - len(axes)

    def mean(values: Array) -> Array:
        return reductions.mean(values, axes[:1] if trailing else axes, keepdims=True)

    if trailing:  # as one row, both moments come from one pass
        axes = tuple(sorted(axes))
        rows = merge_axes(wide, [*[1] * axes[0], len(axes)])
        middle = mean(rows) if center else None
        spread = expand_dims(mean(square(rows - middle if center else rows)), axes[1:])
        wide = wide - expand_dims(middle, axes[1:]) if center else wide
    else:
        wide = wide - mean(wide) if center else wide
        spread = mean(square(wide))
    scale, weight = 1 / sqrt(spread + eps), cast(weight, wide.dtype)
    # With a weight for each channel of a group, the product of the two is much smaller than x.
    wide = wide * (scale * weight) if len(axes) > 1 else wide * scale * weight
    return cast(wide + cast(bias, wide.dtype), x.dtype)


@composite(internal=True)
def channel_moments(x: ArrayLike, /, axis: int) -> tuple[Array, Array]:
    """Return the mean and the variance of each slice along `axis`, in at least float32."""
    wide = as_working_floats("channel_moments", "x", x)
    (axis,) = check_axes("channel_moments", axis, x.ndim)
    others = [other for other in range(x.ndim) if other != axis]
    mean = reductions.mean(wide, others, keepdims=True)
    return squeeze(mean, others), reductions.mean(square(wide - mean), others)


@composite(internal=True)
def normalize_channels(
    x: ArrayLike,
    mean: ArrayLike,
    variance: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike,
    /,
    axis: int,
    eps: float,
) -> Array:
    """Return `(x - mean) / sqrt(variance + eps) * weight + bias`, for scalars or vectors along `axis`."""
    wide = as_working_floats("normalize_channels", "x", x)
    axis = check_axis("normalize_channels", axis, x.ndim)
    mean, variance, weight, bias = (
        cast(align_to_axis(v, axis, x.ndim) if v.ndim else v, wide.dtype)
        for v in (mean, variance, weight, bias)
    )
    return cast((wide - mean) * (weight / sqrt(variance + eps)) + bias, x.dtype)


def _normalise_last_axes(
    name: str, x: Array, shape: Ints, weight: Any, bias: Any, eps: float, center: bool
) -> Array:
    sizes = check_integers(name, "normalized_shape", shape, 0)
    if not 0 < len(sizes) <= x.ndim:
        raise ShapeError(f"{name}: normalized_shape must have 1 to {x.ndim} sizes, got {shape}")
    first = x.ndim - len(sizes)
    return normalize(
        check_shape(name, "x", x, [*get_sizes(x, range(first)), *sizes]),
        check_parameter(name, "weight", weight, sizes, 1),
        check_parameter(name, "bias", bias, sizes, 0),
        tuple(range(first, x.ndim)),
        _check_epsilon(name, eps),
        center,
    )


def layer_norm(
    x: ArrayLike,
    /,
    normalized_shape: Ints,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-5,
) -> Array:
    """Return `(x - mean) / sqrt(variance + eps) * weight + bias`, with the moments of the last axes.

    Those axes, `weight` and `bias` have the shape `normalized_shape`.

    >>> nd.nn.layer_norm([[1.0, 5.0]], 2, eps=0).tolist()
    [[-1.0, 1.0]]
    """
    x = check_floats("layer_norm", "x", x, 1)
    return _normalise_last_axes("layer_norm", x, normalized_shape, weight, bias, eps, True)


def rms_norm(
    x: ArrayLike,
    /,
    normalized_shape: Ints,
    weight: ArrayLike | None = None,
    eps: float | None = None,
) -> Array:
    """Return `x / sqrt(mean(x ** 2) + eps) * weight`, over last axes as in `layer_norm`.

    `eps` is by default the precision of the type that `x` is computed in.

    >>> nd.nn.rms_norm([[1.0, 7.0]], 2, eps=0).round(2).tolist()
    [[0.2, 1.4]]
    """
    x = check_floats("rms_norm", "x", x, 1)
    eps = finfo(reductions.get_working_dtype(x.dtype)).eps if eps is None else eps
    return _normalise_last_axes("rms_norm", x, normalized_shape, weight, None, eps, False)


def _check_channel_axis(name: str, x: Array, axis: int) -> int:
    if check_axis(name, axis, x.ndim) == 0:
        raise ShapeError(f"{name}: axis must not be that of the batch, got {axis}")
    return axis % x.ndim


def group_norm(
    x: ArrayLike,
    /,
    num_groups: int,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-5,
    *,
    axis: int = 1,
) -> Array:
    """Return `x` normalised as by `layer_norm`, within each group of channels of each sample.

    The channels lie along `axis`, and each has a `weight` and a `bias`. A group for each channel
    makes it instance normalisation.

    >>> nd.nn.group_norm([[1.0, 5.0, 30.0, 10.0]], 2, eps=0).round().tolist()
    [[-1.0, 1.0, 1.0, -1.0]]
    """
    name = "group_norm"
    x, groups = check_floats(name, "x", x, 2), check_integer(name, "num_groups", num_groups, 1)
    axis = _check_channel_axis(name, x, axis)
    channels, sizes = get_known_size(name, x, axis), get_sizes(x)
    if channels % groups:
        raise ShapeError(f"{name}: num_groups must divide the {channels} channels, got {groups}")
    split = [groups, channels // groups]
    weight, bias = (
        reshape_to(v, [*split, *[1] * (x.ndim - axis - 1)]) if v.ndim else v
        for v in (
            check_parameter(name, "weight", weight, [channels], 1),
            check_parameter(name, "bias", bias, [channels], 0),
        )
    )
    grouped = reshape_to(x, [*sizes[:axis], *split, *sizes[axis + 1 :]])
    within = [other for other in range(1, grouped.ndim) if other != axis]
    return reshape_like(
        normalize(grouped, weight, bias, within, _check_epsilon(name, eps), True), x
    )


def batch_norm(
    x: ArrayLike,
    /,
    running_mean: ArrayLike | None,
    running_var: ArrayLike | None,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    training: ArrayLike = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    axis: int = 1,
) -> Any:
    """Return `(x - running_mean) / sqrt(running_var + eps) * weight + bias`, by channel along `axis`.

    If `training` is True, or an array or a variable of one bool, the results are `(y, running_mean, running_var)`.
    Where it is true, `y` uses the batch's own moments, and the running ones have moved by `momentum`
    towards its mean and its unbiased variance. No gradient passes from them to `x`.
    With `training=True` both may be None, and the result is then `y` alone.

    >>> nd.nn.batch_norm([[1.0], [5.0]], [1.0], [4.0], eps=0).tolist()
    [[0.0], [2.0]]
    >>> y, mean, var = nd.nn.batch_norm([[1.0], [5.0]], [1.0], [4.0], training=True, momentum=0.5, eps=0)
    >>> y.tolist(), mean.tolist(), var.tolist()
    ([[-1.0], [1.0]], [2.0], [6.0])
    """
    name = "batch_norm"
    x, eps = check_floats(name, "x", x, 2), _check_epsilon(name, eps)
    axis = check_axis(name, axis, x.ndim)
    if not hasattr(momentum, "__float__") or not 0 <= momentum <= 1:
        raise ValueError(f"{name}: momentum must be a number from 0 to 1, got {momentum!r}")
    channels = get_sizes(x, [axis])
    weight = check_parameter(name, "weight", weight, channels, 1)
    bias = check_parameter(name, "bias", bias, channels, 0)
    learns = check_training(name, training)
    if running_mean is None or running_var is None:
        if learns is not True or running_mean is not running_var:
            raise ValueError(
                f"{name}: needs running_mean and running_var, or neither and training=True, got None"
            )
        return normalize_channels(x, *channel_moments(x, axis), weight, bias, axis, eps)
    mean = old_mean = check_shape(name, "running_mean", running_mean, channels)
    var = old_var = check_shape(name, "running_var", running_var, channels)
    if learns is False:
        y = normalize_channels(x, mean, var, weight, bias, axis, eps)
        return y if training is False else (y, mean, var)
    mean, var = channel_moments(x, axis)
    count = size_of(x, [other for other in range(x.ndim) if other != axis], var.dtype)
    new_mean, new_var = (
        cast(where(count > 0, old + momentum * (stop_gradient(seen) - old), old), old.dtype)
        for old, seen in ((old_mean, mean), (old_var, var * (count / maximum(count - 1, 1))))
    )
    if learns is not True:
        mean, new_mean = where(learns, mean, old_mean), where(learns, new_mean, old_mean)
        var, new_var = where(learns, var, old_var), where(learns, new_var, old_var)
    return normalize_channels(x, mean, var, weight, bias, axis, eps), new_mean, new_var


def local_response_norm(
    x: ArrayLike,
    /,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    *,
    axis: int = 1,
) -> Array:
    """Return `x / (k + alpha / size * s) ** beta`, where `s` sums the squares of `size` channels around each.

    >>> nd.nn.local_response_norm([[3.0, 4.0]], 3, alpha=3, beta=0.5, k=0).tolist()
    [[0.6, 0.8]]
    """
    name = "local_response_norm"
    x, size = check_floats(name, "x", x, 2), check_integer(name, "size", size, 1)
    alpha, beta, k = map(check_real, [name] * 3, ("alpha", "beta", "k"), (alpha, beta, k))
    wide, axis = as_working_floats(name, "x", x), check_axis(name, axis, x.ndim)
    lines = merge_axes(square(wide), (axis, 1, x.ndim - axis - 1))
    attributes = Window(name, (1,), (1,), (size // 2, (size - 1) // 2), "given", True)
    flips = axis == x.ndim - 1  # so that the kernel's vectors run across the lines
    sums = window_sum(lines.T if flips else lines, *attributes, (size,))
    sums = sums.T if flips else sums
    return cast(wide / (k + alpha / size * reshape_like(sums, x)) ** beta, x.dtype)
