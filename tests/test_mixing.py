"""Which variables of a graph may be computed for a few examples at a time."""

import numpy as np
import pytest

import nd4py as nd
from nd4py.distributed._rows import Trial
from nd4py.samediff._queries import Query


def count(x):
    return nd.size(x, 0)


def seldom(x, other):
    """No example of the trial takes the other value."""
    return nd.where(x > 1e9, other, x)


def over_time(x):
    steps = nd.transpose(x.reshape(-1, 3, 2), (1, 0, 2))
    weights = nd.ones((8, 2)) / 3
    return nd.transpose(nd.nn.lstm(steps, None, weights, weights)[0], (1, 0, 2))


def batch_norm(x):
    return nd.nn.batch_norm(x, nd.zeros(6), nd.ones(6), training=x.same_diff.training)[0]


MIXING = {
    "running count": lambda x, k: nd.cumsum(k == 9),
    "running product": lambda x, k: nd.cumprod(k < 9),
    "sorted": lambda x, k: nd.sort(k > 9),
    "forward fill": lambda x, k: seldom(x, nd.roll(x, 1, 0)),
    "lag of 30": lambda x, k: nd.roll(x, 30, 0),
    "flipped": lambda x, k: seldom(x, x[::-1]),
    "mean": lambda x, k: seldom(x, x.mean(0)),
    "first rows": lambda x, k: x[:20],
    "last rows": lambda x, k: x[-20:],
    "first rows, turned": lambda x, k: x.T[:, :20].T,
    "first rows set": lambda x, k: x.at[:20].set(0),
    "later rows set": lambda x, k: x.at[20:].set(0),
    "shape of first rows": lambda x, k: nd.zeros_like(x[:20]),
    "triangle": lambda x, k: nd.tril(x, 20),
    "count": lambda x, k: seldom(x, count(x)),
    "number": lambda x, k: seldom(x, nd.arange(count(x))[:, None]),
    "large count": lambda x, k: nd.where(count(x) > 20, x, -x),
    "large number": lambda x, k: x * (nd.arange(count(x)) < 20)[:, None],
    "mask": lambda x, k: x[k < 9],
    "gather": lambda x, k: seldom(x, x[k * 0]),
    "pairs": lambda x, k: seldom(x, (x @ x.T) @ x),
    "regrouped": lambda x, k: seldom(x, x.reshape(6, -1).T),
    "noise": lambda x, k: x + x.same_diff.random.normal(size=6),
}
APART = {
    "slices": lambda x, k: x[:, 1:3][None, ..., ::2][0],
    "set columns": lambda x, k: x.at[:, :2].set(0),
    "along rows": lambda x, k: nd.sort(nd.cumsum(nd.roll(x, 1, 1), 1)),
    "by label": lambda x, k: nd.take_along_axis(x, k[:, None], 1),
    "by number and label": lambda x, k: x[nd.arange(count(x)), k],
    "top": lambda x, k: nd.top_k(x, 2)[0],
    "table": lambda x, k: nd.nn.embedding(k, nd.eye(3)) + nd.one_hot(k, 3),
    "merged": lambda x, k: nd.nn.softmax(x.reshape(-1, 2)).reshape(count(x), 6),
    "merged, examples last": lambda x, k: nd.exp(x.T.reshape(-1)).reshape(6, -1).T,
    "padded": lambda x, k: nd.pad(x, ((0, 0), (1, 1))),
    "by width": lambda x, k: x / nd.size(x, 1),
    "attention": lambda x, k: nd.nn.dot_product_attention(
        *[x.reshape(-1, 1, 3, 2)] * 3, causal=True
    ),
    "convolution": lambda x, k: nd.nn.conv1d(x.reshape(-1, 2, 3), nd.ones((4, 2, 2))),
    "lstm": lambda x, k: over_time(x),
    "dropout": lambda x, k: nd.nn.dropout(x, 0.5),
    "refuses random values": lambda x, k: nd.linalg.cholesky(
        x.reshape(-1, 3, 2)[:, :2] * 0 + nd.eye(2)
    ),
}


def is_row_wise(function, training):
    sd, rng = nd.SameDiff(seed=0), np.random.default_rng(0)
    y = function(sd.placeholder("x", nd.float64, (None, 6)), sd.placeholder("k", nd.int64, (None,)))
    query = Query([y], (), (), training)
    sample = {"x": rng.normal(size=(10, 6)), "k": np.arange(10) % 3}
    return y in Trial("test", query, {x.name: sample[x.name] for x in query.fed}).row_wise


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("case", [*MIXING, *APART])
def test_mixing_is_found_even_if_no_example_shows_it(case, training):
    assert is_row_wise((MIXING | APART)[case], training) == (case in APART)


def test_a_batch_norm_mixes_only_in_training():
    assert is_row_wise(lambda x, k: batch_norm(x), False)
    assert not is_row_wise(lambda x, k: batch_norm(x), True)
