"""Every op that can be exported gives its own values in onnxruntime, and after an import."""

import io
import itertools
from typing import get_args

import numpy as np
import pytest
from cases import CASES
from support import assert_close

import nd4py as nd
from nd4py.nn._resizing import Coordinates, Rounding, resize_axis

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")


def exported(sd, *outputs):
    file = io.BytesIO()
    sd.to_onnx(file, *outputs)
    onnx.checker.check_model(file.getvalue(), full_check=True)
    return file.getvalue()


def in_onnxruntime(model, feeds):
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options)
    return session.run(
        None, {x.name: np.array(feeds[x.name], order="C") for x in session.get_inputs()}
    )


def check(function, inputs, known_sizes=False, roundings=64, runtime=True):
    sd, feeds = nd.SameDiff(), {f"x{place}": x for place, x in enumerate(inputs)}
    results = function(
        *(
            sd.placeholder(name, x.dtype, x.shape if known_sizes else [None] * x.ndim)
            for name, x in feeds.items()
        )
    )
    want = function(*inputs)
    pairs = {x: y for x, y in zip(results, want, strict=True) if isinstance(x, nd.SDVariable)}
    if not pairs:
        return
    model = exported(sd, *pairs)
    again = nd.import_onnx(model)
    found = again.output({name: feeds[name] for name in again.inputs()}).values()
    for got in (found, in_onnxruntime(model, feeds)) if runtime else (found,):
        for x, y in zip(got, pairs.values(), strict=True):
            assert_close(nd.asarray(x), y, roundings)


# The primitives that ONNX has no op for. docs/importing.md names them too.
LACKING = """bitcast bitwise_left_shift bitwise_right_shift cholesky cofactors conv_filters convolve
    cumulative_prod dynamic_partition_bp eigh eigvalsh first_places fourier imag inv lgamma nextafter qr qr_r
    polygamma recur resize_axis same_values searchsorted slogdet solve solve_triangular svd svdvals
    window_argmax window_spread betainc digamma igamma igammac lu suppress_boxes zeta
    random_integers histogram isin"""


@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_row(case):
    for dtype in {nd.float32, nd.int64} & set(case.dtypes):
        inputs = case.arrays(dtype)
        # onnxruntime lacks many ops for doubles, refuses to divide by 0, and mishandles empty arrays.
        runtime = all(x.size for x in inputs) and (
            dtype is nd.float32
            or (all(x.dtype is dtype for x in case.run(*inputs)) and "divide" not in case.name)
        )
        try:
            check(case.run, inputs, case.call.needs_sizes, max(64, case.row.roundings), runtime)
        except nd.UnsupportedOpError as error:
            lacking = {reason.partition(":")[0] for reason in error.ops if "complex" not in reason}
        else:
            lacking = set()
        assert lacking <= set(LACKING.split())


def recurrent(x, w):
    def step(h, row):
        h = nd.cond(row[0] > 0, lambda: nd.tanh(h @ w + row), lambda: h - row)
        return h, h.sum()

    last, sums = nd.scan(step, x[0], x, reverse=True)
    grown = nd.while_loop(lambda v: nd.size(v) < 7, lambda v: nd.concat([v, v[-1:] * 2]), last)
    return grown, sums


@pytest.mark.parametrize("known_sizes", [False, True])
def test_branches_loops_and_their_gradients(rng, known_sizes):
    inputs = [nd.asarray(rng.normal(size=shape), nd.float32) for shape in ((5, 3), (3, 3))]
    check(recurrent, inputs, known_sizes)
    check(
        nd.grad(lambda x, w: nd.vmap(nd.nn.softmax)(recurrent(x, w)[1][None])[0, 0], (0, 1)),
        inputs,
        known_sizes,
    )


def test_names_weights_and_the_training_flag(tmp_path):
    sd = nd.SameDiff(seed=0)
    x = sd.placeholder("t0", nd.float32, None, 2)
    w = sd.var("dense/w", nd.ones((2, 3), nd.float32))
    y = nd.nn.dropout(x @ w, 0.5, training=sd.training).rename("y")
    nd.sum(y * sd.placeholder("labels", nd.float32, None, 3)).mark_as_loss()
    sd.to_onnx(tmp_path / "m.onnx", y)
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert [x.name for x in (*graph.input, graph.initializer[0], *graph.output)] == [
        "t0",
        "dense/w",
        "y",
    ]
    assert in_onnxruntime(str(tmp_path / "m.onnx"), {"t0": np.ones((1, 2), "f")})[0].tolist() == [
        [2, 2, 2]
    ]


def test_all_that_is_lacking_is_named_at_once_and_nothing_is_written(tmp_path):
    sd = nd.SameDiff()
    x = sd.placeholder("x", nd.float32, 2, 2)
    nd.linalg.cholesky(nd.linalg.inv(x).rename("inverse"))
    with pytest.raises(nd.UnsupportedOpError, match=r"(?s)inv \(in .*'inverse'.*cholesky"):
        sd.to_onnx(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("coordinates", get_args(Coordinates))
@pytest.mark.parametrize("known_sizes", [False, True])
def test_every_setting_of_a_resize(coordinates, known_sizes):
    flags = list(itertools.product([False, True], repeat=2))
    filters = [
        *(("nearest", rounding, -0.75, True, True) for rounding in get_args(Rounding)),
        *(("linear", "floor", -0.75, *pair) for pair in flags),
        *(("cubic", "floor", a, *pair) for a in (-0.75, -0.5) for pair in flags),
    ]
    targets = [(n, None) for n in (1, 3, 4, 6, 12, 14)]
    targets += [(int(6 * scale), scale) for scale in (0.25, 0.5, 0.7, 1.1, 2.0, 3.0)]

    def resized(x):
        return [
            resize_axis(x, nd.zeros(count), "resize", 1, mode, coordinates, scale, *rest)
            for (mode, *rest), (count, scale) in itertools.product(filters, targets)
        ]

    x = np.random.default_rng(0).uniform(1, 2, (2, 6, 2)).astype(np.float32)
    check(resized, [nd.asarray(x)], known_sizes)
