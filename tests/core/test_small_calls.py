"""The fast paths of operators and keys on numbers and short vectors, beside NumPy and beside the general path."""

import gc
import itertools
import threading
import weakref
from fractions import Fraction

import numpy as np
import pytest
from support import IN_NUMPY, assert_close, assert_identical, assert_same, random

import nd4py as nd

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
BINARY = """add subtract multiply divide floor_divide remainder pow maximum less equal bitwise_and
    bitwise_right_shift atan2""".split()  # noqa: SIM905
NUMBERS = [0, 3, -2, 200, 2**40, 2**63, -(2**70), 0.5, -1e300]


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (TypeError, ValueError, OverflowError) as error:
        return type(error)


def widen(x):
    """An operand that no fast path takes, whose first column holds `x`."""
    return nd.broadcast_to(x.reshape(-1, 1), (x.size, 2)) if isinstance(x, nd.NDArray) else x


@pytest.mark.parametrize("name", BINARY)
def test_scalars_and_vectors_of_any_types_give_the_general_result(name, rng):
    function = getattr(nd, name)
    vectors = [nd.asarray(random(rng, 40, dtype))[::-2] for dtype in IN_NUMPY]
    for a, b in itertools.product([*vectors, *NUMBERS], repeat=2):
        if not isinstance(a, nd.NDArray) and not isinstance(b, nd.NDArray):
            continue
        want, got = outcome(function, widen(a), widen(b)), outcome(function, a, b)
        if isinstance(want, type):
            assert got is want
            continue
        assert_identical(got, want[:, 0])
        ends = [x[-1] if isinstance(x, nd.NDArray) else x for x in (a, b)]
        assert_identical(function(*ends), want[-1, 0])
        assert_identical(function(ends[0], b)[...].reshape(-1)[-1], want[-1, 0])


@pytest.mark.parametrize("size", [2, 255, 257, 700, 9000])
@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
def test_updates_in_place_whatever_overlaps(size, dtype, rng):
    keys = [slice(size), slice(1, size + 1), slice(0, 2 * size, 2), slice(size - 1, None, -1)]
    for to, source in itertools.product(keys, [*keys, (0, ...), 1]):
        x = rng.integers(-5, 5, 2 * size).astype(dtype)
        a = nd.array(x)
        x[to] -= x[source]
        a[to] -= a[source]
        assert_same(a, x)


def test_a_comparison_may_write_over_its_operand():
    x = np.arange(64, dtype=np.int8) % 3
    a = nd.array(x)
    nd.less(a[:-1], a[1:], out=a[1:].view(nd.bool))
    assert_same(a[1:], (x[:-1] < x[1:]).astype(np.int8))


@pytest.mark.parametrize("dtype", IN_NUMPY)
def test_numpy_scalars_keep_their_type_on_either_side(dtype):
    s, x = dtype.dtype.type(1), np.arange(3, dtype=np.float32)
    for got in (s * nd.array(x), nd.array(x) * s, nd.multiply(s, nd.array(x))):
        assert type(got) is nd.NDArray
        assert_same(got, s * x)
    assert_same(nd.uint8(2) + s, np.uint8(2) + s)
    made = nd.asarray(s)
    made[...] = 0
    assert (made.dtype, s) == (dtype, 1)


def test_plain_keys(rng):
    bounds = [None, 0, 2, -1, -7, 9, 2**63 - 1, -(2**63), 2**70]
    steps = [None, 1, -1, 2, -3, 2**62, -(2**63)]
    for _ in range(1500):
        shape = rng.integers(0, 5, rng.integers(1, 7))
        x = np.arange(shape.prod()).reshape(shape)
        a, key = nd.array(x), []
        for _ in range(rng.integers(0, x.ndim + 2)):
            parts = [options[rng.integers(len(options))] for options in (bounds, bounds, steps)]
            key.append([None, int(rng.integers(-4, 4)), slice(*parts)][rng.integers(3)])
        ours = tuple(nd.int8(k) if type(k) is int and k % 2 else k for k in key)
        try:
            want = x[tuple(key)]
        except IndexError:
            with pytest.raises(IndexError):
                a[ours]
            continue
        assert_same(a[ours], want)
        x[tuple(key)], a[ours] = -want, -a[ours]
        assert_same(a, x)


