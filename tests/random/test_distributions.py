"""The distributions that are composed from the samplers, against SciPy's."""

import numpy as np
import pytest
from scipy import stats
from support import assert_same

import nd4py as nd

N = 20_000
UNLIKELY = 1e-4
TRACEABLE = {
    "chisquare": (3,), "f": (3, 4), "geometric": (0.01,), "gumbel": (1, 2), "laplace": (1, 2), "logistic": (1, 2),
    "logseries": (0.99,), "negative_binomial": (3, 0.1), "noncentral_chisquare": (0.5, 2), "noncentral_f": (3, 4, 2),
    "pareto": (2,), "power": (2,), "rayleigh": (2,), "standard_cauchy": (), "standard_exponential": (),
    "standard_gamma": (2,), "standard_t": (3,), "triangular": (0, 1, 3), "wald": (1, 2), "weibull": (2,),
}  # fmt: skip
UNTRACEABLE = {
    "vonmises": (1, 2),
    "zipf": (2,),
    "hypergeometric": (5, 6, 7),
    "multivariate_hypergeometric": ([5, 6], 7),
}


@pytest.fixture
def ours():
    return nd.random.default_rng(0)


def assert_uniform(u):
    assert stats.kstest(u, "uniform").pvalue > UNLIKELY
    edges = np.array([0, 1e-3, 1e-2, 0.99, 0.999, 1])
    assert stats.chisquare(np.histogram(u, edges)[0], np.diff(edges) * u.size).pvalue > UNLIKELY


def assert_share(happened, p):
    assert stats.binomtest(int(happened.sum()), happened.size, p).pvalue > UNLIKELY


@pytest.mark.parametrize(
    ("name", "given", "law"),
    [
        ("standard_cauchy", (), stats.cauchy()),
        ("standard_exponential", (), stats.expon()),
        *(("standard_gamma", (a,), stats.gamma(a)) for a in (0.05, 3, 1e5)),
        *(("chisquare", (df,), stats.chi2(df)) for df in (0.1, 3, 1e5)),
        *(("f", pair, stats.f(*pair)) for pair in [(0.1, 0.1), (3, 7), (1e6, 1e7)]),
        *(("standard_t", (df,), stats.t(df)) for df in (0.1, 1, 5)),
        ("standard_t", (1e300,), stats.norm()),
        *(
            ("noncentral_chisquare", pair, stats.ncx2(*pair))
            for pair in [(0.1, 2), (1, 50), (1.01, 1), (5, 3), (2, 0)]
        ),
        ("noncentral_chisquare", (0.5, 1e22), stats.norm(1e22, 2e11)),
        *(("noncentral_f", three, stats.ncf(*three)) for three in [(0.3, 2, 1), (4, 9, 30)]),
        ("noncentral_f", (1, 2, 1e22), stats.invgamma(1, scale=1e22)),
        *(
            (name, pair, law(*pair))
            for pair in [(1, 2), (0, 1e-300)]
            for name, law in [
                ("gumbel", stats.gumbel_r),
                ("laplace", stats.laplace),
                ("logistic", stats.logistic),
            ]
        ),
        *(("rayleigh", (s,), stats.rayleigh(scale=s)) for s in (2, 1e300)),
        *(("pareto", (a,), stats.lomax(a)) for a in (0.05, 3, 1e30)),
        *(("power", (a,), stats.powerlaw(a)) for a in (0.05, 3, 1e9)),
        *(("weibull", (a,), stats.weibull_min(a)) for a in (0.05, 2, 1e9)),
        *(("triangular", (1, 1 + 4 * c, 5), stats.triang(c, 1, 4)) for c in (0, 0.25, 1)),
        ("triangular", (0, 5e299, 1e300), stats.triang(0.5, 0, 1e300)),
        *(
            ("wald", (m, s), stats.invgauss(m / s, scale=s))
            for m, s in [(1, 2), (1e6, 1), (1, 1e4)]
        ),
        ("wald", (1e300, 1e-100), stats.levy(scale=1e-100)),
        *(("vonmises", (0, kappa), stats.vonmises(kappa)) for kappa in (1e-9, 0.5, 4, 40)),
        ("vonmises", (2, 0), stats.uniform(-np.pi, 2 * np.pi)),
        ("vonmises", (0, 1e308), stats.norm(0, 1e-154)),
        ("vonmises", (1 + 4 * np.pi, 1e12), stats.norm(1, 1e-6)),
        ("geometric", (1e-17,), stats.expon(scale=1e17)),
        ("negative_binomial", (1e16, 0.5), stats.norm(1e16, 2e16**0.5)),
        ("hypergeometric", (2**61, 2**61, 2**61), stats.norm(2**60, 2**29)),
    ],
)
def test_continuous_distributions(ours, name, given, law):
    assert_uniform(law.cdf(np.asarray(getattr(ours, name)(*given, size=N), float)))


