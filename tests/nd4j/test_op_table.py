"""ND4J's op names and numbered arguments, through the builder and through files."""

import io

import numpy as np
import pytest
from nd4j_calls import CALLS
from nd4j_files import FAMILIES, Graph
from scipy import stats
from support import write_to_bytes

import nd4py as nd
from nd4py._nd4j.op_table.legacy import FAMILY_NAMES, LEGACY_OPS
from nd4py._nd4j.op_table.lookup import ENTRIES

builder = nd.DynamicCustomOp.builder
CUSTOM = [call for call in CALLS if " " not in call.op]
DRAWS = [
    ("RANDOM 0", [2, 5], stats.uniform(2, 3)),
    ("RANDOM 6", [1, 2], stats.norm(1, 2)),
    ("RANDOM 7", [0.3], stats.bernoulli(0.3)),
    ("RANDOM 8", [5, 0.3], stats.binom(5, 0.3)),
    ("RANDOM 10", [0, 0.5], stats.lognorm(0.5)),
    ("RANDOM 11", [1, 2], stats.truncnorm(-2, 2, 1, 2)),
    ("random_exponential", [4], stats.expon(scale=0.25)),
]


def each(calls):
    return pytest.mark.parametrize("call", calls, ids=[call.op for call in calls])


def check(results, call):
    for got, want in zip(results, call.compute_expected(), strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        tolerance = 1e-6 if want.dtype == np.float32 else 1e-11
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance / 100)


def build(name, inputs, i=(), t=(), b=(), d=()):
    draft = builder(name).add_inputs(*inputs).add_integer_arguments(*i)
    draft.add_floating_point_arguments(*t).add_boolean_arguments(*b).add_data_type_arguments(*d)
    return draft.build()


def test_each_entry_has_a_call():
    def find(op):
        family, _, number = op.partition(" ")
        return ENTRIES.get(
            LEGACY_OPS[FAMILY_NAMES[FAMILIES[family]], int(number)] if number else op
        )

    ops = [
        *(call.op for call in CALLS),
        *(op for op, *_ in DRAWS),
        "RANDOM 1",
        "RANDOM 2",
        "random_crop",
    ]
    tested = {entry.function for entry in map(find, ops) if entry}
    assert [name for name, entry in ENTRIES.items() if entry.function not in tested] == []
    assert set(LEGACY_OPS.values()) <= set(ENTRIES)


@each(CUSTOM)
def test_builder(call):
    op = build(call.op, call.inputs, **call.settings)
    shapes = [(d.shape, d.data_type) for d in op.calculate_output_shape()]
    results = nd.execute(op)
    check(results, call)
    assert shapes == [(y.shape, y.dtype) for y in results] or not call.inputs
    assert op.get_num_outputs() == len(results)


@each(CALLS)
def test_file(call):
    graph, feeds = call.make_graph()
    check(nd.import_nd4j(graph.to_bytes()).output(feeds).values(), call)


@pytest.mark.slow
@each(CALLS)
def test_open_sizes_saving_and_gradients(call):
    graph, feeds = call.make_graph(open_sizes=call.op not in ("matrix_diag", "diag"))
    sd = nd.SameDiff.load(io.BytesIO(write_to_bytes(nd.import_nd4j(graph.to_bytes()).save)))
    check(sd.output(feeds).values(), call)
    y, x = sd.get_variable("y"), feeds.get("x0")
    if (
        x is None
        or y.dtype != nd.float64
        or not np.isfinite(x).all()
        or (x * 2 % 1 == 0).all()
        or call.op in ("stop_gradient", "igamma", "igammac", "betainc", "zeta")
    ):
        return
    sd.set_loss_variables(nd.sin(y))
    step = 1e-6 * np.random.default_rng(0).normal(size=x.shape)
    step = step + step.T if call.op in ("cholesky", "logdet") else step
    up, down = (np.sin(sd.output(feeds | {"x0": x + d}, "y")["y"]).sum() for d in (step, -step))
    slope = sd.calculate_gradients(feeds, "x0").get("x0", 0 * x)
    assert 2 * (slope * step).sum() == pytest.approx(float(up - down), rel=1e-5, abs=1e-12)


@pytest.mark.parametrize(("op", "numbers", "distribution"), DRAWS, ids=[op for op, *_ in DRAWS])
def test_draws(op, numbers, distribution):
    graph = Graph()
    if " " in op:
        graph.op("y", op, t=numbers, shape=[2000])
    else:
        graph.op("y", op, graph.constant("shape", [2000]), t=numbers, i=[2000])
    sd = nd.import_nd4j(graph.to_bytes())
    sd.rng = nd.random.default_rng(0)
    got = np.asarray(sd.output({})["y"])
    points = np.unique(got)
    assert abs((got[:, None] <= points).mean(0) - distribution.cdf(points)).max() < stats.kstwo(
        2000
    ).ppf(0.999)
    assert not np.array_equal(got, sd.output({})["y"])


