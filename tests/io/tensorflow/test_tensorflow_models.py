"""Keras models and control flow, frozen by TensorFlow with its functions kept and with them lowered."""

import io

import numpy as np
import pytest
from support import import_peer

import nd4py as nd

pytestmark = pytest.mark.peer
tf = import_peer("tensorflow")
freezing = import_peer("tensorflow.python.framework.convert_to_constants")
layers = tf.keras.layers
rng = np.random.default_rng(3)
both_forms = pytest.mark.parametrize("lowered", [False, True], ids=["functions", "frames"])


def frozen(function, shape, lowered, **options):
    traced = tf.function(function).get_concrete_function(tf.TensorSpec(shape, name="x"))
    result = freezing.convert_variables_to_constants_v2(traced, lower_control_flow=lowered)
    sd = nd.import_tensorflow(result.graph.as_graph_def(), **options)
    assert (sd.inputs(), sd.outputs()) == (["x"], ["Identity"])
    return sd, result.outputs[0].name


def check(sd, name, function, x):
    with tf.GradientTape() as tape:
        tape.watch(given := tf.constant(x))
        want = function(given)
        loss = tf.reduce_sum(tf.sin(want))
    slope = nd.grad(lambda x: nd.sin(sd.output({"x": x}, name)[name]).sum())(nd.asarray(x))
    np.testing.assert_allclose(sd.output({"x": x}, name)[name], want, 1e-4, 1e-5)
    wanted = tape.gradient(loss, given, unconnected_gradients="zero")
    np.testing.assert_allclose(slope, tf.convert_to_tensor(wanted), 1e-3, 1e-4)


def check_weight_gradients(sd, name, model, x):
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(model(x))
    kernels = [w for w in model.trainable_variables if w.ndim > 1]
    stored = [v for v in sd.variables() if v.variable_type is nd.VariableType.VARIABLE]
    sd.set_loss_variables(name)
    found = sd.calculate_gradients({"x": x}, stored)
    for kernel, wanted in zip(kernels, tape.gradient(total, kernels), strict=True):
        (own,) = (v for v in stored if np.array_equal(v.get_arr(), kernel) and v.name in found)
        np.testing.assert_allclose(found[own.name], wanted, 1e-3, 1e-4)


MODELS = {
    "cnn": lambda: [
        layers.Input((None, None, 3)),
        layers.Conv2D(4, 3, padding="same", activation="relu"),
        layers.BatchNormalization(),
        layers.MaxPooling2D(),
        layers.SeparableConv2D(4, 3, padding="same", dilation_rate=2, activation="gelu"),
        layers.Conv2DTranspose(3, 3, 2),
        layers.UpSampling2D(),
        layers.Dropout(0.5),
        layers.GlobalAveragePooling2D(),
        layers.Dense(2),
    ],
    "lstm": lambda: [
        layers.Input((None, 3)),
        layers.Bidirectional(layers.LSTM(4, return_sequences=True)),
        layers.LayerNormalization(),
        layers.LSTM(3),
        layers.Dense(2),
    ],
    "masked": lambda: [layers.Input((None, 3)), layers.Masking(), layers.LSTM(2)],
}


@both_forms
@pytest.mark.parametrize("kind", MODELS)
def test_a_keras_model_runs_trains_and_is_saved(kind, lowered):
    tf.keras.utils.set_random_seed(0)
    model = tf.keras.Sequential(MODELS[kind]())
    sd, name = frozen(lambda x: model(x), model.input_shape, lowered, trainable=True)
    for batch, length in (1, 4), (5, 9), (8, 6):
        x = rng.normal(size=(batch, *[length] * (len(model.input_shape) - 2), 3)).astype(np.float32)
        x[0, 2:] = 0
        check(sd, name, model, x)
    check_weight_gradients(sd, name, model, x)
    nd.square(sd.get_variable(name) - 0.5).mean().rename("loss")
    sd.set_loss_variables("loss")
    before = sd.output_single({"x": x}, "loss")
    sd.fit({"x": x}, updater=nd.train.Adam(1e-3), epochs=20, batch_size=8)
    trained = sd.output_single({"x": x}, "loss")
    assert trained < before * 0.95
    sd.save(file := io.BytesIO())
    assert nd.SameDiff.load(io.BytesIO(file.getvalue())).output_single({"x": x}, "loss") == trained


def nested(x):
    total = tf.zeros_like(x[0])
    for row in x:
        for k in tf.range(2):
            if row[k] > 0:
                total += row if row[2] > 0 else tf.sin(total)
            else:
                total *= 0.5
    return total


