"""The distributions that draw again until every element is settled, and so cannot be traced."""

from __future__ import annotations

import math
from collections.abc import Callable

from nd4py._core.arrays.lib import NDArray, new_filled
from nd4py._core.dtypes import DataType
from nd4py._ops.elementwise.rounding import floor
from nd4py._ops.elementwise.trigonometry import atan, atan2, cos, hypot, sin, tan
from nd4py._prims.arithmetic import minimum, sqrt
from nd4py._prims.creation import arange
from nd4py._prims.exponentials import exp, expm1, log, log1p
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints
from nd4py._prims.reshape import broadcast_to
from nd4py._prims.shape import cast
from nd4py.random import _samplers
from nd4py.random._arguments import (
    check_constant,
    check_float_type,
    check_scale,
    check_trials,
    check_untraced,
    finish,
    get_values,
    make_sample_shape,
    require,
)
from nd4py.random._sampling import sample_centered
from nd4py.random._stream import KeyStream, split_subkeys

_DOUBLE, _INT64 = DataType.DOUBLE, DataType.INT64


def _sample_by_rejection(
    key: Array,
    like: Array,
    parameter: Array,
    propose: Callable[[Array, Array, Array], tuple[Array, Array]],
) -> Array:
    """Return the first accepted proposal for each element.

    `propose` takes two keys and a parameter for each element, and returns numbers and which it accepts.
    """
    parameter = broadcast_to(parameter, like.shape).reshape(-1)
    result, pending = new_filled("", like.size, 0, _DOUBLE, "C"), arange(like.size)
    while pending.size:
        key, first, second = split_subkeys(key, 3)
        result[pending], accepted = propose(first, second, parameter)
        pending, parameter = pending[~accepted], parameter[~accepted]
    return result.reshape(like.shape) if like.ndim else result[0]


def _propose_angles(first: Array, second: Array, kappa: Array) -> tuple[Array, Array]:
    """Propose wrapped Cauchy angles, after Best and Fisher, in half angles so that tiny ones survive."""
    least = 0.5 + 0.25 / (hypot(0.5, kappa) + kappa)
    spread = sqrt(least / 2) / sqrt(least / 2 + kappa)
    half = atan(spread * tan(math.pi * sample_centered(first, kappa)))
    c = least + 2 * (sqrt(kappa) * sin(half)) ** 2
    return 2 * half, c - 1 - log(c) <= _samplers.random_exponential(second, kappa, _DOUBLE)


def _propose_ranks(first: Array, second: Array, excess: Array) -> tuple[Array, Array]:
    """Propose the floors of Pareto numbers, after Devroye. They stop at 2**63, so few are wasted."""
    u = _samplers.random_uniform(first, excess, _DOUBLE) * expm1(excess * -math.log(2.0**63))
    x = floor(exp(-log1p(u) / excess))
    height = _samplers.random_uniform(second, excess, _DOUBLE) * x * -expm1(-excess * log1p(1 / x))
    return x, (x < 2.0**63) & (height <= -expm1(excess * -math.log(2)))


def _wrap_angle(x: Array) -> Array:
    """Return the same angles from -pi to pi. A remainder would round tiny and huge ones."""
    return where(abs(x) <= math.pi, x, atan2(sin(x), cos(x)))


def check_items(name: str, what: str, x: ArrayLike) -> NDArray:
    """Return numbers of items as int64."""
    items = get_values(name, check_trials(name, x, what))
    require(name, f"{what} must not be negative", items, items >= 0)
    return items


def sample_hypergeometric(
    key: Array, like: Array, good: Array, bad: Array, wanted: Array
) -> NDArray:
    """Return how many of `wanted` items, drawn without replacement, are good.

    Marking each item with the same probability gives a uniform subset of about the wanted size. If it
    is too large, the draw goes on within it; otherwise it is taken, and the draw goes on outside it.
    Each round shrinks the miss to about its square root, and no factorial has to be rounded.
    """
    good, bad, wanted = (broadcast_to(x, like.shape).reshape(-1) for x in (good, bad, wanted))
    result, pending = new_filled("", like.size, 0, _INT64, "C"), arange(like.size)
    while pending.size:
        key, first, second = split_subkeys(key, 3)
        total = good + bad
        share = minimum(
            cast(wanted, _DOUBLE) / cast(where(total > 0, total, 1), _DOUBLE), 1 - 2.0**-53
        )
        marked_good = _samplers.random_binomial(first, good, good, share, _INT64)
        marked_bad = _samplers.random_binomial(second, bad, bad, share, _INT64)
        marked = marked_good + marked_bad
        is_taken = marked <= wanted
        result[pending] += where(is_taken, marked_good, 0)
        good = where(is_taken, good - marked_good, marked_good)
        bad = where(is_taken, bad - marked_bad, marked_bad)
        wanted = where(is_taken, wanted - marked, wanted)
        is_open = (wanted > 0) & (good > 0)
        pending, good, bad, wanted = (x[is_open] for x in (pending, good, bad, wanted))
    return finish(result.reshape(like.shape) if like.ndim else result[0], _INT64)


class Rejection(KeyStream):
    """The methods of `Generator` whose number of steps depends on the numbers drawn."""

    def vonmises(
        self, mu: ArrayLike, kappa: ArrayLike, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return von Mises angles from -pi to pi, of mode `mu` and concentration `kappa`.

        >>> round(nd.random.default_rng(0).vonmises(1, 50, 10000).mean().item(), 1)
        1.0
        """
        name, dtype = "vonmises", check_float_type("vonmises", dtype)
        mu = cast(check_untraced(name, "mu", mu), _DOUBLE)
        require(name, "mu must be finite", mu, isfinite(get_values(name, mu)))
        kappa = cast(check_scale(name, "kappa", check_constant(name, "kappa", kappa)), _DOUBLE)
        like = make_sample_shape(name, size, mu, kappa)
        angles = _sample_by_rejection(self._next_eager_key(name), like, kappa, _propose_angles)
        return finish(_wrap_angle(_wrap_angle(mu) + angles), dtype)

    def zipf(self, a: ArrayLike, size: Ints | None = None) -> NDArray:
        """Return counts `k` from 1 to 2**63 - 1, with probabilities in proportion to `k ** -a`.

        >>> nd.random.default_rng(0).zipf(100, 2).tolist()
        [1, 1]
        """
        name = "zipf"
        a = cast(get_values(name, check_untraced(name, "a", a)), _DOUBLE)
        require(name, "a must be finite and above 1", a, (a > 1) & isfinite(a))
        like = make_sample_shape(name, size, a)
        ranks = _sample_by_rejection(self._next_eager_key(name), like, a - 1, _propose_ranks)
        return finish(ranks, _INT64)

    def hypergeometric(
        self, ngood: ArrayLike, nbad: ArrayLike, nsample: ArrayLike, size: Ints | None = None
    ) -> NDArray:
        """Return how many of `nsample` items, drawn without replacement, are among the `ngood`.

        >>> nd.random.default_rng(0).hypergeometric(3, 4, [0, 7]).tolist()
        [0, 3]
        """
        name = "hypergeometric"
        good, bad = check_items(name, "ngood", ngood), check_items(name, "nbad", nbad)
        wanted = check_items(name, "nsample", nsample)
        like = make_sample_shape(name, size, good, bad, wanted)
        total = cast(good, DataType.UINT64) + cast(bad, DataType.UINT64)
        require(name, "ngood + nbad must be below 2**63", total, total < 2**63)
        require(name, "nsample must be at most ngood + nbad", wanted, wanted <= good + bad)
        return sample_hypergeometric(self._next_eager_key(name), like, good, bad, wanted)
