"""Ops that users write in Python, and `nd.testing`."""

import inspect

import numpy as np
import pytest

import nd4py as nd

X = nd.asarray([[0.5, -2.0, 1.5], [0.25, 1.0, -0.75]])


def define(name="trial", **changes):
    """An op for `scale * sinh(x)`."""
    options = {
        key: changes.pop(key) for key in ("outputs", "reads_values", "replace") if key in changes
    }
    members = {
        "infer": lambda x, **_: (x.dtype, x.shape),
        "compute": lambda x, *, scale=1.0: scale * np.sinh(np.asarray(x)),
        "gradient": lambda grad, _out, x, *, scale=1.0: grad * scale * nd.cosh(x),
    } | changes
    members = {key: staticmethod(value) for key, value in members.items() if value}
    return type("Trial", (nd.DynamicCustomOp,), members, name=name, **options)


def test_a_subclass_is_an_op_like_ours():
    kind = define()
    nd.testing.check_op(lambda x: kind.function(x, scale=2), X, oracle=lambda x: 2 * np.sinh(x))
    assert str(inspect.signature(kind.function)).startswith("(x, *, scale=1.0, out")
    op = kind(X, scale=3)
    assert (op.op_name(), op.scale, op.calculate_output_shape()[0].shape) == ("trial", 3, (2, 3))
    built = (
        nd.DynamicCustomOp.builder("trial").add_inputs(X).add_floating_point_arguments(3).build()
    )
    assert type(built) is kind
    nd.testing.assert_allclose(nd.execute(built)[0], nd.execute(op)[0], rtol=0)
    node = kind(nd.SameDiff().placeholder("x", nd.float64, (None, 3))).output_variable()
    assert node.shape == (None, 3)


def test_a_rule_may_read_values():
    def infer(x):
        count = None if x.values is None else int(x.values.sum())
        return [(nd.int64, (count,)), ("bool", ())]

    kind = define(
        infer=infer, compute=lambda x: (range(x.sum()), True), outputs=2, reads_values=True
    )
    nd.testing.check_op(kind.function, [1, 2], oracle=lambda x: (np.arange(3), True))
    compiled = nd.jit(kind.function)
    assert [len(compiled(nd.asarray([n]))[0]) for n in (1, 4)] == [1, 4]


def test_a_name_is_taken_again_only_on_request():
    old = define().function
    with pytest.raises(ValueError, match="'trial' is registered already; pass replace=True"):
        define()
    assert (define(compute=lambda x: x, replace=True).function(1.0), old(0.0)) == (1, 0)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"name": "add"}, ValueError, "'add' is registered already"),
        ({"name": "two words"}, ValueError, "must be a Python identifier"),
        ({"name": None}, TypeError, "needs its op's name"),
        ({"infer": None}, TypeError, "needs the static methods infer and compute"),
        ({"compute": lambda self, x: x}, TypeError, "compute must be a static method"),
        ({"compute": lambda x, *, table=[]: x}, TypeError, "the setting table must be"),
        ({"infer": lambda x, **_: x.shape}, TypeError, r"infer must give \(dtype, shape\)"),
        ({"infer": lambda x, **_: (x.dtype, (-1,))}, ValueError, "must be at least 0, got -1"),
        ({"infer": lambda x, **_: (x.dtype, (None,))}, nd.ShapeError, "must give all sizes"),
        ({"infer": lambda x, **_: {}["key"]}, KeyError, "key"),
        ({"compute": lambda x: 1 / 0}, ZeroDivisionError, "division"),
        ({"compute": lambda x: x.T}, nd.ShapeError, r"must have shape \(2, 3\), got \(3, 2\)"),
        ({"compute": lambda x: None}, nd.DataTypeError, "trial: needs an array"),
        (
            {"infer": lambda x, **_: (int, x.shape)},
            nd.DataTypeError,
            "must be int64, as inferred, got float64",
        ),
        (
            {"infer": lambda x: ("int8", ()), "compute": lambda x: 300},
            OverflowError,
            "must fit int8",
        ),
        ({"compute": lambda x, *, function=1: x}, ValueError, "must not have a method's name"),
        (
            {"gradient": lambda g, *_, **__: g[None]},
            nd.ShapeError,
            "gradient of input 0 must have shape",
        ),
        ({"gradient": None}, nd.UnsupportedOpError, "trial: has no gradient"),
        (
            {"gradient": lambda g, *_, **__: (g, g)},
            ValueError,
            "one value for each of 1 inputs, got 2",
        ),
        (
            {"gradient": lambda g, *_, **__: g.T},
            nd.ShapeError,
            r"gradient of input 0 must have shape \(2, 3\)",
        ),
    ],
)
@pytest.mark.parametrize("transform", [lambda f: f, nd.jit], ids=["eager", "jit"])
def test_a_fault_is_named(changes, error, message, transform):
    with pytest.raises(error, match=message):
        transform(nd.value_and_grad(lambda x: (1.0 * define(**changes).function(x)).sum()))(X)
    assert (X + X).sum() == 1


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda: nd.sinh, {"oracle": np.cosh}, "against the oracle: 6 of 6 elements differ"),
        (
            lambda: define(gradient=lambda g, *_, **__: g).function,
            {},
            "derivative of order 1 by input 0",
        ),
        (
            lambda: (
                define(gradient=lambda g, _, x, **__: g * nd.cosh(nd.stop_gradient(x))).function
            ),
            {},
            "order 2",
        ),
        (lambda: lambda x: 1e-9 * nd.stop_gradient(x), {}, "derivative of order 1"),
        (lambda: lambda x: x > 0, {"oracle": lambda x: 1.0 * (x > 0)}, "the types differ"),
        (lambda: lambda x: x.__iadd__(1), {}, "an input after the call"),
        (lambda: lambda x: x.ravel("K"), {}, "with column-major inputs"),
        (lambda: lambda x: x + isinstance(x, nd.NDArray), {}, "in a graph"),
    ],
)
def test_the_checks_find_faults(function, options, message):
    with pytest.raises(AssertionError, match=message):
        nd.testing.check_op(function(), X, **options)


def test_the_checks_pass_small_inputs_and_ops_of_one_type():
    nd.testing.check_op(nd.log, [1e-3, 1.0], oracle=np.log)

    def single(x):
        if x.dtype is not nd.float32:
            raise nd.DataTypeError("only float32")
        return nd.sinh(x)

    nd.testing.check_op(single, X.astype(nd.float32))


def test_the_signs_of_zero_attributes_are_kept_apart():
    signed = define(compute=lambda x, *, scale=1.0: np.copysign(1, scale)).function
    assert nd.jit(lambda x: signed(x, scale=0.0) - signed(x, scale=-0.0))(1.0) == 2


def test_compute_is_no_part_of_a_trace():
    noise = define(compute=lambda x: nd.random.default_rng(0).random()).function
    assert nd.jit(lambda x: noise(x) + noise(1.0))(1.0) == 2 * noise(1.0)


def test_assert_allclose():
    nd.testing.assert_allclose([nd.nan, nd.inf, 1 + 1e-9], np.array([nd.nan, nd.inf, 1]))
    nd.testing.assert_allclose([1e-9, 0], 0, atol=1e-8)
    for actual, desired in (([1, 1], [1]), (nd.nan, 0), (2**62 + 1, 2**62), ([1.0], 1 + 1e-12)):
        with pytest.raises(AssertionError, match=r"^case: .* is not"):
            nd.testing.assert_allclose(actual, desired, rtol=0, err_msg="case")
