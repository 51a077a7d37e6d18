"""`nd.random`: its streams, their statistics, and its errors."""

import collections
import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases.random import MASK, threefry
from scipy import stats
from support import FLOATS, INTEGERS, assert_same, run_python

import nd4py as nd
from nd4py.random._samplers import random_bits

N = 200_000
UNLIKELY = 1e-4
DRAWS = {
    "random": (),
    "uniform": (-1, 3),
    "standard_normal": (),
    "normal": (1, 2),
    "lognormal": (),
    "truncated_normal": (),
    "exponential": (2,),
    "gamma": (0.7,),
    "integers": (3 * 2**61,),
    "bernoulli": (),
    "binomial": (100, 0.3),
    "poisson": (30,),
    "choice": (1000,),
}


@pytest.fixture
def ours():
    return nd.random.default_rng(0)


def test_threefry_gives_the_known_answers_of_random123():
    digits = [0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0, 0x082EFA98EC4E6C89]
    key = [0x452821E638D01377, 0xBE5466CF34E90C6C, 0xBE5466CF34E90C6C, 0xC0AC29B7C97C50DD]
    zeros = [0x09218EBDE6C85537, 0x55941F5266D86105, 0x4BD25E16282434DC, 0xEE29EC846BD2E40B]
    ones = [0x29C24097942BBA1B, 0x0371BBFB0F6F4E11, 0x3C231FFA33F83A1C, 0xCD29113FDE32D168]
    mixed = [0xA7E8FDE591651BD9, 0xBAAFD0C30138319B, 0x84A5C1A729E685B9, 0x901D406CCEBC1BA4]
    assert random_bits(nd.zeros(4, nd.uint64), nd.zeros(4)).tolist() == zeros
    # The oracle of the draws' rows reaches the counters that a draw cannot.
    assert threefry([0] * 4, [0] * 4) == zeros
    assert threefry([MASK] * 4, [MASK] * 4) == ones
    assert threefry(digits, key) == mixed


def fingerprint():
    """The last elements and the sums of long draws, so that every retry counts."""
    rng = nd.random.default_rng(2024)
    drawn = {name: getattr(rng, name)(*given, size=1001) for name, given in DRAWS.items()}
    drawn["float32"] = rng.normal(size=1001, dtype=nd.float32) + rng.random(1001, nd.float32)
    drawn["counts"] = rng.poisson(3, 1001) + rng.binomial(9, 0.8, 1001)
    drawn["tails"] = rng.truncated_normal(size=(501, 2), lower=[-1, 3], upper=[1, 4]).reshape(-1)
    drawn["short"] = rng.integers(2**26 - 10**6, size=1001)
    drawn["permutation"] = rng.permutation(1001) * nd.arange(1001)
    drawn["distinct"] = rng.choice(10**6, 1001, replace=False)
    drawn["weighted"] = rng.choice(5, 1001, p=nd.arange(5) / 10)
    drawn["spawn"] = rng.spawn(2)[1].random(1001)
    drawn["beta"] = rng.beta(0.5, 2, 1001)
    drawn["dirichlet"] = rng.dirichlet([0.5, 2, 3], 1001)[:, 1]
    drawn["multinomial"] = rng.multinomial(50, [0.2, 0.3, 0.5], 1001)[:, 1]
    drawn["multivariate_normal"] = rng.multivariate_normal([1, 2], [[2, 1], [1, 3]], 1001)[:, 1]
    return {name: [x[-1].item(), x.sum().item()] for name, x in drawn.items()}


