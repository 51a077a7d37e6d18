"""The tiled kernels of attention against the formula in float64."""

import itertools

import numpy as np
import pytest

import nd4py as nd

attend = nd.nn.dot_product_attention


def formula(xp, q, k, v, mask=None, causal=None):
    """With NumPy for values, and with nd4py's plain ops for gradients."""
    if q.ndim > 2 and k.ndim > 2 and 1 < k.shape[-3] < q.shape[-3]:
        k, v = (xp.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ xp.swapaxes(k, -1, -2) / q.shape[-1] ** 0.5
    if mask is not None:
        scores = xp.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        rows, columns = scores.shape[-2:]
        seen = np.tri(rows, columns, columns - rows if causal == "lower_right" else 0, bool)
        scores = xp.where(seen, scores, -np.inf)
    top = scores.max(-1, keepdims=True)
    powers = xp.exp(scores - xp.where(top == -np.inf, 0, top))
    total = powers.sum(-1, keepdims=True)
    return powers / xp.where(total == 0, 1, total) @ v


def draw_case(seed):
    rng = np.random.default_rng(seed)
    queries, keys = rng.choice([1, 1, 2, 4, 5, 17, 64, 70, 290]), rng.choice([1, 3, 16, 97, 300])
    depth, width = rng.choice([1, 3, 8, 20, 64], 2)
    batch, heads, shared = [(2, 3, 3), (1, 1, 1), (2, 6, 2), (2, 4, 1), (1, 6, 1)][seed % 5]
    q = rng.normal(size=(batch, queries, heads, depth)).swapaxes(1, 2)
    k = rng.normal(size=(batch, shared, depth, keys)).swapaxes(2, 3) if seed % 3 else None
    k = rng.normal(size=(batch, shared, keys, depth)) if k is None else k
    v = rng.normal(size=(rng.choice([1, batch]), shared, keys, width + 3))[..., 3:]
    shape = [(batch, 1, 1, keys), (queries, keys), (heads, queries, keys), (queries, 1)][
        rng.integers(4)
    ]
    masks = None, rng.random(shape) < 0.7, rng.normal(size=shape), rng.normal(size=shape[::-1]).T
    return q, k, v, masks[rng.integers(4)], [None, "upper_left", "lower_right"][rng.integers(3)]


@pytest.mark.parametrize("seed", range(90))
def test_values_and_gradients_match_the_formula(seed):
    *inputs, mask, causal = draw_case(seed)
    want = formula(np, *inputs, mask, causal)
    weights = np.random.default_rng(seed).normal(size=want.shape)
    wanted = nd.grad(lambda x: (formula(nd, *x, mask, causal) * weights).sum())(inputs)
    for dtype, tolerance in ((np.float64, 1e-11), (np.float32, 5e-5)):
        own = [x.astype(dtype, order="K", copy=False) for x in inputs]
        got = attend(*own, mask, causal=causal or False)
        assert got.dtype == dtype
        np.testing.assert_allclose(got, want, atol=tolerance)
        grads = nd.grad(lambda x: (attend(*x, mask, causal=causal or False) * weights).sum())(own)
        for grad, other in zip(grads, wanted, strict=True):
            np.testing.assert_allclose(grad, other, atol=tolerance * (1 + abs(other).max().item()))


def test_the_bits_do_not_depend_on_the_threads():
    x = [
        nd.asarray(np.random.default_rng(n).normal(size=(2, 700, 24)), nd.float32) for n in range(3)
    ]
    before, found = nd.get_num_threads(), []
    try:
        for count in (1, 3):
            nd.set_num_threads(count)
            found.append(nd.value_and_grad(lambda x: attend(*x, causal=True).sum())(x)[1])
    finally:
        nd.set_num_threads(before)
    assert all(nd.array_equal(a, b) for a, b in zip(*found, strict=True))


@pytest.mark.parametrize("queries", [2, 40])
def test_extreme_scores(queries):
    q, k, v = (
        np.ones((queries, 1)),
        np.array([[1.0], [np.inf], [np.inf], [-1e300]]),
        np.arange(4.0)[:, None],
    )
    assert {*attend(q, k, v).ravel().tolist()} == {1.5}
    assert {*attend(q, k, v, np.zeros(4, bool)).ravel().tolist()} == {0}
    assert {*attend(q, k[:0], v[:0]).ravel().tolist()} == {0}
    k[1] = np.nan
    assert nd.isnan(attend(q, k, v)).all()
    assert {*attend(q, k, v, np.array([True, False, False, True])).ravel().tolist()} == {0}


def test_a_row_that_a_large_mask_hides_whole_has_the_gradient_of_a_mean():
    q, mask = nd.ones((9, 2), nd.float32), nd.full((9, 9), -1e30, nd.float32)
    np.testing.assert_allclose(nd.grad(lambda v: attend(q, q, v, mask).sum())(q), 1, rtol=1e-6)


@pytest.mark.parametrize(("queries", "keys"), [(1, 7), (3, 101), (70, 203)])
def test_dropout_draws_what_it_would_for_all_weights(queries, keys):
    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=(2, 3, n, 5)) for n in (queries, keys, keys)]

    def tiled(x):
        return (attend(*x, dropout=0.3, rng=nd.random.default_rng(1)) ** 2).sum()

    def whole(x):
        weights = nd.nn.softmax(x[0] @ x[1].mT / 5**0.5)
        return ((nd.nn.dropout(weights, 0.3, rng=nd.random.default_rng(1)) @ x[2]) ** 2).sum()

    found = (nd.tree_leaves(nd.value_and_grad(f)(inputs)) for f in (tiled, whole))
    for got, want in zip(*found, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-10)


