"""What a graph keeps of its model: inputs and their defaults, names, metadata, statistics and what was read."""

import copy
import io
import pickle

import numpy as np
import pytest
from onnx_models import export_model, onnx, parse_model, run_onnxruntime

import nd4py as nd


def reload(sd):
    sd.save(file := io.BytesIO())
    return nd.SameDiff.load(io.BytesIO(file.getvalue()))


@pytest.fixture(
    params=[lambda sd: sd, reload, copy.deepcopy, lambda sd: pickle.loads(pickle.dumps(sd))]
)
def copy_of(request):
    return request.param


def describe(values):
    return [
        (x.name, [n.dim_param or n.dim_value for n in x.type.tensor_type.shape.dim]) for x in values
    ]


def test_an_export_keeps_the_interface(copy_of):
    model = parse_model("""net (bool[n0] spare, float[batch, time, 2] x, float[K] k) => (float[batch, time, 2] y,
        int64[3, found] places) <float[1] k = {2}> { y = Mul(x, k)  places = NonZero(x) }""")
    model.doc_string, model.domain, model.model_version = "Doubles.", "org.example", 7
    model.graph.doc_string = "é"
    onnx.helper.set_model_props(model, {"labels": "a,b", "empty": ""})
    sd = copy_of(nd.import_onnx(model))
    (sd.get_variable("y").sum() * sd.placeholder("extra", nd.float32, (None,))).rename("z")
    written = onnx.load_from_string(export_model(sd))
    assert describe(written.graph.input) == describe(model.graph.input)
    assert describe(written.graph.output) == describe(model.graph.output)
    assert list(written.metadata_props) == list(model.metadata_props)
    assert (written.doc_string, written.domain, written.model_version) == (
        "Doubles.",
        "org.example",
        7,
    )
    assert (written.graph.name, written.graph.doc_string) == ("net", "é")
    feeds = {"spare": [True], "x": np.ones((1, 1, 2), "f")}
    assert run_onnxruntime(written.SerializeToString(), feeds)[0].tolist() == [[[2, 2]]]
    assert describe(onnx.load_from_string(export_model(sd, "z")).graph.input)[3:] == [
        ("extra", ["n1"])
    ]


DEFAULTS = """g (float[N] x, float[K] k, int64[2] shape) => (float[A, B] y)
    <float[1] k = {2}, int64[2] shape = {1, -1}> { scaled = Mul(x, k)  y = Reshape(scaled, shape) }"""


@pytest.mark.parametrize("exports", [False, True])
def test_an_input_with_a_default_may_be_fed(copy_of, exports):
    sd = copy_of(nd.import_onnx(parse_model(DEFAULTS)))
    sd = nd.import_onnx(export_model(sd)) if exports else sd
    assert sd.inputs() == ["x"]
    for feeds, want in (
        ({}, [[6, 8]]),
        ({"k": [5, 10], "shape": [2, 1]}, [[15], [40]]),
        ({}, [[6, 8]]),
    ):
        assert sd.output({"x": [3, 4], **feeds})["y"].tolist() == want
    slope = nd.grad(lambda k: sd.output({"x": [3, 4], "k": k})["y"].sum())(nd.ones(2, nd.float32))
    assert slope.tolist() == [3, 4]
    with pytest.raises(nd.ShapeError, match=r"'shape' must have shape \(2,\)"):
        sd.output({"x": [3], "shape": [1]})


def test_a_default_can_be_set_fixed_or_trained():
    sd, data = nd.import_onnx(parse_model(DEFAULTS)), {"x": [1.0]}
    sd.get_variable("k").set_array([3])
    with pytest.raises(nd.ShapeError, match=r"must have shape \(1,\)"):
        sd.get_variable("k").set_array([3, 4])
    assert sd.output(data)["y"].item() == 3
    sd.set_loss_variables(sd.get_variable("y") * sd.var("w", nd.ones((), nd.float32)))
    sd.fit(data | {"k": [0.5]}, updater=nd.train.Sgd(1.0))
    assert [sd.get_variable(name).get_arr().item() for name in "wk"] == [0.5, 3]
    sd.convert_to_variable("k")
    sd.fit(data, updater=nd.train.Sgd(1.0))
    assert sd.get_variable("k").get_arr().item() == 2.5
    with pytest.raises(nd.GraphError, match="can feed only"):
        sd.fit(data | {"k": [1.0]}, updater=nd.train.Sgd(1.0))
    sd.convert_to_constant("k", "shape")
    with pytest.raises(nd.GraphError, match="can feed only"):
        sd.output(data | {"k": [1.0]})
    assert describe(onnx.load_from_string(export_model(sd)).graph.input) == [("x", ["N"])]


