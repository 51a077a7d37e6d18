"""Op objects as nodes of a SameDiff graph, and under nd.jit and nd.grad."""

import numpy as np
import pytest

import nd4py as nd
from nd4py import LossReduce, ops


@pytest.fixture
def sd():
    return nd.SameDiff()


def values(variables, feeds=None):
    return [x.eval(feeds).tolist() for x in variables]


def test_inputs(sd):
    x, y = sd.placeholder("x", nd.float32, None), sd.var("y", [1, 2])
    op = ops.MeshGrid([x, y])
    assert op.same_diff is sd
    assert op.arg_names() == ["x", "y"]
    assert op.arg() is op.larg() is op.args()[0] is x
    assert op.arg(1) is op.rarg() is y
    assert op.calculate_output_shape() == []
    with pytest.raises(IndexError, match="has 2 input variables, got index 2"):
        op.arg(2)
    with pytest.raises(nd.GraphError, match="exactly 2 input variables, got 1"):
        ops.Unique(x).rarg()
    with pytest.raises(nd.GraphError, match="of one graph"):
        ops.MeshGrid([x, nd.SameDiff().var("z", [1])])


def test_losses_keep_the_order_of_their_inputs(sd):
    p, w, y = sd.var("p", [3.0]), sd.var("w", 2.0), sd.var("y", [1.0])
    op = ops.MeanSquaredErrorLoss(p, w, y, reduce=LossReduce.SUM)
    assert op.arg_names() == ["p", "w", "y"]
    assert values(op.do_diff([10.0])) == [[80], 40, [-80]]
    op.replace_arg(2, sd.var("z", [0.0]))
    assert values(op.outputs()) == [18]


def test_outputs_are_made_once_and_named(sd):
    x = sd.var("x", [2, 1, 2])
    first, second = ops.UniqueWithCounts(x), ops.UniqueWithCounts(x)
    assert (first.own_name, second.own_name) == ("unique_with_counts", "unique_with_counts_1")
    made = first.output_variables("u")
    assert first.output_variables_names() == ["u", "u:1", "u:2"]
    assert (first.own_name, first.own_name_set_with_default) == ("u", False)
    for again in (first.output_variables("v"), first.outputs(), nd.execute(first)):
        assert list(map(id, again)) == list(map(id, made))
    assert first.output_variable() is sd.get_variable("u")
    assert values(made) == [[2, 1], [0, 1, 0], [2, 1]]
    with pytest.raises(nd.GraphError, match="'u' twice"):
        second.output_variables("u")
    with pytest.raises(nd.GraphError, match="only in a graph"):
        ops.Unique([1]).output_variables()


def test_sd_makes_a_node_of_arrays_and_numbers(sd):
    op = ops.Range(0, 2, 0.5, sd=sd)
    assert op.calculate_output_shape() == [nd.LongShapeDescriptor.from_shape([4], nd.float32)]
    assert values(op.outputs()) == [[0, 0.5, 1, 1.5]]
    assert op.args() == op.do_diff([op.output_variable()]) == []
    op = ops.Unique([3, 3], sd=sd)
    assert op.arg().variable_type is nd.VariableType.CONSTANT
    assert values(op.outputs()) == [[3], [0, 0]]


@pytest.mark.parametrize("kind", [ops.Range, ops.MeshGrid, ops.UniqueWithCounts, ops.HuberLossBp])
def test_an_op_without_arguments_keeps_its_graph(sd, kind):
    assert kind(sd=sd).same_diff is sd
    with pytest.raises(ValueError, match="needs"):
        kind(sd=sd).output_variables()


def test_arguments_may_follow_the_variables(sd):
    x = sd.var("x", [1.0, 2.0])
    op = nd.DynamicCustomOp("dynamic_partition", [x, [1, 0]])
    op.add_i_argument(2)
    assert values(op.outputs()) == [[2], [1]]
    with pytest.raises(nd.GraphError, match="must keep its 2 outputs, got 3"):
        op.set_value_for("num_partitions", 3)
    assert op.i_args() == [2]
    op = nd.DynamicCustomOp.builder("meshgrid").add_inputs(x, [5, 6, 7]).build()
    doubled = op.output_variable() * 2
    assert doubled.eval().shape == (3, 2)
    op.add_i_argument(0)
    assert doubled.shape == doubled.eval().shape == (2, 3)


def test_arrays_must_have_their_variables_shapes(sd):
    op = ops.Unique(sd.placeholder("x", nd.int64, None, 2))
    with pytest.raises(nd.ShapeError, match=r"shape \(None, 2\), got \(2,\)"):
        op.add_input_argument([1, 2])
    op.add_input_argument([[1, 1]])
    assert [d.shape for d in op.calculate_output_shape()] == [(1,), (2,)]
    assert nd.execute(op)[0].tolist() == [1]


def test_variables_cannot_be_written(sd):
    x = sd.var("x", [1.0])
    for options in ({"outputs": [nd.zeros(1)]}, {"in_place": True}):
        with pytest.raises(nd.GraphError, match="exp: needs arrays"):
            nd.execute(nd.DynamicCustomOp("exp", [x], **options))


