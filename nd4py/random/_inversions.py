"""The distributions that are formulas of uniform or exponential numbers. All parameters may be traced."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import NDArray, write_outputs
from nd4py._core.dtypes import DataType
from nd4py._ops.elementwise.trigonometry import tan
from nd4py._prims.arithmetic import sqrt
from nd4py._prims.exponentials import exp, expm1, log, log1p
from nd4py._prims.logic import where
from nd4py._prims.opdef import ArrayLike, DType, Ints
from nd4py._prims.shape import cast
from nd4py.random._arguments import (
    check_float_type,
    check_option,
    check_out_type,
    check_parameter,
    check_positive,
    check_scale,
    finish,
    require,
)
from nd4py.random._sampling import Sampling, sample_centered, scale_and_shift

_DOUBLE = DataType.DOUBLE


class Inversions(Sampling):
    """The methods of `Generator` that invert a distribution function."""

    def standard_exponential(
        self, size: Ints | None = None, dtype: DType = None, method: str = "zig", out: Any = None
    ) -> NDArray:
        """Return exponential numbers of mean 1. Both values of `method` give the same numbers.

        >>> round(nd.random.default_rng(0).standard_exponential(10000).mean().item())
        1
        """
        name, dtype = "standard_exponential", check_out_type("standard_exponential", dtype, out)
        check_option(name, "method", method, "zig", "inv")
        size = getattr(out, "shape", None) if size is None else size
        result = finish(self._sample_exponential(name, size), dtype)
        return result if out is None else write_outputs(name, result, out)

    def standard_cauchy(self, size: Ints | None = None, *, dtype: DType = None) -> NDArray:
        """Return Cauchy numbers, whose quartiles are -1, 0 and 1.

        >>> round(nd.quantile(nd.random.default_rng(0).standard_cauchy(10000), 0.75).item())
        1
        """
        name, dtype = "standard_cauchy", check_float_type("standard_cauchy", dtype)
        return finish(tan(math.pi * sample_centered(*self._start_sample(name, size))), dtype)

    def gumbel(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Ints | None = None,
        *,
        dtype: DType = None,
    ) -> NDArray:
        """Return Gumbel numbers of mode `loc`, which model the greatest of many values.

        >>> round(nd.random.default_rng(0).gumbel(0, 1, 10000).mean().item(), 1)
        0.6
        """
        name, dtype = "gumbel", check_float_type("gumbel", dtype)
        loc, scale = check_parameter(name, "loc", loc), check_scale(name, "scale", scale)
        noise = -log(self._sample_exponential(name, size, loc, scale))
        return finish(scale_and_shift(noise, scale, loc), dtype)

    def laplace(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Ints | None = None,
        *,
        dtype: DType = None,
    ) -> NDArray:
        """Return Laplace numbers, whose mean distance from `loc` is `scale`.

        >>> round(abs(nd.random.default_rng(0).laplace(0, 3, 10000)).mean().item())
        3
        """
        name, dtype = "laplace", check_float_type("laplace", dtype)
        loc, scale = check_parameter(name, "loc", loc), check_scale(name, "scale", scale)
        u = sample_centered(*self._start_sample(name, size, loc, scale))
        noise = log1p(-2 * abs(u))
        return finish(scale_and_shift(where(u < 0, noise, -noise), scale, loc), dtype)

    def logistic(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Ints | None = None,
        *,
        dtype: DType = None,
    ) -> NDArray:
        """Return logistic numbers of mean `loc` and standard deviation `scale * pi / sqrt(3)`.

        >>> round(nd.random.default_rng(0).logistic(5, 1, 10000).mean().item())
        5
        """
        name, dtype = "logistic", check_float_type("logistic", dtype)
        loc, scale = check_parameter(name, "loc", loc), check_scale(name, "scale", scale)
        u = 2 * sample_centered(*self._start_sample(name, size, loc, scale))
        return finish(scale_and_shift(log1p(u) - log1p(-u), scale, loc), dtype)

    def rayleigh(
        self, scale: ArrayLike = 1.0, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return Rayleigh numbers: the lengths of pairs of normal numbers of deviation `scale`.

        >>> round(nd.random.default_rng(0).rayleigh(4, 10000).mean().item())
        5
        """
        name, dtype = "rayleigh", check_float_type("rayleigh", dtype)
        scale = check_scale(name, "scale", scale)
        noise = sqrt(2 * self._sample_exponential(name, size, scale))
        return finish(scale_and_shift(noise, scale), dtype)

    def pareto(self, a: ArrayLike, size: Ints | None = None, *, dtype: DType = None) -> NDArray:
        """Return Pareto II (Lomax) numbers, which exceed `x` with probability `(1 + x) ** -a`.

        >>> round(nd.random.default_rng(0).pareto(6, 10000).mean().item(), 1)
        0.2
        """
        name, dtype = "pareto", check_float_type("pareto", dtype)
        a = check_positive(name, "a", check_parameter(name, "a", a))
        return finish(expm1(self._sample_exponential(name, size, a) / a), dtype)

    def power(self, a: ArrayLike, size: Ints | None = None, *, dtype: DType = None) -> NDArray:
        """Return numbers from 0 to 1, which are below `x` with probability `x ** a`.

        >>> round(nd.random.default_rng(0).power(4, 10000).mean().item(), 1)
        0.8
        """
        name, dtype = "power", check_float_type("power", dtype)
        a = check_positive(name, "a", check_parameter(name, "a", a))
        return finish(exp(self._sample_exponential(name, size, a) / -a), dtype)

    def weibull(self, a: ArrayLike, size: Ints | None = None, *, dtype: DType = None) -> NDArray:
        """Return Weibull numbers, which exceed `x` with probability `exp(-x ** a)`; 0 where `a` is 0.

        >>> round(nd.random.default_rng(0).weibull(2, 10000).mean().item(), 1)
        0.9
        """
        name, dtype = "weibull", check_float_type("weibull", dtype)
        a = cast(check_scale(name, "a", a), _DOUBLE)
        x = self._sample_exponential(name, size, a) ** (1 / where(a > 0, a, 1))
        return finish(where(a > 0, x, 0), dtype)

    def triangular(
        self,
        left: ArrayLike,
        mode: ArrayLike,
        right: ArrayLike,
        size: Ints | None = None,
        *,
        dtype: DType = None,
    ) -> NDArray:
        """Return numbers whose density rises in a line from `left` to `mode`, and falls to `right`.

        >>> round(nd.random.default_rng(0).triangular(0, 1, 5, 10000).mean().item())
        2
        """
        name, dtype = "triangular", check_float_type("triangular", dtype)
        left, mode, right = (
            cast(check_parameter(name, what, x), _DOUBLE)
            for what, x in (("left", left), ("mode", mode), ("right", right))
        )
        u = sample_centered(*self._start_sample(name, size, left, mode, right))
        width = check_positive(name, "right - left", right - left)
        mode = require(
            name, "mode must be from left to right", mode, (left <= mode) & (mode <= right)
        )
        below, above = (mode - left) / width, (right - mode) / width
        rises = 0.5 + u < below
        # The root comes after the choice, since that of the other side may have no gradient.
        distance = width * sqrt(where(rises, (0.5 + u) * below, (0.5 - u) * above))
        return finish(where(rises, left + distance, right - distance), dtype)
