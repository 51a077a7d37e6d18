"""Importing SameDiff's files: variables, training, control flow, errors and the command line."""

import io

import numpy as np
import pytest
from nd4j_files import (
    Graph,
    describe_class,
    make_classifier,
    make_nested_branches,
    make_nested_loops,
    make_tensor_array,
    write_array,
    write_root,
)
from support import write_to_bytes

import nd4py as nd
from nd4py.cli import main

RNG = np.random.default_rng(1)
X, Y = RNG.normal(size=(5, 3)), RNG.normal(size=(5, 2))
W = np.random.default_rng(0).normal(size=(3, 2))
M, V, PEAK = RNG.normal(size=(3, 2)), *RNG.uniform(1, 2, (2, 3, 2))
GRADIENT = X.T @ (2 * (np.tanh(X @ W) - Y) / np.cosh(X @ W) ** 2)


def load(graph, **options):
    return nd.import_nd4j(graph.to_bytes(), **options)


def take_step(graph):
    sd = load(graph)
    sd.fit([(X, Y)])
    return W - sd.get_variable("w").get_arr()


def fixed(value):
    return describe_class("schedule.FixedSchedule", value=value)


def test_variables_keep_their_kinds():
    sd = load(make_classifier())
    kinds = {
        x.name: x.variable_type.name for x in sd.variables() if x.name in ("in", "w", "one", "out")
    }
    assert kinds == {"in": "PLACEHOLDER", "w": "VARIABLE", "one": "CONSTANT", "out": "ARRAY"}
    assert (sd.inputs(), sd.outputs(), sd.get_loss_variables()) == (
        ["in", "label"],
        ["out"],
        ["loss"],
    )
    for twin in (
        sd,
        nd.SameDiff.load(io.BytesIO(write_to_bytes(sd.save))),
        nd.import_onnx(write_to_bytes(sd.to_onnx)),
    ):
        np.testing.assert_allclose(twin.output({"in": X})["out"], np.tanh(X @ W), rtol=1e-12)


MEAN, SQUARE = 0.9 * M + 0.1 * GRADIENT, 0.999 * V + 0.001 * GRADIENT**2
RATE = 0.1 * np.sqrt(1 - 0.999**8) / (1 - 0.9**8)


@pytest.mark.parametrize(
    ("name", "fields", "state", "update"),
    [
        ("Sgd", {}, {}, 0.1 * GRADIENT),
        ("Adam", {"epsilon": 0.5}, {"M": M, "V": V}, RATE * MEAN / (np.sqrt(SQUARE) + 0.5)),
        (
            "AMSGrad",
            {"epsilon": 0},
            {"V_HAT": PEAK, "M": M, "V": V},
            RATE * MEAN / np.sqrt(np.maximum(SQUARE, PEAK)),
        ),
        (
            "AdaMax",
            {"epsilon": 0},
            {"M": M, "V": V},
            0.1 / (1 - 0.9**8) * MEAN / np.maximum(0.999 * V, abs(GRADIENT)),
        ),
        ("Nesterovs", {"momentum": 0.5}, {"V": M}, 0.5 * M - 1.5 * (0.5 * M - 0.1 * GRADIENT)),
        ("AdaGrad", {"epsilon": 0}, {"grad": V}, 0.1 * GRADIENT / np.sqrt(V + GRADIENT**2)),
        (
            "RmsProp",
            {"rmsDecay": 0.5, "epsilon": 0},
            {"G": V},
            0.1 * GRADIENT / np.sqrt((V + GRADIENT**2) / 2),
        ),
        (
            "AdaDelta",
            {"rho": 0.5, "epsilon": 1, "learningRate": None},
            {"msg": V, "msdx": PEAK},
            GRADIENT * np.sqrt((PEAK + 1) / ((V + GRADIENT**2) / 2 + 1)),
        ),
    ],
)
def test_training_goes_on_with_the_updaters_state(name, fields, state, update):
    graph = make_classifier(
        describe_class(f"learning.config.{name}", **{"learningRate": 0.1} | fields),
        iterationCount=7,
    )
    graph.state = {"w": state}
    np.testing.assert_allclose(take_step(graph), update, rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "fields", "rate"),
    [
        ("Step", {"initialValue": 1.0, "decayRate": 0.5, "step": 2.0}, 0.125),
        ("Exponential", {"initialValue": 1.0, "gamma": 0.5, "scheduleType": "EPOCH"}, 0.25),
        ("Map", {"values": {"0": 1.0, "5": 0.3}}, 0.3),
        ("Ramp", {"baseSchedule": fixed(2.0), "numIter": 16}, 1.0),
    ],
)
def test_schedules_and_penalties(name, fields, rate):
    schedule = describe_class(f"schedule.{name}Schedule", **{"scheduleType": "ITERATION"} | fields)
    penalties = [
        describe_class("learning.regularization.L1Regularization", l1=fixed(0.1)),
        describe_class("learning.regularization.L2Regularization", l2=fixed(0.2)),
        describe_class("learning.regularization.WeightDecay", coeff=fixed(0.3), applyLR=False),
    ]
    updater = describe_class(
        "learning.config.Sgd", learningRate="NaN", learningRateSchedule=schedule
    )
    graph = make_classifier(updater, regularization=penalties, iterationCount=7, epochCount=2)
    np.testing.assert_allclose(
        take_step(graph), rate * (GRADIENT + 0.1 * np.sign(W) + 0.2 * W) + 0.3 * W, rtol=1e-10
    )


