"""The losses and their Bp ops, against their formulas written in NumPy."""

from typing import Any, NamedTuple

import numpy as np
import pytest

import nd4py as nd
from nd4py import LossReduce, loss, ops

NONE, SUM, BY_WEIGHT, BY_COUNT = LossReduce


def log_softmax(p, axis=-1):
    return p - np.logaddexp.reduce(p, axis, keepdims=True)


def huber(p, y, delta):
    return np.where(abs(p - y) <= delta, (p - y) ** 2 / 2, delta * abs(p - y) - delta**2 / 2)


def poisson(p, y, full):
    stirling = y * np.log(y) - y + np.log(2 * np.pi * y) / 2
    return np.exp(p) - y * p + np.where(full & (y > 1), stirling, 0)


def logarithmic(p, y, epsilon):
    return -y * np.log(p + epsilon) - (1 - y) * np.log(1 - p + epsilon)


def sigmoid_entropy(p, y, label_smoothing):
    return np.logaddexp(0, p) - p * ((1 - label_smoothing) * y + label_smoothing / 2)


def softmax_entropy(p, y, label_smoothing):
    return -np.sum(((1 - label_smoothing) * y + label_smoothing / p.shape[-1]) * log_softmax(p), -1)


def cosine(p, y, axis):
    return 1 - np.sum(p * y, axis, keepdims=True)


def pairwise(p, y):
    d = (p - y).reshape(len(p), -1)
    n = d.shape[1]
    total = ((d[:, :, None] - d[:, None]) ** 2).sum((1, 2))
    return (2 * total / max(n * (n - 1), 1)).reshape(-1, *[1] * (p.ndim - 1))


class Case(NamedTuple):
    function: Any
    class_name: str
    errors: Any
    attributes: dict = {}  # noqa: RUF012

    def inputs(self, shape=(3, 4), seed=0):
        rng = np.random.default_rng(seed)
        p = rng.uniform(0.1, 0.9, shape) if self.errors is logarithmic else rng.normal(size=shape)
        return p, rng.uniform(0.1, 2, shape)

    def reference(self, p, w, y, mode):
        errors = self.errors(p, y, **self.attributes)
        w = np.broadcast_to(w, errors.shape)
        if mode is NONE:
            return w * errors
        divisor = {SUM: 1, BY_WEIGHT: w.sum(), BY_COUNT: np.count_nonzero(w)}[mode]
        return (w * errors).sum() / divisor if divisor else np.float64(0)

    def call(self, p, w, y, mode):
        return self.function(y, p, w, mode, **self.attributes)

    def run(self, suffix, p, w, y, mode):
        kind = getattr(ops, self.class_name + suffix)
        return nd.execute(kind(p, w, y, reduce=mode, **self.attributes))


CASES = [
    Case(loss.absolute_difference, "AbsoluteDifferenceLoss", lambda p, y: abs(p - y)),
    Case(loss.mean_squared_error, "MeanSquaredErrorLoss", lambda p, y: (p - y) ** 2),
    Case(loss.huber, "HuberLoss", huber, {"delta": 0.7}),
    Case(loss.hinge, "HingeLoss", lambda p, y: np.maximum(0, 1 - (2 * y - 1) * p)),
    Case(loss.log_loss, "LogLoss", logarithmic, {"epsilon": 0.01}),
    Case(loss.log_poisson, "LogPoissonLoss", poisson, {"full": False}),
    Case(loss.log_poisson, "LogPoissonLoss", poisson, {"full": True}),
    Case(
        loss.sigmoid_cross_entropy,
        "SigmoidCrossEntropyLoss",
        sigmoid_entropy,
        {"label_smoothing": 0.2},
    ),
    Case(
        loss.softmax_cross_entropy,
        "SoftmaxCrossEntropyLoss",
        softmax_entropy,
        {"label_smoothing": 0.2},
    ),
    Case(loss.cosine_distance, "CosineDistanceLoss", cosine, {"axis": -1}),
    Case(loss.cosine_distance, "CosineDistanceLoss", cosine, {"axis": 0}),
    Case(loss.mean_pairwise_squared_error, "MeanPairwiseSquaredErrorLoss", pairwise),
]
every_loss = pytest.mark.parametrize("case", CASES, ids=lambda case: case.class_name)
every_mode = pytest.mark.parametrize("mode", LossReduce)


def assert_close(got, wanted, tolerance=1e-12):
    assert got.shape == np.shape(wanted)
    np.testing.assert_allclose(np.asarray(got, float), wanted, rtol=tolerance, atol=tolerance)


def slopes(function, *arrays):
    """Return the central differences of a scalar function by each array."""
    grads = [np.zeros(x.shape) for x in arrays]
    for place, x in enumerate(arrays):
        for index in np.ndindex(x.shape):
            for sign in (1, -1):
                moved = x.copy()
                moved[index] += sign * 1e-5
                value = function(*arrays[:place], moved, *arrays[place + 1 :])
                grads[place][index] += sign * float(value) / 2e-5
    return grads


