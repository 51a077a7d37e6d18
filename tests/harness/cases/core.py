"""The rows of the core ops."""

import numpy as np
import oracles
from opinfo import (
    BITS,
    NOTHING,
    TWO_AXES,
    Call,
    OpInfo,
    RandomInput,
    binary,
    cast,
    reduction,
    unary,
)
from oracles import in_double
from support import FLOATS, INTEGERS, NUMBERS, REALS

IDS = np.array([2, 0, 2, 2, 0])
REPEATS = np.array([[1, -1], [1, 0]])
SOFTMAX = Call(RandomInput(3, 5)), Call(RandomInput(3, 2, 4), axis=0), Call(RandomInput(0, 2))
UNIQUE = (
    Call(RandomInput(2, 4)),
    Call(RandomInput(3, 2), axis=1, index_dtype="int64"),
    Call(cast([2, 1, 2, 0, 1]), smooth=False),
    Call(cast([[1, 0], [0, 0], [1, 0]]), axis=0, smooth=False),
    Call(RandomInput(0)),
)

OPS = {
    "relu": unary(lambda x: np.maximum(x, x.dtype.type(0)), REALS),
    "sigmoid": unary(in_double(lambda x: 1 / (1 + np.exp(-x))), REALS),
    "softplus": unary(in_double(lambda x: np.logaddexp(0, x)), REALS),
    "softmax": OpInfo(
        in_double(lambda x, axis=-1: np.exp(oracles.log_softmax(x, axis)), float),
        *SOFTMAX,
        takes=REALS,
    ),
    "log_softmax": OpInfo(in_double(oracles.log_softmax, float), *SOFTMAX, takes=REALS),
    "decay": unary(in_double(lambda p: np.exp(-abs(p))), REALS),
    "sigmoid_from_decay": OpInfo(
        in_double(lambda p, e: np.where(p >= 0, 1, e) / (1 + e)),
        Call(RandomInput(3, 4), RandomInput(3, 4, low=0, high=1)),
        takes=REALS,
    ),
    "logistic_loss": OpInfo(
        in_double(lambda p, y, e: np.maximum(p, 0) - p * y + np.log1p(e)),
        Call(RandomInput(3, 4), RandomInput(4), RandomInput(3, 4, low=0, high=1)),
        takes=REALS,
    ),
    "weigh_surprise": binary(in_double(np.multiply), REALS),
    "nd4py.mask_gradient": OpInfo(
        lambda x, _weights: x, Call(RandomInput(3, 4), RandomInput(3, 1))
    ),
    "nd4py.shift_logit": binary(in_double(np.subtract), REALS),
    "sum": reduction(
        np.sum,
        TWO_AXES,
        NOTHING,
        Call(RandomInput(3, 4), axis=()),
        Call(RandomInput(9), dtype="float64", only=REALS),
        Call(RandomInput(40), dtype="int16", only=REALS, smooth=False),
    ),
    "mean": reduction(np.mean, TWO_AXES, Call(RandomInput(9), dtype="float64", only=REALS)),
    "max": reduction(np.max, TWO_AXES),
    "min": reduction(np.min, TWO_AXES),
    "argmax": reduction(np.argmax),
    "argmin": reduction(np.argmin),
    "any": reduction(np.any, TWO_AXES, NOTHING),
    "all": reduction(np.all, TWO_AXES, NOTHING),
    "sum_like": OpInfo(
        oracles.sum_like,
        Call(RandomInput(2, 3, 4), RandomInput(3, 1)),
        Call(RandomInput(3), RandomInput(3)),
        Call(RandomInput(0, 2), RandomInput(1, 2)),
        takes=NUMBERS,
    ),
    "matmul": OpInfo(
        np.matmul,
        *(
            Call(RandomInput(*a), RandomInput(*b))
            for a, b in [
                ((3, 4), (4, 5)),
                ((4,), (4,)),
                ((4,), (2, 4, 3)),
                ((2, 3, 4), (4,)),
                ((2, 3, 4), (4, 2)),
                ((2, 1, 3, 4), (3, 4, 2)),
                ((3, 0), (0, 2)),
                ((2, 0, 3), (3, 2)),
            ]
        ),
    ),
    "real": unary(np.real),
    "imag": unary(np.imag),
    "conj": unary(lambda x: np.conj(x).astype(x.dtype)),
    "from_parts": binary(lambda x, y: (x + 1j * y).astype(np.result_type(x, np.complex64)), REALS),
    "astype": OpInfo(
        lambda x, dtype: x.astype(dtype),
        Call(RandomInput(3, 4), dtype="float64", only=REALS),
        Call(RandomInput(3, 4), dtype="int16", only=REALS),
        Call(RandomInput(3), dtype="bool"),
    ),
    "stop_gradient": unary(np.copy),
    "reshape": OpInfo(
        np.reshape,
        Call(RandomInput(3, 4), shape=(2, -1, 3)),
        Call(RandomInput(1), shape=()),
        Call(RandomInput(2, 3), shape=6, copy=True),
        Call(RandomInput(0, 3), shape=(3, 0)),
        Call(RandomInput(3, 4), shape=(2, -1), order="F"),
    ),
    "reshape_like": OpInfo(
        lambda x, like: x.reshape(like.shape), Call(RandomInput(3, 4), RandomInput(2, 6))
    ),
    "expand_dims": OpInfo(
        np.expand_dims, Call(RandomInput(3, 4), axis=(0, -1)), Call(RandomInput(), axis=0)
    ),
    "squeeze": OpInfo(
        np.squeeze,
        Call(RandomInput(1, 3, 1), axis=-1),
        Call(RandomInput(1, 3, 1), needs_sizes=True),
    ),
    "transpose": OpInfo(
        np.transpose,
        Call(RandomInput(2, 3, 4)),
        Call(RandomInput(2, 3, 4), axes=(1, -1, 0)),
        Call(RandomInput()),
    ),
    "broadcast_to": OpInfo(
        np.broadcast_to, Call(RandomInput(3, 1), shape=(2, 3, 4)), Call(RandomInput(), shape=(0, 2))
    ),
    "broadcast_like": OpInfo(
        lambda x, like: np.broadcast_to(x, like.shape),
        Call(RandomInput(3, 1), RandomInput(2, 3, 4)),
    ),
    "concat": OpInfo(
        np.concatenate,
        Call([RandomInput(2, 3), RandomInput(0, 3), RandomInput(1, 3)]),
        Call([RandomInput(2, 3), RandomInput(2, 1)], axis=-1),
        Call([RandomInput(2, 3), RandomInput()], axis=None),
    ),
    "split_like": OpInfo(
        lambda x, likes, axis: tuple(np.split(x, [likes[0].shape[axis]], axis)),
        Call(RandomInput(2, 5), [RandomInput(2, 3), RandomInput(2, 2)], axis=-1),
    ),
    "require_shape": OpInfo(
        lambda x, like, **_: x,
        Call(RandomInput(2, 3), RandomInput(2, 3), name="op", need="x"),
        Call(RandomInput(2, 1), RandomInput(2, 3), name="op", need="x", loose=True),
    ),
    "require_index": OpInfo(
        lambda x, like, **_: x,
        Call(RandomInput(5, low=0), RandomInput(2, 4), name="op", what="x"),
        takes=INTEGERS,
    ),
    "require_fit": OpInfo(
        lambda x, **_: x, Call(RandomInput(), name="op", dtype="int8"), takes=BITS
    ),
    "template": OpInfo(
        lambda sources, dims: np.empty((len(sources[1]), 4, 0), bool),
        Call([RandomInput(2), RandomInput(3, 2)], dims=(1, 0, -1, 4, -1, 0)),
    ),  # empty, for its values mean nothing
    "after": OpInfo(lambda x, other: x, Call(RandomInput(2, 3), RandomInput(4))),
    "extent": OpInfo(
        lambda count, name: np.empty(count, bool), Call(cast(0), name="op"), takes=INTEGERS
    ),
    "size": OpInfo(
        lambda x, axis, dtype: np.array(np.size(x, axis), dtype),
        Call(RandomInput(3, 4), axis=None, dtype="int64"),
        Call(RandomInput(3, 4), axis=-1, dtype="float64"),
    ),
    "range": OpInfo(
        lambda *bounds: np.arange(*(x.item() for x in bounds), dtype=(bounds[0] + 0).dtype),
        Call(cast(1), cast(10), cast(2)),
        Call(cast(5), cast(1), cast(1)),
        Call(cast(2.5), cast(-1.125), cast(-0.5), only=FLOATS),
        takes=REALS,
    ),
    "meshgrid": OpInfo(
        lambda *arrays, **settings: tuple(np.meshgrid(*arrays, **settings)),
        Call(RandomInput(3), RandomInput(3)),
        Call(RandomInput(3)),
        Call(RandomInput(2), RandomInput(2, 2), RandomInput(), indexing="ij"),
        Call(RandomInput(2), RandomInput(3), RandomInput(4)),
        Call(RandomInput(2), RandomInput(0)),
    ),
    "take": OpInfo(
        np.take,
        Call(RandomInput(3, 4), REPEATS),
        Call(RandomInput(2, 3, 4), REPEATS, axis=1),
        Call(RandomInput(3, 4), 2, axis=-1),
        Call(RandomInput(3, 4), IDS[:0], axis=0),
    ),
    "first_places": OpInfo(
        lambda x: np.sort(np.unique(x, return_index=True)[1]), Call(RandomInput(9))
    ),
    "unique": OpInfo(lambda x, **settings: oracles.unique_with_counts(x, **settings)[:2], *UNIQUE),
    "unique_with_counts": OpInfo(oracles.unique_with_counts, *UNIQUE),
    "dynamic_partition": OpInfo(
        oracles.dynamic_partition,
        Call(RandomInput(5, 2), IDS, num_partitions=3),
        Call(RandomInput(2, 2, 3), abs(REPEATS), num_partitions=2),
        Call(RandomInput(3), 0, num_partitions=1),
    ),
    "dynamic_partition_bp": OpInfo(
        oracles.dynamic_partition_bp,
        Call(
            RandomInput(5, 2),
            IDS,
            [RandomInput(2, 2), RandomInput(0, 2), RandomInput(3, 2)],
            num_partitions=3,
        ),
    ),
    "dynamic_stitch": OpInfo(
        oracles.dynamic_stitch,
        Call([IDS, abs(REPEATS) * 4], [RandomInput(5, 3), RandomInput(2, 2, 3)]),
        Call([1, IDS[:0]], [RandomInput(), RandomInput(0)]),
    ),
}

# Sums and products of signed values, and differences from a logarithm.
CANCELS = "sum mean sum_like matmul log_softmax logistic_loss"
