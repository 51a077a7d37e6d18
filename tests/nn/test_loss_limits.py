"""Elements of weight 0, and infinite logits, in the losses and in softmax and its kin."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nd4py as nd
from nd4py import LossReduce, loss

INF = math.inf
DENSE = [name for name in loss.__all__ if name not in ("l2", "sparse_softmax_cross_entropy")]
every_way = pytest.mark.parametrize("wrap", [lambda f: f, nd.jit], ids=["eager", "jit"])


def with_gradients(function, mode, argnums=(0, 1, 2)):
    return nd.value_and_grad(lambda y, p, w: function(y, p, weights=w, reduce=mode).sum(), argnums)


@every_way
@pytest.mark.parametrize("mode", LossReduce)
@pytest.mark.parametrize("name", DENSE)
def test_an_element_of_weight_zero_is_as_if_absent(name, mode, wrap, rng):
    y, p, w = (
        rng.uniform(0.1, 0.9, (3, 3)),
        rng.uniform(0.1, 0.9, (3, 3)),
        np.array([[2], [0.0], [1]]),
    )
    both = wrap(with_gradients(getattr(loss, name), mode))
    want, slopes = both(y[::2], p[::2], w[::2])
    for label, logit in (
        (np.nan, 0.5),
        (0.5, np.nan),
        (1, -INF),
        (0, INF),
        (INF, INF),
        (-100, 1e300),
    ):
        y[1], p[1] = label, logit
        got, grads = both(y, p, w)
        assert_allclose(got, want)
        for grad, slope in zip(grads, slopes, strict=True):
            assert_allclose(grad[::2], slope)
        assert not grads[0][1].any()
        assert not grads[1][1].any()
        assert nd.isfinite(grads[2]).all()


@every_way
@pytest.mark.parametrize("mode", LossReduce)
@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
def test_a_padding_label_of_weight_zero(dtype, mode, wrap, rng):
    y, p = np.array([[2, -100], [3, 0]]).astype(dtype), rng.normal(size=(2, 2, 3))
    w, p[1, 0] = np.array([[1.5, 0], [0, 1]]), -INF
    both = wrap(with_gradients(loss.sparse_softmax_cross_entropy, mode, (1, 2)))
    (got, (by_p, by_w)), (want, slopes) = both(y, p, w), both(y[w > 0], p[w > 0], w[w > 0])
    assert_allclose(got, want)
    assert_allclose(by_p[w > 0], slopes[0])
    assert not by_p[w == 0].any()
    assert_allclose(by_w[w == 0], -want / 2.5 if mode is LossReduce.MEAN_BY_WEIGHT else 0)
    with pytest.raises(IndexError, match=r"labels must be in \[0, 3\)"):
        both(y, p, w + 1)


@every_way
@pytest.mark.parametrize("dtype", [nd.float16, nd.float32, nd.float64])
@pytest.mark.parametrize(
    ("name", "y", "p", "errors", "slopes"),
    [
        ("sigmoid_cross_entropy", [1, 0, 0, 0.5], [INF, -INF, INF, -INF], [0, 0, INF, INF], [0, 0, 1, -0.5]),
        ("weighted_cross_entropy", [1, 0, 1], [INF, -INF, -INF], [0, 0, INF], [0, 0, -1]),
        ("hinge", [1, 0, 0.5, 0], [INF, -INF, INF, INF], [0, 0, 1, INF], [0, 0, 0, 1]),
        ("huber", [0, 0], [INF, -INF], [INF, INF], [1, -1]),
        ("log_poisson", [0, 2, 2], [-INF, -INF, INF], [0, INF, INF], [0, -2, INF]),
        ("cosine_distance", [[0, 1]], [[INF, 1]], [[0]], [[0, -1]]),
        ("softmax_cross_entropy", [[1, 0], [0, 1], [0, 0]], [[INF, 1], [INF, 1], [-INF, -INF]],
         [0, INF, 0], [[0, 0], [1, -1], [0, 0]]),
        ("sparse_softmax_cross_entropy", [0, 1, 1], [[INF, 1], [INF, -INF], [-INF, 0]],
         [0, INF, 0], [[0, 0], [1, -1], [0, 0]]),
    ],
)  # fmt: skip
def test_limits_at_infinite_logits(name, y, p, errors, slopes, dtype, wrap):
    def function(p):
        return getattr(loss, name)(y, p, reduce=LossReduce.NONE)

    p = nd.asarray(p, dtype)
    assert wrap(function)(p).tolist() == errors
    assert wrap(nd.grad(lambda p: function(p).sum()))(p).tolist() == slopes


def test_certain_probabilities_need_no_epsilon():
    both = nd.value_and_grad(lambda p: loss.log_loss([1, 0], p, epsilon=0.0))
    value, grad = both(nd.asarray([1.0, 0.0]))
    assert (value.item(), grad.tolist()) == (0, [-0.5, 0.5])


def test_pos_weight_gets_no_nan():
    def function(c):
        return loss.weighted_cross_entropy([0, 1, np.nan], [-INF, 0, 0], c, [1, 1, 0])

    assert_allclose(nd.grad(function)(2.0), math.log(2) / 2)


@pytest.mark.parametrize("name", DENSE)
def test_a_nan_that_has_a_weight_still_shows(name):
    function = getattr(loss, name)
    for y, p, w in (np.nan, 0.5, 1), (1, np.nan, 1), (1, 1.0, np.nan):
        assert nd.isnan(function([[y, 0]], [[p, 0.5]], weights=w))


@every_way
@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("function", [nd.nn.softmax, nd.nn.log_softmax, nd.logsumexp])
def test_a_masked_row_that_nothing_uses_has_no_gradient(function, axis, wrap, rng):
    def first_row(x, mask):
        found = function((x + mask).T, 0).T if axis == 0 else function(x + mask, axis)
        return nd.exp(found[0]).max()

    x, mask = rng.normal(size=(2, 3)), np.array([[0, -INF, 0], [-INF] * 3])
    got = wrap(nd.grad(first_row))(x, mask)
    assert_allclose(got[:1], nd.grad(first_row)(x[:1], mask[:1]))
    assert got[1].tolist() == [0, 0, 0]


@every_way
def test_softmax_and_logsumexp_at_infinity(wrap):
    x = nd.asarray([[INF, 5, -INF], [INF, INF, 0], [-INF] * 3])
    assert wrap(nd.nn.softmax)(x[:2]).tolist() == [[1, 0, 0], [0.5, 0.5, 0]]
    assert nd.isnan(wrap(nd.nn.softmax)(x[2])).all()
    assert wrap(nd.nn.log_softmax)(x[0]).tolist() == [0, -INF, -INF]
    slopes = wrap(nd.grad(lambda x: nd.logsumexp(x, 1).sum()))(x)
    assert slopes.tolist() == [[1, 0, 0], [0.5, 0.5, 0], [0, 0, 0]]
    chained = nd.grad(lambda t: nd.logaddexp(3 * t, nd.logsumexp(t * nd.ones(3) + x[2])))
    assert (wrap(chained)(2.0).item(), wrap(nd.grad(chained))(2.0).item()) == (3, 0)


@pytest.mark.parametrize(
    "name", ["mean_squared_error", "sigmoid_cross_entropy", "weighted_cross_entropy"]
)
def test_a_weighted_loss_and_its_gradient_are_one_pass(name):
    x, function = nd.ones(99), getattr(loss, name)
    both = nd.value_and_grad(lambda p, y, w: function(y, p, weights=w, reduce=LossReduce.SUM))
    assert len(nd.jit(both).plan(x, x, x).steps) == 1


@every_way
@pytest.mark.parametrize("name", [*DENSE, "sparse_softmax_cross_entropy"])
def test_an_element_of_weight_zero_spoils_no_second_derivative(name, wrap, rng):
    y, p = rng.uniform(0.1, 0.9, (2, 3, 3))
    y = np.array([2, -100, 0]) if name.startswith("sparse") else y
    w = np.array([2, 0.0, 1]).reshape(3 if "softmax" in name else (3, 1))

    def total(shift, y, p, w):
        y = y + shift[0] if y.ndim == 2 else y
        return getattr(loss, name)(y, p + shift, weights=w)

    curvature, shift = wrap(nd.hessian(total)), np.zeros(3)
    want = curvature(shift, y[::2], p[::2], w[::2])
    for bad in np.nan, INF, -INF, 1e5:
        p[1, 0], y[1] = bad, bad if y.ndim == 2 else -100
        assert_allclose(curvature(shift, y, p, w), want, atol=1e-12, equal_nan=False)