def test_the_weights_that_old_files_list_as_inputs_are_constants():
    model = parse_model(DEFAULTS)
    model.ir_version = 3
    assert nd.import_onnx(model).get_variable("k").variable_type is nd.VariableType.CONSTANT


def test_a_default_that_a_converter_must_know_cannot_be_fed():
    model = parse_model(
        "g (float[1] x, float k) => (float[1] y) <float k = {2}> { y = local.Scale(x, k) }"
    )
    sd = nd.import_onnx(
        model, ops={"local::Scale": lambda node: node.inputs[0] * node.constant(1).item()}
    )
    assert sd.output({"x": [3]})["y"].item() == 6
    with pytest.raises(nd.GraphError, match="can feed only"):
        sd.output({"x": [3], "k": 5})


def test_a_default_whose_length_decides_a_rank_is_a_constant():
    sd = nd.import_onnx(parse_model(DEFAULTS.replace("int64[2] shape)", "int64[R] shape)")))
    assert sd.get_variable("shape").variable_type is nd.VariableType.CONSTANT
    assert sd.output({"x": [3, 4]})["y"].tolist() == [[6, 8]]


READ = """g (float[2] x) => (float[] y, float[] z, float[] chosen, int64[] count, float[] picked)
    <float[1] scales = {1.5}, float limit = {1}, float zero = {0}, float[2] twice = {4, 4}, int64[1] place = {1}> {
    big = Resize(x, , scales)  y = Mul(big, scales)
    is_on = Greater(limit, zero)
    z = If(is_on) <then_branch = a () => (float[] p) { p = Neg(x) }, else_branch = b () => (float[] q) { q = Abs(x) }>
    chosen = Unique<sorted = 0>(twice)  count = Shape(chosen)
    picked = Gather(x, place) }"""


@pytest.mark.parametrize("name", ["scales", "limit", "twice"])
def test_what_the_import_has_read_cannot_change(copy_of, name):
    sd = copy_of(nd.import_onnx(parse_model(READ), trainable=True))
    with pytest.raises(
        nd.GraphError, match=f"convert_to_variable: .*'{name}'.*built into the graph"
    ):
        sd.convert_to_variable("place", name)
    assert {x.variable_type for x in map(sd.get_variable, (name, "place"))} == {
        nd.VariableType.CONSTANT
    }
    sd.convert_to_variable("place")
    sd.get_variable("place").set_array([0])
    assert sd.output({"x": [5, 6]})["picked"].item() == 5


def test_what_the_import_has_read_takes_only_a_type_that_keeps_its_values():
    sd = nd.import_onnx(parse_model(READ))
    sd.convert_data_types({"scales": nd.float64})
    with pytest.raises(nd.GraphError, match=r"convert_data_types: .*'scales'"):
        sd.convert_data_types({"scales": nd.int32})


def list_trained(sd):
    return {x.name for x in sd.variables() if x.variable_type is nd.VariableType.VARIABLE}


NORM = "y = BatchNormalization(h, gamma, beta, mean, var)"
ROOT = "v = Add(var, eps)  s = Sqrt(v)  scale = Div(gamma, s)"


