"""The distributions of single numbers. Their draws may be traced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, write_outputs
from nd4py._core.dtypes import DataType, as_data_type
from nd4py.ops._arithmetic import add, multiply
from nd4py.ops._exponentials import exp
from nd4py.ops._logic import isfinite
from nd4py.ops._record import Array, ArrayLike, DType, Ints
from nd4py.ops._reductions import working_dtype
from nd4py.ops._rounding import floor
from nd4py.ops._shapes import cast
from nd4py.ops._types import finfo
from nd4py.random import _draws
from nd4py.random._arguments import (
    constant,
    detached,
    finished,
    float_type,
    integer_range,
    out_type,
    parameter,
    require,
    spread,
    stand_in,
    trials,
)


def _placed(noise: Array, scale: Array, loc: Array | None = None) -> Array:
    """Return `noise * scale + loc`, in the noise's own memory unless something is traced."""
    steps: list[tuple[Any, Array | None, int]] = [(multiply, scale, 1), (add, loc, 0)]
    for step, x, neutral in steps:
        if x is not None and not (isinstance(x, NDArray) and x.size == 1 and x.item() == neutral):
            in_place = isinstance(x, NDArray) and isinstance(noise, NDArray) and noise.ndim
            noise = step(noise, cast(x, noise.dtype), out=noise if in_place else None)
    return noise


