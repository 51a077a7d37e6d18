"""Draws under `jit`, in loops, under `vmap` and in graphs."""

import pickle

import pytest
from support import assert_close, assert_same

import nd4py as nd

DRAWS = {
    "random": (),
    "standard_normal": (),
    "uniform": (1.0, 3.0),
    "normal": (1.0, 3.0),
    "lognormal": (1.0, 0.5),
    "truncated_normal": (1.0, 3.0),
    "exponential": (2.0,),
    "integers": (-5, 1000),
    "bernoulli": (0.4,),
    "binomial": (50, 0.4),
    "poisson": (30.0,),
}
each_draw = pytest.mark.parametrize("name", DRAWS)


def draw(source, name, parameters=None, size=64):
    return getattr(source, name)(*(DRAWS[name] if parameters is None else parameters), size=size)


@each_draw
@pytest.mark.parametrize("traced", [False, True])
def test_a_compiled_draw_goes_on_with_the_stream(name, traced):
    rng, twin = nd.random.default_rng(0), nd.random.default_rng(0)
    compiled = nd.jit(lambda p, n: draw(rng, name, p, n) if traced else draw(rng, name))
    for _ in range(2):
        assert_close(compiled(DRAWS[name], 64), draw(twin, name))


@each_draw
def test_each_step_and_slice_has_its_own_numbers(name):
    rng = nd.random.default_rng(0)
    rows = [nd.full(3, p) for p in DRAWS[name]]
    for function in (
        lambda: nd.scan(lambda c, _: (c, draw(rng, name)), 0, length=3)[1],
        lambda: nd.scan(lambda c, p: (c, draw(rng, name, p)), 0, rows, length=3)[1],
        nd.vmap(lambda: draw(rng, name), axis_size=3),
        lambda: nd.vmap(lambda p: draw(rng, name, p), axis_size=3)(rows),
    ):
        compiled = nd.jit(function)
        found = nd.concat([function(), function(), compiled(), compiled()])
        assert len(set(map(tuple, found.tolist()))) == 12


@each_draw
def test_a_graph_draws_from_its_own_stream_and_saves_it(name):
    sd, twin = nd.SameDiff(seed=0), nd.random.default_rng(0)
    x = sd.placeholder("x", nd.float32, (None,))
    draw(sd.random, name, size=(nd.size(x, 0), 2)).rename("y")
    for length in (9, 0, 30):
        sd = pickle.loads(pickle.dumps(sd))
        assert_close(
            sd.output_single({"x": nd.ones(length)}, "y"), draw(twin, name, size=(length, 2))
        )


def test_parameters_of_unknown_size_and_their_gradients():
    sd = nd.SameDiff(seed=0)
    loc, scale = sd.placeholder("loc", nd.float64, (None,)), sd.var("scale", 2.0)
    sd.random.normal(loc, scale).rename("y").mark_as_loss()
    noise = nd.random.default_rng(0).normal(size=5)
    found = sd.calculate_gradients({"loc": nd.zeros(5)}, "loc", "scale")
    assert_same(found["loc"], nd.ones(5))
    assert_close(found["scale"], noise.sum())
    for size in (1, 3):
        with pytest.raises(nd.ShapeError):
            sd.random.normal(loc, size=size).eval({"loc": nd.zeros(5)})


def test_a_loop_in_a_graph_draws_at_each_step():
    sd = nd.SameDiff(seed=0)
    y = nd.scan(lambda c, _: (c, sd.random.normal() + sd.random.gamma(2)), 0, length=4)[1]
    z = nd.vmap(sd.random.normal, axis_size=4)()
    x = nd.scan(lambda c, _: (c, sd.random.normal()), sd.var("c", 0.0), length=4)[1]
    assert len({n for v in (x, y, z) * 2 for n in v.eval().tolist()}) == 24
    with pytest.raises(nd.GraphError, match=r"normal: inside nd\.jit needs a Generator"):
        nd.jit(sd.random.normal)(0.0)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("normal", (0.0, -2.0), "scale must be finite and not negative, got -2"),
        ("exponential", (nd.nan,), "scale must be finite and not negative, got nan"),
        ("uniform", (2.0, 1.0), "high - low must be .*, got -1"),
        ("bernoulli", (nd.asarray([0.5, 1.5]),), "p must be from 0 to 1, got 1.5"),
        ("integers", (3, 3), "low must be below high, got 3"),
        ("binomial", (1.5, 0.5), "n must be integers .*, got 1.5"),
        ("binomial", (3, 1.5), "p must be from 0 to 1"),
    ],
)
def test_a_traced_parameter_is_checked_as_the_plan_runs(name, parameters, message):
    with pytest.raises(ValueError, match=f"{name}: {message}"):
        nd.jit(getattr(nd.random.default_rng(0), name))(*parameters)
