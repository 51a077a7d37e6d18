"""The ONNX importer beyond single ops: sizes, control flow, functions, users' ops and bad files."""

import itertools
import pickle

import numpy as np
import pytest
from onnx_models import HEADS, LOOP, floats, parse_model
from support import assert_close, run_python

import nd4py as nd

onnx = pytest.importorskip("onnx")
Reference = pytest.importorskip("onnx.reference").ReferenceEvaluator


def assert_as_reference(model, *feeds):
    sd = nd.import_onnx(model.SerializeToString())
    for graph, feed in itertools.product((sd, pickle.loads(pickle.dumps(sd))), feeds):
        for got, want in zip(
            graph.output(feed).values(), Reference(model).run(None, feed), strict=True
        ):
            assert_close(got, want, 64)
    return sd


def test_sizes_stay_symbolic_and_their_arithmetic_leaves_the_plan():
    model = parse_model(HEADS)
    sd = nd.import_onnx(model)  # its nodes are out of order, too
    model.graph.node.insert(0, model.graph.node.pop(9))
    assert_as_reference(model, {"x": floats(2, 5, 6)}, {"x": floats(1, 1, 6)})
    assert sd.get_variable("y").shape == (None, 3, None, 2)
    assert [step.op for step in sd.plan({"x": floats(2, 5, 6)}).steps] == [
        "multiply",
        "template",  # which reads the open sizes from the input
        "reshape_like",
        "transpose",
    ]
    assert nd.import_onnx(model, input_shapes={"x": (4, None, 6)}).get_variable("y").shape == (
        4,
        3,
        None,
        2,
    )


def test_weights_can_be_trained():
    fixed, trained = (nd.import_onnx(parse_model(HEADS), trainable=flag) for flag in (False, True))
    assert [sd.get_variable("w").variable_type.name for sd in (fixed, trained)] == [
        "CONSTANT",
        "VARIABLE",
    ]
    trained.set_loss_variables("z")
    assert trained.calculate_gradients({"x": np.ones((2, 3, 6))}, "w")["w"].tolist() == [6] * 6


def test_a_loop_with_a_branch_has_gradients():
    x = np.array([2.0, 3.0], np.float32)
    sd = nd.import_onnx(parse_model(LOOP))
    assert [[y.tolist() for y in sd.output({"x": x, "n": n}).values()] for n in (0, 2, 9)] == [
        [[2, 3], []],
        [[8, 27], [5, 13]],
        [[-16, -81], [5, 13, 35, 97]],
    ]
    sd.set_loss_variables("y")
    assert sd.calculate_gradients({"x": x, "n": 2}, "x")["x"].tolist() == [12, 27]


def test_local_functions_with_attributes():
    text = """g (float[N] x) => (float[N] y) { h = local.Leaky<slope = 0.5>(x)  y = local.Twice(h) }
    <domain: "local", opset_import: ["": 18]> Leaky<slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }
    <domain: "local", opset_import: ["": 18, "local": 1]> Twice (a) => (b) { c = local.Leaky(a)  b = Add(c, c) }"""
    assert_close(
        nd.import_onnx(parse_model(text)).output({"x": [-4, 1]})["y"], np.float32([-0.04, 2])
    )


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, "y = Slice<starts = [1], ends = [-1], axes = [2]>(x)"),
        (7, 'y = Pad<pads = [0, 0, 1, 2, 0, 0, 2, 1], mode = "reflect">(x)'),
        (9, "y = ReduceMean<axes = [1, 3], keepdims = 0>(x)"),
        (9, "y, z = TopK<k = 2, axis = 2>(x)"),
        (10, "y = Clip<min = -0.5>(x)"),
        (11, "y = Unsqueeze<axes = [-1, 0]>(x)"),
        (11, "y, z = Split<axis = 2, split = [1, 4]>(x)"),
        (18, "y = ReduceMax<keepdims = 0>(x)"),
        (18, "y = DepthToSpace<blocksize = 2>(x)"),
        (
            18,
            "s = SequenceConstruct(x, x) t = SequenceInsert(s, x) y = ConcatFromSequence<axis = 1, new_axis = 1>(t)",
        ),
    ],
)
def test_older_forms_with_unknown_sizes(opset, body):
    assert_as_reference(
        parse_model(f"g (float[N, C, H, W] x) => (float[] y) {{ {body} }}", opset),
        {"x": floats(2, 4, 5, 3)},
    )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "coordinates", ["half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric"]
)
@pytest.mark.parametrize("antialias", [0, 1])
def test_constant_scales_resize_as_fed_ones_do(mode, coordinates, antialias):
    settings = f'mode = "{mode}", coordinate_transformation_mode = "{coordinates}"'
    node = f"y = Resize<{settings}, antialias = {antialias * (mode != 'nearest')}>(x, , s)"
    fed = nd.import_onnx(
        parse_model(f"g (float[N, C, H, W] x, float[4] s) => (float[] y) {{ {node} }}", 19)
    )
    stored = parse_model(
        f"g (float[N, C, H, W] x) => (float[] y) <float[4] s = {{1, 1, 0.6, 2.25}}> {{ {node} }}",
        19,
    )
    x = floats(1, 2, 9, 7)
    assert_close(
        nd.import_onnx(stored).output({"x": x})["y"],
        fed.output({"x": x, "s": [1, 1, 0.6, 2.25]})["y"],
        64,
        cancels=True,
    )


