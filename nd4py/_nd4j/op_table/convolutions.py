"""ND4J's convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from nd4py._core.errors import ShapeError, UnsupportedOpError
from nd4py._io.tensorflow.operands import take_larger
from nd4py._nd4j.op_table.operands import call_tensorflow, decode
from nd4py._nd4j.op_table.registry import IArg, Integers, IPair, ITriple, defines
from nd4py._ops.array_api import size
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import merge_axes, transpose
from nd4py._prims.symbolic_shapes import make_axis_key
from nd4py._prims.validation import get_known_size
from nd4py.nn._convolutions import conv1d, conv2d, conv3d, conv_transpose2d, conv_transpose3d

_CONVOLUTIONS = conv1d, conv2d, conv3d
LAYOUTS: tuple[tuple[Any, Any], ...] = ("NCW", "NWC"), ("NCHW", "NHWC"), ("NCDHW", "NDHWC")


class Window(NamedTuple):
    """The i arguments with which each of these ops begins."""

    size: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    mode: int
    channels_last: int

    @property
    def layout(self) -> Any:
        return LAYOUTS[len(self.size) - 1][bool(self.channels_last)]

    def list_spans(self) -> list[int]:
        """Return how far the dilated window reaches along each axis."""
        return [(n - 1) * step + 1 for n, step in zip(self.size, self.dilation, strict=True)]

    def prepare(self, x: Array) -> tuple[Array, dict[str, Any]]:
        """Return the images, and the keywords for a function of `nd.nn`."""
        spans = self.list_spans()
        padding = decode(
            "the padding mode", self.mode, [self.padding, "same", [(n - 1, 0) for n in spans]]
        )
        for axis, (span, stride) in enumerate(
            zip(spans, self.stride, strict=True), 2 - bool(self.channels_last)
        ):
            if padding == "same" and stride > span + 1:
                # Where the windows leave a part unread, ND4J centres them, and TensorFlow does not.
                unread = (size(x, axis) - 1) % stride + 1 - span
                x = x[make_axis_key(axis, slice(take_larger(unread, 0) // 2, None))]
        return x, {"stride": self.stride, "padding": padding, "dilation": self.dilation}

    def fit(self, w: Array) -> Window:
        """Return the window of filters. An argument that is not positive leaves the size to them."""
        own = w._dims[:-2]
        if len(own) != len(self.size) or any(
            0 < a != b >= 0 for a, b in zip(self.size, own, strict=True)
        ):
            raise ShapeError(f"the filters must have the window {tuple(self.size)}, got {own}")
        return self._replace(size=[a if a > 0 else b for a, b in zip(self.size, own, strict=True)])

    def check_transposable(self) -> None:
        """Refuse the windows that ND4J centres, since a transposed convolution of ours cannot."""
        pairs = zip(self.stride, self.list_spans(), strict=True)
        if self.mode and any(stride > span + 1 for stride, span in pairs):
            raise UnsupportedOpError(
                f"in the mode SAME a stride may exceed the window by 1, got {self.stride} and {self.size}"
            )

    def arrange(self, w: Array) -> Array:
        """Return filters `(*window, inputs, outputs)` as `nd.nn` takes them for this layout."""
        return (
            w if self.channels_last else transpose(w, [w.ndim - 1, w.ndim - 2, *range(w.ndim - 2)])
        )


def _read_filters(w: Array, weight_format: int) -> Array:
    """Return filters as `(*window, inputs, outputs)`."""
    orders = [None, [*range(2, w.ndim), 1, 0], [*range(1, w.ndim), 0]]
    order = decode("the format of the weights", weight_format, orders)
    return w if order is None else transpose(w, order)


def _as_vector(bias: Array | None) -> Array | None:
    return bias if bias is None or bias.ndim == 1 else reshape(bias, -1)


def _convolve(x: Array, w: Array, bias: Array | None, window: Window, groups: int = 1) -> Array:
    x, keywords = window.fit(w).prepare(x)
    function = _CONVOLUTIONS[len(window.size) - 1]
    return function(
        x, window.arrange(w), _as_vector(bias), groups=groups, layout=window.layout, **keywords
    )


def _convolve_depthwise(x: Array, w: Array, bias: Array | None, window: Window) -> Array:
    groups = get_known_size("depthwise_conv2d", w, -2)
    return _convolve(x, merge_axes(w, (1, 1, 2))[:, :, None], bias, window, groups)


def _deconvolve(x: Array, w: Array, bias: Array | None, window: Window) -> Array:
    window = window.fit(w)
    window.check_transposable()
    function = conv_transpose2d if len(window.size) == 2 else conv_transpose3d
    padding = "same" if window.mode else window.padding
    return function(
        x,
        window.arrange(w),
        _as_vector(bias),
        window.stride,
        padding,
        dilation=window.dilation,
        layout=window.layout,
    )


@defines("conv1d")
def _conv1d(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    window: IArg,
    stride: IArg,
    padding: IArg,
    dilation: IArg,
    mode: IArg,
    channels_last: IArg = 0,
    weight_format: IArg = 0,
) -> Array:
    settings = Window([window], [stride], [padding], [dilation], mode, channels_last)
    return _convolve(x, _read_filters(w, weight_format), bias, settings)


def _define_2d(name: str, function: Any) -> None:
    @defines(name)
    def convolve(
        x: Array,
        w: Array,
        bias: Array | None = None,
        *,
        window: IPair,
        stride: IPair,
        padding: IPair,
        dilation: IPair,
        mode: IArg,
        channels_last: IArg = 0,
        weight_format: IArg = 0,
    ) -> Array:
        settings = Window(window, stride, padding, dilation, mode, channels_last)
        return function(x, _read_filters(w, weight_format), bias, settings)


def _define_3d(name: str, function: Any) -> None:
    @defines(name)
    def convolve(
        x: Array,
        w: Array,
        bias: Array | None = None,
        *,
        window: ITriple,
        stride: ITriple,
        padding: ITriple,
        dilation: ITriple,
        mode: IArg,
        channels_last: IArg = 0,
        weight_format: IArg = 0,
    ) -> Array:
        settings = Window(window, stride, padding, dilation, mode, channels_last)
        return function(x, _read_filters(w, weight_format), bias, settings)


_define_2d("conv2d", _convolve)
_define_2d("depthwise_conv2d", _convolve_depthwise)
_define_2d("deconv2d", _deconvolve)
_define_3d("conv3dnew", _convolve)
_define_3d("deconv3d", _deconvolve)


@defines("sconv2d")
def _separable(
    x: Array,
    depthwise: Array,
    pointwise: Array | None = None,
    bias: Array | None = None,
    *,
    window: IPair,
    stride: IPair,
    padding: IPair,
    dilation: IPair,
    mode: IArg,
    channels_last: IArg = 0,
    weight_format: IArg = 0,
) -> Array:
    settings = Window(window, stride, padding, dilation, mode, channels_last)
    w = _read_filters(depthwise, weight_format)
    if pointwise is None or pointwise.ndim != 4:  # the third input is then the bias
        return _convolve_depthwise(x, w, pointwise, settings)
    y = _convolve_depthwise(x, w, None, settings)
    return _pointwise(y, pointwise, bias, channels_last=channels_last, weight_format=weight_format)


@defines("pointwise_conv2d")
def _pointwise(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    channels_last: IArg = 0,
    weight_format: IArg = 0,
) -> Array:
    window = Window((1, 1), (1, 1), (0, 0), (1, 1), 0, channels_last)
    return _convolve(x, _read_filters(w, weight_format), bias, window)


@defines("deconv2d_tf")
def _deconvolve_to_shape(
    shape: Integers,
    w: Array,
    x: Array,
    *,
    window: IPair,
    stride: IPair,
    padding: IPair,
    dilation: IPair,
    mode: IArg,
    channels_last: IArg = 0,
    weight_format: IArg = 0,
) -> Array:
    """TensorFlow's transposed convolution, which is given the shape of its result."""
    w = _read_filters(w, weight_format)
    settings = Window(window, stride, padding, dilation, mode, channels_last).fit(w)
    settings.check_transposable()
    if not mode and any(padding):
        raise UnsupportedOpError(f"the padding must be 0, got {list(padding)}")

    def extend(pair: Sequence[int]) -> list[int]:
        return [1, *pair, 1] if channels_last else [1, 1, *pair]

    return call_tensorflow(
        "Conv2DBackpropInput",
        shape,
        w,
        x,
        strides=extend(stride),
        dilations=extend(dilation),
        padding=decode("the padding mode", mode, ["VALID", "SAME"]),
        data_format=settings.layout,
    )
