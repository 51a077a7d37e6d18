"""Which variables of a graph may be computed for a few examples at a time."""

import itertools

import pytest
from cases import CASES
from support import assert_close

import nd4py as nd
from nd4py._graph.function import GraphFunction
from nd4py._prims.opdef import OP_REGISTRY
from nd4py.distributed._axis_rules import _RULES
from nd4py.distributed._batch_independence import _FlowTrace, find_row_wise
from nd4py.distributed._examples import Rows, Whole


def count(x):
    return nd.size(x, 0)


def seldom(x, other):
    """No usual example takes the other value."""
    return nd.where(x > 1e9, other, x)


def over_time(x):
    steps = nd.transpose(x.reshape(-1, 3, 2), (1, 0, 2))
    weights = nd.ones((8, 2)) / 3
    return nd.transpose(nd.nn.lstm(steps, None, weights, weights)[0], (1, 0, 2))


def batch_norm(x):
    return nd.nn.batch_norm(x, nd.zeros(6), nd.ones(6), training=x.same_diff.training)[0]


def repeated(step, start, times=3):
    return nd.fori_loop(0, times, lambda _, carried: step(carried), start)


def flag(x):
    return x.same_diff.var("flag", True)


def with_dropout_in_a_loop(x):
    return repeated(lambda h: nd.nn.dropout(h, 0.5, training=x.same_diff.training), x)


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
    "rare branch": lambda x, k: nd.cond((x > 1e9).any(), lambda: -x, lambda: x),
    "branch for large batches": lambda x, k: nd.cond(count(x) > 20, lambda: -x, lambda: x),
    "in the branch not taken": lambda x, k: nd.cond(flag(x), lambda: x, lambda: x[::-1]),
    "rarely, in a loop": lambda x, k: repeated(lambda h: seldom(h, h.mean(0)), x),
    "in the third step": lambda x, k: repeated(lambda c: (c[1], c[2], c[2][::-1]), (x, x, x))[0],
    "until all are small": lambda x, k: nd.while_loop(lambda h: h.max() > 1e9, lambda h: h / 2, x),
    "a step for each example": lambda x, k: repeated(nd.tanh, x, count(x)),
    "scan of the examples": lambda x, k: nd.scan(lambda c, row: (row, c), nd.zeros(6), x)[1],
    "map that sees all": lambda x, k: nd.scan(lambda c, row: (c, row + x.max(0)), None, x)[1],
    "next example": lambda x, k: x[(nd.arange(count(x)) + 1) % count(x), k],
    "number as a column": lambda x, k: x[nd.arange(count(x)), nd.arange(count(x))],
    "number in a table": lambda x, k: nd.arange(99.0)[nd.arange(count(x))],
    "narrow number": lambda x, k: x[nd.arange(count(x)).astype(nd.int8), k],
    "at most 20": lambda x, k: x[nd.arange(nd.minimum(count(x), 20))],
    "interleaved": lambda x, k: (x.reshape(-1) + x.T.reshape(-1)).reshape(-1, 6),
    "twice the rows": lambda x, k: x.reshape(-1, 3),
    "width by count": lambda x, k: nd.broadcast_to(k[:, None], (count(x), count(x))).sum(1),
    "histogram": lambda x, k: x + nd.histogram(x, 6)[0],
    "members": lambda x, k: nd.isin(k, k + 1),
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
    "dropout in a loop": lambda x, k: with_dropout_in_a_loop(x),
    "branch": lambda x, k: nd.cond(flag(x), lambda: nd.exp(x), lambda: x[:, :2]),
    "loop": lambda x, k: repeated(lambda h: nd.tanh(h @ nd.eye(6)), x),
    "loop from zeros": lambda x, k: repeated(lambda h: h * x + 1, nd.zeros_like(x)),
    "loop that widens": lambda x, k: repeated(lambda h: nd.concat([h, x], 1), x),
    "loop that also sums": lambda x, k: repeated(lambda c: (c[0] * 2, c[0].sum()), (x, 0.0))[0],
    "vmap": lambda x, k: nd.vmap(lambda row, i: nd.convolve(row, row)[i])(x, k),
    "set by label": lambda x, k: x.at[nd.arange(count(x)), k].set(x[:, 0]),
    "shape arithmetic": lambda x, k: x.reshape(count(x) * 2, -1).reshape(
        nd.maximum(count(x), 1), -1
    ),
    "loss": lambda x, k: nd.loss.sparse_softmax_cross_entropy(k, x, k, nd.LossReduce.NONE),
    "members of a set": lambda x, k: nd.isin(k, [1, 5]),
    "cholesky": lambda x, k: nd.linalg.cholesky(x.reshape(-1, 3, 2)[:, :2] * 0 + nd.eye(2)),
}


