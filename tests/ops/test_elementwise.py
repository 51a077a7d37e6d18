"""The corners of element-wise functions that their rows do not reach."""

import numpy as np
import pytest
from support import HALVES, INTEGERS, assert_identical, assert_same

import nd4py as nd

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_nextafter_steps_through_every_16_bit_float(dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype.dtype)
    for toward in (np.inf, -np.inf, 1.0, np.nan):
        want = np.nextafter(x, np.array(toward, x.dtype))
        assert_same(nd.nextafter(x, toward), want)
        assert_same(nd.jit(lambda x, y=toward: -nd.nextafter(-x, -y))(x), want)
    assert nd.signbit(nd.nextafter(nd.zeros((), dtype), -0.0))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_at_their_limits(dtype):
    info = nd.iinfo(dtype)
    values = [info.min, info.min + 1, info.max, 0, 1, 5, 15, 25, 50, 51, info.bits - 1, info.bits]
    x = np.array(values + [-1, -15, -25] * dtype.is_signed, dtype.dtype)
    for name in ("left_shift", "right_shift", "fmod"):
        assert_same(getattr(nd, name)(x[:, None], x), getattr(np, name)(x[:, None], x))
    for name in ("floor", "ceil", "trunc", "round"):
        assert_same(getattr(nd, name)(x), x)
    for decimals in (-1, -2, -18, -30):
        for got, given in zip(nd.round(x, decimals).tolist(), x.tolist(), strict=True):
            if info.min <= round(given, decimals) <= info.max:
                assert got == round(given, decimals)
    assert_same(nd.asarray(x).clip(-(2**70), 2**70), x)
    assert_same(nd.clip(x, -(2**70), 5), np.minimum(x, 5))


def test_round_neither_overflows_nor_disturbs():
    x = np.array([1e308, -0.0, np.inf, np.nan, 2.0**53 - 1, 1.25e-320, 0.1])
    assert_identical(nd.round(x, 2), np.array([1e308, -0.0, np.inf, np.nan, 2.0**53 - 1, 0, 0.1]))
    assert_identical(nd.round(x, 10**6), x)
    assert_identical(nd.round(x, -(10**6)), np.array([0, -0.0, np.inf, np.nan, 0, 0, 0]))
    assert_same(nd.asarray([1000.5], nd.float16).round(3), np.array([1000.5], np.float16))


def test_clip_promotes_and_passes_nan_on():
    assert_same(nd.clip([1, 2, 3], 1.5, 2.5), np.array([1.5, 2, 2.5]))
    assert nd.isnan(nd.clip([nd.nan, 1, 1], [0, nd.nan, 0], [2, 2, nd.nan])).all()
    x = nd.asarray([1.0, 5.0], nd.float32)
    assert x.clip(max=2, out=x) is x
    assert_same(x, np.array([1, 2], np.float32))


def test_errors_name_the_function_that_was_called():
    for function in (nd.clip, nd.isclose, nd.allclose):
        with pytest.raises(nd.ShapeError, match=rf"^{function.__name__}: the shapes must"):
            function([1, 2], [1, 2, 3])


def test_isclose_takes_integers_beyond_the_type():
    assert nd.isclose(nd.asarray([0, 255], nd.uint8), -1, atol=1).tolist() == [True, False]


def test_the_zero_of_tanh_at_infinity_has_the_sign_of_the_imaginary_part():
    z = np.array([complex(np.inf, 2), complex(-np.inf, -2)])
    assert_identical(nd.tanh(z), np.array([complex(1, 0.0), complex(-1, -0.0)]))


def test_nan_to_num_in_place():
    x = nd.asarray([nd.nan, 1.0])
    assert nd.nan_to_num(x, copy=False) is x
    assert x.tolist() == [0.0, 1.0]


@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        (nd.asinh, 1e200, 1e-200),
        (nd.acosh, 1e200, 1e-200),
        (nd.asin, 1 - 2**-53, 2**26),
        (nd.atanh, 1 - 2**-53, 2**52),
        (nd.expm1, -100.0, np.exp(-100)),
        (nd.erfc, 20.0, -2 / np.sqrt(np.pi) * np.exp(-400)),
        (lambda x: nd.hypot(x, 4e300), 3e300, 0.6),
        (lambda x: nd.hypot(x, 0.0), 0.0, 0),
        (lambda x: nd.atan2(x, 1e-200), 1e-200, 5e199),
        (lambda x: nd.logaddexp(x, 1e20), 1e20, 0.5),
        (lambda x: nd.logaddexp(x, -nd.inf), -np.inf, 0.5),
        (lambda x: nd.fmax(x, nd.nan), 1.0, 1),
        (lambda x: nd.clip(x, 0, 1), 1.0, 0.5),
        (nd.grad(nd.grad(nd.lgamma)), 1.0, -2.4041138063191885),
        (nd.grad(nd.lgamma), -0.5, np.pi**2 / 2 + 4),
    ],
)
def test_gradients_at_extremes(function, x, slope):
    assert nd.grad(function)(x).item() == pytest.approx(slope, rel=1e-14, abs=0)


@pytest.mark.parametrize("side", [0.0, -0.0])
@pytest.mark.parametrize("name", ["asin", "acos", "acosh", "asinh"])
def test_a_gradient_on_a_branch_cut_is_that_of_its_side(name, side):
    gradient = nd.grad(lambda z: nd.real(getattr(nd, name)(z) * (1 + 2j)))
    for x in (2.0, -2.0):
        pairs = [(x, side), (x, np.copysign(1e-12, side))]
        on, beside = (complex(*pair[:: -1 if name == "asinh" else 1]) for pair in pairs)
        assert gradient(on).item() == pytest.approx(gradient(beside).item())
