"""The rows of nd.nn and of the ops behind it. test_nn_torch.py tries many more attributes."""

import math
from functools import partial

import numpy as np
from opinfo import Call, OpInfo, RandomInput
from oracles import nn as windows
from support import FLOATS, REALS

import nd4py as nd

assert nd.nn  # registers its ops


def in_double(oracle):
    """Compute in float64, and round to the first input's type if it is a float."""

    def rounded(*inputs, **settings):
        dtype = inputs[0].dtype if inputs[0].dtype.kind == "f" else float
        wide = [x.astype(float) if x.dtype.kind == "f" or x is inputs[0] else x for x in inputs]
        result = oracle(*wide, **settings)
        parts = result if isinstance(result, tuple) else (result,)
        return tuple(x.astype(dtype) if x.dtype.kind == "f" else x for x in map(np.asarray, parts))

    return rounded


def row(oracle, *calls, takes=FLOATS, roundings=16, **more):
    return OpInfo(in_double(oracle), *calls, takes=takes, roundings=roundings, **more)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def elu(x, alpha=1.0, width=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x / width))


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    if approximate == "sigmoid":
        return x * sigmoid(1.702 * x)
    return x / 2 * np.vectorize(math.erfc, [float])(-x / math.sqrt(2))


def activation(oracle, *settings):
    calls = (Call(RandomInput(23, low=-7, high=7), **one) for one in settings or [{}])
    return row(oracle, *calls, takes=REALS)


OPS = {
    "gate": OpInfo(np.multiply, Call(RandomInput(2, 5), RandomInput(5), only=FLOATS), takes=REALS),
    "relu6": activation(lambda x: np.clip(x, 0, 6)),
    "leaky_relu": activation(
        lambda x, negative_slope: np.maximum(x, x * negative_slope), {"negative_slope": 0.2}
    ),
    "elu": activation(elu, {"alpha": 0.5}),
    "celu": activation(lambda x, alpha: elu(x, alpha, alpha), {"alpha": 2.0}),
    "selu": activation(lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772)),
    "gelu": activation(gelu, {}, {"approximate": "tanh"}, {"approximate": "sigmoid"}),
    "silu": activation(lambda x: x * sigmoid(x)),
    "mish": activation(lambda x: x * np.tanh(np.logaddexp(0, x))),
    "hard_sigmoid": activation(lambda x: np.clip(x / 6 + 0.5, 0, 1)),
    "hard_tanh": activation(lambda x: np.clip(x, -1, 1)),
    "hard_swish": activation(lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    "softsign": activation(lambda x: x / (1 + abs(x))),
    "log_sigmoid": activation(lambda x: -np.logaddexp(0, -x)),
}


def make_window_attributes(stride, dilation, padding, pad_rule="given", channels_last=False):
    return {"name": "layer"} | locals()


# Images, filters, a value for each window, and the attributes.
CONVS = [
    (
        (2, 4, 5, 4),
        (6, 2, 2, 3),
        (2, 6, 3, 4),
        2,
        make_window_attributes((2, 1), (1, 1), (1, 0, 0, 2)),
    ),
    (
        (1, 7, 3),
        (3, 1, 3),
        (1, 4, 3),
        3,
        make_window_attributes((2,), (2,), (0, 0), "same_lower", True),
    ),
    ((1, 2, 8), (3, 2, 2), (1, 3, 2), 1, make_window_attributes((3,), (1,), (-1, -1))),
]
POOLS = [
    (
        (2, 2, 5, 4),
        (2, 2, 3, 2),
        (2, 3),
        make_window_attributes((2, 2), (1, 1), (1, 0, 0, 0), "ceil"),
    ),
    ((1, 6, 3), (1, 3, 3), (3,), make_window_attributes((2,), (2,), (0, 0), "same_upper", True)),
]
POOLED = [Call(RandomInput(*x), window=window, **s) for x, _, window, s in POOLS]


