"""NumPy's names for arguments, and its rarer keywords of the statistics."""

import inspect

import numpy as np
import pytest
from support import assert_close, assert_same

import nd4py as nd
from nd4py._ops.argument_names import LINALG_NAMES, TOP_LEVEL_NAMES

MATRIX = nd.asarray([[2.0, 1.0], [1.0, 3.0]])
REQUIRED = {
    "axes": (1, 0),
    "axis": 0,
    "axis1": 0,
    "axis2": 1,
    "destination": 1,
    "fill_value": 3,
    "indices": nd.asarray([[0, 1]]),
    "indices_or_sections": 2,
    "kth": 1,
    "obj": 0,
    "bins": [1, 2],
    "xp": [0, 4],
    "fp": [1, 2],
    "val": 2,
    "n": 2,
    "q": 0.5,
    "repeats": 2,
    "reps": 2,
    "shape": (2, 2),
    "shift": 1,
    "source": 0,
    "values": 1,
}
GAPS = np.array([[1, np.nan, 4, -2], [np.nan, 3, 3, 7], [np.nan, np.nan, 5, 0.5]])
MASK = np.array([True, True, False, True])


def list_named_functions():
    for ours, theirs, table in ((nd, np, TOP_LEVEL_NAMES), (nd.linalg, np.linalg, LINALG_NAMES)):
        for names, functions in table.items():
            for name in functions.split():
                yield pytest.param(
                    getattr(ours, name), getattr(theirs, name), names.split(), id=name
                )


def as_lists(x):
    return [*map(as_lists, x)] if isinstance(x, list | tuple) else np.asarray(x).tolist()


@pytest.mark.parametrize(("ours", "theirs", "names"), list(list_named_functions()))
def test_first_arguments_go_by_numpys_names(ours, theirs, names):
    if inspect.isfunction(inspect.unwrap(theirs)):
        assert list(inspect.signature(theirs).parameters)[: len(names)] == names
    rest = list(inspect.signature(ours).parameters.values())[len(names) :]
    keywords = {p.name: REQUIRED[p.name] for p in rest if p.default is p.empty}
    first = (
        [nd.asarray([1.0, 2, 4]), nd.asarray([3.0, 1, 1])] if len(names) > 1 else [MATRIX.copy()]
    )
    first[0] = MATRIX[[0, 1, 1]][:, [0, 1, 0]] + nd.eye(3) if ours is nd.linalg.solve else first[0]
    first = [nd.int8, nd.int16] if ours is nd.can_cast else first
    if ours is nd.tensordot:
        keywords["axes"] = 1
    got = ours(**dict(zip(names, first, strict=True)), **keywords)
    assert as_lists(got) == as_lists(ours(*first, **keywords))
    with pytest.raises(TypeError):
        ours(*first, **{names[0]: first[0]}, **keywords)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize(
    "x", [GAPS, GAPS.astype("float32"), np.arange(12, dtype="int8").reshape(3, 4)]
)
@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        *((name, {"initial": 2}) for name in ("nansum", "nanprod", "nanmax", "nanmin")),
        *((name, {}) for name in ("nansum", "nanmean", "nanvar", "nanstd")),
        ("nanvar", {"mean": 2.0, "keepdims": True}),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nan_functions_take_where_and_initial(name, keywords, x, axis):
    def compute(x):
        return getattr(nd, name)(x, axis, where=MASK, **keywords)

    wanted = np.asarray(getattr(np, name)(x, axis, where=MASK, **keywords))
    for function in (compute, nd.jit(compute), lambda x: nd.vmap(compute)(x[None])[0]):
        assert_close(function(nd.asarray(x)), wanted, 16)


def test_an_initial_extreme_serves_empty_slices_and_may_be_nan():
    assert nd.nanmax(nd.zeros((0, 2)), 0, initial=3).tolist() == [3, 3]
    keywords = {"where": MASK, "initial": np.nan}
    assert_same(nd.nanmin(GAPS, 0, **keywords), np.fmin.reduce(GAPS, 0, **keywords))


@pytest.mark.parametrize("name", ["quantile", "nanquantile", "percentile", "nanpercentile"])
@pytest.mark.parametrize(
    ("axis", "shape"), [(None, (3, 4)), (1, (4,)), (1, (3, 4)), ((1, 0), (4, 3))]
)
@pytest.mark.parametrize("x", [GAPS, np.arange(12).reshape(3, 4) * 7 % 5])
def test_weighted_quantiles(name, axis, shape, x):
    weights = (np.arange(np.prod(shape)) % 4).reshape(shape)
    for q in (0.5, np.array([[0, 0.2], [0.5, 1]])):
        q = q * (100 if "percentile" in name else 1)

        def compute(x, module=nd, q=q):
            # NumPy's nan functions fail on a vector of weights for a matrix.
            given = np.tile(weights, (3, 1)) if module is np and weights.ndim == 1 else weights
            return getattr(module, name)(x, q, axis, method="inverted_cdf", weights=given)

        for function in (compute, nd.jit(compute), lambda x: nd.vmap(compute)(x[None])[0]):
            assert_same(function(nd.asarray(x)), np.asarray(compute(x, np)))


def test_a_weighted_quantile_has_a_gradient():
    slope = nd.grad(lambda x: nd.quantile(x, 0.5, method="inverted_cdf", weights=[1, 1, 5]))
    assert slope(nd.asarray([2.0, 1.0, 3.0])).tolist() == [0, 0, 1]


