"""The samples whose elements depend on each other."""

from __future__ import annotations

from collections.abc import Callable

from nd4py._core.arrays.lib import NDArray, new_filled
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._ops.joining import stack
from nd4py._ops.manipulation import broadcast_arrays
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.exponentials import exp, log
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints
from nd4py._prims.reshape import broadcast_to
from nd4py._prims.shape import cast
from nd4py._prims.validation import check_operand
from nd4py.random import _samplers
from nd4py.random._arguments import (
    check_constant,
    check_count,
    check_float_type,
    check_option,
    check_positive,
    check_trials,
    check_untraced,
    finish,
    get_tolerance,
    get_values,
    make_sample_shape,
    require,
)
from nd4py.random._covariance import compute_covariance_root
from nd4py.random._rejection import check_items, sample_hypergeometric
from nd4py.random._stream import KeyStream, split_subkeys

_DOUBLE = DataType.DOUBLE


def _sample_shares(name: str, key: Array, alpha: Array, shape: tuple[int, ...]) -> Array:
    """Return gamma numbers over their sum along a last axis, which is added to `shape`.

    That of a small `alpha` underflows, so it is taken as `log(gamma(alpha + 1)) - exponential / alpha`.
    """
    alpha, like = cast(alpha, _DOUBLE), make_sample_shape(name, (*shape, alpha.shape[-1]))
    first, second = split_subkeys(key, 2)
    unit = minimum(alpha.max(-1, keepdims=True), 1)  # keeps the greatest logarithm finite
    logs = unit * log(_samplers.random_gamma(first, like, alpha + 1, _DOUBLE))
    logs = logs - _samplers.random_exponential(second, like, _DOUBLE) * (unit / abs(alpha))
    weights = exp((logs - logs.max(-1, keepdims=True)) / unit)
    return weights / weights.sum(-1, keepdims=True)


def _split_down_tree(
    name: str,
    key: Array,
    counts: Array,
    weights: Array,
    split: Callable[[Array, Array, Array, Array], Array],
) -> NDArray:
    """Return `counts` shared out among the last axis of `weights`.

    Each level of a tree of sums splits the counts in two, so many outcomes take few draws.
    `split(key, counts, left, both)` returns the counts of the left halves, given their weights.
    """
    shape, outcomes = counts.shape, weights.shape[-1]
    depth = (outcomes - 1).bit_length()
    sums = [new_filled(name, (*weights.shape[:-1], 2**depth), 0, weights.dtype, "C")]
    sums[0][..., :outcomes] = weights
    for _ in range(depth):
        sums.append(sums[-1][..., ::2] + sums[-1][..., 1::2])
    counts = counts[..., None]
    for subkey in split_subkeys(key, depth):
        both = sums.pop()
        left = split(subkey, counts, sums[-1][..., ::2], both)
        counts = stack([left, counts - left], -1).reshape((*shape, 2 * counts.shape[-1]))
    return finish(counts[..., :outcomes].astype(DataType.INT64), DataType.INT64)


def _split_trials(key: Array, counts: Array, left: Array, both: Array) -> Array:
    share = where(both > 0, left / both, 0)
    return _samplers.random_binomial(key, counts, counts, share, DataType.INT64)


def _split_items(key: Array, counts: Array, left: Array, both: Array) -> Array:
    return sample_hypergeometric(key, counts, left, both - left, counts)


def _complete_probabilities(name: str, given: NDArray) -> Array:
    """Return float64 probabilities whose last is what the others leave."""
    if not given.shape[-1]:
        raise ShapeError(f"{name}: pvals must have at least one outcome, got shape {given.shape}")
    slack, p = get_tolerance(given), given.astype(_DOUBLE)
    require(name, "pvals must be from 0 to 1", p, (p >= 0) & (p <= 1 + slack))
    others = p[..., :-1].sum(-1)
    require(name, "pvals[:-1] must sum to at most 1", others, others <= 1 + slack)
    # A last one that fits is kept, since a difference would lose a small probability to rounding.
    fits = abs(p.sum(-1) - 1) <= slack
    p[..., -1] = where(fits, p[..., -1], maximum(1 - others, 0))
    return p


