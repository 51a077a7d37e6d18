"""What the rows of `cases/nn.py` do not show about nd.nn: sizes, edges, noise and errors."""

import math

import numpy as np
import pytest
from cases.nn import make_window_attributes
from oracles import nn as windows
from support import assert_close, assert_same

import nd4py as nd
from nd4py import nn
from nd4py.nn import _windows
from nd4py.nn._resizing import resize_axis

X, W, V = nd.ones((1, 4, 5, 5)), nd.ones((6, 4, 3, 3)), nd.ones(4)
STEPS, W_GRU = nd.ones((3, 2, 2)), nd.ones((6, 2))


@pytest.mark.parametrize("seed", range(60))
def test_windows_of_any_geometry(seed):
    rng = np.random.default_rng(seed)
    rank, last, dtype = seed % 2 + 1, bool(rng.integers(2)), (np.float32, np.float64)[seed % 3 == 0]
    window, stride, dilation = (tuple(rng.integers(1, top, rank).tolist()) for top in (4, 5, 4))
    padding = tuple(rng.integers(-1, 5, 2 * rank).tolist())
    settings = make_window_attributes(
        stride, dilation, padding, rng.choice(["given", "same_lower"]).item(), last
    )
    groups, inputs, outputs = [(1, 40, 21), (1, 2, 136), (64, 1, 1), (11, 2, 3), (2, 1, 8)][
        seed % 5
    ]

    def whole(*shape):  # sums of small integers are exact in any order
        return rng.integers(-3, 4, shape).astype(dtype)

    x = windows.back(whole(2, groups * inputs, *rng.integers(9, 14, rank)), last).copy()
    w = whole(groups * outputs, inputs, *window)
    w = np.moveaxis(w, (0, 1), (-1, -2)).copy() if last else w

    def check(name, *inputs, **more):
        got = getattr(_windows, name)(*inputs, **settings, **more)
        assert_same(got, getattr(windows, name)(*inputs, **settings, **more).astype(dtype))
        return np.asarray(got)

    y = whole(*check("conv", x, w, whole(groups * outputs), groups=groups).shape)
    check("conv_transpose", y, w, x, groups=groups)
    check("conv_filters", x, y, w, groups=groups)
    check("window_spread", check("window_sum", x, window=window), x, window=window)
    check("window_max", x, window=window)


def test_many_images_give_the_same_bits_on_any_threads(rng):
    x, w = rng.normal(size=(7, 9, 80, 80)).astype("f4"), rng.normal(size=(9, 9, 3, 3)).astype("f4")
    step = nd.grad(lambda x, w: (nn.conv2d(x, w, padding=1) ** 2).sum(), (0, 1))
    before, results = nd.get_num_threads(), []
    try:
        for threads in (1, 3):
            nd.set_num_threads(threads)
            results.append(step(x, w))
    finally:
        nd.set_num_threads(before)
    for one, other in zip(*results, strict=True):
        assert_same(one, other)
    singles = [step(image[None], w) for image in x]
    assert_same(results[0][0], nd.concat([by_x for by_x, _ in singles]))
    assert_close(results[0][1], sum(by_w for _, by_w in singles), cancels=True)


def network(x, w):
    y = nn.group_norm(nn.conv2d(x, w, stride=2, padding="same"), 2)
    y = nn.avg_pool2d(nn.max_pool2d(y, 2, 1, "same"), 3, 2, 1, ceil_mode=True)
    y = nn.conv_transpose2d(y, w, stride=2, padding="same")
    return nn.adaptive_avg_pool2d(nn.resize(y, scale=1.5, mode="cubic"), (None, 2))


def test_one_graph_serves_all_sizes(rng):
    sd, w = nd.SameDiff(), rng.normal(size=(4, 3, 3, 3))
    y = network(sd.placeholder("x", nd.float64, (None, 3, None, None)), sd.var("w", w))
    (y**2).sum().mark_as_loss()
    for shape in [(2, 3, 9, 12), (1, 3, 4, 3), (0, 3, 5, 5)]:
        x = rng.normal(size=shape)
        assert_close(y.eval({"x": x}), network(x, w), 64)
        want = nd.grad(lambda w, x=x: (network(x, w) ** 2).sum())(w)
        assert_close(sd.calculate_gradients({"x": x}, "w")["w"], want, 256)


def test_sequences_of_unknown_length_and_number(rng):
    w = rng.normal(size=(6, 2))

    def model(x):
        y = nn.gru(x, None, w, w, batch_first=True)[0]
        return nn.multi_head_attention(y, y, y, 2, w, causal=True)

    y = model(nd.SameDiff().placeholder("x", nd.float64, (None, None, 2)))
    for shape in [(2, 5, 2), (3, 1, 2), (2, 0, 2)]:
        x = rng.normal(size=shape)
        assert_close(y.eval({"x": x}), model(x), 64)


