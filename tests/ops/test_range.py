"""Range and arange."""

import itertools
import math

import numpy as np
import pytest

import nd4py as nd
from nd4py.ops import Range


def run(inputs=(), **arguments):
    (out,) = nd.execute(nd.DynamicCustomOp("range", inputs, **arguments))
    return out.dtype, out.tolist()


def test_lengths_in_every_direction():
    for bounds in itertools.product([-5, 0, 1, 5, 10], [-5, -1, 0, 1, 5], [-4, -2, 1, 2, 7]):
        wanted = list(range(*bounds))
        assert nd.arange(*bounds).tolist() == nd.arange(*map(float, bounds)).tolist() == wanted
        (out,) = nd.execute(Range(*bounds))
        assert (out.dtype, out.tolist()) == (Range.DEFAULT_DTYPE, wanted)


def test_the_sources_of_the_bounds_and_the_type():
    assert Range.DEFAULT_DTYPE is nd.float32
    assert run(i_arguments=[2]) == (nd.int32, [0, 1])
    assert run(i_arguments=[2**31 - 1, 2**31 + 1]) == (nd.int64, [2**31 - 1, 2**31])
    assert run(t_arguments=[1, 3]) == (nd.float32, [1, 2])
    assert run(i_arguments=[1], t_arguments=[5]) == (nd.int32, [0])
    assert run([nd.asarray(2, nd.int8)], i_arguments=[5]) == (nd.int8, [0, 1])
    assert run(i_arguments=[3, 3], d_arguments=[nd.float16]) == (nd.float16, [])
    assert (nd.arange(2).dtype, nd.arange(2.0).dtype) == (nd.int64, nd.float64)
    op = Range(0, 10, 0.5, nd.float64)
    assert (op.t_args(), op.d_args()) == ([0, 10, 0.5], [nd.float64])


def test_the_bounds_own_precision_decides_the_length():
    assert nd.arange(1, 1.3, 0.1).shape == (4,)
    assert nd.arange(*map(np.float32, (1, 1.3, 0.1))).shape == (3,)


def test_integers_are_exact():
    big = 2**62 + 1
    assert nd.execute(Range(big, big + 2, 1, nd.int64))[0].tolist() == [big, big + 1]
    assert nd.arange(-(2**63), 2**63 - 1, 2**63 - 1).tolist() == [-(2**63), -1, 2**63 - 2]
    top = nd.asarray(2**64 - 1, nd.uint64)
    assert nd.arange(top, top - 2, -1, nd.uint64).tolist() == [2**64 - 1, 2**64 - 2]
    assert nd.arange(0, 256, dtype=nd.uint8).tolist() == list(range(256))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_each_element_is_rounded_once(dtype):
    got = np.asarray(nd.arange(-3.0, 3.0, 2e-5, dtype))
    wanted = -3.0 + np.arange(math.ceil(6 / 2e-5)) * 2e-5
    np.testing.assert_array_equal(got, wanted.astype(dtype), strict=True)


def test_a_start_of_minus_zero_gives_plus_zero():
    assert not np.signbit(nd.arange(-0.0, 2.0)[0].item())


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((0, 5, 0), ValueError, "step must not be zero, got 0"),
        ((1, 1, 0.0), ValueError, "step must not be zero"),
        ((0, 5, math.nan), ValueError, "step must be finite, got nan"),
        ((0, math.nan, 1), ValueError, "stop must be finite, got nan"),
        ((0, math.inf, 1, nd.int32), ValueError, "stop must be finite, got inf"),
        ((0, np.ones(2), 1), nd.ShapeError, r"stop must be a scalar, got shape \(2,\)"),
        ((0, 1e300, 1e-300), nd.ShapeError, "the length must fit 64 bits"),
        ((0, 2**62, 1, nd.int64), nd.ShapeError, "too large"),
        ((0, 2**58, 1, nd.int64), MemoryError, "cannot allocate"),
        ((0, 300, 1, nd.uint8), OverflowError, "must fit uint8, got 0 to 299"),
        ((0, 2, 1, nd.bool), nd.DataTypeError, "dtype must be a number type, got bool"),
    ],
)
def test_bad_bounds(arguments, error, message):
    compiled = nd.jit(nd.arange, static_argnames="dtype")
    for call in (nd.arange, compiled, lambda *given: nd.execute(Range(*given))):
        with pytest.raises(error, match=f"range: .*{message}"):
            call(*arguments)


def test_bounds_that_are_fed():
    sd = nd.SameDiff()
    out = Range(1, sd.placeholder("n", nd.int32), 2, nd.int64).output_variable()
    assert (out.dtype, out.shape) == (nd.int64, (None,))
    for n in (6, 0, 2):
        assert out.eval({"n": n}).tolist() == list(range(1, n, 2))


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_gradient(wrap):
    gradient = wrap(nd.grad(lambda *bounds: nd.sum(nd.arange(*bounds) ** 2), (0, 1, 2)))
    assert [x.item() for x in gradient(1.0, 6.0, 2.0)] == [18, 0, 26]
    assert [x.item() for x in gradient(1.0, 0.0, 2.0)] == [0, 0, 0]
    second = nd.grad(nd.grad(lambda step: nd.sum(nd.arange(1.0, 6.0, step) ** 2)))
    assert wrap(second)(2.0).item() == 10