def assert_slopes(grads, function, *arrays):
    for grad, wanted in zip(grads, slopes(function, *arrays), strict=True):
        assert_close(grad, wanted, 1e-6)


def weight_arrays(shape):
    rng = np.random.default_rng(1)
    shapes = {(), shape, (1, *shape[1:]), (*shape[:-1], 1)}
    return [np.asarray(rng.uniform(0.5, 2, s)) for s in sorted(shapes)]


def test_the_four_modes():
    assert [mode.value for mode in (NONE, SUM, BY_WEIGHT, BY_COUNT)] == [0, 1, 2, 3]
    inputs = nd.zeros((2, 2)), [[1.0, 2.0], [3.0, 4.0]], [[2], [0]]
    results = [loss.mean_squared_error(*inputs, mode).tolist() for mode in LossReduce]
    assert results == [[[2, 8], [0, 0]], 10, 2.5, 5]
    assert loss.mean_squared_error(*inputs).item() == 5
    by_weights = nd.execute(ops.MeanSquaredErrorLossBp(inputs[1], inputs[2], inputs[0]))[1]
    assert by_weights.tolist() == [[2.5], [12.5]]


@every_loss
@every_mode
def test_values_and_gradients(case, mode):
    p, y = case.inputs((2, 3, 4))
    for w in weight_arrays(case.errors(p, y, **case.attributes).shape):
        wanted = case.reference(p, w, y, mode)
        assert_close(case.call(p, w, y, mode), wanted)
        assert_close(case.run("", p, w, y, mode)[0], wanted)
        summed = case.run("Bp", p, w, y, mode)
        assert_slopes(summed, lambda *xs: case.reference(*xs, mode).sum(), p, w, y)
    incoming = np.random.default_rng(2).normal(size=wanted.shape)
    gradient = nd.grad(lambda xs: nd.sum(case.call(*xs, mode) * incoming))
    for grads in (gradient((p, w, y)), nd.jit(gradient)((p, w, y))):
        assert_slopes(grads, lambda *xs: (case.reference(*xs, mode) * incoming).sum(), p, w, y)


@every_loss
@pytest.mark.parametrize("mode", [NONE, BY_WEIGHT, BY_COUNT])
def test_second_derivatives(case, mode):
    p, y = case.inputs((2, 3))
    w = weight_arrays(case.errors(p, y, **case.attributes).shape)[-1]
    directions = [np.random.default_rng(3).normal(size=x.shape) for x in (p, w, y)]

    def along(grads):
        return sum(nd.sum(grad * v) for grad, v in zip(grads, directions, strict=True))

    def by_bp_op(*inputs):
        return along(case.run("Bp", *inputs, mode))

    def by_grad(*inputs):
        return along(nd.grad(lambda xs: nd.sum(case.call(*xs, mode)))(inputs))

    for second in (nd.grad(by_bp_op, (0, 1, 2)), nd.jit(nd.grad(by_grad, (0, 1, 2)))):
        assert_slopes(second(p, w, y), by_bp_op, p, w, y)


@every_loss
@pytest.mark.parametrize(
    ("mode", "pair"), [(BY_WEIGHT, (1, -1)), (BY_WEIGHT, (0, 0)), (BY_COUNT, (0, 0))]
)
def test_a_divisor_of_zero_gives_zeros(case, mode, pair):
    p, y = case.inputs((2, 2))
    w = np.resize(np.float64(pair), case.errors(p, y, **case.attributes).shape)
    p[0, 0] = np.nan
    results = case.call(p, w, y, mode), *case.run("Bp", p, w, y, mode)
    assert not any(x.any() for x in results)


@every_loss
@every_mode
def test_empty_inputs(case, mode):
    p = nd.zeros((3, 0) if case.attributes.get("axis") == 0 else (0, 3))
    assert nd.sum(case.call(p, None, p, mode)).item() == 0
    assert [x.tolist() for x in case.run("Bp", p, 1.0, p, mode)] == [p.tolist(), 0, p.tolist()]


@every_loss
def test_one_plan_serves_changing_shapes(case):
    long = [] if case.errors is pairwise else [(2, 16384), (2, 16385), (3, 40000)]
    for shape in [(2, 3), (5, 2), (4, 4), (2, 2), (1, 3), (3, 1), (700, 9), (3, 1025), *long]:
        p, y = case.inputs(shape)
        w = weight_arrays(case.errors(p, y, **case.attributes).shape)[-1]
        w.flat[1::3] = 0
        for mode in (NONE, BY_COUNT):
            assert_close(
                case.call(np.asfortranarray(p), w, y, mode), case.reference(p, w, y, mode), 1e-10
            )
        assert_close(nd.nn.softmax(p), np.exp(log_softmax(p)))
        assert_close(nd.nn.log_softmax(p, 0), log_softmax(p, 0))


