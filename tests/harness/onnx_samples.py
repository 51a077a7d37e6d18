"""A small use of each ONNX op, which can be written for any op set and type."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class SampleInput:
    """Numbers from `low` to `high` in the type under test. Each is exact in every float type."""

    def __init__(self, *shape, low=-3, high=3):
        self.shape, self.low, self.high = shape, low, high

    def make(self, dtype, rng):
        if dtype.kind == "b":
            return rng.random(self.shape) < 0.5
        if dtype.kind in "iu":
            low = int(np.ceil(max(self.low, 0) if dtype.kind == "u" else self.low))
            return rng.integers(low, max(low, int(self.high)) + 1, self.shape).astype(dtype)
        return np.asarray(np.round(rng.uniform(self.low, self.high, self.shape) * 16) / 16).astype(
            dtype
        )


class Sample:
    """A keyword is an attribute or an input, whichever the op set has, or else is left out."""

    def __init__(self, *inputs, outputs=1, **named):
        self.inputs, self.outputs, self.named = inputs, outputs, named

    def build(self, schema, dtype):
        """Return the nodes, and the arrays by name."""
        rng, given = np.random.default_rng(0), list(self.inputs)
        given += [self.named.get(x.name) for x in schema.inputs[len(given) :]]
        arrays = {
            f"x{place}": x.make(dtype, rng) if isinstance(x, SampleInput) else np.asarray(x)
            for place, x in enumerate(given)
            if x is not None
        }
        names = [f"x{place}" * (x is not None) for place, x in enumerate(given)]
        while names and not names[-1]:
            names.pop()
        attributes = {k: x for k, x in self.named.items() if k in schema.attributes}
        attributes = {
            k: x.tolist() if isinstance(x, np.ndarray) else x for k, x in attributes.items()
        }
        outputs = [f"y{place}" for place in range(min(self.outputs, schema.max_output))]
        return [helper.make_node(schema.name, names, outputs, **attributes)], arrays


class Text:
    """Nodes in ONNX's syntax, from `x0` to `y0`, or a function of the op's version that gives them."""

    def __init__(self, text):
        self.text = text

    def build(self, schema, dtype):
        text = self.text(schema.since_version) if callable(self.text) else self.text
        graph = onnx.parser.parse_graph(f"g () => () {{ {text} }}")
        return list(graph.node), {"x0": SampleInput(1, 2, 3).make(dtype, np.random.default_rng(0))}


def make_model(nodes, arrays, opset, fed=("x0",), open_sizes=False):
    """Return a model whose other arrays are initializers."""
    inputs = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(x.dtype),
            [None] * x.ndim if open_sizes else x.shape,
        )
        for name, x in arrays.items()
        if name in fed
    ]
    stored = [numpy_helper.from_array(x, name) for name, x in arrays.items() if name not in fed]
    outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output]
    graph = helper.make_graph(nodes, "g", inputs, outputs, stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def f32(*values):
    return np.float32(values)


def each(names, sample):
    return dict.fromkeys(names.split(), sample)


M, IMAGE, POSITIVE = SampleInput(2, 3), SampleInput(1, 4, 4, 4), SampleInput(2, 3, low=1)
VECTOR, ONE, BYTE = SampleInput(4, low=1), np.float32(0.5), np.uint8(1)
BYTES, PLACES = np.arange(16, dtype="u1").reshape(1, 1, 4, 4), [[1, 0, 1], [0, 1, 0]]
QUANTISED = BYTES, ONE, BYTE
PAIR = "s = SequenceConstruct(x0, x0) zero = Constant<value = int64 {0}>()"
JOIN = "y0 = ConcatFromSequence<axis = 0>(t)"
NEGATE = "b (float[2, 3] row) => (float[2, 3] less) { less = Neg(row) }"

SAMPLES = {
    **each("Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Expm1 EyeLike Flatten Floor Gelu", Sample(M)),
    **each("HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu LogCumSumExp Mish Neg Not", Sample(M)),
    **each("BitwiseNot Dropout NonZero Relu Round Selu Shape Sigmoid Sign Sin Sinh Size Softplus", Sample(M)),
    **each("Softsign Swish Tan Tanh ThresholdedRelu Transpose Trilu ArgMax ArgMin LpNormalization", Sample(M)),
    **each("Acos Asin Atanh", Sample(SampleInput(2, 3, low=-0.9, high=0.9))),
    **each("Acosh Log Log1p Reciprocal Sqrt", Sample(POSITIVE)),
    **each("Add And BitwiseAnd BitwiseOr BitwiseXor Equal GeGLU Greater GreaterOrEqual Less", Sample(M, M)),
    **each("LessOrEqual Mul Or PRelu Sub SwiGLU Xor CastLike", Sample(M, M)),
    **each("Max Mean Min Sum", Sample(M, M, M)),
    **each("Div Pow", Sample(POSITIVE, POSITIVE)),
    **each("Hardmax LogSoftmax Softmax", Sample(SampleInput(2, 2, 3), axis=1)),
    **each("GlobalAveragePool GlobalLpPool GlobalMaxPool MeanVarianceNormalization", Sample(IMAGE)),
    **each("AveragePool LpPool", Sample(IMAGE, kernel_shape=[2, 2])),
    **each("DepthToSpace SpaceToDepth", Sample(IMAGE, blocksize=2)),
    **each("ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin", Sample(M, axes=[1], keepdims=0)),
    **each("ReduceProd ReduceSum ReduceSumSquare ReduceLogSum", Sample(POSITIVE, axes=[0])),
    **each("CumProd CumSum", Sample(M, 1, reverse=1)),
    **each("BlackmanWindow HammingWindow HannWindow", Sample(SampleInput(low=5, high=9))),
    **each("Conv ConvTranspose", Sample(IMAGE, SampleInput(4, 4, 2, 2), VECTOR)),
    **each("Scatter ScatterElements", Sample(M, PLACES, M)),
    **each("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", Sample(M, [0, 2], SampleInput(3, low=1))),
    **each("Bernoulli Multinomial", Sample(SampleInput(2, 3, low=0, high=1))),
    **each("RandomNormalLike RandomUniformLike", Sample(M, dtype=1)),
    **each("RandomNormal RandomUniform", Sample(shape=[2, 3])),
    **each("Resize Upsample", Sample(IMAGE, roi=f32(), scales=f32(1, 1, 2, 1.5), mode="nearest")),
    **each("Optional OptionalGetElement", Text("o = Optional(x0) y0 = OptionalGetElement(o)")),
    **each("ConcatFromSequence SequenceConstruct", Text(f"t = SequenceConstruct(x0, x0) {JOIN}")),
    **each("SequenceEmpty SequenceInsert", Text(f"s = SequenceEmpty() t = SequenceInsert(s, x0) {JOIN}")),
    "AffineGrid": Sample(SampleInput(1, 2, 3), [1, 1, 3, 2]),
    "Attention": Sample(IMAGE, IMAGE, IMAGE),
    "BatchNormalization": Sample(IMAGE, VECTOR, VECTOR, VECTOR, VECTOR),
    "BitCast": Text("y0 = BitCast<to = 6>(x0)"),
    "BitShift": Sample(POSITIVE, POSITIVE, direction="LEFT"),
    "Cast": Sample(M, to=1),
    "CausalConvWithState": Sample(SampleInput(1, 2, 4), SampleInput(2, 1, 3), outputs=2),
    "CenterCropPad": Sample(M, [3, 2]),
    "Clip": Text(lambda v: "y0 = Clip<min = 0.5>(x0)" if v < 11 else
        "a = Constant<value = float {0.5}>() y0 = Clip(x0, a)"),
    "Col2Im": Sample(SampleInput(1, 4, 4), [3, 3], [2, 2]),
    "Compress": Sample(M, [True, False, True], axis=1),
    "Concat": Sample(M, M, axis=1),
    "Constant": Text("y0 = Constant<value = float[2] {1, 2}>()"),
    "ConstantOfShape": Sample([2, 3]),
    "ConvInteger": Sample(BYTES, BYTES[..., :2, :2], BYTE),
    "DeformConv": Sample(SampleInput(1, 1, 3, 3), SampleInput(1, 1, 2, 2), SampleInput(1, 8, 2, 2, low=-1, high=1)),
    "DequantizeLinear": Sample(*QUANTISED),
    "Det": Sample(SampleInput(2, 2)),
    "DFT": Sample(SampleInput(1, 4, 1)),
    "DynamicQuantizeLinear": Sample(M, outputs=3),
    "Einsum": Sample(M, M, equation="ij,kj->ik"),
    "Expand": Sample(M, [2, 2, 3]),
    "Gather": Sample(M, [1, 0], axis=1),
    "GatherElements": Sample(M, PLACES),
    "GatherND": Sample(M, [[1, 2]]),
    "Gemm": Sample(M, M, SampleInput(2), transB=1, alpha=2.0),
    "GridSample": Sample(IMAGE, f32([[[0.25, -0.5], [1, 0]]])),
    "GroupedMatMul": Sample(M, SampleInput(2, 3, 4), [[1], [0]]),
    "GroupNormalization": Sample(IMAGE, VECTOR, VECTOR, num_groups=4),
    "GRU": Sample(SampleInput(3, 1, 2), SampleInput(1, 6, 2), SampleInput(1, 6, 2), hidden_size=2, outputs=2),
    "If": Text("""c = Constant<value = bool {1}>() y0 = If(c) <
        then_branch = a () => (float[1, 2, 3] p) { p = Neg(x0) },
        else_branch = b () => (float[1, 2, 3] q) { q = Abs(x0) }>"""),
    "InstanceNormalization": Sample(IMAGE, VECTOR, VECTOR),
    "LayerNormalization": Sample(IMAGE, VECTOR, VECTOR),
    "LinearAttention": Sample(
        *[SampleInput(1, 2, 4)] * 3, q_num_heads=2, kv_num_heads=2, update_rule="linear", outputs=2
    ),
    "Loop": Text("""n = Constant<value = int64 {2}>() c = Constant<value = bool {1}>() y0 = Loop(n, c, x0) <body =
        b (int64 i, bool d, float[1, 2, 3] v) => (bool e, float[1, 2, 3] w) { e = Identity(d) w = Add(v, x0) }>"""),
    "LRN": Sample(IMAGE, size=3),
    "LSTM": Sample(SampleInput(3, 1, 2), SampleInput(1, 8, 2), SampleInput(1, 8, 2), hidden_size=2, outputs=3),
    "MatMul": Sample(M, SampleInput(3, 2)),
    "MatMulInteger": Sample(BYTES, BYTES, BYTE),
    "MaxPool": Sample(IMAGE, kernel_shape=[2, 2], outputs=2),
    "MaxUnpool": Sample(SampleInput(1, 1, 1, 2), [[[[1, 6]]]], kernel_shape=[2, 2], strides=[2, 2]),
    "MelWeightMatrix": Sample(4, 16, 8000, np.float32(0), np.float32(4000)),
    "Mod": Sample(M, POSITIVE, fmod=1),
    "NonMaxSuppression": Sample(f32([[0, 0, 2, 2], [0, 0, 2, 3]]), f32([[1, 2]]), [2], f32(0.5)),
    "OneHot": Sample([1, 0], 3, f32(2, 5)),
    "OptionalHasElement": Text("o = Optional(x0) y0 = OptionalHasElement(o)"),
    "Pack": Sample(BYTES, bits=4),
    "Pad": Sample(M, pads=[0, 1, 1, 0]),
    "QLinearConv": Sample(*QUANTISED, BYTES[..., :2, :2], ONE, BYTE, ONE, BYTE),
    "QLinearMatMul": Sample(*QUANTISED, *QUANTISED, np.float32(3), BYTE),
    "QuantizeLinear": Sample(f32(1, 3.2), ONE, BYTE),
    "Range": Sample(SampleInput(low=0, high=1), SampleInput(low=5, high=7), SampleInput(low=1, high=2)),
    "Reshape": Sample(M, [0, -1, 1]),
    "ReverseSequence": Sample(M, [1, 2, 2]),
    "RMSNormalization": Sample(IMAGE, VECTOR),
    "RNN": Sample(SampleInput(3, 1, 2), SampleInput(1, 2, 2), SampleInput(1, 2, 2), hidden_size=2, outputs=2),
    "RoiAlign": Sample(IMAGE, SampleInput(1, 4, low=1, high=1), [0], sampling_ratio=2),
    "RotaryEmbedding": Sample(IMAGE, SampleInput(1, 4, 2), SampleInput(1, 4, 2)),
    "Scan": Text(lambda v: f"y0 = Scan<num_scan_inputs = 1, body = {NEGATE}>(x0)" if v > 8 else
        f'y0 = Scan<num_scan_inputs = 1, body = {NEGATE.replace("2, 3", "3")}>("", x0)'),
    "ScatterND": Sample(M, [[1]], SampleInput(1, 3)),
    "SequenceAt": Text(f"{PAIR} y0 = SequenceAt(s, zero)"),
    "SequenceErase": Text(f"{PAIR} t = SequenceErase(s, zero) {JOIN}"),
    "SequenceLength": Text(f"{PAIR} y0 = SequenceLength(s)"),
    "SequenceMap": Text(f"{PAIR} t = SequenceMap<body = {NEGATE.replace('[', '[1, ')}>(s) {JOIN}"),
    "Shrink": Sample(M, bias=1.0, lambd=1.5),
    "Slice": Sample(M, starts=[1], ends=[3], axes=[1]),
    "Split": Sample(M, axis=1, split=[1, 2], outputs=2),
    "SplitToSequence": Text(f"t = SplitToSequence<axis = 2>(x0) {JOIN}"),
    "Squeeze": Sample(IMAGE, axes=[0]),
    "STFT": Sample(SampleInput(1, 8, 1), 2, VECTOR),
    "TensorScatter": Sample(IMAGE, SampleInput(1, 4, 1, 4), [2]),
    "Tile": Sample(M, [2, 1]),
    "TopK": Sample(M, k=2, K=[2], outputs=2),
    "Unique": Sample(M, outputs=4),
    "Unpack": Sample(BYTES, 8, bits=4),
    "Unsqueeze": Sample(M, axes=[1]),
    "Where": Sample([True, False, True], M, M),
}  # fmt: skip
