"""Calls of ND4J's custom and legacy ops, each with the results that NumPy gives."""

import colorsys
import functools
from typing import Any, NamedTuple

import numpy as np
from nd4j_files import Graph
from oracles import nd4j_layers as layers
from scipy import linalg, special

import nd4py as nd

ALL = 2**31 - 1
_RNG = np.random.default_rng(0)
CALLS = []


class Call(NamedTuple):
    op: str
    oracle: Any
    inputs: list
    settings: dict

    def compute_expected(self):
        found = self.oracle(*self.inputs) if callable(self.oracle) else self.oracle
        return [np.asarray(y) for y in (found if isinstance(found, tuple) else [found])]

    def make_graph(self, open_sizes=False):
        """Return a file's graph with the result "y", and its feeds. Integers and bools are constants."""
        graph, feeds = Graph(), {}
        for n, x in enumerate(self.inputs):
            if x.dtype.kind == "f":
                shape = (-1, *x.shape[1:]) if open_sizes and x.ndim and not n else x.shape
                feeds[graph.placeholder(f"x{n}", shape, x.dtype)] = x
            else:
                graph.constant(f"x{n}", x)
        types = [y.dtype for y in self.compute_expected()]
        graph.op(
            "y", self.op, *(f"x{n}" for n in range(len(self.inputs))), types=types, **self.settings
        )
        return graph, feeds


def call(op, oracle, *inputs, **settings):
    CALLS.append(Call(op, oracle, list(map(np.asarray, inputs)), settings))


def noise(*shape):
    return _RNG.normal(size=shape)


def update(ufunc, x, places, values):
    x = x.copy()
    ufunc.at(x, places, values)
    return x


X, Y, CUBE, V = noise(3, 4), noise(3, 4), noise(2, 3, 4), noise(4)
P, Q = special.expit(X), special.expit(Y)
ODD = np.array([-2.5, -0.5, 0.0, 0.5, 1.5, np.inf, np.nan])
INTS, BITS = np.array([7, -7, 12, 0], np.int32), np.array([2, 2, 5, 3], np.int32)


