"""Building, running and differentiating SameDiff graphs."""

import numpy as np
import pytest

import nd4py as nd


@pytest.fixture
def sd():
    """A graph with loss = sum(h ** 2), where h = x @ w + b."""
    sd = nd.SameDiff.create()
    x = sd.placeholder("x", nd.float32, (None, 2))
    w = sd.var("w", nd.asarray([[1], [2]], nd.float32))
    h = (x @ w + sd.constant("b", np.float32(1))).rename("h")
    nd.sum(h**2).rename("loss").mark_as_loss()
    return sd


def lists(results):
    return {name: x.tolist() for name, x in results.items()}


def test_variables(sd):
    kinds = [sd.get_variable(name).variable_type.name for name in "xwbh"]
    assert kinds == ["PLACEHOLDER", "VARIABLE", "CONSTANT", "ARRAY"]
    h = sd.get_variable("h")
    assert (h.dtype, h.shape, h.ndim, h.size, h.same_diff) == (nd.float32, (None, 1), 2, None, sd)
    assert [nd.exp(h).name for _ in range(3)] == ["exp", "exp_1", "exp_2"]
    assert sd.inputs() == ["x"]
    assert sd.placeholder("y", "int8", -1, 3).shape == (None, 3)
    assert sd.var("z", nd.int32, 1, 2).get_arr().tolist() == [[0, 0]]


def test_mistakes_are_reported_where_they_are_made(sd):
    x, count = sd.get_variable("x"), len(sd.variables())
    for mistake, error, message in [
        (lambda: x + nd.zeros(3), nd.ShapeError, r"add: .* \(None, 2\) and \(3,\)"),
        (lambda: nd.loss.huber(x[:, :1], x), nd.ShapeError, "huber: labels must have"),
        (lambda: sd.var("v", nd.float32, -1), nd.ShapeError, "-1"),
        (lambda: sd.var("w", 1.0), nd.GraphError, "'w' twice"),
        (lambda: x.rename("w"), nd.GraphError, "'w' twice"),
        (lambda: sd.placeholder("p", nd.float32, -2), nd.ShapeError, r"got \(-2,\)"),
        (lambda: sd.get_variable("los"), nd.GraphError, "did you mean 'loss'"),
        (lambda: x + nd.SameDiff().var("v", 1.0), nd.GraphError, "of one graph"),
        (lambda: bool(x), nd.GraphError, "nd.cond"),
        (lambda: len(x), nd.GraphError, "first size must be known"),
    ]:
        with pytest.raises(error, match=message):
            mistake()
    assert len(sd.variables()) == count + 1  # the slice


def test_any_batch_size(sd):
    for rows in (1, 3, 0, 2, 3):
        got = sd.output({"x": np.ones((rows, 2))}, ["h", "loss"])
        assert lists(got) == {"h": [[4]] * rows, "loss": 16 * rows}
        assert got["h"].dtype is nd.float32
    assert lists(sd.output(None, "w", "b")) == {"w": [[1], [2]], "b": 1}


@pytest.mark.parametrize(
    ("feeds", "error", "message"),
    [
        ({}, nd.GraphError, r"needs a value for the placeholders \['x'\]"),
        ({"x": [1, 2]}, nd.ShapeError, r"'x' must have shape \(None, 2\), got \(2,\)"),
        ({"x": [[1, 2, 3]]}, nd.ShapeError, r"got \(1, 3\)"),
        ({"x": [[1j, 2]]}, nd.DataTypeError, "'x' must be float32, got complex128"),
        ({"x": [[1, 2]], "w": 1}, nd.GraphError, "can feed only the placeholders"),
        ([[1, 2]], TypeError, "must be a dict, got list"),
    ],
)
def test_bad_feeds(sd, feeds, error, message):
    for method in (sd.output, sd.calculate_gradients):
        with pytest.raises(error, match=f"{method.__name__}: .*{message}"):
            method(feeds, "h")


def test_integer_feeds_must_not_change(sd):
    n = sd.placeholder("n", nd.int8)
    assert n.eval({n: 5}).dtype is nd.int8
    with pytest.raises(OverflowError, match="must fit int8"):
        n.eval({"n": 200})
    with pytest.raises(nd.DataTypeError, match="must be int8, got float64"):
        n.eval({"n": 1.5})


