"""The values and gradients of nd.nn are PyTorch's."""

import itertools
import runpy

import numpy as np
import pytest
from support import ROOT, assert_close, import_peer

import nd4py as nd

pytestmark = pytest.mark.peer
torch = import_peer("torch")
F = torch.nn.functional
nn = nd.nn


def compare(ours, theirs, *shapes, dtype=np.float64, roundings=256, cancels=True):
    """Check the result, and the gradients of its product with random numbers.

    Nearly all layers sum signed terms, which is why they cancel by default.
    """
    rng = np.random.default_rng(0)
    values = [rng.normal(0, 2, shape).astype(dtype) for shape in shapes]
    tensors = [torch.tensor(x, requires_grad=True) for x in values]
    want = theirs(*tensors)
    weights = rng.normal(size=want.shape).astype(dtype)
    want.backward(torch.tensor(weights))
    arrays = [nd.asarray(x) for x in values]
    assert_close(ours(*arrays), want.detach().numpy(), roundings, cancels=cancels)
    gradient = nd.grad(lambda *xs: (ours(*xs) * weights).sum(), tuple(range(len(shapes))))
    for function in (gradient, nd.jit(gradient)):
        for got, tensor in zip(function(*arrays), tensors, strict=True):
            assert_close(got, tensor.grad.numpy(), roundings, cancels=cancels)


def compare_layouts(ours, theirs, *shapes, **settings):
    """`ours` takes a layout. A second input is filters."""

    def channels_last(x, *others):
        others = [nd.moveaxis(w, (0, 1), (-1, -2)) if w.ndim > 1 else w for w in others]
        return nd.moveaxis(ours(nd.moveaxis(x, 1, -1).copy(), *others, layout="NHWC"), -1, 1)

    compare(ours, theirs, *shapes, **settings)
    compare(channels_last, theirs, *shapes, **settings)


ACTIVATIONS = {
    **{name: name for name in "relu6 leaky_relu elu selu celu gelu silu mish softsign glu".split()},  # noqa: SIM905
    **{name: name.replace("_", "") for name in ("hard_sigmoid", "hard_tanh", "hard_swish")},
    "log_sigmoid": "logsigmoid",
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name):
    roundings = 2**28 if name == "hard_sigmoid" else 64  # PyTorch's slope of 1/6 is a float32
    # These derivatives cross zero, and PyTorch's gelu loses its tail in 1 + erf.
    cancels = name in ("gelu", "silu", "mish", "hard_swish")
    compare(
        getattr(nn, name),
        getattr(F, ACTIVATIONS[name]),
        (50, 8),
        roundings=roundings,
        cancels=cancels,
    )


@pytest.mark.parametrize(
    ("name", "settings", "shapes"),
    [
        ("gelu", {"approximate": "tanh"}, [(99,)]),
        ("celu", {"alpha": 0.5}, [(99,)]),
        ("prelu", {}, [(2, 3, 4), (3,)]),
        ("linear", {}, [(2, 3, 4), (5, 4), (5,)]),
        ("local_response_norm", {"size": 4, "alpha": 0.3}, [(2, 7, 3, 3)]),
        ("local_response_norm", {"size": 3, "alpha": 0.3}, [(2, 7, 1)]),
    ],
)
def test_layers(name, settings, shapes):
    compare(*(lambda *xs, m=m: getattr(m, name)(*xs, **settings) for m in (nn, F)), *shapes)


@pytest.mark.parametrize(
    ("call", "shapes"),
    [
        (lambda m, x, w, b: m.layer_norm(x, (3, 4), w, b), [(2, 3, 4), (3, 4), (3, 4)]),
        (lambda m, x, w: m.rms_norm(x, (4,), w), [(2, 3, 4), (4,)]),
        (lambda m, x, w, b: m.group_norm(x, 2, w, b), [(2, 6, 4, 3), (6,), (6,)]),
        (lambda m, w: m.embedding((torch if m is F else nd).asarray([[1, 2, 1]]), w, 2), [(4, 3)]),
    ],
)
def test_norms_and_embedding(call, shapes):
    compare(lambda *xs: call(nn, *xs), lambda *xs: call(F, *xs), *shapes)


@pytest.mark.parametrize("training", [False, True])
def test_batch_norm(training):
    mean, var = np.array([1.0, -2, 0]), np.array([0.5, 2, 3])
    running, seen = [torch.tensor(mean), torch.tensor(var)], []

    def ours(x, w, b):
        y, *moments = nn.batch_norm(x, mean, var, w, b, nd.asarray(training), 0.3)
        seen.append(moments)
        return y

    compare(ours, lambda x, *p: F.batch_norm(x, *running, *p, training, 0.3), (4, 3, 5), 3, 3)
    for got, want in zip(seen[0], running, strict=True):
        assert_close(got, want.numpy(), cancels=True)


