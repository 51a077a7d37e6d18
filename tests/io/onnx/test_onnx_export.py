"""Every op that can be exported gives its own values in onnxruntime, and after an import."""

import fnmatch
import functools
import itertools
import zlib
from typing import get_args

import ml_dtypes
import numpy as np
import pytest
from cases import CASES
from onnx_models import export_model, run_onnxruntime
from opinfo import FunctionCase
from support import REALS, assert_close, assert_same

import nd4py as nd
from nd4py.nn._resizing import Coordinates, Rounding, resize_axis

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")


def run_if_possible(model, feeds, arrays):
    """Yield onnxruntime's results. It lacks ops for doubles, and its Python calls have no bfloat16."""
    if all(x.dtype is not nd.bfloat16 for x in arrays) and all(x.size for x in feeds.values()):
        try:
            yield run_onnxruntime(model, feeds)
        except ort.capi.onnxruntime_pybind11_state.NotImplemented:
            assert any(x.dtype is not nd.float32 for x in arrays)


def check(function, inputs, known_sizes=False, roundings=64, compare=assert_close):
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
    model = export_model(sd, *pairs)
    again = nd.import_onnx(model)
    found = again.output({name: feeds[name] for name in again.inputs()}).values()
    for got in [found, *run_if_possible(model, feeds, [*inputs, *pairs.values()])]:
        for x, y in zip(got, pairs.values(), strict=True):
            compare(nd.asarray(x), y, roundings)


# What ONNX has no op for, with the rows that must be refused for it: a name for all of a row's
# calls, or a pattern for some. Every other row must be exported.
REFUSED = {
    "complex": "from_parts sort_complex concatenate-1 poly-1 variance *eig *eigvals fourier fft.*fft fft.*fft[2n]",
    "fourier": "fourier fft.hfft fft.irfft*",
    "convolve": "convolve correlate polymul",
    "cumulative_prod": "cumulative_prod cumprod nancumprod vander polyfit",
    "histogram": "nd4py.histogram histogram",
    "imag": "imag iscomplex isreal",
    "inv": "inv linalg.inv linalg.matrix_power-[34] linalg.cond linalg.tensorinv polyfit-1",
    "isin": "nd4py.isin isin intersect1d set*1d",
    "nextafter": "nextafter spacing",
    "qr_r": "qr_r linalg.qr",
    "random_integers": "image.random_crop",
    "same_values": "same_values array_equal-0",
    "searchsorted": "searchsorted digitize interp histogram2d histogramdd",
    "slogdet": "slogdet linalg.slogdet linalg.cond",
    "solve": "solve linalg.solve linalg.tensorsolve",
    "suppress_boxes": "suppress_boxes image.non_max_suppression",
    "svd": "svd linalg.svd pinv linalg.pinv lstsq linalg.lstsq polyfit",
    "svdvals": "svdvals linalg.svd* linalg.matrix_rank linalg.cond linalg.matrix_norm-[145] linalg.norm-3",
    **{
        op: f"{op} linalg.{op}"
        for op in ("cholesky", "eigh", "eigvalsh", "lu", "qr", "solve_triangular")
    },
    **{op: op for op in ("betainc", "digamma", "igamma", "igammac", "lgamma", "polygamma", "zeta")},
    **{op: op for op in ("bitcast", "first_places", "recur")},
    **{
        op: op
        for op in (
            "cofactors",
            "conv_filters",
            "dynamic_partition_bp",
            "window_argmax",
            "window_spread",
        )
    },
}


def list_refusals(case, dtype, known_sizes):
    """Return the ops for which a case must be refused; it need not use them all."""
    if case.name.endswith("_shift") and case.name.startswith("bitwise"):
        return set() if case.run(*case.arrays(dtype))[0].dtype.kind == "u" else {case.name}
    if not known_sizes and (str(case) == "resize_axis-1" or "adaptive_avg_pool" in case.name):
        return {"resize_axis"}
    if not known_sizes and case.name == "array_equal":
        return {"same_values"}
    if case.call.attributes.get("dtype") == "complex128":
        return {"complex"}
    return {
        op
        for op, patterns in REFUSED.items()
        for pattern in patterns.split()
        if fnmatch.filter([case.name, str(case)], pattern)
    }


def is_primitive(case):
    return not isinstance(case, FunctionCase) and case.opdef.kernel is not None


def choose_types(case):
    """A primitive's first call takes every type. Other calls take the usual two, and one more in turn."""
    types = [dtype for dtype in case.dtypes if not dtype.is_complex]
    if case.name.startswith("random_"):  # a runtime draws its own numbers
        return [dtype for dtype in types if dtype in (nd.float32, nd.int64)]
    if not types or (is_primitive(case) and case.call is case.info.calls[0]):
        return types
    turn = types[zlib.crc32(str(case).encode()) % len(types)]
    return [dtype for dtype in types if dtype in (nd.float32, nd.int64, turn)]


@pytest.mark.parametrize(
    "case",
    [c if c.call is c.info.calls[0] else pytest.param(c, marks=pytest.mark.slow) for c in CASES],
    ids=str,
)
def test_each_row(case):
    for dtype in choose_types(case):
        inputs = case.arrays(dtype)
        known_sizes = case.call.needs_sizes or dtype not in (nd.float32, nd.int64)
        if refusals := list_refusals(case, dtype, known_sizes):
            with pytest.raises(nd.UnsupportedOpError) as caught:
                check(case.run, inputs, known_sizes)
            reasons = caught.value.ops
            assert {
                "complex" if "complex" in x else x.partition(":")[0] for x in reasons
            } <= refusals
        else:
            compare = functools.partial(assert_close, cancels=case.cancels)
            check(case.run, inputs, known_sizes, max(64, case.info.roundings), compare)