def add_elementwise():
    def rational(x):
        y = abs(2 * x / 3)
        return 1.7159 * np.sign(x) * (1 - 1 / (1 + y + y**2 + 1.41645 * y**4))

    sigmoid = special.expit
    for legacy, name, oracle, x in [
        ("FLOAT 1", "sqrt", np.sqrt, P), ("FLOAT 3", "rsqrt", lambda x: x**-0.5, P),
        ("SAME 0", "abs", abs, X), ("SAME 1", "sign", np.sign, X), ("SAME 2", "ones_as", np.ones_like, X),
        ("SAME 3", "neg", np.negative, X), ("SAME 4", "", [-3.0, -1, 0, 1, 2], ODD[:5]),
        ("SAME 5", "timesoneminus", lambda x: x - x * x, X), ("SAME 6", "cube", lambda x: x**3, X),
        ("SAME 7", "oneminus", lambda x: 1 - x, X), ("SAME 11", "Reciprocal", np.reciprocal, X),
        ("SAME 12", "square", np.square, X), ("SAME 15", "identity", np.positive, X),
        ("SAME 17", "ceil", np.ceil, X), ("SAME 18", "floor", np.floor, X),
        ("BOOL 1", "isinf", np.isinf, ODD), ("BOOL 2", "isnan", np.isnan, ODD),
        ("BOOL 3", "isfinite", np.isfinite, ODD), ("BOOL 7", "boolean_not", np.invert, X > 0),
        ("STRICT 4", "tanhderivative", lambda x: np.cosh(x) ** -2, X),
        ("STRICT 5", "hardtanhderivative", lambda x: 1.0 * (abs(x) < 1), X),
        ("STRICT 6", "sigmoidderivative", P * (1 - P), X),
        ("STRICT 7", "softsignderivative", lambda x: (1 + abs(x)) ** -2, X),
        ("STRICT 22", "cos", np.cos, X), ("STRICT 23", "exp", np.exp, X), ("STRICT 24", "log", np.log, P),
        ("STRICT 26", "sigmoid", sigmoid, X), ("STRICT 27", "sin", np.sin, X),
        ("STRICT 28", "softplus", lambda x: np.logaddexp(x, 0), X), ("STRICT 29", "tanh", np.tanh, X),
        ("STRICT 30", "acos", np.acos, P), ("STRICT 31", "asin", np.asin, P), ("STRICT 32", "atan", np.atan, X),
        ("STRICT 33", "hardtanh", lambda x: x.clip(-1, 1), X),
        ("STRICT 34", "softsign", lambda x: x / (1 + abs(x)), X),
        ("STRICT 36", "hardsigmoid", lambda x: (x / 5 + 0.5).clip(0, 1), 3 * X),
        ("STRICT 37", "rationaltanh", rational, X),
        ("STRICT 38", "rectifiedtanh", lambda x: np.tanh(x).clip(0), X),
        ("STRICT 39", "sinh", np.sinh, X), ("STRICT 40", "cosh", np.cosh, X), ("STRICT 41", "tan", np.tan, P),
        ("STRICT 42", "selu", lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x)), X),
        ("STRICT 43", "swish", X * P, X), ("STRICT 44", "log1p", np.log1p, P), ("STRICT 45", "erf", special.erf, X),
        ("STRICT 46", "acosh", np.acosh, 1 + P), ("STRICT 47", "asinh", np.asinh, X),
        ("STRICT 48", "rint", np.rint, ODD), ("STRICT 49", "logsigmoid", np.log(P), X),
        ("STRICT 50", "erfc", special.erfc, X), ("STRICT 51", "expm1", np.expm1, X),
        ("STRICT 52", "atanh", np.atanh, P), ("STRICT 53", "", X * sigmoid(1.702 * X), X),
        ("STRICT 55", "precise_gelu", X * sigmoid(np.sqrt(8 / np.pi) * (X + 0.044715**3 * X**3)), X),
        ("STRICT 57", "mish", X * np.tanh(np.logaddexp(X, 0)), X),
        ("", "digamma", special.digamma, P), ("", "lgamma", special.gammaln, P),
        ("", "toggle_bits", np.invert, INTS), ("", "stop_gradient", X, X), ("", "Assert", True, True),
        ("", "crelu", np.hstack([X, -X]).clip(0), X),
    ]:  # fmt: skip
        for op in filter(None, (legacy, name)):
            call(op, oracle, x)
    for scalar, pairwise, name, oracle in [
        (0, 0, "add", np.add), (1, 6, "subtract", np.subtract), (2, 3, "multiply", np.multiply),
        (3, 2, "divide", np.divide), (4, 11, "reversedivide", lambda x, y: y / x),
        (5, 5, "reversesubtract", lambda x, y: y - x), (6, 7, "maximum", np.maximum),
        (13, 8, "minimum", np.minimum), (14, 1, "assign", lambda x, y: 0 * x + y), (15, 23, "mod", np.mod),
        (18, 15, "fmod", np.fmod), (20, 18, "floordiv", np.floor_divide), (21, 19, "floormod", np.mod),
        (22, 20, "squaredsubtract", lambda x, y: (x - y) ** 2), (23, 22, "realdiv", np.divide),
        (46, 38, "divide_no_nan", np.divide),
    ]:  # fmt: skip
        call(f"SCALAR {scalar}", oracle(X, 0.3), X, scalar=0.3)
        call(f"PAIRWISE {pairwise}", oracle, X, Y)
        call(name, oracle, X, V)
    for number, name, oracle in [
        (0, "equals", np.equal), (1, "greater", np.greater), (2, "less", np.less),
        (4, "greater_equal", np.greater_equal), (6, "not_equals", np.not_equal),
        (7, "boolean_and", np.logical_and), (8, "boolean_or", np.logical_or),
        (9, "boolean_xor", np.logical_xor), (11, "less_equal", np.less_equal),
    ]:  # fmt: skip
        call(f"SCALAR_BOOL {number}", oracle(INTS, 7), INTS, scalar=np.int32(7))
        for op in (f"PAIRWISE_BOOL {number}", name):
            call(op, oracle, [0, 0, 1, 2], [0, 1, 1, 0])
    call("SCALAR 31", P**2.5, P, scalar=2.5, t=[2.5])
    call("SCALAR 37", np.where(np.isnan(ODD), 9, ODD), ODD, scalar=9.0)
    call("SCALAR 38", np.log2(P), P, scalar=2.0, t=[2])
    for number, name, expected in [
        (7, "elu", np.where(X > 0, X, 0.3 * np.expm1(X))), (35, "lrelu", np.maximum(X, 0.3 * X)),
        (36, "leakyreluderivative", np.where(X < 0, 0.3, 1)), (39, "relu", X.clip(0.3)),
        (40, "relu6", X.clip(0.3, 6)), (41, "step", 1.0 * (X > 0.3)),
    ]:  # fmt: skip
        call(f"SCALAR {number}", expected, X, scalar=0.3)
        call(name, expected, X, t=[0.3])
    call("thresholdedrelu", X * (X > 0.3), X, t=[0.3])
    call("divide_no_nan", [0.0, 2.0], [1.0, 4.0], [0.0, 2.0])
    call("PAIRWISE 2", np.int32([3, -3, 2, 0]), INTS, BITS)
    for name, oracle in [
        ("Pow", np.pow), ("tf_atan2", np.atan2), ("igamma", special.gammainc), ("igammac", special.gammaincc),
        ("sigmoid_bp", lambda x, g: g * sigmoid(x) * (1 - sigmoid(x))),
        ("tanh_bp", lambda x, g: g / np.cosh(x) ** 2),
        ("mergeadd", np.add), ("mergemax", np.maximum), ("mergeavg", (P + Q) / 2),
        ("mergemaxindex", np.int32(Q > P)), ("identity_n", (P, Q)),
    ]:  # fmt: skip
        call(name, oracle, P, Q)
    call("zeta", special.zeta, 2 + P, Q)
    call("polygamma", special.polygamma(2, Q), 2.0, Q)
    call("betainc", special.betainc, P, Q, P)
    call("noop", True)
    for name, oracle in [
        ("bitwise_and", np.bitwise_and), ("bitwise_or", np.bitwise_or), ("bitwise_xor", np.bitwise_xor),
        ("shift_bits", np.left_shift), ("rshift_bits", np.right_shift),
        ("bits_hamming_distance", np.int64(np.bitwise_count((INTS ^ BITS).view("u4")).sum())),
    ]:  # fmt: skip
        call(name, oracle, INTS, BITS)
    call("cyclic_shift_bits", np.uint8([0b00000110]), np.uint8([0b10000001]), np.uint8([2]))
    call("cyclic_rshift_bits", np.uint8([0b01100000]), np.uint8([0b10000001]), np.uint8([2]))
    call("ClipByValue", X.clip(-0.5, 0.2), X, t=[-0.5, 0.2])
    call("clipbyvalue", np.clip, X, -0.5, 0.2)
    call("SAME 19", X.clip(-0.5, 0.2), X, t=[-0.5, 0.2])
    call("cast", np.int16(X * 5), X * 5, i=[8])
    close, size = abs(ODD - 0.5) <= 0.6, abs(ODD)
    for mode, expected in enumerate([
        close, abs(ODD - 0.5) > 0.6,
        ODD < 0.5, ODD > 0.5, ODD <= 0.5, ODD >= 0.5, size < 0.5, size > 0.5,
        np.isinf(ODD), np.isnan(ODD), ODD == 0.5, ODD != 0.5, size >= 0.5, size <= 0.5,
        np.isfinite(ODD), ~np.isfinite(ODD),
    ]):  # fmt: skip
        call("BOOL 5", expected, ODD, t=[0.5, 0.6, mode])
    call("SAME 13", np.where(X > 0, 9, X), X, t=[0, 9, 1e-5, 3])
    call("SAME 13", np.where(X > 0, Y, X), X, Y, t=[0, 0, 1e-5, 3])