PINNED = {
    "random": [0.6567259446461359, 505.51416297837983],
    "uniform": [1.821861630328942, 988.2872842246938],
    "standard_normal": [-0.3646583641886762, 43.04956866542942],
    "normal": [1.1377828176015428, 957.4068419893488],
    "lognormal": [2.077906120800821, 1715.0584531928966],
    "truncated_normal": [0.014431234594018872, 87.32028637206147],
    "exponential": [4.164155359390077, 2025.6132558524691],
    "gamma": [0.14354529185457385, 712.4645622486714],
    "integers": [6456859618291256892, -1642381438035166004],
    "bernoulli": [False, 502],
    "binomial": [25, 29905],
    "poisson": [37, 30062],
    "choice": [191, 514393],
    "float32": [-0.8201743364334106, 463.62030029296875],
    "counts": [9, 10188],
    "tails": [3.057143846802021, 1611.4267472674385],
    "short": [14810262, 33588823391],
    "permutation": [280000, 256696951],
    "distinct": [624251, 495848074],
    "weighted": [1, 3020],
    "spawn": [0.2213572215963524, 502.7798558967771],
    "beta": [0.4061034469754623, 188.99414403159977],
    "dirichlet": [0.42400195325795015, 361.47003777195414],
    "multinomial": [21, 15266],
    "multivariate_normal": [0.8527079510414819, 1930.460924293403],
}


@pytest.mark.parametrize("isa", ["baseline", "avx512"])
def test_the_streams_never_change(isa):
    code = "import json; from tests.random.test_random import fingerprint"
    process = run_python(f"{code}; print(json.dumps(fingerprint()))", ND4PY_ISA=isa)
    assert not process.returncode, process.stderr
    for name, got in json.loads(process.stdout).items():
        tolerance = 0 if type(got[1]) is int else 1e-5 if name == "float32" else 1e-12
        assert got == pytest.approx(PINNED[name], rel=tolerance, abs=0), name


@pytest.mark.parametrize("name", DRAWS)
def test_a_stream_depends_neither_on_threads_nor_on_size(name, set_threads):
    def draw(size):
        return getattr(nd.random.default_rng(1), name)(*DRAWS[name], size=size)

    set_threads(1)
    want = draw(100_001)
    set_threads(5)
    assert_same(draw(100_001), want)
    assert_same(draw((7, 111)).reshape(-1), want[:777])
    assert_same(draw(None), want[0])
    assert draw((2, 0)).shape == (2, 0)


def assert_uniform(u):
    """Check values of a distribution function, in the bulk and in each tail."""
    assert stats.kstest(u, "uniform").pvalue > UNLIKELY
    edges = np.array([0, 1e-4, 1e-3, 1e-2, 0.99, 0.999, 0.9999, 1])
    assert stats.chisquare(np.histogram(u, edges)[0], np.diff(edges) * u.size).pvalue > UNLIKELY
    for lag in (1, 2, 256):
        assert stats.pearsonr(abs(u[lag:] - 0.5), abs(u[:-lag] - 0.5)).pvalue > UNLIKELY


