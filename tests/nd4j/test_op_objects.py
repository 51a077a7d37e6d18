"""DynamicCustomOp and its builder on arrays: lists, descriptors, attributes and execution."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nd4py as nd
from nd4py import DynamicCustomOp, LossReduce, ops

F16, F32, F64, I32, I64 = nd.float16, nd.float32, nd.float64, nd.int32, nd.int64
CLASSES = [
    kind
    for kind in map(vars(ops).get, ops.__all__)
    if issubclass(kind, DynamicCustomOp) and kind not in (DynamicCustomOp, ops.BaseLossBp)
]
LOSS_BP_CLASSES = [kind for kind in CLASSES if issubclass(kind, ops.BaseLossBp)]
builder = DynamicCustomOp.builder


def run(op):
    return [x.tolist() for x in nd.execute(op)]


def huber(**settings):
    return ops.HuberLoss([1.0, 4.0], 1.0, [0.0, 0.0], **settings)


@pytest.mark.parametrize("kind", CLASSES)
def test_no_argument_constructor(kind):
    op = kind()
    assert isinstance(op, ops.DifferentialFunction)
    assert str(op) == op.op_name()
    assert op.op_type() is ops.OpType.CUSTOM
    assert op.calculate_output_shape() == []
    assert (op.args(), op.input_arguments(), op.output_arguments()) == ([], [], [])
    assert (op.same_diff, op.dimensions, op.extra_args, op.scalar_value) == (None,) * 4
    assert op.axis == op.properties_for_function().get("axis")
    assert (op.is_config_properties(), op.config_field_name()) == (False, None)
    assert op.attribute_adapters_for_function() == {}
    assert op.own_name_set_with_default
    assert len({op.own_name, kind().own_name, op.dup().own_name}) == 3
    settings = op.properties_for_function()
    op.set_properties_for_function(settings)
    assert op.properties_for_function() == settings
    with pytest.raises(ValueError, match=f"{op}: needs"):
        nd.execute(op)


def test_the_base_class_knows_nothing():
    op = DynamicCustomOp()
    assert op.get_num_outputs() == -1
    assert op.properties_for_function() == op.mappings_for_function() == {}
    with pytest.raises(nd.UnsupportedOpError):
        op.calculate_output_data_types([F32])
    with pytest.raises(TypeError, match="abstract"):
        ops.BaseLossBp([1.0], 1.0, [1.0])
    assert len(LOSS_BP_CLASSES) == 10


@pytest.mark.parametrize(
    "member", ["op_hash", "get_descriptor", "calculate_output_shape", "assert_valid_for_execution"]
)
@pytest.mark.parametrize("name", ["no_such_op", "sum_like"])
def test_an_unknown_op_raises(member, name):
    with pytest.raises(nd.UnsupportedOpError, match=name):
        getattr(DynamicCustomOp(name, [[1.0]]), member)()


def test_a_subclass_may_name_its_op():
    class Add(DynamicCustomOp):
        def op_name(self):
            return "add"

    (total,) = nd.execute(Add(inputs=[nd.ones(1, F32), 2]))
    assert (total.dtype, total.tolist()) == (F32, [3])


@pytest.mark.parametrize(
    ("letter", "values"),
    [("i", [3, 2**40, 3]), ("t", [0.5, 2.0, 0.5]), ("b", [True, False, True]), ("d", [F32, I64])],
)
def test_argument_lists(letter, values):
    op = ops.MeshGrid()
    add, copy = getattr(op, f"add_{letter}_argument"), getattr(op, f"{letter}_args")
    add(values[0])
    add(*values[1:])
    add()
    copy().clear()
    assert copy() == getattr(op, f"{letter}_arguments") == values
    assert getattr(op, f"num_{letter}_arguments")() == len(values)
    with pytest.raises(TypeError, match=f"each {letter} argument must be .*, got '1'"):
        add(values[0], "1")
    assert copy() == values
    if letter != "d":
        assert getattr(op, f"get_{letter}_argument")(1) == values[1]
        with pytest.raises(IndexError, match=f"has 3 {letter} arguments, got index 3"):
            getattr(op, f"get_{letter}_argument")(3)
    if letter in "it":
        getattr(op, f"remove_{letter}_argument")(values[0])
        getattr(op, f"remove_{letter}_argument")(0)
        assert copy() == values[1:]


@pytest.mark.parametrize("side", ["input", "output"])
def test_array_lists(side):
    op, a, b = ops.MeshGrid(), nd.zeros(2), nd.ones(2)
    add, get, put, remove = (
        getattr(op, f"{verb}_{side}_argument") for verb in ("add", "get", "set", "remove")
    )
    live = getattr(op, f"{side}_arguments")()
    add(a, b)
    put(3, a)
    assert list(map(id, live)) == list(map(id, [a, b, None, a]))
    assert get(1) is b
    assert get(4) is None
    remove(nd.zeros(2))
    remove(nd.zeros(3))
    assert list(map(id, live)) == list(map(id, [b, None, a]))
    with pytest.raises(TypeError, match=f"{side} 4"):
        add(a, None)
    assert getattr(op, f"num_{side}_arguments")() == 3
    with pytest.raises(ValueError, match=f"{side} 1 must be an array, got None"):
        nd.execute(op)
    op.clear_arrays()
    assert live == []


@pytest.mark.parametrize(
    ("op", "name", "counts", "outputs"),
    [
        (ops.Range(), "range", (-2, 1, -2, -2), 1),
        (ops.MeshGrid(), "meshgrid", (-1, -1, 0, 0), -1),
        (ops.MeshGrid([[1], [2], [3]]), "meshgrid", (-1, -1, 0, 0), 3),
        (ops.Unique(), "unique", (1, 2, 0, 0), 2),
        (ops.UniqueWithCounts(), "unique_with_counts", (1, 3, 0, 0), 3),
        (ops.DynamicPartition([1], [0], 4), "dynamic_partition", (2, 1, 0, 1), 4),
        (ops.DynamicPartitionBp(), "dynamic_partition_bp", (3, 2, 0, 1), 2),
        (ops.DynamicStitch(), "dynamic_stitch", (2, 1, 0, 0), 1),
        (ops.HuberLossBp(), "huber_loss_grad", (3, 3, 1, 1), 3),
    ],
)
def test_descriptors(op, name, counts, outputs):
    d = op.get_descriptor()
    assert (d.num_inputs, d.num_outputs, d.num_t_args, d.num_i_args) == counts
    assert (op.op_name(), op.get_num_outputs(), d.hash) == (name, outputs, op.op_hash())
    assert op.num_output_arguments() == 0


def test_numbers_are_distinct_and_fit_a_java_int():
    numbers = {kind().op_num() for kind in CLASSES}
    assert len(numbers) == len(CLASSES)
    assert all(0 <= number < 2**31 for number in numbers)
    assert ops.Range().op_num() == 4  # as in ND4J


def test_hashes_are_distinct_and_the_same_in_another_process():
    hashes = {kind().op_hash() for kind in CLASSES}
    assert len(hashes) == len(CLASSES)
    assert all(-(2**63) <= h < 2**63 for h in hashes)
    code = "import nd4py; print(nd4py.ops.Range().op_hash())"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=Path(nd.__file__).parents[1]
    )
    assert int(printed) == ops.Range().op_hash()


def test_validity_is_checked_in_order():
    op = DynamicCustomOp("huber_loss")
    for lacking, supply in [
        ("3 inputs", lambda: op.add_input_argument(1.0, 1.0, 1.0)),
        ("1 outputs", lambda: op.add_output_argument(nd.zeros(9, I32))),
        ("1 i arguments", lambda: op.add_i_argument(1, 2, 3)),
        ("1 t arguments", lambda: op.add_t_argument(1)),
    ]:
        with pytest.raises(ValueError, match=f"huber_loss: needs at least {lacking}, got 0"):
            op.assert_valid_for_execution()
        supply()
    op.assert_valid_for_execution()
    with pytest.raises(ValueError, match=r"takes 1 i arguments, got \[1, 2, 3\]"):
        nd.execute(op)


@pytest.mark.parametrize(
    ("op", "given", "wanted"),
    [
        (ops.Range(), [], [F32]),
        (ops.Range(data_type=I64), [], [I64]),
        (ops.Range(0, 3, 1), [], [F32]),
        (ops.Range(0, 3, 1, I32), [F64] * 3, [I32]),
        (ops.MeshGrid(), [F16, I32, nd.bool], [F16, I32, nd.bool]),
        (ops.Unique(), [F64], [F64, I32]),
        (ops.UniqueWithCounts(), [nd.uint8], [nd.uint8, I32, I32]),
        (ops.UniqueWithCounts([[1]], 1, I64), [F32], [F32, I64, I64]),
        (ops.DynamicPartition([1], [0], 2), [F16, I32], [F16, F16]),
        (ops.DynamicPartitionBp(), [F32, I64, F32, F32], [F32, I64]),
        (ops.DynamicPartitionBp([1.0], [0], [[1.0]], 1), [F16, I32], [F16, I32]),
        (ops.DynamicStitch(), [I32, I32, F16, F16], [F16]),
        (ops.L2Loss(), [F16], [F16]),
        (ops.WeightedCrossEntropyLoss(), [I32, F32, F64], [F32]),
        (ops.SoftmaxCrossEntropyWithLogitsLossBp(), [F32, I32], [F32, F32]),
        (ops.SparseSoftmaxCrossEntropyLossWithLogitsBp(), [I64, F16], [F16]),
        *((kind(), [F32, F64, I32], [F32, F64, F32]) for kind in LOSS_BP_CLASSES),
        *((kind(), [F16, nd.bool, F64], [F16, F16, F64]) for kind in LOSS_BP_CLASSES),
    ],
    ids=str,
)
def test_output_types_need_no_arrays(op, given, wanted):
    assert op.calculate_output_data_types(given) == wanted


@pytest.mark.parametrize("kind", LOSS_BP_CLASSES)
def test_loss_gradient_classes_check_their_inputs(kind):
    with pytest.raises(nd.DataTypeError, match="predictions must be floats, got int32"):
        kind().calculate_output_data_types([I32, F32, F32])
    with pytest.raises(ValueError, match="needs 3 inputs, got 2"):
        kind().calculate_output_data_types([F32, F32])
    with pytest.raises(TypeError, match="weights must be an array, got None"):
        kind([1.0], None, [1.0])
    with pytest.raises(TypeError, match="needs labels"):
        kind([1.0], 1.0)


def test_output_shapes_read_values():
    op = ops.UniqueWithCounts([7.0, 7.0, 1.0])
    shape = nd.LongShapeDescriptor.from_shape
    assert op.calculate_output_shape() == [shape([2], F64), shape([3], I32), shape([2], I32)]
    assert op.calculate_output_shape([nd.zeros(5)])[0] == shape([1], F64)
    assert op.output_arguments() == []
    assert DynamicCustomOp("dynamic_partition", [[1.0], [0]]).calculate_output_shape() == []
    assert ops.Range(1, 1, 1, I64).calculate_output_shape() == [nd.LongShapeDescriptor.empty(I64)]


def test_foreign_names():
    assert (ops.Range().tensorflow_name(), ops.Range().onnx_names()) == ("Range", ["Range"])
    assert ops.UniqueWithCounts().tensorflow_names() == ["UniqueWithCounts", "UniqueWithCountsV2"]
    mapping = ops.DynamicPartition().mappings_for_function()["DynamicPartition"]["num_partitions"]
    assert mapping == (("num_partitions",), "num_partitions", None, None, None)
    assert ops.MeshGrid().mappings_for_function() == {}
    for member in (
        ops.DynamicPartition().onnx_name,
        ops.SoftmaxCrossEntropyLoss().tensorflow_name,
        ops.MeshGrid().tensorflow_names,
    ):
        with pytest.raises(nd.UnsupportedOpError, match="has no"):
            member()


def test_settings_are_the_argument_lists():
    op = huber(reduce=LossReduce.SUM, delta=2)
    assert (op.i_args(), op.t_args(), run(op)) == ([1], [2.0], [6.5])
    assert op.properties_for_function() == {"reduce": LossReduce.SUM, "delta": 2.0}
    op.set_value_for("loss_reduce", "NONE")
    assert op.loss_reduce is op.get_value("reduce") is LossReduce.NONE
    with pytest.warns(UserWarning, match="got 'gamma'"):
        op.set_properties_for_function({"delta": 1, "gamma": 2})
    assert run(op) == [[0.5, 3.5]]
    op.loss_reduce = LossReduce.MEAN_BY_WEIGHT
    assert (op.i_args(), run(op)) == ([2], [2.0])
    with pytest.raises(ValueError, match="reduce must be one of"):
        op.set_value_for("reduce", "MEDIAN")
    with pytest.raises(ValueError, match="got 'gamma'"):
        op.get_value("gamma")
    op.set_value_for("dimensions", 1)
    assert op.get_value("dimensions") == op.dimensions == [1]


def test_nd4j_names_of_parameters():
    op = ops.CosineDistanceLoss([[2.0]], 1.0, [[3.0]], loss_reduce=LossReduce.SUM, dimension=1)
    assert (op.i_args(), op.get_value("dimension"), run(op)) == ([1, 1], 1, [-5])
    op = ops.DynamicPartitionBp(
        input=[0.0], partitions=[0], grads_at_output=[[4.0]], num_partitions=1
    )
    assert run(op) == [[4], [0]]
    op = ops.MeshGrid([[1], [2, 3]], np.True_)
    assert op.properties_for_function() == {"cartesian": True}
    op.set_value_for("cartesian", False)
    assert (op.i_args(), run(op)[1]) == ([0], [[2, 3]])
    assert ops.LogLoss([1.0], None, [1.0]).t_args() == [ops.LogLoss.DEFAULT_EPSILON] == [1e-7]
    with pytest.raises(TypeError, match="cartesian must be a bool, got 'ij'"):
        ops.MeshGrid([[1]], "ij")


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (ops.Range, (1, 7, 2, nd.int32)),
        (ops.MeshGrid, ([[1, 2], [3]], False)),
        (ops.Unique, ([4, 4, 1],)),
        (ops.DynamicPartitionBp, ([0.0, 0.0], [1, 0], [[5.0], [6.0]], 2)),
        (ops.HuberLoss, ([3.0], 2.0, [0.0], nd.LossReduce.SUM, 0.5)),
        (ops.HingeLossBp, ([0.5], 2.0, [1.0])),
        (ops.DynamicCustomOp, ("add", [[1], [2]])),
    ],
)
def test_the_graph_may_come_first(kind, arguments):
    sd = nd.SameDiff()
    op, want = kind(sd, *arguments), nd.execute(kind(*arguments))
    assert op.same_diff is sd
    assert [x.eval().tolist() for x in op.output_variables()] == [x.tolist() for x in want]
    with pytest.raises(TypeError, match="got sd twice"):
        kind(sd, *arguments, sd=sd)


def test_the_graph_may_come_before_nothing_a_reduction_or_after_a_name():
    sd = nd.SameDiff()
    kinds = [getattr(ops, name) for name in ops.__all__ if name != "BaseLossBp"]
    assert all(x(sd).same_diff is sd for x in kinds if issubclass(x, ops.DynamicCustomOp))
    huber = ops.HuberLoss(sd, nd.LossReduce.SUM, [3.0, 0.0], 2.0, [0.0, 0.0], 0.5)
    assert huber.output_variable().eval() == 2.75
    assert ops.DynamicCustomOp("add", sd, [1, 2]).output_variable().eval() == 3


def test_a_node_follows_direct_edits_of_its_lists():
    op = ops.HuberLoss(nd.SameDiff(), [3.0], 1.0, [0.0])
    op.t_arguments[0] = 2.0
    assert op.output_variable().eval() == 4
    op.t_arguments = [3.0]
    assert op.output_variable().eval() == 4.5
    with pytest.raises(ValueError, match="t arguments"):
        op.t_arguments.append(1.0)
    assert op.t_arguments == [3.0]


def test_a_setting_that_no_list_can_hold_is_refused():
    op = DynamicCustomOp("sum", [[[1, 2], [3, 4]]])
    op.set_value_for("axis", 1)
    with pytest.raises(ValueError, match="sum: axis must be"):
        op.set_value_for("axis", ())
    assert run(op) == [[3, 7]]


def test_range_settings_may_come_one_by_one():
    op = ops.Range()
    for name, value in [("from_", 2), ("step", 3), ("to", 9), ("data_type", "int64")]:
        op.set_value_for(name, value)
    assert op.properties_for_function() == {"from_": 2, "to": 9, "step": 3, "dtype": I64}
    assert run(op) == [[2, 5, 8]]
    op = builder("range").add_integer_arguments(1, 4).build()
    op.set_value_for("to", 3)
    (out,) = nd.execute(op)
    assert (out.dtype, out.tolist()) == (I32, [1, 2])


def test_dup_is_independent():
    op = huber(reduce=LossReduce.SUM)
    twin = op.dup()
    twin.set_value_for("delta", 2)
    twin.set_input_argument(1, 2.0)
    assert type(twin) is type(op)
    assert (run(op), run(twin)) == ([4.0], [13.0])
    assert len({op, twin}) == 2


def test_each_run_allocates_its_own_outputs():
    op = ops.Unique([1, 1])
    first = nd.execute(op)
    assert op.get_output_argument(0) is first[0]
    op.set_input_arguments([4, 5, 6])
    assert run(op) == [[4, 5, 6], [0, 1, 2]]
    assert first[0].tolist() == [1]


def test_given_outputs_are_written_on_every_run():
    x, memory = nd.asarray([1.0, 2.0]), nd.zeros((2, 4))
    outputs = [memory[:, ::2], nd.zeros((2, 2), order="F")]
    op = DynamicCustomOp("meshgrid", [x, x], outputs)
    for _ in range(2):
        x += 1
        assert list(map(id, nd.execute(op))) == list(map(id, outputs))
    assert memory.tolist() == [[3, 0, 4, 0]] * 2
    assert outputs[1].tolist() == [[3, 3], [4, 4]]


def test_a_result_may_be_given_back_as_an_output():
    op = ops.L2Loss([2.0])
    (out,) = nd.execute(op)
    op.clear_arrays()
    op.add_input_argument([4.0])
    op.add_output_argument(out)
    assert nd.execute(op)[0] is out
    assert out.item() == 8


@pytest.mark.parametrize(
    "make",
    [lambda: ops.UniqueWithCounts([5.0, 6.0]), lambda: ops.HingeLossBp(*[[5.0, 6.0]] * 3)],
    ids=["primitive", "composite"],
)
@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda x: [nd.zeros(3, x.dtype)], nd.ShapeError, r"2 must have shape \(2,\), got \(3,\)"),
        (lambda x: [x.astype(nd.int8)], nd.DataTypeError, "output 2 must be .*, got int8"),
        (lambda x: [nd.broadcast_to(x[0], 2)], ValueError, "output 2 must be writable"),
        (lambda x: [], ValueError, "needs 3 output arrays, got 2"),
    ],
)
def test_a_wrong_output_stops_all_writing(make, spoil, error, message):
    *good, last = [nd.full_like(x, 9) for x in nd.execute(make())]
    op = make()
    op.add_output_argument(*good, *spoil(last))
    with pytest.raises(error, match=f"{op}: .*{message}"):
        nd.execute(op)
    assert [x.tolist() for x in good] == [[9, 9]] * 2


def test_an_output_may_overlap_an_input():
    x = nd.asarray([1.0, 2.0, 3.0])
    nd.execute(DynamicCustomOp("dynamic_stitch", [[2, 1, 0], x], [x]))
    assert x.tolist() == [3, 2, 1]


def test_in_place_calls():
    allowed = {kind for kind in CLASSES if kind().get_descriptor().allows_inplace}
    assert allowed == {ops.LogPoissonLoss, ops.WeightedCrossEntropyLoss}
    p = nd.zeros(2)
    draft = builder("log_poisson_loss").add_inputs(p, 2.0, [1, 1]).add_integer_arguments(0)
    op = draft.call_inplace(True).build()
    assert op.is_inplace_call() is op.in_place is op.inplace_call is True
    op.assert_valid_for_execution()
    assert nd.execute(op)[0] is p
    assert p.tolist() == [2, 2]
    nd.execute(op)
    np.testing.assert_allclose(p, 2 * (np.exp(2) - 2), rtol=1e-14)
    op.set_value_for("reduce", "SUM")
    with pytest.raises(nd.ShapeError, match="log_poisson_loss"):
        nd.execute(op)
    with pytest.raises(ValueError, match="meshgrid: cannot run in place"):
        builder("meshgrid").call_inplace(True)
    with pytest.raises(ValueError, match="unique: cannot run in place"):
        nd.execute(DynamicCustomOp("unique", [p], in_place=True))


def test_builder_collects_over_several_calls():
    draft = builder("Cosine_Distance_Loss").add_inputs([[1.0, 2.0]], 1.0).add_integer_arguments(1)
    with pytest.raises(ValueError, match="needs at least 3 inputs, got 2"):
        draft.build()
    with pytest.raises(ValueError, match="needs at least 2 i arguments, got 1"):
        draft.add_inputs([[3.0, 4.0]]).build()
    op = draft.add_integer_arguments(1).build()
    draft.add_integer_arguments(7)
    assert isinstance(op, ops.CosineDistanceLoss)
    assert run(op) == [-10]
    with pytest.raises(nd.UnsupportedOpError, match="no_such_op"):
        builder("no_such_op")


def test_builder_takes_every_kind_of_argument():
    out = nd.zeros(1, F32)
    draft = builder("sum").add_inputs([1, 2]).add_outputs(out).add_boolean_arguments(True)
    nd.execute(draft.add_data_type_arguments(F32).build())
    assert out.tolist() == [3]
    assert run(builder("range").add_floating_point_arguments(1, 2, 0.5).build()) == [[1, 1.5]]


def test_stated_output_shapes_are_returned_and_checked():
    stated = nd.LongShapeDescriptor.from_shape([3], I32)
    op = builder("range").add_integer_arguments(3).add_output_shape(stated).build()
    assert run(op) == [[0, 1, 2]]
    op.set_value_for("to", 4)
    assert op.calculate_output_shape() == [stated]
    with pytest.raises(nd.ShapeError, match="range: the output shapes must be"):
        nd.execute(op)