def test_vmap_of_values_and_gradients(rng):
    xs, w = rng.normal(size=(3, 2, 3, 6, 7)), rng.normal(size=(4, 3, 3, 3))
    step = nd.grad(lambda x, w: (network(x, w) ** 2).sum(), (0, 1))
    singles = zip(*(step(x, w) for x in xs), strict=True)
    for got, want in zip(nd.vmap(step, (0, None))(xs, w), singles, strict=True):
        assert_close(got, nd.stack(want), 256)


def test_same_padding_is_tensorflows():
    x = nd.asarray([[[1.0], [2], [3], [4]]])
    y = nn.conv1d(x, nd.ones((3, 1, 1)), stride=2, padding="same", layout="NWC")
    assert y.ravel().tolist() == [6, 7]
    assert nn.avg_pool1d(x, 3, 2, "same", layout="NWC").ravel().tolist() == [2, 3.5]


def test_empty_operands():
    bias = nd.asarray([1.0, 2.0])
    assert nn.conv1d(nd.ones((1, 0, 2)), nd.ones((2, 0, 1)), bias).tolist() == [[[1, 1], [2, 2]]]
    assert nn.conv1d(nd.ones((1, 1, 0)), nd.ones((2, 1, 2)), bias, padding=1).tolist() == [
        [[1], [2]]
    ]
    assert nn.batch_norm(X[:0], V, V, training=True)[1].tolist() == [1] * 4


def test_a_window_of_padding_alone_has_no_maximum():
    x = nd.asarray([[[5.0]]])
    values, places = nn.max_pool1d(x, 1, padding=1, return_indices=True)
    assert (values.tolist(), places.tolist()) == ([[[-nd.inf, 5, -nd.inf]]], [[[-1, 0, -1]]])
    assert nd.grad(lambda x: nn.max_pool1d(x, 1, padding=1).sum())(x).item() == 1


@pytest.mark.parametrize(
    ("settings", "places"),
    [
        ({"coordinates": "asymmetric", "rounding": "round_prefer_floor"}, [0, 0, 1, 1, 2, 2]),
        ({"coordinates": "asymmetric", "rounding": "round_prefer_ceil"}, [0, 1, 1, 2, 2, 2]),
        ({"coordinates": "align_corners", "rounding": "ceil"}, [0, 1, 1, 2, 2, 2]),
        ({"coordinates": "half_pixel", "rounding": "floor"}, [0, 0, 0, 1, 1, 2]),
    ],
)
def test_rules_for_the_nearest_pixel(settings, places):
    assert resize_axis(nd.arange(3.0), nd.zeros(6), "", 0, "nearest", **settings).tolist() == places


def test_aligned_corners_ignore_the_scale():
    y = resize_axis(nd.arange(4.0), nd.zeros(2), "", 0, "linear", "align_corners", 0.6)
    assert y.tolist() == [0, 3]


def test_activations_keep_their_tails():
    for name, want in [("gelu", -10 * math.erfc(20 / 2**0.5)), ("silu", -20 / (1 + math.exp(20)))]:
        assert getattr(nn, name)(-20.0).item() == pytest.approx(want, rel=1e-13, abs=0)
    assert nn.log_sigmoid(50.0).item() == pytest.approx(-math.exp(-50), rel=1e-14, abs=0)
    assert nn.elu(-1e-30).item() == -1e-30
    for name in ("gelu", "silu", "mish", "hard_swish"):
        assert_same(getattr(nn, name)([-nd.inf, nd.inf, nd.nan]), np.array([0, np.inf, np.nan]))
    for function in (nn.gelu, nn.silu, nn.mish, nn.elu, nn.celu):
        assert nd.grad(lambda x, f=function: f(x).sum())(nd.asarray([-1e4, 1e4])).tolist() == [0, 1]


def test_dropout():
    x = nd.ones(20000, nd.float32)
    first, again = (nn.dropout(x, 0.2, rng=nd.random.default_rng(1)) for _ in range(2))
    assert_same(first, again)
    assert nd.unique(first).tolist() == [0, 1.25]
    assert abs(first.mean().item() - 1) < 0.02
    assert_same(nd.grad(lambda x: nn.dropout(x, 0.2, rng=nd.random.default_rng(1)).sum())(x), first)
    assert not nn.dropout(x * nd.inf, 1).any()
    compiled = nd.jit(lambda x, training: nn.dropout(x, training=training))
    assert (compiled(x, nd.asarray(True)) != compiled(x, nd.asarray(True))).any()
    assert_same(compiled(x, nd.asarray(False)), x)