@pytest.mark.parametrize("dtype", [nd.float32, nd.float64], ids=str)
@pytest.mark.parametrize(
    ("name", "given", "law"),
    [
        ("random", (), stats.uniform()),
        ("uniform", (-1, 3), stats.uniform(-1, 4)),
        ("standard_normal", (), stats.norm()),
        ("normal", (1, 2), stats.norm(1, 2)),
        ("lognormal", (1, 2), stats.lognorm(2, scale=np.e)),
        ("exponential", (3,), stats.expon(scale=3)),
        *(("gamma", (a, 2), stats.gamma(a, scale=2)) for a in (0.15, 0.9, 1, 4.5, 1e5)),
    ],
)
def test_continuous_distributions(ours, name, given, law, dtype):
    x = getattr(ours, name)(*given, size=N, dtype=dtype)
    assert x.dtype is dtype
    assert_uniform(law.cdf(np.asarray(x, float)))


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        (-2, 2),
        (-1, 1.2),
        (0, np.inf),
        (-np.inf, 0.1),
        (0.01, 9),
        (3, 3.1),
        (-np.inf, -30),
        (-1e-6, 1e-6),
    ],
)
def test_truncated_normal(ours, lower, upper):
    x = np.asarray(ours.truncated_normal(size=N // 4, lower=lower, upper=upper))
    assert lower <= x.min() <= x.max() <= upper
    assert_uniform(stats.truncnorm(lower, upper).cdf(x))


@pytest.mark.parametrize(
    ("name", "given"),
    [
        *(("poisson", (lam,)) for lam in (1e-3, 1, 9.99, 10, 17.5, 1000, 1e6)),
        *(
            ("binomial", pair)
            for pair in [(1, 0.5), (19, 0.5), (20, 0.5), (40, 0.7), (10**4, 0.999), (10**6, 0.3)]
        ),
    ],
)
def test_counts(ours, rng, name, given):
    law = (stats.poisson if name == "poisson" else stats.binom)(*given)
    k, places = np.unique(np.asarray(getattr(ours, name)(*given, size=N)), return_inverse=True)
    assert_uniform(law.cdf(k - 1)[places] + rng.random(N) * law.pmf(k)[places])


def test_extreme_parameters(ours):
    for drawn, mean, variance in [
        (ours.poisson(9e18, N), 9 * 10**18, 9e18),
        (ours.binomial(2**63 - 1, 0.75, N), 3 * 2**61, 3 * 2.0**59),
        (ours.gamma(1e22, size=N), 1e22, 1e22),
    ]:
        assert_uniform(stats.norm.cdf(np.asarray(drawn - mean) / variance**0.5))
        assert drawn.dtype.is_fp_type or abs((drawn & 1).mean() - 0.5) < 0.01
    assert abs(ours.binomial(10**18, 2e-18, N).mean() - 2) < 0.02
    assert abs((ours.gamma(1e-3, size=N) < 1e-200).mean() - stats.gamma(1e-3).cdf(1e-200)) < 0.005
    assert_uniform(
        stats.expon.cdf((ours.truncated_normal(size=N, lower=1e4, upper=1e300) - 1e4) * 1e4)
    )


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_cover_their_range_evenly(ours, dtype):
    info = nd.iinfo(dtype)
    for low, high in [
        (info.min, info.max + 1),
        (info.max - 2, info.max + 1),
        (info.min, info.min + 3 * 2 ** (info.bits - 2)),
    ]:
        x = ours.integers(low, high, 30_000, dtype)
        assert x.dtype is dtype
        offsets, bins = np.array(x.tolist(), object) - low, 3 if (high - low) % 3 == 0 else 4
        assert 0 <= offsets.min() <= offsets.max() < high - low
        for part in (offsets % bins, offsets * bins // (high - low)):
            assert stats.chisquare(np.bincount(part.astype(int), minlength=bins)).pvalue > UNLIKELY
    top = nd.asarray([info.max], dtype)
    assert_same(ours.integers(top, top, dtype=dtype, endpoint=True), top)


def test_a_short_range_has_no_bias(ours):
    count = 2**33 // 129  # 2^32 is 64.5 times this, so plain scaling would favour every other value
    x = np.asarray(ours.integers(count, size=10 * N))
    ways = -(-(x + 1) * 2**32 // count) + (-x * 2**32 // count)
    assert stats.binomtest(int((ways == 65).sum()), x.size, 2**32 % count / count).pvalue > UNLIKELY


def test_parameters_broadcast(ours):
    means = np.array([[2.0], [50.0]])
    for x in (
        ours.poisson(means, (2, N)),
        ours.gamma(means / 2, 2, (2, N)),
        ours.binomial(100, means / 100, (2, N)),
        ours.integers(0, means.astype(int) * 2, (2, N), endpoint=True),
        ours.bernoulli(means / 64, (2, N), dtype=nd.uint8) * 64,
    ):
        np.testing.assert_allclose(x.mean(1, keepdims=True), means, rtol=0.05)
    assert ours.normal(means, [1, 2, 3]).shape == (2, 3)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_random_stays_below_one(ours, dtype):
    out = nd.empty(N, dtype)
    assert ours.random(dtype=dtype, out=out) is out
    assert 0 <= out.min() < 0.01 < 0.99 < out.max() < 1


def test_every_order_is_equally_likely(ours):
    for draw, ways in [
        (lambda: ours.permutation(4), 24),
        (lambda: ours.choice(4, 2, replace=False), 12),
        (lambda: ours.choice(16, 2, replace=False), 240),
    ]:
        seen = collections.Counter(tuple(draw().tolist()) for _ in range(5000))
        assert len(seen) == ways
        assert stats.chisquare(list(seen.values())).pvalue > UNLIKELY


def test_weighted_choices(ours):
    p = np.array([0.1, 0, 0.6, 0.3, 0])
    counts = np.bincount(np.asarray(ours.choice(5, N, p=p)), minlength=5)
    assert stats.chisquare(counts[p > 0], N * p[p > 0]).pvalue > UNLIKELY
    seen = collections.Counter(tuple(ours.choice(5, 2, False, p).tolist()) for _ in range(4000))
    want = [4000 * p[a] * p[b] / (1 - p[a]) for a, b in seen]
    assert stats.chisquare(list(seen.values()), want).pvalue > UNLIKELY
    assert ours.choice(3, 3, False, [1e-300, 1, 1e-100]).tolist() == [1, 2, 0]


def test_selection_along_axes_and_in_place(ours):
    x = np.arange(24).reshape(2, 4, 3)
    assert ours.choice(x, (5, 6), axis=1).shape == (2, 5, 6, 3)
    assert len(set(ours.choice(10**18, 1000, replace=False).tolist())) == 1000
    assert ours.choice(0, 0).shape == ours.choice(0, 0, False).shape == ours.permutation(0).shape
    order = copy.copy(ours).permutation(4).tolist()
    assert_same(copy.copy(ours).permutation(x, axis=-2), x[:, order])
    for target in (nd.asarray(x.copy()), x.copy()):
        copy.copy(ours).shuffle(target, axis=1)
        assert_same(nd.asarray(target), x[:, order])
    for letters in (list("abcd"), np.array(list("abcd"))):
        copy.copy(ours).shuffle(letters)
        assert list(letters) == ["abcd"[place] for place in order]


def test_state_is_saved_and_copied(ours):
    ours.random(3), ours.spawn(1)
    restored = nd.random.default_rng()
    restored.state = json.loads(json.dumps(ours.state))
    twins = [restored, pickle.loads(pickle.dumps(ours)), copy.copy(ours), copy.deepcopy(ours)]
    assert len({(x.random().item(), x.spawn(1)[0].random().item()) for x in (ours, *twins)}) == 1
    assert b"._" not in pickle.dumps(ours)
    assert nd.random.default_rng(ours) is ours


def test_seeds_children_and_draws_are_independent(ours):
    seeds = [*range(1, 500), 2**64, 2**200, [1, 0], [0, 1], np.array([16]) * 99, None, None]
    family = [*map(nd.random.default_rng, seeds), *ours.spawn(200), *ours.spawn(200), *[ours] * 200]
    firsts = [x.random().item() for x in family]
    assert len(set(firsts)) == len(family)
    assert stats.kstest(firsts[:499] + firsts[len(seeds) :], "uniform").pvalue > UNLIKELY


def test_threads_share_a_generator(ours):
    alone = copy.copy(ours)
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda _: ours.random(20_000)[-1].item(), range(200)))
    assert sorted(got) == sorted(alone.random(20_000)[-1].item() for _ in range(200))


@pytest.mark.parametrize(
    "name", ["normal", "truncated_normal", "lognormal", "uniform", "exponential", "gamma"]
)
def test_location_and_scale_are_differentiable(name):
    def total(a, b):
        given = {"exponential": (a * b,), "gamma": (2, a * b)}.get(name, (a, b))
        return (getattr(nd.random.default_rng(0), name)(*given, size=5) ** 2).sum()

    h = 1e-6
    for a, b in [(0.0, 1.0), (1.0, 3.0)][name in ("exponential", "gamma") :]:
        want = [
            (total(a + x, b + y) - total(a - x, b - y)).item() / (2 * h)
            for x, y in [(h, 0), (0, h)]
        ]
        assert [x.item() for x in nd.grad(total, (0, 1))(a, b)] == pytest.approx(want, rel=1e-6)


def test_a_graph_cannot_freeze_a_draw(ours):
    for function in (
        lambda x: x + ours.beta(1, 2),
        nd.grad(lambda x: x * ours.choice(5000)),
        lambda x: nd.vmap(lambda y: ours.permutation(30) + y)(x[None]),
    ):
        compiled = nd.jit(function)
        assert compiled(1.0).tolist() != compiled(1.0).tolist()
    with pytest.raises(nd.GraphError, match="same numbers on every run"):
        ours.multivariate_normal(nd.SameDiff().placeholder("x", nd.float32, (2,)), nd.eye(2))
    assert len(set(nd.vmap(lambda x: x + ours.choice(5000))(nd.ones(2)).tolist())) == 2
    with pytest.raises(nd.GraphError, match="gamma: has no gradient with respect to shape"):
        nd.grad(ours.gamma)(1.0)
    assert ours.random() != ours.random()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("normal(0, [1, -2])", ValueError, "scale must be finite and not negative, got -2"),
        ("normal(1j)", TypeError, "loc.* must be real"),
        ("normal([1, 2], [1, 2, 3])", nd.ShapeError, r"broadcast together, got \(2,\) and \(3,\)"),
        ("normal([1, 2], size=1)", nd.ShapeError, r"broadcast to size \(1,\), got \(2,\)"),
        ("normal(dtype=int)", nd.DataTypeError, "dtype must be a float type, got int64"),
        ("random(-1)", ValueError, "size must not be negative, got -1"),
        ("random(1.5)", TypeError, "size must be an integer, got 1.5"),
        ("random((2**40, 2**40))", nd.ShapeError, "size must be a shape"),
        ("uniform(2, 1)", ValueError, "high - low must be .*, got -1.0"),
        ("uniform(-1e308, 1e308)", ValueError, "high - low must be .*, got inf"),
        ("truncated_normal(lower=2)", ValueError, "lower must be less than upper, got 2.0 and 2.0"),
        ("gamma([1, nd.nan])", ValueError, "shape must be finite and not negative, got nan"),
        ("poisson(1e19, 10**5)", ValueError, "lam must be from 0 to 9.2e18, got 1e.19"),
        ("binomial(-1, 0.5)", ValueError, "n must be from 0 to .*, got -1"),
        ("binomial(1.5, 0.5)", ValueError, "n must be integers .*, got 1.5"),
        ("binomial(1e19, 0.5)", ValueError, "n must be integers .*, got 1e.19"),
        (
            "random(dtype=float, out=nd.zeros(1, 'f2'))",
            nd.DataTypeError,
            "out must have dtype float64",
        ),
        ("beta(1, 0)", ValueError, "b must be finite and positive, got 0"),
        ("dirichlet([0, 0])", ValueError, "alpha must have a positive element"),
        ("dirichlet([1, -1])", ValueError, "alpha must be finite and not negative, got -1"),
        ("multinomial(-1, [1])", ValueError, "n must not be negative, got -1"),
        ("multinomial(1, [0.5, 0.75, 0])", ValueError, "must sum to at most 1, got 1.25"),
        ("multivariate_normal([0], [1])", nd.ShapeError, r"cov must have shape \(1, 1\)"),
        (
            "multivariate_normal([0, 0], [[1, 0], [1, 1]])",
            ValueError,
            "cov must be symmetric",
        ),
        (
            "multivariate_normal([0, 0], [[1, 2], [2, 1]])",
            ValueError,
            "positive semidefinite",
        ),
        ("binomial(1, 2)", ValueError, "p must be from 0 to 1, got 2.0"),
        ("bernoulli(nd.nan)", ValueError, "p must be from 0 to 1, got nan"),
        ("integers(0)", ValueError, "low must be below high, got 0"),
        (
            "integers([257], dtype='uint8')",
            ValueError,
            "high must be from 1 to 256 for uint8, got 257",
        ),
        ("integers(2**64)", ValueError, "high must be from"),
        ("integers(3, dtype=float)", nd.DataTypeError, "dtype must be an integer type"),
        ("choice(0)", ValueError, "at least 1 to choose from, got 0"),
        ("choice(2.5)", TypeError, "must be an integer, got 2.5"),
        ("choice(2, 3, replace=False)", ValueError, "at least 3 to choose from, got 2"),
        ("choice(2, p=[1])", nd.ShapeError, r"p must have shape \(2,\)"),
        ("choice(2, p=[1, 1])", ValueError, "p must sum to 1, got 2.0"),
        ("choice(2, p=[2, -1])", ValueError, "p must be finite and not negative, got -1.0"),
        ("choice(2, 2, False, [1, 0])", ValueError, "at least 2 entries above 0, got 1"),
        ("permutation([1], axis=1)", nd.ShapeError, "axis 1 is out of range"),
        ("shuffle((1, 2))", TypeError, "x must be an array or a list, got tuple"),
        ("spawn(-1)", ValueError, "n_children must not be negative"),
    ],
)
def test_bad_parameters(ours, call, error, message):
    with pytest.raises(error, match=rf"^{call.partition('(')[0]}: .*{message}"):
        eval(f"ours.{call}")


