"""NumPy's routines that have no row in `cases/`, and what the rows do not show of the others."""

import gzip
import pickle

import numpy as np
import pytest
from scipy import special
from support import assert_close, assert_same

import nd4py as nd
from nd4py._routines.omitted import OMITTED

SAMPLE = np.random.default_rng(0).gamma(2, size=300)


def assert_alike(got, want):
    if isinstance(want, np.ndarray | np.generic):
        assert_close(got, np.asarray(want), 256, cancels=True)
    elif isinstance(want, tuple | list):
        for one, other in zip(got, want, strict=True):
            assert_alike(one, other)
    else:
        assert got == want


def test_each_name_of_numpy_is_here_or_left_out_with_a_reason():
    absent = {name for name in np.__all__ if name[0] != "_" and not hasattr(nd, name)}
    assert absent - OMITTED.keys() <= {"core", "in1d", "test", "trapz"}
    assert not OMITTED.keys() & {*dir(nd)}
    with pytest.raises(AttributeError, match=r"leaves out 'ma' on purpose: .*use NaN"):
        _ = nd.ma


@pytest.mark.parametrize(
    "expression",
    [
        *(
            f"np.{name}({n})"
            for name in ("bartlett", "blackman", "hamming", "hanning")
            for n in (0, 1, 8)
        ),
        "np.indices((2, 3)), np.indices((2, 3), 'int8', sparse=True), np.indices(())",
        "np.fromfunction(lambda i, j, k: i * j + k, (2, 3), k=2)",
        "np.tri(3, 4, 1), np.tri(2, k=-1, dtype=bool)",
        "np.diag_indices(2, 3), np.diag_indices_from(np.eye(2)), np.mask_indices(3, np.triu, 1)",
        "np.tril_indices_from(np.ones((2, 3)), 1), np.triu_indices_from(np.ones((3, 2)))",
        "list(np.ndindex(2, 2)), list(np.ndindex((0, 2))), list(np.ndenumerate(np.eye(2)))",
        "np.mgrid[:3, 1:2:3j], np.mgrid[-1:1:0.5], np.ogrid[:2, 0.5:3]",
        "np.r_[1:3, 0, [7, 8], 0:1:3j], np.r_[np.ones(2, 'float32'), 2.0], np.c_[[1, 2], [3, 4]]",
        "np.r_['0,2', [1, 2], [3, 4]], np.r_['1,2,0', [1, 2], [3, 4]], np.c_[np.eye(1), 5]",
        "np.s_[1::2], np.index_exp[1::2], np.index_exp[..., 0]",
        "np.fromiter(range(9), 'int16', 3), np.asarray_chkfinite([1.0])",
        "np.asfortranarray(np.ones((2, 3))).strides, np.isfortran(np.require(np.eye(2), None, 'FW'))",
        "np.trim_zeros(np.array([0, 0, 1, 0, 2, 0]), 'f'), np.trim_zeros([0, 1, 0]), np.trim_zeros(np.zeros(2), 'b')",
        "np.real_if_close([1 + 1e-15j]), np.real_if_close([1 + 1e-3j])",
        "np.sort(np.roots([0, 2, -6, 4, 0])), np.sort(np.roots([1, 0, 1])), np.roots([3])",
        "np.poly([1 + 2j, 1 - 2j]), np.polymul([0, 0, 1], [2, 3]), np.polydiv([1, 0, -1], [1, 1])",
        "np.polyfit(x[:9], x[9:18], 3, full=True)[:2], np.polyfit(x[:9], x[9:18], 1, cov='unscaled')",
        "(p := np.poly1d([1, 2, 3]))(x[:3]), (p * p - 1 + p**2).c, p(p).c, p.integ().c, p[0], p[7], p.order",
        "(np.poly1d([1, 2], True) / np.poly1d([1, -1]))[0].c, str(np.poly1d([1, 2, 3]))",
        *(
            f"np.histogram(x, {rule!r}), np.histogram_bin_edges((3 * x).astype(int), {rule!r}, (0, 9))"
            for rule in ("doane", "fd", "rice", "scott", "sqrt", "stone", "sturges")
        ),
        "np.histogram(x, 'auto'), np.histogram(np.ones(3), 'auto'), np.histogram([], 'fd')",
        "np.histogramdd([x, x[::-1]], (2, [0, 1, 5]), weights=x)",
        "np.vectorize(lambda a, b=1: a * b if a > 1 else 0.0)(x[:4], b=[[1], [2]])",
        "np.vectorize(divmod, 'if')([7, 8], 3), np.vectorize(abs, [float])([])",
        "np.vectorize(lambda p, v: p[0] * v, excluded=[0])([2, 3], [1, 2, 3])",
        "np.vectorize(np.convolve, signature='(n),(m)->(k)')(np.eye(3), [1, 2])",
        "np.size(np.eye(3), 0)",
        "np.pad(np.ones((1, 2)), 1, lambda v, w, axis, k: v.__setitem__(0, k['n'] + axis), n=5)",
        "np.lib.stride_tricks.as_strided(np.arange(6)[2:], (3, 2), (-8, 16))",
        "np.isscalar(np.ones(1)[0]), np.isscalar(np.ones(())), np.isscalar('a'), np.isscalar([1])",
        "np.iterable(3), np.iterable(np.ones(1)), np.iscomplexobj(1j), np.isrealobj('text'), np.isrealobj(None)",
        "np.shares_memory((a := np.arange(4))[::2], a[1::2]), np.may_share_memory(a[::2], a[1::2])",
        "np.common_type(np.ones(1, 'float32'), np.ones(1, 'complex64')) == np.csingle",
        "np.min_scalar_type(300) == np.ushort, np.dtype('f4') == np.single, np.dtype(int).itemsize",
        "[isinstance(np.ones(1, t)[0], k) for t in '?Bhfd' for k in (np.integer, np.floating, np.double, np.number)]",
        "[np.issubdtype(np.dtype(t), k) for t in '?BhfD' for k in (np.signedinteger, np.inexact, np.generic)]",
        "np.issubdtype(np.floating, np.number)",
        "isinstance(np.ones(1), np.ndarray), isinstance(np.ones(1), np.floating)",
        "np.array2string(np.array(x[:3]), precision=2, separator=';'), np.array_str(np.array(x[:3]), precision=1)",
        "np.format_float_positional(np.half(0.3)), np.format_float_scientific(1e5)",
        "np.binary_repr(-3, 8), np.base_repr(99, 7)",
        "(a := np.arange(6).reshape(2, 3).T).flat[4], a.flat[1::2], a.flat[[0, -1]], list(a.flat), len(a.flat)",
        "np.arange(4).compress([0, 1, 1]), np.array([1, 0]).choose([[1, 2], [3, 4]])",
        "np.polyfit([0, 1, 2], np.array([200, 90, 7], 'uint8'), 1, w=np.array([2, 3, 4], 'uint8'))",
        "np.poly([1, np.nan]), ((p := np.poly1d(np.ones(2, 'float32'))) * 2).c, (+p).c",
        "(p := np.poly1d([1, 2])).__setitem__(0, 7), p.__setitem__(3, 5), np.array(p), np.double(2) - p",
        "np.trapezoid([1, 2, 3], 10**18 + np.array([0, 100, 300]))",
        "np.gradient([1, np.nan, 3, 4], [0, 2, 4, 6]), np.gradient([1, np.nan, 3, 4], [0, 2, 5, 6])",
        "np.geomspace(np.float32(1), 0.1, 3), np.geomspace(np.uint8(1), 1000, 4)",
        "np.piecewise(np.eye(2), [np.array([True, False])], [1, 2])",
        "np.pad([1, 2], 3, 'linear_ramp', end_values=2.5)",
        "np.pad([True, False], 1, 'median'), np.pad([True, False], 3, 'reflect', reflect_type='odd')",
        "np.r_[np.uint8(100) : np.uint8(120) : 10] * 3, np.mgrid[: np.float32(2)]",
        "(a := np.eye(2)).flat == 1, a.flat != a.T.flat, a.flat > 0, 1 <= a.flat",
        "np.apply_along_axis(lambda v, b: np.negative(v, out=b), 0, np.eye(2), np.ones(2))",
        "np.vectorize(lambda v, b=np.ones(2): np.negative(v, out=b), signature='(n)->(n)')(np.eye(2))",
        "np.vectorize(lambda v, f, s, n: f(v) * len(s))([1, -2], abs, 'ab', n=None)",
        "np.vectorize(lambda v: v**30, [float])([10]), np.vectorize(lambda v: v or 0.5, [int])([2**60 + 1, 0]) % 2",
        "np.genfromtxt(['1 2.5', '3 4'], dtype=None, unpack=True)",
        "[(i := np.finfo(t)).precision for t in 'efd'], float(i.epsneg), i.maxexp, i.minexp",
        "[float(np.finfo(t).resolution) for t in 'efd']",
        "np.r_[3:], np.r_[6::2, 1], np.r_[:], np.mgrid[2.5:]",
        "(2 / (p := np.poly1d([1, 4]))).c, [part.c for part in [1, 0, 3] / p]",
        "np.fromiter(((n, 2.5) for n in range(3)), (int, 2)), np.fromiter([1, 2], (float, (2, 1)), 1)",
        "np.fromiter([], (int, 2)), np.fromiter([], float), np.isin([1, 2], [2], kind='table')",
        "np.logspace([0, 1], 2, 3, axis=1), np.logspace([0, 1], 2, 3), np.logspace(0, 2, 3, base=[2, 3], axis=-1)",
        "np.logspace([[0], [1]], 2, 4, base=[2, 3, 4], axis=1), np.logspace(0, 2, 3, base=np.float32(2))",
        "np.concatenate([[1.5], [2]], dtype=int, casting='unsafe'), np.stack([[1], [2]], casting='no')",
        "np.concat([[1.5], [2]], 0, dtype='int8', casting='unsafe'), np.hstack([[1], [2.5]], casting='safe')",
        "np.vstack([[1.5], [2]], dtype=bool, casting='unsafe')",
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:The number of bins")
def test_an_expression_gives_what_it_does_in_numpy(expression):
    got, want = (eval(expression, {"np": module, "x": SAMPLE}) for module in (nd, np))
    assert_alike(got, want)


def test_cross_takes_vectors_of_two_as_older_numpy_did():
    assert nd.cross([1, 2], [3, 4]).tolist() == -2
    assert nd.cross([1, 2], [3, 4, 5]).tolist() == [10, -5, -2]


WRITES = [
    "np.put(a, [0, -1, 2], [7, 8])",
    "a.put([-9, 9], 5, mode='clip')",
    "a.put([-8, 9], [1, 2], mode='wrap')",
    "np.putmask(a, a > 1, [10, 20, 30, 40])",
    "np.place(a, a > 1, [10, 20, 30])",
    "np.copyto(a, [7, 8], where=a > 2)",
    "np.copyto(a, 1.5, 'unsafe')",
    "a.flat[1:5] = [7, 8, 9]",
    "a.flat[-1] = 9",
    "a.flat = [1, 2]",
]


@pytest.mark.parametrize("statement", WRITES)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_write_is_numpys_in_each_layout_and_under_jit(statement):
    code = compile(statement, "", "exec")
    for order in "CF":
        want = np.arange(6).reshape(3, 2).copy(order)
        eager, traced = nd.array(want), nd.array(want)
        exec(code, {"np": np, "a": want})
        exec(code, {"np": nd, "a": eager})
        assert_same(eager, want)
        nd.jit(lambda a: exec(code, {"np": nd, "a": a}))(traced)
        assert_same(traced, want)


def test_new_results_are_row_major_so_that_a_write_through_ravel_counts():
    x = nd.arange(6, dtype=nd.uint8).reshape(2, 3)
    results = [nd.pad(x, 1, mode) for mode in ("maximum", "linear_ramp")]
    results += nd.vander(x[0]), nd.packbits(x, 0), nd.unpackbits(x, 0)
    results += nd.maximum.accumulate(x, 1), nd.add.reduceat(x, [0, 2], 1)
    for result in results:
        result.ravel()[:] = 7
        assert (result == 7).all()


def test_windows_see_later_writes_under_jit():
    def shift(x):
        windows = nd.lib.stride_tricks.sliding_window_view(x, 2)
        x += 10
        return windows.sum(1)

    assert nd.jit(shift)(nd.arange(3)).tolist() == shift(nd.arange(3)).tolist() == [21, 23]


def test_i0_over_its_whole_range():
    x = np.concatenate([np.linspace(-40, 40, 801), [100, 700]])
    assert_close(nd.i0(x), special.i0(x), 16)
    assert nd.i0([nd.inf, 1e4]).tolist() == [nd.inf] * 2


def test_results_of_a_python_function_are_not_cut_to_the_type_of_the_first():
    assert nd.vectorize(lambda x: 0 if x < 0 else x / 2)([-1, 1]).tolist() == [0, 0.5]
    halves = nd.apply_along_axis(lambda v: 0 if v[0] < 0 else v[0] / 2, 1, [[-1], [1]])
    assert halves.tolist() == [0, 0.5]


def test_a_vectorized_function_gets_wide_numbers_under_jit_too():
    square = nd.vectorize(lambda x: x * x)
    for x in (nd.asarray([100], nd.int8), nd.asarray([1e30], nd.float32)):
        assert_same(nd.jit(square)(x), np.asarray([x.item() * x.item()]))


def test_assert_raises_passes_arrays_as_they_are():
    nd.testing.assert_raises(nd.ShapeError, lambda x: x.reshape(3), nd.ones(2))
    nd.testing.assert_raises_regex(nd.ShapeError, "reshape", lambda x: x.reshape(3), nd.ones(2))


def test_small_integers_do_not_wrap_in_an_integral():
    assert nd.trapezoid(nd.asarray([200, 200], nd.uint8), nd.asarray([3, 1], nd.uint8)) == -400


def test_roots_and_vectorized_functions_have_gradients():
    nd.testing.check_gradients(
        lambda p: nd.sort(nd.roots(p).real), nd.asarray([1.0, -3, 2]), order=1
    )
    ramp = nd.vectorize(lambda x: x * x if x > 0 else 0.0)
    assert nd.grad(lambda x: ramp(x).sum())(nd.asarray([-1.0, 3])).tolist() == [0, 6]


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("nd.gradient([1.0])", ValueError, "gradient: axis 0 must have at least 2 elements, got 1"),
        ("nd.gradient([1, 2], [0, 1, 2])", nd.ShapeError, "gradient: coordinates must have"),
        ("nd.select([[1]], [[2]])", nd.DataTypeError, "select: each condition must be bool"),
        ("nd.choose([2], [0, 1])", IndexError, "choose: a must be in"),
        ("nd.compress([0, 0, 1], [1, 2])", IndexError, "compress: "),
        ("nd.block([[1], 2])", ValueError, "block: each list must have entries, all equally deep"),
        ("nd.put(nd.zeros(2), 2, 1)", IndexError, "put: "),
        ("nd.copyto(nd.zeros(2, int), 1.5)", nd.DataTypeError, "copyto: src must convert to int64"),
        ("nd.polyfit([1, 2], [1], 1)", nd.ShapeError, "polyfit: x, y and w must have one length"),
        ("nd.unwrap(nd.ones(2, 'uint16'), period=360)", nd.DataTypeError, "p must be signed"),
        ("nd.genfromtxt(['1'], usemask=True)", nd.UnsupportedOpError, "usemask must be false"),
        ("nd.geomspace(0, 1)", ValueError, "geomspace: start and stop must not be 0"),
        (
            "nd.histogram([1], 'best')",
            ValueError,
            "histogram: bins must be a number, edges or one of",
        ),
        ("nd.pad([1], 1, len)", TypeError, "pad: mode must be a name or a function of"),
        ("nd.pad([1], 1, 'edge', stat_length=1)", ValueError, "pad: mode 'edge' takes no option"),
        (
            "nd.lib.stride_tricks.as_strided(nd.ones(2), (3,))",
            ValueError,
            "must lie in the 16 bytes",
        ),
        (
            "nd.lib.stride_tricks.sliding_window_view([1], 2)",
            nd.ShapeError,
            "at most 1 wide, got 2",
        ),
        (
            "nd.genfromtxt(['a,b', '1,2'], delimiter=',', names=True)",
            nd.DataTypeError,
            "named fields",
        ),
    ],
)
def test_bad_input_is_named(expression, error, message):
    with pytest.raises(error, match=message):
        eval(expression, {"nd": nd})


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "table.csv"
    path.write_bytes('\ufefft,"rain, mm"\r\n1,\r\n2,0.5\r\n\r\n'.encode())
    settings = {"delimiter": ",", "skip_header": 1, "encoding": "utf-8-sig"}
    assert_same(nd.genfromtxt(path, **settings), np.array([[1, np.nan], [2, 0.5]]))
    assert_same(nd.loadtxt(path, nd.int8, delimiter=",", skiprows=1, usecols=0), np.int8([1, 2]))