def add_reductions():
    def entropy(x, log=np.log, **how):
        return -np.sum(x * log(x), **how)

    def on(function, reduce):
        return lambda x, **how: reduce(function(x), **how)

    sparse = np.maximum(CUBE, 0)
    for legacy, name, oracle, x in [
        ("FLOAT 0", "reduce_mean", np.mean, CUBE), ("FLOAT 1", "amean", on(abs, np.mean), CUBE),
        ("FLOAT 2", "reduce_norm1", on(abs, np.sum), CUBE), ("FLOAT 3", "reduce_norm2", np.linalg.vector_norm, CUBE),
        ("FLOAT 4", "reduce_norm_max", on(abs, np.max), CUBE),
        ("FLOAT 7", "reduce_sqnorm", on(np.square, np.sum), CUBE),
        ("FLOAT 8", "entropy", entropy, P), ("FLOAT 9", "logentropy", lambda x, **how: np.log(entropy(x, **how)), P),
        ("FLOAT 10", "shannonentropy", functools.partial(entropy, log=np.log2), P),
        ("SAME 0", "reduce_sum", np.sum, CUBE), ("SAME 1", "reduce_max", np.max, CUBE),
        ("SAME 2", "reduce_min", np.min, CUBE), ("SAME 3", "reduce_prod", np.prod, CUBE),
        ("SAME 4", "asum", on(abs, np.sum), CUBE), ("SAME 5", "amax", on(abs, np.max), CUBE),
        ("SAME 6", "amin", on(abs, np.min), CUBE), ("LONG 0", "countNonZero", np.count_nonzero, sparse),
        ("LONG 1", "countZero", on(np.logical_not, np.sum), sparse),
        ("BOOL 0", "any", np.any, CUBE > 1), ("BOOL 1", "all", np.all, CUBE < 1),
    ]:  # fmt: skip
        call(f"REDUCE_{legacy}", oracle(x), x, axes=[ALL], b=[False, True])
        call(f"REDUCE_{legacy}", oracle(x, axis=-1, keepdims=True), x, axes=[-1], b=[True, True])
        call(name, oracle(x, axis=1), x, [1])
    call("REDUCE_SAME 0", X.sum(0), X, [0], axes=[ALL])
    call("REDUCE_SAME 0", X, X, np.zeros(0, int))
    call("reduce_sum", np.int32(12), INTS)
    call("reduce_logsumexp", special.logsumexp(CUBE, (0, 2), keepdims=True), CUBE, i=[0, 2], t=[1])
    call("STATS 0", X.var(1, ddof=1), X, axes=[1], biasCorrected=True)
    call("STATS 1", X.std(0, keepdims=True), X, axes=[0], biasCorrected=False, keepDims=True)
    call("reduce_variance", X.var(1, ddof=1), X, i=[1], b=[False, True])
    call("reduce_stdev", X.std(1, keepdims=True), X, i=[1], t=[1])
    cosine = np.vecdot(P, Q) / np.sqrt(np.vecdot(P, P) * np.vecdot(Q, Q))
    for number, expected in {
        0: abs(P - Q).sum(1), 1: np.linalg.norm(P - Q, axis=1), 2: cosine, 3: np.vecdot(P, Q), 5: 1 - cosine,
        6: 1 - np.minimum(P, Q).sum(1) / np.maximum(P, Q).sum(1),
    }.items():  # fmt: skip
        call(f"REDUCE_3 {number}", expected, P, Q, axes=[1], t=[0, 0])
    call("REDUCE_3 7", 0.25, [1.0, 2, 3, 4], [1.0, 2, 3, 5], axes=[ALL])
    for number, (name, expected) in enumerate(
        {
            "argmax": X.argmax(1),
            "argmin": X.argmin(1),
            "argamax": abs(X).argmax(1),
            "argamin": abs(X).argmin(1),
        }.items()
    ):
        call(f"INDEX {number}", expected, X, axes=[1])
        call(name, np.int32(expected)[:, None], X, i=[1], b=[True], d=[nd.int32])
    call("argmax", CUBE.reshape(2, 12).argmax(1), CUBE, i=[1, 2], d=[nd.int64])
    steps = [[0.0, 2, 3, 0], [0, 0, 0, 0]]
    for op, expected in {"INDEX 4": [1, -1], "INDEX 5": [2, -1], "REDUCE_LONG 2": [2, 0]}.items():
        call(op, expected, steps, axes=[1], t=[1, 1e-5, 3])
    call("ismax", [[0.0, 0, 1, 0], [1, 0, 0, 0]], steps, i=[1])
    call("cumsum", np.cumsum(X[::-1], 0)[::-1] - X, X, i=[1, 1, 0, 0])
    call("cumsum", CUBE.reshape(2, 12).cumsum(1).reshape(2, 3, 4), CUBE, i=[0, 0, 1, 2])
    call("cumprod", X.cumprod(1), X, 1, i=[0, 0])
    call("moments", (X.mean(0), X.var(0)), X, i=[0])
    call("normalize_moments", (V / 4 + 1, P[0] / 4 - (V / 4) ** 2), 4.0, V, P[0], t=[1])
    norms = np.linalg.norm(X, axis=1, keepdims=True)
    call("clipbynorm", X * np.minimum(1, 1.5 / norms), X, i=[1], t=[1.5])
    call("clipbyavgnorm", X * np.minimum(1, 0.4 * 4 / norms), X, i=[1], t=[0.4])
    call("zero_fraction", 0.75, steps)
    call("is_non_decreasing", True, [1.0, 1, 2])
    call("is_strictly_increasing", False, [1.0, 1, 2])
    call("is_numeric_tensor", True, X)
    for kind in ("max", "mean", "min", "prod", "sum"):
        reduce = getattr(np, kind)
        call(f"segment_{kind}", [reduce(X[:2], 0), X[2]], X, [0, 0, 1])
        call(f"unsorted_segment_{kind}", [X[1], reduce(X[::2], 0)], X, [1, 0, 1], i=[2])
    call("unsorted_segment_sqrt_n", [X[1], X[::2].sum(0) / 2**0.5, 0 * V], X, [1, 0, 1], 3)
    call("top_k", ([5.0, 4.0], [3, 1]), [1.0, 4, 2, 5], i=[2])
    call("top_k", ([4.0, 5.0], [1, 3]), [1.0, 4, 2, 5], i=[0, 2])
    call("in_top_k", [True, False], [[1.0, 2, 3], [1, 2, 3]], [1, 0], i=[2])


