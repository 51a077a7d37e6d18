"""Data types, descriptors, promotion and casts."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from support import (
    ALL,
    COMPLEXES,
    FLOATS,
    HALVES,
    IN_NUMPY,
    INTEGERS,
    assert_close,
    assert_identical,
    assert_same,
    copy_to_layout,
    random,
)

import nd4py as nd

Descriptor = nd.LongShapeDescriptor
COMPARISONS = operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize(
    ("member", "name", "code", "extras", "precision"),
    [
        ("DOUBLE", "float64", 6, 2**14, 17),
        ("FLOAT", "float32", 5, 2**13, 9),
        ("HALF", "float16", 3, 2**12, 5),
        ("BFLOAT16", "bfloat16", 17, 2**11, 4),
        ("LONG", "int64", 10, 2**18, -1),
        ("INT", "int32", 9, 2**17, -1),
        ("SHORT", "int16", 8, 2**16, -1),
        ("BYTE", "int8", 7, 2**15, -1),
        ("UBYTE", "uint8", 11, 2**15 + 2**23, -1),
        ("UINT16", "uint16", 12, 2**16 + 2**23, -1),
        ("UINT32", "uint32", 13, 2**17 + 2**23, -1),
        ("UINT64", "uint64", 14, 2**18 + 2**23, -1),
        ("BOOL", "bool", 1, 2**19, -1),
        ("COMPLEX64", "complex64", 15, 2**24, -1),
        ("COMPLEX128", "complex128", 16, 2**25, -1),
    ],
)
def test_a_data_type_has_the_facts_of_nd4j_and_numpy(member, name, code, extras, precision):
    dtype, twin = nd.DataType[member], np.dtype(name)
    assert dtype is getattr(nd, name) is nd.DataType[name.upper()] is nd.DataType.from_int(code)
    assert (dtype.to_int(), dtype.precision, dtype.width) == (code, precision, twin.itemsize)
    assert (np.dtype(dtype), str(dtype), repr(dtype)) == (twin, name, f"nd.{name}")
    assert (dtype.is_int_type, dtype.is_complex) == (twin.kind in "iu", twin.kind == "c")
    assert (dtype.is_fp_type, dtype.is_signed) == (precision > 0, twin.kind not in "ub")
    assert Descriptor.from_shape((2,), dtype).extras == extras
    assert Descriptor.from_shape((2,), extras).data_type is dtype
    assert nd.DataType.from_numpy(name.upper()) is dtype
    assert {nd.zeros(1, spelling).dtype for spelling in (name, twin, twin.type)} == {dtype}


def test_other_spellings_of_data_types():
    assert [nd.zeros(1, t).dtype for t in (bool, int, float, complex)] == [
        nd.bool,
        nd.int64,
        nd.float64,
        nd.complex128,
    ]
    assert (nd.DataType.from_int(2), nd.DataType.from_int(4)) == (nd.float32, nd.float16)
    assert nd.DataType.from_numpy("byte") is nd.int8
    with pytest.raises(nd.DataTypeError, match=r"from_int: code .* got 50"):
        nd.DataType.from_int(50)


def test_a_descriptor_is_an_immutable_value():
    d = Descriptor.from_shape([2, 3], nd.float32)
    assert str(d) == "[2,2,3,3,1,8192,1,c]"
    assert (
        len(
            {
                d,
                Descriptor((2, 3), (3, 1), 0, 1, "c", 8192),
                nd.zeros((2, 3), nd.float32).descriptor,
            }
        )
        == 1
    )
    assert d != Descriptor((2, 3), (3, 1), 1, 1, "c", 8192)
    assert d.as_data_type("int8") == Descriptor.from_shape((2, 3), nd.int8)
    with pytest.raises(AttributeError, match="cannot assign"):
        d.extras = 0
    empty = Descriptor.empty(nd.float32).as_data_type(nd.bool)
    assert (empty.shape, empty.is_empty, empty.extras) == ((0,), True, 2**19 + 8)
    assert (nd.asarray(1).descriptor.rank, nd.asarray(1).descriptor.is_empty) == (0, False)


@pytest.mark.parametrize(
    ("view", "facts"),
    [
        (lambda a: a, ((6, 1), 0, 1, "c")),
        (lambda a: a.T, ((1, 6), 0, 1, "f")),
        (lambda a: a.copy("F"), ((1, 4), 0, 1, "f")),
        (lambda a: a[1:, ::2], ((6, 2), 6, 2, "c")),
        (lambda a: a[1:][1:, 1:3], ((6, 1), 13, 0, "c")),
        (lambda a: a[::-1, 2], ((-6,), 20, 0, "c")),
    ],
)
def test_the_descriptor_of_a_view_counts_elements(view, facts):
    d = view(nd.zeros((4, 6), nd.int16)).descriptor
    assert (d.stride, d.offset, d.ews, d.order) == facts


def test_arrays_promote_as_in_numpy(rng):
    for one, other in itertools.product(IN_NUMPY, repeat=2):
        x, y = random(rng, 5, one), random(rng, (), other)
        assert_same(nd.add(x, y), x + y)
        assert_same(nd.add(x, y[()]), x + y)  # NumPy's scalars are not weak


def test_bfloat16_promotes_like_float16():
    for other in ALL:
        like_half = nd.add(nd.ones(1, nd.float16), nd.ones(1, other)).dtype
        want = (
            nd.float32
            if other is nd.float16
            else nd.bfloat16
            if like_half is nd.float16 or other is nd.bfloat16
            else like_half
        )
        assert (nd.ones(1, nd.bfloat16) + nd.ones(1, other)).dtype is want
    assert [(nd.ones(1, nd.bfloat16) * x).dtype for x in (True, 2, 2.5, 1j)] == [
        *[nd.bfloat16] * 3,
        nd.complex64,
    ]


@pytest.mark.parametrize("dtype", IN_NUMPY, ids=str)
def test_python_scalars_are_weak(dtype):
    x = np.array([0, 1, 2]).astype(dtype.dtype)
    scalars = [True, 2, -1, 300, 2**40, 0.1, 1e300, 2j, *[2**63, 2**70] * dtype.is_numerical]
    for scalar, name in itertools.product(scalars, ["add", "multiply", "divide", "equal"]):
        for pair in ((x, scalar), (scalar, x)):
            try:
                want = getattr(np, name)(*pair)
            except OverflowError:
                with pytest.raises(OverflowError, match=rf"{name}: .* must fit .* got {scalar}"):
                    getattr(nd, name)(*pair)
            else:
                check = assert_close if want.dtype.kind == "c" else assert_same
                check(getattr(nd, name)(*pair), want)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_compare_exactly(dtype):
    info = np.iinfo(dtype.dtype)
    items = [info.min, 0, info.max - 1, info.max]
    x = nd.asarray(items, dtype)
    for compare in COMPARISONS:
        for number in [
            info.min - 1,
            info.max,
            info.max + 1,
            -1,
            2**63,
            2**64,
            -(2**63) - 1,
            10**400,
            -(10**400),
        ]:
            assert compare(x, number).tolist() == [compare(item, number) for item in items]
            assert compare(number, x).tolist() == [compare(number, item) for item in items]
        for other in (
            nd.asarray([2**63 - 1, 2**63, 2**64 - 1], nd.uint64),
            nd.asarray([-1, 2**63 - 2]),
        ):
            want = [[compare(a, b) for b in other.tolist()] for a in items]
            assert compare(x[:, None], other).tolist() == want


@pytest.mark.parametrize("source", ALL, ids=str)
def test_casts_between_all_types(source, rng):
    for target in ALL:
        x = random(rng, (3, 37), source, -100 if target.is_signed or source.is_int_type else 0, 100)
        x[0, 0] = 0
        if source.is_complex and target.is_numerical and not target.is_complex:
            with pytest.raises(nd.DataTypeError, match="imaginary"):
                nd.astype(x, target)
            continue
        want = (x.astype(np.float32) if source in HALVES else x).astype(target.dtype)
        for layout in ("c", "strided"):
            assert_same(copy_to_layout(x, layout).astype(target), want)


def test_a_tiny_python_scalar_is_true_beside_any_array():
    for dtype, scalar in itertools.product(ALL, [1e-60, 1e-60j, 256]):
        for function in (nd.logical_and, nd.jit(nd.logical_and)):
            assert function(nd.ones((), dtype), scalar).item() is True
        assert nd.logical_xor(scalar, nd.ones((), dtype)).item() is False


def test_casts_of_extreme_integers():
    for source, target in itertools.product(INTEGERS, IN_NUMPY):
        info = np.iinfo(source.dtype)
        x = np.array([info.min, info.max, info.max // 2 + 1, info.max // 3], source.dtype)
        assert_same(nd.astype(x, target), x.astype(target.dtype))
    for target in INTEGERS:
        info = np.iinfo(target.dtype)
        x = np.array([info.min, np.nextafter(float(info.max + 1), 0), -0.9])
        assert nd.astype(x, target).tolist() == [int(item) for item in x]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floats_out_of_range_become_the_smallest_integer(dtype):
    x = nd.asarray([math.nan, math.inf, -math.inf] * 11, dtype)
    assert set(x.astype(nd.int32).tolist()) == {-(2**31)}
    assert set(x.astype(nd.int64).tolist()) == {-(2**63)}
    assert x.astype(nd.bool).all()


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_every_16_bit_float_widens_exactly(dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype.dtype)
    for wide in (np.float32, np.float64):
        assert_identical(nd.astype(x, wide), x.astype(wide))
        assert_identical(nd.astype(x.astype(wide), dtype), x)


@pytest.mark.parametrize("wide", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_every_tie_between_16_bit_floats_rounds_once_to_even(dtype, wide):
    below = np.arange(np.array(np.inf, dtype.dtype).view(np.uint16), dtype=np.uint16)
    values = below.view(dtype.dtype).astype(float)
    gaps = np.diff(values)
    ties = (values + np.append(gaps, gaps[-1]) / 2).astype(wide)
    for x, bits in [
        (np.nextafter(ties, 0), below),
        (ties, below + below % 2),
        (np.nextafter(ties, np.inf), below + 1),
    ]:
        assert_identical(nd.astype(x, dtype), bits.view(dtype.dtype))
        assert_identical(nd.astype(-x, dtype), -bits.view(dtype.dtype))
    assert nd.astype(
        np.array([np.finfo(wide).max, np.finfo(wide).smallest_subnormal]), dtype
    ).tolist() == [math.inf, 0]


@pytest.mark.parametrize(("dtype", "digits"), [(nd.bfloat16, 8), (nd.float32, 24)], ids=str)
def test_long_integers_round_once(dtype, digits):
    for source, top, sign in [
        (nd.int64, 62, 1),
        (nd.int64, 55, -1),
        (nd.int64, 30, -1),
        (nd.uint64, 63, 1),
    ]:
        unit = 2 ** (top + 1 - digits)
        items = [
            sign * (2**top + half * unit // 2 + nudge) for half in (1, 3) for nudge in (-1, 0, 1)
        ]
        want = [round(Fraction(item, unit)) * unit for item in items]
        assert nd.asarray(items, source).astype(dtype).tolist() == want


@pytest.mark.parametrize("target", COMPLEXES, ids=str)
def test_the_parts_of_a_complex_number_convert_separately(target):
    parts = [0.0, -0.0, 1.0, math.inf, -math.inf, math.nan]
    numbers = [complex(real, imaginary) for real in parts for imaginary in parts]
    assert repr(nd.asarray(numbers, target).tolist()) == repr(numbers)
    for source in COMPLEXES:
        assert_identical(
            nd.astype(np.array(numbers, source.dtype), target), np.array(numbers, target.dtype)
        )
    for source in FLOATS:
        assert_identical(nd.asarray(parts, source).astype(target), np.array(parts, target.dtype))
