"""Importing TensorFlow graphs without TensorFlow, from text that is written here."""

import io
import sys

import numpy as np
import pytest
from graph_defs import (
    DENSE,
    FLOAT,
    INT,
    calls,
    const,
    frame,
    function,
    functions,
    node,
    placeholder,
    switch,
    tensor,
)

import nd4py as nd

text_format = pytest.importorskip("google.protobuf.text_format")
from nd4py._io.tensorflow.proto import make_message  # noqa: E402


def load(*nodes, **options):
    return nd.import_tensorflow("".join(nodes).encode(), **options)


BINARY = text_format.Parse(DENSE, make_message("Graph")).SerializeToString()


@pytest.mark.parametrize(
    "data",
    [
        BINARY,
        DENSE.encode("utf-16"),
        (DENSE + "versions { producer: 9 } debug_info { later: NEW }")
        .replace("\n", "\r\n")
        .encode("utf-8-sig"),
    ],
    ids=["binary", "utf-16", "windows"],
)
def test_every_encoding_and_source(data, tmp_path):
    (path := tmp_path / "model.pb").write_bytes(data)
    for source in data, path, str(path), io.BytesIO(data):
        sd = nd.import_tensorflow(source)
        assert (sd.inputs(), sd.outputs()) == (["x"], ["y"])
        np.testing.assert_allclose(sd.output({"x:0": [[-1, 0.625]]}, "y:0")["y:0"], [[0.25, -0.1]])


def test_weights_keep_their_names_and_can_be_trained():
    assert load(DENSE).get_variable("w").variable_type is nd.VariableType.CONSTANT
    sd = load(DENSE, trainable=True)
    assert sd.get_variable("w").variable_type is nd.VariableType.VARIABLE
    sd.set_loss_variables("y")
    assert sd.calculate_gradients({"x": [[1, 2]]}, "w:0")["w:0"].tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize(
    ("dtype", "values", "wanted"),
    [
        ("FLOAT", "float_val: [1, 2]", np.float32([1, 2, 2])),
        ("INT64", "", np.int64([0, 0, 0])),
        ("HALF", "half_val: 15360", np.float16([1, 1, 1])),
        ("COMPLEX64", "scomplex_val: [1, 2]", np.complex64([1 + 2j] * 3)),
        ("BOOL", r'tensor_content: "\002\000\001"', np.array([True, False, True])),
        ("INT16", r'tensor_content: "\001\000\377\377\000\001"', np.int16([1, -1, 256])),
    ],
)
def test_the_forms_of_a_tensor(dtype, values, wanted):
    found = load(node("c", "Const", value=tensor(dtype, [3], values))).get_variable("c").get_arr()
    np.testing.assert_array_equal(np.asarray(found), wanted, strict=True)


def test_shape_arithmetic_keeps_known_sizes():
    sd = load(
        placeholder("x", -1, 3, 4),
        node("shape", "Shape", "x"),
        *(const(name, value) for name, value in [("zero", [0]), ("one", [1]), ("rest", -1)]),
        node("batch", "StridedSlice", "shape", "zero", "one", "one", shrink_axis_mask="i: 1"),
        node("new", "Pack", "batch", "rest"),
        node("y", "Reshape", "x", "new"),
    )
    assert sd.get_variable("y").shape == (None, 12)
    assert [sd.output({"x": nd.ones((n, 3, 4))})["y"].shape for n in (1, 5)] == [(1, 12), (5, 12)]


def test_inputs_without_a_rank_or_with_a_default():
    nodes = node("x", "Placeholder", dtype=FLOAT), const("two", 2.0)
    nodes += node("k", "PlaceholderWithDefault", "two", dtype=FLOAT), node("y", "Mul", "x", "k")
    with pytest.raises(nd.GraphError, match=r"rank of its input 'x'.*input_shapes"):
        load(*nodes)
    assert load(*nodes, input_shapes={"x:0": [None]}).output({"x": [3]})["y"].tolist() == [6]
    assert load(*nodes, input_shapes={"x": (), "k": ()}).output({"x": 3, "k": 5})["y"] == 15


def test_only_the_live_side_of_a_switch_runs_and_is_checked():
    sd = load(*switch())
    assert [x.item() for x in sd.output({"x": -1, "p": False}, "m", "m:1").values()] == [7, 1]
    sd.set_loss_variables("m")
    assert sd.calculate_gradients({"x": 4, "p": True}, "x")["x"] == 0.25
    with pytest.raises(ValueError, match="the log"):
        sd.output({"x": -1, "p": True})


def test_an_assertion_guards_what_depends_on_it():
    sd = load(
        placeholder("p", dtype="type: DT_BOOL"),
        node("text", "Const", value=tensor("STRING", [], 'string_val: "100%s sure"')),
        node("check", "Assert", "p", "text"),
        node("group", "NoOp", "^check"),
        const("c", 3, "^group"),
        node("y", "Identity", "c"),
    )
    assert sd.output({"p": True})["y"] == 3
    with pytest.raises(ValueError, match="100%s sure"):
        sd.output({"p": False})


def test_a_frame_fills_a_growing_tensor_array():
    sd = load(*frame())
    assert [sd.output({"x": 2, "n": n})["y"].tolist() for n in (0, 3)] == [[], [2, 4, 8]]
    sd.set_loss_variables("y")
    assert sd.calculate_gradients({"x": 2, "n": 3}, "x")["x"] == 1 + 4 + 12


