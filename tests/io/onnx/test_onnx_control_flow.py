"""Imported branches whose ranks differ, and sequences whose lengths only a run knows."""

import io
import pickle

import numpy as np
import pytest
from onnx_models import floats, parse_model

import nd4py as nd

SQUEEZE = """<int64[1] one = {1}, float[2, 3] w = {1, 2, 3, 4, 5, 6}> {
    shape = Shape(x)  length = Gather(shape, one)  is_one = Equal(length, one)
    h = If(is_one) <then_branch = a () => (float[] p) { p = Squeeze(x, one) },
                    else_branch = b () => (float[] q) { q = Identity(x) }>"""


def import_squeeze(rest, result="float[]", sizes="B, T, 2"):
    return nd.import_onnx(parse_model(f"g (float[{sizes}] x) => ({result} y) {SQUEEZE} {rest} }}"))


def make_copies(sd):
    sd.to_onnx(file := io.BytesIO())
    return sd, pickle.loads(pickle.dumps(sd)), nd.import_onnx(file.getvalue())


@pytest.mark.parametrize(("sizes", "shape"), [("B, 1, 2", (None, 2)), ("B, 3, 2", (None, 3, 2))])
def test_a_known_size_beside_an_open_one_decides_a_branch(sizes, shape):
    assert import_squeeze("y = Neg(h)", sizes=sizes).get_variable("y").shape == shape


@pytest.mark.parametrize(
    ("rest", "formula"),
    [
        ("m = MatMul(h, w)  r = Relu(m)  y = Flatten(r)", lambda h, w: np.maximum(h @ w, 0).reshape(4, -1)),
        ("s = Shape(h)  n = Neg(h)  r = Reshape(n, s)  d = Sub(h, r)  y = Flatten(d)",
         lambda h, _: 2 * h.reshape(4, -1)),
        ("s = Shape(h)  y = Cast<to = 1>(s)", lambda h, _: h.shape),
    ],
)  # fmt: skip
def test_both_ranks_run_until_they_agree_again(rest, formula):
    for sd in make_copies(import_squeeze(rest)):
        for x in (floats(4, 1, 2), floats(4, 3, 2)):
            want = formula(x[:, 0] if x.shape[1] == 1 else x, np.arange(1, 7).reshape(2, 3))
            np.testing.assert_allclose(sd.output({"x": x})["y"], want, 1e-5)


def test_a_gradient_passes_through_either_rank():
    sd = import_squeeze("m = Mul(h, h)  y = ReduceSum<keepdims = 0>(m)")
    sd.set_loss_variables("y")
    for x in (floats(4, 1, 2), floats(4, 3, 2)):
        np.testing.assert_allclose(sd.calculate_gradients({"x": x}, "x")["x"], 2 * x)


@pytest.mark.parametrize(
    ("rest", "result", "good", "bad", "shape"),
    [
        ("y = Neg(h)", "float[B, T, 2]", 3, 1, (4, 3, 2)),
        ("y = Neg(h)", "float[B, 2]", 1, 3, (4, 2)),
        ("y = Transpose<perm = [1, 0]>(h)", "float[]", 1, 3, (2, 4)),
        ("y = Transpose<perm = [2, 0, 1]>(h)", "float[]", 3, 1, (2, 4, 3)),
    ],
)
def test_a_rank_that_the_model_cannot_take_is_an_error_of_the_run(rest, result, good, bad, shape):
    sd = import_squeeze(rest, result)
    assert sd.output({"x": floats(4, good, 2)})["y"].shape == shape
    with pytest.raises(ValueError, match=r"needs the result of \d axes here.*input_shapes"):
        sd.output({"x": floats(4, bad, 2)})
    with pytest.raises((IndexError, ValueError)):
        make_copies(sd)[2].output({"x": floats(4, bad, 2)})


def import_loop(start, step, end):
    return nd.import_onnx(
        parse_model(f"""g (int64 n, float[A, B] x) => (float[] y)
        <bool yes = {{1}}, int64 zero = {{0}}, int64 last = {{-1}}, int64[1] axis = {{1}}, int64[1] front = {{0}}> {{
        first = {start}
        rows = Loop(n, yes, first) <body = b (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {{
            d = Identity(c)  k = Cast<to = 1>(i)  scaled = Mul(x, k)  {step} }}>
        {end} }}""")
    )


