"""Sizes that only a running graph knows."""

import pytest

import nd4py as nd

X = nd.asarray([1.0, 1.0, 2.0, 2.0, 5.0], dtype=nd.float32)


def distinct(x):
    return nd.unique_with_counts(x)[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: nd.arange(1, distinct(x).shape[0]),
        lambda x: x * (distinct(x).size == 3),
        lambda x: x / distinct(x).shape[0],
        lambda x: x / (nd.size(distinct(x), -1) - 1),
        nd.grad(lambda x: nd.sum(distinct(x) ** 2) / distinct(x).shape[0]),
    ],
)
def test_jit_computes_with_them_as_eager_code_does(function):
    got, want = nd.jit(function)(X), function(X)
    assert (got.dtype, got.tolist()) == (want.dtype, want.tolist())


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[: distinct(x).shape[0]], "needs a value"),
        (
            lambda x: nd.zeros(distinct(x).shape),
            "zeros: shape must be known while the graph is built",
        ),
        (lambda x: len(distinct(x)), r"use nd\.size"),
    ],
)
def test_jit_refuses_them_where_a_value_is_needed(function, message):
    with pytest.raises(nd.GraphError, match=message):
        nd.jit(function)(X)


def test_size_in_a_samediff_graph():
    sd = nd.SameDiff()
    x = sd.placeholder("x", nd.float32, shape=(None, 2))
    assert (x.shape, x.size, nd.size(x, 1)) == ((None, 2), None, 2)
    loss = (nd.sum(x) / (nd.size(x) - nd.size(x, 0))).mark_as_loss()
    assert loss.dtype is nd.float32
    for rows in (2, 4):
        feeds = {"x": nd.ones((rows, 2))}
        assert loss.eval(feeds).tolist() == 2
        assert sd.calculate_gradients(feeds, "x")["x"].tolist() == [[1 / rows] * 2] * rows


def test_size_of_an_array():
    assert (nd.size([[1, 2, 3]]), nd.size([[1, 2, 3]], 0), nd.size(1.0)) == (3, 1, 1)
    with pytest.raises(nd.ShapeError, match="size: axis 1 is out of range"):
        nd.size(X, 1)