def add_shapes():
    call("reshape", X.reshape(2, 6), X, i=[-99, 2, -1])
    call("reshape", X.reshape(2, 6, order="F"), X, i=[-102, 2, 6])
    call("reshape", X.reshape(2, 6, order="F"), X, [-1, 6], i=[-102])
    call("reshapeas", X.reshape(4, 3), X, X.T)
    call("permute", CUBE.transpose(2, 0, 1), CUBE, i=[2, 0, 1])
    call("transpose", np.transpose, CUBE, [1, 2, 0])
    call("expand_dims", X[:, None], X, -2)
    call("squeeze", X, X[:, None], [1, 2])
    call("flatten", np.concat([X.ravel("F"), V]), X, V, i=[102])
    call("flatten_2d", CUBE.reshape(6, 4), CUBE, i=[-1])
    call("concat", np.hstack([X, Y]), X, Y, 1, b=[True])
    call("stack", np.stack([X, Y], 1), X, Y, i=[1])
    call("unstack", tuple(X.T), X, i=[1])
    call("split", tuple(np.split(X, 2, 1)), X, i=[2, 1])
    call("split", tuple(np.split(X, 2, 1)), 1, X, i=[2])
    call("split_v", tuple(np.split(X, [1], 1)), X, [1, 3], i=[1, 2])
    call("tile", np.tile(X, (2, 3)), X, i=[2, 3])
    call("repeat", X.repeat(2, 1), X, i=[2, 1])
    call("reverse", CUBE[::-1, :, ::-1], CUBE, i=[0, 2])
    call("reverse_sequence", [[2.0, 1, 3], [6, 5, 4]], [[1.0, 2, 3], [4, 5, 6]], [2, 3], i=[1, 0])
    widths = [[1, 0], [2, 1]]
    call("pad", np.pad(X, widths, constant_values=7), X, widths, i=[0], t=[7])
    call("pad", np.pad(X, widths, "reflect"), X, widths, i=[1], t=[0])
    call("mirror_pad", np.pad(X, widths, "symmetric"), X, widths, i=[1])
    call("shape_of", [3, 4], X)
    call("size", 12, X)
    call("size_at", 4, X, i=[-1])
    call("rank", np.int32(2), X)
    call("zeroslike", np.zeros_like, X)
    call("fill", np.full((2, 3), 1.5, "f4"), [2, 3], t=[1.5])
    call("fill", np.full, [2, 3], 0.1)
    call("fill", [0.1], [1], t=[0.1], d=[nd.float64])
    call("create", np.zeros(2, "i4"), [2], i=[99, 9], b=[True])
    call("eye", np.tile(np.eye(2, 3), (4, 1, 1)), i=[2, 3, 4], t=[6])
    call("eye", np.eye(2, dtype="f4"), [2])
    call("tri", np.tri(3, 4, 1, "f4"), i=[3, 4, 1])
    call("lin_space", np.linspace, 0.5, 2.0, 4, d=[nd.float64])
    call("RANDOM 4", np.linspace, 0.5, 2.0, 4, t=[0.5, 2])
    call("range", np.arange(1, 4, 0.5), t=[1, 4, 0.5], d=[nd.float64])
    call("invert_permutation", [1, 2, 0], [2, 0, 1])
    call("broadcast_to", np.broadcast_to, V, [2, 4])
    call("meshgrid", tuple(np.meshgrid(V, X[:, 0])), V, X[:, 0], i=[1])
    call("dynamic_partition", (X[1:2], X[::2]), X, [1, 0, 1], i=[2])
    call("gather", X[:, [3, 0]], X, [3, 0], i=[1])
    call("gather", X[:, [3, 0]], X, i=[1, 3, 0])
    call("gather", X[2], X, i=[0, 2])
    call("gather_nd", X[[0, 2], [1, 3]], X, [[0, 1], [2, 3]])
    call("embedding_lookup", X[[2, 2]], X, [2, 2], i=[0])
    call("slice", X[1:, 1:3], X, i=[1, 1, -1, 2])
    call("slice", X[1:3, :2], X, [1, 0], [2, 2])
    call("strided_slice", CUBE[1, :2, ::-1], CUBE, i=[6, 0, 4, 0, 1, 1, 0, 0, 2, 2, 0, 1, 1, -1])
    call(
        "stridedslice",
        CUBE[..., None, 1:3],
        CUBE,
        [0, 0, 1],
        [0, 0, 3],
        [1, 1, 1],
        i=[0, 1, 0, 2, 0],
    )
    for name, ufunc in {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "div": np.divide,
        "max": np.maximum,
        "min": np.minimum,
    }.items():
        call(f"scatter_{name}", functools.partial(update, ufunc), X, [2, 0, 2], Y)
    call("scatter_upd", [Y[1], X[1], Y[0]], X, [2, 0], Y[:2])
    places = [[0, 1], [2, 3]]
    for name, expected in {"add": 3, "sub": -1, "update": 2}.items():
        call(
            f"scatter_nd_{name}",
            update(np.add, np.ones((3, 4)), ([0, 2], [1, 3]), expected - 1),
            np.ones((3, 4)),
            places,
            [2.0, 2.0],
        )
    dense = update(np.add, 0 * X, ([0, 2], [1, 3]), V[:2])
    call("scatter_nd", dense, places, V[:2], [3, 4])
    call("compat_sparse_to_dense", dense, [0, 1, 2, 3], [3, 4], V[:2])
    call(
        "onehot",
        np.where(np.eye(3)[[2, 0]].T, 5.0, -1),
        [2, 0],
        i=[0, 3],
        t=[5, -1],
        d=[nd.float64],
    )
    call("onehot", np.float32([[0, 1], [0, 0]]), [1, -1], 2)
    call("sequence_mask", np.arange(4) < [[1], [3]], [1, 3], i=[4])
    call("sequence_mask", np.int32(np.arange(3) < [[1], [3]]), [1, 3], 2, d=[nd.int32])
    call("select", [X[0], Y[1], X[2]], [True, False, True], X, Y)
    call("Where", np.where, X > 0, X, Y)
    call("Where", np.argwhere, X > 0)
    call("where_np", np.nonzero, X > 0)
    call("where_np", [7.0, 2, 8], [True, False, True], [1.0, 2, 3], [7.0, 8])
    call("listdiff", ([1, 3], [0, 2]), [1, 2, 3], [2])
    call("confusion_matrix", [[0, 2], [0, 1]], [0, 0, 1], [1, 1, 1])


