"""Quantised models and onnxruntime's own ops, against onnxruntime."""

import itertools

import numpy as np
import pytest
from onnx_models import onnx

import nd4py as nd
from nd4py._io.onnx.export import model as exporting

ort = pytest.importorskip("onnxruntime")
RNG = np.random.default_rng(0)


def real(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def codes(dtype, *shape):
    """Signed ones have 7 bits, beyond which onnxruntime saturates on some CPUs."""
    return np.asarray(RNG.integers(*((-64, 64) if dtype == "int8" else (0, 256)), shape), dtype)


def scale(*shape):
    return np.asarray(RNG.uniform(0.01, 0.02, shape), np.float32)


def make_model(nodes, arrays, fed, outputs):
    """The arrays that are not `fed` are initializers. The first size of the first feed is open."""
    inputs = [
        onnx.helper.make_tensor_value_info(
            name,
            onnx.helper.np_dtype_to_tensor_dtype(x.dtype),
            [None, *x.shape[1:]] if name == fed[0] else x.shape,
        )
        for name, x in arrays.items()
        if name in fed
    ]
    stored = [
        onnx.numpy_helper.from_array(x, name) for name, x in arrays.items() if name not in fed
    ]
    graph = onnx.helper.make_graph(
        nodes, "g", inputs, [onnx.ValueInfoProto(name=n) for n in outputs], stored
    )
    sets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
    return onnx.helper.make_model(graph, opset_imports=sets, ir_version=10).SerializeToString()


def compare(data, feeds, tolerance=2e-5):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    sd = nd.import_onnx(data)
    for got, want in zip(
        sd.output(feeds).values(), ort.InferenceSession(data, options).run(None, feeds), strict=True
    ):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        limit = (
            tolerance * (1 + abs(want).max()) if want.dtype.kind == "f" else int(want.itemsize == 1)
        )
        np.testing.assert_allclose(np.asarray(got, float), want, atol=limit, rtol=0)
    return sd


def check(op, *inputs, outputs=("y",), domain="com.microsoft", tolerance=2e-5, **attributes):
    names = ["" if x is None else f"x{place}" for place, x in enumerate(inputs)]
    arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    node = onnx.helper.make_node(op, names, outputs, domain=domain, **attributes)
    fed = [next(name for name, x in arrays.items() if x.ndim)]
    data = make_model([node], arrays, fed, list(filter(None, outputs)))
    return compare(data, {name: arrays[name] for name in fed}, tolerance)


def list_ops(sd, x):
    return [step.op for step in sd.plan({sd.inputs()[0]: x}).steps]


def test_fused_activations_and_products():
    x, bias = real(2, 3, 8), real(8)
    for op, *rest in (
        ["Gelu"],
        ["FastGelu"],
        ["FastGelu", bias],
        ["BiasGelu", bias],
        ["QuickGelu"],
    ):
        check(op, x, *rest)
    check("FusedMatMul", x, real(2, 5, 3), transA=1, transB=1, alpha=0.5)
    check("FusedMatMul", x, real(8, 3, 4), transBatchA=1, transBatchB=1)
    check(
        "FusedGemm",
        x[0],
        real(5, 8),
        real(5),
        transB=1,
        activation="LeakyRelu",
        activation_alpha=0.3,
    )
    check(
        "FusedConv",
        x,
        real(4, 3, 3),
        real(4),
        activation="Clip",
        activation_params=[-1.0, 2.0],
        pads=[1, 1],
    )


def test_norms():
    x, skip, (gamma, beta, bias), outputs = (
        real(2, 3, 8),
        real(2, 3, 8),
        real(3, 8),
        ("y", "", "", "sum"),
    )
    check("SimplifiedLayerNormalization", x, gamma, domain="", epsilon=0.1)
    check("SkipLayerNormalization", x, skip, gamma, beta, bias, outputs=outputs)
    check("SkipLayerNormalization", x, skip[0], gamma)
    check("SkipSimplifiedLayerNormalization", x, skip, gamma, bias, outputs=outputs, epsilon=0.1)
    ids, mask = np.int32([[1, 4, 2], [0, 3, 3]]), np.int32([[1, 1, 1], [1, 0, 0]])
    check(
        "EmbedLayerNormalization",
        ids,
        mask,
        real(5, 8),
        real(4, 8),
        real(2, 8),
        gamma,
        beta,
        mask,
        outputs=("y", "n"),
    )


@pytest.mark.parametrize(
    ("bits", "block", "depth"), [(4, 32, 96), (4, 16, 40), (8, 32, 64), (4, 128, 384)]
)
@pytest.mark.parametrize("zeros", [None, "packed", "floats"])
@pytest.mark.parametrize("rows", [1, 9])
def test_matmul_n_bits(bits, block, depth, zeros, rows):
    groups = -(-depth // block)
    given = {"packed": codes("uint8", 7, -(-groups * bits // 8)), "floats": real(7, groups) + 8}
    if (bits, zeros) != (8, "floats"):  # which onnxruntime lacks
        x, w = real(rows, depth), codes("uint8", 7, groups, block * bits // 8)
        inputs = x, w, scale(7, groups), given.get(zeros), None, real(7)
        sd = check("MatMulNBits", *inputs, K=depth, N=7, bits=bits, block_size=block)
        assert "quantized_matmul" in list_ops(sd, x)


@pytest.mark.parametrize("has_zeros", [False, True])
def test_gather_block_quantized(has_zeros):
    zeros = codes("uint8", 5, 2) if has_zeros else None
    check(
        "GatherBlockQuantized", codes("uint8", 5, 24), [[4, 0]], scale(5, 3), zeros, block_size=16
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_integer_products(dtype):
    a, b, zeros = codes("uint8", 2, 3, 70), codes(dtype, 70, 5), (codes("uint8"), codes(dtype, 5))
    assert "integer_matmul" in list_ops(check("MatMulInteger", a, b, *zeros, domain=""), a)
    check("DynamicQuantizeMatMul", real(2, 3, 70), b, scale(5), zeros[1], real(5))
    check("MatMulIntegerToFloat", a, b, scale(), scale(5), *zeros, real(5))
    gemm = a[0], scale(), zeros[0], b.T.copy(), scale(5), zeros[1], np.int32([1, 2, 3, 4, 500])
    check("QGemm", *gemm, transB=1)
    check("QGemm", *gemm, scale() * 9, codes("uint8"), transB=1)
    for x in (real(4, 9), np.zeros((2, 2), np.float32), abs(real(3))):
        sd = check("DynamicQuantizeLinear", x, outputs=("y", "scale", "zero"), domain="")
    assert [y.tolist() for y in sd.output({"x0": x[:0]}).values()] == [[], 1, 0]


@pytest.mark.parametrize(
    ("shapes", "attributes"),
    [
        (((2, 30, 11), (5, 30, 3)), {"pads": [2, 1], "dilations": [2]}),
        (((2, 12, 7, 8), (4, 12, 3, 2)), {"pads": [1, 0, 2, 1], "strides": [2, 3]}),
        (((1, 70, 3, 4), (3, 70, 1, 1)), {}),
        (((1, 4, 6, 6), (4, 2, 3, 3)), {"group": 2}),
        (((1, 9, 6, 6), (4, 9, 3, 3)), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ],
)
def test_integer_convolutions(shapes, attributes):
    x, w = (codes("uint8", *shape) for shape in shapes)
    check("ConvInteger", x, w, codes("uint8"), codes("uint8"), domain="", **attributes)


def test_other_quantised_ops():
    a, b, out = ([codes("uint8", 2, 3, 4), scale(), codes("uint8")] for _ in range(3))
    for op in ("QLinearAdd", "QLinearMul"):
        check(op, *a, *b, *out[1:])
    for op in ("QLinearSigmoid", "QLinearLeakyRelu", "QLinearGlobalAveragePool"):
        check(op, *a, *out[1:])
    for opset in (11, 13):
        check("QLinearSoftmax", *a, np.float32(1 / 256), np.uint8(0), axis=1, opset=opset)
    for last in (0, 1):
        check("QLinearAveragePool", *a, *out[1:], kernel_shape=[2], pads=[1, 0], channels_last=last)
    check("QLinearConcat", *out[1:], *a, *b, axis=0)


@pytest.mark.parametrize("columns", [(), (64,)])
def test_a_quantised_lstm(columns):
    weights = codes("int8", 2, 70, 64), codes("int8", 2, 16, 64), real(2, 128)
    ranges = [
        x for _ in range(2) for x in (scale(2, *columns) / 4, np.zeros((2, *columns), np.int8))
    ]
    inputs = real(5, 1, 70), *weights, None, real(2, 1, 16), real(2, 1, 16), None, *ranges
    options = {"direction": "bidirectional", "hidden_size": 16, "tolerance": 2e-3}
    check("DynamicQuantizeLSTM", *inputs, outputs=("y", "h", "c"), **options)


@pytest.mark.parametrize(
    ("op", "shapes", "axis", "block", "attributes"),
    [
        ("MatMul", [(3, 64), (64, 5), ()], 1, 0, {}),
        ("MatMul", [(3, 64), (64, 5), (5,)], 1, 0, {}),
        ("MatMul", [(3, 64), (64, 5), (2, 5)], 0, 32, {}),
        ("Gemm", [(3, 64), (5, 64), (5,)], 0, 0, {"transB": 1}),
        ("Conv", [(2, 8, 5, 5), (3, 8, 3, 3), (3,)], 0, 0, {"pads": [1] * 4}),
    ],
)
@pytest.mark.parametrize(
    ("dtype", "both"), list(itertools.product(("int8", "uint8"), (False, True)))
)
def test_dequantised_operands_stay_bytes(op, shapes, axis, block, attributes, dtype, both):
    arrays = {
        "x": real(*shapes[0]),
        "s": scale(),
        "z": codes("uint8"),
        "w": codes(dtype, *shapes[1]),
    }
    arrays |= {"t": scale(*shapes[2]), "u": codes(dtype, *shapes[2])}
    nodes = [
        onnx.helper.make_node("QuantizeLinear", ["x", "s", "z"], ["q"]),
        onnx.helper.make_node("DequantizeLinear", ["q", "s", "z"], ["a"]),
        onnx.helper.make_node(
            "DequantizeLinear", ["w", "t", "u"], ["b"], axis=axis, block_size=block
        ),
        onnx.helper.make_node(op, ["a" if both else "x", "b"], ["y"], **attributes),
    ]
    sd = compare(make_model(nodes, arrays, ["x"], ["y"]), {"x": arrays["x"]})
    assert nd.array_equal(sd.get_variable("w").get_arr(), arrays["w"])
    if both or op != "Conv":
        assert ("integer_matmul" if both and not block else "quantized_matmul") in list_ops(
            sd, arrays["x"]
        )


@pytest.mark.parametrize("kind", [onnx.TensorProto.INT4, onnx.TensorProto.UINT4])
@pytest.mark.parametrize(("depth", "width"), [(33, 3), (128, 48)])
def test_weights_of_a_4_bit_type(kind, depth, width):
    dtype, blocks = onnx.helper.tensor_dtype_to_np_dtype(kind), -(-depth // 32)
    own = "int8" if kind == onnx.TensorProto.INT4 else "uint8"
    arrays = {"x": real(3, depth), "t": scale(blocks, width)}
    arrays["w"] = (codes(own, depth, width) >> 4).astype(dtype)
    arrays["u"] = (codes(own, blocks, width) >> 4).astype(dtype)
    nodes = [
        onnx.helper.make_node("DequantizeLinear", ["w", "t", "u"], ["b"], axis=0, block_size=32),
        onnx.helper.make_node("MatMul", ["x", "b"], ["y"]),
    ]
    compare(make_model(nodes, arrays, ["x"], ["y"]), {"x": arrays["x"]})
    nodes.append(
        onnx.helper.make_node("QuantizeLinear", ["b", "t", "u"], ["q"], axis=0, block_size=32)
    )
    with pytest.raises(nd.UnsupportedOpError, match="8 bits or fewer"):
        nd.import_onnx(make_model(nodes, arrays, ["x"], ["y", "q"]))


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    places = np.array([[3, 4, 5], [0, 1, 7]])
    check(
        "RotaryEmbedding", real(2, 3, 16), places, real(9, 4), real(9, 4), interleaved=interleaved
    )
    check("RotaryEmbedding", real(2, 2, 3, 8), [2], real(9, 4), real(9, 4), interleaved=interleaved)
    options = {"interleaved": interleaved, "num_heads": 2, "rotary_embedding_dim": 4}
    check("RotaryEmbedding", real(2, 3, 16), places, real(9, 2), real(9, 2), **options)


MASKS = [None, np.int32([7, 4]), np.int32([[1] * 7, [0, 1, 1, 0, 1, 1, 1]])]


@pytest.mark.parametrize(("mask", "causal"), list(itertools.product(MASKS, (0, 1))))
def test_multi_head_attention(mask, causal):
    options, past = {"num_heads": 2, "unidirectional": causal}, real(2, 2, 2, 4, 4)
    inputs = *real(3, 2, 3, 8), real(24), mask, real(1, 2, 3, 7), *past
    check("MultiHeadAttention", *inputs, outputs=("y", "keys", "values"), **options)
    check(
        "MultiHeadAttention",
        real(2, 3, 8),
        *real(2, 2, 2, 7, 4),
        None,
        mask,
        num_heads=2,
        scale=0.3,
    )
    check(
        "Attention",
        real(2, 3, 5),
        real(5, 24),
        real(24),
        mask,
        past,
        outputs=("y", "present"),
        **options,
    )
    quantised = (
        codes("uint8", 2, 7, 5),
        codes("int8", 5, 24),
        real(24),
        scale(),
        scale(),
        mask,
        codes("uint8"),
    )
    check("QAttention", *quantised, **options)


@pytest.mark.parametrize(
    ("count", "held", "totals"),
    [(5, 0, [5, 5]), (1, 6, [7, 7]), (1, 6, [7, 3]), (3, 4, [7]), (1, 12, [5, 5])],
)
@pytest.mark.parametrize(
    "options", [{}, {"do_rotary": 1}, {"local_window_size": 3}, {"packed": 1, "scale": 0.1}]
)
def test_group_query_attention(count, held, totals, options):
    batch, options = len(totals), dict(options)
    new = [real(batch, count, 16 * heads) for heads in (4, 2, 2)]
    new = [np.concatenate(new, 2), None, None] if options.pop("packed", 0) else new
    past = (
        real(2, batch, 2, held, 16)
        * (np.arange(held) < np.reshape(totals, (-1, 1, 1)) - count)[..., None]
    )
    lengths = np.int32(totals) - 1, np.int32(max(totals))
    inputs = *new, *past, *lengths, *(real(2, 12, 8) if "do_rotary" in options else ())
    check(
        "GroupQueryAttention",
        *inputs,
        outputs=("y", "keys", "values"),
        num_heads=4,
        kv_num_heads=2,
        **options,
    )


def test_the_spectrum_of_a_signal_with_two_axes():
    check("STFT", real(2, 40), np.int64(5), real(20), np.int64(20), domain="")
    sd = check("STFT", np.float32([[-1] * 4]), np.int64(4), None, np.int64(4), domain="")
    mean = sd.output({"x0": [[-1.0] * 4]})["y"][0, 0, 0]
    assert mean[0] == -4
    assert 0 < mean[1] < 1e-37


def test_a_narrow_table_is_looked_up_before_it_is_widened():
    arrays = {"ids": np.array([3, -1]), "w": codes("int8", 3000, 100), "s": scale(100)}
    nodes = [
        onnx.helper.make_node("DequantizeLinear", ["w", "s"], ["t"]),
        onnx.helper.make_node("Gather", ["t", "ids"], ["y"]),
    ]
    sd = compare(make_model(nodes, arrays, ["ids"], ["y"]), {"ids": arrays["ids"]})
    assert "float32[3000, 100]" not in str(sd.plan({"ids": arrays["ids"]}))


def test_large_arrays_are_exported_beside_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "_LARGEST", 1000)
    sd, x, path = nd.SameDiff(), real(2, 70), tmp_path / "net.onnx"
    y = (
        sd.placeholder("x", nd.float32, (None, 70))
        @ sd.var("w", real(70, 30))
        @ sd.constant("u", real(50, 30).T)
    )
    (y + sd.var("b", real(50))).rename("y")
    sd.to_onnx(path)
    assert path.stat().st_size < 2000 < (tmp_path / "net.onnx.data").stat().st_size
    onnx.checker.check_model(path, full_check=True)
    for got in (
        ort.InferenceSession(path).run(None, {"x": x})[0],
        nd.import_onnx(path).output({"x": x})["y"],
    ):
        np.testing.assert_allclose(got, sd.output({"x": x}, "y")["y"], atol=1e-3)
    with (
        pytest.raises(nd.UnsupportedOpError, match="need a second file"),
        open(tmp_path / "b", "wb") as stream,
    ):
        sd.to_onnx(stream)
