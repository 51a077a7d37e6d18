"""SavedModels that TensorFlow and Keras write."""

import io

import numpy as np
import pytest
from support import import_peer, write_to_bytes

import nd4py as nd

pytestmark = pytest.mark.peer
tf = import_peer("tensorflow")
keras, layers = tf.keras, tf.keras.layers
rng = np.random.default_rng(5)
ROWS = tf.TensorSpec([None, 2], name="x")


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


def tokens(batch, length):
    x = rng.integers(1, 10, (batch, length), np.int32)
    x[0, length // 2 :] = 0
    return x


def list_trainable(sd):
    return {x.name for x in sd.variables() if x.variable_type is nd.VariableType.VARIABLE}


def convolutional():
    stack = [
        keras.Input((None, None, 3), name="x"),
        frozen := layers.Conv2D(4, 3, padding="same"),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.MaxPooling2D(),
        layers.Dropout(0.3),
        layers.SeparableConv2D(4, 2),
        layers.GlobalAveragePooling2D(),
        layers.Dense(3, activation="softmax"),
    ]
    model = keras.Sequential(stack)
    frozen.trainable = False
    return model, [normal(2, 8, 8, 3), normal(3, 6, 9, 3)]


def recurrent():
    stack = [
        keras.Input((None,), dtype="int32", name="x"),
        layers.Embedding(10, 4, mask_zero=True),
        layers.Bidirectional(layers.LSTM(3, return_sequences=True, dropout=0.1)),
        layers.GRU(3),
        layers.Dense(2),
    ]
    return keras.Sequential(stack), [tokens(3, 5), tokens(2, 8)]


def attention():
    x = keras.Input((None,), dtype="int32", name="x")
    h = layers.Embedding(10, 8, mask_zero=True)(x)
    h = layers.LayerNormalization()(h + layers.MultiHeadAttention(2, 4)(h, h, use_causal_mask=True))
    h = layers.Attention(use_scale=True)([h, h])
    y = layers.Dense(3, activation="gelu")(layers.GlobalAveragePooling1D()(h))
    return keras.Model(x, y), [tokens(3, 5), tokens(2, 8)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("make", [convolutional, recurrent, attention])
def test_a_keras_model_runs_trains_and_exports(make, tmp_path):
    keras.utils.set_random_seed(0)
    model, batches = make()
    for weight in model.weights:
        weight.assign(weight + 0.2 * np.abs(normal(*weight.shape)))
    model.export(str(tmp_path), verbose=False)
    sd = nd.import_tensorflow(tmp_path, trainable=True)
    assert (sd.inputs(), sd.outputs()) == (["x"], ["output_0"])
    names = [weight.path for weight in model.trainable_variables]
    assert list_trainable(sd) == set(names)
    saved = nd.SameDiff.load(io.BytesIO(write_to_bytes(sd.save)))
    session = import_peer("onnxruntime").InferenceSession(write_to_bytes(sd.to_onnx))
    sd.set_loss_variables(nd.sin(sd.get_variable("output_0")).sum())
    for x in batches:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(want := model(x)))
        results = [graph.output({"x": x})["output_0"] for graph in (sd, saved)]
        for got in *results, *session.run(None, {"x": x}):
            np.testing.assert_allclose(got, want, 1e-4, 1e-5)
        found = sd.calculate_gradients({"x": x}, *names)
        for name, slope in zip(names, tape.gradient(loss, model.trainable_variables), strict=True):
            np.testing.assert_allclose(found[name], tf.convert_to_tensor(slope), 1e-3, 1e-5)
    sd.fit({"x": x}, updater=nd.train.Sgd(1e-3), epochs=5)
    assert nd.sin(sd.output({"x": x})["output_0"]).sum() < float(loss)


def test_a_keras_model_that_tensorflow_saves(tmp_path):
    model, (x, _) = convolutional()
    model.layers[0].trainable = True
    tf.saved_model.save(model, str(tmp_path))
    sd = nd.import_tensorflow(tmp_path, trainable=True)
    assert list_trainable(sd) == {weight.path for weight in model.trainable_variables}
    np.testing.assert_allclose(sd.output({"inputs": x})["output_0"], model(x), 1e-4, 1e-5)


class Module(tf.Module):
    def __init__(self):
        self.table = tf.Variable(normal(4, 2), name="table")
        self.gates = [tf.Variable(0.5), tf.Variable(2.0, trainable=False)]
        self.steps, self.on = tf.Variable(3), tf.Variable([True, False])
        self.offset, self.note = tf.constant([1.0, 2.0]), tf.Variable("unused")

    @tf.function(input_signature=[ROWS])
    def loop(self, x):
        for step in tf.range(self.steps):
            x = tf.tanh(x * self.gates[1] + tf.gather(self.table, step))
        return {"y": tf.where(self.on, x, self.offset), "rows": self.table.gather_nd([[1], [3]])}

    @tf.function(input_signature=[ROWS])
    def branch(self, x):
        return x * self.gates[0] if self.gates[0] > 0 else -x

    @tf.function
    def __call__(self, pair, double=False):
        return self.branch(pair["a"]) + self.offset, pair["b"] * (1 + double)


def test_signatures_of_a_module(tmp_path):
    module, x = Module(), normal(3, 2)
    tf.saved_model.save(module, str(tmp_path), {"loop": module.loop, "branch": module.branch})
    with pytest.raises(nd.GraphError, match=r"(?s)'branch'.*'loop'"):
        nd.import_tensorflow(tmp_path)
    sd = nd.import_tensorflow(tmp_path, signature="loop", trainable=True)
    assert list_trainable(sd) == {"table"}
    for name, want in module.loop(x).items():
        np.testing.assert_allclose(sd.output({"x": x})[name], want, 1e-5, 1e-6)
    sd = nd.import_tensorflow(tmp_path, signature="branch", trainable=True)
    np.testing.assert_array_equal(sd.output({"x": x})["output_0"], x / 2)
    sd.get_variable("gates/0").set_array(nd.float32(-3))
    np.testing.assert_array_equal(sd.output({"x": x})["output_0"], -x)


def test_a_module_without_signatures(tmp_path):
    module, pair = Module(), {"a": normal(1, 2), "b": normal(3)}
    results = [module(pair, double) for double in (False, True)]
    tf.saved_model.save(module, str(tmp_path))
    for number, wanted in enumerate(results):
        sd = nd.import_tensorflow(tmp_path, signature=f"__call__.trace_{number}")
        for got, want in zip(sd.output(pair).values(), wanted, strict=True):
            np.testing.assert_allclose(got, want, 1e-6)


def test_shards_and_slices(tmp_path):
    module = tf.Module()
    module.w = tf.Variable(normal(2, 300))
    module.f = tf.function(lambda x: x @ module.w, input_signature=[ROWS])
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=500)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    tf.saved_model.save(module, str(tmp_path), module.f, options)
    assert len(list(tmp_path.glob("variables/*.data-*"))) > 2
    np.testing.assert_array_equal(
        nd.import_tensorflow(tmp_path).get_variable("w").get_arr(), module.w
    )


