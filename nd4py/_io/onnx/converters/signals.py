"""ONNX's Fourier transforms and mel filters."""

from __future__ import annotations

from typing import Any

from nd4py import fft
from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.converters.shapes import pad_or_cut
from nd4py._io.onnx.registry import apply_along_axis, as_double, converts, read_number, widen
from nd4py._ops.array_api import size
from nd4py._ops.elementwise.rounding import floor
from nd4py._ops.joining import stack
from nd4py._ops.manipulation import flip
from nd4py._prims.complex import conj, from_parts
from nd4py._prims.creation import arange
from nd4py._prims.exponentials import log10
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import where
from nd4py._prims.onnx_types import onnx_type
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast, concat, expand_dims
from nd4py._prims.symbolic_shapes import make_axis_key


def _read_numbers(x: Array) -> Array:
    """Return the real or complex numbers whose parts lie along the last axis."""
    if x._dims[-1] not in (1, 2):
        raise UnsupportedOpError(f"the last size must be known to be 1 or 2, got shape {x.shape}")
    return widen(x)[..., 0] if x._dims[-1] == 1 else from_parts(widen(x)[..., 0], widen(x)[..., 1])


def _resize_axis(x: Array, axis: int, length: Any) -> Array:
    return pad_or_cut(x, axis, 0, length - size(x, axis), "constant", asarray(0, x.dtype))


def _take_half(x: Array, axis: int) -> Array:
    return x[make_axis_key(axis, slice(size(x, axis) // 2 + 1))]


@converts("DFT")
def _transform(node: ForeignNode) -> Array:
    given, length = node.inputs[0], read_number(node, 1)
    inverse, one_sided, x = (
        node.attribute("inverse"),
        node.attribute("onesided"),
        _read_numbers(node.inputs[0]),
    )

    def on(axis: int) -> Array:
        if inverse and one_sided:
            count = 2 * (size(x, axis) - 1) if length is None else length
            half = _resize_axis(x, axis, count // 2 + 1)
            mirrored = flip(conj(half[make_axis_key(axis, slice(1, (count + 1) // 2))]), axis)
            return expand_dims(fft.ifft(concat([half, mirrored], axis), axis=axis).real, -1)
        y: Array = (fft.ifft if inverse else fft.fft)(
            x if length is None else _resize_axis(x, axis, length), axis=axis
        )
        y = _take_half(y, axis) if one_sided else y
        return stack([y.real, y.imag], -1)

    axis = read_number(node, 2, node.attribute("axis", -2))
    return cast(apply_along_axis("DFT", axis + (axis < 0), x.ndim, on), given.dtype)


@converts("STFT")
def _short_time(node: ForeignNode) -> Array:
    x, step, window = node.inputs[0], read_number(node, 1), node.input(2)
    # PyTorch leaves out the axis of a real signal's parts. In float32, a faint bin may cancel to 0.
    x = as_double(x) if x.ndim == 2 else _read_numbers(as_double(x))
    length = read_number(node, 3, size(x, 1) if window is None else size(window, 0))
    frames = take(x, expand_dims(arange(0, size(x, 1) - length + 1, step), 1) + arange(length), 1)
    y: Array = fft.fft(frames if window is None else frames * window)
    y = _take_half(y, 2) if node.attribute("onesided") else y
    # PyTorch exports a phase that is -pi on the negative axis, where its own is pi. Runtimes get pi by their rounding
    # errors, and a model such as Kokoro sounds wrong without it. So an exact 0 becomes the least normal float32.
    imag = where((y.imag == 0) & (y.real < 0), 2.0**-126, y.imag)
    return cast(stack([y.real, imag], -1), node.inputs[0].dtype)


@converts("MelWeightMatrix")
def _mel_filters(node: ForeignNode) -> Array:
    bands, length, rate = (read_number(node, place) for place in range(3))
    low, high = (2595 * log10(1 + cast(edge, DataType.DOUBLE) / 700) for edge in node.inputs[3:])
    hertz = 700 * (10.0 ** ((arange(bands + 2) * ((high - low) / (bands + 2)) + low) / 2595) - 1)
    edges, bins = floor((length + 1) * hertz / rate), expand_dims(arange(length // 2 + 1), 1)
    start, centre, end = edges[:-2], edges[1:-1], edges[2:]
    slopes = where(bins < centre, (bins - start) / (centre - start), (end - bins) / (end - centre))
    weights = where(bins == centre, 1, where((bins > start) & (bins < end), slopes, 0))
    return cast(weights, onnx_type(node.attribute("output_datatype")))