def test_sizes_that_clash_only_when_fed(sd):
    total = sd.get_variable("x") + sd.placeholder("y", nd.float32, None, 2)
    with pytest.raises(nd.ShapeError, match=r"add: .* \(2, 2\) and \(3, 2\)"):
        total.eval({"x": np.ones((2, 2)), "y": np.ones((3, 2))})
    sd.set_loss_variables(total)
    grads = sd.calculate_gradients({"x": np.ones((1, 2)), "y": np.ones((3, 2))}, "x")
    assert lists(grads) == {"x": [[3, 3]]}


def test_gradients_by_every_kind_of_variable(sd):
    sd.var("unused", 1.0)
    sd.var("count", 1)
    grads = sd.calculate_gradients({"x": [[1, 0]]}, "w", "x", "b", "h", "loss", "unused", "count")
    assert lists(grads) == {"w": [[4], [0]], "x": [[4, 8]], "b": 4, "h": [[4]], "loss": 1}
    assert lists(sd.calculate_gradients({"x": [[1, 0]]}, "h")) == {"h": [[4]]}


def test_equal_intermediates_have_their_own_gradients():
    sd = nd.SameDiff()
    x = sd.var("x", 2.0)
    a, b = (x * 1).rename("a"), (x * 1).rename("b")
    (3 * a + 5 * b + x).mark_as_loss()
    assert lists(sd.calculate_gradients({}, "a", "b", "x")) == {"a": 3, "b": 5, "x": 9}


def test_the_objective_sums_all_losses(sd):
    (sd.get_variable("w") * 10).rename("penalty")
    sd.set_loss_variables("penalty")
    assert lists(sd.calculate_gradients({}, "w")) == {"w": [[10], [10]]}
    sd.add_loss_variable("loss")
    assert sd.get_loss_variables() == ["penalty", "loss"]
    assert lists(sd.calculate_gradients({"x": [[1, 0]]}, "w")) == {"w": [[14], [10]]}
    with pytest.raises(nd.DataTypeError, match="a loss must be floats"):
        sd.var("n", 1).mark_as_loss()


def test_plans_share_the_weights(sd):
    w, h = sd.get_variable("w"), sd.get_variable("h")
    one, two = {"x": [[1, 1]]}, {"x": [[1, 0], [0, 1]]}
    assert (h.eval(one).tolist(), h.eval(two).tolist()) == ([[4]], [[2], [3]])
    w.set_array([[5], [6]])
    w.get_arr()[0] = 7
    assert (h.eval(one).tolist(), h.eval(two).tolist()) == ([[14]], [[8], [7]])
    with pytest.raises(nd.ShapeError, match="set_array"):
        w.set_array([1, 2])
    with pytest.raises(nd.GraphError, match="needs a VARIABLE, got the CONSTANT"):
        sd.get_variable("b").set_array(2)


def test_nothing_aliases_the_graph():
    sd, array = nd.SameDiff(), nd.ones(2)
    variables = [sd.var("v", array), sd.constant("c", array), sd.placeholder("x", nd.float64, 2)]
    variables.append(variables[0] * array)
    array[:] = 5
    feeds = {"x": np.ones(2)}
    for _ in range(2):
        for result in sd.output(feeds, variables).values():
            assert result.tolist() == [1, 1]
            result[:] = 9


def test_grad_and_jit_add_nodes(sd):
    h = sd.get_variable("h")
    slope = nd.jit(nd.grad(lambda v: nd.sum(v**3)))(h)
    sd.set_loss_variables(slope)
    assert slope.eval({"x": [[1, 0]]}).tolist() == [[12]]
    assert lists(sd.calculate_gradients({"x": [[1, 0]]}, "b")) == {"b": 12}


@pytest.mark.slow
def test_a_long_chain_needs_no_recursion():
    sd = nd.SameDiff()
    y = sd.placeholder("x", nd.float64, None)
    one = sd.var("one", 1.0)
    for _ in range(20_000):
        y = y + one
    assert y.eval({"x": [0, 1]}).tolist() == [20_000, 20_001]
    y.mark_as_loss()
    assert lists(sd.calculate_gradients({"x": [0, 1]}, "x")) == {"x": [1, 1]}
