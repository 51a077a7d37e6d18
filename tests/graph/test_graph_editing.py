"""Naming, editing, copying and looking at a SameDiff graph."""

import sys

import numpy as np
import pytest

import nd4py as nd
from nd4py._graph.feeds import list_trainable

FEEDS = {"x": [[1.0, 2.0], [3.0, 4.0]]}


@pytest.fixture
def sd():
    graph = nd.SameDiff(seed=0)
    x = graph.placeholder("x", nd.float64, None, 2)
    with graph.with_name_scope("dense"):
        hidden = x @ graph.var("w", [1.0, -1.0]) + graph.constant("b", 0.5)
    nd.sum(hidden * hidden * 2).rename("loss").mark_as_loss()
    return graph


def loss(graph):
    return graph.output_single(FEEDS, "loss").item()


def test_kinds_of_variable():
    sd = nd.SameDiff(seed=3)
    made = [
        sd.zero("a", nd.int8, 2),
        sd.one("b", nd.float32, (1, 2)),
        sd.scalar("c", 3, nd.float32),
    ]
    assert [x.variable_type.name for x in made] == ["CONSTANT", "CONSTANT", "VARIABLE"]
    assert [x.eval().tolist() for x in made] == [[0, 0], [[1, 1]], 3]
    drawn = sd.var(
        "w", lambda shape, dtype, rng: rng.normal(size=shape, dtype=dtype), nd.float32, 2, 3
    )
    assert (
        drawn.eval().tolist()
        == nd.random.default_rng(3).normal(size=(2, 3), dtype=nd.float32).tolist()
    )
    assert sd.var("z", nd.int32, shape=(2,)).eval().tolist() == [0, 0]
    with pytest.raises(
        nd.ShapeError, match=r"the start of 'bad' must have shape \(2,\), got \(3,\)"
    ):
        sd.var("bad", lambda *_: nd.zeros(3), nd.float32, 2)


def test_name_scopes(sd):
    with sd.with_name_scope("a"), sd.with_name_scope("b"):
        assert sd.current_name_scope() == "a/b"
        assert [nd.tanh(sd.var(name, 0.0)).name for name in "uv"] == ["a/b/tanh", "a/b/tanh_1"]
    assert sd.current_name_scope() is None
    assert [x.name for x in sd.get_variables_in_scope("dense")] == [
        "dense/w",
        "dense/matmul",
        "dense/b",
        "dense/add",
    ]
    assert [op.op_name() for op in sd.get_ops_in_scope("a")] == ["tanh", "tanh"]


def test_conversions(sd):
    before = loss(sd)
    sd.convert_to_variable("dense/b")
    sd.associate_array_with_variable(1.5, "dense/b")
    assert (before, loss(sd)) == (1, 1)
    sd.get_variable("dense/w").set_array([0, 0])
    sd.convert_to_constants(["dense/w", "dense/b"])
    assert loss(sd) == 9
    assert list_trainable(sd) == []
    with pytest.raises(nd.GraphError, match="needs a CONSTANT, got the PLACEHOLDER 'x'"):
        sd.convert_to_variable("x")


def test_converting_types_takes_numbers_along_or_changes_nothing(sd):
    with pytest.raises(nd.GraphError, match="needs a placeholder or a stored array"):
        sd.convert_data_types({"loss": nd.float32})
    index = sd.constant("i", 0)
    sd.get_variable("x")[index]
    with pytest.raises((nd.DataTypeError, IndexError)):
        sd.convert_data_types({"x": nd.float32, "i": nd.float32})
    assert (index.dtype, sd.get_variable("x").dtype) == (nd.int64, nd.float64)
    sd.convert_data_types(dict.fromkeys(["x", "dense/w", "dense/b"], "float32"))
    assert (sd.output_single(FEEDS, "loss").dtype, loss(sd)) == (nd.float32, 1)


def test_replacing_an_argument(sd):
    sd.replace_arg("dense/add", 1, sd.constant("two", 2.0))
    assert loss(sd) == 4
    (product,) = [op for op in sd.ops() if op.op_name() == "matmul"]
    with pytest.raises(nd.ShapeError, match="matmul"):
        product.replace_arg(1, sd.constant("long", [1.0, 2.0, 3.0]))
    with pytest.raises(nd.GraphError, match="cycle"):
        sd.replace_arg("dense/add", 0, "loss")
    assert (product.arg_names(), loss(sd)) == (["x", "dense/w"], 4)


def test_a_copy_is_independent(sd):
    other = sd.dup()
    other.get_variable("dense/w").get_arr()[...] = 0
    other.replace_arg("dense/add", 1, other.constant("two", 2.0))
    assert (loss(sd), loss(other), sd.has_variable("two")) == (1, 16, False)
    assert sd.rng.random() == other.rng.random()