def test_bad_seeds_and_states(ours):
    for seed, error in [(-1, ValueError), (1.5, TypeError), ("1", TypeError), ([[1]], TypeError)]:
        with pytest.raises(error, match=r"^default_rng: seed must"):
            nd.random.default_rng(seed)
    for state in (None, {}, ours.state | {"draws": -1}, ours.state | {"stream": [1]}):
        with pytest.raises(ValueError, match="state must be"):
            ours.state = state


def test_random_takes_its_type_from_out(ours):
    assert ours.random(out=nd.empty(N, nd.float16)).max() < 1


def test_whole_floats_count():
    for name, given in (("binomial", (10, 0.5)), ("integers", (-3, 10**6))):
        first, second = (getattr(nd.random.default_rng(0), name) for _ in range(2))
        assert_same(first(*map(float, given), size=9), second(*given, size=9))


def test_beta_and_dirichlet(ours):
    for a, b in [(0.05, 0.7), (2, 5), (1e6, 1e7)]:
        assert_uniform(stats.beta(a, b).cdf(np.asarray(ours.beta(a, b, N))))
    x = np.asarray(ours.dirichlet([0.3, 0, 2, 4], N))
    assert_uniform(stats.beta(0.3, 6).cdf(x[:, 0]))
    assert_uniform(stats.beta(2, 4).cdf(x[:, 2] / x[:, 2:].sum(1)))
    assert not x[:, 1].any()
    assert ours.beta(1e-320, 3e-320, N).mean().item() == pytest.approx(0.25, abs=0.005)
    assert ours.beta([[1], [2]], [1, 2, 3]).shape == (2, 3)