class Vectors(KeyStream):
    """The methods of `Generator` that draw vectors, or a part of one."""

    def beta(
        self, a: ArrayLike, b: ArrayLike, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return beta numbers of mean `a / (a + b)`.

        >>> round(nd.random.default_rng(0).beta(1, 4, 10000).mean().item(), 1)
        0.2
        """
        name, dtype = "beta", check_float_type("beta", dtype)
        a = check_positive(name, "a", check_constant(name, "a", a))
        b = check_positive(name, "b", check_constant(name, "b", b))
        shape = make_sample_shape(name, size, a, b).shape
        shares = _sample_shares(
            name, self._next_traced_key(name, ()), stack(broadcast_arrays(a, b), -1), shape
        )
        return finish(shares[..., 0].astype(dtype), dtype)

    def dirichlet(
        self, alpha: ArrayLike, size: Ints | None = None, *, dtype: DType = None
    ) -> NDArray:
        """Return vectors that sum to 1 and have the mean `alpha / sum(alpha)`, along a last axis.

        >>> nd.random.default_rng(0).dirichlet([0, 3], 2).tolist()
        [[0.0, 1.0], [0.0, 1.0]]
        """
        name, dtype = "dirichlet", check_float_type("dirichlet", dtype)
        alpha = check_operand(name, "alpha", check_constant(name, "alpha", alpha), 1, 1)
        require(
            name, "alpha must be finite and not negative", alpha, (alpha >= 0) & isfinite(alpha)
        )
        if not alpha.any():
            raise ValueError(f"{name}: alpha must have a positive element, got none")
        return finish(
            _sample_shares(
                name, self._next_traced_key(name, ()), alpha, make_sample_shape(name, size).shape
            ),
            dtype,
        )

    def multinomial(self, n: ArrayLike, pvals: ArrayLike, size: Ints | None = None) -> NDArray:
        """Return how many of `n` trials have each outcome, as int64 along a last axis.

        The last axis of `pvals` holds the outcomes' probabilities. The last outcome takes the rest.

        >>> nd.random.default_rng(0).multinomial([3, 5], [0, 1, 0]).tolist()
        [[0, 3, 0], [0, 5, 0]]
        """
        name = "multinomial"
        n, p = (
            get_values(name, check_trials(name, n)),
            check_operand(name, "pvals", check_untraced(name, "pvals", pvals), 1),
        )
        require(name, "n must not be negative", n, n >= 0)
        p = _complete_probabilities(name, get_values(name, p))
        counts = broadcast_to(n, make_sample_shape(name, size, n, p[..., 0]).shape)
        return _split_down_tree(name, self._next_traced_key(name, ()), counts, p, _split_trials)

    def multivariate_hypergeometric(
        self, colors: ArrayLike, nsample: int, size: Ints | None = None, method: str = "marginals"
    ) -> NDArray:
        """Return how many of `nsample` items, drawn without replacement, have each color.

        `colors` holds the number of items of each color. Both values of `method` give the same numbers.

        >>> nd.random.default_rng(0).multivariate_hypergeometric([2, 0, 3], 5).tolist()
        [2, 0, 3]
        """
        name = "multivariate_hypergeometric"
        check_option(name, "method", method, "marginals", "count")
        colors = check_operand(name, "colors", check_items(name, "colors", colors), 1, 1)
        wanted, total = check_count(name, "nsample", nsample), sum(colors.tolist())
        if total >= 2**63:
            raise ValueError(f"{name}: colors must sum to less than 2**63, got {total}")
        if wanted > total:
            raise ValueError(
                f"{name}: nsample must be at most the sum of colors, {total}, got {wanted}"
            )
        counts = new_filled(name, make_sample_shape(name, size).shape, wanted, DataType.INT64, "C")
        return _split_down_tree(name, self._next_eager_key(name), counts, colors, _split_items)

    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Ints | None = None,
        check_valid: str = "raise",
        tol: float = 1e-8,
        *,
        method: str = "svd",
        dtype: DType = None,
    ) -> NDArray:
        """Return normal vectors of this mean and covariance matrix, along a last axis.

        If `cov` is further than `tol` from a covariance matrix, `check_valid` says whether to "raise",
        or to use the nearest one and "warn" or "ignore". Every `method` gives the same numbers.

        >>> nd.random.default_rng(0).multivariate_normal([0, 5], [[1, 0], [0, 0]], 3)[:, 1]
        NDArray([5., 5., 5.])
        """
        name, dtype = "multivariate_normal", check_float_type("multivariate_normal", dtype)
        check_option(name, "method", method, "svd", "eigh", "cholesky")
        mean, cov = (
            check_operand(name, "mean", check_untraced(name, "mean", mean), 1, 1),
            check_constant(name, "cov", cov),
        )
        length = mean.shape[0]
        if not length:
            raise ShapeError(f"{name}: mean must have at least one element, got 0")
        if cov.shape != (length, length):
            raise ShapeError(f"{name}: cov must have shape {(length, length)}, got {cov.shape}")
        root, like = (
            compute_covariance_root(name, cov, check_valid, tol),
            make_sample_shape(name, (*make_sample_shape(name, size).shape, length)),
        )
        return finish(
            _samplers.random_normal(self._next_traced_key(name, ()), like, _DOUBLE) @ root + mean,
            dtype,
        )
