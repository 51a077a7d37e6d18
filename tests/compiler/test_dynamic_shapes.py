"""Sizes that only a running graph knows."""

import itertools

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
        lambda x: x[: distinct(x).shape[0]],
        lambda x: x[None, ..., -distinct(x).size :: -1],
        lambda x: x.at[1 : distinct(x).size].add(10),
        nd.grad(lambda x: nd.sum(x[1 :: distinct(x).size] ** 2)),
        lambda x: nd.zeros(distinct(x).shape),
        lambda x: nd.ones((2, distinct(x).size + 1), nd.int8),
        lambda x: nd.full(distinct(x).size, x[0]),
        lambda x: nd.reshape(nd.arange(6), (distinct(x).size, -1)),
        lambda x: nd.arange(6).reshape(-1, distinct(x).size, order="F"),
        lambda x: nd.broadcast_to(x, [distinct(x).size, 5]),
    ],
)
def test_jit_computes_with_them_as_eager_code_does(function):
    got, want = nd.jit(function)(X), function(X)
    assert (got.dtype, got.tolist()) == (want.dtype, want.tolist())


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[: int(distinct(x).shape[0])], "needs a value"),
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


def test_traced_slices_follow_pythons_rules():
    cut = nd.jit(lambda x, start, stop, step: (x[start:stop:step], x[start::step], x[:stop:step]))
    values = X.tolist()
    for start, stop, step in itertools.product((-7, -2, 0, 3, 9), (-7, -1, 2, 9), (-2, -1, 1, 3)):
        want = [values[start:stop:step], values[start::step], values[:stop:step]]
        assert [part.tolist() for part in cut(X, start, stop, step)] == want


def test_a_traced_size_is_checked():
    with pytest.raises(nd.ShapeError, match="a size must not be negative, got -2"):
        nd.jit(nd.zeros)(-2)
    with pytest.raises(nd.DataTypeError, match="a size must be one integer, got float64"):
        nd.jit(nd.zeros)(2.0)


def test_none_from_a_shape_is_that_size_in_a_reshape():
    sd = nd.SameDiff()
    x, y = sd.placeholder("x", nd.float32, (None, None, 3)), sd.placeholder("y", nd.int8, (None,))
    assert (x.shape, repr(y.shape)) == ((None, None, 3), "(None,)")
    rows = x.reshape(-1, 3).reshape(x.shape[1], -1)
    assert rows.eval({"x": nd.ones((2, 5, 3))}).shape == (5, 6)
    assert y.reshape(y.shape[0], 1).eval({"y": [1, 2]}).shape == (2, 1)
    with pytest.raises(nd.GraphError, match=r"reshape: None .* got 2 that it could mean"):
        x.reshape(y.shape[0], -1)
