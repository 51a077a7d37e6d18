"""`fit`, `evaluate`, listeners and files of weights."""

import io
import pickle
import sys

import numpy as np
import pytest
from models import StopAt, dump_training_state, make_batches, make_examples, make_noisy_model
from support import assert_close, assert_same

import nd4py as nd
from nd4py import train

DATA = {"x": np.arange(14.0).reshape(7, 2) / 7, "y": np.arange(7.0)}
SGD = train.Sgd(0.1)


def linear(length=None):
    sd = nd.SameDiff()
    x, y = sd.placeholder("x", nd.float64, (length, 2)), sd.placeholder("y", nd.float64, (length,))
    out = (x @ sd.var("w", nd.ones(2))).rename("out")
    nd.loss.mean_squared_error(y, out).rename("loss").mark_as_loss()
    return sd


def weights(sd):
    return sd.get_variable("w").get_arr()


class Recorder(train.Listener):
    def __init__(self):
        self.batches = []

    def iteration_start(self, sd, at, batch):
        self.batches.append(batch["y"].tolist())


@pytest.mark.parametrize(
    "updater", [SGD, train.Nadam(train.StepSchedule(0.1, 0.5, 2), l1=0.1, clip_norm=1)], ids=str
)
def test_fit_takes_the_steps_of_a_plain_loop(updater):
    sd, w = linear(), nd.ones(2)
    own, state, curve = weights(sd), updater.init(w), []
    for _ in range(2):
        curve.append(0)
        for part in (slice(3), slice(3, 6), slice(6, 7)):
            x, y = DATA["x"][part], DATA["y"][part]
            loss, g = nd.value_and_grad(lambda w, x, y: nd.mean((x @ w - y) ** 2))(w, x, y)
            w, state = updater.update(w, g, state)
            curve[-1] += loss.item() * len(y) / 7
    history = sd.fit(DATA, 2, updater=updater, batch_size=3, shuffle=False, validation=DATA)
    assert weights(sd) is own
    assert_close(own, w)
    assert_close(nd.asarray(history.loss_curve), curve)
    assert_close(sd.output_single(DATA, "loss"), history.validation_loss_curve[-1])
    assert (sd.iteration_count, history.epochs, history.stopped) == (6, [1, 2], False)


def test_each_epoch_has_every_example_once_in_a_new_order():
    seen = Recorder()
    linear().fit(
        {"x": np.zeros((50, 2)), "y": range(50)}, 2, updater=SGD, batch_size=30, listeners=seen
    )
    assert list(map(len, seen.batches)) == [30, 20, 30, 20]
    first, second = seen.batches[0] + seen.batches[1], seen.batches[2] + seen.batches[3]
    assert first != second
    assert sorted(first) == sorted(second) == list(range(50))


@pytest.mark.parametrize(
    "data",
    [[DATA], lambda: iter([DATA]), (DATA["x"], DATA["y"]), [[DATA["x"], DATA["y"]]]],
    ids=type,
)
def test_forms_of_data(data):
    sd, twin = linear(), linear()
    sd.set_training_config(
        train.TrainingConfig(
            train.Adam(), data_set_feature_mapping="x", data_set_label_mapping=["y"]
        )
    )
    sd.rename_variable("y", "truth")
    sd = sd.dup()
    sd.rename_variable("truth", "y")
    assert sd.fit(data, 3, updater=SGD).loss_curve == twin.fit(DATA, 3, updater=SGD).loss_curve


def test_maximising_frozen_variables_and_shared_feeds():
    sd = nd.SameDiff()
    x, scale = sd.placeholder("x", nd.float64, (None,)), sd.placeholder("scale", nd.float64, (2,))
    w, frozen = sd.var("w", 1.0), sd.var("frozen", 2.0, trainable=False)
    unused = sd.var("unused", 3.0)
    gain = x.sum() * scale * w * frozen + sd.placeholder("shift", nd.float64, ())
    sd.set_training_config(
        train.TrainingConfig(train.Sgd(0.5), minimize=False, l2=1, loss_variables=gain)
    )
    sd.fit({"x": [1, 1, 1], "scale": [1, 2], "shift": 0}, batch_size=1)
    assert [v.get_arr().item() for v in (w, frozen, unused)] == [5.375, 2, 3]