def test_an_unknown_updater_leaves_a_graph_that_runs():
    with pytest.warns(UserWarning, match="without its training configuration.*AdaBelief"):
        sd = load(make_classifier(describe_class("learning.config.AdaBelief")))
    assert (sd.get_training_config(), sd.outputs()) == (None, ["out"])


def test_nested_loops():
    sd = load(make_nested_loops())
    assert sd.output({"x": [2.0]}, "y")["y"].tolist() == [2 * 1.5**6 + 1.5**4 + 1.5**2 + 1]
    assert not [x.name for x in sd.variables() if "counter" in x.name]
    sd.set_loss_variables("y")
    assert sd.calculate_gradients({"x": [2.0]}, "w")["w"] == 12 * 1.5**5 + 4 * 1.5**3 + 3


def test_nested_branches():
    sd = load(make_nested_branches())
    assert [sd.output({"x": x})["y"] for x in (3.0, 1.0, -4.0)] == [9, 7, 4]


def test_a_tensor_array_follows_its_flow():
    graph = make_tensor_array()
    assert load(graph).output({"x": [1.0, 2.0]}, "y")["y"].tolist() == [[0, 0], [1, 2], [2, 4]]
    graph.op("unordered", "read_list", "list", "zero")
    with pytest.raises(nd.UnsupportedOpError, match="read_list: needs a flow"):
        load(graph)


def test_input_shapes():
    graph = Graph()
    graph.op("y", "SAME 3", graph.placeholder("x", None))
    with pytest.raises(nd.GraphError, match="does not give the rank of its input 'x'"):
        load(graph)
    assert load(graph, input_shapes={"x": [None]}).output({"x": [1.0]})["y"].tolist() == [-1]


def test_a_value_is_made_in_the_stated_type():
    graph = Graph()
    graph.op("filled", "fill", graph.constant("shape", [1]), t=[0.1])
    graph.op("counted", "range", t=[0.1, 1, 1])
    assert [y.tolist() for y in load(graph).output({}).values()] == [[0.1], [0.1]]


@pytest.mark.parametrize("times", [2, 3])
def test_arguments_that_were_saved_again(times):
    graph = Graph()
    graph.op("y", "size_at", graph.constant("x", X), i=[1] * times, types=["int64"])
    assert load(graph).output({})["y"] == 3


def compute(op, *inputs, **settings):
    graph = Graph()
    graph.op("y", op, *(graph.constant(f"x{n}", x) for n, x in enumerate(inputs)), **settings)
    return np.asarray(load(graph).output({})["y"])


def test_sizes_and_axes_may_be_floats():
    x = np.arange(6.0).reshape(2, 3)
    assert compute("reshape", x, [3.0, 2.0]).tolist() == [[0, 1], [2, 3], [4, 5]]
    assert compute("argmax", x, [[1.0]]).tolist() == [2, 2]
    assert compute("gather", x, [1.0], 1.0).tolist() == [[1], [4]]
    assert compute("slice", x, [1.0, 1.0], [1.0, 2.9]).tolist() == [[4, 5]]
    assert compute("broadcast_to", 7.0, 2.0).tolist() == [7, 7]
    assert compute("concat", [1.0], [2.0], 0.0, b=[True]).tolist() == [1, 2]
    assert compute("onehot", [1], 3.0).tolist() == [[0, 1, 0]]
    assert compute("range", [[1.0]], [4.0], 2.0).tolist() == [1, 3]
    with pytest.raises(nd.UnsupportedOpError, match="a size must be at most"):
        compute("onehot", [1], 1e12)


def test_a_single_weight_of_a_loss_is_a_scalar():
    x = np.arange(8.0).reshape(2, 2, 2)
    assert compute("absolute_difference_loss", x, [[2.0]], 0 * x, i=[1]) == 56
    assert compute("mean_sqerr_loss", x[0], [3.0], 0 * x[0], i=[1]) == 42


