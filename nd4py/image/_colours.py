"""Colour spaces, and adjustments of colours. Values are floats, from 0 to 1 for red, green and blue."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.joining import stack
from nd4py._ops.manipulation import unstack
from nd4py._ops.padding import roll
from nd4py._ops.products import cross
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast
from nd4py._prims.symbolic_shapes import replace_size
from nd4py._prims.validation import check_operand
from nd4py.nn._arguments import check_floats, check_shape

# Each row is one channel of the result. The luma is that of BT.601.
_LUMA = (0.299, 0.587, 0.114)
_TO_YIQ = (_LUMA, (0.59590059, -0.27455667, -0.32134392), (0.21153661, -0.52273617, 0.31119955))
_TO_YUV = (_LUMA, (-0.14714119, -0.28886916, 0.43601035), (0.61497538, -0.51496512, -0.10001026))


def _check_pixels(name: str, x: ArrayLike) -> Array:
    x = check_floats(name, "x", x, 1)
    return check_shape(name, "x", x, replace_size(x, -1, 3))


def _mix(name: str, x: ArrayLike, rows: Any, inverse: bool = False) -> Array:
    x = _check_pixels(name, x)
    matrix: Array = asarray(rows)
    if inverse:  # by cofactors, which needs no LAPACK
        columns = cross(roll(matrix, -1, 0), roll(matrix, -2, 0))
        matrix = columns.T / (columns[0] @ matrix[0])
    return cast(x @ cast(matrix.T, get_working_dtype(x.dtype)), x.dtype)


def _to_hsv(x: Array) -> tuple[Array, Array, Array]:
    red, green, blue = unstack(cast(x, get_working_dtype(x.dtype)), axis=-1)
    value = maximum(maximum(red, green), blue)
    spread = value - minimum(minimum(red, green), blue)
    unit = 6 * where(spread > 0, spread, 1)
    others = where(green == value, (blue - red) / unit + 1 / 3, (red - green) / unit + 2 / 3)
    hue = where(red == value, (green - blue) / unit, others)
    saturation = where(value > 0, spread / where(value > 0, value, 1), 0)
    return where(hue < 0, hue + 1, hue), saturation, value


def _to_rgb(hue: Array, spread: Array, value: Array) -> Array:
    """`spread` is the greatest channel less the least."""
    turns = abs(6 * hue[..., None] - asarray([3, 2, 4], hue.dtype))
    shares = clip(turns * asarray([1, -1, -1], hue.dtype) + asarray([-1, 2, 2], hue.dtype), 0, 1)
    return value[..., None] - spread[..., None] * (1 - shares)


def _check_amount(name: str, what: str, value: ArrayLike, x: Array) -> Array:
    return cast(check_operand(name, what, value, 0, 0), get_working_dtype(x.dtype))


def rgb_to_hsv(x: ArrayLike, /) -> Array:
    """Return the hue, the saturation and the value of each pixel. A hue of 1 is a whole turn.

    >>> nd.image.rgb_to_hsv([0.0, 0.5, 0.5]).tolist()
    [0.5, 1.0, 0.5]
    """
    x = _check_pixels("rgb_to_hsv", x)
    return cast(stack(_to_hsv(x), -1), x.dtype)


def hsv_to_rgb(x: ArrayLike, /) -> Array:
    """Return the inverse of `rgb_to_hsv`.

    >>> nd.image.hsv_to_rgb([0.5, 1.0, 0.5]).tolist()
    [0.0, 0.5, 0.5]
    """
    x = _check_pixels("hsv_to_rgb", x)
    hue, saturation, value = unstack(cast(x, get_working_dtype(x.dtype)), axis=-1)
    return cast(_to_rgb(hue, saturation * value, value), x.dtype)


def rgb_to_yiq(x: ArrayLike, /) -> Array:
    """Return the luma and NTSC's two chroma channels of each pixel.

    >>> nd.image.rgb_to_yiq([1.0, 0.0, 0.0]).round(3).tolist()
    [0.299, 0.596, 0.212]
    """
    return _mix("rgb_to_yiq", x, _TO_YIQ)


def yiq_to_rgb(x: ArrayLike, /) -> Array:
    """Return the inverse of `rgb_to_yiq`.

    >>> nd.image.yiq_to_rgb([0.5, 0.0, 0.0]).round(3).tolist()
    [0.5, 0.5, 0.5]
    """
    return _mix("yiq_to_rgb", x, _TO_YIQ, True)


def rgb_to_yuv(x: ArrayLike, /) -> Array:
    """Return the luma and PAL's two chroma channels of each pixel.

    >>> nd.image.rgb_to_yuv([1.0, 0.0, 0.0]).round(3).tolist()
    [0.299, -0.147, 0.615]
    """
    return _mix("rgb_to_yuv", x, _TO_YUV)


def yuv_to_rgb(x: ArrayLike, /) -> Array:
    """Return the inverse of `rgb_to_yuv`.

    >>> nd.image.yuv_to_rgb([0.5, 0.0, 0.0]).round(3).tolist()
    [0.5, 0.5, 0.5]
    """
    return _mix("yuv_to_rgb", x, _TO_YUV, True)


def adjust_contrast(x: ArrayLike, /, factor: ArrayLike) -> Array:
    """Return images `(..., height, width, channels)` with each channel `factor` times as far from its mean.

    >>> nd.image.adjust_contrast([[[0.25], [0.75]]], 2).tolist()
    [[[0.0], [1.0]]]
    """
    x = check_floats("adjust_contrast", "x", x, 3)
    mean = cast(x, get_working_dtype(x.dtype)).mean((-3, -2), keepdims=True)
    return cast((x - mean) * _check_amount("adjust_contrast", "factor", factor, x) + mean, x.dtype)


def adjust_hue(x: ArrayLike, /, delta: ArrayLike) -> Array:
    """Return RGB pixels with their hue moved on by `delta` turns.

    >>> nd.image.adjust_hue([1.0, 0.0, 0.0], 0.5).tolist()
    [0.0, 1.0, 1.0]
    """
    x = _check_pixels("adjust_hue", x)
    hue, _, value = _to_hsv(x)
    hue = (hue + _check_amount("adjust_hue", "delta", delta, x)) % 1
    return cast(_to_rgb(hue, value - x.min(-1), value), x.dtype)


def adjust_saturation(x: ArrayLike, /, factor: ArrayLike) -> Array:
    """Return RGB pixels with `factor` times their saturation, which stays between 0 and 1.

    >>> nd.image.adjust_saturation([1.0, 0.0, 0.0], 0.5).tolist()
    [1.0, 0.5, 0.5]
    """
    x = _check_pixels("adjust_saturation", x)
    hue, saturation, value = _to_hsv(x)
    saturation = clip(saturation * _check_amount("adjust_saturation", "factor", factor, x), 0, 1)
    return cast(_to_rgb(hue, saturation * value, value), x.dtype)