def test_saves_are_numpys_and_atomic(tmp_path):
    x, path = nd.asarray(SAMPLE[:6].reshape(2, 3)), tmp_path / "x.csv"
    nd.savetxt(path, x, "%.3f", ",", header="µm")
    np.savetxt(tmp_path / "theirs", x, "%.3f", ",", header="µm", encoding="utf-8")
    with pytest.raises(ValueError, match="fmt has wrong number"):
        nd.savetxt(path, x, "%d %d")
    assert path.read_bytes() == (tmp_path / "theirs").read_bytes()
    nd.savetxt(tmp_path / "x.gz", x, "%.3f", ",", header="µm")
    assert gzip.decompress((tmp_path / "x.gz").read_bytes()) == path.read_bytes()
    x.T.tofile(path)
    assert_same(nd.fromfile(path), np.asarray(x).T.ravel())
    x.dump(path)
    assert_same(pickle.loads(path.read_bytes()), pickle.loads(x.dumps()))


def test_further_print_options():
    with nd.printoptions(nanstr="gap", sign="+", floatmode="fixed", precision=2):
        assert str(nd.asarray([1.0, nd.nan])) == "[+1.00  +gap]"
    with nd.printoptions(formatter={"int": hex}):
        assert nd.array_str([10, 11]) == "[0xa 0xb]"


def test_numpys_assertions_take_our_arrays():
    with pytest.raises(AssertionError, match="Mismatched elements: 1 / 2"):
        nd.testing.assert_equal({"x": nd.arange(2)}, {"x": [0, 2]})