def test_the_state_follows_the_updater_and_edits():
    sd, twin = linear(), linear()
    twin.fit(DATA, 3, updater=train.Adam(0.1))
    sd.fit(DATA, updater=train.Adam(0.1))
    sd.rename_variable("w", "renamed")
    sd.fit(DATA, 2, updater=train.Adam(0.1))
    assert_same(sd.get_variable("renamed").get_arr(), weights(twin))
    sd.fit(DATA, updater=train.Adam(0.2))
    assert sd.iteration_count == 4
    sd.fit(DATA, updater=SGD)
    assert sd.iteration_count == 1
    sd.reset_training()
    assert (sd.epoch_count, sd.get_training_config().updater) == (0, SGD)


@pytest.mark.parametrize(
    ("value", "fault"), [(np.nan, "the loss is nan"), (np.inf, "variable 'w' would not be finite")]
)
def test_a_step_that_is_not_finite_is_not_taken(value, fault):
    sd, twin, spoiled = make_noisy_model(), make_noisy_model(), make_batches()
    spoiled[3]["x"][0, 0] = value
    with pytest.raises(FloatingPointError, match=f"fit: {fault} at step 4, in epoch 1"):
        sd.fit(spoiled)
    twin.fit(make_batches(), listeners=StopAt(2 if np.isnan(value) else 3))
    assert dump_training_state(sd) == dump_training_state(twin)


@pytest.mark.parametrize("updater", [train.Sgd(2.0), train.Adam(0.4)], ids=str)
def test_the_last_weights_with_a_finite_loss_are_kept(updater):
    def logarithm():
        sd = nd.SameDiff(seed=0)
        nd.log(sd.var("w", nd.ones(2))).sum().mark_as_loss().rename("loss")
        return sd

    sd, twin = logarithm(), logarithm()
    own = weights(sd)
    with pytest.raises(FloatingPointError, match="the last whose loss was finite"):
        sd.fit({}, 9, updater=updater)
    assert nd.isfinite(sd.output_single({}, "loss"))
    assert sd.iteration_count == sd.epoch_count == (0 if isinstance(updater, train.Sgd) else 2)
    twin.fit({}, sd.epoch_count, updater=updater)
    assert_same(own, weights(twin))
    for graph in (sd, twin):
        graph.fit({})
    assert_same(own, weights(twin))


def test_the_config_keeps_its_penalties_under_another_updater():
    sd, twin = linear(), linear()
    penalties = {"l1": 0.1, "l2": 0.5, "weight_decay": 0.2}
    sd.set_training_config(train.TrainingConfig(train.Adam(0.01), **penalties))
    sd = pickle.loads(pickle.dumps(sd))
    sd.fit(DATA, 2, updater=SGD, shuffle=False)
    twin.fit(DATA, 2, updater=train.Sgd(0.1, **penalties), shuffle=False)
    assert_same(weights(sd), weights(twin))
    assert sd.get_training_config().l2 == 0.5


@pytest.mark.parametrize(
    ("hook", "answer", "message"),
    [
        ("on_epoch_end", None, "no hook 'on_epoch_end', .* did you mean 'epoch_end'"),
        ("iterationDone", None, "did you mean 'iteration_done'"),
        ("epoch_done", None, "no hook 'epoch_done'"),
        ("epoch_end", True, "epoch_end: .*ListenerResponse or None, got True"),
        ("epoch_start", train.ListenerResponse.STOP, "epoch_start: a listener must return None"),
    ],
)
def test_a_listener_that_would_be_ignored_is_refused(hook, answer, message):
    listener = type("Mine", (train.Listener,), {hook: lambda *_: answer})()
    with pytest.raises(TypeError, match=message):
        linear().fit(DATA, updater=SGD, listeners=listener)


def test_a_variable_of_integers_is_not_passed_over_in_silence():
    sd = nd.SameDiff()
    counts = sd.var("w", (3, 2)) + sd.var("meant", [1, 1], trainable=False)
    (counts * sd.var("b", 1.0)).sum().mark_as_loss()
    with pytest.warns(UserWarning, match=r"fit: trains only floats, .*\['w'\]") as caught:
        sd.fit({}, updater=SGD)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("family", ["he", "lecun", "xavier"])
@pytest.mark.parametrize("kind", ["normal", "uniform"])
def test_fans_of_filters_with_channels_last(family, kind):
    init = getattr(train.init, f"{family}_{kind}")
    assert_same(init((3, 3, 4, 8), rng=0, axes=(-2, -1)).ravel(), init((8, 4, 3, 3), rng=0).ravel())


