"""The distributions of single numbers. Their samples may be traced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, write_outputs
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._ops.elementwise.rounding import floor
from nd4py._prims.arithmetic import add, multiply
from nd4py._prims.dtypes import finfo
from nd4py._prims.exponentials import exp
from nd4py._prims.logic import isfinite
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast
from nd4py.random import _samplers
from nd4py.random._arguments import (
    check_float_type,
    check_integer_range,
    check_out_type,
    check_parameter,
    check_scale,
    check_trials,
    constant,
    detach,
    finish,
    make_traced_shape,
    require,
)


def _scale_and_shift(noise: Array, scale: Array, loc: Array | None = None) -> Array:
    """Return `noise * scale + loc`, in the noise's own memory unless something is traced."""
    steps: list[tuple[Any, Array | None, int]] = [(multiply, scale, 1), (add, loc, 0)]
    for step, x, neutral in steps:
        if x is not None and not (isinstance(x, NDArray) and x.size == 1 and x.item() == neutral):
            in_place = isinstance(x, NDArray) and isinstance(noise, NDArray) and noise.ndim
            noise = step(noise, cast(x, noise.dtype), out=noise if in_place else None)
    return noise


class Distributions:
    """Draws from whatever keys a subclass gives."""

    def _next_traced_key(self, name: str, beside: Sequence[Any]) -> Array:
        """Return a key from the innermost graph that is open or has one of these values."""
        raise NotImplementedError

    def random(self, size: Ints | None = None, dtype: DType = None, out: Any = None) -> NDArray:
        """Return numbers from 0 up to, but not including, 1.

        >>> bool((nd.random.default_rng(0).random(100) < 1).all())
        True
        """
        dtype = check_out_type("random", dtype, out)
        like = make_traced_shape("random", getattr(out, "shape", None) if size is None else size)
        result = _samplers.random_uniform(
            self._next_traced_key("random", [like]), like, get_working_dtype(dtype)
        )
        if result.dtype is not dtype:  # rounding to nearest could give 1
            step = finfo(dtype).eps / 2
            result = finish(floor(result / step) * step, dtype)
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
        name, dtype = "uniform", check_float_type("uniform", dtype)
        low, high = check_parameter(name, "low", low), check_parameter(name, "high", high)
        like, working = make_traced_shape(name, size, low, high), get_working_dtype(dtype)
        width = cast(cast(high, DataType.DOUBLE) - low, working)
        width = require(
            name,
            "high - low must be finite and not negative",
            width,
            (width >= 0) & isfinite(width),
        )
        return finish(
            _scale_and_shift(
                _samplers.random_uniform(
                    self._next_traced_key(name, [like, low, high]), like, working
                ),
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
        name, dtype = "standard_normal", check_out_type("standard_normal", dtype, out)
        like = make_traced_shape(name, getattr(out, "shape", None) if size is None else size)
        result = finish(
            _samplers.random_normal(
                self._next_traced_key(name, [like]), like, get_working_dtype(dtype)
            ),
            dtype,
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
        name, dtype = "normal", check_float_type("normal", dtype)
        loc, scale = check_parameter(name, "loc", loc), check_scale(name, "scale", scale)
        return finish(self._normal(name, loc, scale, size, dtype), dtype)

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
        name, dtype = "lognormal", check_float_type("lognormal", dtype)
        mean, sigma = check_parameter(name, "mean", mean), check_scale(name, "sigma", sigma)
        return finish(exp(self._normal(name, mean, sigma, size, dtype)), dtype)

    def _normal(
        self, name: str, loc: Array, scale: Array, size: Ints | None, dtype: DataType
    ) -> Array:
        like = make_traced_shape(name, size, loc, scale)
        return _scale_and_shift(
            _samplers.random_normal(
                self._next_traced_key(name, [like, loc, scale]), like, get_working_dtype(dtype)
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
        name, dtype = "truncated_normal", check_float_type("truncated_normal", dtype)
        loc, scale = check_parameter(name, "loc", loc), check_scale(name, "scale", scale)
        lower, upper = constant(name, "lower", lower), constant(name, "upper", upper)
        like = make_traced_shape(name, size, loc, scale, lower, upper)
        noise = _samplers.random_truncated_normal(
            self._next_traced_key(name, [like, loc, scale]),
            like,
            lower,
            upper,
            get_working_dtype(dtype),
        )
        return finish(_scale_and_shift(noise, scale, loc), dtype)

    def exponential(
        self, scale: ArrayLike = 1.0, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return exponential numbers of mean `scale`.

        >>> round(nd.random.default_rng(0).exponential(3, 10000).mean().item())
        3
        """
        name, dtype = "exponential", check_float_type("exponential", dtype)
        scale = check_scale(name, "scale", scale)
        like = make_traced_shape(name, size, scale)
        return finish(
            _scale_and_shift(
                _samplers.random_exponential(
                    self._next_traced_key(name, [like, scale]), like, DataType.DOUBLE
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
        name, dtype = "gamma", check_float_type("gamma", dtype)
        shape, scale = constant(name, "shape", shape), check_scale(name, "scale", scale)
        like = make_traced_shape(name, size, shape, scale)
        return finish(
            _scale_and_shift(
                _samplers.random_gamma(
                    self._next_traced_key(name, [like, scale]), like, shape, DataType.DOUBLE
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
        like, least, most = check_integer_range(low, high, endpoint, size, dtype)
        return _samplers.random_integers(
            self._next_traced_key("integers", [like, least, most]), like, least, most, dtype
        )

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
