"""The distributions that have a sampler of their own. Their samples may be traced."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, write_outputs
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._ops.elementwise.rounding import floor
from nd4py._prims.dtypes import finfo
from nd4py._prims.exponentials import exp
from nd4py._prims.logic import isfinite
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast
from nd4py.random import _samplers
from nd4py.random._arguments import (
    check_constant,
    check_float_type,
    check_integer_range,
    check_out_type,
    check_parameter,
    check_scale,
    find_small_shape,
    finish,
    make_traced_shape,
    require,
)
from nd4py.random._sampling import Sampling, scale_and_shift

_DOUBLE, _INT64 = DataType.DOUBLE, DataType.INT64
_PLAIN = (float, int)
_EXACT = 2.0**53  # below which Python's arithmetic on integers agrees with float64


class Distributions(Sampling):
    """The methods of `Generator` that call one sampler.

    The commonest begin with a shortcut for a few numbers from plain Python parameters. It gives the
    same numbers, and leaves every error to the general path.
    """

    def random(self, size: Ints | None = None, dtype: DType = None, out: Any = None) -> NDArray:
        """Return numbers from 0 up to, but not including, 1.

        >>> bool((nd.random.default_rng(0).random(100) < 1).all())
        True
        """
        if dtype is None and out is None and (like := find_small_shape(size)) is not None:
            return _samplers.random_uniform(self._next_traced_key("random", ()), like, _DOUBLE)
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
        if (
            dtype is None
            and type(low) in _PLAIN
            and type(high) in _PLAIN
            and -_EXACT < low <= high < _EXACT
            and (like := find_small_shape(size)) is not None
        ):
            x = _samplers.random_uniform(self._next_traced_key("uniform", ()), like, _DOUBLE)
            span: float = float(high) - low
            x = x * span
            return x + float(low) if low else x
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
            scale_and_shift(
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
        if dtype is None and out is None and (like := find_small_shape(size)) is not None:
            key = self._next_traced_key("standard_normal", ())
            return _samplers.random_normal(key, like, _DOUBLE)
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
        if (
            dtype is None
            and type(loc) in _PLAIN
            and type(scale) in _PLAIN
            and -_EXACT < loc < _EXACT
            and 0 <= scale < _EXACT
            and (like := find_small_shape(size)) is not None
        ):
            x = _samplers.random_normal(self._next_traced_key("normal", ()), like, _DOUBLE)
            x = x if scale == 1 else x * float(scale)
            return x + float(loc) if loc else x
        name, dtype = "normal", check_float_type("normal", dtype)
        loc, scale = check_parameter(name, "loc", loc), check_scale(name, "scale", scale)
        return finish(self._sample_normal(name, loc, scale, size, dtype), dtype)

    def lognormal(
        self,
        mean: ArrayLike = 0.0,
        sigma: ArrayLike = 1.0,
        size: Ints | None = None,
        *,
        dtype: DType = None,
    ) -> NDArray:
        """Return `exp(normal(mean, sigma))`.

        >>> nd.random.default_rng(0).lognormal(0, 0, 2).tolist()
        [1.0, 1.0]
        """
        name, dtype = "lognormal", check_float_type("lognormal", dtype)
        mean, sigma = check_parameter(name, "mean", mean), check_scale(name, "sigma", sigma)
        return finish(exp(self._sample_normal(name, mean, sigma, size, dtype)), dtype)

    def _sample_normal(
        self, name: str, loc: Array, scale: Array, size: Ints | None, dtype: DataType
    ) -> Array:
        like = make_traced_shape(name, size, loc, scale)
        return scale_and_shift(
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
        lower, upper = check_constant(name, "lower", lower), check_constant(name, "upper", upper)
        like = make_traced_shape(name, size, loc, scale, lower, upper)
        noise = _samplers.random_truncated_normal(
            self._next_traced_key(name, [like, loc, scale]),
            like,
            lower,
            upper,
            get_working_dtype(dtype),
        )
        return finish(scale_and_shift(noise, scale, loc), dtype)

    def exponential(
        self, scale: ArrayLike = 1.0, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return exponential numbers of mean `scale`.

        >>> round(nd.random.default_rng(0).exponential(3, 10000).mean().item())
        3
        """
        name, dtype = "exponential", check_float_type("exponential", dtype)
        scale = check_scale(name, "scale", scale)
        return finish(scale_and_shift(self._sample_exponential(name, size, scale), scale), dtype)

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
        shape, scale = check_constant(name, "shape", shape), check_scale(name, "scale", scale)
        noise = _samplers.random_gamma(
            *self._start_sample(name, size, shape, scale), shape, DataType.DOUBLE
        )
        return finish(scale_and_shift(noise, scale), dtype)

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
        if (
            dtype is _INT64
            and type(low) is int
            and type(high) is int
            and -(2**63) <= low <= (last := high if endpoint else high - 1) < 2**63
            and (like := find_small_shape(size)) is not None
        ):
            key = self._next_traced_key("integers", ())
            return _samplers.random_integers(key, like, low, last, _INT64)
        dtype = as_data_type(dtype, "integers: dtype")
        like, least, most = check_integer_range(low, high, endpoint, size, dtype)
        return _samplers.random_integers(
            self._next_traced_key("integers", [like, least, most]), like, least, most, dtype
        )
