"""The rows of the core ops."""

import numpy as np
import oracles
from oracles import in_double
from rows import BITS, NOTHING, TWO_AXES, Call, Row, X, binary, cast, reduction, unary
from support import FLOATS, INTEGERS, NUMBERS, REALS

IDS = np.array([2, 0, 2, 2, 0])
REPEATS = np.array([[1, -1], [1, 0]])
SOFTMAX = Call(X(3, 5)), Call(X(3, 2, 4), axis=0), Call(X(0, 2))
UNIQUE = (
    Call(X(2, 4)),
    Call(X(3, 2), axis=1, index_dtype="int64"),
    Call(cast([2, 1, 2, 0, 1]), smooth=False),
    Call(cast([[1, 0], [0, 0], [1, 0]]), axis=0, smooth=False),
    Call(X(0)),
)

# fmt: off
ROWS = {
    "relu": unary(lambda x: np.maximum(x, x.dtype.type(0)), REALS),
    "sigmoid": unary(in_double(lambda x: 1 / (1 + np.exp(-x))), REALS),
    "softplus": unary(in_double(lambda x: np.logaddexp(0, x)), REALS),
    "softmax": Row(in_double(lambda x, axis=-1: np.exp(oracles.log_softmax(x, axis)), float), *SOFTMAX, takes=REALS),
    "log_softmax": Row(in_double(oracles.log_softmax, float), *SOFTMAX, takes=REALS),
    "decay": unary(in_double(lambda p: np.exp(-abs(p))), REALS),
    "sigmoid_from_decay": Row(
        in_double(lambda p, e: np.where(p >= 0, 1, e) / (1 + e)),
        Call(X(3, 4), X(3, 4, low=0, high=1)),
        takes=REALS,
    ),
    "logistic_loss": Row(
        in_double(lambda p, y, e: np.maximum(p, 0) - p * y + np.log1p(e)),
        Call(X(3, 4), X(4), X(3, 4, low=0, high=1)),
        takes=REALS,
    ),
    "weigh_surprise": binary(in_double(np.multiply), REALS),
    "nd4py.mask_gradient": Row(lambda x, _weights: x, Call(X(3, 4), X(3, 1))),
    "nd4py.shift_logit": binary(in_double(np.subtract), REALS),

    "sum": reduction(np.sum, TWO_AXES, NOTHING, Call(X(3, 4), axis=()), Call(X(9), dtype="float64", only=REALS),
                     Call(X(40), dtype="int16", only=REALS, smooth=False)),
    "mean": reduction(np.mean, TWO_AXES, Call(X(9), dtype="float64", only=REALS)),
    "max": reduction(np.max, TWO_AXES),
    "min": reduction(np.min, TWO_AXES),
    "argmax": reduction(np.argmax),
    "argmin": reduction(np.argmin),
    "any": reduction(np.any, TWO_AXES, NOTHING),
    "all": reduction(np.all, TWO_AXES, NOTHING),
    "sum_like": Row(oracles.sum_like, Call(X(2, 3, 4), X(3, 1)), Call(X(3), X(3)), Call(X(0, 2), X(1, 2)),
                    takes=NUMBERS),
    "matmul": Row(np.matmul, *(Call(X(*a), X(*b)) for a, b in [
        ((3, 4), (4, 5)), ((4,), (4,)), ((4,), (2, 4, 3)), ((2, 3, 4), (4,)), ((2, 3, 4), (4, 2)),
        ((2, 1, 3, 4), (3, 4, 2)), ((3, 0), (0, 2)), ((2, 0, 3), (3, 2)),
    ])),

    "real": unary(np.real),
    "imag": unary(np.imag),
    "conj": unary(lambda x: np.conj(x).astype(x.dtype)),
    "from_parts": binary(lambda x, y: (x + 1j * y).astype(np.result_type(x, np.complex64)), REALS),
    "astype": Row(lambda x, dtype: x.astype(dtype), Call(X(3, 4), dtype="float64", only=REALS),
                  Call(X(3, 4), dtype="int16", only=REALS), Call(X(3), dtype="bool")),
    "stop_gradient": unary(np.copy),
    "reshape": Row(np.reshape, Call(X(3, 4), shape=(2, -1, 3)), Call(X(1), shape=()), Call(X(2, 3), shape=6, copy=True),
                   Call(X(0, 3), shape=(3, 0)), Call(X(3, 4), shape=(2, -1), order="F")),
    "reshape_like": Row(lambda x, like: x.reshape(like.shape), Call(X(3, 4), X(2, 6))),
    "expand_dims": Row(np.expand_dims, Call(X(3, 4), axis=(0, -1)), Call(X(), axis=0)),
    "squeeze": Row(np.squeeze, Call(X(1, 3, 1), axis=-1), Call(X(1, 3, 1), needs_sizes=True)),
    "transpose": Row(np.transpose, Call(X(2, 3, 4)), Call(X(2, 3, 4), axes=(1, -1, 0)), Call(X())),
    "broadcast_to": Row(np.broadcast_to, Call(X(3, 1), shape=(2, 3, 4)), Call(X(), shape=(0, 2))),
    "broadcast_like": Row(lambda x, like: np.broadcast_to(x, like.shape), Call(X(3, 1), X(2, 3, 4))),
    "concat": Row(np.concatenate, Call([X(2, 3), X(0, 3), X(1, 3)]), Call([X(2, 3), X(2, 1)], axis=-1),
                  Call([X(2, 3), X()], axis=None)),
    "split_like": Row(lambda x, likes, axis: tuple(np.split(x, [likes[0].shape[axis]], axis)),
                      Call(X(2, 5), [X(2, 3), X(2, 2)], axis=-1)),
    "require_shape": Row(lambda x, like, **_: x, Call(X(2, 3), X(2, 3), name="op", need="x"),
                         Call(X(2, 1), X(2, 3), name="op", need="x", loose=True)),
    "require_index": Row(lambda x, like, **_: x, Call(X(5, low=0), X(2, 4), name="op", what="x"), takes=INTEGERS),
    "require_fit": Row(lambda x, **_: x, Call(X(), name="op", dtype="int8"), takes=BITS),
    "template": Row(lambda sources, dims: np.empty((len(sources[1]), 4, 0), bool),
                    Call([X(2), X(3, 2)], dims=(1, 0, -1, 4, -1, 0))),  # empty, for its values mean nothing
    "after": Row(lambda x, other: x, Call(X(2, 3), X(4))),
    "extent": Row(lambda count, name: np.empty(count, bool), Call(cast(0), name="op"), takes=INTEGERS),
    "size": Row(lambda x, axis, dtype: np.array(np.size(x, axis), dtype),
                Call(X(3, 4), axis=None, dtype="int64"), Call(X(3, 4), axis=-1, dtype="float64")),

    "range": Row(lambda *bounds: np.arange(*(x.item() for x in bounds), dtype=(bounds[0] + 0).dtype),
                 Call(cast(1), cast(10), cast(2)), Call(cast(5), cast(1), cast(1)),
                 Call(cast(2.5), cast(-1.125), cast(-0.5), only=FLOATS), takes=REALS),
    "meshgrid": Row(lambda *arrays, **settings: tuple(np.meshgrid(*arrays, **settings)), Call(X(3), X(3)), Call(X(3)),
                    Call(X(2), X(2, 2), X(), indexing="ij"), Call(X(2), X(3), X(4)), Call(X(2), X(0))),
    "take": Row(np.take, Call(X(3, 4), REPEATS), Call(X(2, 3, 4), REPEATS, axis=1), Call(X(3, 4), 2, axis=-1),
                Call(X(3, 4), IDS[:0], axis=0)),
    "first_places": Row(lambda x: np.sort(np.unique(x, return_index=True)[1]), Call(X(9))),
    "unique": Row(lambda x, **settings: oracles.unique_with_counts(x, **settings)[:2], *UNIQUE),
    "unique_with_counts": Row(oracles.unique_with_counts, *UNIQUE),
    "dynamic_partition": Row(oracles.dynamic_partition, Call(X(5, 2), IDS, num_partitions=3),
                             Call(X(2, 2, 3), abs(REPEATS), num_partitions=2), Call(X(3), 0, num_partitions=1)),
    "dynamic_partition_bp": Row(oracles.dynamic_partition_bp,
                                Call(X(5, 2), IDS, [X(2, 2), X(0, 2), X(3, 2)], num_partitions=3)),
    "dynamic_stitch": Row(oracles.dynamic_stitch, Call([IDS, abs(REPEATS) * 4], [X(5, 3), X(2, 2, 3)]),
                          Call([1, IDS[:0]], [X(), X(0)])),
}
# fmt: on
