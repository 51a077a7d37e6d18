"""The distributions of counts that need no loop. Their samples may be traced."""

from __future__ import annotations

from nd4py._core.arrays.lib import NDArray
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._prims.arithmetic import minimum, sqrt
from nd4py._prims.asserts import depend
from nd4py._prims.exponentials import exp, expm1, log1p
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints
from nd4py._prims.shape import cast
from nd4py.random import _samplers
from nd4py.random._arguments import (
    check_parameter,
    check_positive,
    check_trials,
    detach,
    finish,
    make_traced_shape,
    require,
)
from nd4py.random._sampling import Sampling
from nd4py.random._stream import split_subkeys

_DOUBLE, _INT64 = DataType.DOUBLE, DataType.INT64
_BLOCK = 2**28


def _read_parameter(name: str, what: str, x: ArrayLike) -> Array:
    return cast(detach(check_parameter(name, what, x)), _DOUBLE)


def _sample_geometric(key: Array, like: Array, rate: Array) -> NDArray:
    """Return the numbers of trials up to a success, where each fails with probability `exp(-rate)`.

    A float64 lacks the last digits of a large count, so whole blocks and the rest are drawn apart.
    The two are independent, since the distribution has no memory.
    """
    first, second = split_subkeys(key, 2)
    blocks = _samplers.random_exponential(first, like, _DOUBLE) / (rate * _BLOCK)
    rest = -log1p(_samplers.random_uniform(second, like, _DOUBLE) * expm1(-rate * _BLOCK)) / rate
    return finish(
        cast(blocks, _INT64) * _BLOCK + cast(minimum(rest, _BLOCK - 1), _INT64) + 1, _INT64
    )


class Counts(Sampling):
    """The methods of `Generator` that count successes, trials and events."""

    def bernoulli(
        self, p: ArrayLike = 0.5, size: Ints | None = None, *, dtype: DType = DataType.BOOL
    ) -> NDArray:
        """Return True, or 1 in another `dtype`, with probability `p`.

        >>> nd.random.default_rng(0).bernoulli([0, 1]).tolist()
        [False, True]
        """
        name, dtype = "bernoulli", as_data_type(dtype, "bernoulli: dtype")
        p = detach(check_parameter(name, "p", p))
        p = require(name, "p must be from 0 to 1", p, (p >= 0) & (p <= 1))
        like = make_traced_shape(name, size, p)
        return finish(
            _samplers.random_uniform(self._next_traced_key(name, [like, p]), like, DataType.DOUBLE)
            < p,
            dtype,
        )

    def binomial(self, n: ArrayLike, p: ArrayLike, size: Ints | None = None) -> NDArray:
        """Return the numbers of successes in `n` trials of probability `p`, as int64.

        >>> nd.random.default_rng(0).binomial(9, [0, 1]).tolist()
        [0, 9]
        """
        n, p = check_trials("binomial", n), check_parameter("binomial", "p", p)
        like = make_traced_shape("binomial", size, n, p)
        return _samplers.random_binomial(
            self._next_traced_key("binomial", [like, n, p]), like, n, p, DataType.INT64
        )

    def poisson(self, lam: ArrayLike = 1.0, size: Ints | None = None) -> NDArray:
        """Return Poisson counts of mean `lam`, as int64.

        >>> round(nd.random.default_rng(0).poisson(4, 10000).mean().item())
        4
        """
        lam = check_parameter("poisson", "lam", lam)
        like = make_traced_shape("poisson", size, lam)
        return _samplers.random_poisson(
            self._next_traced_key("poisson", [like, lam]), like, lam, DataType.INT64
        )

    def geometric(self, p: ArrayLike, size: Ints | None = None) -> NDArray:
        """Return the numbers of trials of probability `p` up to the first success, as int64.

        >>> nd.random.default_rng(0).geometric(1, 2).tolist()
        [1, 1]
        """
        name, p = "geometric", _read_parameter("geometric", "p", p)
        need = "p must be from 5e-18 to 1, so that the counts fit int64"
        p = require(name, need, p, (p >= 5e-18) & (p <= 1))
        return _sample_geometric(*self._start_sample(name, size, p), -log1p(-p))

    def logseries(self, p: ArrayLike, size: Ints | None = None) -> NDArray:
        """Return counts `k` from 1 up, with probabilities in proportion to `p**k / k`, as int64.

        >>> nd.random.default_rng(0).logseries(0, 2).tolist()
        [1, 1]
        """
        name, p = "logseries", _read_parameter("logseries", "p", p)
        p = require(name, "p must be at least 0 and below 1", p, (p >= 0) & (p < 1))
        key, like = self._start_sample(name, size, p)
        first, second = split_subkeys(key, 2)
        # Kemp's mixture: a geometric count whose probability of success is (1 - p) ** uniform.
        success = exp(_samplers.random_uniform(first, like, _DOUBLE) * log1p(-p))
        return _sample_geometric(second, like, -log1p(-success))

    def negative_binomial(self, n: ArrayLike, p: ArrayLike, size: Ints | None = None) -> NDArray:
        """Return the numbers of failures before `n` successes of probability `p`, as int64.

        >>> round(nd.random.default_rng(0).negative_binomial(3, 0.5, 10000).mean().item())
        3
        """
        name = "negative_binomial"
        n, p = (
            check_positive(name, "n", _read_parameter(name, "n", n)),
            _read_parameter(name, "p", p),
        )
        p = require(name, "p must be above 0 and at most 1", p, (p > 0) & (p <= 1))
        key, like = self._start_sample(name, size, n, p)
        odds = (1 - p) / p
        reach = odds * (n + 10 * sqrt(n) + 45)  # a gamma number passes it once in 1e19 draws
        need = "(1 - p) / p * (n + 10 * sqrt(n) + 45) must be at most 9.2e18, so that the counts fit int64"
        first, second = split_subkeys(key, 2)
        odds = depend(odds, require(name, need, reach, reach <= 9.2e18))
        mean = _samplers.random_gamma(first, like, n, _DOUBLE) * odds
        return _samplers.random_poisson(second, like, mean, _INT64)