def test_tensorflow_1(tmp_path):
    v1, data = tf.compat.v1, normal(3, 2)
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 2])
        w = v1.get_variable("w", [2, 200], partitioner=v1.fixed_size_partitioner(2, 1))
        y = x @ w + v1.get_variable("b", [200], trainable=False, use_resource=False)
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "model"), {"x": x}, {"y": y})
        want = session.run(y, {x: data})
    sd = nd.import_tensorflow(tmp_path / "model", trainable=True)
    assert list_trainable(sd) == {"w/part_0", "w/part_1"}
    np.testing.assert_allclose(sd.output({"x": data})["y"], want, 1e-5, 1e-6)


def test_state_tables_and_assets_are_named(tmp_path):
    module = tf.Module()
    (tmp_path / "number.txt").write_text("1")
    module.asset = tf.saved_model.Asset(str(tmp_path / "number.txt"))
    module.total = tf.Variable(0.0, name="total")
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2.0]), 0.0)

    def step(x):
        for row in x:
            module.total.assign_add(row[0])
        number = tf.strings.to_number(tf.io.read_file(module.asset))
        return module.total + 0, module.table.lookup(tf.cast(x, tf.int32)), number

    module.step = tf.function(step, input_signature=[ROWS])
    tf.saved_model.save(module, str(tmp_path / "model"))
    for signature in None, "step":
        with pytest.raises(nd.UnsupportedOpError) as caught:
            nd.import_tensorflow(tmp_path / "model", signature=signature)
        for name in "LookupTableFindV2", "ReadFile":
            assert name in str(caught.value)


def test_a_custom_gradient_is_not_lost_in_training(tmp_path):
    reverse = tf.custom_gradient(lambda x: (tf.identity(x), lambda slope: -slope))
    module, x = tf.Module(), normal(3, 2)
    module.w = tf.Variable(2.0)
    module.reverse = tf.function(lambda x: reverse(x * module.w), input_signature=[ROWS])
    module.silu = tf.function(lambda x: tf.nn.silu(x * module.w), input_signature=[ROWS])
    tf.saved_model.save(module, str(tmp_path))
    sd = nd.import_tensorflow(tmp_path, signature="reverse")
    np.testing.assert_array_equal(sd.output({"x": x})["output_0"], 2 * x)
    with pytest.raises(nd.UnsupportedOpError, match="no custom gradient"):
        nd.import_tensorflow(tmp_path, signature="reverse", trainable=True)
    sd = nd.import_tensorflow(tmp_path, signature="silu", trainable=True)
    np.testing.assert_allclose(sd.output({"x": x})["output_0"], tf.nn.silu(2 * x), 1e-5)