def add_layers():
    def last(x):
        return np.moveaxis(x, 1, -1)

    images, w, bias, volumes = noise(2, 2, 5, 6), noise(2, 3, 2, 3), noise(3), noise(1, 2, 3, 4, 5)
    plain = layers.conv(images, w, (1, 2), (1, 0), (5, 2), (2, 1)) + bias[:, None, None]
    args = [2, 3, 1, 2, 1, 0, 2, 1, 0]
    call("conv2d", plain, images, w, bias[None], i=args)
    call("conv2d", last(plain), last(images), w.transpose(3, 2, 0, 1), bias, i=[*args, 1, 1])
    call("conv2d", plain, images, w.transpose(3, 0, 1, 2), bias, i=[*args, 0, 2])
    same = [2, 3, 2, 1, 0, 0, 1, 1, 1]
    call("conv2d", layers.conv(images, w, (2, 1), (0, 1), (3, 6)), images, w, i=same)
    call(
        "conv2d",
        layers.conv(images, w[:1, :1], (3, 3), (0, -1), (2, 2)),
        images,
        w[:1, :1],
        i=[1, 1, 3, 3, 0, 0, 1, 1, 1],
    )
    call(
        "conv1d",
        last(layers.conv(images[:, :, 0], w[0], [1], [4], [6], [2])),
        last(images[:, :, 0]),
        w[0],
        i=[3, 1, 0, 2, 2, 1],
    )
    w3 = noise(2, 2, 3, 2, 2)
    call(
        "conv3dnew",
        layers.conv(volumes, w3, (1, 2, 1), (0, 0, 1), (2, 2, 5)),
        volumes,
        w3,
        i=[2, 2, 3, 1, 2, 1, 0, 0, 1, 1, 1, 1, 0, 0],
    )
    deep, mixing = layers.depthwise(images, w, (2, 1), (0, 1), (3, 6)), noise(1, 1, 6, 3)
    call("depthwise_conv2d", deep, images, w, i=same)
    call("sconv2d", last(deep) @ mixing[0, 0] + bias, last(images), w, mixing, bias, i=[*same, 1])
    call("deconv2d", layers.deconv(images, w.mT, (2, 1), (0, 1), (10, 6)), images, w.mT, i=same)
    call(
        "deconv2d",
        last(layers.deconv(images, w.mT, (1, 2), (1, 0), (4, 13))) + bias,
        last(images),
        w.mT,
        bias,
        i=[2, 3, 1, 2, 1, 0, 1, 1, 0, 1],
    )
    call(
        "deconv3d",
        layers.deconv(volumes, w3, 1, 0, (4, 5, 7)),
        volumes,
        w3,
        i=[2, 2, 3, 1, 1, 1, 0, 0, 0, 1, 1, 1, 0, 0],
    )
    window = images, (2, 3), (2, 1), (0, 1), (3, 6)
    call(
        "maxpool2d", last(layers.pool(np.max, *window, fill=-np.inf)), last(images), i=[*same, 0, 1]
    )
    call("avgpool2d", layers.pool(np.nanmean, *window, fill=np.nan), images, i=[*same, 0, 0])
    call("avgpool2d", layers.pool(np.mean, *window), images, i=[*same, 1, 0])
    call("pnormpool2d", layers.pool(np.linalg.vector_norm, *window), images, i=[*same, 2, 0])
    whole = images.reshape(2, 2, 1, 1, 30)
    call(
        "max_pool_with_argmax",
        (whole.max(-1), whole.argmax(-1) + np.array([[[0]], [[30]]])),
        images,
        i=[5, 6, 1, 1, 0, 0, 1, 1, 0],
    )
    for name, reduce in {"max": np.max, "avg": np.mean}.items():
        call(
            f"{name}pool3dnew",
            layers.pool(reduce, volumes, (2, 2, 3), (1, 2, 2), 0, (2, 2, 2)),
            volumes,
            i=[2, 2, 3, 1, 2, 2, 0, 0, 0, 1, 1, 1, 0, 0, 0],
        )
    call("im2col", layers.windows(*window, fill=3.0), images, i=same, t=[3])
    call(
        "col2im",
        images,
        layers.windows(images, (5, 3), (5, 3), 0, (1, 2)),
        i=[5, 3, 0, 0, 5, 6, 1, 1, 0],
    )
    dilated = (
        layers.windows(images, (2, 3), (1, 2), 0, (4, 2))
        + w[..., 0].transpose(2, 0, 1)[..., None, None]
    ).max((2, 3))
    call("dilation2d", last(dilated), last(images), w[..., 0], i=[0, 1, 1, 1, 1, 1, 1, 2, 1])
    patches = (
        layers.windows(images, (2, 3), (2, 2), (0, 1), (3, 3))
        .transpose(0, 4, 5, 2, 3, 1)
        .reshape(2, 3, 3, 12)
    )
    call("extract_image_patches", patches, last(images), i=[2, 3, 2, 2, 1, 1, 1])
    call("upsampling2d", images.repeat(2, 2).repeat(3, 3), images, i=[2, 3, 1])
    call("upsampling3d", volumes.repeat(2, 2).repeat(3, 4), volumes, i=[2, 1, 3, 2, 1])
    pixels = noise(1, 4, 4, 3)
    blocks = pixels.reshape(1, 2, 2, 2, 2, 3)
    stacked, batched = (
        blocks.transpose(0, 1, 3, 2, 4, 5).reshape(1, 2, 2, 12),
        blocks.transpose(2, 4, 0, 1, 3, 5).reshape(4, 2, 2, 3),
    )
    call("space_to_depth", np.moveaxis(stacked, -1, 1), np.moveaxis(pixels, -1, 1), i=[2, 0])
    call("depth_to_space", pixels, stacked, i=[2, 1])
    none = np.zeros((2, 2), int)
    call("space_to_batch", batched, pixels, none, i=[2])
    call("batch_to_space", pixels[:, 1:], batched, [[1, 0], [0, 0]], i=[2, 2])
    call("space_to_batch_nd", batched, pixels, [2, 2], none)
    call("batch_to_space_nd", pixels, batched, [2, 2], none)
    call("xw_plus_b", X @ Y.T + bias, X, Y, bias, i=[1])
    call("xw_plus_b", X.T @ Y + V, X, Y, V, i=[1, 0, 0])
    call("relu_layer", (X @ Y.T + bias).clip(0), X, Y.T, bias)
    call("biasadd", CUBE + bias[:, None], CUBE, bias, b=[True])
    call("softmax", special.softmax(X, 0), X, i=[0])
    call("log_softmax", special.log_softmax(X, 1), X)
    s = special.softmax(V)
    call("softmax_bp", (np.diag(s) - np.outer(s, s)) @ X[0], V, X[0])
    call("prelu", np.where(CUBE < 0, CUBE * bias[:, None], CUBE), CUBE, bias, i=[2])
    call(
        "batchnorm",
        ((CUBE.mT - bias) / np.sqrt(P[:, 0] + 0.01) * X[:, 0] + Y[:, 0]).mT,
        CUBE,
        bias,
        P[:, 0],
        X[:, 0],
        Y[:, 0],
        i=[1, 1, 1],
        t=[0.01],
    )
    standard = (CUBE - CUBE.mean(2, keepdims=True)) / CUBE.std(2, keepdims=True)
    call("standardize", [[0.0, 0], [-1, 1]], [[3.0, 3], [1, 2]], i=[1])
    call("layer_norm", standard * V + X[0], CUBE, V, X[0], i=[2], b=[False])
    call(
        "lrn",
        pixels / (2 + 0.5 * pixels**2 @ [[1, 1, 0], [1, 1, 1], [0, 1, 1]]) ** 0.75,
        pixels,
        i=[1],
        t=[2, 0.5, 0.75],
    )
    q, k, v, mask = noise(2, 3, 2), CUBE, noise(2, 3, 4), np.array([[1.0, 1, 0, 1], [1, 0, 0, 0]])
    call("dot_product_attention", layers.attend, q, k, v, mask, i=[1, 1])
    call(
        "multi_head_dot_product_attention",
        layers.attend_with_heads,
        q,
        k,
        v,
        *noise(3, 2, 5, 3),
        noise(10, 3),
        mask,
        i=[1, 0],
    )
    call(
        "dot_product_attention_v2",
        layers.attend_causally,
        *noise(3, 2, 3, 4),
        i=[0],
        t=[0.5, 0],
        b=[True, False],
    )
    call("log_loss", -np.mean(Q * np.log(P) + (1 - Q) * np.log(1 - P)), P, 1.0, Q, i=[3], t=[0])
    call(
        "softmax_cross_entropy_loss",
        -np.sum(Q * special.log_softmax(X, 1)),
        X,
        1.0,
        Q,
        i=[1],
        t=[0],
    )
    call(
        "sparse_softmax_cross_entropy_loss_with_logits",
        -special.log_softmax(X, 1)[range(3), [3, 0, 1]],
        [3, 0, 1],
        X,
    )


