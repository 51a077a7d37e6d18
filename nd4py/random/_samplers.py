"""The samples as ops. Each is a pure function of `key`, four uint64 words, and has the shape of `like`.

A longer draw from the same key begins with the shorter one, except for a permutation.
"""

from __future__ import annotations

from collections.abc import Callable

from nd4py._core.arrays.lib import NDArray
from nd4py._prims.opdef import ArrayLike, DType, Function, op
from nd4py._prims.shape import SECOND


def _define_sampler(kernel: str) -> Callable[[Function], Function]:
    return op(kernel, internal=True, no_grad="it is noise", shape_only=SECOND)


@_define_sampler("random_bits")
def random_bits(key: ArrayLike, like: ArrayLike, /) -> NDArray:
    """Return uint64 words."""


@_define_sampler("random_uniform")
def random_uniform(key: ArrayLike, like: ArrayLike, /, dtype: DType) -> NDArray:
    """Return float32 or float64 numbers in [0, 1)."""


@_define_sampler("random_normal")
def random_normal(key: ArrayLike, like: ArrayLike, /, dtype: DType) -> NDArray:
    """Return standard normal float32 or float64 numbers."""


@_define_sampler("random_exponential")
def random_exponential(key: ArrayLike, like: ArrayLike, /, dtype: DType) -> NDArray:
    """Return exponential float64 numbers of mean 1."""


@_define_sampler("random_truncated_normal")
def random_truncated_normal(
    key: ArrayLike, like: ArrayLike, lower: ArrayLike, upper: ArrayLike, /, dtype: DType
) -> NDArray:
    """Return standard normal numbers from `lower` to `upper`."""


@_define_sampler("random_gamma")
def random_gamma(key: ArrayLike, like: ArrayLike, shape: ArrayLike, /, dtype: DType) -> NDArray:
    """Return gamma numbers of scale 1."""


@_define_sampler("random_integers")
def random_integers(
    key: ArrayLike, like: ArrayLike, least: ArrayLike, most: ArrayLike, /, dtype: DType
) -> NDArray:
    """Return integers from `least` to `most`, both included, which must be in order and fit `dtype`."""


@_define_sampler("random_poisson")
def random_poisson(key: ArrayLike, like: ArrayLike, lam: ArrayLike, /, dtype: DType) -> NDArray:
    """Return Poisson counts of mean `lam`."""


@_define_sampler("random_binomial")
def random_binomial(
    key: ArrayLike, like: ArrayLike, n: ArrayLike, p: ArrayLike, /, dtype: DType
) -> NDArray:
    """Return the numbers of successes in `n` trials."""


@_define_sampler("random_permutation")
def random_permutation(key: ArrayLike, like: ArrayLike, /) -> NDArray:
    """Return the flat places of `like` in random order."""


@_define_sampler("random_choice")
def random_choice(key: ArrayLike, like: ArrayLike, p: ArrayLike, /, replace: bool) -> NDArray:
    """Return places in `p`, each drawn in proportion to the weights that are left."""