@pytest.mark.parametrize("dtype", ["bool", "int16", "float64", "complex128"])
def test_few_indices_and_masks(dtype, rng):
    x = rng.integers(0, 9, 24).astype(dtype)
    a, index = nd.array(x), np.array([3, -1, 3, 0, -12])
    assert_same(a[::-2][nd.array(index)], x[::-2][index])
    for array, key in (a, nd.array(index)), (x, index):
        array[::2][key] = array[:5]
        array[key] = array[7]
        table = array.reshape(4, 6)
        table[table != 0] = array[array != 0][::-1]
        table.T[table.T == 0] = 1
    assert_same(a, x)
    with pytest.raises(IndexError, match="got 24"):
        a[nd.array([0, 24])] = a[1:3].copy()
    assert_same(a, x)


def test_a_reused_object_keeps_nothing_of_the_last():
    dead = []
    for turn in range(200):
        x = nd.zeros((1,) * (turn % 7))
        assert x.flags.writeable
        assert x.base is None
        assert not weakref.getweakrefs(x)
        x.flags.writeable = False
        dead += [weakref.ref(x)] * (turn % 2)
        del x
    gc.collect()
    assert not any(ref() is not None for ref in dead)


def test_the_class_makes_an_array():
    for shape in (), 3, (40, 5), (1,) * 6:
        a = nd.ndarray(shape, nd.int32, order="F")
        a[...] = 7
        assert_same(a, np.full(shape, 7, np.int32))
        assert a.flags.owndata
        assert a.flags.f_contiguous
        with pytest.raises(TypeError, match="needs a new object"):
            a.__init__(2)
    assert nd.ndarray(2).dtype is nd.float64
    assert not hasattr(nd.ndarray, "__dlpack__")


def test_setting_the_shape_leaves_views_and_buffers_alone():
    a = nd.arange(12.0)
    view, exported = a[::2], memoryview(a)
    for shape in (3, -1), (1, 2, 1, 3, 2), 12, (6, 2):
        a.shape = shape
        assert_same(a, np.arange(12.0).reshape(shape))
    assert (view.shape, exported.shape, exported.strides) == ((6,), (12,), (8,))
    with pytest.raises(AttributeError, match="in place"):
        a.T.shape = 12
    with pytest.raises(nd.ShapeError):
        a.shape = 5
    assert a.shape == (6, 2)


@pytest.mark.parametrize(
    "use",
    [
        lambda w: w.shape[0],
        len,
        lambda w: w.sum(0),
        lambda w: w.ndim,
        lambda w: w.size,
        lambda w: w.nbytes,
    ],
)
def test_the_shape_of_a_captured_array_stays(use):
    w = nd.ones((2, 3))
    nd.jit(lambda x: x * use(w))(1.0)
    with pytest.raises(AttributeError, match="captured"):
        w.shape = 6


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(), 0, (3, 2), 5, (30, 4), (1, 2, 1, 2, 3)])
def test_resize_in_place(order, shape):
    for rows in (2, 40):
        x = np.arange(rows * 3).reshape(rows, 3).copy(order)
        a = nd.array(x)
        x.resize(shape, refcheck=False)
        a.resize(shape)
        assert_same(a, x)
    with pytest.raises(ValueError, match="own its memory"):
        nd.zeros(4)[1:].resize(9)


def test_out_by_position():
    a, out = nd.arange(300.0), nd.zeros((2, 300), nd.float32)
    assert nd.add(a, a, a) is a
    assert nd.negative(a, out) is out
    assert_same(out, np.tile(np.arange(300, dtype=np.float32) * -2, (2, 1)))
    with pytest.raises(nd.DataTypeError, match=r"^sqrt: "):
        nd.sqrt(a, nd.zeros(300, int))


def test_a_kernel_outlives_a_change_of_its_shape():
    a, done = nd.ones(1 << 17), threading.Event()

    def reshape():
        for shape in itertools.cycle([(2,) * 17, -1, (512, 256)]):
            if done.wait(1e-5):
                return
            a.shape = shape

    thread = threading.Thread(target=reshape)
    thread.start()
    try:
        totals = {float((a + a).sum() + a.copy().sum()) for _ in range(200)}
    finally:
        done.set()
        thread.join()
    assert totals == {3.0 * a.size}