def add_recurrent():
    x, w, r, bias, h, c, peep = (
        noise(3, 2, 4),
        noise(2, 4, 8),
        noise(2, 2, 8),
        noise(2, 8),
        noise(2, 2, 2),
        noise(2, 2, 2),
        noise(2, 6),
    )
    sides = list(zip(w, r, bias, h, c, peep, strict=True))
    flags = [True] * 8
    found = layers.lstm(x, *sides[0], [range(3)] * 2, 0.5, lambda g: 2 * g + 1)
    call(
        "lstmLayer",
        (found[0].transpose(1, 2, 0), *found[1:]),
        x.transpose(1, 2, 0),
        *sides[0],
        i=[2, 0, 2, 3, 0],
        t=[0.5, 2, 1],
        b=[True, False, *flags[2:]],
    )
    call(
        "lstmLayer",
        layers.lstm(x, *sides[0], [[2, 1], [2, 1, 0]]),
        x,
        *sides[0][:3],
        [2, 3],
        *sides[0][3:],
        i=[0, 1, 2, 0, 0],
        t=[0],
        b=flags,
    )
    zeros = np.zeros((2, 2))
    call(
        "lstmLayer",
        layers.lstm(x, w[0], r[0], 0, zeros, zeros, 0 * peep[0], [range(3)] * 2)[1],
        x.swapaxes(0, 1),
        w[0],
        r[0],
        i=[1, 0, 2, 0, 0],
        t=[0],
        b=[False] * 6 + [True, False],
    )
    both = list(
        zip(
            layers.lstm(x, *sides[0], [[0, 1], [0, 1, 2]]),
            layers.lstm(x, *sides[1], [[1, 0], [2, 1, 0]]),
            strict=True,
        )
    )
    for form, direction, y in [
        (0, 2, sum(both[0])),
        (0, 3, np.concat(both[0], 2)),
        (3, 4, np.stack(both[0], 1)),
    ]:
        call(
            "lstmLayer",
            (y, *map(np.stack, both[1:])),
            x,
            w,
            r,
            bias,
            [2, 3],
            h,
            c,
            peep,
            i=[form, direction, 2, 0, 0],
            t=[0],
            b=flags,
        )
    block = c[0], h[0], noise(6, 8), *noise(3, 2), bias[0]
    call("lstmBlockCell", layers.lstm_block_cell, x[0], *block, i=[1], t=[1, 0])
    call("lstmBlock", layers.lstm_block(x, *block), 3, x, *block, i=[1, 0], t=[1, 0])
    call("gruCell", layers.gru_cell, x[0], h[0], noise(6, 4), noise(6, 2), noise(4), noise(2))
    call("gru", layers.gru, x, h[0], noise(4, 6), noise(2, 6), noise(6))
    call("sruCell", layers.sru_cell, x[0], x[1], noise(4, 12), bias[0])
    call("sru", layers.sru, x, noise(6, 2), noise(4), noise(3, 2), noise(3, 2))