class Distributions:
    """Draws from whatever keys a subclass gives."""

    def _traced_key(self, name: str, beside: Sequence[Any]) -> Array:
        """Return a key from the innermost graph that is open or has one of these values."""
        raise NotImplementedError

    def random(self, size: Ints | None = None, dtype: DType = None, out: Any = None) -> NDArray:
        """Return numbers from 0 up to, but not including, 1.

        >>> bool((nd.random.default_rng(0).random(100) < 1).all())
        True
        """
        dtype = out_type("random", dtype, out)
        like = stand_in("random", getattr(out, "shape", None) if size is None else size)
        result = _draws.random_uniform(
            self._traced_key("random", [like]), like, working_dtype(dtype)
        )
        if result.dtype is not dtype:  # rounding to nearest could give 1
            step = finfo(dtype).eps / 2
            result = finished(floor(result / step) * step, dtype)
        return result if out is None else write_outputs("random", result, out)

    def uniform(
        self,
        low: ArrayLike = 0.0,
        high: ArrayLike = 1.0,
        size: Ints | None = None,
        *,
        dtype: DType = None,
    ) -> NDArray:
        """Return numbers from `low` to `high`, which only rounding can reach.

        >>> nd.random.default_rng(0).uniform([1, 2], [1, 2]).tolist()
        [1.0, 2.0]
        """
        name, dtype = "uniform", float_type("uniform", dtype)
        low, high = parameter(name, "low", low), parameter(name, "high", high)
        like, working = stand_in(name, size, low, high), working_dtype(dtype)
        width = cast(cast(high, DataType.DOUBLE) - low, working)
        width = require(
            name,
            "high - low must be finite and not negative",
            width,
            (width >= 0) & isfinite(width),
        )
        return finished(
            _placed(
                _draws.random_uniform(self._traced_key(name, [like, low, high]), like, working),
                width,
                low,
            ),
            dtype,
        )

    def standard_normal(
        self, size: Ints | None = None, dtype: DType = None, out: Any = None
    ) -> NDArray:
        """Return normal numbers of mean 0 and standard deviation 1.

        >>> round(nd.random.default_rng(0).standard_normal(10000).mean().item())
        0
        """
        name, dtype = "standard_normal", out_type("standard_normal", dtype, out)
        like = stand_in(name, getattr(out, "shape", None) if size is None else size)
        result = finished(
            _draws.random_normal(self._traced_key(name, [like]), like, working_dtype(dtype)), dtype
        )
        return result if out is None else write_outputs(name, result, out)

    def normal(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Ints | None = None,
        *,
        dtype: DType = None,
    ) -> NDArray:
        """Return normal numbers of mean `loc` and standard deviation `scale`.

        >>> round(nd.random.default_rng(0).normal(5, 2, 10000).mean().item())
        5
        """
        name, dtype = "normal", float_type("normal", dtype)
        loc, scale = parameter(name, "loc", loc), spread(name, "scale", scale)
        return finished(self._normal(name, loc, scale, size, dtype), dtype)

    def lognormal(
        self,
        mean: ArrayLike = 0.0,
        sigma: ArrayLike = 1.0,
        size: Ints | None = None,
        *,
        dtype: DType = None,
    ) -> NDArray:
        """Return `exp(normal(mean, sigma))`.

        >>> nd.random.default_rng(0).lognormal(0, 0).item()
        1.0
        """
        name, dtype = "lognormal", float_type("lognormal", dtype)
        mean, sigma = parameter(name, "mean", mean), spread(name, "sigma", sigma)
        return finished(exp(self._normal(name, mean, sigma, size, dtype)), dtype)

    def _normal(
        self, name: str, loc: Array, scale: Array, size: Ints | None, dtype: DataType
    ) -> Array:
        like = stand_in(name, size, loc, scale)
        return _placed(
            _draws.random_normal(
                self._traced_key(name, [like, loc, scale]), like, working_dtype(dtype)
            ),
            scale,
            loc,
        )

    def truncated_normal(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Ints | None = None,
        *,
        lower: ArrayLike = -2.0,
        upper: ArrayLike = 2.0,
        dtype: DType = None,
    ) -> NDArray:
        """Return `loc + scale * z`, for standard normal numbers `z` from `lower` to `upper`.

        >>> round(nd.random.default_rng(0).truncated_normal(lower=100, upper=nd.inf).item())
        100
        """
        name, dtype = "truncated_normal", float_type("truncated_normal", dtype)
        loc, scale = parameter(name, "loc", loc), spread(name, "scale", scale)
        lower, upper = constant(name, "lower", lower), constant(name, "upper", upper)
        like = stand_in(name, size, loc, scale, lower, upper)
        noise = _draws.random_truncated_normal(
            self._traced_key(name, [like, loc, scale]), like, lower, upper, working_dtype(dtype)
        )
        return finished(_placed(noise, scale, loc), dtype)

    def exponential(
        self, scale: ArrayLike = 1.0, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return exponential numbers of mean `scale`.

        >>> round(nd.random.default_rng(0).exponential(3, 10000).mean().item())
        3
        """
        name, dtype = "exponential", float_type("exponential", dtype)
        scale = spread(name, "scale", scale)
        like = stand_in(name, size, scale)
        return finished(
            _placed(
                _draws.random_exponential(
                    self._traced_key(name, [like, scale]), like, DataType.DOUBLE
                ),
                scale,
            ),
            dtype,
        )

    def gamma(
        self,
        shape: ArrayLike,
        scale: ArrayLike = 1.0,
        size: Ints | None = None,
        *,
        dtype: DType = None,
    ) -> NDArray:
        """Return gamma numbers of mean `shape * scale`.

        >>> round(nd.random.default_rng(0).gamma(2, 3, 10000).mean().item())
        6
        """
        name, dtype = "gamma", float_type("gamma", dtype)
        shape, scale = constant(name, "shape", shape), spread(name, "scale", scale)
        like = stand_in(name, size, shape, scale)
        return finished(
            _placed(
                _draws.random_gamma(
                    self._traced_key(name, [like, scale]), like, shape, DataType.DOUBLE
                ),
                scale,
            ),
            dtype,
        )

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Ints | None = None,
        dtype: DType = DataType.INT64,
        endpoint: bool = False,
    ) -> NDArray:
        """Return integers from `low` up to `high`, included only with `endpoint`; or from 0 up to `low`.

        >>> nd.random.default_rng(0).integers([3, 7], [4, 8]).tolist()
        [3, 7]
        """
        low, high = (0, low) if high is None else (low, high)
        dtype = as_data_type(dtype, "integers: dtype")
        like, least, most = integer_range(low, high, endpoint, size, dtype)
        return _draws.random_integers(
            self._traced_key("integers", [like, least, most]), like, least, most, dtype
        )

    def bernoulli(
        self, p: ArrayLike = 0.5, size: Ints | None = None, *, dtype: DType = DataType.BOOL
    ) -> NDArray:
        """Return True, or 1 in another `dtype`, with probability `p`.

        >>> nd.random.default_rng(0).bernoulli([0, 1]).tolist()
        [False, True]
        """
        name, dtype = "bernoulli", as_data_type(dtype, "bernoulli: dtype")
        p = detached(parameter(name, "p", p))
        p = require(name, "p must be from 0 to 1", p, (p >= 0) & (p <= 1))
        like = stand_in(name, size, p)
        return finished(
            _draws.random_uniform(self._traced_key(name, [like, p]), like, DataType.DOUBLE) < p,
            dtype,
        )

    def binomial(self, n: ArrayLike, p: ArrayLike, size: Ints | None = None) -> NDArray:
        """Return the numbers of successes in `n` trials of probability `p`, as int64.

        >>> nd.random.default_rng(0).binomial(9, [0, 1]).tolist()
        [0, 9]
        """
        n, p = trials("binomial", n), parameter("binomial", "p", p)
        like = stand_in("binomial", size, n, p)
        return _draws.random_binomial(
            self._traced_key("binomial", [like, n, p]), like, n, p, DataType.INT64
        )

    def poisson(self, lam: ArrayLike = 1.0, size: Ints | None = None) -> NDArray:
        """Return Poisson counts of mean `lam`, as int64.

        >>> round(nd.random.default_rng(0).poisson(4, 10000).mean().item())
        4
        """
        lam = parameter("poisson", "lam", lam)
        like = stand_in("poisson", size, lam)
        return _draws.random_poisson(
            self._traced_key("poisson", [like, lam]), like, lam, DataType.INT64
        )