def test_a_state_that_overflows_is_found():
    sd = nd.SameDiff()
    (sd.var("w", nd.ones(2, nd.float32)) * 1e30).mark_as_loss()
    with pytest.raises(FloatingPointError, match="updater's state for 'w'"):
        sd.fit({}, updater=train.Adam())


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"data": {"x": DATA["x"]}}, nd.GraphError, r"fit: .* \['y'\]"),
        ({"data": DATA | {"z": 1}}, nd.GraphError, "fit: .* got 'z'"),
        (
            {"data": DATA | {"x": np.ones((7, 3))}},
            nd.ShapeError,
            "fit: placeholder 'x' must have shape",
        ),
        ({"data": DATA | {"y": np.ones(6)}}, nd.ShapeError, "lengths {'x': 7, 'y': 6}"),
        ({"data": [DATA | {"y": np.ones(6)}]}, nd.ShapeError, r"fit together, got .*'y': \(6,\)"),
        ({"data": {"x": np.ones((0, 2)), "y": []}}, ValueError, "at least one example"),
        ({"data": lambda: DATA}, TypeError, "must return an iterable of batches, got dict"),
        ({"data": []}, ValueError, "at least one batch"),
        ({"data": DATA["x"]}, TypeError, "data must be a dict"),
        ({"data": [(1, 2)]}, ValueError, "whose arrays the TrainingConfig names"),
        ({"data": iter([DATA]), "epochs": 2}, ValueError, "data must last for 2 passes"),
        ({"validation": iter([DATA]), "epochs": 2}, ValueError, "validation must last for 2"),
        ({"validation": {"x": DATA["x"]}}, nd.GraphError, r"fit: validation: .* \['y'\]"),
        ({"data": [DATA], "batch_size": 2}, ValueError, "batch_size needs a dict"),
        ({"batch_size": 0}, ValueError, "batch_size must be at least 1"),
        ({"updater": None}, nd.GraphError, "needs an updater"),
        ({"updater": train.Adam}, TypeError, "updater must be one such as"),
        ({"listeners": [print]}, TypeError, "must be an nd.train.Listener"),
        ({"train_evaluation": {"out": 1}}, TypeError, "needs evaluations such as"),
    ],
)
def test_bad_input_is_named_before_any_step(arguments, error, message):
    sd = linear()
    with pytest.raises(error, match=message):
        sd.fit(**{"data": DATA, "updater": SGD} | arguments)
    assert weights(sd).tolist() == [1, 1]


def test_a_fixed_batch_length():
    sd = linear(3)
    with pytest.raises(nd.ShapeError, match="'x' needs every batch to have 3 examples, got 7"):
        sd.fit(DATA, updater=SGD, batch_size=3)
    sd.fit({name: x[:6] for name, x in DATA.items()}, updater=SGD, batch_size=3)
    assert sd.iteration_count == 2


def test_evaluations_during_and_after_training():
    sd, held_out = make_noisy_model(), make_examples(40)
    history = sd.fit(
        make_examples(),
        6,
        batch_size=5,
        validation=held_out,
        validation_frequency=2,
        train_evaluation={"logits": train.Evaluation()},
        validation_evaluation={("logits", "y"): [train.Evaluation(), train.ROC()]},
    )
    assert [x["logits"].confusion_matrix().sum() for x in history.training_eval] == [22] * 6
    assert history.validation_epochs == [2, 4, 6]
    right = np.asarray(sd.output_single(held_out, "logits")).argmax(1) == held_out["y"]
    assert history.validation_eval[-1]["logits", "y"][0].accuracy() == right.mean() > 0.7
    assert sd.evaluate(held_out, "logits", batch_size=7).accuracy() == right.mean()
    data = {"x": held_out["x"], "truth": held_out["y"], "kept": right}
    assert sd.evaluate(data, "logits", labels="truth", mask="kept").accuracy() == 1
    assert sd.evaluate_multiple([held_out], {"logits": train.ROC()})["logits"].auc() > 0.7
    with pytest.raises(nd.GraphError, match="needs the name of the labels"):
        sd.evaluate(held_out, "loss")


