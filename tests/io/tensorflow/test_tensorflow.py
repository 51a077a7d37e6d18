"""The op classes agree with TensorFlow on random inputs, in values and gradients."""

import numpy as np
import pytest
from support import import_peer

import nd4py as nd
from nd4py import LossReduce, ops

pytestmark = pytest.mark.peer
tf = import_peer("tensorflow")
v1 = tf.compat.v1.losses
REDUCTIONS = {
    LossReduce.NONE: v1.Reduction.NONE,
    LossReduce.SUM: v1.Reduction.SUM,
    LossReduce.MEAN_BY_WEIGHT: v1.Reduction.MEAN,
    LossReduce.MEAN_BY_NONZERO_WEIGHT_COUNT: v1.Reduction.SUM_BY_NONZERO_WEIGHTS,
}


@pytest.fixture(params=range(5))
def rng(request):
    return np.random.default_rng(request.param)


def assert_same(ours, theirs):
    for x, y in zip(ours, theirs, strict=True):
        x, y = np.asarray(x), tf.convert_to_tensor(y).numpy()
        tolerance = {"float32": 2e-5, "float64": 1e-12}.get(x.dtype.name, 0)
        np.testing.assert_allclose(x, y, rtol=tolerance, atol=tolerance, strict=True)


def their_gradients(function, arrays, incoming):
    tensors = list(map(tf.constant, arrays))
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        outputs = function(*tensors)
    return tape.gradient(outputs, tensors, incoming, unconnected_gradients="zero")


def assert_agree(rng, make_op, theirs, *arrays):
    """Compare outputs, and gradients for random incoming ones, eagerly and in a graph."""
    wanted = theirs(*map(tf.constant, arrays))
    incoming = [np.asarray(rng.normal(size=x.shape), x.numpy().dtype) for x in wanted]
    wanted_grads = their_gradients(theirs, arrays, list(map(tf.constant, incoming)))
    assert_same(nd.execute(make_op(*arrays)), wanted)

    def objective(inputs):
        outputs = nd.execute(make_op(*inputs))
        return sum(nd.sum(x * g) for x, g in zip(outputs, incoming, strict=True))

    assert_same(nd.grad(objective)(arrays), wanted_grads)
    sd = nd.SameDiff()
    feeds = {f"x{place}": x for place, x in enumerate(arrays)}
    objective(
        [sd.placeholder(n, x.dtype, [None] * x.ndim) for n, x in feeds.items()]
    ).mark_as_loss()
    assert_same(sd.calculate_gradients(feeds, list(feeds)).values(), wanted_grads)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
def test_range(rng, dtype):
    for _ in range(20):
        start, stop = rng.uniform(-20, 20, 2).astype(dtype)
        step = np.copysign(rng.uniform(1, 4), stop - start).astype(dtype)
        op = ops.Range(*map(nd.asarray, (start, stop, step)), dtype)
        assert_same(nd.execute(op), [tf.range(start, stop, step, dtype)])