def test_ways_to_run(sd):
    assert sd.outputs() == ["loss"]
    assert set(sd.output_all(FEEDS)) == set(sd.variable_map())
    sd.set_outputs("dense/add")
    assert [
        found["dense/add"].tolist() for found in sd.output_batches([FEEDS, {"x": [[0, 0]]}])
    ] == [[-0.5] * 2, [0.5]]
    grads, values = sd.calculate_gradients_and_outputs(FEEDS, ["loss", "dense/w"], "dense/w")
    assert (grads["dense/w"].tolist(), values["dense/w"].tolist()) == ([-8, -12], [1, -1])
    assert sd.grad("dense/w").name == "dense/w-grad"
    assert sd.grad("dense/w").eval(FEEDS).tolist() == [-8, -12]


def test_a_graph_is_a_function_to_the_transformations(sd):
    by_row = nd.vmap(nd.grad(lambda row: sd.output_single({"x": row[None]}, "loss")))
    assert nd.jit(by_row)(nd.asarray(FEEDS["x"])).tolist() == [[-2, 2]] * 2
    with pytest.raises(nd.ShapeError, match="placeholder 'x' must have shape"):
        by_row(nd.ones((2, 3)))


def test_nd4js_control_flow(sd):
    x = sd.get_variable("x")
    _, doubled = sd.while_loop([0, x], lambda _, v: v[0] < 3, lambda _, v: [v[0] + 1, v[1] * 2])
    chosen = sd.if_cond(lambda g: g.training, lambda _: x, lambda _: doubled)
    assert [
        sd.output(FEEDS, chosen, training=flag)[chosen.name][0, 0] for flag in (True, False)
    ] == [1, 8]


def test_a_control_dependency_makes_its_checks(sd):
    row = sd.get_variable("x")[sd.placeholder("i", nd.int64)]
    sd.get_variable("loss").add_control_dependency(row)
    assert sd.output_single({**FEEDS, "i": 1}, "loss") == 1
    with pytest.raises(IndexError):
        sd.output({**FEEDS, "i": 2}, "loss")


def test_a_failure_names_the_node_and_its_line(sd):
    x, i = sd.get_variable("x"), sd.placeholder("i", nd.int64)
    line = sys._getframe().f_lineno + 1
    picked, fixed = nd.take(x, i, 0).rename("picked"), x[5].rename("sixth")
    place = rf"made at .*test_graph_editing.py:{line}\)"
    with pytest.raises(IndexError, match=f"the node 'picked', {place}"):
        picked.eval({**FEEDS, "i": 7})
    with pytest.raises(IndexError, match=f"the node 'sixth', {place}"):
        fixed.eval(FEEDS)
    sd.set_loss_variables(picked)
    with pytest.raises(IndexError, match=f"the gradient of the node 'picked', {place}"):
        sd.calculate_gradients({**FEEDS, "i": 7}, "x")


def test_summary(sd):
    sd.var("two\nlines", 0.0)
    lines = [" ".join(line.split()) for line in sd.summary().splitlines()]
    assert "x PLACEHOLDER float64 (None, 2)" in lines
    assert "matmul x, dense/w dense/matmul" in lines
    assert lines[0].endswith("3 parameters")
    assert "'two\\nlines' VARIABLE float64 ()" in lines


def test_plans_print_and_profile(sd):
    assert [step.op for step in sd.plan(FEEDS, "loss").steps] == [
        "matmul",
        "template",  # of the open size
        "fused[add, multiply, multiply, sum]",
    ]
    assert "# dense/matmul, test_graph_editing.py" in str(sd.plan(FEEDS, "loss"))

    def steps(x):
        return nd.scan(lambda c, v: (nd.cond(v > 0, nd.sin, nd.cos, c), None), 0.0, x)[0]

    profile = nd.jit(steps).plan(np.array([1.0, 1.0, -1.0])).profile(2)
    assert [(s.op, s.depth, s.calls) for s in profile.steps] == [
        *[("scan", 0, 1), ("greater", 1, 3), ("cond", 1, 3), ("cos", 2, 1), ("sin", 2, 2)]
    ]
    assert profile.steps[0].seconds >= profile.steps[2].seconds > 0
    assert "if true(" in str(profile)


def test_the_jit_cache_is_bounded():
    traces = []
    compiled = nd.jit(lambda x: traces.append(x.size) or x)
    for size in (*range(200), 199, 0):
        compiled(nd.zeros(size))
    compiled.clear_cache()
    compiled(nd.zeros(199))
    assert traces[200:] == [0, 199]


def test_gradient_variables_follow_edits(sd):
    w = sd.get_variable("dense/w")
    assert sd.grad(w).eval(FEEDS).tolist() == [-8, -12]
    (3 * w).mark_as_loss()
    assert sd.grad(w).eval(FEEDS).tolist() == [-5, -9]
    sd.replace_arg("dense/add", 1, sd.constant("one", 1.0))
    assert (sd.grad(w).name, sd.grad(w).eval(FEEDS).tolist()) == ("dense/w-grad", [3, 3])
    with pytest.raises(AttributeError, match="from-nd4j"):
        sd.cnn  # noqa: B018