def test_softmax_loss_has_nd4js_column_and_smoothing():
    def compute_loss(shape, weights, reduce, smoothing):
        logits, labels = np.zeros(shape), np.full(shape, 1 / 4)
        op = "softmax_cross_entropy_loss"
        return compute(op, logits, weights, labels, i=[reduce], t=[smoothing]) / np.log(4)

    for weights in ([[2.0], [3.0]], [[2.0, 3.0]]):
        found = compute_loss((2, 4), weights, 0, 0.5)
        np.testing.assert_allclose(found, np.array([[2.0], [3.0]]), strict=True)
    # Each label becomes 1/8 + 1/4, since axis 1 has two steps.
    np.testing.assert_allclose(compute_loss((1, 2, 4), 1.0, 0, 0.5), [[1.5, 1.5]], strict=True)


def test_a_sequence_matters_only_where_it_is_used():
    graph = make_classifier()
    graph.sequence("items")
    assert load(graph).outputs() == ["out"]
    graph.op("count", "size", "items")
    with pytest.raises(nd.UnsupportedOpError, match="a sequence"):
        load(graph)


def test_all_unsupported_ops_are_named():
    graph = make_classifier()
    graph.op("b", "STRICT 99", graph.op("a", "ctc_loss", "out"))
    graph.op("c", "softmax", "out", i=[0, 1])
    graph.op("d", "reduce_sum", "out", graph.placeholder("axes", [1], "int32"))
    graph.op("e", "merge", "out", "mmul")
    graph.op("f", "eye", i=[1 << 30])
    with pytest.raises(nd.UnsupportedOpError) as caught:
        load(graph)
    assert sorted(name for names in caught.value.ops.values() for name in names) == list("abcdef")
    for part in (
        "ctc_loss",
        "TRANSFORM_STRICT 99",
        "takes 1 i arguments",
        "the axes must be a constant",
    ):
        assert part in str(caught.value)


def list_bad_files():
    def change(edit):
        graph = make_classifier()
        edit(graph)
        return graph.to_bytes()

    good = make_classifier()
    yield b"PK\3\4", "a zip archive"
    yield b"PK\3\4" + bytes(26) + b"configuration.json", "a model of DL4J"
    yield b"\x93NUMPY\1\0", "nd.load reads it"
    yield write_array(X), "nd.load_nd4j reads it"
    yield good.to_bytes()[:-40], "cut off or damaged"
    yield change(lambda g: g.op("a", "add", "out", "a")), "no cycle"
    yield change(lambda g: g.op("a", "add", "in", "label")), "add node 'a'"
    yield change(lambda g: g.op("a", "exit", "in")), "a loop before each Exit"
    yield change(lambda g: g.variables.pop(0)), "a variable for each input"
    yield change(lambda g: g.variables[2].pop(4)), "neither for 'w'"
    yield (
        change(lambda g: g.variables[2][4].update({0: np.array([1, 1 << 40, 1, 0, 1, 99])})),
        "must have 1099511627776 elements",
    )
    yield change(lambda g: g.placeholder("huge", [1 << 50])), "'huge' sizes below"
    yield change(lambda g: g.losses.append("gone")), "as its losses"
    yield (
        change(lambda g: g.config.pop("updater")),
        "damaged training configuration: it lacks 'updater'",
    )
    yield change(lambda g: g.state.update(w={"M": M})), "the updater's arrays"
    yield write_root({5: ["x"], 6: []}), "a list of variables"


@pytest.mark.parametrize(
    ("data", "message"), list(list_bad_files()), ids=lambda x: x if isinstance(x, str) else ""
)
def test_bad_files(data, message):
    with pytest.raises(nd.FormatError, match=message):
        nd.import_nd4j(data)


def test_the_command_line_goes_by_content(tmp_path, capsys):
    model, feed, out = (str(tmp_path / name) for name in ("model.pb", "x.npy", "out.npy"))
    (tmp_path / "model.pb").write_bytes(make_classifier().to_bytes())
    nd.save_nd4j(feed, X)
    assert main(["run", model, f"in={feed}", "-o", out]) == 0
    np.testing.assert_allclose(np.load(out), np.tanh(X @ W), rtol=1e-12)
    assert main(["inspect", model]) == 0
    assert "mean_sqerr_loss" in capsys.readouterr().out
    assert main(["convert", model, str(tmp_path / "model.ndg")]) == 0
    assert nd.SameDiff.load(tmp_path / "model.ndg").get_training_config().updater == nd.train.Adam(
        0.05
    )
    assert main(["inspect", feed]) == 1
    assert "got an array of ND4J" in capsys.readouterr().err