def test_every_hook_in_order():
    calls, sd = [], linear()
    hooks = {
        name: lambda self, sd, *more, name=name: calls.append((name, *more))
        for name in vars(train.Listener)
        if name[0] != "_" and name not in ("is_active", "required_variables")
    }
    sd.set_listeners(
        type("All", (train.Listener,), hooks | {"required_variables": lambda *_: ["out"]})()
    )
    sd.fit(DATA, updater=SGD, validation=DATA)
    forward = ["iteration_start", *["pre_op_execution", "op_execution"] * 2, "activation_available"]
    inference = ["operation_start", *forward, "iteration_done", "operation_end"]
    assert [call[0] for call in calls] == [
        *("operation_start", "epoch_start", *forward, "pre_update", "iteration_done"),
        *(*inference, "validation_done", "epoch_end", "operation_end"),
    ]
    assert (calls[4][2].op_name(), calls[4][2].arg_names()) == ("matmul", ["x", "w"])
    assert_same(calls[4][3][0], DATA["x"].sum(1))
    assert_same(calls[7][3], DATA["x"].sum(1))
    assert_same(1 - calls[8][3], weights(sd))
    calls.clear()
    assert list(sd.output(DATA, "loss")) == ["loss"]
    assert [call[0] for call in calls] == inference
    assert calls[0][1] is train.Phase.INFERENCE


def test_watching_changes_nothing(tmp_path):
    sd, twin, text, profile = (
        make_noisy_model(),
        make_noisy_model(),
        io.StringIO(),
        train.ProfilingListener(),
    )
    watchers = [
        train.ScoreListener(2, text),
        train.ExecDebuggingListener(text),
        profile,
        train.ArraySavingListener(tmp_path),
    ]
    history = sd.fit(make_examples(), 2, listeners=watchers, validation=make_examples(3))
    twin.fit(make_examples(), 2)
    assert dump_training_state(sd) == dump_training_state(twin)
    assert f"step 2: loss {history.loss_curve[1]:.6g}\n" in text.getvalue()
    assert "matmul(x: float32 (22, 3), w: float32 (3, 8))" in text.getvalue()
    assert profile.calls["logits"] == 4
    assert "logits" in str(profile)
    with nd.load(tmp_path / "arrays-000001.npz") as arrays:  # with the step's own dropout
        assert_close(arrays["loss"], np.float32(history.loss_curve[0]))


def test_early_stopping_restores_the_best():
    sd, twin, stopper = linear(), linear(), train.EarlyStopping(2)
    twin.fit(DATA, 3, updater=SGD)
    held_out = DATA | {"y": DATA["x"] @ weights(twin)}
    history = sd.fit(DATA, 99, updater=SGD, validation=held_out, listeners=stopper)
    assert (history.stopped, sd.epoch_count, stopper.best_epoch) == (True, 5, 3)
    assert_same(weights(sd), weights(twin))


def test_early_stopping_starts_anew_in_each_fit():
    sd, stopper = linear(), train.EarlyStopping(2, monitor=lambda _: 1.0)
    sd.fit(DATA, 2, updater=SGD, listeners=stopper)
    sd.fit(DATA, 99, listeners=stopper)
    assert (stopper.best_epoch, sd.epoch_count) == (3, 5)


def test_checkpoints_keep_the_last_and_no_other_file_goes(tmp_path):
    (tmp_path / "checkpoint-best.ndg").touch()
    saver = train.CheckpointListener(tmp_path, keep_last=2)
    for epochs in (4, 1):
        linear().fit(DATA, epochs, updater=SGD, listeners=saver)
    assert [nd.SameDiff.load(path).epoch_count for path in saver.checkpoints()] == [4, 1]
    assert len(list(tmp_path.iterdir())) == 3


def test_the_progress_bar_and_the_plot(capsys, monkeypatch):
    from matplotlib.figure import Figure

    sd = linear()
    history = sd.fit(DATA, 2, updater=SGD, validation=DATA)
    assert capsys.readouterr() == ("", "")
    sd.fit(DATA, 2, batch_size=4, progress=True)
    assert "4/4" in capsys.readouterr().err
    lines = history.plot(Figure().subplots()).lines
    assert [list(x.get_ydata()) for x in lines] == [
        history.loss_curve,
        history.validation_loss_curve,
    ]
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pip install '\.\[plot\]'"):
        history.plot()


def test_weights_load_wholly_or_not_at_all(tmp_path):
    pytest.importorskip("safetensors")
    sd, other, path = make_noisy_model(), make_noisy_model(), tmp_path / "weights.safetensors"
    sd.fit(make_examples())
    sd.save_weights(path)
    before = dump_training_state(other)
    with pytest.raises(nd.ShapeError, match="load_weights: the array for 'v'"):
        other.load_weights(nd.load_safetensors(path) | {"v": nd.ones(1)})
    with pytest.raises(nd.GraphError, match=r"none for \['mean', 'v'\], and the others \['u'\]"):
        other.load_weights({"w": weights(sd), "u": 1})
    assert dump_training_state(other) == before
    assert other.load_weights({"w": weights(sd), "u": 1}, strict=False) == ["w"]
    other.load_weights(path)
    assert_same(*(x.output_single(make_examples(), "logits") for x in (sd, other)))