def test_draws_differ_from_run_to_run():
    sd = nd.import_onnx(
        parse_model(
            "g (float[N] x) => (float[N] y) { y = RandomNormalLike<mean = 3.0, scale = 0.5>(x) }"
        )
    )
    first, second = (sd.output({"x": nd.zeros(4000)})["y"] for _ in range(2))
    assert (first != second).any()
    np.testing.assert_allclose([first.mean(), first.std()], [3, 0.5], atol=0.06)


def test_all_that_is_unsupported_is_named_at_once():
    text = """g (float[N] x, string s) => (float[N] y) {
        [first] a = local.Mystery(x)
        [second] b = local.Riddle(a)
        [third] c = Relu<loudly = 1>(x)
        [fourth] d = RandomUniformLike<seed = 1.0>(x)
        y = Add(b, c)
    }"""
    with pytest.raises(nd.UnsupportedOpError) as caught:
        nd.import_onnx(parse_model(text))
    assert list(caught.value.ops.values()) == [["s"], ["first"], ["second"], ["third"], ["fourth"]]
    for part in (
        "strings",
        "local::Mystery (in 'first')",
        "Relu: cannot honour the attribute loudly=1",
        "seed",
    ):
        assert part in str(caught.value)


SCALE = "g (float[N] x) => (float[N] y) { y = local.Scale<factor = 3.0>(x) }"


def test_a_user_converts_an_op_by_a_function():
    sd = nd.import_onnx(
        parse_model(SCALE),
        ops={"local::Scale": lambda node: node.inputs[0] * node.attribute("factor")},
    )
    assert sd.output({"x": [2]})["y"].tolist() == [6]


def test_a_user_converts_an_op_by_a_class():
    class Scale(nd.DynamicCustomOp, name="imported.scale", onnx="local::Scale"):
        infer = staticmethod(lambda x, **_: (x.dtype, x.shape))
        compute = staticmethod(lambda x, *, factor=1.0: x * factor)

    assert (
        Scale().onnx_name(),
        nd.import_onnx(parse_model(SCALE)).output({"x": [2]})["y"].tolist(),
    ) == ("local::Scale", [6])

    class Shift(nd.DynamicCustomOp, name="imported.shift"):
        infer = staticmethod(lambda x, **_: (x.dtype, x.shape))
        compute = staticmethod(lambda x, *, by=0.0: x + by)

        def onnx_name(self):
            return "local::Scale"

        def init_from_onnx(self, node, sd, attributes, graph):
            self.by = attributes["factor"] * 10

    assert nd.import_onnx(parse_model(SCALE)).output({"x": [2]})["y"].tolist() == [32]


def test_an_op_object_reads_a_node_by_its_mappings():
    op = nd.DynamicCustomOp("astype")
    op.init_from_onnx(onnx.helper.make_node("Cast", ["x"], ["y"], to=onnx.TensorProto.INT16))
    assert op.properties_for_function()["dtype"] is nd.int16
    assert op.mappings_for_function()["Cast"]["dtype"][1:4] == ("DstT", None, "to")