@pytest.mark.parametrize("indexing", ["xy", "ij"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_meshgrid(rng, indexing, count):
    assert_agree(
        rng,
        lambda *xs: ops.MeshGrid(xs, cartesian=indexing == "xy"),
        lambda *xs: tf.meshgrid(*xs, indexing=indexing),
        *(rng.normal(size=size) for size in rng.integers(2, 5, count)),
    )


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
def test_unique(rng, dtype):
    x = rng.integers(-20, 20, 300).astype(dtype)
    if x.dtype.kind == "f":
        x[::37], x[1::41] = np.nan, -0.0
    assert_same(nd.execute(ops.Unique(x)), tf.unique(x))
    op = ops.UniqueWithCounts(x, index_dtype=nd.int64)
    assert_same(nd.execute(op), tf.unique_with_counts(x, tf.int64))
    x = rng.integers(2, size=(3, 40)).astype(dtype)
    for axis in (0, 1):
        wanted = tf.raw_ops.UniqueWithCountsV2(x=x, axis=[axis])
        assert_same(nd.execute(ops.UniqueWithCounts(x, axis)), wanted)


@pytest.mark.parametrize("rank", [0, 1, 2, 3])
def test_partition_and_its_gradient_op(rng, rank):
    data = rng.normal(size=(5, 3, 2))
    ids = rng.integers(3, size=data.shape[:rank]).astype(np.int32)

    def partition(x):
        return tf.dynamic_partition(x, ids, 4)

    assert_agree(rng, lambda x: ops.DynamicPartition(x, ids, 4), partition, data)
    grads = [rng.normal(size=part.shape) for part in partition(data)]
    back, _ = nd.execute(ops.DynamicPartitionBp(data, ids, grads, 4))
    assert_same([back], their_gradients(partition, [data], list(map(tf.constant, grads))))
    second = nd.grad(
        lambda gs: nd.sum(nd.execute(ops.DynamicPartitionBp(data, ids, gs, 4))[0] * data)
    )
    wanted = their_gradients(
        lambda *gs: their_gradients(partition, [data], list(gs)), grads, [tf.constant(data)]
    )
    assert_same(second(grads), wanted)


def test_stitch(rng):
    indices = [rng.integers(9, size=shape).astype(np.int32) for shape in [4, (2, 3), ()]]
    assert_agree(
        rng,
        lambda *data: ops.DynamicStitch(indices, data),
        lambda *data: [tf.dynamic_stitch(indices, data)],
        *(rng.normal(size=(*index.shape, 2)) for index in indices),
    )


def weighted(errors):
    return lambda y, p, w, reduction: v1.compute_weighted_loss(errors(y, p), w, reduction=reduction)


def with_settings(function, **settings):
    return lambda y, p, w, reduction: function(y, p, weights=w, reduction=reduction, **settings)


def pairwise(y, p):
    """Twice TensorFlow's, which has no modes, and miscounts when eager."""
    d = p - y
    pairs = d.shape[1] * (d.shape[1] - 1)
    return 2 * tf.reduce_sum((d[:, :, None] - d[:, None]) ** 2, (1, 2))[:, None] / pairs


def softmax_entropy(y, p):
    """TensorFlow's own gives labels no gradient, and needs them to sum to 1."""
    return -tf.reduce_sum((0.9 * y + 0.1 / p.shape[-1]) * tf.nn.log_softmax(p), -1)


SMOOTH = {"label_smoothing": 0.1}
LOSSES = {
    "AbsoluteDifferenceLoss": ({}, with_settings(v1.absolute_difference)),
    "MeanSquaredErrorLoss": ({}, with_settings(v1.mean_squared_error)),
    "HuberLoss": ({"delta": 0.4}, with_settings(v1.huber_loss, delta=0.4)),
    "HingeLoss": ({}, with_settings(v1.hinge_loss)),
    "LogLoss": ({}, with_settings(v1.log_loss)),
    "LogPoissonLoss": ({"full": True}, weighted(lambda y, p: tf.nn.log_poisson_loss(y, p, True))),
    "SigmoidCrossEntropyLoss": (SMOOTH, with_settings(v1.sigmoid_cross_entropy, **SMOOTH)),
    "SoftmaxCrossEntropyLoss": (SMOOTH, weighted(softmax_entropy)),
    "CosineDistanceLoss": ({"axis": 1}, with_settings(v1.cosine_distance, axis=1)),
    "MeanPairwiseSquaredErrorLoss": ({}, weighted(pairwise)),
}


@pytest.mark.parametrize("mode", LossReduce)
@pytest.mark.parametrize("name", LOSSES)
def test_weighted_losses(name, mode):
    rng = np.random.default_rng(0)
    settings, function = LOSSES[name]
    p, y = rng.uniform(0.1, 0.9, (2, 4, 5)).astype(np.float32)
    if name != "LogLoss":
        p, y = 4 * p - 2, 2 * y

    def theirs(p, w, y):
        return [function(y, p, w, REDUCTIONS[mode])]

    def ours(*inputs, suffix=""):
        return getattr(ops, name + suffix)(*inputs, reduce=mode, **settings)

    shape = tuple(function(tf.constant(y), tf.constant(p), 1.0, v1.Reduction.NONE).shape)
    full = rng.uniform(0.5, 2, shape).astype(np.float32)
    cancelling = np.where(np.indices(shape)[0] % 2, 1, -1).astype(np.float32)
    for w in (full.sum(), full, full[:1], full[..., :1], full * (full > 1), 0 * full, cancelling):
        inputs = p, np.asarray(w), y
        assert_agree(rng, ours, theirs, *inputs)
        assert_same(nd.execute(ours(*inputs, suffix="Bp")), their_gradients(theirs, inputs, None))


def test_losses_without_a_mode(rng):
    p, y, labels = rng.normal(size=(4, 5)), rng.dirichlet(np.ones(5), 4), rng.integers(5, size=4)
    assert_agree(rng, ops.L2Loss, lambda x: [tf.nn.l2_loss(x)], p)
    assert_agree(
        rng,
        ops.SoftmaxCrossEntropyWithLogitsLoss,
        lambda p, y: [tf.nn.softmax_cross_entropy_with_logits(y, p)],
        *(p, y),
    )
    assert_agree(
        rng,
        lambda p: ops.SparseSoftmaxCrossEntropyLossWithLogits(labels, p),
        lambda p: [tf.nn.sparse_softmax_cross_entropy_with_logits(labels, p)],
        p,
    )
    assert_agree(
        rng,
        ops.WeightedCrossEntropyLoss,
        lambda *xs: [tf.nn.weighted_cross_entropy_with_logits(*xs)],
        *(y, p, rng.uniform(0.5, 2, 5)),
    )