def make_extremes(dtype):
    if dtype is nd.bool:
        return nd.asarray([False, True])
    if dtype.is_int_type:
        info = np.iinfo(dtype.dtype)
        values = [info.max, info.min, 0, 1, 3, 64, info.max // 2 + 1, info.max // 3, info.max - 1]
        return nd.asarray(values + [-1, -3] * dtype.is_signed, dtype)
    most = float(ml_dtypes.finfo(dtype.dtype).max)
    return nd.asarray(
        [1, -0.0, 0, nd.nan, nd.inf, -nd.inf, most, -most, 0.1, -3, 4.5, 9, 1e-4], dtype
    )


def assert_each_close(got, want, roundings):
    if not want.dtype.is_fp_type:
        assert_same(got, want)
        return
    assert got.dtype is want.dtype
    info = ml_dtypes.finfo(want.dtype.dtype)
    error = float(info.eps) * (1 if want.dtype.width == 2 else roundings)
    np.testing.assert_allclose(got.astype("d"), want.astype("d"), error, 4 * float(info.tiny))


def power(x):
    return x[:, None] ** (nd.maximum(x, 0) if x.dtype.is_int_type else x)


UNARY = "negative abs sign square reciprocal erfc cbrt isinf isfinite sort argsort"
BINARY = "add subtract multiply floor_divide remainder fmod maximum less hypot atan2"
REDUCTIONS = "max min argmax argmin sum any"
AT_THE_ENDS = {
    **{name: getattr(nd, name) for name in UNARY.split()},
    **{name: lambda x, name=name: getattr(nd, name)(x[:, None], x) for name in BINARY.split()},
    **{
        name: lambda x, name=name: getattr(nd, name)(nd.stack(nd.meshgrid(x, x)), axis=0)
        for name in REDUCTIONS.split()
    },
    "pow": power,
    "cube": lambda x: x**3,
    "top_k": lambda x: nd.top_k(x, 2)[1],
    "unique": lambda x: nd.unique_with_counts(nd.concat([x, x]))[1],
    "where": lambda x: nd.where(x > 0, x, nd.flip(x)),
    "scatter": lambda x: x.at[nd.arange(2)[::-1]].max(x[-2:]),
    "max_pool": lambda x: nd.nn.max_pool1d(x[None, None].astype(nd.float32), 2, 1),
}


@pytest.mark.parametrize("name", AT_THE_ENDS)
def test_the_ends_of_each_type(name):
    for dtype in REALS:
        if dtype is not nd.bool or name not in ("negative", "subtract", "sign"):
            check(
                lambda x: [AT_THE_ENDS[name](x)], [make_extremes(dtype)], compare=assert_each_close
            )


@pytest.mark.parametrize("dtype", [nd.float32, nd.float64])
def test_erfc_keeps_its_digits_along_the_tail(dtype):
    check(
        lambda x: [nd.erfc(x)], [nd.linspace(-6, 27, 999, dtype=dtype)], compare=assert_each_close
    )


@pytest.mark.parametrize("dtype", [nd.float16, nd.float32, nd.float64])
def test_a_range_of_floats_has_our_length(dtype):
    def make_ranges(stops):
        return [nd.arange(0.1 * n, stops[n], step) for n in range(9) for step in (0.1, 0.3, -0.1)]

    check(make_ranges, [nd.asarray([0.3, 0.7, 0.2, 0.9, 1.3, 0.1, 2.1, 0.4, 1.1], dtype)])


@pytest.mark.parametrize("known_sizes", [False, True])
def test_backward_slices_from_beyond_the_ends(known_sizes):
    bounds = itertools.product([None, -9, -5, -4, 1, 9], [None, -9, 0, 9, 2**63 - 1], [-1, -2])
    keys = [slice(*three) for three in bounds]
    check(lambda x: [x[key] for key in keys], [nd.arange(4.0)], known_sizes)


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
    assert run_onnxruntime(str(tmp_path / "m.onnx"), {"t0": np.ones((1, 2), "f")})[0].tolist() == [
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
@pytest.mark.parametrize("known_sizes", [pytest.param(False, marks=pytest.mark.slow), True])
def test_every_attribute_of_a_resize(coordinates, known_sizes):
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


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("function", [nd.nn.softmax, nd.nn.log_softmax])
def test_a_softmax_keeps_its_limits(function, dtype):
    inf, most = np.inf, np.finfo(dtype).max
    x = np.array(
        [[inf, most, 2], [inf, -inf, inf], [-inf, 0, 1], [-inf] * 3, [1, np.nan, inf]], dtype
    )
    check(lambda x: [function(x), function(x.T, 0)], [x])


def test_a_sigmoid_keeps_its_tail():
    x = np.array([-80, -30, -17, -12, 0, 20], np.float32)
    check(lambda x: [nd.log(nd.nn.sigmoid(x) / 2)], [x])


def test_a_sigmoid_and_its_loss_keep_their_derivatives_at_zero():
    sd = nd.SameDiff()
    x = sd.placeholder("x", nd.float32, (1,))
    (nd.nn.sigmoid(x) + nd.loss.sigmoid_cross_entropy([1.0], x)).rename("y")
    again = nd.import_onnx(export_model(sd, "y"))
    again.set_loss_variables("y")
    assert again.calculate_gradients({"x": [0]}, "x")["x"].tolist() == [0.25 - 0.5]