APPEND, STACK = (
    "t = SequenceInsert(s, scaled)",
    "y = ConcatFromSequence<axis = 0, new_axis = 1>(rows)",
)
GROW = "j = Unsqueeze(i, front)  part = Slice(x, front, j, axis)  t = SequenceInsert(s, part)"


@pytest.mark.parametrize(
    ("start", "step", "end", "formula"),
    [
        ("SequenceEmpty()", APPEND, STACK, lambda x: [0 * x, x, 2 * x]),
        ("SequenceEmpty()", "t = SequenceInsert(s, scaled, zero)", STACK, lambda x: [2 * x, x, 0 * x]),
        ("SequenceEmpty()", APPEND, STACK.replace("= 0", "= -1"), lambda x: np.stack([0 * x, x, 2 * x], -1)),
        ("SequenceEmpty()", APPEND, "y = ConcatFromSequence<axis = 0>(rows)", lambda x: np.vstack([0 * x, x, 2 * x])),
        ("SequenceEmpty()", GROW, "y = ConcatFromSequence<axis = 1>(rows)", lambda x: x[:, [0, 0, 1]]),
        ("SequenceEmpty()", GROW, "y = SequenceAt(rows, last)", lambda x: x[:, :2]),
        ("SequenceEmpty()", APPEND, "y = SequenceLength(rows)", lambda _: 3),
        ("SequenceConstruct(x)", "a = SequenceAt(s, i)  b = Add(a, a)  t = SequenceInsert(s, b)", STACK,
         lambda x: [x, 2 * x, 4 * x, 8 * x]),
        ("SplitToSequence<keepdims = 0>(x)", "t = SequenceErase(s, zero)", STACK, lambda x: x[3:]),
        ("SplitToSequence<axis = 1>(x)", "t = SequenceErase(s)", "y = SequenceAt(rows, last)", lambda x: x[:, :1]),
        ("SequenceEmpty()", """more = Greater(i, zero)  t = If(more) <
            then_branch = p () => (seq(float[]) u) { u = SequenceInsert(s, scaled) },
            else_branch = q () => (seq(float[]) v) { v = Identity(s) }>""", STACK, lambda x: [x, 2 * x]),
    ],
)  # fmt: skip
def test_a_loop_carries_a_sequence(start, step, end, formula):
    x = floats(5, 4)
    for sd in make_copies(import_loop(start, step, end)):
        np.testing.assert_array_equal(sd.output({"n": 3, "x": x})["y"], formula(x))


def test_a_gradient_passes_through_a_sequence():
    sd = import_loop("SequenceEmpty()", APPEND, STACK)
    sd.set_loss_variables("y")
    assert sd.calculate_gradients({"n": 4, "x": [[1, 2]]}, "x")["x"].tolist() == [[6, 6]]


@pytest.mark.parametrize(
    ("step", "end", "count", "message"),
    [
        (APPEND, STACK, 0, "must not be empty"),
        (GROW, STACK, 3, "shapes must"),
        (APPEND, "y = SequenceAt(rows, n)", 2, "must be within the sequence"),
    ],
)
def test_mistakes_with_a_sequence_are_errors(step, end, count, message):
    with pytest.raises(ValueError, match=message):
        import_loop("SequenceEmpty()", step, end).output({"n": count, "x": floats(2, 3)})


def test_a_zero_from_another_shape_copies_a_size_in_a_reshape():
    text = """g (float[A, B, C] x, float[N] like) => (float[] y) <int64[1] rest = {-1}> {
        first = Shape(like)  shape = Concat<axis = 0>(first, rest)  y = Reshape(x, shape) }"""
    sd = nd.import_onnx(parse_model(text))
    found = [sd.output({"x": floats(2, 3, 4), "like": floats(n)})["y"].shape for n in (0, 4)]
    assert found == [(2, 12), (4, 6)]
