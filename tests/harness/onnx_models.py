"""Makes, exports and runs small ONNX models."""

import io

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")


def export_model(sd, *outputs):
    file = io.BytesIO()
    sd.to_onnx(file, *outputs)
    onnx.checker.check_model(file.getvalue(), full_check=True)
    return file.getvalue()


def run_onnxruntime(model, feeds):
    ort = pytest.importorskip("onnxruntime")
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options)
    return session.run(
        None, {x.name: np.array(feeds[x.name], order="C") for x in session.get_inputs()}
    )


def parse_model(text, opset=18):
    return onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}, "local": 1]>\n{text}'
    )


def floats(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


HEADS = """g (float[B, T, 6] x) => (float[B, 3, T, 2] y, float[B, T, 6] z) <float[6] w = {1, 2, 3, 4, 5, 6}> {
    front = Shape<end = 2>(x)
    rest = Constant<value_ints = [3, 2]>()
    shape = Concat<axis = 0>(front, rest)
    scaled = Mul(x, w)
    heads = Reshape(scaled, shape)
    y = Transpose<perm = [0, 2, 1, 3]>(heads)
    zero = Constant<value_ints = [0]>()
    one = Constant<value_ints = [1]>()
    last = Slice(front, one, rest_first)
    rest_first = Constant<value_ints = [2]>()
    z = Slice(scaled, zero, last, one)
}"""


LOOP = """g (float[N] x, int64 n) => (float[N] y, float[M] sums) {
    go = Constant<value = bool {1}>()
    y, sums = Loop(n, go, x) <body = b (int64 i, bool c, float[N] v) => (bool more, float[N] next, float total) {
        total = ReduceSum<keepdims = 0>(v)
        limit = Constant<value_float = 50.0>()
        more = Less(total, limit)
        next = If(more) <then_branch = t () => (float[N] a) { a = Mul(v, x) },
                         else_branch = e () => (float[N] b) { b = Neg(v) }>
    }>
}"""
