"""The rows of attention and of quantised products. test_attention.py and test_quantization.py try many more sizes."""

import numpy as np
from opinfo import Call, OpInfo, RandomInput

import nd4py as nd

assert nd.nn
assert nd.quantize

WIDE = {"only": (nd.float32, nd.float64)}
RNG = np.random.default_rng(0)
QUERY, KEY, VALUE, GRAD = (RNG.uniform(-1, 1, (2, n, 4)) for n in (5, 3, 3, 5))
CODES = RNG.integers(0, 256, (3, 16), np.uint8)
BYTES = RNG.integers(0, 256, (2, 64), np.uint8), RNG.integers(-128, 128, (64, 3), np.int8)


def compute_weights(query, key, scale):
    scores = query.astype(float) @ key.mT * scale
    top = scores.max(-1, keepdims=True)
    total = np.exp(scores - top).sum(-1, keepdims=True)
    return np.exp(scores - top) / total, np.concatenate([top, total], -1)


def attention(query, key, value, *_unused, scale, **_settings):
    weights, statistics = compute_weights(query, key, scale)
    return (weights @ value).astype(query.dtype), statistics.astype(query.dtype)


def attention_grad(query, key, value, *others, scale, **_settings):
    weights, slopes = compute_weights(query, key, scale)[0], others[-1].astype(float) @ value.mT
    slopes = weights * (slopes - (weights * slopes).sum(-1, keepdims=True)) * scale
    return tuple(
        x.astype(query.dtype) for x in (slopes @ key, slopes.mT @ query, weights.mT @ others[-1])
    )


def call_attention(*more, **settings):
    """The gradient's inputs must belong together. The row of `dot_product_attention` checks derivatives."""
    floats = [lambda dtype, x=x: x.astype(dtype) for x in (QUERY, KEY, VALUE, *more)]
    settings |= {"scale": 0.5, "causal": "none", "has_mask": False, "drops": False}
    return Call(*floats[:3], False, False, 0.0, *floats[3:], smooth=False, **WIDE, **settings)


def dequantize(w, scales, biases, bits=4):
    codes = (w[..., None] >> np.arange(0, 8, bits, np.uint8)) & (2**bits - 1)
    return (codes.reshape(*scales.shape, -1) * scales[..., None] + biases[..., None]).reshape(
        len(w), -1
    )


def multiply(x, w, scales, biases, bits=4, **_settings):
    return (x @ dequantize(w, scales.astype(float), biases, bits).T).astype(x.dtype)


def quantize(w, group_size):
    groups = w.reshape(len(w), -1, group_size)
    low, scales = groups.min(-1), np.ptp(groups, -1) / 15
    codes = (
        np.rint((groups - low[..., None]) / scales[..., None]).astype(np.uint8).reshape(len(w), -1)
    )
    return codes[:, ::2] | codes[:, 1::2] << 4, scales, low


def call_product(**settings):
    scales, biases = (RandomInput(3, 1, low=0.1, high=0.2) for _ in range(2))
    return Call(
        RandomInput(2, 32, low=0.1, high=1),
        CODES,
        scales,
        biases,
        needs_sizes=True,
        **WIDE,
        **settings,
    )


OPS = {
    "nd4py.attention": OpInfo(attention, call_attention(trains_mask=False), roundings=16),
    "nd4py.attention_grad": OpInfo(
        attention_grad, call_attention(*attention(QUERY, KEY, VALUE, scale=0.5), GRAD), roundings=16
    ),
    "nd4py.grouped_matmul": OpInfo(multiply, call_product(bits=4, centre=0, has_biases=True)),
    "nd4py.integer_matmul": OpInfo(
        lambda a, b, a_zero, b_zero: (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero),
        Call(*BYTES, np.uint8(7), np.int8([1, -2, 3]), smooth=False, only=(nd.uint8,)),
    ),
}
FUNCTIONS = {
    "quantize": OpInfo(
        quantize, Call(RandomInput(3, 8), group_size=4, smooth=False, needs_sizes=True, **WIDE)
    ),
    "dequantize": OpInfo(
        dequantize, Call(CODES, *[RandomInput(3, 2, low=0.5)] * 2, bits=4, needs_sizes=True, **WIDE)
    ),
    "quantized_matmul": OpInfo(multiply, call_product(bits=4)),
}
CANCELS = "nd4py.attention*"