def test_functions_in_loops_and_branches():
    sd = load(*functions())
    found = sd.output({"x": 1, "k": 10, "v": [1, 5, 2]})
    assert {name: x.tolist() for name, x in found.items()} == {"loop": 27, "y": [1], "direct": [1]}
    assert sd.output_single({"x": 0, "v": [1]}, "y").tolist() == [-1, -1]


def test_a_fused_product():
    names = 'list { s: ["BiasAdd", "Relu"] }'
    sd = load(
        DENSE, const("b", [1.0, -9.0]), node("z", "_FusedMatMul", "x", "w", "b", fused_ops=names)
    )
    assert sd.output_single({"x": [[1, 1]]}, "z").tolist() == [[5, 0]]


def test_the_statistics_of_a_batch_norm_are_not_trained():
    sd = load(
        placeholder("x", 1, 1, 1, 1),
        *(const(name, [1.0]) for name in ("scale", "offset", "mean", "variance", "other")),
        const("eps", 0.001),
        node(
            "y",
            "FusedBatchNorm",
            "x",
            "scale",
            "offset",
            "mean",
            "variance",
            is_training="b: false",
        ),
        node("read", "Identity", "other"),
        node("sum", "AddV2", "read", "eps"),
        node("z", "Rsqrt", "sum"),
        trainable=True,
    )
    trained = {x.name for x in sd.variables() if x.variable_type is nd.VariableType.VARIABLE}
    assert trained == {"scale", "offset"}


def test_seeds_make_draws_repeatable():
    nodes = const("n", [4]), node("y", "RandomUniform", "n", dtype=FLOAT, seed="i: 5")
    first, second = load(*nodes), load(*nodes)
    draws = [sd.output({})["y"].tolist() for sd in (first, second, first)]
    assert draws[0] == draws[1] != draws[2]


def test_all_that_is_unsupported_is_reported_at_once():
    with pytest.raises(nd.UnsupportedOpError) as caught:
        load(
            placeholder("x", 2),
            node("a", "Strange", "x"),
            node("b", "Stranger", "a"),
            node("c", "Relu", "x", colour='s: "red"'),
            node("d", "PartitionedCall", "b", **calls(f="f")),
            node("v", "VariableV2"),
            f"library {{ {function('f', 'x', ['e:y:0'], node('e', 'Hidden', 'x'))} }}",
        )
    for part in "Strange (in 'a')", "Stranger (in 'b')", "colour='red'", "Hidden", "freeze it":
        assert part in str(caught.value)


def test_a_user_converts_an_op():
    ops = {"Scale": lambda node: node.inputs[0] * node.attribute("by")}
    assert (
        load(placeholder("x"), node("y", "Scale", "x", by="f: 2.5"), ops=ops).output({"x": 2})["y"]
        == 5
    )


def test_an_op_takes_its_settings_from_a_node_def():
    graph = text_format.Parse(
        node("u", "Unique", "x", out_idx="type: DT_INT64"), make_message("Graph")
    )
    op = nd.ops.Unique()
    op.init_from_tensorflow(graph.node[0])
    assert op.properties_for_function()["index_dtype"] is nd.int64


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "an empty file"),
        (BINARY[:-9], "cut off"),
        (DENSE[:-9], "cut off"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d\n", "Git LFS"),
        (b"\x08\x08\x12\x07pytorch", "ONNX model"),
        (b"\x08\x01\x12\x00", "must be a SavedModel"),
        (node("y", "Neg", "x"), "none for 'x'"),
        (placeholder("x") + placeholder("x"), "'x' twice"),
        (placeholder("x") + node("y", "Neg", "x:1"), "output 1 of 'x'"),
        (node("a", "Neg", "b") + node("b", "Neg", "a"), "no cycle"),
        (node("s", "Switch"), "needs 2 inputs"),
        (
            node("c", "Const", value=tensor("FLOAT", [2], 'tensor_content: "abcd"')),
            "8 bytes, got 4",
        ),
        (node("c", "Const", value=tensor("FLOAT", [1], "float_val: [1, 2]")), "1 values, got 2"),
        (placeholder("a", 2) + placeholder("b", 3) + node("y", "Add", "a", "b"), "Add node 'y'"),
    ],
    ids=lambda value: value if len(value) < 22 and isinstance(value, str) else "",
)
def test_a_bad_file_is_named(data, message):
    with pytest.raises(nd.FormatError, match=message):
        nd.import_tensorflow(data.encode() if isinstance(data, str) else data)


def test_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "google.protobuf.message_factory", None)
    with pytest.raises(ImportError, match=r"install .\.\[tensorflow\]"):
        load(DENSE)


def test_an_l2_loss_is_no_part_of_the_objective():
    sd = nd.import_tensorflow((placeholder("x", 2) + node("y", "L2Loss", "x")).encode())
    assert sd.output({"x": [3, 4]})["y"] == 12.5
    with pytest.raises(nd.GraphError, match="needs a loss"):
        sd.calculate_gradients({"x": [3, 4]}, "x")
    nd.loss.absolute_difference([0.0, 0.0], sd.get_variable("x"))
    assert sd.calculate_gradients({"x": [3, 4]}, "x")["x"].tolist() == [0.5, 0.5]


def test_a_large_constant_of_one_value_takes_no_memory():
    text = node("c", "Const", value=tensor("FLOAT", [2**40, 2], "float_val: 3"))
    text += placeholder("i", dtype=INT) + node("y", "Gather", "c", "i")
    assert nd.import_tensorflow(text.encode()).output({"i": 7})["y"].tolist() == [3, 3]