def resize_axis(x, like, axis, mode, transposed=False, **_):
    sizes = x.shape[axis], len(like)
    matrix = windows.resize_matrix(*sizes[:: -1 if transposed else 1], mode)
    return windows.along(matrix.T if transposed else matrix, x, axis)


def normalize(x, weight, bias, axis, eps=1e-5, center=True):
    x = x - x.mean(axis, keepdims=True) * center
    return x / np.sqrt((x * x).mean(axis, keepdims=True) + eps) * weight + bias


def by_channel(x, mean, var, weight=1, bias=0, axis=1, eps=1e-5):
    return np.moveaxis(
        (np.moveaxis(x, axis, -1) - mean) / np.sqrt(var + eps) * weight + bias, -1, axis
    )


def masked_softmax(scores, mask):
    powers = np.exp(scores) * (mask if mask.dtype == bool else np.exp(mask))
    return np.nan_to_num(powers / powers.sum(-1, keepdims=True))


POSITIVE = RandomInput(3, low=0.5)
MASK = np.array([[True, False, True], [False, False, False]])
OPS |= {
    "conv": row(
        windows.conv,
        *(
            Call(
                RandomInput(*x),
                RandomInput(*w),
                RandomInput(y[-1 if s["channels_last"] else 1]),
                groups=g,
                **s,
            )
            for x, w, y, g, s in CONVS
        ),
    ),
    "conv_transpose": row(
        windows.conv_transpose,
        *(
            Call(RandomInput(*y), RandomInput(*w), RandomInput(*x), groups=g, **s)
            for x, w, y, g, s in CONVS
        ),
    ),
    "conv_filters": row(
        windows.conv_filters,
        *(
            Call(RandomInput(*x), RandomInput(*y), RandomInput(*w), groups=g, **s)
            for x, w, y, g, s in CONVS
        ),
    ),
    "window_sum": row(windows.window_sum, *POOLED),
    "window_max": row(windows.window_max, *POOLED),
    "window_argmax": row(windows.window_argmax, *POOLED),
    "window_spread": row(
        windows.window_spread,
        *(Call(RandomInput(*y), RandomInput(*x), window=k, **s) for x, y, k, s in POOLS),
    ),
    "resize_axis": row(
        resize_axis,
        Call(RandomInput(2, 4, 3), RandomInput(7), name="resize", axis=1, mode="linear"),
        Call(
            RandomInput(2, 3), RandomInput(7), name="resize", axis=-1, mode="area", transposed=True
        ),
    ),
    "normalize": row(
        normalize,
        Call(RandomInput(3, 5), RandomInput(5), RandomInput(), axis=(1,), eps=0.1, center=True),
    ),
    "normalize_channels": row(
        by_channel,
        Call(
            RandomInput(2, 3, 2),
            RandomInput(3),
            POSITIVE,
            RandomInput(3),
            RandomInput(3),
            axis=1,
            eps=0.1,
        ),
    ),
    "channel_moments": row(
        lambda x, axis: (x.mean((0, 2)), x.var((0, 2))),
        Call(RandomInput(2, 3, 4), axis=1, only=(nd.float32, nd.float64)),
    ),
    "drop": row(
        lambda x, noise, rate: x * (noise >= rate) / (1 - rate),
        Call(RandomInput(9), RandomInput(9, low=0, high=1), rate=0.25),
    ),
    "masked_softmax": row(
        masked_softmax, Call(RandomInput(2, 2, 3), MASK), Call(RandomInput(2, 3), RandomInput(3))
    ),
}


def plain(rank, stride=1, padding=0):
    return make_window_attributes((stride,) * rank, (1,) * rank, (padding,) * 2 * rank)


def conv(x, w, bias=0, **settings):
    return windows.conv(x, w, bias, 1, **plain(x.ndim - 2, **settings))


def conv_transpose(x, w, stride):
    like = np.empty((len(x), w.shape[1], *((np.array(x.shape[2:]) - 1) * stride + w.shape[2:])))
    return windows.conv_transpose(x, w, like, 1, **plain(x.ndim - 2, stride))