def test_overwrite_input_sorts_only_what_can_change():
    def compute(x):
        return nd.median(x, 0, overwrite_input=True)

    for function in (compute, nd.jit(compute)):
        x = nd.asarray([[5.0, 1], [2, 9], [3, 0]])
        assert (function(x).tolist(), x.tolist()) == ([3, 1], [[2, 0], [3, 1], [5, 9]])
    x = nd.asarray([3.0, 1, 2])
    assert nd.grad(compute)(x).tolist() == [0, 0, 1]
    assert compute(nd.broadcast_to(x, (3,))) == compute([3, 1, 2]) == 2
    assert nd.median(x[0], overwrite_input=True) == 3
    assert compute(nd.SameDiff().constant("x", x)).eval() == 2
    assert x.tolist() == [3, 1, 2]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float32"])
@pytest.mark.parametrize(
    "function",
    [lambda a: a + a, lambda a: -a, lambda a: (a > 0) + (a < 2), lambda a: a * nd.float32(1.1)],
)
def test_a_vectorized_function_computes_as_on_python_numbers_under_a_trace(function, dtype):
    x, compute = nd.asarray([1, 0], dtype), nd.vectorize(function)
    wanted = np.asarray(compute(x))
    assert_same(nd.jit(compute)(x), wanted)
    assert_same(nd.vmap(compute)(x[None])[0], wanted)
    assert_same(compute(nd.SameDiff().placeholder("x", dtype, (2,))).eval({"x": x}), wanted)


def weigh(weights, method="inverted_cdf"):
    return nd.quantile([1, 2], 0.5, method=method, weights=weights)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: weigh([1, 1], "linear"), ValueError, "quantile: with weights, method must be"),
        (lambda: weigh([2, -1]), ValueError, "quantile: weights must be at least 0, got -1"),
        (lambda: weigh([0, 0]), ValueError, "quantile: .* no finite sum above 0"),
        (lambda: weigh([1, nd.inf]), ValueError, "quantile: .* no finite sum above 0"),
        (lambda: weigh([1, 1, 1]), nd.ShapeError, "quantile: weights must have the shape"),
        (lambda: nd.nanmax(GAPS, where=MASK), ValueError, "nanmax: where needs initial"),
        (lambda: nd.nansum(GAPS, where=GAPS), nd.DataTypeError, "nansum: where must be bool"),
        (lambda: nd.stack([[1], [2.5]], casting="no"), nd.DataTypeError, "stack: each array must"),
        (lambda: nd.isin([1], {1}), nd.DataTypeError, r"isin: .* got a set; pass list\(x2\)"),
        (lambda: nd.fromiter([[1, 2]], int), nd.ShapeError, "fromiter: the items together must"),
        (lambda: nd.fromiter([[1, 2]], (int, 3)), nd.ShapeError, "fromiter: "),
        (lambda: nd.r_[1::3j], TypeError, "r_: a slice with an imaginary step must have a stop"),
        (
            lambda: nd.squeeze(MATRIX, b=1),
            TypeError,
            "squeeze: takes the arguments x, axis and out",
        ),
        (
            lambda: nd.squeeze(MATRIX, 0, 0),
            TypeError,
            "squeeze: takes at most 2 arguments by position",
        ),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("ends", [(0, 1), (-3.3, 7.1), (2, 2), (0, 1e-44)])
def test_linspace_computes_in_the_type_of_its_ends(dtype, ends):
    start, stop = np.array(ends, dtype)
    for num in (11, 100):
        found, wanted = nd.linspace(start, stop, num), np.linspace(start, stop, num)
        np.testing.assert_array_equal(np.asarray(found), wanted, strict=True)


@pytest.mark.parametrize("limits", [None, (0, 1), (0.1, 0.9), (np.float32(0), np.float32(1))])
@pytest.mark.parametrize("values", [[0, 0.9, 1], [0.7], np.linspace(0, 1, 101)])
def test_histogram_has_numpys_edges_for_float32(limits, values):
    x = np.array(values, np.float32)
    for found, wanted in zip(nd.histogram(x, 10, limits), np.histogram(x, 10, limits), strict=True):
        np.testing.assert_array_equal(np.asarray(found), wanted, strict=True)


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_matmul_takes_out_by_position(wrap):
    a = nd.arange(4.0).reshape(2, 2)
    wrap(lambda a: nd.matmul(a, a.T, a))(a)
    assert a.tolist() == [[1, 3], [3, 13]]


def test_the_helpers_of_fft_take_numpys_names():
    assert nd.fft.fftshift(x=[0, 1, -1]).tolist() == [-1, 0, 1]
    assert nd.fft.ifftshift(x=[-1, 0, 1]).tolist() == [0, 1, -1]
    assert nd.fft.fftfreq(n=2).tolist() == [0, -0.5]
    assert nd.fft.rfftfreq(n=2, d=0.5).tolist() == [0, 1]


@pytest.mark.parametrize(
    "function",
    [
        lambda a: nd.einsum("ij->ij", a),
        lambda a: nd.einsum("ij", a),
        lambda a: nd.rollaxis(a, 0),
        lambda a: nd.lib.stride_tricks.sliding_window_view(a, (), ()),
    ],
)
def test_a_view_that_changes_nothing_has_its_own_shape(function):
    a = nd.zeros((2, 2))
    view = function(a)
    view.shape = 4
    a += 1
    assert (a.shape, view.tolist()) == ((2, 2), [1] * 4)


@pytest.mark.parametrize(("dtype", "tiny"), [("complex64", 1e-44), ("complex128", 1e-310)])
def test_complex_division_by_a_subnormal_number(dtype, tiny):
    found = nd.array([1 - 1j, 1, tiny], dtype) / tiny
    assert found.tolist() == [complex(np.inf, -np.inf), complex(np.inf, 0), 1]