def with_external_data(folder, location=None, size=None):
    model = parse_model("g (float[N] x) => (float[N] y) { y = Mul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([2, 3]), "w"))
    path = folder / "a model é" / "m.onnx"
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    (folder / "w.bin").write_bytes((path.parent / "w.bin").read_bytes())
    (path.parent / "link.bin").symlink_to(folder / "w.bin")
    model.graph.initializer[0].external_data[0].value = location or "w.bin"
    path.write_bytes(model.SerializeToString())
    (path.parent / "w.bin").write_bytes((folder / "w.bin").read_bytes()[:size])
    return path


def test_external_data(tmp_path):
    path = with_external_data(tmp_path)
    assert nd.import_onnx(path).output({"x": [1, 10]})["y"].tolist() == [2, 30]
    with pytest.raises(nd.FormatError, match="must be given by its path"):
        nd.import_onnx(path.read_bytes())


@pytest.mark.parametrize(
    ("location", "size", "message"),
    [
        ("../w.bin", None, "inside the model's folder"),
        ("link.bin", None, "inside the model's folder"),
        ("gone.bin", None, "needs the file 'gone.bin'"),
        (None, 5, "is cut off"),
    ],
)
def test_bad_external_data(tmp_path, location, size, message):
    with pytest.raises(nd.FormatError, match=message):
        nd.import_onnx(with_external_data(tmp_path, location, size))


def misshapen():
    model = parse_model(HEADS)
    model.graph.initializer[0].dims[0] = 7
    return model


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "got an empty file"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"\n\x10\n\x01x\x12\x0bPlaceholder", "got a TensorFlow graph"),
        (b"<!DOCTYPE html>", "got text that starts with"),
        (parse_model(HEADS).SerializeToString()[:200], "cut off"),
        (parse_model(HEADS).SerializeToString()[:-17], "cut off"),
        (misshapen(), "'w' needs 7 numbers for float32 of shape"),
        (parse_model("g (float x) => (float y) { a = Add(x, y)  y = Neg(a) }"), "must have no cycle"),
        (parse_model("g (float x) => (float y) { y = Add(x, ghost) }"), "nothing gives the tensor 'ghost'"),
        (parse_model("g (float[3] x) => (int64 y) <int64 i = {14}> { s = Shape(x)  y = Gather(s, i) }"), "got 14"),
        (parse_model("g (float x) => (float y) { y = Add(x) }"), "Add node 'y': add: needs 2 inputs"),
        (parse_model("g (float[2] x, float[3] z) => (float y) { y = Add(x, z) }"), r"Add node 'y': .*\(2,\)"),
        (
            parse_model("""g (float x) => (float y) { y = local.F(x) }
                <domain: "local", opset_import: ["local": 1]> F (a) => (b) { b = local.F(a) }"""),
            "may nest 32 deep",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_bad_files(source, message):
    with pytest.raises(nd.FormatError, match=message):
        nd.import_onnx(source)


def test_op_sets_out_of_range_and_inputs_without_a_rank():
    with pytest.raises(nd.UnsupportedOpError, match=r"an op set from 7 to .*, got 1000; upgrade"):
        nd.import_onnx(parse_model("g (float x) => (float y) { y = Neg(x) }", 1000))
    with pytest.raises(nd.GraphError, match="pass input_shapes"):
        nd.import_onnx(parse_model("g (float[] x) => (float[] y) { y = Neg(x) }"))


def test_a_missing_extra_names_its_install_command():
    code = "import sys; sys.modules['onnx'] = None; import nd4py as nd\n"
    code += "for call in (nd.import_onnx, nd.SameDiff().to_onnx):\n try: call(b'')\n except ImportError as e: print(e)"
    assert run_python(code).stdout.count("pip install '.[onnx]'") == 2


def test_a_resize_to_open_sizes_has_a_gradient_and_its_scales_do_not_train():
    model = parse_model("""g (float[N, 1, H, W] x) => (float[N, 1, H, W] y)
        <float[4] scales = {1, 1, 0.5, 0.5}, float[1] w = {3}> {
        small = Resize(x, , scales)  scaled = Mul(small, w)  sizes = Shape(x)
        y = Resize<mode = "linear">(scaled, , , sizes) }""")
    sd = nd.import_onnx(model, trainable=True)
    sd.set_loss_variables(sd.get_variable("y").sum())
    x = np.ones((1, 1, 4, 4), np.float32)
    assert [v.name for v in sd.variables() if v.variable_type is nd.VariableType.VARIABLE] == ["w"]
    assert sd.calculate_gradients({"x": x}, "w")["w"].tolist() == [16]
    assert sd.calculate_gradients({"x": x}, "x")["x"].sum() == 48


SCALED = "g (float[N] x) => (float[N] y) { y = local.Scale(x) }"


@pytest.mark.parametrize(
    ("converter", "kind", "message"),
    [
        (lambda node: node.atribute("factor"), AttributeError, "in your converter of local::Scale"),
        (lambda node: None, TypeError, "converter of local::Scale must return .* got NoneType"),
        (lambda node: np.ones(2), TypeError, "got ndarray"),
        (lambda node: node.inputs * 2, ValueError, "1 in all, got 2"),
    ],
)
def test_a_converter_s_mistake_is_not_blamed_on_the_model(converter, kind, message):
    with pytest.raises(kind, match=message) as caught:
        nd.import_onnx(parse_model(SCALED), ops={"local::Scale": converter})
    assert caught.type is kind


@pytest.mark.parametrize("key", ["Scale", "local.Scale"])
def test_a_misspelt_key_gets_a_hint(key):
    with pytest.raises(nd.UnsupportedOpError, match=f"must be 'local::Scale', got '{key}'"):
        nd.import_onnx(parse_model(SCALED), ops={key: lambda node: node.inputs[0]})