@pytest.mark.parametrize(
    ("name", "given", "law"),
    [
        *(("geometric", (p,), stats.geom(p)) for p in (1e-9, 0.2, 0.999)),
        *(("logseries", (p,), stats.logser(p)) for p in (0.01, 0.6, 0.99)),
        *(
            ("negative_binomial", pair, stats.nbinom(*pair))
            for pair in [(0.01, 0.01), (5, 0.3), (1e6, 0.999)]
        ),
        *(("zipf", (a,), stats.zipf(a)) for a in (2.5, 8)),
        *(
            ("hypergeometric", (g, b, n), stats.hypergeom(g + b, g, n))
            for g, b, n in [(5, 9, 6), (1, 1, 1), (300, 20, 310), (50, 5000, 900)]
        ),
        ("hypergeometric", (10**18, 3 * 10**18, 9), stats.binom(9, 0.25)),
    ],
)
def test_counts(ours, rng, name, given, law):
    x = getattr(ours, name)(*given, size=N)
    assert x.dtype is nd.int64
    k, places = np.unique(np.asarray(x), return_inverse=True)
    assert_uniform(law.cdf(k - 1)[places] + rng.random(N) * law.pmf(k)[places])


def test_limits(ours):
    assert_share(ours.f(1e-320, 3e-320, N) > 1, 0.25)
    assert_share(ours.standard_t(1e-320, N) > 0, 0.5)
    assert not nd.isnan(ours.noncentral_f(1e-320, 1e-320, 1, N)).any()
    assert_share(ours.geometric(1e-17, N) & 1, 0.5)
    assert_share(ours.logseries(1 - 2**-53, N) == 1, 1 / np.log(2.0**53))
    assert_share(ours.zipf(1.5, N) > 1000, stats.zipf(1.5).sf(1000))
    assert_share(ours.zipf(1 + 1e-15, N) == 1, 1 / (np.log(2.0**63) + np.euler_gamma))
    assert_share(ours.hypergeometric(2**60, 3 * 2**60, 2**62 - 1, N) < 2**60, 0.25)
    assert ours.hypergeometric([0, 4, 0], [4, 0, 0], [2, 2, 0]).tolist() == [0, 2, 0]
    assert [ours.zipf(1e308), ours.weibull(0), ours.negative_binomial(2, 1)] == [1, 0, 0]
    assert abs(ours.vonmises(3, 1, N)).max() <= np.pi


@pytest.mark.parametrize("name", [*TRACEABLE, "vonmises", "zipf", "hypergeometric"])
def test_shapes_and_keys(ours, name):
    given, draw = (TRACEABLE | UNTRACEABLE)[name], getattr(ours, name)
    assert [draw(*given, size=size).shape for size in (None, (2, 0), (2, 3))] == [
        (),
        (2, 0),
        (2, 3),
    ]
    assert ours.state["draws"] == 3
    for place, x in enumerate(given):
        drawn = draw(*given[:place], [[x]] * 50, *given[place + 1 :])
        assert drawn.shape == (50, 1)
        assert drawn.std() > 0
        if place or name not in ("gumbel", "laplace", "logistic"):  # a location may be anything
            with pytest.raises(ValueError, match=f"^{name}: .* got nan"):
                draw(*given[:place], nd.nan, *given[place + 1 :])


@pytest.mark.parametrize("name", TRACEABLE)
def test_a_trace_draws_as_a_plain_call_does(name):
    def draw(rng):
        return getattr(rng, name)(*TRACEABLE[name], size=5)

    compiled, first, second = nd.jit(draw), nd.random.default_rng(1), nd.random.default_rng(1)
    for _ in range(2):
        np.testing.assert_allclose(compiled(first), draw(second), rtol=1e-12)
    assert draw(nd.SameDiff(seed=0).random).eval({}).shape == (5,)
    rows = nd.vmap(lambda x: x + draw(first))(nd.zeros(2))
    assert rows[0].tolist() != rows[1].tolist()


@pytest.mark.parametrize("name", [*UNTRACEABLE, "bytes"])
def test_a_loop_is_not_frozen(ours, name):
    for transform in (nd.jit, nd.vmap):
        with pytest.raises(nd.GraphError, match=f"^{name}: .*same numbers on every run"):
            transform(lambda x: x + getattr(ours, name)(*UNTRACEABLE.get(name, (3,))))(nd.ones(2))


@pytest.mark.parametrize(
    "name",
    [
        "gumbel",
        "laplace",
        "logistic",
        "rayleigh",
        "triangular",
        "pareto",
        "power",
        "weibull",
        "vonmises",
    ],
)
def test_gradients(name):
    def total(x):
        given = (x[0], 2) if name == "vonmises" else x
        return (getattr(nd.random.default_rng(0), name)(*given, size=9) ** 2).sum()

    x = nd.asarray(TRACEABLE.get(name, (2,)), float)
    want = [(total(x + h) - total(x - h)).item() / 2e-6 for h in nd.eye(x.size) * 1e-6]
    for gradient in [nd.grad(total), nd.jit(nd.grad(total))][: 1 + (name in TRACEABLE)]:
        assert gradient(x).tolist() == pytest.approx(want, rel=1e-5)