@pytest.mark.parametrize(
    "body",
    [
        NORM,
        "y = BatchNormalization<training_mode = 1>(h, gamma, beta, mean, var)",
        "m = Identity(mean)  n = Cast<to = 1>(m)  " + NORM.replace("mean", "n"),
        f"{ROOT}  c = Sub(h, mean)  a = Mul(c, scale)  y = Add(a, beta)",
        f"{ROOT}  a = Mul(h, scale)  b = Mul(mean, scale)  c = Sub(beta, b)  y = Add(a, c)",
        f"{ROOT}  a = Mul(h, scale)  m = Neg(mean)  b = Mul(m, scale)  c = Add(b, beta)  y = Add(a, c)",
        "s = Sqrt(var)  t = Max(s, eps)  c = Sub(h, mean)  n = Div(c, t)  a = Mul(n, gamma)  y = Add(a, beta)",
        "c = Sub(h, mean)  n = Div(c, var)  a = Mul(n, gamma)  y = Add(a, beta)",
        f"""y = If(flag) <then_branch = a () => (float[] p) {{ {ROOT}  c = Sub(h, mean)  d = Mul(c, scale)
            p = Add(d, beta) }}, else_branch = b () => (float[] q) {{ q = Neg(h) }}>""",
    ],
)
def test_statistics_do_not_train(body):
    stored = ", ".join(
        f"float[2] {name} = {{1, 2}}" for name in ("w", "bias", "gamma", "beta", "mean", "var")
    )
    text = f"""g (float[N, 2] x, bool flag) => (float[] y) <{stored}, float eps = {{0.1}}> {{
        product = Mul(x, w)  h = Add(product, bias)  {body} }}"""
    sd = nd.import_onnx(parse_model(text), trainable=True)
    assert list_trained(sd) == {"w", "bias", "gamma", "beta"}


def make_graph_def(constants, steps):
    """Each step is a node's name, its op and its inputs."""
    kind = 'attr { key: "dtype" value { type: DT_FLOAT } }'
    text = f'node {{ name: "x" op: "Placeholder" {kind} }}'
    for name, size in constants.items():
        shape = f"tensor_shape {{ dim {{ size: {size} }} }}" if size else "tensor_shape {}"
        value = f'attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT {shape} float_val: 0.1 }} }} }}'
        text += f'node {{ name: "{name}" op: "Const" {kind} {value} }}'
    for name, op_type, *inputs in map(str.split, steps):
        text += (
            f'node {{ name: "{name}" op: "{op_type}" '
            + "".join(f'input: "{x}" ' for x in inputs)
            + "}"
        )
    return text.encode()


def test_the_statistics_of_a_frozen_keras_batch_norm_do_not_train():
    steps = [
        "m Identity mean",
        "v AddV2 var eps",
        "r Rsqrt v",
        "scale Mul r gamma",
        "a Mul x scale",
    ]
    steps += ["b Mul m scale", "c Sub beta b", "y AddV2 a c"]
    text = make_graph_def({"gamma": 2, "beta": 2, "mean": 2, "var": 2, "eps": 0}, steps)
    sd = nd.import_tensorflow(text, input_shapes={"x": (None, 2)}, trainable=True)
    assert list_trained(sd) == {"gamma", "beta"}


def test_tensorflow_floors_the_rounded_quotient():
    text = make_graph_def({"tenth": 0}, ["y FloorDiv x tenth"])
    sd = nd.import_tensorflow(text, input_shapes={"x": (None,)})
    assert sd.output({"x": [2, -2, 0.25]})["y"].tolist() == [20, -20, 2]


@pytest.mark.parametrize(
    ("producer", "slopes"),
    [("pytorch", {"gain": 24, "bias": 4, "last": 6}), ("other", {"last": 6})],
)
def test_parameters_that_pytorch_merged_train_apart(producer, slopes, copy_of):
    model = parse_model("""net (float[1, 1] x) => (float[1, 1] y) <float[1] one = {1}, float[1] zero = {0},
        float[1] last = {4}> { variance = Identity(one)  gain = Identity(one)  bias = Identity(zero)
        normal = BatchNormalization<epsilon = 0.0>(x, gain, bias, zero, variance)
        same = Identity(last)  y = Mul(normal, same) }""")
    model.graph.node[-2].output[0] = model.graph.node[-1].input[1] = "onnx::Mul_7"  # a second use
    model.producer_name = producer
    sd = copy_of(nd.import_onnx(model, trainable=True))
    sd.set_loss_variables("y")
    names = [x.name for x in sd.variables() if x.variable_type is nd.VariableType.VARIABLE]
    found = sd.calculate_gradients({"x": [[6]]}, *names)
    assert {name: x.item() for name, x in found.items()} == slopes
