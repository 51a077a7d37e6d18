"""The rows of the functions that complete ND4J's list of ops."""

import numpy as np
from opinfo import BITS, Call, OpInfo, RandomInput, cast
from support import INTEGERS

from cases.nn import row, sigmoid


def extremes(dtype):
    if dtype.kind not in "iu":
        return np.ones(3, dtype)
    return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 77], dtype)


def rotate(x, shift):
    width = 8 * x.itemsize

    def one(value, count):
        digits, count = f"{value % 2**width:0{width}b}", count % width
        return int(digits[count:] + digits[:count], 2)

    return np.array(np.frompyfunc(one, 2, 1)(x, shift), f"u{x.itemsize}").view(x.dtype)


def from_space(to_batch):
    def oracle(x, block_size, layout="NCHW"):
        last, sizes = layout == "NHWC", np.broadcast_to(block_size, x.ndim - 2)
        lead = [slice(None)] * (1 if last else 2)
        parts = [x[*lead, *map(slice, at, [None] * 3, sizes)] for at in np.ndindex(*sizes)]
        return np.concatenate(parts, 0 if to_batch else -1 if last else 1)

    return oracle


def to_space(from_batch):
    def oracle(x, block_size, layout="NCHW"):
        last, sizes = layout == "NHWC", np.broadcast_to(block_size, x.ndim - 2)
        parts = np.split(x, sizes.prod(), 0 if from_batch else -1 if last else 1)
        lead = [slice(None)] * (1 if last else 2)
        y = np.tile(parts[0], (1, *sizes, 1) if last else (1, 1, *sizes))
        for at, part in zip(np.ndindex(*sizes), parts, strict=True):
            y[*lead, *map(slice, at, [None] * 3, sizes)] = part
        return y

    return oracle


def im2col(x, kernel_size, stride=1, padding=0, dilation=1, fill=0):
    spans = [(n - 1) * dilation + 1 for n in kernel_size]
    if padding == "same":
        totals = [max(k - 1 - (n - 1) % stride, 0) for n, k in zip(x.shape[2:], spans, strict=True)]
        margins = [(total // 2, total - total // 2) for total in totals]
    else:
        margins = [(padding, padding)] * 2
    padded = np.pad(x, [(0, 0), (0, 0), *margins], constant_values=fill)
    views = np.lib.stride_tricks.sliding_window_view(padded, spans, (2, 3))
    return views[:, :, ::stride, ::stride, ::dilation, ::dilation].transpose(0, 1, 4, 5, 2, 3)


def col2im(x, output_size, **settings):
    shape = (*x.shape[:2], *output_size)
    y = np.zeros(np.prod(shape) + 1, x.dtype)
    np.add.at(y, im2col(np.arange(1, y.size).reshape(shape), x.shape[2:4], **settings), x)
    return y[1:].reshape(shape)


def dilation2d(x, w, layout="NCHW", **settings):
    if layout == "NHWC":
        y = dilation2d(x.transpose(0, 3, 1, 2), w.transpose(2, 0, 1), **settings)
        return y.transpose(0, 2, 3, 1)
    return (im2col(x, w.shape[1:], fill=-np.inf, **settings) + w[..., None, None]).max((2, 3))


def reverse_sequence(x, lengths, axis=0, batch_axis=1):
    y = x.copy()
    for sequence, length in zip(np.moveaxis(y, (batch_axis, axis), (0, 1)), lengths, strict=True):
        sequence[:length] = sequence[:length][::-1].copy()
    return y


def sru_cell(x, state, weight, bias):
    z, f, r = np.split(x @ weight.T + np.append(np.zeros(x.shape[-1]), bias), 3, -1)
    c = sigmoid(f) * state + sigmoid(-f) * z
    return sigmoid(r) * np.tanh(c) + sigmoid(-r) * x, c


def sru(x, state, weight, bias):
    outputs = []
    for step in x:
        h, state = sru_cell(step, state, weight, bias)
        outputs.append(h)
    return np.stack(outputs), state


def rational_tanh(x):
    y = 2 * x / 3
    return 1.7159 * np.sign(y) * (1 - 1 / (1 + abs(y) + y**2 + 1.41645 * y**4))


def cosine_similarity(a, b, axis=-1):
    a, b = np.broadcast_arrays(a, b)
    return (a * b).sum(axis) / np.linalg.norm(a, axis=axis) / np.linalg.norm(b, axis=axis)


def small(*shape):
    return RandomInput(*shape, low=-1, high=1)


BLOCKS = (
    Call(RandomInput(4, 4, 2, 4), block_size=2),
    Call(RandomInput(6, 2, 3, 6), block_size=(2, 3), layout="NHWC"),
    Call(RandomInput(3, 3, 6), block_size=3),
)
FUNCTIONS = {
    "bitwise_count": OpInfo(
        np.bitwise_count,
        Call(RandomInput(3, 5), smooth=False),
        Call(extremes, smooth=False),
        takes=BITS,
    ),
    "bitwise_rotate": OpInfo(
        rotate, Call(extremes, np.array([[0], [1], [-3], [64], [69]]), smooth=False), takes=INTEGERS
    ),
    "nn.space_to_depth": OpInfo(from_space(False), *BLOCKS),
    "nn.space_to_batch": OpInfo(from_space(True), *BLOCKS),
    "nn.depth_to_space": OpInfo(to_space(False), *BLOCKS),
    "nn.batch_to_space": OpInfo(to_space(True), *BLOCKS),
    "nn.im2col": OpInfo(
        im2col,
        Call(RandomInput(2, 2, 4, 5), kernel_size=(2, 3), stride=2, padding=1),
        Call(RandomInput(1, 2, 4, 5), kernel_size=(3, 2), stride=2, padding="same", dilation=2),
    ),
    "nn.col2im": OpInfo(
        col2im,
        Call(
            RandomInput(2, 1, 2, 3, 3, 3), output_size=(4, 5), stride=2, padding=1, needs_sizes=True
        ),
    ),
    "nn.dilation2d": row(
        dilation2d,
        Call(RandomInput(2, 2, 4, 3), RandomInput(2, 2, 3), padding=1),
        Call(
            RandomInput(1, 4, 5, 2),
            RandomInput(3, 2, 2),
            stride=2,
            padding="same",
            dilation=2,
            layout="NHWC",
        ),
    ),
    "nn.reverse_sequence": OpInfo(
        reverse_sequence,
        Call(RandomInput(4, 3, 2), np.array([4, 0, 2])),
        Call(RandomInput(2, 2, 3), np.array([3, 2]), axis=-1, batch_axis=1),
    ),
    "nn.sru_cell": row(
        sru_cell, Call(small(2, 3), small(2, 3), small(9, 3), small(6), needs_sizes=True)
    ),
    "nn.sru": row(sru, Call(small(4, 2, 3), small(2, 3), small(9, 3), small(6), needs_sizes=True)),
    "nn.rational_tanh": row(
        rational_tanh, Call(RandomInput(3, 7)), Call(cast([0, 6e4, -6e4]), smooth=False)
    ),
    "nn.cosine_similarity": row(
        cosine_similarity,
        Call(RandomInput(3, 4), RandomInput(4)),
        Call(RandomInput(3, 4), RandomInput(3, 1), axis=0),
    ),
}
