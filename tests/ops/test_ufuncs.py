"""The keywords and methods of ufuncs, and floating-point errors, beside NumPy's."""

import contextvars
import threading
import warnings

import numpy as np
import pytest
from support import assert_close, assert_identical, assert_same

import nd4py as nd

INTEGERS = np.array([[3, -1, 4, 1, 5], [9, 2, -6, 5, 3], [5, 8, 9, -7, 6]], np.int32)
FLOATS = INTEGERS / 4
MASK = np.array([True, False, True, True, False])
BINARY = {
    **dict.fromkeys(
        [
            "add",
            "subtract",
            "multiply",
            "maximum",
            "minimum",
            "logical_and",
            "logical_or",
            "logical_xor",
        ],
        (INTEGERS, FLOATS),
    ),
    **dict.fromkeys(["divide", "fmax", "fmin", "hypot", "logaddexp", "logaddexp2"], (FLOATS,)),
    **dict.fromkeys(
        ["bitwise_and", "bitwise_or", "bitwise_xor", "gcd", "floor_divide"], (INTEGERS,)
    ),
}
every_binary = pytest.mark.parametrize(("name", "x"), [(n, x) for n in BINARY for x in BINARY[n]])


def compare(call, check=lambda got, want: assert_close(got, want, cancels=True)):
    got, want = call(nd), call(np)
    for one, other in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]:
        check(one, np.asarray(other))


def test_every_ufunc_of_numpy_is_one_here():
    for name in dir(np):
        theirs = getattr(np, name)
        if isinstance(theirs, np.ufunc) and theirs.signature is None and name != "isnat":
            ours = getattr(nd, name)
            assert isinstance(ours, nd.ufunc), name
            assert (ours.nin, ours.nout, ours.identity) == (
                theirs.nin,
                theirs.nout,
                theirs.identity,
            )
    assert not isinstance(nd.sum, nd.ufunc)


@every_binary
def test_reduce(name, x):
    for settings in (
        {},
        {"axis": -1, "keepdims": True},
        {"axis": 1, "initial": 2},
        {"axis": 1, "initial": 2, "where": MASK},
    ):
        compare(lambda m, settings=settings: getattr(m, name).reduce(x, **settings))
    if name not in ("subtract", "divide", "floor_divide"):
        compare(lambda m: getattr(m, name).reduce(x, None))
    if getattr(np, name).identity is not None:
        compare(lambda m: getattr(m, name).reduce(x[:0]))
    compare(lambda m: getattr(m, name).reduce(x[:0], initial=1))


@every_binary
def test_accumulate_reduceat_and_outer(name, x):
    for axis in (0, 1):
        compare(lambda m, axis=axis: getattr(m, name).accumulate(x, axis))
    compare(lambda m: getattr(m, name).accumulate(x.ravel()[:11]))
    compare(lambda m: getattr(m, name).reduceat(x, [0, 3, 1, 1, 2], axis=1))
    compare(lambda m: getattr(m, name).outer(x[0], x[1:]))


@every_binary
def test_at_counts_each_occurrence(name, x):
    def update(m):
        a = m.array(x).T
        getattr(m, name).at(a, ([0, 4, 0, -1, 0], [1, 2, 1, 2, 1]), x[0])
        getattr(m, name).at(a, [1, 1], 2)
        m.negative.at(a, [2, 3, 2])
        return a

    compare(update)


def test_methods_trace():
    def drawdown(x):
        counts = nd.zeros(2)
        nd.add.at(counts, [0, 1, 0], x[:3])
        return (nd.maximum.accumulate(x) - x).sum() + nd.hypot.reduce(x) + (counts**2).sum()

    x = nd.asarray(FLOATS[0])
    assert_close(nd.jit(drawdown)(x), drawdown(x))
    nd.testing.check_gradients(drawdown, x)


