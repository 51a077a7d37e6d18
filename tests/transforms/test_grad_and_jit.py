"""nd.grad, nd.value_and_grad and nd.jit."""

import collections
import itertools
import math

import numpy as np
import pytest

import nd4py as nd

Pair = collections.namedtuple("Pair", "left right")


@pytest.mark.parametrize("order", list(itertools.product([nd.grad, nd.jit], repeat=3)))
def test_nesting_in_every_order(order):
    def function(x):
        return x**4

    for transform in order:
        function = transform(function)
    derivatives = order.count(nd.grad)
    for x in (2.0, nd.asarray(2.0), np.float32(2), 2.0):
        assert function(x).item() == math.perm(4, derivatives) * 2 ** (4 - derivatives)


@pytest.mark.parametrize(
    ("outer", "inner"), list(itertools.product([lambda f: f, nd.jit], repeat=2))
)
def test_closures_keep_their_levels_apart(outer, inner):
    def function(x):
        return x * inner(nd.grad(lambda y: x * y * y + x))(3.0)

    assert outer(nd.grad(function))(2.0).item() == 24


def test_a_kept_plan_does_not_hide_a_captured_variable():
    state = {"w": nd.asarray(1.0)}
    scaled = nd.jit(lambda x: x * state["w"])
    assert scaled(nd.asarray(3.0)).item() == 3

    def function(w):
        state["w"] = w
        return scaled(nd.asarray(3.0))

    assert nd.grad(function)(5.0).item() == 3


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_containers_argnums_and_aux(wrap):
    def function(tree, unused, scale, *, shift):
        total = nd.sum(tree["a"] * tree["b"][0].left) * scale + shift
        return total, {"twice": 2 * total, "none": None}

    tree = {"b": [Pair(3.0, None)], "a": np.float32([1, 2])}
    both = wrap(nd.value_and_grad(function, (0, 1, -1), has_aux=True))
    (value, aux), (by_tree, by_unused, by_scale) = both(tree, nd.ones(2), 2.0, shift=1)
    assert (value.item(), aux["twice"].item(), aux["none"]) == (19, 38, None)
    assert (by_tree["a"].dtype, by_tree["a"].tolist()) == (nd.float32, [6, 6])
    assert (by_tree["b"][0].left.item(), by_tree["b"][0].right) == (6, None)
    assert (by_unused.tolist(), by_scale.item()) == ([0, 0], 9)
    grad, aux = wrap(nd.grad(function, 2, True))(tree, 0, 2.0, shift=1)
    assert (grad.item(), aux["twice"].item()) == (9, 38)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nd.grad(nd.exp)(nd.ones(2)), nd.ShapeError, r"scalar, got shape \(2,\)"),
        (lambda: nd.grad(nd.exp)(1), nd.DataTypeError, "must be floats, got int64"),
        (lambda: nd.grad(lambda x: x > 0)(1.0), nd.DataTypeError, "return a float, got bool"),
        (lambda: nd.grad(lambda x: (x, x))(1.0), TypeError, "see has_aux"),
        (lambda: nd.grad(nd.exp, has_aux=True)(1.0), TypeError, "must return a pair"),
        (lambda: nd.grad(nd.exp, 1)(1.0), TypeError, "among the 1 positional"),
        (lambda: nd.grad(nd.exp, (0, -1))(1.0), ValueError, "must not repeat"),
        (lambda: nd.grad(math.sin)(1.0), nd.GraphError, "drop the gradient"),
        (lambda: nd.grad(np.asarray)(1.0), nd.GraphError, "drop the gradient"),
        (lambda: nd.jit(3), TypeError, "needs a function"),
        (lambda: nd.jit(nd.exp)("text"), TypeError, "jit: an argument that is not static"),
        (lambda: nd.jit(nd.exp, static_argnums=0)([1]), TypeError, "must be hashable"),
        (
            lambda: nd.SameDiff().var("x", nd.ones(1)).__setitem__(0, 1),
            nd.GraphError,
            r"x.at\[i\].set",
        ),
        (lambda: nd.jit(lambda x, n: x + n)(nd.ones(1, nd.int8), 300), OverflowError, "int8"),
        (lambda: nd.jit(lambda n: (2**n) + 1)(nd.asarray([-1])), ValueError, "pow"),
    ],
)
def test_misuse(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_python_control_flow():
    def function(x):
        while x < 10:
            x *= x
        return x if x > 20 else -x

    assert [nd.grad(function)(x).item() for x in (2.0, 3.0)] == [-32, 108]
    assert nd.grad(nd.grad(function))(3.0).item() == 108
    for compiled in (nd.jit(function), nd.jit(nd.grad(function))):
        with pytest.raises(nd.GraphError, match=r"nd\.cond and nd\.while_loop"):
            compiled(2.0)


def test_static_arguments_trace_again_for_each_value():
    seen = []

    def function(x, power, negate=False):
        seen.append(power)
        return -(x**power) if negate else x**power

    compiled, x = nd.jit(function, static_argnums=1, static_argnames="negate"), nd.asarray(3)
    results = [compiled(x, 2), compiled(x + 1, 2), compiled(x, 2.0), compiled(x, 2, True)]
    assert repr([y.item() for y in results]) == "[9, 16, 9.0, -9]"
    assert len(seen) == 3
    assert compiled(x, power=3, negate=True).item() == -27


@pytest.mark.parametrize(
    "dtype", [nd.bool, nd.uint8, nd.int32, nd.float16, nd.float32, nd.complex64]
)
@pytest.mark.parametrize("scalar", [True, 3, 0.1, 2j])
def test_python_scalars_act_as_they_do_eagerly(dtype, scalar):
    x = nd.asarray([1, 0]).astype(dtype)
    for function in (
        lambda x, s: x * s,
        lambda x, s: x + s * 2,
        lambda x, s: x + (s + s),
        lambda x, s: x * abs(-s),
        lambda x, s: x + s / 2,
        lambda x, s: x / s,
        lambda x, s: x == s,
        lambda x, s: x * (s == s),
        lambda x, s: x * nd.multiply(s, 1),
        lambda x, s: x * nd.asarray(s),
        lambda x, s: x * nd.full(2, s),
        lambda x, s: x * nd.full(2, s, nd.complex64),
        lambda x, s: nd.where(x == 0, s, x),
        lambda x, s: nd.full_like(x * 1j, s),
        lambda x, s: x * nd.jit(lambda t: t * 2)(s),
    ):
        got, wanted = nd.jit(function)(x, scalar), function(x, scalar)
        assert (got.dtype, got.tolist()) == (wanted.dtype, wanted.tolist())


def test_a_python_float_stays_weak_under_grad():
    value, grad = nd.value_and_grad(lambda s: nd.sum(nd.ones(2, nd.float32) * (s * 2)))(1.5)
    assert (value.dtype, value.item(), grad.dtype, grad.item()) == (nd.float32, 6, nd.float64, 4)


def test_captured_arrays_are_read_when_they_are_used():
    captured = nd.ones(2)
    compiled = nd.jit(lambda x: x * captured)
    compiled(1.0)
    captured[:] = 5
    assert compiled(1.0).tolist() == [5, 5]

    def function(x):
        total = 0
        for value in (1, 2):
            captured[:] = value
            total += nd.sum(x * captured)
        return total

    assert nd.grad(function)(1.0).item() == nd.jit(nd.grad(function))(1.0).item() == 6


def test_results_alias_nothing():
    x, captured = nd.ones(4), nd.ones(4)

    def function(x):
        y = x * x
        return x, x[::-1], captured, y, y, y.reshape(2, 2), nd.broadcast_to(y[0], 4)

    compiled, gradient = nd.jit(function), nd.grad(lambda a, b: nd.sum(a + b), (0, 1))
    arrays = [np.asarray(y) for y in (x, captured, *compiled(x), *compiled(x), *gradient(x, x))]
    assert all(y.flags.writeable and (y == 1).all() for y in arrays)
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations(arrays, 2))


@pytest.mark.parametrize("transform", [nd.grad, nd.jit])
@pytest.mark.parametrize("fails", [False, True])
def test_a_leaked_variable_is_refused(transform, fails):
    leaked = []

    def function(x):
        leaked.append(x)
        return x * x if not fails else x @ x

    if fails:
        with pytest.raises(nd.ShapeError):
            transform(function)(1.0)
    else:
        transform(function)(1.0)
    for use in (
        lambda: leaked[0] + 1,
        lambda: nd.grad(lambda y: y * leaked[0])(1.0),
        lambda: nd.jit(lambda y: y * leaked[0])(1.0),
        lambda: nd.jit(nd.exp)(leaked[0]),
    ):
        with pytest.raises(nd.GraphError, match=r"escaped|of one graph"):
            use()


def test_equal_static_values_of_other_types_or_signs_trace_again():
    scale = nd.jit(lambda x, k: x * k[0], static_argnums=1)
    assert scale(nd.asarray([2**62]), (4,)).tolist() == [0]
    assert scale(nd.asarray([2**62]), (4.0,)).tolist() == [2.0**64]
    assert [(1 / scale(nd.ones(()), (zero,))).item() > 0 for zero in (0.0, -0.0)] == [True, False]
