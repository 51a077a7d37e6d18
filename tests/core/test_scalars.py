"""Elements, reductions and other results without axes are values that never change."""

import copy
import pickle

import numpy as np
import pytest

import nd4py as nd

SCALARS = {
    "element": lambda a: a[1],
    "iteration": lambda a: list(a)[1],
    "matrix element": lambda a: a.reshape(1, 3)[0, a.argmax() - 1],
    "reduction": lambda a: a.mean(),
    "product": lambda a: a @ a - 4,
    "op on an array without axes": lambda a: nd.abs(a[1, ...]),
    "plus": lambda a: +a[1, ...],
    "composite op": lambda a: nd.vecdot(a, a / 5),
    "copy": lambda a: a[1].copy(),
    "cast": lambda a: a[1].astype(nd.float32),
    "type": lambda a: nd.float32(a[1]),
    "jit": lambda a: nd.jit(nd.mean)(a),
    "grad": lambda a: nd.grad(nd.abs)(a[2]),
    "loop": lambda a: nd.fori_loop(0, 1, lambda i, t: t + 1, a[0]),
}
ARRAYS = {
    "ones": lambda a: nd.ones(()),
    "number": lambda a: nd.asarray(1.0),
    "NumPy's scalar": lambda a: nd.asarray(np.float64(1)),
    "asarray": lambda a: nd.asarray(a[1]),
    "array": lambda a: nd.array(a[1]),
    "ellipsis": lambda a: a[1, ...],
    "ellipsis of a scalar": lambda a: a[1][...],
    "reshape": lambda a: a[1:2].reshape(()),
    "like": lambda a: nd.ones_like(a[1]),
}
plain_and_jit = pytest.mark.parametrize("wrap", [lambda f: f, nd.jit], ids=["plain", "jit"])


def add_twice(t):
    history = [t]
    t += 1
    history.append(t)
    t *= 2
    return [*history, t]


@plain_and_jit
@pytest.mark.parametrize("name", SCALARS)
def test_an_in_place_operator_rebinds_a_scalar(name, wrap):
    assert wrap(lambda a: add_twice(SCALARS[name](a)))(nd.arange(3.0)) == [1, 2, 4]


@plain_and_jit
@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_without_axes_changes(name, wrap):
    assert wrap(lambda a: add_twice(ARRAYS[name](a)))(nd.arange(3.0)) == [4, 4, 4]


def test_one_compiled_function_takes_both_kinds():
    step, array, scalar = nd.jit(add_twice), nd.asarray(1.0), nd.float64(1)
    assert [step(scalar), step(array), step(scalar)] == [[1, 2, 4], [4, 4, 4], [1, 2, 4]]
    assert (array, scalar) == (4, 1)


@plain_and_jit
@pytest.mark.parametrize(
    "write", [lambda t: t.__setitem__(..., 0), lambda t: t.fill(0), lambda t: nd.exp(t, out=t)]
)
def test_a_scalar_refuses_writes(write, wrap):
    with pytest.raises(TypeError, match="must be writable, got a scalar"):
        wrap(lambda a: write(a.sum()))(nd.ones(2))


def test_only_a_mask_can_set_a_scalar_as_libraries_of_the_array_api_need():
    t = nd.ones(2).sum()
    compiled = [nd.jit(f) for f in (lambda x: x * t, lambda x: x * t[None], lambda x: x * (t + 0))]
    assert [f(1) for f in compiled] == [2, 2, 2]
    t[t < 0] = 3
    assert t == 2
    t[t > 0] = 5
    assert [f(1) for f in compiled] == [5, 5, 5]


def test_no_view_or_export_reaches_a_scalar():
    t = nd.ones(2).sum()
    for other in (t[None], t.reshape(1), nd.atleast_2d(t), np.asarray(t), np.from_dlpack(t)):
        other[...] = 7
    with pytest.raises(ValueError, match="a scalar"):
        t.flags.writeable = True
    assert t == 2


@pytest.mark.parametrize("dtype", list(nd.DataType))
def test_a_scalar_hashes_as_its_number(dtype):
    one = dtype(1)
    assert (one.dtype, one.shape, hash(one)) == (dtype, (), hash(1))
    for twin in (one, copy.copy(one), copy.deepcopy(one), pickle.loads(pickle.dumps(one))):
        assert {1: "found"}[twin] == {twin: "found"}[1] == "found"


def test_nan_is_a_key_only_for_itself():
    nan = nd.float64(nd.nan)
    assert nan in {nan}
    assert nd.float64(nd.nan) not in {nan}


def test_arrays_and_traced_values_have_no_hash():
    with pytest.raises(TypeError, match="needs a scalar"):
        hash(nd.zeros(()))
    with pytest.raises(nd.GraphError, match="hash: needs a value"):
        nd.jit(lambda a: {1: 5}.get(a[0], 0))(nd.ones(1, int))


def test_an_integer_repeats_a_sequence():
    k = nd.int8(2)
    assert ([1, 5] * k, k * (1,)) == ([1, 5, 1, 5], (1, 1))
    assert ([1, 5] * nd.asarray(2)).tolist() == ([1, 5] * nd.float32(2)).tolist() == [2, 10]
    with pytest.raises(nd.GraphError, match="needs a value"):
        nd.jit(lambda n: [1] * n)(2)


def test_a_type_converts_an_array_to_a_new_one():
    a = nd.asarray([1, 2], nd.int16)
    b = nd.int16(a)
    b += 1
    assert (a.tolist(), b.tolist(), nd.float32(a).dtype) == ([1, 2], [2, 3], nd.float32)
    with pytest.raises(OverflowError, match="int8"):
        nd.int8(300)


def test_a_scalar_is_a_static_argument():
    repeat = nd.jit(lambda n: nd.ones(n), static_argnums=0)
    assert [repeat(n).size for n in nd.asarray([2, 3, 2])] == [2, 3, 2]


@pytest.mark.parametrize(
    "function",
    [
        lambda n: n * n * n * n,
        lambda n: n**4,
        lambda n: n << 50,
        lambda n: (n << 42) + (n << 42),
        lambda n: nd.fori_loop(0, 4, lambda i, p: p * n, 1),
    ],
)
def test_a_traced_python_integer_never_wraps(function):
    with pytest.raises(OverflowError, match="a traced Python integer must fit int64"):
        nd.jit(function)(2**20)


def test_python_integers_up_to_the_limit_and_arrays_beyond_it():
    assert nd.jit(lambda n: (n - 1 + n, -n - n, 0 << n))(2**62) == (2**63 - 1, -(2**63), 0)
    assert nd.fori_loop(1, 21, lambda i, p: p * i, 1) == 2432902008176640000
    assert nd.fori_loop(0, 64, lambda i, p: p * 2, nd.int64(1)) == 0
