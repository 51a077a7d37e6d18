"""`RandomState`, and the functions on the global one."""

import inspect
import pickle

import numpy as np
import pytest

import nd4py as nd
from nd4py import random

CALLS = (
    "rand() randn() randint(5) randint(2,dtype=bool) random() random_sample() ranf() sample() choice(5) "
    "beta(1,2) binomial(5,.5) bytes(3) chisquare(2) exponential() f(2,3) gamma(2) geometric(.5) gumbel() "
    "hypergeometric(3,4,5) laplace() logistic() lognormal() logseries(.5) negative_binomial(2,.5) "
    "noncentral_chisquare(2,1) noncentral_f(2,3,1) normal() pareto(2) poisson() power(2) rayleigh() "
    "standard_cauchy() standard_exponential() standard_gamma(2) standard_normal() standard_t(2) "
    "triangular(0,1,2) uniform() uniform(2,1) vonmises(0,1) wald(1,1) weibull(2) zipf(2) "
    "rand(2,3) randn(0) normal(0,1,()) normal(size=()) normal([0]) randint(5,size=2) uniform([2,0],1) "
    "choice([1,2],3) permutation(3) dirichlet([1,2]) multinomial(3,[.5,.5],2) multivariate_normal([0],[[1]])"
)


@pytest.mark.parametrize("call", CALLS.split())
def test_results_repeat_and_have_numpys_types(call):
    want, name = eval(f"np.random.{call}"), call.partition("(")[0]
    random.seed(3)
    got = eval(f"random.{call}")
    if isinstance(want, np.ndarray):
        assert (got.shape, got.dtype.dtype) == (want.shape, want.dtype)
    else:
        assert type(got) is type(want)
    if name not in ("ranf", "sample"):
        assert np.array_equal(got, eval(f"random.RandomState(3).{call}"))


def test_numpys_names_are_there_or_explained():
    for name in np.random.__all__:
        if name not in random.__all__:
            with pytest.raises(AttributeError, match=r"on purpose.*use nd.random"):
                getattr(random, name)
    assert not hasattr(random, "other")
    for name, method in inspect.getmembers(np.random.Generator, callable):
        if name[0] != "_":
            wanted = list(inspect.signature(method).parameters)
            assert (
                list(inspect.signature(getattr(random.Generator, name)).parameters)[: len(wanted)]
                == wanted
            )


def test_states():
    state = random.RandomState(1)
    state.rand()
    random.set_state(state.get_state())
    assert random.rand() == pickle.loads(pickle.dumps(state)).rand() == state.rand()


def draw(x):
    return x + random.rand() + random.randn(2) + random.randint(100)


def seed_first(x):
    random.seed(5)
    return draw(x)


def seed_between(x):
    x = draw(x)
    random.seed(5)
    return draw(x)


def seed_last(x):
    x = draw(x)
    random.seed(5)
    return x


@pytest.mark.parametrize(
    "function", [draw, seed_first, seed_between, seed_last, lambda x: nd.jit(seed_between)(draw(x))]
)
def test_jit_draws_and_seeds_as_a_plain_call_does(function):
    def run(function):
        results = []
        for seed in (0, 1, 0):
            random.seed(seed)
            results += [
                *function(nd.zeros(2)).tolist(),
                *function(nd.zeros(2)).tolist(),
                random.rand(),
            ]
        return results

    assert run(nd.jit(function)) == pytest.approx(run(function), rel=1e-12)


def test_seeding_between_calls_keeps_the_plan(capsys):
    compiled = nd.jit(lambda x: print("traced") or draw(x))
    for seed in range(3):
        random.seed(seed)
        compiled(nd.zeros(2))
    assert capsys.readouterr().out == "traced\n"


def test_a_state_as_an_argument():
    def function(state):
        x = state.rand(2)
        state.seed(4)
        return x + state.rand(2)

    compiled, first, second = nd.jit(function), random.RandomState(0), random.RandomState(0)
    for _ in range(3):
        assert compiled(first).tolist() == function(second).tolist()
        assert first.rand() == second.rand()


def test_loops_draw_anew_and_refuse_a_seed():
    assert len(set(nd.vmap(lambda x: x + random.rand())(nd.zeros(3)).tolist())) == 3
    with pytest.raises(nd.GraphError, match=r"^seed: must be called outside"):
        nd.jit(lambda x: nd.fori_loop(0, 3, lambda _, x: seed_first(x), x))(nd.zeros(2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("seed(-1)", ValueError, "seed must not be negative, got -1"),
        ("RandomState(1.5)", TypeError, "seed must be an integer, got 1.5"),
        ("set_state(np.random.get_state())", ValueError, "state must be one that"),
        ("rand((2, 3))", TypeError, r"size must be an integer, got \(2, 3\)"),
        ("randn(-1)", ValueError, "size must not be negative, got -1"),
        ("randint(3, 3)", ValueError, "low must be below high, got 3"),
        ("uniform(nd.inf, 0)", ValueError, "high - low must be finite, got -inf"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=rf"^{call.partition('(')[0]}: {message}"):
        eval(f"random.{call}")