def gather_windows(x, kernel_size, padding=0, fill=0, **_):
    rank = x.ndim - 2
    return windows.patches(x, (kernel_size,) * rank, fill, **plain(rank, kernel_size, padding))


def resize(x, size=None, mode="nearest", scale=None, align_corners=False):
    for axis in range(2, x.ndim):
        old = x.shape[axis]
        matrix = windows.resize_matrix(old, size or old * scale, mode, align_corners)
        x = windows.along(matrix, x, axis)
    return x


def batch_norm(x, mean, var, weight, training=None):
    if training is None:
        return by_channel(x, mean, var, weight)
    return by_channel(x, x.mean(0), x.var(0), weight)


def group_norm(x, weight, num_groups):
    return normalize(x.reshape(len(x), num_groups, -1), 1, 0, -1).reshape(x.shape) * weight[:, None]


def response_norm(x, size, alpha):
    sums = np.apply_along_axis(np.convolve, 1, x * x, np.ones(size), "same")
    return x / (1 + alpha / size * sums) ** 0.75


def attention(query, key, value, mask=np.True_, causal=False):
    scores = query @ key.mT / math.sqrt(key.shape[-1])
    return (
        masked_softmax(scores, np.tri(*scores.shape[-2:], dtype=bool) if causal else mask) @ value
    )


def heads(x, w):
    parts = [np.split(part, 2, -1) for part in np.split(x @ w.T, 3, -1)]
    return np.concatenate([attention(*head) for head in zip(*parts, strict=True)], -1)