def test_replace_arg_infers_again_or_changes_nothing(sd):
    op = ops.MeshGrid([sd.var("a", [1.0, 2.0]), sd.var("b", [0.0])])
    total = op.output_variable() + nd.asarray([10, 20], nd.int8)
    assert values([total]) == [[[11, 22]]]
    op.replace_arg(0, sd.var("c", nd.asarray([3, 4], nd.int32)))
    assert (total.dtype, values([total])) == (nd.int32, [[[13, 24]]])
    with pytest.raises(nd.ShapeError, match="add"):
        op.replace_arg(0, sd.var("long", [1.0, 2.0, 3.0]))
    with pytest.raises(nd.GraphError, match="cycle"):
        op.replace_arg(1, total)
    assert op.arg_names() == ["c", "b"]
    assert (op.output_variable().shape, values([total])) == ((1, 2), [[[13, 24]]])


def test_dup_is_a_new_node(sd):
    op = ops.L2Loss(sd.var("x", [2.0]))
    twin = op.dup()
    twin.replace_arg(0, sd.var("y", [4.0]))
    assert twin.own_name != op.own_name
    assert values(op.outputs() + twin.outputs()) == [2, 8]


def test_do_diff_of_the_array_ops(sd):
    x, ids = sd.placeholder("x", nd.float64, None), sd.constant("ids", [1, 0, 1])
    feeds = {"x": [7.0, 8.0, 7.0]}
    assert values(ops.UniqueWithCounts(x).do_diff([[1, 2], None, None]), feeds) == [[1, 2, 0]]
    assert values(ops.Unique(x).do_diff([None, None]), feeds) == [[0, 0, 0]]
    grads = ops.DynamicPartition(x, ids, 2).do_diff([None, [5.0, 6.0]])
    assert values(grads, feeds) == [[5, 0, 6], [0, 0, 0]]
    op = ops.DynamicPartitionBp(x, ids, [sd.var("g", [0.0]), sd.var("h", [0.0, 0.0])], 2)
    grads = op.do_diff([[1.0, 2.0, 3.0], None])
    assert values(grads, feeds) == [[0, 0, 0], [0, 0, 0], [2], [1, 3]]
    op = ops.Range(sd.var("from", 1.0), sd.var("to", 4.0), sd.var("step", 1.0))
    assert values(op.do_diff([[1.0, 2.0, 3.0]])) == [6, 0, 8]
    with pytest.raises(ValueError, match="each of 1 outputs, got 2"):
        op.do_diff([None, None])
    with pytest.raises(nd.ShapeError, match=r"output's shape \(3,\), got \(2,\)"):
        ops.MeshGrid([sd.var("v", nd.zeros(3))]).do_diff([[1.0, 2.0]])


def test_do_diff_of_a_loss_gradient(sd):
    p, y = sd.placeholder("p", nd.float64, None), sd.placeholder("y", nd.float64, None)
    op = ops.MeanSquaredErrorLossBp(p, sd.var("w", 3.0), y, reduce=LossReduce.SUM)
    grads = op.do_diff([[1.0, 2.0], None, None])
    assert values(grads, {"p": [1, 2], "y": [0, 0]}) == [[6, 12], 10, [-6, -12]]


def test_diff_adds_to_the_gradient_so_far(sd):
    x = sd.var("x", [1.0, 2.0])
    assert x.gradient() is None
    (first,) = ops.L2Loss(x).diff([1.0])
    assert first.name == "x-grad"
    (total,) = ops.L2Loss(x).diff([2.0])
    assert total is x.gradient() is sd.get_variable("x-grad")
    assert values([first, total]) == [[1, 2], [3, 6]]


def with_every_class(x):
    ids = nd.asarray([1, 0, 1])
    (ramp,) = nd.execute(ops.Range(x[0], x[0] + 2.5, 1, nd.float64))
    op = nd.DynamicCustomOp("meshgrid", [x, ramp[:2]])
    op.add_i_argument(0)
    grid, _ = nd.execute(op)
    distinct, _, counts = nd.execute(ops.UniqueWithCounts(x))
    parts = nd.execute(ops.DynamicPartition(x, ids, 2))
    back, _ = nd.execute(ops.DynamicPartitionBp(x, ids, parts, 2))
    slope, _, _ = nd.execute(ops.MeanSquaredErrorLossBp(x, 1.0, x * 0, reduce=LossReduce.SUM))
    return nd.sum(ramp) + nd.sum(grid[0]) + nd.sum(distinct * counts) + nd.sum(back * slope)


@pytest.mark.parametrize(
    "transform",
    [
        nd.value_and_grad,
        lambda f: nd.jit(nd.value_and_grad(f)),
        lambda f: nd.value_and_grad(nd.jit(f)),
    ],
)
def test_constructors_under_a_trace(transform):
    x = nd.asarray([1.0, 2.0, 1.0])
    value, grad = transform(with_every_class)(x)
    assert value.item() == with_every_class(x).item() == 6 + 2 + 4 + 12
    np.testing.assert_array_equal(grad, [3 + 2 + 2 + 4, 1 + 8, 4])