def add_matrices():
    a = X @ X.T + np.eye(3)
    call("mmul", (2 * X.T @ Y).T, X, Y, i=[1, 0, 1], t=[2, 0])
    call("matmul", X @ Y.T, X, Y, i=[0, 1])
    call(
        "batched_gemm",
        (2 * X @ Y.T, 3 * P @ Q.T),
        [2.0, 3],
        [0.0, 0],
        X,
        P,
        Y,
        Q,
        i=[0, 1, 3, 3, 4, 3, 3, 3, 2],
    )
    call("tensordot", np.einsum("abc,bc->a", CUBE, X), CUBE, X, i=[2, 1, 2, 2, 0, 1])
    call("solve", np.linalg.solve(X[:, :3].T, Y), X[:, :3], Y, b=[True])
    call("triangular_solve", np.linalg.solve(np.tril(a).T, Y), a, Y, b=[True, True])
    call("lstsq", np.linalg.solve(X @ X.T + 0.5 * np.eye(3), X @ Y.T), X.T, Y.T, t=[0.5], b=[True])
    call("lu", (linalg.lu_factor([[1.0, 2], [3, 4]])[0], np.int32([1, 0])), [[1.0, 2], [3, 4]])
    call("qr", lambda x: tuple(np.linalg.qr(x)), X.T, b=[False])
    call("svd", np.linalg.svdvals, X, i=[0, 0, 16])
    call("matrix_band_part", np.triu(np.tril(X, 1)), X, i=[0, 1])
    call("triu", np.triu(X, 1), X, i=[1])
    call("cholesky", np.linalg.cholesky, a)
    call("logdet", np.log(np.linalg.det(a)), a)
    call("matrix_determinant", np.linalg.det, a)
    call("matrix_inverse", np.linalg.inv, a)
    for name in ("diag", "matrix_diag"):
        call(name, np.diag, V)
        call(f"{name}_part", np.diag, a)
    call("matrix_set_diag", a + np.diag(V[:3] - np.diag(a)), a, V[:3])
    call("trace", np.trace, a)
    call("cross", np.cross, X.T, Y.T)