@pytest.mark.parametrize(
    ("op", "settings", "kept"),
    [
        ("RANDOM 1", {"t": [0.8]}, 1),
        ("RANDOM 2", {"t": [0.8]}, 1.25),
        ("dropout", {"t": [0.2], "b": [True]}, 1),
    ],
)
def test_dropout(op, settings, kept):
    graph = Graph()
    graph.op("y", op, graph.placeholder("x", [-1]), **settings)
    sd = nd.import_nd4j(graph.to_bytes())
    sd.rng = nd.random.default_rng(0)
    got = np.asarray(sd.output({"x": np.ones(4000)})["y"])
    assert set(got) == {0, kept}
    assert (got > 0).mean() == pytest.approx(0.8, abs=0.03)


def test_random_crop():
    (got,) = nd.execute(build("random_crop", [nd.arange(9), [3]]))
    assert np.diff(got).tolist() == [1, 1]


def test_a_composition_is_an_op_object():
    x, out = nd.arange(6.0).reshape(2, 3), nd.zeros((2, 1))
    op = builder("Reduce_Sum").add_inputs(x).add_integer_arguments(0).add_outputs(out).build()
    with pytest.raises(nd.ShapeError, match="reduce_sum: the outputs must be"):
        nd.execute(op)
    op.set_properties_for_function({"axes": 1, "keepdims": True})
    assert (op.i_args(), op.b_args(), op.get_value("axes")) == ([1], [True], (1,))
    assert op.calculate_output_data_types([nd.float32]) == [nd.float32]
    assert nd.execute(op)[0] is out
    assert out.tolist() == [[3], [12]]
    assert not nd.shares_memory(nd.execute(build("identity", [x]))[0], x)
    assert builder("lstmlayer")._draft.op_name() == "lstmLayer"
    gradient = nd.grad(lambda x: nd.execute(build("gather", [x, [1, 1]]))[0].sum())(x)
    assert gradient.tolist() == [[0, 0, 0], [2, 2, 2]]


def test_a_composition_in_a_graph():
    sd = nd.SameDiff()
    x, z = sd.var("x", [[1.0, 2.0], [3.0, 4.0]]), sd.var("z", [[5.0, 6.0], [7.0, 8.0]])
    op = nd.DynamicCustomOp("gather", [x, [1, 1]])
    doubled = (op.output_variables("picked")[0] * 2).rename("doubled")
    op.add_i_argument(1)
    assert doubled.eval().tolist() == [[4, 4], [8, 8]]
    op.replace_arg(0, z)
    assert doubled.eval().tolist() == [[12, 12], [16, 16]]
    with pytest.raises(nd.AxisError):
        op.set_value_for("axis", 5)
    assert sd.outputs() == ["doubled"]
    assert op.arg_names()[0] == "z"
    assert op.dup().output_variable().eval().tolist() == [[6, 6], [8, 8]]
    assert [g.eval().tolist() for g in op.do_diff([nd.ones((2, 2))])] == [[[0, 2], [0, 2]], [0, 0]]
    squares = nd.DynamicCustomOp("reduce_dot", [x, x])
    assert [g.eval().tolist() for g in squares.do_diff([1.0])] == [x.eval().tolist()] * 2
    assert nd.DynamicCustomOp("eye", sd, i_arguments=[1]).output_variable().eval().tolist() == [[1]]


@pytest.mark.parametrize(
    ("name", "inputs", "settings", "message"),
    [
        (
            "conv2d",
            [[1.0], [1.0]],
            {"i": [1, 1]},
            "conv2d: needs at least 9 i arguments, got 2 .they are window",
        ),
        ("size_at", [[1.0]], {"i": [0, 0]}, r"size_at: takes 1 i arguments, got \[0, 0\]"),
        ("trace", [[1.0], [1.0]], {}, "trace: takes at most 1 inputs, got 2"),
        ("mirror_pad", [[1.0], [[0, 0], [0, 0]]], {"i": [1]}, "a pair for each of 1 axes, got 2"),
        ("onehot", [[1]], {}, "onehot: needs the depth as an input or an argument"),
        (
            "conv1d",
            [nd.ones((1, 1, 5)), nd.ones((2, 1, 1))],
            {"i": [3, 1, 0, 1, 0]},
            r"window \(3,\), got \(2,\)",
        ),
        ("matmul", [[1.0], [1.0]], {"i": [0, 0, 0, 0]}, "matmul: takes 0 i arguments"),
    ],
)
def test_bad_calls(name, inputs, settings, message):
    with pytest.raises(ValueError, match=message):
        nd.execute(build(name, inputs, **settings))