def test_texts_and_fractions_become_numbers_of_a_given_type():
    rows = [["1.5", " 2 "], [None, Fraction(1, 4)]]
    assert_same(nd.array(rows, dtype=float), np.array(rows, dtype=float))
    assert_same(nd.array(["7", "-8"], nd.int8), np.array([7, -8], np.int8))
    assert nd.float64("1e3").is_integer()
    with pytest.raises(ValueError, match="needs a number of type int64, got '1\\.5'"):
        nd.array(["1.5"], int)
    with pytest.raises(nd.DataTypeError):
        nd.array(["1.5"])


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_comparisons_of_python_numbers_count_under_grad(wrap):
    assert wrap(nd.grad(lambda a: ((a > 0) + (a > -1)) * a))(1.0) == 2
    assert wrap(nd.grad(lambda a: -(a > 0) * a))(1.0) == -1
    assert wrap(nd.grad(lambda a: ((a > 0) & (a < 2)) * a))(1.0) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_shortcuts_give_the_results_of_the_compositions(dtype, rng):
    x = nd.asarray(random(rng, (4, 6), nd.DataType(dtype)))
    for function in (
        lambda x: x.ravel(),
        lambda x: nd.flip(x, -1),
        lambda x: nd.flip(x[:1].T),
        lambda x: nd.dot(x[:, 0], x),
        lambda x: nd.dot(x[:, 0], x[::-1, 1]),
        lambda x: nd.ones_like(x, nd.int8),
        lambda x: nd.moveaxis(x[None], 0, -1),
        lambda x: nd.fft.ifft(x, axis=0),
        nd.nan_to_num,
    ):
        assert_identical(function(x), nd.jit(function)(x))
    assert_close(nd.linalg.norm(x), np.linalg.norm(np.asarray(x)))
    assert_identical(nd.fft.rfft(a=x.real), nd.jit(nd.fft.rfft)(x.real))


def test_a_lone_draw_is_the_first_of_many():
    for name in ("rand", "randn", "random_sample"):
        one, many = (getattr(nd.random.RandomState(3), name) for _ in range(2))
        assert [one(), one()] == [many(5)[0].item(), many(5)[0].item()]


def assign_first(xp, value, dtype=float):
    a = xp.zeros(2, dtype)
    a[0] = value
    return a


@pytest.mark.parametrize(
    "make",
    [
        lambda xp: xp.array([b"12", b"34"], dtype=int),
        lambda xp: xp.array([b"12", b"34"], dtype=xp.uint8),
        lambda xp: xp.array(b"12", dtype=int),
        lambda xp: xp.float64(b"1.5"),
        lambda xp: xp.uint8(b"12"),
        lambda xp: xp.array(np.array([["1.5", "2"]]), float),
        lambda xp: xp.array(np.array([b"15", b"2"]), int),
        lambda xp: xp.array(np.empty((0, 3), "U2"), int),
        lambda xp: xp.array(None, float),
        lambda xp: xp.array([None], complex).imag,
        lambda xp: assign_first(xp, None),
        lambda xp: assign_first(xp, b"12", int),
    ],
)
def test_bytes_and_none_become_numbers_of_a_given_type(make):
    assert_same(make(nd), np.asarray(make(np)))


def test_bytes_are_a_buffer_only_on_their_own():
    assert nd.asarray(b"12").tolist() == nd.asarray(b"12", nd.uint8).tolist() == [49, 50]
    for dtype in (None, bool):
        with pytest.raises(nd.DataTypeError, match="got b'12'"):
            nd.array([b"12"], dtype)


@pytest.mark.parametrize("value", [np.float64("nan"), nd.float32("inf")])
def test_integers_refuse_a_scalar_that_is_not_finite(value):
    with pytest.raises(ValueError, match=r"^assignment: a value for int64 must be finite"):
        assign_first(nd, value, int)


@pytest.mark.parametrize("key", [lambda i: i, lambda i: (i, slice(1, None)), lambda i: (..., i)])
@pytest.mark.parametrize("make", [nd.array, np.array, nd.int64, np.int64, int])
@pytest.mark.parametrize("traced", ["", "a", "i", "ai"])
def test_an_index_array_with_no_axes_gives_a_copy(key, make, traced):
    def bump(a, i):
        part = a[key(i)]
        part += 1
        return part

    a, i, x = nd.zeros((3, 2)), make(1), np.zeros((3, 2))
    found = {
        "": lambda: bump(a, i),
        "a": lambda: nd.jit(lambda a: bump(a, i))(a),
        "i": lambda: nd.jit(lambda i: bump(a, i))(i),
        "ai": lambda: nd.jit(bump)(a, i),
    }[traced]()
    assert_same(found, bump(x, np.array(1) if make in (nd.array, np.array) else 1))
    assert_same(a, x)


@pytest.mark.parametrize(
    "key", [[1, 2], [[0], [-1]], ([1, 2], [0, 3]), [True, 2], [True, False, True], []]
)
def test_lists_as_keys(key):
    x = np.arange(12.0).reshape(3, 4)
    a = nd.array(x)
    assert_same(a[key], x[key])
    for value in (0, x[key][::-1] + 1, x[key][None] + 2):
        a[key] = x[key] = value
        assert_same(a, x)
    with pytest.raises(IndexError):
        a[[0, 3]] = -1
    assert_same(a, x)
