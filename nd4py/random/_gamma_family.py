"""The distributions that are made of gamma and normal numbers. Their parameters must have values."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, write_outputs
from nd4py._core.dtypes import DataType
from nd4py._prims.arithmetic import minimum, sqrt
from nd4py._prims.exponentials import exp, log, log1p
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints
from nd4py._prims.shape import cast
from nd4py.random import _samplers
from nd4py.random._arguments import (
    check_constant,
    check_float_type,
    check_out_type,
    check_positive,
    check_scale,
    finish,
)
from nd4py.random._sampling import Sampling
from nd4py.random._stream import split_subkeys

_DOUBLE = DataType.DOUBLE


def _check_positive_constant(name: str, what: str, x: ArrayLike) -> Array:
    return check_positive(name, what, check_constant(name, what, x))


def _check_nonnegative_constant(name: str, what: str, x: ArrayLike) -> Array:
    return cast(check_scale(name, what, check_constant(name, what, x)), _DOUBLE)


def _sample_log_mean_square(key: Array, like: Array, df: Array) -> tuple[Array, Array]:
    """Return `body` and `tail` such that `body - tail / df` is `log(chisquare(df) / df)`.

    The number itself underflows for a small `df`, and for a tiny one so does its logarithm.
    """
    first, second = split_subkeys(key, 2)
    shape = df / 2 + 1
    offset = where(df > 1, log1p(2 / df), log(df + 2) - log(df))
    body = log(_samplers.random_gamma(first, like, shape, _DOUBLE) / shape) + offset
    return body, 2 * _samplers.random_exponential(second, like, _DOUBLE)


def _sample_log_ratio(key: Array, like: Array, dfnum: Array, dfden: Array) -> tuple[Array, Array]:
    """Return the logarithms of F numbers and of their denominators."""
    first, second = split_subkeys(key, 2)
    top, top_tail = _sample_log_mean_square(first, like, dfnum)
    bottom, bottom_tail = _sample_log_mean_square(second, like, dfden)
    unit = minimum(dfnum, dfden)  # keeps the difference from being one of infinities
    tails = (bottom_tail * (unit / dfden) - top_tail * (unit / dfnum)) / unit
    return top - bottom + tails, bottom - bottom_tail / dfden


def _sample_noncentral_parts(
    key: Array, like: Array, df: Array, nonc: Array
) -> tuple[Array, Array]:
    """Return `degrees` and `square` such that `chisquare(degrees) + square` is noncentral.

    One degree of freedom carries the whole shift. Without one to spare, a Poisson count adds degrees,
    unless `nonc` is so large that a degree more is lost in rounding.
    """
    first, second = split_subkeys(key, 2)
    is_shifted = (df > 1) | (nonc > 1e18)
    added = _samplers.random_poisson(first, like, where(is_shifted, 0, nonc / 2), DataType.INT64)
    shifted = _samplers.random_normal(second, like, _DOUBLE) + sqrt(nonc)
    degrees = where(df > 1, df - 1, df + 2 * cast(added, _DOUBLE))
    return degrees, where(is_shifted, shifted * shifted, 0)


class GammaFamily(Sampling):
    """The methods of `Generator` for the chi-square distribution and its relatives."""

    def standard_gamma(
        self, shape: ArrayLike, size: Ints | None = None, dtype: DType = None, out: Any = None
    ) -> NDArray:
        """Return gamma numbers of scale 1 and mean `shape`.

        >>> round(nd.random.default_rng(0).standard_gamma(2, 10000).mean().item())
        2
        """
        name, dtype = "standard_gamma", check_out_type("standard_gamma", dtype, out)
        shape = _check_nonnegative_constant(name, "shape", shape)
        size = getattr(out, "shape", None) if size is None else size
        key, like = self._start_sample(name, size, shape)
        result = finish(_samplers.random_gamma(key, like, shape, _DOUBLE), dtype)
        return result if out is None else write_outputs(name, result, out)

    def chisquare(self, df: ArrayLike, size: Ints | None = None, *, dtype: DType = None) -> NDArray:
        """Return chi-square numbers with `df` degrees of freedom.

        >>> round(nd.random.default_rng(0).chisquare(3, 10000).mean().item())
        3
        """
        name, dtype = "chisquare", check_float_type("chisquare", dtype)
        df = _check_positive_constant(name, "df", df)
        key, like = self._start_sample(name, size, df)
        return finish(2 * _samplers.random_gamma(key, like, df / 2, _DOUBLE), dtype)

    def noncentral_chisquare(
        self, df: ArrayLike, nonc: ArrayLike, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return noncentral chi-square numbers of mean `df + nonc`.

        >>> round(nd.random.default_rng(0).noncentral_chisquare(3, 2, 10000).mean().item())
        5
        """
        name, dtype = "noncentral_chisquare", check_float_type("noncentral_chisquare", dtype)
        df = _check_positive_constant(name, "df", df)
        nonc = _check_nonnegative_constant(name, "nonc", nonc)
        key, like = self._start_sample(name, size, df, nonc)
        first, second = split_subkeys(key, 2)
        degrees, square = _sample_noncentral_parts(first, like, df, nonc)
        return finish(
            2 * _samplers.random_gamma(second, like, degrees / 2, _DOUBLE) + square, dtype
        )

    def f(
        self, dfnum: ArrayLike, dfden: ArrayLike, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return F numbers: ratios of two chi-square numbers, each over its degrees of freedom.

        >>> round(nd.random.default_rng(0).f(5, 100, 10000).mean().item())
        1
        """
        name, dtype = "f", check_float_type("f", dtype)
        dfnum = _check_positive_constant(name, "dfnum", dfnum)
        dfden = _check_positive_constant(name, "dfden", dfden)
        key, like = self._start_sample(name, size, dfnum, dfden)
        return finish(exp(_sample_log_ratio(key, like, dfnum, dfden)[0]), dtype)

    def noncentral_f(
        self,
        dfnum: ArrayLike,
        dfden: ArrayLike,
        nonc: ArrayLike,
        size: Ints | None = None,
        *,
        dtype: DType = None,
    ) -> NDArray:
        """Return F numbers whose numerator is a noncentral chi-square number.

        >>> round(nd.random.default_rng(0).noncentral_f(5, 100, 10, 10000).mean().item())
        3
        """
        name, dtype = "noncentral_f", check_float_type("noncentral_f", dtype)
        dfnum = _check_positive_constant(name, "dfnum", dfnum)
        dfden = _check_positive_constant(name, "dfden", dfden)
        nonc = _check_nonnegative_constant(name, "nonc", nonc)
        key, like = self._start_sample(name, size, dfnum, dfden, nonc)
        first, second = split_subkeys(key, 2)
        degrees, square = _sample_noncentral_parts(first, like, dfnum, nonc)
        ratio, bottom = _sample_log_ratio(second, like, degrees, dfden)
        central = exp(ratio + (log(degrees) - log(dfnum)))
        return finish(central + where(square > 0, exp(log(square) - log(dfnum) - bottom), 0), dtype)

    def standard_t(
        self, df: ArrayLike, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return numbers of Student's t distribution with `df` degrees of freedom.

        >>> round(nd.random.default_rng(0).standard_t(10, 10000).std().item(), 1)
        1.1
        """
        name, dtype = "standard_t", check_float_type("standard_t", dtype)
        df = _check_positive_constant(name, "df", df)
        key, like = self._start_sample(name, size, df)
        first, second = split_subkeys(key, 2)
        body, tail = _sample_log_mean_square(first, like, df)
        spread = exp((tail / df - body) / 2)
        return finish(_samplers.random_normal(second, like, _DOUBLE) * spread, dtype)

    def wald(
        self, mean: ArrayLike, scale: ArrayLike, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return inverse Gaussian numbers of this mean and of variance `mean**3 / scale`.

        >>> round(nd.random.default_rng(0).wald(3, 20, 10000).mean().item())
        3
        """
        name, dtype = "wald", check_float_type("wald", dtype)
        # Both parameters sway the choice between two roots, which a gradient would miss.
        mean = _check_positive_constant(name, "mean", mean)
        scale = _check_positive_constant(name, "scale", scale)
        key, like = self._start_sample(name, size, mean, scale)
        first, second = split_subkeys(key, 2)
        square = _samplers.random_normal(first, like, _DOUBLE) ** 2
        w = mean / scale * square / 2
        # The roots are mean / factor and mean * factor, a form in which nothing cancels.
        factor = 1 + w + sqrt(w) * sqrt(w + 2)
        lesser = where(w < 1e100, mean / factor, scale / square)
        is_greater = _samplers.random_uniform(second, like, _DOUBLE) * (1 + factor) < 1
        return finish(where(is_greater, mean * factor, lesser), dtype)