def random_windows(seed):
    rng = np.random.default_rng(seed)
    rank = seed % 3 + 1
    window, stride, dilation = (rng.integers(1, top, rank).tolist() for top in (5, 4, 3))
    more = rng.integers(0, [40, 12, 5][rank - 1], rank)
    sizes = [(k - 1) * d + 1 + int(n) for k, d, n in zip(window, dilation, more, strict=True)]
    return rng, rank, sizes, window, stride, dilation


CHANNELS = [(1, 3, 20), (1, 70, 9), (2, 5, 17), (19, 1, 1), (64, 1, 2), (9, 4, 4), (1, 1, 1)]


@pytest.mark.parametrize("seed", range(42))
def test_convolutions(seed):
    rng, rank, sizes, window, stride, dilation = random_windows(seed)
    groups, inputs, outputs = CHANNELS[seed % len(CHANNELS)]
    settings = {"stride": stride, "dilation": dilation, "groups": groups}
    settings["padding"] = rng.integers(0, 4, rank).tolist()
    dtype, w = (np.float32, np.float64)[seed % 2], (groups * outputs, inputs, *window)

    def check(name, *shapes):
        compare_layouts(
            lambda *xs, **layout: getattr(nn, name)(*xs, **settings, **layout),
            lambda *xs: getattr(F, name)(*(x.double() for x in xs), **settings).to(xs[0].dtype),
            *shapes,
            dtype=dtype,
            roundings=64,
        )

    check(f"conv{rank}d", (2, groups * inputs, *sizes), w, w[0])
    settings["padding"] = [
        min(p, (k - 1) // 2) for p, k in zip(settings["padding"], window, strict=True)
    ]
    settings["output_padding"] = rng.integers(0, np.maximum(stride, dilation)).tolist()
    check(f"conv_transpose{rank}d", (2, w[0], *sizes), w, groups * inputs)


@pytest.mark.parametrize(
    ("x", "w"), [((3, 8, 50, 47), (20, 8, 3, 3)), ((1, 150, 5, 5), (140, 150, 3, 3))]
)
def test_convolutions_of_many_blocks(x, w):
    compare_layouts(
        lambda *xs, **layout: nn.conv2d(*xs, padding=1, **layout),
        lambda *xs: F.conv2d(*xs, padding=1),
        x,
        w,
        w[0],
    )


@pytest.mark.parametrize("seed", range(24))
def test_pooling(seed):
    rng, rank, sizes, window, stride, dilation = random_windows(seed)
    shape = (2, (1, 5, 37, 64)[seed % 4], *sizes)
    first = window, stride, [int(rng.integers(0, k // 2 + 1)) for k in window]
    ceil, include = (bool(flag) for flag in rng.integers(0, 2, 2))
    for name, rest in (
        (f"max_pool{rank}d", (dilation, ceil)),
        (f"avg_pool{rank}d", (ceil, include)),
    ):
        ours, theirs = getattr(nn, name), getattr(F, name)
        compare_layouts(
            lambda x, f=ours, rest=rest, **layout: f(x, *first, *rest, **layout),
            lambda x, f=theirs, rest=rest: f(x, *first, *rest),
            shape,
        )
    x = rng.choice(np.float32([0, 1, 2, -np.inf, -np.inf, np.nan]), shape)  # with many ties
    got = getattr(nn, f"max_pool{rank}d")(x, *first, dilation, ceil, True)
    want = getattr(F, f"max_pool{rank}d")(torch.tensor(x), *first, dilation, ceil, True)
    for one, other in zip(got, want, strict=True):
        np.testing.assert_array_equal(one, other.numpy())


@pytest.mark.parametrize("size", [(3, 11), (1, 1), (7, None)])
def test_adaptive_pooling(size):
    compare_layouts(
        lambda x, **layout: nn.adaptive_avg_pool2d(x, size, **layout),
        lambda x: F.adaptive_avg_pool2d(x, size),
        (2, 3, 10, 8),
    )


@pytest.mark.parametrize("target", [{"size": (4, 19)}, {"size": (23, 2)}, {"scale": (1.7, 0.6)}])
@pytest.mark.parametrize(
    ("mode", "settings"),
    [
        *itertools.product(["nearest", "nearest-exact", "area"], [{}]),
        *itertools.product(
            ["linear", "cubic"],
            [
                {},
                {"align_corners": True},
                {"antialias": True},
                {"align_corners": True, "antialias": True},
            ],
        ),
    ],
)
def test_resize(target, mode, settings):
    name = "bi" + mode if mode in ("linear", "cubic") else mode
    compare_layouts(
        lambda x, **layout: nn.resize(x, **target, mode=mode, **settings, **layout),
        lambda x: F.interpolate(x, target.get("size"), target.get("scale"), name, **settings),
        (2, 3, 9, 8),
    )


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("dtype", ["f", "d"])
def test_nearest_resizing_where_rounding_decides(mode, dtype):
    rng = np.random.default_rng(0)
    for trial in range(300):
        x = rng.random((1, 1, *rng.integers(5, 50, 1 + trial % 2))).astype(dtype)
        sizes = rng.integers(1, 99, x.ndim - 2).tolist()
        scales = rng.choice([0.2, 0.6, 1.02, 1.1, 1.7, 2.02, 3], x.ndim - 2).tolist()
        target = (None, scales) if trial % 3 else (sizes, None)
        want = F.interpolate(torch.tensor(x), *target, mode)
        np.testing.assert_array_equal(nn.resize(x, *target, mode), want)


def test_attention():
    shapes = (2, 3, 5, 4), (2, 3, 6, 4), (2, 3, 6, 7)
    mask = np.random.default_rng(0).random((2, 1, 5, 6)) < 0.6
    mask[0, 0, 1] = False
    ours, theirs = nn.dot_product_attention, F.scaled_dot_product_attention
    compare(ours, theirs, *shapes, (5, 6))
    compare(lambda *xs: ours(*xs, mask), lambda *xs: theirs(*xs, torch.tensor(mask)), *shapes)
    compare(
        lambda *xs: ours(*xs, causal="upper_left", scale=0.3),
        lambda *xs: theirs(*xs, is_causal=True, scale=0.3),
        *shapes,
    )


def test_multi_head_attention():
    is_token = np.arange(6) < np.array([[6], [3]])

    def theirs(q, k, v, w, b, *out):
        inputs = (x.transpose(0, 1) for x in (q, k, v))
        return F.multi_head_attention_forward(
            *inputs,
            8,
            2,
            w,
            b,
            None,
            None,
            False,
            0,
            *out,
            key_padding_mask=torch.tensor(~is_token),
        )[0].transpose(0, 1)

    def ours(q, k, v, *weights):
        return nn.multi_head_attention(q, k, v, 2, *weights, mask=is_token[:, None, None])

    compare(ours, theirs, (2, 5, 8), (2, 6, 8), (2, 6, 8), (24, 8), 24, (8, 8), 8, roundings=4096)


@pytest.mark.parametrize(("name", "gates"), [("lstm", 4), ("gru", 3)])
@pytest.mark.parametrize("lengths", [None, [2, 6, 4]])
def test_recurrent_layers(name, gates, lengths):
    """Both directions share their weights."""
    module = getattr(torch.nn, name.upper())(2, 5, bidirectional=True).double()
    names = [name for name, _ in module.named_parameters()]

    def state_of(h):
        return (h, h * h) if name == "lstm" else h

    def theirs(x, h, *weights):
        packed = torch.nn.utils.rnn.pack_padded_sequence(x, lengths or [6] * 3, False, False)
        parameters = dict(zip(names, weights * 2, strict=True))
        inputs = packed, state_of(torch.stack([h, h]))
        y, last = torch.func.functional_call(module, parameters, inputs)
        last = sum(last) if name == "lstm" else last
        return torch.nn.utils.rnn.pad_packed_sequence(y)[0] + torch.cat(list(last), -1)

    def ours(x, h, *weights):
        parts = []
        for reverse in (False, True):
            y, last = getattr(nn, name)(x, state_of(h), *weights, lengths=lengths, reverse=reverse)
            parts.append(y + (sum(last) if name == "lstm" else last))
        return nd.concat(parts, -1)

    rows = gates * 5
    compare(ours, theirs, (6, 3, 2), (3, 5), (rows, 2), (rows, 5), rows, rows, roundings=4096)


def torch_resnet18(state, x):
    def layer(x, conv, norm, stride, padding):
        x = F.conv2d(x, state[conv + ".weight"], None, stride, padding)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(state[f"{norm}.{part}"] for part in parts))

    x = F.max_pool2d(layer(x, "conv1", "bn1", 2, 3).relu(), 3, 2, 1)
    for name in (f"layer{i}.{j}." for i in "1234" for j in "01"):
        stride = 2 if name + "downsample.0.weight" in state else 1
        y = layer(x, name + "conv1", name + "bn1", stride, 1).relu()
        if stride == 2:
            x = layer(x, name + "downsample.0", name + "downsample.1", 2, 0)
        x = (x + layer(y, name + "conv2", name + "bn2", 1, 1)).relu()
    return F.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"])


def test_resnet18_gives_pytorchs_logits():
    pytest.importorskip("huggingface_hub")
    pytest.importorskip("safetensors")
    example = runpy.run_path(str(ROOT / "examples" / "resnet18.py"))
    try:
        weights = example["load_weights"]()
    except OSError as error:
        pytest.skip(f"the weights cannot be fetched: {error}")
    photos = np.random.default_rng(0).integers(0, 256, (2, 30, 40, 3), np.uint8)
    images = nd.concat([example["prepared"](photo) for photo in photos])
    state = {name: torch.tensor(np.asarray(x)) for name, x in weights.items()}
    want = torch_resnet18(state, torch.tensor(np.asarray(images))).numpy()
    for model in (example["resnet18"], nd.jit(example["resnet18"])):
        np.testing.assert_allclose(model(weights, images), want, rtol=0, atol=1e-4)