def test_multivariate_hypergeometric(ours):
    colors = [5, 0, 9, 20, 3]
    x, law = (
        np.asarray(ours.multivariate_hypergeometric(colors, 12, N)),
        stats.multivariate_hypergeom(colors, 12),
    )
    assert (x.sum(1) == 12).all()
    np.testing.assert_allclose(x.mean(0), law.mean(), atol=0.04)
    np.testing.assert_allclose(np.cov(x.T), law.cov(), atol=0.08)


def test_the_last_outcome_takes_the_rest(ours):
    p = nd.asarray([0.25, 0.0])
    assert_share(ours.multinomial(1, p, N)[:, 1], 0.75)
    assert p.tolist() == [0.25, 0]


def test_a_matrix_that_is_no_covariance(ours):
    with pytest.warns(RuntimeWarning, match="least eigenvalue of -1"):
        ours.multivariate_normal([0, 0], [[1, 2], [2, 1]], check_valid="warn")
    x = ours.multivariate_normal([0, 0], [[1, 2], [2, 1]], N, "ignore", method="eigh")
    np.testing.assert_allclose(np.cov(x.T), 1.5, atol=0.06)
    assert ours.multivariate_normal([0, 3], [[1, 0], [0, -1e-3]], None, "raise", 1e-2)[1] == 3


def test_permuted(ours):
    x = nd.tile(nd.arange(3), (6000, 1))
    orders, counts = np.unique(np.asarray(ours.permuted(x, axis=1)), axis=0, return_counts=True)
    assert len(orders) == 6
    assert stats.chisquare(counts).pvalue > UNLIKELY
    assert_same(ours.permuted(x, axis=0), x)
    compiled = nd.jit(lambda x: ours.permuted(x, axis=-1))
    assert not nd.array_equal(compiled(x), compiled(x))
    assert ours.permuted(x, out=x) is x
    assert x.sum() == 18000
    assert x.sum(1).max() == 6


def test_bytes(ours):
    assert stats.chisquare(np.bincount(list(ours.bytes(N + 3)))).pvalue > UNLIKELY
    assert ours.bytes(0) == b""


@pytest.mark.parametrize("size", [None, (), 3, (2, 2)])
def test_shortcuts_give_the_same_numbers(size):
    quick, general = nd.random.default_rng(3), nd.random.default_rng(3)
    for name, given in [
        ("random", ()),
        ("standard_normal", ()),
        ("normal", ()),
        ("normal", (0.1, 3)),
        ("uniform", (-1, 0.3)),
    ]:
        assert_same(
            getattr(quick, name)(*given, size=size),
            getattr(general, name)(*given, size=size, dtype=float),
        )
    for given in [(7,), (-(2**63), 2**63), (-3, 2**40)]:
        assert_same(
            quick.integers(*given, size=size), general.integers(*given, size=size, dtype="i8")
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("chisquare(0)", "df must be finite and positive, got 0"),
        ("noncentral_f(1, 1, -1)", "nonc must be finite and not negative, got -1"),
        ("geometric(1e-30)", "p must be from 5e-18 to 1.*got 1e-30"),
        ("logseries(1)", "p must be at least 0 and below 1, got 1"),
        ("negative_binomial(1, 1e-30)", "so that the counts fit int64"),
        ("triangular(0, 2, 1)", "mode must be from left to right, got 2"),
        ("triangular(1, 1, 1)", "right - left must be finite and positive, got 0"),
        ("zipf(1)", "a must be finite and above 1, got 1"),
        ("hypergeometric(1, 1, 3)", "nsample must be at most ngood . nbad, got 3"),
        ("hypergeometric(2**62, 2**62, 3)", "ngood . nbad must be below"),
        ("multivariate_hypergeometric([1, -1], 0)", "colors must not be negative, got -1"),
        (
            "multivariate_hypergeometric([1], 2)",
            "nsample must be at most the sum of colors, 1, got 2",
        ),
        ("multivariate_normal([0], [[1]], check_valid='no')", "check_valid must be one of"),
        ("standard_exponential(method='no')", "method must be one of"),
        ("permuted([1, 2], out=nd.zeros(3))", "out must have shape"),
        ("bytes(-1)", "length must not be negative, got -1"),
    ],
)
def test_bad_parameters(ours, call, message):
    with pytest.raises(ValueError, match=rf"^{call.partition('(')[0]}: .*{message}"):
        eval(f"ours.{call}")