def test_multinomial(ours):
    p = np.array([0.1, 0, 0.2, 0.3, 0.4])
    x = np.asarray(ours.multinomial(40, p, N))
    assert (x.sum(1) == 40).all()
    np.testing.assert_allclose(x.mean(0), 40 * p, atol=0.03)
    np.testing.assert_allclose(np.cov(x.T), 40 * (np.diag(p) - np.outer(p, p)), atol=0.12)
    assert ours.multinomial([[3], [4]], [[1, 0], [0, 1]]).tolist() == [
        [[3, 0], [0, 3]],
        [[4, 0], [0, 4]],
    ]
    assert (ours.multinomial(3, [1]).tolist(), ours.multinomial(3, p, 0).shape) == ([3], (0, 5))


def test_multivariate_normal(ours):
    scale, correlations = (
        np.array([1e10, 1, 1e-10]),
        np.array([[1, 0.5, 1], [0.5, 1, 0.5], [1, 0.5, 1]]),
    )
    x = (
        np.asarray(ours.multivariate_normal(3 * scale, correlations * np.outer(scale, scale), N))
        / scale
    )
    assert_uniform(stats.norm(3).cdf(x[:, 2]))
    np.testing.assert_allclose(np.cov(x.T), correlations, atol=0.015)
    np.testing.assert_allclose(x[:, 0], x[:, 2], atol=1e-12)
    by_mean = nd.grad(lambda mean: ours.multivariate_normal(mean, nd.eye(2), 5).sum())
    assert by_mean(nd.zeros(2)).tolist() == [5, 5]