def test_dropout_in_attention():
    x, rng = nd.zeros((8, 1)), nd.random.default_rng(0)
    weights = nn.dot_product_attention(x, x, nd.eye(8), dropout=0.5, rng=rng)
    assert nd.unique(weights).tolist() == [0, 0.25]


@pytest.mark.parametrize(
    "layer",
    [
        nn.dropout,
        nd.vmap(nn.dropout),
        nd.grad(lambda x: nn.dropout(x).sum()),
        lambda x: nd.scan(lambda c, row: (c, nn.dropout(row)), 0, x)[1],
        lambda x: nd.scan(lambda c, i: (c, nn.dropout(x[i])), 0, nd.arange(8))[1],
        lambda x: nd.cond(x.sum() > 0, nn.dropout, nd.negative, x),
        lambda x: nn.dot_product_attention(x, x, x, dropout=0.5),
    ],
)
def test_dropout_follows_the_graph_by_default(layer):
    sd, ones = nd.SameDiff(seed=0), nd.ones((8, 8))
    layer(sd.placeholder("x", nd.float64, (8, 8))).rename("y")
    assert_same(sd.output({"x": ones}, "y")["y"], ones)
    for y in (sd.output({"x": ones}, "y", training=True)["y"], layer(ones), nd.jit(layer)(ones)):
        assert (y != 1).any()


def test_dropout_that_cannot_see_its_graph_is_refused():
    x = nd.SameDiff().var("x", 1.0)
    with pytest.raises(nd.GraphError, match=r"dropout: needs training=sd\.training"):
        nd.scan(lambda c, _: (nn.dropout(c) + x, None), nd.ones(2), length=2)


def test_a_traced_rate_of_dropout():
    x, compiled = nd.ones(4000, nd.float32), nd.jit(nn.dropout)
    assert_same(nd.unique(compiled(x, 0.75)), np.float32([0, 4]))
    assert 0.7 < (compiled(x, 0.75) == 0).mean() < 0.8
    assert not compiled(x, 1.0).any()
    assert_same(nn.dropout(x, 0.5, False), x)
    with pytest.raises(ValueError, match=r"rate of dropout must be from 0 to 1, got 1\.5"):
        compiled(x, 1.5)


def test_batch_norm_gives_statistics_only_if_it_may_change_them(rng):
    x = rng.normal(size=(3, 4, 2))
    assert_same(nn.batch_norm(x, V, V, training=False), nn.batch_norm(x, V, V))
    assert_same(
        nn.batch_norm(x, None, None, training=True), nn.batch_norm(x, V, V, training=True)[0]
    )
    with pytest.raises(ValueError, match="batch_norm: needs running_mean and running_var"):
        nn.batch_norm(x, None, None)