@every_loss
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(nd.float32, 2e-6), (nd.float16, 1e-3), (nd.bfloat16, 8e-3)]
)
def test_the_result_has_the_type_of_the_predictions(case, dtype, tolerance):
    p, y = case.inputs((9000, 8))  # more errors than float16 can count
    rounded = nd.asarray(p).astype(dtype)
    got = case.call(rounded, 2, y, BY_WEIGHT)
    assert got.dtype is dtype
    wanted = case.reference(np.asarray(rounded.astype(nd.float64)), 2, y, BY_WEIGHT)
    assert_close(got.astype(nd.float64), wanted, tolerance)
    assert [x.dtype for x in case.run("Bp", rounded, 2, y, SUM)] == [dtype, dtype, nd.float64]


def test_any_thread_count_gives_the_same_bits(set_threads):
    rng = np.random.default_rng(4)
    p, w, y = (rng.random(shape, np.float32) for shape in [(30000, 10), 30000, (30000, 10)])
    results = set()
    for count in (1, 2, 5):
        set_threads(count)
        parts = nd.execute(ops.SoftmaxCrossEntropyLossBp(p, w, y, reduce=BY_WEIGHT))
        results.add(b"".join(np.asarray(x).tobytes() for x in (*parts, loss.huber(y, p))))
    assert len(results) == 1


def test_edges_of_the_formulas():
    assert np.isnan(loss.absolute_difference([0, 0], [np.nan, 1.0], [1, 0]).item())
    assert nd.grad(lambda p: loss.absolute_difference([1.0], p))(nd.ones(1)).tolist() == [0]
    assert loss.cosine_distance([[1, 0], [0, 1]], [[1.0, 0], [1, 0]], [[1], [1]]).item() == 0.5
    assert loss.log_poisson([0, 1], [0.0, 0.0], reduce=NONE, full=True).tolist() == [1, 1]
    grads = nd.execute(ops.LogPoissonLossBp([0.0], 1.0, [0.0], full=True))
    assert [x.tolist() for x in grads] == [[1], 1, [0]]
    assert_close(loss.log_loss([1], [0.0]), -np.log(1e-7))
    assert loss.mean_pairwise_squared_error([0, 0], [1.0, 5.0]).item() == 0
    assert loss.sigmoid_cross_entropy([0, 1], [1e4, 1e4], reduce=NONE).tolist() == [1e4, 0]
    assert loss.softmax_cross_entropy([0, 1, 0], [1e4, 0, -np.inf]).item() == 1e4
    assert_close(loss.softmax_cross_entropy([0, 1], [0.0, 0.0], label_smoothing=0.5), np.log(2))


def test_softmax_weights_may_be_integers_in_a_column():
    p, y = CASES[0].inputs()
    wanted = softmax_entropy(p, y, 0) * [1, 2, 3]
    for w in (np.array([1, 2, 3]), np.array([[1], [2], [3]])):
        assert_close(loss.softmax_cross_entropy(y, p, w, NONE), wanted)
        assert nd.execute(ops.SoftmaxCrossEntropyLossBp(p, w, y))[1].shape == w.shape


@pytest.mark.parametrize("axis", [0, -1])
def test_softmax_cross_entropy_with_logits(axis):
    p, y = CASES[0].inputs()
    p[0, 0] = -900  # its softmax underflows
    op = ops.SoftmaxCrossEntropyWithLogitsLoss
    assert_close(nd.execute(op(p, y, axis))[0], -(y * log_softmax(p, axis)).sum(axis))
    wanted = np.exp(log_softmax(p, axis)) * y.sum(axis, keepdims=True) - y, -log_softmax(p, axis)
    summed = nd.execute(ops.SoftmaxCrossEntropyWithLogitsLossBp(p, y, axis))
    scaled = nd.grad(lambda xs: 3 * nd.sum(nd.execute(op(*xs, axis))[0]))((p, y))
    for grad, tripled, other in zip(summed, scaled, wanted, strict=True):
        assert_close(grad, other)
        assert_close(tripled, 3 * other)


@every_mode
def test_sparse_labels_are_one_hot_labels(mode):
    p, _ = CASES[0].inputs((2, 3, 4))
    labels, w = np.uint8([[0, 3, 1], [2, 2, 0]]), np.array([[1.0, 0.0, 2.0]])

    def derivatives(function, y):
        both = nd.value_and_grad(lambda p, w: nd.sum(function(y, p, w, mode) ** 2), (0, 1))
        value, grads = nd.jit(both)(p, w)
        return value, *grads, nd.grad(lambda p: nd.sum(both(p, w)[1][0] ** 2))(p)

    sparse = derivatives(loss.sparse_softmax_cross_entropy, labels)
    dense = derivatives(loss.softmax_cross_entropy, np.eye(4)[labels])
    for got, wanted in zip(sparse, dense, strict=True):
        assert_close(got, np.asarray(wanted))
    (grad,) = nd.execute(ops.SparseSoftmaxCrossEntropyLossWithLogitsBp(labels, p))
    assert_close(grad, np.exp(log_softmax(p)) - np.eye(4)[labels])