def test_transformations_compose():
    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=shape) for shape in ((3, 4, 2), (3, 5, 2), (3, 5, 3), (3, 4, 5))]
    losses = [
        lambda *x: (attend(*x, causal="lower_right") ** 2).sum(),
        lambda *x: (formula(nd, *x, "lower_right") ** 2).sum(),
    ]
    for place, axes in itertools.product(
        range(4), ((0, 0, 0, 0), (None, 0, None, None), (None, None, None, 0))
    ):
        given = [x if axis == 0 else x[0] for x, axis in zip(inputs, axes, strict=True)]
        got, want = (nd.jit(nd.vmap(nd.grad(f, place), axes))(*given) for f in losses)
        np.testing.assert_allclose(got, want, atol=1e-11)
    for place in range(4):
        got, want = (nd.hessian(f, place)(*(x[0] for x in inputs)) for f in losses)
        np.testing.assert_allclose(got, want, atol=1e-10)


def test_no_plan_holds_the_scores():
    q = nd.zeros((2, 4, 50, 8), nd.float32)
    loss = nd.grad(lambda q, k: attend(q, k, k, causal=True, dropout=0.1).sum(), (0, 1))
    for function in (loss, nd.vmap(nd.grad(lambda q, k: attend(q, k, k).sum()))):
        steps = nd.jit(function).plan(q, q[:, :2]).steps
        assert {"attention", "attention_grad"} <= {step.op for step in steps}
        assert not any("50, 50]" in step.text.partition(" = ")[0] for step in steps)


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ([(2, 4), (3, 4), (3, 4)], {"causal": True}, "'upper_left' or 'lower_right'"),
        ([(2, 4), (2, 4), (2, 4)], {"causal": "left"}, "causal must be a bool.*got 'left'"),
        ([(5, 2, 4), (2, 3, 4), (2, 3, 4)], {}, "divides the query's 5"),
        ([(2, 1, 2, 4), (3, 1, 3, 4), (3, 4)], {}, "first axes of query, key and value"),
    ],
)
def test_bad_arguments_are_named(shapes, options, message):
    with pytest.raises(ValueError, match=f"dot_product_attention: .*{message}"):
        attend(*map(nd.ones, shapes), **options)


def hide(scores, mask):
    return scores + nd.where(mask, 0, nd.asarray(-1e9, scores.dtype))


def repeat_heads(x):
    return nd.broadcast_to(x[:, :, None], (2, 2, 3, 30, 8)).reshape(2, 6, 30, 8)


def zero_nans(weights):
    return nd.where(nd.isnan(weights), 0, weights)


WRITTEN_OUT = [
    lambda q, k, v, m: nd.nn.softmax(q[:, :2] @ k.mT) @ v,
    lambda q, k, v, m: nd.nn.softmax(hide(q[:, :2] @ k.mT / 3, m)) @ v,
    lambda q, k, v, m: nd.nn.softmax(nd.where(m, (q[:, :2] * 0.5) @ (k.mT * 0.7), -1e9)) @ v,
    lambda q, k, v, m: nd.nn.softmax(nd.where(~m, -nd.inf, q[:, :2] @ k.mT)) @ v,
    lambda q, k, v, m: zero_nans(nd.nn.softmax(nd.where(m, q[:, :2] @ k.mT, -nd.inf))) @ v,
    lambda q, k, v, m: nd.nn.softmax(hide(q @ repeat_heads(k).mT * 0.3, m)) @ repeat_heads(v),
    lambda q, k, v, m: nd.nn.softmax(q[0, 0] @ k[0, 0].T + m * 1.0 + k[0, 0, :, 0]) @ v,
]


@pytest.mark.parametrize("function", WRITTEN_OUT)
@pytest.mark.parametrize("queries", [2, 20])
def test_the_compiler_finds_attention_that_is_written_out(function, queries):
    rng = nd.random.default_rng(0)
    inputs = [rng.normal(size=(2, *shape, 8)) for shape in ((6, queries), (2, 30), (2, 30))]
    inputs.append((rng.random((queries, 30)) < 0.5).at[1].set(False))
    compiled = nd.jit(function)
    assert "matmul" not in [step.op for step in compiled.plan(*inputs).steps]
    np.testing.assert_allclose(compiled(*inputs), function(*inputs), atol=1e-6)


def test_weights_that_are_read_elsewhere_stay():
    x = nd.random.default_rng(0).normal(size=(5, 3))
    compiled = nd.jit(lambda x: [(weights := nd.nn.softmax(x @ x.T)) @ x, weights])
    assert "attention" not in [step.op for step in compiled.plan(x).steps]


@pytest.mark.parametrize("queries", [1, 9])
def test_a_rotary_embedding_is_one_pass_with_the_same_bits(queries):
    def rotate(x, cos, sin):
        return x * cos + nd.concat([-x[..., 4:], x[..., :4]], -1) * sin

    rng = nd.random.default_rng(0)
    inputs = [rng.normal(size=shape) for shape in ((2, 3, queries, 8), (queries, 8), (queries, 8))]
    assert "concat" not in [step.op for step in nd.jit(rotate).plan(*inputs).steps]
    assert nd.array_equal(nd.jit(rotate)(*inputs), rotate(*inputs))


@pytest.mark.parametrize("heads", [1, 4])
def test_grouped_heads_with_a_mask_of_open_sizes(heads):
    sd, rng = nd.SameDiff(), np.random.default_rng(0)
    q, k, mask = (
        rng.normal(size=(2, 4, 5, 3)),
        rng.normal(size=(2, 2, 6, 3)),
        rng.normal(size=(2, heads, 5, 6)),
    )
    y = attend(sd.constant("q", q), k, k, sd.placeholder("mask", nd.float64, (None,) * 4))
    np.testing.assert_allclose(y.eval({"mask": mask}), formula(np, q, k, k, mask))