def growing(x):
    found = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for row in x:
        if row[0] > -9:
            found = found.write(found.size(), row * 2)
    return found.concat()


def looking_back(x):
    found = tf.TensorArray(tf.float32, tf.shape(x)[0], clear_after_read=False).write(0, x[0])
    for k in tf.range(1, tf.shape(x)[0]):
        found = found.write(k, found.read(k - 1) * x[k])
    return found.stack()


def twice_per_step(x):
    found = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for k in tf.range(tf.shape(x)[0]):
        found = found.write(2 * k + 1, x[k]).write(2 * k, x[k] ** 2)
    return found.stack()


def lengthening(x):
    step = lambda k, y: (k + 1, tf.concat([y, y * x[k, 0]], 0))  # noqa: E731
    shapes = [tf.TensorShape([]), tf.TensorShape([None])]
    return tf.while_loop(lambda k, _: k < tf.shape(x)[0], step, [0, x[0]], shapes)[1]


def cases(x):
    branches = [lambda: x + 1, lambda: x * x, lambda: tf.function(tf.tanh)(x)]
    return tf.switch_case(tf.shape(x)[0] - 1, branches)


def unreachable(x):
    if tf.shape(x)[0] > 9 and x[0, 0] > 0:
        tf.Assert(False, ["never"])
        x = x + 1
    return x * x


def mapped(x):
    return tf.map_fn(lambda row: tf.scan(lambda a, b: a * b + 1, row), x)


def attention(x):
    scores = tf.einsum("ik,jk->ij", x, x) + 1e9 * (
        tf.linalg.band_part(tf.ones([len(x)] * 2), -1, 0) - 1
    )
    return tf.nn.softmax(scores) @ x


@both_forms
@pytest.mark.parametrize(
    "function",
    [
        nested,
        growing,
        looking_back,
        twice_per_step,
        lengthening,
        cases,
        mapped,
        unreachable,
        attention,
    ],
)
def test_control_flow_and_its_gradient(function, lowered):
    sd, name = frozen(function, (None, 3), lowered)
    for rows in 1, 2, 5:
        check(sd, name, function, rng.normal(size=(rows, 3)).astype(np.float32))


@both_forms
def test_an_assertion_in_a_loop_is_checked(lowered):
    def positive_sum(x):
        total = 0.0
        for value in x:
            tf.debugging.assert_positive(value, message="a term")
            total += value
        return total

    sd, name = frozen(positive_sum, (None,), lowered)
    assert sd.output_single({"x": [1, 2]}, name) == 3
    with pytest.raises(ValueError, match="a term"):
        sd.output({"x": [1, -2]}, name)


def test_random_ops_draw_anew_and_follow_their_distributions():
    def draws(x):
        shape = tf.shape(x)
        whole = tf.cast(tf.random.uniform(shape, 2, 5, tf.int32), tf.float32)
        chosen = tf.cast(
            tf.random.categorical(tf.math.log([[0.25, 0.75]]), shape[0])[0], tf.float32
        )
        counts = tf.random.poisson(shape, 4.0)
        others = (
            tf.random.gamma(shape, 2.0),
            tf.random.truncated_normal(shape),
            tf.random.shuffle(x),
        )
        return tf.stack(
            [tf.nn.dropout(x, 0.5), tf.random.normal(shape, 1), whole, chosen, counts, *others]
        )

    sd, name = frozen(draws, (None,), False)
    first, second = (sd.output_single({"x": nd.ones(20000)}, name) for _ in range(2))
    np.testing.assert_allclose(first.mean(1), [1, 1, 3, 0.75, 4, 2, 0, 1], atol=0.1)
    assert (first != second).any(1)[:-1].all()


def test_a_graph_with_variables_asks_for_its_saved_model():
    w = tf.Variable([2.0, 3.0])
    traced = tf.function(lambda x: x * w).get_concrete_function(tf.TensorSpec([2], name="x"))
    with pytest.raises(nd.UnsupportedOpError, match=r"has variables.*tf\.saved_model\.save"):
        nd.import_tensorflow(traced.graph.as_graph_def())


def test_an_op_takes_its_settings_from_a_node_def():
    node = tf.compat.v1.NodeDef(name="u", op="Unique")
    node.attr["out_idx"].type = tf.int64.as_datatype_enum
    op = nd.ops.Unique()
    op.init_from_tensorflow(node, None, node.attr, None)
    assert op.properties_for_function()["index_dtype"] is nd.int64