@pytest.mark.parametrize("training", [False, True])
def test_batch_norm_takes_a_traced_switch(training, rng):
    def layer(x, training):
        return nn.batch_norm(x, V, V * 2, training=training)

    x = rng.normal(size=(3, 4, 2))
    for got, want in zip(
        nd.jit(layer)(x, nd.asarray(training)), layer(x, nd.asarray(training)), strict=True
    ):
        assert_close(got, want)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.conv2d(X[0], W), nd.ShapeError, "conv2d: x must have 4 dimensions"),
        (lambda: nn.conv2d(X, W, groups=2), nd.ShapeError, "conv2d: x must have 8 channels"),
        (lambda: nn.conv2d(X, W, groups=4), nd.ShapeError, "conv2d: groups must divide"),
        (lambda: nn.conv2d(X, W, groups=0), ValueError, "conv2d: groups must be from 1"),
        (lambda: nn.conv2d(X, W, groups=1.5), TypeError, "conv2d: groups must be an integer"),
        (lambda: nn.conv2d(X, W, V), nd.ShapeError, "conv2d: bias must have a value for each"),
        (lambda: nn.conv2d(X, W, stride=0), ValueError, "conv2d: stride must be at least 1"),
        (lambda: nn.conv2d(X, W, stride=2**40), ValueError, "conv2d: stride must be from 1"),
        (lambda: nn.conv2d(X, W, dilation=3), nd.ShapeError, "conv2d: the window must fit"),
        (lambda: nn.conv2d(X, W, padding=[1] * 3), nd.ShapeError, "conv2d: padding must be one"),
        (lambda: nn.conv2d(X, W, padding="full"), ValueError, "conv2d: padding must be 'same'"),
        (lambda: nn.conv2d(X, W, layout="CHWN"), ValueError, "conv2d: layout must be one of"),
        (lambda: nn.conv2d(X, W > 0), nd.DataTypeError, "conv2d: w must be floats, got bool"),
        (lambda: nn.conv2d(X, W, None, 2**30, 2**30), MemoryError, "conv2d: the padded images"),
        (lambda: nn.conv_transpose2d(X, W), nd.ShapeError, "2d: x must have 6 channels"),
        (lambda: nn.conv_transpose2d(X, W[:4], padding=4), nd.ShapeError, "must leave a result"),
        (lambda: nn.conv_transpose2d(X, W, output_padding=1), ValueError, "must be below the"),
        (lambda: nn.max_pool2d(X, 6), nd.ShapeError, "max_pool2d: the window must fit"),
        (lambda: nn.avg_pool2d(X[..., :0], 1), nd.ShapeError, "2d: the spatial axes must not be"),
        (lambda: nn.resize(X), ValueError, "resize: takes either size or scale"),
        (lambda: nn.resize(X, scale=0.1), nd.ShapeError, "resize: scale must leave some"),
        (lambda: nn.resize(X, 2, antialias=True), ValueError, "need the mode 'linear' or"),
        (lambda: nn.linear(X, W_GRU), nd.ShapeError, r"linear: weight must have shape \(6, 5\)"),
        (lambda: nn.embedding([-1], W_GRU), IndexError, r"embedding: indices must be in \[0, 6\)"),
        (lambda: nn.space_to_depth(X, 97), nd.ShapeError, "space_to_depth: .* multiple of 97"),
        (lambda: nn.im2col(X, 97), nd.ShapeError, "im2col: .* must span a window of 97"),
        (lambda: nn.col2im(nd.ones((1,) * 6), 2), nd.ShapeError, "col2im: x must have shape"),
        (lambda: nn.reverse_sequence([[1]], [2]), ValueError, "lengths must be from 0 to"),
        (lambda: nn.cosine_similarity(V, V[:2]), nd.ShapeError, "cosine_similarity: x1 and x2"),
        (lambda: nn.dropout(X, 2), ValueError, "dropout: the rate of dropout must be from 0 to 1"),
        (lambda: nn.dropout(X, training=V), nd.DataTypeError, "dropout: training must be one bool"),
        (lambda: nn.glu(X), nd.ShapeError, "glu: the size of axis 3 must be even, got 5"),
        (lambda: nn.layer_norm(X, 4), nd.ShapeError, "layer_norm: x must have shape"),
        (lambda: nn.group_norm(X, 3), nd.ShapeError, "group_norm: num_groups must divide"),
        (lambda: nn.batch_norm(X, V, V[:1]), nd.ShapeError, "running_var must have shape"),
        (lambda: nn.dot_product_attention(X, W, W), nd.ShapeError, "tion: key must have shape"),
        (lambda: nn.dot_product_attention(X, X, X, V), nd.ShapeError, "tion: mask must broadcast"),
        (lambda: nn.dot_product_attention(X, X, X, 1), nd.DataTypeError, "mask must be bools or"),
        (lambda: nn.lstm(STEPS, None, W_GRU, W_GRU), nd.ShapeError, r"w_hh must .* \(8, 2\)"),
        (lambda: nn.gru(STEPS, None, W_GRU.T, W_GRU), nd.ShapeError, r"w_ih must .* \(6, 2\)"),
        (lambda: nn.gru(STEPS, None, W_GRU, W_GRU, lengths=[1, 4]), ValueError, "steps, got 4"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("known_sizes", [False, True])
@pytest.mark.parametrize(
    ("shape", "settings", "place", "want"),
    [
        ((50,), {"scale": 1.1}, 44, 40),
        ((30,), {"scale": 0.2}, 3, 15),
        ((26,), {"size": 22}, 11, 12),  # float32 puts it just below 13
        ((2, 4), {"scale": 1.2}, 3, 3),
        ((200, 4), {"scale": 1.2}, 3, 2),
        ((2, 4), {"scale": 1.2, "mode": "nearest-exact"}, 3, 2),
        ((4,), {"scale": 1.2, "mode": "linear"}, 2, 2),
        ((2, 4), {"scale": (2, 1.2), "mode": "cubic", "antialias": True}, 2, 2),
    ],
)
def test_resize_gives_the_pixels_of_pytorch(shape, settings, place, want, known_sizes):
    images = np.broadcast_to(np.arange(shape[-1], dtype="f"), (1, 1, *shape))
    x = nd.SameDiff().placeholder(
        "x", nd.float32, images.shape if known_sizes else [None] * images.ndim
    )
    found = nd.nn.resize(x, **settings).eval({"x": images})
    assert found.reshape(-1)[place].item() == pytest.approx(want, 1e-6)


def test_resize_with_aligned_corners_and_antialias():
    found = nd.nn.resize(
        [[[[0.0, 1, 2, 3, 4]]]], (1, 3), mode="linear", align_corners=True, antialias=True
    )
    np.testing.assert_allclose(found.reshape(-1), [5 / 7, 2.5, 3.75])