def test_a_listener_may_change_the_updater_within_an_epoch():
    class Switch(train.Listener):
        def iteration_start(self, sd, at, batch):
            sd.set_training_config(SGD if len(batch["y"]) == 3 else train.Adam(0.1))

    sd, twin = linear(), linear()
    sd.fit(DATA, updater=SGD, batch_size=4, shuffle=False, listeners=Switch())
    twin.fit({name: x[:4] for name, x in DATA.items()}, updater=train.Adam(0.1))
    twin.fit({name: x[4:] for name, x in DATA.items()}, updater=SGD)
    assert_same(weights(sd), weights(twin))


def test_fit_trains_through_a_loop():
    sd = nd.SameDiff()
    steps, start = (
        sd.placeholder("steps", nd.float64, (3,)),
        sd.placeholder("start", nd.float64, (2,)),
    )
    rate = sd.var("rate", 0.0)
    end, _ = nd.scan(lambda x, dt: (x + dt * rate * x, None), start, steps)
    nd.sum((end - 8 * start) ** 2).mark_as_loss()
    sd.fit({"steps": [0.5] * 3, "start": [1, -1]}, 400, updater=train.Adam(0.1))
    assert rate.get_arr().item() == pytest.approx(2)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ({"x": DATA["x"]}, {}),
        ([{"x": DATA["x"]}], {"batch_size": None}),
        (DATA, {"batch_size": 0}),
        (DATA, {"validation": {"x": DATA["x"]}}),
        (DATA | {"y": DATA["y"] * np.nan}, {}),
    ],
)
def test_a_refused_fit_changes_nothing(data, options):
    sd = linear()
    sd.fit(DATA, 2, updater=train.Adam(0.1), batch_size=3)
    twin = sd.dup()
    with pytest.raises((nd.GraphError, ValueError, FloatingPointError)):
        sd.fit(data, **{"updater": SGD, "batch_size": 2} | options)
    for graph in sd, twin:
        graph.fit(DATA, batch_size=3)
    assert sd.iteration_count == 9
    assert_same(weights(sd), weights(twin))


def test_an_epoch_that_had_no_batch_takes_the_new_order():
    class Interrupt(train.Listener):
        def iteration_start(self, sd, at, batch):
            raise KeyboardInterrupt

    sd, seen = linear(), Recorder()
    with pytest.raises(KeyboardInterrupt):
        sd.fit(DATA, updater=SGD, batch_size=1, listeners=Interrupt())
    sd.fit(DATA, batch_size=1, shuffle=False, listeners=seen)
    assert seen.batches == DATA["y"][:, None].tolist()


def test_a_fit_that_only_ends_an_epoch_says_so():
    sd = linear()
    sd.fit(DATA, updater=SGD, batch_size=4, listeners=StopAt(2))
    with pytest.warns(UserWarning, match="took no step"):
        sd.fit(DATA, batch_size=4)
    assert (sd.iteration_count, sd.epoch_count) == (2, 1)


@pytest.mark.parametrize("dtype", [nd.float16, nd.bfloat16])
def test_assigned_weights_are_not_moved_by_what_earlier_ones_lost(dtype):
    sd = nd.SameDiff()
    nd.sum((sd.var("w", dtype, (2,)) - sd.placeholder("y", dtype, (2,))) ** 2).mark_as_loss()
    sd.fit({"y": [3.3, 7.7]}, 9, updater=train.Sgd(0.07))
    sd.load_weights({"w": [0, 0]})
    sd.fit({"y": [3.3, 7.7]}, updater=train.Sgd(0.0))
    assert weights(sd).tolist() == [0, 0]


@pytest.mark.parametrize("kind", [train.Evaluation, train.EvaluationBinary])
def test_logits_in_place_of_probabilities_get_a_warning(kind):
    with pytest.warns(UserWarning, match="should be probabilities"):
        kind().eval([0, 1, 1], [-1, 0.2, 3])
    assert train.EvaluationBinary(0).eval([0, 1, 1], [-1, 0.2, 3]).accuracy() == 1