@pytest.mark.parametrize("factor", [2.5, [1.0, 2.0, 3.0, 0.5]])
def test_weighted_cross_entropy(factor):
    def errors(y, p, c):
        return (1 - y) * p + (1 + (c - 1) * y) * np.logaddexp(0, -p)

    (p, y), c = CASES[0].inputs(), np.array(factor)
    assert_close(nd.execute(ops.WeightedCrossEntropyLoss(y, p, c))[0], errors(y, p, c))
    value, grads = nd.value_and_grad(loss.weighted_cross_entropy, (0, 1, 2))(y, p, c)
    assert_close(value, errors(y, p, c).mean())
    assert_slopes(grads, lambda *xs: errors(*xs).mean(), y, p, c)


def test_a_result_that_cannot_be_allocated():
    huge = nd.broadcast_to(1.0, (2**31, 2**28))
    with pytest.raises(MemoryError, match="huber: cannot allocate"):
        loss.huber(huge, huge, reduce=NONE)


def test_l2_uses_the_incoming_gradient():
    value, grad = nd.value_and_grad(lambda x: 3 * loss.l2(x))(nd.asarray([[3.0, 4.0]]))
    assert (value.item(), grad.tolist()) == (37.5, [[9, 12]])


def with_hidden_rows(function):
    """Compile it so that the inputs' first sizes are known only while the plan runs."""

    def hide(x, ids):
        return nd.dynamic_partition(x, ids, 1)[0] if x.ndim else x

    compiled = nd.jit(lambda xs, ids: function(*map(hide, xs, ids)))
    return lambda *xs: compiled(xs, [nd.zeros(x.shape[:1], nd.int32) for x in xs])


@every_loss
@pytest.mark.parametrize("wrap", [lambda f: f, with_hidden_rows])
def test_bad_arrays(case, wrap):
    p, one = nd.full((3, 4), 0.5), nd.ones(())
    rank = case.errors(np.asarray(p), np.asarray(p), **case.attributes).ndim
    for name, function in [
        (case.function.__name__, lambda *xs: case.call(*xs, BY_COUNT)),
        (".*_grad", lambda *xs: case.run("Bp", *xs, SUM)),
    ]:
        for inputs, error, message in [
            ((p, one, p[:1]), nd.ShapeError, r"labels must have .* \(3, 4\), got \(1, 4\)"),
            ((p, one, p[:2]), nd.ShapeError, r"labels must have .* \(3, 4\), got \(2, 4\)"),
            ((p, nd.ones((2, 1)[:rank]), p), nd.ShapeError, r"weights must be .*, got \(2,"),
            ((p, nd.ones((3, 5)), p), nd.ShapeError, r"weights must be .*, 5\)"),
            ((p, nd.ones(4), p), nd.ShapeError, "weights must be"),
            (
                (p.astype(nd.int32), one, p),
                nd.DataTypeError,
                "predictions must be floats, got int32",
            ),
        ]:
            with pytest.raises(error, match=f"^{name}: {message}"):
                wrap(function)(*inputs)


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit, with_hidden_rows])
@pytest.mark.parametrize("label", [-1, 3])
def test_a_sparse_label_out_of_range(wrap, label):
    for function in (
        loss.sparse_softmax_cross_entropy,
        nd.grad(loss.sparse_softmax_cross_entropy, 1),
    ):
        with pytest.raises(IndexError, match=rf"labels must be in \[0, 3\), got {label}"):
            wrap(function)(nd.asarray([0, label]), nd.zeros((2, 3)))


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        (loss.huber, {"delta": -1}, "delta must be in .*, got -1"),
        (loss.huber, {"delta": np.nan}, "delta must be in .*, got nan"),
        (loss.hinge, {"reduce": "mean"}, "reduce must be one of"),
        (
            loss.softmax_cross_entropy,
            {"label_smoothing": 2},
            r"label_smoothing must be in \[0, 1\]",
        ),
        (loss.cosine_distance, {"axis": 1}, "axis 1 is out of range"),
        (loss.weighted_cross_entropy, {"pos_weight": [1, 2, 3]}, r"pos_weight must .* got \(3,\)"),
    ],
)
def test_bad_attributes(function, settings, message):
    with pytest.raises(ValueError, match=f"{function.__name__}: {message}"):
        function([0.0, 1.0], [0.5, 0.5], **settings)