@pytest.mark.parametrize(
    "call",
    [
        lambda m: m.cos(FLOATS, m.zeros((3, 5))),
        lambda m: m.divide(FLOATS, MASK, out=m.full((3, 5), 7.0), where=MASK),
        lambda m: m.power(2, INTEGERS, out=m.zeros((3, 5), "int32"), where=INTEGERS > 0),
        lambda m: m.add(INTEGERS, 1, dtype="float32"),
        lambda m: m.multiply(np.int8(100), np.int8(100), dtype="int32"),
        lambda m: m.less(FLOATS, 0.6, dtype=bool),
        lambda m: m.multiply(INTEGERS, 1.5, out=m.zeros((3, 5), "int8"), casting="unsafe"),
        lambda m: m.modf(FLOATS, m.zeros((3, 5)), m.zeros((3, 5))),
        lambda m: m.divmod(INTEGERS, 4, out=(m.zeros((3, 5), "int64"), None)),
        lambda m: m.degrees(FLOATS, m.zeros((2, 3, 5))),
        lambda m: m.sum(INTEGERS, 1, None, None, True, 10, MASK),
        lambda m: m.asarray(FLOATS).sum(where=MASK),
        lambda m: m.prod(FLOATS, 1, where=MASK, initial=2),
        lambda m: m.mean(INTEGERS, 1, where=MASK),
        lambda m: m.mean(FLOATS.astype("float32"), where=MASK, keepdims=True),
        lambda m: m.max(FLOATS, 0, where=MASK, initial=-9),
        lambda m: m.min(INTEGERS[:0], 0, initial=4),
        lambda m: m.max([1, 2], initial=3.9),
        lambda m: m.all(INTEGERS > 0, 1, where=MASK),
        lambda m: m.any(INTEGERS < 0, 1, where=MASK),
        lambda m: m.var(FLOATS, 1, ddof=1, where=MASK),
        lambda m: m.take(INTEGERS, [-1, 17], mode="clip"),
        lambda m: m.take(INTEGERS, [-1, 17], 1, None, "wrap"),
        lambda m: m.clip(INTEGERS, a_min=0, a_max=4),
        lambda m: m.meshgrid([1, 2], [3, 4, 5], [6.0], sparse=True),
        lambda m: m.meshgrid([1, 2], [3, 4, 5], copy=False, indexing="ij"),
    ],
)
def test_keywords(call):
    compare(call)


def test_what_where_leaves_out_spoils_no_gradient():
    def total(x):
        return nd.log(x, out=nd.zeros(2), where=x > 0).sum()

    assert nd.grad(total)(nd.asarray([0.0, 2.0])).tolist() == [0, 0.5]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nd.add(1, 2, None, None), TypeError, "add: takes 2 inputs and at most 1 outputs"),
        (lambda: nd.add(1, 2, axis=0), TypeError, "add: takes the keywords .* got 'axis'"),
        (lambda: nd.add(FLOATS, 1, dtype=int), nd.DataTypeError, "add: an input must convert"),
        (lambda: nd.sqrt(INTEGERS, dtype=int), nd.DataTypeError, "sqrt: dtype must be a type"),
        (
            lambda: nd.add(FLOATS, 1, nd.asarray(INTEGERS)),
            nd.DataTypeError,
            "add: out must be float64, got int32",
        ),
        (lambda: nd.exp(FLOATS, where=INTEGERS), nd.DataTypeError, "exp: where must be bool"),
        (lambda: nd.max(FLOATS, where=MASK), ValueError, "max: where needs initial"),
        (lambda: nd.sum(FLOATS, axes=0), TypeError, "sum: takes the arguments x, axis"),
        (lambda: nd.exp.reduce(FLOATS), ValueError, "exp.reduce: needs a function of 2 inputs"),
        (lambda: nd.subtract.reduce(FLOATS, None), ValueError, "axis must be one axis"),
        (lambda: nd.fmax.reduce([]), ValueError, "fmax.reduce: needs initial"),
        (lambda: nd.add.reduceat([1, 2], [2]), IndexError, "add.reduceat: indices must be"),
        (
            lambda: nd.asarray(FLOATS).astype(int, casting="safe"),
            nd.DataTypeError,
            "astype: x must convert",
        ),
        (
            lambda: nd.asarray([1.5]).astype(int, casting="same_value"),
            ValueError,
            "astype: int64 must hold",
        ),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_exponents_are_exact_over_the_whole_range(dtype, rng):
    width = np.dtype(dtype).itemsize
    x = rng.integers(0, 256, 4000 * width, np.uint8).view(dtype)
    powers = np.ldexp(
        np.ones(1, dtype), np.arange(-1080, 1030).clip(None, np.finfo(dtype).maxexp - 1)
    )
    x = np.concatenate(
        [x[np.isfinite(x)], powers, np.nextafter(powers, 0), [0, -0.0, np.inf]], dtype=dtype
    )
    shifts = rng.integers(-2200, 2200, x.size) // (1 if width == 8 else 8)
    with np.errstate(all="ignore"):
        compare(lambda m: (*m.frexp(x), *m.modf(x), m.ldexp(x, shifts)), assert_identical)
        compare(lambda m: m.spacing(x), assert_same)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float32"])