def add_images():
    def each(function, x=P.T):
        return np.array([function(*pixel) for pixel in x])

    hsv = each(colorsys.rgb_to_hsv)
    call("rgb_to_hsv", hsv.T, P, i=[0])
    call("hsv_to_rgb", P.T, hsv)
    for name in (
        "rgb_to_yiq",
        "rgb_to_yuv",
        "yiq_to_rgb",
        "yuv_to_rgb",
    ):  # whose numbers tests/nn has
        call(name, np.asarray(getattr(nd.image, name)(P.T)).T, P, i=[0])
    call(
        "adjust_hue",
        each(lambda h, s, v: colorsys.hsv_to_rgb((h + 0.2) % 1, s, v), hsv),
        P.T,
        t=[0.2],
    )
    call("adjust_saturation", each(lambda h, s, v: colorsys.hsv_to_rgb(h, s / 2, v), hsv), P.T, 0.5)
    call("adjust_contrast_v2", 2 * CUBE - CUBE.mean((0, 1)), CUBE, t=[2])
    row = np.float32([0, 4, 8, 12]).reshape(1, 1, 4, 1)

    def as_row(*values):
        return np.float32(values).reshape(1, 1, -1, 1)

    call("resize_bilinear", as_row(0, 6, 12), row, i=[1, 3], b=[True, False])
    call("resize_nearest_neighbor", as_row(4, 12)[0], row[0], [1, 2], b=[False, True])
    call("resize_bicubic", as_row(0, 8), row, [1, 2], b=[False, False])
    call("resize_area", as_row(2, 10), row, [1, 2])
    for method, antialias, values in [
        (0, False, (2, 10)),
        (0, True, (20 / 7, 64 / 7)),
        (1, False, (4, 12)),
        (3, False, (2, 10)),
    ]:
        call("image_resize", as_row(*values), row, [1, 2], i=[method], b=[False, antialias])
    call(
        "crop_and_resize",
        as_row(0, 3, 6),
        row,
        np.float32([[0, 0, 1, 0.5]]),
        [0],
        [1, 3],
        i=[0],
        t=[0],
    )
    boxes = [[0.0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]]
    call("non_max_suppression", np.int32([1, 2]), boxes, [0.5, 0.9, 0.4], i=[3], t=[0.5, 0])


def add_lenient_forms():
    """What ND4J's kernels accept beyond the calls that SameDiff's namespaces make."""
    square = noise(3, 3)
    for op in ("select", "Where", "where_np"):
        call(op, [square[0], -square[1], square[2]], [[True, False, True]], square, -square)
    call("top_k", ([5.0, 4.0], [3, 1]), [1.0, 4, 2, 5], i=[2, 1])
    call("top_k", ([5.0], [3]), [1.0, 4, 2, 5], i=[1, 0])
    call("top_k", ([5.0, 4.0], [3, 1]), [1.0, 4, 2, 5], 2, i=[0, 2])
    call("moments", (X.mean(0)[None], X.var(0)[None]), X, i=[0], t=[1])
    call("reduce_max", [-np.inf, -np.inf], np.zeros((2, 0)), i=[1])
    call("reduce_min", [np.inf, np.inf], np.zeros((2, 0)), i=[1])
    call("tile", np.tile(X, (1, 2)), X, [[1, 2]])


def add_other_ops():
    """Mostly those that come from TensorFlow's graphs, when ND4J imports them."""
    images, w = noise(2, 3, 3, 4), noise(1, 1, 4, 2)
    call("parallel_stack", np.stack([X, Y]), X, Y)
    call("shapes_of", ([3, 4], [4]), X, V)
    call("broadcast_dynamic_shape", [2, 3, 4], [2, 1, 4], [3, 1])
    call("nth_element", np.sort(X)[:, -2], X, 1, i=[1])
    call("truncatediv", np.int32([3, -3, 2, 0]), INTS, BITS)
    call("truncatediv", [3.0, -3.0], [7.5, -7.5], [2.5, 2.5])
    call("bitcast", INTS.view(np.uint32), INTS, i=[13])
    call("min_max_datatype", np.finfo(np.float32).tiny, i=[5, 0])
    call("min_max_datatype", np.int8(127), i=[7, 1])
    call("log_matrix_determinant", np.log(abs(np.linalg.det(X[:, :3]))), X[:, :3])
    call("rgb_to_grs", X[:, :3] @ [[0.2989], [0.587], [0.114]], X[:, :3])
    call("adjust_contrast", 3 * images - 2 * images.mean((0, 1, 2)), images, t=[3])
    call("pointwise_conv2d", images @ w[0, 0] + V[:2], images, w, V[:2], i=[1])
    values = np.array([[-1.0, 0.5], [2.5, 9.0]])
    call("fake_quant_with_min_max_vars", [[0.0, 0], [2, 6]], values, i=[2], t=[0, 6])
    call(
        "fake_quant_with_min_max_vars_per_channel",
        [[0.0, 0], [2, 9]], values, [0.0, 0], [6.0, 9], i=[2],
    )  # fmt: skip
    mean, variance = images.mean((0, 1, 2)), images.var((0, 1, 2))
    normal = (images - mean) / np.sqrt(variance + 0.25) * V + X[0]
    call(
        "fused_batch_norm",
        (normal, mean, variance * 18 / 17), images, V, X[0], i=[0, 1], t=[0.25],
    )  # fmt: skip
    call(
        "fused_batch_norm",
        (np.moveaxis(normal, 3, 1), 0 * V, 0 * V),
        np.moveaxis(images, 3, 1), V, X[0], mean, variance, i=[1, 0], t=[0.25],
    )  # fmt: skip
    w = noise(2, 2, 1, 4)
    blocks = np.einsum("nyxo,abio->nyaxbi", images, w).reshape(2, 6, 6, 1)
    call("deconv2d_tf", blocks, [2, 6, 6, 1], w, images, i=[-1, -1, 2, 2, 0, 0, 1, 1, 1, 1])


for add in (
    add_lenient_forms,
    add_other_ops,
    add_elementwise,
    add_reductions,
    add_shapes,
    add_layers,
    add_recurrent,
    add_matrices,
    add_images,
):
    add()
