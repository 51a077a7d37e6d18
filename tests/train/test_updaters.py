"""Updaters, schedules and initialisers, against their formulas and PyTorch."""

import json
import math
import pickle

import numpy as np
import pytest
from support import assert_close, assert_same, import_peer

import nd4py as nd
from nd4py import train
from nd4py.train._settings import describe, rebuild

UPDATERS = [
    kind()
    for kind in map(vars(train).get, train.__all__)
    if isinstance(kind, type) and train.Updater in kind.__mro__[1:]
]
SCHEDULES = [
    (train.FixedSchedule(0.3), lambda i: 0.3),
    (train.ExponentialSchedule(2, 0.9), lambda i: 2 * 0.9**i),
    (train.InverseSchedule(2, 0.5, 1.5), lambda i: 2 / (1 + 0.5 * i) ** 1.5),
    (train.PolySchedule(2, 0.5, 8), lambda i: 2 * (1 - i / 8) ** 0.5 if i < 8 else 0),
    (train.SigmoidSchedule(2, -0.7, 5), lambda i: 2 / (1 + math.exp(0.7 * (i - 5)))),
    (train.StepSchedule(2, 0.1, 3), lambda i: 2 * 0.1 ** (i // 3)),
    (train.MapSchedule({4: 2, 0: 1, 5: 3}), lambda i: 1 + (i >= 4) + (i >= 5)),
    (train.CycleSchedule(1, 3, 7, 3, 0.5), lambda i: [1, 2, 3, 2, 1, 0.5, 0.25][i % 7]),
    (
        train.RampSchedule(train.StepSchedule(2, 0.5, 3), 4),
        lambda i: min(1, (i + 1) / 4) * 2 * 0.5 ** (i // 3),
    ),
    (train.CosineSchedule(4, 5, 2, 0), lambda i: [2, 4, 4, 3, 1, 0][min(i, 5)]),
]


def stepped(updater, w, grads, update=None):
    state = updater.init(w)
    for g in grads:
        w, state = (update or updater.update)(w, g, state)
    return w, state


@pytest.mark.peer
@pytest.mark.parametrize(
    ("ours", "name", "settings"),
    [
        (train.Sgd(0.1, l2=0.3), "SGD", {"lr": 0.1, "weight_decay": 0.3}),
        (train.NoOp(), "SGD", {"lr": 1}),
        (train.Nesterovs(), "SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
        (train.Adam(epsilon=0), "Adam", {"eps": 0}),
        (train.AdamW(0.1, epsilon=0), "AdamW", {"lr": 0.1, "eps": 0}),
        (
            train.AMSGrad(0.1, 0.8, 0.5, 0),
            "Adam",
            {"lr": 0.1, "betas": (0.8, 0.5), "eps": 0, "amsgrad": True},
        ),
        (train.Nadam(epsilon=0), "NAdam", {"lr": 1e-3, "eps": 0, "momentum_decay": 1e9}),
        (train.AdaMax(), "Adamax", {"lr": 1e-3}),
        (train.AdaGrad(), "Adagrad", {"lr": 0.1, "eps": 1e-6}),
        (train.RmsProp(), "RMSprop", {"lr": 0.1, "alpha": 0.95}),
        (train.AdaDelta(), "Adadelta", {"rho": 0.95}),
    ],
    ids=str,
)
def test_updaters_agree_with_pytorch(ours, name, settings, rng):
    torch = import_peer("torch")
    start, grads = rng.normal(size=(3, 4)), rng.normal(size=(20, 3, 4))
    w = torch.tensor(start)
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)  # of its step counts and products of momenta
    try:
        theirs = getattr(torch.optim, name)([w], **settings)
        for g in grads:
            w.grad = torch.tensor(g)
            theirs.step()
    finally:
        torch.set_default_dtype(before)
    assert_close(stepped(ours, start, grads)[0], w.numpy(), 64)


def test_adam_adds_epsilon_before_it_corrects(rng):
    grads, w, m, v = 1e-8 * rng.normal(size=(5, 3)), np.zeros(3), 0, 0
    for t, g in enumerate(grads, 1):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        w = w - 1e-3 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * m / (np.sqrt(v) + 1e-8)
    assert_close(stepped(train.Adam(), np.zeros(3), grads)[0], w, 64)


@pytest.mark.parametrize("updater", UPDATERS, ids=str)
def test_nested_params_give_the_same_bits_under_jit(updater, rng):
    def tree():
        a, b = rng.normal(size=(2, 5))
        return {
            "a": [a.astype("float32"), None],
            "b": (nd.asarray(b, nd.bfloat16), np.asarray(b[0])),
        }

    params, grads = tree(), [tree(), dict(reversed(tree().items()))]
    eager, state = stepped(updater, params, grads)
    compiled, _ = stepped(updater, params, grads, nd.jit(updater.update))
    for got, want in zip(
        (eager["a"][0], *eager["b"]), (compiled["a"][0], *compiled["b"]), strict=True
    ):
        assert_same(got, want)
    assert (eager["a"][0].dtype, eager["a"][1], eager["b"][0].dtype) == (
        nd.float32,
        None,
        nd.bfloat16,
    )
    assert {x.dtype for x in state["variables"]["b"][0].values()} == {nd.float32}
    assert state["iteration"] == 2
    assert pickle.loads(pickle.dumps(updater)) == updater


@pytest.mark.parametrize("dtype", [nd.float16, nd.bfloat16])
def test_steps_below_a_16_bit_rounding_add_up(dtype):
    w = nd.ones(3, dtype)
    assert stepped(train.Sgd(2**-13), w, [w] * 1024)[0].tolist() == [0.875] * 3


@pytest.mark.parametrize(
    ("settings", "update"),
    [
        ({"l1": 0.5, "l2": 0.25}, [2, -2.5, 6]),
        ({"weight_decay": 0.5}, [2, -2.5, 6]),
        ({"weight_decay": 0.5, "decay_by_rate": False}, [2.5, -3, 6]),
        ({"clip_value": 3.5}, [1.5, -1.75, 1.75]),
        ({"clip_norm": 10}, [1.5, -2, 5]),
        ({"clip_global_norm": 6.5}, [0.75, -1, 3]),
        ({"clip_global_norm": 99}, [1.5, -2, 6]),
    ],
)
def test_regularisation_and_clipping(settings, update):
    params, grads = [np.array([2.0, -2]), np.zeros(1)], [np.array([3.0, -4]), np.array([12.0])]
    new, _ = stepped(train.Sgd(0.5, **settings), params, [grads])
    assert_close(nd.concat(new), np.concatenate(params) - update)


def test_a_gradient_whose_square_overflows_is_still_clipped():
    w = nd.zeros(4, nd.float32)
    new, _ = stepped(train.NoOp(clip_global_norm=1), w, [w + 1e30])
    assert_close(new, np.full(4, -0.5, "float32"))


def test_the_rate_has_a_gradient():
    slope = nd.grad(lambda rate: stepped(train.Sgd(rate), 1.0, [3.0])[0])(0.1)
    assert slope == -3


@pytest.mark.parametrize(("schedule", "formula"), SCHEDULES, ids=lambda x: type(x).__name__)
def test_schedules(schedule, formula):
    want = np.array([formula(i) for i in range(16)], float)
    assert_close(schedule.value_at(nd.arange(16)), want)
    updater, traces = train.Sgd(schedule), []
    update = nd.jit(lambda *args: traces.append(1) or updater.update(*args))
    assert_close(stepped(updater, nd.asarray(0.0), [-1.0] * 16, update)[0], want.sum())
    assert len(traces) == 1
    assert rebuild(json.loads(json.dumps(describe(updater)))) == updater


def test_a_schedule_per_epoch_and_ones_own():
    assert train.ExponentialSchedule(1, 0.5, per="epoch").value_at(7, 2) == 0.25

    class Own(train.Schedule):
        def __init__(self, factor):
            self.factor = factor

        def value_at(self, iteration, epoch=0):
            return self.factor * iteration

    assert [stepped(train.Sgd(Own(k)), 0.0, [-1.0] * 3)[0] for k in (1, 2)] == [3, 6]


ADAM, W = train.Adam(), {"w": nd.ones(2)}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: train.Adam(-1), ValueError, "Adam: learning_rate must be at least 0, got -1"),
        (lambda: train.Adam("1"), TypeError, "learning_rate must be a number"),
        (lambda: train.Adam(beta1=1), ValueError, "beta1 must be at least 0 and below 1"),
        (lambda: train.Sgd(clip_norm=nd.nan), ValueError, "clip_norm must be finite"),
        (lambda: train.MapSchedule({1: 1}), ValueError, "must have the key 0"),
        (lambda: train.FixedSchedule(1, per="day"), ValueError, "per must be one of"),
        (lambda: train.CosineSchedule(1, 5, 5), ValueError, "max_iter must be at least 6"),
        (lambda: ADAM.init({"n": [1]}), nd.DataTypeError, r"params\['n'\]\[0\] must be floats"),
        (lambda: ADAM.update(W, {}, ADAM.init(W)), ValueError, r"got only params\['w'\]"),
        (
            lambda: ADAM.update(W, {"w": nd.ones(1)}, ADAM.init(W)),
            nd.ShapeError,
            r"\(2,\), got \(1,\)",
        ),
        (lambda: ADAM.update(W, W, train.Sgd().init(W)), ValueError, "state must be from this"),
        (lambda: ADAM.update(W, W, None), TypeError, "state must be what init gave"),
        (lambda: train.init.identity(3), nd.ShapeError, "identity: shape must have 2 sizes"),
        (lambda: train.init.he_normal(3, nd.int8), nd.DataTypeError, "must be a float type"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("init", "variance"),
    [
        (train.init.xavier_normal, 2 / (180 + 720)),
        (train.init.he_uniform, 2 / 180),
        (train.init.lecun_normal, 1 / 180),
        (train.init.variance_scaling(3, "fan_out"), 3 / 720),
        (train.init.variance_scaling(axes=(-2, -1)), 1 / 4800),
    ],
)
def test_a_convolutions_fans(init, variance):
    w = init((80, 20, 3, 3), nd.float32, nd.random.default_rng(0))
    assert w.dtype is nd.float32
    assert w.var().item() == pytest.approx(variance, rel=0.04)  # 3 standard errors


@pytest.mark.parametrize("shape", [(3, 2, 4), (8, 3), (1, 1)])
def test_orthogonal(shape):
    w = np.asarray(train.init.orthogonal(shape, nd.float32, 0)).reshape(shape[0], -1)
    assert w.dtype == np.float32
    np.testing.assert_allclose(np.linalg.svd(w)[1], 1, atol=1e-6)


def test_sgd_with_momentum_sums_the_gradients_before_the_rate_applies():
    updater, w = train.Sgd(train.MapSchedule({0: 1.0, 2: 0.5}), momentum=0.5), nd.zeros(1)
    state, found = updater.init(w), []
    for g in (4.0, 2.0, -6.0):
        w, state = updater.update(w, nd.asarray([g]), state)
        found.append(w.item())
    assert found == [-4, -8, -6]
    with pytest.raises(ValueError, match="momentum must be at least 0 and below 1, got 1"):
        train.Sgd(momentum=1)


def test_momentum_may_come_and_go_while_a_graph_trains():
    sd = nd.SameDiff()
    w = sd.var("w", nd.zeros(1))
    sd.set_loss_variables(w.sum())
    for momentum, want in (0.0, -2), (0.5, -4.5), (0.5, -8.125), (0.0, -10.125):
        sd = pickle.loads(pickle.dumps(sd))
        sd.fit({}, 2, updater=train.Sgd(1.0, momentum=momentum))
        assert sd.get_variable("w").get_arr().item() == want


def test_an_sgd_that_was_stored_without_momentum_has_none():
    updater = train.Sgd(0.5)
    del vars(updater)["momentum"]
    assert pickle.loads(pickle.dumps(updater)) == train.Sgd(0.5)
    assert rebuild({"type": "Sgd", "learning_rate": 0.5}) == train.Sgd(0.5)