@pytest.mark.parametrize("number", [3, 0.1])
def test_a_python_number_promotes_before_integers_become_floats(dtype, number):
    x = np.array([0, 1], dtype)
    for ufunc in (np.heaviside, np.logaddexp2):
        assert_close(ufunc(nd.asarray(x), number), ufunc(x, number))
        assert_close(ufunc(number, nd.asarray(x)), ufunc(number, x))


def test_spacing_of_float16_is_upwards():
    x = np.array([-1, -2.5, -65504, -0.0, 1, np.inf, -np.inf], np.float16)
    with np.errstate(invalid="ignore"):
        assert_same(np.spacing(nd.asarray(x)), np.spacing(x))


def test_compositions_at_their_limits():
    least, fibonacci = np.iinfo(np.int64).min, (4660046610375530309, 7540113804746346429)
    compare(lambda m: m.gcd([least, 0, fibonacci[0]], [6, 0, fibonacci[1]]), assert_same)
    assert nd.jit(nd.gcd)(*map(nd.asarray, fibonacci)) == 1
    compare(lambda m: m.float_power(10**20, [0.5]))
    special = np.array([np.inf, -np.inf, np.nan, 0, 2000])
    with np.errstate(invalid="ignore"):
        compare(lambda m: m.logaddexp2.outer(special, special), assert_same)


@pytest.mark.parametrize(
    "call",
    [
        lambda m: m.array([1.0, 0]) / 0,
        lambda m: m.array([1, 2]) // 0,
        lambda m: m.log(m.array([0.0, 1])),
        lambda m: m.log1p(m.array([-1.0])),
        lambda m: m.array([0.0]) ** -1.5,
        lambda m: m.sqrt(m.array([-1.0])),
        lambda m: m.exp(m.array([1e3, -1e3])),
        lambda m: m.array([1e300]) / 1e-300,
        lambda m: m.array([np.inf]) - np.inf,
        lambda m: m.array([np.nan, np.inf, 1]) * 2,
        lambda m: m.array([1e308, 1e308]).sum(),
        lambda m: m.median(m.array([np.inf, np.inf, np.inf])),
        lambda m: m.divide(m.ones(2), 0, m.ones(2)),
        lambda m: m.divide(m.ones(2), 0, out=m.ones(2), where=m.array([True, False])),
        lambda m: m.divide(m.ones(2), 0, out=m.ones(2), where=m.array([False, False])),
        lambda m: m.arctanh(m.zeros(2), out=m.ones(2), where=m.array([True, False])),
        lambda m: m.sqrt(m.array([-1.0]), dtype="float32"),
        lambda m: m.exp(m.array([100.0]), dtype="float32"),
        lambda m: m.sum(m.array([1e308, np.inf]), where=m.array([True, False]), initial=1e308),
        lambda m: m.sum(m.array([1e308, 1e308]), where=m.array([True, False])),
        lambda m: m.sum(a=m.array([1e308, 1e308])),
    ],
)
def test_the_kinds_of_errors_are_numpys(call):
    def list_kinds(m):
        kinds = []
        with m.errstate(all="call", call=lambda kind, _flag: kinds.append(kind)):
            call(m)
        return kinds

    assert list_kinds(nd) == list_kinds(np)


def test_an_error_comes_before_the_write_and_stays_in_its_thread_and_block():
    x, seen = nd.ones(3), []
    with nd.errstate(divide="raise"):
        with pytest.raises(FloatingPointError, match="divide by zero encountered in divide"):
            x /= 0
        with pytest.raises(FloatingPointError, match="divide by zero encountered in divide"):
            nd.divide(x, 0, x)
        fresh = contextvars.Context()  # on free-threaded Python, a thread would copy ours
        thread = threading.Thread(target=lambda: fresh.run(lambda: seen.append(x / 0)))
        thread.start()
        thread.join()
    assert (x.tolist(), seen[0][0], (x / 0)[0]) == ([1, 1, 1], nd.inf, nd.inf)


def test_a_warning_names_the_callers_line():
    with nd.errstate(invalid="warn"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        nd.sqrt(nd.asarray([-1.0]))
        nd.sqrt(nd.asarray([-1.0]), dtype=float)
    assert [(w.filename, str(w.message)) for w in caught] == 2 * [
        (__file__, "invalid value encountered in sqrt")
    ]