def lstm_cell(x, h, c, w_ih, w_hh, bias):
    i, f, g, o = np.split(x @ w_ih.T + h @ w_hh.T + bias, 4, -1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


def gru_cell(x, h, w_ih, w_hh, b_ih=0, b_hh=0):
    given, held = np.split(x @ w_ih.T + b_ih, 3, -1), np.split(h @ w_hh.T + b_hh, 3, -1)
    reset, update = sigmoid(given[0] + held[0]), sigmoid(given[1] + held[1])
    return (1 - update) * np.tanh(given[2] + reset * held[2]) + update * h


def lstm(x, h, c, *weights):
    outputs = []
    for step in x:
        h, c = lstm_cell(step, h, c, *weights)
        outputs.append(h)
    return np.array(outputs), h, c


def gru(x, h, *weights, lengths, reverse):
    outputs, h = np.zeros((len(x), *h.shape)), h.copy()
    for row, length in enumerate(lengths):
        for step in range(length)[:: -1 if reverse else 1]:
            outputs[step, row] = h[row] = gru_cell(x[step, row], h[row], *weights)
    return outputs, h


def flat_lstm(f, x, h, c, *weights):
    outputs, state = f(x, (h, c), *weights)
    return outputs, *state


def small(*shape):
    return RandomInput(*shape, low=-1, high=1)


WIDE = (nd.float32, nd.float64)  # a function of several ops rounds 16-bit floats after each
Sized = partial(Call, needs_sizes=True)
LSTM = small(2, 2), small(2, 2), small(8, 3), small(8, 2), small(8)
GRU = small(2, 2), small(6, 3), small(6, 2), small(6), small(6)
FUNCTIONS = {
    "linear": row(
        lambda x, w, b: x @ w.T + b,
        Call(RandomInput(2, 3), RandomInput(4, 3), RandomInput(4), only=WIDE),
    ),
    "embedding": row(
        lambda w, i: w[i],
        Call(RandomInput(4, 3), np.array([[3, 0, 3]])),
        through=lambda f, w, i: f(i, w),
    ),
    "dropout": row(lambda x, training: x, Call(RandomInput(5), training=False)),
    "prelu": row(
        lambda x, w: np.where(x > 0, x, x * w[:, None]), Call(RandomInput(2, 3, 4), RandomInput(3))
    ),
    "crelu": row(lambda x: np.maximum(np.hstack([x, -x]), 0), Call(RandomInput(2, 3))),
    "glu": row(lambda x: x[:, :2] * sigmoid(x[:, 2:]), Sized(RandomInput(3, 4))),
    "layer_norm": row(
        lambda x, w, b: normalize(x, w, b, -1),
        Call(RandomInput(3, 5), RandomInput(5), RandomInput(5)),
        through=lambda f, x, *others: f(x, 5, *others),
    ),
    "rms_norm": row(
        lambda x, normalized_shape, eps: normalize(x, 1, 0, (1, 2), eps, False),
        Call(RandomInput(2, 3, 2), normalized_shape=(3, 2), eps=0.1),
    ),
    "group_norm": row(
        partial(group_norm, num_groups=2),
        Sized(RandomInput(2, 4, 3), RandomInput(4)),
        through=lambda f, x, w: f(x, 2, w),
    ),
    "batch_norm": row(
        batch_norm,
        Call(RandomInput(5, 3), RandomInput(3), POSITIVE, RandomInput(3)),
        Call(RandomInput(5, 3), RandomInput(3), POSITIVE, RandomInput(3), training=True),
        through=lambda f, *inputs, **s: f(*inputs, **s)[0] if s else f(*inputs),
    ),
    "local_response_norm": row(
        response_norm,
        *(Call(x, size=3, alpha=0.5) for x in (RandomInput(2, 4, 2), RandomInput(2, 4))),
    ),
    "dot_product_attention": row(
        attention,
        Call(small(2, 2, 4), small(3, 4), RandomInput(3, 2), MASK),
        Call(small(3, 2), small(4, 2), RandomInput(4, 2), causal="upper_left"),
    ),
    "multi_head_attention": row(
        heads,
        Sized(small(2, 3, 2), small(12, 2), only=WIDE),
        through=lambda f, x, w: f(x, x, x, 2, w),
    ),
    "resize": row(
        resize,
        Call(RandomInput(1, 2, 3, 2), scale=2),
        Call(RandomInput(1, 2, 3, 5), size=4, mode="linear", align_corners=True),
    ),
    "global_avg_pool": row(lambda x: x.mean((2, 3)), Call(RandomInput(2, 3, 2, 2))),
    "lstm_cell": row(
        lstm_cell, Sized(RandomInput(2, 3), *LSTM), through=lambda f, x, h, c, *w: f(x, (h, c), *w)
    ),
    "gru_cell": row(gru_cell, Sized(RandomInput(2, 3), *GRU)),
    "lstm": row(lstm, Sized(RandomInput(3, 2, 3), *LSTM), through=flat_lstm),
    "gru": row(gru, Sized(RandomInput(3, 2, 3), *GRU, lengths=(2, 3), reverse=True)),
}
for rank, sizes in enumerate([(7,), (4, 3), (2, 3, 2)], 1):
    x, w = RandomInput(2, 2, *sizes), RandomInput(2, 2, *[2] * rank)
    FUNCTIONS |= {
        f"conv{rank}d": row(conv, Call(x, w, RandomInput(2), stride=2, padding=1)),
        f"conv_transpose{rank}d": row(conv_transpose, Call(x, w, stride=2)),
        f"max_pool{rank}d": row(
            lambda x, **s: gather_windows(x, **s).max(2), Call(x, kernel_size=2)
        ),
        f"avg_pool{rank}d": row(
            lambda x, **s: np.nanmean(gather_windows(x, fill=np.nan, **s), 2),
            Call(x, kernel_size=3, padding=1, count_include_pad=False),
        ),
        f"adaptive_avg_pool{rank}d": row(
            lambda x, output_size: resize(x, output_size, "area"), Call(x, output_size=2)
        ),
    }
FUNCTIONS = {f"nn.{name}": entry for name, entry in FUNCTIONS.items()}

# Sums of signed products, and differences from a mean. The tail of gelu has the error of its exponent.
CANCELS = """gelu conv* window_sum window_spread resize_axis normalize* nn.linear nn.*_norm
    nn.*attention nn.resize nn.lstm* nn.gru* nn.conv* nn.*avg_pool*"""