def is_row_wise(function, training):
    sd = nd.SameDiff(seed=0)
    y = function(sd.placeholder("x", nd.float64, (None, 6)), sd.placeholder("k", nd.int64, (None,)))
    query = GraphFunction([y], (), (), training)
    return y in find_row_wise(query, {x: x.shape for x in query.fed})


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("case", [*MIXING, *APART])
def test_dependence_is_found_even_if_no_example_shows_it(case, training):
    assert is_row_wise((MIXING | APART)[case], training) == (case in APART)


def test_a_batch_norm_mixes_only_in_training():
    assert is_row_wise(lambda x, k: batch_norm(x), False)
    assert not is_row_wise(lambda x, k: batch_norm(x), True)


def test_a_draw_for_each_example_needs_the_keys_of_training():
    def noisy(x, k):
        return x + x.same_diff.random.normal(size=(count(x), 6))

    assert is_row_wise(noisy, True)
    assert not is_row_wise(noisy, False)


def test_an_op_of_ones_own_mixes_until_it_is_declared():
    class Scale(nd.DynamicCustomOp, name="tests.scale", replace=True):
        infer = staticmethod(lambda x, w: (x.dtype, x.shape))
        compute = staticmethod(lambda x, w: x * w)

    scale = Scale.function
    assert not is_row_wise(lambda x, k: scale(x, nd.ones(6)), False)
    assert is_row_wise(lambda x, k: x + scale(nd.ones(6), x.same_diff.var("w", nd.ones(6))), False)
    nd.distributed.declare_row_wise(scale, "x")
    assert is_row_wise(lambda x, k: scale(x, nd.ones(6)), False)
    assert not is_row_wise(lambda x, k: scale(x, x), False)
    assert not is_row_wise(lambda x, k: scale(x.T, 2.0).T, False)
    with pytest.raises(ValueError, match=r"inputs must be among \['x', 'w'\], got \['y'\]"):
        nd.distributed.declare_row_wise(scale, "y")
    with pytest.raises(TypeError, match="op must be the function of an op of your own"):
        nd.distributed.declare_row_wise(nd.cumulative_sum)


def test_each_rule_is_that_of_an_op():
    assert _RULES.keys() <= OP_REGISTRY.keys()


def choices_of_axes(inputs):
    """Each way to take one axis, or none, from each input as that of the examples."""
    for size in {size for x in inputs for size in x.shape if size > 1}:
        options = [[None, *(a for a, n in enumerate(x.shape) if n == size)] for x in inputs]
        yield from itertools.islice(itertools.product(*options), 1, 17)


def claimed_axes(case, inputs, axes):
    """The axis of each result along which the rules say that it has a slice for each example."""
    trace, variables = _FlowTrace(), []
    for x, axis in zip(inputs, axes, strict=True):
        dims = tuple(trace.make_size(1) if a == axis else n for a, n in enumerate(x.shape))
        variables.append(
            trace.make_variable(x.dtype, dims, Whole.SHARED if axis is None else Rows(axis, 1))
        )
    found = []
    for y in case.run(*variables):
        rows = trace.dependences.get(y) if isinstance(y, nd.SDVariable) else None
        is_plain = isinstance(rows, Rows) and not rows.is_position
        found.append(rows.axis if is_plain and trace.multiples[y._dims[rows.axis]] == 1 else None)
    return found


@pytest.mark.parametrize("case", [case for case in CASES if not case.call.needs_sizes], ids=str)
def test_what_the_rules_call_independent_can_be_computed_in_parts(case):
    inputs = case.arrays(nd.float64 if nd.float64 in case.dtypes else case.dtypes[-1])
    whole = case.run(*inputs)
    for axes in choices_of_axes(inputs):
        try:
            claims = claimed_axes(case, inputs, axes)
        except (nd.ShapeError, nd.GraphError):  # the function must know that size
            continue
        if claims == [None] * len(claims):
            continue
        # All but one example, in another order.
        size = next(x.shape[a] for x, a in zip(inputs, axes, strict=True) if a is not None)
        chosen = nd.arange(size - 1, 0, -1)
        parts = [
            x if a is None else nd.take(x, chosen, a) for x, a in zip(inputs, axes, strict=True)
        ]
        try:
            results = case.run(*parts)
        except ValueError:  # a check refuses the part, which gives no wrong number
            continue
        for got, want, axis in zip(results, whole, claims, strict=True):
            if axis is not None:
                assert_close(
                    got,
                    nd.take(want, chosen, axis),
                    max(64, case.info.roundings),
                    cancels=case.cancels,
                )
